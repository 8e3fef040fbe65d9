"""The strategies that order the matching shares, and their registry."""

import math
from functools import cache
from random import Random
from typing import Protocol
lazy from importlib.metadata import entry_points

from glueman.formats.facts import known
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError, quote_excerpt

DEFAULT_RANKING = "shortest-wait"


class Ranking(Protocol):
    def __call__(self, share: Entity, rng: Random, /) -> tuple[float, ...]:
        """Return the sort key of `share`. The lowest key ranks first."""


def _get_wait_seconds(share: Entity) -> float:
    """Return the estimated waiting time of `share`, or infinity if it is unknown."""
    wait_seconds: int | None = known(share, "EstimatedAverageWaitingTime")
    return math.inf if wait_seconds is None else wait_seconds


def _get_free_slots(share: Entity) -> int:
    """Return the number of free slots of `share`, or -1 if it is unknown."""
    free_slots: int | None = known(share, "FreeSlots")
    return -1 if free_slots is None else free_slots


def _compute_backlog(share: Entity) -> float:
    """Return the number of waiting jobs per running job of `share`, or infinity if it is unknown."""
    waiting_jobs: int | None = known(share, "WaitingJobs")
    if waiting_jobs is None:
        return math.inf
    running_jobs: int = known(share, "RunningJobs") or 0
    return waiting_jobs / (running_jobs + 1)


def rank_by_shortest_wait(share: Entity, _rng: Random) -> tuple[float, ...]:
    """Order by waiting time, then by free slots. The backlog breaks ties between shares that have no waiting time."""
    wait_seconds = _get_wait_seconds(share)
    backlog = _compute_backlog(share) if wait_seconds == math.inf else 0
    return wait_seconds, -max(_get_free_slots(share), 0), backlog


def rank_by_free_slots(share: Entity, rng: Random) -> tuple[float, ...]:
    return -_get_free_slots(share), *rank_by_shortest_wait(share, rng)


def rank_by_weighted_random(share: Entity, rng: Random) -> tuple[float, ...]:
    """Order randomly, so that `share` ranks first with a probability proportional to its free slots plus one."""
    # Each of several exponential variates is the minimum with a probability proportional to its rate.
    rate = max(_get_free_slots(share), 0) + 1
    return (rng.expovariate(rate),)


BUILT_IN: frozendict[str, Ranking] = frozendict(
    {
        DEFAULT_RANKING: rank_by_shortest_wait,
        "most-free": rank_by_free_slots,
        "random": rank_by_weighted_random,
    }
)


@cache
def _load_plugin_rankings() -> dict[str, Ranking]:
    return {entry_point.name: entry_point.load() for entry_point in entry_points(group="glueman.rankings")}


def list_ranking_names() -> list[str]:
    return list({**BUILT_IN, **_load_plugin_rankings()})


def find_ranking(name: str) -> Ranking:
    """Return the built-in or installed ranking `name`. Raise GluemanError if there is none."""
    ranking = BUILT_IN.get(name) or _load_plugin_rankings().get(name)
    if not ranking:
        raise GluemanError(f"unknown ranking {quote_excerpt(name)}; choose from {', '.join(list_ranking_names())}")
    return ranking
