"""The provider for a `url` or a list of `sites`.

Each site (`SiteSet`) cycles through these steps:

1. It waits in the `FetchQueue` until it is due.
2. The provider takes its lease in the store, and submits a request to the `Fetcher`. If another instance has the
   lease, the provider loads that instance's result instead, when the store reports it.
3. The fetcher's thread signals that the fetch has finished. The provider's thread parses and stores the response.
4. The `UpdateThrottle` collects the new data for the snapshot builder, and the site returns to the queue.
"""

import math
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, as_completed
from contextlib import suppress
from functools import partial
from typing import override

from glueman.model.errors import GluemanError, SourceError
from glueman.runtime.errors import StoppedError
from glueman.runtime.http import ClientOptions
from glueman.runtime.tls import get_client_context
from glueman.runtime.tokens import read_first_token
from glueman.snapshot.source_data import SourceData
from glueman.sources.provider import FILE_POLL_SECONDS, Provider, ProviderContext
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import RunResult
from glueman.sources.remote.config import SiteListConfig, UrlConfig
from glueman.sources.remote.fetch_queue import FetchQueue
from glueman.sources.remote.fetching import Fetcher, FetchResult
from glueman.sources.remote.proxy import RemoteProxy
from glueman.sources.remote.site_set import SiteSet
from glueman.sources.remote.update_throttle import UpdateThrottle
from glueman.sources.run import RunOutput
from glueman.sources.store.base import Store
from glueman.sources.store.file import FileStore
from glueman.sources.store.record import StateError
lazy from glueman.sources.store.connection import Database
lazy from glueman.sources.store.database import DatabaseStore

_BATCH_SIZE = 16
"""The number of fetches that are started together. Responses are parsed between batches, so few wait in memory."""
_BATCH_INTERVAL_SECONDS = 0.005
_COALESCING_SECONDS = 0.02
_MIN_FETCH_INTERVAL_SECONDS = 0.1
_MAX_IDLE_SECONDS = 5
_LEASE_MARGIN_SECONDS = 5
_LEASE_RETRY_SECONDS = 1


