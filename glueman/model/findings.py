"""Findings: reports of data that was dropped, was changed or is suspicious, with its location."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from glueman.model.data import load_package_toml
from glueman.model.errors import escape_unprintable
from glueman.model.limits import MAX_LISTED_FINDINGS

SEVERITIES = ("error", "warning", "info")
_MAX_SHOWN_PER_GROUP = frozendict({"error": 10, "warning": 3, "info": 1})
_SEVERITY_BY_INITIAL = frozendict({severity[0].upper(): severity for severity in SEVERITIES})
_MAX_SHOWN_ID_LENGTH = 300


def get_finding_codes() -> dict[str, dict[str, str]]:
    """Return the `severity` and the explanation (`about`) of each code in schema/findings.toml."""
    return load_package_toml("schema", "findings.toml")


def get_severity(code: str) -> str:
    """Return the severity of `code`. A code of the EGI profile, such as W034, starts with its severity's initial."""
    return _SEVERITY_BY_INITIAL.get(code[0]) or get_finding_codes()[code]["severity"]


class Finding(NamedTuple):
    """An error, warning or informational message about a source, or about one entity or attribute in it."""

    code: str
    message: str
    source: str
    line: int | None = None
    class_name: str | None = None
    id: str | None = None
    attribute: str | None = None
    private: bool = False
    """True if the finding may identify a job or a person."""
    repeats: int = 1
    """The number of findings that this one represents. It summarizes the rest when a source has too many to list."""

    @property
    def severity(self) -> str:
        return get_severity(self.code)

    def as_json(self) -> dict[str, Any]:
        """Return the object that `glueman validate -f json` prints for this finding."""
        return {
            "severity": self.severity,
            "code": self.code,
            "source": self.source,
            "line": self.line,
            "class": self.class_name,
            "id": self.id,
            "attribute": self.attribute,
            "message": self.message,
            "count": self.repeats,
        }

    def __str__(self) -> str:
        location = f"{self.source}:{self.line}" if self.line else self.source
        subject = self.class_name or ""
        if self.id:
            shown_id = self.id[:_MAX_SHOWN_ID_LENGTH]
            subject = f"{subject} {shown_id}" if subject else shown_id
        text = f"{subject}: {self.message}" if subject else self.message
        return escape_unprintable(f"{location}: {self.severity}[{self.code}] {text}")


class Report:
    """Collects findings. To bound memory, those beyond `MAX_LISTED_FINDINGS` per source and code are only counted."""

    def __init__(self, is_enabled: bool = True) -> None:
        self.is_enabled = is_enabled
        """If False, findings are discarded, and callers can skip work whose only result is findings."""
        self._findings: list[Finding] = []
        self._counts: Counter[tuple[str, str, bool]] = Counter()

    def add(self, finding: Finding) -> None:
        if not self.is_enabled:
            return
        key = (finding.source, finding.code, finding.private)
        self._counts[key] += 1
        if self._counts[key] <= MAX_LISTED_FINDINGS:
            self._findings.append(finding)

    def __iter__(self) -> Iterator[Finding]:
        """Yield the stored findings, then one summary for each source and code that exceeded the limit."""
        yield from self._findings
        for (source, code, is_private), count in self._counts.items():
            omitted_count = count - MAX_LISTED_FINDINGS
            if omitted_count > 0:
                message = f"{omitted_count} more of these are not listed"
                yield Finding(code, message, source, private=is_private, repeats=omitted_count)


def count_by_severity(findings: Iterable[Finding]) -> dict[str, int]:
    """Return the number of `findings` of each severity, including those that are only summarized."""
    counts = dict.fromkeys(SEVERITIES, 0)
    for finding in findings:
        counts[finding.severity] += finding.repeats
    return counts


def format_findings(findings: Iterable[Finding]) -> Iterator[str]:
    """Yield `findings` as lines of text, most severe first.

    Findings are grouped by code, class and attribute. A long group is truncated, and ends with a count of the rest.
    """
    groups: dict[tuple[str, str | None, str | None], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.class_name, finding.attribute), []).append(finding)
    for group in sorted(groups.values(), key=lambda group: SEVERITIES.index(group[0].severity)):
        max_shown = _MAX_SHOWN_PER_GROUP[group[0].severity]
        yield from map(str, group[:max_shown])
        if len(group) > max_shown:
            yield _format_omitted_count(group[max_shown:])


def _format_omitted_count(omitted_findings: list[Finding]) -> str:
    finding_count = sum(finding.repeats for finding in omitted_findings)
    source_count = len({finding.source for finding in omitted_findings})
    suffix = f" in {source_count} sources" if source_count > 1 else ""
    return f"  and {finding_count} more like this{suffix}"
