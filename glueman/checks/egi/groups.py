"""Partitioning of entities into groups with the same structure, so that most checks run once per group."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

from glueman.model.classes import GlueClass, Link
from glueman.model.entity import EmptyField, Entity, EntityFragment, Values
from glueman.snapshot.snapshot import Snapshot


class EntityGroup:
    """Entities that have the same class and the same fields, and differ only in their values."""

    def __init__(self, entities: list[Entity], is_withheld: bool) -> None:
        # All the entities have the same structure, so the first one represents the group.
        entity = entities[0]
        fragments = [fragment for fragment in entity.fragments if entity.cls.is_a(fragment.cls)]
        self.entities = entities
        self.is_withheld = is_withheld
        self.cls = entity.cls
        self.names_with_values = frozenset(entity.values)
        """The names of the fields that have a valid value."""
        self.empty_fields = tuple(
            dict.fromkeys(key for fragment in fragments for key in fragment.keys if isinstance(key, EmptyField))
        )
        self.input_names = self.names_with_values.union(
            (field.name for field in self.empty_fields), *(fragment.values for fragment in fragments)
        )
        """`names_with_values`, plus the fields whose value was empty or invalid and so already has a finding."""
        self._ldif_keys = [*fragment.keys for fragment in fragments if fragment.is_ldif_entry]
        self._columns: dict[str, list[tuple[Any, ...]]] = {}
        self._distinct_values: dict[str, set[Any]] = {}

    @cached_property
    def _values_per_entity(self) -> list[Values]:
        return [entity.values for entity in self.entities]

    def get_column(self, name: str) -> list[tuple[Any, ...]]:
        """Return the tuple of values that each entity has for the field `name`, in the order of `entities`."""
        if name not in self._columns:
            # `map` with `itemgetter` runs no Python code per entity.
            self._columns[name] = list(map(itemgetter(name), self._values_per_entity))
        return self._columns[name]

    def get_distinct_values(self, name: str) -> set[Any]:
        """Return every value that any entity has for the field `name`."""
        if name not in self._distinct_values:
            self._distinct_values[name] = set(chain.from_iterable(self.get_column(name)))
        return self._distinct_values[name]

    @property
    def object_classes(self) -> set[GlueClass]:
        """The classes that the LDIF entries list as objectClass. It is empty for entities from other formats."""
        return {key for key in self._ldif_keys if isinstance(key, GlueClass)}

    def has_foreign_key(self, owner: GlueClass, link_name: str) -> bool:
        """Return whether the LDAP entries have the link `link_name` under the foreign key of the class `owner`.

        An entity read from LDIF keeps the foreign keys that it was written with. For any other, they are generated.
        """
        ldif_links = [key for key in self._ldif_keys if isinstance(key, Link) and key.name == link_name]
        if not ldif_links:
            return link_name in self.input_names
        # The reader uses the model's own `Link` object as the key only for a link that it derived from the DN.
        return any(link.owner is owner and link is not self.cls.links[link_name] for link in ldif_links)


def group_entities(snapshot: Snapshot) -> list[EntityGroup]:
    """Partition the entities of `snapshot` into groups, the published ones first and then the withheld ones."""
    groups = []
    for tables, is_withheld in ((snapshot.published, False), (snapshot.withheld, True)):
        all_entities = chain.from_iterable(table.values() for table in tables.values())
        # A provider that iterates over a hash table prints its attributes in a different order each time, so the
        # groups that differ only in that order are combined.
        entities_by_structure: dict[object, list[Entity]] = defaultdict(list)
        for entities in _group_by_ordered_keys(all_entities):
            entities_by_structure[_compute_structure_key(entities[0])] += entities
        groups += [EntityGroup(entities, is_withheld) for entities in entities_by_structure.values()]
    return groups


def _group_by_ordered_keys(entities: Iterable[Entity]) -> Iterable[list[Entity]]:
    """Group the `entities` that have the same keys in the same order. This is the pass that visits every entity."""
    groups: dict[object, list[Entity]] = defaultdict(list)
    for entity in entities:
        # Readers share one `keys` tuple among fragments with equal keys, so using its `id` avoids hashing it.
        if isinstance(entity, EntityFragment):
            groups[entity.cls, id(entity.keys), *entity.values].append(entity)
        else:
            fragment_keys = ((fragment.cls, id(fragment.keys), *fragment.values) for fragment in entity.fragments)
            groups[entity.cls, *fragment_keys, *entity.values].append(entity)
    return groups.values()


def _compute_structure_key(entity: Entity) -> object:
    """Return a key that is equal for the entities of one `EntityGroup`, whatever the order of their fields."""
    fragment_keys = (
        (fragment.cls, fragment.is_ldif_entry, frozenset(fragment.keys), frozenset(fragment.values))
        for fragment in entity.fragments
    )
    return entity.cls, frozenset(entity.values), *fragment_keys
