"""Find the vnodes on which an execution queue runs its jobs, and the single-slot jobs that could start on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Node, NodeOffer
from .._batch.limits import NO_LIMITS, Limits
from .._batch.quantities import parse_integer
from .jobs import JobUsage
from .nodes import Host, Vnode, find_resource_owners, is_exclusive_host, sum_resource
from .records import NAME_KEY, get_boolean, get_list
from .reservations import Reservation


class Selector(NamedTuple):
    """Everything about a queue that decides its `Pool`. Queues often have equal selectors."""

    queue: str
    """The value that a vnode's attribute `queue` must have, where "" is unset."""
    partition: str
    properties: frozenset[str]
    """Torque's node properties, or the name of a node."""
    chunk_values: frozendict[str, str]
    """The string and Boolean resources in `default_chunk`."""
    chunk_amounts: frozendict[str, int]
    """The numeric resources in `default_chunk` that every chunk needs."""
    default_memory: int
    """What must be free for a job that requests no memory."""


@dataclass(slots=True)
class EntityCap:
    """The jobs that the vnodes' `max_user_run` or `max_group_run` let one user or group start."""

    job_count: int = 0
    """For one that runs no job."""
    reductions_by_name: Counter[str] = field(default_factory=Counter)

    def count_jobs(self, name: str) -> int:
        return self.job_count - self.reductions_by_name[name]


@dataclass(slots=True, eq=False)
class Pool:
    nodes: list[Node] = field(default_factory=list)
    """Including those that are down."""
    offers: list[NodeOffer] = field(default_factory=list)
    vnodes: list[Vnode] = field(default_factory=list)
    """Those that have slots, including those that are down."""
    slots: int = 0
    free_slots_by_host: dict[str, int] = field(default_factory=dict)
    free_slots: int = 0
    caps_by_entity: dict[str, EntityCap] = field(default_factory=dict)
    """By "user" and "group", if a vnode has such a limit."""


def _has_value(vnode: Vnode, resource: str, expected: str) -> bool:
    """Return whether `vnode` satisfies a request for `expected` of a string or Boolean `resource`."""
    key = f"resources_available.{resource}"
    if expected in ("True", "False"):
        return vnode.record.get(key, "False") == expected
    if resource == "host":
        return vnode.record.get(key, "").lower() == expected.lower()
    return expected in get_list(vnode.record, key)


def _is_selected(vnode: Vnode, selector: Selector) -> bool:
    record = vnode.record
    if record.get("queue", "") != selector.queue or record.get("partition", "") != selector.partition:
        return False
    if selector.properties and not selector.properties <= {record[NAME_KEY], *get_list(record, "properties")}:
        return False
    return all(_has_value(vnode, resource, value) for resource, value in selector.chunk_values.items())


def _count_vnode_jobs(vnode: Vnode) -> int:
    """Return the single-slot jobs that the idle slots of `vnode`, and its own limits, let start."""
    job_count = min(vnode.idle_slots, 1) if vnode.is_exclusive else vnode.idle_slots
    if job_count and "max_running" in vnode.record:
        max_count = parse_integer(vnode.record["max_running"])
        if max_count is not None:
            return max(0, min(job_count, max_count - len(vnode.list_job_ids())))
    return job_count


@cache
def _create_node_limits(slots: int | None, memory: int | None, chunk_count: int | None, is_alone: bool) -> Limits:
    return Limits(
        max_node_slots=slots, max_node_memory=memory, max_node_chunks=chunk_count, max_nodes=1 if is_alone else None
    )


