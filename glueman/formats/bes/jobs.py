"""Determines whether computing services accept new jobs, and how many jobs they have."""

from collections import defaultdict
from typing import NamedTuple

from glueman.formats.facts import get_related, known
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

COMPUTING_SERVICE = CLASSES["ComputingService"]
_OPEN_STATES = ("production", "queueing")
_HEALTHY_STATES = ("ok", "warning")
_SUBMISSION_CAPABILITIES = frozenset(("executionmanagement.jobcreation", "executionmanagement.jobexecution"))
_FINAL_JOB_STATES = frozenset(("bes:finished", "bes:failed", "bes:terminated", "bes:cancelled"))
_COUNT_ATTRIBUTES = ("RunningJobs", "WaitingJobs", "StagingJobs", "SuspendedJobs", "PreLRMSWaitingJobs")
_LOCAL_COUNT_ATTRIBUTES = ("LocalRunningJobs", "LocalWaitingJobs", "LocalSuspendedJobs")


class JobCount(NamedTuple):
    total: int
    is_exact: bool
    """False if `total` is a lower bound."""


def accepts_jobs(snapshot: Snapshot, service: Entity) -> bool:
    """Return whether `service` has both an endpoint that accepts submissions and an open share.

    If `service` publishes only endpoints or only shares, those alone decide.
    """
    endpoints = get_related(snapshot, service, "ComputingEndpoint")
    shares = get_related(snapshot, service, "ComputingShare")
    if endpoints and not any(map(_accepts_submissions, endpoints)):
        return False
    if shares and not any(map(is_open, shares)):
        return False
    return bool(endpoints or shares)


def _accepts_submissions(endpoint: Entity) -> bool:
    return is_submission_endpoint(endpoint) and is_open(endpoint) and is_healthy(endpoint)


def is_submission_endpoint(endpoint: Entity) -> bool:
    """Return whether `endpoint` lists a job submission capability, or no capability at all."""
    # ARC's information endpoints are computing endpoints too, and stay in production while the service drains.
    capabilities = {capability.lower() for capability in endpoint["Capability"]}
    return not capabilities or not capabilities.isdisjoint(_SUBMISSION_CAPABILITIES)


def is_open(share_or_endpoint: Entity) -> bool:
    return share_or_endpoint.values["ServingState"][0] in _OPEN_STATES


def is_healthy(endpoint: Entity) -> bool:
    return endpoint["HealthState"] in _HEALTHY_STATES


def list_active_jobs(snapshot: Snapshot) -> list[Entity]:
    """Return the computing activities in `snapshot` that are not in a final BES state."""
    jobs = snapshot.get_instances(CLASSES["ComputingActivity"])
    return [job for job in jobs if _FINAL_JOB_STATES.isdisjoint(map(str.lower, job["State"]))]


def count_jobs(snapshot: Snapshot) -> JobCount:
    """Count the jobs of all services in `snapshot`. The total is at least the number of active jobs that it lists."""
    service_counts = [_count_service_jobs(snapshot, service) for service in snapshot.get_instances(COMPUTING_SERVICE)]
    published_total = sum(count.total for count in service_counts)
    active_job_count = len(list_active_jobs(snapshot))
    if active_job_count > published_total:
        return JobCount(active_job_count, is_exact=False)
    return JobCount(published_total, is_exact=all(count.is_exact for count in service_counts))


def _count_service_jobs(snapshot: Snapshot, service: Entity) -> JobCount:
    """Return the job count that `service` publishes, or the best lower bound if that count is incomplete."""
    service_count = _get_published_count(service)
    if service_count.is_exact:
        return service_count

    # A service, its endpoints and its shares all count the same jobs, so their counts are never added. Endpoints can
    # also repeat each other's counts, and so can the shares of one queue.
    totals_by_queue: dict[str, int] = defaultdict(int)
    for share in get_related(snapshot, service, "ComputingShare"):
        queue = known(share, "MappingQueue") or share.id
        local_job_count = sum(known(share, name) or 0 for name in _LOCAL_COUNT_ATTRIBUTES)
        totals_by_queue[queue] = max(totals_by_queue[queue], _get_published_count(share).total - local_job_count)
    endpoints = get_related(snapshot, service, "ComputingEndpoint")
    endpoint_totals = [_get_published_count(endpoint).total for endpoint in endpoints]
    return JobCount(max(service_count.total, sum(totals_by_queue.values()), *endpoint_totals), is_exact=False)


def _get_published_count(entity: Entity) -> JobCount:
    """Return the TotalJobs of `entity`, or else the sum of its known counts by job state."""
    total = known(entity, "TotalJobs")
    if total is not None:
        return JobCount(total, is_exact=True)
    counts = [known(entity, name) for name in _COUNT_ATTRIBUTES]
    return JobCount(sum(count for count in counts if count is not None), is_exact=None not in counts)
