"""Count what jobs and advance reservations consume of each supply, and how many slots fit in the remainder."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from .resources import NO_REQUESTS, Requests, Resource, Supply, get_demand

_NO_CONSUMPTION: Mapping[str, float] = frozendict()


class Allocation(NamedTuple):
    """The part of a started job, or of an advance reservation, that is in one queue instance."""

    queue_name: str
    host_name: str
    slots: int
    requests: Requests = NO_REQUESTS
    parallel_environment: str = ""
    is_master: bool = True
    user: str | None = None
    """None for a reservation, to which quotas do not apply."""
    project: str = ""

    def get_consumption(self, resource: Resource) -> float:
        demand = get_demand(resource, self.requests)
        if demand == math.inf:
            return 0
        if resource.consumable == "YES":
            return demand * self.slots
        return demand if self.is_master or resource.consumable == "HOST" else 0


class Usage:
    """The consumption of supplies. That of a supply that all hosts share is stored for the host ""."""

    def __init__(self) -> None:
        self._amounts: dict[tuple[str, str, str], dict[str, float]] = {}

    @staticmethod
    def _build_key(supply: Supply, user: str) -> tuple[str, str, str]:
        return supply.counter, supply.resource.name, user if supply.is_per_user else ""

    def add(self, supply: Supply, user: str, host_name: str, amount: float) -> None:
        amounts = self._amounts.setdefault(self._build_key(supply, user), {})
        scope = host_name if supply.is_per_host else ""
        amounts[scope] = amounts.get(scope, 0) + amount

    def get_amounts_by_host(self, supply: Supply, user: str = "") -> Mapping[str, float]:
        return self._amounts.get(self._build_key(supply, user), _NO_CONSUMPTION)


NO_USAGE = Usage()


class Candidate(NamedTuple):
    """Hosts on which a job may run, and the supplies that limit it on each of them."""

    host_names: Sequence[str]
    supplies: Sequence[Supply]


class SlotCounter(NamedTuple):
    """Counts the slots with `requests` that `user` could be given in addition to `usage`."""

    requests: Requests = NO_REQUESTS
    usage: Usage = NO_USAGE
    user: str = ""
    is_one_job: bool = False
    """Whether the slots are those of one parallel job. Otherwise each slot is a job."""
    host_slots: int = 0
    """If set, the number of slots that must be on each host."""

    def count_in_supply(self, supply: Supply, used_amount: float = 0) -> float:
        resource = supply.resource
        if resource.relation == "EXCL":
            return 0 if used_amount else math.inf
        demand = get_demand(resource, self.requests)
        if not demand or supply.amount == math.inf:
            return math.inf
        count = max(0, math.floor((supply.amount - used_amount) / demand))
        return math.inf if count and self.is_one_job and resource.consumable != "YES" else count

    def _count_on_empty_host(self, supplies: Iterable[Supply]) -> float:
        counts = [self.count_in_supply(supply) for supply in supplies if supply.counter and supply.is_per_host]
        return min(counts, default=math.inf)

    def count_by_host(self, candidate: Candidate) -> dict[str, float]:
        """Return the slots on each host of `candidate`, regardless of the supplies that hosts share."""
        supplies = [supply for supply in candidate.supplies if supply.counter and supply.is_per_host]
        counts = dict.fromkeys(candidate.host_names, self._count_on_empty_host(supplies))
        for supply in supplies:
            used_amounts = self.usage.get_amounts_by_host(supply, self.user)
            count_in_supply = cache(partial(self.count_in_supply, supply))
            for host_name in counts.keys() & used_amounts.keys():
                counts[host_name] = min(counts[host_name], count_in_supply(used_amounts[host_name]))
        return counts

    def count_slots(self, candidates: Iterable[Candidate]) -> int:
        return self.fill_shared_supplies(
            (candidate.supplies, self.count_host_slots(candidate)) for candidate in candidates
        )

    def count_host_slots(self, candidate: Candidate) -> float:
        if self.usage is NO_USAGE and candidate.host_names:
            host_counts = {self._count_on_empty_host(candidate.supplies): len(candidate.host_names)}
        else:
            host_counts = Counter(self.count_by_host(candidate).values())
        if self.host_slots:
            return self.host_slots * sum(count for slots, count in host_counts.items() if slots >= self.host_slots)
        return sum(slots * count for slots, count in host_counts.items())

    def fill_shared_supplies(self, slot_counts: Iterable[tuple[Sequence[Supply], float]]) -> int:
        """Return how many of the slots in `slot_counts` fit in the supplies beside them that hosts share."""
        remaining_counts: dict[Supply, float] = {}
        total_count = 0
        for supplies, slot_count in slot_counts:
            shared_supplies = [supply for supply in supplies if supply.counter and not supply.is_per_host]
            for supply in shared_supplies:
                if supply not in remaining_counts:
                    used_amount = self.usage.get_amounts_by_host(supply, self.user).get("", 0)
                    remaining_counts[supply] = self.count_in_supply(supply, used_amount)
            # A queue instance always has a supply of slots, so the count is finite.
            granted_count = int(min([slot_count, *(remaining_counts[supply] for supply in shared_supplies)]))
            granted_count -= granted_count % (self.host_slots or 1)
            total_count += granted_count
            for supply in shared_supplies:
                remaining_counts[supply] -= granted_count
        return total_count
