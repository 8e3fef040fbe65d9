"""The server's thread pools. Each kind of slow work has its own, so that a backlog in one does not delay the others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web

from glueman.runtime.executor import BoundedExecutor, Client, LoadShedding, OverloadedError

_MAX_TASKS = 4096
_MAX_BYTES = 2**30
_RETRY_SECONDS = 5


class Executors:
    """/healthz, reloads and maintenance use none of these, so they keep working when all are full."""

    def __init__(self) -> None:
        self.general = BoundedExecutor("HTTP", thread_count=6, max_tasks=_MAX_TASKS, max_bytes=_MAX_BYTES)
        """For status, BES, decompressing request bodies and producing the chunks of streamed responses."""
        # A long queue of fast queries is normal under load, so only one that is also slow is shed.
        load_shedding = LoadShedding(task_count=200, wait_seconds=20)
        self.documents = BoundedExecutor("document", thread_count=4, max_tasks=_MAX_TASKS, load_shedding=load_shedding)
        self.xpath = BoundedExecutor("XPath", thread_count=1, max_tasks=8)
        self.cim = BoundedExecutor("CIM", thread_count=4, max_tasks=_MAX_TASKS, max_bytes=_MAX_BYTES)
        # More threads would finish no sooner, and would compete with the event loop for the GIL.
        self.matching = BoundedExecutor("matching", thread_count=2, max_tasks=_MAX_TASKS, max_bytes=_MAX_BYTES)
        # Each connection may have 32 operations open.
        self.ldap = BoundedExecutor("LDAP", thread_count=4, max_tasks=8 * _MAX_TASKS)
        self.console_pages = BoundedExecutor("page", thread_count=2, max_tasks=202)
        self.console_searches = BoundedExecutor("search", thread_count=2, max_tasks=52)
        self.console_previews = BoundedExecutor("preview", thread_count=1, max_tasks=9)

    def close(self) -> None:
        for executor in vars(self).values():
            executor.close()


EXECUTORS = web.AppKey("executors", Executors)


def get_client(request: web.Request) -> Client:
    """Return the sender of `request`. All connections from one address share one turn in an executor."""
    return Client(request.remote, lambda: request.transport is None)


@contextmanager
def translate_overload() -> Iterator[None]:
    """Convert an OverloadedError to a 503 response."""
    try:
        yield
    except OverloadedError as error:
        raise web.HTTPServiceUnavailable(text=f"{error}\n", headers={"Retry-After": str(_RETRY_SECONDS)}) from None


async def run_in_executor[T](
    executor: BoundedExecutor, request: web.Request, function: Callable[[], T], size_bytes: int = 0
) -> T:
    """Call `function` in `executor` on behalf of the client of `request`. `size_bytes` is the size of its input."""
    with translate_overload():
        return await executor.submit(get_client(request), function, size_bytes)
