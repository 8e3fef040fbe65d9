"""Refer to a lazily imported function without importing its module."""

from collections.abc import Callable


def defer_import[**P, R](get_function: Callable[[], Callable[P, R]]) -> Callable[P, R]:
    """Wrap a lazily imported function, so that its module is imported on the first call.

    Naming the function itself in a registry would import it, with its libraries, at start-up.
    """

    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        return get_function()(*args, **kwargs)

    return call_function
