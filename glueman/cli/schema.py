"""The `schema` command, which writes the schema of a format."""

from pathlib import Path

import click

from glueman.cli import options, suggestions
from glueman.cli.output import write_document
from glueman.formats.base import RenderOptions
from glueman.formats.registry import BUILT_IN, find_format, list_format_names
from glueman.model.errors import GluemanError, format_suggestion

_FORMAT_NAMES_BY_SCHEMA = frozendict(
    {schema_name: name for name, built_in in BUILT_IN.items() for schema_name in built_in.schema_names}
)


def _list_schema_names() -> list[str]:
    """Return the valid values of --format: the formats that have a schema, and the names of those schemas."""
    format_names = [name for name in list_format_names() if find_format(name).schema]
    return [*format_names, *_FORMAT_NAMES_BY_SCHEMA]


@click.command()
@click.option(
    "-f",
    "--format",
    "schema_name",
    metavar="FORMAT",
    required=True,
    help="xml (or xsd), xml-nested, ldif (or ldap), sql (or ddl), json (or json-schema), mof",
    shell_complete=suggestions.make_choice_completer(_list_schema_names),
)
@options.dialect
@options.output
def schema(schema_name: str, dialect: str, output_path: Path | None) -> None:
    """Write a format's schema: XSD, LDAP, SQL, JSON or MOF."""
    format_name = _FORMAT_NAMES_BY_SCHEMA.get(schema_name, schema_name)
    generate_schema = find_format(format_name).schema if format_name in list_format_names() else None
    if not generate_schema:
        valid_names = _list_schema_names()
        hint = format_suggestion(schema_name, valid_names, f"; choose from {', '.join(valid_names)}")
        raise GluemanError(f"{schema_name} has no schema{hint}")
    write_document([generate_schema(RenderOptions(dialect=dialect))], output_path)
