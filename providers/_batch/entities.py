"""Print the attributes that several classes of a cluster's entities have in common."""

import time
from collections.abc import Mapping, Sequence

from .._ini import Attributes, print_section
from .._values import MB
from .cluster import Downtime
from .usage import JobCounts

_MAX_TIMESTAMP = 253402300799
"""9999-12-31T23:59:59Z"""


def format_unix_time(timestamp: int | None) -> str | None:
    if timestamp is None or not 0 < timestamp <= _MAX_TIMESTAMP:
        return None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(timestamp))


def convert_to_megabytes(size: int | None) -> int | None:
    return size // MB if size else None


def get_serving_state(accepts_jobs: bool, starts_jobs: bool) -> str:
    if accepts_jobs:
        return "production" if starts_jobs else "queueing"
    return "draining" if starts_jobs else "closed"


def describe_job_counts(counts: JobCounts) -> Attributes:
    return {
        "TotalJobs": counts.total,
        "RunningJobs": counts.running,
        "WaitingJobs": counts.waiting,
        "SuspendedJobs": counts.suspended,
    }


def describe_downtime(downtime: Downtime | None) -> Attributes:
    if not downtime:
        return {}
    return {"DowntimeStart": format_unix_time(downtime.start_time), "DowntimeEnd": format_unix_time(downtime.end_time)}


def remove_unknown_values(attributes: Mapping[str, object]) -> Attributes:
    return {name: value for name, value in attributes.items() if value not in (None, "")}


def print_entity(
    class_name: str, entity_id: str, now: int, attributes: Attributes, extensions: Attributes | None = None
) -> None:
    """Print an entity with the CreationTime `now`."""
    all_attributes = {"CreationTime": format_unix_time(now), **remove_unknown_values(attributes)}
    print_section(class_name, entity_id, extensions, **all_attributes)


def print_policy(class_name: str, policy_id: str, vos: Sequence[str], **link: str) -> None:
    """Print a policy that allows `vos`, or everyone if `vos` is empty."""
    rules = [f"vo:{vo}" for vo in vos] or ["ALL"]
    print_section(class_name, policy_id, None, Scheme="basic", Rule=rules, **link)
