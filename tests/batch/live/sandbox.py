"""Run real batch systems in a private copy of the root file system that .ci/install-schedulers installs.

The sandbox has its own mounts, processes, network, host name and users. Its daemons can therefore use fixed ports, and
all of them end with it.
"""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.batch.support import parse_provider_output
from tests.support.system import require_program, require_system_file, run_command

HOST_NAME = "head"
MONITOR_USER = "glueman"
"""The unprivileged user who runs the provider's commands."""
GROUPS_BY_USER = frozendict(
    alice=("atlas", "hep"), adam=("atlas",), carol=("cms", "hep"), laura=("lhcb",), otto=("ops",), glueman=("glueman",)
)
"""The users of the sandbox, each with its primary group and then its other groups."""
SCHEDULER_ROOT = Path(os.environ.get("GLUEMAN_SCHEDULER_ROOT", "/var/cache/glueman-schedulers"))
_PATH = "/usr/sbin:/usr/bin"
_FIRST_ID = 7000
# Slurm resolves names with AI_ADDRCONFIG, which needs an address other than 127.0.0.1.
_SETUP_SCRIPT = """
    set -e
    mount -t tmpfs tmpfs "$PWD"
    cd "$PWD"
    mkdir upper work root
    mount -t overlay overlay -o "lowerdir=$0,upperdir=upper,workdir=work" root
    mount -t proc proc root/proc
    mount --rbind /dev root/dev
    mount --rbind /sys root/sys
    hostname "$1"
    echo "127.0.0.1 $1 localhost" >root/etc/hosts
    : >root/etc/resolv.conf
    for name in passwd group hosts; do mount --bind root/etc/$name /etc/$name; done
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo
    echo ready
    read -r
"""


class Sandbox:
    """`environment` is passed to every command. `root` is the sandbox's / as this process sees it."""

    def __init__(self, init_process_id, directory):
        self.environment = {}
        self._enter_command = ["nsenter", f"--target={init_process_id}", "--mount", "--net", "--pid", "--uts"]
        self.mount_point = directory / "mounts/root"
        self._bin_directory = directory / "bin"
        self._bin_directory.mkdir()
        self.root = Path(f"/proc/{init_process_id}/root{self.mount_point}")
        self._add_users()

    def _add_users(self):
        groups = dict.fromkeys([*groups for groups in GROUPS_BY_USER.values()])
        group_ids = {group: group_id for group_id, group in enumerate(groups, _FIRST_ID)}
        with (self.root / "etc/group").open("a") as group_file:
            for group, group_id in group_ids.items():
                members = ",".join(user for user, groups in GROUPS_BY_USER.items() if group in groups[1:])
                group_file.write(f"{group}:x:{group_id}:{members}\n")
        with (self.root / "etc/passwd").open("a") as passwd_file:
            for user_id, (user, groups) in enumerate(GROUPS_BY_USER.items(), _FIRST_ID):
                passwd_file.write(f"{user}:x:{user_id}:{group_ids[groups[0]]}::/tmp:/bin/sh\n")

    def write(self, path, text, mode=0o644):
        """Write the file at the absolute `path` in the sandbox."""
        file_path = self.root / path.lstrip("/")
        file_path.parent.mkdir(parents=True, exist_ok=True)
        file_path.write_text(text)
        file_path.chmod(mode)

    def _build_chroot_command(self, user):
        variables = {"PATH": _PATH, "HOME": "/tmp", "USER": user, **self.environment}
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return [
            require_program("chroot"),
            f"--userspec={user}",
            str(self.mount_point),
            "/usr/bin/env",
            "-C/tmp",
            *assignments,
        ]

    def run_script(self, script, user="root", status=0):
        """Run the bash `script` as `user`, and return the completed process. A daemon must redirect its output."""
        command = [*self._enter_command, *self._build_chroot_command(user), "bash", "-s"]
        return run_command(*command, input=script, status=status, env={"PATH": _PATH})

    def run_outer_command(self, *command, **options):
        """Run a program of this machine, with the sandbox's network and users."""
        return run_command(*self._enter_command, *command, **options)

    def run_provider(self, builtin, programs, *options):
        """Run `builtin`, with a PATH that has only the sandbox's `programs`, and return its `ProviderOutput`."""
        prefix = shlex.join(self._build_chroot_command(MONITOR_USER))
        for path in self._bin_directory.iterdir():
            path.unlink()
        for program in programs:
            path = self._bin_directory / program
            path.write_text(f'#!/bin/sh\nexec {prefix} {program} "$@"\n')
            path.chmod(0o755)
        command = ["env", "-i", f"PATH={self._bin_directory}", sys.executable, "-Pm", f"glueman.providers.{builtin}"]
        return parse_provider_output(self.run_outer_command(*command, *options))


@contextmanager
def open_sandbox(directory, base_root=SCHEDULER_ROOT):
    """Yield a `Sandbox` with a copy of `base_root`, which keeps its files below the empty `directory`."""
    require_system_file(SCHEDULER_ROOT / "installed-packages")
    if os.geteuid() != 0:
        pytest.skip("needs root, to create namespaces")
    (directory / "mounts").mkdir()
    namespaces = ["--mount", "--net", "--pid", "--uts", "--fork", "--kill-child", "--mount-proc"]
    command = ["unshare", *namespaces, "bash", "-c", _SETUP_SCRIPT, base_root, HOST_NAME]
    # The script ends when its input is closed, even if this process is killed.
    with subprocess.Popen(
        command, cwd=directory / "mounts", env={"PATH": _PATH}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "ready\n"
        init_process_id = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        yield Sandbox(init_process_id, directory)
