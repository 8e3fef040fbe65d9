"""LDAP attribute types and object classes: those of GLUE 2.0, derived from the model, and the others of a BDII."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from glueman.formats.base import RenderOptions
from glueman.ldap.mapping import (
    EXTENSION_OWNER_KEY,
    GROUP_CLASS,
    MAPPING,
    OWN_FOREIGN_KEYS,
    get_ldap_name,
    is_single_valued,
    load_foreign_schema,
)
from glueman.ldap.matching_rules import MATCHING_RULES, MatchingRule
from glueman.model.classes import CLASSES, ENTITY, EXTENSION, Attribute, GlueClass

HAS_SUBORDINATES = "hasSubordinates"

_EXACT_RULE = MATCHING_RULES["exact"]
_INTEGER_RULE = MATCHING_RULES["integer"]


def _format_definition_start(oid: str, names: tuple[str, ...], description: str) -> list[str]:
    name_list = " ".join(f"'{name}'" for name in names)
    if len(names) > 1:
        name_list = f"( {name_list} )"
    lines = [f"( {oid} NAME {name_list}"]
    if description:
        lines.append(f"DESC '{description}'")
    return lines


class AttributeType(NamedTuple):
    oid: str
    names: tuple[str, ...]
    rule: MatchingRule
    is_single_valued: bool = True
    description: str = ""
    is_operational: bool = False

    def format_definition(self) -> list[str]:
        """Return the lines of the AttributeTypeDescription (RFC 4512)."""
        clauses = [self.rule.definition]
        if self.is_single_valued:
            clauses.append("SINGLE-VALUE")
        if self.is_operational:
            clauses.append("NO-USER-MODIFICATION USAGE directoryOperation")
        return [*_format_definition_start(self.oid, self.names, self.description), f"{' '.join(clauses)} )"]


class ObjectClass(NamedTuple):
    oid: str
    names: tuple[str, ...]
    superclass: str | None
    """The name of the superclass."""
    kind: str
    """One of "abstract", "structural" and "auxiliary"."""
    attributes: dict[str, bool]
    """Whether each attribute is required, by name."""
    description: str = ""

    def format_definition(self) -> list[str]:
        """Return the lines of the ObjectClassDescription (RFC 4512), with one attribute per line."""
        lines = _format_definition_start(self.oid, self.names, self.description)
        lines.append(f"SUP {self.superclass} {self.kind.upper()}" if self.superclass else self.kind.upper())
        required_names = [name for name, is_required in self.attributes.items() if is_required]
        optional_names = [name for name, is_required in self.attributes.items() if not is_required]
        for keyword, names in (("MUST", required_names), ("MAY", optional_names)):
            if names:
                name_list = " $\n  ".join(names)
                lines += f"{keyword} ( {name_list} )".split("\n")
        lines[-1] += " )"
        return lines


type Definition = AttributeType | ObjectClass


def _get_matching_rule(attribute: Attribute) -> MatchingRule:
    is_integer = attribute.type.kind == "integer" and repr(attribute) not in MAPPING["strings"]
    return _INTEGER_RULE if is_integer else _EXACT_RULE


def _iter_own_attribute_types(cls: GlueClass, class_oid: str) -> Iterator[tuple[AttributeType, bool]]:
    """Yield each attribute type that `cls` declares, with whether it is required.

    The last arcs of their OIDs count up from 1, except where the mapping sets one.
    """
    class_mapping = MAPPING["classes"][cls.name]
    explicit_arcs = class_mapping.get("arcs", {})
    attributes = [attribute for attribute in cls.own_attributes.values() if attribute.name != "ID"]
    if cls.parent is ENTITY:
        attributes.insert(0, cls.attributes["ID"])

    def create_type(arc: int, name: str, rule: MatchingRule, is_single: bool, description: str) -> AttributeType:
        return AttributeType(f"{class_oid}.{arc}", (name,), rule, is_single, description)

    arc = 0
    for attribute in attributes:
        arc = explicit_arcs.get(attribute.name, arc + 1)
        name = get_ldap_name(cls, attribute)
        rule = _get_matching_rule(attribute)
        yield create_type(arc, name, rule, is_single_valued(attribute), attribute.description), attribute.is_required
    for key in OWN_FOREIGN_KEYS[cls]:
        arc = explicit_arcs.get(key.short_name, arc + 1)
        description = f"The ID of a linked {cls.get_link_target(key.link).name}"
        yield create_type(arc, key.ldap_name, _EXACT_RULE, not key.is_repeatable, description), key.is_mandatory
    if cls is EXTENSION:
        description = "The ID of the entity that it extends"
        yield create_type(arc + 1, EXTENSION_OWNER_KEY, _EXACT_RULE, False, description), True
    for name, arc in class_mapping.get("extra", {}).items():
        yield create_type(arc, f"GLUE2{cls.name}{name}", _INTEGER_RULE, True, "Not in the model"), False


def _iter_glue2_definitions() -> Iterator[Definition]:
    """Yield the definitions of GLUE 2.0, each class after its attribute types."""
    group_oid = f"{MAPPING['oid']}.{MAPPING['group']['arc']}"
    group_id_names = tuple(MAPPING["group"]["names"])
    yield AttributeType(f"{group_oid}.1", group_id_names, _EXACT_RULE, description="A name among its siblings")
    yield ObjectClass(
        group_oid, (GROUP_CLASS,), None, "structural", {group_id_names[0]: True}, "An entry that only holds others"
    )
    for cls in CLASSES.values():
        class_oid = f"{MAPPING['oid']}.{MAPPING['classes'][cls.name]['arc']}"
        attributes = {}
        for attribute_type, is_required in _iter_own_attribute_types(cls, class_oid):
            attributes[attribute_type.names[0]] = is_required
            yield attribute_type
        superclass = f"GLUE2{cls.parent.name}" if cls.parent else None
        kind = "abstract" if cls is ENTITY else "structural"
        yield ObjectClass(class_oid, (f"GLUE2{cls.name}",), superclass, kind, attributes, cls.description)


def _iter_foreign_definitions() -> Iterator[Definition]:
    schema = load_foreign_schema()
    for section in ("attributes", "operational"):
        for rule_name, oid_specs in schema[section].items():
            for name, oid_spec in oid_specs.items():
                yield AttributeType(
                    oid_spec.rstrip("*"),
                    (name,),
                    MATCHING_RULES[rule_name],
                    is_single_valued="*" not in oid_spec,
                    is_operational=section == "operational",
                )
    for name, class_spec in schema["classes"].items():
        attributes = {spec.rstrip("!"): "!" in spec for spec in class_spec["attributes"].split()}
        names = (name, class_spec["alias"]) if "alias" in class_spec else (name,)
        yield ObjectClass(class_spec["oid"], names, class_spec.get("extends"), class_spec["kind"], attributes)


@cache
def get_definitions() -> tuple[Definition, ...]:
    return (*_iter_foreign_definitions(), *_iter_glue2_definitions())


def _index_definitions[T: Definition](definition_type: type[T]) -> dict[str, T]:
    definitions = [definition for definition in get_definitions() if isinstance(definition, definition_type)]
    return {key.lower(): definition for definition in definitions for key in (definition.oid, *definition.names)}


@cache
def get_attribute_types() -> dict[str, AttributeType]:
    """Return the attribute types by OID and by each lower-case name."""
    return _index_definitions(AttributeType)


@cache
def get_object_classes() -> dict[str, ObjectClass]:
    """Return the object classes by OID and by each lower-case name."""
    return _index_definitions(ObjectClass)


def generate_ldap_schema(_options: RenderOptions) -> str:
    """Return the GLUE 2.0 schema in the format of slapd.conf."""
    chunks = ["# The GLUE 2.0 LDAP schema, from `glueman schema -f ldif`.\n"]
    for definition in _iter_glue2_definitions():
        text = "\n  ".join(definition.format_definition())
        chunks.append(f"attributetype {text}" if isinstance(definition, AttributeType) else f"objectclass {text}\n")
    return "\n".join(chunks)
