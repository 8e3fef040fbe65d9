"""Log the new findings and the recovered sources of each snapshot. A problem is logged once, however long it lasts."""

import logging
from typing import NamedTuple

from glueman.checks import collect_cross_source_findings, sort_findings
from glueman.model.errors import escape_unprintable
from glueman.model.findings import Finding, format_findings
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate

log = logging.getLogger("glueman")

type _ProblemKey = tuple[str | None, ...]


class _LoggedFindings(NamedTuple):
    findings: tuple[Finding, ...] = ()
    problem_keys: frozenset[_ProblemKey] = frozenset()


_NOTHING_LOGGED = _LoggedFindings()


class FindingLogger:
    """A subscriber to the snapshot builder."""

    def __init__(self) -> None:
        self._is_first_update = True
        self._failing_sources: set[str] = set()
        self._logged_by_source: dict[str | None, _LoggedFindings] = {}
        """As of the last snapshot. The key None has the cross-source findings."""

    def log_update(self, update: SnapshotUpdate) -> None:
        snapshot = update.after
        level = logging.INFO if self._is_first_update else logging.DEBUG
        self._is_first_update = False
        log.log(level, "serving %d entities from %d sources", len(snapshot), len(snapshot.sources))
        self._log_recovered_sources(snapshot)
        for line in format_findings(sort_findings(snapshot, self._take_new_findings(snapshot))):
            log.warning("%s", line)

    def _log_recovered_sources(self, snapshot: Snapshot) -> None:
        for data in snapshot.sources:
            if data.source in self._failing_sources and not data.is_failing:
                log.info("%s has recovered", escape_unprintable(data.source))
        self._failing_sources = {data.source for data in snapshot.sources if data.is_failing}

    def _take_new_findings(self, snapshot: Snapshot) -> list[Finding]:
        """Return the errors and warnings about problems that the last snapshot did not have, and mark them logged."""
        findings_by_source: dict[str | None, tuple[Finding, ...]] = {
            data.source: data.findings for data in snapshot.sources
        }
        findings_by_source[None] = tuple(collect_cross_source_findings(snapshot))
        logged_by_source = {}
        new_findings = []
        for source, findings in findings_by_source.items():
            logged = self._logged_by_source.get(source, _NOTHING_LOGGED)
            # An unchanged source keeps its tuple, so most are skipped without a comparison.
            if findings is not logged.findings:
                problems = {_get_problem_key(finding): finding for finding in findings if finding.severity != "info"}
                new_findings += [finding for key, finding in problems.items() if key not in logged.problem_keys]
                logged = _LoggedFindings(findings, frozenset(problems))
            logged_by_source[source] = logged
        self._logged_by_source = logged_by_source
        return new_findings


def _get_problem_key(finding: Finding) -> _ProblemKey:
    """Return the fields of `finding` that stay the same while its problem lasts."""
    # The message of source-stale changes when the output is withdrawn, which must be logged too.
    message = finding.message if finding.code == "source-stale" else None
    return finding.code, finding.source, finding.id, finding.attribute, message
