"""The members of SRR objects, from realizations/wlcg/mapping.toml, and the extensions that preserve them exactly."""

import json
from typing import Any, NamedTuple

from glueman.formats.wlcg.converters import CONVERTERS, Converter, create_enum_converter
from glueman.model.data import load_package_toml

MAPPING = load_package_toml("realizations", "wlcg/mapping.toml")
EXTENSION_PREFIX = "SRR."
"""The key of an extension that preserves a member is this prefix followed by the member's key."""
ASSUMED_EXTENSION_KEY = f"{EXTENSION_PREFIX}assumed"
"""The key of the extensions that mark an attribute as assumed. Their values have the form NAME=VALUE."""
RESERVATION_SIZE_KEY = "reservationsize"
"""Replaces the key of a `reservedsize` that includes the space used in the reservations."""
CAPACITY_TYPES = tuple(MAPPING["enums"]["latency"])

type Members = dict[str, Any]
"""One JSON object of a report. In SRR, nested objects are flattened to dotted keys such as "lifetime.default"."""


class MemberSpec(NamedTuple):
    """The definition of one member of an SRR object."""

    key: str
    converter: Converter
    attribute_name: str | None = None
    """The corresponding GLUE attribute. A member without one is stored only as an extension."""
    is_required: bool = False
    is_standard: bool = True
    """If False, the schema forbids the member, so it is written only if an extension has preserved it."""


def _parse_member_spec(key: str, table: dict[str, Any]) -> MemberSpec:
    if "enum" in table:
        converter = create_enum_converter(MAPPING["enums"][table["enum"]])
    else:
        converter = CONVERTERS[table.get("type", "text")]
    is_required = table.get("required", False)
    return MemberSpec(key, converter, table.get("attribute"), is_required, table.get("standard", True))


MEMBER_SPECS = frozendict(
    {
        class_name: [_parse_member_spec(key, table) for key, table in tables.items()]
        for class_name, tables in MAPPING["srr"].items()
    }
)
"""The members that map to each GLUE class."""
ID_SPEC = MemberSpec("id", CONVERTERS["text"])
"""The optional member that every SRR object can have."""


def encode_extension_value(value: Any) -> str:
    """Return `value` as JSON, or unchanged if it is a non-empty string that cannot be mistaken for JSON."""
    if isinstance(value, str) and value and decode_extension_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False)


def decode_extension_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text
