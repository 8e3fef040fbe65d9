"""The JSON names and shapes of attributes and links, from realizations/json/mapping.toml."""

from functools import cache

from glueman.formats.items import complete_link_name
from glueman.formats.losses import LinkSlot, parse_slot
from glueman.model.classes import Attribute, GlueClass, find_class
from glueman.model.data import load_package_toml

ASSOCIATIONS = "Associations"

_MAPPING = load_package_toml("realizations", "json/mapping.toml")
EXTENSION_MEMBER_KEYS = frozenset(_MAPPING["as_extensions"])
METADATA_KEYS = frozenset(_MAPPING["metadata"])


def find_array_class(key: str) -> GlueClass | None:
    """Return the entity class of the objects in the top-level array `key`."""
    cls = find_class(_MAPPING["other_classes"].get(key, key))
    return cls if cls and cls.parent else None


def is_array(attribute: Attribute) -> bool:
    return attribute.is_multivalued and repr(attribute) not in _MAPPING["single"]


def get_overflow_key(attribute: Attribute) -> str | None:
    """Return the key for values of `attribute` outside its enumeration, if only the official schema closes it."""
    key: str | None = _MAPPING["closed"].get(repr(attribute))
    return key


def resolve_alias(cls: GlueClass, key: str) -> str:
    """Return the model's name for `key` if a schema or producer spells it differently, and otherwise `key`."""
    name: str = _MAPPING["also_read"].get(cls.name, {}).get(key, key)
    return complete_link_name(cls, name)


@cache
def get_link_slots(cls: GlueClass) -> dict[LinkSlot, bool]:
    """Return the link slots of `cls`, each with whether it is written even if it is empty."""
    specs = [*_MAPPING["associations"].get(ancestor.name, "").split() for ancestor in cls.lineage]
    return {parse_slot(cls, spec.rstrip("?")): not spec.endswith("?") for spec in specs}
