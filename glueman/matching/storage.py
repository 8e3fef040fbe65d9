"""Check for storage that is close to a share: mounted on its nodes, or linked to its service by a fast network."""

from collections import defaultdict
from pathlib import PurePosixPath

from glueman.formats.facts import get_host, known
from glueman.matching.requirements import Mismatch, Requirement, make_refusal
from glueman.matching.resources import ResourceRequest, truncate_text
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

_STORAGE_SERVICE = CLASSES["StorageService"]
_STORAGE_ENDPOINT = CLASSES["StorageEndpoint"]
_TO_STORAGE_SERVICE = CLASSES["ToStorageService"]
_TO_COMPUTING_SERVICE = CLASSES["ToComputingService"]
_NOT_CLOSE = make_refusal("no ToStorageService or ToComputingService links the service to the storage")
_NO_MOUNTS = make_refusal("no ToStorageService is published")


def build_close_storage_requirement(snapshot: Snapshot, request: ResourceRequest) -> Requirement:
    """Return a requirement that the storage service in `request` is the share's default, or linked to its service."""
    storage_ids = _find_storage_service_ids(snapshot, request.value)
    links = (*snapshot.get_instances(_TO_STORAGE_SERVICE), *snapshot.get_instances(_TO_COMPUTING_SERVICE))
    close_service_ids = {
        known(link, "ComputingServiceID") for link in links if known(link, "StorageServiceID") in storage_ids
    }
    close_service_ids.discard(None)

    def check_share(share: Entity) -> Mismatch | None:
        if known(share, "ServiceID") in close_service_ids or known(share, "DefaultStorageService") in storage_ids:
            return None
        return _NOT_CLOSE

    return Requirement(request.label, check_share=check_share)


def _find_storage_service_ids(snapshot: Snapshot, identifier: str) -> set[str]:
    """Return the IDs of the storage services that have `identifier` as their ID, their Name or an endpoint's host."""
    service_ids = {identifier}
    for service in snapshot.get_instances(_STORAGE_SERVICE):
        if service["Name"] == identifier:
            service_ids.add(service.id)
    host = get_host(identifier).lower()
    for endpoint in snapshot.get_instances(_STORAGE_ENDPOINT):
        # The substring test avoids parsing most URLs.
        if host in endpoint["URL"].lower() and get_host(endpoint["URL"]) == host:
            service_ids.update(endpoint.values.get("ServiceID", ()))
    return service_ids


def build_mount_point_requirement(snapshot: Snapshot, request: ResourceRequest) -> Requirement:
    """Return a requirement that the path in `request` is under a LocalPath that the share's service mounts."""
    paths_by_service = defaultdict(list)
    for mount in snapshot.get_instances(_TO_STORAGE_SERVICE):
        service_id = known(mount, "ComputingServiceID")
        local_path = known(mount, "LocalPath")
        if service_id and local_path:
            paths_by_service[service_id].append(local_path)

    requested_path = PurePosixPath(request.value)

    def check_paths(local_paths: list[str]) -> Mismatch | None:
        if any(map(requested_path.is_relative_to, local_paths)):
            return None
        return make_refusal(truncate_text(f"the service mounts {', '.join(local_paths)}"))

    results = {service_id: check_paths(local_paths) for service_id, local_paths in paths_by_service.items()}
    return Requirement(request.label, check_share=lambda share: results.get(known(share, "ServiceID"), _NO_MOUNTS))
