"""Compose the source data of a BDII: the outputs of its base sources, with the plugins applied."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from glueman.model.entity import ForeignEntry
from glueman.model.findings import Finding, Report
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.attribution import parse_edited_entry
from glueman.sources.bdii.changes import ADD, DELETE, PLAIN, ChangeRecord
from glueman.sources.bdii.copies import collect_resource_keys, reduce_copies
from glueman.sources.bdii.duplicates import DnHashes, find_duplicates
from glueman.sources.bdii.editing import apply_change
from glueman.sources.bdii.entries import LdifEntry
from glueman.sources.bdii.script_output import ScriptOutput
from glueman.sources.proxy.results import SourceStatus

type _ChunksBySource = dict[str, list[SourceData]]
"""For each source, the data that no plugin edits, followed by one chunk for each edited entry or list of findings."""
type _EntriesByKey = dict[str, list[LdifEntry]]


class _JoinedChunks(NamedTuple):
    chunks: list[SourceData]
    data: SourceData


class SourceComposer:
    """Caches each step of its last call, so that only changed entries are parsed again. Not thread-safe."""

    def __init__(self) -> None:
        self._last_inputs: tuple[list[SourceStatus], list[SourceStatus]] = ([], [])
        self._last_result: list[SourceData] = []
        self._parsed_entries: dict[LdifEntry, list[SourceData]] = {}
        self._joined_chunks: dict[str, _JoinedChunks] = {}
        self._dn_hashes: dict[str, DnHashes] = {}

    def compose_sources(self, base_sources: list[SourceStatus], plugins: list[SourceStatus]) -> list[SourceData]:
        """Return the data of each of `base_sources`, the static files and provider scripts, then of each plugin."""
        inputs = (base_sources, plugins)
        if inputs != self._last_inputs:
            data_by_source = self._apply_plugins(base_sources, plugins)
            self._resolve_duplicates(base_sources, data_by_source)
            _reduce_all_copies(base_sources, data_by_source)
            self._last_result = [
                status.to_source_data(data_by_source.get(status.source)) for status in (*base_sources, *plugins)
            ]
            self._last_inputs = inputs
        return self._last_result

    def _apply_plugins(self, base_sources: list[SourceStatus], plugins: list[SourceStatus]) -> dict[str, SourceData]:
        """Return the data of each source that has a successful output, by its name."""
        chunks_by_source: _ChunksBySource = {
            status.source: [status.last_success.data] for status in (*base_sources, *plugins) if status.last_success
        }
        changes = [*_list_effective_changes(plugin) for plugin in plugins]
        edited_keys = frozenset(change.dn_key for change in changes)
        entries_by_key = _extract_entries(base_sources, edited_keys, chunks_by_source)
        for change in changes:
            entries, findings = apply_change(change, entries_by_key.get(change.dn_key, []))
            entries_by_key[change.dn_key] = entries
            if findings:
                chunks_by_source[change.source].append(SourceData(change.source, findings=tuple(findings)))
        self._add_edited_entries(entries_by_key, chunks_by_source)

        self._joined_chunks = {
            source: _JoinedChunks(chunks, self._join_chunks(source, chunks))
            for source, chunks in chunks_by_source.items()
        }
        return {source: joined.data for source, joined in self._joined_chunks.items()}

    def _add_edited_entries(self, entries_by_key: _EntriesByKey, chunks_by_source: _ChunksBySource) -> None:
        """Parse the entries, and append the resulting chunks to `chunks_by_source`."""
        previous_cache = self._parsed_entries
        self._parsed_entries = {}
        for entries in entries_by_key.values():
            # A plugin contributes once for each DN, even if several base sources supply that DN.
            plugin_chunks: dict[tuple[str, str], SourceData] = {}
            for entry in entries:
                chunks = previous_cache.get(entry) or parse_edited_entry(entry)
                self._parsed_entries[entry] = chunks
                chunks_by_source[entry.source].append(chunks[0])
                for chunk in chunks[1:]:
                    plugin_chunks[chunk.source, entry.dn] = chunk
            for chunk in plugin_chunks.values():
                chunks_by_source[chunk.source].append(chunk)

    def _join_chunks(self, source: str, chunks: list[SourceData]) -> SourceData:
        """Concatenate `chunks` in line order. Unchanged chunks give the same object, which is not merged again."""
        if len(chunks) == 1:
            return chunks[0]
        previous = self._joined_chunks.get(source)
        if previous and previous.chunks == chunks:
            return previous.data
        fragments = [*chunk.fragments for chunk in chunks]
        fragments.sort(key=lambda fragment: (fragment.is_reference_only, fragment.line or 0))
        entries = [*chunk.entries for chunk in chunks]
        entries.sort(key=lambda entry: entry.line)
        findings = _limit_findings([*chunk.findings for chunk in chunks])
        return SourceData(source, tuple(fragments), tuple(entries), findings)

    def _resolve_duplicates(self, base_sources: list[SourceStatus], data_by_source: dict[str, SourceData]) -> None:
        """Update `data_by_source`: report duplicate DNs, and remove the duplicates that are foreign entries."""
        self._update_dn_hashes(base_sources, data_by_source)
        findings_by_source: dict[str, list[Finding]] = {}
        removed_entries = set()
        for entry, finding in find_duplicates(list(self._dn_hashes.values())):
            findings = findings_by_source.setdefault(entry.source, [])
            if finding:
                findings.append(finding)
            if isinstance(entry, ForeignEntry):
                removed_entries.add(entry)
        for source, findings in findings_by_source.items():
            data = data_by_source[source]
            entries = tuple(entry for entry in data.entries if entry not in removed_entries)
            data_by_source[source] = data._replace(entries=entries, findings=data.findings + _limit_findings(findings))

    def _update_dn_hashes(self, base_sources: list[SourceStatus], data_by_source: dict[str, SourceData]) -> None:
        previous_cache = self._dn_hashes
        self._dn_hashes = {}
        for status in base_sources:
            if status.last_success and not status.is_withdrawn:
                data = data_by_source[status.source]
                hashes = previous_cache.get(status.source)
                self._dn_hashes[status.source] = hashes if hashes and hashes.data is data else DnHashes(data)


def _reduce_all_copies(base_sources: list[SourceStatus], data_by_source: dict[str, SourceData]) -> None:
    """Update `data_by_source`, so that the copies of one source's resource tree in another have no values."""
    keys_by_source = {
        status.source: collect_resource_keys(data_by_source[status.source])
        for status in base_sources
        if status.last_success and not status.is_withdrawn
    }
    all_keys = frozenset().union(*keys_by_source.values())
    for source, own_keys in keys_by_source.items():
        if len(own_keys) < len(all_keys):
            data_by_source[source] = reduce_copies(data_by_source[source], all_keys - own_keys)


