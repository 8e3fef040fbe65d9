"""Assign each waiting job to a queue that can run it, and find the jobs that wait for more than free resources."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from .._batch.cluster import Job, JobState
from .._batch.quantities import count_indexes, get_lowest_limit
from .access import Owner
from .instances import InstanceGroup
from .jobs import JobRequest, WaitingJob, get_job_number
from .resources import Requests, Supply, matches_expression
from .scheduler import SINGLE_HOST_RULE, Scheduler
from .usage import Candidate, SlotCounter, Usage

_HOST_NAME_RESOURCE = "hostname"


class _QuotaDemand(NamedTuple):
    """What a job needs of the quotas that hosts share. It is equal for many jobs whose other requests differ."""

    quotas: frozenset[tuple[Supply, ...]]
    """Those of each candidate. A quota on each host, like the host's slots, is a resource for which jobs wait."""
    slots: int
    resources: Requests


@dataclass
class _Assignment:
    """Where a job with `request` could run if the cluster were empty."""

    queue_name: str
    parallel_environment: str
    candidates: list[Candidate]
    request: JobRequest

    @cached_property
    def quota_demand(self) -> _QuotaDemand:
        quotas = frozenset(
            tuple([supply for supply in supplies if supply.is_quota and not supply.is_per_host])
            for _, supplies in self.candidates
        )
        names = {supply.resource.name for supplies in quotas for supply in supplies}
        resources = {name: value for name, value in self.request.resources.items() if name in names}
        return _QuotaDemand(quotas, self.request.slots, frozendict(resources))


def _satisfies_requests(group: InstanceGroup, supplies: Sequence[Supply], requests: Requests) -> bool:
    """Return whether `group` has every resource in `requests`, and they include all its forced resources."""
    missing_names = requests.keys() - group.host_type.load_names - {_HOST_NAME_RESOURCE}
    for supply in supplies:
        resource = supply.resource
        missing_names.discard(resource.name)
        if resource.name not in requests:
            if resource.requestable == "FORCED":
                return False
        elif not resource.is_satisfied(requests[resource.name], supply.value):
            return False
    return not missing_names


def _combine_queues(assignments: Iterable[_Assignment]) -> list[_Assignment]:
    """Return one assignment for each parallel environment. It has the name of the first of its queues."""
    combined_assignments: dict[str, _Assignment] = {}
    for assignment in assignments:
        environment = assignment.parallel_environment
        combined_assignments.setdefault(environment, replace(assignment, candidates=[]))
        combined_assignments[environment].candidates += assignment.candidates
    return list(combined_assignments.values())


def _split_tasks(text: str, count: int) -> tuple[str, str]:
    """Split a list of ranges such as `1,4-10:2` after its first `count` indexes, which must not be all."""
    items = text.split(",")
    index = 0
    while count >= count_indexes(items[index]):
        count -= count_indexes(items[index])
        index += 1
    if not count:
        return ",".join(items[:index]), ",".join(items[index:])
    first_text, _, remainder = items[index].partition("-")
    last_text, _, step_text = remainder.partition(":")
    step = int(step_text or 1)
    boundary = int(first_text) + count * step
    head = [*items[:index], f"{first_text}-{boundary - step}:{step}"]
    return ",".join(head), ",".join([f"{boundary}-{last_text}:{step}", *items[index + 1 :]])


