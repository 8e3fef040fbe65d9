"""Render the element of one entity.

The XML is built from strings, not with lxml, because that is faster and can be streamed. It is safe because the model
has already rejected every character that XML cannot represent.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

from glueman.formats.losses import LinkSlot, lose
from glueman.formats.xml.layout import PI_TARGET, Associations, Children, Dialect, Extensions, Leaf, get_layout
from glueman.formats.xml.text import escape_text
from glueman.model.classes import Attribute, GlueClass
from glueman.model.entity import Entity
from glueman.model.findings import Report
from glueman.model.values import TYPES, Value, ValueType, escape_id, escape_local_id
from glueman.snapshot.snapshot import Snapshot

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_TITLES = frozendict(flat="flat XML", nested="nested XML", arc="ARC XML")

type _Encoder = Callable[[str], str]
"""Converts a value to the content of its element."""
type _LeafTemplate = tuple[str, str, str, _Encoder | None]
"""The attribute name, start tag, end tag, and encoder unless `_is_safe_scalar`. A plain tuple unpacks fastest."""


class _AssociationsTemplate(NamedTuple):
    slots: list[tuple[LinkSlot, str, str]]
    """Each slot with its start tag and end tag."""
    start_tag: str
    end_tag: str
    empty_element: str
    """The output for an entity without links."""


type _Section = list[_LeafTemplate] | _AssociationsTemplate | Children | Extensions


class _Template(NamedTuple):
    """The content of a layout with all tags preformatted, and with consecutive leaves grouped in lists."""

    sections: list[_Section]
    max_values: list[tuple[str, int]]
    """The name and the maximum of each attribute whose range the XSD restricts."""


class ElementWriter:
    """Renders entities of one snapshot in one dialect, and reports the data that the dialect cannot represent."""

    def __init__(self, snapshot: Snapshot, dialect: Dialect, report: Report) -> None:
        self._snapshot = snapshot
        self._dialect = dialect
        self._report = report
        self._encode_id = _create_encoder(TYPES["ID"], dialect)
        self._encode_local_id = _create_encoder(TYPES["LocalID"], dialect)
        self.title = _TITLES[dialect]

    def render_entity(
        self,
        entity: Entity,
        indent: str,
        render_children: Callable[[Children, str], Iterable[str]] | None = None,
        include_links: bool = True,
    ) -> Iterator[str]:
        """Yield the element for `entity` in chunks. `render_children(particle, indent)` yields its nested entities."""
        # This runs once per entity, so the common cases are inlined.
        values = entity.values
        child_indent = indent + "  "
        base_type, xml_attributes, _, omitted_names = get_layout(entity.cls, self._dialect)
        sections, max_values = _compile_template(entity.cls, self._dialect, child_indent)

        attribute_text = f' BaseType="{base_type}"' if base_type else ""
        for attribute in xml_attributes:
            if attribute.name in values:
                attribute_text += f' {attribute.name}="{values[attribute.name][0]}"'
        lines = [f"{indent}<{entity.cls.name}{attribute_text}>\n"]

        for name in omitted_names:
            if name == "ID":
                lines.append(f"{child_indent}<?{PI_TARGET} ID {_escape_value(entity.id)}?>\n")
            elif name in values:
                lose(self._report, entity, name, f"the schema of {self.title} has no element for this attribute")

        for name, max_value in max_values:
            if name in values and max(values[name]) > max_value:
                values = values | {name: self._filter_in_range(entity, name, max_value)}
                if not values[name]:
                    del values[name]

        for section in sections:
            if isinstance(section, list):
                lines += [
                    _format_elements(start_tag, values[name], end_tag, encode)
                    if encode
                    else f"{start_tag}{values[name][0]}{end_tag}"
                    for name, start_tag, end_tag, encode in section
                    if name in values
                ]
            elif isinstance(section, _AssociationsTemplate):
                if include_links:
                    lines.append(self._format_associations(entity, section))
            elif isinstance(section, Children):
                yield "".join(lines)
                lines = []
                if render_children:
                    yield from render_children(section, child_indent)
            elif entity.extensions:
                lines += _render_extensions(entity, child_indent, self._encode_local_id)
        lines.append(f"{indent}</{entity.cls.name}>\n")
        yield "".join(lines)

    def _filter_in_range(self, entity: Entity, name: str, max_value: int) -> tuple[Value, ...]:
        """Return the values of attribute `name` that do not exceed `max_value`, and report the others as lost."""
        for value in entity.values[name]:
            if value > max_value:
                lose(self._report, entity, name, f"the maximum in {self.title} is {max_value}", value)
        return tuple(value for value in entity.values[name] if value <= max_value)

    def _format_associations(self, entity: Entity, template: _AssociationsTemplate) -> str:
        snapshot = self._snapshot
        lines = [
            _format_elements(start_tag, target_ids, end_tag, self._encode_id)
            for slot, start_tag, end_tag in template.slots
            if (target_ids := slot.get_output_ids(snapshot, entity))
        ]
        if not lines:
            return template.empty_element
        return f"{template.start_tag}{''.join(lines)}{template.end_tag}"


@cache
def _compile_template(cls: GlueClass, dialect: Dialect, indent: str) -> _Template:
    sections: list[_Section] = []
    max_values = []
    for particle in get_layout(cls, dialect).particles:
        if isinstance(particle, Leaf):
            attribute = particle.attribute
            encode = None if _is_safe_scalar(attribute) else _create_encoder(attribute.type, dialect)
            leaf = (attribute.name, *_format_tags(indent, particle.tag), encode)
            if sections and isinstance(sections[-1], list):
                sections[-1].append(leaf)
            else:
                sections.append([leaf])
            if particle.max_value:
                max_values.append((attribute.name, particle.max_value))
        elif isinstance(particle, Associations):
            sections.append(_compile_associations(particle, indent))
        else:
            sections.append(particle)
    return _Template(sections, max_values)


def _compile_associations(associations: Associations, indent: str) -> _AssociationsTemplate:
    return _AssociationsTemplate(
        slots=[(slot, *_format_tags(f"{indent}  ", slot.name)) for slot in associations.slots],
        start_tag=f"{indent}<Associations>\n",
        end_tag=f"{indent}</Associations>\n",
        empty_element=f"{indent}<Associations/>\n" if associations.is_always_present else "",
    )


def _is_safe_scalar(attribute: Attribute) -> bool:
    """Return whether `attribute` is single-valued and its value never needs escaping."""
    value_type = attribute.type
    is_plain = value_type.is_number or value_type.kind in ("closed", "time")
    return attribute.max_values == 1 and is_plain and not value_type.substitutes


def _create_encoder(value_type: ValueType, dialect: Dialect) -> _Encoder:
    """Return the encoder for `value_type`. ARC XML has no schema, so it needs no substitutes."""
    if dialect == "arc":
        return _escape_value
    if value_type.substitutes:
        return partial(_encode_substitute, lambda text: value_type.substitutes.get(text, text))
    if value_type.kind == "id":
        return partial(_encode_substitute, escape_id)
    if value_type.kind == "local-id":
        return partial(_encode_substitute, escape_local_id)
    return _escape_value


def _encode_substitute(find_substitute: Callable[[str], str], text: str) -> str:
    """Escape `text`. If the schema forbids it, write its substitute, and an instruction that holds the original."""
    substitute = find_substitute(text)
    if substitute == text:
        return escape_text(text)
    return f"{escape_text(substitute)}<?{PI_TARGET} value {escape_text(text)}?>"


def _format_tags(indent: str, name: str) -> tuple[str, str]:
    return f"{indent}<{name}>", f"</{name}>\n"


def _escape_value(text: str) -> str:
    """Escape `text`. If it has leading or trailing whitespace, add the instruction that stops the reader's trimming."""
    if text == text.strip():
        return escape_text(text)
    return f"{escape_text(text)}<?{PI_TARGET} exact?>"


def _format_elements(start_tag: str, values: tuple[Value, ...], end_tag: str, encode: _Encoder) -> str:
    """Return one element for each of `values`."""
    if len(values) == 1:
        return f"{start_tag}{encode(str(values[0]))}{end_tag}"
    return "".join([f"{start_tag}{encode(str(value))}{end_tag}" for value in values])


def _render_extensions(entity: Entity, indent: str, encode_local_id: _Encoder) -> Iterator[str]:
    yield f"{indent}<Extensions>\n"
    for key, value, local_id in entity.extensions:
        content = f"<Key>{_escape_value(key)}</Key><Value>{_escape_value(value)}</Value>"
        yield f"{indent}  <Extension><LocalID>{encode_local_id(local_id)}</LocalID>{content}</Extension>\n"
    yield f"{indent}</Extensions>\n"
