"""Start `glueman` or a batch provider from multiprocessing's fork server, which has already imported their modules.

Imports take most of the CPU time of a short command. A forked process differs from a new interpreter in three ways: it
has the fork server's hash seed, it has every module loaded, and it exits without finalizing the modules. To test any of
those, run `GLUEMAN` as an ordinary command.
"""

import gc
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing import connection, get_context
from pathlib import Path

import glueman
from glueman.snapshot import provenance
from glueman.sources.remote import reading

_GLUEMAN_MODULES = [module.name for module in pkgutil.walk_packages(glueman.__path__, "glueman.")]
_PRELOADED_MODULES = [
    "__main__",
    __name__,
    *(name for name in _GLUEMAN_MODULES if not name.endswith("__main__")),
    "glueman.providers._batch.main",
    # These are imported on first use.
    "importlib.metadata",
    "jinja2",
    "pymysql",
    "sqlalchemy.dialects.mysql",
    "sqlalchemy.dialects.sqlite",
]
_CONTEXT = get_context("forkserver")
_CONTEXT.set_forkserver_preload(_PRELOADED_MODULES, on_error="fail")
# `Process.start` polls every other process, and two threads that poll the same one can lose its exit status.
_POLL_LOCK = threading.Lock()


def _get_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


_INITIAL_ENVIRONMENT = _get_environment()


def can_fork():
    """Return False if the test has changed the environment, part of which only a new interpreter would read."""
    return _get_environment() == _INITIAL_ENVIRONMENT


def _run_main_module(command, cwd, env, stdout_path, stderr_path):
    """Do what `python -m` does with `command`. This runs in the new process."""
    # Otherwise the garbage collector would write to the preloaded objects, and so copy their memory pages.
    gc.freeze()
    # This is drawn on import. Servers that shared it would reject each other's data as a loop.
    provenance.SERVER_ID = reading.SERVER_ID = os.urandom(len(provenance.SERVER_ID) // 2).hex()
    os.chdir(cwd or ".")
    if env is not None:
        os.environ.clear()
        os.environ.update(env)
        time.tzset()
    for descriptor, path in (1, stdout_path), (2, stderr_path):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    sys.argv[:] = command
    runpy.run_module(command[0], run_name="__main__", alter_sys=True)


class ForkedProcess:
    """A process with the interface of `subprocess.Popen`. It has no input, and appends its output to files.

    `command` is the name of a module, followed by its arguments.
    """

    def __init__(self, command, stdout_path, stderr_path, cwd=None, env=None):
        self.args = list(map(str, command))
        self._process = _CONTEXT.Process(
            target=_run_main_module, args=(self.args, cwd, env, stdout_path, stderr_path), daemon=True
        )
        with _POLL_LOCK:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _POLL_LOCK:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        if not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, signal_number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run_forked(command, timeout, **options):
    """Run a `ForkedProcess` like `subprocess.run`, and capture its output as text."""
    with tempfile.TemporaryDirectory() as directory:
        output_paths = [Path(directory, "stdout"), Path(directory, "stderr")]
        process = ForkedProcess(command, *output_paths, **options)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, status, *(path.read_text() for path in output_paths))