def _list_effective_changes(plugin: SourceStatus) -> list[ChangeRecord]:
    changes: list[ChangeRecord] = plugin.last_success.document if plugin.last_success else []
    if not plugin.is_withdrawn:
        return changes
    # A withdrawn plugin changes nothing, but its records still identify the services whose health is unknown.
    return [
        change._replace(change_type=PLAIN, modifications=())
        for change in changes
        if change.change_type not in (ADD, DELETE)
    ]


def _extract_entries(
    base_sources: list[SourceStatus], dn_keys: frozenset[str], chunks_by_source: _ChunksBySource
) -> _EntriesByKey:
    """Return the entries of `base_sources` that have one of `dn_keys`, and remove them from `chunks_by_source`."""
    entries_by_key: _EntriesByKey = defaultdict(list)
    if not dn_keys:
        return entries_by_key
    for status in base_sources:
        if not status.last_success or status.is_withdrawn:
            continue
        output: ScriptOutput = status.last_success.document
        common_keys = dn_keys & output.dn_keys
        if common_keys:
            partition = output.partition_entries(common_keys)
            chunks_by_source[status.source] = [partition.unedited_data]
            for key, entries in partition.entries_by_key.items():
                entries_by_key[key] += entries
    return entries_by_key


def _limit_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return `findings`, reduced to the limits of a `Report`."""
    report = Report()
    for finding in findings:
        report.add(finding)
    return tuple(report)