class WaitingJobResolver:
    def __init__(
        self, scheduler: Scheduler, usage: Usage, started_jobs: Sequence[Job], task_concurrencies: Mapping[str, int]
    ) -> None:
        self._scheduler = scheduler
        self._usage = usage
        self._task_concurrencies = task_concurrencies
        configuration = scheduler.configuration
        self._max_array_tasks = configuration.get_limit("max_aj_instances")
        max_user_jobs = configuration.get_limit("maxujobs") or math.inf
        job_counts = Counter(job.user for job in started_jobs)
        self._users_at_limit = {user for user, count in job_counts.items() if count >= max_user_jobs}
        self._task_counts = Counter(get_job_number(job) for job in started_jobs if "." in job.id)
        self._expand_hosts = cache(configuration.expand_hosts)
        self._match_queues = cache(self._match_queues_uncached)
        self._assign = cache(self._assign_uncached)
        self._has_unknown_lists = cache(scheduler.access_control.has_unknown_lists)
        self._is_within_quotas = cache(self._is_within_quotas_uncached)

    def iter_jobs(self, waiting_jobs: Iterable[WaitingJob]) -> Iterator[Job]:
        """Yield the jobs with their queues. An array of which only some tasks may start is yielded in two parts."""
        for job, request in waiting_jobs:
            job.queue, is_ready = self._select_queue(job.user, job.account, request)
            if not is_ready:
                job.state = JobState.HELD
            if job.state is JobState.WAITING and "." in job.id:
                yield from self._limit_concurrency(job)
            else:
                yield job

    def _limit_concurrency(self, job: Job) -> list[Job]:
        job_number, _, tasks = job.id.partition(".")
        max_tasks = get_lowest_limit(self._task_concurrencies.get(job_number) or None, self._max_array_tasks)
        ready_count = job.task_count if max_tasks is None else max_tasks - self._task_counts[job_number]
        self._task_counts[job_number] += job.task_count
        if ready_count >= job.task_count:
            return [job]
        held_job = replace(job, state=JobState.HELD)
        if ready_count <= 0:
            return [held_job]
        ready_tasks, held_tasks = _split_tasks(tasks, ready_count)
        return [
            replace(job, id=f"{job_number}.{ready_tasks}", task_count=ready_count),
            replace(held_job, id=f"{job_number}.{held_tasks}", task_count=job.task_count - ready_count),
        ]

    def _select_queue(self, user: str, project: str, request: JobRequest) -> tuple[str, bool]:
        """Return the queue in which a job is counted, and whether the job waits only for free resources."""
        owner = self._scheduler.access_control.find_job_owner(user, project)
        if self._has_unknown_lists(user) and not self._assign(owner, request, in_service_only=True):
            owner = owner._replace(is_exempt=True)
        assignments = self._assign(owner, request, in_service_only=True)
        for assignment in assignments:
            if self._is_within_quotas(assignment.quota_demand, user):
                return assignment.queue_name, user not in self._users_at_limit
        assignments = assignments or self._assign(owner, request, in_service_only=False)
        if assignments:
            return assignments[0].queue_name, False
        patterns = [pattern.partition("@")[0] for pattern in request.queue_patterns]
        return ",".join(self._match_queues(request.queue_patterns) or patterns), False

    def _is_within_quotas_uncached(self, demand: _QuotaDemand, user: str) -> bool:
        counter = SlotCounter(demand.resources, self._usage, user, is_one_job=True)
        return counter.fill_shared_supplies((quotas, demand.slots) for quotas in demand.quotas) >= demand.slots

    def _match_queues_uncached(self, queue_patterns: Sequence[str]) -> list[str]:
        patterns = [pattern.partition("@")[0] for pattern in queue_patterns] or ["*"]
        queue_names = self._scheduler.groups_by_queue
        return [name for name in queue_names if any(matches_expression(name, pattern) for pattern in patterns)]

    def _list_requested_hosts(self, group: InstanceGroup, request: JobRequest) -> Sequence[str]:
        host_names = group.host_names
        host_patterns = [
            host_pattern
            for queue_pattern, _, host_pattern in (pattern.partition("@") for pattern in request.queue_patterns)
            if matches_expression(group.queue_name, queue_pattern)
        ]
        queue_expression = "|".join(host_patterns) if all(host_patterns) else ""
        for expression in queue_expression, request.resources.get(_HOST_NAME_RESOURCE):
            if isinstance(expression, str) and expression and set(expression).isdisjoint("&!()"):
                requested_hosts = {*self._expand_hosts(pattern) for pattern in expression.split("|")}
                host_names = [name for name in host_names if name in requested_hosts]
        return host_names

    def _list_candidates(
        self, groups: Iterable[InstanceGroup], owner: Owner, request: JobRequest, parallel_environment: str
    ) -> list[Candidate]:
        candidates = []
        for group in groups:
            if self._scheduler.is_admitted(group, owner, parallel_environment):
                supplies = self._scheduler.list_supplies(group, owner, parallel_environment)
                host_names = self._list_requested_hosts(group, request)
                if host_names and _satisfies_requests(group, supplies, request.resources):
                    candidates.append(Candidate(host_names, supplies))
        return candidates

    def _fits_when_empty(self, assignment: _Assignment, request: JobRequest) -> bool:
        host_slots = self._scheduler.get_host_slots(assignment.parallel_environment)
        if self._scheduler.get_allocation_rule(assignment.parallel_environment) == SINGLE_HOST_RULE:
            host_slots = request.slots
        counter = SlotCounter(request.resources, is_one_job=True, host_slots=host_slots)
        return counter.count_slots(assignment.candidates) >= request.slots

    def _assign_uncached(self, owner: Owner, request: JobRequest, *, in_service_only: bool) -> list[_Assignment]:
        """Return the ways in which a job could run in one queue, or else those in several queues together."""
        assignments = []
        for queue_name in self._match_queues(request.queue_patterns):
            groups = self._scheduler.groups_by_queue[queue_name]
            groups = [group for group in groups if group.is_in_service or not in_service_only]
            environments = [""]
            if request.environment_pattern:
                names = dict.fromkeys(name for group in groups for name in group.parallel_environments if name)
                environments = [name for name in names if matches_expression(name, request.environment_pattern)]
            for environment in environments:
                candidates = self._list_candidates(groups, owner, request, environment)
                if candidates:
                    assignments.append(_Assignment(queue_name, environment, candidates, request))
        fitting_assignments = [item for item in assignments if self._fits_when_empty(item, request)]
        if fitting_assignments or not request.environment_pattern:
            return fitting_assignments
        return [item for item in _combine_queues(assignments) if self._fits_when_empty(item, request)]
