"""The profile's rules on attribute values. Each is evaluated once per distinct value in an `EntityGroup`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any

from glueman.checks.egi.conditions import ALWAYS, CONDITION_BUILDERS, Condition, RelatedValues, RuleTable
from glueman.checks.egi.groups import EntityGroup
from glueman.checks.egi.profile import PROFILE, get_allowed_values
from glueman.checks.egi.violations import Violation
from glueman.model.classes import CLASSES, Attribute, GlueClass
from glueman.model.entity import Entity
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.model.values import TYPES

_MAX_VALUES_IN_MESSAGE = 8
_get_first = itemgetter(0)

type _Row = tuple[tuple[Any, ...], ...]
"""One entity's values of the checked attribute, followed by its values of each related attribute."""


class Rule:
    """One rule from `checks` in the profile. profile.schema.json documents the keys of `table`."""

    def __init__(self, table: RuleTable, hint: str) -> None:
        self.code: str = table["code"]
        self.hint = hint
        self.condition = _build_condition(table)

        # `of` is either CLASS.ATTRIBUTE or the name of a type.
        class_name, _, self._target_name = table["of"].rpartition(".")
        self._cls = CLASSES[class_name] if class_name else None
        self._type = self._cls.attributes[self._target_name].type if self._cls else TYPES[self._target_name]

        self._absent_name: str | None = table.get("without")
        self._preconditions: Mapping[str, list[str]] = table.get("when", {})

        # A rule with a `key` checks only the part of each OtherInfo value that the pattern captures.
        self._key: str | None = table.get("key")
        self._key_pattern: re.Pattern[str] | None = None
        if self._key:
            self._key_pattern = re.compile(PROFILE["other_info"].get(self._key, f"{self._key}=(.*)"), re.DOTALL)

        phrases = [self.condition.description] if self.condition.description else []
        if self._absent_name:
            phrases.append(f"set without {self._absent_name}")
        self._description = " and ".join(phrases)

    def __str__(self) -> str:
        subject = f"{self._cls.name}.{self._target_name}" if self._cls else f"A value of type {self._target_name}"
        clauses = [f"{self._append_key(subject)} is {self._description}"]
        clauses += [f"where {name} is {' or '.join(values)}" for name, values in self._preconditions.items()]
        return ", ".join(clauses)

    def _append_key(self, subject: str) -> str:
        return f"{subject} {self._key}" if self._key else subject

    def applies_to(self, cls: GlueClass, attribute: Attribute) -> bool:
        if self._cls:
            return attribute.name == self._target_name and cls.is_a(self._cls)
        return attribute.type is self._type

    def check(self, group: EntityGroup, name: str, now: float) -> Iterator[Violation]:
        """Yield the violations of this rule by the attribute `name` in `group`, at the Unix time `now`."""
        if self._absent_name in group.input_names:
            return
        all_related_names = (*self.condition.related_names, *self._preconditions)
        # If the value of a related attribute was dropped, the result of the rule is unknown.
        if not group.names_with_values.issuperset(group.input_names.intersection(all_related_names)):
            return
        related_names = [related_name for related_name in all_related_names if related_name in group.names_with_values]

        for (values, *related_cells), entities in self._find_candidates(group, name, related_names, now).items():
            related = dict(zip(related_names, map(_get_first, related_cells)))
            if any(related.get(other_name) not in expected for other_name, expected in self._preconditions.items()):
                continue
            checked_values, full_texts = self._extract_checked_values(values)
            for value in self.condition.find_matches(checked_values, related, now):
                format_message = partial(self._format_message, name, value, related)
                yield Violation(self.code, format_message, name, entities, full_texts.get(value, value))

    def _find_candidates(
        self, group: EntityGroup, name: str, related_names: list[str], now: float
    ) -> dict[_Row, list[Entity]]:
        """Return the entities of `group` that may violate this rule, grouped by the values that determine the result.

        Most rules have no violations, so that case must be fast: `zip`, `map` and `dict.fromkeys` run no Python code
        per entity.
        """
        find_matches = self.condition.find_matches
        if self.condition.is_per_value:
            checked_values, _ = self._extract_checked_values([*group.get_distinct_values(name)])
            if not find_matches(checked_values, {}, now):
                return {}
        rows = list(zip(*map(group.get_column, (name, *related_names))))
        candidates: dict[_Row, list[Entity]] = {
            row: []
            for row in dict.fromkeys(rows)
            if self._key_pattern or find_matches(row[0], dict(zip(related_names, map(_get_first, row[1:]))), now)
        }
        if candidates:
            for row, entity in zip(rows, group.entities):
                if row in candidates:
                    candidates[row].append(entity)
        return candidates

    def _extract_checked_values(self, values: Sequence[Any]) -> tuple[Sequence[Any], dict[Any, str]]:
        """Return the values to pass to the condition, and a mapping from each extracted part to its full text."""
        if not self._key_pattern:
            return values, {}
        matches = [match for match in map(self._key_pattern.fullmatch, values) if match]
        return [match[1] for match in matches], {match[1]: match[0] for match in matches}

    def _format_message(self, name: str, value: Any, related: RelatedValues) -> str:
        shown_value = quote_excerpt(value) if isinstance(value, str) else value
        cause = f"{self._append_key(name)} is {shown_value}"
        if not self.condition.is_description_redundant:
            cause += f", {self._description}"
        if self.condition.related_names:
            terms = (str(related.get(related_name, 0)) for related_name in self.condition.related_names)
            cause += f" ({' + '.join(terms)})"
        if not self.condition.list_name:
            return f"{cause}; {self.hint}"

        allowed_values = get_allowed_values(self.condition.list_name)
        if len(allowed_values) == 1:
            return f"{cause}; expected {allowed_values[0]}"
        if len(allowed_values) <= _MAX_VALUES_IN_MESSAGE:
            return f"{cause}; expected one of {', '.join(allowed_values)}"
        default_suffix = f"; {self.hint} (`glueman explain {self.code}` shows the list)"
        return cause + format_suggestion(value, allowed_values, default_suffix)


def _build_condition(table: RuleTable) -> Condition:
    for key, argument in table.items():
        if key in CONDITION_BUILDERS:
            return CONDITION_BUILDERS[key](argument, table)
    return ALWAYS


RULES = [Rule(table, check["hint"]) for check in PROFILE["checks"] for table in check["rules"]]


@cache
def _find_rules(cls: GlueClass, attribute_name: str) -> list[Rule]:
    return [rule for rule in RULES if rule.applies_to(cls, cls.attributes[attribute_name])]


def check_rules(group: EntityGroup, now: float) -> Iterator[Violation]:
    """Yield the violations of all rules by the entities of `group`, at the Unix time `now`."""
    for name in group.cls.attributes:
        if name in group.names_with_values:
            for rule in _find_rules(group.cls, name):
                yield from rule.check(group, name, now)
