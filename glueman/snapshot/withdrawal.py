"""Keep the values with which a withdrawn file overrode an earlier source, so that a drained queue stays drained."""

from collections import defaultdict
from collections.abc import Sequence

from glueman.model.classes import GlueClass
from glueman.model.entity import EXTENSIONS_KEY, Entity, EntityFragment
from glueman.snapshot.merge import MergeResult, merge_fragments
from glueman.snapshot.patching import MergeResults
from glueman.snapshot.snapshot import Snapshot


def retain_withdrawn_overrides(snapshot: Snapshot) -> MergeResults:
    """Return the merge results that replace those of the entities in which a withdrawn file overrode values."""
    source_indexes = {data.source: index for index, data in enumerate(snapshot.sources)}
    overrides_by_entity: dict[Entity, list[EntityFragment]] = defaultdict(list)
    for index, data in enumerate(snapshot.sources):
        if not (data.is_withdrawn and data.is_file):
            continue
        for fragment in data.fragments:
            entity = snapshot.get(fragment.cls.top, fragment.id)
            if entity and not fragment.is_reference_only:
                earlier_fragments = [other for other in entity.fragments if source_indexes[other.source] < index]
                if override := _extract_override(fragment, earlier_fragments):
                    overrides_by_entity[entity].append(override)

    results: dict[GlueClass, dict[str, MergeResult]] = defaultdict(dict)
    for entity, overrides in overrides_by_entity.items():
        fragments = sorted([*entity.fragments, *overrides], key=lambda fragment: source_indexes[fragment.source])
        results[entity.cls.top][entity.id] = merge_fragments(fragments, snapshot.site)
    return results


def _extract_override(fragment: EntityFragment, earlier_fragments: Sequence[EntityFragment]) -> EntityFragment | None:
    """Return `fragment` with only the values that replace those of `earlier_fragments`, or None if it has none."""
    earlier_names = {*earlier.values for earlier in earlier_fragments} - {"ID", EXTENSIONS_KEY}
    # Multivalued links accumulate, so they replace nothing.
    earlier_names -= {name for name, link in fragment.cls.links.items() if link.is_multivalued}
    values = {name: field_values for name, field_values in fragment.values.items() if name in earlier_names}
    earlier_keys = {extension.key for earlier in earlier_fragments for extension in earlier.extensions}
    if extensions := tuple(extension for extension in fragment.extensions if extension.key in earlier_keys):
        values[EXTENSIONS_KEY] = extensions
    if not values:
        return None
    return EntityFragment(fragment.cls, fragment.id, {"ID": (fragment.id,)} | values, fragment.source, fragment.line)
