"""Convert supplies to the limits on a job as ARC submits it.

ARC requests walltime as h_rt and s_rt, cputime as h_cpu and s_cpu, and memory as h_vmem and s_vmem, each for one slot.
A job with several slots requests a parallel environment, so each of these is a pool, and so are the sequential jobs.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._batch.limits import Limits, SharedLimit
from .._batch.quantities import MIB, get_lowest_limit
from .access import Owner
from .instances import InstanceGroup
from .resources import (
    CPU_TIME_RESOURCES,
    RESIDENT_MEMORY_RESOURCES,
    VIRTUAL_MEMORY_RESOURCES,
    WALL_TIME_RESOURCES,
    Requests,
    Supply,
)
from .scheduler import SINGLE_HOST_RULE, Scheduler
from .usage import Candidate, SlotCounter

_STATED_RESOURCES = (*WALL_TIME_RESOURCES, *CPU_TIME_RESOURCES, *VIRTUAL_MEMORY_RESOURCES)
_SMALLEST_REQUESTS: Requests = frozendict(dict.fromkeys(_STATED_RESOURCES, 0))
_SEQUENTIAL_POOL = "sequential"


class GroupOffer(NamedTuple):
    """A `NodeOffer` for each host of `group`."""

    group: InstanceGroup
    limits: Limits
    pool: str
    shared_limits: tuple[SharedLimit, ...]


def _get_lowest_amount(supplies: Iterable[Supply], resource_names: Sequence[str]) -> int | None:
    amount = min((supply.amount for supply in supplies if supply.resource.name in resource_names), default=math.inf)
    return None if amount == math.inf else max(0, int(amount))


def _list_summed_supplies(supplies: Iterable[Supply]) -> list[Supply]:
    """Return the supplies that bound the sum of a request over the slots of a job."""
    return [supply for supply in supplies if supply.counter and supply.resource.consumable == "YES"]


def _list_forced_names(group: InstanceGroup, supplies: Iterable[Supply]) -> set[str]:
    names = {supply.resource.name for supply in supplies} | group.host_type.load_names
    return names & group.complexes.forced_names


def is_open_to_plain_jobs(group: InstanceGroup, supplies: Iterable[Supply]) -> bool:
    """Return whether `group` has no forced resource, such as a GPU, that ARC does not request."""
    return _list_forced_names(group, supplies).issubset(_STATED_RESOURCES)


def get_default_memory(supplies: Iterable[Supply]) -> int:
    """Return the memory that a slot consumes of `supplies` if its job requests none."""
    resources = [supply.resource for supply in supplies if supply.counter]
    return int(max((item.default for item in resources if item.name in VIRTUAL_MEMORY_RESOURCES), default=0))


def build_slot_limits(group: InstanceGroup, supplies: Sequence[Supply]) -> Limits:
    """Return the limits that `supplies` set on each slot of a job."""
    forced_names = _list_forced_names(group, supplies)
    return Limits(
        max_wall_seconds=_get_lowest_amount(supplies, WALL_TIME_RESOURCES),
        max_cpu_seconds=_get_lowest_amount(supplies, CPU_TIME_RESOURCES),
        max_slot_memory=_get_lowest_amount(supplies, (*VIRTUAL_MEMORY_RESOURCES, *RESIDENT_MEMORY_RESOURCES)),
        requires_wall_time=not forced_names.isdisjoint(WALL_TIME_RESOURCES),
        requires_cpu_time=not forced_names.isdisjoint(CPU_TIME_RESOURCES),
        requires_memory=not forced_names.isdisjoint(VIRTUAL_MEMORY_RESOURCES),
    )


def get_virtual_memory_limit(supplies: Sequence[Supply], node_slots: int) -> int | None:
    """Return the most virtual memory that `supplies` allow a job with `node_slots` slots on one host."""
    slot_memory = _get_lowest_amount(supplies, VIRTUAL_MEMORY_RESOURCES)
    node_memory = _get_lowest_amount(_list_summed_supplies(supplies), VIRTUAL_MEMORY_RESOURCES)
    return get_lowest_limit(slot_memory and slot_memory * node_slots, node_memory)


def _build_pool_limits(
    scheduler: Scheduler, parallel_environment: str, counter: SlotCounter, candidates: Sequence[Candidate]
) -> Limits:
    if not parallel_environment:
        return Limits(max_slots=1, max_node_slots=1)
    return Limits(
        min_slots=2,
        max_slots=counter.count_slots(candidates),
        max_nodes=1 if scheduler.get_allocation_rule(parallel_environment) == SINGLE_HOST_RULE else None,
        min_node_slots=counter.host_slots or None,
        max_node_slots=counter.host_slots or None,
    )


def _build_shared_limits(counter: SlotCounter, candidates: Sequence[Candidate]) -> dict[Supply, SharedLimit]:
    """Return a limit for each supply that the hosts of `candidates` share, unless MaxSlotsPerJob already covers it."""
    candidate_counts = Counter([*_list_summed_supplies(supplies) for _, supplies in candidates])
    shared_limits: dict[Supply, SharedLimit] = {}
    for supply, candidate_count in candidate_counts.items():
        is_memory = supply.resource.name in VIRTUAL_MEMORY_RESOURCES
        amount = supply.amount if is_memory else counter.count_in_supply(supply)
        if not supply.is_per_host and amount < math.inf and (is_memory or candidate_count < len(candidates)):
            shared_limits[supply] = SharedLimit(len(shared_limits) + 1, int(amount), is_memory)
    return shared_limits


def build_pool_offers(
    scheduler: Scheduler, groups: Iterable[InstanceGroup], owner: Owner, parallel_environment: str
) -> list[GroupOffer]:
    """Return the offers of `groups` for the jobs of `owner` that request `parallel_environment`."""
    supplies_by_group = {}
    for group in groups:
        supplies = scheduler.list_supplies(group, owner, parallel_environment)
        if scheduler.is_admitted(group, owner, parallel_environment) and is_open_to_plain_jobs(group, supplies):
            supplies_by_group[group] = supplies
    candidates = [Candidate(group.host_names, supplies) for group, supplies in supplies_by_group.items()]
    counter = SlotCounter(
        _SMALLEST_REQUESTS, is_one_job=True, host_slots=scheduler.get_host_slots(parallel_environment)
    )
    pool = f"pe:{parallel_environment}" if parallel_environment else _SEQUENTIAL_POOL
    pool_limits = _build_pool_limits(scheduler, parallel_environment, counter, candidates)
    limits_by_supply = (
        {} if 1 in (pool_limits.max_slots, pool_limits.max_nodes) else _build_shared_limits(counter, candidates)
    )
    offers = []
    for group, supplies in supplies_by_group.items():
        node_slots = int(min(counter.count_in_supply(supply) for supply in supplies if supply.counter))
        node_memory = _get_lowest_amount(_list_summed_supplies(supplies), VIRTUAL_MEMORY_RESOURCES)
        node_limits = Limits(max_node_slots=node_slots, max_node_memory=node_memory and node_memory // MIB * MIB)
        if node_slots >= max(counter.host_slots, 1):
            limits = pool_limits.tighten(node_limits, build_slot_limits(group, supplies))
            shared_limits = tuple(limit for supply, limit in limits_by_supply.items() if supply in supplies)
            offers.append(GroupOffer(group, limits, pool, shared_limits))
    return offers
