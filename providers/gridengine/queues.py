"""Describe each cluster queue, as it is for each submitter."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from .._batch.cluster import ANYONE, Downtime, Job, JobState, Node, NodeOffer, Queue, Submitter
from .._batch.limits import Limits
from .._batch.quantities import get_highest_limit, get_lowest_limit, parse_integer
from .access import Owner
from .free_slots import FreeSlotCounter
from .instances import InstanceGroup
from .jobs import get_job_number
from .offers import GroupOffer, build_pool_offers, build_slot_limits, get_default_memory, get_virtual_memory_limit
from .reservations import Reservation
from .scheduler import Scheduler
from .syntax import Settings, parse_names
from .usage import Allocation, Candidate, SlotCounter

_STOPPED_STATES = frozenset("CdDs")
"""Suspended or disabled, by an administrator or a calendar."""
_STARTED_STATES = (JobState.RUNNING, JobState.SUSPENDED)

type _Groups = tuple[InstanceGroup, ...]


def _get_scheduling_policy(settings: Settings) -> str | None:
    weights = [parse_integer(settings.get(key)) for key in ("weight_tickets_share", "weight_tickets_functional")]
    if None in weights:
        return None
    return "fairshare" if any(weights) else "fifo"


def _list_subordinate_names(groups: Iterable[InstanceGroup]) -> set[str]:
    """Return the queues in lists such as `low=2,idle` and `slots=8(low:1:sr)`."""
    texts = {group.settings.get("subordinate_list", "") for group in groups}
    return {*re.findall(r"(?:^|[\s,(])([^\s,()=:]+)", text) for text in texts}


class QueueBuilder:
    def __init__(
        self,
        scheduler: Scheduler,
        free_slot_counter: FreeSlotCounter,
        nodes: Mapping[str, Node],
        jobs: Sequence[Job],
        reservations: Sequence[Reservation],
    ) -> None:
        self._scheduler = scheduler
        self._free_slot_counter = free_slot_counter
        self._nodes = nodes
        self._reservations = reservations
        self._subordinate_names = _list_subordinate_names(scheduler.groups)
        configuration = scheduler.configuration
        self._max_jobs = configuration.get_limit("max_jobs")
        self._max_user_jobs = configuration.get_limit("max_u_jobs")
        self._max_user_running_jobs = configuration.get_limit("maxujobs")
        self._has_user_quotas = any(rule.is_expanded("users") for rules in configuration.quota_sets for rule in rules)
        self.has_user_limits = bool(self._has_user_quotas or self._max_user_jobs or self._max_user_running_jobs)
        # An array is one job for max_jobs and max_u_jobs, but each of its tasks counts for maxujobs.
        counted_jobs = jobs if self._max_jobs or self._max_user_jobs else ()
        self._job_counts = Counter({get_job_number(job): job.user for job in counted_jobs}.values())
        self._running_counts = Counter(job.user for job in jobs if job.state in _STARTED_STATES)
        self._list_nodes = cache(self._list_nodes_uncached)
        self._list_node_offers = cache(self._list_node_offers_uncached)
        self._find_downtime = cache(self._find_downtime_uncached)
        self._build_view = cache(self._build_view_uncached)

    def build_queue(self, name: str) -> Queue:
        """Return the queue as it is for a user whom no rule names, or for its own users if it is closed to others."""
        owner = self._scheduler.access_control.find_owner(ANYONE)
        if not (owner and self._list_admitting_groups(name, owner)):
            owner = Owner(is_exempt=True)
        queue, _ = self._build_view(name, owner)
        nodes = self._list_nodes(tuple(self._scheduler.groups_by_queue[name]))
        return replace(queue, nodes=nodes, restrict=partial(self._restrict, name) if nodes else None)

    def _restrict(self, name: str, submitter: Submitter) -> Queue | None:
        owner = self._scheduler.access_control.find_owner(submitter)
        if not owner:
            return None
        queue, groups = self._build_view(name, owner)
        if not groups:
            return None
        if not self.has_user_limits:
            return queue
        user = submitter.user
        user_free_slots = get_lowest_limit(
            self._free_slot_counter.count_free_slots(groups, owner, user) if self._has_user_quotas else None,
            self._max_user_running_jobs and self._max_user_running_jobs - self._running_counts[user],
            None if self._max_user_jobs is None else self._max_user_jobs - self._job_counts[user],
        )
        is_user_full = self._max_user_jobs is not None and self._job_counts[user] >= self._max_user_jobs
        return replace(queue, user_free_slots=user_free_slots, is_full=queue.is_full or is_user_full)

    def _list_admitting_groups(self, name: str, owner: Owner) -> _Groups:
        groups = self._scheduler.groups_by_queue[name]
        return tuple(group for group in groups if all(rule.admits(owner) for rule in group.access_rules))

    def _build_view_uncached(self, name: str, owner: Owner) -> tuple[Queue, _Groups]:
        """Return the queue without the limits on single users, and those of its groups that admit `owner`."""
        scheduler = self._scheduler
        groups = self._list_admitting_groups(name, owner)
        online_groups = tuple(group for group in groups if group.is_in_service)
        environments = dict.fromkeys([*group.parallel_environments for group in online_groups])
        offers = tuple([*build_pool_offers(scheduler, online_groups, owner, item) for item in environments])
        default_memory = get_default_memory([*scheduler.list_supplies(group, owner, "") for group in online_groups])
        remaining_jobs = self._max_jobs and self._max_jobs - self._job_counts.total()
        queue = Queue(
            name,
            self._list_nodes(groups),
            starts_jobs=any(item.states.isdisjoint(_STOPPED_STATES) for group in groups for item in group.instances),
            limits=self._summarize_limits(online_groups or groups, owner),
            node_offers=self._list_node_offers(offers),
            slots=sum(group.slots * len(group.instances) for group in online_groups),
            free_slots=get_lowest_limit(self._free_slot_counter.count_free_slots(groups, owner, None), remaining_jobs),
            reserved_slots=sum(group.reserved_slots for group in online_groups),
            is_full=remaining_jobs is not None and remaining_jobs <= 0,
            downtime=self._find_downtime(online_groups),
            default_slot_memory=default_memory or None,
            guaranteed_memory=default_memory or None,
            max_jobs=self._max_jobs,
            max_user_running_jobs=self._max_user_running_jobs,
            has_preemption=self._has_preemption(name, groups),
            scheduling_policy=_get_scheduling_policy(scheduler.configuration.settings),
        )
        return queue, groups

    def _has_preemption(self, name: str, groups: _Groups) -> bool | None:
        if name not in self._scheduler.configuration.queues:
            return None
        has_thresholds = any(parse_names(group.settings.get("suspend_thresholds")) for group in groups)
        return has_thresholds or name in self._subordinate_names

    def _summarize_limits(self, groups: _Groups, owner: Owner) -> Limits:
        """Return the highest limits that any of `groups` has."""
        slot_limits = []
        virtual_memory_limits = []
        for group in groups:
            for environment in group.parallel_environments or [""]:
                supplies = self._scheduler.list_supplies(group, owner, environment)
                slot_limits.append(build_slot_limits(group, supplies))
                virtual_memory_limits.append(get_virtual_memory_limit(supplies, group.slots if environment else 1))
        return Limits(
            max_wall_seconds=get_highest_limit(limits.max_wall_seconds for limits in slot_limits),
            max_cpu_seconds=get_highest_limit(limits.max_cpu_seconds for limits in slot_limits),
            max_slot_memory=get_highest_limit(limits.max_slot_memory for limits in slot_limits),
            max_virtual_memory=get_highest_limit(virtual_memory_limits),
        )

    def _list_nodes_uncached(self, groups: _Groups) -> list[Node]:
        return [self._nodes[name] for group in groups for name in group.host_names if name in self._nodes]

    def _list_node_offers_uncached(self, offers: Sequence[GroupOffer]) -> list[NodeOffer]:
        node_offers = []
        for group, limits, pool, shared_limits in offers:
            slots_memory = limits.max_slot_memory and limits.max_slot_memory * (limits.max_node_slots or 1)
            max_memory = get_lowest_limit(limits.max_node_memory, slots_memory) or 0
            for node in self._list_nodes((group,)):
                # The scheduler compares a request with the configured limits, and not with the installed memory.
                is_overcommitted = max_memory > (node.hardware.memory or 0)
                offered_node = replace(node, allocatable_memory=max_memory) if is_overcommitted else node
                node_offers.append(NodeOffer(offered_node, limits, pool, shared_limits=shared_limits))
        return node_offers

    def _find_downtime_uncached(self, groups: _Groups) -> Downtime | None:
        """Return the first period in which advance reservations leave no slot of `groups`."""
        allocations_by_period: dict[Downtime, list[Allocation]] = defaultdict(list)
        for reservation in self._reservations:
            allocations_by_period[reservation.period] += reservation.allocations
        host_names = {*group.host_names for group in groups if group.slots}
        candidates = [Candidate(group.host_names, group.supplies) for group in groups]
        for period, allocations in sorted(allocations_by_period.items()):
            if host_names and host_names <= {allocation.host_name for allocation in allocations}:
                reserved_slots: Counter[tuple[str, str]] = Counter()
                for allocation in allocations:
                    reserved_slots[allocation.queue_name, allocation.host_name] += allocation.slots
                usage = self._scheduler.sum_usage(allocations, reserved_slots)
                if not SlotCounter(usage=usage).count_slots(candidates):
                    return period
        return None
