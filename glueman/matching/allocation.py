"""Spread the slots of a job over groups of nodes."""

import math
from collections.abc import Callable, Sequence

from glueman.matching.capacity import SHARED_PREFIXES, Limits, NodeGroup


class AllocationError(Exception):
    """The nodes cannot hold the job. The message says why."""


def allocate_nodes(
    groups: Sequence[NodeGroup],
    count_node_slots: Callable[[NodeGroup], int],
    slot_count: int,
    min_node_count: int,
    max_node_count: float,
) -> list[tuple[NodeGroup, int]]:
    """Return the fewest nodes that hold `slot_count` slots, as pairs of a group and a number of its nodes.

    `count_node_slots` tells how many of the job's slots one node of a group holds. Raise AllocationError if no number
    of nodes from `min_node_count` to `max_node_count` is enough.
    """
    sized_groups = [(slots, group) for group in groups if (slots := count_node_slots(group))]
    usable_count = sum(group.node_count for _, group in sized_groups)
    if usable_count < min_node_count:
        raise AllocationError(f"the job needs {min_node_count} nodes, and {usable_count} can run it")
    allocation = []
    node_count = 0
    held_slots = 0
    for slots, group in sorted(sized_groups, key=lambda pair: -pair[0]):
        missing_count = max(-((held_slots - slot_count) // slots), min_node_count - node_count)
        taken_count = int(min(group.node_count, missing_count, max_node_count - node_count))
        if taken_count > 0:
            allocation.append((group, taken_count))
            node_count += taken_count
            held_slots += slots * taken_count
    if held_slots < slot_count:
        subject = "one node holds" if node_count == 1 else f"{node_count} nodes hold"
        raise AllocationError(f"{subject} only {held_slots} of its slots")
    return allocation


def check_shared_limits(
    groups: Sequence[NodeGroup], count_node_slots: Callable[[NodeGroup], int], slot_count: int, slot_memory: float
) -> None:
    """Raise AllocationError unless `groups` hold `slot_count` slots within the limits that several of them share."""
    shared_names = [[name for name in group.limits if name.startswith(SHARED_PREFIXES)] for group in groups]
    remaining_slots: dict[str, float] = {}
    held_slots = 0
    refusal = ""
    for group, names in sorted(zip(groups, shared_names), key=lambda pair: len(pair[1])):
        slots = count_node_slots(group) * group.node_count
        for name in names:
            slot_size = slot_memory if "Memory" in name else 1
            remaining_slots.setdefault(name, group.limits.get_amount(name, 0) // slot_size if slot_size else math.inf)
            if remaining_slots[name] < slots:
                slots = int(remaining_slots[name])
                refusal = group.limits.describe(name)
        # A fixed number of slots on each node cannot be split.
        if group.limits.get("MinSlotsPerNode", 0) == group.limits.get("MaxSlotsPerNode"):
            slots -= slots % (group.limits["MaxSlotsPerNode"] or 1)
        held_slots += slots
        for name in names:
            remaining_slots[name] -= slots
    if refusal and held_slots < slot_count:
        raise AllocationError(refusal)


def describe_largest_node(all_limits: Sequence[Limits], needed_slots: int) -> str:
    """Return the limit that keeps each node with one of `all_limits` from holding `needed_slots` and their memory."""
    wide_nodes = [limits for limits in all_limits if limits.get("MaxSlotsPerNode", needed_slots) >= needed_slots]
    name = "MaxMainMemory" if wide_nodes else "MaxSlotsPerNode"
    candidates = [limits for limits in wide_nodes or all_limits if name in limits]
    return max(candidates, key=lambda limits: limits[name]).describe(name) if candidates else "no node can run it"
