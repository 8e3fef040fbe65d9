"""Derive the next directory from the previous one, touching only the entries that a snapshot update may have changed.

Theory of operation
-------------------

Searches may still be reading the previous directory, so its tables are copied shallowly, and the copies are patched.
An unchanged entry is shared between the two, with its timestamps and its cached encodings. The update:

1. gets the removed and added nodes from `diff_tree`, and collects the candidates for each affected DN. Several nodes
   can have one DN, for example when two sources supply the same GLUE 1.3 entry;
2. serves the first candidate for each DN, and records the others as shadowed. If that candidate has the same
   attributes as the existing entry, the entry is retained;
3. adds a stub for each missing ancestor of a new entry;
4. removes the entries that have no candidate left, children first. One that still has children becomes a stub, and a
   stub is removed with its last child;
5. patches the lists of children, and the indexes that the previous directory had built.

The first directory, and one whose layout has changed, is an update of an empty directory.

Example
-------

A service with one share is withheld, because its Type has become invalid. Step 1 leaves the service's DN without a
candidate. The share is still below it, so step 4 replaces the entry by a stub. When a later update removes the share,
step 4 removes the stub too.
"""

import time
from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial

from glueman.formats.ldif.tree import Node, create_node
from glueman.formats.ldif.tree_diff import diff_tree, get_layout_key
from glueman.ldap.dn import ROOT, normalize_dn
from glueman.ldap.mapping import get_foreign_keys
from glueman.model.classes import ENTITY_CLASSES, GlueClass
from glueman.model.entity import Entity, EntityFragment, ForeignEntry
from glueman.serve.ldap.directory import ChangeCounts, Directory
from glueman.serve.ldap.entries import Entry
from glueman.serve.ldap.indexes import Index, group_by_class
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate


def format_generalized_time(timestamp: float) -> str:
    return time.strftime("%Y%m%d%H%M%SZ", time.gmtime(timestamp))


def update_directory(previous: Directory | None, update: SnapshotUpdate, level: str, now: float) -> Directory:
    """Return the directory for `update.after`. The entries that are new or modified get the timestamp `now`.

    `previous` can still be searched, but not updated again, because the entries that it shares get new nodes.
    """
    if previous is None or get_layout_key(previous.snapshot, previous.level) != get_layout_key(update.after, level):
        previous = Directory(Snapshot(), level)
    return _DirectoryUpdater(previous, update.rebase(previous.snapshot), format_generalized_time(now)).build_directory()


