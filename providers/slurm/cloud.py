"""Infer the cloud nodes that are powered down. Before 23.02, Slurm schedules jobs on them, but does not list them."""

from collections.abc import Iterable, Sequence

from .._batch.cluster import Hardware
from .nodes import SlurmNode
from .syntax import Fields, expand_hosts, parse_resources


def infer_hidden_nodes(partitions: Iterable[Fields], listed_nodes: Sequence[SlurmNode]) -> list[SlurmNode]:
    """Return the nodes that only `partitions` name. They get equal parts of what a partition's totals leave over."""
    nodes_by_name = {node.name: node for node in listed_nodes}
    hidden_nodes: dict[str, SlurmNode] = {}
    members = [(expand_hosts(partition.get("Nodes", "")), partition) for partition in partitions]
    # A small partition is more likely to have nodes of one size.
    for names, partition in sorted(members, key=lambda pair: len(pair[0])):
        new_names = [name for name in names if name not in nodes_by_name]
        known_hardware = [nodes_by_name[name].hardware for name in names if name in nodes_by_name]
        cpu_count = int(partition.get("TotalCPUs", 0)) - sum(hardware.cpu_count for hardware in known_hardware)
        memory = parse_resources(partition.get("TRES", "")).get("mem", 0)
        memory -= sum(hardware.memory or 0 for hardware in known_hardware)
        if new_names and cpu_count >= len(new_names):
            slots = cpu_count // len(new_names)
            hardware = Hardware(slots, max(0, memory) // len(new_names))
            for name in new_names:
                node = SlurmNode(name, hardware, slots, slots, True, core_count=slots, free_memory=hardware.memory or 0)
                node.allocatable_memory = hardware.memory
                nodes_by_name[name] = hidden_nodes[name] = node
        for name in hidden_nodes.keys() & names:
            hidden_nodes[name].partition_names += (partition["PartitionName"],)
    return list(hidden_nodes.values())
