"""The filter tree into which conditions, CIM queries and BES queries are parsed, and its evaluation on a snapshot.

`select_entities` asks the tree for candidate IDs, which come from indexes, and for a predicate, which decides. The
predicates run once per entity, so they are closures over values that are looked up in advance.
"""

import math
import operator
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, override

from glueman.model.classes import ENTITY, ENTITY_CLASSES, Field, GlueClass, Link
from glueman.model.entity import Entity
from glueman.model.errors import QueryTimeoutError
from glueman.model.values import Value, is_placeholder
from glueman.snapshot.snapshot import Snapshot

type Predicate = Callable[[Entity], bool]

ORDERING_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CLASS_INDEXES = frozendict({cls: index for index, cls in enumerate(ENTITY_CLASSES)})
_INTEGER = re.compile(r"(?a)\s*+[+-]?\d{1,300}+\s*+")
_REAL = re.compile(r"(?a)\s*+[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?\s*+")
_SMALL_CANDIDATE_COUNT = 100
"""With fewer candidates than this, testing them is cheaper than consulting, and perhaps building, another index."""


@dataclass(frozen=True)
class ExtensionKey:
    """Used in place of a field, to refer to the values of the extensions with `key`."""

    key: str


@dataclass(frozen=True)
class NumbersIn:
    """Used in place of a field, to refer to those text values of `field` that are numbers, converted to numbers."""

    field: Field | ExtensionKey


type Operand = Field | ExtensionKey | NumbersIn


class Hop(NamedTuple):
    """Follows `link` to entities of the class `target`."""

    link: Link
    target: GlueClass


type Route = tuple[Hop, ...]


class Step(NamedTuple):
    """One step of a path, to entities of the class `target`.

    Its meaning depends on the class of the entity. For example, AdminDomain is one hop from a service, and two from
    a share. If a class has several routes, all are followed.
    """

    routes_by_class: frozendict[GlueClass, tuple[Route, ...]]
    target: GlueClass


def parse_number(text: str) -> int | float | None:
    """Return the finite decimal number that `text` spells, or None."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if not _REAL.fullmatch(text):
        return None
    number = float(text)
    return number if math.isfinite(number) else None


def make_values_getter(snapshot: Snapshot, field: Operand) -> Callable[[Entity], Sequence[Any]]:
    """Return a function that gets an entity's values of `field`. It has none if its class lacks the field."""
    if isinstance(field, NumbersIn):
        get_texts = make_values_getter(snapshot, field.field)
        return lambda entity: [number for number in map(parse_number, get_texts(entity)) if number is not None]
    if isinstance(field, ExtensionKey):
        return lambda entity: [extension.value for extension in entity.extensions if extension.key == field.key]
    owner = field.owner
    if isinstance(field, Link):
        return lambda entity: snapshot.get_link_ids(entity, field) if owner in entity.cls.lineage else ()
    name = field.name
    return lambda entity: entity.values.get(name, ()) if owner in entity.cls.lineage else ()


def make_step_getter(snapshot: Snapshot, step: Step) -> Callable[[Entity], list[Entity]]:
    """Return a function that gets the published entities to which `step` leads from an entity."""

    def follow_route(start: Entity, route: Route) -> list[Entity]:
        entities = [start]
        for link, target_class in route:
            entities = [
                target
                for entity in entities
                for target_id in snapshot.get_link_ids(entity, link)
                if (target := snapshot.get(target_class, target_id))
            ]
        return entities

    routes_by_class = step.routes_by_class
    return lambda entity: [*follow_route(entity, route) for route in routes_by_class.get(entity.cls, ())]


def matches_substrings(substrings: tuple[str, ...], text: str) -> bool:
    """Return whether `text` matches the pattern that has a wildcard between every two of `substrings`."""
    start = len(substrings[0])
    end = len(text) - len(substrings[-1])
    if start > end or not text.startswith(substrings[0]) or not text.endswith(substrings[-1]):
        return False
    for substring in substrings[1:-1]:
        index = text.find(substring, start, end)
        if index < 0:
            return False
        start = index + len(substring)
    return True


