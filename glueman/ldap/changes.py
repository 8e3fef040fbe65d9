"""Encode add, modify and delete requests. ldap3 takes longer to encode an entry than slapd takes to store it."""

from typing import Literal, NamedTuple

from glueman.ldap import ber
from glueman.ldap.ber import encode_constructed
from glueman.ldap.mapping import OBJECT_CLASS
from glueman.ldap.protocol import ADD, ASSERTION_OID, DELETE, MODIFY, POST_READ_OID, RELAX_RULES_OID

ENTRY_UUID = "entryUUID"

type Attributes = dict[str, tuple[str, ...]]

_EQUALITY_FILTER_TAG = 0xA3
_REPLACE_OPERATION = ber.encode_integer(2, ber.ENUMERATED)
_READ_UUID_CONTROL = ber.encode_control(POST_READ_OID, encode_constructed(ber.SEQUENCE, ber.encode_string(ENTRY_UUID)))


class Change(NamedTuple):
    """A write to one entry."""

    operation: Literal["add", "modify", "delete"]
    dn: str
    attributes: Attributes
    """A modification replaces each of these attributes, and removes those without values."""
    uuid: str = ""
    """If set, the server refuses the change unless the entry has this entryUUID."""

    @property
    def is_class_change(self) -> bool:
        return self.operation == "modify" and OBJECT_CLASS in self.attributes


def encode_change(change: Change, message_id: int) -> bytes:
    """Return the complete request message for `change`."""
    controls = _encode_controls(change)
    control_list = encode_constructed(ber.CONTROLS, *controls) if controls else b""
    return encode_constructed(ber.SEQUENCE, ber.encode_integer(message_id), _encode_operation(change), control_list)


def _encode_operation(change: Change) -> bytes:
    if change.operation == "delete":
        return _encode_text(change.dn, DELETE)
    attributes = [
        encode_constructed(ber.SEQUENCE, _encode_text(name), encode_constructed(ber.SET, *map(_encode_text, values)))
        for name, values in change.attributes.items()
    ]
    if change.operation == "add":
        return encode_constructed(ADD, _encode_text(change.dn), encode_constructed(ber.SEQUENCE, *attributes))
    replacements = [encode_constructed(ber.SEQUENCE, _REPLACE_OPERATION, attribute) for attribute in attributes]
    return encode_constructed(MODIFY, _encode_text(change.dn), encode_constructed(ber.SEQUENCE, *replacements))


def _encode_controls(change: Change) -> list[bytes]:
    controls = []
    if change.uuid:
        uuid_filter = encode_constructed(_EQUALITY_FILTER_TAG, _encode_text(ENTRY_UUID), _encode_text(change.uuid))
        controls.append(ber.encode_control(ASSERTION_OID, uuid_filter))
    if change.operation == "add":
        controls.append(_READ_UUID_CONTROL)
    elif change.is_class_change:
        controls.append(ber.encode_control(RELAX_RULES_OID))
    return controls


def _encode_text(text: str, tag: int = ber.STRING) -> bytes:
    """Encode `text`. Unlike `ber.encode_string`, restore the bytes of a binary value that was read from a server."""
    return ber.encode_element(tag, text.encode(errors="surrogateescape"))
