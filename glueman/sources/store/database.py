"""The store for remote sources in a PostgreSQL database that several instances share.

An instance leases a source's row before it fetches that source, so only one instance does. Saving the run ends the
lease and notifies the other instances, which then load the row instead of fetching.
"""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, override

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from glueman.sources.store.base import ChangeCallback, Store
from glueman.sources.store.connection import NOTIFICATION_CHANNEL, Database
from glueman.sources.store.record import RunRecord, StateError, compute_digest
from glueman.sources.store.table import SOURCES_TABLE, compute_row_key, decode_record, encode_record

_UNUSED_ROW_RETENTION = timedelta(days=7)

# The frequent statements are built once, with bound parameters.
_COLUMNS = SOURCES_TABLE.c
_NOW = sa.func.now()
_INSTANCE_ID = sa.bindparam("instance_id", type_=sa.Text)
_HAS_ROW_KEY = _COLUMNS.key == sa.bindparam("row_key")
_IS_LEASE_AVAILABLE = (_COLUMNS.leased_until <= _NOW) | (_COLUMNS.leased_to == _INSTANCE_ID)


def _build_save_statement(*conditions: sa.ColumnElement[bool]) -> sa.Executable:
    """Build an UPDATE that ends the lease and notifies the other instances. Further parameters set their columns.

    It updates nothing if another instance has taken over the lease, or if one of `conditions` is false.
    """
    return (
        sa.update(SOURCES_TABLE)
        .where(_HAS_ROW_KEY, _IS_LEASE_AVAILABLE, *conditions)
        .values(leased_to=_INSTANCE_ID, leased_until=_NOW)
        .returning(sa.func.pg_notify(NOTIFICATION_CHANNEL, sa.bindparam("notification", type_=sa.Text)))
    )


def _build_lease_statement() -> sa.Executable:
    """Build an UPDATE that leases each available row in `row_keys` that has no run after its `known_attempts` item."""
    row_keys = sa.bindparam("row_keys", type_=sa.ARRAY(sa.Text))
    known_attempts = sa.bindparam("known_attempts", type_=sa.ARRAY(sa.Double))
    requested = sa.func.unnest(row_keys, known_attempts).table_valued("key", "attempted").render_derived()
    is_run_known = _COLUMNS.attempted <= requested.c.attempted
    # A run in the future was timed by another clock, and may in fact be long past.
    is_run_in_future = _COLUMNS.attempted > sa.bindparam("future_threshold", type_=sa.Double)
    available_keys = (
        sa.select(_COLUMNS.key)
        .join(requested, (requested.c.key == _COLUMNS.key) & (is_run_known | is_run_in_future))
        .where(_IS_LEASE_AVAILABLE)
        .with_for_update(of=SOURCES_TABLE, skip_locked=True)
    )
    return (
        sa.update(SOURCES_TABLE)
        .where(_COLUMNS.key.in_(available_keys))
        .values(leased_to=_INSTANCE_ID, leased_until=_NOW + sa.bindparam("lease_duration", type_=sa.Interval))
        .returning(_COLUMNS.source)
    )


_SELECT_RECORD = sa.select(_COLUMNS.attempted, _COLUMNS.record, _COLUMNS.first_seen).where(_HAS_ROW_KEY)
_SELECT_OUTPUT = sa.select(_COLUMNS.output).where(_HAS_ROW_KEY)
_SELECT_DIGEST = sa.select(_COLUMNS.digest).where(_HAS_ROW_KEY)
_INSERT_IF_ABSENT = insert(SOURCES_TABLE).on_conflict_do_nothing()
_SAVE_OUTPUT = _build_save_statement()
_SAVE_RECORD = _build_save_statement(
    _COLUMNS.digest.is_not_distinct_from(sa.bindparam("expected_digest", type_=sa.Text))
)
_ACQUIRE_LEASES = _build_lease_statement()


