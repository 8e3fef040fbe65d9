"""Read the unfinished jobs, and the slots that the started ones hold."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from .._batch.cluster import Job, JobState
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.documents import iter_json_records
from .._batch.quantities import parse_duration, parse_integer
from .._batch.records import get_active_state, parse_records
from .queues import QueueDefinition, parse_minutes
from .tables import Row

UNKNOWN_HOST = ""
_USER_TEXT_FIELDS = "job_name proj_name"
_SYSTEM_FIELDS = (
    "jobid jobindex stat queue user user_group slots nreq_slot exec_host runtimelimit run_time pend_time pendstate"
    " pend_reason"
)
_DELIMITER = "|"
_MIN_LISTED_FRACTION = 0.9
_JOB_STATES = frozendict(
    **dict.fromkeys(("RUN", "UNKWN"), JobState.RUNNING),
    **dict.fromkeys(("PEND", "PROV", "WAIT"), JobState.WAITING),
    PSUSP=JobState.HELD,
    **dict.fromkeys(("SSUSP", "USUSP"), JobState.SUSPENDED),
    **dict.fromkeys(("DONE", "EXIT", "ZOMBI"), JobState.FINISHED),
)
_STARTED_STATES = ("RUN", "UNKWN", "SSUSP", "USUSP", "PROV")
_HOLD_REASON = re.compile(
    r"dependency condition|specified start time|no suitable hosts|running element limit|job group|time windows"
    r"|run window|inactivated by|user has reached|user has not enough|user's groups has"
    r"|per-user job slot(s| limit) of the|limit defined on (the )?(user|project)|reservation is not active",
    re.IGNORECASE,
)
"""The pending reasons that no free slot resolves."""


class Allocation(NamedTuple):
    """The slots that one started job holds."""

    user: str
    project: str
    queue: str
    host_slots: tuple[tuple[str, int], ...]


def _parse_job_duration(text: str, parse_number: Callable[[str], int | None] = parse_integer) -> int | None:
    """Return the seconds in `text`: hh:mm:ss if the site sets LSB_HMS_TIME_FORMAT, or else by `parse_number`."""
    value = text.partition(" ")[0].partition("/")[0]
    return parse_duration(value) if ":" in value else parse_number(value)


def _parse_elapsed_seconds(text: str) -> int | None:
    # The usual form is tried first, because this runs twice for each job.
    number = text.removesuffix(" second(s)")
    if number.isdecimal():
        return int(number)
    return _parse_job_duration(text) if text else None


@cache
def _parse_time_limit(text: str) -> int | None:
    return _parse_job_duration(text, parse_minutes)


@cache
def _parse_slot_count(allocated_text: str, requested_text: str) -> int:
    return parse_integer(allocated_text) or parse_integer(requested_text) or 1


@cache
def _is_hold_reason(reason: str) -> bool:
    return bool(_HOLD_REASON.search(reason))


@cache
def _parse_host_slots(text: str, slots: int) -> tuple[tuple[str, int], ...]:
    """Parse `4*hostA:hostB:hostB`. Without hosts, the job's `slots` are on `UNKNOWN_HOST`."""
    if not text:
        return ((UNKNOWN_HOST, slots),)
    slots_by_host: dict[str, int] = {}
    for item in text.split(":"):
        count, _, host = item.rpartition("*")
        slots_by_host[host] = slots_by_host.get(host, 0) + int(count or 1)
    return tuple(slots_by_host.items())


class _JobParser:
    """Converts records to jobs, and counts the equal `allocations`."""

    def __init__(self, now: int) -> None:
        self._now = now
        self._waiting_arrays: dict[tuple[str, JobState, str, int], Job] = {}
        self.allocations: Counter[Allocation] = Counter()

    def parse_job(self, record: Row) -> Job | None:
        """Return the job in `record`, or None if it has finished or was added to an earlier element of its array."""
        state_name = record["STAT"]
        state = get_active_state(_JOB_STATES, state_name)
        if not state:
            return None
        fields = {key: str(value) for key, value in record.items() if value and value != "-"}
        get_field = fields.get
        queue = fields["QUEUE"]
        slots = _parse_slot_count(get_field("SLOTS", ""), get_field("NREQ_SLOT", ""))
        if state_name == "PEND" and (
            get_field("PENDSTATE") == "IPEND" or _is_hold_reason(get_field("PEND_REASON", ""))
        ):
            state = JobState.HELD
        job_id = get_field("JOBID", "")
        array_index = get_field("JOBINDEX", "0")
        array_key = job_id, state, queue, slots
        is_waiting_element = array_index != "0" and state_name in ("PEND", "PSUSP")
        if is_waiting_element and array_key in self._waiting_arrays:
            self._waiting_arrays[array_key].task_count += 1
            return None

        # The timestamps of bjobs lack the year, so they are computed from these durations.
        run_seconds = _parse_elapsed_seconds(get_field("RUN_TIME", ""))
        pending_seconds = _parse_elapsed_seconds(get_field("PEND_TIME", ""))
        start_time = self._now - (run_seconds or 0)
        job = Job(
            job_id if array_index == "0" else f"{job_id}[{int(array_index)}]",
            state,
            queue,
            slots,
            account=get_field("PROJ_NAME", ""),
            group=get_field("USER_GROUP", ""),
            user=get_field("USER", ""),
            name=get_field("JOB_NAME", ""),
            submit_time=None if pending_seconds is None else start_time - pending_seconds,
            start_time=None if run_seconds is None else start_time,
            time_limit_seconds=_parse_time_limit(get_field("RUNTIMELIMIT", "")),
        )
        if is_waiting_element:
            self._waiting_arrays[array_key] = job
        elif state_name in _STARTED_STATES:
            host_slots = _parse_host_slots(get_field("EXEC_HOST", ""), slots)
            self.allocations[Allocation(job.user, job.account, queue, host_slots)] += 1
        return job


