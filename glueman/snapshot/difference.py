"""Compare the entities of two snapshots by value, regardless of the formats that they were read from."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from glueman.model.classes import TOP_CLASSES, GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity, Values
from glueman.snapshot.snapshot import Snapshot

type IdsByClass = Mapping[GlueClass, Collection[str]]
"""Entity IDs by top class."""
type _ChangedValues = dict[str, tuple[tuple[Any, ...], tuple[Any, ...]]]
"""The old and the new values, by the name of an attribute or link, or by Extension.KEY."""


class Difference(NamedTuple):
    change: Literal["added", "removed", "changed"]
    class_name: str
    id: str
    attributes: _ChangedValues
    """Empty unless `change` is "changed"."""


def diff_snapshots(
    old: Snapshot, new: Snapshot, ignore: Collection[str] = (), among: IdsByClass | None = None
) -> Iterator[Difference]:
    """Yield the differences between the published entities of `old` and `new`, by top class and ID.

    The fields named in `ignore` are not compared. With `among`, only those IDs are. An entity that changes its class
    is removed and added. The order of an attribute's values is ignored, because LDAP servers need not preserve it.
    """
    have_references_changed = old.referenced != new.referenced
    for top in TOP_CLASSES:
        old_table = old.published[top]
        new_table = new.published[top]
        ids = old_table.keys() | new_table.keys() if among is None else among[top]
        for entity_id in sorted(ids):
            old_entity = old_table.get(entity_id)
            new_entity = new_table.get(entity_id)
            if not (old_entity and new_entity and old_entity.cls is new_entity.cls):
                if old_entity:
                    yield Difference("removed", old_entity.cls.name, entity_id, {})
                if new_entity:
                    yield Difference("added", new_entity.cls.name, entity_id, {})
            elif have_references_changed or old_entity.values != new_entity.values:
                old_values = _get_comparable_values(old, old_entity)
                new_values = _get_comparable_values(new, new_entity)
                changed_values = _diff_values(old_values, new_values, ignore)
                if changed_values:
                    yield Difference("changed", new_entity.cls.name, entity_id, changed_values)


def _diff_values(old: Values, new: Values, ignored_names: Collection[str]) -> _ChangedValues:
    changed_values = {}
    for name in old | new:
        old_values = old.get(name, ())
        new_values = new.get(name, ())
        if old_values == new_values or name in ignored_names:
            continue
        # A single value cannot have been reordered, and building a `Counter` is slow.
        if len(old_values) == 1 or Counter(old_values) != Counter(new_values):
            changed_values[name] = (old_values, new_values)
    return changed_values


def _get_comparable_values(snapshot: Snapshot, entity: Entity) -> Values:
    """Return the values of `entity`, with one Extension.KEY for each extension key."""
    values = dict(entity.values)
    values.pop(EXTENSIONS_KEY, None)
    for key, value, _ in entity.extensions:
        name = f"{EXTENSIONS_KEY}.{key}"
        values[name] = (*values.get(name, ()), value)
    # A link is compared at the end that stores it, unless that end is not published.
    for name, link in entity.cls.links.items():
        if link.is_stored:
            continue
        referenced = snapshot.referenced[link.target.top]
        if referenced:
            target_ids = snapshot.get_link_ids(entity, link)
            values[name] = tuple(target_id for target_id in target_ids if target_id in referenced)
    return values
