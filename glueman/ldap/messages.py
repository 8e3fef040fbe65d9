"""Decode LDAP requests, and encode and describe their results (RFC 4511)."""

from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

lazy from ldap3.core.results import RESULT_CODES

from glueman.ldap import ber
from glueman.ldap.ber import DecodeError
from glueman.ldap.protocol import (
    EXTENDED_RESULT,
    MANAGE_DSA_IT_OID,
    NOTICE_OF_DISCONNECTION_OID,
    PAGED_RESULTS_OID,
    SEARCH,
)
from glueman.model.limits import MAX_REQUEST_MARKUP

_MAX_EXTENSION_FIELDS = 16
_RESPONSE_NAME_TAG = 0x8A
_TWO_EMPTY_STRINGS = b"\x04\x00\x04\x00"


class ResultCode(IntEnum):
    """The result codes that the server sends or that a client acts on."""

    SUCCESS = 0
    PROTOCOL_ERROR = 2
    TIME_LIMIT_EXCEEDED = 3
    SIZE_LIMIT_EXCEEDED = 4
    COMPARE_FALSE = 5
    COMPARE_TRUE = 6
    AUTH_METHOD_NOT_SUPPORTED = 7
    STRONGER_AUTH_REQUIRED = 8
    REFERRAL = 10
    ADMIN_LIMIT_EXCEEDED = 11
    UNAVAILABLE_CRITICAL_EXTENSION = 12
    CONFIDENTIALITY_REQUIRED = 13
    NO_SUCH_ATTRIBUTE = 16
    UNDEFINED_ATTRIBUTE_TYPE = 17
    INVALID_ATTRIBUTE_SYNTAX = 21
    NO_SUCH_OBJECT = 32
    INVALID_DN_SYNTAX = 34
    INVALID_CREDENTIALS = 49
    BUSY = 51
    UNAVAILABLE = 52
    UNWILLING_TO_PERFORM = 53
    NOT_ALLOWED_ON_NON_LEAF = 66
    ENTRY_ALREADY_EXISTS = 68
    ASSERTION_FAILED = 122


class ResultError(Exception):
    """Ends one operation of the server with a result other than success."""

    def __init__(self, code: ResultCode, message: str = "", matched: str = "") -> None:
        self.code = code
        self.message = message
        self.matched_dn = matched


class LdapResult(NamedTuple):
    """The result of an operation, as a client receives it."""

    code: int = ResultCode.SUCCESS
    message: str = ""
    uuid: str = ""
    """The entryUUID of the entry that the operation added, if the server returned it."""

    @property
    def is_success(self) -> bool:
        return self.code == ResultCode.SUCCESS

    def __str__(self) -> str:
        code_name = RESULT_CODES.get(self.code, str(self.code))
        return f"{code_name} ({self.message})" if self.message else code_name


class Request(NamedTuple):
    """A request whose operation and controls are still encoded."""

    message_id: int
    """The message ID."""
    tag: int
    content: bytes
    controls: bytes


class SearchRequest(NamedTuple):
    """The fields of a search request. The filter and the attribute list are still encoded."""

    base_dn: bytes
    scope: int
    size_limit: int
    time_limit_seconds: int
    types_only: bool
    filter: tuple[int, bytes]
    attributes: bytes


def decode_request(message: bytes) -> Request:
    """Decode `message`, which is exactly one element. Raise DecodeError if it is not an LDAP message."""
    elements = ber.decode_elements(message[ber.HEADER_SIZES[message[1]] :], 3 + _MAX_EXTENSION_FIELDS)
    if len(elements) < 2 or elements[0][0] != ber.INTEGER:
        raise DecodeError("invalid LDAP message; expected a message ID and an operation")
    message_id = ber.decode_integer(elements[0][1])
    if not 0 <= message_id < 2**31:
        raise DecodeError(f"the message ID {message_id} is out of range")
    tag, content = elements[1]
    has_controls = len(elements) > 2 and elements[2][0] == ber.CONTROLS
    return Request(message_id, tag, content, elements[2][1] if has_controls else b"")


def decode_fields[Content: (bytes, memoryview)](content: Content, count: int) -> list[tuple[int, Content]]:
    """Return the first `count` elements of a sequence. Any others are extensions, which RFC 4511 says to ignore."""
    elements = ber.decode_elements(content, count + _MAX_EXTENSION_FIELDS)
    if len(elements) < count:
        raise DecodeError(f"a sequence has {len(elements)} elements; expected {count}")
    return elements[:count]


