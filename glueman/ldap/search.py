"""The client's side of a paged subtree search (RFC 2696), without I/O."""

from collections.abc import Iterator
from functools import lru_cache

import ldap3
from ldap3.operation.search import search_operation
from ldap3.utils.asn1 import encode  # type: ignore[attr-defined]

from glueman.ldap import ber
from glueman.ldap.ber import DecodeError
from glueman.ldap.messages import LdapResult, ResultCode
from glueman.ldap.protocol import ENTRY, PAGED_RESULTS_OID, REFERENCE, SEARCH_DONE, encode_paging_control

MATCH_ALL_FILTER = "(objectClass=*)"

_DEFAULT_PAGE_SIZE = 500
_PAGE_SIZE_DIVISOR = 4
_PAGING_REFUSAL_CODES = (
    ResultCode.ADMIN_LIMIT_EXCEEDED,
    ResultCode.UNAVAILABLE_CRITICAL_EXTENSION,
    ResultCode.UNWILLING_TO_PERFORM,
)
_MAX_DIAGNOSTIC_BYTES = 300
_PREFIX_BYTES = 20
"""Enough for the header of a message, its ID and the tag of its operation."""


@lru_cache(maxsize=2**14)
def encode_search_request(
    base_dn: str, search_filter: str = MATCH_ALL_FILTER, attributes: tuple[str, ...] = ("*",)
) -> bytes:
    """Encode the operation that searches the subtree at `base_dn`. Raise LDAPException for an invalid filter."""
    operation = search_operation(
        base_dn,
        search_filter,
        ldap3.SUBTREE,
        ldap3.DEREF_NEVER,
        attributes,
        size_limit=0,
        time_limit=0,
        types_only=False,
        auto_escape=True,
        auto_encode=True,
    )
    return bytes(encode(operation))


class PagedSearch:
    """The state of one search. Send `encode_request()`, then `feed` it the received data until `result` is set.

    A server may limit the page size, limit the total of a paged search, or forbid paging, and does not say what it
    would accept. After such a result the search starts again, with smaller pages and finally without paging.

    Entries stay encoded, because ldap3 takes longer to decode one than GLUEMan takes to read and check it.
    """

    def __init__(self, operation: bytes, message_id: int, extra_controls: bytes = b"") -> None:
        self._operation = operation
        self._encoded_id = ber.encode_integer(message_id)
        self._extra_controls = extra_controls
        self._buffer = bytearray()
        self._matched_dn = b""
        self.page_size = _DEFAULT_PAGE_SIZE
        """0 for a search without paging."""
        self.entries = bytearray()
        """The messages that contain entries, for `decode_entries`."""
        self.reference_count = 0
        self.result: LdapResult | None = None
        """None until the last page has arrived."""
        self.controls: dict[str, bytes] = {}
        """The values of the last page's controls, by OID."""

    @property
    def byte_count(self) -> int:
        """The size of the received entries, plus the declared size of an incomplete message."""
        return len(self.entries) + (ber.get_element_size(self._buffer) or 0)

    @property
    def is_base_absent(self) -> bool:
        """Whether the search has ended because the server has no entry at the base DN."""
        if not self.result or self.entries:
            return False
        # A server with a default referral returns it for every suffix that it lacks. The referral of an entry in one of
        # its own trees has a matched DN.
        is_default_referral = self.result.code == ResultCode.REFERRAL and not self._matched_dn
        return is_default_referral or self.result.code == ResultCode.NO_SUCH_OBJECT

    def encode_request(self, cookie: bytes = b"") -> bytes:
        """Encode the request for the first page, or for the page that `cookie` identifies."""
        paging_control = encode_paging_control(self.page_size, cookie) if self.page_size else b""
        control_list = paging_control + self._extra_controls
        controls = ber.encode_element(ber.CONTROLS, control_list) if control_list else b""
        return ber.encode_constructed(ber.SEQUENCE, self._encoded_id, self._operation, controls)

    def feed(self, data: bytes) -> bytes:
        """Process `data` from the socket, and return the bytes to send, if any. Raise DecodeError."""
        if not data:
            raise DecodeError("the server closed the connection before the search ended")
        buffer = self._buffer
        buffer += data
        position = 0
        outgoing = b""
        entry_prefix = self._encoded_id + bytes([ENTRY])
        while not self.result:
            prefix = buffer[position : position + _PREFIX_BYTES]
            size = ber.get_element_size(prefix)
            if not size:
                break
            if prefix[0] != ber.SEQUENCE:
                raise DecodeError("the server does not speak LDAP")
            end = position + size
            if end > len(buffer):
                break
            header_size = ber.HEADER_SIZES[prefix[1]]
            if prefix.startswith(entry_prefix, header_size):
                self.entries += buffer[position:end]
            else:
                outgoing += self._handle_response(bytes(buffer[position + header_size : end]))
            position = end
        del buffer[:position]
        return outgoing

    def _handle_response(self, message_content: bytes) -> bytes:
        """Process a message that is not an entry. Return the next request, if there is one."""
        try:
            _, (tag, content), *control_lists = ber.decode_elements(message_content)
            if tag == REFERENCE:
                self.reference_count += 1
                return b""
            result, self._matched_dn = _decode_result(content)
            if tag != SEARCH_DONE or not message_content.startswith(self._encoded_id):
                raise DecodeError(f"the server aborted the search: {result}")
            self.controls = _decode_controls(control_lists)
            cookie = _decode_cookie(self.controls.get(PAGED_RESULTS_OID))
        except ValueError, IndexError:
            raise DecodeError("the server's response is not a search result") from None
        if cookie and result.is_success:
            return self.encode_request(cookie)
        if self.page_size and result.code in (*_PAGING_REFUSAL_CODES, ResultCode.SIZE_LIMIT_EXCEEDED):
            return self._restart_search()
        self.result = result
        return b""

    def _restart_search(self) -> bytes:
        """Discard the partial response, and return a first request that the server's limits on paging may allow."""
        # If entries have arrived, the page size was accepted, and the limit is on the total.
        self.page_size = 0 if self.entries else self.page_size // _PAGE_SIZE_DIVISOR
        self.entries.clear()
        self.reference_count = 0
        return self.encode_request()


