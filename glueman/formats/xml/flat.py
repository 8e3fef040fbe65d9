"""Render flat XML (GFD.209), in which every entity is a child of the root and links are IDs."""

from collections.abc import Iterator

from glueman.formats.base import RenderOptions
from glueman.formats.losses import report_foreign_entries, report_lost_links
from glueman.formats.xml.layout import FLAT_CLASSES, NAMESPACE, get_layout
from glueman.formats.xml.writer import DECLARATION, ElementWriter
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot


def render_flat(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    writer = ElementWriter(snapshot, "flat", report)
    report_foreign_entries(snapshot, writer.title, report)
    report_lost_links(snapshot, lambda cls: get_layout(cls, "flat").slots, writer.title, report)
    yield DECLARATION
    yield f'<GLUE2 xmlns="{NAMESPACE}">\n'
    for cls in snapshot.filter_populated(FLAT_CLASSES):
        for entity in snapshot.get_instances(cls):
            yield from writer.render_entity(entity, "  ")
    yield "</GLUE2>\n"
