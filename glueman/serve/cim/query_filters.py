"""SQL's three-valued logic, and the filters that WQL and CQL need in addition to `glueman.snapshot.filters`."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, override

from glueman.formats.cim.values import UNDEFINED
from glueman.model.classes import Field, GlueClass
from glueman.model.values import is_placeholder
from glueman.snapshot.filters import (
    ORDERING_OPERATORS,
    AllOf,
    AnyOf,
    Filter,
    Not,
    NumbersIn,
    Predicate,
    TimeLimited,
    make_values_getter,
)
from glueman.snapshot.snapshot import Snapshot

OPERATORS = frozendict({"=": operator.eq, **ORDERING_OPERATORS})
MATCH_ALL = AllOf(())
MATCH_NONE = AnyOf(())


class Condition(NamedTuple):
    """A three-valued condition. For an instance that matches neither filter, it is unknown, and so is its negation."""

    is_true: Filter
    is_false: Filter

    def negate(self) -> Condition:
        return Condition(self.is_false, self.is_true)


UNKNOWN = Condition(MATCH_NONE, MATCH_NONE)


def build_condition(is_true: Filter, *operands_known: Filter) -> Condition:
    """Build a condition that is false where `is_true` does not match and all of `operands_known` do."""
    return Condition(is_true, AllOf((*operands_known, Not(is_true))))


def build_conjunction(terms: Sequence[Condition], deadline: float) -> Condition:
    if len(terms) == 1:
        return terms[0]
    # Each term checks the deadline, because thousands of terms can be slow even for a single instance.
    true_filters = tuple(TimeLimited(term.is_true, deadline) for term in terms)
    false_filters = tuple(TimeLimited(term.is_false, deadline) for term in terms)
    return Condition(AllOf(true_filters), AnyOf(false_filters))


def build_disjunction(terms: Sequence[Condition], deadline: float) -> Condition:
    # De Morgan's law also holds in three-valued logic.
    return build_conjunction([term.negate() for term in terms], deadline).negate()


@dataclass(frozen=True)
class HasValue(Filter):
    """Matches if `field` is not NULL."""

    field: Field | NumbersIn
    ignore_placeholders: bool = False
    """Whether a placeholder counts as NULL, as it does in ordering comparisons."""

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_values = make_values_getter(snapshot, self.field)
        if isinstance(self.field, Field) and self.field.type.is_boolean:
            return lambda entity: get_values(entity) not in ((), UNDEFINED)
        if self.ignore_placeholders:
            return lambda entity: not all(map(is_placeholder, get_values(entity)))
        return lambda entity: bool(get_values(entity))


@dataclass(frozen=True)
class IsA(Filter):
    """Matches the instances of `cls` and its subclasses."""

    cls: GlueClass

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        return lambda entity: entity.cls.is_a(self.cls)


@dataclass(frozen=True)
class FieldComparison(Filter):
    """Compares two single-valued properties of the same instance. `symbol` is a key of `OPERATORS`."""

    left: Field
    symbol: str
    right: Field

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_left = make_values_getter(snapshot, self.left)
        get_right = make_values_getter(snapshot, self.right)
        compare = OPERATORS[self.symbol]
        return lambda entity: any(map(compare, get_left(entity), get_right(entity)))


@dataclass(frozen=True)
class ReferenceMatches(Filter):
    """Matches an association instance if the instance that it references as `role_name` matches `inner`."""

    role_name: str
    inner: Filter

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        predicate = self.inner.build_predicate(snapshot)
        return lambda entity: any(map(predicate, entity.values.get(self.role_name, ())))
