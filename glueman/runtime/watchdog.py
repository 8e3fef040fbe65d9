"""A timeout for file system calls.

A call that hangs on an unreachable mount cannot be interrupted. The calls therefore run in a daemon thread, which is
abandoned after the timeout.
"""

import threading
from collections.abc import Callable, Sequence
from typing import override

from glueman.runtime.errors import StoppedError

_POLL_SECONDS = 0.05
_MAX_HUNG_THREADS = 2
"""One hung path affects no other. After a second, the rest fail at once instead of timing out one by one."""


class Watchdog:
    """Calls functions of a path with a timeout. It is not thread-safe.

    The methods raise StoppedError once `stopping` is set.
    """

    def __init__(self, timeout_seconds: float, stopping: threading.Event) -> None:
        self._timeout_seconds = timeout_seconds
        self._stopping = stopping
        self._hung_threads: dict[str, threading.Thread] = {}
        """By the path on which each thread is blocked."""

    def call[T](self, function: Callable[[str], T], path: str) -> T | None:
        """Return `function(path)`, or None if the call hangs."""
        return self.call_for_paths(function, [path]).get(path)

    def call_for_paths[T](self, function: Callable[[str], T], paths: Sequence[str]) -> dict[str, T]:
        """Call `function` for each of `paths`, and return the results by path. The calls share one thread.

        The timeout applies to each call. A path has no result if its call hangs, or if an earlier one still does.
        """
        self._hung_threads = {path: thread for path, thread in self._hung_threads.items() if thread.is_alive()}
        results: dict[str, T] = {}
        while len(self._hung_threads) < _MAX_HUNG_THREADS:
            remaining_paths = [path for path in paths if path not in results and path not in self._hung_threads]
            if not remaining_paths:
                break
            thread = _BatchThread(function, remaining_paths)
            batch_results = self._run_batch(thread)
            results.update(zip(remaining_paths, batch_results))
            if len(batch_results) < len(remaining_paths):
                hung_path = remaining_paths[len(batch_results)]
                self._hung_threads[hung_path] = thread
        return results

    def _run_batch[T](self, thread: _BatchThread[T]) -> list[T]:
        """Start `thread`, and return its results once it has ended or has made no progress within the timeout."""
        thread.start()
        result_count = 0
        # Polls are counted instead of reading the clock, so that suspending this process causes no timeout.
        stalled_seconds = 0.0
        while thread.is_alive() and stalled_seconds < self._timeout_seconds and not self._stopping.is_set():
            thread.join(_POLL_SECONDS)
            previous_count = result_count
            result_count = len(thread.results)
            stalled_seconds = stalled_seconds + _POLL_SECONDS if result_count == previous_count else 0
        results = thread.results[:result_count] if thread.is_alive() else thread.results
        thread.is_cancelled = True
        if self._stopping.is_set():
            raise StoppedError
        if thread.error:
            raise thread.error
        return results


class _BatchThread[T](threading.Thread):
    """Calls `function` for each of `paths` in order, until it is cancelled or a call raises an exception."""

    def __init__(self, function: Callable[[str], T], paths: Sequence[str]) -> None:
        super().__init__(name="files", daemon=True)
        self._function = function
        self._paths = paths
        self.is_cancelled = False
        self.results: list[T] = []
        self.error: Exception | None = None

    @override
    def run(self) -> None:
        try:
            for path in self._paths:
                if self.is_cancelled:
                    break
                self.results.append(self._function(path))
        except Exception as error:
            self.error = error
