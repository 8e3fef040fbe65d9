"""LDIF entries in the form that plugins edit: as lines, each of which records its source."""

from collections.abc import Iterator
from typing import NamedTuple

from glueman.formats.ldif.syntax import Record, split_line
from glueman.ldap.dn import PARSED_DNS, ParsedDn, normalize_exact
from glueman.ldap.mapping import CANONICAL_NAMES


class LdifLine(NamedTuple):
    attribute: str
    """As normalized by `normalize_attribute`."""
    value: str
    text: str
    """The unfolded line."""
    source: str
    line_number: int


class PluginEdit(NamedTuple):
    """The location of a change record that was applied to an entry, and the attributes that it changed."""

    source: str
    line_number: int
    attributes: frozenset[str]


class LdifEntry(NamedTuple):
    dn: str
    source: str
    line_number: int
    lines: tuple[LdifLine, ...]
    """The lines after the dn: line."""
    edits: tuple[PluginEdit, ...] = ()


def normalize_attribute(name: str) -> str:
    """Return the canonical name of the attribute `name`, in lower case."""
    lower_name = name.strip().lower()
    return CANONICAL_NAMES.get(lower_name, lower_name).lower()


def get_dn_key(dn: str) -> str:
    """Return the key by which change records find entries. Plugins may spell a DN in any letter case."""
    return normalize_exact(dn).lower()


def parse_record_dn(record: Record) -> ParsedDn:
    """Raise ValueError if the dn: line of `record` is missing or invalid."""
    _, texts, _ = record
    _, dn, _ = split_line(texts[0])
    return PARSED_DNS[dn]


def iter_record_lines(record: Record, source: str) -> Iterator[LdifLine]:
    """Yield the lines of `record` after its dn: line, including malformed ones, which the LDIF reader reports."""
    start, texts, line_numbers = record
    for text, line_number in zip(texts[1:], line_numbers[1:] if line_numbers else range(start + 1, start + len(texts))):
        try:
            attribute, value, _ = split_line(text)
        except ValueError:
            attribute, _, value = text.partition(":")
        yield LdifLine(normalize_attribute(attribute), value, text, source, line_number)
