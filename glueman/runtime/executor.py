"""A thread pool with a bounded queue, for the work that would block the server's event loop."""

import asyncio
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple


class OverloadedError(Exception):
    """An executor refused a task, because its queue is full or too slow."""


class Client(NamedTuple):
    """On whose behalf a task runs."""

    key: Hashable = None
    """Tasks with the same key share one turn in the round robin."""
    is_disconnected: Callable[[], bool] = lambda: False
    """Called in a pool thread, just before a task starts."""


class LoadShedding(NamedTuple):
    """Refuse a task that has waited longer than `wait_seconds` while more than `task_count` are pending."""

    task_count: int
    wait_seconds: float


class _Task(NamedTuple):
    function: Callable[[], Any]
    future: Future[Any]
    client: Client
    size_bytes: int
    submit_time: float


class BoundedExecutor:
    """Runs tasks in `thread_count` threads, taking one from each waiting client in turn.

    At most `max_tasks` tasks, with inputs of `max_bytes` in total, are queued or running. A task whose client has
    disconnected is cancelled before it starts.
    """

    def __init__(
        self,
        name: str,
        *,
        thread_count: int,
        max_tasks: int,
        max_bytes: float = math.inf,
        load_shedding: LoadShedding | None = None,
    ) -> None:
        self._name = name
        self._max_tasks = max_tasks
        self._max_bytes = max_bytes
        self._load_shedding = load_shedding
        self._threads = ThreadPoolExecutor(thread_count, name)
        self._lock = threading.Lock()
        self._queues: OrderedDict[Hashable, deque[_Task]] = OrderedDict()
        """By client key, in the order of the clients' turns."""
        self._pending_bytes = 0
        self.pending_count = 0
        """The number of queued and running tasks."""

    def submit[T](self, client: Client, function: Callable[[], T], size_bytes: int = 0) -> asyncio.Future[T]:
        """Queue a call of `function`, whose input takes `size_bytes`. Raise OverloadedError if the queue is full."""
        # Only the event loop's thread adds tasks, so the counts cannot rise between this check and `_enqueue`.
        if self.pending_count >= self._max_tasks or self._pending_bytes + size_bytes > self._max_bytes:
            raise self._create_overload_error()
        return self._enqueue(client, function, size_bytes)

    async def iterate(self, client: Client, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Produce each of `chunks` in a task of its own, so that other clients get a turn between two chunks.

        These tasks bypass `max_tasks` and `max_bytes`: a response that has begun queues only one task at a time.
        """
        while chunk := await self._enqueue(client, lambda: next(chunks, b""), 0):
            yield chunk

    def close(self) -> None:
        """Cancel the queued tasks. Those that are running finish in the background."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            tasks = [*queue for queue in self._queues.values()]
        for task in tasks:
            task.future.cancel()

    def _enqueue[T](self, client: Client, function: Callable[[], T], size_bytes: int) -> asyncio.Future[T]:
        future = Future[T]()
        with self._lock:
            queue = self._queues.setdefault(client.key, deque())
            queue.append(_Task(function, future, client, size_bytes, time.monotonic()))
            self.pending_count += 1
            self._pending_bytes += size_bytes
        # The pool gets one call for each task, and `_dequeue` decides which task that call runs.
        self._threads.submit(self._run_next)
        return asyncio.wrap_future(future)

    def _dequeue(self) -> _Task:
        with self._lock:
            key, queue = self._queues.popitem(last=False)
            task = queue.popleft()
            if queue:
                self._queues[key] = queue
            return task

    def _run_next(self) -> None:
        task = self._dequeue()
        if task.client.is_disconnected():
            task.future.cancel()
        if not task.future.set_running_or_notify_cancel():
            self._release(task)
            return
        # The capacity is released before the result is set, so that the caller can submit again at once.
        try:
            self._check_wait_time(task)
            result = task.function()
        except BaseException as error:
            self._release(task)
            task.future.set_exception(error)
            del task  # The traceback refers to this frame, which would form a cycle through the future.
        else:
            self._release(task)
            task.future.set_result(result)

    def _check_wait_time(self, task: _Task) -> None:
        limits = self._load_shedding
        if limits is None or self.pending_count <= limits.task_count:
            return
        if time.monotonic() - task.submit_time > limits.wait_seconds:
            raise self._create_overload_error()

    def _release(self, task: _Task) -> None:
        with self._lock:
            self.pending_count -= 1
            self._pending_bytes -= task.size_bytes

    def _create_overload_error(self) -> OverloadedError:
        return OverloadedError(f"too many {self._name} requests are waiting")
