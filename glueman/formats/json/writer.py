"""Write GLUE 2.0 JSON, with one entity per line."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from glueman.formats.base import RenderOptions
from glueman.formats.json.mapping import ASSOCIATIONS, get_link_slots, get_overflow_key, is_array
from glueman.formats.losses import lose, report_foreign_entries, report_lost_links, report_padded_values
from glueman.model.classes import ENTITY, Attribute, GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.extensions import has_default_local_ids
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def render_json(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    report_foreign_entries(snapshot, "JSON", report)
    report_lost_links(snapshot, get_link_slots, "JSON", report)
    report_padded_values(snapshot, "JSON", report)
    class_prefix = "{\n"
    for cls in snapshot.filter_populated(ENTITY.concrete_classes):
        entity_prefix = f'{class_prefix}  "{cls.name}": [\n    '
        for entity in snapshot.get_instances(cls):
            yield entity_prefix + _encode_json(_build_entity_object(snapshot, entity, report))
            entity_prefix = ",\n    "
        class_prefix = "\n  ],\n"
    yield "\n  ]\n}\n" if len(snapshot) else "{}\n"


@cache
def _get_attribute_layout(cls: GlueClass) -> list[tuple[str, Attribute, bool, str | None]]:
    """Return `(name, attribute, is_array, overflow_key)` for each attribute of `cls`, starting with ID.

    These are plain tuples, which the per-entity loop unpacks faster than a NamedTuple.
    """
    attributes = sorted(cls.attributes.values(), key=lambda attribute: attribute.name != "ID")
    return [(attribute.name, attribute, is_array(attribute), get_overflow_key(attribute)) for attribute in attributes]


def _build_entity_object(snapshot: Snapshot, entity: Entity, report: Report) -> dict[str, Any]:
    members: dict[str, Any] = {}
    entity_values = entity.values
    for name, attribute, is_written_as_array, overflow_key in _get_attribute_layout(entity.cls):
        if name not in entity_values:
            continue
        values = entity_values[name]
        if is_written_as_array:
            members[name] = values
        elif attribute.type.is_boolean:
            members[name] = entity[name]
        elif values[0] in attribute.type.substitutes:
            members[name] = attribute.type.substitutes[values[0]]
            lose(report, entity, name, f"the JSON schema lacks this value, so {members[name]} is written", values[0])
        else:
            key = overflow_key if overflow_key and values[0] not in attribute.type.values else name
            members[key] = values[0]
            for value in values[1:]:
                lose(report, entity, name, "the JSON schema allows only one value", value)
    if entity.extensions:
        members[EXTENSIONS_KEY] = _build_extensions_object(entity, report)

    associations: dict[str, Any] = {}
    for slot, is_always_written in get_link_slots(entity.cls).items():
        target_ids = slot.get_output_ids(snapshot, entity)
        if target_ids:
            associations[slot.name] = target_ids if slot.is_multivalued else target_ids[0]
        elif is_always_written:
            associations[slot.name] = () if slot.is_multivalued else None
    members[ASSOCIATIONS] = associations
    return members


def _build_extensions_object(entity: Entity, report: Report) -> dict[str, Any]:
    values_by_key: dict[str, list[str]] = {}
    for key, value, _ in entity.extensions:
        values_by_key.setdefault(key, []).append(value)
    if not has_default_local_ids(entity.extensions):
        message = "the LocalIDs of the extensions are left out: JSON cannot represent them"
        report.add(entity.create_finding("format-loss", message, EXTENSIONS_KEY))
    return {key: values if len(values) > 1 else values[0] for key, values in values_by_key.items()}
