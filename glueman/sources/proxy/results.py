"""The values that a proxy produces: a parsed output, the result of a run, and the status of a source."""

from collections.abc import Callable
from typing import Any, NamedTuple

from glueman.model.findings import Finding
from glueman.snapshot.source_data import SourceData
from glueman.sources.run import RunOutput


class ParsedOutput(NamedTuple):
    """The output of a successful run, after parsing."""

    data: SourceData
    has_content: bool
    """If this is false and the source had content before, the run fails unless `allow_empty` is set."""
    document: Any = None
    """Whatever else the parser returns, such as the `ParseCache` for the next output."""


type OutputParser = Callable[[str, bytes], ParsedOutput]
"""Takes the name of a source and its output. Raises SourceError if the output is unreadable."""


class SourceStatus(NamedTuple):
    """A source's last successful output, and the outcome of the runs since."""

    source: str
    last_success: ParsedOutput | None
    findings: tuple[Finding, ...] = ()
    """About the runs and the store, not about the content of the output."""
    is_failing: bool = False
    is_withdrawn: bool = False
    failed_since: float | None = None

    def to_source_data(self, replacement: SourceData | None = None) -> SourceData:
        """Return the data of `last_success` with this status added. `replacement` is used instead of that data."""
        if not self.last_success:
            return SourceData(self.source, findings=self.findings, is_failing=self.is_failing, is_unavailable=True)
        data = replacement or self.last_success.data
        if not self.findings:
            return data
        return data._replace(
            findings=self.findings if self.is_withdrawn else self.findings + data.findings,
            is_failing=self.is_failing,
            is_withdrawn=self.is_withdrawn,
            failed_since=self.failed_since,
        )


class RunResult(NamedTuple):
    """An evaluated run. If it failed, `run.failure` is set, and `digest` and `parsed` are None."""

    run: RunOutput
    data: SourceData
    """Contains only the failure's finding if the run failed."""
    duration_seconds: float
    digest: str | None = None
    parsed: ParsedOutput | None = None
    summary: str = ""
    """Describes the output for `glueman check`, if it is not a set of entities."""

    @property
    def status(self) -> SourceStatus:
        """The status that the source would have if this were its only run."""
        if self.parsed:
            return SourceStatus(self.data.source, self.parsed)
        return SourceStatus(self.data.source, None, self.data.findings, is_failing=True)
