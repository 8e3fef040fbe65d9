"""The times, counts and memory of a job, in the form in which they are compared with a share's `Capacity`."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glueman.matching.availability import ACCEPTS_JOBS_LABEL
from glueman.matching.capacity import Limits
from glueman.matching.limits import compute_layout, get_cpu_times
from glueman.matching.ranges import RangeSet
from glueman.matching.resources import ResourceRequest, ResourceType, get_max_amount, get_min_amount, truncate_text
from glueman.matching.results import Reason

_CPU_TIME_TYPES = (ResourceType.SLOT_CPU_TIME, ResourceType.NODE_CPU_TIME, ResourceType.TOTAL_CPU_TIME)
_MEMORY_TYPES = (ResourceType.SLOT_MEMORY, ResourceType.NODE_MEMORY, ResourceType.TOTAL_MEMORY)
_SIZE_TYPES = frozenset({ResourceType.SLOT_COUNT, ResourceType.SLOTS_PER_NODE, ResourceType.NODE_COUNT, *_MEMORY_TYPES})
DEMAND_TYPES = _SIZE_TYPES | {ResourceType.WALL_TIME, *_CPU_TIME_TYPES}
_REQUIRED_REQUESTS = frozendict(
    RequiresWallTime=("a wall time", [ResourceType.WALL_TIME]),
    RequiresCPUTime=("a CPU time", _CPU_TIME_TYPES),
    RequiresTime=("a wall time or a CPU time", [ResourceType.WALL_TIME, *_CPU_TIME_TYPES]),
    RequiresMemory=("its memory", _MEMORY_TYPES),
)


class Bound(NamedTuple):
    """An amount that a job needs, and the names of the limits on it. "" is no limit."""

    label: str
    amount: RangeSet
    min_name: str
    max_name: str


class Shape(NamedTuple):
    """The counts with which a job is submitted."""

    slot_count: int
    node_slots: int
    """0 if the batch system chooses them."""
    node_count: int
    """The least number of nodes, or of chunks, that the other counts imply."""


def check_bounds(bounds: Iterable[Bound], limits: Limits) -> list[Reason]:
    """Return the first limit that each request in `bounds` violates."""
    refusals: dict[str, Reason] = {}
    for label, amount, min_name, max_name in bounds:
        upper_bound = limits.get_amount(max_name, math.inf)
        if not amount.overlaps_interval(limits.get_amount(min_name, 0), upper_bound):
            violated_name = max_name if amount.minimum > upper_bound or min_name not in limits else min_name
            refusals.setdefault(label, Reason(label, limits.describe(violated_name)))
    return list(refusals.values())


class Demand:
    """The requests of one alternative of a job. An amount that the job does not state is 0."""

    def __init__(self, requests: list[ResourceRequest]) -> None:
        self._requests = [request for request in dict.fromkeys(requests) if request.resource_type in DEMAND_TYPES]
        self._requested_types = {request.resource_type for request in requests}
        self._layout = compute_layout(requests)
        self._max_slot_count = get_max_amount(requests, ResourceType.SLOT_COUNT)
        size_labels = dict.fromkeys(request.label for request in requests if request.resource_type in _SIZE_TYPES)
        self.size_label = truncate_text("".join(size_labels)) or "one slot"
        stated_requests = [request for request in requests if not request.is_inferred]
        self.node_slots = math.ceil(get_min_amount(stated_requests, ResourceType.SLOTS_PER_NODE))
        self.min_node_count = math.ceil(self._layout.min_node_count)
        self.max_node_count = get_max_amount(requests, ResourceType.NODE_COUNT)
        self.has_layout = bool(self.node_slots) or self.min_node_count > 1 or self.max_node_count < math.inf
        self._slot_memory = get_min_amount(requests, ResourceType.SLOT_MEMORY)
        self._node_memory = get_min_amount(requests, ResourceType.NODE_MEMORY)
        self._total_memory = get_min_amount(requests, ResourceType.TOTAL_MEMORY)

    def count_slots(self, limits: Limits) -> int:
        """Return the job's slots. With a range of counts, it takes the lowest that `limits` allow."""
        if ResourceType.SLOT_COUNT not in self._requested_types:
            return 1
        return math.ceil(max(self._layout.slot_count, min(limits.get("MinSlotsPerJob", 0), self._max_slot_count)))

    def compute_shape(self, limits: Limits) -> Shape:
        slot_count = self.count_slots(limits)
        node_slots = min(self.node_slots if self.has_layout else limits.get("DefaultSlotsPerNode", 0), slot_count)
        if limits.get("Chunks"):
            # All chunks are equal, so the last one is filled up.
            node_slots = node_slots or math.ceil(slot_count / self.min_node_count)
            slot_count = math.ceil(slot_count / node_slots) * node_slots
        node_count = max(self.min_node_count, math.ceil(slot_count / (node_slots or slot_count)))
        return Shape(slot_count, node_slots, node_count)

    def get_memory(self, limits: Limits) -> tuple[float, float]:
        """Return the memory for each slot and for each node. A job that states none gets the default in `limits`."""
        slot_memory = max(self._slot_memory, self._total_memory / self.count_slots(limits))
        if slot_memory or self._node_memory:
            return slot_memory, self._node_memory
        return limits.get_amount("DefaultMemoryPerSlot", 0), limits.get_amount("DefaultMemoryPerNode", 0)

    def create_bound(self, amount: float, min_name: str, max_name: str) -> Bound:
        """Return a bound on an `amount` that follows from the job's counts and memory."""
        return Bound(self.size_label, RangeSet.from_bounds(amount, amount), min_name, max_name)

    def iter_time_bounds(self, limits: Limits, slot_count: int) -> Iterator[Bound]:
        """Yield the bounds on the times of the job, if it is given `slot_count` slots."""
        # An override of MaxWallTime is meant for all jobs, so the limit for several slots can only be lower.
        max_wall_names = ["MaxWallTime", "MaxMultiSlotWallTime"] if self.count_slots(limits) > 1 else ["MaxWallTime"]
        max_wall_name = min(max_wall_names, key=lambda name: limits.get(name, math.inf))
        has_wall_time = ResourceType.WALL_TIME in self._requested_types
        for resource_type, amount, label, *_ in self._requests:
            if resource_type is ResourceType.WALL_TIME:
                yield Bound(label, amount, "MinWallTime", max_wall_name)
                yield Bound(label, amount.multiply_by(slot_count), "", "MaxTotalWallTime")
            elif resource_type in _CPU_TIME_TYPES:
                slot_time, total_time = get_cpu_times(resource_type, amount, self._layout)
                yield Bound(label, slot_time, "MinCPUTime", "MaxCPUTime")
                yield Bound(label, total_time, "MinTotalCPUTime", "MaxTotalCPUTime")
                # One slot cannot use more CPU time than wall time.
                yield Bound(label, slot_time, "", max_wall_name)
                if not has_wall_time:
                    yield Bound(label, slot_time.multiply_by(slot_count), "", "MaxTotalWallTime")

    def is_omitted(self, requirement_name: str) -> bool:
        return self._requested_types.isdisjoint(_REQUIRED_REQUESTS[requirement_name][1])

    def list_omissions(self, limits: Limits) -> list[Reason]:
        """Return a reason for each value that `limits` require the job to state, and that it does not."""
        return [
            Reason(ACCEPTS_JOBS_LABEL, f"the job must state {description}")
            for name, (description, _) in _REQUIRED_REQUESTS.items()
            if limits.get(name) and self.is_omitted(name)
        ]
