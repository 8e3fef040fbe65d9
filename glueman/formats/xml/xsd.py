"""Generate the XML Schemas for flat and nested XML, from the same layouts as the documents."""

import sys

from lxml import etree
from lxml.builder import ElementMaker

from glueman.formats.base import RenderOptions
from glueman.formats.xml.layout import (
    FLAT_CLASSES,
    NAMESPACE,
    Associations,
    Children,
    Dialect,
    Extensions,
    Leaf,
    Particle,
    get_layout,
)
from glueman.model.classes import DOMAIN, EXTENSION, GlueClass
from glueman.model.values import TYPES, ValueType

_XS_NAMESPACE = "http://www.w3.org/2001/XMLSchema"
xs = ElementMaker(namespace=_XS_NAMESPACE, nsmap={"xs": _XS_NAMESPACE, "glue": NAMESPACE})
_BASE_TYPES = frozendict(id="anyURI", uri="anyURI", url="anyURI", time="dateTime", integer="integer", real="float")
_ZERO_OR_MORE = frozendict(minOccurs="0", maxOccurs="unbounded")
_ZERO_OR_ONE = frozendict(minOccurs="0")


def generate_flat_xsd(_options: RenderOptions) -> str:
    choices = []
    for top_class in dict.fromkeys(cls.top for cls in FLAT_CLASSES):
        elements = [xs.element(name=cls.name, type=f"glue:{cls.name}") for cls in top_class.concrete_classes]
        choices.append(xs.choice(*elements, **_ZERO_OR_MORE))
    return _render_schema("flat", "GLUE2", [*choices, _build_wildcard()])


def generate_nested_xsd(_options: RenderOptions) -> str:
    return _render_schema("nested", "Domains", _build_children(Children(DOMAIN.concrete_classes)))


def _render_schema(dialect: Dialect, root_name: str, root_content: list[etree._Element]) -> str:
    extension_leaves = [_build_leaf(Leaf(name, attribute)) for name, attribute in EXTENSION.attributes.items()]
    extension_type = xs.complexType(xs.sequence(*extension_leaves, _build_wildcard()))
    extension = xs.element(extension_type, name="Extension", **_ZERO_OR_MORE)
    schema = xs.schema(
        xs.element(xs.complexType(xs.sequence(*root_content)), name=root_name),
        xs.complexType(xs.sequence(extension, _build_wildcard()), name="Extensions"),
        *(_build_complex_type(cls, dialect) for cls in FLAT_CLASSES),
        *(_build_simple_type(value_type) for value_type in TYPES.values()),
        targetNamespace=NAMESPACE,
        elementFormDefault="qualified",
    )
    return etree.tostring(schema, xml_declaration=True, encoding="UTF-8", pretty_print=True).decode()


def _build_complex_type(cls: GlueClass, dialect: Dialect) -> etree._Element:
    layout = get_layout(cls, dialect)
    elements = [*_build_particle(particle) for particle in layout.particles]
    definition = xs.complexType(_build_annotation(cls.description), xs.sequence(*elements), name=cls.name)
    for attribute in layout.xml_attributes:
        definition.append(xs.attribute(name=attribute.name, type=f"glue:{attribute.type.name}_t"))
    if layout.base_type:
        definition.append(xs.attribute(name="BaseType", fixed=layout.base_type, use="required"))
    return definition


def _build_simple_type(value_type: ValueType) -> etree._Element:
    restriction = xs.restriction(base=f"xs:{_BASE_TYPES.get(value_type.kind, 'string')}")
    if value_type.kind == "closed":
        restriction.extend(xs.enumeration(value=value) for value in value_type.values)
    elif value_type.kind == "local-id":
        restriction.append(xs.pattern(value=r"[A-Za-z][A-Za-z0-9_.:\-]*"))
    elif value_type.is_number:
        build_lower_bound = xs.minExclusive if value_type.excludes_minimum else xs.minInclusive
        restriction.append(build_lower_bound(value=str(value_type.minimum)))
        restriction.append(xs.maxInclusive(value=str(value_type.maximum)))
    return xs.simpleType(_build_annotation(value_type.description), restriction, name=f"{value_type.name}_t")


def _build_particle(particle: Particle) -> list[etree._Element]:
    match particle:
        case Leaf():
            return [_build_leaf(particle)]
        case Extensions():
            return [xs.element(name="Extensions", type="glue:Extensions", **_ZERO_OR_ONE)]
        case Children():
            return _build_children(particle)
        case Associations():
            return [_build_associations(particle)]


def _build_leaf(leaf: Leaf) -> etree._Element:
    attribute = leaf.attribute
    description = f"{attribute.description} ({attribute.unit})" if attribute.unit else attribute.description
    type_name = "xs:int" if leaf.max_value else f"glue:{attribute.type.name}_t"
    occurs = _format_occurs(attribute.is_required, attribute.max_values)
    return xs.element(_build_annotation(description), name=leaf.tag, type=type_name, **occurs)


def _build_children(children: Children) -> list[etree._Element]:
    occurs = _ZERO_OR_ONE if children.is_single else _ZERO_OR_MORE
    elements = [xs.element(name=cls.name, type=f"glue:{cls.name}", **occurs) for cls in children.classes]
    if not children.wrapper_tag:
        return elements
    return [xs.element(xs.complexType(xs.sequence(*elements)), name=children.wrapper_tag, **_ZERO_OR_ONE)]


def _build_associations(associations: Associations) -> etree._Element:
    links = []
    for slot in associations.slots:
        occurs = _format_occurs(slot.is_required, sys.maxsize if slot.is_multivalued else 1)
        links.append(xs.element(name=slot.name, type="glue:ID_t", **occurs))
    is_required = associations.is_always_present or any(slot.is_required for slot in associations.slots)
    return xs.element(xs.complexType(xs.sequence(*links)), name="Associations", **_format_occurs(is_required, 1))


def _format_occurs(is_required: bool, max_count: int) -> dict[str, str]:
    """Return the minOccurs and maxOccurs attributes. A `max_count` of `sys.maxsize` means unbounded."""
    return {
        "minOccurs": "1" if is_required else "0",
        "maxOccurs": "unbounded" if max_count == sys.maxsize else str(max_count),
    }


def _build_annotation(text: str) -> etree._Element:
    return xs.annotation(xs.documentation(text))


def _build_wildcard() -> etree._Element:
    """Return a declaration that allows any number of elements from other namespaces."""
    return xs.any(namespace="##other", processContents="lax", **_ZERO_OR_MORE)
