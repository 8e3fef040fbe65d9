"""The tree of entries for one snapshot."""

import threading
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from glueman.formats.ldif.schema import HAS_SUBORDINATES
from glueman.formats.ldif.tree import Node
from glueman.ldap.mapping import FIELDS
from glueman.serve.ldap.entries import Entry
from glueman.serve.ldap.indexes import EntriesByClass, EntrySet, Index, group_by_class
from glueman.snapshot.snapshot import Snapshot

_LARGE_SUBTREE_SIZE = 1000


class ChangeCounts(NamedTuple):
    """The numbers of entries that differ from the previous directory."""

    added: int
    modified: int
    deleted: int


_NO_CHANGES = ChangeCounts(0, 0, 0)


class Directory:
    """The entries of `snapshot` in the tree layout `level`.

    Once served, it is immutable except for its caches, such as the indexes, which are built on first use.
    """

    def __init__(self, snapshot: Snapshot, level: str) -> None:
        self.snapshot = snapshot
        self.level = level
        self.entries: dict[str, Entry] = {}
        """By key, which is the normalized DN."""
        self.children: Mapping[str, Collection[str]] = {}
        """The keys of the children, by the key of the parent. The roots are the children of the empty key."""
        self.shadowed: Mapping[str, list[Node]] = {}
        """By key, the other nodes with an entry's DN. The first is served if the entry's own node is removed."""
        self.indexes: dict[str, Index] = {}
        self.change_counts = _NO_CHANGES
        self.unencoded_entries: list[Entry] = []
        """New entries, which the listener encodes while it is idle."""
        self._large_subtrees: dict[str, EntrySet | None] = {}
        """By the key of the base. None if the subtree is known to be large, but has not been traversed."""
        self._index_lock = threading.RLock()

    @cached_property
    def all_entries(self) -> EntrySet:
        return dict.fromkeys(self.entries.values())

    def get_index(self, name: str) -> Index:
        """Return the index of the attribute `name`, building it if necessary."""
        if name == HAS_SUBORDINATES:
            return self._has_subordinates_index
        index = self.indexes.get(name)
        if index is None:
            with self._index_lock:
                index = self.indexes.get(name) or Index.build(self.snapshot, name, self._entries_by_class)
                # Clients can send arbitrary names, so only GLUE 2.0 attributes and those in use are cached.
                if index.by_value or name in FIELDS:
                    self.indexes[name] = index
        return index

    @cached_property
    def _entries_by_class(self) -> EntriesByClass:
        return group_by_class(self.entries.values())

    def get_has_subordinates(self, entry: Entry) -> tuple[str, ...]:
        """Return the values of the hasSubordinates attribute of `entry`."""
        if not entry.key:
            # On the root DSE, FALSE would tell an LDAP browser that the server is empty.
            return ()
        return ("TRUE",) if self.children.get(entry.key) else ("FALSE",)

    @cached_property
    def _has_subordinates_index(self) -> Index:
        """Not carried over to the next directory, because an entry can stay the same while its children change."""
        by_value: dict[str, dict[Entry, None]] = {"TRUE": {}, "FALSE": {}}
        for entry in self.entries.values():
            for value in self.get_has_subordinates(entry):
                by_value[value][entry] = None
        return Index(HAS_SUBORDINATES, dict(by_value), by_value["TRUE"] | by_value["FALSE"])

    def list_children(self, key: str) -> list[Entry]:
        return list(map(self.entries.__getitem__, self.children.get(key, ())))

    def is_only_root(self, key: str) -> bool:
        root_keys = self.children.get("", ())
        return len(root_keys) == 1 and key in root_keys

    def get_small_subtree(self, key: str) -> EntrySet | None:
        """Return the subtree at `key`, or None if it is so large that an index should narrow the search first."""
        if key not in self._large_subtrees:
            keys = list(islice(self._iter_subtree_keys(key), _LARGE_SUBTREE_SIZE))
            if len(keys) < _LARGE_SUBTREE_SIZE:
                return dict.fromkeys(map(self.entries.__getitem__, keys))
            self._large_subtrees[key] = None
        return None

    def get_subtree(self, key: str) -> EntrySet:
        """Return the entry at `key` and its descendants. A large subtree is cached."""
        subtree = self._large_subtrees.get(key) or self.get_small_subtree(key)
        if subtree is None:
            subtree = dict.fromkeys(map(self.entries.__getitem__, self._iter_subtree_keys(key)))
            self._large_subtrees[key] = subtree
        return subtree

    def is_subtree_cached(self, key: str) -> bool:
        return self._large_subtrees.get(key) is not None

    def _iter_subtree_keys(self, key: str) -> Iterator[str]:
        """Traverse the subtree at `key` breadth first, so that parents precede their children."""
        children = self.children
        keys = [key]
        while keys:
            yield from keys
            # Most entries are leaves, which `filter` skips at C speed.
            keys = [*children[parent_key] for parent_key in filter(children.__contains__, keys)]