def _run_bjobs(runner: CommandRunner, topic: str, fields: str, *options: str) -> str:
    # -X prints hosts in place of their condensed groups.
    command = ("bjobs", "-u", "all", "-X", "-o", fields, *options)
    return runner.run(topic, *command, empty_message="No unfinished job found")


def _iter_checked_records(output: str) -> Iterator[Any]:
    """Yield the records in the JSON `output`. Raise `ProviderError` if unescaped text has added or hidden any."""
    members: dict[str, Any] = {}
    record_count = 0
    for record in iter_json_records(output, "RECORDS", members):
        record_count += 1
        yield record
    if "RECORDS" not in members:
        raise ProviderError("the output of bjobs has no RECORDS")
    # The count precedes every user's text.
    count_match = re.match(r'[^\[]*"JOBS"\s*:\s*(\d+)', output)
    if count_match and not int(count_match[1]) == record_count >= output.count('"JOBID":'):
        raise ProviderError(f"the output of bjobs does not consist of the {count_match[1]} records that it announces")


def _read_text_rows(runner: CommandRunner, topic: str, fields: str) -> Iterator[Row]:
    columns = fields.upper().split()
    # Users' text can contain characters at which str.splitlines would split.
    lines = _run_bjobs(runner, topic, f"{fields} delimiter='{_DELIMITER}'", "-noheader").split("\n")
    return (dict(zip(columns, line.split(_DELIMITER, len(columns) - 1))) for line in lines if line)


def _read_text_records(runner: CommandRunner) -> Iterator[Row]:
    """Yield the jobs without their names. Projects are listed separately, so that a line break cannot add a job."""
    projects: dict[tuple[str | None, ...], str] = {}
    for row in _read_text_rows(runner, "projects", "jobid jobindex proj_name"):
        key = row.get("JOBID"), row.get("JOBINDEX")
        # Of two lines for one job, one is a part of another job's project.
        projects[key] = "" if key in projects else row.get("PROJ_NAME", "")
    for row in _read_text_rows(runner, "jobs-text", _SYSTEM_FIELDS):
        yield row | {"PROJ_NAME": projects.get((row.get("JOBID"), row.get("JOBINDEX")), "")}


def _parse_jobs(records: Iterable[Row], now: int) -> tuple[list[Job], Counter[Allocation]]:
    parser = _JobParser(now)
    return parse_records("job", records, parser.parse_job), parser.allocations


def read_jobs(runner: CommandRunner, now: int) -> tuple[list[Job], Counter[Allocation]]:
    """Return the jobs, and the number of started jobs that have each allocation."""
    # Users' text is first, so that a member that it adds to a record is replaced by the real one.
    output = _run_bjobs(runner, "jobs", f"{_USER_TEXT_FIELDS} {_SYSTEM_FIELDS}", "-json")
    try:
        return _parse_jobs(_iter_checked_records(output) if output else (), now)
    except ProviderError as json_error:
        try:
            result = _parse_jobs(_read_text_records(runner), now)
        except ProviderError as text_error:
            raise ProviderError(f"{json_error}; the text form failed too: {text_error}") from None
        add_warning(f"read the jobs as text, without their names, because bjobs -json failed: {json_error}")
        return result


def warn_of_hidden_jobs(jobs: Iterable[Job], definitions: Iterable[QueueDefinition]) -> None:
    listed_slots = sum(job.slots * job.task_count for job in jobs)
    counted_slots = sum(definition.started_slots + definition.pending_slots for definition in definitions)
    # The two commands run at different times, so a small difference is normal.
    if listed_slots < counted_slots * _MIN_LISTED_FRACTION:
        add_warning(
            f"bjobs lists {listed_slots} of the queues' {counted_slots} slots; "
            "SECURE_JOB_INFO_LEVEL may hide other users' jobs, which are then not counted"
        )


def hold_oversized_jobs(jobs: Iterable[Job], count_max_slots: Callable[[str, str, str], float]) -> None:
    """Hold each waiting parallel job that exceeds `count_max_slots` for its queue, user and project."""
    count_cached = cache(count_max_slots)
    for job in jobs:
        if (
            job.state is JobState.WAITING
            and job.slots > 1
            and job.slots > count_cached(job.queue, job.user, job.account)
        ):
            job.state = JobState.HELD
