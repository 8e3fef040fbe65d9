"""Build a snapshot from the data of all sources, reusing as much of the previous snapshot as possible.

Theory of operation
-------------------

Each source contributes fragments. The fragments with the same key, which is a top class and an ID, are merged in
configuration order (`merge_fragments`). The result is stored in the snapshot's tables:

- `published`, if it has a concrete class and all required attributes. Clients see only these entities.
- `withheld`, if it does not. It is stored because a later source may complete it, and its children stay below it.
- `referenced`, if the key is not published but has reference-only fragments. An association is stored at one end
  only, so a link that a published entity states to an absent one may have to be stored under the absent one's key.

Every entity refers to its fragments, so the tables are also the index from a key to its fragments. A snapshot is never
modified once it is built. The next one starts as a shallow copy, and then:

1. The fragments of each source are compared with those in the previous snapshot, by object identity. Only a key that
   gained or lost a fragment is merged again. All other entities are shared between the two snapshots.
2. The tables of the top classes that have such a key are copied and patched, and so are the indexes that have been
   built so far (`apply_merge_results`). All other tables and indexes are shared.
3. The overrides of withdrawn sources are applied (withdrawal.py), and likely typing errors in IDs are reported.
   Overrides without a target are withheld (overrides.py), and entities are synthesized: the AdminDomain `site`, if
   services belong to it and no source describes it, and a copy with `HealthState = unknown` of each endpoint whose
   service has a failing source. These depend on more than their own fragments, so step 1 of the next build always
   merges their keys again, which undoes this step.

Changing `site` or the order of the sources can affect any entity, so everything is then merged from scratch.

Example
-------

The source `static` describes the service `ce`, its endpoint `ce/rest` and its share `long`. The source `queues` prints

    [Share]
    ID = long
    Description = 12 slots are free

    [Share]
    ID = debug

`ce` and `ce/rest` have one complete fragment each, and those fragments are the published entities. The two fragments
of `long` become a `MergedEntity`. `debug` is withheld, because no source gives it a concrete class.

The next output of `queues` has another Description. Only `long` is merged again, from the new fragment and the
`static` fragment of the old entity. The table of published shares is copied, and all other tables are shared.

Then `queues` fails. Its last successful output still counts, so no fragment changes. But `long` belongs to `ce`, so
step 3 replaces `ce/rest` with a copy whose health is unknown. When `queues` recovers, step 1 restores the original.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, filterfalse, repeat

from glueman.model.classes import ADMIN_DOMAIN, DOMAIN, ENDPOINT, SERVICE, TOP_CLASSES, GlueClass
from glueman.model.entity import EntityFragment, MergedEntity
from glueman.snapshot.merge import MergeResult, is_publishable_alone, merge_fragments
from glueman.snapshot.near_misses import find_sparse_keys
from glueman.snapshot.overrides import find_partial_keys, report_near_misses, withhold_unmatched_overrides
from glueman.snapshot.patching import MergeResults, apply_merge_results
from glueman.snapshot.snapshot import EntityKey, Snapshot
from glueman.snapshot.source_data import SourceData
from glueman.snapshot.update import SnapshotUpdate, find_changed_keys
from glueman.snapshot.withdrawal import retain_withdrawn_overrides

_SITE_SETTING_SOURCE = "site setting"

type _SourcesByName = Mapping[str, SourceData]
"""In configuration order."""
type _FragmentsByKey = dict[GlueClass, dict[str, list[EntityFragment]]]
"""By top class, then by ID."""


def build_snapshot(sources: Iterable[SourceData], site: str | None = None) -> Snapshot:
    """Merge `sources`, which are in configuration order. `site` is the AdminDomain of services that name none."""
    snapshot, _ = _build_next_snapshot(Snapshot(), _index_by_name(sources), site)
    return snapshot


def build_update(before: Snapshot, sources: Iterable[SourceData], site: str | None, generation: int) -> SnapshotUpdate:
    """Build what `build_snapshot` would, but merge only the IDs that have changed since `before`."""
    sources_by_name = _index_by_name(sources)
    if before.sources and (before.site != site or not _has_same_order(before.sources, sources_by_name)):
        after, _ = _build_next_snapshot(Snapshot(), sources_by_name, site)
        return SnapshotUpdate(generation, before, after, find_changed_keys(before, after))
    after, results = _build_next_snapshot(before, sources_by_name, site)
    # `zip` creates the keys in C. The first build has one for every entity.
    merged_keys = chain.from_iterable(zip(repeat(top), results_by_id) for top, results_by_id in results.items())
    return SnapshotUpdate(generation, before, after, after.synthesized_keys.union(merged_keys))


def deduplicate_sources(sources: Iterable[SourceData]) -> tuple[SourceData, ...]:
    """Return `sources` with only the last occurrence of each name, for example of a file that is listed twice."""
    return tuple(_index_by_name(sources).values())


def _index_by_name(sources: Iterable[SourceData]) -> _SourcesByName:
    sources_by_name: dict[str, SourceData] = {}
    for data in sources:
        # Removed first, so that a duplicate takes the later position.
        sources_by_name.pop(data.source, None)
        sources_by_name[data.source] = data
    return sources_by_name


def _has_same_order(old_sources: Iterable[SourceData], sources: _SourcesByName) -> bool:
    """Return whether the sources that are in both `old_sources` and `sources` have the same relative order."""
    old_order = [data.source for data in old_sources if data.source in sources]
    common_names = set(old_order)
    return old_order == [name for name in sources if name in common_names]


def _build_next_snapshot(
    previous: Snapshot, sources: _SourcesByName, site: str | None
) -> tuple[Snapshot, MergeResults]:
    """Return the snapshot of `sources`, and the results for the keys that had to be merged again."""
    snapshot = previous.copy()
    snapshot.sources = tuple(sources.values())
    snapshot.site = site
    _retain_source_caches(snapshot, previous, sources)

    results = _merge_changed_keys(previous, sources, site)
    apply_merge_results(snapshot, results)

    snapshot.partial_keys = find_partial_keys(previous, results)
    snapshot.sparse_keys = find_sparse_keys(snapshot, results)
    retained = retain_withdrawn_overrides(snapshot)
    apply_merge_results(snapshot, retained)
    overrides = withhold_unmatched_overrides(snapshot)
    apply_merge_results(snapshot, overrides)
    domains = _synthesize_site_domain(snapshot)
    apply_merge_results(snapshot, {DOMAIN: domains})
    near_misses = report_near_misses(snapshot)
    apply_merge_results(snapshot, near_misses)
    endpoints = _synthesize_unknown_health(snapshot)
    apply_merge_results(snapshot, {ENDPOINT: endpoints})
    synthesized_results = [*retained.items(), *overrides.items(), *near_misses.items()]
    synthesized_results += [(DOMAIN, domains), (ENDPOINT, endpoints)]
    snapshot.synthesized_keys = frozenset((top, entity_id) for top, ids in synthesized_results for entity_id in ids)
    return snapshot, results


def _retain_source_caches(snapshot: Snapshot, previous: Snapshot, sources: _SourcesByName) -> None:
    """Give `snapshot` the values that `previous` has cached for the `sources` whose fragments are unchanged."""
    unchanged_names = {
        old_data.source
        for old_data in previous.sources
        if old_data.source in sources and sources[old_data.source].fragments is old_data.fragments
    }
    # Copied first, because a request may be adding to it.
    entity_counts = previous.entity_counts.copy()
    snapshot.entity_counts = {name: counts for name, counts in entity_counts.items() if name in unchanged_names}
    # `redact_source` also uses the redaction of a source that has changed, to scan only its new fragments.
    snapshot.redactions = {name: cached for name, cached in previous.redactions.items() if name in sources}
    snapshot.isolated_service_ids = {
        name: service_ids for name, service_ids in previous.isolated_service_ids.items() if name in unchanged_names
    }


def _merge_changed_keys(previous: Snapshot, sources: _SourcesByName, site: str | None) -> MergeResults:
    """Merge the keys whose fragments differ between `previous` and `sources`, and those that were synthesized."""
    old_fragments = {data.source: data.live_fragments for data in previous.sources}
    # A withdrawn source counts as changed, so that the overrides that were retained for it are removed.
    unchanged_names = {
        name
        for name, data in sources.items()
        if old_fragments.get(name) is data.live_fragments and not data.is_withdrawn
    }
    changed_fragments = _group_changed_fragments(
        old_fragments=[*fragments for name, fragments in old_fragments.items() if name not in unchanged_names],
        new_fragments=[*data.live_fragments for name, data in sources.items() if name not in unchanged_names],
        extra_keys=previous.synthesized_keys,
    )

    source_indexes = {name: index for index, name in enumerate(sources)}
    results: dict[GlueClass, dict[str, MergeResult]] = {top: {} for top in TOP_CLASSES}
    for top, fragments_by_id in changed_fragments.items():
        results_by_id = results[top]
        for entity_id, fragments in fragments_by_id.items():
            old_entity = previous.find_any(top, entity_id) if unchanged_names else None
            if old_entity:
                fragments += [fragment for fragment in old_entity.fragments if fragment.source in unchanged_names]
                fragments.sort(key=lambda fragment: source_indexes[fragment.source])
            if len(fragments) == 1 and is_publishable_alone(fragments[0]):
                results_by_id[entity_id] = MergeResult(fragments[0])
            else:
                results_by_id[entity_id] = merge_fragments(fragments, site)
    return results


def _group_changed_fragments(
    old_fragments: list[EntityFragment], new_fragments: list[EntityFragment], extra_keys: Iterable[EntityKey]
) -> _FragmentsByKey:
    """Return the `new_fragments` of each key that gained or lost a fragment, and of each of `extra_keys`."""
    groups: _FragmentsByKey = {top: defaultdict(list) for top in TOP_CLASSES}
    for top, entity_id in extra_keys:
        groups[top][entity_id] = []
    if old_fragments:
        # Most fragments of a source's new output are the objects of its old output, and `filterfalse` skips them in C.
        shared_fragments = set(old_fragments).intersection(new_fragments)
        for fragment in filterfalse(shared_fragments.__contains__, chain(old_fragments, new_fragments)):
            groups[fragment.cls.top][fragment.id] = []
        # The first test alone rejects most fragments, and is faster than the second.
        changed_ids = {*fragments_by_id for fragments_by_id in groups.values()}
        new_fragments = [
            fragment
            for fragment in new_fragments
            if fragment.id in changed_ids and fragment.id in groups[fragment.cls.top]
        ]
    for fragment in new_fragments:
        groups[fragment.cls.top][fragment.id].append(fragment)
    return groups


def _synthesize_site_domain(snapshot: Snapshot) -> dict[str, MergeResult]:
    """Return the AdminDomain `snapshot.site`, if services belong to it and it is not published."""
    site = snapshot.site
    if not site or site in snapshot.published[DOMAIN] or site not in snapshot.get_index(SERVICE, "AdminDomainID"):
        return {}
    fragments = [EntityFragment(ADMIN_DOMAIN, site, {"ID": (site,)}, _SITE_SETTING_SOURCE, None)]
    unpublished_domain = snapshot.find_any(DOMAIN, site)
    if unpublished_domain:
        fragments += unpublished_domain.fragments
    return {site: merge_fragments(fragments, site)}


def _synthesize_unknown_health(snapshot: Snapshot) -> dict[str, MergeResult]:
    """Return a copy with an unknown HealthState of each endpoint whose service has a failing source."""
    results = {}
    for service_id in _find_failing_service_ids(snapshot):
        for endpoint_id in snapshot.get_index(ENDPOINT, "ServiceID").get(service_id, ()):
            endpoint = snapshot.get(ENDPOINT, endpoint_id)
            if endpoint:
                values = endpoint.values | {"HealthState": ("unknown",)}
                if "HealthStateInfo" in values:
                    values["HealthStateInfo"] = ("a source of the service is failing",)
                results[endpoint_id] = MergeResult(
                    published=MergedEntity(endpoint.cls, endpoint_id, values, endpoint.fragments),
                    findings=snapshot.merge_findings.get((ENDPOINT, endpoint_id), ()),
                )
    return results


def _find_failing_service_ids(snapshot: Snapshot) -> set[str]:
    """Return the IDs of the services to which a failing source contributes."""
    service_ids: set[str] = set()
    for data in snapshot.sources:
        if not data.is_failing:
            continue
        is_remote = data.origin is not None
        if not is_remote:
            service_ids |= _find_service_ids(data, snapshot)
        # A remote source must not affect the services of others, and withdrawn data is not in `snapshot`.
        if is_remote or data.is_withdrawn:
            if data.source not in snapshot.isolated_service_ids:
                isolated_snapshot = build_snapshot([SourceData(data.source, data.fragments)])
                snapshot.isolated_service_ids[data.source] = _find_service_ids(data, isolated_snapshot)
            service_ids |= snapshot.isolated_service_ids[data.source]
    return service_ids


def _find_service_ids(data: SourceData, snapshot: Snapshot) -> set[str]:
    """Return the IDs of the services that the fragments of `data` describe or belong to, by the links of `snapshot`."""
    service_ids = set()
    for fragment in data.fragments:
        if fragment.cls.top is SERVICE:
            service_ids.add(fragment.id)
            continue
        service_ids.update(snapshot.find_ancestor_ids(fragment, SERVICE))
        # Another source may have set the link to the parent.
        entity = snapshot.find_any(fragment.cls.top, fragment.id)
        if entity and entity is not fragment:
            service_ids.update(snapshot.find_ancestor_ids(entity, SERVICE))
    return service_ids