def decode_single_element[Content: (bytes, memoryview)](content: Content) -> tuple[int, Content]:
    """Return the single element in `content`."""
    elements = ber.decode_elements(content, 1)
    if not elements:
        raise DecodeError("an element is missing")
    return elements[0]


def decode_list(content: bytes) -> list[tuple[int, bytes]]:
    """Return the elements of a list in a request, which may have up to `MAX_REQUEST_MARKUP` of them."""
    return ber.decode_elements(content, MAX_REQUEST_MARKUP)


def decode_search_request(content: bytes) -> SearchRequest:
    """Decode the `content` of a search request. Raise ResultError if the scope or a limit is out of range."""
    base, scope, _, size_limit, time_limit, types_only, search_filter, attributes = decode_fields(content, 8)
    if len(attributes[1]) > MAX_REQUEST_MARKUP:
        decode_list(attributes[1])  # Enforces the limit on the number of attributes.
    search = SearchRequest(
        base[1],
        ber.decode_integer(scope[1]),
        ber.decode_integer(size_limit[1]),
        ber.decode_integer(time_limit[1]),
        any(types_only[1]),
        search_filter,
        attributes[1],
    )
    if not 0 <= search.scope <= 3 or search.size_limit < 0 or search.time_limit_seconds < 0:
        raise ResultError(ResultCode.PROTOCOL_ERROR, "the scope, size limit or time limit is out of range")
    return search


def _decode_paging_value(value: bytes) -> tuple[int, bytes]:
    """Return the page size and the cookie in the `value` of a paged results control."""
    # The value of a control is opaque to the protocol, so an invalid one fails the operation and not the connection.
    with suppress(DecodeError):
        (_, encoded_size), (_, cookie) = decode_fields(decode_single_element(value)[1], 2)
        page_size = ber.decode_integer(encoded_size)
        if page_size >= 0:
            return page_size, cookie
    raise ResultError(
        ResultCode.PROTOCOL_ERROR, "invalid paged results control; expected a size of 0 or more and a cookie"
    )


def decode_paging_control(request: Request) -> tuple[int, bytes] | None:
    """Return the page size and the cookie of `request`, or None if it has no paged results control.

    Raise ResultError if `request` has an unsupported critical control.
    """
    paging = None
    for _, control in decode_list(request.controls):
        elements = ber.decode_elements(control, 3 + _MAX_EXTENSION_FIELDS)
        oid = elements[0][1].decode("latin-1") if elements else ""
        if oid == PAGED_RESULTS_OID and request.tag == SEARCH:
            contents_by_tag = dict(elements[1:])
            paging = _decode_paging_value(contents_by_tag.get(ber.STRING, b""))
        elif oid != MANAGE_DSA_IT_OID and any(tag == ber.BOOLEAN and any(content) for tag, content in elements):
            raise ResultError(ResultCode.UNAVAILABLE_CRITICAL_EXTENSION, "a critical control is not supported")
    return paging


def encode_result(
    message_id: int,
    tag: int,
    code: int = 0,
    message: str = "",
    matched_dn: str = "",
    more: bytes = b"",
    controls: bytes = b"",
) -> bytes:
    """Encode the final response to a request. `more` is the encoded fields that follow the standard ones."""
    strings = (
        ber.encode_string(matched_dn) + ber.encode_string(message) if message or matched_dn else _TWO_EMPTY_STRINGS
    )
    operation = ber.encode_element(tag, bytes((ber.ENUMERATED, 1, code)) + strings + more)
    if controls:
        controls = ber.encode_element(ber.CONTROLS, controls)
    return ber.encode_element(ber.SEQUENCE, ber.encode_integer(message_id) + operation + controls)


def encode_disconnection_notice(message: str) -> bytes:
    """Encode the unsolicited response that precedes closing a connection after a protocol error."""
    response_name = ber.encode_string(NOTICE_OF_DISCONNECTION_OID, _RESPONSE_NAME_TAG)
    return encode_result(0, EXTENDED_RESULT, ResultCode.PROTOCOL_ERROR, message, more=response_name)
