"""Writes CIM classes, instances and their paths as CIM-XML (DSP0201).

wbemcli reads only a subset of XML, so elements that can have content are never self-closed, text is raw UTF-8, and
every key states its VALUETYPE.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from glueman.formats.cim.classes import (
    CLASSES_BY_MODEL,
    QUALIFIER_TYPES,
    CimClass,
    CimProperty,
    Namespace,
    Qualifiers,
    QualifierType,
    Reference,
    ValueProperty,
)
from glueman.formats.cim.values import UNDEFINED, ValueFormatter, get_value_formatter
from glueman.formats.xml.text import escape_text
from glueman.model.classes import GlueClass
from glueman.model.entity import Entity

_FLAVOR_ATTRIBUTES = frozendict(
    {
        "DisableOverride": ' OVERRIDABLE="false"',
        "Restricted": ' TOSUBCLASS="false"',
        "Translatable": ' TRANSLATABLE="true"',
    }
)
_SCOPES = ("class", "association", "reference", "property", "method", "parameter", "indication")


class View(NamedTuple):
    """Selects the parts of a class or instance to write."""

    property_names: frozenset[str] | None = None
    """In lower case. None selects all properties."""
    include_class_origin: bool = False
    include_qualifiers: bool = False
    is_local_only: bool = False
    """Whether inherited properties are omitted."""

    def select_properties(self, cls: CimClass) -> list[CimProperty]:
        properties = list(cls.properties)
        if self.property_names is not None:
            properties = [prop for prop in properties if prop.name.lower() in self.property_names]
        if self.is_local_only:
            properties = [prop for prop in properties if prop.class_origin == cls.name]
        return properties


class _PropertyTemplate(NamedTuple):
    """The markup of a property that is the same in every instance."""

    name: str
    start_tag: str
    end_tag: str
    null_element: str
    format_scalar: ValueFormatter | None
    """Set for the common case: a single value that cannot stand for NULL."""
    prop: CimProperty


def quote_attribute(text: str) -> str:
    """Return `text` escaped and quoted as the value of an XML attribute."""
    return '"' + escape_text(text).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;") + '"'


def render_instance(instance: Entity, view: View) -> Iterator[str]:
    """Yield the INSTANCE element of `instance`.

    No chunk holds more than one value, so the caller can switch to streaming as soon as the text grows long.
    """
    values = instance.values
    # Markup is buffered until the next value, because every chunk passes through several generators.
    pending = f'<INSTANCE CLASSNAME="{CLASSES_BY_MODEL[instance.cls].name}">\n'
    for name, start_tag, end_tag, null_element, format_scalar, prop in _get_property_templates(instance.cls, view):
        if name not in values:
            pending += null_element
        elif format_scalar:
            yield f"{pending}{start_tag}<VALUE>{format_scalar(values[name][0])}</VALUE>{end_tag}"
            pending = ""
        else:
            yield pending + start_tag
            yield from render_property_value(prop, instance)
            pending = end_tag
    yield pending + "</INSTANCE>\n"


def render_property_value(prop: CimProperty, instance: Entity) -> Iterator[str]:
    """Return the chunks of the value of `prop` in `instance`. NULL has no chunks."""
    values = instance.values.get(prop.name, ())
    if isinstance(prop, Reference):
        return iter([f"<VALUE.REFERENCE>{format_instance_name(values[0])}</VALUE.REFERENCE>"])
    if not values or (prop.type == "boolean" and values == UNDEFINED):
        return iter(())
    return _render_values(prop.type, prop.is_array, values)


def format_instance_name(instance: Entity) -> str:
    cls = CLASSES_BY_MODEL[instance.cls]
    bindings = ""
    for key in cls.keys:
        if isinstance(key, Reference):
            value = "".join(render_property_value(key, instance))
        else:
            value = f'<KEYVALUE VALUETYPE="string" TYPE="string">{escape_text(instance.values[key.name][0])}</KEYVALUE>'
        bindings += f'<KEYBINDING NAME="{key.name}">{value}</KEYBINDING>'
    return f'<INSTANCENAME CLASSNAME="{cls.name}">{bindings}</INSTANCENAME>\n'


def format_namespace_path(host: str, namespace: Namespace) -> str:
    segments = "".join(f'<NAMESPACE NAME="{segment}"/>' for segment in namespace.name.split("/"))
    local_path = f"<LOCALNAMESPACEPATH>{segments}</LOCALNAMESPACEPATH>"
    return f"<NAMESPACEPATH><HOST>{escape_text(host)}</HOST>{local_path}</NAMESPACEPATH>"


def format_class_name(cls: CimClass) -> str:
    return f'<CLASSNAME NAME="{cls.name}"/>\n'


def format_class(cls: CimClass, view: View) -> str:
    superclass_attribute = f' SUPERCLASS="{cls.parent.name}"' if cls.parent else ""
    chunks = [f'<CLASS NAME="{cls.name}"{superclass_attribute}>\n']
    if view.include_qualifiers:
        chunks.extend(_render_qualifiers(cls.qualifiers))
    for prop in view.select_properties(cls):
        propagated_attribute = "" if prop.class_origin == cls.name else ' PROPAGATED="true"'
        start_tag, end_tag = _format_property_tags(prop, view, propagated_attribute)
        chunks.append(start_tag)
        if view.include_qualifiers:
            chunks.extend(_render_qualifiers(prop.qualifiers, propagated_attribute))
        chunks.append(end_tag)
    chunks.append("</CLASS>\n")
    return "".join(chunks)


def format_qualifier_declaration(qualifier: QualifierType) -> str:
    scopes = [scope for scope in _SCOPES if scope in qualifier.scopes or "any" in qualifier.scopes]
    scope_attributes = "".join(f' {scope.upper()}="true"' for scope in scopes)
    attributes = f'{_format_qualifier_attributes(qualifier)} ISARRAY="{str(qualifier.is_array).lower()}"'
    default_value = "<VALUE>FALSE</VALUE>" if qualifier.type == "boolean" else ""
    return f"<QUALIFIER.DECLARATION {attributes}><SCOPE{scope_attributes}/>{default_value}</QUALIFIER.DECLARATION>\n"


@lru_cache(maxsize=512)
def _get_property_templates(model: GlueClass, view: View) -> tuple[_PropertyTemplate, ...]:
    templates = []
    for prop in view.select_properties(CLASSES_BY_MODEL[model]):
        start_tag, end_tag = _format_property_tags(prop, view)
        format_scalar = None
        if isinstance(prop, ValueProperty) and not prop.is_array and prop.type != "boolean":
            format_scalar = _get_text_formatter(prop.type)
        templates.append(_PropertyTemplate(prop.name, start_tag, end_tag, start_tag + end_tag, format_scalar, prop))
    return tuple(templates)


def _format_property_tags(prop: CimProperty, view: View, propagated_attribute: str = "") -> tuple[str, str]:
    """Return the start tag and the end tag of `prop`."""
    if isinstance(prop, Reference):
        tag = "PROPERTY.REFERENCE"
        type_attribute = f'REFERENCECLASS="{prop.target.name}"'
    else:
        tag = "PROPERTY.ARRAY" if prop.is_array else "PROPERTY"
        type_attribute = f'TYPE="{prop.type}"'
    origin_attribute = f' CLASSORIGIN="{prop.class_origin}"' if view.include_class_origin else ""
    return f'<{tag} NAME="{prop.name}" {type_attribute}{origin_attribute}{propagated_attribute}>', f"</{tag}>\n"


def _get_text_formatter(cim_type: str) -> ValueFormatter:
    return escape_text if cim_type == "string" else get_value_formatter(cim_type)


def _render_values(cim_type: str, is_array: bool, values: Sequence[Any]) -> Iterator[str]:
    if is_array:
        yield "<VALUE.ARRAY>"
    for text in map(_get_text_formatter(cim_type), values):
        yield f"<VALUE>{text}</VALUE>"
    if is_array:
        yield "</VALUE.ARRAY>"


def _format_qualifier_attributes(qualifier: QualifierType) -> str:
    flavor_attributes = "".join([_FLAVOR_ATTRIBUTES[flavor] for flavor in qualifier.flavors])
    return f'NAME="{qualifier.name}" TYPE="{qualifier.type}"{flavor_attributes}'


def _render_qualifiers(qualifiers: Qualifiers, propagated_attribute: str = "") -> Iterator[str]:
    for name, values in qualifiers.items():
        qualifier = QUALIFIER_TYPES[name]
        content = "".join(_render_values(qualifier.type, qualifier.is_array, values))
        yield f"<QUALIFIER {_format_qualifier_attributes(qualifier)}{propagated_attribute}>{content}</QUALIFIER>\n"
