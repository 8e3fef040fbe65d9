"""The limits on the sum of the jobs in a queue or on the server, overall and for each user, group or project.

Take `max_run_res.ncpus = [u:PBS_GENERIC=16],[u:alice=64]`. Alice's running jobs may have 64 slots in all, and those of
any other user 16. If hers use 60, her `Allowance` has the limit 64, which also bounds one job, and 4 remaining.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from .._batch.cluster import JobState, Principals
from .._batch.diagnostics import add_warning
from .jobs import JobList, parse_state_counts
from .records import NAME_KEY, TIME_RESOURCES, Record, is_amount, parse_amount

JOB_COUNT = ""
"""The resource of a limit on the number of jobs."""
_ALL_ENTITIES = "PBS_ALL"
_GENERIC_ENTITY = "PBS_GENERIC"
_LIMIT_ITEM = re.compile(r"""\[\s*([ougp])\s*:\s*["']?(.+?)["']?\s*=\s*([^\]\s]+)\s*\]""")


class Counted(Enum):
    """The jobs that count against a limit."""

    RUNNING = auto()
    QUEUED = auto()
    ALL = auto()


class EntityType(StrEnum):
    OVERALL = "o"
    USER = "u"
    GROUP = "g"
    PROJECT = "p"


_STATES = frozendict(
    {
        Counted.RUNNING: frozenset({JobState.RUNNING}),
        Counted.QUEUED: frozenset({JobState.WAITING, JobState.HELD}),
        Counted.ALL: frozenset(JobState),
    }
)
_LIMIT_ATTRIBUTES = frozendict(
    max_run=Counted.RUNNING,
    max_run_res=Counted.RUNNING,
    max_queued=Counted.ALL,
    max_queued_res=Counted.ALL,
    queued_jobs_threshold=Counted.QUEUED,
    queued_jobs_threshold_res=Counted.QUEUED,
)
_PLAIN_ATTRIBUTES = frozendict(
    max_running=(Counted.RUNNING, EntityType.OVERALL),
    max_user_run=(Counted.RUNNING, EntityType.USER),
    max_user_res=(Counted.RUNNING, EntityType.USER),
    max_group_run=(Counted.RUNNING, EntityType.GROUP),
    max_group_res=(Counted.RUNNING, EntityType.GROUP),
    max_queuable=(Counted.ALL, EntityType.OVERALL),
    max_user_queuable=(Counted.ALL, EntityType.USER),
    resources_available=(Counted.RUNNING, EntityType.OVERALL),
)
"""The attributes whose value is one amount, which applies to each entity of a type."""


class Allowance(NamedTuple):
    """A quota as it is for one submitter."""

    counted: Counted
    entity_type: EntityType
    resource: str
    limit: int
    remaining: int


@dataclass(slots=True)
class Quota:
    attribute: str
    counted: Counted
    entity_type: EntityType
    resource: str
    limits_by_name: dict[str, int] = field(default_factory=dict)
    usage_by_name: Counter[str] = field(default_factory=Counter)

    def get_allowance(self, name: str) -> Allowance | None:
        """Return what the entity `name` may use. Its own limit replaces the generic one, even if it is higher."""
        limit = self.limits_by_name.get(name, self.limits_by_name.get(_GENERIC_ENTITY))
        if limit is None:
            return None
        remaining = max(0, limit - self.usage_by_name[name])
        return Allowance(self.counted, self.entity_type, self.resource, limit, remaining)


def _iter_limit_items(record: Record, key: str) -> Iterator[tuple[Counted, EntityType, str, str]]:
    """Yield the counted jobs, the entity type, the entity and the amount of each limit in the attribute `key`."""
    attribute, _, resource = key.partition(".")
    text = record[key]
    if attribute in _LIMIT_ATTRIBUTES:
        if _LIMIT_ITEM.sub("", text).strip(", "):
            add_warning(f"ignored part of {key} of {record[NAME_KEY]}: {text!r:.60}; expected items like [u:NAME=5]")
        for entity_type, name, amount in _LIMIT_ITEM.findall(text):
            name = _GENERIC_ENTITY if name == _ALL_ENTITIES else name
            yield _LIMIT_ATTRIBUTES[attribute], EntityType(entity_type), name, amount
    elif attribute in _PLAIN_ATTRIBUTES:
        is_consumable = is_amount(text) and resource not in TIME_RESOURCES
        if attribute != "resources_available" or is_consumable:
            yield *_PLAIN_ATTRIBUTES[attribute], _GENERIC_ENTITY, text


def parse_quotas(record: Record) -> list[Quota]:
    """Return the quotas of the server or queue `record`, without their usage."""
    quotas: list[Quota] = []
    for key in record:
        attribute, _, resource = key.partition(".")
        quotas_by_type: dict[EntityType, Quota] = {}
        for counted, entity_type, name, text in _iter_limit_items(record, key):
            limit = parse_amount(resource, text)
            if limit is not None:
                quota = Quota(attribute, counted, entity_type, resource)
                quotas_by_type.setdefault(entity_type, quota).limits_by_name[name] = limit
        quotas += quotas_by_type.values()
    return quotas


def count_usage(quotas: list[Quota], record: Record, job_list: JobList, queue_name: str | None) -> None:
    """Fill in the usage of the `quotas` of `record`, which is the queue `queue_name` or, for None, the server."""
    if not quotas:
        return
    usage_counts = [item for item in job_list.usage_counts.items() if queue_name in (None, item[0].queue)]
    for quota in quotas:
        states = _STATES[quota.counted]
        resource = quota.resource
        index = job_list.resource_names.index(resource) if resource else None
        name_field = None if quota.entity_type is EntityType.OVERALL else quota.entity_type.name.lower()
        for usage, job_count in usage_counts:
            if usage.state in states:
                amount = 1 if index is None else parse_amount(resource, usage.resources[index]) or 0
                name = getattr(usage, name_field) if name_field else _ALL_ENTITIES
                quota.usage_by_name[name] += amount * job_count
        # The empty name stands for a submitter who has no jobs.
        del quota.usage_by_name[""]
        is_reported = quota.attribute == "resources_available" or job_list.has_hidden_jobs
        if quota.attribute == "max_queuable" and "state_count" in record:
            # This limit counts the queued tasks of an array as one job, as state_count does.
            counts_by_label = parse_state_counts(record)
            quota.usage_by_name[_ALL_ENTITIES] = counts_by_label.total() - counts_by_label["Complete"]
        elif is_reported and not name_field and quota.counted is not Counted.QUEUED:
            assigned_amount = parse_amount(resource, record.get(f"resources_assigned.{resource}")) or 0
            quota.usage_by_name[_ALL_ENTITIES] = max(quota.usage_by_name[_ALL_ENTITIES], assigned_amount)


def list_allowances(quotas: list[Quota], names: Mapping[EntityType, str]) -> tuple[Allowance, ...]:
    """Return the overall `quotas`, and those on the entity types in `names`, as they are for those names."""
    allowances = []
    for quota in quotas:
        name = _ALL_ENTITIES if quota.entity_type is EntityType.OVERALL else names.get(quota.entity_type)
        if name is not None and (allowance := quota.get_allowance(name)):
            allowances.append(allowance)
    return tuple(allowances)


def add_principals(principals: Principals, quotas: list[Quota]) -> None:
    """Add the entities that have a limit of their own in `quotas`, or that use part of a generic one."""
    names_by_type = {
        EntityType.USER: principals.users,
        EntityType.GROUP: principals.groups,
        EntityType.PROJECT: principals.accounts,
    }
    for quota in quotas:
        if quota.entity_type in names_by_type:
            names = {*quota.limits_by_name, *quota.usage_by_name}
            names_by_type[quota.entity_type].update(names - {_GENERIC_ENTITY})
