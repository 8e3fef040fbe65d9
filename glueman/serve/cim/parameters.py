"""Converts the IPARAMVALUE elements of a request to typed values."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lxml import etree

from glueman.model.errors import quote_excerpt
from glueman.serve.cim.errors import InvalidParameterError

_MAX_UINT32 = 2**32 - 1
_PATH_TAGS = frozenset(("VALUE.REFERENCE", "INSTANCEPATH", "LOCALINSTANCEPATH", "CLASSPATH", "LOCALCLASSPATH"))


class ObjectName(NamedTuple):
    """The name of a class or an instance."""

    class_name: str
    keys: dict[str, str | ObjectName] | None
    """Key values by lower-case name; a single unnamed key is under "". None if this is the name of a class."""


class Parameters:
    """The parameters of one operation. A NULL parameter counts as absent.

    The getters raise InvalidParameterError if the parameter is malformed, or is absent and has no default.
    """

    def __init__(self, elements: Iterable[etree._Element], accepted_names: Mapping[str, str]) -> None:
        """`accepted_names` maps the lower-case name of each parameter of the operation to its canonical name."""
        self._elements: dict[str, etree._Element | None] = {}
        for element in elements:
            raw_name = element.get("NAME", "")
            name = accepted_names.get(raw_name.lower())
            if name is None:
                choices = ", ".join(accepted_names.values())
                hint = f"choose from {choices}" if choices else "the operation has no parameters"
                raise InvalidParameterError(f"unknown parameter {quote_excerpt(raw_name)}; {hint}")
            if name in self._elements:
                raise InvalidParameterError(f"duplicate parameter {name}")
            self._elements[name] = element[0] if len(element) else None

    def __contains__(self, name: str) -> bool:
        return self._elements.get(name) is not None

    def get_string(self, name: str) -> str:
        return self._get_element(name, "VALUE").text or ""

    def get_string_array(self, name: str) -> list[str]:
        return [value.text or "" for value in self._get_element(name, "VALUE.ARRAY")]

    def get_boolean(self, name: str, default: bool = False) -> bool:
        if name not in self:
            return default
        text = self.get_string(name).strip().lower()
        if text not in ("true", "false"):
            raise InvalidParameterError(f"invalid {name} {quote_excerpt(text)}; expected TRUE or FALSE")
        return text == "true"

    def get_uint32(self, name: str, default: int | None = None) -> int:
        if default is not None and name not in self:
            return default
        text = self.get_string(name).strip()
        if not re.fullmatch(r"\+?[0-9]{1,10}", text) or int(text) > _MAX_UINT32:
            raise InvalidParameterError(
                f"invalid {name} {quote_excerpt(text)}; expected an integer from 0 to {_MAX_UINT32}"
            )
        return int(text)

    def get_class_name(self, name: str) -> str:
        return self._get_element(name, "CLASSNAME").get("NAME", "")

    def get_instance_name(self, name: str) -> ObjectName:
        return _parse_object_name(self._get_element(name, "INSTANCENAME"))

    def get_object_name(self, name: str) -> ObjectName:
        return _parse_object_name(self._get_element(name, "INSTANCENAME", "CLASSNAME", "VALUE.REFERENCE"))

    def _get_element(self, name: str, *allowed_tags: str) -> etree._Element:
        element = self._elements.get(name)
        if element is None:
            raise InvalidParameterError(f"missing parameter {name}")
        if element.tag not in allowed_tags:
            raise InvalidParameterError(f"invalid {name}; expected the element {allowed_tags[0]}")
        return element


def _parse_object_name(element: etree._Element) -> ObjectName:
    # The name is the last child of a path. The host and namespace before it are ignored.
    while element.tag in _PATH_TAGS and len(element):
        element = element[-1]
    if element.tag == "CLASSNAME":
        return ObjectName(element.get("NAME", ""), None)
    if element.tag != "INSTANCENAME":
        raise InvalidParameterError("a key must be a KEYVALUE, or a reference to an instance")

    keys: dict[str, str | ObjectName] = {}
    for child in element:
        if child.tag == "KEYBINDING" and len(child):
            key_name = child.get("NAME", "")
            value = child[0]
        else:
            key_name = ""
            value = child
        if key_name.lower() in keys:
            raise InvalidParameterError(f"duplicate key {quote_excerpt(key_name)}")
        # VALUETYPE is ignored, because wbemcli sends an ID that consists of digits as a number.
        keys[key_name.lower()] = (value.text or "") if value.tag == "KEYVALUE" else _parse_object_name(value)
    return ObjectName(element.get("CLASSNAME", ""), keys)
