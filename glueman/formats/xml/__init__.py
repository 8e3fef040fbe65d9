"""Flat, nested and ARC XML. One reader handles all three."""

from collections.abc import Iterable

from glueman.formats.base import Format, Preview
from glueman.runtime.lazy import defer_import
lazy from glueman.formats.xml.flat import render_flat
lazy from glueman.formats.xml.nested import render_arc, render_nested
lazy from glueman.formats.xml.reader import read_xml
lazy from glueman.formats.xml.xsd import generate_flat_xsd, generate_nested_xsd


def _note_stub_parents(chunks: Iterable[str], is_single_entity: bool) -> Preview:
    return Preview(chunks, "The enclosing elements are stubs." if is_single_entity else "")


FLAT = Format(
    "application/xml",
    render=defer_import(lambda: render_flat),
    read=defer_import(lambda: read_xml),
    schema=defer_import(lambda: generate_flat_xsd),
    suffixes=(".xml",),
    title="XML",
    alternative_media_types=("text/xml",),
    schema_names=("xsd",),
    supports_xpath=True,
    renders_inline=True,
)
NESTED = Format(
    "application/xml",
    render=defer_import(lambda: render_nested),
    read=defer_import(lambda: read_xml),
    schema=defer_import(lambda: generate_nested_xsd),
    title="Nested XML",
    schema_names=("xsd-nested",),
    preview=_note_stub_parents,
    supports_xpath=True,
)
ARC = Format(
    "application/xml",
    render=defer_import(lambda: render_arc),
    read=defer_import(lambda: read_xml),
    title="ARC XML",
    preview=_note_stub_parents,
    supports_xpath=True,
)