def check_deadline(deadline: float) -> bool:
    """Raise `QueryTimeoutError` if the monotonic clock has reached `deadline`. Return True, for use in conditions."""
    if time.monotonic() >= deadline:
        raise QueryTimeoutError
    return True


class Filter:
    """A node of the filter tree."""

    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        """Return a function that tests whether an entity of `snapshot` matches."""
        raise NotImplementedError

    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        """Return a superset of the matching IDs in the top class `top`, or None if no index applies."""
        return None

    def get_required_equalities(self) -> Sequence[Equals]:
        """Return equalities that hold for every matching entity."""
        return ()


@dataclass(frozen=True)
class Equals(Filter):
    """Matches if any value of `field` equals `value`."""

    field: Operand
    value: Value

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_values = make_values_getter(snapshot, self.field)
        value = self.value
        return lambda entity: value in get_values(entity)

    @override
    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        field = self.field
        if not isinstance(field, Field):
            return None
        if field.name == "ID":
            return (str(self.value),)
        if isinstance(field, Link) and not field.is_stored and field.reverse:
            link_owner = snapshot.get_link_owner(field.target.top, str(self.value))
            return snapshot.get_link_ids(link_owner, field.reverse) if link_owner else ()
        return snapshot.get_index(top, field.name).get(self.value, ())

    @override
    def get_required_equalities(self) -> Sequence[Equals]:
        return (self,)


@dataclass(frozen=True)
class Comparison(Filter):
    """Matches if any value of `field` is in the relation `ordering` to `value`. A placeholder never is."""

    field: Operand
    ordering: str
    """A key of `ORDERING_OPERATORS`."""
    value: Value

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_values = make_values_getter(snapshot, self.field)
        compare = ORDERING_OPERATORS[self.ordering]
        bound = self.value
        return lambda entity: any(compare(value, bound) and not is_placeholder(value) for value in get_values(entity))


@dataclass(frozen=True)
class Like(Filter):
    """Matches if any value of `field` matches a wildcard pattern."""

    field: Field | ExtensionKey
    substrings: tuple[str, ...]
    """The literal text before, between and after the wildcards."""

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_values = make_values_getter(snapshot, self.field)
        substrings = self.substrings
        return lambda entity: any(matches_substrings(substrings, str(value)) for value in get_values(entity))


@dataclass(frozen=True)
class AnyLinked(Filter):
    """Matches if `step` leads to an entity that matches `inner`."""

    step: Step
    inner: Filter

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        get_targets = make_step_getter(snapshot, self.step)
        # Without the cache, a path that follows a link back and forth would take exponential time.
        predicate = cache(self.inner.build_predicate(snapshot))
        return lambda entity: any(map(predicate, get_targets(entity)))

    @override
    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        target_ids = self.inner.find_candidate_ids(snapshot, self.step.target.top)
        if target_ids is None:
            return None
        routes = {*routes for cls, routes in self.step.routes_by_class.items() if cls.top is top}
        return {*_find_route_starts(snapshot, route, target_ids) for route in routes}


def _find_route_starts(snapshot: Snapshot, route: Route, end_ids: Collection[str]) -> Collection[str]:
    """Return a superset of the IDs from which `route` leads to one of `end_ids`."""
    ids = end_ids
    for link, _ in reversed(route):
        ids = {*(Equals(link, target_id).find_candidate_ids(snapshot, link.owner.top) or ()) for target_id in ids}
    return ids


@dataclass(frozen=True)
class TimeLimited(Filter):
    """Matches like `inner`, but raises `QueryTimeoutError` once the monotonic clock has reached `deadline`."""

    inner: Filter
    deadline: float

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        predicate = self.inner.build_predicate(snapshot)
        deadline = self.deadline
        return lambda entity: check_deadline(deadline) and predicate(entity)

    @override
    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        check_deadline(self.deadline)
        return self.inner.find_candidate_ids(snapshot, top)

    @override
    def get_required_equalities(self) -> Sequence[Equals]:
        return self.inner.get_required_equalities()


