"""A directory entry, and access to the values of its attributes."""

from collections.abc import Callable, Iterable
from functools import cache

from glueman.formats.ldif.schema import get_object_classes
from glueman.formats.ldif.tree import Node
from glueman.formats.ldif.writer import (
    AttributeGroup,
    format_attribute_values,
    get_attribute_groups,
    get_attribute_pairs,
    get_foreign_key_ids,
)
from glueman.ldap.mapping import FIELDS, ForeignKey
from glueman.model.classes import Attribute, GlueClass
from glueman.model.entity import Entity
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

SUBSCHEMA_DN = "cn=Subschema"
OBJECT_CLASS = "objectClass"
TOP = "top"

_GROUP_RDN_PREFIX = "GLUE2GroupID"
_DISABLED_REPORT = Report(is_enabled=False)
"""Format losses are reported by `glueman render`, not by the server."""


class Entry:
    """An entry and its cached encodings. Successive directories share it until one of its attributes changes."""

    __slots__ = ("create_timestamp", "encoded", "key", "last_encoded", "last_selection", "modify_timestamp", "node")

    def __init__(self, key: str, node: Node, create_timestamp: str, modify_timestamp: str) -> None:
        self.key = key
        self.node = node
        self.create_timestamp = create_timestamp
        self.modify_timestamp = modify_timestamp
        self.encoded = b""
        """The SearchResultEntry with all user attributes. Empty until it is first encoded."""
        self.last_selection: object = None
        """The most recently requested `AttributeSelection`, other than that of all user attributes."""
        self.last_encoded = b""
        """The SearchResultEntry for `last_selection`."""

    def list_user_attributes(self, snapshot: Snapshot) -> list[tuple[str, str]]:
        """Return a pair of attribute name and value for each value."""
        return get_attribute_pairs(snapshot, self.node, _DISABLED_REPORT)

    def list_attribute_groups(self, snapshot: Snapshot, include_operational: bool) -> list[AttributeGroup]:
        """Return a pair of name and values for each attribute."""
        groups = get_attribute_groups(snapshot, self.node, _DISABLED_REPORT)
        if not include_operational:
            return groups
        return groups + [(name, (get_value(self),)) for name, get_value in OPERATIONAL_ATTRIBUTES.items()]


OPERATIONAL_ATTRIBUTES: frozendict[str, Callable[[Entry], str]] = frozendict(
    {
        "createTimestamp": lambda entry: entry.create_timestamp,
        "modifyTimestamp": lambda entry: entry.modify_timestamp,
        "entryDN": lambda entry: entry.node.dn,
        "subschemaSubentry": lambda _: SUBSCHEMA_DN,
    }
)
"""The getter of each one's value. hasSubordinates is absent, because it depends on the directory."""


def _expand_object_class(name: str) -> list[str]:
    """Return the primary names, in lower case, of the class `name` and its superclasses.

    `top` is omitted, because every entry has it.
    """
    object_class = get_object_classes().get(name.lower())
    primary_name = (object_class.names[0] if object_class else name).lower()
    if primary_name == TOP:
        return []
    if not object_class or not object_class.superclass:
        return [primary_name]
    return [primary_name, *_expand_object_class(object_class.superclass)]


@cache
def _list_object_classes(cls: GlueClass) -> list[str]:
    return _expand_object_class(f"GLUE2{cls.name}")


def get_entry_class(entry: Entry) -> GlueClass | None:
    """Return the GLUE class of `entry`, or None unless `entry` has only the attributes of that class."""
    dn, content, _ = entry.node
    return content.cls if isinstance(content, Entity) and not dn.startswith(_GROUP_RDN_PREFIX) else None


def make_values_getter(snapshot: Snapshot, name: str) -> Callable[[Entry], Iterable[str]]:
    """Return a function that gets an entry's values of the attribute `name`.

    `name` must be spelled as in its schema, or in lower case if it is in none. The values of objectClass include the
    superclasses.
    """
    if name in OPERATIONAL_ATTRIBUTES:
        get_value = OPERATIONAL_ATTRIBUTES[name]
        return lambda entry: (get_value(entry),)

    field = FIELDS.get(name)
    lower_name = name.lower()

    def get_values(entry: Entry) -> Iterable[str]:
        dn, content, location = entry.node
        # The fast path, with `get_entry_class` inlined. Listing all attributes of an entity takes ten times as long.
        if isinstance(content, Entity) and not dn.startswith(_GROUP_RDN_PREFIX):
            if name == OBJECT_CLASS:
                return _list_object_classes(content.cls)
            if not field or field.owner not in content.cls.lineage:
                return ()
            if isinstance(field, ForeignKey):
                return get_foreign_key_ids(snapshot, content, location, field)
            assert isinstance(field, Attribute)
            return format_attribute_values(content, field, _DISABLED_REPORT)

        values = [value for attribute, value in entry.list_user_attributes(snapshot) if attribute.lower() == lower_name]
        if name == OBJECT_CLASS:
            return {*_expand_object_class(value) for value in values}
        return values

    return get_values
