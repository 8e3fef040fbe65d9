"""Store merge results in the tables and indexes of a snapshot that is being built.

The previous snapshot shares these objects and may be serving requests, so each one is copied before it is changed.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from glueman.model.classes import GlueClass
from glueman.model.entity import Entity
from glueman.model.findings import Finding
from glueman.snapshot.merge import MergeResult
from glueman.snapshot.snapshot import Index, Snapshot, Tables

type MergeResults = Mapping[GlueClass, Mapping[str, MergeResult]]
"""By top class, then by ID."""


def apply_merge_results(snapshot: Snapshot, results: MergeResults) -> None:
    """Replace the tables, indexes and merge findings of `snapshot` that `results` affect."""
    for top, results_by_id in results.items():
        if not results_by_id:
            continue
        # The indexes come first, because patching them needs the old entities.
        for indexes in snapshot.indexes, snapshot.private_indexes:
            for (indexed_top, name), index in list(indexes.items()):
                if indexed_top is top:
                    indexes[top, name] = _patch_index(index, snapshot, top, name, results_by_id)

        published, withheld, referenced, findings = zip(*results_by_id.values())
        snapshot.published = _patch_table(snapshot.published, top, results_by_id, published)
        snapshot.withheld = _patch_table(snapshot.withheld, top, results_by_id, withheld)
        snapshot.referenced = _patch_table(snapshot.referenced, top, results_by_id, referenced)
        _replace_merge_findings(snapshot, top, results_by_id, findings)


def _patch_table(tables: Tables, top: GlueClass, ids: Iterable[str], entities: Sequence[Entity | None]) -> Tables:
    """Return `tables` with `entities` stored under `ids` in the table of `top`. None removes the ID."""
    if not tables[top] and not any(entities):
        return tables
    table = dict(tables[top])
    for entity_id, entity in zip(ids, entities):
        if entity:
            table[entity_id] = entity
        elif entity_id in table:
            del table[entity_id]
    return {**tables, top: table}


def _patch_index(
    index: Index, snapshot: Snapshot, top: GlueClass, name: str, results_by_id: Mapping[str, MergeResult]
) -> Index:
    """Return `index`, which covers the field `name` in `snapshot`, as it is after `results_by_id` are stored."""
    changed_ids_by_value: dict[Any, set[str]] = {}
    for entity_id, result in results_by_id.items():
        old_entity = snapshot.get_link_owner(top, entity_id)
        new_entity = result.published or result.referenced
        old_values = old_entity.values.get(name, ()) if old_entity else ()
        new_values = new_entity.values.get(name, ()) if new_entity else ()
        if old_values == new_values:
            continue
        for value in (*old_values, *new_values):
            if value not in changed_ids_by_value:
                changed_ids_by_value[value] = set(index.get(value, ()))
            changed_ids_by_value[value].discard(entity_id)
        for value in new_values:
            changed_ids_by_value[value].add(entity_id)
    if not changed_ids_by_value:
        return index

    patched_index = dict(index)
    for value, ids in changed_ids_by_value.items():
        if ids:
            patched_index[value] = tuple(sorted(ids))
        else:
            patched_index.pop(value, None)
    return patched_index


def _replace_merge_findings(
    snapshot: Snapshot, top: GlueClass, ids: Collection[str], findings_per_id: Sequence[tuple[Finding, ...]]
) -> None:
    """Replace the merge findings of `ids`, in the top class `top`, with the matching elements of `findings_per_id`."""
    old_findings = {
        key: findings for key, findings in snapshot.merge_findings.items() if key[0] is not top or key[1] not in ids
    }
    new_findings = {(top, entity_id): findings for entity_id, findings in zip(ids, findings_per_id) if findings}
    snapshot.merge_findings = old_findings | new_findings
