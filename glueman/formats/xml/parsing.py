"""Parse untrusted XML, with entities, DTDs and network access disabled."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

from glueman.formats.items import format_syntax_error
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_NESTING_DEPTH, MAX_REQUEST_MARKUP

_TOO_DEEP_XPATH = f"boolean({'/*' * (MAX_NESTING_DEPTH + 1)})"


class NotWellFormedError(SourceError):
    """The document has an XML syntax error."""


def parse_xml(data: bytes, source: str, verbatim: bool = False) -> etree._Element:
    """Return the root element of `data`, or raise `SourceError` for `source`.

    `verbatim` preserves comments, whitespace and CDATA sections, for a document that will be serialized again.
    """
    data = move_declaration_to_start(data)
    with translate_syntax_errors(data, source):
        root: etree._Element = etree.fromstring(data, etree.XMLParser(**get_parser_options(verbatim)))
    reject_doctype(root, source)
    return root


def parse_request(data: bytes) -> etree._Element:
    """Return the root element of a client's request `data`, and enforce the limits on markup count and depth."""
    if len(data) > MAX_REQUEST_MARKUP and data.count(b"<") + data.count(b"=") > MAX_REQUEST_MARKUP:
        message = f"the document has more than {MAX_REQUEST_MARKUP} tags and attributes"
        raise SourceError("unreadable", "request", message)
    root = parse_xml(data, "request")
    if data.count(b"<") > MAX_NESTING_DEPTH and is_too_deep(root):
        raise create_depth_error("request")
    return root


def get_parser_options(verbatim: bool = False) -> dict[str, Any]:
    return {
        "resolve_entities": False,
        "load_dtd": False,
        "no_network": True,
        "remove_comments": not verbatim,
        "remove_blank_text": not verbatim,
        "strip_cdata": not verbatim,
        "collect_ids": False,
        # An oversized value must not fail the whole document. libxml2 still limits entity expansion.
        "huge_tree": True,
    }


def move_declaration_to_start(data: bytes) -> bytes:
    """Return `data` with its XML declaration moved before any leading whitespace.

    A script's here-document often starts with an empty line. Unlike stripping it, this preserves the line numbers.
    """
    match = re.match(rb"(?:\xef\xbb\xbf)?(\s++)(<\?xml [^>]*+>)", data)
    if not match:
        return data
    whitespace, declaration = match.groups()
    return declaration + whitespace + data[match.end() :]


@contextmanager
def translate_syntax_errors(data: bytes, source: str) -> Iterator[None]:
    """Convert lxml's syntax errors for the document `data` to `SourceError`."""
    try:
        yield
    except etree.XMLSyntaxError as error:
        if error.msg.startswith("Excessive depth"):
            raise create_depth_error(source, error.lineno) from None
        message = f"the document is not well-formed XML: {_describe_syntax_error(data, error)}"
        raise NotWellFormedError("unreadable", source, message, error.lineno) from None


def _describe_syntax_error(data: bytes, error: etree.XMLSyntaxError) -> str:
    if error.code == etree.ErrorTypes.ERR_INVALID_ENCODING:
        return "the content is not in the declared encoding, or not UTF-8 if none is declared; save it as UTF-8"
    prefix = data[:200].decode("utf-8-sig", errors="surrogateescape")
    first_line = prefix.lstrip().partition("\n")[0]
    is_html = re.match("(?i)<(!doctype )?html", first_line)
    if first_line and (error.code == etree.ErrorTypes.ERR_DOCUMENT_EMPTY or is_html):
        return format_syntax_error(first_line, "expected no text before the first tag")
    return str(error.msg)


def reject_doctype(root: etree._Element, source: str) -> None:
    if root.getroottree().docinfo.doctype:
        message = "the document has a DOCTYPE, but DTDs and entities are not supported; remove the DOCTYPE"
        raise SourceError("unreadable", source, message, 1)


def is_too_deep(root: etree._Element) -> bool:
    """Return whether the document of `root` has more than `MAX_NESTING` levels."""
    return bool(root.xpath(_TOO_DEEP_XPATH))


def create_depth_error(source: str, line: int | None = None) -> SourceError:
    return SourceError("unreadable", source, f"elements are nested more than {MAX_NESTING_DEPTH} deep", line)
