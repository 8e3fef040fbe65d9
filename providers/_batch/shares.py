"""Print each queue as computing shares: one for the queue itself, and one for each VO that the queue admits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._ini import Attributes
from .._values import MB
from .capacity import Capacity, CapacityCache, count_max_job_slots
from .cluster import ANYONE, Queue
from .entities import (
    convert_to_megabytes,
    describe_downtime,
    describe_job_counts,
    get_serving_state,
    print_entity,
    print_policy,
    remove_unknown_values,
)
from .environments import Environment
from .ids import IdBuilder
from .quantities import get_highest_limit, get_lowest_limit
from .settings import Setting, select_values
from .usage import ClusterUsage, JobCounts, WaitEstimator, sum_job_counts
from .vos import LOCAL_VO, VoMapper

_GLUE_LIMITS = frozenset(
    {
        *("MinWallTime", "MaxWallTime", "MinCPUTime", "MaxCPUTime", "MaxTotalCPUTime"),
        *("MaxSlotsPerJob", "MaxMainMemory", "MaxVirtualMemory"),
    }
)
"""The other limits are published as extensions."""
_UNLIMITED_SECONDS = 999_999_999
"""GLUE's placeholder. EGI requires a default time even of a queue that has none."""


class _VoQueue(NamedTuple):
    """A queue as it is for one VO."""

    queue: Queue
    max_free_slots: float = math.inf
    """What the limits on single users leave to all users of the VO."""


def _parse_count(value: object) -> int | None:
    """Return the number in `value`, which is measured or comes from an option, or None if it is no plain number."""
    return int(str(value)) if str(value).isdecimal() else None


def _describe_limits(queue: Queue, capacity: Capacity) -> Attributes:
    """Return the attributes and extensions for the limits that the batch system sets."""
    limits = queue.limits
    max_slots = get_lowest_limit(count_max_job_slots(capacity.node_counts, limits), queue.slots)
    max_node_wall_seconds = get_highest_limit(group.limits.max_wall_seconds for group in capacity.node_counts) or None
    max_node_cpu_seconds = get_highest_limit(group.limits.max_cpu_seconds for group in capacity.node_counts) or None
    limits = limits._replace(
        max_slots=max_slots or None,
        max_wall_seconds=get_lowest_limit(limits.max_wall_seconds, max_node_wall_seconds),
        max_cpu_seconds=get_lowest_limit(limits.max_cpu_seconds, limits.max_total_cpu_seconds, max_node_cpu_seconds),
    )
    return {
        **limits.as_attributes(),
        "DefaultWallTime": queue.default_wall_seconds,
        "DefaultCPUTime": queue.default_cpu_seconds,
        "MaxTotalJobs": queue.max_jobs,
        "MaxRunningJobs": queue.max_running_jobs,
        "MaxUserRunningJobs": queue.max_user_running_jobs,
        "GuaranteedMainMemory": queue.guaranteed_memory and queue.guaranteed_memory // MB,
    }


def _get_largest_memory(queue: Queue, capacity: Capacity) -> int | None:
    """Return the most memory, in MB, that a job can have on one node. If no node is up, all nodes count."""
    sizes = []
    for group in capacity.node_counts:
        limits = group.limits.tighten(queue.limits)
        slot_memory = get_lowest_limit(limits.max_slot_memory, queue.memory_per_slot)
        slots_memory = slot_memory and slot_memory * (limits.max_node_slots or 0)
        sizes.append(get_lowest_limit(limits.max_node_memory, limits.max_job_memory, slots_memory))
    if not sizes:
        sizes = [environment.hardware.memory for environment in capacity.environments]
    return convert_to_megabytes(get_highest_limit(sizes))


