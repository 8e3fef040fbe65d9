"""Checks for queues (computing shares) that the ARC client would not list, or would not submit jobs to."""

from collections.abc import Iterator

from glueman.checks.egi.groups import EntityGroup
from glueman.checks.egi.profile import PROFILE
from glueman.checks.egi.violations import Violation
from glueman.model.classes import CLASSES, SERVICE
from glueman.model.entity import Entity
from glueman.model.errors import quote_excerpt
from glueman.snapshot.snapshot import Snapshot

_SERVICE_TYPES: list[str] = PROFILE["arc"]["service_types"]
_INTERFACE_NAMES: list[str] = PROFILE["arc"]["interfaces"]
_REQUIRED_CAPABILITY: str = PROFILE["arc"]["capability"]
_HIDDEN_CODE = "arc-hidden"
_REFUSES_CODE = "arc-refuses"


def check_arc_shares(snapshot: Snapshot, group: EntityGroup) -> Iterator[Violation]:
    """Check the computing shares in `group` that belong to an ARC service or to no service."""
    if "ServiceID" not in group.names_with_values:
        message = "ARC does not list a queue outside a ComputingService; add ServiceID"
        yield Violation(_HIDDEN_CODE, message, None, group.entities)
        return
    shares_by_service_id: dict[str, list[Entity]] = {}
    for (service_id,), share in zip(group.get_column("ServiceID"), group.entities):
        shares_by_service_id.setdefault(service_id, []).append(share)
    for service_id, shares in shares_by_service_id.items():
        service = snapshot.published[SERVICE].get(service_id) or snapshot.withheld[SERVICE].get(service_id)
        if service and _is_arc_service(snapshot, service):
            yield from _check_service_shares(snapshot, service, group, shares)


def _get_children(snapshot: Snapshot, service: Entity, link_name: str) -> list[Entity]:
    return snapshot.get_linked(service, service.cls.links[link_name])


def _is_arc_service(snapshot: Snapshot, service: Entity) -> bool:
    if service["Type"] in _SERVICE_TYPES:
        return True
    endpoints = _get_children(snapshot, service, "EndpointID")
    return any(endpoint["InterfaceName"] in _INTERFACE_NAMES for endpoint in endpoints)


def _check_service_shares(
    snapshot: Snapshot, service: Entity, group: EntityGroup, shares: list[Entity]
) -> Iterator[Violation]:
    """Check `shares`, which are the entities of `group` that belong to `service`."""
    if not snapshot.get(CLASSES["ComputingService"], service.id):
        message = "ARC does not list this queue; publish its service as a ComputingService"
        yield Violation(_HIDDEN_CODE, message, None, shares)
        return

    misplaced_shares = [share for share in shares if not _has_dn_below_service(share)]
    if misplaced_shares:
        message = "ARC uses the DN, not the foreign key; move the entry below its service"
        yield Violation(_HIDDEN_CODE, message, None, misplaced_shares)

    if "Name" not in group.input_names:
        message = "ARC matches the queue of a job against Name, which is missing; add Name"
        yield Violation(_REFUSES_CODE, message, "Name", shares)

    submission_error = _find_submission_error(_get_children(snapshot, service, "EndpointID"))
    if submission_error:
        yield Violation(_REFUSES_CODE, f"ARC submits no jobs to this queue: {submission_error}", None, shares)

    if "MaxMainMemory" not in group.input_names:
        managers = _get_children(snapshot, service, "ManagerID")
        if not any(_has_resources(snapshot, manager) for manager in managers):
            message = "ARC submits no job that requests memory; add MaxMainMemory, or an ExecutionEnvironment"
            yield Violation(_REFUSES_CODE, message, "MaxMainMemory", shares)


def _has_resources(snapshot: Snapshot, manager: Entity) -> bool:
    link = manager.cls.links["ResourceID"]
    return any(snapshot.get(link.target, resource_id) for resource_id in snapshot.get_link_ids(manager, link))


def _has_dn_below_service(share: Entity) -> bool:
    """Return whether the DN of `share` is below a service. A share without a DN of its own is always put there."""
    return all(fragment.parent_dn is None or "GLUE2ServiceID=" in fragment.parent_dn for fragment in share.fragments)


def _find_submission_error(endpoints: list[Entity]) -> str | None:
    """Return the reason why ARC cannot submit a job to any of `endpoints`, or None if it can."""
    arc_endpoints = [
        endpoint
        for endpoint in endpoints
        if endpoint.cls is CLASSES["ComputingEndpoint"] and endpoint["InterfaceName"] in _INTERFACE_NAMES
    ]
    if not arc_endpoints:
        return f"add a ComputingEndpoint with InterfaceName {_INTERFACE_NAMES[0]} to its service"
    capable_endpoints = [endpoint for endpoint in arc_endpoints if _REQUIRED_CAPABILITY in endpoint["Capability"]]
    if not capable_endpoints:
        return f"add the Capability {_REQUIRED_CAPABILITY} to the endpoint {quote_excerpt(arc_endpoints[0].id, 200)}"
    if all(endpoint["HealthState"] != "ok" for endpoint in capable_endpoints):
        endpoint = capable_endpoints[0]
        return f"the endpoint {quote_excerpt(endpoint.id, 200)} has HealthState {endpoint['HealthState']}; expected ok"
    return None
