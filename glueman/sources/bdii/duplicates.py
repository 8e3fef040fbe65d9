"""Find the entries whose DNs a BDII considers equal. A BDII silently drops all but the first."""

from collections.abc import Iterator
from typing import NamedTuple

from glueman.ldap.dn import normalize_dn
from glueman.model.entity import EntityFragment, ForeignEntry
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.script_output import create_entry_finding

type _Entry = EntityFragment | ForeignEntry


class DnHashes:
    """The DNs in `data`. They are stored as hashes to save memory, and compared in full only where hashes are equal."""

    def __init__(self, data: SourceData) -> None:
        self.data = data
        hashes = [hash(_get_key(entry)) for entry in _iter_entries(data)]
        self.hashes = frozenset(hashes)
        self.has_duplicates = len(hashes) > len(self.hashes)


class Duplicate(NamedTuple):
    entry: _Entry
    finding: Finding | None
    """None if `entry` equals the first entry with its DN, or if merging reports it."""


def find_duplicates(sources: list[DnHashes]) -> Iterator[Duplicate]:
    """Yield each entry of `sources` that has the DN of an earlier one."""
    seen_hashes: set[int] = set()
    candidate_hashes: set[int] = set()
    for source in sources:
        candidate_hashes |= source.hashes if source.has_duplicates else seen_hashes & source.hashes
        seen_hashes |= source.hashes

    first_entries: dict[object, _Entry] = {}
    for source in sources:
        if candidate_hashes.isdisjoint(source.hashes):
            continue
        for entry in _iter_entries(source.data):
            key = _get_key(entry)
            if hash(key) not in candidate_hashes:
                continue
            first_entry = first_entries.setdefault(key, entry)
            if first_entry is not entry:
                yield Duplicate(entry, _create_finding(first_entry, entry))


def _iter_entries(data: SourceData) -> Iterator[_Entry]:
    yield from (fragment for fragment in data.fragments if fragment.parent_dn)
    yield from (entry for entry in data.entries if not entry.is_structural)


def _get_key(entry: _Entry) -> object:
    if isinstance(entry, ForeignEntry):
        return normalize_dn(entry.dn)
    return entry.cls.top, f"{entry.id},{entry.parent_dn}".lower()


def _create_finding(first: _Entry, duplicate: _Entry) -> Finding | None:
    location = f"{first.source}:{first.line}"
    if isinstance(duplicate, ForeignEntry):
        assert isinstance(first, ForeignEntry)
        if set(first.attributes) == set(duplicate.attributes):
            return None
        message = f"the entry is left out, because {location} has the same DN"
        return create_entry_finding(duplicate, "duplicate-dn", message)

    assert isinstance(first, EntityFragment)
    if first.id != duplicate.id:
        return duplicate.create_finding("id-case", f"{location} has {quote_excerpt(first.id, 200)}; both are published")
    # Merging reports the duplicates within one source.
    if first.source == duplicate.source or first.values == duplicate.values:
        return None
    message = f"{location} has the same DN; the two entries are merged, and the values here take precedence"
    return duplicate.create_finding("duplicate-dn", message)
