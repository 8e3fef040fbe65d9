"""Parse the definitions of the queues, which `bqueues -l` prints."""

import re
from typing import NamedTuple

from .._batch.cluster import Queue
from .._batch.commands import CommandRunner
from .._batch.limits import Limits
from .._batch.quantities import get_lowest_limit, parse_integer, parse_size
from .._batch.records import parse_records
from .config import Config
from .hosts import Hosts
from .requirements import Requirements, parse_requirements
from .tables import ALL, NameList, parse_decimal, parse_name_list
from .users import UserGroups
from .windows import find_longest_period_seconds

_LIMIT_LINES = re.compile(r"(?m)^((?: *\b[A-Z]+LIMIT\w*)+) *\n(.*)")
_LIMIT_VALUE = re.compile(r"(?<!\S)\d[\d.]*(?: ?[KMGTP]B?\b)?(?: min)?(?: of \S+)?")
_TASK_LIMIT_NAMES = ("TASKLIMIT", "PROCLIMIT")
_DEFAULT_SIZE_UNIT = 1024


class QueueDefinition(NamedTuple):
    queue: Queue
    """With everything that depends neither on hosts nor on a `SlotLimit`."""
    host_names: frozenset[str]
    access_lists: list[NameList]
    """A user must match all of them."""
    requirements: Requirements
    is_interactive_only: bool
    job_cpu_factor: float | None
    max_slots: int | None
    max_user_slots: int | None
    max_host_slots: int | None
    slots_per_processor: float | None
    started_slots: int
    """Of running and suspended jobs, and those reserved by pending jobs."""
    pending_slots: int
    pending_jobs: int


def _parse_limit_lines(text: str) -> dict[str, str]:
    """Parse pairs of lines, of which the first has the names of limits and the second their values."""
    limits = {}
    for header, line in _LIMIT_LINES.findall(text):
        names = header.split()
        values = _LIMIT_VALUE.findall(line)
        for index, name in enumerate(names):
            # The limit on tasks has up to three values: the minimum, the default and the maximum.
            value_count = len(values) - len(names[index + 1 :]) if name in _TASK_LIMIT_NAMES else 1
            if values:
                limits[name] = " ".join(values[:value_count])
            del values[:value_count]
    return limits


