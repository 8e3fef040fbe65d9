"""run_process: its outcomes and limits. tests/sources/test_commands.py covers the termination of descendants."""

import errno
import os
import threading

import pytest

from glueman.runtime.errors import StoppedError
from glueman.runtime.process import ProcessOutcome, ProcessStartError, run_process


@pytest.fixture
def options(tmp_path):
    return {
        "directory": tmp_path,
        "environment": {"PATH": os.environ["PATH"]},
        "timeout_seconds": 30,
        "max_bytes": 1000,
        "stopping": threading.Event(),
    }


def test_run_process_returns_status_and_both_outputs(options):
    result = run_process(["sh", "-c", "echo out; echo err >&2; exit 3"], **options)
    assert result.outcome is ProcessOutcome.EXITED
    assert result.exit_status == 3
    assert result.stdout == b"out\n"
    assert result.stderr == b"err\n"


@pytest.mark.parametrize(
    ("byte_count", "expected_outcome"), [(1000, ProcessOutcome.EXITED), (1001, ProcessOutcome.OUTPUT_TOO_LARGE)]
)
def test_run_process_accepts_up_to_max_bytes(options, byte_count, expected_outcome):
    assert run_process(["head", "-c", str(byte_count), "/dev/zero"], **options).outcome is expected_outcome


def test_run_process_keeps_only_end_of_stderr(options):
    result = run_process(["sh", "-c", "head -c 100000 /dev/zero >&2; echo last >&2"], **options)
    assert len(result.stderr) == 16_384
    assert result.stderr.endswith(b"last\n")


def test_run_process_has_no_exit_status_after_timeout(options):
    result = run_process(["sleep", "300"], **options | {"timeout_seconds": 0.1})
    assert result.outcome is ProcessOutcome.TIMED_OUT
    assert result.exit_status is None


def test_run_process_raises_start_error_with_errno(options):
    with pytest.raises(ProcessStartError) as exception_info:
        run_process(["./missing"], **options)
    assert exception_info.value.errno == errno.ENOENT


def test_run_process_raises_stopped_error_when_stopping(options):
    options["stopping"].set()
    with pytest.raises(StoppedError):
        run_process(["sleep", "300"], **options)
