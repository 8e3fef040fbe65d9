"""Compile the resource requests of a job, and query conditions, into requirements for one snapshot."""

from collections.abc import Iterator
from datetime import datetime

from glueman.formats.facts import known
from glueman.matching import software, storage
from glueman.matching.availability import build_downtime_requirement
from glueman.matching.limits import build_amount_requirement, estimate_duration_seconds
from glueman.matching.requirements import Mismatch, Requirement, make_refusal, make_unjudged, make_unpublished
from glueman.matching.resources import ResourceRequest, ResourceType, truncate_text
from glueman.matching.topology import SHARE, NodeType, get_queue_name, parse_host
from glueman.model.entity import Entity
from glueman.snapshot.conditions import get_condition_path, parse_conditions
from glueman.snapshot.paths import parse_path
from glueman.snapshot.snapshot import Snapshot

_CONDITION_IS_FALSE = make_refusal("the condition is false")


def compile_requests(snapshot: Snapshot, requests: list[ResourceRequest], now: datetime) -> Iterator[Requirement]:
    """Yield the downtime requirement, then a requirement for each distinct request in `requests`.

    The job starts at `now` unless it requests a later start time, which affects only the downtime requirement.
    """
    start_times = [request.value for request in requests if request.resource_type is ResourceType.START_TIME]
    yield build_downtime_requirement(snapshot, max([now, *start_times]), estimate_duration_seconds(requests))
    for request in dict.fromkeys(requests):
        if request.resource_type is not ResourceType.START_TIME:
            yield _compile_request(snapshot, request, requests)


def compile_condition(snapshot: Snapshot, condition: str, *, explain: bool) -> Requirement:
    """Return a requirement that is satisfied by exactly the shares that `query` selects with `condition`.

    If `explain` is true, a refusal lists the share's values of the attribute in `condition`.
    """
    predicate = parse_conditions(SHARE, [condition]).build_predicate(snapshot)
    path = parse_path(SHARE, get_condition_path(condition))
    get_values = path.make_getter(snapshot)

    def check_share(share: Entity) -> Mismatch | None:
        if predicate(share):
            return None
        if not explain:
            return _CONDITION_IS_FALSE
        values = ", ".join(map(str, get_values(share)))
        return make_refusal(truncate_text(f"{path.name} is {values or 'not published'}"))

    return Requirement(truncate_text(condition), check_share=check_share)


def _compile_request(snapshot: Snapshot, request: ResourceRequest, all_requests: list[ResourceRequest]) -> Requirement:
    match request.resource_type:
        case ResourceType.UNSUPPORTED:
            mismatch = make_unjudged(request.value)
            return Requirement(request.label, check_node_type=lambda _node_type: mismatch)
        case ResourceType.QUEUE:
            return _build_queue_requirement(request)
        case ResourceType.HOSTS:
            return _build_host_requirement(request)
        case ResourceType.CONNECTIVITY:
            return _build_connectivity_requirement(request)
        case ResourceType.PLATFORM:
            return software.build_platform_requirement(request)
        case ResourceType.OPERATING_SYSTEM:
            return software.build_operating_system_requirement(request)
        case ResourceType.MIDDLEWARE:
            return software.build_middleware_requirement(request)
        case ResourceType.APPLICATION:
            return software.build_application_requirement(snapshot, request)
        case ResourceType.PARALLEL_LIBRARY:
            return software.build_parallel_library_requirement(snapshot, request)
        case ResourceType.CLOSE_STORAGE:
            return storage.build_close_storage_requirement(snapshot, request)
        case ResourceType.MOUNT_POINT:
            return storage.build_mount_point_requirement(snapshot, request)
        case _:
            return build_amount_requirement(snapshot, request, all_requests)


def _build_queue_requirement(request: ResourceRequest) -> Requirement:
    must_match = request.operator == "="

    def check_share(share: Entity) -> Mismatch | None:
        queue_name = get_queue_name(share)
        if not queue_name:
            return make_unpublished("MappingQueue", "Name")
        is_match = queue_name == request.value
        return None if is_match == must_match else make_refusal(f"the queue is {truncate_text(queue_name)}")

    return Requirement(request.label, check_share=check_share)


def _build_host_requirement(request: ResourceRequest) -> Requirement:
    must_match = request.operator == "="

    def check_endpoint(endpoint: Entity) -> Mismatch | None:
        url = known(endpoint, "URL")
        if not url:
            return make_unpublished("URL")
        host = parse_host(url)
        is_match = host in request.value
        return None if is_match == must_match else make_refusal(f"the host is {truncate_text(host)}")

    return Requirement(request.label, check_endpoint=check_endpoint)


def _build_connectivity_requirement(request: ResourceRequest) -> Requirement:
    attribute_name = request.value

    def check_node_type(node_type: NodeType) -> Mismatch | None:
        is_connected = node_type.environment[attribute_name] if node_type.environment else None
        if is_connected is None:
            return make_unpublished(attribute_name)
        return None if is_connected else make_refusal(f"{attribute_name} is false")

    return Requirement(request.label, check_node_type=check_node_type)
