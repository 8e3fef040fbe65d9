"""Read foreign entries, which are outside the model: groups, GLUE 1.3, and entries of unknown schemas.

They pass through to LDIF and LDAP unchanged, except for the values that an LDAP server would reject.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from glueman.formats.items import MAX_NAME_LENGTH, format_unknown_class, is_glue_21_class
from glueman.formats.ldif.syntax import split_line
from glueman.formats.reading import SourceDataBuilder
from glueman.ldap.dn import ParsedDn, get_rdn_class, normalize_exact, replace_rdn_value
from glueman.ldap.mapping import FIELDS, GROUP_CLASS, GROUP_ID, OBJECT_CLASS, OPERATIONAL_ATTRIBUTES, get_canonical_name
from glueman.model.entity import ForeignEntry
from glueman.model.errors import quote_excerpt
from glueman.model.values import PLACEHOLDER_LINK_ID, VALUE_TOO_LONG_MESSAGE, is_too_long
lazy from glueman.formats.ldif.schema import get_attribute_types, get_object_classes

# Most sources have only structural foreign entries, and reading those does not load the schemas.
_STRUCTURAL_CLASSES = frozenset({"top", "organization", "mds", GROUP_CLASS.lower()})
_STRUCTURAL_ATTRIBUTES = (OBJECT_CLASS, "o", GROUP_ID)
_IGNORED_ATTRIBUTES = OPERATIONAL_ATTRIBUTES | {"changetype"}


class RawEntry(NamedTuple):
    """An entry whose DN is parsed and whose attribute lines are not."""

    parsed_dn: ParsedDn
    lines: list[str]
    dn_line_number: int
    line_numbers: list[int]

    def iter_object_classes(self) -> Iterator[str]:
        for line in self.lines:
            if "objectclass" in line.lower():
                with suppress(ValueError):
                    attribute, value, _ = split_line(line)
                    if attribute.lower() == "objectclass":
                        yield value


class _Rejection(NamedTuple):
    """The finding code and the reason for a dropped value."""

    code: str
    reason: str


class _AttributeSet:
    """The attributes of one entry, limited to what a server with the known schemas would accept."""

    def __init__(self, class_names: set[str]) -> None:
        self._class_names = class_names
        # The key has the attribute and the normalized value, or None for a single-valued attribute.
        self._pairs_by_key: dict[tuple[str, object], tuple[str, str]] = {}

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        return tuple(self._pairs_by_key.values())

    def add(self, attribute: str, value: str) -> _Rejection | None:
        """Add `value` to `attribute`, or return why it is rejected."""
        if is_too_long(value):
            return _Rejection("bad-value", VALUE_TOO_LONG_MESSAGE)
        if attribute in _STRUCTURAL_ATTRIBUTES:
            self._pairs_by_key[attribute, value] = (attribute, value)
            return None

        attribute_type = get_attribute_types().get(attribute.lower())
        is_unknown_to_schema = not attribute_type and self._class_names <= get_object_classes().keys()
        if attribute in FIELDS or GROUP_CLASS.lower() in self._class_names or is_unknown_to_schema:
            return _Rejection("unknown-attribute", "the classes of the entry have no such attribute")
        try:
            value.encode()  # Raises UnicodeError for the surrogates that represent invalid bytes.
            normalized_value = attribute_type.rule.normalize(value) if attribute_type else value
        except UnicodeError:
            return _Rejection("not-utf8", "the value is not UTF-8")
        except ValueError as error:
            return _Rejection("bad-value", f"the value is {quote_excerpt(value)}; {error}")

        is_single_valued = attribute_type and attribute_type.is_single_valued
        key = (attribute, None if is_single_valued else normalized_value)
        _, first_value = self._pairs_by_key.setdefault(key, (attribute, value))
        if first_value == value:
            return None
        if is_single_valued:
            reason = (
                f"the value is {quote_excerpt(value)},"
                f" but only one value is allowed and {quote_excerpt(first_value)} came first"
            )
            return _Rejection("conflict", reason)
        reason = f"to an LDAP server, {quote_excerpt(value)} is a duplicate of {quote_excerpt(first_value)}"
        return _Rejection("adjusted-value", reason)


def read_foreign_entry(entry: RawEntry, builder: SourceDataBuilder, is_private: bool) -> None:
    """Add `entry` to `builder`, and report each value that is dropped or added."""
    parsed_dn = entry.parsed_dn
    attribute_lines = _parse_attribute_lines(entry)
    if any(attribute == GROUP_ID and value == PLACEHOLDER_LINK_ID for attribute, value, _ in attribute_lines):
        return  # A stub entry from GLUEMan's own output. The writer creates it again if necessary.

    quoted_dn = quote_excerpt(parsed_dn.dn, 200)
    class_names = {value.lower() for attribute, value, _ in attribute_lines if attribute == OBJECT_CLASS}
    has_glue2_class = any(name.startswith("glue2") for name in class_names - _STRUCTURAL_CLASSES)
    if not class_names or not parsed_dn.dn or get_rdn_class(parsed_dn) or has_glue2_class:
        message = f"the entry {quoted_dn} has no matching objectClass and is skipped"
        for attribute, value, _ in attribute_lines:
            if attribute == OBJECT_CLASS and is_glue_21_class(value):
                message = format_unknown_class(value, f"the entry {quoted_dn} is skipped", ())
        builder.note("unknown-class", message, entry.dn_line_number, is_private)
        return

    attributes = _AttributeSet(class_names)
    naming_attribute = _get_naming_attribute(parsed_dn)
    for attribute, value, line_number in attribute_lines:
        rejection: _Rejection | None
        if attribute.lower() == naming_attribute and _contradicts_rdn(parsed_dn, attribute, value):
            rejection = _Rejection("conflict", f"the value {quote_excerpt(value)} contradicts the DN")
        else:
            rejection = attributes.add(attribute, value)
        if rejection:
            message = f"{attribute[:MAX_NAME_LENGTH]} of {quoted_dn} is dropped: {rejection.reason}"
            builder.note(rejection.code, message, line_number, is_private)

    if naming_attribute and not _has_rdn_value(attributes, parsed_dn):
        rejection = attributes.add(parsed_dn.attribute, parsed_dn.value)
        if not rejection:
            message = f"{parsed_dn.attribute[:MAX_NAME_LENGTH]} of {quoted_dn} is taken from the DN"
            builder.note("adjusted-value", message, entry.dn_line_number, is_private)

    is_structural = class_names <= _STRUCTURAL_CLASSES
    builder.entries.append(
        ForeignEntry(parsed_dn.dn, attributes.pairs, builder.source, entry.dn_line_number, is_private, is_structural)
    )


def _parse_attribute_lines(entry: RawEntry) -> list[tuple[str, str, int]]:
    """Return the canonical attribute name, the value and the line number of each line of `entry` that has data."""
    attribute_lines = []
    for line, line_number in zip(entry.lines, entry.line_numbers):
        try:
            attribute, value, _ = split_line(line)
        except ValueError:
            continue  # A comment, or a syntax error that the reader has already reported.
        if not value or attribute.lower() in _IGNORED_ATTRIBUTES:
            continue
        attribute = get_canonical_name(attribute)
        if attribute == OBJECT_CLASS:
            value = _get_canonical_class_name(value)
        attribute_lines.append((attribute, value, line_number))
    return attribute_lines


def _get_canonical_class_name(name: str) -> str:
    """Return `name` as its schema spells it. The most frequent names need no schema."""
    if name in (GROUP_CLASS, "organization"):
        return name
    object_class = get_object_classes().get(name.lower())
    return object_class.names[0] if object_class else name


def _get_naming_attribute(parsed_dn: ParsedDn) -> str | None:
    """Return the lower-case attribute whose RDN value the entry must contain (RFC 4512, section 2.3.1).

    Return None for a group, which stays unchanged for the EGI profile to report, and for a multivalued RDN.
    """
    if parsed_dn.attribute == GROUP_ID:
        return None
    is_single_valued_rdn = parsed_dn.dn.startswith(replace_rdn_value(parsed_dn, parsed_dn.value))
    return parsed_dn.attribute.lower() if is_single_valued_rdn else None


def _equals_rdn_value(parsed_dn: ParsedDn, value: str) -> bool:
    return value == parsed_dn.value or normalize_exact(value).lower() == normalize_exact(parsed_dn.value).lower()


def _contradicts_rdn(parsed_dn: ParsedDn, attribute: str, value: str) -> bool:
    """Return whether `value` of the naming `attribute` would displace the value in the RDN of `parsed_dn`."""
    if _equals_rdn_value(parsed_dn, value):
        return False
    attribute_type = get_attribute_types().get(attribute.lower())
    return attribute_type is not None and attribute_type.is_single_valued


def _has_rdn_value(attributes: _AttributeSet, parsed_dn: ParsedDn) -> bool:
    naming_attribute = parsed_dn.attribute.lower()
    return any(
        attribute.lower() == naming_attribute and _equals_rdn_value(parsed_dn, value)
        for attribute, value in attributes.pairs
    )
