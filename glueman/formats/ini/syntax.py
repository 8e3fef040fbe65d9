"""The lexical rules of INI: sections and indentation."""

import re
from collections.abc import Iterator

from glueman.model.classes import GlueClass, find_class
from glueman.runtime.cache import BoundedCache

COMMENT_PREFIXES = ("#", ";")
HEADER_PADDING = " \t\ufeff"
"""Includes the BOM, which precedes a header where files were concatenated."""

_HEADER_LINE = re.compile(r"\n[ \t\ufeff]*+\[[^\n]*")


def get_indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _find_header_class(header: str) -> GlueClass | None:
    """Return the class that `header` names, as in [Class] or [Class label]."""
    words = header.strip(HEADER_PADDING)[1:-1].split(maxsplit=1)
    if not words or not header.rstrip().endswith("]"):
        return None
    return find_class(words[0])


CLASSES_BY_HEADER = BoundedCache(_find_header_class, len, budget=2**16)


def split_sections(text: str) -> Iterator[tuple[str, int, str]]:
    """Yield the header, its line number and the body of each section of `text`.

    The first section is the text before any header, with the header "" on line 0. A non-empty body starts with the
    newline that ends its header.
    """
    text = "\n" + text
    header = ""
    line_number = 0
    body_start = 0
    for match in _HEADER_LINE.finditer(text):
        next_header = match[0][1:]
        if next_header[0] in " \t" and header and _is_continuation_line(next_header, header):
            continue
        body = text[body_start : match.start()]
        yield header, line_number, body
        header = next_header
        line_number += body.count("\n") + 1
        body_start = match.end()
    yield header, line_number, text[body_start:]


def _is_continuation_line(line: str, header: str) -> bool:
    """Return whether `line`, which starts with a bracket, is a further value in the section under `header`."""
    return get_indent(line) > get_indent(header) and not CLASSES_BY_HEADER[line.partition("]")[0] + "]"]
