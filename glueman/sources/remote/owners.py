"""Chooses the source that owns each ID. ownership_filter.py explains the terms, and has an example."""

import math
from collections.abc import Mapping, Sequence

from glueman.model.classes import DOMAIN, SERVICE
from glueman.snapshot.source_data import SourceData
from glueman.sources.remote.declared_ids import DeclaredIds, IdKey

_LOCAL_TIER = 0
_REMOTE_TIER = 1
_LOCAL_OVERRIDE_TIER = 2


class OwnerResolver:
    """The owners for one set of sources. They depend on no earlier set, so restarts and all instances agree."""

    def __init__(
        self,
        sources: Sequence[SourceData],
        ids_by_source: Mapping[str, DeclaredIds],
        declarers_by_key: Mapping[IdKey, tuple[str, ...]],
        own_site: str | None,
    ) -> None:
        """`own_site` is the `site` setting: the ID of this server's own domain."""
        self.ids_by_source = ids_by_source
        self._declarers_by_key = declarers_by_key
        self._data_by_source = {data.source: data for data in sources}
        self._index_by_source = {data.source: index for index, data in enumerate(sources)}
        self._own_domain_key = (DOMAIN, own_site)
        self._cached_owners: dict[IdKey, str | None] = {}

        self._reservers_by_domain: dict[str, list[str]] = {}
        """The remote sources by their site name. Several lines of a site list may have the same one."""
        for data in sources:
            if data.origin:
                self._reservers_by_domain.setdefault(data.origin.site.casefold(), []).append(data.source)
        # Each service of this server's own site publishes the site's domain, so that one is never reserved.
        self._reservers_by_domain.pop((own_site or "").casefold(), None)

    def is_local(self, source: str) -> bool:
        return not self._data_by_source[source].origin

    def get_owner(self, key: IdKey) -> str | None:
        """Return the best-ranked source that declares `key` and is eligible to own it, or None if there is none."""
        if key not in self._cached_owners:
            declarers: Sequence[str] = self._declarers_by_key.get(key, ())
            if len(declarers) > 1:
                declarers = sorted(declarers, key=lambda source: self._compute_rank(source, key))
            self._cached_owners[key] = next((source for source in declarers if self._is_eligible(source, key)), None)
        return self._cached_owners[key]

    def find_reserver(self, source: str, domain_id: str) -> str | None:
        """Return the other source for which `domain_id` is reserved, or None if `source` may use that domain."""
        reservers = self._reservers_by_domain.get(domain_id.casefold())
        if reservers and source not in reservers:
            return reservers[0]
        return None

    def find_blocker(self, source: str, key: IdKey) -> str | None:
        """Return the source that prevents `source` from adding to the entity `key`, or None if it may add to it."""
        if key[0] is DOMAIN:
            return self.find_reserver(source, key[1])
        owner = self.get_owner(key)
        if owner is None:
            # If `source` declares the entity and still does not own it, the entity is dropped, and so are its children.
            return source if key in self.ids_by_source[source].keys else None
        return None if owner == source else owner

    def can_set_location(self, source: str, key: IdKey) -> bool:
        """Return whether `source` may give a location to the entity `key`, which another source owns.

        A domain stores the link to its location, so this is the one case in which a remote source's fragment merges
        into another source's entity. It requires a shared domain, whose owner gives it no location, and which is this
        server's own domain or is declared by `source` too.
        """
        if key[0] is not DOMAIN or self.find_reserver(source, key[1]):
            return False
        owner = self.get_owner(key)
        if not owner:
            return False
        if key != self._own_domain_key and key not in self.ids_by_source[source].keys:
            return False
        return not any("LocationID" in fragment.values for fragment in self.ids_by_source[owner].fragments_by_key[key])

    def _compute_rank(self, source: str, key: IdKey) -> tuple[int, bool, bool, float, int]:
        """Return the sort key of `source` among the sources that declare `key`. The lowest one wins.

        The criteria are, in order:

        1. A local source goes before a remote one, unless the local sources only override attributes.
        2. A source that puts the entity into a domain that is reserved for another goes last. So a site gets its own
           service back from an aggregator that delivered it earlier.
        3. For a domain, a withdrawn source goes last. Other sources have services in it, which still need it.
        4. The source that declared the ID first wins.
        5. The order of the configuration breaks a tie.
        """
        data = self._data_by_source[source]
        index = self._index_by_source[source]
        if not data.origin:
            tier = _LOCAL_OVERRIDE_TIER if self._is_local_override(key) else _LOCAL_TIER
            return tier, False, False, 0, index

        ids = self.ids_by_source[source]
        is_domain = key[0] is DOMAIN
        enclosing_keys = [key] if is_domain else ids.iter_parent_keys(key)
        is_in_reserved_domain = any(
            self.find_reserver(source, entity_id) for top_class, entity_id in enclosing_keys if top_class is DOMAIN
        )
        is_withdrawn_domain = is_domain and data.is_withdrawn
        if key == self._own_domain_key:
            # Here the description with the most attributes wins: ARC gives only the domain's name, and the site's own
            # sources are trusted to add the rest.
            seniority: float = -sum(len(fragment.values) for fragment in ids.fragments_by_key[key])
        else:
            seniority = self._get_first_seen(source, key)
        return _REMOTE_TIER, is_in_reserved_domain, is_withdrawn_domain, seniority, index

    def _is_local_override(self, key: IdKey) -> bool:
        """Return whether the local sources together give only some attributes of `key`, and no complete entity.

        If such an override took the ID, a fragment with one attribute would replace the whole remote entity.
        """
        local_ids = [self.ids_by_source[source] for source in self._declarers_by_key[key] if self.is_local(source)]
        fragments = [*ids.fragments_by_key.get(key, ()) for ids in local_ids]
        if not fragments or key[0] is DOMAIN:
            return False
        if key[0] is SERVICE:
            # A complete service need not name its domain, but it has a Type.
            return not any("Type" in fragment.values for fragment in fragments)
        has_parent = any(any(ids.iter_parent_keys(key)) for ids in local_ids)
        return not has_parent

    def _is_eligible(self, source: str, key: IdKey) -> bool:
        """Return whether `source` may own `key`, whichever other sources declare it."""
        if self.is_local(source):
            return True
        ids = self.ids_by_source[source]
        if key[0] is DOMAIN:
            # Only sites are reserved. A VO may have the name of a source, and at worst loses by rank.
            return not (self.find_reserver(source, key[1]) and key in ids.site_domain_keys)
        parent_keys = list(ids.iter_parent_keys(key))
        # One permitted parent is enough. The links to the others are removed as grafts.
        return not parent_keys or any(self._is_parent_permitted(source, key, parent_key) for parent_key in parent_keys)

    def _is_parent_permitted(self, source: str, key: IdKey, parent_key: IdKey) -> bool:
        """Return whether `source` may own `key`, given that it names `parent_key` as the parent."""
        if parent_key[0] is DOMAIN:
            # An entity in a domain that is reserved for another source loses only the link to it.
            return True
        blocker = self.find_blocker(source, parent_key)
        if not blocker:
            return True
        if parent_key in self.ids_by_source[source].keys:
            # The source lost a clash about the parent, and the children go with it.
            return False
        # An orphan that is older than its parent loses only the link. Otherwise any source could remove the orphan by
        # declaring its parent.
        return self._get_first_seen(source, key) < self._get_first_seen(blocker, parent_key)

    def _get_first_seen(self, source: str, key: IdKey) -> float:
        """Return when `source` first declared `key`: -inf for a local source, and inf if no time is stored."""
        origin = self._data_by_source[source].origin
        if not origin:
            return -math.inf
        top_class = key[0]
        # No times are stored for jobs, so a job is as old as its oldest parent.
        dated_keys = self.ids_by_source[source].iter_parent_keys(key) if top_class and top_class.is_private else [key]
        return min((origin.first_seen.get(entity_id, math.inf) for _, entity_id in dated_keys), default=math.inf)
