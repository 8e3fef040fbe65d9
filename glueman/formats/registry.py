"""Look up formats by name, file name or content. A format's reader and writer are imported on first use."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import PurePath
from typing import cast
lazy from importlib.metadata import EntryPoint, entry_points

from glueman.formats.base import Format
from glueman.formats.cim import MOF
from glueman.formats.ini import INI
from glueman.formats.json import JSON
from glueman.formats.ldif import LDIF
from glueman.formats.reading import ParseCache, SourceDataBuilder
from glueman.formats.sql import SQL
from glueman.formats.wlcg import CRR, SRR
from glueman.formats.xml import ARC, FLAT, NESTED
from glueman.model.classes import GlueClass
from glueman.model.errors import GluemanError, SourceError, format_suggestion
from glueman.snapshot.source_data import SourceData

ENTRY_POINT_GROUP = "glueman.formats"

BUILT_IN = frozendict(
    {
        "xml": FLAT,
        "xml-nested": NESTED,
        "xml-arc": ARC,
        "ldif": LDIF,
        "json": JSON,
        "ini": INI,
        "sql": SQL,
        "mof": MOF,
        "srr": SRR,
        "crr": CRR,
    }
)
_NAMES_BY_SUFFIX = frozendict({suffix: name for name, built_in in BUILT_IN.items() for suffix in built_in.suffixes})

# Each group is named after the format that it detects. \xef\xbb\xbf is a BOM.
_DOCUMENT_START_PATTERN = rb"(?:\xef\xbb\xbf)?\s*+(?:(?P<xml><)|(?P<json>\{))"
_BLOCK_START_PATTERN = rb"(?im)^(?:\xef\xbb\xbf)?(?:(?P<ldif>dn:)|(?P<ini>[ \t]*+\[[^\]\n]*+\]\s*?$))"
_MAX_DETECTION_BYTES = 2**20
_DEFAULT_FORMAT_NAME = "ini"


@cache
def _find_plugins() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}


def list_format_names() -> list[str]:
    return [*BUILT_IN, *sorted(_find_plugins().keys() - BUILT_IN.keys())]


def find_format(name: str, other_names: Iterable[str] = ()) -> Format:
    """Return the format called `name`. The error for an unknown name also suggests `other_names`."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name in _find_plugins():
        return cast(Format, _find_plugins()[name].load())
    names = [*other_names, *list_format_names()]
    hint = format_suggestion(name, names, f"; choose from {', '.join(names)}")
    raise GluemanError(f"unknown format {name}{hint}")


def get_download_suffix(name: str) -> str:
    return find_format(name).download_suffix or f".{name.partition('-')[0]}"


def detect_file_format(file_name: str) -> str | None:
    """Return the name of the format that reads the suffix of `file_name`, or None."""
    suffix = PurePath(file_name).suffix.lower()
    if not suffix:
        return None
    if suffix in _NAMES_BY_SUFFIX:
        return _NAMES_BY_SUFFIX[suffix]
    return next((name for name in _find_plugins() if suffix in find_format(name).suffixes), None)


def _detect_content_format(data: bytes) -> str:
    # The first entry or section need not be on the first line: a banner or a warning may precede it.
    match = re.match(_DOCUMENT_START_PATTERN, data) or re.search(_BLOCK_START_PATTERN, data[:_MAX_DETECTION_BYTES])
    return match.lastgroup if match and match.lastgroup else _DEFAULT_FORMAT_NAME


def read_source(
    data: bytes,
    source: str,
    format_name: str | None = None,
    default_class: GlueClass | None = None,
    parse_cache: ParseCache | None = None,
) -> SourceData:
    """Parse `data`, the output of `source`. Without a `format_name`, detect the format from the content.

    Raise SourceError if `data` yields errors and no entities or entries.
    """
    format_name = format_name or _detect_content_format(data)
    read = find_format(format_name).read
    if not read:
        raise GluemanError(f"{source}: the format {format_name} can be written, but not read")
    builder = SourceDataBuilder(source, default_class, parse_cache)
    if data and not data.isspace():
        read(data, builder)
    source_data = builder.finish()
    if source_data.is_empty:
        error = next((finding for finding in source_data.findings if finding.severity == "error"), None)
        if error:
            message = f"the input contains no GLUE 2.0 {format_name}: {error.message}"
            raise SourceError("unreadable", source, message, error.line)
    return source_data
