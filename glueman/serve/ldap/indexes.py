"""Attribute indexes, which map each value, as normalized by its matching rule, to the entries that have it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

from glueman.formats.ldif.schema import get_attribute_types
from glueman.ldap.mapping import FIELDS
from glueman.ldap.matching_rules import MATCHING_RULES, MatchingRule
from glueman.model.classes import GlueClass
from glueman.serve.ldap.entries import OBJECT_CLASS, OPERATIONAL_ATTRIBUTES, Entry, get_entry_class, make_values_getter
from glueman.snapshot.snapshot import Snapshot

type EntrySet = Collection[Entry]
"""An ordered set with a fast membership test: a short tuple, or the keys of a dict."""
type EntriesByClass = dict[GlueClass | None, list[Entry]]

_MAX_TUPLE_LENGTH = 8


class _JoinedValues(NamedTuple):
    text: str
    """The concatenation of `values`."""
    values: list[str]
    offsets: list[int]
    """Where each value starts in `text`, followed by the length of `text`."""


class Index:
    """The immutable index of the attribute `name`."""

    def __init__(self, name: str, by_value: dict[Any, EntrySet], entries: EntrySet) -> None:
        self.name = name
        self.by_value = by_value
        self.entries = entries
        """The entries that have the attribute. Empty for objectClass, which every entry has."""

    @classmethod
    def build(cls, snapshot: Snapshot, name: str, entries: EntriesByClass) -> Index:
        return cls(name, {}, ()).apply_changes(snapshot, {}, snapshot, entries)

    def apply_changes(self, before: Snapshot, removed: EntriesByClass, after: Snapshot, added: EntriesByClass) -> Index:
        """Return an index without the `removed` entries of `before`, and with the `added` entries of `after`."""
        removed_by_value = _group_by_value(before, self.name, removed)
        added_by_value = _group_by_value(after, self.name, added)
        if not removed_by_value and not added_by_value:
            return self

        by_value = dict(self.by_value)
        for value in removed_by_value | added_by_value:
            entries = _patch_set(
                by_value.pop(value, ()), removed_by_value.get(value, ()), added_by_value.get(value, ())
            )
            if entries:
                by_value[value] = entries
        if self.name == OBJECT_CLASS:
            return Index(self.name, by_value, ())
        entries = _patch_set(self.entries, chain(*removed_by_value.values()), list(chain(*added_by_value.values())))
        return Index(self.name, by_value, entries)

    def iter_substring_candidates(self, substring: str) -> Iterator[str]:
        """Yield every value that contains `substring`, and possibly values in which a match only starts."""
        # Searching one long string is faster than searching many short ones.
        text, values, offsets = self._joined_values
        next_index = 0
        while next_index < len(values):
            position = text.find(substring, offsets[next_index])
            if position < 0:
                return
            next_index = bisect_right(offsets, position, next_index + 1, len(values))
            yield values[next_index - 1]

    @cached_property
    def _joined_values(self) -> _JoinedValues:
        values = list(self.by_value)
        return _JoinedValues("".join(values), values, [0, *accumulate(map(len, values))])


def get_matching_rule(name: str) -> MatchingRule:
    """Return the matching rule of the attribute `name`. An attribute that is in no schema ignores case."""
    attribute_type = get_attribute_types().get(name.lower())
    return attribute_type.rule if attribute_type else MATCHING_RULES["text"]


def group_by_class(entries: Iterable[Entry]) -> EntriesByClass:
    """Group `entries`, so that indexing can skip the classes that lack an attribute."""
    entries_by_class: EntriesByClass = defaultdict(list)
    for entry in entries:
        entries_by_class[get_entry_class(entry)].append(entry)
    return entries_by_class


def _group_by_value(snapshot: Snapshot, name: str, entries_by_class: EntriesByClass) -> dict[Any, list[Entry]]:
    """Group the entries by their normalized values of the attribute `name`, skipping values of invalid syntax."""
    get_values = make_values_getter(snapshot, name)
    normalize = get_matching_rule(name).normalize
    field = FIELDS.get(name)
    entries_by_value: dict[Any, list[Entry]] = defaultdict(list)
    for cls, entries in entries_by_class.items():
        if cls and name == OBJECT_CLASS:
            # All entries of a GLUE class have the same object classes.
            for text in get_values(entries[0]):
                entries_by_value[normalize(text)] += entries
        elif not cls or name in OPERATIONAL_ATTRIBUTES or (field and field.owner in cls.lineage):
            for entry in entries:
                for text in get_values(entry):
                    try:
                        value = normalize(text)
                    except ValueError:
                        continue
                    entries_by_value[value].append(entry)
    return entries_by_value


def _patch_set(entries: EntrySet, removed: Iterable[Entry], added: Collection[Entry]) -> EntrySet:
    """Return a copy of `entries` without `removed` and with `added`. A small set is a tuple, to save memory."""
    if entries:
        result = entries.copy() if isinstance(entries, dict) else dict.fromkeys(entries)
        for entry in removed:
            result.pop(entry, None)
        result.update(dict.fromkeys(added))
    else:
        result = dict.fromkeys(added)
    return result if len(result) > _MAX_TUPLE_LENGTH else tuple(result)
