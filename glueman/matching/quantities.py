"""Parse the durations, sizes and counts of xRSL. Each parser raises ValueError with a hint for the user."""

import re
from itertools import pairwise

from glueman.model.data import load_package_toml

_XRSL_TABLES = load_package_toml("matching", "xrsl.toml")
_BYTES_BY_UNIT = frozendict(_XRSL_TABLES["size_units"])
_DURATION_UNITS = _XRSL_TABLES["duration_units"]
_SECONDS_BY_UNIT = frozendict({name: unit["seconds"] for unit in _DURATION_UNITS for name in unit["names"]})
_NEXT_SHORTER_UNIT_SECONDS = frozendict(pairwise(unit["seconds"] for unit in _DURATION_UNITS))

# Three decimal places are rejected, because the point could then be a thousands separator.
_NUMBER_PATTERN = r"(?>[0-9]{1,18}(?:\.[0-9]{1,2})?)(?![0-9])"
_NUMBER_AND_UNIT_PATTERN = rf"({_NUMBER_PATTERN})\s*+([a-z]*+)"
_ISO_DURATION = re.compile(r"p((?:[0-9]+[wd])*)(?:t((?:[0-9.]+[hms])+))?")
_DURATION = re.compile(rf"(?:{_NUMBER_AND_UNIT_PATTERN}(?:(?<=[a-z]),)?\s*+(?:and\s++)?){{1,5}}")
_DURATION_HINT = 'expected minutes, or units as in "1 day, 12 hours" or "PT90M"'


def parse_duration(text: str) -> float:
    """Return the duration `text` in seconds.

    A first number without a unit is in minutes. After a unit, it is in the next shorter unit, as in `1h30`.
    """
    text = text.lower()
    iso_match = _ISO_DURATION.fullmatch(text)
    if iso_match:
        text = "".join(iso_match.groups(default=""))
    if not _DURATION.fullmatch(text):
        raise ValueError(_DURATION_HINT)

    total_seconds = 0.0
    implied_unit_seconds = _SECONDS_BY_UNIT["m"]
    for number, unit in re.findall(_NUMBER_AND_UNIT_PATTERN, text):
        unit_seconds = _SECONDS_BY_UNIT.get(unit) if unit else implied_unit_seconds
        if not unit_seconds:
            raise ValueError(_DURATION_HINT)
        total_seconds += float(number) * unit_seconds
        implied_unit_seconds = _NEXT_SHORTER_UNIT_SECONDS.get(unit_seconds) if unit else None
    return total_seconds


def parse_size(text: str) -> float:
    """Return the size `text` in bytes. A number without a unit is in megabytes."""
    match = re.fullmatch(_NUMBER_AND_UNIT_PATTERN, text.lower())
    if not match or match[2] not in _BYTES_BY_UNIT:
        raise ValueError('expected megabytes, or a unit as in "2 GB"')
    number, unit = match.groups()
    return float(round(float(number) * _BYTES_BY_UNIT[unit]))


def parse_memory(text: str) -> float:
    """Return the memory size `text` in bytes. ARC passes a number without a unit to the batch system as MiB."""
    return parse_size(f"{text} MiB" if text[-1].isdigit() else text)


def parse_count(text: str) -> float:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}(\.00?)?", text):
        raise ValueError("expected an integer of 1 or more")
    return float(text)
