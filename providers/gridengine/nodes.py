"""Describe each host that has a queue instance as a node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from .._batch.cluster import Hardware, Node
from .._batch.quantities import parse_integer
from .._batch.records import parse_records
from .hosts import Host
from .instances import InstanceGroup, QueueInstance
from .resources import GPU_RESOURCES, SLOTS, Supply, parse_memory
from .usage import Allocation

_UNAVAILABLE_STATES = frozenset("cdDEou")
_OS_FAMILIES = frozendict(lx="linux", ulx="linux", sol="solaris", darwin="macosx", win="windows")
_HARDWARE_VALUES = ("num_proc", "m_socket", "mem_total", "swap_total")


def _find_supply(supplies: Iterable[Supply], resource_names: Sequence[str]) -> Supply | None:
    return next((item for item in supplies if item.resource.name in resource_names and item.is_per_host), None)


@cache
def _find_gpu_supply(groups: tuple[InstanceGroup, ...]) -> Supply | None:
    """Return the GPUs of the host that has `groups`. If only its queues define them, they are taken to share them."""
    queue_supplies = filter(None, (_find_supply(group.supplies, GPU_RESOURCES) for group in groups))
    host_supply = _find_supply(groups[0].host_type.supplies, GPU_RESOURCES)
    return host_supply or max(queue_supplies, key=lambda supply: supply.amount, default=None)


@cache
def _parse_hardware(value_texts: tuple[str | None, ...], architecture_text: str, gpu_count: int) -> Hardware:
    """`value_texts` are the `_HARDWARE_VALUES`."""
    cpu_text, socket_text, memory_text, swap_text = value_texts
    memory = parse_memory(memory_text)
    system, _, architecture = architecture_text.partition("-")
    return Hardware(
        parse_integer(cpu_text) or 0,
        memory=memory,
        virtual_memory=memory and memory + (parse_memory(swap_text) or 0),
        socket_count=parse_integer(socket_text) or None,
        architecture=architecture,
        os_family=_OS_FAMILIES.get(system.rstrip("0123456789"), system),
        gpu_count=gpu_count,
    )


def _build_node(host: Host, instances: Sequence[QueueInstance], gpu_count: int, used_gpu_count: int) -> Node:
    architecture_text = instances[0].architecture or host.values.get("arch_string", "")
    hardware = _parse_hardware(tuple(map(host.values.get, _HARDWARE_VALUES)), architecture_text, gpu_count)
    instance_slots = [instance.slots for instance in instances]
    used_slots = sum(instance.used_slots for instance in instances)
    slot_supply = _find_supply(host.host_type.supplies, [SLOTS])
    # Without slots in its complex_values, a host counts with its cores, unless one of its queues has more slots.
    host_slots = slot_supply.amount if slot_supply else max(*instance_slots, hardware.cpu_count)
    slots = max(int(min(sum(instance_slots), host_slots)), used_slots)
    instance_free_slots = sum(max(0, item.slots - item.used_slots) for item in instances if not item.states)
    return Node(
        instances[0].host_name,
        hardware if hardware.cpu_count else hardware._replace(cpu_count=slots),
        slots,
        free_slots=min(slots - used_slots, instance_free_slots),
        is_up=any(instance.states.isdisjoint(_UNAVAILABLE_STATES) for instance in instances),
        used_gpu_count=used_gpu_count,
    )


def build_nodes(
    groups: Iterable[InstanceGroup], hosts: Mapping[str, Host], allocations: Iterable[Allocation]
) -> dict[str, Node]:
    instances_by_host = defaultdict(list)
    groups_by_host = defaultdict(list)
    for group in groups:
        for instance in group.instances:
            instances_by_host[instance.host_name].append(instance)
            groups_by_host[instance.host_name].append(group)
    gpu_supplies = {name: _find_gpu_supply(tuple(host_groups)) for name, host_groups in groups_by_host.items()}
    used_gpu_counts: Counter[str] = Counter()
    for allocation in allocations:
        gpu_supply = gpu_supplies.get(allocation.host_name)
        if gpu_supply:
            used_gpu_counts[allocation.host_name] += int(allocation.get_consumption(gpu_supply.resource))

    def build_node(name: str) -> Node:
        gpu_supply = gpu_supplies[name]
        gpu_count = int(gpu_supply.amount) if gpu_supply else 0
        return _build_node(hosts[name], instances_by_host[name], gpu_count, used_gpu_counts[name])

    return {node.name: node for node in parse_records("host", instances_by_host, build_node)}
