"""Read flat, nested and draft GLUE XML, including GLUE that is embedded in another document.

The reader descends through foreign elements until it finds GLUE, and then through GLUE's root and wrapper elements to
the entities. It converts the leaves of an entity's element to items (see `glueman.formats.items`), passes those to the
builder, reads the nested entities, and frees the element.

In the 2008 drafts, some entities have only a LocalID, which is unique within their service. The reader derives an ID
for them, and resolves links by LocalID at the end of the document.
"""

import html
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

from lxml import etree

from glueman.formats.items import (
    NOTED,
    SKIP,
    Item,
    format_unknown_class,
    make_bad_value_item,
    parse_extension_item,
    parse_value_item,
    strip_note,
)
from glueman.formats.reading import SourceDataBuilder, transpose_items
from glueman.formats.xml.layout import MAPPING, PI_TARGET, get_containment_links
from glueman.formats.xml.names import (
    LEAF_CACHES,
    LOCAL_ID,
    ROOT_NAMES,
    WRAPPER_NAMES,
    create_foreign_item,
    find_element_class,
    format_foreign_element_message,
    is_draft_namespace,
    is_glue_namespace,
    is_ipf_namespace,
    parse_leaf,
    split_tag,
)
from glueman.formats.xml.parsing import create_depth_error, is_too_deep
from glueman.formats.xml.stream import Element, XmlStream
from glueman.model.classes import ENTITY, EXTENSION, SERVICE, GlueClass, Link
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.limits import MAX_NESTING_DEPTH
from glueman.model.values import PLACEHOLDER_LINK_ID

_STUB_MARKER_ITEM = parse_value_item(ENTITY.attributes["OtherInfo"], MAPPING["stub"]["marker"])


def read_xml(data: bytes, builder: SourceDataBuilder) -> None:
    """Add the entities of the document `data` to `builder`. Raise `SourceError` if it is invalid or has no GLUE."""
    with closing(XmlStream(data, builder.source)) as stream:
        reader = _XmlReader(builder, stream)
        has_glue = reader.search_for_glue(stream.root, depth=1)
    if not has_glue:
        root_name = etree.QName(stream.root).localname[:80]
        raise SourceError("unreadable", builder.source, f"there is no GLUE 2.0 in this {root_name} document")
    reader.resolve_local_links()
    # The reader checked the depth of the elements that it read. Skipped ones have a finding and are still in the tree.
    if builder.finding_count and is_too_deep(stream.root):
        raise create_depth_error(builder.source)


class _Context(NamedTuple):
    """What an element inherits from its ancestors."""

    is_draft: bool
    depth: int
    parent_class: GlueClass | None = None
    parent_id: str = ""
    service_id: str = ""
    """The scope of a draft's LocalIDs."""


class _PendingEntity:
    """The content of one entity's element, before it is passed to the builder."""

    def __init__(self, cls: GlueClass, line: int, context: _Context) -> None:
        self.cls = cls
        self.line = line
        self.context = context
        self.items: list[Item] = []
        self.item_lines: list[int] = []
        self.child_elements: list[Element] = []
        self.extension_elements: list[Element] = []

    def add_item(self, item: Item, line: int | None = None) -> None:
        self.items.append(item)
        self.item_lines.append(line or self.line)

    def get_text(self, field_name: str) -> str:
        """Return the first valid value of `field_name` as text, or an empty string."""
        field = self.cls.fields[field_name]
        for item in self.items:
            key, cell = strip_note(item) if item[0] is NOTED else item
            if key is field and cell:
                return str(cell[0])
        return ""

    def get_local_id(self) -> str:
        """Return the entity's own LocalID, or an empty string."""
        for key, cell in self.items:
            if key == LOCAL_ID:
                link, local_id = cell
                if not link:
                    return str(local_id)
        return ""


