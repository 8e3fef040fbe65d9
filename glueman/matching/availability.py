"""The requirements that apply to every job: serving and health states, and the absence of downtimes."""

from datetime import datetime

from glueman.formats.bes.jobs import is_healthy, is_open, is_submission_endpoint
from glueman.formats.facts import known
from glueman.matching.queues import index_queues
from glueman.matching.requirements import Mismatch, Requirement, make_refusal
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

ACCEPTS_JOBS_LABEL = "takes jobs"


def _check_serving_state(entity: Entity) -> Mismatch | None:
    return None if is_open(entity) else make_refusal(f"ServingState is {entity['ServingState']}")


def _check_submission_endpoint(endpoint: Entity) -> Mismatch | None:
    if not is_submission_endpoint(endpoint):
        return make_refusal("Capability does not include job creation")
    if not is_healthy(endpoint):
        return make_refusal(f"HealthState is {endpoint['HealthState']}")
    return _check_serving_state(endpoint)


def build_state_requirement(snapshot: Snapshot) -> Requirement:
    """Return a requirement that the share, its queue and the endpoint accept jobs."""
    refusal_messages = index_queues(snapshot).refusal_messages

    def check_share(share: Entity) -> Mismatch | None:
        return make_refusal(refusal_messages[share]) if share in refusal_messages else _check_serving_state(share)

    return Requirement(
        ACCEPTS_JOBS_LABEL,
        check_share=check_share if refusal_messages else _check_serving_state,
        check_endpoint=_check_submission_endpoint,
    )


def build_downtime_requirement(snapshot: Snapshot, start_time: datetime, duration_seconds: float) -> Requirement:
    """Return a requirement that the share and the endpoint have no downtime `duration_seconds` from `start_time`."""

    def check_period(downtime_start: str | None, downtime_end: str | None, seconds: float) -> Mismatch | None:
        if not (downtime_start or downtime_end):
            return None
        if downtime_start and (datetime.fromisoformat(downtime_start) - start_time).total_seconds() >= max(seconds, 1):
            return None
        if downtime_end and datetime.fromisoformat(downtime_end) <= start_time:
            return None
        start_clause = f" from {downtime_start}" if downtime_start else ""
        return make_refusal(f"a downtime is scheduled{start_clause} until {downtime_end or 'further notice'}")

    def check_endpoint(endpoint: Entity) -> Mismatch | None:
        return check_period(known(endpoint, "DowntimeStart"), known(endpoint, "DowntimeEnd"), duration_seconds)

    downtimes = index_queues(snapshot).downtimes

    def check_share(share: Entity) -> Mismatch | None:
        if share not in downtimes:
            return None
        # The placeholder of a queue with no default is longer than any announcement.
        return check_period(*downtimes[share], duration_seconds or share["DefaultWallTime"] or 0)

    return Requirement("no downtime", check_share if downtimes else None, check_endpoint)
