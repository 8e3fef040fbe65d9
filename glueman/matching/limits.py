"""Check requested times, memory, disk space and counts against the limits of a share and the size of its nodes."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from glueman.matching.ranges import RangeSet
from glueman.matching.requirements import Check, Mismatch, Requirement, make_refusal, make_unjudged, make_unpublished
from glueman.matching.resources import ResourceRequest, ResourceType, get_max_amount, get_min_amount
from glueman.matching.topology import SHARE, NodeType
from glueman.matching.units import MIB, convert_megabytes, find_mebibyte_services, may_fit_as_mebibytes
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.model.values import is_placeholder
from glueman.snapshot.snapshot import Snapshot

_ENVIRONMENT_ATTRIBUTES = CLASSES["ExecutionEnvironment"].attributes
_ATTRIBUTES = frozendict({**CLASSES["ComputingManager"].attributes, **_ENVIRONMENT_ATTRIBUTES, **SHARE.attributes})
_UNIT_FACTORS: frozendict[str | None, int] = frozendict({"s": 1, "MB": 10**6, "GB": 10**9, "MHz": 10**6})
"""Convert the unit of an attribute to seconds, bytes or hertz. Any other attribute is a count."""


class _Limit(NamedTuple):
    """A requested amount, and the attributes that bound it."""

    amount: RangeSet
    max_attributes: tuple[str, ...]
    """The first of these that is published is the upper bound."""
    min_attribute: str | None = None
    message_suffix: str = ""
    is_certain: bool = True
    """False if exceeding the limit leaves the requirement unjudged, instead of refusing the share."""


class _RequestLimits(NamedTuple):
    """The limits that apply to one request, by the entity that publishes their attributes."""

    share: Sequence[_Limit] = ()
    node_type: Sequence[_Limit] = ()


class JobLayout(NamedTuple):
    """How a job is distributed over nodes when it gets the minimum number of slots that it accepts."""

    slot_count: float
    slots_per_node: float
    min_node_count: float
    max_node_count: float


def estimate_duration_seconds(requests: list[ResourceRequest]) -> float:
    """Return the wall time in `requests`, or the CPU time of one slot if they have no wall time."""
    layout = compute_layout(requests)
    return get_min_amount(requests, ResourceType.WALL_TIME) or max(
        get_min_amount(requests, ResourceType.SLOT_CPU_TIME),
        get_min_amount(requests, ResourceType.NODE_CPU_TIME) / layout.slots_per_node,
        get_min_amount(requests, ResourceType.TOTAL_CPU_TIME) / layout.slot_count,
    )


def build_amount_requirement(
    snapshot: Snapshot, request: ResourceRequest, all_requests: list[ResourceRequest]
) -> Requirement:
    """Return the requirement for `request`, whose value is a `RangeSet`.

    `all_requests` is the alternative that contains `request`. Its slot and node counts scale the amount.
    """
    limits = _select_limits(request.resource_type, request.value, compute_layout(all_requests))
    is_memory = any("Memory" in name for name in _list_attribute_names(limits.share))
    mebibyte_services = find_mebibyte_services(snapshot) if is_memory else frozenset()
    return Requirement(
        request.label,
        check_share=_build_share_check(limits.share, mebibyte_services) if limits.share else None,
        check_node_type=_build_node_type_check(limits.node_type, mebibyte_services) if limits.node_type else None,
        resource_type=request.resource_type,
    )


def compute_layout(requests: list[ResourceRequest]) -> JobLayout:
    slot_count = max(get_min_amount(requests, ResourceType.SLOT_COUNT), 1)
    slots_per_node = min(max(get_min_amount(requests, ResourceType.SLOTS_PER_NODE), 1), slot_count)
    min_node_count = max(get_min_amount(requests, ResourceType.NODE_COUNT), 1)
    max_node_count = get_max_amount(requests, ResourceType.NODE_COUNT)
    if max_node_count == math.inf:
        max_node_count = math.ceil(slot_count / slots_per_node)
    # Every node has at least one slot.
    max_node_count = min(max_node_count, get_max_amount(requests, ResourceType.SLOT_COUNT))
    return JobLayout(slot_count, slots_per_node, min_node_count, max(max_node_count, min_node_count))


def _select_limits(resource_type: ResourceType, amount: RangeSet, layout: JobLayout) -> _RequestLimits:
    """Return the limits that apply to `amount` of `resource_type`, for a job with `layout`."""
    slot_count, slots_per_node, min_node_count, max_node_count = layout

    def select_attributes(single_slot_name: str, multi_slot_name: str) -> tuple[str, ...]:
        return (multi_slot_name, single_slot_name) if slot_count > 1 else (single_slot_name,)

    match resource_type:
        case ResourceType.WALL_TIME:
            max_attributes = select_attributes("MaxWallTime", "MaxMultiSlotWallTime")
            return _RequestLimits(share=[_Limit(amount, max_attributes, "MinWallTime")])
        case ResourceType.SLOT_CPU_TIME | ResourceType.NODE_CPU_TIME | ResourceType.TOTAL_CPU_TIME:
            slot_time, total_time = get_cpu_times(resource_type, amount, layout)
            suffix = f" for each of {slot_count:.15g} slots" if slot_count > 1 else ""
            slot_limit = _Limit(slot_time, ("MaxCPUTime",), "MinCPUTime", message_suffix=suffix)
            # One slot cannot use more CPU time than wall time.
            wall_limit = _Limit(slot_time, select_attributes("MaxWallTime", "MaxMultiSlotWallTime"), None, suffix)
            return _RequestLimits(share=[slot_limit, _Limit(total_time, ("MaxTotalCPUTime",)), wall_limit])
        case ResourceType.SLOT_MEMORY:
            return _build_memory_limits(amount, "MaxMainMemory", "MainMemorySize", slots_per_node, slot_count)
        case ResourceType.NODE_MEMORY:
            return _build_memory_limits(amount, "MaxMainMemory", "MainMemorySize", 1, min_node_count)
        case ResourceType.TOTAL_MEMORY:
            return _build_total_memory_limits(amount, "MaxMainMemory", "MainMemorySize", max_node_count)
        case ResourceType.NODE_VIRTUAL_MEMORY:
            return _build_memory_limits(amount, "MaxVirtualMemory", "VirtualMemorySize", 1, min_node_count)
        case ResourceType.TOTAL_VIRTUAL_MEMORY:
            return _build_total_memory_limits(amount, "MaxVirtualMemory", "VirtualMemorySize", max_node_count)
        case ResourceType.DISK:
            return _RequestLimits(
                share=[_Limit(amount, ("MaxDiskSpace",))],
                node_type=[_Limit(amount, select_attributes("WorkingAreaFree", "WorkingAreaMultiSlotFree"))],
            )
        case ResourceType.LIFETIME:
            max_attributes = select_attributes("WorkingAreaLifeTime", "WorkingAreaMultiSlotLifeTime")
            return _RequestLimits(node_type=[_Limit(amount, max_attributes)])
        case ResourceType.SLOT_COUNT:
            return _RequestLimits(
                share=[_Limit(amount, ("MaxSlotsPerJob",))],
                node_type=[_Limit(amount, ("TotalSlots", "TotalLogicalCPUs"))],
            )
        case ResourceType.SLOTS_PER_NODE:
            return _RequestLimits(node_type=[_Limit(amount, ("LogicalCPUs",))])
        case ResourceType.NODE_COUNT:
            return _RequestLimits(node_type=[_Limit(amount, ("TotalInstances",))])
        case ResourceType.CPU_SPEED:
            return _RequestLimits(node_type=[_Limit(amount, ("CPUClockSpeed",), "CPUClockSpeed")])
    raise AssertionError(f"{resource_type} is not an amount")


def get_cpu_times(resource_type: ResourceType, amount: RangeSet, layout: JobLayout) -> tuple[RangeSet, RangeSet]:
    """Return the CPU time of one slot and of all slots, for a job with `layout` that requests `amount`."""
    if resource_type is ResourceType.SLOT_CPU_TIME:
        return amount, amount.multiply_by(layout.slot_count)
    if resource_type is ResourceType.NODE_CPU_TIME:
        return amount.divide_by(layout.slots_per_node), amount.multiply_by(layout.slot_count / layout.slots_per_node)
    return amount.divide_by(layout.slot_count), amount


def _build_memory_limits(
    amount: RangeSet, share_attribute: str, node_attribute: str, node_factor: float, job_factor: float
) -> _RequestLimits:
    """Return the limits for a job that uses `amount` times `node_factor` per node, and times `job_factor` in total."""
    node_amount = amount.multiply_by(node_factor)
    suffix = f" for {node_factor:.15g} slots on a node" if node_factor > 1 else ""
    # GLUE defines the share's limit per job, but schedulers such as Slurm apply it per node.
    job_limit = _Limit(
        amount.multiply_by(job_factor),
        (share_attribute,),
        message_suffix=", too little unless the limit is per node",
        is_certain=False,
    )
    return _RequestLimits(
        share=[_Limit(node_amount, (share_attribute,), message_suffix=suffix), job_limit],
        node_type=[_Limit(node_amount, (node_attribute,), message_suffix=suffix)],
    )


def _build_total_memory_limits(
    amount: RangeSet, share_attribute: str, node_attribute: str, node_count: float
) -> _RequestLimits:
    """Return the limits for a job that divides `amount` evenly among `node_count` nodes."""
    suffix = f" on each of {node_count:.15g} nodes" if node_count > 1 else ""
    return _RequestLimits(
        share=[_Limit(amount, (share_attribute,))],
        node_type=[_Limit(amount.divide_by(node_count), (node_attribute,), message_suffix=suffix)],
    )


def _build_share_check(limits: Sequence[_Limit], mebibyte_services: frozenset[str]) -> Check[Entity]:
    names = _list_attribute_names(limits)
    check_values = _build_cached_check(limits, names)
    # This runs for every share. With `map`, a cache hit runs no further Python code.
    if not mebibyte_services:
        return lambda share: check_values(False, *map(share.values.get, names))
    service_links = {(service_id,) for service_id in mebibyte_services}
    return lambda share: check_values(share.values.get("ServiceID") in service_links, *map(share.values.get, names))


def _build_node_type_check(limits: Sequence[_Limit], mebibyte_services: frozenset[str]) -> Check[NodeType]:
    names = _list_attribute_names(limits)
    check_values = _build_cached_check(limits, names)
    # The attributes of one request belong either all to the environment or all to the manager.
    is_environment_limit = names[0] in _ENVIRONMENT_ATTRIBUTES

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        entity = node_type.environment if is_environment_limit else node_type.manager
        values = entity.values if entity else {}
        service_ids = node_type.manager.values.get("ServiceID", ()) if node_type.manager else ()
        return check_values(not mebibyte_services.isdisjoint(service_ids), *map(values.get, names))

    return check_node_type


def _list_attribute_names(limits: Sequence[_Limit]) -> list[str]:
    """Return the distinct names of the attributes that `limits` read."""
    names = [*(*limit.max_attributes, limit.min_attribute) for limit in limits]
    return [name for name in dict.fromkeys(names) if name]


def _build_cached_check(limits: Sequence[_Limit], names: list[str]) -> Callable[..., Mismatch | None]:
    """Return a function that checks `limits`.

    It takes whether memory is in MiB, and one tuple of values, or None, for each attribute in `names`. Results are
    cached because a grid has many shares but few distinct limits.
    """

    @cache
    def check_values(is_in_mebibytes: bool, *value_tuples: tuple[Any, ...] | None) -> Mismatch | None:
        published = {
            name: values[0] for name, values in zip(names, value_tuples) if values and not is_placeholder(values[0])
        }
        return _check_limits(limits, published, is_in_mebibytes)

    return check_values


def _check_limits(limits: Sequence[_Limit], published: dict[str, int], is_in_mebibytes: bool) -> Mismatch | None:
    """Check `limits` against the `published` attribute values. Without any upper bound, the result is unjudged."""

    def convert_to_base_unit(name: str, amount: RangeSet) -> float:
        if "Memory" in name and is_in_mebibytes:
            return published[name] * MIB
        if "Memory" in name and amount.minimum % MIB == 0:
            return convert_megabytes(published[name])
        return published[name] * _UNIT_FACTORS.get(_ATTRIBUTES[name].unit, 1)

    has_upper_bound = False
    doubt = None
    for limit in limits:
        amount = limit.amount
        min_name = limit.min_attribute
        max_name = next((name for name in limit.max_attributes if name in published), None)
        lower_bound = convert_to_base_unit(min_name, amount) if min_name and min_name in published else 0
        upper_bound = convert_to_base_unit(max_name, amount) if max_name else math.inf
        if not amount.overlaps_interval(lower_bound, upper_bound):
            name = max_name if max_name and (amount.minimum > upper_bound or not lower_bound) else str(min_name)
            message = _format_attribute(name, published[name]) + limit.message_suffix
            if not limit.is_certain:
                return doubt or make_unjudged(message)
            if not ("Memory" in name and may_fit_as_mebibytes(amount.minimum, published[name])):
                return make_refusal(message)
            doubt = make_unjudged(f"{message}, too little unless the site means MiB")
        if max_name:
            has_upper_bound = True
    if doubt:
        return doubt
    if has_upper_bound:
        return None
    return make_unpublished(*dict.fromkeys(name for limit in limits for name in limit.max_attributes))


def _format_attribute(name: str, value: int) -> str:
    unit = _ATTRIBUTES[name].unit
    return f"{name} is {value} {unit}" if unit in _UNIT_FACTORS else f"{name} is {value}"
