"""Listening sockets, which a reload can rebind without refusing a connection."""

import resource
import socket
from collections.abc import Collection
from contextlib import suppress

from glueman.config import Address
from glueman.model.errors import GluemanError

BACKLOG = 4096
_DESIRED_OPEN_FILE_LIMIT = 16384
_LOOPBACK_BY_WILDCARD = frozendict({"0.0.0.0": "127.0.0.1", "::": "::1"})


def raise_open_file_limit() -> None:
    """Raise the soft limit on file descriptors, of which each connection needs one, as far as the hard limit allows."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = min(_DESIRED_OPEN_FILE_LIMIT, hard_limit)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, new_limit), hard_limit))


def open_listening_socket(address: Address, replaced_sockets: Collection[socket.socket] = ()) -> socket.socket:
    """Return a socket that listens on `address`. Raise GluemanError if that is not possible.

    `replaced_sockets` are the server's own sockets that the caller will close afterwards. If one of them is already
    bound to `address`, it is returned.
    """
    try:
        family, _, _, _, socket_address = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        same_port_sockets = [listener for listener in replaced_sockets if listener.getsockname()[1] == address.port]
        for listener in same_port_sockets:
            if listener.getsockname() == socket_address:
                return listener
        return _bind_shared_port(same_port_sockets, family, socket_address[:2], is_dual_stack=address.host == "::")
    except ValueError:
        raise GluemanError(f"cannot listen on {address}: the host is not a host name or an IP address") from None
    except OSError as error:
        # `create_server` appends the address in parentheses.
        reason = str(error.strerror).partition(" (")[0]
        raise GluemanError(f"cannot listen on {address}: {reason}") from None


def _bind_shared_port(
    same_port_sockets: list[socket.socket],
    family: socket.AddressFamily,
    socket_address: tuple[object, ...],
    is_dual_stack: bool = False,
) -> socket.socket:
    """Bind a new socket to `socket_address` while `same_port_sockets` are still open.

    A wildcard address conflicts with every other address on its port, so SO_REUSEPORT is set during the call.
    """
    listeners = list(same_port_sockets)
    try:
        _set_reuse_port(listeners, True)
        listener = socket.create_server(
            socket_address,
            family=family,
            backlog=BACKLOG,
            reuse_port=bool(same_port_sockets),
            dualstack_ipv6=is_dual_stack,
        )
        listeners.append(listener)
        return listener
    finally:
        _set_reuse_port(listeners, False)


def _set_reuse_port(listeners: list[socket.socket], is_enabled: bool) -> None:
    for listener in listeners:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, is_enabled)


def set_send_timeout(listener: socket.socket, timeout_seconds: float) -> None:
    """Make Linux close each connection of `listener` whose peer acknowledges no data for `timeout_seconds`."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(timeout_seconds * 1000))


def get_local_address(listener: socket.socket) -> Address:
    """Return the address at which a client on this machine reaches `listener`."""
    host, port, *_ = listener.getsockname()
    return Address(_LOOPBACK_BY_WILDCARD.get(host, host), port)