class RemoteProvider(Provider[UrlConfig | SiteListConfig]):
    def __init__(self, config: UrlConfig | SiteListConfig, context: ProviderContext) -> None:
        super().__init__(config)
        self._fetcher = context.resources.get_or_create(Fetcher, lambda: Fetcher(context.config.max_connections))
        self._store = _create_store(config, context)
        self._sites = SiteSet(config, self._store, self.stopping)
        self._last_list_poll_time = -math.inf
        fetch_interval_seconds = max(config.ttl, _MIN_FETCH_INTERVAL_SECONDS)
        self._queue = FetchQueue(resolution_seconds=min(fetch_interval_seconds / 50, 1))
        self._throttle = UpdateThrottle(self.name)
        self._fetches: dict[RemoteProxy, Future[FetchResult]] = {}
        """The fetches that have started, until their responses are processed."""
        self._finished_sites: deque[RemoteProxy] = deque()
        """The sites whose fetches have finished. The fetcher's thread appends to this."""
        self._updated_sources: deque[str | None] = deque()
        """The sources that other instances have stored, or None for all. The store's thread appends to this."""
        self._is_coalescing = False

    @override
    def stop(self) -> None:
        super().stop()
        self._store.watch(None)
        for fetch in list(self._fetches.values()):
            fetch.cancel()

    @override
    def get_source_data(self) -> list[SourceData] | None:
        return self._throttle.released_data

    @override
    def get_timed_proxies(self) -> Sequence[ProviderProxy]:
        return [proxy for proxy in self.proxies or () if proxy is not self._sites.list_proxy]

    @override
    def get_duration_seconds(self) -> float:
        """Return the duration of the slowest site, since the sites are fetched concurrently."""
        return max((proxy.state.record.duration_seconds for proxy in self.proxies or ()), default=0)

    @override
    def restore(self) -> None:
        self._store.watch(partial(self._post_event, self._updated_sources))
        self._restore_new_sites(self._refresh_sites())
        self._throttle.delay_first_release(self.config.timeout / 2)
        self._release_data(force=all(site.state.record.attempted_at for site in self._sites.by_name.values()))

    @override
    def refresh(self, force: bool = False) -> float:
        previous_data = self._throttle.released_data
        if force or time.monotonic() - self._last_list_poll_time >= FILE_POLL_SECONDS:
            self._restore_new_sites(self._refresh_sites(force))
        if force:
            self._fetch_and_wait(list(self._sites.by_name.values()))
        self._coalesce_events()
        self._restore_updated_sites()
        self._process_responses()
        self._start_due_fetches()
        release_delay_seconds = self._release_data(force=force)
        self.has_changes = self._throttle.released_data is not previous_data
        if force:
            # `_fetch_and_wait` clears `wake`, and may have consumed the signal of another refresh request.
            return 0
        poll_seconds = FILE_POLL_SECONDS if self._sites.list_proxy else _MAX_IDLE_SECONDS
        delay_seconds = min(release_delay_seconds, self._queue.get_delay_seconds(), poll_seconds)
        return max(_BATCH_INTERVAL_SECONDS, delay_seconds)

    @override
    def refresh_and_wait(self) -> None:
        self._refresh_sites()
        sites = self._sites.by_name.values()
        self._restore_new_sites([site for site in sites if site.is_fresh(include_stored=True) or site.is_deferred()])
        self._fetch_and_wait([site for site in sites if not site.is_fresh() and not site.is_deferred()])
        self._release_data(force=True)

    @override
    def run_checks(self) -> list[RunResult]:
        list_result, sites = self._sites.read_for_check()
        self._fetches = dict(zip(sites, self._submit_requests(sites)))
        self._raise_if_stopping()
        sites_by_fetch = {fetch: site for site, fetch in self._fetches.items()}
        results_by_site = {}
        for fetch in as_completed(sites_by_fetch):
            site = sites_by_fetch[fetch]
            results_by_site[site] = site.evaluate_fetch(fetch)
        results = [site.add_stored_origin(results_by_site[site]) for site in sites]
        if list_result:
            results.insert(0, list_result._replace(summary=f"sites: {len(sites)}"))
        return results

    def _raise_if_stopping(self) -> None:
        if self.stopping.is_set():
            self.stop()  # This cancels the fetches that started after the first call.
            raise StoppedError

    def _refresh_sites(self, force: bool = False) -> list[RemoteProxy]:
        """Apply the changes of the site list, and return the added sites."""
        self._last_list_poll_time = time.monotonic()
        changes = self._sites.refresh(force)
        if self._sites.list_proxy:
            self._throttle.collect(self._sites.list_proxy)
        if changes is None:
            return []
        for site in changes.removed:
            self._cancel_fetch(site)
        self.proxies = self._sites.get_all_proxies()
        self._throttle.set_proxies(self.proxies)
        if self._sites.is_known:
            self._store.retain_only(self._sites.by_name)
        for site in changes.added:
            self._throttle.collect(site)
        return changes.added

    def _cancel_fetch(self, site: RemoteProxy) -> None:
        """Cancel the scheduled or running fetch of `site`."""
        self._queue.discard(site)
        fetch = self._fetches.pop(site, None)
        if fetch:
            fetch.cancel()

    def _restore_new_sites(self, sites: list[RemoteProxy]) -> None:
        for site in sites:
            self._restore_site(site)
            # Only a new site can be overdue. Otherwise instances with different settings would fetch again after each
            # other's fetches, without end.
            if site.is_overdue():
                self._queue.schedule(site, 0)

    def _restore_site(self, site: RemoteProxy, min_delay_seconds: float = 0) -> None:
        """Load the stored result of `site` if it is newer, and schedule its next fetch."""
        self._raise_if_stopping()
        site.restore()
        self._collect_and_schedule(site, min_delay_seconds)

    def _collect_and_schedule(self, site: RemoteProxy, min_delay_seconds: float) -> None:
        self._throttle.collect(site)
        self._queue.schedule(site, max(min_delay_seconds, site.compute_delay_seconds()))

    def _release_data(self, *, force: bool) -> float:
        return self._throttle.release_if_due(force=force, is_fetching=bool(self._fetches))

    def _post_event[T](self, events: deque[T], event: T, *_: object) -> None:
        """Append `event` to `events`, and wake the provider's thread. Other threads call this."""
        events.append(event)
        if not self._is_coalescing:
            self.wake.set()

    def _coalesce_events(self) -> None:
        """Wait briefly if more responses are expected. A wake-up costs more than processing an unchanged response."""
        event_count = len(self._finished_sites) + len(self._updated_sources)
        if 0 < event_count < len(self._fetches):
            self._is_coalescing = True
            self.stopping.wait(_COALESCING_SECONDS)
            self._is_coalescing = False

    def _restore_updated_sites(self) -> None:
        """Load the results that other instances have stored."""
        names = set(_drain_events(self._updated_sources))
        for name in self._sites.by_name if None in names else names:
            site = self._sites.by_name.get(name or "")
            if site and site not in self._fetches:
                self._restore_site(site)

    def _start_due_fetches(self) -> None:
        due_sites = self._queue.pop_due(_BATCH_SIZE)
        if not due_sites:
            return
        leased_names = {site.name for site in due_sites}
        # While the store is unreachable, each instance fetches all sites itself.
        with suppress(StateError):
            records = [site.state.record for site in due_sites]
            leased_names &= set(self._store.acquire_leases(records, self.config.timeout + _LEASE_MARGIN_SECONDS))
        self._start_fetches([site for site in due_sites if site.name in leased_names])
        for site in due_sites:
            if site.name not in leased_names:
                self._restore_site(site, _LEASE_RETRY_SECONDS)

    def _start_fetches(self, sites: list[RemoteProxy]) -> None:
        self._raise_if_stopping()
        for site, fetch in zip(sites, self._submit_requests(sites)):
            self._fetches[site] = fetch
            fetch.add_done_callback(partial(self._post_event, self._finished_sites, site))

    def _submit_requests(self, sites: list[RemoteProxy]) -> list[Future[FetchResult]]:
        """Return a fetch for each of `sites`. If a credential cannot be loaded, all have already failed."""
        try:
            client = self._load_client_options()
        except GluemanError as error:
            return [_create_failed_fetch(SourceError("source-failed", site.name, str(error))) for site in sites]
        return [self._fetcher.submit(site.create_request(client)) for site in sites]

    def _load_client_options(self) -> ClientOptions:
        """Load the credentials. This is done for each batch, so a renewed token or certificate needs no restart."""
        config = self.config
        has_tls_files = config.ca_file or config.certificate
        tls = get_client_context(config.ca_file, config.certificate, config.key) if has_tls_files else True
        return ClientOptions(read_first_token(config.token_file), tls, config.timeout, config.max_bytes)

    def _process_responses(self) -> None:
        for site in _drain_events(self._finished_sites):
            self._raise_if_stopping()
            # The event may be that of a cancelled fetch, and the site may have a newer one.
            fetch = self._fetches.get(site)
            if fetch and fetch.done():
                del self._fetches[site]
                site.commit_result(site.evaluate_fetch(fetch))
                self._collect_and_schedule(site, _MIN_FETCH_INTERVAL_SECONDS)

    def _fetch_and_wait(self, sites: list[RemoteProxy]) -> None:
        """Start a new fetch of each of `sites`, without a lease, and return when all responses are processed."""
        for site in sites:
            self._cancel_fetch(site)
        requested_sites = set(sites)
        pending_sites = deque(sites)
        while pending_sites or not requested_sites.isdisjoint(self._fetches):
            batch = [pending_sites.popleft() for _ in range(min(_BATCH_SIZE, len(pending_sites)))]
            self._start_fetches(batch)
            self.wake.wait(_BATCH_INTERVAL_SECONDS if pending_sites else _MIN_FETCH_INTERVAL_SECONDS)
            self.wake.clear()
            self._process_responses()
            self._release_data(force=False)


def _create_store(provider_config: UrlConfig | SiteListConfig, context: ProviderContext) -> Store:
    config = context.config
    state_url = config.state_url
    if not state_url:
        return FileStore(provider_config)
    database = context.resources.get_or_create(Database, lambda: Database(state_url, config.path.parent))
    return DatabaseStore(database, provider_config.name)


def _create_failed_fetch(failure: SourceError) -> Future[FetchResult]:
    fetch: Future[FetchResult] = Future()
    fetch.set_result(FetchResult(RunOutput(failure=failure), 0))
    return fetch


def _drain_events[T](events: deque[T]) -> list[T]:
    """Remove and return the current `events`. Those that another thread appends meanwhile stay for the next call."""
    return [events.popleft() for _ in range(len(events))]
