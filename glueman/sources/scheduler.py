"""Run each provider in a background thread when it is due, and collect what all of them currently provide."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, override

from glueman.runtime.worker import Worker, stop_workers
from glueman.snapshot.source_data import SourceData
from glueman.sources.config import SourcesConfig
from glueman.sources.provider import Provider, ProviderContext
from glueman.sources.registry import create_provider
from glueman.sources.resources import SharedResources
from glueman.sources.run import create_pending_finding

_RELOAD_GRACE_SECONDS = 1
"""How long a reload waits for new providers, so that renaming a fast one leaves no gap in the data."""

type RefreshRequest = Future[None]
"""Completes when the result of an on-demand refresh is being served."""


class CollectedData(NamedTuple):
    config: SourcesConfig
    sources_by_provider: list[list[SourceData]]


class _ProviderWorker(Worker):
    """Refreshes one provider, and keeps a worker running for each of its children."""

    def __init__(self, provider: Provider, on_change: Callable[[list[RefreshRequest]], None]) -> None:
        super().__init__(f"provider {provider.name}", provider.stopping, provider.wake)
        self.provider = provider
        self._on_change = on_change
        self._requests: deque[RefreshRequest] = deque()
        self._child_workers: dict[Provider, _ProviderWorker] = {}
        self._is_restored = False
        self._has_ended = False
        self._end_lock = threading.Lock()

    def request_refresh(self) -> RefreshRequest:
        request = Future[None]()
        with self._end_lock:
            if self._has_ended:
                # A reload has stopped this worker, so nothing would take the request from the queue.
                self._on_change([request])
            else:
                self._requests.append(request)
        self.wake.set()
        return request

    @override
    def request_stop(self) -> None:
        self.provider.stop()

    @override
    def run(self) -> None:
        super().run()
        stop_workers(self._child_workers.values())
        with self._end_lock:
            self._has_ended = True
        self._on_change(_drain_queue(self._requests))

    @override
    def run_once(self) -> float:
        requests = _drain_queue(self._requests) if self._is_restored else []
        try:
            if self._is_restored:
                delay_seconds = self.provider.refresh(force=bool(requests))
            else:
                self._is_restored = True
                self.provider.restore()
                delay_seconds = 0
            self._update_child_workers()
            return delay_seconds
        finally:
            self._report_change(requests)

    def _update_child_workers(self) -> None:
        children = self.provider.children
        removed_children = self._child_workers.keys() - set(children)
        stop_workers([self._child_workers.pop(child) for child in removed_children])
        for child in children:
            if child not in self._child_workers:
                self._child_workers[child] = _ProviderWorker(child, self._on_change)
                self._child_workers[child].start()

    def _report_change(self, requests: list[RefreshRequest]) -> None:
        if requests:
            child_requests = [worker.request_refresh() for worker in self._child_workers.values()]
            _call_when_done(child_requests, partial(self._on_change, requests))
        elif self.provider.has_changes:
            self._on_change([])


class _ActiveProviders[ConfigT: SourcesConfig](NamedTuple):
    """Replaced as a whole, so that no thread sees the workers of one configuration with the settings of another."""

    config: ConfigT
    workers: dict[str, _ProviderWorker]


class ProviderScheduler[ConfigT: SourcesConfig]:
    def __init__(self, config: ConfigT) -> None:
        self.changed = threading.Event()
        """Set whenever the result of `collect_data` may have changed."""
        self._active = _ActiveProviders(config, {})
        self._resources = SharedResources(config)
        self._finished_requests: deque[RefreshRequest] = deque()
        self._last_ready_providers: dict[str, Provider] = {}
        """By name. After a reload, the old provider's data is served until its successor has some."""
        self._grace_deadline = 0.0

    @property
    def config(self) -> ConfigT:
        return self._active.config

    @property
    def providers(self) -> list[Provider]:
        return [worker.provider for worker in self._active.workers.values()]

    def start(self) -> None:
        with self.prepare_reload(self.config) as commit:
            commit()

    def stop(self) -> None:
        """Stop all providers, and return when their programs have ended."""
        stop_workers(self._active.workers.values())
        self._resources.close()

    def request_refresh(self, provider_name: str) -> RefreshRequest:
        """Run a provider now, whether or not it is due."""
        return self._active.workers[provider_name].request_refresh()

    @contextmanager
    def prepare_reload(self, config: ConfigT) -> Iterator[Callable[[], None]]:
        """Create the providers of `config`, and yield the function that switches to them.

        Nothing changes unless that function is called. Providers with unchanged settings keep running.
        """
        old_workers = self._active.workers
        if self._resources.is_compatible_with(config):
            resources = self._resources
            reused = {
                name: worker for name, worker in old_workers.items() if worker.provider.config in config.providers
            }
        else:
            resources = SharedResources(config)
            reused = {}
        try:
            context = ProviderContext(config, resources)
            workers = {
                settings.name: reused.get(settings.name)
                or _ProviderWorker(create_provider(settings, context), self._notify)
                for settings in config.providers
            }
            yield partial(self._commit_reload, _ActiveProviders(config, workers), resources)
        finally:
            if resources is not self._resources:
                resources.close()

    def _commit_reload(self, active: _ActiveProviders[ConfigT], resources: SharedResources) -> None:
        old_workers = set(self._active.workers.values())
        new_workers = set(active.workers.values())
        stop_workers(old_workers - new_workers)
        self._grace_deadline = time.monotonic() + _RELOAD_GRACE_SECONDS
        if resources is not self._resources:
            self._resources.close()
        self._resources = resources
        self._active = active
        for worker in new_workers & old_workers:
            worker.provider.handle_reload(active.config)
        for worker in new_workers - old_workers:
            worker.start()

    def _notify(self, finished_requests: list[RefreshRequest]) -> None:
        self._finished_requests += finished_requests
        self.changed.set()

    def take_finished_requests(self) -> list[RefreshRequest]:
        """Return the requests whose results the next `collect_data` includes. The caller completes them."""
        return _drain_queue(self._finished_requests)

    def collect_data(self, is_first_snapshot: bool) -> CollectedData | None:
        """Return the current data of every provider, or None if a snapshot should wait for more of it."""
        config, workers = self._active
        last_ready = {name: provider for name, provider in self._last_ready_providers.items() if name in workers}
        self._last_ready_providers = last_ready
        sources_by_provider = []
        is_complete = True
        for name, worker in workers.items():
            sources = worker.provider.get_source_data()
            if sources is not None:
                last_ready[name] = worker.provider
            elif not is_first_snapshot and name in last_ready:
                sources = last_ready[name].get_source_data()
            if sources is None:
                is_complete = False
                sources = [_create_pending_source(worker.provider)]
            sources_by_provider.append(sources)
        if not is_complete and (is_first_snapshot or time.monotonic() < self._grace_deadline):
            return None
        if is_first_snapshot and _is_empty_while_pending([*sources for sources in sources_by_provider]):
            return None
        return CollectedData(config, sources_by_provider)


def _is_empty_while_pending(sources: list[SourceData]) -> bool:
    """A pending remote source delays no other, but serving no data at all would pass for an empty grid."""
    is_pending = any(data.is_unavailable and not data.is_failing for data in sources)
    return is_pending and all(data.is_empty for data in sources)


def _create_pending_source(provider: Provider) -> SourceData:
    """Return a source without data, so that publishers retain what this provider published before."""
    # The prefix keeps it from replacing a file that has the provider's name.
    name = f"providers.{provider.name}" if provider.config.IS_FILE_PATTERN else provider.name
    return SourceData(name, findings=(create_pending_finding(name),), is_unavailable=True)


def _drain_queue[T](queue: deque[T]) -> list[T]:
    """Remove and return the current items. Other threads may append meanwhile."""
    return [queue.popleft() for _ in range(len(queue))]


def _call_when_done(futures: list[Future[None]], callback: Callable[[], None]) -> None:
    pending = [future for future in futures if not future.done()]
    if pending:
        pending[0].add_done_callback(lambda _: _call_when_done(pending, callback))
    else:
        callback()
