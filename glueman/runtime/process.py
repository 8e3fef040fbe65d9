"""Run a program with a timeout and an output limit, and leave none of its processes running."""

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from glueman.runtime.errors import StoppedError

_MARKER_VARIABLE = "GLUEMAN_RUN"
"""Has a random value for each run, which identifies the descendants that leave the process group."""
_MAX_STDERR_BYTES = 16_384
_READ_BYTES = 2**20
_POLL_SECONDS = 0.05
_IDLE_SECONDS = 1
"""How long a descendant that outlives the program may keep a pipe open without writing to standard output."""
_SIGTERM_GRACE_SECONDS = 0.3
_MAX_KILL_PASSES = 10


class ProcessStartError(OSError):
    """A program could not be started."""


class ProcessOutcome(Enum):
    """Why `run_process` stopped reading a program's output."""

    EXITED = auto()
    """The program exited, with any status, and its pipes were closed."""
    LEFT_DESCENDANT = auto()
    """The program exited and its output is complete, but a descendant kept a pipe open."""
    TIMED_OUT = auto()
    OUTPUT_TOO_LARGE = auto()


class ProcessResult(NamedTuple):
    outcome: ProcessOutcome
    exit_status: int | None
    """Negative for a signal. None if the program was still running, and had to be terminated."""
    stdout: bytearray
    stderr: bytearray
    """Only the last `_MAX_STDERR_BYTES`."""


def run_process(
    command: Sequence[str],
    *,
    directory: Path,
    environment: Mapping[str, str],
    timeout_seconds: float,
    max_bytes: int,
    stopping: threading.Event,
) -> ProcessResult:
    """Run `command` in `directory`, without a shell or standard input, and collect up to `max_bytes` of its output.

    Raise ProcessStartError if it cannot be started, and StoppedError once `stopping` is set. In every case, the program
    and all its descendants are terminated first.
    """
    marker_value = os.urandom(16).hex()
    earlier_pids = _list_pids()
    try:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env={**environment, _MARKER_VARIABLE: marker_value},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise ProcessStartError(error.errno, error.strerror) from None
    with process:
        try:
            with selectors.DefaultSelector() as selector:
                reader = _OutputReader(process, selector)
                outcome = reader.read_to_end(timeout_seconds, max_bytes, stopping)
        finally:
            exit_status = process.poll()
            _terminate_group(process)
            _kill_descendants(process, f"{_MARKER_VARIABLE}={marker_value}".encode(), earlier_pids)
    return ProcessResult(outcome, exit_status, reader.stdout, reader.stderr)


class _OutputReader:
    """Reads both pipes of a process. A pipe is registered with `selector` until it reaches its end."""

    def __init__(self, process: subprocess.Popen[bytes], selector: selectors.BaseSelector) -> None:
        assert process.stdout and process.stderr
        self._process = process
        self._selector = selector
        self._open_pipes = selector.get_map()
        self.stdout = bytearray()
        self.stderr = bytearray()
        selector.register(process.stdout, selectors.EVENT_READ, self.stdout)
        selector.register(process.stderr, selectors.EVENT_READ, self.stderr)

    def read_to_end(self, timeout_seconds: float, max_bytes: int, stopping: threading.Event) -> ProcessOutcome:
        """Read until the process has exited and its output has ended, or until a limit is exceeded."""
        last_activity_time = time.monotonic()
        deadline = last_activity_time + timeout_seconds
        is_deadline_extended = False
        while self._open_pipes or self._process.poll() is None:
            # The clock is read before the pipes are, so that suspending this process causes no timeout.
            now = time.monotonic()
            has_exited = self._process.poll() is not None
            if stopping.is_set():
                raise StoppedError
            previous_size = len(self.stdout)
            self._read_available()
            if len(self.stdout) > max_bytes:
                return ProcessOutcome.OUTPUT_TOO_LARGE
            if len(self.stdout) > previous_size or not has_exited:
                last_activity_time = time.monotonic()
            elif self._open_pipes and now - last_activity_time > _IDLE_SECONDS and self._is_output_final():
                return ProcessOutcome.LEFT_DESCENDANT
            if has_exited and not is_deadline_extended:
                # A program that exited in time must not time out while its pipes are watched for activity.
                deadline = max(deadline, now + 2 * _IDLE_SECONDS)
                is_deadline_extended = True
            if now > deadline and (self._open_pipes or not has_exited):
                return ProcessOutcome.TIMED_OUT
        return ProcessOutcome.EXITED

    def _read_available(self) -> None:
        """Wait up to `_POLL_SECONDS` for output or, if both pipes have ended, for the process to exit."""
        if not self._open_pipes:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_POLL_SECONDS)
            return
        for key, _ in self._selector.select(_POLL_SECONDS):
            chunk = os.read(key.fd, _READ_BYTES)
            if chunk:
                key.data.extend(chunk)
            else:
                self._selector.unregister(key.fileobj)
        del self.stderr[:-_MAX_STDERR_BYTES]

    def _is_output_final(self) -> bool:
        """Return False if a descendant may still be writing: the output is empty, or ends within a line."""
        has_failed = bool(self._process.returncode)
        return has_failed or self.stdout.endswith(b"\n") or self._process.stdout not in self._open_pipes


def _terminate_group(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        _signal_group(process, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SIGTERM_GRACE_SECONDS)
    _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], signal_number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal_number)


def _kill_descendants(process: subprocess.Popen[bytes], marker: bytes, earlier_pids: set[str]) -> None:
    """Kill the descendants that left the process group. They have `marker` in their environment, or use its pipes."""
    pipe_names = {f"pipe:[{os.fstat(pipe.fileno()).st_ino}]" for pipe in (process.stdout, process.stderr) if pipe}
    # A descendant may fork during a pass.
    for _ in range(_MAX_KILL_PASSES):
        descendant_pids = [pid for pid in _list_pids() - earlier_pids if _is_descendant(pid, marker, pipe_names)]
        if not descendant_pids:
            break
        for pid in descendant_pids:
            with suppress(OSError):
                os.kill(int(pid), signal.SIGKILL)


def _list_pids() -> set[str]:
    """Return the IDs of all processes, or an empty set on a system without Linux's /proc."""
    return set(filter(str.isdigit, os.listdir("/proc"))) if sys.platform == "linux" else set()  # noqa: PTH208


def _is_descendant(pid: str, marker: bytes, pipe_names: set[str]) -> bool:
    directory = Path("/proc", pid)
    try:
        if marker in (directory / "environ").read_bytes():
            return True
        return any(str((directory / "fd" / descriptor).readlink()) in pipe_names for descriptor in ("1", "2"))
    except OSError:
        return False
