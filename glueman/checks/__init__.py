"""Collect the findings about a snapshot: from reading, from merging, and from the checks that span all sources."""

import time
from collections.abc import Iterator
from itertools import chain

from glueman.checks.downtimes import check_downtimes
from glueman.checks.links import get_link_findings
from glueman.checks.validity import check_validity
from glueman.model.findings import Finding, Report
from glueman.snapshot.snapshot import Snapshot

_SOURCE_STATE_CODES = ("source-stale", "state-unusable")


def collect_findings(snapshot: Snapshot, now: float | None = None) -> list[Finding]:
    """Return the sorted findings of the default profile for `snapshot` at the Unix time `now`."""
    findings = [*data.findings for data in snapshot.sources]
    findings += collect_cross_source_findings(snapshot, now)
    return sort_findings(snapshot, findings)


def collect_cross_source_findings(snapshot: Snapshot, now: float | None = None) -> Report:
    """Return the findings for `snapshot` at the Unix time `now`, except those from reading a single source."""
    if now is None:
        now = time.time()
    report = Report()
    for finding in chain(iter_structural_findings(snapshot), check_validity(snapshot, now), check_downtimes(snapshot)):
        report.add(finding)
    return report


def iter_structural_findings(snapshot: Snapshot) -> Iterator[Finding]:
    """Yield the findings from merging `snapshot` and from checking its links."""
    for findings in snapshot.merge_findings.values():
        yield from findings
    yield from get_link_findings(snapshot)


def sort_findings(snapshot: Snapshot, findings: list[Finding]) -> list[Finding]:
    """Return `findings` sorted by source and line, without the private ones if `snapshot` is a public view."""
    source_indexes = {data.source: index for index, data in enumerate(snapshot.sources)}

    def get_sort_key(finding: Finding) -> tuple[int, bool, int, str, str, str]:
        source_index = source_indexes.get(finding.source, -1)
        # Summaries follow the other findings of their source.
        is_summary = finding.repeats > 1 or finding.code in _SOURCE_STATE_CODES
        return source_index, is_summary, finding.line or 0, finding.code, finding.id or "", finding.message

    visible_findings = [finding for finding in findings if not (finding.private and snapshot.is_public)]
    visible_findings.sort(key=get_sort_key)
    return visible_findings
