"""The nodes of a parsed search filter, each of which selects a subset of a set of entries."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain, filterfalse
from operator import attrgetter
from typing import override

from glueman.serve.ldap.entries import Entry
from glueman.serve.ldap.indexes import EntrySet
from glueman.snapshot.filters import check_deadline

_UNBOUNDED = sys.maxsize
_get_max_matches = attrgetter("max_matches")


class Term:
    """A filter, or a part of one. This base class matches every entry."""

    max_matches = _UNBOUNDED
    """An upper bound on the number of matching entries."""

    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        """Return the `candidates` that match. None means all entries, and is valid only if `max_matches` is bounded."""
        assert candidates is not None
        return candidates


class SetTerm(Term):
    """Matches a known set of entries, usually the result of an index lookup."""

    def __init__(self, entries: EntrySet) -> None:
        self._entries = entries
        self.max_matches = len(entries)

    @override
    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        if candidates is None:
            return self._entries
        # Iterate over the smaller set, at C speed.
        if len(self._entries) < len(candidates):
            return dict.fromkeys(filter(candidates.__contains__, self._entries))
        return dict.fromkeys(filter(self._entries.__contains__, candidates))


class AndTerm(Term):
    """Applies the most selective of `terms` first."""

    def __init__(self, terms: list[Term]) -> None:
        self._terms = sorted(terms, key=_get_max_matches)
        self.max_matches = self._terms[0].max_matches

    @override
    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        for term in self._terms:
            candidates = term.select_entries(candidates)
        return candidates or ()


class OrTerm(Term):
    def __init__(self, terms: list[Term], deadline: float) -> None:
        self._terms = terms
        self._deadline = deadline
        self.max_matches = min(sum(map(_get_max_matches, terms)), _UNBOUNDED)

    @override
    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        return dict.fromkeys(chain.from_iterable(self._iter_selections(candidates)))

    def _iter_selections(self, candidates: EntrySet | None) -> Iterator[EntrySet]:
        for term in self._terms:
            check_deadline(self._deadline)
            yield term.select_entries(candidates)


class NotTerm(Term):
    def __init__(self, term: Term, deadline: float) -> None:
        self._term = term
        self._deadline = deadline

    @override
    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        assert candidates is not None
        check_deadline(self._deadline)
        excluded = self._term.select_entries(candidates)
        return dict.fromkeys(filterfalse(excluded.__contains__, candidates)) if excluded else candidates


class PredicateTerm(Term):
    """Tests each candidate with `predicate`, for assertions that no index can answer."""

    def __init__(self, predicate: Callable[[Entry], bool], deadline: float) -> None:
        self._predicate = predicate
        self._deadline = deadline

    @override
    def select_entries(self, candidates: EntrySet | None) -> EntrySet:
        matches: dict[Entry, None] = {}
        for entry in candidates or ():
            check_deadline(self._deadline)
            if self._predicate(entry):
                matches[entry] = None
        return matches


MATCH_ALL = Term()
MATCH_NONE = SetTerm(())
