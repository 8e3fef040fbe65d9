"""Indexes the IDs that a source declares and references. ownership_filter.py explains the terms."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from glueman.ldap.dn import format_rdn, get_digest_class, get_rdn_class, list_dn_path, normalize_dn, normalize_exact
from glueman.ldap.mapping import GROUP_ID
from glueman.model.classes import CLASSES, DOMAIN, SERVICE, GlueClass, Link
from glueman.model.entity import EntityFragment
from glueman.runtime.cache import BoundedCache
from glueman.snapshot.source_data import SourceData
from glueman.sources.remote.relocation import get_glue1_site, is_mds_vo_name

type IdKey = tuple[GlueClass | None, str]
"""The unit of ownership: a top class and an ID, or None and the DN of an entry outside the model.

The string is normalized as LDAP compares it, since two IDs that give the same DN must clash. It is also the key in
`RemoteOrigin.first_seen`, which is stored, so its form must not change.
"""

_LOCATION = CLASSES["Location"]
_USER_DOMAIN = CLASSES["UserDomain"]
_MAX_SHORT_ID_LENGTH = 50
"""An ID up to this length is never replaced by a digest in a DN, so its RDN need not be formatted."""


class DnScope(NamedTuple):
    """The entries above a DN that determine which source may use it."""

    domain_ids: tuple[str, ...]
    """The GLUE 2.0 domains and GLUE 1.3 sites on the path from the root, up to `subtree_key`."""
    subtree_key: IdKey | None
    """The first entry on that path that is neither a domain nor a group. Usually it is a service."""


def _compute_dn_scope(dn: str) -> DnScope:
    domain_ids: list[str] = []
    for step in list_dn_path(dn)[1:]:
        top_class = get_rdn_class(step)
        if top_class is DOMAIN or get_glue1_site(step):
            domain_ids.append(normalize_exact(step.value))
            continue
        # An entity with a long ID has the RDN of a group, whose value is a digest.
        digest_class = get_digest_class(step)
        if digest_class and digest_class is not DOMAIN:
            return DnScope(tuple(domain_ids), (digest_class, step.value))
        if step.attribute != GROUP_ID and not is_mds_vo_name(step):
            key = (top_class, normalize_exact(step.value)) if top_class else (None, normalize_dn(step.dn))
            return DnScope(tuple(domain_ids), key)
    return DnScope(tuple(domain_ids), None)


# A bound method, so that a cache hit runs no Python code. This is called for every entry.
get_dn_scope = BoundedCache(_compute_dn_scope, len, budget=2**18).__getitem__


def make_id_key(top_class: GlueClass, entity_id: str) -> IdKey:
    """Return the key of `entity_id`. For a long ID, it has the digest that replaces the ID in DNs."""
    if len(entity_id) > _MAX_SHORT_ID_LENGTH and top_class is not DOMAIN:
        attribute, _, digest = format_rdn(top_class, entity_id).partition("=")
        if attribute == GROUP_ID:
            return top_class, digest
    return top_class, normalize_exact(entity_id)


def get_fragment_key(fragment: EntityFragment) -> IdKey:
    return make_id_key(fragment.cls.top, fragment.id)


def collect_declared_keys(data: SourceData) -> set[IdKey]:
    """Return the keys of the entities in `data`, and of its topmost entries outside the model."""
    keys = {get_fragment_key(fragment) for fragment in data.fragments if not fragment.is_reference_only}
    for entry in data.entries:
        if entry.is_structural:
            continue
        # An entry below another one has no key: it belongs to the owner of that subtree.
        subtree_key = get_dn_scope(entry.dn).subtree_key
        if subtree_key == (None, normalize_dn(entry.dn)):
            keys.add(subtree_key)
    return keys


@cache
def list_guarded_links(cls: GlueClass) -> tuple[Link, ...]:
    """Return the links of `cls` that add to their target, so that the target's owner alone may use them."""
    links = []
    for link in cls.stored_links.values():
        is_vo_reference = cls.get_link_target(link) is _USER_DOMAIN and cls is not _USER_DOMAIN
        is_related_service = link.target.top is SERVICE and link.name not in cls.parent_link_names
        if not is_vo_reference and not is_related_service:
            links.append(link)
    return tuple(links)


class DeclaredIds:
    """The IDs that one output of a source declares and references. Indexes are built on first use."""

    def __init__(self, data: SourceData) -> None:
        self.fragments = data.fragments
        self.entries = data.entries
        self.keys = collect_declared_keys(data)

    @cached_property
    def referenced_keys(self) -> set[IdKey]:
        """The keys that the source references without declaring them, and all domains that it references or declares.

        Declared domains count because a domain can be reserved for a source that does not declare it.
        """
        ids_by_class: dict[GlueClass, set[str]] = defaultdict(set)
        for fragment in self.fragments:
            if fragment.is_reference_only or fragment.cls.top is DOMAIN:
                ids_by_class[fragment.cls.top].add(fragment.id)
            for link in list_guarded_links(fragment.cls):
                target_ids = fragment.values.get(link.name)
                if target_ids:
                    ids_by_class[link.target.top].update(target_ids)
        keys = {make_id_key(top_class, entity_id) for top_class, ids in ids_by_class.items() for entity_id in ids}

        dns = {fragment.parent_dn for fragment in self.fragments} | {entry.dn for entry in self.entries}
        for scope in {get_dn_scope(dn) for dn in dns if dn}:
            keys.update([(DOMAIN, domain_id) for domain_id in scope.domain_ids])
            if scope.subtree_key:
                keys.add(scope.subtree_key)
        return {key for key in keys if key[0] is DOMAIN or key not in self.keys}

    @cached_property
    def reference_only_keys(self) -> set[IdKey]:
        return {get_fragment_key(fragment) for fragment in self.fragments if fragment.is_reference_only}

    @cached_property
    def site_domain_keys(self) -> set[IdKey]:
        """The keys of the domains that are not VOs."""
        return {
            get_fragment_key(fragment)
            for fragment in self.fragments
            if fragment.cls.top is DOMAIN and fragment.cls is not _USER_DOMAIN
        }

    @cached_property
    def fragments_by_key(self) -> dict[IdKey, list[EntityFragment]]:
        fragments_by_key: dict[IdKey, list[EntityFragment]] = defaultdict(list)
        for fragment in self.fragments:
            fragments_by_key[get_fragment_key(fragment)].append(fragment)
        return dict(fragments_by_key)

    def iter_parent_keys(self, key: IdKey) -> Iterator[IdKey]:
        """Yield the keys of the parents that this source gives to the entity `key`."""
        for fragment in self.fragments_by_key.get(key, ()):
            for link_name in fragment.cls.parent_link_names:
                parent_class = fragment.cls.links[link_name].target.top
                for parent_id in fragment.values.get(link_name, ()):
                    yield make_id_key(parent_class, parent_id)
        if key[0] is _LOCATION:
            yield from self._parent_keys_by_location.get(key, ())

    @cached_property
    def _parent_keys_by_location(self) -> dict[IdKey, list[IdKey]]:
        """A location is the only child whose link is stored in the parent."""
        parent_keys: dict[IdKey, list[IdKey]] = defaultdict(list)
        for fragment in self.fragments:
            for location_id in fragment.values.get("LocationID", ()):
                parent_keys[make_id_key(_LOCATION, location_id)].append(get_fragment_key(fragment))
        return parent_keys
