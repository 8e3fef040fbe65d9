"""The immutable snapshot from which every request is answered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from glueman.model.classes import ENTITY, TOP_CLASSES, GlueClass, Link
from glueman.model.entity import Entity, ForeignEntry
from glueman.model.findings import Finding
from glueman.snapshot.redaction import PRIVATE_ATTRIBUTES, Redaction
from glueman.snapshot.source_data import EntityCounts, SourceData

type EntityKey = tuple[GlueClass, str]
"""A top class and an ID."""
type Tables = Mapping[GlueClass, Mapping[str, Entity]]
"""Entities by top class, then by ID."""
type Index = Mapping[Any, tuple[str, ...]]
"""Maps a value to the sorted IDs of the entities that have it."""

_EMPTY_TABLES: Tables = {top: {} for top in TOP_CLASSES}


class Snapshot:
    """The merged entities of all sources. `len` counts the published ones, and iteration yields them by class and ID.

    Once a snapshot is built, only its caches change, so any thread can read it without a lock.
    `glueman.snapshot.build` explains the tables `published`, `withheld` and `referenced`.
    """

    def __init__(self) -> None:
        self.sources: tuple[SourceData, ...] = ()
        self.site: str | None = None
        self.is_public = False
        """True for a view without private data."""
        self.published = _EMPTY_TABLES
        self.withheld = _EMPTY_TABLES
        self.referenced = _EMPTY_TABLES
        self.merge_findings: Mapping[EntityKey, tuple[Finding, ...]] = {}
        self.synthesized_keys: frozenset[EntityKey] = frozenset()
        """The entities that have data from outside their fragments. Every build merges them again."""
        self.partial_keys: frozenset[EntityKey] = frozenset()
        """The merged entities that store no link to a parent, and so may be overrides without a target."""
        self.sparse_keys: frozenset[EntityKey] = frozenset()
        """The local entities that have as few fields as an override, and so are checked for a mistyped ID."""

        # These caches are filled on first use. The next snapshot inherits the values that are still valid.
        self.indexes: dict[tuple[GlueClass, str], Index] = {}
        """By top class and field name."""
        self.private_indexes: dict[tuple[GlueClass, str], Index] = {}
        """The indexes that contain private data. The public view shares only `indexes`."""
        self.entity_counts: dict[str, EntityCounts] = {}
        """By source name."""
        self.redactions: Mapping[str, Redaction] = {}
        """By source name, for building the public view."""
        self.isolated_service_ids: dict[str, set[str]] = {}
        """By the name of a failing source: the services that its fragments belong to, without other sources' links."""

        self._memoized: dict[object, Any] = {}

    def copy(self) -> Snapshot:
        """Return a shallow copy without the memoized values. The caller may modify it until it is shared."""
        snapshot = Snapshot()
        vars(snapshot).update(vars(self))
        snapshot.indexes = self.indexes.copy()
        snapshot.private_indexes = self.private_indexes.copy()
        snapshot._memoized = {}
        return snapshot

    def memoize[T](self, key: object, compute: Callable[[], T]) -> T:
        """Return the result of `compute`, which must depend on this snapshot alone, and cache it under `key`."""
        try:
            value: T = self._memoized[key]
        except KeyError:
            value = compute()
            self._memoized[key] = value
        return value

    def get_memoized(self, key: object) -> Any:
        """Return the value that `memoize` has stored under `key`, or None."""
        return self._memoized.get(key)

    def __len__(self) -> int:
        return sum(map(len, self.published.values()))

    def __iter__(self) -> Iterator[Entity]:
        return iter(self.list_entities())

    def count_entities(self, data: SourceData) -> EntityCounts:
        """Count the entities that `data`, one of `sources`, contributes."""
        if data.source not in self.entity_counts:
            self.entity_counts[data.source] = data.count_entities()
        return EntityCounts() if data.is_withdrawn else self.entity_counts[data.source]

    def get(self, cls: GlueClass, entity_id: str) -> Entity | None:
        """Return the published entity `entity_id`, if its class is `cls` or a subclass."""
        entity = self.published[cls.top].get(entity_id)
        return entity if entity and cls in entity.cls.lineage else None

    def iter_published(self, keys: Iterable[EntityKey]) -> Iterator[Entity]:
        """Yield the published entity of each of `keys` that has one."""
        return filter(None, (self.published[top].get(entity_id) for top, entity_id in keys))

    def find_any(self, top: GlueClass, entity_id: str) -> Entity | None:
        """Return the entity `entity_id` of the top class `top`, whether it is published, withheld or referenced."""
        return (
            self.published[top].get(entity_id)
            or self.withheld[top].get(entity_id)
            or self.referenced[top].get(entity_id)
        )

    def get_instances(self, cls: GlueClass) -> tuple[Entity, ...]:
        """Return the published entities whose class is exactly `cls`, sorted by ID."""
        return self.memoize(cls.top, lambda: self._group_by_class(cls.top)).get(cls, ())

    def _group_by_class(self, top: GlueClass) -> dict[GlueClass, tuple[Entity, ...]]:
        table = self.published[top]
        entities_by_class = defaultdict(list)
        for entity in map(table.__getitem__, sorted(table)):
            entities_by_class[entity.cls].append(entity)
        return {cls: tuple(entities) for cls, entities in entities_by_class.items()}

    def filter_populated(self, classes: Iterable[GlueClass]) -> Iterator[GlueClass]:
        """Yield the `classes` that have instances."""
        return filter(self.get_instances, classes)

    def list_entities(self, cls: GlueClass = ENTITY) -> list[Entity]:
        """Return the published entities of `cls` and its subclasses, sorted by class and ID."""
        return [*self.get_instances(concrete_class) for concrete_class in cls.concrete_classes]

    def list_foreign_entries(self) -> list[ForeignEntry]:
        return [*data.entries for data in self.sources if not data.is_withdrawn]

    def list_link_owners(self, top: GlueClass) -> list[Entity]:
        """Return the entities of the top class `top` whose stored links count: the published and the referenced."""
        return [*self.published[top].values(), *self.referenced[top].values()]

    def get_link_owner(self, top: GlueClass, entity_id: str) -> Entity | None:
        """Return the published or referenced entity `entity_id` of the top class `top`."""
        return self.published[top].get(entity_id) or self.referenced[top].get(entity_id)

    def get_index(self, top: GlueClass, name: str) -> Index:
        """Return the index of the attribute or stored link `name` over the link owners of the top class `top`.

        An index is built on first use, and every later build patches it.
        """
        index = self.indexes.get((top, name))
        if index is None:
            is_private = top.is_private or name in PRIVATE_ATTRIBUTES[top]
            indexes = self.private_indexes if is_private else self.indexes
            if (top, name) not in indexes:
                indexes[top, name] = self._build_index(top, name)
            index = indexes[top, name]
        return index

    def _build_index(self, top: GlueClass, name: str) -> Index:
        ids_by_value: dict[Any, list[str]] = defaultdict(list)
        for entity in self.list_link_owners(top):
            for value in entity.values.get(name, ()):
                ids_by_value[value].append(entity.id)
        return {value: tuple(sorted(set(ids)) if len(ids) > 1 else ids) for value, ids in ids_by_value.items()}

    def get_link_ids(self, entity: Entity, link: Link) -> tuple[str, ...]:
        """Return the IDs at the other end of `link` from `entity`, whichever end stated it. They may be unpublished."""
        if link.is_stored or not link.reverse:
            return entity.values.get(link.name, ())
        return self.get_index(link.target.top, link.reverse.name).get(entity.id, ())

    def get_linked(self, entity: Entity, link: Link) -> list[Entity]:
        """Return the published entities at the other end of `link` from `entity`."""
        table = self.published[link.target.top]
        return [table[target_id] for target_id in self.get_link_ids(entity, link) if target_id in table]

    def get_parent_keys(self, entity: Entity) -> list[EntityKey]:
        """Return the keys of the entities that `entity` is part of, in order of preference."""
        links = map(entity.cls.links.__getitem__, entity.cls.parent_link_names)
        return [(link.target.top, parent_id) for link in links for parent_id in self.get_link_ids(entity, link)]

    def find_ancestor_ids(self, entity: Entity, top: GlueClass) -> list[str]:
        """Return the IDs of the entities of the top class `top` that `entity` is part of, directly or indirectly."""
        ancestor_ids = []
        for parent_top, parent_id in self.get_parent_keys(entity):
            if parent_top is top:
                ancestor_ids.append(parent_id)
                continue
            parent = self.find_any(parent_top, parent_id)
            if parent:
                ancestor_ids += self.find_ancestor_ids(parent, top)
        return ancestor_ids
