"""Run a shell script as root in User-Mode Linux, which has project quotas and needs no privileges on the host."""

import shlex
import subprocess
import sys
import textwrap

import pytest

from tests.support.system import require_program, run_command

_DISK_BYTES = 320 * 2**20
"""Enough for mkfs.xfs. The files are sparse."""
_INIT_SCRIPT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin PYTHON={python}
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /mnt
mount -t hostfs -o {directory} hostfs {directory}
cd {directory}
sh -ex script.sh >log 2>&1
echo $? >status
sync
echo o >/proc/sysrq-trigger
sleep 60
"""


def run_in_guest(directory, script, disk_count=1):
    """Run `script` in `directory`, and fail unless it succeeds.

    The guest can write only to `directory`, to its own empty /mnt, and to its disks /dev/ubda, /dev/ubdb and so on.
    """
    kernel = require_program("linux.uml")
    (directory / "script.sh").write_text(textwrap.dedent(script))
    init_path = directory / "init.sh"
    init_path.write_text(_INIT_SCRIPT.format(python=shlex.quote(sys.executable), directory=shlex.quote(str(directory))))
    init_path.chmod(0o755)
    disk_paths = [directory / f"disk{index}" for index in range(disk_count)]
    run_command("truncate", f"--size={_DISK_BYTES}", *disk_paths)
    disk_options = [f"ubd{index}={path}" for index, path in enumerate(disk_paths)]
    boot_options = ["mem=512M", "rootfstype=hostfs", "ro", f"init={init_path}", "con=null", "con0=null,fd:1", "quiet"]
    try:
        # The kernel signals its whole process group when it stops.
        result = run_command(
            kernel,
            *boot_options,
            *disk_options,
            "uml_dir=.",
            cwd=directory,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            status=None,
        )
    finally:
        for path in disk_paths:
            path.unlink()
    if "ptrace set fp regs failed" in result.stdout + result.stderr:
        pytest.xfail("this version of User-Mode Linux cannot run on a processor with AMX")
    assert (directory / "status").exists(), result.stdout[-3000:] + result.stderr[-1000:]
    assert (directory / "status").read_text() == "0\n", (directory / "log").read_text()[-3000:]
