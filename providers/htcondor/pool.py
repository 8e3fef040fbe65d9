"""Build the cluster model of a pool."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._batch.cluster import ANYONE, Cluster, Job, JobState, Queue, Submitter
from .._batch.commands import CommandRunner
from .._batch.limits import Limits
from .._batch.quantities import MIB, get_lowest_limit
from .admission import Admission
from .ads import get_number
from .evaluation import can_be_true, remove_slot_variables, substitute_values
from .jobs import QUEUE_NAME, JobTable
from .negotiator import Negotiator
from .operators import NOW
from .principals import find_principals
from .requests import CPUS
from .schedd import Schedd
from .slots import SlotTable
from .submission import JOB_NAMES, get_submitter_values
from .syntax import Expression, Variable
from .waiting import find_unmatchable_jobs

_ACCOUNTING_NAMES = ("accountinggroup", "owner", "concurrencylimits")


def _find_usual_accounts(jobs: Sequence[Job]) -> dict[str, str]:
    """Return the most common accounting group of the jobs that have a proxy, by the VO of the proxy."""
    pair_counts = Counter((job.group, job.account) for job in jobs if job.group)
    return dict(pair for pair, _ in reversed(pair_counts.most_common()))


class _QueueBuilder:
    def __init__(
        self, slots: SlotTable, jobs: Sequence[Job], admission: Admission, schedd: Schedd, negotiator: Negotiator
    ) -> None:
        self._accounts_by_vo = _find_usual_accounts(jobs)
        self._has_slots = bool(slots.slots)
        self._admission = admission
        self._schedd = schedd
        self._negotiator = negotiator
        default_memory = schedd.submission.default_memory
        self.accounting_expressions = [
            remove_slot_variables(schedd.submission.job.evaluate_attribute(name)) for name in _ACCOUNTING_NAMES
        ]
        max_running_jobs = get_lowest_limit(schedd.max_running_jobs, schedd.max_jobs)
        self._template = Queue(
            QUEUE_NAME,
            slots.nodes,
            starts_jobs=schedd.has_negotiator and schedd.max_running_jobs != 0,
            limits=Limits(max_nodes=1),
            default_node_memory=default_memory and default_memory * MIB,
            # The queue has the jobs of all schedds, and these limits are for one.
            max_jobs=schedd.max_jobs if schedd.is_only_schedd else None,
            max_running_jobs=max_running_jobs if schedd.is_only_schedd else None,
            scheduling_policy="fairshare",
        )

    def build_queue(self) -> Queue:
        """Return the queue for a user whom no rule mentions or, if that user is denied, for all users together."""
        queue = self._restrict_queue(ANYONE) or self._build_restricted_queue({}, "", "", "")
        return replace(queue, nodes=self._template.nodes, restrict=self._restrict_queue)

    def _restrict_queue(self, submitter: Submitter) -> Queue | None:
        if not submitter.account:
            submitter = submitter._replace(account=self._accounts_by_vo.get(submitter.vo, ""))
        values = get_submitter_values(submitter)
        results = [substitute_values(expression, {**values, CPUS: 1}) for expression in self.accounting_expressions]
        accounting_group, owner, concurrency_limits = (result if isinstance(result, str) else "" for result in results)
        submitter_name = accounting_group or owner
        if (
            owner in self._schedd.disabled_users
            or not self._negotiator.has_quota(submitter_name)
            or not can_be_true(substitute_values(self._schedd.submission.schedd_condition, values))
        ):
            return None
        queue = self._build_restricted_queue(values, owner, submitter_name, concurrency_limits)
        # If all slots are down, nothing shows whom they would admit.
        return queue if queue.node_offers or not self._has_slots else None

    def _build_restricted_queue(
        self, values: Mapping[Variable, Expression], owner: str, submitter_name: str, concurrency_limits: str
    ) -> Queue:
        availability = self._admission.get_availability(values)
        owner_job_count = self._schedd.count_submittable_jobs(owner)
        free_slots = min(
            availability.count_free_slots(self._negotiator.count_group_slots(submitter_name)),
            self._schedd.startable_count,
            self._schedd.submittable_count,
            self._negotiator.count_concurrent_jobs(concurrency_limits),
        )
        submitter_slots = availability.count_free_slots(self._negotiator.count_submitter_slots(submitter_name))
        return replace(
            self._template,
            nodes=availability.nodes,
            node_offers=availability.offers,
            free_slots=max(0, int(free_slots)),
            user_free_slots=int(min(owner_job_count, submitter_slots)),
            is_full=not (owner_job_count and self._schedd.submittable_count),
        )


def _mark_held_jobs(runner: CommandRunner, jobs: JobTable, slots: SlotTable, negotiator: Negotiator) -> None:
    ready_entries = []
    for job, ad in jobs.entries:
        if job.state is not JobState.WAITING:
            continue
        if negotiator.is_blocking(ad) or (get_number(ad, "deferraltime") or 0) > NOW:
            job.state = JobState.HELD
        else:
            ready_entries.append((job, ad))
    if ready_entries:
        for job in find_unmatchable_jobs(runner, ready_entries, slots):
            job.state = JobState.HELD


def read_cluster(runner: CommandRunner) -> Cluster:
    slots = SlotTable(runner, JOB_NAMES)
    job_table = JobTable(runner)
    schedd = Schedd(runner, job_table)
    negotiator = Negotiator(runner, job_table.entries, sum(slot.cpu_count for slot in slots.slots))
    admission = Admission(runner, slots, schedd.submission, schedd.config)
    _mark_held_jobs(runner, job_table, slots, negotiator)
    jobs = job_table.list_jobs()
    builder = _QueueBuilder(slots, jobs, admission, schedd, negotiator)
    expressions = [*admission.list_expressions(), schedd.submission.schedd_condition]
    if schedd.submission.is_modified_by_site:
        # The site may derive the accounting group or the concurrency limits from the user.
        expressions += builder.accounting_expressions
    principals = find_principals(expressions, jobs, negotiator.group_names, list(negotiator.ceilings))
    principals.users.update(schedd.disabled_users, schedd.job_counts)
    queues = [builder.build_queue()]
    return Cluster("condor", "HTCondor", slots.find_version(), slots.nodes, queues, jobs, principals)
