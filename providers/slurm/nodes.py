"""Read Slurm's nodes."""

import math
import re
from dataclasses import dataclass
from functools import cache

from .._batch.cluster import Hardware, Node
from .._batch.diagnostics import ProviderError
from .._batch.documents import is_json_object
from .._batch.quantities import MIB
from .._batch.records import parse_records
from .syntax import JsonRecord, parse_json_list, parse_json_number, parse_json_response, split_blocks

_UNAVAILABLE_STATES = frozenset(
    {"DOWN", "DRAIN", "ERROR", "FAIL", "INVALID", "INVALID_REG", "MAINT", "MAINTENANCE", "NOT_RESPONDING", "UNKNOWN"}
)
_BLOCKED_STATES = frozenset({"ALLOCATED", "POWERING_DOWN", "REBOOT_ISSUED", "BLOCKED"})
"""The node is up, but no job can start on it now."""
_GENERIC_RESOURCE = re.compile(r"(?:^|,)(gpu|shard|mps)(?::([^:,]+))??(?::no_consume)?:(\d+)(?:\(([^)]*)\)|(?=,|$))")
_JSON_KEYS = frozendict(
    NodeName="name",
    NodeHostName="hostname",
    Arch="architecture",
    CPUAlloc="alloc_cpus",
    CPUEfctv="effective_cpus",
    CPUTot="cpus",
    CoreSpecCount="specialized_cores",
    CoresPerSocket="cores",
    Sockets="sockets",
    Gres="gres",
    GresUsed="gres_used",
    OS="operating_system",
    RealMemory="real_memory",
    AllocMem="alloc_memory",
    MemSpecLimit="specialized_memory",
    State="state",
    Owner="owner",
    Partitions="partitions",
)


@dataclass(slots=True)
class SlurmNode(Node):
    """`free_slots` has the idle CPUs. Memory and the limits of a partition can leave a job fewer."""

    partition_names: tuple[str, ...] = ()
    core_count: int = 1
    allocated_slots: int = 0
    free_memory: int = 0
    is_reserved: bool = False
    is_future: bool = False
    max_wall_seconds: int | None = None
    """Set if a floating reservation keeps longer jobs off the node."""

    @property
    def slots_per_core(self) -> int:
        return max(1, self.hardware.cpu_count // self.core_count)


def parse_nodes(text: str) -> tuple[list[SlurmNode], str | None]:
    """Return the nodes in `text`, from `scontrol show nodes` or as JSON, and the version of Slurm if `text` has it."""
    if is_json_object(text):
        return parse_json_response(text, "nodes", _parse_node)
    blocks = split_blocks(text, "NodeName")
    if not blocks:
        raise ProviderError(f"the output is not a list of Slurm's nodes: {text[:60]!r}")
    return parse_records("node", blocks, lambda block: _parse_node(_convert_text_record(block))), None


def _convert_text_record(block: str) -> JsonRecord:
    record: JsonRecord = {}
    words = block.split()
    for index, word in enumerate(words):
        name, _, value = word.partition("=")
        key = _JSON_KEYS.get(name)
        if key and key not in record and value not in ("(null)", "N/A"):
            record[key] = value
            if name == "OS":
                record[key] = f"{value} {words[index + 1]}"
        elif name == "BootTime":
            # The rest is not needed, and includes free text such as the Reason.
            break
    record["state"] = ",".join(re.findall(r"\w+", str(record["state"]).replace("*", "+NOT_RESPONDING")))
    return record


@cache
def _parse_gpus(gres: str) -> tuple[int, tuple[str, ...]]:
    """Return the count and the models of the GPUs in `gres`, a list of generic resources."""
    matches = [(model, int(count)) for name, model, count, _ in _GENERIC_RESOURCE.findall(gres) if name == "gpu"]
    models = {model for model, _ in matches} - {"", "(null)"}
    return sum(count for _, count in matches), tuple(sorted(models))


@cache
def _count_used_gpus(gres: str, gres_used: str) -> int:
    """Return the number of GPUs that jobs use, as a whole or through shards or MPS."""
    gpu_count, _ = _parse_gpus(gres)
    used_count, _ = _parse_gpus(gres_used)
    for name, _, count, details in _GENERIC_RESOURCE.findall(gres_used):
        if name == "gpu" or not int(count):
            continue
        # For example shard:l4:5(4/4,1/4,0/4). Without these details, Slurm fills one GPU before the next.
        used_shares = re.findall(r"(\d+)/\d+", details)
        total_shares = sum(int(match[2]) for match in _GENERIC_RESOURCE.findall(gres) if match[0] == name)
        if used_shares:
            used_count += sum(map(bool, map(int, used_shares)))
        elif total_shares:
            used_count += math.ceil(int(count) * gpu_count / total_shares)
    return min(used_count, gpu_count)


def _parse_node(record: JsonRecord) -> SlurmNode:
    def get_number(key: str) -> int:
        return parse_json_number(record.get(key)) or 0

    states = {name.upper() for name in parse_json_list(record["state"]) + parse_json_list(record.get("state_flags"))}
    cpu_count = parse_json_number(record["cpus"])
    if not cpu_count:
        raise ValueError("the node has no CPUs")
    gres = record.get("gres") or ""
    gpu_count, gpu_models = _parse_gpus(gres)
    system, _, kernel_version = str(record.get("operating_system") or "").partition(" ")
    memory = get_number("real_memory") * MIB
    socket_count = get_number("sockets")
    hardware = Hardware(
        cpu_count,
        memory=memory,
        socket_count=socket_count or None,
        architecture=str(record.get("architecture") or ""),
        os_family=system,
        gpu_count=gpu_count,
        gpu_models=gpu_models,
    )
    core_count = socket_count * get_number("cores") or cpu_count
    slots = get_number("effective_cpus") or cpu_count - get_number("specialized_cores") * (cpu_count // core_count)
    allocated_slots = get_number("alloc_cpus")
    allocatable_memory = memory - get_number("specialized_memory") * MIB
    # With ExclusiveUser, a node belongs to the owner of its jobs.
    is_blocked = not states.isdisjoint(_BLOCKED_STATES) or record.get("owner")
    return SlurmNode(
        str(record["name"]),
        hardware,
        slots,
        free_slots=0 if is_blocked else slots - allocated_slots,
        is_up=states.isdisjoint(_UNAVAILABLE_STATES),
        used_gpu_count=_count_used_gpus(gres, record.get("gres_used") or ""),
        allocatable_memory=allocatable_memory,
        kernel_release=kernel_version.partition(" ")[0],
        host_name=str(record.get("hostname") or ""),
        partition_names=tuple(map(str, parse_json_list(record.get("partitions")))),
        core_count=core_count,
        allocated_slots=allocated_slots,
        free_memory=allocatable_memory - get_number("alloc_memory") * MIB,
        is_reserved="RESERVED" in states,
        is_future="FUTURE" in states,
    )
