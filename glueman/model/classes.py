"""The GLUE 2.0 classes with their attributes and links, built from the model files in schema/."""

import sys
from functools import cached_property
from typing import Any

from glueman.model.data import load_package_toml
from glueman.model.errors import GluemanError, format_suggestion
from glueman.model.values import TYPES, ValueType

MODEL_FILES = ("main.toml", "computing.toml", "storage.toml")
_MAX_VALUES_BY_CARDINALITY = frozendict({"0..1": 1, "1": 1, "0..3": 3, "*": sys.maxsize, "1..*": sys.maxsize})


class Field:
    """An attribute or link of the class `owner`, defined by `table` in a model file."""

    def __init__(self, owner: GlueClass, name: str, value_type: ValueType, table: dict[str, Any]) -> None:
        self.owner = owner
        self.name = sys.intern(name)
        self.type = value_type
        self.cardinality: str = table.get("count", "0..1")
        self.is_required = self.cardinality.startswith("1")
        self.max_values = _MAX_VALUES_BY_CARDINALITY[self.cardinality]
        self.is_multivalued = self.max_values > 1
        self.unit: str | None = table.get("unit")
        self.is_private: bool = table.get("private", False)

    def __repr__(self) -> str:
        return f"{self.owner.name}.{self.name}"


class Attribute(Field):
    """A field whose values have one of the types in schema/types.toml."""

    def __init__(self, owner: GlueClass, name: str, table: dict[str, Any]) -> None:
        super().__init__(owner, name, TYPES[table["type"]], table)
        self.description: str = table["about"]


class Link(Field):
    """One end of an association. Its values are the IDs of entities of the class `target`.

    Entities store the IDs of the end that has `is_stored`. The `reverse` end is looked up in an index.
    """

    def __init__(
        self, owner: GlueClass, name: str, target: GlueClass, table: dict[str, Any], *, is_stored: bool
    ) -> None:
        super().__init__(owner, name, TYPES["ID"], table)
        self.target = target
        self.is_stored = is_stored
        self.reverse: Link | None = None
        self.is_usually_omitted: bool = table.get("rarely_given", False)
        self.is_private = target.is_private
        if table.get("tolerates_several"):
            self.max_values = sys.maxsize


class GlueClass:
    """A class of the model. `own_attributes` and `own_links` exclude the fields that it inherits from `parent`."""

    def __init__(self, name: str, parent: GlueClass | None, table: dict[str, Any]) -> None:
        self.name = name
        self.parent = parent
        self.description: str = table["about"]
        self.is_abstract: bool = table.get("abstract", False)
        self.is_shared: bool = table.get("shared", False)
        self.is_private: bool = table.get("private", bool(parent and parent.is_private))

        # The base classes from the root down, then this class.
        self.lineage: tuple[GlueClass, ...] = (*parent.lineage, self) if parent else (self,)
        # IDs are unique among the entities of one top class, which is a direct subclass of Entity.
        self.top: GlueClass = self.lineage[1] if parent else self

        self.own_attributes = {
            attribute_name: Attribute(self, attribute_name, attribute_table)
            for attribute_name, attribute_table in table.get("attributes", {}).items()
        }
        inherited_attributes = parent.attributes if parent else {}
        self.attributes: dict[str, Attribute] = inherited_attributes | self.own_attributes
        self.required_attribute_names = frozenset(
            attribute.name for attribute in self.attributes.values() if attribute.is_required
        )
        self.has_private_attributes = any(attribute.is_private for attribute in self.attributes.values())

        # `_add_links` fills this in once every class exists.
        self.own_links: dict[str, Link] = {}
        inherited_parent_link_names = parent.parent_link_names if parent else ()
        self.parent_link_names: tuple[str, ...] = tuple(table.get("part_of", inherited_parent_link_names))
        self.expected_link_names: tuple[str, ...] = tuple(table.get("needs", ()))
        self._narrowed_target_names: dict[str, str] = table.get("narrows", {})

    def __repr__(self) -> str:
        return self.name

    def is_a(self, other: GlueClass) -> bool:
        """Return whether this class is `other` or a subclass of `other`."""
        return other in self.lineage

    def is_related_to(self, other: GlueClass) -> bool:
        """Return whether this class is `other`, a subclass of `other` or a base class of `other`."""
        return self.is_a(other) or other.is_a(self)

    @cached_property
    def links(self) -> dict[str, Link]:
        return {name: link for cls in self.lineage for name, link in cls.own_links.items()}

    @cached_property
    def stored_links(self) -> dict[str, Link]:
        return {name: link for name, link in self.links.items() if link.is_stored}

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {**self.attributes, **self.links}

    @cached_property
    def concrete_classes(self) -> tuple[GlueClass, ...]:
        """This class and its subclasses, without the abstract ones."""
        return tuple(cls for cls in ENTITY_CLASSES if cls.is_a(self) and not cls.is_abstract)

    def get_link_target(self, link: Link) -> GlueClass:
        """Return the target class of `link`, which this class may narrow to a subclass of `link.target`."""
        if link.name in self._narrowed_target_names:
            return CLASSES[self._narrowed_target_names[link.name]]
        return link.target

    def find_links_to(self, target: GlueClass) -> list[Link]:
        """Return the links that can refer to an entity of the class `target`."""
        return [link for link in self.links.values() if self.get_link_target(link).is_related_to(target)]

    def find_fields(self, key: str) -> list[Field]:
        """Return the fields that `key` can refer to, ignoring case.

        Besides its own name, a link matches the name of any class related to its target, followed by "ID".
        """
        key = key.lower()
        field = self._fields_by_lowercase_name.get(key)
        if field:
            return [field]
        target = find_class(key.removesuffix("id")) if key.endswith("id") else None
        return [*self.find_links_to(target)] if target and target.parent else []

    @cached_property
    def _fields_by_lowercase_name(self) -> dict[str, Field]:
        return {name.lower(): field for name, field in self.fields.items()}


