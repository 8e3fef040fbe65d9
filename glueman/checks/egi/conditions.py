"""The conditions that a rule in schema/profiles/egi.toml can use. A value that meets a condition violates the rule."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from glueman.checks.egi.profile import PROFILE, is_allowed_value
from glueman.model.values import PLACEHOLDER_INTEGERS, TYPES, InvalidValueError, needs_base64

type RelatedValues = Mapping[str, Any]
"""Maps the names of the other attributes that a rule reads to their values. Absent attributes are omitted."""
type RuleTable = Mapping[str, Any]

_SECONDS_PER_UNIT = frozendict({"seconds": 1, "days": 86400})


class Condition(NamedTuple):
    description: str
    """A phrase that completes a sentence such as "MaxWallTime is"."""
    find_matches: Callable[[Sequence[Any], RelatedValues, float], Sequence[Any]]
    """Takes an attribute's values, the related values and the Unix time. Returns those that meet the condition."""
    related_names: tuple[str, ...] = ()
    """The other attributes that `find_matches` reads."""
    is_description_redundant: bool = False
    """True if `description` adds nothing to a message that quotes the value."""
    list_name: str | None = None
    """The list of allowed values that the condition uses."""
    is_per_value: bool = False
    """True if the result for a value depends on nothing but that value."""


def _build_per_value_condition(description: str, predicate: Callable[[Any], bool]) -> Condition:
    return Condition(description, lambda values, _related, _now: [*filter(predicate, values)], is_per_value=True)


def _parse_timestamp(iso_time: str) -> float:
    return datetime.fromisoformat(iso_time).timestamp()


def _parse_number(text: str) -> float:
    """Return the number in `text`, or NaN if `text` is not a number."""
    try:
        return float(TYPES["Real32"].parse(text.strip()))
    except InvalidValueError:
        return math.nan


def _build_comparison(relation: str, compare: Callable[[Any, Any], bool], limit: Any, rule: RuleTable) -> Condition:
    """Compare a value with `limit`, a number or the name of another attribute. A placeholder never matches."""
    if not isinstance(limit, str):
        return _build_per_value_condition(
            f"{relation} {limit}", lambda value: compare(value, limit) and value not in PLACEHOLDER_INTEGERS
        )
    factor = rule.get("times", 1)

    def find_matches(values: Sequence[Any], related: RelatedValues, _now: float) -> Sequence[Any]:
        is_comparable = limit in related and PLACEHOLDER_INTEGERS.isdisjoint((*values, related[limit]))
        return values if is_comparable and compare(values[0], related[limit] * factor) else ()

    description = f"{relation} {factor} times {limit}" if factor > 1 else f"{relation} {limit}"
    return Condition(description, find_matches, (limit,))


def _build_time_offset(sign: int, direction: str, duration: str, _rule: RuleTable) -> Condition:
    """Match times more than `duration`, such as "7 days", after now (`sign` is 1) or before now (`sign` is -1)."""
    count, unit = duration.split()
    max_offset_seconds = int(count) * _SECONDS_PER_UNIT[unit]

    def find_matches(values: Sequence[str], _related: RelatedValues, now: float) -> list[str]:
        return [value for value in values if (_parse_timestamp(value) - now) * sign > max_offset_seconds]

    return Condition(f"more than {duration} {direction}" if max_offset_seconds else direction, find_matches)


def _build_expired(options: Mapping[str, Any], _rule: RuleTable) -> Condition:
    """Match a duration that has elapsed since the time in the attribute `options["since"]`."""
    start_name = options["since"]
    effective_seconds = {int(seconds): replacement for seconds, replacement in options["counted_as"].items()}

    def find_matches(values: Sequence[int], related: RelatedValues, now: float) -> Sequence[int]:
        validity_seconds = effective_seconds.get(values[0], values[0])
        is_expired = start_name in related and _parse_timestamp(related[start_name]) + validity_seconds < now
        return values if is_expired else ()

    return Condition(f"less than the time since {start_name}", find_matches, (start_name,))


def _build_differs_from(sum_name: str, _rule: RuleTable) -> Condition:
    """Match a total that is not close to the sum of its parts, as `sum_name` in the table `sums` defines them."""
    definition = PROFILE["sums"][sum_name]
    percent = definition["percent"]
    slack = definition.get("slack", 0)
    may_equal_total = definition.get("may_equal_total")

    def find_matches(values: Sequence[int], parts: RelatedValues, _now: float) -> Sequence[int]:
        total = values[0]
        parts_sum = sum(parts.values())
        if parts.get(may_equal_total) == total:
            parts_sum -= total
        exceeds_tolerance = (abs(parts_sum - total) - slack) * 100 > total * percent
        return values if exceeds_tolerance and PLACEHOLDER_INTEGERS.isdisjoint((total, *parts.values())) else ()

    tolerance = f"{percent}% + {slack}" if slack else f"{percent}%"
    part_names = tuple(definition["parts"])
    return Condition(f"more than {tolerance} away from {' + '.join(part_names)}", find_matches, part_names)


