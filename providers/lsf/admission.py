"""Build each queue as it is for one submitter, and list the names that LSF's rules distinguish."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from .._batch.cluster import Principals, Queue, Submitter
from .._batch.limits import Limits
from .._batch.quantities import get_lowest_limit
from .availability import Availability, bounds_job_size, count_job_slots
from .config import Config
from .jobs import Allocation
from .queues import QueueDefinition
from .reservations import ReservationSchedule
from .slot_limits import UNSCOPED, SlotLimit, remove_overridden_limits
from .tables import ALL
from .usage import Consumer
from .users import DEFAULT_USER, Identity, UserGroups, UserRow


def _subtract_from_limit(limit: int | None, counts: Iterable[int]) -> int | None:
    return None if limit is None else limit - sum(counts)


def _find_lowest_value(limits: Iterable[SlotLimit]) -> int | None:
    """Return the lowest of those `limits` that count the slots or jobs on all hosts. A job has at least one slot."""
    return get_lowest_limit(*(int(limit.value) for limit in limits if limit.hosts == UNSCOPED))


class QueueBuilder:
    def __init__(
        self,
        config: Config,
        definitions: Sequence[QueueDefinition],
        user_groups: UserGroups,
        user_rows: Mapping[str, UserRow],
        slot_limits: Sequence[SlotLimit],
        availability: Availability,
        schedule: ReservationSchedule,
    ) -> None:
        self._default_project = config.default_project
        self._definitions = {definition.queue.name: definition for definition in definitions}
        self._user_groups = user_groups
        self._user_rows = user_rows
        self._slot_limits = slot_limits
        self._limits_by_queue = {
            name: {limit for limit in slot_limits if limit.queues.names.matches([name])} for name in self._definitions
        }
        self._availability = availability
        self._schedule = schedule
        self._free_pending_jobs = _subtract_from_limit(
            config.max_pending_jobs, (definition.pending_jobs for definition in definitions)
        )
        self._free_pending_slots = _subtract_from_limit(
            config.max_pending_slots, (definition.pending_slots for definition in definitions)
        )
        self._select_user_limits = cache(self._select_user_limits_uncached)
        self._count_pending_room = cache(self._count_pending_room_uncached)
        self._count_closed_slots = cache(schedule.count_closed_slots)

    def build_queue(self, definition: QueueDefinition) -> Queue:
        """Return the queue as it is for a user whom no rule names, regardless of its access lists."""
        queue = self._apply_limits(definition, Submitter())
        queue.restrict = partial(self._restrict_queue, definition)
        return queue

    def count_max_job_slots(self, queue_name: str, user: str, project: str) -> float:
        """Return the most slots that a job which is already in `queue_name` can be given."""
        definition = self._definitions.get(queue_name)
        if not definition:
            return math.inf
        limits, consumer = self._select_limits(queue_name, Submitter(project, user))
        plan = self._availability.get_plan(definition, limits, consumer)
        return min(count_job_slots(plan, limits), definition.queue.limits.max_slots or math.inf)

    def _restrict_queue(self, definition: QueueDefinition, submitter: Submitter) -> Queue | None:
        identity = self._user_groups.find_identity(submitter)
        if not all(access_list.matches(identity) for access_list in definition.access_lists):
            return None
        queue = self._apply_limits(definition, submitter)
        return None if 0 in (queue.max_running_jobs, queue.max_user_running_jobs, queue.slots) else queue

    def _select_user_limits_uncached(self, identity: Identity, project: str) -> list[SlotLimit]:
        limits = self._slot_limits
        return [
            item for item in limits if item.users.names.matches(identity) and item.projects.names.matches([project])
        ]

    def _select_limits(self, queue_name: str, submitter: Submitter) -> tuple[list[SlotLimit], Consumer]:
        """Return the limits on the jobs of `submitter` in `queue_name`, and the consumer to whom they are charged."""
        consumer = Consumer(submitter.user, submitter.account or self._default_project, queue_name)
        user_limits = self._select_user_limits(self._user_groups.find_identity(submitter), consumer.project)
        limits = [limit for limit in user_limits if limit in self._limits_by_queue[queue_name]]
        return remove_overridden_limits(limits), consumer

    def _count_pending_room_uncached(self, submitter: Submitter) -> int | None:
        """Return the most slots that the limits on pending jobs allow a new job of `submitter` to request."""
        names = {*self._user_groups.find_identity(submitter)}
        if submitter.user not in self._user_rows:
            names.add(DEFAULT_USER)
        rows = [self._user_rows[name] for name in names if name in self._user_rows]
        free_jobs = get_lowest_limit(self._free_pending_jobs, *(row.free_pending_jobs for row in rows))
        free_slots = get_lowest_limit(self._free_pending_slots, *(row.free_pending_slots for row in rows))
        if free_jobs is not None and free_jobs <= 0:
            return 0
        return free_slots and max(0, free_slots)

    def _apply_limits(self, definition: QueueDefinition, submitter: Submitter) -> Queue:
        queue = definition.queue
        limits, consumer = self._select_limits(queue.name, submitter)
        plan = self._availability.get_plan(definition, limits, consumer)
        job_slots = count_job_slots(plan, limits)
        free_slots, user_free_slots = self._availability.count_free_slots(plan, limits, consumer)
        pending_room = self._count_pending_room(submitter)
        is_full = pending_room == 0
        if is_full or definition.is_interactive_only or min(free_slots, job_slots) < (queue.limits.min_slots or 1):
            free_slots = 0
        shared_limits = [limit for limit in limits if not limit.users.is_each]
        return replace(
            queue,
            nodes=plan.nodes,
            node_offers=plan.offers if job_slots else (),
            limits=_limit_job_slots(queue.limits, job_slots, pending_room),
            slots=_find_lowest_value(filter(bounds_job_size, shared_limits)),
            free_slots=free_slots,
            user_free_slots=min(free_slots, user_free_slots),
            reserved_slots=self._count_closed_slots(definition.host_names),
            is_full=is_full,
            downtime=self._schedule.find_downtime(definition.host_names),
            # The publisher compares this with the running jobs of all users.
            max_running_jobs=_find_lowest_value(item for item in limits if item.users == item.projects == UNSCOPED),
            max_user_running_jobs=_find_lowest_value(limit for limit in limits if limit.users.is_each),
        )


@cache
def _limit_job_slots(limits: Limits, *max_slot_counts: int | None) -> Limits:
    """Return `limits`, with `max_slots` at most `max_slot_counts`. A count of 0 is published by other means."""
    return limits._replace(max_slots=get_lowest_limit(limits.max_slots, *filter(None, max_slot_counts)))


def collect_principals(
    definitions: Iterable[QueueDefinition],
    user_groups: UserGroups,
    user_rows: Iterable[str],
    slot_limits: Sequence[SlotLimit],
    allocations: Collection[Allocation],
) -> Principals:
    user_lists = [*(*item.access_lists for item in definitions), *(limit.users.names for limit in slot_limits)]
    names = {*user_rows, *(*names.included | names.excluded for names in user_lists)}
    names.update(*(members.excluded for members in user_groups.by_name.values()))
    projects = {*limit.projects.names.included | limit.projects.names.excluded for limit in slot_limits}
    # Under a limit for each user or project, those with started jobs differ from the others.
    if any(limit.users.is_each for limit in slot_limits):
        names.update(allocation.user for allocation in allocations)
    if any(limit.projects.is_each for limit in slot_limits):
        projects.update(allocation.project for allocation in allocations)
    return Principals(
        accounts=projects - {ALL, ""},
        groups=set(user_groups.unix_groups),
        users={name for name in names if not name.endswith("/")} - {ALL, DEFAULT_USER, ""},
        group_members=user_groups.list_members(),
    )
