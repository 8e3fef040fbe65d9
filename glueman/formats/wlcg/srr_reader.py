"""Read a storage resource report (SRR) as one StorageService and the entities that belong to it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from glueman.formats.json_parsing import parse_json, reject_deep_nesting
from glueman.formats.reading import SourceDataBuilder, text_of
from glueman.formats.wlcg.converters import CONVERTERS
from glueman.formats.wlcg.detection import is_srr, reject_crr
from glueman.formats.wlcg.mapping import CAPACITY_TYPES, MAPPING, RESERVATION_SIZE_KEY, Members
from glueman.formats.wlcg.srr_assignments import ALL_LABEL, ObjectsById, collect_links, iter_assignments
from glueman.formats.wlcg.srr_ids import derive_ids, derive_service_id, qualify_id
from glueman.formats.wlcg.srr_objects import SrrObject, normalize_object
from glueman.model.errors import SourceError, format_suggestion, quote_excerpt

_NESTED_KEYS = ("lifetime", "bandwith")  # The misspelling is in the SRR schema.


def read_srr(data: bytes, builder: SourceDataBuilder) -> None:
    document = parse_json(text_of(data), builder.source)
    if isinstance(document, tuple):
        reject_crr(document, builder.source)
    if not isinstance(document, tuple) or not is_srr(document):
        message = "the document is not SRR: expected a storageservice object with storageshares"
        raise SourceError("unreadable", builder.source, message, 1)
    read_srr_document(document, builder)
    reject_deep_nesting(document, builder)


def read_srr_document(document: Any, builder: SourceDataBuilder) -> None:
    """Add the entities of `document`, a result of `parse_json` that satisfies `is_srr`, to `builder`."""
    root_members = normalize_object(builder, "the report", document)
    raw_members = normalize_object(builder, "storageservice", root_members.pop("storageservice"))
    for key in root_members:
        if not key.startswith("$"):
            builder.note("not-in-model", f"{quote_excerpt(key)} is not part of SRR and is dropped", None)

    endpoints = _pop_objects(builder, raw_members, "storageendpoints", "StorageEndpoint")
    shares = _pop_objects(
        builder, raw_members, "storageshares", "StorageShare", "StorageShareCapacity", "MappingPolicy"
    )
    data_stores = _pop_objects(builder, raw_members, "datastores", "DataStore")
    raw_capacities = raw_members.pop("storagecapacity", None)
    service = SrrObject(builder, "storageservice", raw_members, "StorageService", "StorageManager")

    service_id = _choose_service_id(service, endpoints, builder.source)
    manager_id = f"{service_id}/manager"
    creation_times = CONVERTERS["time"].to_glue(service.members.get("lastupdated", 0))
    service.add_entity("StorageService", service_id, CreationTime=list(creation_times))
    service.add_entity("StorageManager", manager_id, ServiceID=service_id)
    _add_service_capacities(builder, raw_capacities, service_id, service.members.get("implementation", ""))

    endpoints_by_id = _assign_ids(builder, service_id, "endpoint", endpoints)
    shares_by_id = _assign_ids(builder, service_id, "share", shares)
    quality_level = service.members.get("qualitylevel", MAPPING["assumed"]["StorageService"]["QualityLevel"])
    for endpoint_id, endpoint in endpoints_by_id.items():
        endpoint.add_entity("StorageEndpoint", endpoint_id, {"QualityLevel": quality_level}, ServiceID=service_id)
    endpoint_ids_by_share = _resolve_assignments(builder, endpoints_by_id, shares_by_id)
    for share_id, share in shares_by_id.items():
        _add_share(share, share_id, service_id, endpoint_ids_by_share.get(share_id, []))
    for data_store_id, data_store in _assign_ids(builder, service_id, "datastore", data_stores).items():
        data_store.add_entity("DataStore", data_store_id, ManagerID=manager_id)


def _pop_objects(builder: SourceDataBuilder, raw_members: Members, key: str, *class_names: str) -> list[SrrObject]:
    """Remove `key` from `raw_members`, and parse its value, which is an array of objects or a single object."""
    raw_value = raw_members.pop(key, None)
    raw_objects = raw_value if isinstance(raw_value, list) else [raw_value]
    objects = []
    for index, raw_object in enumerate(raw_objects):
        path = f"{key}[{index}]"
        members = normalize_object(builder, path, raw_object, _NESTED_KEYS)
        if members:
            objects.append(SrrObject(builder, path, members, *class_names))
    return objects


def _choose_service_id(service: SrrObject, endpoints: list[SrrObject], source: str) -> str:
    members = service.members
    service_id: str | None = members.get("id") or derive_service_id(members, (item.members for item in endpoints))
    if not service_id:
        message = "storageservice has no id, name or endpoint from which to derive an ID; add an id"
        raise SourceError("unreadable", source, message)
    return service_id


def _assign_ids(
    builder: SourceDataBuilder, service_id: str, object_type: str, objects: list[SrrObject]
) -> dict[str, SrrObject]:
    """Return `objects` by entity ID. An object with a duplicate `id` gets a derived ID and a finding."""
    derived_ids = derive_ids(service_id, object_type, [srr_object.members for srr_object in objects])
    objects_by_id: dict[str, SrrObject] = {}
    for srr_object, derived_id in zip(objects, derived_ids):
        srr_id = srr_object.members.get("id")
        entity_id = qualify_id(service_id, object_type, srr_id) if srr_id else derived_id
        if entity_id in objects_by_id:
            first_path = objects_by_id[entity_id].path
            entity_id = f"{derived_id};{len(objects_by_id)}"
            message = f"{srr_object.path} has the same id as {first_path}, and is assigned the ID {entity_id}"
            builder.note("repeated-id", message, None)
        objects_by_id[entity_id] = srr_object
    return objects_by_id


def _resolve_assignments(
    builder: SourceDataBuilder, endpoints: Mapping[str, SrrObject], shares: Mapping[str, SrrObject]
) -> Mapping[str, list[str]]:
    """Return the sorted endpoint IDs for each share ID, and report labels that refer to no object."""
    _report_dangling_labels(builder, endpoints, "assignedshares", shares)
    _report_dangling_labels(builder, shares, "assignedendpoints", endpoints)
    endpoint_ids_by_share = defaultdict(list)
    for endpoint_id, share_id in sorted(collect_links(_get_members(endpoints), _get_members(shares))):
        endpoint_ids_by_share[share_id].append(endpoint_id)
    return endpoint_ids_by_share


def _report_dangling_labels(
    builder: SourceDataBuilder, owners: Mapping[str, SrrObject], key: str, targets: Mapping[str, SrrObject]
) -> None:
    for owner_id, label, target_ids in iter_assignments(_get_members(owners), key, _get_members(targets)):
        if not target_ids and label.lower() != ALL_LABEL:
            message = f"{owners[owner_id].path}.{key} refers to {quote_excerpt(label)}, which is not in this report"
            builder.note("dangling-link", message, None)


def _get_members(objects: Mapping[str, SrrObject]) -> ObjectsById:
    return {entity_id: srr_object.members for entity_id, srr_object in objects.items()}


def _add_share(share: SrrObject, share_id: str, service_id: str, endpoint_ids: list[str]) -> None:
    """Add the StorageShare for `share`, its capacity, and a policy if it lists VOs."""
    share.add_entity("StorageShare", share_id, ServiceID=service_id, EndpointID=endpoint_ids)
    share.add_entity(
        "StorageShareCapacity",
        f"{share_id}/capacity",
        Type=share.members.get("accesslatency", MAPPING["assumed"]["StorageShare"]["AccessLatency"]),
        FreeSize=share.compute_free_size(),
        ShareID=share_id,
    )
    vos = share.members.get("vos", ())
    # An invalid `vos` also needs the policy, which carries the finding.
    if vos or share.is_invalid("vos"):
        has_fqans = any("/" in vo.lstrip("/") for vo in vos)
        scheme = "org.glite.standard" if has_fqans else "basic"
        share.add_entity("MappingPolicy", f"{share_id}/policy", Scheme=scheme, ShareID=share_id)


def _includes_used_space(sizes: Members, implementation: str) -> bool:
    """Return whether the `reservedsize` in `sizes` includes stored data, which GLUE's ReservedSize excludes.

    dCache writes the total size of all space reservations, and does not say how much of that is used.
    """
    reserved_bytes = sizes.get("reservedsize", 0)
    if reserved_bytes <= 0:
        return False
    exceeds_total = "totalsize" in sizes and sizes.get("usedsize", 0) + reserved_bytes > sizes["totalsize"]
    return exceeds_total or implementation.lower() == "dcache"


def _add_service_capacities(
    builder: SourceDataBuilder, raw_capacities: Any, service_id: str, implementation: str
) -> None:
    for capacity_type, raw_sizes in normalize_object(builder, "storagecapacity", raw_capacities).items():
        path = f"storagecapacity.{capacity_type[:80]}"
        if capacity_type not in CAPACITY_TYPES:
            message = f"{path} is not part of SRR and is dropped{format_suggestion(capacity_type, CAPACITY_TYPES)}"
            builder.note("not-in-model", message, None)
            continue
        raw_members = normalize_object(builder, path, raw_sizes)
        if raw_members:
            capacity = SrrObject(builder, path, raw_members, "StorageServiceCapacity")
            if _includes_used_space(capacity.members, implementation):
                capacity.members[RESERVATION_SIZE_KEY] = capacity.members.pop("reservedsize")
            capacity.add_entity(
                "StorageServiceCapacity",
                f"{service_id}/capacity/{capacity_type}",
                Type=capacity_type,
                FreeSize=capacity.compute_free_size(),
                ServiceID=service_id,
            )
