"""Format the table that `glueman check` prints: one row for each source, with detail lines below it."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from glueman.cli.options import MAX_LISTED_SOURCES
from glueman.cli.output import format_count
from glueman.cli.terminal import Palette, get_terminal_width
from glueman.formats.table import format_table
from glueman.model.errors import escape_unprintable
from glueman.model.findings import Finding
from glueman.snapshot.source_data import SourceData
from glueman.sources.proxy.results import RunResult

_HEADERS = ("Source", "State", "Time", "Status", "Result")
_WITHHELD_CODES = ("missing-attribute", "abstract-class", "missing-id", "unknown-suffix")
"""The codes of the findings that report withheld data."""


class _ReportRow(NamedTuple):
    """The result of one source, or the summary of one provider."""

    name: str
    has_failed: bool
    duration_seconds: float
    exit_status: int | None
    outcome: str
    """The finding code of the failure, or a summary of the output."""
    detail_lines: list[str]

    def format_cells(self) -> list[str]:
        state = "FAILED" if self.has_failed else "ok"
        status = "" if self.exit_status is None else f"exit {self.exit_status}"
        return [self.name, state, f"{self.duration_seconds:6.2f} s", status, self.outcome]


def format_report(
    run_results_by_provider: Mapping[str, list[RunResult]], findings: list[Finding], *, list_all: bool
) -> Iterator[str]:
    """Return the lines of the report. A provider with many sources is summarized, unless `list_all` is set."""
    # The list of findings truncates repeats, so the report itself names everything that a listed source withholds.
    withheld_by_source = defaultdict(list)
    for finding in findings:
        if finding.code in _WITHHELD_CODES:
            withheld_by_source[finding.source].append(finding)

    rows: list[_ReportRow] = []
    for provider_name, run_results in run_results_by_provider.items():
        source_rows = [_build_row(result, withheld_by_source[result.data.source]) for result in run_results]
        if list_all or len(source_rows) <= MAX_LISTED_SOURCES:
            rows += source_rows
        else:
            rows.append(_build_summary_row(provider_name, source_rows))
            rows += _select_problem_rows(source_rows)
    return _format_rows(rows)


def _build_row(result: RunResult, withheld_findings: list[Finding]) -> _ReportRow:
    failure = result.run.failure
    detail_lines = [f"stderr: {line}" for line in result.run.stderr.splitlines()]
    detail_lines += map(_format_withheld, withheld_findings)
    return _ReportRow(
        name=result.data.source,
        has_failed=bool(failure),
        duration_seconds=result.duration_seconds,
        exit_status=result.run.exit_status,
        outcome=failure.code if failure else result.summary or _summarize_data(result.data),
        detail_lines=detail_lines,
    )


def _format_withheld(finding: Finding) -> str:
    location = f"line {finding.line}" if finding.line else ""
    subject = " ".join(word for word in (finding.class_name, finding.id) if word)
    reason = finding.message.removeprefix("withheld: ")
    return "withheld: " + ": ".join(field for field in (location, subject, reason) if field)


def _summarize_data(source_data: SourceData) -> str:
    """Return the entity counts of `source_data` by class, and the number of its LDAP entries outside GLUE 2.0."""
    class_names_by_key = {
        (fragment.cls.top, fragment.id): fragment.cls.name
        for fragment in source_data.fragments
        if not fragment.is_reference_only
    }
    summary = format_count(len(class_names_by_key), "entity", "entities")
    if class_names_by_key:
        counts_by_class = Counter(class_names_by_key.values())
        summary += ": " + ", ".join(f"{count} {class_name}" for class_name, count in sorted(counts_by_class.items()))
    entry_count = sum(not entry.is_structural for entry in source_data.entries)
    if entry_count:
        summary += f"; {format_count(entry_count, 'entry', 'entries')} outside GLUE 2.0"
    return summary


def _build_summary_row(provider_name: str, source_rows: list[_ReportRow]) -> _ReportRow:
    """Return a row that counts `source_rows` by outcome, and has the duration of the slowest source."""
    failure_counts = Counter(row.outcome for row in source_rows if row.has_failed)
    outcomes = [f"{len(source_rows) - failure_counts.total()} ok"]
    outcomes += [f"{count} {code}" for code, count in failure_counts.most_common()]
    return _ReportRow(
        name=provider_name,
        has_failed=bool(failure_counts),
        duration_seconds=max(row.duration_seconds for row in source_rows),
        exit_status=None,
        outcome=f"{len(source_rows)} sources: {', '.join(outcomes)}",
        detail_lines=[],
    )


def _select_problem_rows(source_rows: list[_ReportRow]) -> list[_ReportRow]:
    """Return up to `MAX_LISTED_SOURCES` rows, indented: first those that failed, then those with detail lines."""
    problem_rows = [row for row in source_rows if row.has_failed]
    problem_rows += [row for row in source_rows if row.detail_lines and not row.has_failed]
    listed_rows = [row._replace(name=f"  {row.name}") for row in problem_rows[:MAX_LISTED_SOURCES]]
    omitted_count = len(problem_rows) - len(listed_rows)
    if omitted_count:
        last_row = listed_rows[-1]
        note = f"and {omitted_count} more with problems; --all lists every source"
        listed_rows[-1] = last_row._replace(detail_lines=[*last_row.detail_lines, note])
    return listed_rows


def _format_rows(rows: list[_ReportRow]) -> Iterator[str]:
    cells = [row.format_cells() for row in rows]
    header, *row_texts = format_table(_HEADERS, cells, get_terminal_width(sys.stdout), Palette(sys.stdout).style_cell)
    if sys.stdout.isatty():
        yield header
    for row, row_text in zip(rows, row_texts):
        yield row_text
        for line in row.detail_lines:
            yield f"    {escape_unprintable(line)}\n"
