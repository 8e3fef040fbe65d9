"""SQL tables and scripts."""

from collections.abc import Iterable

from glueman.formats.base import Format, Preview
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.sql.script import generate_ddl, render_sql


def _omit_ddl(statements: Iterable[str], _is_single_entity: bool) -> Preview:
    inserts = (statement for statement in statements if statement.startswith("INSERT"))
    return Preview(inserts, "The statements that create and clear the tables are not shown.")


SQL = Format(
    "application/sql",
    render=defer_import(lambda: render_sql),
    schema=defer_import(lambda: generate_ddl),
    title="SQL",
    schema_names=("ddl",),
    preview=_omit_ddl,
)
