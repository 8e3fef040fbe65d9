"""Parse the output of a plugin as LDIF change records."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glueman.formats.items import format_syntax_error
from glueman.formats.ldif.privacy import may_contain_private_data
from glueman.formats.ldif.syntax import Record, parse_records
from glueman.formats.reading import SourceDataBuilder, text_of
from glueman.ldap.dn import ParsedDn
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.findings import Finding
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.entries import LdifLine, get_dn_key, iter_record_lines, normalize_attribute, parse_record_dn
from glueman.sources.proxy.results import ParsedOutput

PLAIN = ""
"""The change type of a record without a changetype line, and the operation of its modifications.

It replaces only the attributes that the entry already has.
"""
MODIFY = "modify"
DELETE = "delete"
REPLACE = "replace"
ADD = "add"
MAX_ATTRIBUTE_NAME_LENGTH = 80
"""Findings truncate a longer name."""

_OPERATION_ORDER = (DELETE, REPLACE, ADD)
"""BDII applies modifications in this order, regardless of the written one. Plugins may depend on that."""
_ATTRIBUTE_LINE = re.compile(r"\s*[A-Za-z][A-Za-z0-9;-]*+\s*:")


class Modification(NamedTuple):
    """One operation of a change record, on one attribute."""

    operation: str
    """PLAIN, DELETE, REPLACE or ADD."""
    raw_attribute: str
    """As the plugin spells it."""
    line_number: int
    value_lines: list[LdifLine]

    @property
    def attribute(self) -> str:
        return normalize_attribute(self.raw_attribute)


class ChangeRecord(NamedTuple):
    parsed_dn: ParsedDn
    dn_key: str
    source: str
    line_number: int
    change_type: str
    """In lower case. It may be one that is not supported."""
    is_private: bool
    lines: tuple[LdifLine, ...]
    """The attribute lines, except changetype."""
    modifications: tuple[Modification, ...]

    def create_finding(self, code: str, message: str, modification: Modification | None = None) -> Finding:
        """Return a finding at the line of `modification`, or else at the dn: line."""
        line_number = modification.line_number if modification else self.line_number
        attribute = modification.raw_attribute[:MAX_ATTRIBUTE_NAME_LENGTH] if modification else None
        message = f"{quote_excerpt(self.parsed_dn.dn, 200)}: {message}"
        return Finding(code, message, self.source, line_number, attribute=attribute, private=self.is_private)


def read_changes(source: str, output: bytes) -> ParsedOutput:
    """Parse the `output` of a plugin. The document of the result is a list of `ChangeRecord`.

    Raise SourceError if `output` has errors and no valid record.
    """
    builder = SourceDataBuilder(source)
    changes = []
    for record in parse_records(text_of(output), source):
        change = _parse_change(record, source, builder)
        if change:
            changes.append(change)
    findings = builder.finish().findings
    if findings and not changes:
        message = f"the output contains no LDIF record: {findings[0].message}"
        raise SourceError("unreadable", source, message, findings[0].line)
    return ParsedOutput(SourceData(source, findings=findings), bool(changes), changes)


def _parse_change(record: Record, source: str, builder: SourceDataBuilder) -> ChangeRecord | None:
    """Return None if `record` has no valid DN. Errors are reported to `builder`."""
    line_number, (dn_line, *texts), _ = record
    is_private = may_contain_private_data(dn_line, texts)
    lines = list(_filter_attribute_lines(iter_record_lines(record, source), bool(dn_line), builder, is_private))
    if not dn_line:
        return None
    try:
        parsed_dn = parse_record_dn(record)
    except ValueError as error:
        builder.note("syntax", format_syntax_error(dn_line, f"{error}; the record is skipped"), line_number, is_private)
        return None

    change_type = next((line.value.lower() for line in lines if line.attribute == "changetype"), PLAIN)
    lines = [line for line in lines if line.attribute != "changetype"]
    if change_type == MODIFY:
        modifications = _parse_explicit_modifications(lines, builder)
    elif change_type == PLAIN:
        modifications = _parse_plain_modifications(lines)
    else:
        modifications = ()
    dn_key = get_dn_key(parsed_dn.dn)
    return ChangeRecord(parsed_dn, dn_key, source, line_number, change_type, is_private, tuple(lines), modifications)


def _filter_attribute_lines(
    lines: Iterable[LdifLine], has_dn: bool, builder: SourceDataBuilder, is_private: bool
) -> Iterator[LdifLine]:
    """Yield the attribute lines of a record. Report the other `lines`, except separators, comments and the version."""
    for line in lines:
        if has_dn and _ATTRIBUTE_LINE.match(line.text):
            yield line
        elif line.text.strip() not in ("", "-") and not line.text.startswith(("#", "version:")):
            hint = "expected attribute: value" if has_dn else "start each record with dn:"
            builder.note("syntax", format_syntax_error(line.text, hint), line.line_number, is_private)


def _get_raw_attribute(line: LdifLine) -> str:
    return line.text.partition(":")[0].strip()


def _parse_plain_modifications(lines: list[LdifLine]) -> tuple[Modification, ...]:
    """Return one modification for each attribute in the `lines` of a record without a changetype."""
    by_attribute: dict[str, Modification] = {}
    for line in lines:
        if line.attribute not in by_attribute:
            by_attribute[line.attribute] = Modification(PLAIN, _get_raw_attribute(line), line.line_number, [])
        by_attribute[line.attribute].value_lines.append(line)
    return tuple(by_attribute.values())


def _parse_explicit_modifications(lines: list[LdifLine], builder: SourceDataBuilder) -> tuple[Modification, ...]:
    """Return the modifications in the `lines` of a modify record, in the order in which they are applied.

    A value belongs to the last preceding modification of its attribute, or else to the first following one.
    """
    by_line_number = {
        line.line_number: Modification(line.attribute, line.value, line.line_number, [])
        for line in lines
        if line.attribute in _OPERATION_ORDER
    }
    # Reversed, so that each attribute starts with its first modification.
    by_attribute = {modification.attribute: modification for modification in reversed(by_line_number.values())}
    for line in lines:
        if line.line_number in by_line_number:
            modification = by_line_number[line.line_number]
            by_attribute[modification.attribute] = modification
        elif line.attribute in by_attribute:
            by_attribute[line.attribute].value_lines.append(line)
        else:
            message = (
                f"{quote_excerpt(_get_raw_attribute(line))} is ignored: no add:, replace: or delete: line names it"
            )
            builder.note("plugin-ignored", message, line.line_number)
    return tuple(sorted(by_line_number.values(), key=_get_application_order))


def _get_application_order(modification: Modification) -> int:
    return _OPERATION_ORDER.index(modification.operation)
