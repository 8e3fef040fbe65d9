"""Apply the limits of QOS and associations to the jobs of one submitter in one partition.

Slurm takes each limit from the first of these that sets it: the partition's QOS, the job's QOS, the user's association
and the accounts above it. A job's QOS with the flag OverPartQOS comes first. Unless a QOS sets it, a Grp limit applies
at every level of the accounts.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._batch.limits import NO_LIMITS, Limits
from .._batch.quantities import get_lowest_limit
from .accounting import BUDGETS, Accounting, AssociationRecord, LimitKey, Qos, Scope

_REPLACED_BY = frozendict(MaxJobs=("MaxJobsPU", "MaxJobsPA"), MaxSubmit=("MaxSubmitPU", "MaxSubmitPA"))
"""The limits of a QOS that take the place of an association's limit with another name."""
_CONCURRENT_TRES_LIMITS = ("GrpTRES", "MaxTRESPU", "MaxTRESPA")
_RUNNING_JOB_LIMITS = ("GrpJobs", "MaxJobs", "MaxJobsPU", "MaxJobsPA")
_SUBMITTED_JOB_LIMITS = ("GrpSubmit", "MaxSubmit", "MaxSubmitPU", "MaxSubmitPA")


class _Quota(NamedTuple):
    key: LimitKey
    limit: int
    usage: Mapping[str, int]
    user_scope: Scope | None = None
    """Set if the limit is on one user: the start of the scope in a QOS, or () for the user's association."""


class SlotSizes(NamedTuple):
    """What converts a limit on memory or on nodes to a number of slots."""

    slot_memory: int | None
    node_slots: int


class Allowance(NamedTuple):
    """What the limits leave to all users who have the same account, QOS and limits of their own."""

    limits: Limits = NO_LIMITS
    free_slots: int | None = None
    max_running_jobs: int | None = None
    max_user_running_jobs: int | None = None
    max_jobs: int | None = None
    is_full: bool = False
    can_run_jobs: bool = True
    """False if a limit is 0, or a budget of time is used up."""
    user_quotas: Sequence[_Quota] = ()


def _iter_quotas(
    accounting: Accounting, qos_chain: Sequence[Qos], record: AssociationRecord | None
) -> Iterator[_Quota]:
    qos_keys: set[LimitKey] = set()
    for qos in qos_chain:
        for key in qos.limits.keys() - qos_keys:
            qos_keys.add(key)
            name, _ = key
            scope: Scope = "qos", qos.name
            if name.endswith("PU"):
                yield _Quota(key, qos.limits[key], accounting.usage[()], user_scope=(*scope, "user"))
            elif not name.endswith("PA"):
                yield _Quota(key, qos.limits[key], accounting.usage[scope])
            elif record or "TRES" in name:
                yield _Quota(
                    key, qos.limits[key], accounting.usage[*scope, "account", record.account if record else ""]
                )
    if not record:
        return
    for level in record, *accounting.list_account_records(record.account):
        for key, limit in level.limits.items():
            name, resource = key
            is_replaced = any((qos_name, resource) in qos_keys for qos_name in _REPLACED_BY.get(name, [name]))
            if not is_replaced and (level is record or name.startswith("Grp")):
                is_per_user = level is record and name not in BUDGETS
                yield _Quota(key, limit, accounting.usage[level.scope], () if is_per_user else None)


def _convert_to_job_limits(quota: _Quota, is_safe: bool) -> Limits:
    """Return what `quota` means for the size of one job, when no other job runs."""
    (name, resource), limit, usage, _ = quota
    if name == "MaxWall":
        return Limits(max_wall_seconds=limit)
    if name == "GrpWall":
        return Limits(max_wall_seconds=max(0, limit - usage["GrpWall/"]) if is_safe else limit)
    if name in ("MaxTRESMins", "GrpTRESRunMins", "GrpTRESMins") and resource == "cpu":
        used_minutes = usage["GrpTRESMins/cpu"] if name == "GrpTRESMins" and is_safe else 0
        return Limits(max_total_wall_seconds=max(0, limit - used_minutes) * 60)
    if name == "MaxTRESPerNode":
        field = {"cpu": "max_node_slots", "mem": "max_node_memory"}.get(resource)
    elif name == "MinTRES":
        field = {"cpu": "min_slots", "mem": "min_job_memory", "node": "min_nodes"}.get(resource)
    elif name in ("MaxTRES", *_CONCURRENT_TRES_LIMITS):
        field = {"cpu": "max_slots", "mem": "max_job_memory", "node": "max_nodes"}.get(resource)
    else:
        field = None
    return Limits._make(limit if other_field == field else None for other_field in Limits._fields)


