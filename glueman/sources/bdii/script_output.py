"""Parse the LDIF of a provider script or a static file, in full or without the entries that plugins edit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from glueman.formats.ldif.reader import read_records
from glueman.formats.ldif.syntax import Record, parse_records
from glueman.formats.reading import SourceDataBuilder, text_of
from glueman.formats.registry import read_source
from glueman.ldap.dn import PARSED_DNS, ROOT
from glueman.model.entity import ForeignEntry
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.findings import Finding, Report
from glueman.snapshot.source_data import SourceData
from glueman.sources.bdii.entries import LdifEntry, get_dn_key, iter_record_lines, parse_record_dn
from glueman.sources.proxy.results import ParsedOutput

_SUFFIXES = (ROOT, "o=grid", "o=infosys")
_INTERNAL_SUFFIX = "o=shadow"
"""Every BDII has this entry in its default.ldif, and none publishes it."""
_UNKNOWN_SUFFIX_MESSAGE = f"the entry is skipped, because its DN ends in none of {', '.join(_SUFFIXES)}"


class Partition(NamedTuple):
    """An output, split into the entries that plugins edit and the rest."""

    unedited_data: SourceData
    entries_by_key: dict[str, list[LdifEntry]]


class ScriptOutput:
    """The raw LDIF of one base source. It is only parsed again if there are change records."""

    def __init__(self, source: str, output: bytes) -> None:
        self._source = source
        self._output = output
        self._partition: Partition | None = None
        self._partition_keys: frozenset[str] = frozenset()

    @cached_property
    def dn_keys(self) -> frozenset[str]:
        return frozenset(key for key, _ in self._iter_keyed_records() if key)

    def partition_entries(self, keys: frozenset[str]) -> Partition:
        """Separate the entries with the DN `keys`. The result is cached, since plugins mostly change only values."""
        if self._partition is None or self._partition_keys != keys:
            entries_by_key: dict[str, list[LdifEntry]] = defaultdict(list)

            def iter_unedited_records() -> Iterator[Record]:
                for key, record in self._iter_keyed_records():
                    if key and key in keys:
                        entries_by_key[key].append(self._create_entry(record))
                    else:
                        yield record

            unedited_data = build_source_data(self._source, iter_unedited_records())
            self._partition = Partition(unedited_data, entries_by_key)
            self._partition_keys = keys
        return self._partition

    def _iter_keyed_records(self) -> Iterator[tuple[str | None, Record]]:
        """Yield each record with the key of its DN, which is None if the DN is invalid."""
        for record in parse_records(text_of(self._output), self._source):
            try:
                key = get_dn_key(parse_record_dn(record).dn)
            except ValueError:
                key = None
            yield key, record

    def _create_entry(self, record: Record) -> LdifEntry:
        line_number, _, _ = record
        lines = tuple(iter_record_lines(record, self._source))
        return LdifEntry(parse_record_dn(record).dn, self._source, line_number, lines)


def read_script_output(source: str, output: bytes) -> ParsedOutput:
    """Parse the `output` of a base source. The document of the result is a `ScriptOutput`."""
    data = _apply_bdii_rules(read_source(output, source, "ldif"))
    return ParsedOutput(data, data.has_content, ScriptOutput(source, output))


def build_source_data(source: str, records: Iterable[Record]) -> SourceData:
    """Parse `records`. If the LDIF reader rejects them, the result has only that finding."""
    builder = SourceDataBuilder(source)
    try:
        read_records(records, builder)
    except SourceError as error:
        return SourceData(source, findings=SourceData.from_failure(error).findings)
    return _apply_bdii_rules(builder.finish())


def create_entry_finding(entry: ForeignEntry, code: str, message: str) -> Finding:
    message = f"{quote_excerpt(entry.dn, 200)}: {message}"
    return Finding(code, message, entry.source, entry.line, private=entry.is_private)


def _get_suffix(dn: str) -> str:
    return dn.rpartition(",")[2]


def _apply_bdii_rules(data: SourceData) -> SourceData:
    """Return `data` as a BDII would serve it: without entries outside its suffixes, and with groups repaired."""
    report = Report()
    fragments = data.fragments
    parent_dns = {fragment.parent_dn for fragment in fragments}
    skipped_parent_dns = {dn for dn in parent_dns if dn is not None and _get_suffix(dn) not in _SUFFIXES}
    if skipped_parent_dns:
        for fragment in fragments:
            if fragment.parent_dn in skipped_parent_dns:
                report.add(fragment.create_finding("unknown-suffix", _UNKNOWN_SUFFIX_MESSAGE))
        fragments = tuple(fragment for fragment in fragments if fragment.parent_dn not in skipped_parent_dns)

    entries = []
    for entry in data.entries:
        if _get_suffix(entry.dn) in _SUFFIXES:
            entries.append(_repair_group(entry, report))
        elif entry.dn != _INTERNAL_SUFFIX:
            report.add(create_entry_finding(entry, "unknown-suffix", _UNKNOWN_SUFFIX_MESSAGE))
    return SourceData(data.source, fragments, tuple(entries), (*data.findings, *report))


def _repair_group(entry: ForeignEntry, report: Report) -> ForeignEntry:
    """Return a bare MDS group if `entry` is a group with two incompatible classes, as old providers print it."""
    if not entry.dn.lower().startswith("mds-vo-name="):
        return entry
    object_classes = {value.lower() for name, value in entry.attributes if name == "objectClass"}
    if not {"mds", "gluetop"} <= object_classes:
        return entry
    message = "an entry cannot be both Mds and GlueTop, so this one is served as a bare MDS group"
    report.add(create_entry_finding(entry, "adjusted-value", message))
    parsed_dn = PARSED_DNS[entry.dn]
    attributes = (("objectClass", "MDS"), (parsed_dn.attribute, parsed_dn.value))
    return entry._replace(attributes=attributes, is_structural=True)
