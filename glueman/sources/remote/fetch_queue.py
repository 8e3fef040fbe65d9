"""The schedule of the sites that are waiting for their next fetch."""

import heapq
import math
import time
from itertools import count
from typing import NamedTuple

from glueman.sources.remote.proxy import RemoteProxy


class _QueueEntry(NamedTuple):
    due_time: float
    sequence_number: int
    site: RemoteProxy


class FetchQueue:
    """A priority queue of sites, ordered by the time at which they are due."""

    def __init__(self, resolution_seconds: float) -> None:
        """Due times are rounded down to `resolution_seconds`. Fetching sites in batches halves their CPU cost."""
        self._resolution_seconds = resolution_seconds
        self._heap: list[_QueueEntry] = []
        self._sequence_numbers = count()
        self._current_numbers: dict[RemoteProxy, int] = {}
        """The sequence number of each site's valid entry. Its other entries stay in the heap, and are skipped."""

    def schedule(self, site: RemoteProxy, delay_seconds: float) -> None:
        """Make `site` due in `delay_seconds`, instead of at any time that was set before."""
        sequence_number = next(self._sequence_numbers)
        self._current_numbers[site] = sequence_number
        site.next_run_at = time.time() + delay_seconds
        due_time = time.monotonic() + delay_seconds
        due_time -= due_time % self._resolution_seconds
        heapq.heappush(self._heap, _QueueEntry(due_time, sequence_number, site))

    def discard(self, site: RemoteProxy) -> None:
        self._current_numbers.pop(site, None)

    def pop_due(self, max_count: int) -> list[RemoteProxy]:
        """Remove and return up to `max_count` sites that are due."""
        due_sites: list[RemoteProxy] = []
        while len(due_sites) < max_count and self.get_delay_seconds() <= 0:
            entry = heapq.heappop(self._heap)
            if self._current_numbers.get(entry.site) == entry.sequence_number:
                self.discard(entry.site)
                due_sites.append(entry.site)
        return due_sites

    def get_delay_seconds(self) -> float:
        """Return the seconds until a site may be due."""
        return self._heap[0].due_time - time.monotonic() if self._heap else math.inf
