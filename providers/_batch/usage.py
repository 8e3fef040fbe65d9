"""Count jobs by queue and VO, and estimate how long a new job would wait."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cache

from .capacity import Capacity
from .cluster import Cluster, Job, JobState, Queue
from .diagnostics import add_warning
from .quantities import get_lowest_limit
from .vos import LOCAL_VO, VoMapper

_FALLBACK_TIME_LIMIT_SECONDS = 86400
"""Assumed if neither a job nor its queue has a time limit."""


@dataclass(slots=True)
class JobCounts:
    running: int = 0
    waiting: int = 0
    suspended: int = 0
    used_slots: int = 0
    requested_slots: int = 0
    ready: int = 0
    """Waiting jobs that are not held."""
    ready_with_submit_time: int = 0
    total_wait_seconds: int = 0
    """The time since submission, summed over the jobs in `ready_with_submit_time`."""
    running_slot_seconds: int = 0
    """The work that remains until the running jobs reach their time limits."""
    ready_slot_seconds: int = 0

    @property
    def total(self) -> int:
        return self.running + self.waiting + self.suspended

    def add(self, job: Job, default_limit_seconds: int, now: int) -> None:
        task_count = job.task_count
        state = job.state
        slots = job.slots * task_count
        if state is JobState.RUNNING:
            self.running += task_count
            self.used_slots += slots
            remaining_seconds = (job.start_time or now) + (job.time_limit_seconds or default_limit_seconds) - now
            if remaining_seconds > 0:
                self.running_slot_seconds += slots * remaining_seconds
            elif not job.time_limit_seconds:
                # The job has outlived the limit that was assumed for it, so assume that limit again.
                self.running_slot_seconds += slots * default_limit_seconds
        elif state is JobState.SUSPENDED:
            self.suspended += task_count
        else:
            self.waiting += task_count
            self.requested_slots += slots
            if state is JobState.WAITING:
                self.ready += task_count
                self.ready_slot_seconds += slots * (job.time_limit_seconds or default_limit_seconds)
                if job.submit_time and job.submit_time <= now:
                    self.ready_with_submit_time += task_count
                    self.total_wait_seconds += task_count * (now - job.submit_time)


def sum_job_counts(job_counts: Iterable[JobCounts]) -> JobCounts:
    summands = list(job_counts)
    totals = [sum(getattr(counts, field.name) for counts in summands) for field in fields(JobCounts)]
    return JobCounts(*totals)


class ClusterUsage:
    """The job counts of a cluster. Each job is counted once, in `counts_by_queue[queue_name][vo]`."""

    def __init__(self, cluster: Cluster, vo_mapper: VoMapper, now: int) -> None:
        self._vo_mapper = vo_mapper
        self.now = now
        self._default_limits_seconds = {
            queue.name: queue.default_wall_seconds or queue.limits.max_wall_seconds or _FALLBACK_TIME_LIMIT_SECONDS
            for queue in cluster.queues
        }
        self._select_queue = cache(self._select_queue_uncached)
        self.counts_by_queue: dict[str, dict[str, JobCounts]] = defaultdict(lambda: defaultdict(JobCounts))
        for job in cluster.jobs:
            queue_name, vo = self.get_queue_and_vo(job)
            default_limit_seconds = self._default_limits_seconds.get(queue_name, _FALLBACK_TIME_LIMIT_SECONDS)
            self.counts_by_queue[queue_name][vo].add(job, default_limit_seconds, now)
            if job.other_slots:
                self._move_other_slots(job, queue_name, vo)
        queue_counts = self.counts_by_queue.values()
        self.local_counts = sum_job_counts(counts_by_vo[LOCAL_VO] for counts_by_vo in queue_counts)
        self.total_counts = sum_job_counts([*counts_by_vo.values() for counts_by_vo in queue_counts])

    def _move_other_slots(self, job: Job, queue_name: str, vo: str) -> None:
        for other_queue_name, slots in job.other_slots.items():
            self.counts_by_queue[queue_name][vo].used_slots -= slots
            self.counts_by_queue[other_queue_name][vo].used_slots += slots

    def _select_queue_uncached(self, queue_names: str) -> str:
        """Return the first known queue in the comma-separated `queue_names`, or else `queue_names` itself."""
        for name in queue_names.split(","):
            if name in self._default_limits_seconds:
                return name
        add_warning(f"jobs in the unknown queue {queue_names!r:.60} are in no share")
        return queue_names

    def get_queue_and_vo(self, job: Job) -> tuple[str, str]:
        return self._select_queue(job.queue), self._vo_mapper.find_vo(job.account, job.group, job.user)


class WaitEstimator:
    """The waiting times that a new job can expect in `queue`.

    `counts` has the jobs of all VOs in the queue, and `total_counts` those of the cluster.
    """

    def __init__(
        self, queue: Queue, capacity: Capacity, free_slots: int, counts: JobCounts, total_counts: JobCounts
    ) -> None:
        self._free_slots = free_slots
        self._usable_slots = 0
        if queue.starts_jobs:
            self._usable_slots = (
                get_lowest_limit(max(0, capacity.online_slots - queue.reserved_slots), queue.slots) or 0
            )
        # Jobs of other queues use slots on the same nodes. Assume the cluster's mean remaining time for them.
        other_slots = max(0, self._usable_slots - capacity.idle_slots - counts.used_slots)
        other_slot_seconds = other_slots * total_counts.running_slot_seconds // max(1, total_counts.used_slots)
        self._backlog_slot_seconds = counts.running_slot_seconds + counts.ready_slot_seconds + other_slot_seconds

    def estimate_wait_seconds(self, share_counts: JobCounts) -> tuple[int | None, int | None]:
        """Return the average and the worst waiting time in the share whose jobs are counted in `share_counts`."""
        if self._free_slots and not share_counts.ready:
            return 0, 0
        if not self._usable_slots:
            return None, None
        worst_seconds = self._backlog_slot_seconds // self._usable_slots
        if share_counts.ready_with_submit_time:
            average_seconds = share_counts.total_wait_seconds // share_counts.ready_with_submit_time
        else:
            average_seconds = worst_seconds // 2
        return average_seconds, max(average_seconds, worst_seconds)
