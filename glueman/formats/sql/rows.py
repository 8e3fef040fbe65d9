"""Convert a snapshot to the rows of each table."""

import sys
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from glueman.formats.losses import lose
from glueman.formats.sql.tables import MAPPING, TableMapping
from glueman.model.classes import Field, Link
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_NULL_VALUES = (None,)
_SHORT_ID_LENGTH = 600
"""An ID with fewer characters is within the limits of every dialect, even at 4 bytes per character."""


def iter_rows(snapshot: Snapshot, mapping: TableMapping, dialect: str, report: Report) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of `mapping.table` as tuples in column order, with times as ISO 8601 text.

    Entities and links with an ID that is too long for `dialect` are omitted, and reported to `report`.
    """
    cls = mapping.cls
    field = mapping.field
    max_characters: int = MAPPING[dialect].get("max_id_characters", sys.maxsize)
    max_bytes: int = MAPPING[dialect].get("max_id_bytes", sys.maxsize)
    loss_reason = f"the ID is longer than {dialect} can index"

    def is_indexable(entity_id: str) -> bool:
        if len(entity_id) < _SHORT_ID_LENGTH:
            return True
        return len(entity_id) <= max_characters and len(entity_id.encode()) <= max_bytes

    attribute_names = [attribute.name for attribute in mapping.attributes]
    for entity in _list_row_owners(snapshot, mapping):
        entity_id = entity.id
        values = entity.values
        if not is_indexable(entity_id):
            # A published entity is reported once, for the table of its top class. Others have only link rows.
            is_top_table = field is None and cls.top is cls
            if is_top_table or (field and entity_id not in snapshot.published[cls.top]):
                lose(report, entity, None, loss_reason)
        elif field is None:
            key_cells = (entity_id, entity.cls.name) if cls.top is cls else (entity_id,)
            yield (*key_cells, *[values.get(name, _NULL_VALUES)[0] for name in attribute_names])
        elif isinstance(field, Field):
            for position, value in enumerate(values[field.name]):
                if not isinstance(field, Link) or is_indexable(value):
                    yield entity_id, position, value
                else:
                    lose(report, entity, field.name, loss_reason, value)
        else:
            for position, (key, value, local_id) in enumerate(entity.extensions):
                yield entity_id, position, local_id, key, value


def _list_row_owners(snapshot: Snapshot, mapping: TableMapping) -> list[Entity]:
    """Return the entities that have rows in `mapping.table`. For a link, these include reference-only entities."""
    cls = mapping.cls
    field = mapping.field
    entities: list[Entity] = snapshot.list_entities(cls)
    if field is None:
        return entities
    if isinstance(field, Link):
        referenced = [entity for entity in snapshot.referenced[cls.top].values() if entity.cls.is_a(cls)]
        entities += sorted(referenced, key=attrgetter("id"))
    field_name = field.name if isinstance(field, Field) else EXTENSIONS_KEY
    return [entity for entity in entities if field_name in entity.values]
