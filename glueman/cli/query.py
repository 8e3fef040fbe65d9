"""The `query` command, which selects entities locally or on a server."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import click

from glueman import api
from glueman.cli import options, remote, suggestions
from glueman.cli.output import format_count, get_exit_status, print_findings, print_message, print_table, write_document
from glueman.cli.progress import show_progress, show_read_progress
from glueman.formats.base import RenderOptions
from glueman.formats.results import (
    TABULAR_FORMATS,
    TOTAL_COUNT_HEADER,
    get_media_type,
    list_result_formats,
    render_results,
    tabulate_results,
)
from glueman.formats.table import format_table
from glueman.model.errors import GluemanError
from glueman.model.findings import Report
from glueman.snapshot.query import CompiledQuery, Query, split_comma_separated
from glueman.snapshot.snapshot import Snapshot


@click.command()
@click.argument("class_name", metavar="CLASS", shell_complete=suggestions.classes)
@click.argument("conditions", metavar="[CONDITION]...", nargs=-1, shell_complete=suggestions.conditions)
@options.from_inputs
@click.option(
    "-f",
    "--format",
    "format_name",
    metavar="FORMAT",
    default="table",
    show_default=True,
    help=f"{', '.join(TABULAR_FORMATS)}, or a format of render.",
    shell_complete=suggestions.make_choice_completer(list_result_formats),
)
@click.option(
    "-a", "--attributes", metavar="A,B", multiple=True, help="The attributes to show.", shell_complete=suggestions.paths
)
@click.option(
    "-s",
    "--sort",
    metavar="A,-B",
    multiple=True,
    help="The attributes to sort by. A leading - sorts in descending order.",
    shell_complete=suggestions.paths,
)
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="The maximum number of entities to show.")
@options.level
@options.dialect
@options.config
@options.credentials
def query(
    class_name: str,
    conditions: tuple[str, ...],
    inputs: tuple[str, ...],
    format_name: str,
    attributes: tuple[str, ...],
    sort: tuple[str, ...],
    limit: int | None,
    level: str | None,
    dialect: str,
    config_path: str | None,
    **credentials: Path | None,
) -> None:
    """Show the entities of a class that meet all conditions. Exits with 1 if none does.

    Examples of CONDITION are 'FreeSlots>=10', 'Name=*gpu*' and MappingPolicy.Rule=vo:atlas.
    If the input is a GLUEMan server, the server runs the query and returns only the results.
    """
    # Validate the query and the format name before any provider runs.
    compiled_query = _compile_query(
        Query(class_name, conditions, split_comma_separated(attributes), split_comma_separated(sort), limit)
    )
    get_media_type(format_name)

    config = api.load_optional_config(inputs, config_path)
    url = remote.get_server_url(inputs)
    if url:
        parameters = _build_query_parameters(compiled_query.query, format_name, level, dialect)
        with show_read_progress(inputs):
            response = remote.fetch_data(url, credentials, parameters)
        # A server that omits the header has ignored the parameters, and returned a document too.
        if TOTAL_COUNT_HEADER in response.headers:
            write_document([response.body.decode(errors="replace")])
            sys.exit(1 if response.headers[TOTAL_COUNT_HEADER] == "0" else 0)
        snapshot = remote.parse_snapshot(response, url, config.site if config else None)
    else:
        with show_read_progress(inputs):
            client = remote.build_input_client(inputs, credentials)
            snapshot = api.load_snapshot(inputs, config, activities=True, client=client)

    default_level = config.ldap_level if config else "site"
    _run_query_and_exit(compiled_query, snapshot, format_name, RenderOptions(level or default_level, dialect))


def _compile_query(raw_query: Query) -> CompiledQuery:
    """Compile `raw_query`. If it is invalid and one of its arguments is a file name, suggest --from."""
    try:
        return CompiledQuery(raw_query)
    except GluemanError as error:
        file_names = list(filter(os.path.isfile, (raw_query.class_name, *raw_query.conditions)))
        if file_names:
            raise GluemanError(f"{error}\nto query a file, use --from {file_names[0]}") from None
        raise


def _build_query_parameters(
    raw_query: Query, format_name: str, level: str | None, dialect: str
) -> list[tuple[str, str]]:
    single_values = {
        "class": raw_query.class_name,
        "limit": raw_query.limit,
        "attributes": ",".join(raw_query.attributes),
        "sort": ",".join(raw_query.sort),
        "format": format_name,
        "level": level,
        "dialect": dialect,
    }
    parameters = [(name, str(value)) for name, value in single_values.items() if value not in (None, "")]
    parameters += [("where", condition) for condition in raw_query.conditions]
    return parameters


def _run_query_and_exit(
    compiled_query: CompiledQuery, snapshot: Snapshot, format_name: str, render_options: RenderOptions
) -> NoReturn:
    with show_progress("Searching"):
        entities, match_count = compiled_query.run(snapshot)
        findings = api.validate(snapshot)

    losses = Report()
    if _is_text_table(format_name):
        print_table(*tabulate_results(compiled_query, snapshot, entities, format_name))
        if sys.stdout.isatty():
            _print_match_count(len(entities), match_count)
    else:
        write_document(render_results(compiled_query, snapshot, entities, format_name, render_options, losses))
    print_findings([*findings, *losses])
    sys.exit(get_exit_status(findings) or (0 if match_count else 1))


def _is_text_table(format_name: str) -> bool:
    """Return whether `format_name` has the layout of `print_table`, which can also fit the table to a terminal."""
    return format_name in TABULAR_FORMATS and TABULAR_FORMATS[format_name].render is format_table


def _print_match_count(row_count: int, match_count: int) -> None:
    """Print a message if the table is empty, or if --limit has truncated it."""
    if not match_count:
        print_message("Nothing matches.")
    elif row_count < match_count:
        print_message(f"{row_count} of {format_count(match_count, 'match', 'matches')}")
