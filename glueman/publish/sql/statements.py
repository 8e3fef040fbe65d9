"""Convert a plan into batches of statements, in an order that satisfies the foreign keys."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from glueman.formats.sql.tables import get_table_mappings
from glueman.publish.sql.connection import Row
from glueman.publish.sql.plan import SyncPlan

_CHUNK_CHARACTERS = 20_000
_VERBS_BY_ACTION = frozendict(added="insert", changed="update", deleted="delete")


class Batch(NamedTuple):
    """One statement that is executed for many rows."""

    action: Literal["added", "changed", "deleted"]
    table: sa.Table
    column_indexes: tuple[int, ...]
    """The columns that the statement writes."""
    rows: list[Row]

    @property
    def _key_indexes(self) -> range:
        return range(len(self.table.primary_key))

    def execute(self, connection: sa.Connection) -> None:
        if self.action == "changed" and connection.dialect.name == "mysql":
            self._update_with_join(connection)
            return
        names_by_index = {index: f"p{index}" for index in (*self._key_indexes, *self.column_indexes)}
        parameters = [{name: row[index] for index, name in names_by_index.items()} for row in self.rows]
        connection.execute(self._build_statement(names_by_index), parameters)

    def _build_statement(self, parameter_names: dict[int, str]) -> sa.Insert | sa.Update | sa.Delete:
        columns = self.table.columns
        values: dict[Any, Any] = {columns[index]: sa.bindparam(parameter_names[index]) for index in self.column_indexes}
        if self.action == "added":
            return self.table.insert().values(values)
        conditions = [columns[index] == sa.bindparam(parameter_names[index]) for index in self._key_indexes]
        if self.action == "changed":
            return self.table.update().where(*conditions).values(values)
        return self.table.delete().where(*conditions)

    def _update_with_join(self, connection: sa.Connection) -> None:
        """Update many rows with each statement. PyMySQL would make one round trip for each row."""
        preparer = connection.dialect.identifier_preparer
        table_name = preparer.format_table(self.table)
        column_names = [preparer.format_column(column) for column in self.table.columns]
        indexes = (*self._key_indexes, *self.column_indexes)
        select_row = "SELECT " + ", ".join(f"%s AS p{index}" for index in indexes)
        equations = {index: f"actual.{column_names[index]} = desired.p{index}" for index in indexes}
        condition = " AND ".join(equations[index] for index in self._key_indexes)
        assignments = ", ".join(equations[index] for index in self.column_indexes)
        for chunk in _iter_chunks([row[index] for index in indexes] for row in self.rows):
            union = " UNION ALL ".join([select_row] * len(chunk))
            statement = f"UPDATE {table_name} AS actual JOIN ({union}) AS desired ON {condition} SET {assignments}"
            connection.exec_driver_sql(statement, tuple([*values for values in chunk]))

    def iter_lines(self) -> Iterator[str]:
        """Yield a line of dry-run output for each row."""
        column_names = self.table.columns.keys()
        indexes = sorted({*self._key_indexes, *self.column_indexes})
        includes_nulls = self.action == "changed"
        for row in self.rows:
            values = {column_names[index]: row[index] for index in indexes if includes_nulls or row[index] is not None}
            yield f"{_VERBS_BY_ACTION[self.action]} {self.table.name} {json.dumps(values, default=_format_value)}\n"


def _iter_chunks(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    """Split `rows` into chunks of about `_CHUNK_CHARACTERS` characters."""
    chunk = []
    character_count = 0
    for row in rows:
        chunk.append(row)
        character_count += len(str(row))
        if character_count > _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            character_count = 0
    if chunk:
        yield chunk


def _format_value(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def iter_batches(plan: SyncPlan, dialect: str) -> Iterator[Batch]:
    """Yield the deletes of `plan` with child tables first, then its updates and inserts with parent tables first."""
    tables = [mapping.table for mapping in get_table_mappings(dialect)]
    for table in reversed(tables):
        if table.name in plan.deletes:
            yield _build_delete_batch(table, plan.deletes[table.name])
    for table in tables:
        if table.name in plan.updates:
            yield from _build_update_batches(table, plan.updates[table.name])
        if table.name in plan.inserts:
            yield _build_insert_batch(table, plan.inserts[table.name])


def _build_delete_batch(table: sa.Table, rows: list[Row]) -> Batch:
    key_length = len(table.primary_key)
    return Batch("deleted", table, (), sorted(rows, key=lambda row: row[:key_length]))


def _build_update_batches(table: sa.Table, updates: list[tuple[Row, Row]]) -> list[Batch]:
    """Return one batch for each combination of changed columns."""
    rows_by_changed_indexes = defaultdict(list)
    for actual, desired in updates:
        changed_indexes = tuple(index for index, value in enumerate(desired) if value != actual[index])
        rows_by_changed_indexes[changed_indexes].append(desired)
    return [Batch("changed", table, indexes, rows) for indexes, rows in rows_by_changed_indexes.items()]


def _build_insert_batch(table: sa.Table, rows: list[Row]) -> Batch:
    # Most columns are NULL in every row, and each one costs the driver time.
    used_indexes = tuple(index for index, values in enumerate(zip(*rows)) if values.count(None) < len(values))
    return Batch("added", table, used_indexes, rows)
