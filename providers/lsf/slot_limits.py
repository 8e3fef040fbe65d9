"""Express every limit on started slots or jobs as a Limit section of lsb.resources does.

For example, `UJOB_LIMIT = 8` in the queue `short` is `PER_USER = all`, `PER_QUEUE = short`, `SLOTS = 8`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Node
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.records import parse_records
from .hosts import Hosts
from .queues import QueueDefinition
from .tables import ALL, ALL_NAMES, NameList, parse_decimal, parse_name_list
from .users import DEFAULT_USER, UserGroups, UserRow

_SECTION = re.compile(r"(?ims)^\s*Begin +Limit\b(.*?)^\s*End +Limit")
_SETTING = re.compile(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*)")
_OPT_IN_CONSUMERS = ("APPS", "PER_APP", "LIC_PROJECTS", "PER_LIC_PROJECT")
"""These limits apply only to jobs with `bsub -app` or `-Lp`, which a CE does not use."""


class Resource(StrEnum):
    SLOTS = "SLOTS"
    JOBS = "JOBS"
    SLOTS_PER_PROCESSOR = "SLOTS_PER_PROCESSOR"


class Scope(NamedTuple):
    """The users, queues, projects or hosts to which a limit applies: to each of them if `is_each`, or to their sum."""

    names: NameList = ALL_NAMES
    is_each: bool = False


UNSCOPED = Scope()
_EACH = Scope(ALL_NAMES, is_each=True)


@dataclass(frozen=True, slots=True, eq=False)
class SlotLimit:
    """Instances are compared by identity, because they are cache keys."""

    resource: Resource
    value: float
    users: Scope = UNSCOPED
    queues: Scope = UNSCOPED
    projects: Scope = UNSCOPED
    hosts: Scope = UNSCOPED
    """Without host groups."""
    reported_usage: int | None = None
    """LSF's own counter, if it has one."""
    is_from_resources: bool = False

    def get_host_value(self, node: Node) -> int:
        """Return the value for `node` of a limit that applies to each host."""
        if self.resource is Resource.SLOTS_PER_PROCESSOR:
            return math.ceil(round(self.value * (node.hardware.cpu_count or 1), 6))
        return int(self.value)


def _is_single(names: NameList) -> bool:
    return len(names.included) == 1 and not any(name == ALL or name.endswith("/") for name in names.included)


@cache
def _compute_scope_key(limit: SlotLimit) -> object:
    """Return a value that is equal for those limits on one job that are equivalent."""
    scopes = limit.users, limit.queues, limit.projects
    keys = [True if scope.is_each or _is_single(scope.names) else scope for scope in scopes]
    return limit.resource, *keys, limit.hosts


def remove_overridden_limits(limits: list[SlotLimit]) -> list[SlotLimit]:
    """Return `limits`, which all apply to one job, without those that an equivalent one in lsb.resources replaces."""
    overriding_keys = {_compute_scope_key(limit) for limit in limits if limit.is_from_resources}
    if not overriding_keys:
        return limits
    return [limit for limit in limits if limit.is_from_resources or _compute_scope_key(limit) not in overriding_keys]


def _select_each(names: Iterable[str]) -> Scope:
    return Scope(NameList(frozenset(names)), is_each=True)


def list_queue_limits(definitions: Iterable[QueueDefinition]) -> Iterator[SlotLimit]:
    for definition in definitions:
        queues = _select_each([definition.queue.name])
        if definition.max_slots is not None:
            yield SlotLimit(Resource.SLOTS, definition.max_slots, queues=queues)
        if definition.max_user_slots is not None:
            yield SlotLimit(Resource.SLOTS, definition.max_user_slots, queues=queues, users=_EACH)
        if definition.max_host_slots is not None:
            yield SlotLimit(Resource.SLOTS, definition.max_host_slots, queues=queues, hosts=_EACH)
        if definition.slots_per_processor is not None:
            yield SlotLimit(Resource.SLOTS_PER_PROCESSOR, definition.slots_per_processor, queues=queues, hosts=_EACH)


