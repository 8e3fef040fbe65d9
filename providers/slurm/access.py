"""Decide whom a partition admits, and with which limits."""

from dataclasses import replace
from typing import NamedTuple

from .._batch.cluster import ANYONE, Principals, Queue, Submitter
from .._batch.entities import convert_to_megabytes
from .._batch.quantities import get_lowest_limit
from .accounting import BUDGETS, DEFAULT_QOS, Accounting, AssociationRecord, Qos
from .quotas import Allowance, SlotSizes, apply_user_quotas, compute_allowance
from .syntax import Fields, expand_hosts, is_since_23_02, parse_names

_UNLIMITED_SECONDS = 365 * 86400
"""What Slurm counts for a job with no time limit."""
_LIMITS_LIFTED_BY_FLAG = frozendict(PartitionTimeLimit="max_wall_seconds", PartitionMaxNodes="max_nodes")


def _is_admitted(names: set[str], allowed_names: list[str], denied_names: list[str]) -> bool:
    """Apply a pair of lists. Slurm ignores `denied_names` if there are `allowed_names`."""
    return not names.isdisjoint(allowed_names) if allowed_names else names.isdisjoint(denied_names)


class _UserClass(NamedTuple):
    """The partition as it is for users who differ only in what their own jobs use."""

    allowance: Allowance
    queue: Queue
    queues_by_usage: dict[tuple[int | None, bool], Queue]


