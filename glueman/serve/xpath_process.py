"""The child process that evaluates XPath.

Its argument is the size in bytes of an XML document, which it reads from standard input. Each later line of input is
a query in JSON, with `expression` and `timeout_seconds`. Each response is a JSON line with `size` and either
`media_type` or `error`, followed by a body of `size` bytes.
"""

import json
import re
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lxml import etree

from glueman.formats.xml.text import escape_text
from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.runtime.stdout import buffer_stdout

_LITERAL_OR_PREFIX = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.-])(?:g|glue|glue2):(?!:)""")
_MAY_SELECT_DOCUMENT_NODE = re.compile(r"\.|node\s*\(|/\s*(?:$|[|)])")
_BASE_MEMORY_BYTES = 2**30
_MEMORY_BYTES_PER_DOCUMENT_BYTE = 20


def main(document_size: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    buffer_stdout()
    memory_limit = _BASE_MEMORY_BYTES + _MEMORY_BYTES_PER_DOCUMENT_BYTE * document_size
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
    tree, namespace = _read_document(document_size)
    for line in sys.stdin.buffer:
        query = json.loads(line)
        # SIGALRM has no handler, so it ends this process even inside libxml2, and even if the server has exited.
        signal.setitimer(signal.ITIMER_REAL, query["timeout_seconds"])
        try:
            media_type, body = _evaluate_expression(tree, namespace, query["expression"])
            header = {"media_type": media_type}
        except (etree.XPathError, ValueError, MemoryError) as error:
            header = {"error": str(error) or "the result is too large"}
            body = b""
        signal.setitimer(signal.ITIMER_REAL, 0)
        header_line = json.dumps({**header, "size": len(body)}).encode() + b"\n"
        sys.stdout.buffer.writelines((header_line, body))
        sys.stdout.flush()


def _read_document(size: int) -> tuple[etree._ElementTree, str]:
    """Parse `size` bytes of standard input. Return the tree without its default namespace, and that namespace."""
    before, namespace, after = re.split(rb' xmlns="([^"]*)"', sys.stdin.buffer.read(size), maxsplit=1)
    root = etree.fromstring(before + after, etree.XMLParser(remove_blank_text=True, huge_tree=True))
    return root.getroottree(), namespace.decode()


def _evaluate_expression(tree: etree._ElementTree, namespace: str, expression: str) -> tuple[str, bytes]:
    """Return the media type and the body of the result of `expression`."""
    # The tree has no namespace, so removing the usual prefixes makes names match with or without one.
    expression = _LITERAL_OR_PREFIX.sub(lambda match: match[1] or "", expression)
    result = etree.XPath(expression, regexp=False, smart_strings=False)(tree)
    if not isinstance(result, list):
        return "text/plain", f"{tree.xpath('string($value)', value=result)}\n".encode()
    if _selects_document_node(tree, expression):
        result.insert(0, tree.getroot())
    body = bytearray()
    for chunk in _render_nodes(result, namespace):
        body += chunk.encode()
        if len(body) > MAX_SOURCE_BYTES:
            raise MemoryError
    return "application/xml", bytes(body)


def _selects_document_node(tree: etree._ElementTree, expression: str) -> bool:
    """Return whether `expression` selects the only node without a parent, which lxml omits from its results."""
    # The test is a second evaluation, so it is skipped where the syntax rules that node out.
    if not _MAY_SELECT_DOCUMENT_NODE.search(_LITERAL_OR_PREFIX.sub("", expression)):
        return False
    return bool(tree.xpath(f"boolean(({expression})[not(..)])"))


def _render_nodes(nodes: list[Any], namespace: str) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<Results xmlns="{namespace}">\n'
    for node in nodes:
        if isinstance(node, etree._Element):
            yield etree.tostring(node, encoding="unicode", with_tail=False, pretty_print=True)
        else:
            # lxml represents a namespace node as a tuple of its prefix and its URI.
            value = node[1] if isinstance(node, tuple) else node
            yield f"<Value>{escape_text(str(value))}</Value>\n"
    yield "</Results>\n"


if __name__ == "__main__":
    main(int(sys.argv[1]))
