"""Lazy evaluation of a query, so that the cost of a page of results does not grow with the size of the class.

`CompiledQuery.run` filters and sorts every entity of a class before it returns the first. The browser page needs only
the first rows, so `LazyListing` yields the same entities in the same order, and does no work beyond the last row read:

- Without a sort key, it reads the IDs of each class in order from the `SearchIndex`, and tests one entity at a time.
- With one sort key, it sorts the distinct values in the snapshot's attribute index, and yields the entities of one
  value at a time. The classes are merged by value, and the entities without a value come last.
- A rare condition would still scan most of a class to fill a page. So if an index narrows a condition to few
  candidates, only those are tested.

Any other sort, such as by several keys, an extension or a link's ID, falls back to `find_all_matches`.
"""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from glueman.model.classes import ENTITY, Attribute, Field, GlueClass
from glueman.model.entity import Entity
from glueman.model.values import is_placeholder
from glueman.serve.console.search_index import SearchIndexes, contains_words, get_search_text
from glueman.snapshot.filters import (
    ORDERING_OPERATORS,
    AnyLinked,
    Comparison,
    Equals,
    Filter,
    Like,
    TimeLimited,
    check_deadline,
    matches_substrings,
)
from glueman.snapshot.paths import AttributePath
from glueman.snapshot.query import CompiledQuery
from glueman.snapshot.snapshot import Snapshot

type _SortKey = tuple[bool, Any]
"""Whether a value is text, and the value. One attribute name may have a different type in each class."""

_CANDIDATE_LIMIT = 2000
"""An index lookup that gives this many IDs is abandoned for a scan."""
_MIN_SAMPLE_MATCHES = 3


def find_all_matches(query: CompiledQuery, snapshot: Snapshot, words: Sequence[str]) -> list[Entity]:
    """Return the results of `query` whose ID or Name contains all of `words`."""
    entities, _ = query.run(snapshot)
    if not words:
        return entities
    return [entity for entity in entities if contains_words(get_search_text(entity), words)]


