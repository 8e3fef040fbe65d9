"""Parse resource quota sets, and find the supplies with which they limit a job.

In each set, only the first rule whose filters match the job applies. `limit users {*} hosts @big to slots=10` gives
each user, because of the braces, 10 slots on all hosts of @big together.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from .._batch.records import parse_records
from .resources import Complexes, Resource, Supply, Value
from .syntax import parse_assignments, parse_names, unfold_lines

_FILTER = re.compile(r"(?:^|\s)(name|users|projects|pes|queues|hosts)\s+(\{.*?\}|(?:[^\s,]+,\s*)*\S+)")
_FORMULA_TERM = re.compile(r"([+-]?)([^+-]+)")


class _Filter(NamedTuple):
    included_patterns: tuple[str, ...] = ()
    excluded_patterns: tuple[str, ...] = ()
    is_expanded: bool = False
    """Whether each matching name has the limit to itself."""

    def matches(self, is_match: Callable[[str], bool]) -> bool:
        is_included = not self.included_patterns or any(map(is_match, self.included_patterns))
        return is_included and not any(map(is_match, self.excluded_patterns))


class QuotaRule(NamedTuple):
    filters: Mapping[str, _Filter]
    limits: Sequence[tuple[Resource, str]]

    def is_expanded(self, kind: str) -> bool:
        return kind in self.filters and self.filters[kind].is_expanded


type QuotaSet = Sequence[QuotaRule]


class QuotaSubject(NamedTuple):
    """A job in a queue instance. Its user and its host are given as the patterns of the rules that match them."""

    user_patterns: Collection[str]
    host_patterns: Collection[str]
    project: str
    parallel_environment: str
    queue_name: str


def _parse_filter(text: str) -> _Filter:
    patterns = parse_names(text.strip("{}"))
    return _Filter(
        tuple(pattern for pattern in patterns if not pattern.startswith("!")),
        tuple(pattern[1:] for pattern in patterns if pattern.startswith("!")),
        is_expanded=text.startswith("{"),
    )


def _parse_rule(complexes: Complexes, text: str) -> QuotaRule:
    match = re.fullmatch(r"(.*\s|)to\s+(\S+=.*)", text)
    if not match:
        raise ValueError(f"{text!r:.60} has no limit; expected FILTERS to RESOURCE=VALUE")
    filters = {kind: _parse_filter(patterns) for kind, patterns in _FILTER.findall(match[1]) if kind != "name"}
    limits = [(complexes.find_resource(name), value) for name, value in parse_assignments(match[2])]
    return QuotaRule(filters, [(resource, value) for resource, value in limits if resource])


def parse_quota_sets(output: str, complexes: Complexes) -> list[QuotaSet]:
    """Return the enabled sets in the `output` of `qconf -srqs`."""
    quota_sets: list[QuotaSet] = []
    for block in re.split(r"(?m)^\{", unfold_lines(output))[1:]:
        if not re.search(r"(?mi)^\s*enabled\s+(false|0)\b", block):
            rule_texts = re.findall(r"(?m)^\s*limit\s+(.*)", block)
            quota_sets.append(parse_records("quota rule", rule_texts, partial(_parse_rule, complexes)))
    return quota_sets


def list_patterns(quota_sets: Sequence[QuotaSet], kind: str) -> set[str]:
    """Return the patterns of all filters of `kind`, such as "users"."""
    filters = [rule.filters[kind] for rules in quota_sets for rule in rules if kind in rule.filters]
    return {*(*item.included_patterns, *item.excluded_patterns) for item in filters}


def _matches_name(name: str, pattern: str) -> bool:
    """A job with no project or parallel environment matches no pattern, not even "*"."""
    return bool(name) and fnmatchcase(name, pattern)


def _evaluate_formula(resource: Resource, formula: str, host_values: Mapping[str, Value]) -> float:
    """Return the value of a limit such as `$num_proc*2-1` on the host that has `host_values`."""
    total = 0.0
    for sign, term in _FORMULA_TERM.findall(formula):
        product = 1.0
        for factor in term.split("*"):
            if factor.startswith("$"):
                value = host_values.get(factor[1:], 0)
                product *= 0 if isinstance(value, str) else value
            else:
                product *= resource._replace(value_type="DOUBLE").parse_amount(factor)
        total += -product if sign == "-" else product
    return total


def list_quota_supplies(
    quota_sets: Sequence[QuotaSet], subject: QuotaSubject, host_values: Mapping[str, Value]
) -> list[Supply]:
    names = {"projects": subject.project, "pes": subject.parallel_environment, "queues": subject.queue_name}
    predicates: dict[str, Callable[[str], bool]] = {
        "users": subject.user_patterns.__contains__,
        "hosts": subject.host_patterns.__contains__,
        **{kind: partial(_matches_name, name) for kind, name in names.items()},
    }
    supplies = []
    for set_index, rules in enumerate(quota_sets):
        for rule_index, rule in enumerate(rules):
            if not all(item.matches(predicates[kind]) for kind, item in rule.filters.items()):
                continue
            scope = [name for kind, name in names.items() if rule.is_expanded(kind)]
            counter = f"quota {set_index} {rule_index} {scope}"
            for resource, text in rule.limits:
                value = _evaluate_formula(resource, text, host_values) if "$" in text else resource.parse_value(text)
                supplies.append(
                    Supply(
                        resource,
                        value,
                        counter if resource.is_consumable else "",
                        is_per_host=rule.is_expanded("hosts"),
                        is_per_user=rule.is_expanded("users"),
                        is_quota=True,
                    )
                )
            break
    return supplies
