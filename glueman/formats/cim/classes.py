"""The CIM classes and namespaces, derived from the GLUE model and realizations/cim/mapping.toml."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from glueman.model.classes import ENTITY, ENTITY_CLASSES, EXTENSION, STORED_LINKS, Attribute, Field, GlueClass, Link
from glueman.model.data import load_package_toml
from glueman.model.values import UNIT_NAMES

MAPPING = load_package_toml("realizations", "cim/mapping.toml")
_TRUE = ("true",)

type Qualifiers = dict[str, tuple[Any, ...]]
"""The values of each qualifier, by qualifier name."""
type CimProperty = ValueProperty | Reference


class QualifierType(NamedTuple):
    """The declaration of a qualifier."""

    name: str
    type: str
    scopes: Sequence[str]
    flavors: Sequence[str]
    is_array: bool


QUALIFIER_TYPES = frozendict(
    (name, QualifierType(name, row["type"], row["scopes"], row.get("flavors", ()), row.get("array", False)))
    for name, row in MAPPING["qualifiers"].items()
)


@dataclass(frozen=True, eq=False)
class _Property:
    name: str
    class_origin: str
    """The name of the class that declares the property."""
    qualifiers: Qualifiers


@dataclass(frozen=True, eq=False)
class ValueProperty(_Property):
    """A property that holds the values of the GLUE attribute or link `field`."""

    field: Field
    type: str
    is_array: bool


@dataclass(frozen=True, eq=False)
class Reference(_Property):
    """One end of an association. Its name is the role of the referenced instance."""

    target: CimClass


class CimClass:
    """A CIM class. Every instance is an `Entity` of class `model`, so all classes share the filters and writers."""

    def __init__(
        self, name: str, model: GlueClass, own_properties: Iterable[CimProperty], parent: CimClass | None = None
    ) -> None:
        self.name = name
        self.model = model
        self.parent = parent
        self.is_entity_class = model.is_a(ENTITY)

        inherited_properties = parent.properties if parent else ()
        self.properties: tuple[CimProperty, ...] = (*inherited_properties, *own_properties)
        self.keys = tuple(prop for prop in self.properties if "Key" in prop.qualifiers)
        self.references = tuple(prop for prop in self.properties if isinstance(prop, Reference))
        self._properties_by_name = {prop.name.lower(): prop for prop in self.properties}

        self.qualifiers: Qualifiers = {}
        if self.references:
            self.qualifiers["Association"] = _TRUE
        if model.is_abstract:
            self.qualifiers["Abstract"] = _TRUE
        self.qualifiers["Description"] = (model.description,)

    def is_a(self, other: CimClass) -> bool:
        return self.model.is_a(other.model)

    def find_property(self, name: str) -> CimProperty | None:
        """Return the property called `name`, ignoring case, or None."""
        return self._properties_by_name.get(name.lower())


class Namespace:
    def __init__(self, name: str, classes: Iterable[CimClass]) -> None:
        self.name = name
        self.classes = tuple(classes)
        self._classes_by_name = {cls.name.lower(): cls for cls in self.classes}

    def find_class(self, name: str) -> CimClass | None:
        """Return the class called `name`, ignoring case, or None."""
        return self._classes_by_name.get(name.lower())


def _build_value_property(class_origin: str, field: Field, key_names: Collection[str]) -> ValueProperty:
    cim_types = MAPPING["types"]
    cim_type = cim_types.get(field.type.name) or cim_types.get(field.type.kind, "string")
    qualifiers: Qualifiers = {}
    if field.name in key_names:
        qualifiers["Key"] = _TRUE
    # A required link may be missing, and a required boolean is NULL when it is undefined.
    elif field.is_required and isinstance(field, Attribute) and cim_type != "boolean":
        qualifiers["Required"] = _TRUE
    if isinstance(field, Attribute):
        qualifiers["Description"] = (field.description,)
    elif isinstance(field, Link):
        qualifiers["Description"] = (f"The ID of a linked {field.target.name}, which may be published elsewhere",)
    if field.unit:
        qualifiers["Units"] = (UNIT_NAMES.get(field.unit, field.unit),)
    if field.type.kind == "closed" and cim_type == "string":
        qualifiers["ValueMap"] = (*field.type.values, *field.type.substitutes)
    return ValueProperty(field.name, class_origin, qualifiers, field, cim_type, is_array=field.max_values > 1)


def _build_entity_classes() -> Mapping[GlueClass, CimClass]:
    classes: dict[GlueClass, CimClass] = {}
    for model in (ENTITY, *ENTITY_CLASSES):
        name = MAPPING["prefix"] + model.name
        stored_links = [link for link in model.own_links.values() if link.is_stored]
        fields = (*model.own_attributes.values(), *stored_links)
        properties = [_build_value_property(name, field, key_names=("ID",)) for field in fields]
        parent = classes[model.parent] if model.parent else None
        classes[model] = CimClass(name, model, properties, parent)
    return classes


def _build_class_from_table(name: str, table: dict[str, Any], key_names: Collection[str]) -> CimClass:
    """Build a class that is not a GLUE entity. `table` has the layout of a class in the model's TOML."""
    model = GlueClass(name, None, table)
    properties = [_build_value_property(name, field, key_names) for field in model.attributes.values()]
    return CimClass(name, model, properties)


