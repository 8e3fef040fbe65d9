"""The attribute types of schema/types.toml, and the parsers that convert input text to canonical values."""

import re
from array import array
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
lazy from urllib.parse import quote

from glueman.model.data import load_package_toml
from glueman.model.errors import GluemanError
from glueman.model.limits import MAX_VALUE_BYTES

type Value = str | int | float
"""Enumerations, booleans and times are stored as their canonical text, so that `str` serializes any value."""

VALUE_TOO_LONG_MESSAGE = "the value is too long; expected 1 MB at most"
UNIT_NAMES = frozendict(
    {"s": "seconds", "MB": "MB of 10^6 bytes", "GB": "GB of 10^9 bytes", "Mb/s": "megabits a second"}
)
_SECONDS_PER_UNIT = frozendict({"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800})

_PLACEHOLDERS = load_package_toml("schema", "placeholders.toml")
PLACEHOLDER_LINK_ID: str = _PLACEHOLDERS["link"]
PLACEHOLDER_INTEGERS: frozenset[int] = frozenset(_PLACEHOLDERS["integers"])
_PLACEHOLDER_TEXT = re.compile("|".join(_PLACEHOLDERS["texts"]))

# The grammar of RFC 3986. Like xs:anyURI, it also accepts spaces and other characters that only need escaping.
_URI_CHARACTERS = r"(?:[^%?#\[\]{excluded}]++|%[0-9A-Fa-f]{{2}})*+"
_PATH = _URI_CHARACTERS.format(excluded="")
_FIRST_SEGMENT = _URI_CHARACTERS.format(excluded="/:")
_HOST_NAME = _URI_CHARACTERS.format(excluded="/:@")
_USERINFO = _URI_CHARACTERS.format(excluded="/@")
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*+:"
_AUTHORITY = rf"//(?:{_USERINFO}@)?(?:\[[0-9A-Fa-f:.]+\]|{_HOST_NAME})(?::[0-9]{{1,9}})?"
_URI_REFERENCE = re.compile(
    rf"(?:{_SCHEME}(?!//){_PATH}|(?:(?:{_SCHEME})?{_AUTHORITY}|(?!//){_FIRST_SEGMENT})(?:/{_PATH})?)"
    rf"(?:\?{_PATH})*+(?:#{_PATH}(?:\?{_PATH})*+)?"
)
_LOCAL_ID = re.compile(r"[A-Za-z][A-Za-z0-9_.:-]*")

# `re` compiles the remaining patterns on first use. Compiling them here would slow the start of every command.
_REAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_ISO_TIME = r"(?a)\d{4}-?(\d\d-?\d\d|\d{3}|W\d\d-?\d)([T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?"
_SURROGATE = "[\ud800-\udfff]"
# GLUE strings are XML strings, which cannot contain these characters even as character references.
_INVALID_IN_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_INVALID_IN_SINGLE_LINE = "[\x00-\x1f\ufffe\uffff]"


class InvalidValueError(Exception):
    """A text is invalid or suspicious.

    `code` and `hint` are for the finding. `value` is the value to publish regardless, or None if it is dropped.
    """

    def __init__(self, hint: str, code: str = "bad-value", value: Value | None = None) -> None:
        self.hint = hint
        self.code = code
        self.value = value


def is_uri_reference(text: str) -> bool:
    # Fast path: most IDs are plain URNs, and searching for single characters is much faster than any pattern.
    if text[:4] == "urn:" and text[4:5].isalnum() and not ("%" in text or "#" in text or "[" in text or "]" in text):
        return True
    return _URI_REFERENCE.fullmatch(text) is not None


def is_too_long(text: str) -> bool:
    """Return whether `text` exceeds `MAX_VALUE_BYTES` in UTF-8."""
    # A character has at most 4 bytes, so short texts need not be encoded.
    return len(text) > MAX_VALUE_BYTES // 4 and len(text.encode(errors="replace")) > MAX_VALUE_BYTES


def is_local_id(text: str) -> bool:
    return _LOCAL_ID.fullmatch(text) is not None


def escape_id(entity_id: str) -> str:
    """Return `entity_id` if it is a URI reference, and otherwise percent-encode it to make it one."""
    if is_uri_reference(entity_id):
        return entity_id
    match = re.match(_SCHEME, entity_id)
    scheme = match[0] if match else ""
    return scheme + quote(entity_id.removeprefix(scheme))


def escape_local_id(text: str) -> str:
    """Return `text` if it is a LocalID, and otherwise a LocalID that encodes it: "1/a" becomes "x_1_2f_a"."""
    if is_local_id(text):
        return text
    return "x_" + re.sub(r"[^A-Za-z0-9.:-]", lambda match: f"_{ord(match[0]):x}_", text)


def needs_base64(text: str) -> bool:
    """Return whether `text` must be base64-encoded in LDIF."""
    return not (text.isascii() and text.isprintable() and text[:1] not in " :<" and text[-1] != " ")


def parse_site_id(text: str | None) -> str | None:
    """Return the ID in `text`, the `site` setting, or None if it is blank. Raise `GluemanError` if it is invalid."""
    site_id = (text or "").strip()
    if not site_id:
        return None
    try:
        return str(TYPES["ID"].parse(site_id))
    except InvalidValueError as error:
        raise GluemanError(f"site: {error.hint}") from None


def is_placeholder(value: Value) -> bool:
    """Return whether `value` means "unknown", according to schema/placeholders.toml."""
    if isinstance(value, str):
        return _PLACEHOLDER_TEXT.match(value) is not None
    return value in PLACEHOLDER_INTEGERS


class ValueType:
    """An attribute type, defined by `table` in schema/types.toml. Its `kind` selects the parser."""

    def __init__(self, name: str, table: dict[str, Any]) -> None:
        self.name = name
        self.kind: str = table["kind"]
        self.values: tuple[str, ...] = tuple(table.get("values", ()))
        self.spellings: dict[str, str] = table.get("spellings", {})
        self.substitutes: dict[str, str] = table.get("substitutes", {})
        default_description = "One of a fixed list" if self.kind == "closed" else "Any name"
        self.description: str = table.get("about") or default_description
        self.example: str = table.get("example") or self.values[0]
        self.minimum: float = table.get("minimum", 0)
        self.maximum: float = table.get("maximum", 0)
        self.excludes_minimum: bool = table.get("excludes_minimum", False)
        self.is_number = self.kind in ("integer", "real")
        self.is_boolean = name == "ExtendedBoolean"
        self._parser = _PARSERS[self.kind]

    def parse(self, text: str, unit: str | None = None) -> Value:
        """Return the canonical value of the non-empty `text`, or raise `InvalidValueError`.

        `unit` is the unit of the attribute, and is used only in hints.
        """
        if is_too_long(text):
            raise InvalidValueError(VALUE_TOO_LONG_MESSAGE)
        if not text.isprintable():
            _reject_invalid_characters(text, is_multiline=self.kind == "text")
        return self._parser(self, text, unit)


def _reject_invalid_characters(text: str, *, is_multiline: bool) -> None:
    # Readers decode with surrogateescape, so a surrogate is a byte that was not valid UTF-8.
    if re.search(_SURROGATE, text):
        raise InvalidValueError("the value is not UTF-8 (perhaps Latin-1); encode it as UTF-8", "not-utf8")
    match = re.search(_INVALID_IN_XML if is_multiline else _INVALID_IN_SINGLE_LINE, text)
    if match:
        raise InvalidValueError(f"remove the control character U+{ord(match[0]):04X}")


def _parse_text(_value_type: ValueType, text: str, _unit: str | None) -> Value:
    return text


def _parse_id(_value_type: ValueType, text: str, _unit: str | None) -> Value:
    if not is_uri_reference(text):
        hint = "the ID is not a URI, so XML has it percent-encoded; escape % # [ ] and extra colons"
        raise InvalidValueError(hint, "doubtful-value", text)
    return text


def _parse_local_id(_value_type: ValueType, text: str, _unit: str | None) -> Value:
    if not is_local_id(text):
        hint = "expected a letter, followed only by letters, digits and _ - . : (XML has the value encoded that way)"
        raise InvalidValueError(hint, "doubtful-value", text)
    return text


def _parse_uri(value_type: ValueType, text: str, _unit: str | None) -> Value:
    is_well_formed = " " not in text and is_uri_reference(text)
    if is_well_formed and (re.match(_SCHEME, text) or is_placeholder(text)):
        return text
    hint = f"expected a {value_type.name} such as {value_type.example}"
    if not is_well_formed or value_type.kind == "url":
        raise InvalidValueError(hint)
    raise InvalidValueError(f"the value has no scheme; {hint}", "doubtful-value", text)


def _parse_closed_enumeration(value_type: ValueType, text: str, _unit: str | None) -> Value:
    value = value_type.spellings.get(text.lower(), text.lower())
    if value in value_type.values:
        return value
    hint = f"expected one of {', '.join(value_type.values)}"
    if value in value_type.substitutes:
        hint = f"the value is not standard, and counts as {value_type.substitutes[value]}; {hint}"
        raise InvalidValueError(hint, "doubtful-value", value)
    raise InvalidValueError(hint)


def _parse_integer(value_type: ValueType, text: str, unit: str | None) -> Value:
    # Plain digits are the common case, and need no pattern.
    if not (text.isascii() and text.isdigit() and len(text) < 30):
        # "40.0" is accepted. "40.000" is not, because in many locales it means forty thousand.
        match = re.fullmatch(r"([+-]?[0-9]{1,30})(\.(?!000$)0+)?", text)
        if not match:
            raise InvalidValueError(_format_integer_hint(text, unit))
        text = match[1]
    return _check_range(value_type, int(text))


def _format_integer_hint(text: str, unit: str | None) -> str:
    """Return the hint for `text`, which is not an integer. For a duration, include its value in seconds."""
    hint = f"expected an integer number of {UNIT_NAMES[unit]}" if unit in UNIT_NAMES else "expected an integer"
    if re.fullmatch(r"[0-9]{1,3}([,. '_\xa0\u202f][0-9]{3})+", text):
        return f"{hint}, with no separator between the digits"
    duration_seconds = _parse_duration(text) if unit == "s" else None
    return hint if duration_seconds is None else f"{hint} ({duration_seconds})"


def _parse_duration(text: str) -> int | None:
    """Return the seconds in `text` if it has a unit suffix ("48h") or the form [DAYS-]HH:MM:SS, otherwise None."""
    match = re.fullmatch(r"([0-9]{1,9}) ?(s|min|m|h|d|w)", text.lower())
    if match:
        return int(match[1]) * _SECONDS_PER_UNIT[match[2]]
    match = re.fullmatch(r"(?:(?P<d>[0-9]{1,9})-)?(?P<h>[0-9]{1,9}):(?P<m>[0-9]{2}):(?P<s>[0-9]{2})", text)
    if match:
        return sum(int(count) * _SECONDS_PER_UNIT[unit] for unit, count in match.groupdict("0").items())
    return None


def _parse_real(value_type: ValueType, text: str, _unit: str | None) -> Value:
    if not re.fullmatch(_REAL, text):
        if "," in text:
            raise InvalidValueError("a comma is ambiguous; use a decimal point and no separator")
        raise InvalidValueError("expected a number")
    number = float(text)
    # The canonical form of "40.0" is "40".
    if abs(number) < 1e15 and number.is_integer():
        number = int(number)
    return _check_range(value_type, number)


def _check_range(value_type: ValueType, number: float) -> Value:
    """Return `number`, or raise `InvalidValueError` if it is outside the range of `value_type`."""
    minimum = value_type.minimum
    maximum = value_type.maximum
    # An XML Schema processor compares 32-bit floats, so a number that rounds to an excluded minimum is invalid.
    if not minimum <= number <= maximum or (value_type.excludes_minimum and array("f", [number])[0] == minimum):
        preposition = "above" if value_type.excludes_minimum else "from"
        # schema/profiles/egi.toml recognizes a range error by the words " up to ".
        raise InvalidValueError(f"expected a number {preposition} {minimum} up to {maximum}")
    return number


def _parse_time(value_type: ValueType, text: str, _unit: str | None) -> Value:
    iso_text = text.upper().replace("UTC", "Z").replace("GMT", "Z")
    if not re.fullmatch(_ISO_TIME, iso_text):
        cause = "day and month are ambiguous; " if re.match(r"\d\d?[/.-]\d\d?[/.-]\d", text) else ""
        raise InvalidValueError(f"{cause}expected an ISO 8601 time such as {value_type.example}")
    try:
        parsed_time = _parse_iso_datetime(iso_text)
        utc_time = parsed_time.astimezone(UTC) if parsed_time.tzinfo else parsed_time
    except (ValueError, OverflowError) as error:
        raise InvalidValueError(f"invalid date or time ({error})") from None
    canonical_text = utc_time.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"
    if not parsed_time.tzinfo:
        hint = "the value has no time zone, so UTC is assumed; append Z or an offset"
        raise InvalidValueError(hint, "doubtful-value", canonical_text)
    if parsed_time.microsecond:
        raise InvalidValueError("the fraction of a second is dropped", "adjusted-value", canonical_text)
    return canonical_text


def _parse_iso_datetime(text: str) -> datetime:
    """Parse `text` like `datetime.fromisoformat`, but also accept an ordinal date and a space before the offset."""
    text = re.sub(" (?=[Z+-])", "", text)
    ordinal_match = re.fullmatch(r"(\d{4})-?(\d{3})([T ].*)?", text)
    if ordinal_match:
        year, day_of_year, time_text = ordinal_match.groups("")
        calendar_date = datetime.strptime(year + day_of_year, "%Y%j").date()
        text = f"{calendar_date}{time_text}"
    return datetime.fromisoformat(text)


_PARSERS: frozendict[str, Callable[[ValueType, str, str | None], Value]] = frozendict(
    {
        "text": _parse_text,
        "open": _parse_text,
        "id": _parse_id,
        "local-id": _parse_local_id,
        "uri": _parse_uri,
        "url": _parse_uri,
        "closed": _parse_closed_enumeration,
        "integer": _parse_integer,
        "real": _parse_real,
        "time": _parse_time,
    }
)
TYPES = frozendict({name: ValueType(name, table) for name, table in load_package_toml("schema", "types.toml").items()})
