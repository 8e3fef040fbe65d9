"""An asyncio LDAP client for anonymous searches. It needs no thread, and can be cancelled at any time."""

import asyncio
import socket
import ssl

from aiohappyeyeballs import start_connection

from glueman.ldap import ber
from glueman.ldap.protocol import UNBIND
from glueman.ldap.search import MATCH_ALL_FILTER, PagedSearch, encode_search_request
from glueman.ldap.url import LdapUrl
from glueman.runtime.tls import get_client_context

_RECEIVE_BYTES = 2**20
_HAPPY_EYEBALLS_DELAY_SECONDS = 0.25
_UNBIND_REQUEST = ber.encode_constructed(ber.SEQUENCE, ber.encode_integer(127), ber.encode_element(UNBIND, b""))


class ResponseTooLargeError(Exception):
    """The entries of all searches together exceed `max_bytes`."""


async def search_subtrees(
    url: LdapUrl, base_dns: list[str], *, controls: bytes, tls_context: ssl.SSLContext | None, max_bytes: int
) -> dict[str, PagedSearch]:
    """Search each of `base_dns` with the filter of `url`, on one connection. Return the completed searches by base DN.

    `tls_context` is used only for ldaps://, and defaults to that of `get_client_context`. Raise OSError, DecodeError,
    ResponseTooLargeError, or LDAPException for an invalid filter.
    """
    search_filter = url.search_filter or MATCH_ALL_FILTER
    operations = {base_dn: encode_search_request(base_dn, search_filter) for base_dn in base_dns}
    reader, writer = await _open_connection(url, tls_context)
    searches = {}
    remaining_bytes = max_bytes
    try:
        for message_id, (base_dn, operation) in enumerate(operations.items(), 1):
            search = PagedSearch(operation, message_id, controls)
            outgoing = search.encode_request()
            while not search.result:
                _write_unless_closing(writer, outgoing)
                await writer.drain()
                outgoing = search.feed(await reader.read(_RECEIVE_BYTES))
                if search.byte_count > remaining_bytes:
                    raise ResponseTooLargeError
            remaining_bytes -= search.byte_count
            searches[base_dn] = search
        _write_unless_closing(writer, _UNBIND_REQUEST)
    finally:
        writer.transport.abort()
    return searches


async def _open_connection(
    url: LdapUrl, tls_context: ssl.SSLContext | None
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if not url.is_tls:
        tls_context = None
    elif not tls_context:
        tls_context = get_client_context(None)
    addresses = await asyncio.get_running_loop().getaddrinfo(url.host, url.port, type=socket.SOCK_STREAM)
    # A site's IPv6 address is often in DNS and unreachable.
    connected_socket = await start_connection(addresses, happy_eyeballs_delay=_HAPPY_EYEBALLS_DELAY_SECONDS)
    return await asyncio.open_connection(
        sock=connected_socket, ssl=tls_context, server_hostname=url.host if tls_context else None, limit=_RECEIVE_BYTES
    )


def _write_unless_closing(writer: asyncio.StreamWriter, data: bytes) -> None:
    # uvloop raises RuntimeError for a write to a connection that the server has reset.
    if not writer.is_closing():
        writer.write(data)
