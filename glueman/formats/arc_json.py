"""Render ARC XML as JSON, in the structure that A-REX returns.

An element with children becomes an object, and any other element a string. Repeated elements become an array, XML
attributes go under "_attributes", and the name of the root element is omitted.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, cast

from lxml import etree

from glueman.formats.base import RenderOptions
from glueman.formats.xml import ARC
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_CHUNK_CHARACTERS = 2**16
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

type _EncodedChildren = dict[str, list[str]]
"""The JSON text of each child of an element, grouped by the child's local name."""


class _JsonTarget:
    """An lxml parser target that encodes each element at its end tag, so that no tree of the grid is in memory."""

    def __init__(self) -> None:
        # The children and the XML attributes of each open element. The first entry collects the root.
        self._stack: list[tuple[_EncodedChildren, Mapping[str, str]]] = [({}, {})]
        self._text_chunks: list[str] = []

    def start(self, _tag: str, attributes: Mapping[str, str]) -> None:
        self._stack.append(({}, attributes))
        self._text_chunks.clear()

    def data(self, text: str) -> None:
        self._text_chunks.append(text)

    def end(self, tag: str) -> None:
        children, attributes = self._stack.pop()
        if children:
            if attributes:
                children["_attributes"] = [_encode_json(dict(attributes))]
            members = [
                f'"{name}":{values[0]}' if len(values) == 1 else f'"{name}":[{",".join(values)}]'
                for name, values in children.items()
            ]
            json_text = f"{{{','.join(members)}}}"
        elif tag.endswith("}Domains"):
            # Only an empty Domains has neither children nor a value. Its text is just indentation.
            json_text = '""'
        else:
            json_text = _encode_json("".join(self._text_chunks))
        siblings, _ = self._stack[-1]
        siblings.setdefault(tag.rpartition("}")[2], []).append(json_text)

    def close(self) -> str:
        top_level, _ = self._stack[0]
        (root_text,) = top_level["InfoRoot"]
        return root_text + "\n"


def render_arc_json(snapshot: Snapshot, report: Report) -> Iterator[str]:
    parser = etree.XMLParser(target=cast(Any, _JsonTarget()))
    for chunk in ARC.render(snapshot, RenderOptions(), report):
        parser.feed(chunk.encode())
    document: str = parser.close()
    for offset in range(0, len(document), _CHUNK_CHARACTERS):
        yield document[offset : offset + _CHUNK_CHARACTERS]
