"""Count the sequential jobs that could start now, if they request no more than the defaults."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from .._batch.quantities import parse_integer
from .access import Owner
from .hosts import Host
from .instances import InstanceGroup
from .offers import is_open_to_plain_jobs
from .resources import Supply
from .scheduler import Scheduler
from .syntax import parse_assignments
from .usage import Candidate, SlotCounter, Usage


class _GroupSupplies(NamedTuple):
    group: InstanceGroup
    host_supplies: tuple[Supply, ...]
    shared_supplies: Sequence[Supply]
    free_slots: float | None
    """What remains of `host_supplies`, or None if that depends on the user."""


class FreeSlotCounter:
    def __init__(self, scheduler: Scheduler, hosts: Mapping[str, Host], usage: Usage) -> None:
        self._scheduler = scheduler
        self._hosts = hosts
        self._usage = usage
        self._load_adjustments = dict(parse_assignments(scheduler.configuration.settings.get("job_load_adjustments")))
        self._count_load_limits = cache(self._count_load_limits_uncached)
        self._count_host_slots = cache(self._count_host_slots_uncached)
        self._list_supplies = cache(self._list_supplies_uncached)

    def _count_load_limits_uncached(self, group: InstanceGroup) -> dict[str, float]:
        """Return how many jobs can start on each host before their assumed load exceeds a load threshold.

        An instance in any state, such as an alarm or a suspension, starts no job, and is omitted.
        """
        limits = {instance.host_name: math.inf for instance in group.instances if not instance.states}
        for name, threshold_text in parse_assignments(group.settings.get("load_thresholds")):
            resource = group.complexes.find_resource(name)
            if not resource or resource.is_consumable or resource.name not in self._load_adjustments:
                continue
            threshold = resource.parse_amount(threshold_text)
            adjustment = resource.parse_amount(self._load_adjustments[resource.name])
            for host_name in limits if adjustment else ():
                values = self._hosts[host_name].values
                headroom = abs(threshold - resource.parse_amount(values.get(resource.name, "-")))
                # A value such as np_load_avg is divided by the number of processors.
                divisor = parse_integer(values.get("num_proc")) if resource.name.startswith("np_") else 1
                if math.isfinite(headroom):
                    limits[host_name] = min(limits[host_name], math.ceil(headroom * (divisor or 1) / adjustment))
        return limits

    def _count_host_slots_uncached(self, group: InstanceGroup, supplies: tuple[Supply, ...], user: str) -> float:
        load_limits = self._count_load_limits(group)
        counts = SlotCounter(usage=self._usage, user=user).count_by_host(Candidate(list(load_limits), supplies))
        return sum(map(min, counts.values(), load_limits.values()))

    def _list_supplies_uncached(
        self, groups: Sequence[InstanceGroup], owner: Owner, *, has_user_quotas: bool
    ) -> list[_GroupSupplies]:
        results = []
        for group in groups:
            supplies = self._scheduler.list_supplies(group, owner, "")
            if self._scheduler.is_admitted(group, owner, "") and is_open_to_plain_jobs(group, supplies):
                supplies = [item for item in supplies if item.counter and (has_user_quotas or not item.is_per_user)]
                host_supplies = tuple(supply for supply in supplies if supply.is_per_host)
                is_per_user = any(supply.is_per_user for supply in host_supplies)
                results.append(
                    _GroupSupplies(
                        group,
                        host_supplies,
                        [supply for supply in supplies if not supply.is_per_host],
                        None if is_per_user else self._count_host_slots(group, host_supplies, ""),
                    )
                )
        return results

    def count_free_slots(self, groups: tuple[InstanceGroup, ...], owner: Owner, user: str | None) -> int:
        """Return the free slots of `groups`. If `user` is None, the quotas on single users do not apply."""
        all_supplies = self._list_supplies(groups, owner, has_user_quotas=user is not None)
        return SlotCounter(usage=self._usage, user=user or "").fill_shared_supplies(
            (shared_supplies, self._count_host_slots(group, host_supplies, user or "") if slots is None else slots)
            for group, host_supplies, shared_supplies, slots in all_supplies
        )
