"""The endpoints of a cluster's computing elements (CEs), from the options or detected on this machine."""

import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from .commands import CommandRunner
from .diagnostics import add_warning

ARC = "org.nordugrid.arcrest"
HTCONDOR_CE = "org.opensciencegrid.htcondorce"
_INTERFACE_ALIASES = frozendict({"arc": ARC, "htcondor-ce": HTCONDOR_CE, "htcondor_ce": HTCONDOR_CE})
_HTCONDOR_CE_PORT = 9619
_PROBE_TIMEOUT_SECONDS = 2


class Endpoint(NamedTuple):
    interface: str
    url: str
    version: str | None = None
    health_state: str = "ok"
    health_info: str = "the batch system answers"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""


def create_endpoint(kind: str, address: str) -> Endpoint:
    """Return the endpoint at `address`, or raise `ValueError`.

    `kind` is an InterfaceName or its alias. `address` is a URL, or for an HTCondor-CE also `HOST[:PORT]`.
    """
    interface = _INTERFACE_ALIASES.get(kind.lower(), kind)
    url = address
    if interface == HTCONDOR_CE and "://" not in address:
        is_bare_ipv6 = address.count(":") > 1 and "[" not in address
        url = f"condor://[{address}]" if is_bare_ipv6 else f"condor://{address}"
        if not urlsplit(url).port:
            url += f":{_HTCONDOR_CE_PORT}"
    parts = urlsplit(url)
    if not (interface and parts.scheme and parts.hostname) or parts.port == 0:
        raise ValueError(f"invalid endpoint URL {url!r}")
    return Endpoint(interface, url)


def _detect_htcondor_ce(runner: CommandRunner) -> Endpoint | None:
    # A machine with only the client has this command too, but does not define HTCondorCEVersion.
    output = runner.run_optional("htcondor-ce", "condor_ce_config_val", "HTCondorCEVersion", "COLLECTOR_HOST")
    if not output:
        return None
    version, address, *_ = output.replace(",", " ").split()
    schedd_names = runner.run_optional("htcondor-ce-schedd", "condor_ce_status", "-schedd", "-af", "Name").strip()
    endpoint = create_endpoint(HTCONDOR_CE, address.partition("?")[0])._replace(version=version.strip('"'))
    if schedd_names:
        return endpoint
    return endpoint._replace(health_state="critical", health_info="condor_ce_status finds no schedd")


def _probe_local_port(port: int) -> str:
    """Return the HealthState and the HealthStateInfo of the service on `port` of this machine, in one line."""
    try:
        socket.create_connection(("localhost", port), _PROBE_TIMEOUT_SECONDS).close()
    except OSError as error:
        return f"critical cannot connect to port {port}: {error.strerror or error}"
    return f"ok port {port} accepts connections"


def _detect_arc(runner: CommandRunner) -> Endpoint | None:
    url = runner.run_optional("arc", "arcctl", "config", "get", "arex/ws", "wsurl").strip()
    if not url:
        return None
    endpoint = create_endpoint(ARC, url)
    parts = urlsplit(url)
    port = parts.port or (80 if parts.scheme == "http" else 443)
    # arcctl prints a default URL even if A-REX has never been started.
    health = runner.measure("arc-health", lambda: _probe_local_port(port)) or "unknown the endpoint was not probed"
    health_state, _, health_info = health.strip().partition(" ")
    return endpoint._replace(health_state=health_state, health_info=health_info)


def detect_endpoints(runner: CommandRunner) -> list[Endpoint]:
    """Return the endpoints of the CEs that are installed on this machine."""
    endpoints = []
    for product, detect_endpoint in ("HTCondor-CE", _detect_htcondor_ce), ("ARC", _detect_arc):
        try:
            endpoint = detect_endpoint(runner)
        except ValueError:
            add_warning(f"{product} is installed, but its address cannot be parsed; set the option endpoints")
            continue
        if endpoint:
            endpoints.append(endpoint)
    return endpoints
