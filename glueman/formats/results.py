"""Render the results of a query in a tabular format (a text table or CSV) or in any document format."""

import csv
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from glueman.formats.base import RenderOptions
from glueman.formats.registry import find_format, get_download_suffix, list_format_names
from glueman.formats.table import format_table
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.findings import Report
from glueman.snapshot.filters import parse_number
from glueman.snapshot.paths import parse_path
from glueman.snapshot.query import CompiledQuery
from glueman.snapshot.snapshot import Snapshot

type _Cell = list[Any]
"""The values of one attribute path for one entity."""
type _Rows = list[list[_Cell]]

TOTAL_COUNT_HEADER = "X-Total-Count"
"""The HTTP response header with the number of matching entities."""

_FORMULA_PREFIXES = ("=", "+", "-", "@")


class TabularFormat(NamedTuple):
    """A format for query results that has one row per entity."""

    media_type: str
    download_suffix: str
    render: Callable[[list[str], _Rows], Iterable[str]]
    """Takes the headers and the rows, and yields the output in chunks."""
    list_default_columns: Callable[[CompiledQuery, list[Entity]], list[str]]
    """Returns the attribute paths to show if the query selects none. Duplicates are ignored."""


def _list_referenced_columns(query: CompiledQuery, entities: list[Entity]) -> list[str]:
    """Return ID, Name if any of `entities` has one, and the paths that `query` refers to."""
    names = ["ID"]
    if any("Name" in entity.values for entity in entities):
        names.append("Name")
    return names + [path.name for path in query.get_referenced_paths()]


def _list_populated_columns(query: CompiledQuery, entities: list[Entity]) -> list[str]:
    """Return ID, and every field and extension that any of `entities` has."""
    populated_names = {*entity.values for entity in entities}
    field_names = [name for cls in query.cls.concrete_classes for name in cls.fields if name in populated_names]
    extension_keys = {extension.key for entity in entities for extension in entity.extensions}
    return ["ID", *field_names, *(f"{EXTENSIONS_KEY}.{key}" for key in sorted(extension_keys))]


def _render_csv(headers: list[str], rows: _Rows) -> Iterator[str]:
    # `writerow` returns the result of the file's `write`, which here is the line itself.
    writer = csv.writer(SimpleNamespace(write=str))
    header_row = [[header] for header in headers]
    for row in (header_row, *rows):
        yield writer.writerow(map(_format_csv_cell, row))


def _format_csv_cell(values: _Cell) -> str:
    text = "\n".join(map(str, values))
    # A spreadsheet would evaluate such text as a formula.
    has_prefix = text.lstrip().startswith(_FORMULA_PREFIXES)
    is_formula = has_prefix and isinstance(values[0], str) and parse_number(text) is None
    return f"'{text}" if is_formula else text


TABULAR_FORMATS = frozendict(
    table=TabularFormat("text/plain", ".txt", format_table, _list_referenced_columns),
    csv=TabularFormat("text/csv", ".csv", _render_csv, _list_populated_columns),
)


def list_result_formats() -> list[str]:
    return [*TABULAR_FORMATS, *list_format_names()]


def get_media_type(format_name: str) -> str:
    result_format = TABULAR_FORMATS.get(format_name) or find_format(format_name, other_names=TABULAR_FORMATS)
    return result_format.media_type


def get_results_suffix(format_name: str) -> str:
    if format_name in TABULAR_FORMATS:
        return TABULAR_FORMATS[format_name].download_suffix
    return get_download_suffix(format_name)


def render_results(
    query: CompiledQuery,
    snapshot: Snapshot,
    entities: list[Entity],
    format_name: str,
    options: RenderOptions,
    report: Report,
) -> Iterable[str]:
    """Render `entities`, the results of `query` on `snapshot`, as chunks of text."""
    if format_name in TABULAR_FORMATS:
        headers, rows = tabulate_results(query, snapshot, entities, format_name)
        return TABULAR_FORMATS[format_name].render(headers, rows)
    return find_format(format_name).render(query.make_selection(snapshot, entities), options, report)


def tabulate_results(
    query: CompiledQuery, snapshot: Snapshot, entities: list[Entity], format_name: str
) -> tuple[list[str], _Rows]:
    """Return the headers and the rows that the tabular format `format_name` shows for `entities`."""
    paths = query.selected_paths
    if not paths:
        names = TABULAR_FORMATS[format_name].list_default_columns(query, entities)
        paths = [parse_path(query.cls, name) for name in dict.fromkeys(names)]
    headers = [path.name for path in paths]
    getters = [query.make_getter(snapshot, path) for path in paths]
    if not query.selected_paths and len({entity.cls for entity in entities}) > 1:
        headers.insert(0, "Class")
        getters.insert(0, lambda entity: [entity.cls.name])
    rows = [[get_values(entity) for get_values in getters] for entity in entities]
    return headers, rows
