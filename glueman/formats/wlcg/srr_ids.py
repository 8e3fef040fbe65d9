"""Derive GLUE IDs from the names and `id` members in an SRR document.

`object_type` is the path segment for the type of object: "endpoint", "share" or "datastore".
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from glueman.formats.wlcg.mapping import Members


def derive_service_id(service: Members, endpoints: Iterable[Members]) -> str | None:
    """Return the default ID of `service`, based on its name or else on a host of its `endpoints`, or None.

    StoRM writes the name of the site, which may have several instances, so its ID has both.
    """
    name = service.get("name")
    host = _choose_host(endpoints)
    if name and host and service.get("implementation", "").lower().startswith("storm"):
        name = f"{name}/{host}"
    name = name or host
    return f"urn:glue2:{quote(name)}/storage" if name else None


def _choose_host(endpoints: Iterable[Members]) -> str | None:
    """Return the first host name in sort order, which does not depend on the order of `endpoints`."""
    matches = [re.match(r"\w+://(\[.*?\]|[^:/]+)", endpoint.get("endpointurl", "")) for endpoint in endpoints]
    return min((match[1] for match in matches if match), default=None)


def qualify_id(service_id: str, object_type: str, srr_id: str) -> str:
    """Return `srr_id` if it is globally unique, else an ID below `service_id`.

    An `id` such as 1 is unique only within its report. Unqualified, it would merge with that of another service.
    """
    contains_service_id = service_id in srr_id and "." in service_id
    if contains_service_id or re.match(r"(?i)urn:|glue:|[a-z]+://", srr_id):
        return srr_id
    return _format_child_id(service_id, object_type, [srr_id])


def derive_ids(service_id: str, object_type: str, objects: Sequence[Members]) -> list[str]:
    """Return the default ID of each of `objects`, which applies if the object has no `id`.

    The ID is based on the name. Duplicate names are distinguished by the URL or first path, and then by a counter.
    """
    name_counts = Counter(members.get("name") for members in objects)
    id_counts = Counter[str]()
    entity_ids = []
    for members in objects:
        name = members.get("name")
        location = members.get("endpointurl") or next(iter(members.get("path", ())), None)
        segments = [name] if name else []
        if location and (not name or name_counts[name] > 1):
            segments.append(location)
        entity_id = _format_child_id(service_id, object_type, segments)
        id_counts[entity_id] += 1
        count = id_counts[entity_id]
        entity_ids.append(entity_id if count == 1 else f"{entity_id};{count}")
    return entity_ids


def _format_child_id(service_id: str, object_type: str, segments: list[str]) -> str:
    return "/".join([service_id, object_type, *(quote(segment, safe="") for segment in segments)])
