"""The limits that a batch system sets on one job, and the names under which they are published."""

from typing import NamedTuple

from .._values import MB
from .quantities import MIB

_NAMES = frozendict(
    min_wall_seconds="MinWallTime",
    max_wall_seconds="MaxWallTime",
    max_total_wall_seconds="MaxTotalWallTime",
    min_cpu_seconds="MinCPUTime",
    max_cpu_seconds="MaxCPUTime",
    min_total_cpu_seconds="MinTotalCPUTime",
    max_total_cpu_seconds="MaxTotalCPUTime",
    min_slots="MinSlotsPerJob",
    max_slots="MaxSlotsPerJob",
    min_nodes="MinNodesPerJob",
    max_nodes="MaxNodesPerJob",
    min_node_slots="MinSlotsPerNode",
    max_node_slots="MaxSlotsPerNode",
    max_node_chunks="MaxChunksPerNode",
    max_slot_memory="MaxMemoryPerSlot",
    max_node_memory="MaxMainMemory",
    min_job_memory="MinMemoryPerJob",
    max_job_memory="MaxMemoryPerJob",
    max_virtual_memory="MaxVirtualMemory",
    requires_wall_time="RequiresWallTime",
    requires_cpu_time="RequiresCPUTime",
    requires_time="RequiresTime",
    requires_memory="RequiresMemory",
)


class SharedLimit(NamedTuple):
    """A bound on what one job has on all nodes that are offered with it, such as a quota on a group of hosts."""

    number: int
    amount: int
    is_memory: bool = False
    """Otherwise `amount` is a number of slots."""

    def as_attribute(self) -> tuple[str, int]:
        if self.is_memory:
            return f"SharedMemory.{self.number}", _convert_size("max_job_memory", self.amount)
        return f"SharedSlots.{self.number}", self.amount


class Limits(NamedTuple):
    """Bounds on what one job may request. Sizes are in bytes, and None is no bound."""

    min_wall_seconds: int | None = None
    max_wall_seconds: int | None = None
    max_total_wall_seconds: int | None = None
    """On the wall time multiplied by the slots."""
    min_cpu_seconds: int | None = None
    max_cpu_seconds: int | None = None
    """For each slot."""
    min_total_cpu_seconds: int | None = None
    max_total_cpu_seconds: int | None = None
    min_slots: int | None = None
    max_slots: int | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    min_node_slots: int | None = None
    """On the slots that the job has on each of its nodes."""
    max_node_slots: int | None = None
    max_node_chunks: int | None = None
    """See `Queue.has_chunks`."""
    max_slot_memory: int | None = None
    max_node_memory: int | None = None
    min_job_memory: int | None = None
    max_job_memory: int | None = None
    max_virtual_memory: int | None = None
    """On one node."""
    requires_wall_time: bool | None = None
    """A job that does not state the value is refused."""
    requires_cpu_time: bool | None = None
    requires_time: bool | None = None
    """Either of the two."""
    requires_memory: bool | None = None

    def tighten(self, *others: Limits) -> Limits:
        """Return the limits for a job that must satisfy these and all `others`."""
        bounds = list(self)
        for other in others:
            for index, value in enumerate(other):
                if value is not None:
                    bound = bounds[index]
                    select_bound = min if self._fields[index].startswith("max_") else max
                    bounds[index] = value if bound is None else select_bound(bound, value)
        return Limits._make(bounds)

    def as_attributes(self) -> dict[str, int]:
        """Return the bounds that are set, by their published names and in GLUE's units."""
        attributes: dict[str, int] = {}
        for field, value in zip(self._fields, self):
            if field.startswith("requires_"):
                attributes |= {_NAMES[field]: 1} if value else {}
            elif value is not None:
                attributes[_NAMES[field]] = _convert_size(field, value) if field.endswith("memory") else value
        return attributes


NO_LIMITS = Limits()


def _convert_size(field: str, size: int) -> int:
    # Jobs request whole MiB, and `match` reads a size in MB as the whole MiB that were rounded down to it.
    return (size // MIB * MIB if field in ("max_slot_memory", "max_job_memory") else size) // MB
