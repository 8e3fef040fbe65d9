"""Wait for another thread while remaining interruptible by signals."""

from concurrent.futures import Future, wait

_POLL_SECONDS = 0.1


def wait_for_result[T](future: Future[T]) -> T:
    """Return the result of `future`, or raise its exception.

    Only the main thread runs signal handlers. A signal that is delivered to another thread, or just before the main
    thread blocks, would not interrupt an unbounded wait, so this function polls.
    """
    while wait([future], _POLL_SECONDS).not_done:
        pass
    return future.result()
