"""Run a real four-node Slurm cluster on this machine: on free loopback ports, and never as root."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measuring import reserve_port, wait_until

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "scancel", "scontrol", "sinfo", "squeue")
_CPU_NODE_HARDWARE = "CPUs=8 Sockets=2 CoresPerSocket=4 RealMemory=16000"
_GPU_NODE_HARDWARE = "CPUs=16 CoresPerSocket=16 RealMemory=64000 Gres=gpu:a100:2"
_HARDWARE_BY_NODE = frozendict(
    c1=_CPU_NODE_HARDWARE, c2=_CPU_NODE_HARDWARE, c3=_CPU_NODE_HARDWARE, g1=_GPU_NODE_HARDWARE
)
# With auth/none, any local user can run programs as the daemons' account, so that account must not be root.
_ACCOUNT = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def _render_config(directory: Path) -> str:
    host = socket.gethostname().partition(".")[0]
    node_lines = "\n".join(
        f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={reserve_port()} {hardware}"
        for name, hardware in _HARDWARE_BY_NODE.items()
    )
    config = f"""
        ClusterName=test
        SlurmctldHost={host}(127.0.0.1)
        SlurmctldPort={reserve_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        MessageTimeout=3
        SlurmUser={_ACCOUNT.pw_name}
        SlurmdUser={_ACCOUNT.pw_name}
        AuthType=auth/none
        CredType=cred/none
        StateSaveLocation={directory}
        SlurmdSpoolDir={directory}/spool-%n
        SlurmctldPidFile={directory}/controller.pid
        SlurmdPidFile={directory}/%n.pid
        MailProg=/bin/true
        ProctrackType=proctrack/pgid
        SelectType=select/cons_tres
        SchedulerParameters=batch_sched_delay=0
        SlurmdParameters=config_overrides
        GresTypes=gpu
        {node_lines}
        PartitionName=batch Nodes=c[1-3] Default=YES MaxTime=2-00:00:00 DefaultTime=60 MaxMemPerNode=8000
        PartitionName=gpu Nodes=g1,c3 MaxTime=INFINITE
    """
    return "".join(f"{line.strip()}\n" for line in config.splitlines())


def _wait_for_slurm(condition: Callable[[], bool]) -> None:
    wait_until(condition, interval_seconds=0.1, timeout_seconds=60)


class Cluster:
    """A controller and its node daemons. Slurm's clients reach this cluster if they are run with `environment`."""

    user = _ACCOUNT.pw_name

    def __init__(self, directory: Path) -> None:
        self.config_path = directory / "slurm.conf"
        self.config_path.write_text(_render_config(directory))
        (directory / "gres.conf").write_text("NodeName=g1 Name=gpu Type=a100 File=/dev/null,/dev/zero\n")
        self.environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "SLURM_CONF": str(self.config_path)}
        self._log_path = directory / "daemons.log"
        self._process_options: dict[str, Any] = {"env": self.environment, "cwd": directory}
        if os.geteuid() == 0:
            shutil.chown(directory, _ACCOUNT.pw_uid)
            self._process_options |= {"user": _ACCOUNT.pw_uid, "group": _ACCOUNT.pw_gid, "extra_groups": []}
        self._controller_process: subprocess.Popen[bytes] | None = None
        self._node_processes: list[subprocess.Popen[bytes]] = []

    def run_command(self, *command: str) -> str:
        """Run the Slurm client `command` as `user`, and return its output."""
        return str(subprocess.check_output(command, text=True, timeout=60, **self._process_options))

    def submit(self, *options: str) -> str:
        """Submit a job that sleeps, with the sbatch `options`, and return its ID."""
        return self.run_command("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", "exec sleep 300").strip()

    def wait_for_running_jobs(self, job_count: int) -> None:
        """Wait until exactly `job_count` jobs are running."""
        _wait_for_slurm(lambda: len(self.run_command("squeue", "-h", "-tR", "-o%i").split()) == job_count)

    def start(self) -> None:
        """Start all daemons, and wait until every node is idle."""
        self.start_controller()
        self._node_processes = [self._start_daemon("slurmd", "-N", name) for name in _HARDWARE_BY_NODE]
        _wait_for_slurm(lambda: set(self.run_command("sinfo", "-h", "-o%T").split()) == {"idle"})

    def stop(self) -> None:
        """Cancel all jobs, and stop all daemons."""
        try:
            if self._node_processes:
                # Only the controller can cancel the jobs, which would otherwise outlive their node daemons.
                if not self._controller_process:
                    self.start_controller()
                self.run_command("scancel", "--user", self.user)
                _wait_for_slurm(lambda: not self.run_command("squeue", "-h"))
        finally:
            for process in self._node_processes:
                process.kill()
                process.wait()
            self.stop_controller()

    def start_controller(self) -> None:
        self._controller_process = self._start_daemon("slurmctld", "-i")
        _wait_for_slurm(self._is_controller_reachable)

    def stop_controller(self) -> None:
        if self._controller_process:
            self._controller_process.terminate()
            self._controller_process.wait(timeout=30)
        self._controller_process = None

    def _is_controller_reachable(self) -> bool:
        return subprocess.run(["sinfo"], capture_output=True, **self._process_options).returncode == 0

    def _start_daemon(self, *command: str) -> subprocess.Popen[bytes]:
        with self._log_path.open("a") as log:
            return subprocess.Popen([*command, "-D"], stdout=log, stderr=log, **self._process_options)


@contextmanager
def run_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="slurm-") as directory:
        cluster = Cluster(Path(directory))
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
