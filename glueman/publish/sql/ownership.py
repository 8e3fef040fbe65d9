"""Record which owner wrote which rows, in a table of the target that changes in the same transaction as the rows."""

from collections.abc import Iterable
from functools import cache, partial
from hashlib import sha256
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from glueman.model.classes import CLASSES
from glueman.publish.base import SyncRun, TargetError
from glueman.publish.owners import KeyResolver, Owner
from glueman.publish.sql.connection import select_rows
from glueman.publish.sql.rows import RowKey, RowsByEntity, find_service_id
from glueman.runtime.state import format_version_error
from glueman.snapshot.snapshot import EntityKey

FORMAT_VERSION = 1
"""The format version of the rows of glueman_published."""
_LONG_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
OWNERSHIP_TABLE = sa.Table(
    "glueman_published",
    sa.MetaData(),
    # An ID and its class together are longer than MySQL can index.
    sa.Column("digest", sa.String(32), primary_key=True),
    sa.Column("owner", _LONG_TEXT, nullable=False),
    sa.Column("class", _LONG_TEXT, nullable=False),
    sa.Column("id", _LONG_TEXT, nullable=False),
    sa.Column("slots", _LONG_TEXT, nullable=False),  # The row keys.
    sa.Column("sources", _LONG_TEXT, nullable=False),  # The source tags.
    sa.Column("version", sa.Integer, nullable=False),
    mysql_engine="InnoDB",
    mysql_charset="utf8mb4",
    mysql_collate="utf8mb4_bin",
)


class OwnershipRecord(NamedTuple):
    """The rows of one entity that `owner` wrote."""

    owner: str
    row_keys: frozenset[RowKey]
    source_tags: str


def read_records(connection: sa.Connection, keys: Iterable[EntityKey] | None) -> dict[EntityKey, OwnershipRecord]:
    """Read the records of all owners for the entities `keys`, or for all entities. Raise TargetError."""
    digests = None if keys is None else [_compute_key_digest(key) for key in keys]
    rows = list(select_rows(connection, OWNERSHIP_TABLE, digests))
    unknown_versions = {row[-1] for row in rows} - {FORMAT_VERSION}
    if unknown_versions:
        raise TargetError(format_version_error(f"the table {OWNERSHIP_TABLE.name}", unknown_versions.pop()))
    parse_row_keys = cache(_parse_row_keys)  # Most entities of a class have the same row keys.
    try:
        return {
            (CLASSES[class_name], entity_id): OwnershipRecord(owner, parse_row_keys(row_keys), source_tags)
            for _digest, owner, class_name, entity_id, row_keys, source_tags, _version in rows
        }
    except KeyError, ValueError:
        message = f"the table {OWNERSHIP_TABLE.name} is damaged; drop it, and publish once with --adopt"
        raise TargetError(message) from None


def inherit_records(
    records: dict[EntityKey, OwnershipRecord],
    owner: Owner,
    desired: RowsByEntity,
    actual: RowsByEntity,
    dialect: str,
    run: SyncRun,
) -> dict[EntityKey, OwnershipRecord]:
    """Return the `records` that `owner` inherits from its earlier names, with its current name."""
    resolver = KeyResolver[EntityKey](lambda key: key, partial(find_service_id, actual, dialect))
    inherited: dict[EntityKey, OwnershipRecord] = {}
    for name in sorted(filter(owner.is_related, {record.owner for record in records.values()})):
        other_keys = [key for key, record in records.items() if record.owner == name]
        keys = owner.select_inherited_keys(name, other_keys, desired, resolver, run)
        inherited |= {key: records[key]._replace(owner=owner.name) for key in keys}
    return inherited


def count_records(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(OWNERSHIP_TABLE)).scalar_one()


def write_records(
    connection: sa.Connection,
    old_records: dict[EntityKey, OwnershipRecord],
    changes: dict[EntityKey, OwnershipRecord | None],
) -> None:
    """Apply `changes` to the table, which contains `old_records`. A value of None deletes a record."""
    deletions = [{"old_digest": _compute_key_digest(key)} for key in changes if key in old_records]
    if deletions:
        statement = OWNERSHIP_TABLE.delete().where(OWNERSHIP_TABLE.c.digest == sa.bindparam("old_digest"))
        connection.execute(statement, deletions)
    format_row_keys = cache(_format_row_keys)
    insertions = [
        {
            "digest": _compute_key_digest((top, entity_id)),
            "owner": record.owner,
            "class": top.name,
            "id": entity_id,
            "slots": format_row_keys(record.row_keys),
            "sources": record.source_tags,
            "version": FORMAT_VERSION,
        }
        for (top, entity_id), record in changes.items()
        if record
    ]
    if insertions:
        connection.execute(OWNERSHIP_TABLE.insert(), insertions)


def _compute_key_digest(key: EntityKey) -> str:
    top, entity_id = key
    return sha256(f"{top.name} {entity_id}".encode()).hexdigest()[:32]


def _format_row_keys(row_keys: frozenset[RowKey]) -> str:
    return " ".join(sorted(table if position is None else f"{table}:{position}" for table, position in row_keys))


def _parse_row_keys(text: str) -> frozenset[RowKey]:
    split_keys = (row_key.partition(":") for row_key in text.split())
    return frozenset((table, int(position) if position else None) for table, _, position in split_keys)
