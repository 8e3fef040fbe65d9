"""Validate the values of SRR members, and convert them to and from GLUE values."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from glueman.formats.facts import parse_vo
from glueman.model.times import format_utc_time
from glueman.model.values import TYPES, InvalidValueError

BYTES_PER_GB = 10**9
_MAX_TIMESTAMP = 253_402_300_799  # 9999-12-31T23:59:59Z
_DIGITS = "([0-9]{1,10})"
# Months and years are not supported, because they have no fixed length.
_ISO_DURATION_PATTERN = rf"P(?=.*\d)(?:{_DIGITS}W)?(?:{_DIGITS}D)?(?:T(?:{_DIGITS}H)?(?:{_DIGITS}M)?(?:{_DIGITS}S)?)?"
_DURATION_UNIT_SECONDS = (604800, 86400, 3600, 60, 1)
"""The length of the unit of each group in `_ISO_DURATION_PATTERN`."""

type GlueValues = tuple[Any, ...]


class Converter(NamedTuple):
    """The conversions for one type of SRR value."""

    parse: Callable[[Any], Any]
    """Normalizes a JSON value to the type in the SRR schema, or raises `InvalidValueError`. Numbers may be strings."""
    to_glue: Callable[[Any], GlueValues] = lambda value: (value,)
    from_glue: Callable[[GlueValues], Any] = lambda values: values[0]
    """Takes at least one value, and returns None if SRR cannot represent the values."""


def _parse_text(raw_value: Any) -> str:
    if not isinstance(raw_value, str | int | float) or isinstance(raw_value, bool):
        raise InvalidValueError("expected a string")
    return str(TYPES["String"].parse(str(raw_value).strip()))


def _parse_text_list(raw_value: Any) -> list[str]:
    """Return the non-empty strings in `raw_value`, which is an array or a single value."""
    elements = raw_value if isinstance(raw_value, list) else [raw_value]
    texts = [_parse_text(element) for element in elements if element is not None]
    return [text for text in texts if text]


def _parse_decimal(raw_value: Any, hint: str) -> Decimal:
    """Return `raw_value` as a number, or raise `InvalidValueError` with `hint`."""
    text = str(raw_value).strip() if isinstance(raw_value, str | int | float) else ""
    if not re.fullmatch(r"[+-]?[0-9]{1,40}(\.[0-9]{0,40})?([eE][+-]?[0-9]{1,2})?", text):
        raise InvalidValueError(hint)
    return Decimal(text)


def _parse_integer(raw_value: Any, hint: str) -> int:
    """Return `raw_value` as an integer, or raise `InvalidValueError` with `hint`."""
    number = _parse_decimal(raw_value, hint)
    # "40.000" is ambiguous: many locales use the period as the thousands separator.
    if number != int(number) or re.fullmatch(r"[1-9][0-9]{0,2}\.000", str(raw_value)):
        raise InvalidValueError(hint)
    if abs(number) >= TYPES["UInt64"].maximum * BYTES_PER_GB:
        raise InvalidValueError("the value exceeds the range of GLUE")
    return int(number)


def _parse_timestamp(raw_value: Any) -> float:
    """Return the Unix time of `raw_value`, which is a number of seconds or an ISO 8601 time."""
    if isinstance(raw_value, str) and re.match(r"\s*\d{4}-", raw_value):
        return to_timestamp(str(TYPES["DateTime"].parse(raw_value.strip())))
    number = _parse_decimal(raw_value, "expected seconds since 1970")
    if number < 0:
        raise InvalidValueError("expected seconds since 1970")
    if number > _MAX_TIMESTAMP:
        raise InvalidValueError("the value looks like milliseconds; expected seconds since 1970")
    return int(number) if number == int(number) else float(number)


def to_timestamp(iso_time: str) -> int:
    return int(datetime.fromisoformat(iso_time).timestamp())


def _convert_timestamp(timestamp: float) -> GlueValues:
    """Return `timestamp` as an ISO 8601 time. A `timestamp` of 0 means unknown, and gives no value."""
    return (format_utc_time(int(timestamp)),) if timestamp else ()


def _convert_duration(text: str) -> GlueValues:
    """Return the seconds in `text`, an ISO 8601 duration or an integer, or no value if GLUE cannot represent it."""
    match = re.fullmatch(_ISO_DURATION_PATTERN, text)
    if match:
        seconds = sum(int(count or 0) * unit for count, unit in zip(match.groups(), _DURATION_UNIT_SECONDS))
    elif re.fullmatch(_DIGITS, text):
        seconds = int(text)
    else:
        return ()
    return (seconds,) if seconds <= TYPES["UInt32"].maximum else ()


def _convert_url(url: str) -> GlueValues:
    """Return `url`, with brackets around the IPv6 address that dCache writes for a door that has no host name."""
    return (re.sub(r"^(\w+://)((?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4})(?=:[0-9]+(/|$))", r"\1[\2]", url),)


def _format_rule(vo: str) -> str:
    """Return the policy rule for `vo`, which is a VO name, an FQAN or "*"."""
    if vo == "*":
        return "ALL"
    name = vo.lstrip("/")
    return f"fqan:/{name}" if "/" in name else f"vo:{name}"


def _convert_vos_to_rules(vos: list[str]) -> GlueValues:
    return tuple(dict.fromkeys(_format_rule(vo) for vo in vos))


def _convert_rules_to_vos(rules: GlueValues) -> list[str]:
    vos = dict.fromkeys(parse_vo(rule) for rule in rules)
    return [vo for vo in vos if vo]


def create_enum_converter(glue_by_srr: Mapping[str, str]) -> Converter:
    """Return the converter for the enumeration `glue_by_srr`. Its `parse` also accepts the GLUE values."""
    srr_by_glue = {glue_value: srr_value for srr_value, glue_value in glue_by_srr.items()}

    def parse_enum(raw_value: Any) -> str:
        text = _parse_text(raw_value).lower()
        if text not in glue_by_srr and text not in srr_by_glue:
            raise InvalidValueError(f"expected one of {', '.join(glue_by_srr)}")
        return srr_by_glue.get(text, text)

    def convert_first_supported(values: GlueValues) -> str | None:
        return next((srr_by_glue[value] for value in values if value in srr_by_glue), None)

    return Converter(parse_enum, to_glue=lambda value: (glue_by_srr[value],), from_glue=convert_first_supported)


CONVERTERS = frozendict(
    text=Converter(_parse_text),
    url=Converter(_parse_text, to_glue=_convert_url),
    texts=Converter(_parse_text_list, to_glue=tuple, from_glue=list),
    paths=Converter(_parse_text_list, to_glue=lambda paths: tuple(paths[:1]), from_glue=list),
    count=Converter(partial(_parse_integer, hint="expected an integer")),
    bytes=Converter(
        partial(_parse_integer, hint="expected an integer number of bytes, with no unit or separator"),
        to_glue=lambda size: (size // BYTES_PER_GB,) if size >= 0 else (),
        from_glue=lambda values: values[0] * BYTES_PER_GB,
    ),
    time=Converter(_parse_timestamp, to_glue=_convert_timestamp, from_glue=lambda values: to_timestamp(values[0])),
    duration=Converter(_parse_text, to_glue=_convert_duration, from_glue=lambda values: f"PT{values[0]}S"),
    vos=Converter(_parse_text_list, to_glue=_convert_vos_to_rules, from_glue=_convert_rules_to_vos),
)
"""The converter for each `type` in realizations/wlcg/mapping.toml."""
