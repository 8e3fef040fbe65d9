"""The content model of each class's element, from realizations/xml/mapping.toml.

The writers and the generated XML Schemas both follow it. As in XML Schema, a *particle* is one item of the sequence
that makes up an element's content.
"""

from functools import cache
from typing import Literal, NamedTuple

from glueman.formats.losses import LinkSlot, parse_slot
from glueman.model.classes import CLASSES, ENTITY, Attribute, GlueClass, Link
from glueman.model.data import load_package_toml
from glueman.model.values import is_local_id, is_uri_reference

MAPPING = load_package_toml("realizations", "xml/mapping.toml")
NAMESPACE: str = MAPPING["namespace"]
PI_TARGET = "glueman"
"""The target of GLUEMan's own processing instructions."""
FLAT_CLASSES = tuple(CLASSES[name] for name in MAPPING["flat"])
"""The concrete classes, in the document order of flat XML."""
_MAX_INT32 = 2**31 - 1

type Dialect = Literal["flat", "nested", "arc"]


class Leaf(NamedTuple):
    """The elements that hold the values of one GLUE attribute."""

    tag: str
    attribute: Attribute
    max_value: int | None = None
    """Set where the XSD allows a smaller range than the model."""


class Extensions(NamedTuple):
    """The Extensions element."""


class Children(NamedTuple):
    """The elements of nested entities."""

    classes: tuple[GlueClass, ...]
    wrapper_tag: str = ""
    is_single: bool = False


class Associations(NamedTuple):
    """The Associations element."""

    slots: tuple[LinkSlot, ...]
    is_always_present: bool = False


type Particle = Leaf | Extensions | Children | Associations


class Layout(NamedTuple):
    """The XML attributes and the content of one class's element."""

    base_type: str | None
    xml_attributes: tuple[Attribute, ...]
    particles: tuple[Particle, ...]
    omitted_attribute_names: tuple[str, ...]
    """The GLUE attributes for which the XSD has no element."""

    @property
    def slots(self) -> list[LinkSlot]:
        return [*particle.slots for particle in self.particles if isinstance(particle, Associations)]


@cache
def get_layout(cls: GlueClass, dialect: Dialect) -> Layout:
    """Return the layout of the element for `cls` in `dialect`."""
    if dialect != "arc" and cls.name in MAPPING["not_entities"]:
        lineage = cls.lineage[1:]
        xml_attributes = []
        omitted_names = [*ENTITY.attributes, "Extension"]
    else:
        lineage = cls.lineage
        xml_attributes = [ENTITY.attributes[name] for name in MAPPING["xml_attributes"]]
        omitted_names = []

    particles: list[Particle] = []
    for ancestor in lineage:
        for name, attribute in ancestor.own_attributes.items():
            if dialect == "nested" and repr(attribute) in MAPPING["nested"]["omitted"]:
                omitted_names.append(name)
            elif name not in MAPPING["xml_attributes"]:
                particles.append(_create_leaf(attribute, dialect))
        if ancestor is ENTITY:
            particles.append(Extensions())
        elif dialect != "flat":
            specs = MAPPING["nested"]["inherited"].get(ancestor.name, ())
            particles += [_parse_particle(cls, spec, dialect) for spec in specs]

    if dialect == "flat":
        slots = _parse_slots(cls, MAPPING["flat"][cls.name], dialect)
        particles.append(Associations(slots, is_always_present=True))
    else:
        specs = MAPPING[dialect]["own"].get(cls.name) or MAPPING["nested"]["own"].get(cls.name, ())
        particles += [_parse_particle(cls, spec, dialect) for spec in specs]

    base_type = cls.top.name if cls.top.name in MAPPING["base_types"] else None
    return Layout(base_type, tuple(xml_attributes), tuple(particles), tuple(omitted_names))


def _create_leaf(attribute: Attribute, dialect: Dialect) -> Leaf:
    if dialect == "arc":  # ARC XML has no XSD, so the defects of the XSDs do not apply.
        return Leaf(attribute.name, attribute)
    tag = MAPPING["misspelled_tags"].get(attribute.name, attribute.name)
    max_value = _MAX_INT32 if repr(attribute) in MAPPING["signed_32_bits"] else None
    return Leaf(tag, attribute, max_value)


def _parse_particle(cls: GlueClass, spec: str, dialect: Dialect) -> Children | Associations:
    """Parse a `spec` such as "(ServiceID)", "Location?" or "Activities/Activity"."""
    if spec.startswith("("):
        return Associations(_parse_slots(cls, spec.strip("()"), dialect))
    wrapper_tag, _, class_names = spec.rstrip("?").rpartition("/")
    classes = tuple(CLASSES[name] for name in class_names.split())
    return Children(classes, wrapper_tag, is_single=spec.endswith("?") and dialect != "arc")


def _parse_slots(cls: GlueClass, specs: str, dialect: Dialect) -> tuple[LinkSlot, ...]:
    """Parse the space-separated `specs`. A leading ~ marks a link that the XSD types as LocalID_t."""
    slots = []
    for spec in specs.split():
        predicate = _is_local_id_and_uri if spec.startswith("~") else None
        slots.append(parse_slot(cls, spec.lstrip("~"), predicate))
    return tuple(slots)


def _is_local_id_and_uri(entity_id: str) -> bool:
    """Return whether `entity_id` is valid both in a link of type LocalID_t and in the target's own ID element."""
    return is_local_id(entity_id) and is_uri_reference(entity_id)


@cache
def get_containment_links(cls: GlueClass) -> tuple[Link, ...]:
    """Return the links of `cls` that nesting in a parent element can express."""
    link_names = cls.parent_link_names or ("ParentDomainID",)
    return tuple(cls.links[name] for name in link_names)
