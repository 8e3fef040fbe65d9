"""Count the slots and the jobs that are charged to each `SlotLimit`, and the memory that jobs reserve."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Submitter
from .jobs import UNKNOWN_HOST, Allocation
from .queues import QueueDefinition
from .slot_limits import Resource, SlotLimit
from .tables import ALL_NAMES
from .users import UserGroups

_UNKNOWN_OWNER = "?"


class Consumer(NamedTuple):
    user: str = ""
    project: str = ""
    queue: str = ""

    def select_for(self, limit: SlotLimit) -> Consumer:
        """Return the consumer with only the names by which `limit` keeps separate counts."""
        return Consumer(
            self.user if limit.users.is_each else "",
            self.project if limit.projects.is_each else "",
            self.queue if limit.queues.is_each else "",
        )


class Usage:
    def __init__(
        self, allocations: Counter[Allocation], definitions: Sequence[QueueDefinition], user_groups: UserGroups
    ) -> None:
        self._user_groups = user_groups
        self._allocations: dict[str, dict[str, list[tuple[Allocation, int]]]] = defaultdict(lambda: defaultdict(list))
        """Each allocation with its number of jobs, by queue and user."""
        for allocation, job_count in allocations.items():
            self._allocations[allocation.queue][allocation.user].append((allocation, job_count))
        self.reserved_memory: Counter[str] = Counter()
        """By host, what the RES_REQ of their queues reserves for the started jobs."""
        for definition in definitions:
            self._add_reserved_memory(definition)
            self._add_unlisted_slots(definition)
        self._count_by_consumer = cache(self._count_by_consumer_uncached)

    def _list_host_usage(self, queue: str) -> list[tuple[str, int, int]]:
        """Return a host, the slots of one job on it, and the number of such jobs, for all started jobs of `queue`."""
        return [
            (host, slots, job_count)
            for allocations in self._allocations[queue].values()
            for allocation, job_count in allocations
            for host, slots in allocation.host_slots
        ]

    def _add_reserved_memory(self, definition: QueueDefinition) -> None:
        requirements = definition.requirements
        if not requirements.reserved_memory:
            return
        for host, slots, job_count in self._list_host_usage(definition.queue.name):
            unit_count = slots if requirements.reserves_per_task else 1
            self.reserved_memory[host] += job_count * unit_count * requirements.reserved_memory

    def _add_unlisted_slots(self, definition: QueueDefinition) -> None:
        """Add the slots that only the queue's counter has: hidden jobs use them, or pending jobs reserve them."""
        queue = definition.queue.name
        listed_slots = sum(slots * job_count for _, slots, job_count in self._list_host_usage(queue))
        if definition.started_slots > listed_slots:
            host_slots = ((UNKNOWN_HOST, definition.started_slots - listed_slots),)
            allocation = Allocation(_UNKNOWN_OWNER, _UNKNOWN_OWNER, queue, host_slots)
            self._allocations[queue][_UNKNOWN_OWNER].append((allocation, 1))

    def count_usage(self, limit: SlotLimit, consumer: Consumer) -> Mapping[str, int]:
        """Return what `consumer` has used of `limit`, by host. A limit on a sum of hosts has only `UNKNOWN_HOST`."""
        if limit.reported_usage is not None:
            return {UNKNOWN_HOST: limit.reported_usage}
        return self._count_by_consumer(limit).get(consumer.select_for(limit), {})

    def _iter_charged_allocations(self, limit: SlotLimit) -> Iterator[list[tuple[Allocation, int]]]:
        """Yield the allocations of each user in each queue to which `limit` applies."""

        @cache
        def is_charged(user: str) -> bool:
            names = limit.users.names
            return names == ALL_NAMES or names.matches(self._user_groups.find_identity(Submitter(user=user)))

        for queue, allocations_by_user in self._allocations.items():
            if limit.queues.names.matches([queue]):
                yield from (allocations for user, allocations in allocations_by_user.items() if is_charged(user))

    def _count_by_consumer_uncached(self, limit: SlotLimit) -> dict[Consumer, dict[str, int]]:
        usage: dict[Consumer, dict[str, int]] = defaultdict(dict)
        counts_jobs = limit.resource is Resource.JOBS
        is_per_host = limit.hosts.is_each
        host_names = None if limit.hosts.names == ALL_NAMES else limit.hosts.names.included
        for allocations in self._iter_charged_allocations(limit):
            previous_project = None
            for (user, project, queue, host_slots), job_count in allocations:
                if project != previous_project:
                    previous_project = project
                    is_charged = limit.projects.names.matches([project])
                    counts = usage[Consumer(user, project, queue).select_for(limit)] if is_charged else {}
                for host, slots in host_slots:
                    if host_names is None or host in host_names:
                        key = host if is_per_host else UNKNOWN_HOST
                        counts[key] = counts.get(key, 0) + job_count * (1 if counts_jobs else slots)
                        # A job on several hosts is one job in a sum.
                        if counts_jobs and not is_per_host:
                            break
        return usage