class _DirectoryUpdater:
    """The working state of one update."""

    def __init__(self, previous: Directory, update: SnapshotUpdate, timestamp: str) -> None:
        self._previous = previous
        self._update = update
        self._timestamp = timestamp
        self._entries = dict(previous.entries)
        self._shadowed = dict(previous.shadowed)
        self._candidates: dict[str, list[Node]] = {}
        """By key, for the affected DNs only."""
        self._added_keys: dict[str, list[str]] = defaultdict(list)
        """By parent DN, which is normalized later, once instead of once per child."""
        self._deleted_keys: dict[str, set[str]] = defaultdict(set)
        """By parent key."""
        self._old_entries: list[Entry] = []
        """The deleted entries, and the old versions of the modified ones."""
        self._new_entries: list[Entry] = []
        """The added entries, and the new versions of the modified ones."""

    def build_directory(self) -> Directory:
        self._collect_candidates()
        vacant_keys = self._select_candidates()
        self._add_missing_ancestors()
        self._remove_entries(vacant_keys)

        directory = Directory(self._update.after, self._previous.level)
        directory.entries = self._entries
        directory.shadowed = self._shadowed
        directory.children = self._patch_children()
        directory.indexes = self._patch_indexes()
        directory.change_counts = self._count_changes()
        still_unencoded = [entry for entry in self._previous.unencoded_entries if self._entries.get(entry.key) is entry]
        directory.unencoded_entries = still_unencoded + self._new_entries
        return directory

    def _collect_candidates(self) -> None:
        removed_nodes, added_nodes = diff_tree(self._update, self._previous.level)
        for node in removed_nodes:
            candidates = self._get_candidates(normalize_dn(node.dn))
            index = next(index for index, candidate in enumerate(candidates) if candidate.content == node.content)
            del candidates[index]
        for node in added_nodes:
            key = normalize_dn(node.dn)
            entry = self._entries.get(key)
            if entry and entry.node.dn == node.dn:
                # The tables refer to the existing DN string, so an equal copy would only waste memory.
                node = Node(entry.node.dn, node.content, node.location)
            self._get_candidates(key).append(node)

    def _get_candidates(self, key: str) -> list[Node]:
        """Return the mutable list of candidates for `key`, which starts with those of the previous directory."""
        candidates = self._candidates.get(key)
        if candidates is None:
            candidates = []
            entry = self._entries.get(key)
            if entry:
                key = entry.key  # Share the existing string.
                if entry.node.content:
                    candidates = [entry.node, *self._shadowed.pop(key, ())]
            self._candidates[key] = candidates
        return candidates

    def _select_candidates(self) -> list[str]:
        """Serve the first candidate for each affected DN. Return the keys of the entries that have no candidate."""
        source_ranks = {data.source: rank for rank, data in enumerate(self._update.after.sources)}
        get_precedence = partial(_get_precedence, source_ranks)
        vacant_keys = []
        for key, candidates in self._candidates.items():
            if len(candidates) > 1:
                candidates.sort(key=get_precedence)
                self._shadowed[key] = candidates[1:]
            if candidates:
                self._set_entry(key, candidates[0])
            elif key in self._entries:
                vacant_keys.append(key)
        return vacant_keys

    def _set_entry(self, key: str, node: Node) -> None:
        old_entry = self._entries.get(key)
        if old_entry is None:
            new_entry = Entry(key, node, self._timestamp, self._timestamp)
            self._added_keys[node.location.parent_dn].append(key)
        elif self._is_unchanged(old_entry, node):
            old_entry.node = node  # So that the previous data of the source can be freed.
            return
        else:
            new_entry = Entry(old_entry.key, node, old_entry.create_timestamp, self._timestamp)
            self._old_entries.append(old_entry)
        self._entries[key] = new_entry
        self._new_entries.append(new_entry)

    def _is_unchanged(self, entry: Entry, node: Node) -> bool:
        """Return whether `node` has the same DN and attributes as `entry` had in the previous directory."""
        if entry.node.dn != node.dn:
            return False
        old = entry.node.content
        new = node.content
        # The fast path, for entries whose attributes do not depend on other entities.
        if isinstance(old, EntityFragment) and isinstance(new, EntityFragment) and _stores_all_foreign_keys(new.cls):
            return old.cls is new.cls and old.cells == new.cells and old.keys == new.keys and old.values == new.values
        old_attributes = entry.list_user_attributes(self._previous.snapshot)
        return old_attributes == Entry("", node, "", "").list_user_attributes(self._update.after)

    def _add_missing_ancestors(self) -> None:
        for dn in [ROOT, *self._added_keys]:
            while dn and normalize_dn(dn) not in self._entries:
                stub = create_node(dn)
                self._set_entry(normalize_dn(dn), stub)
                dn = stub.location.parent_dn

    def _remove_entries(self, keys: list[str]) -> None:
        """Remove the entries at `keys`, and stubs that become leaves. An entry with children becomes a stub."""
        keys_with_new_children = set(map(normalize_dn, self._added_keys))
        # A child's key is longer than its parent's, so children are popped first.
        stack = sorted(keys, key=len)
        while stack:
            key = stack.pop()
            entry = self._entries.get(key)
            if not entry:
                continue
            has_old_children = len(self._previous.children.get(key, ())) > len(self._deleted_keys.get(key, ()))
            if has_old_children or key in keys_with_new_children or key == ROOT:
                if entry.node.content:
                    self._set_entry(key, create_node(entry.node.dn))
                continue
            self._old_entries.append(self._entries.pop(key))
            parent_key = normalize_dn(entry.node.location.parent_dn)
            self._deleted_keys[parent_key].add(key)
            if parent_key and not self._entries[parent_key].node.content:
                stack.append(parent_key)

    def _patch_children(self) -> dict[str, Collection[str]]:
        children = dict(self._previous.children)
        for parent_key, deleted_keys in self._deleted_keys.items():
            remaining_keys = [key for key in children.pop(parent_key) if key not in deleted_keys]
            if remaining_keys:
                children[parent_key] = remaining_keys
        for parent_dn, added_keys in self._added_keys.items():
            parent_key = normalize_dn(parent_dn)
            children[parent_key] = sorted([*children.get(parent_key, ()), *added_keys])
        return children

    def _patch_indexes(self) -> dict[str, Index]:
        # Copied, because a search in another thread may add an index.
        indexes = list(self._previous.indexes.items())
        if not indexes:
            return {}
        removed = group_by_class(self._old_entries)
        added = group_by_class(self._new_entries)
        before = self._previous.snapshot
        return {name: index.apply_changes(before, removed, self._update.after, added) for name, index in indexes}

    def _count_changes(self) -> ChangeCounts:
        added_count = sum(map(len, self._added_keys.values()))
        deleted_count = sum(map(len, self._deleted_keys.values()))
        return ChangeCounts(added_count, len(self._new_entries) - added_count, deleted_count)


@cache
def _stores_all_foreign_keys(cls: GlueClass) -> bool:
    return all(foreign_key.is_stored for foreign_key in get_foreign_keys(cls))


def _get_precedence(source_ranks: dict[str, int], node: Node) -> tuple[object, ...]:
    """Return the sort key of `node` among the candidates for its DN.

    As in LDIF output: entities by class and ID, then extensions, then foreign entries by source and line.
    """
    content = node.content
    if isinstance(content, Entity):
        return 0, ENTITY_CLASSES.index(content.cls), content.id
    if isinstance(content, ForeignEntry):
        return 2, source_ranks[content.source], content.line
    return 1, node.location.parent_id
