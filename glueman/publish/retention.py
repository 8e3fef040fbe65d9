"""Select the published data to retain because its source is unavailable.

Each ownership record stores the source tags of its data, separated by spaces. A tag is SOURCE.PROVIDER, where both are
digests of names. The tags are part of the stored formats.
"""

from functools import lru_cache
from hashlib import sha256

from glueman.model.classes import SERVICE
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot


@lru_cache(maxsize=4096)
def _hash_name(name: str) -> str:
    """Return a digest of `name`, which may be a path that the target's readers must not see."""
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]


def _parse_source_tags(source_tags: str) -> dict[str, str]:
    """Return the provider digests in `source_tags`, by source digest."""
    split_tags = (tag.partition(".") for tag in source_tags.split())
    return {source: provider for source, _, provider in split_tags}


class SourceTagger:
    """Computes the source tags of the data in one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._tags = {
            data.source: f"{_hash_name(data.source)}.{_hash_name(data.provider)}" for data in snapshot.sources
        }

    def get_source_tag(self, source: str) -> str:
        """Return the tag of `source`, or an empty string if it is not a source of the snapshot."""
        return self._tags.get(source, "")

    def get_entity_tags(self, entity: Entity) -> str:
        """Return the tags of all sources that contribute to `entity`."""
        fragments = entity.fragments
        if len(fragments) == 1 and fragments[0].source in self._tags:
            return self._tags[fragments[0].source]
        sources = {fragment.source for fragment in fragments}
        if not sources <= self._tags.keys():
            # The domain that the `site` setting creates exists for its services, and must stay as long as they do.
            for service_id in self._snapshot.get_index(SERVICE, "AdminDomainID").get(entity.id, ()):
                service = self._snapshot.get_link_owner(SERVICE, service_id)
                if service:
                    sources.update(fragment.source for fragment in service.fragments)
        return " ".join(sorted(self._tags[source] for source in sources if source in self._tags))


class RetentionPolicy:
    """Decides which data a sync run for one snapshot must leave unchanged."""

    def __init__(self, snapshot: Snapshot, allow_empty: bool) -> None:
        # Withdrawn data is removed from the target as from every other output, unless no service would remain.
        retains_withdrawn = not snapshot.published[SERVICE]
        unavailable = [
            data for data in snapshot.sources if data.is_unavailable or (data.is_withdrawn and retains_withdrawn)
        ]
        if not allow_empty:
            # Without stored output, only the target knows that such a source had entities.
            unavailable += [data for data in snapshot.sources if data.is_unexpectedly_empty and not data.origin]
        is_empty = not len(snapshot) and all(entry.is_structural for entry in snapshot.list_foreign_entries())
        self._retains_all = is_empty and (bool(unavailable) or not allow_empty)
        self._is_unavailable_by_source = {_hash_name(data.source): False for data in snapshot.sources}
        self._is_unavailable_by_source |= {_hash_name(data.source): True for data in unavailable}
        # An unavailable site does not make its provider unavailable, because the list of sites is still known.
        self._unavailable_providers = {_hash_name(data.provider) for data in unavailable if not data.origin}

        self.excludes_private = snapshot.is_public
        """If true, private data must be removed from the target even where `should_retain` returns True."""
        self.reason = ""
        """The message for the user. It is empty if nothing is retained."""
        if unavailable:
            others = f" and {len(unavailable) - 1} more" if len(unavailable) > 1 else ""
            self.reason = f"the data from {unavailable[0].source}{others} is retained until the next successful output"
        elif self._retains_all:
            self.reason = "there is nothing to publish, so nothing is deleted; if this is intended, set allow_empty"

    def should_retain(self, recorded_tags: str, current_tags: str) -> bool:
        """Return whether to retain data that was written with `recorded_tags` and now has `current_tags`.

        A source that no longer exists is unavailable if its provider is, because a pattern that matches no file fails
        under its own name.
        """
        if not self.reason:
            return False
        if self._retains_all:
            return True
        current_sources = _parse_source_tags(current_tags)
        return any(
            source not in current_sources
            and self._is_unavailable_by_source.get(source, provider in self._unavailable_providers)
            for source, provider in _parse_source_tags(recorded_tags).items()
        )
