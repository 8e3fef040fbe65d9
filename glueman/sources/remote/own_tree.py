"""Copies this server's own resource tree into its site's subtree, where a BDII would have fetched it from itself.

A BDII publishes the entries of its host, such as the GlueSite entry, in its resource tree. The level above searches
only the site's subtree, so the packaged site-urls.conf makes a site BDII fetch from itself:

    SITE_BDII ldap://localhost:2170/mds-vo-name=resource,o=grid

The entries of a top BDII's host return to it likewise, through the site that lists that host.

GLUEMan never publishes what it reads from itself. It only notes that a source stands for its own entries, and
`OwnTreeCopier` gives each entry in the resource tree of a local source a second DN. The copy is always current, and the
line above needs no running server.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from glueman.ldap.dn import PARSED_DNS, normalize_dn
from glueman.model.classes import SERVICE
from glueman.model.entity import EntityFragment
from glueman.model.findings import Finding
from glueman.snapshot.source_data import RemoteOrigin, SourceData
from glueman.sources.config import TreeLayout
from glueman.sources.remote.declared_ids import IdKey, get_fragment_key
from glueman.sources.remote.relocation import GLUE1_RESOURCE_DN, RESOURCE_GROUP_DN, DnRelocator

OWN_TREE_OUTPUT = b"own resource tree"
"""This is stored like a response. No response of an LDAP server equals it."""
_NO_ENTRIES_MESSAGE = (
    "the URL is this server's own LDAP address, and no local source has entries in the resource tree; "
    "remove the line, or change ldap.listen if another server is intended"
)


class OwnTreeOrigin(RemoteOrigin):
    """The origin of a source that stands for this server's own resource tree."""

    __slots__ = ()


class LoopOrigin(RemoteOrigin):
    """The origin of a response from which data of this server's local sources was removed by its provenance."""

    __slots__ = ()


def create_copy_fragment(fragment: EntityFragment, parent_dn: str) -> EntityFragment:
    """Return a fragment that gives the entity of `fragment` a further entry below `parent_dn`, and sets no value."""
    copy = EntityFragment(fragment.cls, fragment.id, {}, fragment.source, fragment.line, is_reference_only=True)
    copy.parent_dn = parent_dn
    copy.has_assigned_dn = True
    return copy


class OwnTreeCopier:
    """Returns the same objects for unchanged sources, so that the snapshot builder sees no change."""

    def __init__(self) -> None:
        self._results: dict[tuple[object, str], _CachedResult] = {}
        """By function and source name."""
        self._previous_results: dict[tuple[object, str], _CachedResult] = {}

    def add_copies(self, sources: Sequence[SourceData], layout: TreeLayout) -> Sequence[SourceData]:
        """Return `sources`, with the copies if a remote one stands for this server's own resource tree."""
        self._previous_results = self._results
        self._results = {}
        local_sources = [data for data in sources if not data.origin]
        own_fragments = [*self._call_cached(_list_resource_fragments, data) for data in local_sources]
        loop_source = _find_loop_source(sources, own_fragments)
        if not loop_source:
            return sources
        assert loop_source.origin

        results = {data.source: data for data in sources}
        for data in local_sources:
            results[data.source] = self._call_cached(_copy_resource_tree, data, layout, loop_source.origin.site)
        copied_sources = [results[data.source] for data in local_sources if results[data.source] != data]
        if copied_sources:
            own_keys = frozenset(map(get_fragment_key, own_fragments))
            own_dns = frozenset(normalize_dn(entry.dn) for data in copied_sources for entry in data.entries)
            results[loop_source.source] = self._call_cached(_remove_own_data, loop_source, own_keys, own_dns)
        elif isinstance(loop_source.origin, OwnTreeOrigin):
            finding = Finding("no-entities", _NO_ENTRIES_MESSAGE, loop_source.source)
            results[loop_source.source] = loop_source._replace(findings=(*loop_source.findings, finding))
        return list(results.values())

    def _call_cached[T, *Ts](self, function: Callable[[SourceData, *Ts], T], data: SourceData, *arguments: *Ts) -> T:
        key = function, data.source
        inputs = (data, *arguments)
        cached = self._previous_results.get(key)
        if cached is None or cached.inputs != inputs:
            cached = _CachedResult(inputs, function(data, *arguments))
        self._results[key] = cached
        return cast("T", cached.result)


class _CachedResult(NamedTuple):
    inputs: tuple[object, ...]
    result: object


def _list_resource_fragments(data: SourceData) -> list[EntityFragment]:
    return [fragment for fragment in data.fragments if fragment.parent_dn and _is_in_resource_tree(fragment.parent_dn)]


def _is_in_resource_tree(dn: str) -> bool:
    return dn.endswith(RESOURCE_GROUP_DN) or dn.lower().endswith(GLUE1_RESOURCE_DN)


def _find_loop_source(sources: Sequence[SourceData], own_fragments: list[EntityFragment]) -> SourceData | None:
    """Return the remote source that is this server, or that is the site of `own_fragments` and returns a service."""
    own_services = {
        (fragment.id, domain_id.casefold())
        for fragment in own_fragments
        if fragment.cls.top is SERVICE
        for domain_id in fragment.values.get("AdminDomainID", ())
    }
    own_sites = {site for _, site in own_services}
    for data in sources:
        if isinstance(data.origin, OwnTreeOrigin):
            return data
        site = data.origin.site.casefold() if data.origin else None
        if site in own_sites:
            has_own_service = any((fragment.id, site) in own_services for fragment in data.fragments)
            if has_own_service or isinstance(data.origin, LoopOrigin):
                return data
    return None


def _copy_resource_tree(data: SourceData, layout: TreeLayout, site_name: str) -> SourceData:
    """Return the local `data` with a copy of its resource tree in the site's subtree."""
    relocator = DnRelocator(data, layout, site_name)
    fragments = []
    for fragment in _list_resource_fragments(data):
        parent_dn = relocator.relocate(fragment.parent_dn or "", fragment.id if fragment.cls.top is SERVICE else None)
        if parent_dn and parent_dn != fragment.parent_dn:
            fragments.append(create_copy_fragment(fragment, parent_dn))
    entries = []
    for entry in data.entries:
        if _is_in_resource_tree(PARSED_DNS[entry.dn].parent_dn):
            dn = relocator.relocate(entry.dn)
            if dn and dn != entry.dn:
                entries.append(entry._replace(dn=dn))
    if not fragments and not entries:
        return data
    return data._replace(fragments=(*data.fragments, *fragments), entries=(*data.entries, *entries))


def _remove_own_data(data: SourceData, own_keys: frozenset[IdKey], own_dns: frozenset[str]) -> SourceData:
    """Return the remote `data` without this server's own entities and entries, which are no clash."""
    return data._replace(
        fragments=tuple(fragment for fragment in data.fragments if get_fragment_key(fragment) not in own_keys),
        entries=tuple(entry for entry in data.entries if normalize_dn(entry.dn) not in own_dns),
    )
