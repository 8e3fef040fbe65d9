"""The snapshot builder: the thread that turns the providers' data into the snapshot that is served.

Theory of operation
-------------------

Providers run in their own threads, and only signal that something may have changed. The builder then collects the
current data of every source. If that equals the last collection, nothing happens. Otherwise it:

1. removes from remote sources the IDs that another source owns (`SourceCombiner`);
2. merges the IDs that the changed sources describe, and shares all other entities with the last snapshot
   (`build_update`), which gives a `SnapshotUpdate`;
3. calls the `before_serving` subscribers, whose state must never lag behind the snapshot;
4. replaces `snapshot`, in one assignment. A request keeps the snapshot that it started with, so it needs no lock;
5. calls the other subscribers, which no client waits for.

Changes that arrive during a build are all taken up by the next one.

Example
-------

The provider `queues` prints 200 shares, and in its next run the FreeSlots of share `long` has changed. Its proxy
reuses the other 199 fragments, so step 2 merges one ID and yields

    SnapshotUpdate(generation=8, before=..., after=..., changed_keys={(Share, "long")})

In step 3 the LDAP directory replaces one entry. After step 4, clients see the new value. In step 5 each publisher is
woken to update one row, and the console adds one line to its change log.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, override

from glueman.runtime.worker import Worker
from glueman.snapshot.build import build_update
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.sources.combiner import SourceCombiner
from glueman.sources.scheduler import CollectedData, ProviderScheduler, RefreshRequest

log = logging.getLogger("glueman")
_POLL_SECONDS = 1
"""Polling withdraws stale data on time, also while its provider hangs."""
_LARGE_BUILD_SECONDS = 0.4

type Subscriber = Callable[[SnapshotUpdate], None]


class SnapshotBuilder(Worker):
    def __init__(self, scheduler: ProviderScheduler[Any]) -> None:
        super().__init__("the snapshot builder", wake=scheduler.changed)
        self.snapshot: Snapshot | None = None
        """The snapshot that is served. None until each source has stored output or has finished once."""
        self._scheduler = scheduler
        self._combiner = SourceCombiner()
        self._generation = 0
        self._last_inputs: object = None
        self._requests: list[RefreshRequest] = []
        self._early_subscribers: list[Subscriber] = []
        self._late_subscribers: list[Subscriber] = []

    def subscribe(self, subscriber: Subscriber, *, before_serving: bool = False) -> None:
        """Call `subscriber` in this thread with each update, in the order of subscription.

        If a `before_serving` subscriber raises an exception, the new snapshot is not served.
        """
        subscribers = self._early_subscribers if before_serving else self._late_subscribers
        subscribers.append(subscriber)

    @override
    def run_once(self) -> float:
        self._requests += self._scheduler.take_finished_requests()
        data = self._scheduler.collect_data(is_first_snapshot=self.snapshot is None)
        if data is None:
            return _POLL_SECONDS
        start_time = time.monotonic()
        update = self._build_if_changed(data)
        self._complete_requests()
        if update:
            build_seconds = time.monotonic() - start_time
            if build_seconds > _LARGE_BUILD_SECONDS:
                # After a large change, the first queries have indexes to build. They go before the subscribers.
                self.stopping.wait(build_seconds / 2)
            self._notify_late_subscribers(update)
        return _POLL_SECONDS

    def _build_if_changed(self, data: CollectedData) -> SnapshotUpdate | None:
        inputs = data.sources_by_provider, data.config.layout
        if inputs == self._last_inputs:
            return None
        sources = self._combiner.combine(data.sources_by_provider, data.config.layout)
        before = Snapshot() if self.snapshot is None else self.snapshot
        update = build_update(before, sources, data.config.site, self._generation + 1)
        for subscriber in self._early_subscribers:
            subscriber(update)
        self.snapshot = update.after
        self._generation = update.generation
        self._last_inputs = inputs
        return update

    def _complete_requests(self) -> None:
        for request in self._requests:
            if request.set_running_or_notify_cancel():
                request.set_result(None)
        self._requests.clear()

    def _notify_late_subscribers(self, update: SnapshotUpdate) -> None:
        for subscriber in self._late_subscribers:
            try:
                subscriber(update)
            except Exception:
                log.exception("internal error in a subscriber to snapshot %d", update.generation)
