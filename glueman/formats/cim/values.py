"""The text form of CIM values. MOF and CIM-XML share it, and each adds its own quoting."""

from collections.abc import Callable, Mapping
from typing import Any

type ValueFormatter = Callable[[Any], str]

UNDEFINED = ("undefined",)
"""The values of an undefined GLUE boolean, which CIM can represent only as NULL."""


def _format_real(number: float) -> str:
    """Format `number` with a decimal point, even if it has an exponent: 1e-07 becomes 1.0e-07."""
    mantissa, separator, exponent = repr(float(number)).partition("e")
    if "." not in mantissa:
        mantissa += ".0"
    return f"{mantissa}{separator}{exponent}"


def _format_datetime(utc_time: str) -> str:
    """Convert `utc_time` from 2027-01-01T12:30:00Z to 20270101123000.000000+000."""
    return utc_time.replace("-", "").replace(":", "").replace("T", "").replace("Z", ".000000+000")


_FORMATTERS: Mapping[str, ValueFormatter] = frozendict(
    {"boolean": str.upper, "real32": _format_real, "datetime": _format_datetime}
)


def get_value_formatter(cim_type: str) -> ValueFormatter:
    """Return the function that converts a value of `cim_type` to unquoted, unescaped text."""
    return _FORMATTERS.get(cim_type, str)