def _load_classes() -> dict[str, GlueClass]:
    """Build the classes of `MODEL_FILES`, in which each class is defined after its parent."""
    tables = {**load_package_toml("schema", file_name) for file_name in MODEL_FILES}
    classes: dict[str, GlueClass] = {}
    for name, table in tables.items():
        parent = classes[table["extends"]] if "extends" in table else None
        classes[name] = GlueClass(name, parent, table)
    for owner in classes.values():
        for link_name, link_table in tables[owner.name].get("links", {}).items():
            _add_links(owner, link_name, classes[link_table["to"]], link_table)
    return classes


def _add_links(owner: GlueClass, name: str, target: GlueClass, table: dict[str, Any]) -> None:
    """Add the stored link `name` to `owner`, and its reverse link to `target` if `table` defines one."""
    link = Link(owner, name, target, table, is_stored=True)
    owner.own_links[name] = link
    if "reverse" in table:
        reverse_link = Link(target, table["reverse"], owner, {"count": "*"}, is_stored=False)
        target.own_links[table["reverse"]] = reverse_link
        link.reverse = reverse_link
        reverse_link.reverse = link


CLASSES = frozendict(_load_classes())
ENTITY = CLASSES["Entity"]
EXTENSION = CLASSES["Extension"]
DOMAIN = CLASSES["Domain"]
ADMIN_DOMAIN = CLASSES["AdminDomain"]
SERVICE = CLASSES["Service"]
ENDPOINT = CLASSES["Endpoint"]
ENTITY_CLASSES = tuple(cls for cls in CLASSES.values() if cls.parent)
TOP_CLASSES = tuple(cls for cls in ENTITY_CLASSES if cls.top is cls)
STORED_LINKS = tuple(link for cls in ENTITY_CLASSES for link in cls.own_links.values() if link.is_stored)
_CLASSES_BY_LOWERCASE_NAME = frozendict({name.lower(): cls for name, cls in CLASSES.items()})


def find_class(name: str) -> GlueClass | None:
    """Return the class called `name`, ignoring case, or None."""
    return _CLASSES_BY_LOWERCASE_NAME.get(name.lower())


def get_entity_class(name: str) -> GlueClass:
    """Return the class called `name`, ignoring case. Raise `GluemanError` unless it is Entity or a subclass."""
    cls = find_class(name)
    if cls and cls.is_a(ENTITY):
        return cls
    class_names = (entity_class.name for entity_class in ENTITY_CLASSES)
    suggestion = format_suggestion(name, class_names, "; `glueman explain` lists the classes")
    raise GluemanError(f"{name} is not an entity class{suggestion}")