def _parse_limit_sections(block: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return the default and the maximum limits in `block`, the description of one queue."""
    default_text, heading, maximum_text = block.partition("MAXIMUM LIMITS:")
    if heading or "DEFAULT LIMITS:" in block:
        return _parse_limit_lines(default_text), _parse_limit_lines(maximum_text)
    # If there are no default limits, the maximum limits have no heading.
    return {}, _parse_limit_lines(block)


def parse_minutes(text: str | None) -> int | None:
    """Return the number of minutes at the start of `text`, converted to seconds."""
    match = re.match(r"\d+(\.\d+)?", text or "")
    return round(float(match[0]) * 60) if match else None


def _find_labelled_text(block: str, label: str) -> str:
    """Return the text that follows the pattern `label` and a colon at the start of any line in `block`."""
    return " ".join(re.findall(rf"(?m)^{label}: *(.*)", block)).strip()


def _parse_access_lists(block: str, user_groups: UserGroups) -> list[NameList]:
    access_lists = [user_groups.parse_users(_find_labelled_text(block, "USERS") or ALL)]
    # In a fair share queue, only those who have a share may submit. `physics@` gives one to each member.
    shareholders = re.findall(r"\[\s*([^\s,@]+)@?\s*,", _find_labelled_text(block, "USER_SHARES"))
    if shareholders and {"default", "others"}.isdisjoint(shareholders):
        access_lists.append(user_groups.parse_users(" ".join(shareholders)))
    return access_lists


def _parse_queue(block: str, config: Config, hosts: Hosts, user_groups: UserGroups) -> QueueDefinition:
    table_match = re.search(r"(?m)^ *(PRIO .*)\n(.*)", block)
    if not table_match:
        raise ValueError("the queue has no parameter table")
    parameters = dict(zip(table_match[1].split(), table_match[2].split()))
    name = block.split()[0]
    # The description, which precedes the table, is free text.
    block = block[table_match.end() :]
    defaults, maximums = _parse_limit_sections(block)
    policies = _find_labelled_text(block, "SCHEDULING POLICIES").split()
    is_interactive_only = "ONLY_INTERACTIVE" in policies
    requirements = parse_requirements(_find_labelled_text(block, "RES_REQ"), hosts, config)
    # A job's time limits are normalized to the first of these.
    host_specs = _find_labelled_text(block, "DEFAULT HOST SPECIFICATION"), config.default_host_spec
    job_factors = map(hosts.find_cpu_factor, filter(None, (*host_specs, *config.submission_hosts)))
    job_cpu_factor = next(filter(None, job_factors), None)

    def parse_time_limit(text: str | None, *, is_absolute: bool = False) -> int | None:
        """Convert `60.0 min of hostA` to the seconds that a job may request, which are for `job_cpu_factor`."""
        seconds = parse_minutes(text)
        host_spec = (text or "").partition(" of ")[2]
        limit_factor = hosts.find_cpu_factor(host_spec) if host_spec and not is_absolute else None
        if seconds and limit_factor and job_cpu_factor:
            return int(round(seconds * limit_factor / job_cpu_factor, 3))
        return seconds

    max_wall_seconds = parse_time_limit(maximums.get("RUNLIMIT"), is_absolute=config.has_absolute_run_limits)
    if "IGNORE_DEADLINE" not in policies:
        window_seconds = find_longest_period_seconds(_find_labelled_text(block, "RUN_WINDOWS?"))
        max_wall_seconds = get_lowest_limit(max_wall_seconds, window_seconds)
    task_limits = [int(value) for key in _TASK_LIMIT_NAMES for value in maximums.get(key, "").split()]
    size_unit = config.size_unit or _DEFAULT_SIZE_UNIT
    max_memory = parse_size(maximums.get("MEMLIMIT"), size_unit)
    queue = Queue(
        name,
        accepts_jobs=parameters["STATUS"].startswith("Open") and not is_interactive_only,
        starts_jobs=parameters["STATUS"].endswith(":Active"),
        limits=Limits(
            max_wall_seconds=max_wall_seconds,
            max_total_cpu_seconds=parse_time_limit(maximums.get("CPULIMIT")),
            min_slots=task_limits[0] if len(task_limits) > 1 and task_limits[0] > 1 else None,
            max_slots=task_limits[-1] if task_limits else None,
            max_nodes=parse_integer(maximums.get("HOSTLIMIT_PER_JOB")),
            max_slot_memory=max_memory,
            max_job_memory=max_memory if config.limits_memory_per_job and not config.reserves_per_task else None,
            max_virtual_memory=parse_size(maximums.get("SWAPLIMIT"), size_unit),
        ),
        default_wall_seconds=parse_time_limit(defaults.get("RUNLIMIT"), is_absolute=config.has_absolute_run_limits),
        default_cpu_seconds=parse_time_limit(defaults.get("CPULIMIT")),
        default_max_nodes=requirements.max_hosts,
        default_node_slots=requirements.host_slots,
        guaranteed_memory=requirements.reserved_memory or None,
        has_preemption=True if "PREEMPTABLE" in policies else None,
        scheduling_policy="fairshare" if "FAIRSHARE" in policies else None,
    )
    host_names = hosts.expand_names(parse_name_list(_find_labelled_text(block, "HOSTS") or ALL))
    pending_slots = int(parameters["PEND"])
    return QueueDefinition(
        queue,
        host_names - requirements.excluded_hosts if requirements.excluded_hosts else host_names,
        _parse_access_lists(block, user_groups),
        requirements,
        is_interactive_only,
        job_cpu_factor,
        max_slots=parse_integer(parameters["MAX"]),
        max_user_slots=parse_integer(parameters.get("JL/U")),
        max_host_slots=parse_integer(parameters.get("JL/H")),
        slots_per_processor=parse_decimal(parameters.get("JL/P")),
        started_slots=int(parameters["NJOBS"]) - pending_slots,
        pending_slots=pending_slots,
        pending_jobs=int(parameters.get("PJOBS", pending_slots)),
    )


def read_queues(runner: CommandRunner, config: Config, hosts: Hosts, user_groups: UserGroups) -> list[QueueDefinition]:
    blocks = re.split(r"(?m)^QUEUE: *", runner.run("queues", "bqueues", "-l"))[1:]
    return parse_records("queue", blocks, lambda block: _parse_queue(block, config, hosts, user_groups))