def _build_extension_class() -> CimClass:
    model_attributes = {
        name: {"type": attribute.type.name, "count": attribute.cardinality, "about": attribute.description}
        for name, attribute in EXTENSION.attributes.items()
    }
    table = {"about": EXTENSION.description, "attributes": MAPPING["extension"]["attributes"] | model_attributes}
    return _build_class_from_table(MAPPING["prefix"] + EXTENSION.name, table, MAPPING["extension"]["keys"])


def _build_namespace_class() -> CimClass:
    table = MAPPING["namespace_class"]
    return _build_class_from_table(table["name"], table, key_names=table["attributes"])


def _build_association(
    name: str, roles: Sequence[str], owner: CimClass, target: CimClass, *, has_single_target: bool
) -> CimClass:
    """Build the association between `owner` and `target`. `roles` names their references, in that order."""
    owner_role, target_role = roles
    target_qualifiers: Qualifiers = {"Key": _TRUE}
    if has_single_target:
        target_qualifiers["Max"] = (1,)
    references = (
        Reference(owner_role, name, {"Key": _TRUE}, owner),
        Reference(target_role, name, target_qualifiers, target),
    )
    model = GlueClass(name, None, {"about": f"Links each {owner_role} to its {target_role}"})
    return CimClass(name, model, references)


def _build_link_association(link: Link) -> CimClass:
    link_name = link.name.removesuffix("ID")
    roles = (link.reverse.name.removesuffix("ID"), link_name) if link.reverse else MAPPING["roles"][repr(link)]
    owner = _ENTITY_CLASSES_BY_MODEL[link.owner]
    target = _ENTITY_CLASSES_BY_MODEL[link.target]
    return _build_association(f"{owner.name}_{link_name}", roles, owner, target, has_single_target=link.max_values == 1)


_ENTITY_CLASSES_BY_MODEL = _build_entity_classes()
ENTITY_CLASS = _ENTITY_CLASSES_BY_MODEL[ENTITY]
EXTENSION_CLASS = _build_extension_class()
NAMESPACE_CLASS = _build_namespace_class()

EXTENSION_ASSOCIATION = _build_association(
    f"{ENTITY_CLASS.name}_{EXTENSION.name}",
    (ENTITY.name, EXTENSION.name),
    ENTITY_CLASS,
    EXTENSION_CLASS,
    has_single_target=False,
)
LINKS_BY_ASSOCIATION = frozendict((_build_link_association(link), link) for link in STORED_LINKS)
ASSOCIATIONS = (*LINKS_BY_ASSOCIATION, EXTENSION_ASSOCIATION)

GLUE_NAMESPACE = Namespace(MAPPING["namespace"], (*_ENTITY_CLASSES_BY_MODEL.values(), EXTENSION_CLASS, *ASSOCIATIONS))
_INTEROP_NAMESPACE = Namespace(MAPPING["interop_namespace"], [NAMESPACE_CLASS])
NAMESPACES = frozendict((namespace.name, namespace) for namespace in (GLUE_NAMESPACE, _INTEROP_NAMESPACE))

CLASSES_BY_MODEL = frozendict((cls.model, cls) for namespace in NAMESPACES.values() for cls in namespace.classes)
"""Maps `instance.cls` to the CIM class of the instance."""
