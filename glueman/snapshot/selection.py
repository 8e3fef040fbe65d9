"""A subset of the entities of a snapshot, with the interface of a snapshot so that any format can render it."""

from collections.abc import Iterable, Iterator
from typing import override

from glueman.model.classes import GlueClass
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Index, Snapshot


class Selection(Snapshot):
    """Publishes only `entities`, which keep their order, all their links, and their positions in `snapshot`'s tree."""

    def __init__(self, snapshot: Snapshot, entities: Iterable[Entity]) -> None:
        super().__init__()
        self.site = snapshot.site
        self.is_public = snapshot.is_public
        self._snapshot = snapshot
        self._entities_by_class: dict[GlueClass, list[Entity]] = {}
        tables: dict[GlueClass, dict[str, Entity]] = {}
        for entity in entities:
            tables.setdefault(entity.cls.top, {})[entity.id] = entity
            self._entities_by_class.setdefault(entity.cls, []).append(entity)
        self.published = {**self.published, **tables}

    @override
    def get_instances(self, cls: GlueClass) -> tuple[Entity, ...]:
        return tuple(self._entities_by_class.get(cls, ()))

    @override
    def filter_populated(self, classes: Iterable[GlueClass]) -> Iterator[GlueClass]:
        return filter(self._entities_by_class.__contains__, classes)

    @override
    def find_any(self, top: GlueClass, entity_id: str) -> Entity | None:
        return self._snapshot.find_any(top, entity_id)

    @override
    def get_index(self, top: GlueClass, name: str) -> Index:
        return self._snapshot.get_index(top, name)
