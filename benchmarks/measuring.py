"""Run programs, wait for them, and measure their time and memory. Needs Linux's /proc."""

import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

GLUEMAN = str(Path(sys.executable).with_name("glueman"))
_MAX_RESERVED_PORTS = 50
_reserved_sockets: deque[socket.socket] = deque()
# A child process inherits its parent's peak memory, so this small launcher is the parent of each measured command.
_LAUNCHER_SCRIPT = """
import os, sys, time
report_path, *command = sys.argv[1:]
start_time = time.perf_counter()
pid = os.posix_spawnp(command[0], command, os.environ)
_, status, usage = os.wait4(pid, 0)
with open(report_path, "w") as report:
    print(time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class CommandCost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def check_result(is_correct: object, message: str) -> None:
    """Raise RuntimeError with `message` unless `is_correct`, so that no time is reported for a wrong result."""
    if not is_correct:
        raise RuntimeError(message)


def measure_seconds[**P](function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> float:
    """Call `function`, and return the elapsed wall time."""
    start_time = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start_time


def measure_command(
    *command: object, expected_text: str = "", min_count: int = 1, expected_status: int = 0
) -> CommandCost:
    """Run `command`, which must exit with `expected_status` and print `expected_text` at least `min_count` times."""
    arguments = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile() as stdout:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER_SCRIPT, report.name]
        process = subprocess.run([*launcher, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True)
        stdout.seek(0)
        output = stdout.read() + process.stderr.encode()
        count = output.count(expected_text.encode())
        check_result(
            process.returncode == expected_status and count >= min_count,
            f"{' '.join(arguments)} exited with status {process.returncode} (expected {expected_status}) and printed "
            f"{expected_text!r} {count} times (expected at least {min_count}): {output[-1000:]!r}",
        )
        return CommandCost(*map(float, report.read().split()))


def measure_median_seconds(commands: Sequence[Sequence[str | Path]], run_count: int) -> list[float]:
    """Return the median wall time of each command. Runs are interleaved, so that system load affects all equally."""
    run_command = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    runs = [[measure_seconds(run_command, command) for command in commands] for _ in range(run_count)]
    return [statistics.median(durations) for durations in zip(*runs)]


def create_isolated_executor(worker_count: int = 1, tasks_per_process: int | None = 1) -> ProcessPoolExecutor:
    """Return an executor that by default runs each task in a new interpreter, so that tasks share no memory."""
    return ProcessPoolExecutor(worker_count, get_context("spawn"), max_tasks_per_child=tasks_per_process)


def find_program(name: str) -> str | None:
    """Return the path of the program `name`, from PATH or the directories in which Debian installs servers."""
    postgresql_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    directories = [os.environ["PATH"], "/usr/sbin", *map(str, postgresql_directories)]
    return shutil.which(name, path=os.pathsep.join(directories))


def reserve_port() -> int:
    """Return a free loopback port, on which a server that sets SO_REUSEADDR can listen.

    The last `_MAX_RESERVED_PORTS` ports stay bound, so that the kernel does not assign them to another process.
    """
    if len(_reserved_sockets) == _MAX_RESERVED_PORTS:
        _reserved_sockets.popleft().close()
    reservation = socket.socket()
    _reserved_sockets.append(reservation)
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return int(reservation.getsockname()[1])


def is_listening(port: int) -> bool:
    """Return whether a server accepts connections on the loopback `port`."""
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_in_background(*command: object, port: int) -> Iterator[int]:
    """Start the server `command`, yield its process ID once it listens on `port`, and terminate it on exit.

    Raise RuntimeError, with the server's output, if it exits before that.
    """
    arguments = list(map(str, command))
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(arguments, stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            if process.returncode is not None:
                output.seek(0)
                raise RuntimeError(
                    f"{' '.join(arguments)} exited with status {process.returncode}: {output.read()[-1000:]!r}"
                )
            yield process.pid
        finally:
            process.terminate()


def get_cpu_seconds(pid: int) -> float:
    """Return the user and system CPU time that the process `pid` has used."""
    # The command name, in parentheses, can contain spaces.
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks = fields[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def get_peak_megabytes(pid: int) -> float:
    """Return the peak resident memory of the process `pid`."""
    return read_proc_field(pid, "status", "VmHWM") / 1024


def get_bytes_read(pid: int) -> int:
    return read_proc_field(pid, "io", "rchar")


def read_proc_field(pid: int, file_name: str, field_name: str) -> int:
    """Return the number after `field_name` in /proc/`pid`/`file_name`. Memory sizes there are in KiB."""
    (value,) = re.findall(rf"{field_name}:\s+(\d+)", Path(f"/proc/{pid}/{file_name}").read_text())
    return int(value)


def wait_until[Result](
    condition: Callable[[], Result], *, interval_seconds: float = 0.01, timeout_seconds: float = 900
) -> Result:
    """Poll `condition` until it returns a true value, and return it. Raise TimeoutError after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout_seconds} s; the last value was {result!r}")
        time.sleep(interval_seconds)
    return result


def wait_until_idle(pid: int, *, interval_seconds: float = 0.3, max_cpu_seconds: float = 0.05) -> float:
    """Wait until the process `pid` uses at most `max_cpu_seconds` in one interval, and return its total CPU time.

    A server that reports itself healthy is still encoding LDAP entries in advance. An idle one still polls its files,
    so the threshold cannot be zero.
    """
    previous_cpu_seconds = -1.0
    while (cpu_seconds := get_cpu_seconds(pid)) > previous_cpu_seconds + max_cpu_seconds:
        previous_cpu_seconds = cpu_seconds
        time.sleep(interval_seconds)
    return cpu_seconds
