"""Turn the resource limits and defaults of a queue into bounds on the job that ARC submits.

For `(count=8)(countpernode=4)(memory=1000)`, ARC requests `select=2:ncpus=4:mem=4000mb`. The server adds
`default_chunk` to each of the two chunks, sums them to `ncpus=8, mem=8000mb, nodect=2`, fills in the other resources
from `resources_default` and `resources_max`, and compares the result with the limits. A limit of 4 on `ngpus`, with
`default_chunk.ngpus = 2`, is therefore a limit of 2 on the chunks.
"""

import re

from .._batch.limits import NO_LIMITS, Limits
from .._batch.quantities import parse_size
from .pools import Selector
from .quotas import JOB_COUNT
from .records import NAME_KEY, TIME_RESOURCES, Record, get_boolean, is_amount, parse_amount, select_resources

_LIMIT_FIELDS = frozendict(
    walltime="wall_seconds", cput="total_cpu_seconds", ncpus="slots", procct="slots", nodect="nodes", mem="job_memory"
)
"""The resources that a job's description sets, and their fields in `Limits` without `min_` or `max_`."""
_MAX_FIELDS = frozendict(pcput="max_cpu_seconds", vmem="max_virtual_memory")
"""The resources that ARC does not request, but whose maximum is enforced while the job runs."""
_REQUIREMENT_FIELDS = frozendict(walltime="requires_time", cput="requires_cpu_time", mem="requires_memory")
"""ARC derives `walltime` from the CPU time if the job states only that."""
_SINGLE_SLOT_AMOUNTS = frozendict({JOB_COUNT: 1, "ncpus": 1, "procct": 1, "nodect": 1})


def _create_limits(field: str, value: int | None) -> Limits:
    return Limits._make(value if name == field else None for name in Limits._fields)


def _parse_amounts(values: dict[str, str]) -> dict[str, int]:
    """Return the numeric resources among `values`."""
    amounts = {}
    for resource, text in values.items():
        is_numeric = resource in _LIMIT_FIELDS or resource in TIME_RESOURCES or is_amount(text)
        if is_numeric and (amount := parse_amount(resource, text)) is not None:
            amounts[resource] = amount
    return amounts


class QueueResources:
    """The resource attributes of `queue`. For each resource, a value of the queue replaces that of `server`."""

    def __init__(self, queue: Record, server: Record, *, is_torque: bool, is_routing: bool) -> None:
        def merge_resources(attribute: str) -> dict[str, str]:
            return select_resources(server, attribute) | select_resources(queue, attribute)

        self._queue = queue
        self._is_torque = is_torque
        self._defaults = merge_resources("resources_default")
        self._chunk = merge_resources("default_chunk")
        for resource in "ncpus", "nchunk":
            self._chunk.pop(resource, None)
        self._chunk_amounts = _parse_amounts(self._chunk)
        is_transit = get_boolean(queue, "is_transit")
        maximums = select_resources(queue, "resources_max") if is_transit else merge_resources("resources_max")
        self.default_amounts = _parse_amounts(self._defaults)
        self.chunk_memory = self._chunk_amounts.get("mem")
        maximum_amounts = _parse_amounts(maximums)
        implied_amounts = {} if is_torque else maximum_amounts
        self.job_amounts = implied_amounts | self.default_amounts | self._chunk_amounts | dict(_SINGLE_SLOT_AMOUNTS)
        """What a single-slot job that states no other need is taken to request."""
        bounds = [self.convert_maximum(resource, amount) for resource, amount in maximum_amounts.items()]
        minimum_amounts = _parse_amounts(select_resources(queue, "resources_min"))
        bounds += [self._convert_minimum(resource, amount) for resource, amount in minimum_amounts.items()]
        bounds += [_create_limits(field, maximum_amounts.get(resource)) for resource, field in _MAX_FIELDS.items()]
        for resource, field in _REQUIREMENT_FIELDS.items():
            # OpenPBS refuses a job that gets a default outside the limits.
            amount = None if is_torque else self.job_amounts.get(resource)
            if amount is not None and resource not in self._chunk_amounts:
                is_valid = minimum_amounts.get(resource, amount) <= amount <= maximum_amounts.get(resource, amount)
                bounds.append(NO_LIMITS if is_valid else _create_limits(field, True))
        # Torque compares only the first number in a value such as 2:ppn=8.
        node_match = re.match(r"\d+", queue.get("resources_max.nodes", ""))
        if is_torque and node_match and not is_routing:
            bounds.append(Limits(max_nodes=int(node_match[0])))
        self.limits = None if None in bounds else NO_LIMITS.tighten(*filter(None, bounds))
        """None if the limits admit no job."""

    def convert_maximum(self, resource: str, limit: int) -> Limits | None:
        """Return the bounds on a job that may have at most `limit` of `resource`, or None if no job is within them."""
        if resource in _LIMIT_FIELDS:
            return _create_limits(f"max_{_LIMIT_FIELDS[resource]}", limit) if limit else None
        if chunk_amount := self._chunk_amounts.get(resource):
            return Limits(max_nodes=limit // chunk_amount) if limit >= chunk_amount else None
        # Torque does not compare a default with the maximum.
        is_checked = resource == JOB_COUNT or not self._is_torque
        return None if is_checked and self.job_amounts.get(resource, 0) > limit else NO_LIMITS

    def _convert_minimum(self, resource: str, limit: int) -> Limits | None:
        if resource in _LIMIT_FIELDS:
            return _create_limits(f"min_{_LIMIT_FIELDS[resource]}", limit)
        if chunk_amount := self._chunk_amounts.get(resource):
            return Limits(min_nodes=-(-limit // chunk_amount))
        # A minimum does not apply to a job that lacks the resource.
        return None if not self._is_torque and self.job_amounts.get(resource, limit) < limit else NO_LIMITS

    def create_selector(self, *, has_own_nodes: bool) -> Selector:
        """Return what selects the queue's vnodes. `has_own_nodes` tells whether any vnode names the queue."""
        properties = f"{self._defaults.get('neednodes', '')},{self._queue.get('features_required', '')}"
        default_memory = self.chunk_memory or parse_size(self._defaults.get("mem")) or 0
        return Selector(
            self._queue[NAME_KEY] if has_own_nodes else "",
            self._queue.get("partition", ""),
            frozenset(name for name in re.findall(r"[^:,]+", properties) if not name.isdigit() and "=" not in name),
            frozendict({name: text for name, text in self._chunk.items() if name not in self._chunk_amounts}),
            frozendict({name: amount for name, amount in self._chunk_amounts.items() if amount and name != "mem"}),
            # Torque does not report the memory that it has assigned.
            0 if self._is_torque else default_memory,
        )
