"""ID ownership: filters the sources so that no remote source can replace or extend the entities of another source.

Theory of operation
-------------------

The snapshot builder merges all fragments that have the same ID. That suits local sources, which have one
administrator. A remote source has its own, so merging would let one misconfigured site change another site's entities.
`OwnershipFilter` therefore runs first, and leaves each ID to a single source, its owner. Merging then needs no rule
for remote sources.

A source *declares* an ID if it describes that entity. It *references* an ID if it only adds to that entity: a child,
a policy, a contact, a link, or an LDAP entry below its DN. A *clash* is a declaration of an ID that another source
owns, and a *graft* is a reference to one. Naming a VO or a related service adds nothing to it, and is always allowed.

`OwnershipFilter.apply` has four steps:

1. Index the IDs that each source declares and references (declared_ids.py).
2. Choose the owner of each ID (owners.py). A local source goes first, and then the remote source that has declared the
   ID for longest. The exceptions are:
   - A domain whose ID is the name of a source is *reserved*: only that source may describe it or add to it, and that
     source wins a clash about its services. Any other domain is *shared*: it has one owner, but all may add to it.
   - A source cannot own a child of an entity that it does not own, unless the child is older than that parent.
   - A local fragment that only overrides attributes takes no ID from a remote source.
3. Remove the clashes and grafts from each remote source, with findings (source_filter.py). An entity that lost its ID
   stays in the LDAP tree as a *shadowed entry*, if its DN is in the subtree of its own source.
4. Report each clash to the owner too, and remove the local overrides of remote entities.

The only history that counts is `RemoteOrigin.first_seen`: when each source first declared each ID. `RemoteProxy` stores
it with the source's output, so a restarted server, a one-shot command and all instances on one database choose the
same owners. The state in `OwnershipFilter` is only a cache.

A source keeps its IDs while it is failing, even after its data is withdrawn. Otherwise a copy of that data that came
back through a loop of aggregators would replace it, and keep a dead site published.

Example
-------

The source NORTH has published these entities since Monday:

    AdminDomain NORTH
      ComputingService urn:ce
        ComputingShare urn:ce/long

On Tuesday the source SOUTH appears, with a configuration that was partly copied from NORTH:

    AdminDomain SOUTH
      ComputingService urn:ce                       a clash
        ComputingShare urn:ce/short
      ComputingService urn:south
    MappingPolicy urn:policy for urn:ce/long        a graft

NORTH owns urn:ce, which it declared first. Only SOUTH declares urn:ce/short and urn:policy, but NORTH owns their
parents, so they get no owner. The snapshot has NORTH's three entities unchanged, the domain SOUTH, and urn:south. LDAP
and LDIF also show SOUTH's urn:ce and urn:ce/short, as shadowed entries below the domain SOUTH. The findings are:

    NORTH  id-clash  urn:ce      SOUTH also declares this ID; this entity is the one published
    SOUTH  id-clash  urn:ce      NORTH owns this ID, so this entity and its children appear at most in the LDAP tree
    SOUTH  grafted   urn:policy  the entity is dropped: its parent belongs to NORTH

The share urn:ce/short has no finding, because the one about its service covers it. If NORTH fails and its data is
withdrawn, urn:ce is not published at all. It passes to SOUTH when NORTH is removed, or responds without that ID.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from glueman.model.classes import DOMAIN
from glueman.model.findings import Report
from glueman.snapshot.source_data import SourceData
from glueman.sources.config import TreeLayout
from glueman.sources.remote.declared_ids import DeclaredIds, IdKey, get_fragment_key
from glueman.sources.remote.own_tree import OwnTreeCopier
from glueman.sources.remote.owners import OwnerResolver
from glueman.sources.remote.source_filter import FilterResult, filter_source


class _Conflicts(NamedTuple):
    """Everything that the filtering of one source depends on in the others. All empty if it needs no filtering."""

    owners: dict[IdKey, str | None]
    """The owner of each ID that the source declares or references, and does not own."""
    can_set_location: dict[IdKey, bool]
    """For each referenced ID among those, whether the source may still give that entity a location."""
    reserved_domains: dict[IdKey, str]
    """The domains that it declares or references and that are reserved for another source, with that source."""


class _CachedResult(NamedTuple):
    inputs: tuple[DeclaredIds, _Conflicts, TreeLayout]
    result: FilterResult


class OwnershipFilter:
    """Caches its work between calls, so that only changed and conflicting sources are processed in full."""

    def __init__(self) -> None:
        self._own_tree_copier = OwnTreeCopier()
        self._ids_by_source: dict[str, DeclaredIds] = {}
        self._declarers_by_key: dict[IdKey, tuple[str, ...]] = {}
        self._contested_keys: set[IdKey] = set()
        """The keys that more than one source declares."""
        self._results_by_source: dict[str, _CachedResult] = {}
        """Only for the remote sources that have conflicts."""

    def apply(self, sources: Sequence[SourceData], layout: TreeLayout) -> tuple[SourceData, ...]:
        """Return `sources` without their clashes, grafts and overrides of remote entities, and with the findings."""
        # This comes first, so that the local sources own the copies of their entries.
        sources = self._own_tree_copier.add_copies(sources, layout)
        self._update_index(sources)
        resolver = OwnerResolver(sources, self._ids_by_source, self._declarers_by_key, layout.site)
        contested_keys = self._group_contested_keys()
        self._filter_remote_sources(sources, contested_keys, resolver, layout)
        owner_findings = self._create_owner_findings(sources)

        filtered_sources = []
        for data in sources:
            if data.origin:
                data = self._apply_filter_result(data)
            else:
                data = _drop_remote_overrides(data, contested_keys[data.source], resolver)
            if data.source in owner_findings:
                data = data._replace(findings=(*data.findings, *owner_findings[data.source]))
            filtered_sources.append(data)
        return tuple(filtered_sources)

    def _update_index(self, sources: Sequence[SourceData]) -> None:
        """Index the IDs of the new and changed `sources`, and remove those of the sources that are gone."""
        previous_ids = self._ids_by_source
        self._ids_by_source = {}
        for data in sources:
            old_ids = previous_ids.pop(data.source, None)
            if old_ids and old_ids.fragments is data.fragments and old_ids.entries is data.entries:
                self._ids_by_source[data.source] = old_ids
                continue
            new_ids = DeclaredIds(data)
            if old_ids and old_ids.keys == new_ids.keys:
                new_ids.keys = old_ids.keys  # The index refers to the old key objects, so this keeps only one copy.
            else:
                self._update_declarers(data.source, old_ids.keys if old_ids else set(), new_ids.keys)
            self._ids_by_source[data.source] = new_ids
        for source, old_ids in previous_ids.items():
            self._update_declarers(source, old_ids.keys, set())

    def _update_declarers(self, source: str, old_keys: set[IdKey], new_keys: set[IdKey]) -> None:
        declarers_by_key = self._declarers_by_key
        for key in old_keys - new_keys:
            other_sources = tuple(declarer for declarer in declarers_by_key.pop(key) if declarer != source)
            if other_sources:
                declarers_by_key[key] = other_sources
            if len(other_sources) < 2:
                self._contested_keys.discard(key)
        # Almost all keys have one declarer, and those share this tuple.
        only_this_source = (source,)
        for key in new_keys - old_keys:
            declarers = declarers_by_key.setdefault(key, only_this_source)
            if declarers is not only_this_source:
                declarers_by_key[key] = (*declarers, source)
                self._contested_keys.add(key)

    def _group_contested_keys(self) -> defaultdict[str, list[IdKey]]:
        """Return the contested keys that each source declares."""
        keys_by_source = defaultdict(list)
        for key in self._contested_keys:
            for source in self._declarers_by_key[key]:
                keys_by_source[source].append(key)
        return keys_by_source

    def _filter_remote_sources(
        self,
        sources: Sequence[SourceData],
        contested_keys: defaultdict[str, list[IdKey]],
        resolver: OwnerResolver,
        layout: TreeLayout,
    ) -> None:
        """Filter each remote source that has conflicts, unless the last call did so with the same inputs."""
        previous_results = self._results_by_source
        self._results_by_source = {}
        for data in sources:
            if not data.origin:
                continue
            conflicts = self._find_conflicts(data.source, contested_keys[data.source], resolver)
            if not any(conflicts):
                continue
            inputs = self._ids_by_source[data.source], conflicts, layout
            cached = previous_results.get(data.source)
            if cached is None or cached.inputs != inputs:
                cached = _CachedResult(inputs, filter_source(data, resolver, layout))
            self._results_by_source[data.source] = cached

    def _find_conflicts(self, source: str, contested_keys: list[IdKey], resolver: OwnerResolver) -> _Conflicts:
        conflicts = _Conflicts({}, {}, {})
        for key in contested_keys:
            owner = resolver.get_owner(key)
            if owner != source:
                conflicts.owners[key] = owner
        ids = self._ids_by_source[source]
        for key in ids.referenced_keys:
            top_class, entity_id = key
            owner = resolver.get_owner(key)
            # Any source may link to a shared domain. Only a fragment that would merge into it is a conflict.
            if owner not in (None, source) and (top_class is not DOMAIN or key in ids.reference_only_keys):
                conflicts.owners[key] = owner
                conflicts.can_set_location[key] = resolver.can_set_location(source, key)
            if top_class is DOMAIN:
                reserver = resolver.find_reserver(source, entity_id)
                if reserver:
                    conflicts.reserved_domains[key] = reserver
        return conflicts

    def _create_owner_findings(self, sources: Sequence[SourceData]) -> dict[str, Report]:
        """Return the findings that tell each owner about the clashes with its IDs."""
        reports: dict[str, Report] = defaultdict(Report)
        withdrawn_sources = {data.source for data in sources if data.is_withdrawn}
        for source, cached in self._results_by_source.items():
            if source in withdrawn_sources:
                continue
            for owner, key in cached.result.clashes:
                if owner in withdrawn_sources:
                    outcome = "stays withdrawn until this source is removed"
                else:
                    outcome = "is the one published"
                fragment = self._ids_by_source[owner].fragments_by_key[key][0]
                message = f"{source} also declares this ID; this entity {outcome}"
                reports[owner].add(fragment.create_finding("id-clash", message))
        return reports

    def _apply_filter_result(self, data: SourceData) -> SourceData:
        cached = self._results_by_source.get(data.source)
        if cached is None:
            return data
        result = cached.result
        findings = data.findings if data.is_withdrawn else (*data.findings, *result.findings)
        return data._replace(fragments=result.fragments, entries=result.entries, findings=findings)


def _drop_remote_overrides(local_data: SourceData, contested_keys: list[IdKey], resolver: OwnerResolver) -> SourceData:
    """Return `local_data` without the fragments whose IDs a remote source owns."""
    remote_owners = {}
    for key in contested_keys:
        owner = resolver.get_owner(key)
        if owner and not resolver.is_local(owner):
            remote_owners[key] = owner
    if not remote_owners:
        return local_data

    report = Report()
    fragments = []
    for fragment in local_data.fragments:
        owner = remote_owners.get(get_fragment_key(fragment))
        if owner:
            message = f"this override is dropped: the entity belongs to {owner}, and remote sources do not merge"
            report.add(fragment.create_finding("remote-override", message))
        else:
            fragments.append(fragment)
    return local_data._replace(fragments=tuple(fragments), findings=(*local_data.findings, *report))