class DatabaseStore(Store):
    """The rows of the provider `provider_name`."""

    def __init__(self, database: Database, provider_name: str) -> None:
        self._database = database
        self._provider_name = provider_name
        self._loaded_attempt_times: dict[str, float] = {}
        """By source, the last `attempted` that was read. A run that cannot be restored must not prevent a lease."""

    @override
    def load_record(self, source: str, settings_digest: str) -> RunRecord | None:
        row_key = compute_row_key(self._provider_name, source, settings_digest)
        rows = self._database.execute(_SELECT_RECORD, {"row_key": row_key})
        if not rows:
            return None
        attempted_at, record_json, first_seen_json = rows[0]
        self._loaded_attempt_times[source] = attempted_at
        return decode_record(record_json, first_seen_json)

    @override
    def find_superseded_record(self, source: str, settings_digest: str) -> RunRecord | None:
        statement = (
            sa.select(_COLUMNS.record, _COLUMNS.first_seen)
            .where(_COLUMNS.provider == self._provider_name, _COLUMNS.source == source)
            .where(~_HAS_ROW_KEY, _COLUMNS.digest.is_not(None))
            .order_by(_COLUMNS.attempted.desc())
            .limit(1)
        )
        row_key = compute_row_key(self._provider_name, source, settings_digest)
        rows = self._database.execute(statement, {"row_key": row_key})
        return decode_record(*rows[0]) if rows else None

    @override
    def load_output(self, record: RunRecord) -> bytes:
        rows = self._database.execute(_SELECT_OUTPUT, {"row_key": self._get_row_key(record)})
        if rows:
            output = bytes(rows[0].output or b"")
            if compute_digest(output) == record.digest:
                return output
        raise StateError(f"the output in {SOURCES_TABLE.name} does not match the digest in its record")

    @override
    def save(self, record: RunRecord, output: bytes) -> None:
        first_seen_json = json.dumps(record.first_seen)
        self._update_row(_SAVE_OUTPUT, record, digest=record.digest, output=output, first_seen=first_seen_json)

    @override
    def save_record(self, record: RunRecord) -> bool:
        if self._update_row(_SAVE_RECORD, record, expected_digest=record.digest):
            return True
        # If the digest matches, only the lease was missing, and its owner will save a later run.
        rows = self._database.execute(_SELECT_DIGEST, {"row_key": self._get_row_key(record)})
        return bool(rows) and rows[0].digest == record.digest

    @override
    def acquire_leases(self, records: Sequence[RunRecord], lease_seconds: float) -> Collection[str]:
        parameters = {
            "row_keys": [self._get_row_key(record) for record in records],
            "known_attempts": [
                max(record.attempted_at, self._loaded_attempt_times.get(record.source, 0)) for record in records
            ],
            "future_threshold": time.time() + lease_seconds,
            "lease_duration": timedelta(seconds=lease_seconds),
            "instance_id": self._database.instance_id,
        }
        rows = self._database.execute(_ACQUIRE_LEASES, parameters)
        if len(rows) < len(records) and self._insert_missing_rows(records):
            rows = self._database.execute(_ACQUIRE_LEASES, parameters)
        return {source for (source,) in rows}

    @override
    def retain_only(self, sources: Collection[str]) -> None:
        """Delete the rows of all other sources, and those that were superseded by other settings.

        Other instances may list other sources, so a row is deleted only when no instance has run it for a week.
        """
        is_unused = _COLUMNS.leased_until < _NOW - _UNUSED_ROW_RETENTION
        is_unlisted = _COLUMNS.source != sa.all_(sa.literal(list(sources), sa.ARRAY(sa.Text)))
        newer_row = SOURCES_TABLE.alias().c
        is_superseded = sa.exists().where(
            newer_row.provider == _COLUMNS.provider,
            newer_row.source == _COLUMNS.source,
            newer_row.leased_until > _COLUMNS.leased_until,
        )
        statement = sa.delete(SOURCES_TABLE).where(
            is_unused, _COLUMNS.provider == self._provider_name, is_unlisted | is_superseded
        )
        with suppress(StateError):
            self._database.execute(statement)

    @override
    def watch(self, on_change: ChangeCallback | None) -> None:
        if on_change:
            self._database.subscribe(self, self._provider_name, on_change)
        else:
            self._database.unsubscribe(self)

    def _get_row_key(self, record: RunRecord) -> str:
        return compute_row_key(self._provider_name, record.source, record.settings_digest)

    def _update_row(self, statement: sa.Executable, record: RunRecord, **extra_parameters: Any) -> bool:
        """Save `record` with `statement`, creating its row if necessary. Return whether the row was updated."""
        parameters = {
            **extra_parameters,
            "row_key": self._get_row_key(record),
            "instance_id": self._database.instance_id,
            "attempted": record.attempted_at,
            "record": encode_record(record),
            "notification": self._database.format_notification(self._provider_name, record.source),
        }
        if self._database.execute(statement, parameters):
            return True
        return self._insert_missing_rows([record]) and bool(self._database.execute(statement, parameters))

    def _insert_missing_rows(self, records: Sequence[RunRecord]) -> bool:
        """Create an empty row for each of `records` that has none. Return whether any was created."""
        statement = _INSERT_IF_ABSENT.values(provider=self._provider_name).returning(_COLUMNS.key)
        rows = [{"key": self._get_row_key(record), "source": record.source} for record in records]
        return bool(self._database.execute(statement, rows))
