"""Detection of valid values that are probably placeholders or in the wrong unit."""

from glueman.model.classes import Attribute
from glueman.model.values import Value, is_placeholder

_MINUTES_PER_DAY = 1440
_SECONDS_PER_HOUR = 3600


def check_plausibility(attribute: Attribute, value: Value) -> tuple[str, str] | None:
    """Return a finding code and a hint if `value` is implausible for `attribute`, otherwise None."""
    if is_placeholder(value):
        return "placeholder", 'the value is a placeholder for "unknown"'
    is_time_limit = attribute.unit == "s" and attribute.name.startswith(("Max", "Default"))
    # A limit is probably in minutes if that makes it whole days, while in seconds it is not even whole hours.
    if is_time_limit and isinstance(value, int) and value % _MINUTES_PER_DAY == 0 and value % _SECONDS_PER_HOUR != 0:
        return "suspicious-unit", f"the value looks like minutes; if so, convert it to seconds ({value * 60})"
    return None
