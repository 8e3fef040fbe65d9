"""Read the jobs: what those that have started consume, and what those that wait request."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .._batch.cluster import Job, JobState
from .._batch.commands import CommandRunner
from .._batch.quantities import count_indexes, parse_integer
from .._batch.records import get_active_state, parse_records
from .documents import JobOptions, Outline, parse_job_content
from .instances import QueueInstance
from .resources import WALL_TIME_RESOURCES, Complexes, Requests
from .syntax import Settings, parse_timestamp
from .usage import Allocation

_JOB_STATES = frozendict(
    z=JobState.FINISHED,
    **dict.fromkeys("sSTN", JobState.SUSPENDED),
    **dict.fromkeys("rt", JobState.RUNNING),
    **dict.fromkeys("Eh", JobState.HELD),
    **dict.fromkeys("qw", JobState.WAITING),
)
"""In order of precedence, because a job's state has several letters, such as hqw or dr."""


class JobRequest(NamedTuple):
    """What a waiting job needs of a queue."""

    slots: int
    resources: Requests
    queue_patterns: tuple[str, ...]
    environment_pattern: str


class WaitingJob(NamedTuple):
    job: Job
    request: JobRequest


def get_job_number(job: Job) -> str:
    return job.id.partition(".")[0]


def _scan_jobs(output: str, *tags: str) -> list[dict[str, str]]:
    """Return the number and the fields `tags` of each job in the XML `output`.

    This is faster than a parser, and the XML of `qstat -j` can be malformed. Users' text has no unescaped "<".
    """
    jobs: list[dict[str, str]] = []
    for tag, text in re.findall(f"<({'|'.join(['JB_job_number', *tags])})>([^<]*)", output):
        if tag == "JB_job_number":
            jobs.append({})
        if jobs:
            jobs[-1][tag] = text
    return jobs


def _read_extended_fields(runner: CommandRunner) -> tuple[dict[str, Settings], dict[str, str]]:
    """Return the projects and departments of `qstat -ext` by job number, and the master queue instances by job ID."""
    output = runner.run_optional("projects", "qstat", "-ext", "-u", "*", "-xml", description="the projects of jobs")
    fields_by_number: dict[str, Settings] = {}
    master_instances = {}
    for fields in _scan_jobs(output, "JB_project", "JB_department", "queue_name", "tasks"):
        job_number = fields["JB_job_number"]
        fields_by_number[job_number] = fields
        master_instances[_build_job_id(job_number, fields.get("tasks"))] = fields.get("queue_name", "")
    return fields_by_number, master_instances


def _build_job_id(job_number: str, array_tasks: str | None) -> str:
    return f"{job_number}.{array_tasks}" if array_tasks else job_number


def _read_details(runner: CommandRunner, job_numbers: Sequence[str]) -> dict[str, Settings]:
    """Return the reservation and the task concurrency of each of `job_numbers`."""
    if not job_numbers:
        return {}
    description = "the task concurrency and the reservations of jobs"
    output = runner.run_optional("job-details", "qstat", "-j", ",".join(job_numbers), "-xml", description=description)
    return {fields["JB_job_number"]: fields for fields in _scan_jobs(output, "JB_ar", "JB_ja_task_concurrency")}


def _read_deferred_numbers(runner: CommandRunner) -> set[str]:
    """Return the numbers of the jobs that wait for their start time. Their state is qw."""
    command = ("qstat", "-s", "ha", "-u", "*", "-xml")
    output = runner.run_optional("deferred-jobs", *command, description="the jobs that wait for a start time")
    return {fields["JB_job_number"] for fields in _scan_jobs(output)}


