"""Human-readable text for values, such as "2 d" for 172800 s and "1.5 TB" for 1500 GB. Most are template filters."""

import time

from glueman.model.classes import Field
from glueman.model.errors import escape_unprintable
from glueman.model.values import Value, is_placeholder

_TIME_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_UNIT_SCALES = frozendict(
    {
        "MB": ("MB", "GB", "TB", "PB", "EB"),
        "GB": ("GB", "TB", "PB", "EB"),
        "MHz": ("MHz", "GHz"),
        "Mb/s": ("Mb/s", "Gb/s", "Tb/s"),
    }
)
"""For each unit of the model, that unit and its multiples."""
_SCALE_THRESHOLD = 999.5
"""The smallest amount that rounds to four digits."""


def truncate_text(value: object, max_length: int = 200) -> str:
    """Return `value` cut to `max_length` characters, with invisible and bidirectional control characters escaped."""
    text = str(value)
    if len(text) <= max_length:
        return escape_unprintable(text)
    return f"{escape_unprintable(text[:max_length])}…"


def escape_lines(text: str) -> str:
    """Escape the unprintable characters in `text`, but keep its line breaks and expand its tabs."""
    return "\n".join(map(escape_unprintable, text.expandtabs().split("\n")))


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` followed by its noun. `plural` defaults to `singular` with an "s"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def format_duration(seconds: float) -> str:
    """Return `seconds` in at most two adjacent units, such as "1 min 30 s"."""
    if 0 < seconds < 1:
        return f"{max(seconds * 1000, 1):.0f} ms"
    if seconds < 10:
        return f"{max(seconds, 0):.2g} s"
    start = next(index for index, (_, unit_seconds) in enumerate(_TIME_UNITS) if seconds >= unit_seconds)
    terms = []
    remaining_seconds = int(seconds)
    for unit, unit_seconds in _TIME_UNITS[start : start + 2]:
        count, remaining_seconds = divmod(remaining_seconds, unit_seconds)
        if count:
            terms.append(f"{count:,} {unit}")
    return " ".join(terms)


def format_approximate_duration(seconds: float) -> str:
    """Return `seconds` in whole seconds, or in whole minutes from two minutes on."""
    return format_duration(round(seconds) if seconds < 120 else seconds // 60 * 60)


def format_age(timestamp: float) -> str:
    age_seconds = time.time() - timestamp
    return f"{format_approximate_duration(age_seconds)} ago" if age_seconds >= 1 else "just now"


def format_quantity(amount: float, unit: str) -> str:
    """Return `amount` to three significant digits, in a multiple of `unit`. As in GLUE, the factor is 1000."""
    unit, *larger_units = _UNIT_SCALES[unit]
    while larger_units and amount >= _SCALE_THRESHOLD:
        amount /= 1000
        unit = larger_units.pop(0)
    return f"{amount:.3g} {unit}" if amount < _SCALE_THRESHOLD else f"{amount:,.0f} {unit}"


def format_value(value: Value, field: Field | None = None) -> str:
    """Return `value` in a readable multiple of the unit of `field`, or "unknown" for a numeric placeholder."""
    if isinstance(value, str):
        return truncate_text(value)
    if is_placeholder(value):
        return "unknown"
    unit = field.unit if field else None
    if unit == "s":
        return format_duration(value)
    if unit in _UNIT_SCALES:
        return format_quantity(value, unit)
    return f"{value}°" if unit == "degree" else f"{value:,}"


def format_exact_value(value: Value, field: Field | None = None) -> str:
    """Return `value` as it is published, with the unit of `field` if `format_value` would convert it."""
    if field and (field.unit == "s" or field.unit in _UNIT_SCALES) and not is_placeholder(value):
        return f"{value} {field.unit}"
    return truncate_text(value)
