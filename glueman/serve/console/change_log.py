"""A bounded log of what recent refreshes changed. It stores short strings, and no reference to entities."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from glueman.model.classes import CLASSES, Field
from glueman.model.values import Value
from glueman.serve.console.formatting import format_exact_value, format_value, truncate_text
from glueman.snapshot.difference import Difference
from glueman.snapshot.snapshot import Snapshot

IGNORED_ATTRIBUTES = ("CreationTime",)
"""These change with every run, and would hide the other changes."""
MAX_REFRESHES = 50
MAX_CHANGES_PER_KIND = 50
_MAX_CHARACTERS_PER_REFRESH = 2**15
_MAX_VALUES_PER_ATTRIBUTE = 5
_KIND_ORDER = ("removed", "added", "changed")


class AttributeChange(NamedTuple):
    name: str
    removed_values: str
    added_values: str


class EntityChange(NamedTuple):
    kind: str
    class_name: str
    id: str
    attributes: tuple[AttributeChange, ...]


class Refresh(NamedTuple):
    number: int
    timestamp: float
    providers: tuple[str, ...]
    counts: Mapping[str, int]
    """The number of changes of each kind, including those that `changes` omits."""
    changes: tuple[EntityChange, ...]


class ChangeLog(NamedTuple):
    """The latest refreshes that changed an entity, newest first."""

    recent: tuple[Refresh, ...] = ()
    additions_and_removals: tuple[Refresh, ...] = ()
    """Stored separately, so that constantly changing counters do not evict the removal of a queue."""

    def find_refresh(self, number: int) -> Refresh | None:
        refreshes = self.recent + self.additions_and_removals
        return next((refresh for refresh in refreshes if refresh.number == number), None)

    def add_refresh(
        self, differences: Iterable[Difference], before: Snapshot, after: Snapshot, timestamp: float
    ) -> ChangeLog:
        """Return a log that starts with `differences`, or this log if there are none."""
        counts = Counter[str]()
        listed_differences = []
        for difference in differences:
            counts[difference.change] += 1
            if counts[difference.change] <= MAX_CHANGES_PER_KIND:
                listed_differences.append(difference)
        if not counts:
            return self

        listed_differences.sort(key=lambda difference: _KIND_ORDER.index(difference.change))
        refresh = Refresh(
            number=self.recent[0].number + 1 if self.recent else 1,
            timestamp=timestamp,
            providers=_find_changed_providers(before, after),
            counts=counts,
            changes=_limit_total_length(map(_describe_difference, listed_differences)),
        )
        additions_and_removals = self.additions_and_removals
        if counts["added"] or counts["removed"]:
            additions_and_removals = (refresh, *additions_and_removals)[:MAX_REFRESHES]
        return ChangeLog((refresh, *self.recent)[:MAX_REFRESHES], additions_and_removals)


def redact_differences(differences: Iterable[Difference]) -> Iterator[Difference]:
    """Yield `differences` without private classes and fields. A change of private fields alone is omitted."""
    for difference in differences:
        cls = CLASSES[difference.class_name]
        if cls.is_private:
            continue
        public_attributes = {
            name: values
            for name, values in difference.attributes.items()
            if not (name in cls.fields and cls.fields[name].is_private)
        }
        if public_attributes or not difference.attributes:
            yield difference._replace(attributes=public_attributes)


def _find_changed_providers(before: Snapshot, after: Snapshot) -> tuple[str, ...]:
    """Return the providers of the sources that were added or removed, have new output, failed or recovered."""

    def get_source_versions(snapshot: Snapshot) -> set[tuple[str, int, bool]]:
        return {(data.provider, id(data.live_fragments), data.is_failing) for data in snapshot.sources}

    changed_versions = get_source_versions(before) ^ get_source_versions(after)
    return tuple(sorted({provider for provider, *_ in changed_versions if provider}))


def _describe_difference(difference: Difference) -> EntityChange:
    fields = CLASSES[difference.class_name].fields
    attributes = tuple(
        _describe_attribute(name, fields.get(name), old_values, new_values)
        for name, (old_values, new_values) in difference.attributes.items()
    )
    return EntityChange(difference.change, difference.class_name, difference.id, attributes)


def _describe_attribute(
    name: str, field: Field | None, old_values: Iterable[Value], new_values: Iterable[Value]
) -> AttributeChange:
    old_counts = Counter(old_values)
    new_counts = Counter(new_values)
    removed_values = old_counts - new_counts
    added_values = new_counts - old_counts
    removed_text = _join_values(removed_values, field, format_value)
    added_text = _join_values(added_values, field, format_value)
    # Rounding must not hide the change.
    if removed_text == added_text:
        removed_text = _join_values(removed_values, field, format_exact_value)
        added_text = _join_values(added_values, field, format_exact_value)
    return AttributeChange(truncate_text(name), removed_text, added_text)


def _join_values(values: Iterable[Value], field: Field | None, formatter: Callable[[Value, Field | None], str]) -> str:
    texts = [formatter(value, field) for value in islice(values, _MAX_VALUES_PER_ATTRIBUTE + 1)]
    if len(texts) > _MAX_VALUES_PER_ATTRIBUTE:
        texts[-1] = "…"
    return ", ".join(texts)


def _limit_total_length(changes: Iterable[EntityChange]) -> tuple[EntityChange, ...]:
    """Return the `changes` that fit in `_MAX_CHARACTERS_PER_REFRESH`, skipping any that is too long."""
    accepted_changes = []
    remaining_length = _MAX_CHARACTERS_PER_REFRESH
    for change in changes:
        length = len(change.id) + sum(len(text) for attribute in change.attributes for text in attribute)
        if length <= remaining_length:
            accepted_changes.append(change)
            remaining_length -= length
    return tuple(accepted_changes)
