"""Which HTTP redirects are followed, and what is sent to their targets.

A storage door redirects a download to a pool on another host, so a GET request may leave the configured server. But
the remote site chooses the target. The request therefore loses its credentials, and cannot be directed to a service
that only this machine can reach.
"""

import errno
import ipaddress
import socket
import ssl
from typing import NamedTuple

import aiohttp
from aiohappyeyeballs import AddrInfoType
from yarl import URL

from glueman.model.errors import quote_excerpt
from glueman.runtime.tls import ClientContext, get_client_context

REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_SEE_OTHER = 303

type TlsOption = ssl.SSLContext | aiohttp.Fingerprint | bool
"""How to verify a server. True selects the default of `get_client_context`."""


class Request(NamedTuple):
    """One request in a chain of redirects."""

    method: str
    url: URL
    body: bytes | None = None
    token: str | None = None
    tls: TlsOption = True
    has_left_server: bool = False
    """Whether a redirect has led away from the configured server. Credentials are not restored on a return to it."""


def build_redirected_request(request: Request, status: int, location: str) -> Request:
    """Return the request that follows a redirect with `status` to `location`. Raise ValueError if it is refused."""
    target = request.url.join(URL(location))
    if target.scheme not in ("http", "https") or not target.host:
        raise ValueError(f"the server redirects to {quote_excerpt(location, 200)}; expected an http or https URL")
    target = target.with_user(None)
    if status == _SEE_OTHER:
        request = request._replace(method="GET", body=None)
    if _is_same_server(request.url, target):
        return request._replace(url=target.with_user(request.url.user).with_password(request.url.password))
    if request.method != "GET":
        origin = quote_excerpt(target.origin(), 200)
        raise ValueError(
            f"the server redirects a {request.method} request to {origin}; "
            "if that server is intended, use its URL instead"
        )
    tls = get_client_context(request.tls.ca_path) if isinstance(request.tls, ClientContext) else True
    return Request("GET", target, tls=tls, has_left_server=True)


def _is_same_server(request_url: URL, target: URL) -> bool:
    """Return whether `target` has the origin of `request_url`, or is an upgrade to https on its host."""
    is_upgrade = request_url.scheme == "http" and target.scheme == "https"
    has_same_scheme_and_port = target.scheme == request_url.scheme and target.port == request_url.port
    return target.host == request_url.host and (is_upgrade or has_same_scheme_and_port)


def create_redirect_socket(peer_address: str | None, address_info: AddrInfoType) -> socket.socket:
    """Create the unconnected socket for a redirect from the server at the IP address `peer_address`.

    Raise PermissionError if `address_info` has a loopback or link-local address other than `peer_address`. This check
    follows name resolution, so no host name can bypass it.
    """
    family, socket_type, protocol, _, (host, *_) = address_info
    address = ipaddress.ip_address(host)
    # A connection to the unspecified address reaches this machine.
    is_restricted = address.is_loopback or address.is_link_local or address.is_unspecified
    if is_restricted and host != peer_address:
        message = f"a redirect from {peer_address} to the loopback or link-local address {host} is refused"
        raise PermissionError(errno.EACCES, message)
    return socket.socket(family, socket_type, protocol)
