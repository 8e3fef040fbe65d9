"""The data that one source contributes to a snapshot."""

from collections.abc import Mapping
from typing import NamedTuple

from glueman.model.entity import EntityFragment, ForeignEntry
from glueman.model.errors import SourceError
from glueman.model.findings import Finding

FOREIGN_ENTRY_KIND = ""
"""The key of `Provenance.names` for the entries outside the model."""


class Provenance(NamedTuple):
    """The route by which some of the data of a remote source arrived."""

    via: tuple[str, ...]
    """The IDs of the GLUEMan servers that forwarded the data, from first to last."""
    stale_since: float | None
    """The Unix time at which a source on the route began to fail."""
    names: Mapping[str, frozenset[str]]
    """The entity IDs by the name of their top class, and the normalized DNs under `FOREIGN_ENTRY_KIND`."""


class RemoteOrigin(NamedTuple):
    """The metadata of a remote source."""

    site: str = ""
    """The name of the source in the configuration or in a site list."""
    first_seen: Mapping[str, float] = {}
    """The time at which the source first declared each ID, which determines the owner of the ID."""
    provenance: tuple[Provenance, ...] = ()
    server: str | None = None
    """The ID of the GLUEMan server that responded. The data that `provenance` does not list is that server's own."""


class EntityCounts(NamedTuple):
    total: int = 0
    public: int = 0

    def get_visible(self, is_public: bool) -> int:
        return self.public if is_public else self.total


class SourceData(NamedTuple):
    """The parsed output and the state of the source named `source`."""

    source: str
    fragments: tuple[EntityFragment, ...] = ()
    """The fragments in input order, followed by the reference-only fragments."""
    entries: tuple[ForeignEntry, ...] = ()
    findings: tuple[Finding, ...] = ()
    is_failing: bool = False
    """True if the last run failed. The data is then the last successful output."""
    is_withdrawn: bool = False
    """True if that output is too old to publish. It still determines which services have an unknown health."""
    is_unavailable: bool = False
    """True if the source has failed and has no earlier output."""
    provider: str = ""
    """The name of the source's provider. All sources without one, such as INPUTs, count as a single provider."""
    failed_since: float | None = None
    origin: RemoteOrigin | None = None
    """None for a local source."""
    is_file: bool = False
    """True for a file of a `file` provider. Its values are settings, while those of a program are measurements."""

    @classmethod
    def from_failure(cls, failure: SourceError) -> SourceData:
        finding = Finding(failure.code, failure.message, failure.source, failure.line)
        return cls(failure.source, findings=(finding,), is_failing=True, is_unavailable=True)

    @property
    def live_fragments(self) -> tuple[EntityFragment, ...]:
        """The fragments that take part in merging."""
        return () if self.is_withdrawn else self.fragments

    @property
    def is_empty(self) -> bool:
        return not self.fragments and not self.entries

    @property
    def has_content(self) -> bool:
        """Whether there is more than structural entries, which even an LDAP server that has lost its data returns."""
        return bool(self.fragments) or not all(entry.is_structural for entry in self.entries)

    @property
    def is_unexpectedly_empty(self) -> bool:
        """Whether the source has no entities, and no `allow_empty` says that this is normal."""
        return self.is_empty and any(finding.code == "no-entities" for finding in self.findings)

    def with_empty_finding(self) -> SourceData:
        """Return a copy with a `no-entities` finding."""
        finding = Finding("no-entities", "the source describes no entities", self.source)
        return self._replace(findings=(*self.findings, finding))

    def reuse_fragments(self, previous: SourceData) -> SourceData:
        """Return a copy in which each unchanged fragment is the object from `previous`.

        That saves memory, and the next build merges only the fragments that are new objects.
        """
        current_fragments = set(self.fragments)
        candidates = {(old.id, old.line): old for old in previous.fragments if old not in current_fragments}
        fragments = []
        for fragment in self.fragments:
            candidate = candidates.pop((fragment.id, fragment.line), None)
            fragments.append(candidate if candidate and fragment.is_identical_to(candidate) else fragment)
        return self._replace(fragments=tuple(fragments))

    def count_entities(self) -> EntityCounts:
        """Count the distinct entities that the fragments describe, whether or not they are published."""
        keys = {(fragment.cls.top, fragment.id) for fragment in self.fragments if not fragment.is_reference_only}
        return EntityCounts(total=len(keys), public=sum(not top.is_private for top, _ in keys))
