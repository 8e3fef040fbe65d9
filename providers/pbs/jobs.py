"""Read the jobs, with what each uses of the limits on users, groups and projects."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from .._batch.cluster import Job, JobState
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.documents import is_json_object
from .._batch.quantities import parse_duration, parse_integer
from .._batch.records import get_active_state, parse_records
from .._batch.vos import get_primary_group
from .records import NAME_KEY, Record, decode_json, iter_text_blocks, parse_timestamp

DEFAULT_PROJECT = "_pbs_project_default"
_JOB_STATES = frozendict(
    **dict.fromkeys("RE", JobState.RUNNING),
    **dict.fromkeys("QT", JobState.WAITING),
    **dict.fromkeys("HW", JobState.HELD),
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("CFMX", JobState.FINISHED),
)
_STATE_COUNT_GROUPS = (
    (JobState.RUNNING, ("Running", "Exiting"), "RESU"),
    (JobState.WAITING, ("Queued", "Transit"), "QT"),
    (JobState.HELD, ("Held", "Waiting"), "HW"),
)
"""A state, its labels in a queue's `state_count`, and the values of `job_state` that those labels count."""
_ATTRIBUTES = frozenset(
    {
        *("job_state", "queue", "Job_Name", "Job_Owner", "Account_Name", "project", "euser", "egroup", "group_list"),
        *("qtime", "stime", "start_time", "comment", "max_run_subjobs"),
    }
)
_ATTRIBUTE_LINE = re.compile(rf"\n ++({'|'.join(sorted(_ATTRIBUTES))}|Resource_List\.\S++) = (.*)")
_BLOCKING_COMMENT = re.compile(
    r"Can Never Run|Not Running: (?!Node )"
    r".*(?:\blimit\b|Queue not started|[Dd]edicated time|primetime|threshold value|zero shares)"
)
"""The scheduler's reasons that free nodes would not remove. Users cannot set the comment."""


class JobUsage(NamedTuple):
    """What decides how a job counts against limits."""

    queue: str
    state: JobState
    user: str
    group: str
    project: str
    resources: tuple[str | None, ...]
    """The values of `JobList.resource_names`."""


def parse_state_counts(queue: Record) -> Counter[str]:
    """Parse the `state_count` of `queue`, such as `Transit:0 Queued:4 Running:7`."""
    return Counter({label: int(count) for label, count in re.findall(r"(\w+):(\d+)", queue.get("state_count", ""))})


@lru_cache(1024)
def _build_resource_key(resource: str) -> str:
    """Return the key of `resource` in a `Record`. The cache makes all records share one string."""
    return f"Resource_List.{resource}"


def _select_json_attributes(members: dict[str, Any]) -> dict[str, Any]:
    """Reduce the JSON object `members` to a `Record` if it is a job, so that the rest is freed at once."""
    if "job_state" not in members:
        return members
    record = {key: str(members[key]) for key in _ATTRIBUTES if key in members}
    resources = members.get("Resource_List")
    if isinstance(resources, dict):
        for resource, value in resources.items():
            record[_build_resource_key(resource)] = str(value)
    return record


def _iter_json_records(text: str) -> Iterator[Record]:
    records = decode_json(text, object_hook=_select_json_attributes).get("Jobs", {})
    if not (isinstance(records, dict) and all(isinstance(record, dict) for record in records.values())):
        raise ProviderError("the JSON member 'Jobs' is not an object of objects")
    for job_id, record in records.items():
        record[NAME_KEY] = job_id
        yield record


def _get_sequence_number(job_id: str) -> str:
    return job_id.partition(".")[0].partition("[")[0]


def _iter_text_records(text: str, listed_ids: Iterable[str]) -> Iterator[Record]:
    sequence_numbers = set(map(_get_sequence_number, listed_ids))
    seen_ids = set()
    for job_id, block in iter_text_blocks(text, "Job Id: "):
        if job_id in seen_ids:
            add_warning(f"qstat prints job {job_id!r:.40} twice; only the first record is read")
        elif not sequence_numbers or _get_sequence_number(job_id) in sequence_numbers:
            seen_ids.add(job_id)
            # Reversed, so that a line inside a user's variables cannot override an earlier attribute.
            record = dict(reversed(_ATTRIBUTE_LINE.findall(block)))
            record[NAME_KEY] = job_id
            yield record


def _count_requested_slots(node_request: str) -> int:
    """Return the slots in Torque's `node_request`, for example `2:ppn=4+bignode:ppn=8`."""
    slots = 0
    for chunk in node_request.split("+"):
        count_match = re.match(r"\d+(?=[:#]|$)", chunk)
        ppn_match = re.search(r"ppn=(\d+)", chunk)
        node_count = int(count_match[0]) if count_match else 1
        slots_per_node = int(ppn_match[1]) if ppn_match else 1
        slots += node_count * slots_per_node
    return slots


@lru_cache(1024)
def _count_job_slots(node_request: str | None, slot_request: str | None) -> int:
    return _count_requested_slots(node_request) if node_request else parse_integer(slot_request) or 1


@lru_cache(4096)
def _is_blocking_comment(comment: str) -> bool:
    return bool(_BLOCKING_COMMENT.match(comment))


