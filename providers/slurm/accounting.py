"""Read the associations and QOS of Slurm's accounting database, and count what jobs use of their limits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from .._batch.cluster import Association, JobState
from .._batch.commands import CommandRunner
from .._batch.quantities import MIB, parse_duration
from .._batch.records import parse_records
from .._batch.vos import iter_lineage
from .jobs import SlurmJob
from .syntax import parse_fields, parse_names, parse_resources, split_blocks

type LimitKey = tuple[str, str]
"""The name of a limit in sacctmgr, and its resource: cpu, mem, node, billing, or "" for a plain limit."""
type Scope = tuple[str, ...]
"""The jobs that count against a limit together, for example `("qos", "normal", "user", "alice")`."""

_COMMON_COLUMNS = (
    *("GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "GrpJobs", "GrpSubmit", "GrpWall"),
    *("MaxTRES", "MaxTRESPerNode", "MaxTRESMins", "MaxWall"),
)
_QOS_LIMITS = (
    *_COMMON_COLUMNS,
    *("MaxTRESPU", "MaxJobsPU", "MaxSubmitPU", "MaxTRESPA", "MaxJobsPA", "MaxSubmitPA", "MinTRES"),
)
_ASSOCIATION_LIMITS = (*_COMMON_COLUMNS, "MaxJobs", "MaxSubmit")
BUDGETS = ("GrpTRESMins", "GrpWall")
DEFAULT_QOS = "normal"


class Qos(NamedTuple):
    name: str
    flags: frozenset[str]
    limits: frozendict[LimitKey, int]


class AssociationRecord(NamedTuple):
    """An account, or a user in an account. sacctmgr includes the Max limits and QOS that it inherits."""

    account: str
    user: str
    partition: str
    parent_account: str
    default_qos: str
    """The QOS of a job that names none."""
    has_default_qos: bool
    """False if the association may not use `default_qos`."""
    limits: frozendict[LimitKey, int]

    @property
    def scope(self) -> Scope:
        return "association", self.account, self.user, self.partition


@lru_cache(4096)
def _parse_limits(names: tuple[str, ...], *values: str) -> frozendict[LimitKey, int]:
    """Return the limits that are set. Times are in seconds, and TRES minutes stay minutes."""
    limits: dict[LimitKey, int] = {}
    for name, value in zip(names, values, strict=True):
        if "TRES" in name:
            limits |= {(name, resource): amount for resource, amount in parse_resources(value).items()}
        elif value:
            limits[name, ""] = (parse_duration(value) or 0) if "Wall" in name else int(value)
    return frozendict(limits)


def _parse_qos(line: str) -> Qos:
    name, flags, *values = line.split("|")
    return Qos(name, frozenset(parse_names(flags)), _parse_limits(_QOS_LIMITS, *values))


def _parse_association(line: str) -> AssociationRecord:
    account, user, partition, parent_account, default_qos, qos_list, *values = line.split("|")
    qos_names = parse_names(qos_list)
    default_qos = default_qos or (qos_names[0] if len(qos_names) == 1 else DEFAULT_QOS)
    limits = _parse_limits(_ASSOCIATION_LIMITS, *values)
    return AssociationRecord(account, user, partition, parent_account, default_qos, default_qos in qos_names, limits)


def _run_sacctmgr(runner: CommandRunner, topic: str, description: str, *arguments: str) -> list[str]:
    command = ("sacctmgr", "--noheader", "--parsable2", "show", *arguments)
    return runner.run_optional(topic, *command, description=description).splitlines()


def _sum_usage(task_counts: Mapping[str, int]) -> dict[str, int]:
    """Return the usage of some jobs. `task_counts` counts them by their TRES, which are "" unless they run."""
    usage: dict[str, int] = defaultdict(int)
    for resources, task_count in task_counts.items():
        usage["submitted"] += task_count
        if resources:
            usage["jobs"] += task_count
            for name, amount in parse_resources(resources).items():
                usage[name] += amount * task_count
    return usage


class Accounting:
    """The content of the database for one cluster. It is empty if the cluster has none, or it cannot be read."""

    def __init__(self) -> None:
        self.qos_by_name: dict[str, Qos] = {}
        self.records: dict[tuple[str, str, str], AssociationRecord] = {}
        """By account, user and partition."""
        self.parent_accounts: dict[str, str] = {}
        self.default_accounts: dict[str, str] = {}
        self.usage: dict[Scope, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        """The running `jobs` and their TRES, the `submitted` jobs, and the used part of each limit in `BUDGETS`."""

    def read(self, runner: CommandRunner, cluster_name: str) -> None:
        qos_format = f"format=Name,Flags,{','.join(_QOS_LIMITS)}"
        qos_lines = _run_sacctmgr(runner, "qos", "the limits of each QOS", "qos", qos_format)
        self.qos_by_name = {qos.name: qos for qos in parse_records("QOS", qos_lines, _parse_qos)}

        columns = f"format=Account,User,Partition,ParentName,DefaultQOS,QOS,{','.join(_ASSOCIATION_LIMITS)}"
        description = "the accounts and their limits"
        lines = _run_sacctmgr(runner, "associations", description, "assoc", f"cluster={cluster_name}", columns)
        records = parse_records("association", lines, _parse_association)
        self.records = {(record.account, record.user, record.partition): record for record in records}
        self.parent_accounts = {record.account: record.parent_account for record in records if not record.user}

        columns = "format=User,DefaultAccount"
        lines = _run_sacctmgr(runner, "users", "the default accounts", "user", f"cluster={cluster_name}", columns)
        self.default_accounts = {user: account for user, _, account in (line.partition("|") for line in lines)}

        all_limits = {record.limits for record in records} | {qos.limits for qos in self.qos_by_name.values()}
        if any(name in BUDGETS for limits in all_limits for name, _ in limits):
            command = ("scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc,qos")
            self._add_budget_usage(runner.run_optional("usage", *command, description="the used time of accounts"))

    def _add_budget_usage(self, text: str) -> None:
        for block in split_blocks(text, "(?:ClusterName|QOS)"):
            if not re.search(r"GrpWall=\d|GrpTRESMins=\S*=\d", block):
                continue
            # A name is followed by its ID in parentheses, and a limit by its usage.
            fields = parse_fields(block)
            if block.startswith("QOS="):
                scope: Scope = "qos", fields["QOS"].partition("(")[0]
            else:
                scope = "association", fields["Account"], fields["UserName"].partition("(")[0], fields["Partition"]
            for resource, minutes in re.findall(r"(\w+)=\w+\((\d+)\)", fields["GrpTRESMins"]):
                self.usage[scope][f"GrpTRESMins/{resource}"] = int(minutes) * (MIB if resource == "mem" else 1)
            self.usage[scope]["GrpWall/"] = int(float(fields["GrpWall"].partition("(")[2].rstrip(")")) * 60)

    def list_associations(self) -> list[Association]:
        pairs = dict.fromkeys((account, user) for account, user, _ in self.records if user)
        return [
            Association(account, user, self.default_accounts.get(user, account) == account) for account, user in pairs
        ]

    def find_typical_record(self) -> AssociationRecord | None:
        """Return the association for an unknown submitter: the root account, with the most common default QOS."""
        root_record = self.records.get(("root", "", ""))
        qos_counts = Counter(record.default_qos for record in self.records.values() if record.user not in ("", "root"))
        if root_record and qos_counts:
            return root_record._replace(default_qos=qos_counts.most_common(1)[0][0], has_default_qos=True)
        return root_record

    def find_record(self, account: str, user: str, partition: str) -> AssociationRecord | None:
        """Return the association under which `user` would submit a job."""
        account = account or self.default_accounts.get(user, "")
        return self.records.get((account, user, partition)) or self.records.get((account, user, ""))

    def iter_lineage(self, account: str) -> Iterator[str]:
        return iter_lineage(account, self.parent_accounts)

    def list_account_records(self, account: str) -> list[AssociationRecord]:
        records = (self.records.get((name, "", "")) for name in self.iter_lineage(account))
        return [record for record in records if record]

    def count_usage(self, jobs: Iterable[SlurmJob], qos_by_partition: Mapping[str, str]) -> None:
        """Add `jobs` to `usage`. A job counts for its own QOS, and for that of its partition."""
        # The scopes are found once for all the jobs of one owner. Most partitions make no difference to them.
        relevant_partitions = {*qos_by_partition, *(partition for _, _, partition in self.records)}
        task_counts_by_owner: dict[tuple[str, str, str, str], dict[str, int]] = defaultdict(dict)
        for job in jobs:
            partition = job.queue.partition(",")[0]
            task_counts = task_counts_by_owner[
                job.account, job.user, partition if partition in relevant_partitions else "", job.qos
            ]
            resources = (job.resources or f"cpu={job.slots}") if job.state is JobState.RUNNING else ""
            task_counts[resources] = task_counts.get(resources, 0) + job.task_count
        for (account, user, partition, qos), task_counts in task_counts_by_owner.items():
            usage = _sum_usage(task_counts)
            record = self.find_record(account, user, partition)
            scopes = [item.scope for item in (record, *self.list_account_records(account)) if item]
            for name in {qos, qos_by_partition.get(partition, qos)}:
                scopes += [("qos", name), ("qos", name, "user", user), ("qos", name, "account", account)]
            for scope in scopes:
                scope_usage = self.usage[scope]
                for name, amount in usage.items():
                    scope_usage[name] += amount
