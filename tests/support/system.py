"""Programs and files from outside the project. A test that lacks one is skipped, with the reason."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks import measuring
from tests.support.forking import can_fork, run_forked

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "realizations/example.ini"
GLUEMAN = (sys.executable, "-m", "glueman")
_SHARED = ROOT.parent / "shared"
_TIMEOUT_SECONDS = 300


def require_shared(path):
    if not (_SHARED / path).exists():
        pytest.skip(f"needs the reference material ../shared/{path}")
    return _SHARED / path


def require_program(name):
    path = measuring.find_program(name)
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def require_system_file(path):
    if not Path(path).exists():
        pytest.skip(f"needs {path}")
    return path


def run_command(*command, status=0, **options):
    """Run `command`, and fail with its output unless it exits with `status`. None accepts any status."""
    arguments = list(map(str, command))
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=_TIMEOUT_SECONDS, **options)
    _assert_exit_status(result, status)
    return result


def run_glueman(*arguments, status=0, cwd=None, **options):
    """Run `glueman` like `run_command`. The process is forked, unless `options` or the environment need a new one."""
    if options or not can_fork():
        return run_command(*GLUEMAN, *arguments, status=status, cwd=cwd, **options)
    result = run_forked(["glueman", *arguments], _TIMEOUT_SECONDS, cwd=cwd)
    _assert_exit_status(result, status)
    return result


def run_module(*command, env, status=0):
    """Run `python -m` with `command` like `run_command`, forked if possible. `env` must not configure Python itself."""
    if not can_fork():
        return run_command(sys.executable, "-P", "-m", *command, env=env, status=status)
    result = run_forked(command, _TIMEOUT_SECONDS, env=env)
    _assert_exit_status(result, status)
    return result


def _assert_exit_status(result, expected_status):
    message = f"exit {result.returncode}\n{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    assert expected_status in (None, result.returncode), message


def wait_until(condition, seconds=30):
    """Call `measuring.wait_until` with the timeout and the interval that suit a test."""
    return measuring.wait_until(condition, timeout_seconds=seconds, interval_seconds=0.03)


def signal_worker_thread(process, signal_number):
    """Send a signal to a thread other than the main one. Linux prefers the thread whose ID is given."""
    thread_ids = {int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()} - {process.pid}
    for thread_id in sorted(thread_ids):
        with suppress(ProcessLookupError):
            os.kill(thread_id, signal_number)
            return
    raise AssertionError(f"process {process.pid} has only its main thread")
