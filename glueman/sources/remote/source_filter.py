"""Removes the clashes and grafts from one remote source, and reports them. ownership_filter.py explains the terms."""

from copy import copy
from typing import NamedTuple

from glueman.formats.ldif.tree import DnResolver
from glueman.formats.ldif.writer import get_attribute_pairs
from glueman.model.classes import DOMAIN, SERVICE, Link
from glueman.model.entity import EntityFragment, ForeignEntry
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding, Report
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.source_data import SourceData
from glueman.snapshot.views import get_view
from glueman.sources.config import TreeLayout
from glueman.sources.remote.declared_ids import IdKey, get_dn_scope, get_fragment_key, list_guarded_links, make_id_key
from glueman.sources.remote.owners import OwnerResolver

_MAX_EXCERPT_LENGTH = 200


class Clash(NamedTuple):
    """An ID that the filtered source declares and another source owns."""

    owner: str
    key: IdKey


class FilterResult(NamedTuple):
    """This is cached, so it must not refer to the `OwnerResolver`, which would keep every source's old output alive."""

    fragments: tuple[EntityFragment, ...]
    entries: tuple[ForeignEntry, ...]
    findings: tuple[Finding, ...]
    clashes: list[Clash]


def filter_source(data: SourceData, resolver: OwnerResolver, layout: TreeLayout) -> FilterResult:
    """Return what may be published of the remote source's `data`. The fragments of `data` are not modified."""
    return _SourceFilter(data, resolver, layout).run()