def _build_value_match(values: list[Any], _rule: RuleTable) -> Condition:
    condition = _build_per_value_condition(" or ".join(map(str, values)), values.__contains__)
    return condition._replace(is_description_redundant=True)


def _build_unlisted(list_name: str, _rule: RuleTable) -> Condition:
    description = f"not in the {list_name} list"
    condition = _build_per_value_condition(description, lambda text: not is_allowed_value(list_name, text))
    return condition._replace(list_name=list_name)


def _build_bad_url(scheme_list_name: str, _rule: RuleTable) -> Condition:
    def is_bad_url(text: str) -> bool:
        try:
            url = urlsplit(text)
        except ValueError:
            return True
        host = url.hostname or ""
        # A host with a colon is an IPv6 address.
        return not (is_allowed_value(scheme_list_name, url.scheme) and ("." in host or ":" in host))

    description = "not a URL with a listed scheme and a fully qualified host name"
    return _build_per_value_condition(description, is_bad_url)._replace(list_name=scheme_list_name)


def _build_outside(bounds: list[float], _rule: RuleTable) -> Condition:
    minimum, maximum = bounds
    description = f"not a number from {minimum} to {maximum}"
    return _build_per_value_condition(description, lambda text: not minimum <= _parse_number(text) <= maximum)


def _build_total_above(limit: float, _rule: RuleTable) -> Condition:
    def find_matches(texts: Sequence[str], _related: RelatedValues, _now: float) -> list[str]:
        terms = [text for text in texts if not math.isnan(_parse_number(text))]
        # Decimal fractions that add up to exactly `limit` may exceed it in binary floating point.
        total = round(sum(map(_parse_number, terms)), 6)
        return [" + ".join(terms)] if total > limit else []

    return Condition(f"above {limit} in total", find_matches)


def _build_starts_with(prefix: str, _rule: RuleTable) -> Condition:
    return _build_per_value_condition(f'text that starts with "{prefix}"', lambda text: text.startswith(prefix))


def _build_contains(substring: str, _rule: RuleTable) -> Condition:
    return _build_per_value_condition(f'text that contains "{substring}"', lambda text: substring in text)


def _build_lacks(substring: str, _rule: RuleTable) -> Condition:
    return _build_per_value_condition(f'text that does not contain "{substring}"', lambda text: substring not in text)


def _find_duplicates(values: Sequence[Any], _related: RelatedValues, _now: float) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]


def _find_second_distinct_value(values: Sequence[Any], _related: RelatedValues, _now: float) -> list[Any]:
    return list(dict.fromkeys(values))[1:2]


_EMPTY = _build_per_value_condition("empty", lambda text: not text.strip())._replace(is_description_redundant=True)
_BASE64 = _build_per_value_condition("written as base64 in LDIF", needs_base64)
_REPEATED = Condition("specified more than once", _find_duplicates)
_SEVERAL = Condition("one of several values", _find_second_distinct_value)

ALWAYS = Condition("", lambda values, _related, _now: values)
"""The condition of a rule that has only `without`."""

CONDITION_BUILDERS: frozendict[str, Callable[[Any, RuleTable], Condition]] = frozendict(
    above=partial(_build_comparison, "above", operator.gt),
    at_least=partial(_build_comparison, "at least", operator.ge),
    below=partial(_build_comparison, "below", operator.lt),
    at_most=partial(_build_comparison, "at most", operator.le),
    # Canonical times are in UTC and have a fixed length, so they can be compared as strings.
    after=partial(_build_comparison, "after", operator.gt),
    ahead=partial(_build_time_offset, 1, "in the future"),
    ago=partial(_build_time_offset, -1, "in the past"),
    expired=_build_expired,
    differs_from=_build_differs_from,
    one_of=_build_value_match,
    unlisted=_build_unlisted,
    bad_url=_build_bad_url,
    outside=_build_outside,
    total_above=_build_total_above,
    starts_with=_build_starts_with,
    contains=_build_contains,
    lacks=_build_lacks,
    empty=lambda _argument, _rule: _EMPTY,
    base64=lambda _argument, _rule: _BASE64,
    repeated=lambda _argument, _rule: _REPEATED,
    several=lambda _argument, _rule: _SEVERAL,
)
"""Maps a key in a rule's table to a function that builds the condition from that key's value and the table."""
