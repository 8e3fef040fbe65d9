"""Run a private instance of Debian's BDII on loopback. Needs the packages bdii, slapd, ldap-utils and glue-schema."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import get_peak_megabytes, measure_seconds, reserve_port, wait_until


class Bdii:
    """A slapd and its `bdii-update` daemon. The daemon is suspended between update cycles."""

    def __init__(self, directory: Path, port: int, slapd_pid: int) -> None:
        self.port = port
        self._log_path = directory / "log"
        self._pid_path = directory / "bdii-update.pid"
        self._slapd_pid = slapd_pid
        self._cycle_count = 0

    def run_cycle(self) -> float:
        """Let the daemon run one update cycle, and return its duration in seconds."""
        self._cycle_count += 1
        if self._cycle_count > 1:
            os.kill(self._read_updater_pid(), signal.SIGCONT)
        # The newline excludes "Starting Update Process", which the daemon logs once.
        wait_until(lambda: self._read_log().count("Starting Update\n") >= self._cycle_count)
        duration_seconds = measure_seconds(
            wait_until, lambda: self._read_log().count("Sleeping") >= self._cycle_count, interval_seconds=0.05
        )
        os.kill(self._read_updater_pid(), signal.SIGSTOP)
        log = self._read_log()
        if "ERROR" in log or "Traceback" in log:
            raise RuntimeError(f"bdii-update logged an error: {log[-2000:]}")
        return duration_seconds

    def get_peak_megabytes(self) -> float:
        """Return the sum of the peak memory of the daemon and of slapd."""
        return get_peak_megabytes(self._read_updater_pid()) + get_peak_megabytes(self._slapd_pid)

    def kill_updater(self) -> None:
        if self._pid_path.exists():
            os.kill(self._read_updater_pid(), signal.SIGKILL)

    def _read_updater_pid(self) -> int:
        return int(self._pid_path.read_text())

    def _read_log(self) -> str:
        return self._log_path.read_text() if self._log_path.exists() else ""


def _write_slapd_config(directory: Path) -> Path:
    """Copy the packaged slapd configuration, with its data and runtime paths moved to `directory`."""
    for name in "db/grid", "db/glue", "db/stats":
        (directory / name).mkdir(parents=True)
    config = Path("/usr/share/bdii/bdii-top-slapd.conf").read_text()
    config = re.sub("/var/lib/bdii|/run/bdii", str(directory), config)
    config = re.sub("rootpw.*", f"rootpw {secrets.token_hex()}", config)
    # The packaged file keeps mdb's default size of 10 MB, which a full grid exceeds.
    config = config.replace("dbnosync", "dbnosync\nmaxsize 8000000000")
    path = directory / "slapd.conf"
    path.write_text(config)
    return path


def _write_updater_config(directory: Path, ldif_directory: Path, port: int) -> Path:
    for name in "archive", "provider", "plugin":
        (directory / name).mkdir()
    settings = {
        "LOG_FILE": directory / "log",
        "LOG_LEVEL": "INFO",
        "LDIF_DIR": ldif_directory.resolve(),
        "PROVIDER_DIR": directory / "provider",
        "PLUGIN_DIR": directory / "plugin",
        "VAR_DIR": directory,
        "RUN_DIR": directory,
        "HOSTNAME": "127.0.0.1",
        "PORT": port,
        "BREATHE_TIME": 2,
        "READ_TIMEOUT": 300,
        "ARCHIVE_SIZE": 0,
        "DELETE_DELAY": 0,
    }
    path = directory / "bdii.conf"
    path.write_text("".join(f"BDII_{key}={value}\n" for key, value in settings.items()))
    return path


def _write_updater_script(directory: Path) -> Path:
    """Copy `bdii-update` 6.0.0 without the options -h and -p, which the clients of OpenLDAP 2.5 no longer accept."""
    path = directory / "update"
    path.write_text(Path("/usr/sbin/bdii-update").read_text().replace("-h %s -p %s", "-H ldap://%s:%s"))
    return path


@contextmanager
def run_bdii(ldif_directory: Path) -> Iterator[Bdii]:
    """Run a top-level BDII that serves the files in `ldif_directory`."""
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        port = reserve_port()
        slapd_config = _write_slapd_config(directory)
        updater_config = _write_updater_config(directory, ldif_directory, port)
        updater_script = _write_updater_script(directory)
        slapd = subprocess.Popen(["/usr/sbin/slapd", "-d0", "-f", slapd_config, "-h", f"ldap://127.0.0.1:{port}"])
        bdii = Bdii(directory, port, slapd.pid)
        try:
            # When the updater daemonizes, it closes every file descriptor up to the `nofile` limit.
            subprocess.run(
                ["prlimit", "--nofile=1024", sys.executable, updater_script, "-c", updater_config, "-d"],
                env=os.environ | {"SLAPD_CONF": str(slapd_config)},
                check=True,
            )
            yield bdii
        finally:
            bdii.kill_updater()
            slapd.terminate()
            slapd.wait()
