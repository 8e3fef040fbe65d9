"""Parse and format distinguished names (RFC 4514), with one canonical spelling for each.

ldap3's parser is unsuitable: it rejects valid DNs whose values contain = or #, as GLUE IDs do.
"""

import re
import unicodedata
from typing import NamedTuple
lazy from hashlib import sha256

from glueman.ldap.mapping import GROUP_ID, ID_NAMES, MAPPING, get_canonical_name
from glueman.model.classes import GlueClass, find_class
from glueman.model.limits import MAX_NESTING_DEPTH
from glueman.model.values import VALUE_TOO_LONG_MESSAGE, is_too_long
from glueman.runtime.cache import BoundedCache

ROOT = "o=glue"

_WHITESPACE = " \t\n\r\f\v"
_ATTRIBUTE_TYPE = r"[A-Za-z][A-Za-z0-9-]*+"
# A comma that no attribute type follows is part of the value, because providers often fail to escape it.
_RDN_VALUE = rf"(?:[^\\,]++|\\.|,(?!\s*+{_ATTRIBUTE_TYPE}\s*+=))++"
_RDN = re.compile(rf"\s*+({_ATTRIBUTE_TYPE})\s*+=\s*+({_RDN_VALUE})(?:,|$)", re.DOTALL | re.ASCII)
_SPECIAL_CHARACTER = re.compile(r'[\\,+="<>;\x00-\x1f]|^[ #]| $')
_PLAIN_VALUE = re.compile(r'[^\\,+="<>;\x00-\x20#]*+')
_CLASSES_BY_ID_NAME = frozendict({name: cls for cls, name in ID_NAMES.items()})
_MAX_RDN_BYTES = MAPPING["longest_rdn"]


class ParsedDn(NamedTuple):
    """A DN, split into its first RDN and its parent."""

    dn: str
    """The canonical spelling."""
    attribute: str
    value: str
    """The unescaped value of the RDN."""
    parent_dn: str
    ids_by_class: dict[GlueClass, str]
    """The entity IDs in the DN, including that of the first RDN, by top class and from left to right."""


def _escape_value(value: str) -> str:
    if _PLAIN_VALUE.fullmatch(value):
        return value
    return _SPECIAL_CHARACTER.sub(lambda match: f"\\{ord(match[0]):02X}", value)


def _unescape_value(text: str) -> str:
    if text.isascii() and "\\" not in text:
        return text
    # Hex escapes denote UTF-8 bytes, not characters.
    return re.sub(rb"(?s)\\([0-9A-Fa-f]{2})|\\(.)", _decode_escape, text.encode()).decode()


def _decode_escape(match: re.Match[bytes]) -> bytes:
    hex_digits, literal = match.groups()
    return bytes.fromhex(hex_digits.decode()) if hex_digits else literal


def _strip_trailing_whitespace(text: str) -> str:
    """Remove the trailing whitespace of `text`, except for an escaped character."""
    stripped = text.rstrip(_WHITESPACE)
    backslash_count = len(stripped) - len(stripped.rstrip("\\"))
    return text[: len(stripped) + 1] if backslash_count % 2 else stripped


def format_rdn(top: GlueClass, entity_id: str) -> str:
    """Return the RDN of an entity. If it would be too long for OpenLDAP, return a group RDN with its digest."""
    rdn = f"{ID_NAMES[top]}={_escape_value(entity_id)}"
    byte_count = len(rdn) if rdn.isascii() else len(rdn.encode())
    if byte_count <= _MAX_RDN_BYTES:
        return rdn
    return f"{GROUP_ID}={top.name}-{sha256(rdn.encode()).hexdigest()}"


def _has_too_many_rdns(text: str) -> bool:
    position = 0
    for _ in range(MAX_NESTING_DEPTH + 1):
        match = _RDN.match(text, position)
        if not match:
            return False
        position = match.end()
    return True


def _parse_dn(text: str) -> ParsedDn:
    """Parse the first RDN of `text`, and take the rest from the cache. Raise ValueError if `text` is invalid."""
    if not text.strip():
        return ParsedDn("", "", "", "", {})
    if is_too_long(text):
        raise ValueError(VALUE_TOO_LONG_MESSAGE)
    match = _RDN.match(text)
    if not match or (text.count(",") >= MAX_NESTING_DEPTH and _has_too_many_rdns(text)):
        raise ValueError(f"expected at most {MAX_NESTING_DEPTH} attribute=value pairs, separated by commas")

    parent = PARSED_DNS[text[match.end() :]]
    raw_value = _strip_trailing_whitespace(match[2])
    value = _unescape_value(raw_value)
    attribute = get_canonical_name(match[1])
    if not parent.dn and attribute == "o":
        value = value.lower()

    # Outside GLUE 2.0, a + may join several attributes into one RDN.
    is_multivalued = not attribute.startswith("GLUE2") and re.search(rf"(?<!\\)\+{_ATTRIBUTE_TYPE}=", raw_value)
    escaped_value = raw_value if is_multivalued else _escape_value(value)
    dn = f"{attribute}={escaped_value},{parent.dn}" if parent.dn else f"{attribute}={escaped_value}"
    if is_too_long(dn):  # Escaping can triple the length.
        raise ValueError(VALUE_TOO_LONG_MESSAGE)

    ancestors = parent.ids_by_class
    top = _CLASSES_BY_ID_NAME.get(attribute)
    if top:
        # `top` must come first, and its ID must replace that of an ancestor of the same class.
        ancestors = {top: value, **ancestors}
        ancestors[top] = value
    return ParsedDn(dn, attribute, value, parent.dn, ancestors)


PARSED_DNS = BoundedCache(_parse_dn, len, budget=2**18)
"""`PARSED_DNS[text]` parses the DN `text`, or raises ValueError."""


def list_dn_path(dn: str) -> list[ParsedDn]:
    """Return the ancestors of `dn`, starting at its root, followed by `dn` itself."""
    path = []
    while dn:
        parsed_dn = PARSED_DNS[dn]
        path.append(parsed_dn)
        dn = parsed_dn.parent_dn
    return path[::-1]


def replace_rdn_value(parsed_dn: ParsedDn, value: str) -> str:
    """Return the first RDN of `parsed_dn`, with `value` as its value."""
    return f"{parsed_dn.attribute}={_escape_value(value)}"


def get_rdn_class(parsed_dn: ParsedDn) -> GlueClass | None:
    """Return the top class whose ID attribute is the RDN attribute of `parsed_dn`, or None."""
    return _CLASSES_BY_ID_NAME.get(parsed_dn.attribute)


def get_digest_class(parsed_dn: ParsedDn) -> GlueClass | None:
    """Return the top class of the entity if the RDN of `parsed_dn` is a digest from `format_rdn`, or None."""
    if parsed_dn.attribute != GROUP_ID:
        return None
    match = re.fullmatch(r"(\w+)-[0-9a-f]{64}", parsed_dn.value)
    return find_class(match[1]) if match else None


def normalize_exact(text: str) -> str:
    """Return the form of `text` that a server compares under caseExactMatch."""
    if text.isascii() and "  " not in text:
        return text.strip(" ")
    return re.sub(" +", " ", unicodedata.normalize("NFKC", text)).strip(" ")


def normalize_dn(dn: str) -> str:
    """Return a key that is equal for DNs that a server considers equal. Only GLUE 2.0 DNs are case-sensitive."""
    return normalize_exact(dn) if dn.endswith(ROOT) else normalize_exact(dn).lower()
