"""The LDAP operations of one connection, without I/O.

Theory of operation
-------------------

`Session.handle_request` returns a generator, an `Operation`, which the listener drives. Each step is one of:

- it yields bytes. The listener sends them, and resumes it once the client and the other connections have had time;
- it yields a callable. The listener calls that in a worker thread, and sends or throws the outcome into the generator;
- it returns the last bytes, which end with the LDAP result.

The generator itself runs on the event loop, so each step must be short. A search is first attempted there, because
most are index lookups that cost less than a thread switch. If it needs a new index, a long scan or a traversal, the
attempt raises `WouldBlockError`, and the search starts again in a worker thread. A large request is also parsed there.

A search finds all its entries in one `Directory` before it sends any, so later snapshots do not affect its batches or
pages. To abandon an operation, the listener drops the generator.

Example
-------

The first search for (objectClass=GLUE2Share) matches 250 entries, none of them encoded yet:

    yields a callable    builds the objectClass index, and finds the 250 entries
    yields bytes         entries 1 to 100
    yields bytes         entries 101 to 200
    returns bytes        entries 201 to 250, and the SearchResultDone

When the search is repeated, the index and the encodings are cached, and the first step returns the full response.
"""

import os
import time
from collections.abc import Callable, Generator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from glueman.ldap import ber, messages
from glueman.ldap.dn import normalize_dn
from glueman.ldap.messages import Request, ResultCode, ResultError, SearchRequest, decode_fields, encode_result
from glueman.ldap.protocol import (
    BIND,
    COMPARE,
    EXTENDED,
    PROVENANCE_CONTROL_OID,
    PROVENANCE_REQUEST_CONTROL,
    RESULT_TAGS,
    SEARCH,
    SEARCH_DONE,
    WHO_AM_I_OID,
    encode_paging_control,
)
from glueman.model.entity import Entity, ForeignEntry
from glueman.model.errors import QueryTimeoutError
from glueman.serve.ldap.directory import Directory
from glueman.serve.ldap.encoding import AttributeSelection, encode_next_batch, parse_attribute_selection
from glueman.serve.ldap.entries import OBJECT_CLASS
from glueman.serve.ldap.filters import FilterParser, WouldBlockError
from glueman.serve.ldap.searching import SCOPE_BASE, SearchResult, get_entry, parse_dn_key, search_directory
from glueman.snapshot.provenance import encode_provenance

type Operation = Generator[bytes | Callable[[], Any], Any, bytes]

_FILTER_TIMEOUT_SECONDS = 30
_MAX_INLINE_REQUEST_BYTES = 1024
_MAX_PAGED_SEARCHES = 8
_SIMPLE_AUTHENTICATION_TAG = 0x80
_REQUEST_NAME_TAG = 0x80
_RESPONSE_VALUE_TAG = 0x8B


class _PagedSearch(NamedTuple):
    """The state of a paged search (RFC 2696) between two pages."""

    request_content: bytes
    matches: SearchResult
    sent_count: int


