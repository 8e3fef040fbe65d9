"""Read the extensions in which a share states its nodes and all its limits. docs/batch-systems.md defines them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from glueman.matching.units import convert_megabytes
from glueman.model.entity import Entity
from glueman.model.extensions import Extension
from glueman.model.values import is_placeholder

SHARE_ATTRIBUTES = (
    *("MinWallTime", "MaxWallTime", "MaxMultiSlotWallTime", "MinCPUTime", "MaxCPUTime", "MaxTotalCPUTime"),
    *("MaxSlotsPerJob", "MaxMainMemory"),
)
_NUMERIC_KEYS = frozenset(
    {
        *SHARE_ATTRIBUTES,
        *("MaxTotalWallTime", "MinTotalCPUTime", "MinSlotsPerJob", "MinNodesPerJob", "MaxNodesPerJob"),
        *("MinSlotsPerNode", "MaxSlotsPerNode", "MaxMemoryPerSlot", "MinMemoryPerJob", "MaxMemoryPerJob"),
        *("DefaultMemoryPerSlot", "DefaultMemoryPerNode", "DefaultSlotsPerNode", "DefaultMaxNodes"),
        *("Chunks", "MaxChunksPerNode", "Count"),
        # Only for Slurm
        *("MemoryPerSlot", "SlotStep", "ExclusiveSlots", "MinRequestedNodes", "MaxAllocatedMemoryPerNode"),
        *("DefaultTimeLimit", "AccountTimeLimit", "TracksMemory", "DenyOnLimit"),
        *("RequiresWallTime", "RequiresCPUTime", "RequiresTime", "RequiresMemory"),
    }
)
SHARED_PREFIXES = ("SharedSlots.", "SharedMemory.")
"""Of the limits that bound the sum over all node groups that have them, as in SharedSlots.1=16."""
_NODE_GROUP_KEY = "NodeGroup"
_TEXT_KEYS = ("Pool", "Environment")
_MAX_DIGITS = 20
_MAX_GROUPS = 1000
_MAX_GROUP_LENGTH = 1000
"""These two bound the time that one share of a remote site can take."""


class Limits(frozendict[str, int]):
    """Published numbers, by the name of their attribute or extension."""

    def get_amount[Default](self, name: str, default: Default) -> int | Default:
        """Return the value `name` in seconds, bytes or as a count."""
        if name not in self:
            return default
        return convert_megabytes(self[name]) if "Memory" in name else self[name]

    def describe(self, name: str) -> str:
        if "Memory" in name:
            return f"{name} is {self[name]} MB"
        return f"{name} is {self[name]} s" if name.endswith("Time") else f"{name} is {self[name]}"


class NodeGroup(NamedTuple):
    """Equal nodes."""

    node_count: int
    own_limits: Limits
    limits: Limits
    """Those of the nodes and of the share together."""
    pool: str
    environment_suffix: str
    """The end of the ID of the nodes' ExecutionEnvironment, or "" if they have none."""


class Capacity(NamedTuple):
    """Everything by which a batch system accepts or refuses the size of a job. An absent limit does not exist."""

    limits: Limits
    node_groups: tuple[NodeGroup, ...]
    placement: str
    """The name of the batch system whose own rules apply, or ""."""


def read_capacity(share: Entity) -> Capacity | None:
    """Return the capacity of `share`, or None if the share has no valid NodeGroup extensions."""
    return _parse_capacity(share.extensions, *map(share.values.get, SHARE_ATTRIBUTES))


@lru_cache(1024)
def _parse_capacity(extensions: tuple[Extension, ...], *attribute_values: tuple[int] | None) -> Capacity | None:
    group_texts = [extension.value for extension in extensions if extension.key == _NODE_GROUP_KEY]
    if not 0 < len(group_texts) <= _MAX_GROUPS or max(map(len, group_texts)) > _MAX_GROUP_LENGTH:
        return None
    attributes = [
        (name, str(values[0]))
        for name, values in zip(SHARE_ATTRIBUTES, attribute_values)
        if values and not is_placeholder(values[0])
    ]
    share_fields = attributes + [(extension.key, extension.value) for extension in extensions]
    try:
        limits = _parse_limits((key, text) for key, text in share_fields if key in _NUMERIC_KEYS)
        node_groups = [_parse_node_group(text, limits) for text in group_texts]
    except KeyError, ValueError:
        # An unknown word may be a limit, so the share no longer states all of them.
        return None
    placement = dict(share_fields).get("Placement", "")
    return Capacity(limits, tuple(group for group in node_groups if group.node_count), placement)


def _parse_node_group(text: str, share_limits: Limits) -> NodeGroup:
    fields = dict(word.split("=", 1) for word in text.split())
    own_fields = [(key, value) for key, value in fields.items() if key not in _TEXT_KEYS]
    own_limits = _parse_limits(own_fields)
    limits = _parse_limits(own_fields, share_limits)
    suffix = f":{fields['Environment']}" if "Environment" in fields else ""
    return NodeGroup(own_limits["Count"], own_limits, limits, fields.get("Pool", ""), suffix)


def _parse_limits(fields: Iterable[tuple[str, str]], base_limits: Mapping[str, int] = frozendict()) -> Limits:
    """Return `base_limits` with the numbers in `fields`. Of several for one key, the most restrictive counts."""
    numbers = dict(base_limits)
    for key, text in fields:
        if key not in _NUMERIC_KEYS and not key.startswith(SHARED_PREFIXES):
            raise ValueError(f"unknown limit {key}")
        if not text.isdecimal() or len(text) > _MAX_DIGITS:
            raise ValueError(f"{key} is not a number")
        select_bound = max if key.startswith(("Min", "Requires")) else min
        numbers[key] = select_bound(int(text), numbers.get(key, int(text)))
    return Limits(numbers)
