"""Read Slurm's partitions, and convert each to a queue with the limits that hold for everyone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from .._batch.cluster import JobState, NodeOffer, Queue
from .._batch.diagnostics import add_warning
from .._batch.documents import is_json_object
from .._batch.limits import Limits
from .._batch.quantities import MIB, get_lowest_limit, parse_duration, parse_integer, parse_size
from .._ini import Attributes
from .jobs import SlurmJob
from .nodes import SlurmNode
from .syntax import (
    Fields,
    JsonRecord,
    expand_hosts,
    is_since_23_02,
    parse_fields,
    parse_json_list,
    parse_json_number,
    parse_json_response,
    split_blocks,
)

_PARTITION_STATES = ("UP", "DOWN", "DRAIN", "INACTIVE")
_MEMORY_PER_CPU_FLAG = 1 << 63
"""Set in a partition's memory limit if the limit is per CPU and not per node."""


def _convert_json_partition(record: JsonRecord) -> Fields:
    """Convert a partition from slurmrestd or `scontrol --json` to the fields of scontrol's text output."""
    maximums = record["maximums"]
    defaults = record["defaults"]
    fields = {
        "PartitionName": record["name"],
        "State": parse_json_list(record.get("partition", {}).get("state", "UP"))[0],
        "AllowAccounts": record.get("accounts", {}).get("allowed"),
        "DenyAccounts": record.get("accounts", {}).get("deny"),
        "AllowGroups": record.get("groups", {}).get("allowed"),
        "AllowQos": record.get("qos", {}).get("allowed"),
        "DenyQos": record.get("qos", {}).get("deny"),
        "QoS": record.get("qos", {}).get("assigned"),
        "MinNodes": parse_json_number(record.get("minimums", {}).get("nodes")),
        "MaxNodes": parse_json_number(maximums.get("nodes")),
        "MaxCPUsPerNode": parse_json_number(maximums.get("cpus_per_node")),
        "MaxCPUsPerSocket": parse_json_number(maximums.get("cpus_per_socket")),
        "MaxTime": (parse_json_number(maximums.get("time")) or 0) * 60,
        "DefaultTime": (parse_json_number(defaults.get("time")) or 0) * 60,
    }
    for prefix, limits in ("Max", maximums), ("Def", defaults):
        memory = limits.get("memory_per_cpu")
        if type(memory) is int:
            scope = "CPU" if memory & _MEMORY_PER_CPU_FLAG else "Node"
            fields[f"{prefix}MemPer{scope}"] = memory & (_MEMORY_PER_CPU_FLAG - 1)
    return {key: str(value) for key, value in fields.items() if value}


def parse_partitions(text: str) -> list[Fields]:
    if is_json_object(text):
        partitions, _ = parse_json_response(text, "partitions", _convert_json_partition)
        return partitions
    return list(map(parse_fields, split_blocks(text, "PartitionName")))


def _find_memory_setting(prefix: str, *settings_chain: Fields) -> tuple[int | None, int | None]:
    """Return the memory per CPU and per node, from the first settings that define either. `prefix` is Max or Def."""
    for settings in settings_chain:
        per_cpu = parse_size(settings.get(f"{prefix}MemPerCPU"), MIB) or None
        per_node = parse_size(settings.get(f"{prefix}MemPerNode"), MIB) or None
        if per_cpu or per_node:
            return per_cpu, per_node
    return None, None


