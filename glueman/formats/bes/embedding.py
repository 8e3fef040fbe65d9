"""Embeds GLUE XML in the extension slot of a BES attributes document, whether GLUEMan's or another service's."""

import re
import secrets
from collections.abc import Iterator

from lxml import etree

from glueman.formats.base import RenderOptions
from glueman.formats.bes.namespaces import ATTRIBUTES_TAG, BES_NS
from glueman.formats.xml import flat
from glueman.formats.xml.names import is_glue_namespace, split_tag
from glueman.formats.xml.parsing import parse_xml
from glueman.formats.xml.writer import DECLARATION
from glueman.model.errors import SourceError
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_RESPONSE_TAG = f"{{{BES_NS}}}GetFactoryAttributesDocumentResponse"
_DECLARED_ENCODING = re.compile(r"^(\ufeff?\s*<\?xml\s[^>]*?encoding\s*=\s*.)[\w.-]+")


class HostDocument:
    """The XML document that contains `attributes`, serialized and split where the GLUE belongs.

    The GLUE is inserted as text and never becomes a tree, so it can be streamed.
    """

    def __init__(self, attributes: etree._Element, has_declaration: bool = True) -> None:
        marker = etree.Comment(secrets.token_hex())
        _replace_glue_with_marker(attributes, marker)
        text = etree.tostring(attributes.getroottree(), encoding="unicode")
        prefix, _, suffix = text.partition(f"<!--{marker.text}-->")
        self._prefix = DECLARATION + prefix if has_declaration else prefix
        self._suffix = suffix + "\n"

    def embed_glue(self, snapshot: Snapshot, report: Report) -> Iterator[str]:
        """Yield the chunks of the document with `snapshot` in it as flat GLUE XML. Add losses to `report`."""
        # The output lags by one chunk, so that the final newline of the GLUE can be stripped. Otherwise each
        # embedding would add a newline.
        pending = self._prefix
        for chunk in flat.render_flat(snapshot, RenderOptions(), report):
            if chunk != DECLARATION:
                yield pending
                pending = chunk
        yield pending.rstrip() + self._suffix


def parse_host_document(document: str | bytes, source: str) -> HostDocument:
    """Parse another service's attributes `document`: bare, in its response element, or in a SOAP envelope.

    Raise SourceError, which names `source`, for any other document.
    """
    if isinstance(document, str):
        # A str is already decoded, so the encoding that it declares no longer applies.
        document = _DECLARED_ENCODING.sub(r"\1UTF-8", document).encode(errors="surrogatepass")
    root = parse_xml(document, source, verbatim=True)
    matches = _find_attributes_elements(root)
    if len(matches) != 1:
        message = (
            f"found {len(matches) or 'no'} FactoryResourceAttributesDocument elements of {BES_NS}; "
            "expected one, bare or in a SOAP envelope"
        )
        raise SourceError("unreadable", source, message, root.sourceline)
    # In UTF-16, each of these characters has a zero byte.
    has_declaration = b"<?xml" in document[:200].replace(b"\0", b"")
    return HostDocument(matches[0], has_declaration)


def _find_attributes_elements(root: etree._Element) -> list[etree._Element]:
    _, root_name = split_tag(str(root.tag))
    payloads = root.findall("{*}Body/*") if root_name == "Envelope" else [root]
    matches = []
    for payload in payloads:
        if payload.tag == ATTRIBUTES_TAG:
            matches.append(payload)
        elif payload.tag == _RESPONSE_TAG:
            matches.extend(payload.findall(ATTRIBUTES_TAG))
    return matches


def _replace_glue_with_marker(attributes: etree._Element, marker: etree._Element) -> None:
    """Remove any GLUE from the children of `attributes`, and append `marker`.

    `marker` is indented like the first child, and is followed by the whitespace that preceded the end tag.
    """
    marker.tail = attributes[-1].tail if len(attributes) else None
    for child in attributes.findall("*"):
        namespace, _ = split_tag(str(child.tag))
        if is_glue_namespace(namespace):
            attributes.remove(child)
    if len(attributes):
        indentation = attributes.text or ""
        attributes[-1].tail = indentation if indentation.isspace() else None
    attributes.append(marker)
