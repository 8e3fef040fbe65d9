"""Place a job as Slurm does, for shares with `Extension.Placement = slurm`.

Slurm checks a job twice. At submission, it compares what the job requests with the partition's limits. It then selects
nodes by their own sizes alone, and compares what the job would be given with the limits of its QOS and account. If that
check fails, the job waits, even if other nodes would pass.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glueman.matching.allocation import AllocationError, allocate_nodes, describe_largest_node
from glueman.matching.capacity import Capacity, Limits, NodeGroup
from glueman.matching.demand import Bound, Demand, check_bounds
from glueman.matching.ranges import RangeSet
from glueman.matching.results import Reason
from glueman.matching.units import MIB


class _Request(NamedTuple):
    """A job after Slurm has applied its defaults, and has added CPUs to stay within MemoryPerSlot."""

    task_count: int
    node_count: int
    task_slots: int
    min_node_slots: int
    slot_memory: float
    node_memory: float


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def _adjust_request(demand: Demand, capacity: Capacity) -> _Request:
    limits = capacity.limits
    task_count, node_tasks, node_count = demand.compute_shape(limits)
    node_tasks = node_tasks or 1
    slot_memory, node_memory = demand.get_memory(limits)
    max_slot_memory = limits.get_amount("MemoryPerSlot", 0)
    task_slots = 1
    min_node_slots = node_tasks
    if max_slot_memory and slot_memory > max_slot_memory:
        task_slots = math.ceil(slot_memory / max_slot_memory)
        slot_memory = math.ceil(slot_memory / task_slots / MIB) * MIB
        min_node_slots = node_tasks * task_slots
    elif max_slot_memory and node_memory > max_slot_memory * node_tasks:
        min_node_slots = math.ceil(node_memory / max_slot_memory)
        task_slots = math.ceil(min_node_slots / (node_tasks if demand.node_slots else task_count / node_count))
    return _Request(task_count, node_count, task_slots, min_node_slots, slot_memory, node_memory)


def _get_slot_step(group: NodeGroup) -> int:
    return group.own_limits.get("SlotStep") or 1


def _iter_time_bounds(demand: Demand, limits: Limits, request: _Request, slot_count: int) -> Iterator[Bound]:
    """Yield the bounds on the times of a job that is given `slot_count` slots."""
    yield from demand.iter_time_bounds(limits, slot_count)
    if not demand.is_omitted("RequiresTime"):
        return
    # Without a DefaultTime, a job gets the most that its QOS and account allow, even if the partition allows less.
    requested_slots = request.task_count * request.task_slots
    seconds = limits.get("AccountTimeLimit", math.inf)
    if "MaxTotalWallTime" in limits:
        seconds = min(seconds, limits["MaxTotalWallTime"] // 60 // requested_slots * 60)
    seconds = limits.get("DefaultTimeLimit", seconds)
    if seconds < math.inf:
        label = f"the default wall time of {seconds} s"
        yield Bound(label, RangeSet.from_bounds(seconds), "", "MaxWallTime")
        yield Bound(label, RangeSet.from_bounds(seconds * slot_count), "", "MaxTotalWallTime")


def _list_accounting_bounds(demand: Demand, slot_count: int, node_count: int, memory: float) -> list[Bound]:
    """Return the bounds that a QOS or an account can set on a job's totals. `memory` is 0 if it does not count."""
    bounds = [
        demand.create_bound(slot_count, "MinSlotsPerJob", "MaxSlotsPerJob"),
        demand.create_bound(slot_count // node_count, "", "MaxSlotsPerNode"),
    ]
    if memory:
        bounds.append(demand.create_bound(memory, "MinMemoryPerJob", "MaxMemoryPerJob"))
        bounds.append(demand.create_bound(memory / node_count, "", "MaxAllocatedMemoryPerNode"))
    return bounds


def check_request(demand: Demand, capacity: Capacity) -> list[Reason]:
    """Return the limits that the job violates before nodes are selected."""
    limits = capacity.limits
    request = _adjust_request(demand, capacity)
    slot_count = request.task_count * request.task_slots
    all_node_limits = [group.own_limits for group in capacity.node_groups]
    if 0 < max((item.get("MaxSlotsPerNode", math.inf) for item in all_node_limits), default=0) < request.min_node_slots:
        return [Reason(demand.size_label, describe_largest_node(all_node_limits, request.min_node_slots))]
    node_slots = limits.get("ExclusiveSlots", request.min_node_slots)
    bounds = [
        *_iter_time_bounds(demand, limits, request, slot_count),
        demand.create_bound(slot_count, "", "MaxSlotsPerJob"),
        demand.create_bound(request.node_count, "MinRequestedNodes", "MaxNodesPerJob"),
        demand.create_bound(request.node_memory or request.slot_memory * node_slots, "", "MaxMainMemory"),
    ]
    if limits.get("DenyOnLimit"):
        memory = request.slot_memory * slot_count or request.node_memory * request.node_count
        bounds += _list_accounting_bounds(demand, request.task_count, request.node_count, memory)
    return check_bounds(bounds, limits) + demand.list_omissions(limits)


def _count_allocated_slots(request: _Request, allocation: Sequence[tuple[NodeGroup, int, int]]) -> int:
    """Return the slots that the job is given. `allocation` has groups, with a number of nodes and the tasks of each."""
    # Each node has one task. The others fill the nodes in order.
    extra_tasks = max(0, request.task_count - sum(node_count for _, node_count, _ in allocation))
    slot_count = 0
    for group, node_count, node_tasks in allocation:
        group_extra_tasks = min(extra_tasks, (node_tasks - 1) * node_count)
        extra_tasks -= group_extra_tasks
        full_count, last_extra_tasks = divmod(group_extra_tasks, max(1, node_tasks - 1))
        partial_count = int(last_extra_tasks > 0)
        single_count = node_count - full_count - partial_count
        for task_count, count in (node_tasks, full_count), (1 + last_extra_tasks, partial_count), (1, single_count):
            slot_count += _round_up(task_count * request.task_slots, _get_slot_step(group)) * count
    return slot_count


def check_allocation(demand: Demand, capacity: Capacity, groups: Sequence[NodeGroup]) -> list[Reason]:
    """Return why no nodes of `groups` can be selected for the job, or the limits that it would violate on them."""
    limits = capacity.limits
    request = _adjust_request(demand, capacity)

    time_bounds = list(_iter_time_bounds(demand, limits, request, request.task_count))
    refusals_by_group = [check_bounds(time_bounds, group.own_limits) for group in groups]
    groups = [group for group, refusals in zip(groups, refusals_by_group) if not refusals]
    if not groups:
        return refusals_by_group[0]

    def count_node_tasks(group: NodeGroup) -> int:
        memory = group.own_limits.get_amount("MaxMainMemory", math.inf)
        slots = group.own_limits.get("MaxSlotsPerNode", request.task_count * request.task_slots)
        if request.slot_memory * request.min_node_slots > memory:
            return 0
        if request.slot_memory * slots > memory and limits.get("TracksMemory", 1):
            # The slots of a core, socket or node are allocated together, each with its memory.
            step = _get_slot_step(group)
            slots = int(memory // (request.slot_memory * step)) * step
        if slots < request.min_node_slots or request.node_memory > memory:
            return 0
        return min(slots // request.task_slots, demand.node_slots or slots)

    if not any(map(count_node_tasks, groups)):
        message = describe_largest_node([group.own_limits for group in groups], request.min_node_slots)
        return [Reason(demand.size_label, message)]
    min_node_count = max(request.node_count, limits.get("MinNodesPerJob", 0))
    max_node_count = min(demand.max_node_count, limits.get("MaxNodesPerJob", math.inf))
    try:
        allocation = allocate_nodes(groups, count_node_tasks, request.task_count, min_node_count, max_node_count)
    except AllocationError as error:
        return [Reason(demand.size_label, str(error))]

    node_count = sum(count for _, count in allocation)
    slot_count = _count_allocated_slots(
        request, [(group, count, count_node_tasks(group)) for group, count in allocation]
    )
    whole_memory = sum(group.own_limits.get_amount("MaxMainMemory", 0) * count for group, count in allocation)
    memory = request.slot_memory * slot_count or request.node_memory * node_count or whole_memory
    if not limits.get("TracksMemory", 1):
        memory = 0
    time_bounds = list(_iter_time_bounds(demand, limits, request, slot_count))
    return check_bounds([*time_bounds, *_list_accounting_bounds(demand, slot_count, node_count, memory)], limits)
