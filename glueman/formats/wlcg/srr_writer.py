"""Render one StorageService as a storage resource report (SRR)."""

import json
from collections.abc import Hashable, Iterable, Iterator

from glueman.formats.base import RenderOptions
from glueman.formats.facts import get_common_value, known
from glueman.formats.wlcg.loss_tracker import UNKNOWN_TEXT, LossTracker
from glueman.formats.wlcg.mapping import CAPACITY_TYPES, ID_SPEC, Members
from glueman.formats.wlcg.srr_assignments import Links, ObjectsById, update_assignments
from glueman.formats.wlcg.srr_ids import derive_ids, derive_service_id
from glueman.formats.wlcg.srr_members import build_complete_members, build_members, build_sizes, use_preserved_value
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot

STORAGE_SERVICE = CLASSES["StorageService"]
NO_SERVICE_MESSAGE = "SRR describes a StorageService, and none is published"
_DEDICATED = "dedicated"
"""The SharingID of a share whose storage space no other share uses."""
_PRODUCT_MEMBERS = (
    # The key, the attribute of the StorageManager, and the fallback attribute of the endpoints.
    ("implementation", "ProductName", "ImplementationName"),
    ("implementationversion", "ProductVersion", "ImplementationVersion"),
)


def render_srr(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterable[str]:
    """Render the first StorageService by ID. Several are an error if `report` cannot record the others as lost."""
    services = snapshot.get_instances(STORAGE_SERVICE)
    if not services:
        raise GluemanError(NO_SERVICE_MESSAGE)
    if len(services) > 1 and not report.is_enabled:
        raise GluemanError(f"SRR describes one storage service, but the data has {len(services)}; select one")
    return render_storage_service(services[0].id, snapshot, report)


def render_storage_service(service_id: str, snapshot: Snapshot, report: Report) -> Iterator[str]:
    """Render the StorageService with `service_id`, and report all others as lost."""
    tracker = LossTracker(snapshot, "SRR", report)
    for service in snapshot.get_instances(STORAGE_SERVICE):
        if service.id == service_id:
            document = {"storageservice": _build_service(tracker, service)}
            yield json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        else:
            tracker.drop_entity(service, f"SRR describes one storage service, in this case {service_id}")
    tracker.report_unused()


def _build_service(tracker: LossTracker, service: Entity) -> Members:
    members = {"id": service.id, **build_members(tracker, service)}
    managers = tracker.get_related(service, "StorageManager")
    endpoints = tracker.get_related(service, "StorageEndpoint")
    members |= _build_product(tracker, service, managers, endpoints)
    capacities = _build_service_capacities(tracker, service)
    if capacities:
        members["storagecapacity"] = capacities

    endpoint_objects = _build_objects(tracker, endpoints)
    for endpoint_id, endpoint_object in endpoint_objects.items():
        endpoint_object.setdefault("name", endpoint_id)
    if "name" in members and derive_service_id(members, endpoint_objects.values()) == service.id:
        del members["id"]
    share_objects, links = _build_shares(tracker, service)
    data_stores = [*tracker.get_related(manager, "DataStore") for manager in managers]
    data_store_objects = _build_objects(tracker, data_stores)

    _add_id_members(tracker, service.id, "endpoint", "Endpoint", endpoint_objects)
    _add_id_members(tracker, service.id, "share", "Share", share_objects)
    _add_id_members(tracker, service.id, "datastore", "Resource", data_store_objects)
    links = {(endpoint_id, share_id) for endpoint_id, share_id in links if endpoint_id in endpoint_objects}
    update_assignments(endpoint_objects, share_objects, links)

    members["storageendpoints"] = _unflatten_objects(endpoint_objects)
    members["storageshares"] = _unflatten_objects(share_objects)
    if data_store_objects:
        members["datastores"] = _unflatten_objects(data_store_objects)
    return members


def _build_product(tracker: LossTracker, service: Entity, managers: list[Entity], endpoints: list[Entity]) -> Members:
    """Return the implementation and its version, from the first of `managers` or else if all `endpoints` agree."""
    manager_members = build_members(tracker, managers[0]) if managers else {}
    members = {}
    for key, manager_attribute, endpoint_attribute in _PRODUCT_MEMBERS:
        value = manager_members.get(key)
        if not value:
            value = get_common_value(tracker.use_value(endpoint, endpoint_attribute) for endpoint in endpoints)
        expected_source = f"a StorageManager with {manager_attribute}"
        members[key] = tracker.require_value(service, key, value, UNKNOWN_TEXT, expected_source)
    return members


def _build_objects(tracker: LossTracker, entities: Iterable[Entity]) -> ObjectsById:
    """Return the objects for those `entities` that have all required members."""
    return {entity.id: members for entity in entities if (members := build_complete_members(tracker, entity))}


def _add_id_members(
    tracker: LossTracker, service_id: str, object_type: str, top_class_name: str, objects: ObjectsById
) -> None:
    """Add `id` to each of `objects` that had one in the original report, or whose ID a reader would not derive."""
    entities = tracker.snapshot.published[CLASSES[top_class_name]]
    derived_ids = derive_ids(service_id, object_type, list(objects.values()))
    for (entity_id, members), derived_id in zip(objects.items(), derived_ids):
        preserved_id = use_preserved_value(tracker, entities[entity_id], ID_SPEC)
        if preserved_id or entity_id != derived_id:
            members["id"] = preserved_id or entity_id


def _build_service_capacities(tracker: LossTracker, service: Entity) -> Members:
    """Return the value of `storagecapacity`: the sizes for each capacity type."""
    sizes_by_type: Members = {}
    capacities = []
    for capacity in tracker.get_related(service, "StorageServiceCapacity"):
        capacity_type = tracker.use_value(capacity, "Type")
        if capacity_type not in CAPACITY_TYPES or capacity_type in sizes_by_type:
            tracker.drop_entity(capacity, f"SRR allows one capacity for each of {', '.join(CAPACITY_TYPES)}")
            continue
        sizes = build_sizes(tracker, capacity)
        if sizes:
            sizes_by_type[capacity_type] = sizes
            capacities.append(capacity)
    if "online" in sizes_by_type:
        return sizes_by_type
    for capacity in capacities:
        tracker.drop_entity(capacity, "SRR allows this capacity only together with an online capacity")
    return {}


def _build_shares(tracker: LossTracker, service: Entity) -> tuple[ObjectsById, Links]:
    """Return the share objects of `service`, and their links to endpoints.

    Consumers of SRR select a share by its name, so every name is kept. They also add up all shares, so those with the
    same name and storage space, such as one share for each VO, are merged. A space is identified by its capacity
    entity, or by a SharingID together with the total size.
    """
    share_objects: dict[str, Members] = {}
    links: Links = set()
    object_ids_by_space: dict[Hashable, str] = {}
    for share in tracker.get_related(service, "StorageShare"):
        selection = _select_capacity(tracker, share)
        if not selection and share["ServingState"] == "closed":
            share_objects[share.id] = _build_unmeasured_share(tracker, service, share)
            links.update((endpoint_id, share.id) for endpoint_id in share.values.get("EndpointID", ()))
            continue
        if not selection:
            tracker.drop_entity(share, "SRR requires a capacity with a known TotalSize and UsedSize")
            continue
        capacity, sizes = selection
        members = _build_share(tracker, service, share, capacity, sizes)

        name = members.get("name")
        spaces: list[Hashable] = [(name, capacity)]
        sharing_id = known(share, "SharingID")
        if sharing_id not in (None, _DEDICATED):
            spaces.append((name, sharing_id, sizes["totalsize"]))
        tracker.mark_used(share, "SharingID", [_DEDICATED])
        object_id = next((object_ids_by_space[space] for space in spaces if space in object_ids_by_space), share.id)
        for space in spaces:
            object_ids_by_space[space] = object_id

        if object_id == share.id:
            share_objects[object_id] = members
        else:
            _merge_share(share_objects[object_id], members)
            reason = "both use the same storage space, which must be counted once"
            tracker.add_finding(share, f"the share is merged into {object_id}: {reason}")
        links.update((endpoint_id, object_id) for endpoint_id in share.values.get("EndpointID", ()))
    return share_objects, links


def _select_capacity(tracker: LossTracker, share: Entity) -> tuple[Entity, Members] | None:
    """Return the capacity that represents `share` and its members, or None if no capacity has the required sizes."""
    all_capacities = tracker.get_related(share, "StorageShareCapacity")
    capacities = [capacity for capacity in all_capacities if capacity["Type"] in CAPACITY_TYPES]
    # Prefer the space in which the share stores its files to a buffer in front of that space.
    capacities.sort(key=lambda capacity: capacity["Type"] != share["AccessLatency"])
    for capacity in capacities:
        sizes = build_sizes(tracker, capacity)
        if sizes:
            return capacity, sizes
    return None


def _build_unmeasured_share(tracker: LossTracker, service: Entity, share: Entity) -> Members:
    """Return the object for a closed share without a capacity. Its sizes are 0, since nothing can be written to it."""
    tracker.mark_used(share, "SharingID", [_DEDICATED])
    tracker.add_finding(share, "totalsize and usedsize are written as 0: SRR requires them, also for a closed share")
    members = _build_share(tracker, service, share, None, {"totalsize": 0, "usedsize": 0})
    members.setdefault("message", "The share is closed, and its sizes are unknown.")
    return members


def _build_share(
    tracker: LossTracker, service: Entity, share: Entity, capacity: Entity | None, sizes: Members
) -> Members:
    members = build_members(tracker, share) | sizes
    if "name" not in members and known(share, "Tag"):
        members["name"] = tracker.use_value(share, "Tag")
    if capacity and capacity["Type"] == share["AccessLatency"]:
        tracker.use_value(capacity, "Type")
    if "timestamp" not in members:
        timestamp = tracker.use_latest_timestamp([share]) or tracker.use_latest_timestamp([service])
        members["timestamp"] = tracker.require_value(capacity or share, "timestamp", timestamp, 0, "CreationTime")
    vos = []
    for policy in tracker.get_related(share, "MappingPolicy"):
        tracker.use_vos(policy)
        vos += build_members(tracker, policy).get("vos", ())
    members["vos"] = list(dict.fromkeys(vos))
    return members


def _merge_share(target: Members, other: Members) -> None:
    """Add the paths and VOs of `other` to `target`, and use the larger of their used sizes."""
    for key in ("path", "vos"):
        if key in other:
            target[key] = list(dict.fromkeys([*target.get(key, ()), *other[key]]))
    target["usedsize"] = max(target["usedsize"], other["usedsize"])


def _unflatten_objects(objects: ObjectsById) -> list[Members]:
    """Return `objects` as a JSON array, with dotted keys such as "lifetime.default" expanded to nested objects."""
    json_objects = []
    for members in objects.values():
        json_object: Members = {}
        for key, value in members.items():
            outer_key, _, inner_key = key.rpartition(".")
            parent = json_object.setdefault(outer_key, {}) if outer_key else json_object
            parent[inner_key] = value
        json_objects.append(json_object)
    return json_objects