def _derive_limits(attributes: Attributes, node_memory: int | None, node_virtual_memory: int | None) -> Attributes:
    """Return the limits that follow from `attributes` and from the sizes of the largest node, which are in MB."""

    def get_lowest(*names: str, bound: int | None = None) -> object:
        """Return the lowest of `bound` and the attributes `names`, or the first of them if it has a unit."""
        value = attributes.get(names[0])
        if value is not None and _parse_count(value) is None:
            return value
        return get_lowest_limit(bound, *(_parse_count(attributes.get(name)) for name in names))

    max_memory = get_lowest("MaxMainMemory", bound=node_memory)
    guaranteed_memory = attributes.get("GuaranteedMainMemory", 0)
    # One slot cannot use more CPU time than wall time.
    return {
        "MaxMultiSlotWallTime": attributes.get("MaxMultiSlotWallTime", attributes.get("MaxWallTime")),
        "DefaultWallTime": get_lowest("DefaultWallTime", "MaxWallTime") or _UNLIMITED_SECONDS,
        "MaxCPUTime": get_lowest("MaxCPUTime", "MaxWallTime"),
        "DefaultCPUTime": get_lowest("DefaultCPUTime", "MaxCPUTime", "DefaultWallTime", "MaxWallTime")
        or _UNLIMITED_SECONDS,
        "MaxMainMemory": max_memory,
        "MaxVirtualMemory": attributes.get("MaxVirtualMemory", node_virtual_memory),
        "GuaranteedMainMemory": guaranteed_memory,
        "GuaranteedVirtualMemory": attributes.get("GuaranteedVirtualMemory", guaranteed_memory),
    }


