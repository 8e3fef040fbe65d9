"""Build entity IDs in the formats by which DIRAC recognises each type of computing element."""

import socket
from collections.abc import Sequence
from urllib.parse import quote

from .cluster import Cluster
from .endpoints import ARC, HTCONDOR_CE, Endpoint
from .vos import LOCAL_VO


def _escape_segment(text: str) -> str:
    return quote(text, safe="", errors="replace")


class IdBuilder:
    """Builds the IDs of one cluster. `host` defaults to that of the first endpoint, or else of this machine."""

    def __init__(self, cluster: Cluster, endpoints: Sequence[Endpoint], host: str | None) -> None:
        interfaces = {endpoint.interface for endpoint in endpoints}
        # The LDAP entry of a share in ARC's format lacks the key by which DIRAC finds an HTCondor-CE.
        self._is_arc_format = ARC in interfaces and HTCONDOR_CE not in interfaces
        default_host = endpoints[0].host if endpoints else socket.gethostname()
        self.host = host or default_host
        self._system = cluster.system
        self._share_owners = {_escape_segment(queue.name): (queue.name, LOCAL_VO) for queue in cluster.queues}
        self.service_id = self._build_urn("ComputingService", "arex" if self._is_arc_format else cluster.system)
        self.manager_id = self._build_urn("ComputingManager", cluster.system)

    def _build_urn(self, class_name: str, *segments: str) -> str:
        namespace = "ogf" if self._is_arc_format else "glue2"
        return ":".join(["urn", namespace, class_name, _escape_segment(self.host), *segments])

    def build_endpoint_id(self, endpoint: Endpoint) -> str:
        if endpoint.interface == HTCONDOR_CE:
            return f"{_escape_segment(endpoint.host)}_HTCondorCE"
        # DIRAC identifies an A-REX by "emies" in the ID, although it then uses the REST interface.
        interface = "emies" if endpoint.interface == ARC else _escape_segment(endpoint.interface)
        return self._build_urn("ComputingEndpoint", interface, quote(endpoint.url, safe=":/"))

    def build_access_policy_id(self, endpoint: Endpoint) -> str:
        if endpoint.interface == HTCONDOR_CE:
            # The ID of this endpoint has no scheme, so a colon after it would not give a URI.
            return self._build_urn("AccessPolicy", _escape_segment(endpoint.host), "htcondorce")
        return f"{self.build_endpoint_id(endpoint)}:policy"

    def build_share_id(self, queue_name: str, vo: str) -> str:
        name = _escape_segment(f"{queue_name}_{vo}" if vo else queue_name)
        # The share of the VO b in the queue a would collide with that of the queue a_b.
        if self._share_owners.setdefault(name, (queue_name, vo)) != (queue_name, vo):
            name = f"{_escape_segment(queue_name)}:{name}"
        if self._is_arc_format:
            return self._build_urn("ComputingShare", name)
        return self._build_urn("ComputingShare", self._system, name)

    def build_environment_id(self, label: str) -> str:
        return self._build_urn("ExecutionEnvironment", self._system, label)

    def build_activity_id(self, job_id: str) -> str:
        return self._build_urn("ComputingActivity", self._system, _escape_segment(job_id))
