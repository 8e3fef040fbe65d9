"""A background thread that repeats one task, on a schedule and on demand."""

import logging
import threading
import time
from collections.abc import Iterable

from glueman.runtime.errors import StoppedError

log = logging.getLogger("glueman")
_MAX_DELAY_SECONDS = 86400
_ERROR_DELAY_SECONDS = 10
_STOP_TIMEOUT_SECONDS = 3


class Worker(threading.Thread):
    """Calls `run_once` until it is stopped. Setting `wake` ends the delay between two calls early."""

    def __init__(self, name: str, stopping: threading.Event | None = None, wake: threading.Event | None = None) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = stopping or threading.Event()
        self.wake = wake or threading.Event()

    def run_once(self) -> float:
        """Do the task, and return the delay in seconds before the next call."""
        raise NotImplementedError

    def request_stop(self) -> None:
        """Ask the thread to end after the current call. Any thread may call this."""
        self.stopping.set()
        self.wake.set()

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                delay_seconds = self.run_once()
            except StoppedError:
                continue
            except Exception:
                log.exception("internal error in %s; retrying in %d s", self.name, _ERROR_DELAY_SECONDS)
                self.stopping.wait(_ERROR_DELAY_SECONDS)
                continue
            # `run_once` may itself have cleared the `wake` that `request_stop` set.
            if not self.stopping.is_set():
                self.wake.wait(min(delay_seconds, _MAX_DELAY_SECONDS))
                self.wake.clear()


def stop_workers(workers: Iterable[Worker]) -> None:
    """Stop `workers`, and wait up to `_STOP_TIMEOUT_SECONDS` in total for them to end."""
    workers = list(workers)
    deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
    for worker in workers:
        worker.request_stop()
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
