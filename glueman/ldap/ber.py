"""The subset of BER that LDAP uses (RFC 4511, section 5.1): one-byte tags and definite lengths.

An element is a tag, a length and the content. A length below 0x80 takes one byte. In the long form, the first byte is
0x80 plus the number of length bytes that follow. These functions run for every request and every attribute, so they
avoid calling each other where a line of arithmetic is enough.
"""

import sys

BOOLEAN = 0x01
INTEGER = 0x02
STRING = 0x04
ENUMERATED = 0x0A
SEQUENCE = 0x30
SET = 0x31
CONTROLS = 0xA0

HEADER_SIZES = tuple(2 if byte < 0x80 else 2 + byte - 0x80 for byte in range(256))
"""The size of an element's tag and length together, indexed by the element's second byte."""

_INVALID_LENGTH_MESSAGE = "the length of an element is indefinite or takes more than 8 bytes"
_SHORT_HEADERS = [[bytes((tag, length)) for length in range(0x80)] for tag in range(0xB0)]


class DecodeError(Exception):
    """The data is not valid BER, or not the expected LDAP message."""


def get_element_size(data: bytes | bytearray) -> int | None:
    """Return the size in bytes of the first element of `data`, or None if its header is incomplete."""
    if len(data) < 2:
        return None
    length_byte = data[1]
    if length_byte < 0x80:
        return 2 + length_byte
    if not 0x80 < length_byte <= 0x88:
        raise DecodeError(_INVALID_LENGTH_MESSAGE)
    header_size = HEADER_SIZES[length_byte]
    if len(data) < header_size:
        return None
    return header_size + int.from_bytes(data[2:header_size])


def decode_elements[Content: (bytes, memoryview)](
    data: Content, max_count: int = sys.maxsize
) -> list[tuple[int, Content]]:
    """Return the tag and the content of each element in `data`. Raise DecodeError for more than `max_count`."""
    elements: list[tuple[int, Content]] = []
    position = 0
    end = len(data)
    try:
        while position < end:
            if len(elements) >= max_count:
                raise DecodeError("a sequence has too many elements")
            tag = data[position]
            length = data[position + 1]
            position += 2
            if length > 0x7F:
                if not 0x80 < length <= 0x88:
                    raise DecodeError(_INVALID_LENGTH_MESSAGE)
                length_start = position
                position += length - 0x80
                length = int.from_bytes(data[length_start:position])
            elements.append((tag, data[position : position + length]))
            position += length
    except IndexError:
        position += 2  # The last element has a tag and no length.
    if position != end:
        raise DecodeError("an element is longer than its enclosing element")
    return elements


def decode_integer(content: bytes) -> int:
    if not 0 < len(content) <= 8:
        raise DecodeError(f"an integer has {len(content)} bytes; expected 1 to 8")
    return int.from_bytes(content, signed=True)


def encode_header(tag: int, length: int) -> bytes:
    """Return the tag and length bytes of an element whose content has `length` bytes."""
    if length < 0x80:
        return _SHORT_HEADERS[tag][length]
    if length < 0x100:
        return (tag << 16 | 0x8100 | length).to_bytes(3)
    if length < 0x10000:
        return (tag << 24 | 0x820000 | length).to_bytes(4)
    length_size = (length.bit_length() + 7) // 8
    return bytes((tag, 0x80 + length_size)) + length.to_bytes(length_size)


def encode_element(tag: int, content: bytes) -> bytes:
    return encode_header(tag, len(content)) + content


def encode_constructed(tag: int, *elements: bytes) -> bytes:
    """Return an element, such as a sequence, whose content is the encoded `elements`."""
    content = b"".join(elements)
    return encode_header(tag, len(content)) + content


def encode_string(text: str, tag: int = STRING) -> bytes:
    return encode_element(tag, text.encode(errors="replace"))


def encode_integer(value: int, tag: int = INTEGER) -> bytes:
    return encode_element(tag, value.to_bytes(value.bit_length() // 8 + 1))


def encode_control(oid: str, value: bytes = b"") -> bytes:
    """Return a non-critical control, which a server ignores if it does not support `oid`."""
    encoded_value = encode_element(STRING, value) if value else b""
    return encode_element(SEQUENCE, encode_string(oid) + encoded_value)
