"""The results of matching a job, and their JSON representation."""

from collections.abc import Iterator
from typing import Any, NamedTuple, override

from glueman.formats.facts import known
from glueman.matching.topology import get_queue_name
from glueman.model.entity import Entity


class Reason(NamedTuple):
    """A requirement that a share fails or cannot be judged on, with the explanation."""

    requirement: str
    why: str

    @override
    def __str__(self) -> str:
        return f"{self.requirement}: {self.why}"

    def as_json(self) -> dict[str, str]:
        return {"requirement": self.requirement, "why": self.why}


class Match(NamedTuple):
    """A share that can run the job."""

    rank: int
    """1 is the best."""
    share: Entity
    endpoint: Entity
    """The endpoint to submit the job to."""
    site: str | None
    """The ID of the service's AdminDomain."""
    unjudged: tuple[Reason, ...]
    """The requirements that this share may or may not satisfy."""

    def as_json(self) -> dict[str, Any]:
        share = self.share
        return {
            "share": share.id,
            "endpoint": self.endpoint.id,
            "site": self.site,
            "rank": self.rank,
            "url": self.endpoint.values["URL"][0],
            "queue": get_queue_name(share),
            "wait": known(share, "EstimatedAverageWaitingTime"),
            "free_slots": known(share, "FreeSlots"),
            "unjudged": [reason.as_json() for reason in self.unjudged],
        }


class Refusal(NamedTuple):
    """A share that cannot run the job."""

    share: Entity
    site: str | None
    reasons: tuple[Reason, ...]

    def as_json(self) -> dict[str, Any]:
        return {
            "share": self.share.id,
            "endpoint": None,
            "site": self.site,
            "rank": None,
            "refused": [reason.as_json() for reason in self.reasons],
        }


class Matches(NamedTuple):
    """The result of matching one job against a snapshot."""

    ranked: list[Match]
    """Sorted by rank."""
    refused: list[Refusal]
    """Sorted by share ID."""
    unjudged: list[Reason]
    """The requirements that were not judged on some ranked share, or that cannot be judged on any share."""
    total: int
    """The number of matching shares, regardless of the `limit` option."""

    def as_json(self) -> Iterator[dict[str, Any]]:
        """Yield one JSON object per share: the ranked shares, then the refused shares."""
        yield from map(Match.as_json, self.ranked)
        yield from map(Refusal.as_json, self.refused)