class SharePublisher:
    """Prints the shares of queues. `virtual_memory_by_label` has the VirtualMemorySize of each environment."""

    def __init__(
        self,
        ids: IdBuilder,
        vo_mapper: VoMapper,
        usage: ClusterUsage,
        environments: Sequence[Environment],
        virtual_memory_by_label: Mapping[str, object],
        defaults: Sequence[Setting],
    ) -> None:
        self._ids = ids
        self._usage = usage
        self._capacities = CapacityCache(environments)
        self._virtual_memory_by_label = virtual_memory_by_label
        self._defaults = defaults
        self._submitters_by_vo = {vo: vo_mapper.count_submitters(vo) for vo in vo_mapper.vos}

    def print_shares(self, queue: Queue, endpoint_ids: list[str]) -> list[str]:
        """Print the shares of `queue`, and return the VOs that have one."""
        counts_by_vo = self._usage.counts_by_queue[queue.name]
        queue_counts = sum_job_counts(counts_by_vo.values())
        vo_queues = {vo: vo_queue for vo in self._submitters_by_vo if (vo_queue := self._restrict_to_vo(queue, vo))}
        is_full = queue.is_full is None and queue.max_jobs is not None and queue_counts.total >= queue.max_jobs
        public_queue = None
        if not self._submitters_by_vo:
            public_queue = queue.restrict(ANYONE) if queue.restrict else queue
        # The queue's own share counts the jobs of a VO that has no share, such as those submitted before it was denied.
        other_counts = sum_job_counts(counts for vo, counts in counts_by_vo.items() if vo not in vo_queues)
        for vo, vo_queue in {LOCAL_VO: _VoQueue(public_queue or queue), **vo_queues}.items():
            share_id = self._ids.build_share_id(queue.name, vo)
            counts = counts_by_vo[vo] if vo else other_counts
            local_counts = JobCounts() if vo else counts_by_vo[LOCAL_VO]
            capacity = self._capacities.get_capacity(vo_queue.queue)
            limit_attributes, extensions = self._describe_terms(vo_queue.queue, capacity)
            free_slots = self._count_free_slots(queue, vo_queue, capacity, queue_counts)
            estimator = WaitEstimator(vo_queue.queue, capacity, free_slots, queue_counts, self._usage.total_counts)
            average_seconds, worst_seconds = estimator.estimate_wait_seconds(counts)
            attributes: Attributes = {
                "Name": f"{queue.name}_{vo}" if vo else queue.name,
                "MappingQueue": queue.name,
                "ServingState": get_serving_state(vo_queue.queue.accepts_jobs, vo_queue.queue.starts_jobs),
                "FreeSlots": free_slots,
                "ServiceID": self._ids.service_id,
                "EndpointID": endpoint_ids,
                "ResourceID": [self._ids.build_environment_id(item.label) for item in capacity.environments],
                **describe_job_counts(counts),
                "LocalRunningJobs": local_counts.running,
                "LocalWaitingJobs": local_counts.waiting,
                "LocalSuspendedJobs": local_counts.suspended,
                "UsedSlots": counts.used_slots,
                "RequestedSlots": counts.requested_slots,
                "EstimatedAverageWaitingTime": average_seconds,
                "EstimatedWorstWaitingTime": worst_seconds,
            }
            if vo_queue.queue.is_full or is_full:
                extensions["QueueFull"] = True
            if not (vo or public_queue):
                extensions["LocalOnly"] = True
            all_attributes = limit_attributes | remove_unknown_values(attributes)
            print_entity("ComputingShare", share_id, self._usage.now, all_attributes, extensions)
            if vo or public_queue:
                print_policy("MappingPolicy", f"{share_id}:policy", [vo] if vo else [], ShareID=share_id)
        return list(vo_queues)

    def _restrict_to_vo(self, queue: Queue, vo: str) -> _VoQueue | None:
        """Return `queue` as it is for one submitter of `vo`, with the most free slots of any, or None."""
        if not queue.restrict:
            return _VoQueue(queue)
        restricted_queues = {}
        max_free_slots = 0.0
        for submitter, user_count in self._submitters_by_vo[vo].items():
            restricted_queue = queue.restrict(submitter)
            if restricted_queue:
                restricted_queues[id(restricted_queue)] = restricted_queue
                user_free_slots = restricted_queue.user_free_slots
                if user_free_slots is None:
                    max_free_slots = math.inf
                elif user_free_slots > 0:
                    max_free_slots += user_count * user_free_slots
        if not restricted_queues:
            return None
        candidates = list(restricted_queues.values())
        selected_queue = max(candidates, key=self._compute_sort_key)
        free_slots = [
            candidate.free_slots for candidate in candidates if candidate.starts_jobs and candidate.free_slots
        ]
        if selected_queue.free_slots is not None and max(free_slots, default=0) > selected_queue.free_slots:
            selected_queue = replace(selected_queue, free_slots=max(free_slots))
        return _VoQueue(selected_queue, max_free_slots)

    def _compute_sort_key(self, queue: Queue) -> list[float]:
        """Return a sort key by which the queue that admits the most jobs comes last."""
        capacity = self._capacities.get_capacity(queue)
        upper_bounds = [value for name, value in zip(queue.limits._fields, queue.limits) if name.startswith("max_")]
        bounds = [*upper_bounds, capacity.online_slots, queue.free_slots]
        is_usable = queue.accepts_jobs and not queue.is_full and bool(capacity.node_counts)
        return [is_usable, queue.starts_jobs, *(math.inf if bound is None else bound for bound in bounds)]

    @staticmethod
    def _count_free_slots(queue: Queue, vo_queue: _VoQueue, capacity: Capacity, queue_counts: JobCounts) -> int:
        """Return the number of single-slot jobs that could start now under `vo_queue`."""
        if not vo_queue.queue.starts_jobs:
            return 0
        free_slots = capacity.idle_slots if vo_queue.queue.free_slots is None else vo_queue.queue.free_slots
        # A VO with a limit of its own has that limit applied in `free_slots`.
        if queue.max_running_jobs is not None and vo_queue.queue.max_running_jobs == queue.max_running_jobs:
            free_slots = min(free_slots, queue.max_running_jobs - queue_counts.running)
        return max(0, int(min(free_slots, vo_queue.max_free_slots)))

    def _describe_terms(self, queue: Queue, capacity: Capacity) -> tuple[Attributes, Attributes]:
        """Return the attributes and the extensions that tell which jobs `queue` accepts."""
        measured_values = remove_unknown_values(_describe_limits(queue, capacity))
        extensions = {
            name: measured_values.pop(name) for name in queue.limits.as_attributes() if name not in _GLUE_LIMITS
        }
        measured_values |= remove_unknown_values(
            {"Preemption": queue.has_preemption, "SchedulingPolicy": queue.scheduling_policy}
        )
        attributes: Attributes = {**select_values(self._defaults, queue.name), **measured_values}
        virtual_sizes = [_parse_count(self._virtual_memory_by_label[item.label]) for item in capacity.environments]
        virtual_memory = get_highest_limit(virtual_sizes) or None
        attributes |= _derive_limits(attributes, _get_largest_memory(queue, capacity), virtual_memory)
        node_groups = sorted(group.format_extension(count) for group, count in capacity.node_counts.items())
        # EGI forbids a MaxSlotsPerJob of 0.
        if 0 in (queue.limits.max_slots, queue.slots):
            node_groups = []
        extensions |= {
            "DefaultMemoryPerSlot": convert_to_megabytes(queue.default_slot_memory),
            "DefaultMemoryPerNode": convert_to_megabytes(queue.default_node_memory),
            "MemoryPerSlot": convert_to_megabytes(queue.memory_per_slot),
            "DefaultSlotsPerNode": queue.default_node_slots,
            "DefaultMaxNodes": queue.default_max_nodes,
            "Chunks": 1 if queue.has_chunks else None,
            **queue.extensions,
            "NodeGroup": node_groups or "Count=0",
            **describe_downtime(queue.downtime),
            **capacity.gpu_counts,
        }
        return attributes, extensions
