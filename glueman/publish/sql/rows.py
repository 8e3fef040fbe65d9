"""Group the desired and the actual rows by entity. Both use the driver's value types, so they can be compared."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from glueman.formats.sql.rows import iter_rows
from glueman.formats.sql.tables import MAPPING, TableMapping, get_table_mappings
from glueman.model.classes import SERVICE, GlueClass, Link
from glueman.model.findings import Report
from glueman.publish.sql.connection import Row, select_rows
from glueman.snapshot.snapshot import EntityKey, Snapshot

type RowKey = tuple[str, int | None]
"""Identifies one of an entity's rows: the table name and, in a list table, the position."""
type EntityRows = dict[RowKey, Row]
type RowsByEntity = dict[EntityKey, EntityRows]
type _Converter = Callable[[Any], Any]


def build_desired_rows(snapshot: Snapshot, dialect: str, report: Report) -> RowsByEntity:
    rows_by_entity: RowsByEntity = defaultdict(dict)
    for mapping in get_table_mappings(dialect):
        converters = [
            (index, converter)
            for index, column in enumerate(mapping.table.columns)
            if (converter := _get_converter(column, dialect))
        ]
        rows: Iterable[Row] = iter_rows(snapshot, mapping, dialect, report)
        if converters:
            rows = (_convert_row(row, converters) for row in rows)
        _add_rows(rows_by_entity, mapping, rows)
    return dict(rows_by_entity)


def read_actual_rows(
    connection: sa.Connection, existing_tables: Collection[str], keys: Iterable[EntityKey] | None
) -> RowsByEntity:
    """Read the rows of the entities `keys`, or of all entities. `existing_tables` has lowercase names."""
    ids_by_top_class = defaultdict(list)
    for top, entity_id in keys or ():
        ids_by_top_class[top].append(entity_id)
    rows_by_entity: RowsByEntity = defaultdict(dict)
    for mapping in get_table_mappings(connection.dialect.name):
        if mapping.table.name.lower() in existing_tables:
            entity_ids = None if keys is None else ids_by_top_class[mapping.cls.top]
            _add_rows(rows_by_entity, mapping, select_rows(connection, mapping.table, entity_ids))
    return dict(rows_by_entity)


def read_external_references(connection: sa.Connection, external_tables: list[str]) -> dict[tuple[str, str], str]:
    """Map the table name and ID of each GLUE row that `external_tables` refer to, to one table that refers to it."""
    table_names = {
        mapping.table.name.lower(): str(mapping.table.name) for mapping in get_table_mappings(connection.dialect.name)
    }
    inspector = sa.inspect(connection)
    references: dict[tuple[str, str], str] = {}
    for external_table in external_tables:
        for foreign_key in inspector.get_foreign_keys(external_table):
            referred_table = table_names.get(foreign_key["referred_table"].lower())
            if not referred_table:
                continue
            referred_columns = [name.lower() for name in foreign_key["referred_columns"]]
            id_index = referred_columns.index("id") if "id" in referred_columns else 0
            id_column: sa.ColumnClause[Any] = sa.column(foreign_key["constrained_columns"][id_index])
            query = sa.select(sa.table(external_table, id_column)).distinct()
            references |= {(referred_table, entity_id): external_table for entity_id in connection.scalars(query)}
    return references


def find_service_id(rows_by_entity: RowsByEntity, dialect: str, key: EntityKey) -> str | None:
    """Return the ID of the service that the entity `key` is, or is part of according to `rows_by_entity`."""
    parent_classes = _get_parent_classes(dialect)
    ancestor_keys = [key]
    for top, entity_id in ancestor_keys:  # A breadth-first search, which extends the list.
        if top is SERVICE:
            return entity_id
        for (table, _), row in rows_by_entity.get((top, entity_id), {}).items():
            if table in parent_classes and (parent_classes[table], row[-1]) not in ancestor_keys:
                ancestor_keys.append((parent_classes[table], row[-1]))
    return None


@cache
def _get_parent_classes(dialect: str) -> dict[str, GlueClass]:
    """Map the name of each table that stores links to parents to the top class of those parents."""
    return {
        str(mapping.table.name): mapping.field.target.top
        for mapping in get_table_mappings(dialect)
        if isinstance(mapping.field, Link)
        and any(mapping.field.name in cls.parent_link_names for cls in mapping.cls.concrete_classes)
    }


def _add_rows(rows_by_entity: RowsByEntity, mapping: TableMapping, rows: Iterable[Row]) -> None:
    top = mapping.cls.top
    table_name = str(mapping.table.name)
    is_list_table = mapping.field is not None
    for row in rows:
        position = row[1] if is_list_table else None
        rows_by_entity[top, row[0]][table_name, position] = row


def _get_converter(column: sa.Column[Any], dialect: str) -> _Converter | None:
    """Return a function that converts a value of `column` to the driver's type, or None if the types are the same."""
    if isinstance(column.type, sa.DateTime) and dialect == "mysql":
        # MySQL's DATETIME has no time zone.
        return lambda text: datetime.fromisoformat(text.removesuffix("Z"))
    if isinstance(column.type, sa.DateTime) and dialect != "sqlite":
        return datetime.fromisoformat
    max_integer = MAPPING[dialect].get("max_integer")
    if isinstance(column.type, sa.BigInteger) and max_integer:
        return lambda number: str(number).encode() if number > max_integer else number
    return None


def _convert_row(row: Row, converters: list[tuple[int, _Converter]]) -> Row:
    values = list(row)
    for index, convert in converters:
        if values[index] is not None:
            values[index] = convert(values[index])
    return tuple(values)
