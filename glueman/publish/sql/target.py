"""An SQL database as a target."""

import sqlite3
from functools import partial
from operator import itemgetter
from pathlib import Path

import sqlalchemy as sa

from glueman.config import PublishConfig
from glueman.formats.losses import report_foreign_entries
from glueman.formats.sql.tables import get_table_mappings
from glueman.publish.base import FullSyncRequiredError, SyncRun, TargetError
from glueman.publish.owners import Owner
from glueman.publish.retention import RetentionPolicy, SourceTagger
from glueman.publish.sql.connection import open_transaction, parse_database_url
from glueman.publish.sql.ownership import OWNERSHIP_TABLE, count_records, inherit_records, read_records, write_records
from glueman.publish.sql.plan import SyncPlan
from glueman.publish.sql.rows import build_desired_rows, read_actual_rows, read_external_references
from glueman.publish.sql.statements import iter_batches
from glueman.publish.sqlite_files import erase_deleted_rows, restrict_access
from glueman.snapshot.selection import Selection
from glueman.snapshot.snapshot import EntityKey, Snapshot
from glueman.snapshot.update import SnapshotUpdate

_MIN_INCREMENTAL_LIMIT = 1000
"""An incremental run handles up to this many entities, or a third of the snapshot if that is more."""


class SqlTarget:
    """Implements `Target`. Each run has its own connection, and is one transaction."""

    def __init__(self, settings: PublishConfig, owner: Owner) -> None:
        self._settings = settings
        self._owner = owner
        self._url = parse_database_url(settings)
        self._dialect = self._url.get_backend_name()
        self._record_count = 0
        """The number of ownership records after the previous run. If it changes, another process has published."""
        self._sqlite_path = Path(self._url.database or "") if self._dialect == "sqlite" else None
        self._has_private_residue = False
        """Whether the SQLite file may still contain the bytes of deleted private rows."""

    def sync_snapshot(self, snapshot: Snapshot, retention: RetentionPolicy, run: SyncRun) -> None:
        self._sync_entities(snapshot, None, retention, run)

    def sync_update(self, update: SnapshotUpdate, retention: RetentionPolicy, run: SyncRun) -> None:
        # For many entities, reading whole tables is faster than selecting rows by ID.
        if len(update.changed_keys) > max(_MIN_INCREMENTAL_LIMIT, len(update.after) // 3):
            raise FullSyncRequiredError
        self._sync_entities(update.after, update.changed_keys, retention, run)

    def _sync_entities(
        self, snapshot: Snapshot, keys: frozenset[EntityKey] | None, retention: RetentionPolicy, run: SyncRun
    ) -> None:
        """Synchronize the entities `keys`, or all entities if `keys` is None."""
        selection = snapshot if keys is None else _select_entities(snapshot, keys)
        report_foreign_entries(selection, "SQL", run.report)
        desired = build_desired_rows(selection, self._dialect, run.report)
        tagger = SourceTagger(snapshot)
        managed_tables = _get_managed_tables(self._dialect)
        if self._settings.activities and not self._settings.public_activities and not run.is_dry_run:
            self._restrict_file_access()

        with open_transaction(self._url, self._settings, is_read_only=run.is_dry_run) as connection:
            existing_tables = {name.lower(): name for name in sa.inspect(connection).get_table_names()}
            missing_tables = [table for name, table in managed_tables.items() if name not in existing_tables]
            external_tables = [name for lowercase, name in existing_tables.items() if lowercase not in managed_tables]
            actual = read_actual_rows(connection, existing_tables, keys)
            records = read_records(connection, keys) if OWNERSHIP_TABLE.name in existing_tables else {}
            if keys is not None:
                has_missing_rows = not records.keys() <= actual.keys()
                may_inherit = any(self._owner.is_related(record.owner) for record in records.values())
                if missing_tables or has_missing_rows or may_inherit or count_records(connection) != self._record_count:
                    raise FullSyncRequiredError
            inherited_records = inherit_records(records, self._owner, desired, actual, self._dialect, run)
            is_upgrade = any(records[key].owner == self._owner.base_name for key in inherited_records)
            records |= inherited_records

            read_references = partial(read_external_references, connection, external_tables)
            plan = SyncPlan(self._dialect, self._owner.name, retention, run, read_references)
            for key in {**desired, **records}:
                entity = snapshot.get_link_owner(*key)
                source_tags = tagger.get_entity_tags(entity) if entity else ""
                plan.add_entity(key, desired.get(key, {}), actual.get(key, {}), source_tags, records.get(key))

            # MySQL commits the transaction when it creates a table, so tables are created before any row changes.
            _create_tables(connection, missing_tables, run)
            self._execute_plan(connection, plan, run)
            if not run.is_dry_run:
                write_records(connection, records, inherited_records | plan.record_changes)
                self._record_count = count_records(connection)

        if retention.excludes_private and not run.is_dry_run:
            # An earlier release left deleted rows in the file.
            self._has_private_residue |= plan.deletes_private_rows or is_upgrade
            self._erase_private_residue(run)

    def _restrict_file_access(self) -> None:
        if not self._sqlite_path:
            return
        try:
            restrict_access(self._sqlite_path)
        except OSError as error:
            message = f"cannot make {self._sqlite_path} unreadable by other users, as jobs require: {error.strerror}"
            raise TargetError(message) from None

    def _erase_private_residue(self, run: SyncRun) -> None:
        if not self._sqlite_path or not self._has_private_residue:
            return
        try:
            erase_deleted_rows(self._sqlite_path, self._settings.timeout)
            self._has_private_residue = False
        except sqlite3.Error as error:
            hint = "to erase them, run VACUUM and PRAGMA wal_checkpoint(TRUNCATE)"
            run.add_finding("publish-kept", f"deleted jobs or members may remain in the file: {error}; {hint}")

    def _execute_plan(self, connection: sa.Connection, plan: SyncPlan, run: SyncRun) -> None:
        for batch in iter_batches(plan, self._dialect):
            if run.dry_run_output:
                run.dry_run_output("".join(batch.iter_lines()))
            else:
                batch.execute(connection)
            run.counts[batch.action] += len(batch.rows)


def _get_managed_tables(dialect: str) -> dict[str, sa.Table]:
    """Return the GLUE tables and the ownership table, by lowercase name."""
    glue_tables = [mapping.table for mapping in get_table_mappings(dialect)]
    return {table.name.lower(): table for table in (*glue_tables, OWNERSHIP_TABLE)}


def _create_tables(connection: sa.Connection, tables: list[sa.Table], run: SyncRun) -> None:
    for table in tables:
        if run.dry_run_output:
            run.dry_run_output(f"create {table.name}\n")
        else:
            table.create(connection)


def _select_entities(snapshot: Snapshot, keys: frozenset[EntityKey]) -> Snapshot:
    """Return a view of `snapshot` with only the published and referenced entities in `keys`."""
    selection = Selection(snapshot, snapshot.iter_published(sorted(keys, key=itemgetter(1))))
    selection.referenced = {
        top: {entity_id: entity for entity_id, entity in table.items() if (top, entity_id) in keys}
        for top, table in snapshot.referenced.items()
    }
    return selection
