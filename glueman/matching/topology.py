"""Resolve the endpoints and the node types of each computing share, once per snapshot."""

from functools import cache
from typing import NamedTuple

from glueman.formats.facts import get_host, get_related, known
from glueman.matching.capacity import Capacity, read_capacity
from glueman.model.classes import CLASSES, GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.snapshot.snapshot import Snapshot

SHARE = CLASSES["ComputingShare"]
_SERVICE = CLASSES["ComputingService"]
_ENDPOINT = CLASSES["ComputingEndpoint"]
_MANAGER = CLASSES["ComputingManager"]
_ENVIRONMENT = CLASSES["ExecutionEnvironment"]


class NodeType(NamedTuple):
    """An ExecutionEnvironment and its ComputingManager. Either is None if it is not published."""

    environment: Entity | None
    manager: Entity | None


class ShareContext:
    """The site, the endpoints, the node types and the capacity of a share.

    Shares with the same links and capacity, often all shares of a service, use one instance, which is evaluated once.
    """

    __slots__ = ("capacity", "endpoints", "node_types", "site")

    def __init__(
        self,
        snapshot: Snapshot,
        capacity: Capacity | None,
        service_ids: tuple[str, ...],
        endpoint_ids: tuple[str, ...],
        environment_ids: tuple[str, ...],
    ) -> None:
        service = snapshot.get(_SERVICE, service_ids[0]) if service_ids else None
        self.site: str | None = known(service, "AdminDomainID") if service else None
        self.capacity = capacity
        self.endpoints = _resolve_endpoints(snapshot, service, endpoint_ids)
        self.node_types = _resolve_node_types(snapshot, service, environment_ids)


def _resolve_endpoints(snapshot: Snapshot, service: Entity | None, endpoint_ids: tuple[str, ...]) -> list[Entity]:
    """Return the endpoints with `endpoint_ids`, or all endpoints of `service` if none of the IDs exists."""
    if service and not has_any_entity(snapshot, _ENDPOINT, endpoint_ids):
        return get_related(snapshot, service, _ENDPOINT.name)
    return [endpoint for endpoint_id in endpoint_ids if (endpoint := snapshot.get(_ENDPOINT, endpoint_id))]


def _resolve_node_types(snapshot: Snapshot, service: Entity | None, environment_ids: tuple[str, ...]) -> list[NodeType]:
    """Return the node types for `environment_ids`, or all those of `service` if none of the IDs exists.

    The result is never empty, so that checks on node types can report what is not published.
    """
    managers = get_related(snapshot, service, _MANAGER.name) if service else []
    if has_any_entity(snapshot, _ENVIRONMENT, environment_ids):
        environments = [entity for entity_id in environment_ids if (entity := snapshot.get(_ENVIRONMENT, entity_id))]
    else:
        environments = [*get_related(snapshot, manager, _ENVIRONMENT.name) for manager in managers]
    if not environments:
        return [NodeType(None, manager) for manager in managers] or [NodeType(None, None)]

    default_manager = managers[0] if len(managers) == 1 else None
    return [
        NodeType(environment, snapshot.get(_MANAGER, known(environment, "ManagerID") or "") or default_manager)
        for environment in environments
    ]


def has_any_entity(snapshot: Snapshot, cls: GlueClass, entity_ids: tuple[str, ...]) -> bool:
    """Return whether any of `entity_ids` is published or withheld under the top class of `cls`.

    Callers treat links that all dangle as absent, because stock ARC publishes such links. A withheld target counts as
    existing, so that no other entity is substituted for it.
    """
    tables = (snapshot.published[cls.top], snapshot.withheld[cls.top])
    return any(entity_id in table for table in tables for entity_id in entity_ids)


def get_queue_name(share: Entity) -> str | None:
    queue_name: str | None = known(share, "MappingQueue") or known(share, "Name")
    return queue_name


def parse_host(address: str) -> str:
    """Return the host of `address`, which is a URL or a bare HOST:PORT as HTCondor-CEs publish."""
    return get_host(address if "//" in address else f"//{address}")


def list_share_contexts(snapshot: Snapshot) -> list[tuple[Entity, ShareContext]]:
    """Return every computing share of `snapshot` with its context. The list is cached in `snapshot`."""

    def build_list() -> list[tuple[Entity, ShareContext]]:
        @cache
        def get_context(capacity: Capacity | None, *linked_ids: tuple[str, ...] | None) -> ShareContext:
            return ShareContext(snapshot, capacity, *(entity_ids or () for entity_ids in linked_ids))

        link_names = ("ServiceID", "EndpointID", "ResourceID")
        contexts = []
        for share in snapshot.get_instances(SHARE):
            capacity = read_capacity(share) if EXTENSIONS_KEY in share.values else None
            # With `map` and `cache`, a share whose context already exists runs no Python function here.
            contexts.append((share, get_context(capacity, *map(share.values.get, link_names))))
        return contexts

    return snapshot.memoize(ShareContext, build_list)
