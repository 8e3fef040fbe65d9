"""Read the JSON that A-REX returns for its information document, by converting it back to XML.

formats/arc_json.py describes the structure.
"""

from typing import Any

from lxml import etree

from glueman.formats.reading import SourceDataBuilder
from glueman.formats.xml.reader import read_xml
from glueman.model.errors import SourceError

_ATTRIBUTES_KEY = "_attributes"


def read_arc_document(document: tuple[tuple[str, Any], ...], builder: SourceDataBuilder) -> None:
    """Add the entities of `document`, a result of `parse_json` of limited depth, to `builder`."""
    root = etree.Element("InfoRoot")
    try:
        _add_content(root, document)
    except (ValueError, TypeError) as error:
        raise SourceError("unreadable", builder.source, f"the document is not A-REX's JSON: {error}") from None
    read_xml(etree.tostring(root), builder)


def _add_content(element: etree._Element, content: Any) -> None:
    if not isinstance(content, tuple):
        element.text = str(content).lower() if isinstance(content, bool) else content
        return
    for key, value in content:
        if key == _ATTRIBUTES_KEY:
            element.attrib.update(dict(value))
            continue
        for child_content in value if isinstance(value, list) else [value]:
            _add_content(etree.SubElement(element, key), child_content)
