"""The resources that `qconf -sc` defines, the amounts that jobs request, and the supplies that limit them."""

import math
import operator
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from .._batch.diagnostics import add_warning
from .._batch.quantities import parse_duration, parse_size

type Value = float | str
type Requests = frozendict[str, Value]
"""A job's hard requests, by the name of the resource."""

SLOTS = "slots"
WALL_TIME_RESOURCES = ("h_rt", "s_rt")
CPU_TIME_RESOURCES = ("h_cpu", "s_cpu")
VIRTUAL_MEMORY_RESOURCES = ("h_vmem", "s_vmem")
RESIDENT_MEMORY_RESOURCES = ("h_rss", "s_rss")
_TIME_LIMITS = (*WALL_TIME_RESOURCES, *CPU_TIME_RESOURCES)
_SIZE_LIMITS = (
    *VIRTUAL_MEMORY_RESOURCES,
    *RESIDENT_MEMORY_RESOURCES,
    *("h_core", "s_core", "h_data", "s_data", "h_fsize", "s_fsize", "h_stack", "s_stack"),
)
QUEUE_LIMITS = (*_TIME_LIMITS, *_SIZE_LIMITS)
"""The resources that are also attributes of a queue."""
GPU_RESOURCES = ("gpu", "gpus", "ngpus")
NO_REQUESTS: Requests = frozendict()

_TEXT_TYPES = frozenset({"STRING", "CSTRING", "RESTRING", "HOST"})
_COMPARISONS = frozendict(
    {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
)


def parse_memory(text: str | None) -> int | None:
    """Parse a size in which k, m and g are powers of 1000, and K, M and G powers of 1024."""
    return parse_size(text, lowercase_base=1000)


def matches_expression(text: str, expression: str) -> bool:
    """Return whether `text` matches one of the patterns in `a|b*`. An expression with other operators always does."""
    if not set(expression).isdisjoint("&!()"):
        return True
    return any(fnmatchcase(text.lower(), pattern) for pattern in expression.lower().split("|"))


class Resource(NamedTuple):
    """One line of `qconf -sc`."""

    name: str
    value_type: str
    relation: str = "<="
    requestable: str = "YES"
    consumable: str = "NO"
    """YES is consumed by each slot, JOB by each job, and HOST by each job on each of its hosts."""
    default: float = 0
    """What a job that does not request a consumable consumes of it."""

    @property
    def is_consumable(self) -> bool:
        return self.consumable != "NO"

    def parse_value(self, text: str) -> Value:
        return text if self.value_type in _TEXT_TYPES else self.parse_amount(text)

    def parse_amount(self, text: str) -> float:
        """Return the number in `text`, which is infinite if `text` is INFINITY or invalid."""
        amount: float | None
        if self.value_type == "BOOL":
            amount = text.lower() == "true" or text.startswith("1")
        elif self.value_type == "TIME":
            amount = parse_duration(text)
        elif self.value_type == "DOUBLE":
            amount = _parse_float(text)
        else:
            amount = parse_memory(text.partition("(")[0])
        return math.inf if amount is None else amount

    def is_satisfied(self, request: Value, supply: Value) -> bool:
        if isinstance(request, str) or isinstance(supply, str):
            return self.relation not in ("==", "!=") or (
                matches_expression(str(supply), str(request)) == (self.relation == "==")
            )
        return bool(_COMPARISONS.get(self.relation, operator.le)(request, supply))


def _parse_float(text: str) -> float | None:
    try:
        amount = float(text)
    except ValueError:
        return parse_memory(text)
    return amount if math.isfinite(amount) else None


class Supply(NamedTuple):
    """The value that a queue, a host, a parallel environment or a quota gives to a resource."""

    resource: Resource
    value: Value
    counter: str = ""
    """The name under which the consumption of `value` is counted. Without it, `value` only bounds each request."""
    is_per_host: bool = True
    """False if all hosts share `value`."""
    is_per_user: bool = False
    is_quota: bool = False

    @property
    def amount(self) -> float:
        return math.inf if isinstance(self.value, str) else self.value


_BUILTIN_RESOURCES = (
    Resource(SLOTS, "INT", consumable="YES", default=1),
    *(Resource(name, "TIME") for name in _TIME_LIMITS),
    *(Resource(name, "MEMORY") for name in _SIZE_LIMITS),
    *(Resource(name, "INT", consumable="YES") for name in GPU_RESOURCES),
)
"""Assumed for the resources that `qconf -sc` does not list, or if it cannot be run."""


class Complexes:
    """The resources in the `output` of `qconf -sc`. A resource that is not among them is ignored."""

    def __init__(self, output: str) -> None:
        self.resources = {resource.name: resource for resource in _BUILTIN_RESOURCES}
        self._names_by_shortcut: dict[str, str] = {}
        for line in output.splitlines():
            if line.strip() and not line.startswith("#"):
                self._add_resource(line)
        self.forced_names = {name for name, resource in self.resources.items() if resource.requestable == "FORCED"}
        self.parse_requests = cache(self._parse_requests_uncached)

    def _add_resource(self, line: str) -> None:
        columns = line.split()
        if len(columns) < 7:
            add_warning(f"ignored the line {line!r:.60} of qconf -sc; expected at least 7 columns")
            return
        name, shortcut, value_type, relation, requestable, consumable, default_text = columns[:7]
        resource = Resource(name, value_type, relation, requestable, consumable)
        default = resource.parse_amount(default_text) if resource.is_consumable else 0
        self.resources[name] = resource._replace(default=default if default < math.inf else 0)
        self._names_by_shortcut[shortcut] = name

    def find_resource(self, name: str) -> Resource | None:
        return self.resources.get(name) or self.resources.get(self._names_by_shortcut.get(name, ""))

    def _parse_requests_uncached(self, assignments: Iterable[tuple[str, str]]) -> Requests:
        resources = [(self.find_resource(name), text) for name, text in assignments]
        return frozendict({resource.name: resource.parse_value(text) for resource, text in resources if resource})

    def build_supplies(
        self, values: Mapping[str, Value], counter: str = "", *, is_per_host: bool = True
    ) -> tuple[Supply, ...]:
        """Return a supply for each of `values`. Those of consumables get `counter`."""
        resources = [self.resources[name] for name in values]
        return tuple(
            Supply(resource, values[resource.name], counter if resource.is_consumable else "", is_per_host)
            for resource in resources
        )


def get_demand(resource: Resource, requests: Requests) -> float:
    """Return how much of the consumable `resource` a job with `requests` consumes."""
    demand = requests.get(resource.name, resource.default)
    return 0 if isinstance(demand, str) else demand
