"""Compute how many slots the limits leave to a job on the hosts of a queue.

A limit applies to each host (HJOB_LIMIT), to the sum of some hosts (`HOSTS = rack1`), or to the sum of all hosts
(QJOB_LIMIT). The first kind lowers the slots of each host. The hosts that the same limits of the second kind cover form
a region, and slots are taken from region after region until a limit on a sum is exhausted.

Work for each host is done once, in a `HostPlan` that the users of a queue share. For one user, only the hosts on which
that user has jobs are computed again.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Node, NodeOffer
from .._batch.limits import Limits
from .config import Config
from .hosts import Hosts
from .jobs import UNKNOWN_HOST
from .queues import QueueDefinition
from .reservations import ReservationSchedule
from .slot_limits import UNSCOPED, Resource, SlotLimit
from .usage import Consumer, Usage

type _Region = tuple[SlotLimit, ...]
"""The limits on a sum of some hosts that cover a host."""


class HostPlan(NamedTuple):
    """The hosts of a queue under the limits that depend on hosts."""

    nodes: list[Node]
    offers: list[NodeOffer] | None
    regions: Mapping[str, _Region]
    """By host, unless no limit covers the host."""
    job_slots: Counter[_Region]
    """What one job could have if the hosts were empty."""
    free_slots: Counter[_Region]
    max_free_slots: float
    """A bound on the sum of `free_slots`, which accounts for the started slots whose hosts are unknown."""
    new_user_slots: Counter[_Region]
    """The part of `free_slots` that is left to a user who has no jobs."""
    new_user_host_slots: Mapping[str, int]


def _fill_regions(slots_by_region: Mapping[_Region, int], remainders: Mapping[SlotLimit, int]) -> int:
    """Return how many of `slots_by_region` can be taken within the `remainders` of limits on sums."""
    remainders = dict(remainders)
    total_slots = 0
    # Taking first the slots that count against the fewest limits leaves the most for the other regions.
    for region in sorted(slots_by_region, key=len):
        limits = [limit for limit in region if limit in remainders]
        slots = min([slots_by_region[region], *(remainders[limit] for limit in limits)])
        for limit in limits:
            remainders[limit] -= slots
        total_slots += slots
    return min([total_slots, *(remainder for limit, remainder in remainders.items() if limit.hosts == UNSCOPED)])


def bounds_job_size(limit: SlotLimit) -> bool:
    return limit.resource is not Resource.JOBS or not limit.value


def count_job_slots(plan: HostPlan, limits: Iterable[SlotLimit]) -> int:
    """Return the most slots that one job could have under `limits` if the hosts of `plan` were empty."""
    sizes = {limit: int(limit.value) for limit in limits if not limit.hosts.is_each and bounds_job_size(limit)}
    return _fill_regions(plan.job_slots, sizes)


@cache
def _get_host_limits(slots: int) -> Limits:
    return Limits(max_node_slots=slots)


class Availability:
    def __init__(self, config: Config, hosts: Hosts, schedule: ReservationSchedule, usage: Usage) -> None:
        self._limits_jobs_to_cpus = config.limits_jobs_to_cpus
        self._nodes = {name: host.node for name, host in hosts.by_name.items()}
        self._schedule = schedule
        self._usage = usage
        self._list_nodes = cache(lambda names: [node for name, node in self._nodes.items() if name in names])
        self._count_host_remainders = cache(self._count_host_remainders_uncached)
        self._compute_plan = cache(self._compute_plan_uncached)

    def get_plan(self, definition: QueueDefinition, limits: Sequence[SlotLimit], consumer: Consumer) -> HostPlan:
        """Return the plan for `consumer`, to whom `limits` apply."""
        any_user = Consumer("", consumer.project, consumer.queue)
        host_limits = tuple((limit, any_user.select_for(limit)) for limit in limits if limit.hosts != UNSCOPED)
        requirements = definition.requirements
        return self._compute_plan(
            definition.host_names, requirements.reserved_memory, requirements.reserves_per_task, host_limits
        )

    def _compute_plan_uncached(
        self,
        host_names: frozenset[str],
        reserved_memory: int,
        reserves_per_task: bool,
        host_limits: tuple[tuple[SlotLimit, Consumer], ...],
    ) -> HostPlan:
        nodes = self._list_nodes(host_names)
        up_nodes = [node for node in nodes if node.is_up]
        job_slots = {node.name: node.slots for node in up_nodes}
        free_slots = {node.name: node.free_slots for node in up_nodes}
        _lower_slots(free_slots, self._list_unreserved_slots(free_slots))
        if self._limits_jobs_to_cpus:
            _lower_slots(job_slots, ((node.name, node.hardware.cpu_count or node.slots) for node in up_nodes))
        if reserved_memory:
            sizes = [(node.name, node.hardware.memory) for node in up_nodes if node.hardware.memory]
            used_memory = self._usage.reserved_memory
            _lower_slots(free_slots, ((name, (size - used_memory[name]) // reserved_memory) for name, size in sizes))
            if reserves_per_task:
                _lower_slots(job_slots, ((name, size // reserved_memory) for name, size in sizes))

        regions: dict[str, _Region] = {}
        user_values = []
        max_free_slots = math.inf
        for limit, consumer in host_limits:
            covered_nodes = _select_nodes(up_nodes, limit)
            values = [(node.name, limit.get_host_value(node)) for node in covered_nodes]
            if bounds_job_size(limit):
                _lower_slots(job_slots, values)
            if not limit.hosts.is_each:
                regions |= {node.name: (*regions.get(node.name, ()), limit) for node in covered_nodes}
            elif limit.users.is_each:
                user_values += values
            else:
                usage = self._usage.count_usage(limit, consumer)
                remainders = [(name, value - usage.get(name, 0)) for name, value in values]
                _lower_slots(free_slots, remainders)
                if UNKNOWN_HOST in usage:
                    total_remainder = sum(max(0, remainder) for _, remainder in remainders)
                    max_free_slots = min(max_free_slots, max(0, total_remainder - usage[UNKNOWN_HOST]))
        new_user_slots = dict(free_slots)
        _lower_slots(new_user_slots, user_values)

        offers = None
        if any(job_slots[node.name] < node.slots for node in up_nodes):
            offers = [
                NodeOffer(node, _get_host_limits(job_slots[node.name])) for node in up_nodes if job_slots[node.name]
            ]
        return HostPlan(
            nodes,
            offers,
            regions,
            _sum_by_region(job_slots, regions),
            _sum_by_region(free_slots, regions),
            max_free_slots,
            _sum_by_region(new_user_slots, regions),
            new_user_slots,
        )

    def _list_unreserved_slots(self, free_slots: Mapping[str, int]) -> list[tuple[str, int]]:
        unused_slots = self._schedule.unused_slots
        return [(name, free_slots[name] - slots) for name, slots in unused_slots.items() if name in free_slots]

    def count_free_slots(self, plan: HostPlan, limits: Sequence[SlotLimit], consumer: Consumer) -> tuple[int, int]:
        """Return the free slots of `plan` without and with those `limits` that apply to each user."""
        remainders = {
            limit: max(0, int(limit.value) - self._usage.count_usage(limit, consumer).get(UNKNOWN_HOST, 0))
            for limit in limits
            if not limit.hosts.is_each
        }
        shared_remainders = {limit: remainder for limit, remainder in remainders.items() if not limit.users.is_each}
        free_slots = int(min(_fill_regions(plan.free_slots, shared_remainders), plan.max_free_slots))
        user_free_slots = _fill_regions(self._count_user_slots(plan, limits, consumer), remainders)
        return free_slots, user_free_slots

    def _count_host_remainders_uncached(self, limit: SlotLimit, consumer: Consumer) -> dict[str, int]:
        """Return what `limit` leaves to `consumer` on each host on which that consumer has jobs."""
        usage = self._usage.count_usage(limit, consumer)
        return {
            name: max(0, limit.get_host_value(self._nodes[name]) - used_count)
            for name, used_count in usage.items()
            if name in self._nodes
        }

    def _count_user_slots(self, plan: HostPlan, limits: Sequence[SlotLimit], consumer: Consumer) -> Counter[_Region]:
        """Return the free slots that the limits for each user on each host leave to `consumer`."""
        new_user_slots = plan.new_user_host_slots
        lost_slots: dict[str, int] = {}
        for limit in limits:
            if limit.hosts.is_each and limit.users.is_each:
                for name, remainder in self._count_host_remainders(limit, consumer.select_for(limit)).items():
                    slots = new_user_slots.get(name, 0) - remainder
                    if slots > lost_slots.get(name, 0):
                        lost_slots[name] = slots
        return plan.new_user_slots - _sum_by_region(lost_slots, plan.regions) if lost_slots else plan.new_user_slots


def _select_nodes(nodes: list[Node], limit: SlotLimit) -> list[Node]:
    names = limit.hosts.names
    return nodes if names == UNSCOPED.names else [node for node in nodes if node.name in names.included]


def _lower_slots(slots_by_host: dict[str, int], bounds: Iterable[tuple[str, int]]) -> None:
    for name, bound in bounds:
        if bound < slots_by_host[name]:
            slots_by_host[name] = max(0, bound)


def _sum_by_region(slots_by_host: Mapping[str, int], regions: Mapping[str, _Region]) -> Counter[_Region]:
    slots_by_region: Counter[_Region] = Counter()
    for name in filter(regions.__contains__, slots_by_host):
        slots_by_region[regions[name]] += slots_by_host[name]
    slots_by_region[()] = sum(slots_by_host.values()) - slots_by_region.total()
    return slots_by_region
