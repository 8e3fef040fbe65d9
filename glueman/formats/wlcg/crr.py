"""Render the batch systems of a snapshot as a compute resource report (CRR).

CRR has one *resource* per cluster. Several CEs often submit to one cluster, and each publishes its own
ComputingManager for all of it, so managers that appear to describe the same cluster are merged.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from glueman.formats.base import RenderOptions
from glueman.formats.bes.jobs import is_submission_endpoint
from glueman.formats.facts import get_host, known
from glueman.formats.wlcg.crr_nodes import WorkerNodes
from glueman.formats.wlcg.loss_tracker import UNKNOWN_TEXT, LossTracker
from glueman.formats.wlcg.mapping import MAPPING, Members
from glueman.model.classes import ADMIN_DOMAIN, CLASSES
from glueman.model.entity import Entity
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

_JOBMANAGER_PATTERNS = MAPPING["crr"]["jobmanagers"]
_FLAVOUR_PATTERNS = MAPPING["crr"]["flavours"]
_MB_PER_GB = 1000
_LIMITS = frozendict(max_walltime_minutes=("MaxWallTime", 60), max_memory_gb=("MaxMainMemory", _MB_PER_GB))
"""For each limit in CRR, the attribute of ComputingShare and the divisor that converts its unit."""


class _BatchSystem(NamedTuple):
    """A batch system as one ComputingService publishes it."""

    manager: Entity
    service: Entity
    jobmanager: str
    shares: list[Entity]


def render_crr(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    tracker = LossTracker(snapshot, "CRR", report)
    clusters: dict[Hashable, list[_BatchSystem]] = defaultdict(list)
    for manager in snapshot.get_instances(CLASSES["ComputingManager"]):
        system = _resolve_batch_system(tracker, manager)
        if system:
            clusters[_compute_cluster_key(tracker, system)].append(system)
    resources = {systems[0].manager.id: _build_resource(tracker, systems) for systems in clusters.values()}
    tracker.report_unused()
    yield json.dumps({"computingresources": resources}, indent=2, ensure_ascii=False) + "\n"


def _match_enum(patterns: Mapping[str, str], text: str) -> str | None:
    """Return the first key of `patterns` whose regular expression matches in the lower-case `text`."""
    return next((name for name, pattern in patterns.items() if re.search(pattern, text.lower())), None)


def _resolve_batch_system(tracker: LossTracker, manager: Entity) -> _BatchSystem | None:
    """Return the batch system of `manager`. If CRR cannot represent it, drop `manager` and return None."""
    product_name = manager["ProductName"]
    jobmanager = _match_enum(_JOBMANAGER_PATTERNS, product_name)
    if not jobmanager:
        tracker.drop_entity(manager, f"CRR supports only {', '.join(_JOBMANAGER_PATTERNS)}")
        return None
    services = tracker.get_related(manager, "ComputingService")
    if not services:
        tracker.drop_entity(manager, "CRR requires the manager's ComputingService")
        return None
    # Other PBS variants are written as "torque" too, which loses their ProductName.
    if jobmanager != "torque" or "torque" in product_name.lower():
        tracker.use_value(manager, "ProductName")
    service = services[0]
    service_shares = tracker.get_related(service, "ComputingShare")
    shares = [share for share in service_shares if _is_managed_by(tracker, share, manager)]
    return _BatchSystem(manager, service, jobmanager, shares)


def _is_managed_by(tracker: LossTracker, share: Entity, manager: Entity) -> bool:
    """Return False if all environments of `share` belong to other managers. A service can have several managers."""
    environments = tracker.get_related(share, "ExecutionEnvironment")
    if not environments:
        return True
    return any(manager.id in environment.values.get("ManagerID", (manager.id,)) for environment in environments)


def _compute_cluster_key(tracker: LossTracker, system: _BatchSystem) -> Hashable:
    """Return a key that is equal for descriptions of the same cluster. It is a heuristic: GLUE has no such link."""
    site_ids = system.service.values.get("AdminDomainID")
    cpu_count = WorkerNodes(tracker, system.manager).count_cpus()
    if not (site_ids and cpu_count):
        return system.manager
    version = tracker.use_value(system.manager, "ProductVersion")
    queue_names = frozenset(known(share, "MappingQueue") or known(share, "Name") for share in system.shares)
    return site_ids, system.jobmanager, version, cpu_count, queue_names


def _build_resource(tracker: LossTracker, systems: list[_BatchSystem]) -> Members:
    """Return the resource for one cluster. It has the shares and endpoints of all `systems`, the rest of the first."""
    primary, *duplicates = systems
    manager = primary.manager
    service = primary.service
    for duplicate in duplicates:
        reason = f"the manager is treated as the same cluster as {manager.id}, whose CPUs must be counted once"
        tracker.drop_entity(duplicate.manager, reason)

    nodes = WorkerNodes(tracker, manager)
    shares = list(dict.fromkeys(share for system in systems for share in system.shares))
    shares_by_queue = defaultdict(list)
    for share in shares:
        shares_by_queue[_use_queue_name(tracker, share)].append(share)
    queues = {name: _build_queue(tracker, queue_shares) for name, queue_shares in shares_by_queue.items()}
    limits = _compute_resource_limits(queues, nodes)

    # Each required member has its value, or None, and the GLUE data from which it is derived.
    required_texts = {
        "site": (_use_site_name(tracker, service), "the service's AdminDomainID"),
        "jobmanager_version": (tracker.use_value(manager, "ProductVersion"), "ProductVersion"),
        "os": (nodes.format_operating_systems(), "an ExecutionEnvironment"),
    }
    publication_time = tracker.use_latest_timestamp([manager, service, *shares, *nodes.environments])
    required_numbers = {
        "number_logical_cpus": (nodes.count_cpus(), "TotalLogicalCPUs"),
        "capacity_hs06": (nodes.compute_capacity(), "a Benchmark of Type hep-spec06 or hepscore23 for all nodes"),
        **{key: (limits[key], f"a share with {attribute_name}") for key, (attribute_name, _) in _LIMITS.items()},
        "publication_time": (publication_time, "CreationTime"),
    }
    resource: Members = {
        "type": "batch",
        "jobmanager": primary.jobmanager,
        "status": tracker.use_value(service, "QualityLevel"),
    }
    for key, (text, expected_source) in required_texts.items():
        resource[key] = tracker.require_value(manager, key, text, UNKNOWN_TEXT, expected_source)
    for key, (number, expected_source) in required_numbers.items():
        resource[key] = tracker.require_value(manager, key, number, 0, expected_source)
    resource["assigned_vos"] = sorted({*queue["assigned_vos"] for queue in queues.values()})

    if nodes.has_gpus():
        resource["coprocessor"] = "GPU"
    unknown_keys = [key for key, (number, _) in required_numbers.items() if number is None]
    if unknown_keys:
        resource["comment"] = f"Not known, and written as 0: {', '.join(unknown_keys)}"
    if queues:
        resource["shares"] = queues
    endpoints = [*tracker.get_related(system.service, "ComputingEndpoint") for system in systems]
    access_points = _build_access_points(tracker, endpoints, shares_by_queue)
    if access_points:
        resource["accesspoints"] = access_points
    return resource


def _use_queue_name(tracker: LossTracker, share: Entity) -> str:
    name = tracker.use_value(share, "MappingQueue") or tracker.use_value(share, "Name") or share.id
    tracker.mark_used(share, "Name", [name])
    return str(name)


def _use_site_name(tracker: LossTracker, service: Entity) -> str | None:
    domain_id: str | None = tracker.use_value(service, "AdminDomainID")
    if not domain_id:
        return None
    domain = tracker.snapshot.get(ADMIN_DOMAIN, domain_id)
    if not domain:
        return domain_id
    tracker.use_value(domain, "ID")
    # The ID of an EGI site is its name, but ARC wraps the name in a URN.
    if domain_id.startswith("urn:"):
        return tracker.use_value(domain, "Name") or domain_id
    return domain_id


def _build_queue(tracker: LossTracker, shares: list[Entity]) -> Members:
    """Return the object for one queue, with all VOs and the highest limits of its `shares`."""
    policies = [*tracker.get_related(share, "MappingPolicy") for share in shares]
    vos = {*tracker.use_vos(policy) for policy in policies}
    queue: Members = {"type": "queue", "assigned_vos": sorted(vos)}
    for key, (attribute_name, divisor) in _LIMITS.items():
        values = [value for share in shares if (value := known(share, attribute_name)) is not None]
        if values:
            max_value = max(values)
            queue[key] = max_value / divisor
            for share in shares:
                tracker.mark_used(share, attribute_name, [max_value])
    return queue


def _compute_resource_limits(queues: Mapping[str, Members], nodes: WorkerNodes) -> dict[str, float | None]:
    """Return the highest value of each limit in `queues`. The memory limit defaults to the largest of `nodes`."""
    limits = {key: max((queue[key] for queue in queues.values() if key in queue), default=None) for key in _LIMITS}
    if limits["max_memory_gb"] is None:
        memory_mb = nodes.get_max_memory_mb()
        if memory_mb:
            limits["max_memory_gb"] = memory_mb / _MB_PER_GB
    return limits


def _build_access_points(
    tracker: LossTracker, endpoints: list[Entity], shares_by_queue: Mapping[str, list[Entity]]
) -> Members:
    """Group the submission `endpoints` by host. One whose flavour or version differs from its host's is keyed by ID."""
    access_points: Members = {}
    for endpoint in endpoints:
        flavour = _match_enum(_FLAVOUR_PATTERNS, f"{endpoint['InterfaceName']} {endpoint['ImplementationName'] or ''}")
        if not (flavour and is_submission_endpoint(endpoint) and known(endpoint, "URL")):
            reason = f"CRR lists only job submission endpoints of {', '.join(_FLAVOUR_PATTERNS)}"
            tracker.drop_entity(endpoint, reason)
            continue
        url = tracker.use_value(endpoint, "URL")
        tracker.use_value(endpoint, "ImplementationName")
        version = tracker.use_value(endpoint, "ImplementationVersion")
        version = tracker.require_value(endpoint, "version", version, UNKNOWN_TEXT, "ImplementationVersion")

        new_access_point: Members = {"flavour": flavour, "version": version, "endpoint_urls": [], "shares": []}
        access_point = access_points.setdefault(get_host(url), new_access_point)
        if access_point["flavour"] != flavour or access_point["version"] != version:
            access_point = access_points.setdefault(endpoint.id, new_access_point)
        queue_names = [
            name
            for name, shares in shares_by_queue.items()
            if any(endpoint.id in share.values.get("EndpointID", ()) for share in shares)
        ]
        access_point["endpoint_urls"] = sorted({*access_point["endpoint_urls"], url})
        access_point["shares"] = sorted({*access_point["shares"], *queue_names})
    return access_points
