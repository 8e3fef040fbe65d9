"""Summarize the nodes of a queue: their slots, and the groups of equal nodes on which `match` places a job."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from .._ini import Attributes
from .cluster import Node, NodeOffer, Queue
from .environments import Environment, merge_similar_sizes
from .limits import Limits, SharedLimit
from .quantities import MIB, get_lowest_limit

_MAX_EXACT_GROUPS = 32
"""Beyond this number of groups in one queue, groups with similar memory sizes are merged."""


class NodeGroup(NamedTuple):
    """What a job can have on each of some equal nodes."""

    environment_label: str
    pool: str
    slot_step: int
    limits: Limits
    shared_limits: tuple[SharedLimit, ...]

    def format_extension(self, node_count: int) -> str:
        """Return the value of the extension NodeGroup."""
        fields = {
            "Count": node_count,
            **self.limits.as_attributes(),
            **dict(map(SharedLimit.as_attribute, self.shared_limits)),
            "SlotStep": self.slot_step if self.slot_step > 1 else None,
            # The name of a pool is only compared with others, and must be one word.
            "Pool": "_".join(self.pool.split()) or None,
            "Environment": self.environment_label or None,
        }
        return " ".join(f"{key}={value}" for key, value in fields.items() if value is not None)


class Capacity(NamedTuple):
    online_slots: int
    idle_slots: int
    gpu_counts: Attributes
    environments: list[Environment]
    node_counts: Counter[NodeGroup]


def describe_gpus(nodes: Sequence[Node]) -> Attributes:
    """Return the extensions with the GPU counts of `nodes`, if they have GPUs."""
    gpu_count = sum(node.hardware.gpu_count for node in nodes)
    if not gpu_count:
        return {}
    return {
        "TotalGPUs": gpu_count,
        "UsedGPUs": sum(node.used_gpu_count for node in nodes),
        "FreeGPUs": sum(max(0, node.hardware.gpu_count - node.used_gpu_count) for node in nodes if node.is_up),
    }


def count_max_job_slots(node_counts: Counter[NodeGroup], queue_limits: Limits) -> int:
    """Return the number of slots of the largest job that fits on the nodes in `node_counts`."""
    slots_by_pool: dict[str, list[int]] = {}
    limits_by_pool: dict[str, list[Limits]] = {}
    for group, node_count in node_counts.items():
        limits = group.limits.tighten(queue_limits)
        slots_by_pool.setdefault(group.pool, []).extend([limits.max_node_slots or 0] * node_count)
        limits_by_pool.setdefault(group.pool, []).append(limits)
    max_job_slots = 0
    for pool, node_slots in slots_by_pool.items():
        node_slots.sort(reverse=True)
        for limits in limits_by_pool[pool]:
            job_slots = get_lowest_limit(sum(node_slots[: limits.max_nodes]), limits.max_slots)
            max_job_slots = max(max_job_slots, job_slots or 0)
    return max_job_slots


@cache
def _fit_limits_to_node(limits: Limits, slots: int, memory: int | None) -> Limits:
    return limits._replace(
        max_node_slots=slots if limits.max_node_slots is None else limits.max_node_slots,
        max_node_memory=get_lowest_limit(limits.max_node_memory, memory // MIB * MIB if memory else None),
    )


def _merge_similar_groups(node_counts: Counter[NodeGroup]) -> Counter[NodeGroup]:
    least_sizes = merge_similar_sizes(group.limits.max_node_memory or 0 for group in node_counts)
    merged_counts: Counter[NodeGroup] = Counter()
    for group, node_count in node_counts.items():
        limits = group.limits._replace(max_node_memory=least_sizes[group.limits.max_node_memory or 0] or None)
        merged_counts[group._replace(limits=limits)] += node_count
    return merged_counts


class CapacityCache:
    """Computes the `Capacity` of queues. The queues of different VOs usually share their lists of nodes."""

    def __init__(self, environments: Sequence[Environment]) -> None:
        self._environments = environments
        self._labels_by_node = {
            node.name: environment.label for environment in environments for node in environment.nodes
        }
        # The queue is stored too, so that no other list can get the same id().
        self._entries: dict[tuple[int, int], tuple[Queue, Capacity]] = {}

    def get_capacity(self, queue: Queue) -> Capacity:
        key = id(queue.nodes), id(queue.node_offers)
        if key not in self._entries:
            self._entries[key] = queue, self._compute_capacity(queue)
        return self._entries[key][1]

    def _compute_capacity(self, queue: Queue) -> Capacity:
        online_nodes = [node for node in queue.nodes if node.is_up]
        labels = {self._labels_by_node.get(node.name) for node in queue.nodes}
        return Capacity(
            online_slots=sum(node.slots for node in online_nodes),
            idle_slots=sum(node.free_slots for node in online_nodes),
            gpu_counts=describe_gpus(queue.nodes),
            environments=[environment for environment in self._environments if environment.label in labels],
            node_counts=self._count_nodes(
                map(NodeOffer, online_nodes) if queue.node_offers is None else queue.node_offers
            ),
        )

    def _count_nodes(self, offers: Iterable[NodeOffer]) -> Counter[NodeGroup]:
        get_label = self._labels_by_node.get
        # Plain tuples are counted first, because this runs for each node of each queue.
        offer_counts = Counter(
            (
                get_label(node.name, ""),
                pool,
                slot_step,
                limits,
                shared_limits,
                node.slots,
                node.allocatable_memory or node.hardware.memory,
            )
            for node, limits, pool, slot_step, shared_limits in offers
        )
        node_counts: Counter[NodeGroup] = Counter()
        for (label, pool, slot_step, limits, shared_limits, slots, memory), node_count in offer_counts.items():
            node_limits = _fit_limits_to_node(limits, slots, memory)
            node_counts[NodeGroup(label, pool, slot_step, node_limits, shared_limits)] += node_count
        return _merge_similar_groups(node_counts) if len(node_counts) > _MAX_EXACT_GROUPS else node_counts
