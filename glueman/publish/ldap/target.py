"""An LDAP server as a target."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from glueman.config import Address, PublishConfig
from glueman.ldap.changes import Change
from glueman.ldap.client import LdapClient
from glueman.ldap.messages import LdapResult
from glueman.publish.base import FullSyncRequiredError, SyncRun
from glueman.publish.ldap.connection import open_connection, parse_server_settings, read_actual_entries, send_change
from glueman.publish.ldap.entries import (
    ActualEntry,
    DesiredEntry,
    build_desired_entries,
    diff_attributes,
    find_modified_entries,
    format_change_record,
)
from glueman.publish.ldap.inheritance import OwnershipFiles
from glueman.publish.ldap.ownership import OwnershipRecord, OwnershipStore, open_ownership_store
from glueman.publish.ldap.reconciler import Reconciler
from glueman.publish.owners import Owner
from glueman.publish.retention import RetentionPolicy
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate


class _CachedState(NamedTuple):
    """The ownership records and the server's entries, as the previous run left them."""

    records: dict[str, OwnershipRecord]
    actual: dict[str, ActualEntry]
    record_count: int
    """The number of records in the file, including those outside the configured suffix."""

    def is_published(self, key: str, entry: DesiredEntry) -> bool:
        """Return whether `entry` is the one that was written at `key`, and not another with the same key."""
        record = self.records.get(key)
        if record is None or record.source_tags != entry.source_tags:
            return False
        return not diff_attributes(self.actual[key].attributes, entry.attributes)


class LdapTarget:
    """Implements `Target`. Each run has its own connection, and locks the ownership file."""

    def __init__(self, settings: PublishConfig, owner: Owner) -> None:
        self._settings = settings
        self._server = parse_server_settings(settings)
        address = Address(self._server.url.host, self._server.url.port)
        self._files = OwnershipFiles(settings.state_dir, address, owner)
        self._cache: _CachedState | None = None
        """None during a run, so that a failed run leaves no cached state."""

    def sync_snapshot(self, snapshot: Snapshot, retention: RetentionPolicy, run: SyncRun) -> None:
        cache = self._cache
        self._cache = None
        with self._open_client_and_store(run) as (client, store):
            desired = self._filter_by_suffix(build_desired_entries(snapshot, self._settings.level, run.report))
            store.load()
            store.unload(store.records.keys() - self._filter_by_suffix(store.records).keys())
            if run.verify or not cache:
                self._files.inherit_records(store, desired, self._is_in_scope, run)
            send = partial(_simulate_change, run.dry_run_output) if run.dry_run_output else partial(send_change, client)

            def reconcile_with(actual: dict[str, ActualEntry], is_cached: bool) -> None:
                Reconciler(desired, actual, store, retention, run, send, is_cached).reconcile()
                if not run.is_dry_run:
                    self._cache = _CachedState(store.records, actual, store.count_records())

            # If the records differ, another process has published in the meantime.
            if cache and not run.verify and cache.records == store.records:
                with suppress(FullSyncRequiredError):
                    reconcile_with(cache.actual, is_cached=True)
                    return
            suffixes = sorted({_get_suffix(key) for key in (*desired, *store.records)})
            reconcile_with(read_actual_entries(client, suffixes), is_cached=False)

    def sync_update(self, update: SnapshotUpdate, retention: RetentionPolicy, run: SyncRun) -> None:
        cache = self._cache
        modified = self._filter_by_suffix(find_modified_entries(update, self._settings.level, run.report))
        if not cache or not all(cache.is_published(key, entry.before) for key, entry in modified.items()):
            raise FullSyncRequiredError
        self._cache = None
        with self._open_client_and_store(run) as (client, store):
            store.load(modified)
            expected_records = {key: cache.records[key] for key in modified}
            if store.count_records() != cache.record_count or store.records != expected_records:
                raise FullSyncRequiredError
            desired = {key: entry.after for key, entry in modified.items()}
            send = partial(send_change, client)
            Reconciler(desired, cache.actual, store, retention, run, send, is_cached=True).reconcile()
            cache.records.update(store.records)
        self._cache = cache

    @contextmanager
    def _open_client_and_store(self, run: SyncRun) -> Iterator[tuple[LdapClient, OwnershipStore]]:
        with (
            open_connection(self._server, self._settings) as client,
            open_ownership_store(self._files.path, self._settings.timeout, is_read_only=run.is_dry_run) as store,
        ):
            yield client, store

    def _filter_by_suffix[T](self, values_by_key: dict[str, T]) -> dict[str, T]:
        """Return the items that are in the tree that the URL names, or all items if it names none."""
        return {key: value for key, value in values_by_key.items() if self._is_in_scope(key)}

    def _is_in_scope(self, key: str) -> bool:
        return not self._server.suffix or _get_suffix(key) == self._server.suffix


def _get_suffix(key: str) -> str:
    # In a normalized DN, a comma within a value is hex-escaped.
    return key.rpartition(",")[2]


def _simulate_change(write_output: Callable[[str], object], change: Change) -> LdapResult:
    write_output(format_change_record(change))
    return LdapResult()
