"""Read Slurm's jobs."""

import grp
import pwd
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import Any

from .._batch.cluster import Job, JobState
from .._batch.diagnostics import ProviderError
from .._batch.documents import is_json_object
from .._batch.quantities import count_indexes, parse_duration
from .._batch.records import get_active_state, parse_records
from .syntax import JsonRecord, parse_json_number, parse_json_response

_JOB_STATES = frozendict(
    **dict.fromkeys(("RUNNING", "CONFIGURING", "RESIZING", "SIGNALING"), JobState.RUNNING),
    **dict.fromkeys(("PENDING", "REQUEUED", "REQUEUE_FED"), JobState.WAITING),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"), JobState.HELD),
    **dict.fromkeys(("SUSPENDED", "STOPPED"), JobState.SUSPENDED),
    **dict.fromkeys(("CANCELLED", "COMPLETED", "COMPLETING", "PREEMPTED", "REVOKED", "STAGE_OUT"), JobState.FINISHED),
    **dict.fromkeys(("BOOT_FAIL", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT"), JobState.FINISHED),
)
_READY_REASONS = ("None", "Priority", "Resources", "Nodes required", "Prolog", "Cleaning", "SchedDefer")
"""The prefixes of the reasons of a job that waits only for free slots. Slurm has some 200 others."""
_TEXT_FIELDS = (
    *("JobID", "State", "Reason", "Partition", "NumCPUs", "ArrayTaskID", "Account", "GroupName", "UserName", "Name"),
    *("SubmitTime", "StartTime", "TimeLimit", "QOS", "NodeList", "tres-alloc", "Reservation"),
)
_FIRST_SEPARATOR = re.compile(r"\d+(\|[0-9a-f]{8})")


@dataclass(slots=True)
class SlurmJob(Job):
    qos: str = ""
    node_list: str = ""
    resources: str = ""
    """The TRES that a running job has."""
    reservation: str = ""


def build_squeue_command() -> list[str]:
    """Return the command that lists the jobs as text, which is a tenth of the size of their JSON."""
    # squeue escapes nothing, so the separator is one that no user can have put in the name of a job.
    separator = f"|{secrets.token_hex(4)}"
    return ["squeue", "--all", "--noheader", f"--Format={','.join(f'{name}:{separator}' for name in _TEXT_FIELDS)}"]


def parse_jobs(text: str) -> tuple[list[SlurmJob], str | None]:
    """Return the jobs in the output of `squeue`, as text or as JSON, and the version of Slurm if `text` has it."""
    if is_json_object(text):
        return parse_json_response(text, "jobs", _parse_json_job)
    if not text.strip():
        return [], None
    match = _FIRST_SEPARATOR.match(text)
    values = text.split(match[1]) if match else [text]
    if values.pop().strip() or len(values) % len(_TEXT_FIELDS):
        raise ProviderError(f"the output of squeue is truncated or has another format: {text[:60]!r}")
    return parse_records("job", batched(values, len(_TEXT_FIELDS), strict=True), _parse_text_job), None


def _get_state(state_name: str, reason: str) -> JobState | None:
    state = get_active_state(_JOB_STATES, state_name)
    if state is JobState.WAITING and reason and not reason.startswith(_READY_REASONS):
        return JobState.HELD
    return state


def _count_tasks(array_tasks: str | None) -> int:
    return count_indexes(array_tasks.partition("%")[0]) if array_tasks and array_tasks != "N/A" else 1


def _parse_text_job(values: tuple[str, ...]) -> SlurmJob | None:
    job_id, state_name, reason, partition, cpu_count, array_tasks, account, group, user, name = values[:10]
    submit_time, start_time, time_limit, qos, node_list, resources, reservation = values[10:]
    state = _get_state(state_name, reason)
    if not state:
        return None
    # This runs for every job, hence the positional arguments.
    return SlurmJob(
        job_id.lstrip(),
        state,
        partition,
        int(cpu_count) or 1,
        _count_tasks(array_tasks),
        "" if account == "(null)" else account,
        group,
        user,
        name,
        int(submit_time) if submit_time.isdigit() else None,
        int(start_time) if start_time.isdigit() else None,
        None if time_limit in ("NOT_SET", "Partition_Limit") else parse_duration(time_limit),
        qos=qos,
        node_list=node_list,
        resources=resources,
        reservation="" if reservation == "(null)" else reservation,
    )


@cache
def _resolve_name(get_entry: Callable[[int], tuple[Any, ...]], numeric_id: int | None) -> str:
    """Return the name of the user or group `numeric_id`, or "" if `get_entry` does not find it."""
    if numeric_id is None:
        return ""
    try:
        return str(get_entry(numeric_id)[0])
    except KeyError, OverflowError, TypeError:
        return ""


def _parse_json_job(record: JsonRecord) -> SlurmJob | None:
    # This runs for every job, hence the bound method and the positional arguments.
    get_field = record.get
    job_state = record["job_state"]
    # In a list, the state comes first and flags follow.
    state = _get_state(job_state if type(job_state) is str else job_state[0], get_field("state_reason") or "")
    if not state:
        return None
    time_limit_minutes = parse_json_number(get_field("time_limit"))
    job = SlurmJob(
        str(record["job_id"]),
        state,
        str(record["partition"]),
        parse_json_number(get_field("cpus")) or 1,
        _count_tasks(get_field("array_task_string")),
        str(get_field("account") or ""),
        str(get_field("group_name") or _resolve_name(grp.getgrgid, get_field("group_id"))),
        str(get_field("user_name") or _resolve_name(pwd.getpwuid, get_field("user_id"))),
        str(get_field("name") or ""),
        parse_json_number(get_field("submit_time")),
        parse_json_number(get_field("start_time")),
        time_limit_minutes and time_limit_minutes * 60,
    )
    job.qos = str(get_field("qos") or "")
    if state is JobState.RUNNING:
        job.node_list = str(get_field("nodes") or "")
        job.resources = str(get_field("tres_alloc_str") or "")
        job.reservation = str(get_field("resv_name") or "")
    return job
