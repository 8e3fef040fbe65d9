"""Group nodes into execution environments."""

import platform
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from .._values import MB, normalize_platform
from .cluster import Hardware, Node
from .diagnostics import add_warning
from .settings import ALL_NAMES, Setting, select_values

_MEMORY_TOLERANCE = 1.01
"""Firmware and kernels take slightly different amounts from nodes with the same memory modules."""


class Environment(NamedTuple):
    """The nodes that have equal hardware, and to which the same benchmarks and defaults apply."""

    label: str
    """Part of the ID. It does not depend on scores, or on the number of nodes."""
    hardware: Hardware
    """With the least memory of `nodes`."""
    scores: Mapping[str, str]
    defaults: Mapping[str, str]
    nodes: list[Node]


def merge_similar_sizes(sizes: Iterable[int]) -> dict[int, int]:
    """Map each of `sizes` to the least size of its group. The sizes in a group differ by at most 1%."""
    least_sizes = {}
    least_size = 0
    for size in sorted(set(sizes)):
        if size > least_size * _MEMORY_TOLERANCE:
            least_size = size
        least_sizes[size] = least_size
    return least_sizes


def _find_most_common(values: Iterable[str]) -> str:
    value_counts = Counter(filter(None, values))
    return value_counts.most_common(1)[0][0] if value_counts else ""


def _choose_fallback(attribute: str, defaults: Mapping[str, str], common_value: str, local_value: str) -> str:
    """Return the value of the required `attribute` for the nodes for which the batch system reports none.

    The order of preference is `defaults`, the `common_value` of the other nodes, and this machine's `local_value`.
    """
    value = defaults.get(attribute) or common_value
    if value:
        return value
    add_warning(f"assuming that the nodes have this machine's {attribute}, {local_value}; override it in node_defaults")
    return local_value


def _compute_label(hardware_counts: Counter[Hardware], patterns: tuple[str, ...]) -> str:
    # With the most common sizes, one more node with slightly less memory does not change the label.
    hardware = max(hardware_counts, key=lambda item: (hardware_counts[item], item.memory, item.virtual_memory or 0))
    checksum = zlib.crc32(ascii((*hardware, patterns)).encode())
    return f"{hardware.cpu_count}cpu-{checksum:08x}"


def _get_least_sizes(hardware_counts: Counter[Hardware]) -> Hardware:
    hardware = min(hardware_counts, key=lambda item: item.memory or 0)
    return hardware._replace(virtual_memory=min(item.virtual_memory or 0 for item in hardware_counts) or None)


def group_nodes(nodes: Sequence[Node], benchmarks: Sequence[Setting], defaults: Sequence[Setting]) -> list[Environment]:
    """Return the environments of `nodes`, sorted by label. `defaults` is the option `node_defaults`."""
    all_patterns = sorted({setting.pattern for setting in (*benchmarks, *defaults)} - {ALL_NAMES})
    common_architecture = _find_most_common(node.hardware.architecture for node in nodes)
    common_os_family = _find_most_common(node.hardware.os_family for node in nodes)

    @cache
    def select_defaults(patterns: tuple[str, ...]) -> dict[str, str]:
        return {key: value for key, pattern, value in defaults if pattern in (ALL_NAMES, *patterns)}

    @cache
    def choose_fallback(attribute: str, patterns: tuple[str, ...], common_value: str, local_value: str) -> str:
        return _choose_fallback(attribute, select_defaults(patterns), common_value, local_value)

    @cache
    def normalize_hardware(hardware: Hardware, patterns: tuple[str, ...]) -> Hardware:
        architecture = hardware.architecture or choose_fallback(
            "Platform", patterns, common_architecture, platform.machine()
        )
        os_family = hardware.os_family or choose_fallback("OSFamily", patterns, common_os_family, platform.system())
        return hardware._replace(
            memory=hardware.memory and hardware.memory // MB * MB,
            virtual_memory=hardware.virtual_memory and hardware.virtual_memory // MB * MB,
            architecture=normalize_platform(architecture),
            os_family=os_family.lower(),
        )

    nodes_by_type: dict[tuple[Hardware, tuple[str, ...]], list[Node]] = defaultdict(list)
    for node in nodes:
        patterns = tuple(pattern for pattern in all_patterns if fnmatchcase(node.name, pattern))
        if node.hardware.memory or "MainMemorySize" in select_defaults(patterns):
            nodes_by_type[normalize_hardware(node.hardware, patterns), patterns].append(node)
        else:
            add_warning("a node with an unknown memory size is counted in the totals, but in no execution environment")

    environments = []
    for patterns, similar_types in _group_similar_hardware(nodes_by_type):
        members = [*nodes_by_type[hardware, patterns] for hardware in similar_types]
        hardware_counts = Counter({hardware: len(nodes_by_type[hardware, patterns]) for hardware in similar_types})
        label = _compute_label(hardware_counts, patterns)
        scores = select_values(benchmarks, members[0].name)
        environments.append(
            Environment(label, _get_least_sizes(hardware_counts), scores, select_defaults(patterns), members)
        )
    return sorted(environments, key=lambda environment: environment.label)


def _group_similar_hardware(
    node_types: Iterable[tuple[Hardware, tuple[str, ...]]],
) -> list[tuple[tuple[str, ...], list[Hardware]]]:
    """Group the `node_types`, pairs of hardware and patterns, that differ only slightly and only in memory."""
    types_by_kind = defaultdict(list)
    for hardware, patterns in node_types:
        types_by_kind[hardware._replace(memory=None, virtual_memory=None), patterns].append(hardware)
    groups = []
    for (_, patterns), types in types_by_kind.items():
        least_memory = merge_similar_sizes(hardware.memory or 0 for hardware in types)
        least_virtual_memory = merge_similar_sizes(hardware.virtual_memory or 0 for hardware in types)
        types_by_size = defaultdict(list)
        for hardware in types:
            sizes = least_memory[hardware.memory or 0], least_virtual_memory[hardware.virtual_memory or 0]
            types_by_size[sizes].append(hardware)
        groups += [(patterns, similar_types) for similar_types in types_by_size.values()]
    return groups
