"""Decide whether a job fits a share that publishes its `Capacity`, as the batch system would if the nodes were empty.

Take `(count=12)(memory=3000)` and two nodes with 8 slots and 16000 MiB. The job's totals are first compared with the
limits of the share and of each node group. Each remaining node then holds as many of the job's slots as its own slots
and memory allow, which is 5 here. The largest nodes are taken, as many as the limits on the number of nodes permit.
They hold 10 slots, so the job is refused.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from glueman.matching import slurm
from glueman.matching.allocation import AllocationError, allocate_nodes, check_shared_limits, describe_largest_node
from glueman.matching.availability import ACCEPTS_JOBS_LABEL
from glueman.matching.capacity import Capacity, Limits, NodeGroup
from glueman.matching.demand import Demand, Shape, check_bounds
from glueman.matching.results import Reason

_LAYOUT_LIMITS = ("MinNodesPerJob", "MaxNodesPerJob", "MinSlotsPerNode")
"""Nodes that differ in these cannot share a job."""


def find_refusals(demand: Demand, capacity: Capacity, node_groups: Sequence[NodeGroup]) -> list[Reason]:
    """Return why the job does not fit `node_groups`, which are some of those of `capacity`, or nothing if it fits."""
    is_slurm = capacity.placement == "slurm"
    refusals = slurm.check_request(demand, capacity) if is_slurm else _check_totals(demand, capacity.limits)
    if refusals:
        return refusals
    if not node_groups:
        return [Reason(ACCEPTS_JOBS_LABEL, "no node is available")]
    if is_slurm:
        return slurm.check_allocation(demand, capacity, node_groups)
    groups_by_pool = defaultdict(list)
    for group in node_groups:
        group_refusals = _check_totals(demand, group.limits)
        refusals += group_refusals
        if not group_refusals:
            groups_by_pool[group.pool, *map(group.limits.get, _LAYOUT_LIMITS)].append(group)
    for groups in groups_by_pool.values():
        try:
            _place_slots(demand, groups)
        except AllocationError as error:
            refusals.append(Reason(demand.size_label, str(error)))
        else:
            return []
    return list(dict.fromkeys(refusals))


def _check_totals(demand: Demand, limits: Limits) -> list[Reason]:
    slot_count, _, node_count = demand.compute_shape(limits)
    slot_memory, node_memory = demand.get_memory(limits)
    bounds = [
        *demand.iter_time_bounds(limits, slot_count),
        demand.create_bound(slot_count, "MinSlotsPerJob", "MaxSlotsPerJob"),
    ]
    total_memory = max(slot_memory * slot_count, node_memory * node_count)
    if total_memory:
        bounds.append(demand.create_bound(total_memory / slot_count, "", "MaxMemoryPerSlot"))
        bounds.append(demand.create_bound(total_memory, "MinMemoryPerJob", "MaxMemoryPerJob"))
    return check_bounds(bounds, limits) + demand.list_omissions(limits)


def _place_slots(demand: Demand, groups: Sequence[NodeGroup]) -> None:
    """Raise AllocationError unless the job's slots can be spread over `groups`, which have equal `_LAYOUT_LIMITS`."""
    limits = groups[0].limits
    shape = demand.compute_shape(limits)
    slot_count, node_slots, min_node_count = shape
    min_node_slots = max(limits.get("MinSlotsPerNode", 1), 1)
    max_node_count = min(demand.max_node_count, slot_count // min_node_slots)
    if node_slots:
        max_node_count = min(max_node_count, min_node_count)
    elif not demand.has_layout:
        max_node_count = min(max_node_count, limits.get("DefaultMaxNodes") or math.inf)
    if min_node_count > limits.get("MaxNodesPerJob", math.inf):
        raise AllocationError(limits.describe("MaxNodesPerJob"))
    if max_node_count < min_node_count:
        raise AllocationError(
            limits.describe("MinSlotsPerNode") if min_node_slots > 1 else "its counts contradict each other"
        )
    if max_node_count < limits.get("MinNodesPerJob", 0):
        raise AllocationError(limits.describe("MinNodesPerJob"))
    needed_slots = max(min_node_slots, node_slots)

    def count_node_slots(group: NodeGroup) -> int:
        slots = _count_node_slots(demand, group.limits, slot_count)
        return slots if slots >= needed_slots else 0

    if not any(map(count_node_slots, groups)):
        raise AllocationError(describe_largest_node([group.limits for group in groups], needed_slots))
    if limits.get("Chunks"):
        _place_chunks(demand, groups, shape)
        return
    min_node_count = max(min_node_count, limits.get("MinNodesPerJob", 0))
    max_node_count = min(max_node_count, limits.get("MaxNodesPerJob", math.inf))
    allocate_nodes(groups, count_node_slots, slot_count, min_node_count, max_node_count)
    check_shared_limits(groups, count_node_slots, slot_count, demand.get_memory(limits)[0])


def _count_node_slots(demand: Demand, limits: Limits, slot_count: int) -> int:
    """Return how many of the job's `slot_count` slots, with their memory, one node with `limits` can hold."""
    slot_memory, node_memory = demand.get_memory(limits)
    memory = limits.get_amount("MaxMainMemory", math.inf)
    slots = limits.get("MaxSlotsPerNode", slot_count)
    if slot_memory * slots > memory:
        slots = int(memory // slot_memory)
    return slots if node_memory <= memory else 0


def _place_chunks(demand: Demand, groups: Sequence[NodeGroup], shape: Shape) -> None:
    """Raise AllocationError unless the job's chunks, of which a node may hold several, fit `groups`."""

    def count_chunk_slots(group: NodeGroup) -> int:
        limits = group.limits
        chunk_count = _count_node_slots(demand, limits, shape.slot_count) // shape.node_slots
        _, chunk_memory = demand.get_memory(limits)
        if chunk_memory and "MaxMainMemory" in limits:
            chunk_count = min(chunk_count, int(limits.get_amount("MaxMainMemory", 0) // chunk_memory))
        return min(chunk_count, limits.get("MaxChunksPerNode", chunk_count)) * shape.node_slots

    allocate_nodes(groups, count_chunk_slots, shape.slot_count, 1, math.inf if demand.has_layout else 1)
