"""Find the waiting jobs that no slot would match, even if the pool were empty."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from .._batch.cluster import Job
from .._batch.commands import CommandRunner
from .._batch.diagnostics import add_warning
from .ads import AdReader, ClassAd, get_number
from .evaluation import JOB_SCOPE, SLOT_SCOPE, AdEvaluator, apply_operator, can_be_true, evaluate_match, join_conditions
from .jobs import JOB_ATTRIBUTES, LIST_COMMAND
from .slots import REQUIREMENTS, SLOT_CPUS, SLOT_MEMORY, SlotTable
from .syntax import Expression, Variable, collect_variables, get_variable

_REQUEST_NAMES = ("requirements", "requestcpus", "requestmemory")
_COMMON_NAMES = (
    *("requestdisk", "requestgpus", "diskusage", "imagesize", "memoryusage", "residentsetsize", "filesystemdomain"),
    *("numjobstarts", "transferinputsizemb"),
)
"""Most jobs refer to these, so fetching them at once saves commands."""
_SLOT_NAMES = frozenset({"arch", "opsys", "machine", "name", "cpus", "memory", "disk", "totalcpus", "totalmemory"})
_MAX_CPU_SECONDS = 1
"""Users write the expressions, and one regular expression can take forever."""
_MATCH = join_conditions(
    get_variable(JOB_SCOPE, "requirements"),
    apply_operator("?:", apply_operator("<=", get_variable(JOB_SCOPE, "requestcpus"), SLOT_CPUS), True),
    apply_operator("?:", apply_operator("<=", get_variable(JOB_SCOPE, "requestmemory"), SLOT_MEMORY), True),
    REQUIREMENTS,
)


class _Matchmaker:
    """Matches jobs against empty slots. `resource_names` are what jobs consume besides CPUs and memory."""

    def __init__(self, slots: SlotTable, resource_names: Sequence[str]) -> None:
        self._slots = slots
        self._resource_values = dict(self._iter_largest_resources(resource_names))
        self._list_slot_types = cache(self._list_slot_types_uncached)

    def _iter_largest_resources(self, names: Sequence[str]) -> Iterator[tuple[Variable, Expression]]:
        # Each slot has a different amount of disk space, and would be a type of its own.
        for name in names:
            amounts = [get_number(slot.ad, f"totalslot{name}", name) or 0 for slot in self._slots.slots]
            yield get_variable(SLOT_SCOPE, name), max(amounts, default=0)

    def _list_slot_types_uncached(self, names: frozenset[str]) -> list[dict[Variable, Expression]]:
        """Return the distinct values of the attributes `names` on empty slots."""
        slot_types = []
        for values, slots in self._slots.group_slots(names).items():
            for cpu_count, memory in sorted({(slot.cpu_count, slot.memory) for slot in slots}, reverse=True):
                slot_types.append({**values, **self._resource_values, SLOT_CPUS: cpu_count, SLOT_MEMORY: memory})
        return slot_types

    def can_match(self, ad: ClassAd) -> bool:
        job = AdEvaluator(ad, SLOT_SCOPE)
        condition = evaluate_match(_MATCH, job, {})
        variables = collect_variables(condition).difference(self._resource_values)
        slot_types = self._list_slot_types(frozenset(item.name for item in variables if item.scope == SLOT_SCOPE))
        return any(can_be_true(evaluate_match(condition, job, values)) for values in slot_types)


@contextmanager
def _limit_cpu_time(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` in the block when it has used `seconds` of CPU time."""

    def raise_timeout(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def find_unmatchable_jobs(runner: CommandRunner, entries: Sequence[tuple[Job, ClassAd]], slots: SlotTable) -> list[Job]:
    """Return those of the waiting jobs in `entries` that match none of `slots`."""
    command = (*LIST_COMMAND, "-constraint", "JobStatus == 1")
    fetched_names = JOB_ATTRIBUTES.lower().split(",")
    reader = AdReader(runner, "jobs", command, "globaljobid", [ad for _, ad in entries], fetched_names)
    job_names = {*_REQUEST_NAMES, *slots.find_job_names()}
    reader.fetch_attributes([*job_names, *_COMMON_NAMES], _SLOT_NAMES)
    referenced_names = reader.find_closure(job_names)
    slot_names = reader.find_target_names(job_names)
    resource_names = sorted(name for name in slot_names - {"cpus", "memory"} if f"request{name}" in referenced_names)
    total_names = [f"totalslot{name}" for name in resource_names]
    slots.reader.fetch_attributes([*slot_names, *total_names], job_names)

    entries_by_key = defaultdict(list)
    for entry in entries:
        entries_by_key[repr(list(map(entry[1].get, referenced_names)))].append(entry)
    matchmaker = _Matchmaker(slots, resource_names)
    unmatchable_jobs = []
    try:
        with _limit_cpu_time(_MAX_CPU_SECONDS):
            for equal_entries in sorted(entries_by_key.values(), key=len, reverse=True):
                if not matchmaker.can_match(equal_entries[0][1]):
                    unmatchable_jobs += [job for job, _ in equal_entries]
    except TimeoutError, RecursionError:
        add_warning("the Requirements of the waiting jobs are too complex to match; some jobs are assumed to be ready")
    return unmatchable_jobs