class Session:
    """The protocol state of one connection. `get_directory` takes the key of a DN, and may raise ResultError."""

    def __init__(self, get_directory: Callable[[str], Directory]) -> None:
        self._get_directory = get_directory
        self._paged_searches: dict[bytes, _PagedSearch] = {}
        """By cookie, oldest first."""

    def handle_request(self, request: Request) -> Operation:
        """Execute `request`. If it is malformed, raise DecodeError, after which the connection must be closed."""
        result_tag = RESULT_TAGS.get(request.tag)
        if not result_tag:
            raise ber.DecodeError(f"unknown LDAP request tag {request.tag:#04x}")
        try:
            paging = None
            if request.controls:
                paging = yield from _offload_if_large(request, messages.decode_paging_control, request)
            if request.tag == SEARCH:
                return (yield from self._handle_search(request, paging))
            if request.tag == COMPARE:
                code = yield partial(self._compare_value, request.content)
                return encode_result(request.message_id, result_tag, code)
            extra_fields = yield from _offload_if_large(request, _handle_other_request, request)
            return encode_result(request.message_id, result_tag, more=extra_fields)
        except ResultError as error:
            return encode_result(request.message_id, result_tag, error.code, error.message, error.matched_dn)
        except QueryTimeoutError as error:
            return encode_result(request.message_id, result_tag, ResultCode.TIME_LIMIT_EXCEEDED, str(error))

    def _handle_search(self, request: Request, paging: tuple[int, bytes] | None) -> Operation:
        """Execute a search. `paging` is the page size and cookie, if `request` has that control."""
        start_time = time.monotonic()
        is_large = _is_large(request)
        if is_large:
            search, selection = yield partial(_parse_search, request.content)
        else:
            search, selection = _parse_search(request.content)
        page_size, cookie = paging or (0, b"")
        is_aggregator = PROVENANCE_REQUEST_CONTROL in request.controls

        if cookie:
            _, matches, start = self._pop_paged_search(request, cookie)
        else:
            start = 0
            deadline = start_time + min(search.time_limit_seconds or _FILTER_TIMEOUT_SECONDS, _FILTER_TIMEOUT_SECONDS)
            try:
                if is_large:
                    raise WouldBlockError
                matches = self._find_matches(search, deadline, is_on_event_loop=True)
            except WouldBlockError:
                matches = yield partial(self._find_matches, search, deadline, is_on_event_loop=False)
            if is_aggregator:
                matches = yield partial(_exclude_shadowed_entries, matches)

        match_count = len(matches.entries)
        limit = min(search.size_limit or match_count, match_count)
        end = min(start + page_size, limit) if paging else limit
        chunks, start = encode_next_batch(matches, start, end, selection, request.message_id)
        while start < end:
            yield b"".join(chunks)
            if search.time_limit_seconds and time.monotonic() > start_time + search.time_limit_seconds:
                raise QueryTimeoutError
            chunks, start = encode_next_batch(matches, start, end, selection, request.message_id)

        controls = b""
        if paging:
            # A page size of 0 cancels the search.
            next_cookie = self._save_paged_search(request, matches, end) if page_size and end < limit else b""
            controls = encode_paging_control(match_count, next_cookie)
        if is_aggregator and end == match_count:
            controls += yield partial(_encode_provenance_control, matches)
        code = ResultCode.SIZE_LIMIT_EXCEEDED if end == limit < match_count else ResultCode.SUCCESS
        # The last batch is sent with the result, so that a small search takes one write.
        return b"".join(chain(chunks, [encode_result(request.message_id, SEARCH_DONE, code, controls=controls)]))

    def _find_matches(self, search: SearchRequest, deadline: float, is_on_event_loop: bool) -> SearchResult:
        base_key = parse_dn_key(search.base_dn)
        if not base_key and search.scope != SCOPE_BASE:
            raise ResultError(ResultCode.NO_SUCH_OBJECT)
        directory = self._get_directory(base_key)
        return search_directory(directory, base_key, search.scope, search.filter, deadline, is_on_event_loop)

    def _save_paged_search(self, request: Request, matches: SearchResult, sent_count: int) -> bytes:
        """Store `matches` for the remaining pages, evicting the oldest search if necessary. Return the cookie."""
        if len(self._paged_searches) >= _MAX_PAGED_SEARCHES:
            del self._paged_searches[next(iter(self._paged_searches))]
        cookie = os.urandom(8)
        self._paged_searches[cookie] = _PagedSearch(request.content, matches, sent_count)
        return cookie

    def _pop_paged_search(self, request: Request, cookie: bytes) -> _PagedSearch:
        paged_search = self._paged_searches.pop(cookie, None)
        if not paged_search or paged_search.request_content != request.content:
            message = "the paged results cookie has expired, or belongs to another search"
            raise ResultError(ResultCode.UNWILLING_TO_PERFORM, message)
        return paged_search

    def _compare_value(self, content: bytes) -> ResultCode:
        """Execute the CompareRequest `content`, in a worker thread."""
        (_, dn), (_, assertion) = decode_fields(content, 2)
        (_, description), (_, value) = decode_fields(assertion, 2)
        key = parse_dn_key(dn)
        directory = self._get_directory(key)
        parser = FilterParser(directory, time.monotonic() + _FILTER_TIMEOUT_SECONDS, is_on_event_loop=False)
        try:
            index = parser.get_index(description)
        except KeyError, ValueError:
            raise ResultError(ResultCode.UNDEFINED_ATTRIBUTE_TYPE, "unknown attribute type") from None
        try:
            equal_entries = parser.find_equal(index, value.decode())
        except KeyError, ValueError:
            raise ResultError(
                ResultCode.INVALID_ATTRIBUTE_SYNTAX, "the value is invalid for the attribute type"
            ) from None
        entry = get_entry(directory, key)
        if entry not in index.entries and index.name != OBJECT_CLASS:
            raise ResultError(ResultCode.NO_SUCH_ATTRIBUTE)
        return ResultCode.COMPARE_TRUE if entry in equal_entries else ResultCode.COMPARE_FALSE


