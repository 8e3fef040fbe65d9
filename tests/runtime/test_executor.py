"""BoundedExecutor: its limits, the order of clients, and cancellation."""

import asyncio
import threading
from contextlib import asynccontextmanager, closing
from functools import partial

import pytest

from glueman.runtime.executor import BoundedExecutor, Client, OverloadedError


@asynccontextmanager
async def open_blocked_executor(max_tasks=100, max_bytes=100):
    """Yield an executor whose only thread is busy, and the function that releases that thread."""
    started = threading.Event()
    released = threading.Event()

    def block_thread():
        started.set()
        released.wait(30)

    with closing(BoundedExecutor("test", thread_count=1, max_tasks=max_tasks, max_bytes=max_bytes)) as executor:
        blocker = executor.submit(Client("blocker"), block_thread)
        assert started.wait(30)
        try:
            yield executor, released.set
        finally:
            released.set()
            await blocker


def test_executor_takes_tasks_from_clients_in_turn():
    order = []

    async def submit_tasks():
        async with open_blocked_executor() as (executor, release):
            names = ["a1", "a2", "a3", "b1", "b2", "c1"]
            futures = [executor.submit(Client(name[0]), partial(order.append, name)) for name in names]
            release()
            await asyncio.gather(*futures)

    asyncio.run(submit_tasks())
    assert order == ["a1", "b1", "c1", "a2", "b2", "a3"]


@pytest.mark.parametrize(("limits", "size_bytes"), [({"max_tasks": 3}, 0), ({"max_bytes": 100}, 50)])
def test_executor_refuses_task_beyond_limit_until_capacity_is_released(limits, size_bytes):
    async def submit_tasks():
        async with open_blocked_executor(**limits) as (executor, release):
            futures = [executor.submit(Client(), lambda: "done", size_bytes) for _ in range(2)]
            with pytest.raises(OverloadedError, match="too many test requests"):
                executor.submit(Client(), lambda: "done", size_bytes)
            release()
            assert await asyncio.gather(*futures) == ["done", "done"]
            assert await executor.submit(Client(), lambda: "done", size_bytes) == "done"

    asyncio.run(submit_tasks())


def test_executor_passes_exception_to_caller_and_releases_capacity():
    async def submit_tasks():
        with closing(BoundedExecutor("test", thread_count=1, max_tasks=1)) as executor:
            with pytest.raises(ZeroDivisionError):
                await executor.submit(Client(), lambda: 1 / 0)
            assert await executor.submit(Client(), lambda: 1) == 1

    asyncio.run(submit_tasks())


def test_executor_cancels_queued_task_of_disconnected_client():
    calls = []
    disconnected = threading.Event()

    async def submit_tasks():
        async with open_blocked_executor() as (executor, release):
            abandoned = executor.submit(Client("a", disconnected.is_set), partial(calls.append, "a"))
            other = executor.submit(Client("b"), partial(calls.append, "b"))
            disconnected.set()
            release()
            await other
            assert abandoned.cancelled()
            assert executor.pending_count == 0

    asyncio.run(submit_tasks())
    assert calls == ["b"]


def test_executor_iterate_stops_between_chunks_when_client_disconnects():
    chunks = iter([b"first", b"second", b"third"])
    disconnected = threading.Event()

    async def read_chunks():
        with closing(BoundedExecutor("test", thread_count=1, max_tasks=1)) as executor:
            async for _ in executor.iterate(Client("a", disconnected.is_set), chunks):
                disconnected.set()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(read_chunks())
    assert list(chunks) == [b"second", b"third"]


def test_executor_iterate_is_not_refused_by_full_queue():
    async def read_chunks():
        async with open_blocked_executor(max_tasks=1) as (executor, release):
            first_chunk = asyncio.ensure_future(anext(executor.iterate(Client(), iter([b"chunk"]))))
            await asyncio.sleep(0)
            assert executor.pending_count == 2
            release()
            assert await first_chunk == b"chunk"

    asyncio.run(read_chunks())


def test_executor_close_cancels_queued_tasks():
    async def submit_and_close():
        async with open_blocked_executor() as (executor, _):
            queued = executor.submit(Client(), lambda: None)
            executor.close()
            await asyncio.wait([queued])
            assert queued.cancelled()

    asyncio.run(submit_and_close())
