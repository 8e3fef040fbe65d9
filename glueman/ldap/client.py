"""A blocking LDAP client that reads subtrees and writes entries.

ldap3 connects, negotiates TLS and binds. Searches and writes are encoded by this package, for speed, and sent over
ldap3's socket.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from typing import Any, override

import ldap3
from ldap3.core.exceptions import LDAPException
from ldap3.utils.asn1 import decode_message_fast

from glueman.ldap.ber import DecodeError
from glueman.ldap.changes import ENTRY_UUID, Change, encode_change
from glueman.ldap.messages import LdapResult
from glueman.ldap.search import PagedSearch, decode_attribute, decode_entries, encode_search_request
from glueman.ldap.url import LdapUrl
from glueman.runtime.tls import get_client_context

_RECEIVE_BYTES = 2**18
_UUID_LENGTH = 36
_CONTENT = 3
"""The index of the content in the tuple that `decode_message_fast` returns for an element."""


class LdapError(Exception):
    """The connection or an operation failed. `code` is the result code of a search that the server ended."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class _VerifiedTls(ldap3.Tls):
    """Leaves the host name check to OpenSSL, because ldap3's own check does not support IP addresses."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__(validate=ssl.CERT_REQUIRED)
        self._context = context

    @override
    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        connection.socket = self._context.wrap_socket(connection.socket, server_hostname=connection.server.host)


class LdapClient:
    """One connection, which `open_client` creates. All methods raise LdapError."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @property
    def is_anonymous(self) -> bool:
        return not self._connection.user

    def connect(self, use_starttls: bool) -> None:
        """Open the connection and bind."""
        connection = self._connection
        with self._translate_errors("connect"):
            connection.open(read_server_info=False)
            if use_starttls and not connection.start_tls(read_server_info=False):
                raise LdapError("cannot connect: StartTLS failed")
            if not connection.bind(read_server_info=False):
                result = LdapResult(connection.result["result"], connection.result["message"])
                raise LdapError(f"cannot bind as {connection.user or 'anonymous'}: {result}")

    def close(self) -> None:
        with suppress(LDAPException, OSError):
            self._connection.unbind()
        if self._connection.socket:
            self._connection.socket.close()

    def iter_subtree(
        self, base_dn: str, attribute_names: tuple[str, ...]
    ) -> Iterator[tuple[str, list[tuple[str, tuple[str, ...]]]]]:
        """Yield the DN and the attributes of each entry in the subtree at `base_dn`, which need not exist.

        An entry whose DN or attributes cannot be decoded is skipped. An incomplete search yields no entry.
        """
        connection = self._connection
        operation = encode_search_request(base_dn, attributes=attribute_names)
        search = PagedSearch(operation, connection.server.next_message_id())
        with self._translate_errors(f"read {base_dn}"):
            outgoing = search.encode_request()
            while not search.result:
                connection.socket.sendall(outgoing)
                outgoing = search.feed(connection.socket.recv(_RECEIVE_BYTES))
            if not search.result.is_success and not search.is_base_absent:
                raise LdapError(f"cannot read all of {base_dn}: {search.result}", search.result.code)
            for dn, attributes in decode_entries(bytes(search.entries)):
                try:
                    entry = dn.decode(), [decode_attribute(content) for _, content in attributes]
                except ValueError:
                    continue
                yield entry

    def send_change(self, change: Change) -> LdapResult:
        """Send `change`, and return the server's result, which may be a refusal."""
        connection = self._connection
        message_id = connection.server.next_message_id()
        with self._translate_errors("write"):
            connection.socket.sendall(encode_change(change, message_id))
            responses: list[Any] = list(map(decode_message_fast, connection.strategy.receiving()))
        if not responses or responses[0]["messageID"] != message_id:
            raise LdapError("cannot write: the server closed the connection")
        response = responses[0]
        code, _matched_dn, diagnostic, *_ = (element[_CONTENT] for element in response["payload"])
        return LdapResult(code, diagnostic.decode(errors="replace"), _extract_uuid(response["controls"] or ()))

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (LDAPException, OSError, DecodeError, ValueError) as error:
            raise LdapError(f"cannot {action}: {self._connection.last_error or error}") from None


def _extract_uuid(controls: Any) -> str:
    """Return the entryUUID in the `controls` of a response, or an empty string."""
    # The only response control is the post-read control of an addition, whose value ends with the UUID.
    added_entry = b"".join(control[_CONTENT][-1][_CONTENT] for control in controls)
    return added_entry[-_UUID_LENGTH:].decode() if ENTRY_UUID.encode() in added_entry else ""


@contextmanager
def open_client(
    url: LdapUrl,
    *,
    bind_dn: str | None,
    password: str | None,
    tls_context: ssl.SSLContext | None,
    timeout_seconds: float,
) -> Iterator[LdapClient]:
    """Connect to the server of `url` and bind. Raise LdapError.

    For ldaps://, `tls_context` defaults to that of `get_client_context`. For ldap://, it makes StartTLS mandatory.
    """
    if url.is_tls and not tls_context:
        tls_context = get_client_context(None)
    tls = _VerifiedTls(tls_context) if tls_context else None
    try:
        server = ldap3.Server(
            url.host, url.port, use_ssl=url.is_tls, tls=tls, get_info=ldap3.NONE, connect_timeout=ceil(timeout_seconds)
        )
    except LDAPException as error:
        raise LdapError(f"cannot connect: {error}") from None
    connection = ldap3.Connection(
        server,
        bind_dn,
        password.encode() if password else None,  # type: ignore[arg-type]
        auto_referrals=False,  # A referral would send the password to another server.
        auto_range=False,
        check_names=False,  # The check rejects valid DNs.
        return_empty_attributes=False,
        receive_timeout=ceil(timeout_seconds),
    )
    client = LdapClient(connection)
    try:
        client.connect(use_starttls=tls is not None and not url.is_tls)
        yield client
    finally:
        client.close()
