"""Combine the source data of all providers into the list from which a snapshot is built."""

from collections.abc import Iterable
from itertools import chain

from glueman.snapshot.build import deduplicate_sources
from glueman.snapshot.source_data import SourceData
from glueman.sources.config import TreeLayout
lazy from glueman.sources.remote.ownership_filter import OwnershipFilter


class SourceCombiner:
    """Keeps the `OwnershipFilter` between builds, so that it processes only the sources that have changed."""

    def __init__(self) -> None:
        self._ownership_filter: OwnershipFilter | None = None

    def combine(
        self, sources_by_provider: Iterable[Iterable[SourceData]], layout: TreeLayout
    ) -> tuple[SourceData, ...]:
        """Return each source once, and remove from the remote sources the IDs that another source owns."""
        sources = deduplicate_sources(chain.from_iterable(sources_by_provider))
        if not any(data.origin for data in sources):
            self._ownership_filter = None
            return sources
        ownership_filter = self._ownership_filter or OwnershipFilter()
        # If `apply` raises an exception, the filter may be inconsistent and must not be used again.
        self._ownership_filter = None
        sources = ownership_filter.apply(sources, layout)
        self._ownership_filter = ownership_filter
        return sources
