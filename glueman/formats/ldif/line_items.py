"""Parse one line of an LDIF entry into an item.

An LDAP name identifies its field without the class of the entry, so one cache serves all entries. In addition to the
keys in formats/items.py, an item may have a `GlueClass` (for an objectClass line) or one of the markers below.
"""

import re

from glueman.checks.typing_errors import has_trailing_comment, is_prose
from glueman.formats.items import (
    SKIP,
    Item,
    format_unknown_class,
    is_glue_21_class,
    make_bad_value_item,
    make_note_item,
    make_syntax_error_item,
    make_unknown_name_item,
    parse_value_item,
)
from glueman.formats.ldif.syntax import split_line
from glueman.ldap.mapping import (
    CANONICAL_NAMES,
    FIELDS,
    GROUP_CLASS,
    GROUP_ID,
    LDAP_ONLY_ATTRIBUTES,
    OPERATIONAL_ATTRIBUTES,
)
from glueman.model.classes import CLASSES, Field, find_class
from glueman.model.errors import quote_excerpt
from glueman.runtime.cache import BoundedCache

BLANK_LINE = "blank"
FOREIGN_CLASS = "other class"
"""An objectClass outside the model."""
CHANGE_RECORD = "change"
"""A changetype other than add."""

_IGNORED_CLASSES = ("top", "extensibleobject", "glue2entity")
_ATTRIBUTE_NAMES = tuple(FIELDS)
_CLASS_NAMES = tuple(f"GLUE2{name}" for name in CLASSES)


def _parse_line(line: str) -> Item:
    # The usual line has the canonical name and a plain value.
    name, _, text = line.partition(": ")
    field = FIELDS.get(name)
    if field:
        return _parse_plain_value(field, text)
    if not line or line.isspace():
        return BLANK_LINE, ()
    if line.lstrip()[0] == "#":
        return SKIP
    try:
        name, text, is_base64 = split_line(line)
    except ValueError as error:
        return _parse_malformed_line(line, str(error))
    field = _find_field(name)
    if not field:
        return _parse_other_attribute(name, text)
    item = parse_value_item(field, text) if is_base64 else _parse_plain_value(field, text)
    if line[0] == " ":
        return _add_warning(item, text, "the line is indented, so other programs append it to the previous line")
    return item


def _parse_plain_value(field: Field, text: str) -> Item:
    item = parse_value_item(field, text)
    if "#" in text and has_trailing_comment(text) and not is_prose(field):
        return _add_warning(item, text, "# starts a comment only at the start of a line")
    if ": " in text and re.search(r"GLUE2\w{1,80}: ", text):
        return _add_warning(item, text, "the value contains another attribute; put that on an unindented line")
    return item


def _add_warning(item: Item, text: str, hint: str) -> Item:
    """Return `item`, whose value is `text`, with a finding that gives `hint`, unless it has a finding already."""
    field, _ = item
    if not isinstance(field, Field):
        return item
    return make_note_item("doubtful-value", f"{field.name} is {quote_excerpt(text)}; {hint}", field.name, item)


LINE_ITEMS = BoundedCache(_parse_line, len)
"""`LINE_ITEMS[line]` is the item of the unfolded `line`."""


def _find_field(ldap_name: str) -> Field | None:
    """Return the field with `ldap_name`, ignoring case."""
    return FIELDS.get(CANONICAL_NAMES.get(ldap_name.lower(), ""))


def _parse_malformed_line(line: str, hint: str) -> Item:
    name, _, text = line.partition(":")
    field = _find_field(name)
    if field and text:
        # `text` starts with the second character of :: or :<.
        return make_bad_value_item(field, text[1:].strip(), hint)
    return make_syntax_error_item(line, hint)


def _parse_other_attribute(name: str, text: str) -> Item:
    """Return the item for the attribute `name`, which is not a field of the model."""
    lower_name = name.lower()
    if lower_name == "objectclass":
        return _parse_object_class(text)
    if lower_name == "changetype":
        return SKIP if text.lower() == "add" else (CHANGE_RECORD, ())
    if lower_name in OPERATIONAL_ATTRIBUTES or CANONICAL_NAMES.get(lower_name) == GROUP_ID:
        return SKIP
    if lower_name in LDAP_ONLY_ATTRIBUTES:
        return make_note_item("not-in-model", f"{name} is dropped: only the LDAP schema has this attribute", name)
    return make_unknown_name_item("unknown-attribute", "attribute", name, _ATTRIBUTE_NAMES)


def _parse_object_class(name: str) -> Item:
    lower_name = name.lower()
    if lower_name in _IGNORED_CLASSES:
        return SKIP
    if not lower_name.startswith("glue2") or lower_name == GROUP_CLASS.lower():
        return FOREIGN_CLASS, ()
    cls = find_class(name[len("GLUE2") :])
    if cls:
        return cls, ()
    if is_glue_21_class(name):
        return make_note_item("unknown-class", format_unknown_class(name, "the objectClass is dropped", ()))
    return make_unknown_name_item("unknown-class", "class", name, _CLASS_NAMES)
