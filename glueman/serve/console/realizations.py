"""Entities rendered in one format, for display on a page."""

from typing import NamedTuple

from glueman.formats.base import RenderOptions
from glueman.formats.registry import find_format, list_format_names
from glueman.model.errors import GluemanError
from glueman.model.findings import Report
from glueman.snapshot.selection import Selection
from glueman.snapshot.snapshot import Snapshot

PROVIDER_FORMAT = "ini"
_MAX_CHARACTERS = 100_000


class Realization(NamedTuple):
    format_name: str
    text: str
    note: str
    """What `text` omits or adds, or why it is empty."""


def get_format_titles(is_single_entity: bool) -> dict[str, str]:
    """Return the titles of the formats that can be previewed, by name, starting with `PROVIDER_FORMAT`."""
    formats = {name: find_format(name) for name in (PROVIDER_FORMAT, *list_format_names())}
    return {
        name: document_format.title
        for name, document_format in formats.items()
        if document_format.title and (document_format.supports_single_entity or not is_single_entity)
    }


def render_realization(snapshot: Snapshot, format_name: str, ldap_level: str, report: Report) -> Realization:
    """Render `snapshot` up to `_MAX_CHARACTERS`, and add to `report` what the format loses."""
    rendered_chunks = []
    length = 0
    try:
        document_format = find_format(format_name)
        document = document_format.render(snapshot, RenderOptions(ldap_level), report)
        chunks, note = document_format.preview(document, isinstance(snapshot, Selection))
        for chunk in chunks:
            rendered_chunks.append(chunk)
            length += len(chunk)
            if length > _MAX_CHARACTERS:
                note = f"Only the first {_MAX_CHARACTERS:,} characters are shown."
                break
    except GluemanError as error:
        return Realization(format_name, "", f"This format cannot represent the data: {error}")
    text = "".join(rendered_chunks)[:_MAX_CHARACTERS]
    return Realization(format_name, text.strip("\n"), note)