@dataclass(frozen=True)
class Not(Filter):
    inner: Filter

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        predicate = self.inner.build_predicate(snapshot)
        return lambda entity: not predicate(entity)


@dataclass(frozen=True)
class AllOf(Filter):
    terms: tuple[Filter, ...]

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        predicates = [term.build_predicate(snapshot) for term in self.terms]
        if len(predicates) == 1:
            return predicates[0]
        return lambda entity: all(predicate(entity) for predicate in predicates)

    @override
    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        if len(self.terms) == 1:
            return self.terms[0].find_candidate_ids(snapshot, top)
        best_ids = None
        # Equalities come first, because each costs only one lookup.
        for term in sorted(self.terms, key=lambda term: not isinstance(term, Equals)):
            ids = term.find_candidate_ids(snapshot, top)
            if ids is not None and (best_ids is None or len(ids) < len(best_ids)):
                best_ids = ids
                if len(ids) < _SMALL_CANDIDATE_COUNT:
                    break
        return best_ids

    @override
    def get_required_equalities(self) -> Sequence[Equals]:
        return [*term.get_required_equalities() for term in self.terms]


@dataclass(frozen=True)
class AnyOf(Filter):
    terms: tuple[Filter, ...]

    @override
    def build_predicate(self, snapshot: Snapshot) -> Predicate:
        """Index each term by its rarest required equality, because clients send thousands of alternatives.

        An entity is then tested only against the terms that require one of its values, and those that require none.
        """
        equalities_per_term = [term.get_required_equalities() for term in self.terms]
        equality_counts = Counter([*equalities for equalities in equalities_per_term])
        indexed_predicates: dict[Operand, dict[Value, list[Predicate]]] = {}
        other_predicates: list[Predicate] = []
        for term, equalities in zip(self.terms, equalities_per_term):
            predicate = term.build_predicate(snapshot)
            if equalities:
                rarest = min(equalities, key=equality_counts.__getitem__)
                indexed_predicates.setdefault(rarest.field, {}).setdefault(rarest.value, []).append(predicate)
            else:
                other_predicates.append(predicate)
        lookups = [(make_values_getter(snapshot, field), by_value) for field, by_value in indexed_predicates.items()]

        def matches_any_term(entity: Entity) -> bool:
            for get_values, predicates_by_value in lookups:
                for value in get_values(entity):
                    for predicate in predicates_by_value.get(value, ()):
                        if predicate(entity):
                            return True
            return any(predicate(entity) for predicate in other_predicates)

        return matches_any_term

    @override
    def find_candidate_ids(self, snapshot: Snapshot, top: GlueClass) -> Collection[str] | None:
        all_ids: set[str] = set()
        for term in self.terms:
            ids = term.find_candidate_ids(snapshot, top)
            if ids is None:
                return None
            all_ids.update(ids)
        return all_ids


def select_entities(snapshot: Snapshot, cls: GlueClass, condition: Filter) -> list[Entity]:
    """Return the published entities of `cls` and its subclasses that match `condition`, sorted by class and ID."""
    predicate = condition.build_predicate(snapshot)
    # An index covers one top class, and Entity is the base class of all of them.
    candidate_ids = None if cls is ENTITY else condition.find_candidate_ids(snapshot, cls.top)
    if candidate_ids is None:
        return list(filter(predicate, snapshot.list_entities(cls)))
    matches = [entity for entity_id in candidate_ids if (entity := snapshot.get(cls, entity_id)) and predicate(entity)]
    if len(matches) > 1:
        matches.sort(key=lambda entity: (_CLASS_INDEXES[entity.cls], entity.id))
    return matches
