"""Read the vnodes of PBS Professional or the nodes of Torque, and merge the vnodes of each host."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Hardware, Node
from .._batch.quantities import count_indexes, parse_integer
from .._batch.records import parse_records
from .records import NAME_KEY, Record, get_list, is_amount, parse_amount

_UNAVAILABLE_STATES = frozenset(
    {"down", "offline", "unknown", "state-unknown", "stale", "unresolvable", "maintenance", "initializing"}
)
_count_cpus = cache(count_indexes)


@dataclass(slots=True, eq=False)
class Vnode:
    """The unit on which PBS places jobs. A node of Torque is one vnode."""

    record: Record
    slots: int
    idle_slots: int
    """0 unless a job could start now."""
    is_up: bool
    is_exclusive: bool
    """Whether it runs only one job at a time."""

    def list_job_ids(self) -> set[str]:
        """Return the jobs that run here. PBS Professional prints `ID/CPU` or `ID`, and Torque `CPUS/ID`."""
        return {part for item in get_list(self.record, "jobs") for part in item.split("/") if "." in part}


class Host(NamedTuple):
    node: Node
    vnodes: list[Vnode]


def is_torque_node(record: Record) -> bool:
    return "np" in record


@cache
def _parse_state(text: str) -> tuple[bool, bool]:
    """Return whether a vnode in the states `text` is up, and whether the scheduler would start a job on it."""
    states = set(text.lower().replace(",", " ").split())
    return states.isdisjoint(_UNAVAILABLE_STATES), states == {"free"}


def _get_amount(record: Record, attribute: str, resource: str) -> int:
    text = record.get(f"{attribute}.{resource}", "")
    # A value such as @other refers to a resource that is counted in another vnode.
    return 0 if text.startswith("@") else parse_amount(resource, text) or 0


def sum_resource(vnodes: Iterable[Vnode], resource: str, attribute: str = "resources_available") -> int:
    return sum([_get_amount(vnode.record, attribute, resource) for vnode in vnodes])


def find_resource_owners(
    vnodes: Iterable[Vnode], resource: str, vnodes_by_name: Mapping[str, Vnode]
) -> Collection[Vnode]:
    """Return the vnodes in which the numeric `resource` of `vnodes` is counted."""
    owners = set()
    for vnode in vnodes:
        text = vnode.record.get(f"resources_available.{resource}", "")
        if text.startswith("@"):
            owners.add(vnodes_by_name.get(text[1:], vnode))
        elif is_amount(text):
            owners.add(vnode)
    return owners


def _parse_torque_host(record: Record, *, is_exclusive: bool) -> Host:
    status = dict(re.findall(r",(ncpus|physmem|totmem|uname)=([^,]*)", "," + record.get("status", "")))
    slots = int(record["np"])
    uname_fields = status.get("uname", "").split()
    hardware = Hardware(
        parse_integer(status.get("ncpus")) or slots,
        memory=parse_amount("mem", status.get("physmem")),
        virtual_memory=parse_amount("vmem", status.get("totmem")),
        socket_count=parse_integer(record.get("total_sockets")),
        architecture=uname_fields[-1] if uname_fields else "",
        os_family=uname_fields[0] if uname_fields else "",
        gpu_count=parse_integer(record.get("gpus")) or 0,
    )
    # For example 0-3,6/12.server,4/13.server
    used_slots = sum(_count_cpus(item.partition("/")[0]) for item in get_list(record, "jobs"))
    is_up, is_free = _parse_state(record["state"])
    is_free = is_free and record.get("power_state", "Running") == "Running" and not (is_exclusive and used_slots)
    used_gpu_count = len(re.findall(r"gpu_state=(?:Exclusive|Shared)", record.get("gpu_status", "")))
    node = Node(record[NAME_KEY], hardware, slots, slots - used_slots if is_free else 0, is_up, used_gpu_count)
    node.kernel_release = "".join(uname_fields[2:3])
    return Host(node, [Vnode(record, slots, node.free_slots, is_up, is_exclusive)])


def _parse_vnode(record: Record) -> Vnode:
    slots = _get_amount(record, "resources_available", "ncpus")
    used_slots = _get_amount(record, "resources_assigned", "ncpus")
    is_up, is_free = _parse_state(record["state"])
    # ARC requests neither shared nor exclusive placement, so a default is as binding as a forced value.
    is_exclusive = record.get("sharing", "").startswith(("force_excl", "default_excl"))
    is_free = is_free and not (is_exclusive and used_slots)
    return Vnode(record, slots, max(0, slots - used_slots) if is_free else 0, is_up, is_exclusive)


def is_exclusive_host(vnodes: Iterable[Vnode]) -> bool:
    """Return whether one job takes all `vnodes`, which are those of one host."""
    return any(vnode.record.get("sharing", "").endswith("exclhost") for vnode in vnodes)


def _merge_vnodes(name: str, records: Sequence[Record]) -> Host:
    vnodes = [_parse_vnode(record) for record in records]
    if is_exclusive_host(vnodes) and sum_resource(vnodes, "ncpus", "resources_assigned"):
        for vnode in vnodes:
            vnode.idle_slots = 0
    all_slots = sum(vnode.slots for vnode in vnodes)
    system = records[0].get("resources_available.arch", "")
    hardware = Hardware(
        # The pcpus of the natural vnode are those of the entire host.
        max(parse_integer(record.get("pcpus")) or 0 for record in records) or all_slots,
        memory=sum_resource(vnodes, "mem"),
        virtual_memory=sum_resource(vnodes, "vmem"),
        os_family="linux" if system.startswith("linux") else system,
        gpu_count=sum_resource(vnodes, "ngpus"),
    )
    online_slots = sum(vnode.slots for vnode in vnodes if vnode.is_up)
    idle_slots = sum(vnode.idle_slots for vnode in vnodes)
    used_gpu_count = sum_resource(vnodes, "ngpus", "resources_assigned")
    return Host(Node(name, hardware, online_slots or all_slots, idle_slots, online_slots > 0, used_gpu_count), vnodes)


def parse_hosts(records: Iterable[Record], *, has_exclusive_nodes: bool) -> list[Host]:
    """Group `records` by host. `has_exclusive_nodes` is Torque's `job_exclusive_on_use`."""
    records_by_host = defaultdict(list)
    for record in records:
        records_by_host[record.get("resources_available.host", record[NAME_KEY])].append(record)

    def parse_host(name: str) -> Host:
        host_records = records_by_host[name]
        if is_torque_node(host_records[0]):
            return _parse_torque_host(host_records[0], is_exclusive=has_exclusive_nodes)
        return _merge_vnodes(name, host_records)

    return parse_records("node", records_by_host, parse_host)
