"""Public labels for sources. The name of a source may be a path or a URL, so it is also identified by a number."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from glueman.model.classes import ADMIN_DOMAIN
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.source_data import EntityCounts, SourceData


class SourceLabel(NamedTuple):
    source: str
    provider: str
    number: int
    """Unique among the sources of `provider`. It is stable until the source is removed or the server restarts."""
    entity_counts: EntityCounts
    site: str | None
    """The ID of the source's AdminDomain if it has exactly one, otherwise its name in a list of sites."""


class SourceLabels:
    """An immutable table of labels. `last_numbers` has the highest number ever assigned for each provider."""

    def __init__(
        self, by_source: Mapping[str, SourceLabel] = frozendict(), last_numbers: Mapping[str, int] = frozendict()
    ) -> None:
        self.by_source = by_source
        self.by_number = {(label.provider, label.number): label for label in by_source.values()}
        self._last_numbers = last_numbers
        self._source_counts = Counter(label.provider for label in by_source.values())

    def format_label(self, source: str) -> str:
        """Return the name of the provider of `source`, with the number and site if the provider has several sources."""
        label = self.by_source.get(source)
        if label is None:
            return "the configuration"
        if not label.provider:
            return "a new provider"
        if self._source_counts[label.provider] == 1:
            return label.provider
        site_suffix = f" ({label.site})" if label.site else ""
        return f"{label.provider} #{label.number}{site_suffix}"

    def apply_update(self, before: Snapshot, after: Snapshot) -> SourceLabels:
        """Return the labels for `after`, given that these are the labels for `before`."""
        old_data_by_source = {data.source: data for data in before.sources}
        last_numbers = Counter(self._last_numbers)
        labels = {}
        for data in after.sources:
            label = self.by_source.get(data.source)
            if label is None or label.provider != data.provider:
                last_numbers[data.provider] += 1
                number = last_numbers[data.provider]
                label = SourceLabel(data.source, data.provider, number, after.count_entities(data), _find_site(data))
            elif old_data_by_source[data.source].live_fragments is not data.live_fragments:
                entity_counts = after.count_entities(data)
                # A withdrawn source has no entities, but its last site still identifies it best.
                site = _find_site(data) if entity_counts.total else label.site
                label = label._replace(entity_counts=entity_counts, site=site)
            labels[data.source] = label
        return SourceLabels(labels, last_numbers)


def _find_site(data: SourceData) -> str | None:
    site_ids = {
        fragment.id
        for fragment in data.live_fragments
        if fragment.cls is ADMIN_DOMAIN and not fragment.is_reference_only
    }
    if len(site_ids) == 1:
        return site_ids.pop()
    return data.origin.site if data.origin else None
