"""Generate a JSON Schema for the JSON rendering from the model. It is stricter than OGF's schema."""

import json
from typing import Any

from glueman.formats.base import RenderOptions
from glueman.formats.json.mapping import ASSOCIATIONS, get_link_slots, get_overflow_key, is_array
from glueman.model.classes import ENTITY, Attribute, GlueClass
from glueman.model.entity import EXTENSIONS_KEY
from glueman.model.values import TYPES, ValueType

type _Schema = dict[str, Any]

_PATTERNS_BY_KIND = frozendict(
    {
        "time": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$",
        "url": r"^[A-Za-z][A-Za-z0-9+.-]*:\S*$|^UNDEFINEDVALUE",
        "uri": r"^\S+$",
    }
)


def generate_json_schema(_options: RenderOptions) -> str:
    class_arrays = {cls.name: _build_array_schema(_build_reference(cls.name)) for cls in ENTITY.concrete_classes}
    class_definitions = {cls.name: _build_class_schema(cls) for cls in ENTITY.concrete_classes}
    type_definitions = {f"{name}_t": _build_type_schema(value_type) for name, value_type in TYPES.items()}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "GLUE 2.0",
        **_build_object_schema(class_arrays),
        "$defs": class_definitions | type_definitions,
    }
    return json.dumps(schema, indent=1) + "\n"


def _build_reference(definition_name: str) -> _Schema:
    return {"$ref": f"#/$defs/{definition_name}"}


def _build_array_schema(item_schema: _Schema) -> _Schema:
    return {"type": "array", "items": item_schema}


def _build_object_schema(properties: dict[str, _Schema]) -> _Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _build_type_schema(value_type: ValueType) -> _Schema:
    if value_type.is_boolean:
        return {"type": ["boolean", "null"]}
    if value_type.kind == "closed":
        return {"enum": value_type.values}
    if value_type.is_number:
        json_type = "integer" if value_type.kind == "integer" else "number"
        minimum_keyword = "exclusiveMinimum" if value_type.excludes_minimum else "minimum"
        return {"type": json_type, minimum_keyword: value_type.minimum, "maximum": value_type.maximum}
    return {"type": "string", "pattern": _PATTERNS_BY_KIND.get(value_type.kind, r"\S")}


def _build_attribute_schema(attribute: Attribute) -> _Schema:
    schema = _build_reference(f"{attribute.type.name}_t")
    if is_array(attribute):
        schema = _build_array_schema(schema)
        schema["minItems"] = int(attribute.is_required)
        if not attribute.cardinality.endswith("*"):
            schema["maxItems"] = attribute.max_values
    description = f"{attribute.description} ({attribute.unit})" if attribute.unit else attribute.description
    return {"description": description, **schema}


def _build_extensions_schema() -> _Schema:
    string = _build_reference("String_t")
    return {"type": "object", "additionalProperties": {"anyOf": [string, _build_array_schema(string)]}}


def _build_associations_schema(cls: GlueClass) -> _Schema:
    id_array = _build_array_schema(_build_reference("ID_t"))
    optional_id = {"anyOf": [_build_reference("ID_t"), {"type": "null"}]}
    return _build_object_schema(
        {slot.name: id_array if slot.is_multivalued else optional_id for slot in get_link_slots(cls)}
    )


def _build_class_schema(cls: GlueClass) -> _Schema:
    properties = {name: _build_attribute_schema(attribute) for name, attribute in cls.attributes.items()}
    properties[EXTENSIONS_KEY] = _build_extensions_schema()
    properties[ASSOCIATIONS] = _build_associations_schema(cls)
    schema = _build_object_schema(properties)
    schema["description"] = cls.description
    schema["required"] = sorted(cls.required_attribute_names)
    for name, attribute in cls.attributes.items():
        overflow_key = get_overflow_key(attribute)
        if overflow_key:
            properties[overflow_key] = properties[name]
            schema["required"].remove(name)
            schema["oneOf"] = [{"required": [name]}, {"required": [overflow_key]}]
    return schema
