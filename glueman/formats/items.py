"""Parse one line, XML element or JSON member into an item, the input that all readers give to `SourceDataBuilder`.

An item is a `(key, cell)` pair:

    key             cell                meaning
    a `Field`       `(value,)`          A value of an attribute or link
    a `Field`       `()`                An invalid value, which hides the values of earlier sources
    `EmptyField`    `()`                An optional field that was written without a value
    `NOTED`         a `Note`            A finding, with the item to use instead
    `AMBIGUOUS`     `(name, target_id)` A link whose name matches two links of the class
    `SKIPPED`       `()`                No data, as in a comment

A reader may add keys of its own, which the builder ignores. An item depends only on its text and its class, so readers
cache items: most lines of a grid occur many times.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from glueman.checks.plausibility import check_plausibility
from glueman.checks.typing_errors import find_extension_typing_error, find_typing_error
from glueman.model.classes import EXTENSION, Attribute, Field, GlueClass, Link, find_class
from glueman.model.entity import EXTENSIONS_KEY, EmptyField
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.model.extensions import Extension
from glueman.model.values import PLACEHOLDER_LINK_ID, TYPES, InvalidValueError, Value

type Item = tuple[object, Any]

SKIPPED = "skipped"
NOTED = "noted"
AMBIGUOUS = "ambiguous"
SKIP: Item = (SKIPPED, ())
MAX_NAME_LENGTH = 80
"""Findings truncate an attribute name from the input to this length."""

_EXTENSION_FIELD = Field(EXTENSION, EXTENSIONS_KEY, TYPES["String"], {"count": "*"})
_MAX_SNIFF_LENGTH = 200
_GLUE_21_CLASS_PATTERN = (
    r"(?i)(GLUE2)?(Cloud(Computing|ServicePrice|ToStorageService)\w*"
    r"|AcceleratorEnvironment|Computing(Share|Manager)Accelerator(Info)?)"
)


class Note(NamedTuple):
    """A finding without a source, line or entity, so that it can be cached with its item."""

    code: str
    message: str
    attribute: str | None = None
    fallback: Item = SKIP
    """The item that goes into the fragment."""
    known_names: tuple[str, ...] = ()
    """Names to suggest for `attribute`. The search is slow, so it is deferred until the finding is reported."""

    def format_message(self) -> str:
        if self.attribute and self.known_names:
            return self.message + format_suggestion(self.attribute, self.known_names)
        return self.message


def make_note_item(code: str, message: str, attribute: str | None = None, fallback: Item = SKIP) -> Item:
    return NOTED, Note(code, message, attribute, fallback)


def make_unknown_name_item(code: str, kind: str, name: str, known_names: tuple[str, ...]) -> Item:
    """Return a note that `name` is an unknown `kind` ("attribute" or "class"), suggesting one of `known_names`."""
    return NOTED, Note(code, f"unknown {kind} {quote_excerpt(name)}", name[:MAX_NAME_LENGTH], known_names=known_names)


def format_unknown_class(name: str, outcome: str, known_names: Iterable[str]) -> str:
    """Return the message for the unknown class `name`. `outcome` says what is skipped."""
    if is_glue_21_class(name):
        return f"{quote_excerpt(name)} is a class of GLUE 2.1, which is not supported; {outcome}"
    return f"unknown class {quote_excerpt(name)}; {outcome}{format_suggestion(name, known_names)}"


def is_glue_21_class(name: str) -> bool:
    return re.fullmatch(_GLUE_21_CLASS_PATTERN, name) is not None


def strip_note(item: Item) -> Item:
    """Return the fallback of `item` if it is a note, and otherwise `item`."""
    key, cell = item
    plain_item: Item = cell.fallback if key == NOTED else item
    return plain_item


def make_bad_value_item(field: Field, text: str, hint: str, code: str = "bad-value") -> Item:
    """Return a note that `text` is invalid. `field` gets an empty cell, so no earlier source supplies its value."""
    return make_note_item(code, f"{field.name} is {quote_excerpt(text)}; {hint}", field.name, (field, ()))


def make_syntax_error_item(text: str, hint: str) -> Item:
    return make_note_item("syntax", format_syntax_error(text, hint))


def format_syntax_error(text: str, hint: str) -> str:
    """Return the message for the unparsable `text`. A cause that is evident from `text` replaces `hint`."""
    prefix = text[:_MAX_SNIFF_LENGTH]
    if "\0" in prefix:
        return "the input is not UTF-8 text (perhaps UTF-16, or compressed); save it as UTF-8"
    if any("\ud800" <= character <= "\udfff" for character in prefix):
        hint = "the input is not UTF-8 text; save it as UTF-8"
    elif "\x1b[" in prefix:
        hint = "the input contains terminal colour codes; disable them"
    elif prefix.lstrip().startswith("```"):
        hint = "remove the Markdown fence"
    elif prefix.lstrip().lower().startswith(("<!doctype html", "<html")):
        hint = "the input is a web page, perhaps an error page"
    return f"cannot read {quote_excerpt(text.strip())}; {hint}"


def parse_value_item(field: Field, text: str, is_verbatim: bool = False) -> Item:
    """Parse `text` as a value of `field`. With `is_verbatim`, as for quoted text, free text keeps its whitespace."""
    stripped = text.strip()
    if not stripped:
        if field.is_required and isinstance(field, Attribute):
            return make_bad_value_item(field, "", f"expected a value such as {field.type.example}")
        return EmptyField(field.name), ()

    try:
        value = field.type.parse(text if is_verbatim and field.type.kind == "text" else stripped, field.unit)
    except InvalidValueError as error:
        if error.value is None:
            return make_bad_value_item(field, stripped, error.hint, error.code)
        return _make_warning_item(field, stripped, error.value, error.code, error.hint)

    hint = find_typing_error(field, stripped, is_verbatim) if isinstance(value, str) else None
    if hint:
        return _make_warning_item(field, stripped, value, "doubtful-value", hint)
    if isinstance(field, Link):
        return SKIP if value == PLACEHOLDER_LINK_ID else (field, (value,))
    if field.name != "ID" and isinstance(field, Attribute):
        warning = check_plausibility(field, value)
        if warning:
            return _make_warning_item(field, stripped, value, *warning)
    return field, (value,)


def _make_warning_item(field: Field, text: str, value: Value, code: str, hint: str) -> Item:
    """Return a note about `text`, whose `value` is published nevertheless."""
    return make_note_item(code, f"{field.name} is {quote_excerpt(text)}; {hint}", field.name, (field, (value,)))


def parse_extension_item(key: str, text: str, is_verbatim: bool = False) -> Item:
    """Parse the extension `key` with the value `text`. With `is_verbatim`, both keep their whitespace."""
    fallback = SKIP
    if not is_verbatim:
        key = key.strip()
    try:
        if not key.strip():
            raise InvalidValueError("expected a non-empty key")
        TYPES["String"].parse(key)
        # If the value is invalid, an empty one hides the value of an earlier source.
        fallback = (_EXTENSION_FIELD, (Extension(key, ""),))
        value = str(TYPES["String"].parse(text if is_verbatim else text.strip()))
    except InvalidValueError as error:
        message = f"the extension {quote_excerpt(key)} is {quote_excerpt(text)}; {error.hint}"
        return make_note_item(error.code, message, EXTENSIONS_KEY, fallback)
    if not value.strip():
        return SKIP
    item = _EXTENSION_FIELD, (Extension(key, value),)
    hint = None if is_verbatim else find_extension_typing_error(value)
    if hint:
        message = f"the extension {quote_excerpt(key)} is {quote_excerpt(value)}; {hint}"
        return make_note_item("doubtful-value", message, EXTENSIONS_KEY, item)
    return item


def complete_link_name(cls: GlueClass, name: str) -> str:
    """Append "ID" to `name` if it is the target class of a link, as IPF and cloud-info-provider name links."""
    is_link = not cls.find_fields(name) and find_class(name) and cls.find_fields(f"{name}ID")
    return f"{name}ID" if is_link else name


def parse_named_item(
    cls: GlueClass, name: str, text: str, is_verbatim: bool = False, unknown_name_code: str = "unknown-attribute"
) -> Item:
    """Parse `text` as a value of the attribute or link of `cls` that the model calls `name`."""
    fields = cls.find_fields(name)
    if len(fields) == 1:
        return parse_value_item(fields[0], text, is_verbatim)
    if not fields:
        return make_unknown_name_item(unknown_name_code, "attribute", name, tuple(cls.fields))
    if text.strip() == PLACEHOLDER_LINK_ID:
        # Not skipped, because ambiguous links may be resolved by their order.
        return AMBIGUOUS, (name, None)
    item = parse_value_item(fields[0], text)
    key, cell = item
    return (AMBIGUOUS, (name, cell[0])) if key is fields[0] else item