class LazyListing:
    """An iterable of the same entities as `find_all_matches`, in the same order."""

    def __init__(self, query: CompiledQuery, snapshot: Snapshot, indexes: SearchIndexes, words: Sequence[str]) -> None:
        self._query = query
        self._snapshot = snapshot
        self._indexes = indexes
        self._words = words
        # The indexes include the private classes, whose tables are empty in a public view.
        self._classes = [cls for cls in query.cls.concrete_classes if cls in indexes and snapshot.published[cls.top]]
        self._predicate = query.condition.build_predicate(snapshot)
        self.unfiltered_count = sum(indexes[cls].size for cls in self._classes)
        """The number of entities before the conditions and `words` are applied."""

    def __iter__(self) -> Iterator[Entity]:
        order = self._query.sort_fields
        if not order:
            return chain.from_iterable(map(self._iter_by_id, self._classes))
        path, is_descending = order[0]
        if len(order) == 1 and self._can_sort_by_index(path):
            return self._iter_sorted(path, is_descending)
        return iter(find_all_matches(self._query, self._snapshot, self._words))

    def _can_sort_by_index(self, path: AttributePath) -> bool:
        if not isinstance(path.fields[0], Attribute):
            return False
        # Across a link, the path must resolve to one attribute, starting from one top class.
        return not path.steps or (len(path.fields) == 1 and self._query.cls is not ENTITY)

    def _iter_sorted(self, path: AttributePath, is_descending: bool) -> Iterator[Entity]:
        runs = (
            self._iter_by_value(cls, path, is_descending)
            for cls in self._classes
            if path.steps or path.name in cls.attributes
        )
        with_value = map(itemgetter(1), heapq.merge(*runs, key=itemgetter(0), reverse=is_descending))
        get_values = path.make_getter(self._snapshot)
        without_value = (
            entity
            for cls in self._classes
            for entity in self._iter_by_id(cls)
            if all(map(is_placeholder, get_values(entity)))
        )
        return chain(with_value, without_value)

    def _iter_matches(self, cls: GlueClass, ids: Iterable[str]) -> Iterator[Entity]:
        """Yield the entities of exactly `cls` that have one of `ids` and satisfy the conditions."""
        deadline = self._query.deadline
        for entity in map(self._snapshot.published[cls.top].get, ids):
            if entity and entity.cls is cls and (not deadline or check_deadline(deadline)) and self._predicate(entity):
                yield entity

    def _iter_by_id(self, cls: GlueClass) -> Iterator[Entity]:
        """Return an iterator over the results in `cls`, sorted by ID."""
        candidate_ids = self._find_candidate_ids(cls)
        if candidate_ids is None:
            return self._iter_matches(cls, self._indexes[cls].iter_ids(self._words))
        matches = self._iter_matches(cls, sorted(candidate_ids))
        return (entity for entity in matches if contains_words(get_search_text(entity), self._words))

    def _iter_by_value(
        self, cls: GlueClass, path: AttributePath, is_descending: bool
    ) -> Iterator[tuple[_SortKey, Entity]]:
        """Yield the results in `cls` that have a value at `path`, sorted by it.

        An entity with several values is yielded once, for the value that sorts first.
        """
        candidate_ids = self._find_candidate_ids(cls)
        if self._words:
            search_ids = self._indexes[cls].iter_ids(self._words)
            candidate_ids = set(search_ids) if candidate_ids is None else candidate_ids.intersection(search_ids)
        if candidate_ids is not None and not candidate_ids:
            return

        get_values = path.make_getter(self._snapshot)
        seen_entities = set()
        for value, ids in self._iter_ids_by_value(cls, path, is_descending):
            if candidate_ids is not None:
                # `filter` runs no Python code for the rejected IDs.
                ids = filter(candidate_ids.__contains__, ids)
            for entity in self._iter_matches(cls, ids):
                if entity in seen_entities or is_placeholder(value):
                    continue
                # Across a link, `ids` may include entities that do not have the value.
                if not path.steps or value in get_values(entity):
                    seen_entities.add(entity)
                    yield (isinstance(value, str), value), entity

    def _iter_ids_by_value(
        self, cls: GlueClass, path: AttributePath, is_descending: bool
    ) -> Iterator[tuple[Any, Iterable[str]]]:
        """Return the values at `path` in order, each with a sorted superset of the IDs that have it."""
        if path.name == "ID":
            search_index = self._indexes[cls]
            ids = search_index.iter_ids_reversed() if is_descending else search_index.iter_ids()
            return ((entity_id, (entity_id,)) for entity_id in ids)

        snapshot = self._snapshot
        attribute = path.fields[0] if path.steps else cls.attributes[path.name]
        assert isinstance(attribute, Attribute)
        top = path.steps[-1].target.top if path.steps else cls.top
        all_values = snapshot.published[top] if attribute.name == "ID" else snapshot.get_index(top, attribute.name)
        is_text = not attribute.type.is_number
        values = sorted((value for value in all_values if isinstance(value, str) == is_text), reverse=is_descending)
        if not path.steps:
            return zip(values, map(snapshot.get_index(top, attribute.name).__getitem__, values))

        def find_linking_ids(value: Any) -> list[str]:
            term: Filter = Equals(attribute, value)
            for step in reversed(path.steps):
                term = AnyLinked(step, self._apply_deadline(term))
            return sorted(term.find_candidate_ids(snapshot, cls.top) or ())

        return zip(values, map(find_linking_ids, values))

    def _apply_deadline(self, term: Filter) -> Filter:
        deadline = self._query.deadline
        return TimeLimited(term, deadline) if deadline else term

    def _find_candidate_ids(self, cls: GlueClass) -> set[str] | None:
        """Return a small superset of the IDs in `cls` that satisfy the conditions, or None if no index gives one."""
        terms = [term.inner if isinstance(term, TimeLimited) else term for term in self._query.condition.terms]
        # If matches are common, a scan fills a page sooner than the links to all of them can be followed.
        if any(isinstance(term, AnyLinked) for term in terms) and self._has_many_matches(cls):
            return None
        for term in terms:
            ids = self._find_term_ids(term, cls)
            if ids is not None:
                first_ids = list(islice(ids, _CANDIDATE_LIMIT))
                if len(first_ids) < _CANDIDATE_LIMIT:
                    return set(first_ids)
        return None

    def _has_many_matches(self, cls: GlueClass) -> bool:
        sample_matches = list(self._iter_matches(cls, self._indexes[cls].sample_ids()))
        return len(sample_matches) >= _MIN_SAMPLE_MATCHES

    def _find_term_ids(self, term: Filter, cls: GlueClass) -> Iterable[str] | None:
        """Return a superset of the IDs in `cls` that satisfy `term`, or None if no index applies."""
        if isinstance(term, Comparison | Like) and isinstance(term.field, Attribute):
            return self._scan_attribute_index(term, term.field, cls)
        if isinstance(term, Equals) and isinstance(term.field, Field) and not cls.is_a(term.field.owner):
            return ()
        return self._apply_deadline(term).find_candidate_ids(self._snapshot, cls.top)

    def _scan_attribute_index(
        self, term: Comparison | Like, attribute: Attribute, cls: GlueClass
    ) -> Iterable[str] | None:
        """Test `term` on the distinct values of `attribute`, which are far fewer than the entities."""
        if not cls.is_a(attribute.owner):
            return ()
        if attribute.name == "ID":
            if isinstance(term, Like):
                return self._indexes[cls].iter_ids([substring.casefold() for substring in term.substrings])
            return None
        index = self._snapshot.get_index(cls.top, attribute.name)
        return chain.from_iterable(map(index.__getitem__, _filter_values(term, index)))


def _filter_values(term: Comparison | Like, values: Collection[Any]) -> Iterator[Any]:
    if isinstance(term, Like):
        return (value for value in values if matches_substrings(term.substrings, str(value)))
    compare = ORDERING_OPERATORS[term.ordering]
    bound = term.value
    is_text = isinstance(bound, str)
    return (value for value in values if isinstance(value, str) == is_text and compare(value, bound))
