"""Decides when the server runs a full garbage collection."""

import gc
import sys
from collections import deque

_MAX_GROWTH_FACTOR = 1.2
_MIN_WINDOW_SIZE = 30
_BLOCKS_PER_SAMPLE = 100_000
"""The window has one sample for this many allocated blocks, because a larger data set takes longer to refresh."""


class GcMonitor:
    """Runs a full collection when memory use has grown and stayed high.

    Templates and tracebacks leave reference cycles, each of which may hold a whole snapshot. Those that reach the
    oldest generation would accumulate, because the server's GC thresholds suppress automatic full collections.
    """

    def __init__(self) -> None:
        self._block_counts: deque[int] = deque()
        self._baseline_block_count: int | None = None
        """The lowest sustained count since the last full collection."""

    def sample(self) -> None:
        """Record the number of allocated blocks, and collect if it has exceeded the baseline for a whole window."""
        if not gc.isenabled():
            return
        block_count = sys.getallocatedblocks()
        self._block_counts.append(block_count)
        window_size = max(_MIN_WINDOW_SIZE, block_count // _BLOCKS_PER_SAMPLE)
        if len(self._block_counts) < window_size:
            return
        # The minimum ignores the temporary peak of a refresh.
        sustained_count = min(self._block_counts)
        while len(self._block_counts) >= window_size:
            self._block_counts.popleft()
        if self._baseline_block_count is None or sustained_count < self._baseline_block_count:
            self._baseline_block_count = sustained_count
        if sustained_count > _MAX_GROWTH_FACTOR * self._baseline_block_count:
            gc.collect()
            self._block_counts.clear()
            self._baseline_block_count = None
