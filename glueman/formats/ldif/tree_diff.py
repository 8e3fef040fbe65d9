"""Find the nodes of the LDAP tree that a snapshot update may have changed.

Those are the nodes of the changed entities, of the descendants of the entities that may have moved, and of the foreign
entries of the changed sources.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from glueman.formats.ldif.tree import DnResolver, Node, create_node
from glueman.model.classes import SERVICE, GlueClass, Link
from glueman.model.entity import Entity, EntityFragment, ForeignEntry
from glueman.snapshot.snapshot import EntityKey, Snapshot
from glueman.snapshot.update import SnapshotUpdate

_get_parent_dn = attrgetter("parent_dn")


class TreeDiff(NamedTuple):
    """A node that may have been modified is in both iterators, in its old and its new version."""

    removed: Iterator[Node]
    added: Iterator[Node]


def get_layout_key(snapshot: Snapshot, level: str) -> tuple[object, ...]:
    """Return the values that the DN of any entry may depend on."""
    return level, snapshot.is_public, DnResolver(snapshot, level).get_default_parent(SERVICE)


def diff_tree(update: SnapshotUpdate, level: str) -> TreeDiff:
    """Return the nodes that `update` removes and adds. Its two snapshots must have the same `get_layout_key`."""
    before = update.before
    after = update.after
    old_entities: Iterable[Entity]
    new_entities: Iterable[Entity]
    if len(before):
        keys = _find_affected_keys(update)
        old_entities = before.iter_published(keys)
        new_entities = after.iter_published(keys)
    else:
        old_entities = ()
        new_entities = chain.from_iterable(table.values() for table in after.published.values())
    return TreeDiff(_iter_nodes(before, after, old_entities, level), _iter_nodes(after, before, new_entities, level))


def _iter_nodes(snapshot: Snapshot, other: Snapshot, entities: Iterable[Entity], level: str) -> Iterator[Node]:
    """Return the nodes of the foreign entries that `snapshot` does not share with `other`, then those of `entities`."""
    foreign_nodes = (create_node(entry.dn, entry) for entry in _iter_unshared_entries(snapshot, other))
    entity_nodes = chain.from_iterable(map(DnResolver(snapshot, level).resolve_nodes, entities))
    return chain(foreign_nodes, entity_nodes)


def _iter_unshared_entries(snapshot: Snapshot, other: Snapshot) -> Iterator[ForeignEntry]:
    # An unchanged source has the same tuple of entries in both snapshots.
    shared_ids = {id(data.entries) for data in other.sources if not data.is_withdrawn}
    for data in snapshot.sources:
        if not data.is_withdrawn and id(data.entries) not in shared_ids:
            yield from data.entries


def _find_affected_keys(update: SnapshotUpdate) -> frozenset[EntityKey]:
    """Return the keys of the changed entities, and of the descendants of those that may have moved."""
    before = update.before
    after = update.after
    pending_keys = [key for key in update.changed_keys if _list_placements(before, key) != _list_placements(after, key)]
    moved_keys = set(pending_keys)
    while pending_keys:
        top, entity_id = pending_keys.pop()
        for snapshot in before, after:
            child_keys = _find_child_keys(snapshot, top, entity_id)
            pending_keys += child_keys - moved_keys
            moved_keys |= child_keys
    return update.changed_keys | moved_keys


def _list_placements(snapshot: Snapshot, key: EntityKey) -> list[object]:
    """Return the placement of the entity `key` as published, as withheld and as only referenced, or None for each.

    A withheld entity also determines the DNs of its children, and the references to it are stored separately.
    """
    top, entity_id = key
    entities = (tables[top].get(entity_id) for tables in (snapshot.published, snapshot.withheld, snapshot.referenced))
    return [entity and _get_placement(entity) for entity in entities]


def _get_placement(entity: Entity) -> object:
    """Return the values of `entity` that the DNs of its children depend on."""
    get_values = entity.values.get
    return (
        entity.cls,
        get_values("LocationID"),
        *map(get_values, entity.cls.parent_link_names),
        *map(_get_parent_dn, entity.fragments),
    )


def _find_child_keys(snapshot: Snapshot, top: GlueClass, entity_id: str) -> set[EntityKey]:
    # For an unknown entity, an empty fragment with its ID suffices to find the children that link to it.
    parents = {snapshot.find_any(top, entity_id) or EntityFragment(top, entity_id, {}, "", None)}
    link_owner = snapshot.get_link_owner(top, entity_id)
    if link_owner:
        parents.add(link_owner)
    return {
        (link.target.top, child_id)
        for parent in parents
        for link in _list_child_links(top)
        for child_id in snapshot.get_link_ids(parent, link)
    }


@cache
def _list_child_links(top: GlueClass) -> list[Link]:
    """Return the links from entities of `top` to their children."""
    links = dict.fromkeys(link for cls in top.concrete_classes for link in cls.links.values())
    return [link for link in links if link.reverse and link.reverse.name in link.target.parent_link_names]