class JobList:
    """The jobs in `output` of `qstat -f -t`, and in `usage_counts` what they request of `resource_names`.

    Text from a user can look like a record. If there are `listed_ids`, a text record with another ID is skipped.
    """

    def __init__(self, output: str, resource_names: Collection[str], listed_ids: Iterable[str] = ()) -> None:
        self.resource_names = list(resource_names)
        self.usage_counts: Counter[JobUsage] = Counter()
        self.usage_by_id: dict[str, JobUsage] = {}
        """Only for running jobs."""
        self.has_hidden_jobs = False
        self._resource_keys = list(map(_build_resource_key, self.resource_names))
        self._state_counts: Counter[tuple[str, str]] = Counter()
        self._array_parents: dict[str, Record] = {}
        self._running_task_counts: Counter[str] = Counter()
        self._waiting_tasks: dict[tuple[str, JobState, str, int], Job] = {}
        records = _iter_json_records(output) if is_json_object(output) else _iter_text_records(output, listed_ids)
        self.jobs = parse_records("job", records, self._parse_job)
        self._hold_excess_tasks()

    def _parse_job(self, record: Record) -> Job | None:
        job_id = record[NAME_KEY]
        state_name = record["job_state"].rstrip()
        queue = record["queue"].rstrip()
        self._state_counts[queue, state_name] += 1
        array_id, is_task, index = job_id.partition("[")
        if index.startswith("]"):
            # The tasks of an array are listed too, after this parent.
            self._array_parents[array_id] = record
            return None
        state = get_active_state(_JOB_STATES, state_name)
        if not state:
            return None
        if state is JobState.WAITING and self._is_blocked(record, self._array_parents.get(array_id, record)):
            state = JobState.HELD
        slots = _count_job_slots(
            None if "Resource_List.select" in record else record.get("Resource_List.nodes"),
            record.get("Resource_List.ncpus") or record.get("Resource_List.procs"),
        )
        owner = record.get("Job_Owner", "").partition("@")[0]
        # Only managers and operators may read euser and egroup.
        group = record.get("egroup") or record.get("group_list", "").partition("@")[0]
        user = record.get("euser", owner)
        project = record.get("project", DEFAULT_PROJECT)
        # Torque prints no total for a request for nodes.
        record["Resource_List.ncpus"] = record["Resource_List.procct"] = str(slots)
        resources = tuple(map(record.get, self._resource_keys))
        usage = JobUsage(queue, state, user, group or get_primary_group(user), project, resources)
        self.usage_counts[usage] += 1
        task_key = array_id, state, queue, slots
        if state is JobState.RUNNING:
            self.usage_by_id[job_id] = usage
            if is_task:
                self._running_task_counts[array_id] += 1
        elif is_task and task_key in self._waiting_tasks:
            self._waiting_tasks[task_key].task_count += 1
            return None
        # Assignments take half as long as keyword arguments.
        job = Job(job_id, state, queue, slots)
        job.account = record.get("Account_Name") or record.get("project", "")
        job.group = group
        job.user = owner
        job.name = record.get("Job_Name", "")
        job.submit_time = parse_timestamp(record.get("qtime"))
        job.start_time = parse_timestamp(record.get("stime") or record.get("start_time"))
        job.time_limit_seconds = parse_duration(record.get("Resource_List.walltime"))
        if is_task and state in (JobState.WAITING, JobState.HELD):
            # A waiting task shows the start time of its array.
            job.start_time = None
            self._waiting_tasks[task_key] = job
        return job

    @staticmethod
    def _is_blocked(record: Record, parent: Record) -> bool:
        """Return whether the queued job `record` cannot start. The tasks of a held array `parent` show as queued."""
        return parent["job_state"] in ("H", "W") or _is_blocking_comment(record.get("comment", ""))

    def _hold_excess_tasks(self) -> None:
        """Hold the waiting tasks of each array that runs as many as its `max_run_subjobs` allows."""
        for (array_id, *_), job in self._waiting_tasks.items():
            max_count = parse_integer(self._array_parents.get(array_id, {}).get("max_run_subjobs"))
            if max_count is not None and self._running_task_counts[array_id] >= max_count:
                job.state = JobState.HELD

    def add_hidden_jobs(self, queues_by_name: Mapping[str, Record]) -> None:
        """Add the jobs that the queues count, but that this account is not permitted to list."""
        resources = tuple("1" if name in ("ncpus", "procct", "nodect") else None for name in self.resource_names)
        for queue, record in queues_by_name.items():
            counts_by_label = parse_state_counts(record)
            for state, labels, state_names in _STATE_COUNT_GROUPS:
                total_count = sum(counts_by_label[label] for label in labels)
                hidden_count = total_count - sum(self._state_counts[queue, name] for name in state_names)
                if hidden_count > 0:
                    add_warning(
                        "jobs that qstat hides count as local, with one slot each; set query_other_jobs on the server"
                    )
                    self.has_hidden_jobs = True
                    self.jobs.append(Job("", state, queue, task_count=hidden_count))
                    self.usage_counts[JobUsage(queue, state, "", "", "", resources)] += hidden_count
