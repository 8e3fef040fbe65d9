"""Parse the JSON and XML output of batch systems. Malformed output raises `ProviderError`."""

import json
import re
from collections.abc import Iterator
from typing import Any

# Lazy, because the import would take a tenth of the run time of a provider that reads no XML.
lazy from xml.etree import ElementTree

from .diagnostics import ProviderError

# Not strict: some batch systems leave control characters in user-supplied text unescaped.
_decode_json = json.JSONDecoder(strict=False).raw_decode
_JSON_DELIMITER = re.compile(r"\s*([,:\[\]{}]?)\s*")
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def is_json_object(text: str) -> bool:
    return bool(re.match(r"\s*\{", text))


def parse_json_value(text: str, offset: int = 0) -> tuple[Any, int]:
    """Return the JSON value that starts at `offset` in `text`, and the offset of its end."""
    try:
        return _decode_json(text, offset)
    except (ValueError, RecursionError) as error:
        raise ProviderError(f"the output is not JSON ({error}): {text[:60]!r}") from None


def _read_delimiter(expected: str, text: str, offset: int) -> tuple[str, int]:
    """Return the delimiter at `offset`, which must be one of the characters in `expected`, and the next offset."""
    match = _JSON_DELIMITER.match(text, offset)
    if not (match and match[1] and match[1] in expected):
        excerpt = text[offset : offset + 60]
        raise ProviderError(f"the output is not the expected JSON, at character {offset}: {excerpt!r}")
    return match[1], match.end()


def iter_json_records(text: str, key: str, members: dict[str, Any]) -> Iterator[Any]:
    """Yield the items of the array under `key` in the JSON object `text`.

    The items are decoded one at a time, because decoding all at once can take gigabytes. The object's other members
    are stored in `members`. If the array is present, `members[key]` is set to None.
    """
    delimiter, offset = _read_delimiter("{", text, 0)
    while delimiter != "}":
        name, offset = parse_json_value(text, offset)
        _, offset = _read_delimiter(":", text, offset)
        if name == key:
            members[key] = None
            delimiter, offset = _read_delimiter("[", text, offset)
            if text.startswith("]", offset):
                delimiter, offset = _read_delimiter("]", text, offset)
            while delimiter != "]":
                record, offset = parse_json_value(text, offset)
                yield record
                delimiter, offset = _read_delimiter(",]", text, offset)
        else:
            members[str(name)], offset = parse_json_value(text, offset)
        delimiter, offset = _read_delimiter(",}", text, offset)


def parse_xml(text: str, root_tag: str) -> ElementTree.Element:
    """Return the root element of `text`, which must have the tag `root_tag`."""
    try:
        root = ElementTree.fromstring(_INVALID_XML_CHARACTER.sub("\ufffd", text))
    except ElementTree.ParseError as error:
        raise ProviderError(f"the output is not XML ({error}): {text[:60]!r}") from None
    if root.tag != root_tag:
        raise ProviderError(f"the output has the root element <{root.tag}>; expected <{root_tag}>")
    return root
