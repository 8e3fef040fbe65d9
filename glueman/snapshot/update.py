"""The change from one snapshot to a later one, as the builder passes it to its subscribers."""

from collections.abc import Iterator, Mapping
from itertools import compress
from operator import is_not
from typing import NamedTuple

from glueman.model.classes import TOP_CLASSES, GlueClass
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import EntityKey, Snapshot


class SnapshotUpdate(NamedTuple):
    """Lets a subscriber process only what changed. Keeping an update keeps `before` in memory."""

    generation: int
    """The number of `after` in the builder's sequence, from 1. It is 0 if no builder made this update."""
    before: Snapshot
    after: Snapshot
    changed_keys: frozenset[EntityKey]
    """Every other key has the same published, withheld and referenced objects in both snapshots."""

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> SnapshotUpdate:
        """Return an update that ends at `snapshot` and has no history. A subscriber calls `rebase` on it."""
        return cls(0, snapshot, snapshot, frozenset())

    def rebase(self, before: Snapshot) -> SnapshotUpdate:
        """Return the update from `before`, a subscriber's last snapshot. If it missed one, this is a full diff."""
        if before is self.before:
            return self
        return SnapshotUpdate(self.generation, before, self.after, find_changed_keys(before, self.after))

    def merge(self, later: SnapshotUpdate) -> SnapshotUpdate:
        """Return one update that covers this one and `later`, for a subscriber that skips snapshots."""
        later = later.rebase(self.after)
        return SnapshotUpdate(later.generation, self.before, later.after, self.changed_keys | later.changed_keys)

    def get_affected_ids(self) -> dict[GlueClass, set[str]]:
        """Return, by top class, the changed IDs and those whose links to an unpublished entity changed."""
        ids: dict[GlueClass, set[str]] = {top: set() for top in TOP_CLASSES}
        for top, entity_id in self.changed_keys:
            ids[top].add(entity_id)
        for entity in self._iter_changed_references():
            for name, link in entity.cls.stored_links.items():
                ids[link.target.top].update(entity.values.get(name, ()))
        return ids

    def _iter_changed_references(self) -> Iterator[Entity]:
        for snapshot in self.before, self.after:
            for top, table in snapshot.referenced.items():
                yield from (entity for entity_id, entity in table.items() if (top, entity_id) in self.changed_keys)


def find_changed_keys(before: Snapshot, after: Snapshot) -> frozenset[EntityKey]:
    """Compare every entity of two snapshots by object identity, and return the keys that differ."""
    table_pairs = (
        (before.published, after.published),
        (before.withheld, after.withheld),
        (before.referenced, after.referenced),
    )
    return frozenset(
        (top, entity_id)
        for old_tables, new_tables in table_pairs
        for top in TOP_CLASSES
        for entity_id in _find_changed_ids(old_tables[top], new_tables[top])
    )


def _find_changed_ids(before: Mapping[str, Entity], after: Mapping[str, Entity]) -> list[str]:
    if before is after:
        return []
    # `compress` and `map` run no Python code for the unchanged entities, which are most.
    added_or_replaced = compress(after, map(is_not, map(before.get, after), after.values()))
    return [*added_or_replaced, *(before.keys() - after.keys())]
