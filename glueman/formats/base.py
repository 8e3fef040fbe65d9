"""The interface that built-in and third-party formats implement."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from glueman.formats.reading import SourceDataBuilder
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

LEVELS = ("resource", "site", "top")
DIALECTS = ("sqlite", "postgresql", "mysql")


class RenderOptions(NamedTuple):
    level: str = "site"
    """The layout of the LDAP tree, one of `LEVELS`."""
    dialect: str = "sqlite"
    """The SQL dialect, one of `DIALECTS`."""


class Preview(NamedTuple):
    """The chunks of a document that the console shows, and a note on what was omitted or added."""

    chunks: Iterable[str]
    note: str = ""


def _preview_unchanged(chunks: Iterable[str], _is_single_entity: bool) -> Preview:
    return Preview(chunks)


class Format(NamedTuple):
    """A document format. Callers use these fields, and never branch on the name of a format."""

    media_type: str
    render: Callable[[Snapshot, RenderOptions, Report], Iterable[str]]
    """Yields the document in chunks, and reports the data that the format cannot represent."""
    read: Callable[[bytes, SourceDataBuilder], None] | None = None
    schema: Callable[[RenderOptions], str] | None = None
    suffixes: tuple[str, ...] = ()
    """The suffixes of the files to read in this format, such as ".yaml"."""
    title: str = ""
    """The display name. The console previews only formats that have one."""
    download_suffix: str = ""
    """The suffix of a downloaded file. The default is derived from the name of the format."""
    alternative_media_types: tuple[str, ...] = ()
    """Further values of the Accept header that select this format."""
    schema_names: tuple[str, ...] = ()
    """Further names for `glueman schema -f`."""
    preview: Callable[[Iterable[str], bool], Preview] = _preview_unchanged
    """Takes the rendered chunks, and whether they describe a single entity without its parents."""
    supports_single_entity: bool = True
    """False for a report that describes whole services."""
    supports_xpath: bool = False
    renders_inline: bool = False
    """Whether rendering a few entities is fast enough for the server's event loop."""