class _XmlReader:
    """Reads one document from `stream` into `builder`."""

    def __init__(self, builder: SourceDataBuilder, stream: XmlStream) -> None:
        self._builder = builder
        self._stream = stream
        # Keyed by service ID, top class and LocalID.
        self._derived_ids: dict[tuple[str, GlueClass, str], str] = {}
        # The entities with `LOCAL_ID` items, which wait for `resolve_local_links`.
        self._deferred_entities: list[_PendingEntity] = []

    def search_for_glue(self, element: Element, depth: int) -> bool:
        """Read all GLUE in the subtree of `element`, and return whether there was any."""
        self._check_depth(element, depth)
        namespace, name = split_tag(element.tag)
        if namespace:
            is_glue = is_glue_namespace(namespace)
        else:
            is_glue = name.lower() in ROOT_NAMES or self._is_entity_element(element)
        if is_glue:
            self._read_element(element, _Context(is_draft_namespace(namespace), depth))
            return True
        has_glue = False
        for child in self._stream.iter_children(element):
            if isinstance(child.tag, str) and self.search_for_glue(child, depth + 1):
                has_glue = True
        return has_glue

    def _check_depth(self, element: Element, depth: int) -> None:
        if depth > MAX_NESTING_DEPTH:
            raise create_depth_error(self._builder.source, element.sourceline)

    def _is_entity_element(self, element: Element) -> bool:
        """Return whether `element`, which has no namespace, is named after a class and has an ID child."""
        if not find_element_class(element.tag, None):
            return False
        children = self._stream.iter_children(element)
        return any(isinstance(child.tag, str) and split_tag(child.tag)[1] == "ID" for child in children)

    def _iter_child_elements(self, parent: Element) -> Iterator[Element]:
        """Yield the child elements of `parent`, and report any text between them."""
        for child in self._stream.iter_children(parent):
            if isinstance(child.tag, str):
                yield child
            self._stream.finish_element(child)
            if child.tail:
                self._report_stray_text(child.tail, child)
        if parent.text:
            self._report_stray_text(parent.text, parent)

    def _report_stray_text(self, text: str, element: Element) -> None:
        """Report `text`, which is inside or directly after `element`, unless it is only whitespace."""
        text = text.strip(" \t\r\n")
        if not text:
            return
        path = (element, *element.iterancestors())
        type_names = " ".join(f"{ancestor.tag} {ancestor.get('BaseType')}" for ancestor in path).lower()
        is_private = "activit" in type_names or "userdomain" in type_names
        message = f"unexpected text {quote_excerpt(text)} between elements is dropped"
        self._builder.note("syntax", message, element.sourceline, is_private)

    def _read_element(self, element: Element, context: _Context) -> None:
        """Read `element`, which is expected to be a root, a wrapper or an entity."""
        self._check_depth(element, context.depth)
        namespace, name = split_tag(element.tag)
        is_foreign = bool(namespace) and not is_glue_namespace(namespace)
        if not is_foreign and (name.lower() in ROOT_NAMES or name.lower() in WRAPPER_NAMES):
            child_context = context._replace(depth=context.depth + 1)
            for child in self._iter_child_elements(element):
                self._read_element(child, child_context)
            return

        class_name = element.get("BaseType", "") if is_foreign else name
        cls = find_element_class(class_name, context.parent_class)
        if cls:
            finding_count = self._builder.finding_count
            deferred_count = len(self._deferred_entities)
            if not context.parent_class:
                self._stream.finish_element(element)
            self._read_entity(element, cls, context)
            # Content may have been skipped if either count changed. It must stay for the depth check in `read_xml`.
            if self._builder.finding_count == finding_count and len(self._deferred_entities) == deferred_count:
                element.clear(keep_tail=True)
        elif is_foreign or context.is_draft:
            self._builder.note("not-in-model", format_foreign_element_message(element.tag), element.sourceline)
        else:
            message = format_unknown_class(name, "the element is skipped", MAPPING["flat"])
            self._builder.note("unknown-class", message, element.sourceline)

    def _read_entity(self, element: Element, cls: GlueClass, context: _Context) -> None:
        """Read the complete `element` as an entity of class `cls`, and then the entities nested in it."""
        entity = _PendingEntity(cls, element.sourceline, context)
        for name, text in element.items():
            if name != "BaseType" and name[0] != "{":
                entity.add_item(LEAF_CACHES[cls, context.is_draft][name, text])
        self._collect_content(element, entity)
        if is_ipf_namespace(element.tag):
            # IPF writes no Extensions element around them.
            entity.extension_elements += [child for child in element.iterchildren("{*}Extension") if not len(child)]
        entity_id = entity.get_text("ID") or self._derive_id(entity)
        if _STUB_MARKER_ITEM not in entity.items:
            self._add_entity(entity, entity_id)
        if entity.child_elements:
            service_id = entity_id if cls.top is SERVICE else context.service_id
            child_context = _Context(context.is_draft, context.depth + 1, cls, entity_id, service_id)
            for child in entity.child_elements:
                self._read_element(child, child_context)

    def _collect_content(self, element: Element, entity: _PendingEntity, is_associations: bool = False) -> None:
        """Sort the children of `element` into the items, extensions and nested entities of `entity`."""
        cls = entity.cls
        is_draft = entity.context.is_draft
        # The loop runs once per line of a grid, so a leaf takes only a cache lookup and two appends.
        leaf_cache = LEAF_CACHES[cls, is_draft]
        items = entity.items
        item_lines = entity.item_lines
        if element.text:
            self._report_stray_text(element.text, element)
        for child in element:
            tag = child.tag
            if child.tail:
                self._report_stray_text(child.tail, child)
            if type(tag) is not str:  # A processing instruction.
                if child.target == PI_TARGET and child.text.startswith("ID "):
                    entity_id = html.unescape(child.text.removeprefix("ID "))
                    entity.add_item(parse_value_item(cls.attributes["ID"], entity_id))
            elif not len(child):
                items.append(leaf_cache[tag, child.text])
                item_lines.append(child.sourceline)
            else:
                name = split_tag(tag)[1].lower()
                if name == "associations" and not is_associations:
                    self._collect_content(child, entity, is_associations=True)
                elif name == "extensions":
                    entity.extension_elements += self._iter_child_elements(child)
                elif name in _get_lower_attribute_names(cls) or next(child.iterchildren(etree.Element), None) is None:
                    entity.add_item(_parse_mixed_content(cls, is_draft, child), child.sourceline)
                else:
                    entity.child_elements.append(child)

    def _derive_id(self, entity: _PendingEntity) -> str:
        """Give `entity` the ID PARENT_ID/CLASS/LOCAL_ID and return it, or return "" if a component is unknown."""
        cls = entity.cls
        local_id = entity.get_local_id()
        parent_id = entity.context.parent_id
        if not local_id and cls.name in MAPPING["not_entities"]:
            # The XSDs give this class no ID element, so its required attributes identify it.
            key_names = [name for name in cls.own_attributes if name in cls.required_attribute_names]
            local_id = "-".join(entity.get_text(name) for name in key_names)
            parent_id = parent_id or entity.get_text(cls.parent_link_names[0])
        if not (local_id and parent_id):
            return ""
        entity_id = f"{parent_id}/{cls.name}/{quote(local_id, safe=':@')}"
        self._derived_ids[entity.context.service_id, cls.top, local_id] = entity_id
        entity.add_item(parse_value_item(cls.attributes["ID"], entity_id))
        return entity_id

    def _add_entity(self, entity: _PendingEntity, entity_id: str) -> None:
        """Add the parent link and the extensions to `entity`, and pass it to the builder or defer it."""
        cls = entity.cls
        context = entity.context
        if context.parent_class and context.parent_id not in ("", PLACEHOLDER_LINK_ID):
            for link in get_containment_links(cls):
                if link.target.top is context.parent_class.top:
                    entity.add_item((link, (context.parent_id,)))
        for element in entity.extension_elements:
            self._read_extension(element, entity, entity_id)
        keys, cells = transpose_items(entity.items)
        if LOCAL_ID in keys:
            self._deferred_entities.append(entity)
        else:
            self._builder.add_fragment(self._builder.build_fragment(cls, keys, cells, entity.line, entity.item_lines))

    def _read_extension(self, element: Element, owner: _PendingEntity, owner_id: str) -> None:
        """Read a child of Extensions, which has either a Key XML attribute and text, or Key and Value elements."""
        if split_tag(element.tag)[1] != "Extension":
            owner.add_item(create_foreign_item(element.tag), element.sourceline)
            return
        key = element.get("Key")
        if key is not None:
            owner.add_item(parse_extension_item(key, element.text or ""), element.sourceline)
            for child in element.iterchildren(etree.Element):
                owner.add_item(create_foreign_item(child.tag), child.sourceline)
        elif owner_id:
            children = list(self._iter_child_elements(element))
            items = [_parse_mixed_content(EXTENSION, False, child) for child in children]
            item_lines = [child.sourceline for child in children]
            fragment = self._builder.build_fragment(EXTENSION, *transpose_items(items), element.sourceline, item_lines)
            self._builder.add_extension(fragment, owner.cls, owner_id)

    def resolve_local_links(self) -> None:
        """Pass the deferred entities to the builder, with their links by LocalID converted to links by ID."""
        for entity in self._deferred_entities:
            items = [
                self._resolve_local_link(entity, *cell) if key == LOCAL_ID else (key, cell)
                for key, cell in entity.items
            ]
            self._builder.add(entity.cls, items, entity.line, entity.item_lines)

    def _resolve_local_link(self, entity: _PendingEntity, link: Link | None, local_id: str) -> Item:
        if not link:  # The entity's own LocalID.
            return SKIP
        # In some drafts, a link by LocalID contains a full ID.
        target_id = self._derived_ids.get((entity.context.service_id, link.target.top, local_id), local_id)
        return parse_value_item(link, target_id)


@cache
def _get_lower_attribute_names(cls: GlueClass) -> frozenset[str]:
    return frozenset(name.lower() for name in cls.attributes)


def _parse_mixed_content(cls: GlueClass, is_draft: bool, element: Element) -> Item:
    """Return the item for an `element` whose text may be interleaved with processing instructions or elements."""
    if element.find("*") is not None:
        fields = cls.find_fields(split_tag(element.tag)[1])
        if fields:
            return make_bad_value_item(fields[0], "<...>", "expected text, not elements")
    instructions = [child.text or "" for child in element if child.tag is etree.PI and child.target == PI_TARGET]
    for instruction in instructions:
        if instruction.startswith("value "):
            return parse_leaf(cls, is_draft, element.tag, html.unescape(instruction.removeprefix("value ")))
    return parse_leaf(cls, is_draft, element.tag, "".join(element.xpath("text()")), "exact" in instructions)
