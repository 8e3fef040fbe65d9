"""The lexical rules of LDIF (RFC 2849): records, folded lines and base64 values."""

import binascii
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from glueman.model.errors import SourceError
from glueman.model.limits import MAX_SYNTAX_ERRORS
from glueman.model.values import needs_base64

type Record = tuple[int, list[str], list[int] | None]
"""The number of the dn: line, the unfolded lines starting with that one, and their numbers unless consecutive."""
type _Blocks = Iterator[tuple[int, str]]

_RECORD_START = re.compile(r"\n\ufeff?(?:version: ?1\n++)?(?=[dD][nN]:)")
"""ldap3 writes a version line before every record."""
_AFTER_FULL_LINE = "|".join(rf"(?<=\n[^\n]{{{width}}})" for width in (76, 77, 78))
"""Matches after a line of a width at which programs fold lines."""
_INDENTED_LINE = r" ++(?:(?:(?i:glue)[A-Za-z0-9]++|(?i:objectclass)):|# )"
"""Matches an attribute or a comment that was indented by mistake."""
_FOLDED_LINE = rf"((?:[^\n]++(?:(?:(?!\n{_INDENTED_LINE})|{_AFTER_FULL_LINE})\n [^\n]*+)*+)?)(\n*+)"
"""Matches a line with its continuation lines, and the newlines that follow."""
_ATTRIBUTE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9;-]*+")
_LDAPSEARCH_KEYWORDS = ("version", "search", "result", "control", "pagedresults")
_MAX_FAST_PATH_LENGTH = 100_000
"""A longer record is split line by line, so that garbage reaches the limit on syntax errors early."""


class _UnfoldedBlock(NamedTuple):
    lines: list[str]
    line_numbers: list[int]
    is_truncated: bool
    """Whether unfolding stopped at the limit on syntax errors."""


def parse_records(text: str, source: str, filter_blocks: Callable[[_Blocks], _Blocks] = iter) -> Iterator[Record]:
    """Yield the records of `text`, or only those whose blocks `filter_blocks` passes on.

    Every dn: line starts a record, as in BDII. The first record is the text before any, with an empty dn: line.
    """
    text = "\n" + text
    has_folded_lines = "\n " in text
    for line_number, block in filter_blocks(_split_blocks(text)):
        if len(block) <= _MAX_FAST_PATH_LENGTH and not (has_folded_lines and "\n " in block):
            yield line_number, block.split("\n"), None
            continue
        lines, line_numbers, is_truncated = _unfold_block(block, line_number)
        if not block.isascii():
            # A writer that counts bytes may fold inside a character, whose halves were then decoded as surrogates.
            lines = [line.encode(errors="surrogateescape").decode(errors="surrogateescape") for line in lines]
        # A truncated record is yielded too, because the LDIF reader rejects it with a more specific message.
        yield line_number, lines, line_numbers
        if is_truncated:
            message = f"more than {MAX_SYNTAX_ERRORS} lines are not of the form attribute: value"
            raise SourceError("unreadable", source, message, line_number)


def _split_blocks(text: str) -> _Blocks:
    """Yield the first line number and the text of each record."""
    start = 0
    line_number = 0
    for end, next_start in map(re.Match.span, _RECORD_START.finditer(text)):
        yield line_number, text[start:end]
        line_number += text.count("\n", start, next_start)
        start = next_start
    yield line_number, text[start:]


def _unfold_block(block: str, line_number: int) -> _UnfoldedBlock:
    """Join the continuation lines of `block`, which starts on `line_number`, and collapse runs of empty lines.

    An attribute or a comment that was indented by mistake stays a line of its own, with its indentation.
    """
    lines = []
    line_numbers = []
    error_count = 0
    is_after_entry = False
    # `_AFTER_FULL_LINE` needs a newline before the first line too.
    for match in re.compile(_FOLDED_LINE).finditer("\n" + block, 1):
        folded_line, newlines = match.groups()
        lines.append(folded_line.replace("\n ", ""))
        line_numbers.append(line_number)
        precedes_empty_line = len(newlines) > 1
        if precedes_empty_line:
            lines.append("")
            line_numbers.append(line_number)
        line_number += match[0].count("\n")

        if (is_after_entry or ":" not in folded_line) and not is_allowed_between_records(folded_line):
            error_count += 1
            if error_count > MAX_SYNTAX_ERRORS:
                return _UnfoldedBlock(lines, line_numbers, is_truncated=True)
        if precedes_empty_line or not folded_line:
            is_after_entry = True
    return _UnfoldedBlock(lines, line_numbers, is_truncated=False)


def is_allowed_between_records(line: str) -> bool:
    """Return whether `line` is empty, a comment, or metadata that ldapsearch prints."""
    name = line.strip().partition(":")[0]
    return not name or name[0] == "#" or name in _LDAPSEARCH_KEYWORDS


def split_line(line: str) -> tuple[str, str, bool]:
    """Return the attribute of `line`, its decoded value, and whether that was in base64.

    Raise ValueError, whose message is a hint for the author, if `line` is malformed.
    """
    name, colon, text = line.partition(":")
    name = name.strip()
    if not colon or not _ATTRIBUTE_NAME.fullmatch(name):
        raise ValueError("expected attribute: value")
    if text.startswith("<"):
        raise ValueError("values from URLs are not fetched; expected the value itself")
    if not text.startswith(":"):
        return name, text.strip(), False
    try:
        data = binascii.a2b_base64(text[1:].strip(), strict_mode=True)
    except ValueError:
        raise ValueError("expected valid base64 after ::") from None
    return name, data.decode(errors="surrogateescape"), True


def format_ldif_line(name: str, text: str) -> str:
    """Return the line, with its newline, that gives the attribute `name` the value `text`."""
    if not needs_base64(text):
        return f"{name}: {text}\n"
    return f"{name}:: {binascii.b2a_base64(text.encode(errors='surrogateescape')).decode()}"
