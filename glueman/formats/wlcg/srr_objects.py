"""Validate the JSON objects of an SRR document, and convert them to entities.

`parse_json` returns an object as a tuple of key-value pairs, an array as a list, and a number as a string. A `path`
such as "storageshares[3]" locates an object in findings, because JSON values have no line numbers.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from glueman.formats.items import Item, make_note_item, parse_extension_item, parse_named_item
from glueman.formats.reading import SourceDataBuilder
from glueman.formats.wlcg.converters import BYTES_PER_GB
from glueman.formats.wlcg.mapping import (
    ASSUMED_EXTENSION_KEY,
    EXTENSION_PREFIX,
    ID_SPEC,
    MAPPING,
    MEMBER_SPECS,
    Members,
    MemberSpec,
    encode_extension_value,
)
from glueman.model.classes import CLASSES, GlueClass
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.model.values import InvalidValueError, is_placeholder

_EMPTY_VALUES = (None, "")


def normalize_object(
    builder: SourceDataBuilder, path: str, raw_object: Any, nested_keys: Sequence[str] = ()
) -> Members:
    """Return the members of `raw_object` with lower-case keys, and with the objects under `nested_keys` flattened."""
    if not isinstance(raw_object, tuple):
        if raw_object is not None:
            builder.note("syntax", f"{path} is skipped; expected an object", None)
        return {}
    members: Members = {}
    for raw_key, value in raw_object:
        key = raw_key.strip().lower()
        if key in members:
            builder.note("conflict", f"{path}.{key[:80]} is a duplicate key; the first value is used", None)
        else:
            members[key] = value
    for key in nested_keys:
        nested_members = normalize_object(builder, f"{path}.{key}", members.pop(key, None))
        for nested_key, value in nested_members.items():
            members[f"{key}.{nested_key}"] = value
    return members


class SrrObject:
    """One JSON object, which describes an entity of each of `class_names`. `members` holds its valid members."""

    def __init__(self, builder: SourceDataBuilder, path: str, raw_members: Members, *class_names: str) -> None:
        self.path = path
        self.members: Members = {}
        self._builder = builder
        self._raw_members = raw_members
        self._errors: dict[str, InvalidValueError] = {}
        specs = {spec.key: spec for class_name in class_names for spec in (ID_SPEC, *MEMBER_SPECS[class_name])}
        for key, raw_value in raw_members.items():
            if key not in specs:
                message = f"{path}.{key[:80]} is not part of SRR and is dropped{format_suggestion(key, specs)}"
                builder.note("not-in-model", message, None)
            elif raw_value not in _EMPTY_VALUES:
                try:
                    self.members[key] = specs[key].converter.parse(raw_value)
                except InvalidValueError as error:
                    self._errors[key] = error

    def is_invalid(self, key: str) -> bool:
        """Return whether the member `key` is present but has an invalid value."""
        return key in self._errors

    def compute_free_size(self) -> int | None:
        """Return the free size in GB that follows from the other sizes, or None if one of them is unknown."""
        total_bytes = self.members.get("totalsize")
        used_bytes = self.members.get("usedsize")
        if total_bytes is None or used_bytes is None or self.is_invalid("reservedsize"):
            return None
        reserved_bytes = self.members.get("reservedsize", 0)
        if min(total_bytes, used_bytes, reserved_bytes) < 0:
            return None
        return int(max(0, total_bytes - used_bytes - reserved_bytes) // BYTES_PER_GB)

    def add_entity(
        self, class_name: str, entity_id: str, assumed: Mapping[str, str] | None = None, **defaults: Any
    ) -> None:
        """Add the entity of class `class_name` to the builder.

        `defaults` are links and derived attributes, each a value, a list of values or None. `assumed` extends the
        assumed values in the mapping file. Both apply only to fields for which the object has no member.
        """
        cls = CLASSES[class_name]
        specs = MEMBER_SPECS[class_name]
        if self.is_invalid("id"):
            specs = [ID_SPEC, *specs]
        items = [*self._convert_member(cls, spec) for spec in specs]
        stated_names = {spec.attribute_name for spec in specs if spec.key in self.members or spec.key in self._errors}

        assumed_values = {**MAPPING["assumed"].get(class_name, {}), **(assumed or {})}
        for name, value in assumed_values.items():
            if name not in stated_names:
                defaults[name] = value
                items += _create_assumption_items(name, value)

        for name, default in {"ID": entity_id, **defaults}.items():
            if name not in stated_names and default is not None:
                values = default if isinstance(default, list) else [default]
                items += [parse_named_item(cls, name, str(value)) for value in values]

        srr_id = self.members.get("id", entity_id)
        if srr_id != entity_id and cls.top.name in ("Endpoint", "Share", "Resource"):
            items.append(_create_preserving_item("id", srr_id))
        self._builder.add(cls, items, None)

    def _convert_member(self, cls: GlueClass, spec: MemberSpec) -> Iterator[Item]:
        """Yield the items for the member `spec`: its GLUE values and its extension, or else a finding."""
        attribute_name = spec.attribute_name
        if spec.key in self.members:
            value = self.members[spec.key]
            if not attribute_name:
                yield _create_preserving_item(spec.key, value)
                return
            glue_values = spec.converter.to_glue(value)
            for glue_value in glue_values:
                yield parse_named_item(cls, attribute_name, str(glue_value))
            is_reversible = bool(glue_values) and spec.converter.from_glue(glue_values) == value
            if not is_reversible or not spec.is_standard or any(map(is_placeholder, glue_values)):
                yield _create_preserving_item(spec.key, value)
            if isinstance(value, int) and value < 0:
                # DPM writes a negative usedsize if its counter has drifted, and other producers write -1 for unknown.
                message = f"{self.path}.{spec.key} is {value}; the size is negative, so {attribute_name} is unknown"
                yield make_note_item("doubtful-value", message, attribute_name, (cls.attributes[attribute_name], ()))
        elif spec.key in self._errors:
            yield self._create_error_item(cls, spec, self._errors[spec.key])
        elif spec.is_required and attribute_name and cls.attributes[attribute_name].unit:
            # Of the required members, only the sizes have a unit.
            yield self._create_error_item(cls, spec, InvalidValueError("expected an integer number of bytes"))

    def _create_error_item(self, cls: GlueClass, spec: MemberSpec, error: InvalidValueError) -> Item:
        code = "not-utf8" if error.code == "not-utf8" else "bad-value"
        message = f"{self.path}.{spec.key} is {self._describe_raw_value(spec.key)}; {error.hint}"
        if not spec.attribute_name:
            return make_note_item(code, message)
        # The empty cell prevents the value of an earlier source from being used instead.
        empty_item = (cls.attributes[spec.attribute_name], ())
        return make_note_item(code, message, spec.attribute_name, empty_item)

    def _describe_raw_value(self, key: str) -> str:
        if key not in self._raw_members:
            return "missing"
        value = self._raw_members[key]
        if isinstance(value, str):
            return quote_excerpt(value)
        if isinstance(value, list | tuple):
            return "{...}"
        return json.dumps(value)


def _create_preserving_item(key: str, value: Any) -> Item:
    """Return the extension that preserves the exact `value` of the member `key`."""
    return parse_extension_item(EXTENSION_PREFIX + key, encode_extension_value(value))


def _create_assumption_items(name: str, value: str) -> list[Item]:
    """Return the extension that marks attribute `name` as assumed, and a finding unless `value` is "unknown"."""
    items = [parse_extension_item(ASSUMED_EXTENSION_KEY, f"{name}={value}")]
    if value != "unknown":
        message = f"SRR provides no {name}, so {value} is assumed; a later source can override the value"
        items.append(make_note_item("assumed-value", message, name))
    return items
