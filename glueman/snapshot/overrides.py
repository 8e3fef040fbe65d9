"""Withhold the overrides whose target does not exist.

An override is a partial section, such as an ID and `ServingState = draining`. With a mistyped ID, or while the provider
of its target is down, it would be published as an entity of its own that belongs to no service.

So a local entity that has no parent after merging counts as an override if there are other sources, and:

- a withdrawn source describes it; or
- its class requires a parent, and none of its sources describes a service; or
- its class requires a parent, and its ID is a near miss of another source's (near_misses.py); or
- only other sources have entities of its class that do have a parent. If the class needs no parent, one of them must
  also have a similar ID.

Otherwise it is a description that lacks a link, and is published with `missing-link`. So is an LDIF entry, which has a
position of its own in the tree. Any other near miss may be intended, so it is published with a warning.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from heapq import nlargest
from operator import eq

from glueman.model.classes import DOMAIN, SERVICE, GlueClass, Link
from glueman.model.entity import Entity
from glueman.model.errors import format_suggestion
from glueman.model.findings import Finding
from glueman.snapshot.merge import MergeResult, withhold_entity
from glueman.snapshot.near_misses import find_near_misses, get_source_names
from glueman.snapshot.patching import MergeResults
from glueman.snapshot.snapshot import EntityKey, Snapshot

_MAX_SUGGESTION_COUNT = 20
"""Each suggestion searches all local IDs of a class, so only the first overrides get one."""
_MAX_COMPARED_IDS = 10


def find_partial_keys(previous: Snapshot, results: MergeResults) -> frozenset[EntityKey]:
    """Return the `partial_keys` of the snapshot that the merge `results` make of `previous`."""
    keys = {(top, entity_id) for top, entity_id in previous.partial_keys if entity_id not in results[top]}
    for top, results_by_id in results.items():
        if top is DOMAIN or top.is_private:
            continue
        for entity_id, result in results_by_id.items():
            entity = result.published or result.withheld
            if entity and entity.values.keys().isdisjoint(_get_anchor_names(entity.cls)):
                keys.add((top, entity_id))
    return frozenset(keys)


def withhold_unmatched_overrides(snapshot: Snapshot) -> MergeResults:
    """Return the merge results that replace those of the overrides in `snapshot` that have no target."""
    results: dict[GlueClass, dict[str, MergeResult]] = {}
    finder = _OverrideFinder(snapshot)
    for entity in finder.iter_unmatched():
        top = entity.cls.top
        hint = finder.suggest_id(entity)
        is_published = entity.id in snapshot.published[top]
        # An incomplete entity is already withheld with an error, to which only a suggestion adds anything.
        if is_published or hint:
            findings = (*snapshot.merge_findings.get((top, entity.id), ()), finder.create_finding(entity, hint))
            results.setdefault(top, {})[entity.id] = withhold_entity(entity, findings)
    return results


def report_near_misses(snapshot: Snapshot) -> MergeResults:
    """Return the merge results that add a warning to the published entities that look like mistyped overrides."""
    results: dict[GlueClass, dict[str, MergeResult]] = {}
    for entity, target_id in find_near_misses(snapshot).items():
        top = entity.cls.top
        message = f"published as a new entity, because no other source describes this ID; did you mean {target_id}?"
        findings = (*snapshot.merge_findings.get((top, entity.id), ()), entity.create_finding("similar-id", message))
        results.setdefault(top, {})[entity.id] = MergeResult(entity, findings=findings)
    return results


def _get_anchor_names(cls: GlueClass) -> tuple[str, ...]:
    """Return the fields of which a complete description of `cls` has at least one, and an override has none."""
    # A service need not name its domain.
    return ("Type",) if cls.top is SERVICE else cls.parent_link_names


def _count_equal_characters(first_id: str, second_id: str) -> int:
    """Compare from both ends, because a missing or extra character shifts all that follow it."""
    return sum(map(eq, first_id, second_id)) + sum(map(eq, reversed(first_id), reversed(second_id)))


class _OverrideFinder:
    """Examines one snapshot. Its tables are computed on first use, because most snapshots have no partial entity."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._local_names = {data.source for data in snapshot.sources if not data.origin}
        self._hints: dict[Entity, str] = {}
        self._complete_ids: dict[GlueClass, dict[str, list[str]]] = {}

    def iter_unmatched(self) -> Iterator[Entity]:
        snapshot = self._snapshot
        if len(snapshot.sources) < 2 or not self._local_names:
            return
        for key in sorted(snapshot.partial_keys, key=lambda key: (key[0].name, key[1])):
            entity = snapshot.find_any(*key)
            if entity and self._is_partial(entity) and self._is_override(entity):
                yield entity

    def suggest_id(self, entity: Entity) -> str:
        """Return the hint that names the ID that is closest to that of `entity`, or an empty string."""
        if entity in self._near_misses:
            return f"; did you mean {self._near_misses[entity]}?"
        if entity not in self._hints and len(self._hints) < _MAX_SUGGESTION_COUNT:
            ids = [*ids for ids in self._get_complete_ids(entity.cls.top).values()]
            # difflib is too slow to compare all IDs.
            closest_ids = nlargest(_MAX_COMPARED_IDS, sorted(ids), key=partial(_count_equal_characters, entity.id))
            self._hints[entity] = format_suggestion(entity.id, closest_ids)
        return self._hints.get(entity, "")

    def create_finding(self, entity: Entity, hint: str) -> Finding:
        down_source = self._withdrawn_sources_by_key.get((entity.cls.top, entity.id))
        if not down_source and not hint:
            down_source = next((data.source for data in self._snapshot.sources if data.is_unavailable), None)
        if down_source:
            message = f"this override is withheld until its target is published; {down_source} has no data now"
            return entity.create_finding("override-pending", message)
        anchors = " or ".join(_get_anchor_names(entity.cls))
        hint = hint or f"; correct the ID, or set {anchors} if this is a new entity"
        return entity.create_finding("unmatched-override", f"withheld: no other source describes this ID{hint}")

    def _is_partial(self, entity: Entity) -> bool:
        if (entity.cls.top, entity.id) not in self._snapshot.partial_keys:
            return False
        if entity.cls.top is SERVICE:
            return True
        # The link of a Location is stored at its parent, where that of another Location may have replaced it.
        stated_names = {key.name for fragment in entity.fragments for key in fragment.keys if isinstance(key, Link)}
        return stated_names.isdisjoint(entity.cls.parent_link_names) and not self._snapshot.get_parent_keys(entity)

    def _is_override(self, entity: Entity) -> bool:
        source_names = get_source_names(entity)
        if not source_names <= self._local_names or len(source_names) == len(self._snapshot.sources):
            return False
        if any(fragment.is_ldif_entry for fragment in entity.fragments):
            return False
        if (entity.cls.top, entity.id) in self._withdrawn_sources_by_key:
            return True
        requires_parent = any(entity.cls.links[name].is_required for name in entity.cls.parent_link_names)
        if requires_parent and (
            entity in self._near_misses or source_names.isdisjoint(self._get_complete_ids(SERVICE))
        ):
            return True
        complete_ids = self._get_complete_ids(entity.cls.top)
        if not complete_ids or not source_names.isdisjoint(complete_ids):
            return False
        return requires_parent or bool(self.suggest_id(entity))

    def _get_complete_ids(self, top: GlueClass) -> dict[str, list[str]]:
        """Return the IDs of the published, complete entities of `top`, by the local source that describes each."""
        if top not in self._complete_ids:
            ids_by_source: dict[str, list[str]] = {}
            for entity in self._snapshot.published[top].values():
                if not self._is_partial(entity):
                    source = self._find_describing_source(entity)
                    if source in self._local_names:
                        ids_by_source.setdefault(source, []).append(entity.id)
            self._complete_ids[top] = ids_by_source
        return self._complete_ids[top]

    @staticmethod
    def _find_describing_source(entity: Entity) -> str:
        """Return the source that gives `entity` its parent or its Type, as opposed to those that override it."""
        anchor_name = next((name for name in _get_anchor_names(entity.cls) if name in entity.values), "ID")
        source, _ = entity.origin(anchor_name)
        return source

    @cached_property
    def _near_misses(self) -> dict[Entity, str]:
        return find_near_misses(self._snapshot)

    @cached_property
    def _withdrawn_sources_by_key(self) -> dict[EntityKey, str]:
        return {
            (fragment.cls.top, fragment.id): data.source
            for data in self._snapshot.sources
            if data.is_withdrawn
            for fragment in data.fragments
        }
