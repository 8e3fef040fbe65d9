"""Parse numbers, durations and sizes as batch systems print them.

An unset or unlimited value gives None. So does an invalid one, with a warning.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from .diagnostics import add_warning

MIB = 2**20
_UNSET_VALUES = frozenset({"", "-", "unlimited", "infinite", "infinity", "none", "n/a", "undefined"})
_DURATION = re.compile(r"(?:(\d+)-)?(?:(?:(\d*):)?(\d*):)?(\d+)(?:\.\d*)?")
_DURATION_UNITS_SECONDS = (86400, 3600, 60, 1)
_SIZE = re.compile(r"(\d+(?:\.\d*)?) ?([kmgtp]?)([bw]?)", re.IGNORECASE)
_WORD_BYTES = 8
_INTEGER = re.compile(r"(\d+)(?:\.0*)?")
_INDEX_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::(\d+))?)?")


def _match_groups(pattern: re.Pattern[str], text: str | None, expected: str) -> tuple[str, ...] | None:
    """Return the groups of `pattern` in `text`. `expected` describes a valid value in the warning."""
    if text is None or text.lower() in _UNSET_VALUES:
        return None
    match = pattern.fullmatch(text)
    if not match:
        add_warning(f"ignored {text!r:.40}, which is not {expected}")
        return None
    return match.groups("")


def parse_integer(text: str | None) -> int | None:
    groups = _match_groups(_INTEGER, text, "a non-negative integer")
    return int(groups[0]) if groups else None


@lru_cache(1024)
def parse_duration(text: str | None) -> int | None:
    """Return the seconds in `text`, which has the format `[days-][[hours:]minutes:]seconds`."""
    groups = _match_groups(_DURATION, text, "a duration")
    if not groups:
        return None
    return sum(int(count or 0) * unit for count, unit in zip(groups, _DURATION_UNITS_SECONDS))


def parse_size(text: str | None, default_unit: int = 1, lowercase_base: int = 1024) -> int | None:
    """Return the bytes in `text`, such as `512`, `4G`, `2gb` or `100kw` (words).

    `default_unit` applies to a bare number. `lowercase_base` is the base of lowercase prefixes.
    """
    groups = _match_groups(_SIZE, text, "a size")
    if not groups:
        return None
    number, prefix, suffix = groups
    unit = default_unit
    if prefix or suffix:
        unit = _WORD_BYTES if suffix.lower() == "w" else 1
    if prefix:
        base = lowercase_base if prefix.islower() else 1024
        unit *= base ** ("kmgtp".index(prefix.lower()) + 1)
    return int(float(number) * unit)


def count_indexes(text: str) -> int:
    """Return the number of indexes in a list of ranges such as `1,4-10:2`, or raise `ValueError`."""
    count = 0
    for item in text.split(","):
        match = _INDEX_RANGE.fullmatch(item.strip())
        if not match:
            raise ValueError(f"{text!r:.40} is not a list of indexes")
        first, last, step = match.groups()
        count += len(range(int(first), int(last or first) + 1, int(step or 1)))
    return count


def get_lowest_limit(*limits: int | None) -> int | None:
    """Return the minimum of the `limits` that are not None, or None if all are."""
    return min((limit for limit in limits if limit is not None), default=None)


def get_highest_limit(limits: Iterable[int | None]) -> int | None:
    """Return the maximum of `limits`, or None if one of them is None."""
    values = list(limits)
    return None if None in values else max((value for value in values if value is not None), default=None)


def parse_version(version: str | None) -> tuple[int, ...]:
    """Return the major and minor numbers of `version`, as far as it has them."""
    return tuple(map(int, re.findall(r"\d+", version or "")[:2]))
