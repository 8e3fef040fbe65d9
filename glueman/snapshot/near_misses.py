"""Find the sparse entities whose ID is one typing error away from the ID of an entity of another source."""

import re
from collections import Counter
from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase

from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.patching import MergeResults
from glueman.snapshot.snapshot import EntityKey, Snapshot

_CHECKED_TOP_CLASSES = tuple(CLASSES[name] for name in ("Domain", "Service", "Share", "Manager", "Resource"))
"""A complete policy or benchmark is as sparse as an override, and a published endpoint never is."""
_MAX_SPARSE_FIELD_COUNT = 5
"""Including the ID and the links."""
_MAX_SPARSE_ENTITY_COUNT = 50
"""If a top class has more sparse entities, they are normal in this data, and none is checked."""
_WORD = re.compile("[A-Za-z]{4,40}")
"""Digits and shorter words distinguish real IDs, such as long1 and long2, or cpu and gpu."""


def find_sparse_keys(snapshot: Snapshot, results: MergeResults) -> frozenset[EntityKey]:
    """Return the `sparse_keys` that `snapshot` inherited, updated with the merge `results`."""
    local_names = {data.source for data in snapshot.sources if not data.origin}
    keys = {(top, entity_id) for top, entity_id in snapshot.sparse_keys if entity_id not in results[top]}
    for top in _CHECKED_TOP_CLASSES:
        for entity_id, result in results[top].items():
            entity = result.published
            if entity and len(entity.values) <= _MAX_SPARSE_FIELD_COUNT and entity.fragments[0].source in local_names:
                keys.add((top, entity_id))
    return frozenset(keys)


def find_near_misses(snapshot: Snapshot) -> dict[Entity, str]:
    """Return the ID that was probably intended, for each published entity that looks like a mistyped override."""
    counts = Counter(top for top, _ in snapshot.sparse_keys)
    keys = [key for key in snapshot.sparse_keys if counts[key[0]] <= _MAX_SPARSE_ENTITY_COUNT]
    entities = snapshot.iter_published(sorted(keys, key=lambda key: (key[0].name, key[1])))
    return {entity: target_id for entity in entities if (target_id := _find_target_id(snapshot, entity))}


def get_source_names(entity: Entity) -> set[str]:
    """Return the sources that describe `entity`, without those that only refer to it."""
    return {fragment.source for fragment in entity.fragments if not fragment.is_reference_only}


def _find_target_id(snapshot: Snapshot, entity: Entity) -> str | None:
    source_names = get_source_names(entity)
    if len(source_names) != 1 or any(fragment.is_ldif_entry for fragment in entity.fragments):
        return None
    table = snapshot.published[entity.cls.top]
    # Only a local entity can be overridden.
    excluded_names = source_names | {data.source for data in snapshot.sources if data.origin}
    for target_id in filter(table.__contains__, _iter_variants(entity.id)):
        target = table[target_id]
        is_described_better = target_id == snapshot.site or len(target.values) > len(entity.values)
        if is_described_better and target.cls.is_a(entity.cls) and excluded_names.isdisjoint(get_source_names(target)):
            return target_id
    return None


def _iter_variants(entity_id: str) -> Iterator[str]:
    """Yield `entity_id` with one letter transposed, deleted, inserted or replaced.

    Looking these up takes the same time for any number of entities.
    """
    for match in _WORD.finditer(entity_id):
        letters = ascii_uppercase if match[0].isupper() else ascii_lowercase
        for index in range(match.start(), match.end()):
            prefix, letter, suffix = entity_id[:index], entity_id[index], entity_id[index + 1 :]
            if index + 1 < match.end():
                yield prefix + suffix[0] + letter + suffix[1:]
            yield prefix + suffix
            yield prefix + letter.swapcase() + suffix
            for other_letter in letters:
                yield prefix + other_letter + suffix
                yield prefix + other_letter + letter + suffix
        yield from (entity_id[: match.end()] + letter + entity_id[match.end() :] for letter in letters)