class PartitionAccess:
    """The rules of one partition. `queue` has the partition's own limits, and `host_name` is the submitting host."""

    def __init__(self, partition: Fields, queue: Queue, config: Fields, accounting: Accounting, host_name: str) -> None:
        self._queue = queue
        self._accounting = accounting
        self._slot_sizes = SlotSizes(queue.default_slot_memory, max((node.slots for node in queue.nodes), default=0))
        self._enforced = set(parse_names(config.get("AccountingStorageEnforce")))
        self._is_since_23_02 = is_since_23_02(config.get("SLURM_VERSION"))
        self._partition_qos = accounting.qos_by_name.get(partition.get("QoS", ""))
        self._allowed_groups = parse_names(partition.get("AllowGroups"))
        self._allowed_accounts = parse_names(partition.get("AllowAccounts"))
        self._denied_accounts = parse_names(partition.get("DenyAccounts"))
        # Since 23.02, the lists of accounts cover subaccounts, and apply only with enforced associations.
        if self._is_since_23_02 and "associations" not in self._enforced:
            self._allowed_accounts = self._denied_accounts = []
        self._allowed_qos = parse_names(partition.get("AllowQos"))
        self._denied_qos = parse_names(partition.get("DenyQos"))
        submit_hosts = expand_hosts(",".join(parse_names(partition.get("AllocNodes"))))
        is_remote = bool(host_name and submit_hosts) and {host_name, host_name.partition(".")[0]}.isdisjoint(
            submit_hosts
        )
        self._admits_nobody = is_remote or "YES" in (partition.get("RootOnly"), partition.get("ReqResv"))
        self._classes_by_key: dict[object, _UserClass | None] = {}

    def add_principals(self, principals: Principals) -> None:
        principals.accounts.update(self._allowed_accounts, self._denied_accounts)
        principals.groups.update(self._allowed_groups)

    def create_common_queue(self) -> Queue:
        """Return the queue with the limits of the partition's QOS, which hold for everyone."""
        return replace(self._apply_allowance(self._compute_allowance(None, None), frozenset()), restrict=self.restrict)

    def restrict(self, submitter: Submitter) -> Queue | None:
        record = self._accounting.find_record(submitter.account, submitter.user, self._queue.name)
        if submitter is ANYONE:
            record = self._accounting.find_typical_record()
        # This runs for each user of each VO, and most of them are alike.
        class_key: object = submitter.account, submitter.groups
        if record:
            has_own_budget = any(name in BUDGETS for name, _ in record.limits)
            class_key = (
                record.account,
                submitter.groups,
                record.default_qos,
                record.has_default_qos,
                record.limits,
                has_own_budget and record.user,
            )
        if class_key not in self._classes_by_key:
            self._classes_by_key[class_key] = self._create_user_class(submitter, record)
        user_class = self._classes_by_key[class_key]
        if not user_class:
            return None
        usage = apply_user_quotas(self._accounting, user_class.allowance, record, self._slot_sizes)
        if usage not in user_class.queues_by_usage:
            user_free_slots, is_full = usage
            is_full = is_full or bool(user_class.queue.is_full)
            user_class.queues_by_usage[usage] = replace(
                user_class.queue, user_free_slots=user_free_slots, is_full=is_full
            )
        return user_class.queues_by_usage[usage]

    def _create_user_class(self, submitter: Submitter, record: AssociationRecord | None) -> _UserClass | None:
        job_qos = self._accounting.qos_by_name.get(record.default_qos if record else DEFAULT_QOS)
        flags = job_qos.flags if job_qos else frozenset()
        if self._admits_nobody or "RequiresReservation" in flags or not self._is_listed(submitter, record):
            return None
        allowance = self._compute_allowance(record, job_qos)
        queue = self._apply_allowance(allowance, flags)
        # Only the MaxTRESMins of a QOS shortens the time of a job that states none.
        if record and ("MaxTRESMins", "cpu") in record.limits:
            qos_limits = [qos.limits for qos in (self._partition_qos, job_qos) if qos]
            if not any(("MaxTRESMins", "cpu") in limits for limits in qos_limits):
                seconds = queue.default_wall_seconds or allowance.limits.max_wall_seconds
                queue.extensions = {**queue.extensions, "DefaultTimeLimit": seconds or _UNLIMITED_SECONDS}
        return _UserClass(allowance, queue, {})

    def _is_listed(self, submitter: Submitter, record: AssociationRecord | None) -> bool:
        """Return whether the database and the partition's lists admit `submitter`, whose association is `record`."""
        accounting = self._accounting
        if record and "qos" in self._enforced and not record.has_default_qos:
            return False
        if not record and accounting.records and "associations" in self._enforced:
            return False
        account = record.account if record else submitter.account
        accounts = set(accounting.iter_lineage(account)) if self._is_since_23_02 else {account}
        qos_name = record.default_qos if record else DEFAULT_QOS
        return (
            _is_admitted(set(submitter.groups), self._allowed_groups, [])
            and _is_admitted(accounts, self._allowed_accounts, self._denied_accounts)
            and _is_admitted({qos_name}, self._allowed_qos, self._denied_qos)
        )

    def _compute_allowance(self, record: AssociationRecord | None, job_qos: Qos | None) -> Allowance:
        if "limits" not in self._enforced:
            return Allowance()
        qos_chain = [qos for qos in (self._partition_qos, job_qos) if qos]
        if job_qos and "OverPartQOS" in job_qos.flags:
            qos_chain.reverse()
        return compute_allowance(
            self._accounting, qos_chain, record, self._slot_sizes, is_safe="safe" in self._enforced
        )

    def _apply_allowance(self, allowance: Allowance, qos_flags: frozenset[str]) -> Queue:
        queue = self._queue
        is_denied_on_limit = "DenyOnLimit" in qos_flags | (self._partition_qos.flags if self._partition_qos else set())
        limits = allowance.limits
        if queue.extensions.get("TracksMemory") == 0 and not is_denied_on_limit:
            limits = limits._replace(max_node_memory=None, min_job_memory=None, max_job_memory=None)
        lifted_limits = {field: None for flag, field in _LIMITS_LIFTED_BY_FLAG.items() if flag in qos_flags}
        extensions = {
            **queue.extensions,
            "AccountTimeLimit": allowance.limits.max_wall_seconds,
            "MaxAllocatedMemoryPerNode": convert_to_megabytes(limits.max_node_memory),
        }
        if is_denied_on_limit:
            extensions["DenyOnLimit"] = 1
        if "PartitionMinNodes" in qos_flags:
            extensions["MinRequestedNodes"] = None
        return replace(
            queue,
            accepts_jobs=queue.accepts_jobs and allowance.can_run_jobs,
            starts_jobs=queue.starts_jobs and allowance.can_run_jobs,
            limits=queue.limits._replace(**lifted_limits).tighten(limits),
            extensions=extensions,
            free_slots=get_lowest_limit(queue.free_slots, allowance.free_slots),
            is_full=queue.is_full or allowance.is_full,
            max_jobs=allowance.max_jobs,
            max_running_jobs=allowance.max_running_jobs,
            max_user_running_jobs=allowance.max_user_running_jobs,
        )