def _decode_result(content: bytes) -> tuple[LdapResult, bytes]:
    """Return the result in `content`, and its matched DN."""
    (_, code), (_, matched_dn), (_, diagnostic), *_ = ber.decode_elements(content)
    message = diagnostic[:_MAX_DIAGNOSTIC_BYTES].decode(errors="replace")
    return LdapResult(ber.decode_integer(code), message), matched_dn


def _decode_controls(control_lists: list[tuple[int, bytes]]) -> dict[str, bytes]:
    """Return the last field of each control in `control_lists`, which is its value, by OID."""
    values = {}
    for _, control_list in control_lists:
        for _, control in ber.decode_elements(control_list):
            (_, oid), *other_fields = ber.decode_elements(control)
            if other_fields:
                values[oid.decode("latin-1")] = other_fields[-1][1]
    return values


def _decode_cookie(paging_value: bytes | None) -> bytes:
    if not paging_value:
        return b""
    _, sequence = ber.decode_elements(paging_value)[0]
    _, cookie = ber.decode_elements(sequence)[1]
    return cookie


def decode_entries(messages: bytes) -> Iterator[tuple[bytes, list[tuple[int, bytes]]]]:
    """Yield the DN and the encoded attributes of each entry in `messages`. Raise DecodeError or ValueError."""
    for _, message in ber.decode_elements(messages):
        _, (_, entry), *_ = ber.decode_elements(message)
        (_, dn), (_, attributes) = ber.decode_elements(entry)
        yield dn, ber.decode_elements(attributes)


def decode_attribute(content: bytes) -> tuple[str, tuple[str, ...]]:
    """Return the name and the values of an attribute from `decode_entries`. Raise DecodeError or ValueError."""
    (_, name), (_, values) = ber.decode_elements(content)
    return name.decode(), tuple([value.decode(errors="surrogateescape") for _, value in ber.decode_elements(values)])