def _count_free_slots(quota: _Quota, usage: Mapping[str, int], sizes: SlotSizes) -> int | None:
    """Return how many more single-slot jobs may run under `quota`, or None for any number."""
    (name, resource), limit, _, _ = quota
    if name in _RUNNING_JOB_LIMITS:
        return max(0, limit - usage["jobs"])
    if name in _SUBMITTED_JOB_LIMITS:
        return max(0, limit - usage["submitted"])
    if name not in _CONCURRENT_TRES_LIMITS:
        return None
    remainder = max(0, limit - usage[resource])
    if resource == "cpu":
        return remainder
    if resource == "mem":
        return remainder // (sizes.slot_memory or 1)
    if resource == "node":
        return max(0, limit * sizes.node_slots - usage["cpu"])
    return None


def _is_exhausted(quota: _Quota) -> bool:
    (name, resource), limit, usage, _ = quota
    if name in BUDGETS:
        return usage[f"{name}/{resource}"] >= limit
    return limit == 0 and name != "MinTRES"


def _is_full(quota: _Quota, usage: Mapping[str, int]) -> bool:
    return quota.key[0] in _SUBMITTED_JOB_LIMITS and usage["submitted"] >= quota.limit


def compute_allowance(
    accounting: Accounting,
    qos_chain: Sequence[Qos],
    record: AssociationRecord | None,
    sizes: SlotSizes,
    *,
    is_safe: bool,
) -> Allowance:
    """Return the allowance of users like that of `record`.

    `qos_chain` is in order of precedence. If `is_safe`, a job must fit in what remains of a budget of time.
    """
    quotas = list(_iter_quotas(accounting, qos_chain, record))
    shared_quotas = [quota for quota in quotas if quota.user_scope is None]
    user_quotas = [quota for quota in quotas if quota.user_scope is not None]

    def get_lowest(selected_quotas: Sequence[_Quota], names: Sequence[str]) -> int | None:
        return get_lowest_limit(*(quota.limit for quota in selected_quotas if quota.key[0] in names))

    return Allowance(
        limits=NO_LIMITS.tighten(*(_convert_to_job_limits(quota, is_safe) for quota in quotas)),
        free_slots=get_lowest_limit(*(_count_free_slots(quota, quota.usage, sizes) for quota in shared_quotas)),
        max_running_jobs=get_lowest(shared_quotas, _RUNNING_JOB_LIMITS),
        max_user_running_jobs=get_lowest(user_quotas, _RUNNING_JOB_LIMITS),
        max_jobs=get_lowest(shared_quotas, _SUBMITTED_JOB_LIMITS),
        is_full=any(_is_full(quota, quota.usage) for quota in shared_quotas),
        can_run_jobs=not any(map(_is_exhausted, quotas)),
        user_quotas=user_quotas,
    )


def apply_user_quotas(
    accounting: Accounting, allowance: Allowance, record: AssociationRecord | None, sizes: SlotSizes
) -> tuple[int | None, bool]:
    """Return the free slots that its own limits leave to the user of `record`, and whether it may submit no more."""
    free_slots = None
    is_full = False
    for quota in allowance.user_quotas:
        usage = quota.usage
        if record:
            usage = accounting.usage[(*quota.user_scope, record.user) if quota.user_scope else record.scope]
        quota_slots = _count_free_slots(quota, usage, sizes)
        if quota_slots is not None and (free_slots is None or quota_slots < free_slots):
            free_slots = quota_slots
        is_full = is_full or _is_full(quota, usage)
    return free_slots, is_full
