"""A memoizing dictionary for hot loops."""

from collections.abc import Callable, Hashable

_ENTRY_OVERHEAD = 32


class BoundedCache[K: Hashable, V](dict[K, V]):
    """Compute `function(key)` on the first `cache[key]`, and clear all entries when their sizes exceed `budget`.

    Unlike with a cachetools cache, a hit runs no Python code.
    """

    def __init__(self, function: Callable[[K], V], size: Callable[[K], int], budget: int = 2**21) -> None:
        self._function = function
        self._get_size = size
        self._budget = budget
        self._total_size = 0

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        self._total_size += self._get_size(key) + _ENTRY_OVERHEAD
        if self._total_size > self._budget:
            self.clear()
            self._total_size = 0
        else:
            self[key] = value
        return value
