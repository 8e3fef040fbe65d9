"""Cores, jobs and storage, summed by service and by site. An update recomputes only the services that it affects.

docs/console.md lists the attributes from which each figure is taken.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from glueman.formats.facts import get_related
from glueman.model.classes import ADMIN_DOMAIN, CLASSES, DOMAIN, SERVICE
from glueman.model.entity import Entity
from glueman.model.values import is_placeholder
from glueman.snapshot.difference import IdsByClass
from glueman.snapshot.snapshot import Snapshot

_COMPONENT_CLASSES = tuple(
    CLASSES[name]
    for name in ("Endpoint", "Share", "Manager", "Resource", "StorageServiceCapacity", "StorageShareCapacity")
)
"""The top classes whose entities contribute to the usage of their service."""


class Utilization(NamedTuple):
    """An amount of slots, or of storage in GB."""

    total: int = 0
    metered: int = 0
    """The part of `total` whose use is published."""
    used: int = 0


class Usage(NamedTuple):
    """The figures of one service, or their sums over several. A job count is None if it is not published."""

    service_count: int = 0
    endpoint_count: int = 0
    unhealthy_endpoint_count: int = 0
    """The number of endpoints whose HealthState is not ok."""
    core_count: int = 0
    running_jobs: int | None = None
    waiting_jobs: int | None = None
    slots: Utilization = Utilization()
    disk: Utilization = Utilization()
    tape: Utilization = Utilization()


def _compute_service_usage(snapshot: Snapshot, service: Entity) -> Usage:
    endpoints = get_related(snapshot, service, "Endpoint")
    shares = get_related(snapshot, service, "Share")
    managers = get_related(snapshot, service, "Manager")
    core_counts = {manager: _count_cores(snapshot, manager) for manager in managers}
    total_slots = sum(_sum_values([manager], "TotalSlots") or core_counts[manager] for manager in managers)
    used_slots = _sum_values(managers, "SlotsUsedByGridJobs", "SlotsUsedByLocalJobs")
    if used_slots is None:
        used_slots = _sum_values(shares, "UsedSlots")
    return Usage(
        service_count=1,
        endpoint_count=len(endpoints),
        unhealthy_endpoint_count=sum(endpoint["HealthState"] != "ok" for endpoint in endpoints),
        core_count=sum(core_counts.values()),
        running_jobs=_count_jobs(service, shares, "RunningJobs"),
        waiting_jobs=_count_jobs(service, shares, "WaitingJobs"),
        slots=_create_utilization(total_slots or None, used_slots),
        disk=_compute_storage(snapshot, service, shares, "online"),
        tape=_compute_storage(snapshot, service, shares, "nearline"),
    )


def _count_cores(snapshot: Snapshot, manager: Entity) -> int:
    environment_cores = sum(
        (_sum_values([environment], "TotalInstances") or 0) * (_sum_values([environment], "LogicalCPUs") or 0)
        for environment in get_related(snapshot, manager, "Resource")
    )
    return _sum_values([manager], "TotalLogicalCPUs") or environment_cores or _sum_values([manager], "TotalSlots") or 0


def _count_jobs(service: Entity, shares: list[Entity], attribute_name: str) -> int | None:
    # The attribute of a service counts grid jobs only. That of a share includes local jobs.
    grid_jobs = _sum_values([service], attribute_name)
    if grid_jobs is None:
        return _sum_values(shares, attribute_name)
    return grid_jobs + (_sum_values(shares, f"Local{attribute_name}") or 0)


def _compute_storage(snapshot: Snapshot, service: Entity, shares: list[Entity], storage_type: str) -> Utilization:
    """Sum the capacities of `service` that have `storage_type`, or else those of `shares`."""

    def list_capacities(owner: Entity, class_name: str) -> list[Entity]:
        return [capacity for capacity in get_related(snapshot, owner, class_name) if capacity["Type"] == storage_type]

    capacities = list_capacities(service, "StorageServiceCapacity")
    if not capacities:
        # Shares with the same SharingID publish the same space, which must count once.
        capacities_by_space = {}
        for share in shares:
            share_capacities = list_capacities(share, "StorageShareCapacity")
            if share_capacities:
                space_key = share if share["SharingID"] == "dedicated" else share["SharingID"]
                capacities_by_space[space_key] = share_capacities
        capacities = list(dict.fromkeys([*space_capacities for space_capacities in capacities_by_space.values()]))
    return _sum_utilizations(map(_read_capacity, capacities))


def _read_capacity(capacity: Entity) -> Utilization:
    """Return the sizes of `capacity`. If FreeSize is published, derive a missing TotalSize or UsedSize from it."""
    total = _sum_values([capacity], "TotalSize")
    used = _sum_values([capacity], "UsedSize")
    free = _sum_values([capacity], "FreeSize")
    reserved = _sum_values([capacity], "ReservedSize") or 0
    if free is not None:
        if total is None:
            total = (used or 0) + free + reserved
        elif used is None:
            used = max(0, total - free - reserved)
    return _create_utilization(total, used)


def _create_utilization(total: int | None, used: int | None) -> Utilization:
    if total is None or used is None:
        return Utilization(total or 0)
    return Utilization(total, total, used)


def _sum_values(entities: Iterable[Entity], *attribute_names: str) -> int | None:
    """Sum `attribute_names` over `entities`, ignoring placeholders. Return None if there is no other value."""
    values = [
        value
        for entity in entities
        for name in attribute_names
        for value in entity.values.get(name, ())
        if not is_placeholder(value)
    ]
    return sum(values) if values else None


def _sum_utilizations(utilizations: Iterable[Utilization]) -> Utilization:
    return Utilization(*map(sum, zip(*utilizations)))


def _sum_usages(usages: Iterable[Usage]) -> Usage:
    # An update sums all services again. `zip` transposes them, so that no Python code runs for each service.
    return Usage(*map(_sum_column, zip(*usages)))


def _sum_column(column: Sequence[Any]) -> Any:
    """Sum one field of several `Usage` tuples. Return None if it is None in all of them."""
    if isinstance(column[0], Utilization):
        return _sum_utilizations(column)
    if column.count(None) == len(column):
        return None
    return sum(filter(None, column))


class UsageTable:
    """An immutable table of the usage of each service, or of each site."""

    def __init__(self, by_id: Mapping[str, Usage]) -> None:
        self.by_id = by_id
        self.total = _sum_usages(by_id.values())
        self.sorted_ids = sorted(sorted(by_id), key=lambda entity_id: not by_id[entity_id].unhealthy_endpoint_count)
        """The IDs with an unhealthy endpoint, then the others, each in alphabetical order."""

    def apply_changes(self, changes: Mapping[str, Usage | None]) -> UsageTable:
        """Return a table with `changes`, in which None removes an ID."""
        if all(self.by_id.get(entity_id) == usage for entity_id, usage in changes.items()):
            return self
        merged = {**self.by_id, **changes}
        return UsageTable({entity_id: usage for entity_id, usage in merged.items() if usage is not None})


class UsageTotals(NamedTuple):
    services: UsageTable = UsageTable({})
    sites: UsageTable = UsageTable({})

    def find_usage(self, entity: Entity) -> Usage | None:
        """Return the usage of `entity` if it is a service or a site, otherwise None."""
        if entity.cls.top is SERVICE:
            return self.services.by_id.get(entity.id)
        if entity.cls is ADMIN_DOMAIN:
            return self.sites.by_id.get(entity.id)
        return None

    def apply_update(self, before: Snapshot, after: Snapshot, affected_ids: IdsByClass) -> UsageTotals:
        """Return the totals for `after`, given that these are the totals for `before`."""
        service_ids = set(affected_ids[SERVICE])
        # If every service is affected already, as in the first snapshot, the components can add none.
        if len(service_ids) < len(before.published[SERVICE].keys() | after.published[SERVICE].keys()):
            service_ids.update(_iter_parent_service_ids(before, affected_ids))
            service_ids.update(_iter_parent_service_ids(after, affected_ids))

        site_ids = set(affected_ids[DOMAIN])
        service_changes: dict[str, Usage | None] = {}
        for service_id in service_ids:
            old_service = before.get(SERVICE, service_id)
            new_service = after.get(SERVICE, service_id)
            service_changes[service_id] = _compute_service_usage(after, new_service) if new_service else None
            for service in (old_service, new_service):
                if service:
                    site_ids.update(service.values.get("AdminDomainID", ()))

        services = self.services.apply_changes(service_changes)
        service_ids_by_site = after.get_index(SERVICE, "AdminDomainID")
        site_changes: dict[str, Usage | None] = {}
        for site_id in site_ids:
            usages = [usage for usage in map(services.by_id.get, service_ids_by_site.get(site_id, ())) if usage]
            site_changes[site_id] = _sum_usages(usages) if usages or after.get(ADMIN_DOMAIN, site_id) else None
        return UsageTotals(services, self.sites.apply_changes(site_changes))


def _iter_parent_service_ids(snapshot: Snapshot, affected_ids: IdsByClass) -> Iterator[str]:
    """Yield the IDs of the services in `snapshot` that contain an affected component."""
    # Siblings have the same ancestors, so the links are followed from only one of them.
    components_by_parents = {
        (entity.cls, *map(entity.values.get, entity.cls.parent_link_names)): entity
        for top in _COMPONENT_CLASSES
        for entity in map(snapshot.published[top].get, affected_ids[top])
        if entity
    }
    for component in components_by_parents.values():
        yield from snapshot.find_ancestor_ids(component, SERVICE)