def list_host_limits(hosts: Hosts) -> Iterator[SlotLimit]:
    names_by_value = defaultdict(list)
    for name, host in hosts.by_name.items():
        if host.max_user_slots is not None:
            names_by_value[host.max_user_slots].append(name)
    for value, names in names_by_value.items():
        host_scope = _EACH if len(names) == len(hosts.by_name) else _select_each(names)
        yield SlotLimit(Resource.SLOTS, value, users=_EACH, hosts=host_scope)


def list_user_limits(rows: Mapping[str, UserRow]) -> Iterator[SlotLimit]:
    # Users with an equal JL/P share one limit, because each limit on hosts is evaluated for every host.
    users_by_ratio = defaultdict(list)
    for name, row in rows.items():
        is_user = name != DEFAULT_USER and not name.endswith("/")
        users = Scope(NameList(frozenset({name})), is_each=is_user)
        if name == DEFAULT_USER:
            users = Scope(NameList(ALL_NAMES.included, frozenset(key for key in rows if key[-1] != "/")), is_each=True)
        if row.max_slots is not None:
            yield SlotLimit(Resource.SLOTS, row.max_slots, users=users, reported_usage=row.started_slots)
        if row.slots_per_processor is None:
            continue
        if is_user:
            users_by_ratio[row.slots_per_processor].append(name)
        else:
            yield SlotLimit(Resource.SLOTS_PER_PROCESSOR, row.slots_per_processor, users=users, hosts=_EACH)
    for ratio, names in users_by_ratio.items():
        yield SlotLimit(Resource.SLOTS_PER_PROCESSOR, ratio, users=_select_each(names), hosts=_EACH)


def _parse_limit_section(text: str, hosts: Hosts, user_groups: UserGroups) -> list[SlotLimit]:
    settings = {key.upper(): value.strip("() \t\r") for key, value in _SETTING.findall(text)}
    if not settings:
        raise ValueError("the Limit section has no line of the form KEY = VALUE")
    settings = {key: value for key, value in settings.items() if value not in ("", "-")}
    if not settings.keys().isdisjoint(_OPT_IN_CONSUMERS):
        return []

    def parse_scope(consumer: str, parse_names: Callable[[str], NameList] = parse_name_list) -> Scope:
        is_each = f"PER_{consumer}" in settings
        return Scope(parse_names(settings.get(f"PER_{consumer}" if is_each else f"{consumer}S", ALL)), is_each)

    def parse_hosts(names: str) -> NameList:
        host_names = hosts.expand_names(parse_name_list(names))
        return ALL_NAMES if len(host_names) == len(hosts.by_name) else NameList(host_names)

    users = parse_scope("USER", user_groups.parse_users)
    queues = parse_scope("QUEUE")
    projects = parse_scope("PROJECT")
    host_scope = parse_scope("HOST", parse_hosts)
    limits = []
    for resource in filter(settings.__contains__, Resource):
        value = settings[resource]
        # "!" is one slot for each CPU.
        if value == "!":
            resource = Resource.SLOTS_PER_PROCESSOR
            value = "1"
        if resource is Resource.SLOTS_PER_PROCESSOR and not host_scope.is_each:
            raise ValueError(f"the limit {settings.get('NAME', '')!r:.40} has {resource} without PER_HOST")
        number = parse_decimal(value)
        if number is not None:
            limits.append(SlotLimit(resource, number, users, queues, projects, host_scope, is_from_resources=True))
    return limits


def read_resource_limits(runner: CommandRunner, hosts: Hosts, user_groups: UserGroups) -> list[SlotLimit]:
    description = "the limits of lsb.resources"
    output = runner.run_optional("limits", "blimits", "-c", description=description, empty_message="No resource")
    sections = _SECTION.findall(output)
    try:
        limits = parse_records("Limit", sections, lambda text: _parse_limit_section(text, hosts, user_groups))
    except ProviderError as error:
        add_warning(f"cannot read {description}: {error}")
        return []
    return [*section_limits for section_limits in limits]
