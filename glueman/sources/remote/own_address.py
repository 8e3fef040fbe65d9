"""Recognizes this server's own listener in a URL, without connecting to it."""

import asyncio
import ipaddress
import socket


async def is_own_address(host: str, port: int, listen_address: tuple[str, int] | None) -> bool:
    """Return whether a connection to `host` and `port` would reach `listen_address`. Raise OSError for a DNS error."""
    if not listen_address or port != listen_address[1]:
        return False
    addresses = await _resolve_host(host)
    listen_addresses = await _resolve_host(listen_address[0])
    if any(ipaddress.ip_address(address).is_unspecified for address in listen_addresses):
        return any(map(_is_local_address, addresses))
    return not addresses.isdisjoint(listen_addresses)


async def _resolve_host(host: str) -> set[str]:
    address_infos = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return {str(socket_address[0]) for *_, socket_address in address_infos}


def _is_local_address(address: str) -> bool:
    """Return whether this machine has the IP `address`. No packet is sent."""
    if ipaddress.ip_address(address).is_loopback:
        return True
    # The route to a local address has that address as its source. A test with `bind` would accept any address on a
    # host with ip_nonlocal_bind, which is usual for failover.
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as udp_socket:
            udp_socket.connect((address, 1))
            return bool(udp_socket.getsockname()[0] == address)
    except OSError:
        return False