def _is_large(request: Request) -> bool:
    return len(request.content) + len(request.controls) > _MAX_INLINE_REQUEST_BYTES


def _offload_if_large[A, T](
    request: Request, function: Callable[[A], T], argument: A
) -> Generator[Callable[[], T], T, T]:
    """Return `function(argument)`, which runs in a worker thread if `request` is large."""
    if _is_large(request):
        return (yield partial(function, argument))
    return function(argument)


def _parse_search(content: bytes) -> tuple[SearchRequest, AttributeSelection]:
    search = messages.decode_search_request(content)
    return search, parse_attribute_selection(search.attributes, search.types_only)


def _exclude_shadowed_entries(matches: SearchResult) -> SearchResult:
    entries = [entry for entry in matches.entries if not getattr(entry.node.content, "is_shadowed", False)]
    return matches._replace(entries=entries)


def _encode_provenance_control(matches: SearchResult) -> bytes:
    contents = (entry.node.content for entry in matches.entries)
    entities_and_entries = (content for content in contents if isinstance(content, Entity | ForeignEntry))
    provenance = encode_provenance(matches.directory.snapshot, entities_and_entries, normalize_dn)
    return ber.encode_control(PROVENANCE_CONTROL_OID, provenance)


def _handle_other_request(request: Request) -> bytes:
    """Execute a bind, write or extended request. Return the fields that follow a successful LDAPResult."""
    if request.tag == BIND:
        _check_bind(request.content)
        return b""
    if request.tag != EXTENDED:
        raise ResultError(
            ResultCode.STRONGER_AUTH_REQUIRED, "the directory is read-only; change the data at its provider"
        )
    if messages.decode_list(request.content)[:1] != [(_REQUEST_NAME_TAG, WHO_AM_I_OID.encode())]:
        raise ResultError(ResultCode.PROTOCOL_ERROR, "unsupported extended operation")
    return ber.encode_string("", _RESPONSE_VALUE_TAG)  # The anonymous identity.


def _check_bind(content: bytes) -> None:
    """Raise ResultError unless the BindRequest `content` is a simple anonymous bind."""
    (_, version), (_, name), (method, password) = decode_fields(content, 3)
    if ber.decode_integer(version) not in (2, 3):
        raise ResultError(ResultCode.PROTOCOL_ERROR, "use LDAP version 3")
    if method != _SIMPLE_AUTHENTICATION_TAG:
        raise ResultError(ResultCode.AUTH_METHOD_NOT_SUPPORTED, "bind anonymously; with ldapsearch, add -x")
    if password or name:
        raise ResultError(
            ResultCode.INVALID_CREDENTIALS if password else ResultCode.UNWILLING_TO_PERFORM, "bind anonymously"
        )
