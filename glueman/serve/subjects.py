"""Certificate subjects. They are compared attribute by attribute, so that one value cannot imitate several."""

import re
from collections.abc import Iterable

from glueman.model.errors import GluemanError, quote_excerpt

type Subject = tuple[frozenset[tuple[str, str]], ...]
"""The RDNs in the order of the certificate. Each has pairs of a long attribute name in lower case and a value."""

_TYPE = r"(?:[A-Za-z][A-Za-z0-9-]*+|[0-9]++(?:\.[0-9]++)++)"
_RFC_4514_ATTRIBUTE = re.compile(
    rf"(?s) *+(?P<name>{_TYPE}) *+= *+(?P<value>(?:[^\\,]|\\.)+?) *(?:(?P<separator>,|\+(?= *{_TYPE} *=))(?!\Z)|\Z)"
)
_RFC_4514_ESCAPE = re.compile(rb"(?s)\\(?:(?P<hex>[0-9A-Fa-f]{2})|(?P<literal>.))")
_GRID_ESCAPE = re.compile(rb"\\(?:x(?P<hex>[0-9A-Fa-f]{2})|(?P<literal>[/+]))")
_LONG_NAMES = frozendict(
    c="countryname",
    cn="commonname",
    dc="domaincomponent",
    email="emailaddress",
    gn="givenname",
    l="localityname",
    o="organizationname",
    ou="organizationalunitname",
    sn="surname",
    st="stateorprovincename",
    street="streetaddress",
    uid="userid",
) | {
    # Java, among others, writes these types as OIDs.
    "1.2.840.113549.1.9.1": "emailaddress",
    "2.5.4.3": "commonname",
    "2.5.4.4": "surname",
    "2.5.4.5": "serialnumber",
    "2.5.4.12": "title",
    "2.5.4.42": "givenname",
}
_ENCODINGS_BY_BER_TAG = frozendict({0x14: "latin-1", 0x1C: "utf-32-be", 0x1E: "utf-16-be"})


def parse_subject(text: str) -> Subject:
    """Parse `text` in the grid's form, /DC=org/CN=Name, or in that of RFC 4514, CN=Name,DC=org."""
    try:
        return get_certificate_subject(_parse_grid_form(text) if text.startswith("/") else _parse_rfc_4514_form(text))
    except ValueError:
        raise GluemanError(
            f"http.tls.subjects: invalid subject {quote_excerpt(text)}; expected the form /DC=org/DC=example/CN=Name"
            " or CN=Name,DC=example,DC=org, with values in UTF-8"
        ) from None


def get_certificate_subject(rdns: Iterable[Iterable[tuple[str, str]]]) -> Subject:
    """Convert `rdns`, the "subject" field of `SSLObject.getpeercert()`."""
    return tuple(frozenset(_normalize_attribute(name, value) for name, value in rdn) for rdn in rdns)


def _parse_grid_form(text: str) -> list[list[tuple[str, str]]]:
    """Parse the output of `openssl x509 -subject -nameopt compat`. Raise ValueError if `text` is invalid."""
    prefix, *rdns = re.split(rf"(?<!\\)/(?={_TYPE}=)", text)
    if prefix:
        raise ValueError
    return [list(map(_parse_grid_attribute, re.split(rf"(?<!\\)\+(?={_TYPE}=)", rdn))) for rdn in rdns]


def _parse_grid_attribute(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not value:
        raise ValueError
    return name, _unescape_value(value, _GRID_ESCAPE)


def _parse_rfc_4514_form(text: str) -> list[list[tuple[str, str]]]:
    """Return the RDNs in the order of the certificate. Raise ValueError if `text` is invalid."""
    rdns: list[list[tuple[str, str]]] = [[]]
    position = 0
    while True:
        match = _RFC_4514_ATTRIBUTE.match(text, position)
        if not match:
            raise ValueError
        rdns[0].append((match["name"], _decode_rfc_4514_value(match["value"])))
        if not match["separator"]:
            return rdns
        if match["separator"] == ",":
            rdns.insert(0, [])
        position = match.end()


def _decode_rfc_4514_value(text: str) -> str:
    if not text.startswith("#"):
        return _unescape_value(text, _RFC_4514_ESCAPE)
    # After a #, the value is a string in BER: a tag, a length of one or more bytes, and the content.
    tag, length_byte, *content = bytes.fromhex(text[1:])
    extra_length_bytes = max(0, length_byte - 0x80)
    return bytes(content[extra_length_bytes:]).decode(_ENCODINGS_BY_BER_TAG.get(tag, "utf-8"))


def _unescape_value(text: str, escape: re.Pattern[bytes]) -> str:
    """Replace each match of `escape`. Hexadecimal escapes denote UTF-8 bytes, not characters."""
    return escape.sub(lambda match: match["literal"] or bytes.fromhex(match["hex"].decode()), text.encode()).decode()


def _normalize_attribute(name: str, value: str) -> tuple[str, str]:
    name = name.lower()
    return _LONG_NAMES.get(name, name), value
