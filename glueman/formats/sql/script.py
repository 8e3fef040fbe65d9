"""Render the SQL script, which creates missing tables and then replaces all rows in one transaction."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import sqlalchemy as sa

from glueman.formats.base import RenderOptions
from glueman.formats.losses import report_foreign_entries
from glueman.formats.sql.rows import iter_rows
from glueman.formats.sql.tables import MAPPING, TableMapping, get_table_mappings, load_dialect
from glueman.model.findings import Report
from glueman.runtime.cache import BoundedCache
from glueman.snapshot.snapshot import Snapshot

_BATCH_CHARACTERS = 200_000
"""An INSERT statement ends with the row that exceeds this size."""

type _LiteralFormatter = Callable[[Any], str]


@cache
def generate_ddl(options: RenderOptions) -> str:
    """Return the statements that create the tables and indexes for `options.dialect`, unless they exist."""
    statements: list[sa.schema.ExecutableDDLElement] = []
    for mapping in get_table_mappings(options.dialect):
        statements.append(sa.schema.CreateTable(mapping.table, if_not_exists=True))
        statements += [sa.schema.CreateIndex(index, if_not_exists=True) for index in mapping.table.indexes]
    dialect = load_dialect(options.dialect)
    texts = [str(statement.compile(dialect=dialect)).strip() for statement in statements]
    return "".join(f"{text};\n" for text in texts).replace(", \n", ",\n")


def render_sql(snapshot: Snapshot, options: RenderOptions, report: Report) -> Iterator[str]:
    report_foreign_entries(snapshot, "SQL", report)
    dialect = options.dialect
    settings = MAPPING[dialect]
    for statement in settings["setup_statements"]:
        yield f"{statement};\n"
    if settings.get("ddl_commits"):
        yield f"{generate_ddl(options)}BEGIN;\n"
    else:
        yield f"BEGIN;\n{generate_ddl(options)}"

    mappings = get_table_mappings(dialect)
    for mapping in reversed(mappings):
        yield _format_delete(mapping, dialect)
    # Most values repeat, and a cache hit runs no Python code.
    literal_cache = BoundedCache(_make_literal_formatter(dialect), lambda value: len(str(value)))
    for mapping in mappings:
        rows = iter_rows(snapshot, mapping, dialect, report)
        yield from _render_inserts(mapping.table, rows, dialect, literal_cache.__getitem__)
    yield "COMMIT;\n"


def _format_delete(mapping: TableMapping, dialect: str) -> str:
    """Return the DELETE statement for `mapping.table`.

    Its condition matches all of GLUEMan's rows, but not those of an unrelated table that has the same name.
    """
    table = mapping.table
    if "Class" in table.c:
        conditions = [table.c.Class.in_([cls.name for cls in mapping.cls.concrete_classes])]
    else:
        conditions = [table.c.ID.in_(sa.select(foreign_key.column)) for foreign_key in table.foreign_keys]
    statement = table.delete().where(*conditions)
    compiled = statement.compile(dialect=load_dialect(dialect), compile_kwargs={"literal_binds": True})
    return f"{compiled};\n".replace(" \n", " ")


def _render_inserts(
    table: sa.Table, rows: Iterable[tuple[Any, ...]], dialect: str, format_literal: _LiteralFormatter
) -> Iterator[str]:
    """Yield multi-row INSERT statements for `rows`."""
    preparer = load_dialect(dialect).identifier_preparer
    column_names = ", ".join(preparer.format_column(column) for column in table.columns)
    prefix = f"INSERT INTO {preparer.format_table(table)} ({column_names}) VALUES\n"
    # MySQL's DATETIME has no time zone, and rejects the suffix Z.
    naive_time_indexes = []
    if dialect == "mysql":
        naive_time_indexes = [
            index for index, column in enumerate(table.columns) if isinstance(column.type, sa.DateTime)
        ]

    batch: list[str] = []
    batch_characters = 0
    for row in rows:
        literals = list(map(format_literal, row))
        for index in naive_time_indexes:
            literals[index] = literals[index].replace("Z", "")
        row_text = f"({', '.join(literals)})"
        batch.append(row_text)
        batch_characters += len(row_text)
        if batch_characters > _BATCH_CHARACTERS:
            yield prefix + ",\n".join(batch) + ";\n"
            batch = []
            batch_characters = 0
    if batch:
        yield prefix + ",\n".join(batch) + ";\n"


def _make_literal_formatter(dialect: str) -> _LiteralFormatter:
    """Return a function that converts a Python value to an SQL literal for `dialect`."""
    settings = MAPPING[dialect]
    string_type: sa.types.TypeEngine[str] = sa.String()
    quote_string = string_type.literal_processor(load_dialect(dialect))
    assert quote_string

    def format_literal(value: Any) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, str):
            if value.isprintable() and "\\" not in value:
                return quote_string(value)
            # The meaning of a backslash depends on server settings, and clients convert line endings.
            return str(settings["hex_text_template"].format(value.encode().hex()))
        if isinstance(value, int) and value > settings.get("max_integer", value):
            return f"CAST('{value}' AS BLOB)"
        return str(value)

    return format_literal