class JobReader:
    """Reads the jobs in `qstat_outline`, and what other commands tell about them."""

    def __init__(
        self, runner: CommandRunner, complexes: Complexes, qstat_outline: Outline, instances: Sequence[QueueInstance]
    ) -> None:
        self._complexes = complexes
        self._qstat_outline = qstat_outline
        self._build_request = cache(self._build_request_uncached)
        self._extended_fields, self._master_instances = _read_extended_fields(runner)
        self._deferred_numbers = _read_deferred_numbers(runner)
        self._states: dict[str, JobState] = {}
        self._started_jobs: dict[str, Job] = {}
        records = [(element, instance) for instance in instances for element in instance.job_elements]
        numbered_allocations = parse_records("job", records, lambda record: self._add_started_job(*record))
        self.started_jobs = list(self._started_jobs.values())
        self.waiting_jobs = parse_records(
            "job", qstat_outline.root.iterfind("job_info/job_list"), self._parse_waiting_job
        )

        reserved_hosts = {instance.host_name for instance in instances if instance.reserved_slots}
        job_numbers = [
            *(number for number, allocation in numbered_allocations if allocation.host_name in reserved_hosts),
            *(get_job_number(job) for job, _ in self.waiting_jobs if "." in job.id and job.state is JobState.WAITING),
        ]
        details_by_number = _read_details(runner, list(dict.fromkeys(job_numbers)))
        self.task_concurrencies: Mapping[str, int] = {
            number: parse_integer(details.get("JB_ja_task_concurrency")) or 0
            for number, details in details_by_number.items()
        }
        """By job number. 0 is unlimited."""
        self.allocations = [allocation for _, allocation in numbered_allocations]
        self.unreserved_allocations = []
        """Without those of the jobs in advance reservations, which consume only what these have reserved."""
        self.occupied_slots = Counter(
            {(item.queue_name, item.host_name): item.used_slots + item.reserved_slots for item in instances}
        )
        """The slots that are used or reserved, by queue and host."""
        for number, allocation in numbered_allocations:
            if number in details_by_number and parse_integer(details_by_number[number].get("JB_ar")):
                self.occupied_slots[allocation.queue_name, allocation.host_name] -= allocation.slots
            else:
                self.unreserved_allocations.append(allocation)

    def _find_state(self, state_letters: str) -> JobState | None:
        state = self._states.get(state_letters)
        if not state:
            state_name = next((letter for letter in _JOB_STATES if letter in state_letters), state_letters)
            state = get_active_state(_JOB_STATES, state_name)
            if state:
                self._states[state_letters] = state
        return state

    def _build_request_uncached(self, options: JobOptions, slots: int) -> JobRequest:
        resources = self._complexes.parse_requests(options.hard_requests)
        return JobRequest(slots, resources, options.queue_patterns, options.requested_environment)

    def _parse_job(self, fields: Settings, options: JobOptions, queue_name: str) -> tuple[Job, JobRequest] | None:
        state = self._find_state(fields["state"])
        if not state:
            return None
        job_number = fields["JB_job_number"]
        array_tasks = fields.get("tasks")
        task_count = count_indexes(array_tasks) if array_tasks else 1
        extended_fields = self._extended_fields.get(job_number, fields)
        request = self._build_request(options, int(fields["slots"]))
        # Assignments take half as long as keyword arguments.
        job = Job(_build_job_id(job_number, array_tasks), state, queue_name, request.slots, task_count)
        job.account = extended_fields.get("JB_project", "")
        job.group = extended_fields.get("JB_department", "")
        job.user = fields.get("JB_owner", "")
        job.name = fields.get("full_job_name") or fields.get("JB_name", "")
        job.submit_time = parse_timestamp(fields.get("JB_submission_time"))
        job.start_time = parse_timestamp(fields.get("JAT_start_time"))
        job.time_limit_seconds = _get_time_limit_seconds(request.resources)
        return job, request

    def _add_started_job(self, element: Element, instance: QueueInstance) -> tuple[str, Allocation] | None:
        """Add the part of a job that is in `instance`. Return the job's number and that part."""
        fields, options = parse_job_content(self._qstat_outline.get_content(element))
        queue_name, host_name = instance[:2]
        result = self._parse_job(fields, options, queue_name)
        if not result:
            return None
        part, (slots, requests, _, _) = result
        # A parallel job is listed in each of its instances, with the slots that it uses there.
        job = self._started_jobs.setdefault(part.id, part)
        is_master = job is part
        environment = options.granted_environment
        if environment:
            master_instance = self._master_instances.get(job.id)
            is_master = master_instance == f"{queue_name}@{host_name}" if master_instance else is_master
        if job is not part:
            _merge_part(job, part, is_master=is_master)
        allocation = Allocation(queue_name, host_name, slots, requests, environment, is_master, job.user, job.account)
        return fields["JB_job_number"], allocation

    def _parse_waiting_job(self, element: Element) -> WaitingJob | None:
        fields, options = parse_job_content(self._qstat_outline.get_content(element))
        result = self._parse_job(fields, options, "")
        if not result:
            return None
        job, request = result
        if fields["JB_job_number"] in self._deferred_numbers:
            job.state = JobState.HELD
        return WaitingJob(job, request)


@cache
def _get_time_limit_seconds(requests: Requests) -> int | None:
    limits = [requests[name] for name in WALL_TIME_RESOURCES if name in requests]
    return min((limit for limit in limits if isinstance(limit, int)), default=None)


def _merge_part(job: Job, part: Job, *, is_master: bool) -> None:
    """Add the slots of `part` to `job`. The job is counted in the queue of its master task."""
    slots_by_queue = Counter(job.other_slots)
    slots_by_queue[job.queue] = job.slots - slots_by_queue.total()
    slots_by_queue[part.queue] += part.slots
    job.slots += part.slots
    if is_master:
        job.queue = part.queue
    del slots_by_queue[job.queue]
    job.other_slots = slots_by_queue
