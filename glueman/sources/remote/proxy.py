"""The proxy for one remote source. It adds retry delays, the first-seen times of IDs, and upstream staleness."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple, override

from glueman.model.errors import SourceError, escape_unprintable, quote_excerpt
from glueman.model.findings import Finding
from glueman.model.times import format_utc_time
from glueman.runtime.errors import StoppedError
from glueman.runtime.http import ClientOptions
from glueman.runtime.retry import RetryLaterError, RetryPolicy
from glueman.snapshot.source_data import Provenance, RemoteOrigin, SourceData
from glueman.sources import clock
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.proxy.results import ParsedOutput, RunResult
from glueman.sources.remote.config import RemoteConfig, SiteListConfig
from glueman.sources.remote.declared_ids import collect_declared_keys
from glueman.sources.remote.fetching import FetchResult, fetch_url
from glueman.sources.remote.own_tree import OWN_TREE_OUTPUT, OwnTreeOrigin
from glueman.sources.remote.reading import parse_response, remove_looped_data, remove_routes
from glueman.sources.remote.relocation import relocate_source_data
from glueman.sources.remote.request import FetchRequest
from glueman.sources.remote.site_list import SiteAddress
from glueman.sources.run import RunOutput, create_empty_error, create_pending_finding
from glueman.sources.store.base import Store
from glueman.sources.store.record import StateError

log = logging.getLogger("glueman")
_FIRST_RETRY_SECONDS = 15
_MAX_RETRY_SECONDS = 300
_MAX_RETRY_TTL_FACTOR = 5
_MIN_JITTER_FACTOR = 0.85
_FORMER_ID_LIMIT = 1000
"""How many IDs a source remembers that it no longer declares. A larger source remembers as many as it declares."""
_MAX_UPSTREAM_FINDINGS = 100
_PARSER_SLOTS = threading.Semaphore(2)
"""More concurrent parsers would be no faster, and would starve the thread that responds to clients."""


class _UnexpiredData(NamedTuple):
    """`data` is `output` without its `expired_count` expired routes."""

    output: ParsedOutput
    expired_count: int
    data: SourceData


class RemoteProxy(ProviderProxy):
    def __init__(self, name: str, address: SiteAddress, config: RemoteConfig, store: Store) -> None:
        super().__init__(
            name, config.with_url(address.url), store, partial(fetch_url, address.url), parser=self._parse_response
        )
        self.address = address
        self.predecessor: RemoteProxy | None = None
        """The proxy for this site's previous URL. Its data is served until this proxy has a result."""
        self._layout = config.layout
        self._listen_address = config.listen_address
        self._is_in_site_list = isinstance(config, SiteListConfig)
        self._has_loaded_first_seen = False
        self._unexpired_cache: _UnexpiredData | None = None

    @override
    def get_url(self) -> str:
        return self.address.url

    def create_request(self, client: ClientOptions) -> FetchRequest:
        state = self.state
        return FetchRequest(
            self.address.url,
            client,
            cached_record=state.record if state.last_success else None,
            site_name=self.address.name if self._is_in_site_list else None,
            has_glue2_line=self.address.has_glue2_line,
            listen_address=self._listen_address,
        )

    def evaluate_fetch(self, fetch: Future[FetchResult]) -> RunResult:
        """Evaluate the finished `fetch`. Even an internal error that its response causes fails only this source."""
        try:
            return self.evaluate_run(*fetch.result())
        except CancelledError:
            raise StoppedError from None
        except Exception:
            log.exception("internal error while reading %s", escape_unprintable(self.name))
            failure = SourceError("unreadable", self.name, "internal error in GLUEMan; see the log")
            return self.evaluate_run(RunOutput(failure=failure), 0)

    @override
    def evaluate_run(self, run: RunOutput, duration_seconds: float) -> RunResult:
        # The transports know only the URL, so their errors and findings get the source's name here.
        failure = run.failure
        if isinstance(failure, RetryLaterError):
            failure = RetryLaterError(self.name, failure.message, failure.delay_seconds)
        elif failure:
            failure = SourceError(failure.code, self.name, failure.message)
        findings = tuple(finding._replace(source=self.name) for finding in run.findings)
        run = run._replace(failure=failure, findings=findings)
        result = super().evaluate_run(run, duration_seconds)
        if result.parsed and self._has_lost_entities(result.parsed):
            return super().evaluate_run(run._replace(failure=create_empty_error(self.name)), duration_seconds)
        return result

    def _has_lost_entities(self, parsed: ParsedOutput) -> bool:
        """Return whether `parsed` has no GLUE 2.0 entities, although the last successful output had some.

        A BDII that has lost its GLUE 2.0 tree responds as if it had only ever had GLUE 1.3.
        """
        if parsed.document or self._config.allow_empty or self.address.has_glue2_line:
            return False
        if not self.state.last_success:
            self.restore()  # A one-shot command has not loaded an output that is older than `ttl`.
        return bool(self.state.last_success and self.state.last_success.document)

    def _parse_response(self, name: str, output: bytes) -> ParsedOutput:
        """Parse `output`. The `document` of the result says whether the response stands for GLUE 2.0 entities."""
        if output == OWN_TREE_OUTPUT and self.address.has_ldap_base:
            return ParsedOutput(SourceData(name, origin=OwnTreeOrigin()), True, document=True)
        config = self._config
        last_success = self.state.last_success
        with _PARSER_SLOTS:
            full_data = parse_response(self.address.url, output, name, config.format, config.default_class)
            is_site_member = self._is_in_site_list and self.address.has_ldap_base
            data = relocate_source_data(remove_looped_data(full_data), self._layout, self.address.name, is_site_member)
            if last_success:
                data = data.reuse_fragments(last_success.data)
            return ParsedOutput(data, full_data.has_content, document=bool(full_data.fragments))

    # First-seen times, from which ownership_filter.py derives the owners.

    def add_stored_origin(self, result: RunResult) -> RunResult:
        """Return `result` with the stored first-seen times, so that a check finds the same owners as the server."""
        return result._replace(data=self._add_origin(result.data, self._load_first_seen()))

    def _add_origin(self, data: SourceData, first_seen: Mapping[str, float]) -> SourceData:
        origin = data.origin or RemoteOrigin()
        return data._replace(origin=origin._replace(site=self.address.name, first_seen=first_seen))

    def _load_first_seen(self) -> Mapping[str, float]:
        """Return the known first-seen times, including those under a previous URL or from before a store outage."""
        record = self.state.record
        if self._has_loaded_first_seen:
            return record.first_seen
        store = self._recorder.store
        earlier_record = self.predecessor.state.record if self.predecessor else None
        with suppress(StateError):
            stored_record = store.load_record(self.name, record.settings_digest)
            if stored_record and stored_record.first_seen:
                earlier_record = stored_record
            else:
                earlier_record = store.find_superseded_record(self.name, record.settings_digest) or earlier_record
            self._has_loaded_first_seen = True
        if earlier_record:
            return {**record.first_seen, **earlier_record.first_seen}
        return record.first_seen

    @override
    def _compute_first_seen(self, parsed: ParsedOutput) -> Mapping[str, float]:
        """Return the first-seen times to store with `parsed`, by normalized ID. Jobs have none.

        IDs that the source no longer declares are included, so that it gets them back when it declares them again.
        """
        if parsed is self.state.last_success and self._has_loaded_first_seen:
            return self.state.record.first_seen
        known_times = self._load_first_seen()
        now = clock.next_timestamp()
        current_times = {
            entity_id: known_times.get(entity_id, now)
            for top_class, entity_id in collect_declared_keys(parsed.data)
            if not (top_class and top_class.is_private)
        }
        former_ids = [entity_id for entity_id in known_times if entity_id not in current_times]
        max_former_count = max(len(current_times), _FORMER_ID_LIMIT)
        return current_times | {entity_id: known_times[entity_id] for entity_id in former_ids[:max_former_count]}

    # Scheduling.

    def is_overdue(self) -> bool:
        """Return whether the last run had other schedule settings, or has a timestamp in the future."""
        record = self.state.record
        return record.schedule != self._schedule or record.get_seconds_since(record.attempted_at) < 0

    def compute_delay_seconds(self) -> float:
        """Return the seconds until the next fetch. Failures increase the delay, and jitter spreads the sites out."""
        record = self.state.record
        ttl = self._config.ttl
        if record.failed_since is None:
            interval_seconds = ttl
        else:
            first_retry_seconds = min(ttl, _FIRST_RETRY_SECONDS)
            max_retry_seconds = min(_MAX_RETRY_TTL_FACTOR * ttl, max(ttl, _MAX_RETRY_SECONDS))
            failure_seconds = record.attempted_at - record.failed_since
            interval_seconds = RetryPolicy(first_retry_seconds, max_retry_seconds).get_delay(failure_seconds)
        elapsed_seconds = max(0, record.get_seconds_since(record.attempted_at))
        interval_seconds *= random.uniform(_MIN_JITTER_FACTOR, 1)
        return max(0, max(interval_seconds, record.retry_after_seconds) - elapsed_seconds)

    def is_deferred(self) -> bool:
        """Return whether the Retry-After of the last stored or current run has yet to pass."""
        record = self._recorder.load_later_record(self.state.record) or self.state.record
        return 0 <= record.get_seconds_since(record.attempted_at) < record.retry_after_seconds

    # Staleness. max_stale counts from the first failure anywhere on a route, so that it does not add up over hops.

    def _list_stale_routes(self) -> list[Provenance]:
        """Return the provenance of the data that the remote server itself reports as stale."""
        last_success = self.state.last_success
        if not last_success or not last_success.data.origin:
            return []
        return [route for route in last_success.data.origin.provenance if route.stale_since]

    @override
    def has_stale_data(self) -> bool:
        return bool(self._list_stale_routes())

    def get_seconds_until_withdrawal(self) -> float:
        """Return the seconds until more of the served data exceeds `max_stale`, or inf."""
        ages = [time.time() - route.stale_since for route in self._list_stale_routes() if route.stale_since]
        failure_seconds = self.state.record.get_failure_seconds()
        if failure_seconds is not None:
            ages.append(failure_seconds)
        max_stale = self._config.max_stale
        seconds = min((max_stale - age for age in ages if age < max_stale), default=math.inf)
        if self.predecessor:
            return min(seconds, self.predecessor.get_seconds_until_withdrawal())
        return seconds

    @override
    def get_source_data(self) -> SourceData:
        status = self.get_status()
        if status:
            self.predecessor = None
            unexpired_data = self._remove_expired_routes(status.last_success) if status.last_success else None
            data = status.to_source_data(unexpired_data)
        elif self.predecessor:
            return self.predecessor.get_source_data()
        else:
            data = SourceData(self.name, findings=(create_pending_finding(self.name),), is_unavailable=True)
        return self._add_origin(data, self.state.record.first_seen)

    def _remove_expired_routes(self, output: ParsedOutput) -> SourceData:
        """Return the data of `output` without what has been stale upstream for `max_stale`, and with the findings."""
        stale_routes = self._list_stale_routes()
        if not stale_routes:
            self._unexpired_cache = None
            return output.data
        now = time.time()
        expired_routes = [route for route in stale_routes if now - (route.stale_since or now) >= self._config.max_stale]

        # The same objects are returned until another route expires, so that the builder sees no change.
        cached = self._unexpired_cache
        if cached and cached.output is output and cached.expired_count == len(expired_routes):
            return cached.data
        expired_identities = set(map(id, expired_routes))
        findings = [
            self._create_upstream_finding(route, is_withdrawn=id(route) in expired_identities)
            for route in stale_routes[:_MAX_UPSTREAM_FINDINGS]
        ]
        data = remove_routes(output.data, expired_routes)
        data = data._replace(findings=(*findings, *data.findings))
        self._unexpired_cache = _UnexpiredData(output, len(expired_routes), data)
        return data

    def _create_upstream_finding(self, route: Provenance, is_withdrawn: bool) -> Finding:
        example_id = min(route.names.get("Service") or route.names.get("Domain") or [""], key=str)
        subject = f"the data of {quote_excerpt(example_id, 200)}" if example_id else "some of its data"
        outcome = "is withdrawn, as max_stale has passed" if is_withdrawn else "is served as stale"
        failure_time = format_utc_time(route.stale_since)
        message = f"an upstream source has been failing since {failure_time}, so {subject} {outcome}"
        return Finding("upstream-stale", message, self.name)