class PoolFinder:
    """Computes the pools on `hosts`. `usage_by_id` has the owners of the running jobs."""

    def __init__(self, hosts: Sequence[Host], usage_by_id: Mapping[str, JobUsage]) -> None:
        self._hosts = hosts
        self._usage_by_id = usage_by_id
        self._vnodes_by_name = {vnode.record[NAME_KEY]: vnode for host in hosts for vnode in host.vnodes}
        self.associated_queues = {vnode.record.get("queue") for vnode in self._vnodes_by_name.values()}
        self.find_pool = cache(self._find_pool_uncached)
        # Most hosts are in several pools with the same vnodes and amounts.
        self._measure_host = cache(self._measure_host_uncached)

    def _find_pool_uncached(self, selector: Selector) -> Pool:
        pool = Pool()
        for index, host in enumerate(self._hosts):
            vnodes = tuple(vnode for vnode in host.vnodes if _is_selected(vnode, selector))
            result = vnodes and self._measure_host(index, vnodes, selector.chunk_amounts, selector.default_memory)
            if not result:
                continue
            offer, slots, free_slots = result
            pool.nodes.append(host.node)
            pool.vnodes += [vnode for vnode in vnodes if vnode.slots]
            if offer:
                pool.offers.append(offer)
                pool.slots += slots
                pool.free_slots_by_host[host.node.name] = free_slots
        pool.free_slots = sum(pool.free_slots_by_host.values())
        for entity in "user", "group":
            if any(f"max_{entity}_run" in vnode.record for vnode in pool.vnodes):
                pool.caps_by_entity[entity] = self._compute_cap(pool.vnodes, entity)
        return pool

    def _sum_available(self, vnodes: Sequence[Vnode], resource: str) -> int:
        return sum_resource(find_resource_owners(vnodes, resource, self._vnodes_by_name), resource)

    def _sum_unassigned(self, vnodes: Sequence[Vnode], resource: str) -> int:
        owners = find_resource_owners(vnodes, resource, self._vnodes_by_name)
        return max(0, sum_resource(owners, resource) - sum_resource(owners, resource, "resources_assigned"))

    def _measure_host_uncached(
        self, index: int, vnodes: Sequence[Vnode], chunk_amounts: Mapping[str, int], default_memory: int
    ) -> tuple[NodeOffer | None, int, int] | None:
        """Return the offer, the slots and the free slots of `vnodes` of host `index`, or None if no chunk fits them.

        A chunk may take its resources from several vnodes of one host.
        """
        node, all_vnodes = self._hosts[index]
        if any(self._sum_available(vnodes, resource) < amount for resource, amount in chunk_amounts.items()):
            return None
        if node.slots and not any(vnode.slots for vnode in vnodes):
            return None
        online_vnodes = [vnode for vnode in vnodes if vnode.is_up]
        slots = sum(vnode.slots for vnode in online_vnodes)
        chunk_counts = [self._sum_available(online_vnodes, name) // amount for name, amount in chunk_amounts.items()]
        if not slots or 0 in chunk_counts:
            return None, 0, 0
        is_partial = len(online_vnodes) < len(all_vnodes)
        limits = _create_node_limits(
            slots if is_partial else None,
            self._sum_available(online_vnodes, "mem") or None if is_partial else None,
            min(chunk_counts, default=None),
            any(get_boolean(vnode.record, "no_multinode_jobs") for vnode in online_vnodes),
        )
        job_counts = [sum(map(_count_vnode_jobs, online_vnodes))]
        if is_exclusive_host(all_vnodes):
            job_counts.append(1)
        open_vnodes = [vnode for vnode in online_vnodes if vnode.idle_slots or not vnode.slots]
        for resource, amount in {**chunk_amounts, "mem": default_memory}.items():
            if amount:
                job_counts.append(self._sum_unassigned(open_vnodes, resource) // amount)
        return NodeOffer(node, limits), slots, min(job_counts)

    def _compute_cap(self, vnodes: Sequence[Vnode], entity: str) -> EntityCap:
        cap = EntityCap()
        for vnode in vnodes:
            job_count = _count_vnode_jobs(vnode)
            max_count = parse_integer(vnode.record.get(f"max_{entity}_run"))
            if max_count is None:
                cap.job_count += job_count
                continue
            job_count = min(job_count, max_count)
            cap.job_count += job_count
            usages = filter(None, map(self._usage_by_id.get, vnode.list_job_ids()))
            for name, running_count in Counter(getattr(usage, entity) for usage in usages).items():
                if name:
                    cap.reductions_by_name[name] += job_count - max(0, min(job_count, max_count - running_count))
        return cap

    def find_reserved_pool(self, reservation: Reservation) -> Pool:
        """Return the pool of the queue of `reservation`. That queue's `resources_available` tells what is in use."""
        pool = Pool()
        for node, vnodes in self._hosts:
            reserved_vnodes = [vnode for vnode in vnodes if vnode.record[NAME_KEY] in reservation.amounts_by_vnode]
            if not reserved_vnodes:
                continue
            pool.nodes.append(node)
            online_names = [vnode.record[NAME_KEY] for vnode in reserved_vnodes if vnode.is_up]
            amounts = sum(map(reservation.amounts_by_vnode.__getitem__, online_names), Counter[str]())
            if amounts["ncpus"]:
                limits = NO_LIMITS._replace(max_node_slots=amounts["ncpus"], max_node_memory=amounts["mem"] or None)
                pool.offers.append(NodeOffer(node, limits))
                pool.free_slots_by_host[node.name] = amounts["ncpus"]
        pool.slots = sum(pool.free_slots_by_host.values())
        pool.free_slots = pool.slots
        return pool
