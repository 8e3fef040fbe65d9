"""Decide which rows to insert, update and delete, leaving the rows of other owners unchanged."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from glueman.formats.sql.tables import TableMapping, get_table_mappings
from glueman.model.classes import Field
from glueman.publish.base import SyncRun
from glueman.publish.retention import RetentionPolicy
from glueman.publish.sql.connection import Row
from glueman.publish.sql.ownership import OwnershipRecord
from glueman.publish.sql.rows import EntityRows, RowKey
from glueman.snapshot.snapshot import EntityKey


class SyncPlan:
    """The changes of one sync run. `inserts`, `updates` and `deletes` are keyed by table name."""

    def __init__(
        self,
        dialect: str,
        owner: str,
        retention: RetentionPolicy,
        run: SyncRun,
        read_external_references: Callable[[], dict[tuple[str, str], str]],
    ) -> None:
        self._owner = owner
        self._retention = retention
        self._run = run
        # Only a deletion needs the references, so most runs never read them.
        self._get_external_references = cache(read_external_references)
        mappings = get_table_mappings(dialect)
        self._parent_tables = {
            str(mapping.table.name): str(foreign_key.column.table.name)
            for mapping in mappings
            for foreign_key in mapping.table.foreign_keys
        }
        self._excluded_tables = {
            str(mapping.table.name) for mapping in mappings if retention.excludes_private and _is_private_table(mapping)
        }
        """The tables whose rows are never retained, because they are private and the target is public."""

        self.inserts: dict[str, list[Row]] = defaultdict(list)
        self.updates: dict[str, list[tuple[Row, Row]]] = defaultdict(list)
        """Pairs of an actual and a desired row."""
        self.deletes: dict[str, list[Row]] = defaultdict(list)
        self.record_changes: dict[EntityKey, OwnershipRecord | None] = {}
        """The new ownership records. None deletes a record."""

    @property
    def deletes_private_rows(self) -> bool:
        """Whether the plan deletes private rows from a public target."""
        return not self._excluded_tables.isdisjoint(self.deletes)

    def add_entity(
        self, key: EntityKey, desired: EntityRows, actual: EntityRows, source_tags: str, record: OwnershipRecord | None
    ) -> None:
        """Plan the changes that turn the `actual` rows of the entity `key` into the `desired` ones."""
        own_record = record if record and record.owner == self._owner else None
        if actual and own_record and self._retention.should_retain(own_record.source_tags, source_tags):
            self._retain_entity(key, actual, own_record)
            return
        owned_keys = self._get_owned_keys(key, desired, actual, record)
        if owned_keys is None:
            return
        if desired != actual:
            obsolete_keys = owned_keys - desired.keys()
            if not self._delete_rows(key, obsolete_keys, actual, owned_keys):
                # Private rows must still be deleted, unless that is the deletion that has just been blocked.
                if own_record and self._select_excluded(owned_keys) != obsolete_keys:
                    self._retain_entity(key, actual, own_record)
                return
            inserted_keys = self._write_rows(key, desired, actual, owned_keys)
            owned_keys = (owned_keys - obsolete_keys) | inserted_keys
        new_record = OwnershipRecord(self._owner, owned_keys, source_tags) if owned_keys else None
        if new_record != record:
            self.record_changes[key] = new_record

    def _get_owned_keys(
        self, key: EntityKey, desired: EntityRows, actual: EntityRows, record: OwnershipRecord | None
    ) -> frozenset[RowKey] | None:
        """Return the keys of the `actual` rows that this owner may change, or None to skip the entity."""
        if record and record.owner == self._owner:
            return record.row_keys.intersection(actual)
        if not desired:
            return None
        if not actual or self._run.adopt:
            return frozenset(actual)
        if not record and actual.keys().isdisjoint(desired):
            return frozenset()
        if not _contains_values(actual, desired):
            owner_clause = f", of the owner {record.owner}," if record else ""
            self._run.report_foreign(f"{_format_entity_key(key)}{owner_clause}")
        return None

    def _select_excluded(self, row_keys: frozenset[RowKey]) -> frozenset[RowKey]:
        return frozenset((table, position) for table, position in row_keys if table in self._excluded_tables)

    def _retain_entity(self, key: EntityKey, actual: EntityRows, record: OwnershipRecord) -> None:
        """Leave an owned entity unchanged, except for private rows that are no longer published."""
        owned_keys = record.row_keys.intersection(actual)
        excluded_keys = self._select_excluded(owned_keys)
        if excluded_keys and self._delete_rows(key, excluded_keys, actual, owned_keys):
            remaining_keys = owned_keys - excluded_keys
            self.record_changes[key] = record._replace(row_keys=remaining_keys) if remaining_keys else None

    def _delete_rows(
        self, key: EntityKey, row_keys: frozenset[RowKey], actual: EntityRows, owned_keys: frozenset[RowKey]
    ) -> bool:
        """Plan to delete all of `row_keys`. If another owner's row depends on any, delete none and return False."""
        if not row_keys:
            return True
        dependent_table = self._find_dependent_table(key, row_keys, actual.keys() - owned_keys)
        if dependent_table:
            reason = f"another owner's row in {dependent_table} refers to it"
            self._run.add_finding("publish-kept", f"{_format_entity_key(key)} is left unchanged, because {reason}")
            return False
        for table, position in row_keys:
            self.deletes[table].append(actual[table, position])
        return True

    def _write_rows(
        self, key: EntityKey, desired: EntityRows, actual: EntityRows, owned_keys: frozenset[RowKey]
    ) -> set[RowKey]:
        """Plan the inserts and updates of the entity `key`, and return the keys of the inserted rows."""
        inserted_keys = set()
        for row_key, row in desired.items():
            table = row_key[0]
            if row_key not in actual:
                self.inserts[table].append(row)
                inserted_keys.add(row_key)
            elif row == actual[row_key]:
                continue
            elif row_key in owned_keys:
                self.updates[table].append((actual[row_key], row))
            else:
                reason = "another owner's row has the same key"
                message = f"{_format_entity_key(key)} lacks a row in {table}, because {reason}"
                self._run.add_finding("publish-foreign", message)
        return inserted_keys

    def _find_dependent_table(
        self, key: EntityKey, deleted_keys: frozenset[RowKey], unowned_keys: set[RowKey]
    ) -> str | None:
        """Return a table with another owner's row that deleting `deleted_keys` would orphan or cascade to, or None."""
        for table, _ in sorted(unowned_keys):
            if (self._parent_tables.get(table), None) in deleted_keys:
                return table
        _, entity_id = key
        references = self._get_external_references()
        tables = [references[table, entity_id] for table, _ in deleted_keys if (table, entity_id) in references]
        return min(tables, default=None)


def _contains_values(actual: EntityRows, desired: EntityRows) -> bool:
    """Return whether `actual` has every value of `desired`. It may have more, as when another describes the site."""
    return all(
        row_key in actual and all(value in (None, actual_value) for value, actual_value in zip(row, actual[row_key]))
        for row_key, row in desired.items()
    )


def _is_private_table(mapping: TableMapping) -> bool:
    return mapping.cls.is_private or (isinstance(mapping.field, Field) and mapping.field.is_private)


def _format_entity_key(key: EntityKey) -> str:
    top, entity_id = key
    return f"{top.name} {entity_id}"
