"""Read GLUE 2.0 JSON. `parse_json` represents objects as tuples of members, and numbers as strings."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from glueman.formats.items import (
    SKIP,
    Item,
    format_unknown_class,
    make_bad_value_item,
    make_note_item,
    parse_extension_item,
    parse_named_item,
    parse_value_item,
)
from glueman.formats.json.mapping import (
    ASSOCIATIONS,
    EXTENSION_MEMBER_KEYS,
    METADATA_KEYS,
    find_array_class,
    resolve_alias,
)
from glueman.formats.json_parsing import create_nesting_error, get_depth, parse_json, reject_deep_nesting
from glueman.formats.reading import SourceDataBuilder, text_of
from glueman.formats.wlcg.detection import is_srr, reject_crr
from glueman.model.classes import ENTITY_CLASSES, Attribute, Field, GlueClass
from glueman.model.entity import EXTENSIONS_KEY
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.limits import MAX_NESTING_DEPTH
from glueman.runtime.cache import BoundedCache
lazy from glueman.formats.json.arc_reader import read_arc_document
lazy from glueman.formats.wlcg.srr_reader import read_srr_document

type _Scalar = str | bool | None
type _Members = tuple[tuple[str, Any], ...]

_CONTAINER_TYPES = (list, tuple)
_ASSOCIATIONS_KEY = ASSOCIATIONS.lower()
_EXTENSION_KEYS = (EXTENSIONS_KEY.lower(), f"{EXTENSIONS_KEY.lower()}s")
# "1.500" is excluded, because in many locales it means fifteen hundred.
_FRACTIONAL_NUMBER = re.compile(r"(?![0-9]{1,3}\.[0-9]{3}$)([0-9]++)\.0*+[1-9][0-9]*+")
_ID_MEMBER = re.compile(r'"ID"\s*+:\s*+("(?:[^"\\]++|\\.)*+")')


def read_json(data: bytes, builder: SourceDataBuilder) -> None:
    text = text_of(data)
    document = parse_json(text, builder.source)
    if not isinstance(document, tuple):
        raise SourceError("unreadable", builder.source, "expected one object with an array for each class", 1)
    reject_crr(document, builder.source)
    if is_srr(document):
        read_srr_document(document, builder)
    elif [key for key, _ in document] == ["Domains"]:
        if get_depth(document) > MAX_NESTING_DEPTH:
            raise create_nesting_error(builder.source)
        read_arc_document(document, builder)
    else:
        _read_classes(document, text, builder)
    reject_deep_nesting(document, builder)


def _read_classes(document: _Members, text: str, builder: SourceDataBuilder) -> None:
    line_numbers_by_id = _index_id_lines(text)
    for class_name, class_value in document:
        cls = find_array_class(class_name)
        if not cls:
            _skip_unknown_class(class_name, class_value, builder)
            continue
        for members in _ensure_list(class_value):
            if not isinstance(members, tuple):
                message = f"{class_name} contains {quote_excerpt(members)}; expected an array of objects"
                builder.note("syntax", message, None)
                continue
            entity_id = next((value for key, value in members if key == "ID" and isinstance(value, str)), "")
            line_numbers = line_numbers_by_id.get(entity_id)
            line_number = line_numbers.pop() if line_numbers else None
            items = _parse_members(cls, members)
            builder.add(cls, items, line_number, [line_number or 0] * len(items))


def _skip_unknown_class(name: str, value: Any, builder: SourceDataBuilder) -> None:
    if name in METADATA_KEYS:
        builder.note("not-in-model", f"{name} describes the producer, is not part of GLUE 2.0 and is dropped", None)
    elif not name.startswith("$"):
        message = format_unknown_class(name, "its value is skipped", (cls.name for cls in ENTITY_CLASSES))
        builder.note("unknown-class", message, None)
    # A key such as $schema gives no finding, so `reject_deep_nesting` would not measure its value.
    elif get_depth(value) >= MAX_NESTING_DEPTH:
        raise create_nesting_error(builder.source)


def _index_id_lines(text: str) -> dict[str, list[int]]:
    """Return the numbers of the lines on which each ID occurs in `text`, in descending order.

    The json module records no positions, so the line of an entity is taken to be that of its ID.
    """
    line_numbers_by_id: dict[str, list[int]] = {}
    line_number = 1
    position = 0
    for match in _ID_MEMBER.finditer(text):
        line_number += text.count("\n", position, match.start())
        position = match.start()
        quoted_id = match[1]
        entity_id = json.loads(quoted_id) if "\\" in quoted_id else quoted_id[1:-1]
        line_numbers_by_id.setdefault(entity_id, []).append(line_number)
    for line_numbers in line_numbers_by_id.values():
        line_numbers.reverse()
    return line_numbers_by_id


def _parse_members(cls: GlueClass, members: _Members, is_in_associations: bool = False) -> list[Item]:
    items = []
    item_cache = _ITEM_CACHES[cls]
    # This runs once per member. `type() is` is faster than isinstance, and the most frequent case comes first.
    for member in members:
        key, value = member
        if type(value) is str:
            items.append(item_cache[member])
        elif type(value) is list:
            for element in value:
                is_container = type(element) in _CONTAINER_TYPES
                items.append(_make_container_error_item(cls, key) if is_container else item_cache[key, element])
        elif type(value) is not tuple:
            items.append(item_cache[member])
        elif key.lower() == _ASSOCIATIONS_KEY and not is_in_associations:
            items += _parse_members(cls, value, is_in_associations=True)
        elif key.lower() in _EXTENSION_KEYS:
            items += _parse_extensions(value)
        elif key == "OtherInfo":
            items += _parse_other_info(cls, value)
        else:
            items.append(_make_container_error_item(cls, key))
    return items


def _parse_scalar_member(cls: GlueClass, member: tuple[str, _Scalar]) -> Item:
    key, value = member
    if type(value) is str and key in cls.fields:
        return _parse_field_value(cls.fields[key], value)
    if key in EXTENSION_MEMBER_KEYS:
        return SKIP if value is None else parse_extension_item(key, _format_scalar(value))
    name = resolve_alias(cls, key)
    if value is None:
        fields = cls.find_fields(name)
        if any(field.type.is_boolean for field in fields):
            value = "undefined"
        elif any(isinstance(field, Attribute) and field.is_required for field in fields):
            value = ""
        else:
            # null means that there is no value, which is not the same as an empty value.
            return SKIP
    return parse_named_item(cls, name, _format_scalar(value), unknown_name_code="not-in-model")


def _parse_field_value(field: Field, text: str) -> Item:
    """Parse `text`. IPF describes a kind of node by averages, so a fraction is dropped there, and from any quantity."""
    may_have_fraction = field.type.kind == "integer" and (field.unit or field.owner.name == "ExecutionEnvironment")
    match = _FRACTIONAL_NUMBER.fullmatch(text) if may_have_fraction else None
    if match:
        item = parse_value_item(field, match[1])
        if item[0] is field:
            message = f"{field.name} is {quote_excerpt(text)}; the fraction is dropped"
            return make_note_item("adjusted-value", message, field.name, item)
    return parse_value_item(field, text)


def _get_member_size(member: tuple[str, _Scalar]) -> int:
    return len(str(member[1]))


_ITEM_CACHES = frozendict(
    {cls: BoundedCache(partial(_parse_scalar_member, cls), _get_member_size, budget=2**19) for cls in ENTITY_CLASSES}
)


def _make_container_error_item(cls: GlueClass, key: str) -> Item:
    fields = cls.find_fields(key)
    if fields:
        return make_bad_value_item(fields[0], "{...}", "expected a string, number or boolean, or an array of them")
    return parse_named_item(cls, key, "", unknown_name_code="not-in-model")


def _parse_other_info(cls: GlueClass, members: _Members) -> Iterator[Item]:
    """Convert the object that cloud-info-provider writes as OtherInfo to values of the usual form key=value."""
    for key, value in members:
        for element in _ensure_list(value):
            if isinstance(element, _CONTAINER_TYPES):
                yield _make_container_error_item(cls, "OtherInfo")
            elif element is not None:
                yield parse_named_item(cls, "OtherInfo", f"{key}={_format_scalar(element)}")


def _parse_extensions(members: _Members) -> Iterator[Item]:
    for key, value in members:
        for element in _ensure_list(value):
            if isinstance(element, _CONTAINER_TYPES):
                message = f"the extension {quote_excerpt(key)} is dropped: its value is not text"
                yield make_note_item("not-in-model", message, EXTENSIONS_KEY)
            elif element is not None:
                yield parse_extension_item(key, _format_scalar(element))


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _format_scalar(value: _Scalar) -> str:
    return value if isinstance(value, str) else json.dumps(value)
