"""Parse the text that qconf prints, and the fields that the XML outputs have in common."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from xml.etree.ElementTree import Element

from .._batch.diagnostics import add_warning

type Settings = Mapping[str, str]

_SETTING = re.compile(r"(?m)^(\w+)[ \t]+(.*)")
# A resource map of Univa lists its IDs after the amount, as in gpu=2(0 1).
_ASSIGNMENT = re.compile(r"([^\s,=]+)=([^\s,(]*)(?:\(.*?\))?")


def unfold_lines(text: str) -> str:
    return re.sub(r"\\\n\s*", "", text)


def parse_settings(text: str) -> dict[str, str]:
    """Return the value on each line of `text` by the line's first word."""
    return {key: value.rstrip() for key, value in _SETTING.findall(unfold_lines(text))}


def parse_objects(text: str, name_key: str) -> dict[str, Settings]:
    """Return the settings of the objects in `text` by name. Each object starts with the setting `name_key`."""
    objects: dict[str, Settings] = {}
    settings: dict[str, str] = {}
    for key, value in _SETTING.findall(unfold_lines(text)):
        if key == name_key:
            settings = {}
            objects[value.rstrip()] = settings
        settings[key] = value.rstrip()
    return objects


@lru_cache(1024)
def parse_names(text: str | None) -> tuple[str, ...]:
    """Return the names in a list that is separated by commas or spaces. NONE is the empty list."""
    return tuple(name for name in re.findall(r"[^\s,]+", text or "") if name.upper() != "NONE")


def parse_assignments(text: str | None) -> list[tuple[str, str]]:
    """Return the names and values in a list such as `h_vmem=8G,gpu=2`."""
    return _ASSIGNMENT.findall(text or "")


def index_by_tag(element: Element) -> dict[str, str]:
    """Return the text of each child of `element` by its tag."""
    return {child.tag: child.text or "" for child in element}


def list_named_values(elements: Iterable[Element]) -> tuple[tuple[str, str], ...]:
    """Return the `name` attribute and the text of each of `elements`."""
    return tuple([(element.get("name", ""), element.text or "") for element in elements])


def parse_timestamp(text: str | None) -> int | None:
    if not text:
        return None
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except ValueError:
        add_warning(f"ignored {text!r:.40}, which is not an ISO 8601 timestamp")
        return None
