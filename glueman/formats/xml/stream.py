"""Parse a document incrementally, as its reader advances, so that the full tree of a grid is never in memory."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from glueman.formats.xml.parsing import (
    get_parser_options,
    move_declaration_to_start,
    parse_xml,
    reject_doctype,
    translate_syntax_errors,
)

type Element = Any
"""An lxml element or processing instruction. The type stubs have no common type for the two."""

CHUNK_BYTES = 2**16
# Matches up to the first offset at which a processing instruction may be inserted, in ASCII-compatible encodings only.
_DOCUMENT_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:<\?xml [^>]*+>|(?=\s*+<[A-Za-z!]))")


class XmlStream:
    """An element tree that grows on demand, by `CHUNK_BYTES` of input at a time.

    An element is in the tree as soon as its start tag is parsed; call `finish_element` before using its content.
    The constructor and every method raise `SourceError` when they reach invalid XML.
    """

    def __init__(self, data: bytes, source: str) -> None:
        self._data = move_declaration_to_start(data)
        self._source = source
        self._offset = 0
        self._parser: Any = None  # None when no input remains, and after an error.
        start = _DOCUMENT_START.match(self._data) if len(data) > CHUNK_BYTES else None
        self.root: Element = self._parse_to_root(start[0]) if start else parse_xml(data, source)

    def _parse_to_root(self, prefix: bytes) -> Element:
        """Start the parser with `prefix`, the match of `_DOCUMENT_START`, and return the root element."""
        # Element events would acquire the GIL once per element. Instead, insert a processing instruction, and take
        # the root as the first element among its siblings.
        self._parser = etree.XMLPullParser(["pi"], **get_parser_options())
        self._offset = len(prefix)
        self._feed(prefix + b"<?start?>")
        events = self._parser.read_events()
        while (event := next(events, None)) is None:
            self._parse_chunk()
        _, instruction = event
        while (root := next(instruction.itersiblings(etree.Element), None)) is None:
            self._parse_chunk()
        reject_doctype(root, self._source)
        return root

    def _parse_chunk(self) -> None:
        chunk = self._data[self._offset : self._offset + CHUNK_BYTES]
        self._offset += CHUNK_BYTES
        self._feed(chunk)

    def _feed(self, chunk: bytes) -> None:
        """Parse `chunk`. An empty `chunk` ends the document."""
        parser = self._parser
        self._parser = None
        with translate_syntax_errors(self._data, self._source):
            if not chunk:
                parser.close()
                return
            parser.feed(chunk)
            # lxml ignores an undefined entity such as &nbsp;, and would parse the rest as a new document.
            for error in parser.feed_error_log.filter_from_fatals():
                raise etree.XMLSyntaxError(error.message, error.type, error.line, error.column)
        self._parser = parser

    def _is_finished(self, element: Element) -> bool:
        """Return whether `element` or one of its ancestors has a next sibling, or the document has ended."""
        while element is not None and element.getnext() is None:
            element = element.getparent()
        return element is not None or self._parser is None

    def finish_element(self, element: Element) -> None:
        """Parse until `element` and its tail text are complete."""
        while not self._is_finished(element):
            self._parse_chunk()

    def iter_children(self, parent: Element) -> Iterator[Element]:
        """Yield each child of `parent` as soon as its start tag is parsed."""
        while (child := next(iter(parent), None)) is None and not self._is_finished(parent):
            self._parse_chunk()
        while child is not None:
            yield child
            self.finish_element(child)
            child = child.getnext()

    def iter_elements(self) -> Iterator[Element]:
        """Yield all elements in document order, each as soon as its start tag is parsed."""
        stack = [iter([self.root])]
        while stack:
            element = next(stack[-1], None)
            if element is None:
                stack.pop()
            elif isinstance(element.tag, str):
                yield element
                stack.append(self.iter_children(element))

    def close(self) -> None:
        """Parse the remaining input. A syntax error there is the most likely cause of any earlier error."""
        while self._parser is not None:
            self._parse_chunk()
