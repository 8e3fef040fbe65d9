"""Convert between links from shares to endpoints and SRR's lists `assignedshares` and `assignedendpoints`.

An entry of such a list is a *label*: the `name` or `id` of an object, or "all". Either end can list the other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from glueman.formats.wlcg.mapping import Members

ALL_LABEL = "all"

type ObjectsById = Mapping[str, Members]
"""SRR objects by the ID of their entity."""
type Links = set[tuple[str, str]]
"""Pairs of IDs. Unless stated otherwise, an endpoint ID and a share ID."""


class Assignment(NamedTuple):
    """One entry in the list of an owner, and the objects that it refers to."""

    owner_id: str
    label: str
    target_ids: Sequence[str]


def iter_assignments(owners: ObjectsById, key: str, targets: ObjectsById) -> Iterator[Assignment]:
    """Resolve every label in the list `key` of each of `owners` against `targets`."""
    ids_by_label: dict[str, list[str]] = defaultdict(list)
    for target_id, members in targets.items():
        for label in {members.get("name"), members.get("id")} - {None}:
            ids_by_label[str(label)].append(target_id)
    for owner_id, members in owners.items():
        for label in members.get(key, ()):
            target_ids = list(targets) if label.lower() == ALL_LABEL else ids_by_label[label]
            yield Assignment(owner_id, label, target_ids)


def collect_links(endpoints: ObjectsById, shares: ObjectsById) -> Links:
    """Return the links that the lists of `endpoints` and `shares` state."""
    links: Links = set()
    for endpoint_id, _, share_ids in iter_assignments(endpoints, "assignedshares", shares):
        links.update((endpoint_id, share_id) for share_id in share_ids)
    for share_id, _, endpoint_ids in iter_assignments(shares, "assignedendpoints", endpoints):
        links.update((endpoint_id, share_id) for endpoint_id in endpoint_ids)
    return links


def update_assignments(endpoints: ObjectsById, shares: ObjectsById, links: Links) -> None:
    """Make the lists of `endpoints` and `shares` state exactly `links`. If they already do, leave them unchanged."""
    if collect_links(endpoints, shares) != links:
        reversed_links = {(share_id, endpoint_id) for endpoint_id, share_id in links}
        _set_labels(endpoints, "assignedshares", shares, links)
        _set_labels(shares, "assignedendpoints", endpoints, reversed_links)
    for endpoint in endpoints.values():
        endpoint.setdefault("assignedshares", [])


def _set_labels(owners: ObjectsById, key: str, targets: ObjectsById, links: Links) -> None:
    """Set the list `key` of each of `owners` from `links`, which are pairs of an owner ID and a target ID."""
    name_counts = Counter(members.get("name") for members in targets.values())
    unique_names = {name for name, count in name_counts.items() if count == 1} - {None, ALL_LABEL}
    for owner_id, owner in owners.items():
        linked_ids = [target_id for target_id in targets if (owner_id, target_id) in links]
        if linked_ids and len(linked_ids) == len(targets):
            owner[key] = [ALL_LABEL]
            continue
        labels = []
        for target_id in linked_ids:
            target = targets[target_id]
            if target.get("name") in unique_names:
                labels.append(target["name"])
            else:
                labels.append(target.setdefault("id", target_id))
        owner[key] = labels