class _SourceFilter:
    def __init__(self, data: SourceData, resolver: OwnerResolver, layout: TreeLayout) -> None:
        self._data = data
        self._source = data.source
        self._resolver = resolver
        self._layout = layout
        self._ids = resolver.ids_by_source[data.source]
        self._report = Report()
        self._lost_keys: set[IdKey] = set()
        """The keys that the source declares and does not own."""
        self._clashes: list[Clash] = []

    def run(self) -> FilterResult:
        fragments = tuple(filter(None, map(self._filter_fragment, self._data.fragments)))
        entries = list(filter(self._check_entry, self._data.entries))
        if self._clashes:
            entries += self._create_shadowed_entries()
        return FilterResult(fragments, tuple(entries), tuple(self._report), self._clashes)

    def _filter_fragment(self, fragment: EntityFragment) -> EntityFragment | None:
        """Return `fragment`, a copy without its grafts, or None to drop it."""
        key = get_fragment_key(fragment)
        owner = self._resolver.get_owner(key)
        # A reference to an ID without an owner changes no other source's entity.
        if owner == self._source or (owner is None and key not in self._ids.keys):
            return self._remove_grafts(fragment)
        if fragment.is_reference_only:
            if "LocationID" in fragment.values and self._resolver.can_set_location(self._source, key):
                return self._remove_grafts(fragment)
            # If the source also declares the ID, the finding about that declaration covers this fragment.
            if key not in self._ids.keys:
                self._report_graft(fragment, "the additions to this entity are dropped: the entity", owner)
        elif key not in self._lost_keys:
            self._lost_keys.add(key)
            self._report_lost_id(fragment, key, owner)
        return None

    def _report_lost_id(self, fragment: EntityFragment, key: IdKey, owner: str | None) -> None:
        """Report why `fragment` is dropped. `owner` is None if no source is eligible to own `key`."""
        resolver = self._resolver
        parent_keys = self._list_non_domain_parents(key)
        if parent_keys and all(map(self._is_declared_and_blocked, parent_keys)):
            return  # The findings about its parents cover it.

        is_domain = key[0] is DOMAIN
        reserver = None
        if is_domain and key in self._ids.site_domain_keys:
            reserver = resolver.find_reserver(self._source, key[1])
        if not owner:
            if reserver:
                self._report_graft(fragment, "the entity is dropped: the domain", reserver)
            else:
                blocker = resolver.find_blocker(self._source, parent_keys[0])
                self._report_graft(fragment, "the entity is dropped: its parent", blocker)
            return

        # Several sources normally publish the same shared domain or shared entity, so equal copies are no clash.
        is_shared_domain = is_domain and not reserver
        if is_shared_domain or fragment.cls.is_shared:
            owner_fragments = resolver.ids_by_source[owner].fragments_by_key[key]
            if any(fragment.values == owner_fragment.values for owner_fragment in owner_fragments):
                return
        owner_label = self._describe_source(owner)
        if is_shared_domain:
            message = f"{owner_label} also describes this domain, and that description is the one published"
            self._report.add(fragment.create_finding("shared-domain", message))
        else:
            message = f"{owner_label} owns this ID, so this entity and its children appear at most in the LDAP tree"
            self._report.add(fragment.create_finding("id-clash", message))
            self._clashes.append(Clash(owner, key))

    def _list_non_domain_parents(self, key: IdKey) -> list[IdKey]:
        return [parent_key for parent_key in self._ids.iter_parent_keys(key) if parent_key[0] is not DOMAIN]

    def _is_declared_and_blocked(self, key: IdKey) -> bool:
        return key in self._ids.keys and bool(self._resolver.find_blocker(self._source, key))

    def _describe_source(self, source: str | None) -> str:
        """Return the name of `source` for a public finding. That of a local source is withheld: it may be a path."""
        if source and not self._resolver.is_local(source):
            return source
        return "a local source"

    def _report_graft(
        self, fragment: EntityFragment, subject: str, owner: str | None, link_name: str | None = None
    ) -> None:
        message = f"{subject} belongs to {self._describe_source(owner)}"
        self._report.add(fragment.create_finding("grafted", message, link_name))

    def _remove_grafts(self, fragment: EntityFragment) -> EntityFragment | None:
        """Return `fragment` without links and a DN that add to other sources' entities, or None if nothing is left."""
        result = fragment
        for link in list_guarded_links(fragment.cls):
            blocked_ids = set()
            for target_id in fragment.values.get(link.name, ()):
                blocker = self._resolver.find_blocker(self._source, make_id_key(link.target.top, target_id))
                if blocker:
                    subject = f"{link.name} {quote_excerpt(target_id, _MAX_EXCERPT_LENGTH)} is dropped: the target"
                    self._report_graft(fragment, subject, blocker, link.name)
                    blocked_ids.add(target_id)
            if blocked_ids:
                result = _copy_without_targets(result, link, blocked_ids)

        blocker = self._find_dn_blocker(fragment.parent_dn) if fragment.parent_dn else None
        if blocker:
            self._report_graft(fragment, "the entity gets its default DN: the subtree of its own DN", blocker)
            result = copy(result)
            result.parent_dn = None
        return result if result.values else None

    def _find_dn_blocker(self, dn: str) -> str | None:
        """Return the source that prevents this one from putting entries at or below `dn`, or None."""
        scope = get_dn_scope(dn)
        for domain_id in scope.domain_ids:
            reserver = self._resolver.find_reserver(self._source, domain_id)
            if reserver:
                return reserver
        if scope.subtree_key:
            return self._resolver.find_blocker(self._source, scope.subtree_key)
        return None

    def _check_entry(self, entry: ForeignEntry) -> bool:
        """Return whether `entry`, which is outside the model, may be published. Report it if not."""
        blocker = self._find_dn_blocker(entry.dn)
        if blocker and not entry.is_structural:
            code = "id-clash" if get_dn_scope(entry.dn).subtree_key in self._ids.keys else "grafted"
            quoted_dn = quote_excerpt(entry.dn, _MAX_EXCERPT_LENGTH)
            message = f"the entry {quoted_dn} is dropped: that subtree belongs to {self._describe_source(blocker)}"
            self._report.add(Finding(code, message, self._source, entry.line, private=entry.is_private))
        return not blocker

    def _create_shadowed_entries(self) -> list[ForeignEntry]:
        """Return the entities that lost their IDs as plain LDAP entries, if they are in the source's own subtree.

        In LDAP, two entities with one ID can coexist under different DNs. The entries get the DNs and attributes that
        they would have if this were the only source, without private data.
        """
        snapshot = build_snapshot([SourceData(self._source, self._data.fragments)], self._layout.site)
        view = get_view(snapshot, ANONYMOUS)
        dn_resolver = DnResolver(view, self._layout.level)
        entries = []
        for entity in view:
            if entity.cls.top is DOMAIN:
                continue
            key = make_id_key(entity.cls.top, entity.id)
            if key not in self._lost_keys:
                continue
            for node in dn_resolver.resolve_nodes(entity):
                if self._is_in_own_subtree(node.dn) and not self._has_foreign_ancestor(key):
                    pairs = tuple(get_attribute_pairs(view, node, Report(is_enabled=False)))
                    _, line = entity.origin()
                    entry = ForeignEntry(
                        node.dn, pairs, self._source, line or 0, is_structural=False, is_private=False, is_shadowed=True
                    )
                    entries.append(entry)
        return entries

    def _has_foreign_ancestor(self, key: IdKey) -> bool:
        """Return whether the entity `key` descends from one that this source does not declare and another owns."""
        return any(
            self._has_foreign_ancestor(parent_key)
            if parent_key in self._ids.keys
            else self._resolver.get_owner(parent_key)
            for parent_key in self._list_non_domain_parents(key)
        )

    def _is_in_own_subtree(self, dn: str) -> bool:
        """Return whether a shadowed entry at `dn` would be outside the subtrees of all other sources."""
        resolver = self._resolver
        domain_ids, subtree_key = get_dn_scope(dn)
        if not subtree_key or any(resolver.find_reserver(self._source, domain_id) for domain_id in domain_ids):
            return False
        owner = resolver.find_blocker(self._source, subtree_key)
        if not owner:
            return True
        if subtree_key[0] is not SERVICE or subtree_key not in self._ids.keys:
            return False

        # Both sources declare the service. Its two DNs differ only if the sources put it into different domains.
        owner_ids = resolver.ids_by_source[owner]
        owner_domain_ids = {domain_id for _, domain_id in owner_ids.iter_parent_keys(subtree_key)}
        for fragment in owner_ids.fragments_by_key.get(subtree_key, ()):
            if fragment.parent_dn:
                owner_domain_ids.update(get_dn_scope(fragment.parent_dn).domain_ids)
        return bool(domain_ids and owner_domain_ids) and owner_domain_ids.isdisjoint(domain_ids)


def _copy_without_targets(fragment: EntityFragment, link: Link, target_ids: set[str]) -> EntityFragment:
    """Return a copy of `fragment` whose `link` does not refer to `target_ids`."""
    result = copy(fragment)
    result.values = {name: values for name, values in fragment.values.items() if name != link.name}
    remaining_ids = tuple(target_id for target_id in fragment.values[link.name] if target_id not in target_ids)
    if remaining_ids:
        result.values[link.name] = remaining_ids
    return result
