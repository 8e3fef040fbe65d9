"""The format of the PostgreSQL table `glueman_sources`, which has one row for each remote source and its settings."""

import json

import sqlalchemy as sa

from glueman.sources.store.record import RunRecord, compute_digest, create_damage_error

FORMAT_VERSION = 1
"""Covers the columns, the row keys and the record's keys. It is stored in each row, within the column `record`.

tests/data/state-1/glueman_sources.sql has an example.
"""
SOURCES_TABLE = sa.Table(
    "glueman_sources",
    sa.MetaData(),
    sa.Column("key", sa.Text, primary_key=True, comment="A digest of the provider, the source and its settings"),
    sa.Column("provider", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    # `attempted` and `digest` repeat fields of `record`, for use in conditions.
    sa.Column("attempted", sa.Double, nullable=False, server_default="0"),
    sa.Column("record", sa.Text),
    sa.Column("digest", sa.Text),
    # `first_seen` can be large, so it is kept out of `record` and is written only together with `output`.
    sa.Column("first_seen", sa.Text),
    sa.Column("output", sa.LargeBinary),
    sa.Column("leased_to", sa.Text),
    sa.Column("leased_until", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
)
_ROW_DESCRIPTION = f"the source's row in {SOURCES_TABLE.name}"


def compute_row_key(provider_name: str, source: str, settings_digest: str) -> str:
    return compute_digest(json.dumps([provider_name, source, settings_digest]).encode())


def encode_record(record: RunRecord) -> str:
    """Return the value of the column `record`."""
    return record._replace(first_seen={}).to_json(FORMAT_VERSION)


def decode_record(record_json: str | None, first_seen_json: str | None) -> RunRecord | None:
    """Parse the columns `record` and `first_seen`. Return None for a row that was created but never saved."""
    if not record_json:
        return None
    record = RunRecord.from_json(record_json, FORMAT_VERSION, _ROW_DESCRIPTION)
    try:
        return record._replace(first_seen=json.loads(first_seen_json or "{}"))
    except ValueError, TypeError:
        raise create_damage_error(_ROW_DESCRIPTION) from None
