"""Findings, indexed by code, by source and by entity ID."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from glueman.model.findings import SEVERITIES, Finding, get_finding_codes, get_severity


class FindingGroup(NamedTuple):
    """The findings that have one code."""

    code: str
    total: int
    """The number of findings, including their repeats."""
    findings: list[Finding]

    @property
    def severity(self) -> str:
        return get_severity(self.code)

    @property
    def explanation(self) -> str:
        return get_finding_codes()[self.code]["about"]


def group_findings(findings: Iterable[Finding]) -> list[FindingGroup]:
    """Group `findings` by code. The most severe groups come first, and among those the largest."""
    findings_by_code: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        findings_by_code[finding.code].append(finding)
    groups = (
        FindingGroup(code, sum(finding.repeats for finding in code_findings), code_findings)
        for code, code_findings in findings_by_code.items()
    )
    return sorted(groups, key=lambda group: (SEVERITIES.index(group.severity), -group.total, group.code))


class FindingIndex:
    """The findings of a snapshot. `counts` and the values of `counts_by_source` are keyed by severity."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self.groups = group_findings(findings)
        self.by_id: dict[str, list[Finding]] = {}
        findings_by_source: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            findings_by_source[finding.source].append(finding)
            if finding.id:
                self.by_id.setdefault(finding.id, []).append(finding)

        self.counts = Counter[str]()
        self.counts_by_source: dict[str, Counter[str]] = {}
        self.groups_by_source: dict[str, list[FindingGroup]] = {}
        for source, source_findings in findings_by_source.items():
            groups = group_findings(source_findings)
            counts: Counter[str] = Counter()
            for group in groups:
                counts[group.severity] += group.total
            self.groups_by_source[source] = groups
            self.counts_by_source[source] = counts
            self.counts.update(counts)

    def replace_findings(self, findings: list[Finding]) -> FindingIndex:
        """Return an index of `findings`, which is this one if they are unchanged."""
        return self if findings == self.findings else FindingIndex(findings)