class _Allocator:
    """How one partition allocates the CPUs and the memory of a node."""

    def __init__(self, partition: Fields, config: Fields) -> None:
        parameters = config.get("SelectTypeParameters", "CR_CORE_MEMORY").upper()
        self.tracks_memory = "MEMORY" in parameters
        self._has_one_task_per_core = "ONE_TASK_PER_CORE" in parameters
        partition_parameters = partition.get("SelectTypeParameters", "NONE").upper()
        self._allocates_sockets = "SOCKET" in (parameters if partition_parameters == "NONE" else partition_parameters)
        self._allocates_cores = "CR_CPU" not in parameters
        self.allocates_nodes = partition.get("OverSubscribe") == "EXCLUSIVE" or "linear" in config.get("SelectType", "")
        self._is_exclusive_to_user = partition.get("ExclusiveUser") == "YES"
        self._max_node_slots = parse_integer(partition.get("MaxCPUsPerNode"))
        self._max_socket_slots = parse_integer(partition.get("MaxCPUsPerSocket"))
        self.has_slot_limit = bool(self._max_node_slots or self._max_socket_slots)
        oversubscription = partition.get("OverSubscribe", "").removeprefix("FORCE:")
        self.jobs_per_slot = int(oversubscription) if oversubscription.isdecimal() else 1
        self.slot_memory, self.node_memory = _find_memory_setting("Def", partition, config)
        self.max_slot_memory, self.max_node_memory = _find_memory_setting("Max", partition, config)

    def get_slot_limit(self, node: SlurmNode) -> int:
        """Return the CPUs of `node` that all jobs of the partition may use together."""
        if not self.has_slot_limit:
            return node.slots
        socket_limit = self._max_socket_slots and self._max_socket_slots * (node.hardware.socket_count or 1)
        limit = get_lowest_limit(node.slots, self._max_node_slots, socket_limit) or 0
        return limit - limit % self.get_slot_step(node)

    def get_slot_step(self, node: SlurmNode) -> int:
        if self.allocates_nodes:
            return node.slots
        if self._allocates_sockets:
            return node.hardware.cpu_count // (node.hardware.socket_count or 1)
        return node.slots_per_core if self._allocates_cores else 1

    def create_offer(self, node: SlurmNode) -> NodeOffer:
        slots = self.get_slot_limit(node)
        if self._has_one_task_per_core:
            slots //= node.slots_per_core
        return NodeOffer(node, _create_node_limits(slots, node.max_wall_seconds), slot_step=self.get_slot_step(node))

    def count_free_slots(self, node: SlurmNode, used_slots: int) -> int:
        """Return the CPUs of `node` that could be allocated now. The partition's jobs have `used_slots` there."""
        if (self.allocates_nodes and node.free_slots < node.slots) or (
            self._is_exclusive_to_user and node.allocated_slots
        ):
            return 0
        # A partition shares a CPU only among its own jobs.
        own_slots = node.free_slots + min(used_slots, node.allocated_slots)
        free_slots = min(own_slots, self.get_slot_limit(node)) * self.jobs_per_slot - used_slots
        if self.tracks_memory and node.hardware.memory:
            if self.slot_memory:
                free_slots = min(free_slots, node.free_memory // self.slot_memory)
            elif node.free_memory < (self.node_memory or 1):
                return 0
        return max(0, free_slots - free_slots % self.get_slot_step(node))


@cache
def _create_node_limits(slots: int, max_wall_seconds: int | None) -> Limits:
    return Limits(max_node_slots=slots, max_wall_seconds=max_wall_seconds)


class NodeUsage:
    """The running jobs on each node. They are indexed only if a partition needs them."""

    def __init__(self, jobs: Iterable[SlurmJob]) -> None:
        self._jobs = jobs

    @cached_property
    def _jobs_by_node(self) -> dict[str, list[tuple[str, int, int]]]:
        """The partition of each job, with the least and the most CPUs that it can have on the node."""
        jobs_by_node = defaultdict(list)
        for job in self._jobs:
            if job.state is JobState.RUNNING:
                node_names = expand_hosts(job.node_list)
                entry = job.queue, job.slots if len(node_names) == 1 else 1, job.slots - (len(node_names) - 1)
                for name in node_names:
                    jobs_by_node[name].append(entry)
        return jobs_by_node

    def count_slots(self, partition_name: str, node: SlurmNode, jobs_per_slot: int) -> int:
        """Return the CPUs that the jobs of a partition use on `node`.

        squeue does not tell how a job is spread over several nodes, so the result can be too high on those.
        """
        own_slots = 0
        other_slots = 0
        for job_partition, min_slots, max_slots in self._jobs_by_node.get(node.name, ()):
            if job_partition == partition_name:
                own_slots += max_slots
            else:
                other_slots += min_slots
        return max(0, min(own_slots, (node.allocated_slots - other_slots) * jobs_per_slot))


def _describe_placement(
    partition: Fields, nodes: Sequence[SlurmNode], config: Fields, allocator: _Allocator
) -> Attributes:
    """Return the extensions with which `match` places a job as Slurm does."""
    extensions: Attributes = {"Placement": "slurm", "DefaultTimeLimit": parse_duration(partition.get("DefaultTime"))}
    # Earlier versions raise a job's nodes to MinNodes instead of refusing it, and check the memory of a job on
    # exclusive nodes by the partition's first node instead of its largest.
    is_strict = is_since_23_02(config.get("SLURM_VERSION"))
    if not allocator.tracks_memory:
        extensions["TracksMemory"] = 0
    if nodes and allocator.max_node_memory and allocator.allocates_nodes:
        extensions["ExclusiveSlots"] = max(node.hardware.cpu_count for node in (nodes if is_strict else nodes[:1]))
    if is_strict:
        extensions["MinRequestedNodes"] = parse_integer(partition.get("MinNodes")) or None
    return extensions


def create_queue(partition: Fields, nodes: Sequence[SlurmNode], usage: NodeUsage, config: Fields) -> Queue:
    name = partition["PartitionName"]
    state = partition.get("State", "")
    if state not in _PARTITION_STATES:
        add_warning(f"a partition in the unknown state {state!r:.40} is published as closed")
    allocator = _Allocator(partition, config)
    online_nodes = [node for node in nodes if node.is_up]
    used_slots: Mapping[str, int] = {}
    if allocator.has_slot_limit or allocator.jobs_per_slot > 1:
        used_slots = {node.name: usage.count_slots(name, node, allocator.jobs_per_slot) for node in nodes}
    default_memory = allocator.slot_memory or allocator.node_memory
    # Without a default, a job asks for all the memory of the first node, and gets that of whichever nodes it has.
    implied_memory = nodes[0].allocatable_memory if nodes and config and not default_memory else None
    least_memory = min((node.allocatable_memory or 0 for node in nodes), default=0)
    guaranteed_memory = default_memory or get_lowest_limit(allocator.max_node_memory, least_memory)
    return Queue(
        name,
        nodes,
        accepts_jobs=state in ("UP", "DOWN"),
        starts_jobs=state in ("UP", "DRAIN"),
        limits=Limits(
            max_wall_seconds=parse_duration(partition.get("MaxTime")),
            min_nodes=parse_integer(partition.get("MinNodes")) or None,
            max_nodes=parse_integer(partition.get("MaxNodes")),
            max_node_memory=allocator.max_node_memory,
            requires_memory=(implied_memory or 0) > (allocator.max_node_memory or math.inf),
        ),
        node_offers=list(map(allocator.create_offer, online_nodes)),
        slots=sum(map(allocator.get_slot_limit, online_nodes)) if allocator.has_slot_limit else None,
        free_slots=sum(allocator.count_free_slots(node, used_slots.get(node.name, 0)) for node in online_nodes),
        default_wall_seconds=parse_duration(partition.get("DefaultTime")),
        default_slot_memory=allocator.slot_memory,
        default_node_memory=allocator.node_memory or (allocator.max_slot_memory and implied_memory),
        guaranteed_memory=guaranteed_memory if allocator.tracks_memory else 0,
        memory_per_slot=allocator.max_slot_memory,
        has_preemption=partition["PreemptMode"] != "OFF" if "PreemptMode" in partition else None,
        scheduling_policy="fairshare" if parse_integer(config.get("PriorityWeightFairShare")) else None,
        extensions=_describe_placement(partition, nodes, config, allocator),
    )
