"""The provider proxy: it runs one source, evaluates each run, and serves the last successful output.

Theory of operation
-------------------

Each source (a program, a file or a URL) has one proxy. The provider decides *when* the source runs. The proxy decides
what the run *means*, and what the source contributes until the next one. Its `ProxyState` has two main parts:

- `record`, a `RunRecord`: when the source last ran, whether that run failed and since when it has been failing, and the
  digest of the last successful output;
- `last_success`, that output in parsed form.

A refresh has three steps. `glueman check` stops after the second, so it changes nothing.

1. `fetch`, a function from the provider, returns a `RunOutput`: bytes, or a failure such as a timeout.
2. `evaluate_run` parses the bytes, unless their digest is that of `last_success`. The run also fails if the output is
   unreadable, or is empty although the source had entities. Nothing that a failed run printed is ever used.
3. `commit_result` saves the run through a `RunRecorder`, and replaces `state` in one assignment.

The snapshot builder calls `get_source_data` from its own thread. The result depends only on `state` and the clock, so
output is withdrawn on time even while a run hangs:

    last run     last_success   state       the source contributes
    none         None           starting    nothing yet: `get_status` returns None
    succeeded    set            ok          the output
    failed       None           failed      no entities, and the failure's finding
    failed       set            stale       the output, the failure's finding, and `source-stale`
    failed       set            withdrawn   the same findings and no entities, from `max_stale` after the first failure

Withdrawn output stays in memory and in the store, marked `is_withdrawn`, because it identifies the services whose
endpoints must keep `HealthState = unknown`.

The store is shared with earlier and concurrent commands, and `restore` adopts a stored run that is later than the one
in memory. A failure is always recorded on top of that run, so it never discards output that another process stored.
Two values in the record tie it to the configuration:

- `settings_digest` covers the settings that determine the output, such as `command` and `env`. Output with another
  digest is neither served nor replaced, and a failed run reports it as `settings-changed`.
- `schedule` covers the others, such as `ttl`, `timeout` and the inherited environment. Output with another schedule is
  served, but is not fresh. A one-shot command in another environment gets a separate store from `CommandProvider`.

An error in the store causes the finding `state-unusable`, and never fails a run.

Example
-------

The program `queues` has `ttl = 60` and `max_stale = 3600`. Its `FileStore` keeps a record and the output in a .state
file, and the record of any later run without new output in a .latest file. A and B are outputs.

    time   event             stored                                              served
    0      prints A          .state:  succeeded_at=0, digest of A; then A        A
    60     prints A again    .latest: succeeded_at=60, digest of A               A, which is not parsed again
    120    exits with 1      .latest: failed_since=120, digest of A              A, stale
    180    times out         .latest: failed_since=120, the new failure_code     A, stale
    200    GLUEMan restarts  unchanged; `restore` reads both files               A, stale since 120
    3720   max_stale passes  unchanged                                           no entities
    3780   prints B          .state:  succeeded_at=3780, digest of B; then B     B
                             .latest is removed

The endpoints of the services in A have `HealthState = unknown` from 120 until 3780.
"""

import logging
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from glueman.formats.reading import ParseCache
from glueman.formats.registry import read_source
from glueman.model.errors import SourceError, escape_unprintable
from glueman.model.findings import Finding
from glueman.runtime.retry import RetryPolicy
from glueman.snapshot.source_data import SourceData
from glueman.sources import clock
from glueman.sources.config import ProviderConfig
from glueman.sources.proxy.recorder import RunRecorder, format_schedule
from glueman.sources.proxy.results import OutputParser, ParsedOutput, RunResult, SourceStatus
from glueman.sources.run import RunOutput, create_empty_error
from glueman.sources.store.base import Store
from glueman.sources.store.record import RunRecord, StateError, compute_digest

log = logging.getLogger("glueman")
RETRY_POLICY = RetryPolicy(initial_seconds=60, max_seconds=60)
"""For programs and files, which are retried at a fixed interval."""
_MAX_HISTORY_LENGTH = 30
_NO_SIGNATURE = sentinel("_NO_SIGNATURE")


class RunSummary(NamedTuple):
    """One item of a proxy's `history`."""

    end_time: float
    duration_seconds: float
    failure_code: str | None


class ProxyState(NamedTuple):
    """Replaced as a whole, so that other threads can read it without a lock."""

    record: RunRecord
    last_success: ParsedOutput | None = None
    findings: tuple[Finding, ...] = ()
    """About the last run and the store. They include neither the failure nor the findings in the output."""
    stderr: str = ""


def _encode_findings(run: RunOutput) -> tuple[tuple[str, str], ...]:
    """Return the `run_findings` of a record, with which a command that reuses `run` reports what the first one did."""
    return tuple((finding.code, finding.message) for finding in run.findings if not finding.private)


class ProviderProxy:
    """The cache of one source. One thread at a time may modify it, and any thread may read it.

    The output of `fetch` is parsed as `format_name`, which is detected if it is None. `parser` replaces that parser,
    for output that is more than a document in one of the formats.
    """

    def __init__(
        self,
        name: str,
        config: ProviderConfig,
        store: Store,
        fetch: Callable[[], RunOutput],
        format_name: str | None = None,
        parser: OutputParser | None = None,
    ) -> None:
        self.name = name
        self._config = config
        self._fetch = fetch
        self._format_name = format_name
        self._parser = parser or self._parse_document
        self._recorder = RunRecorder(name, config, store)
        self._schedule = format_schedule(config)
        self._signature: object = _NO_SIGNATURE
        """The argument of the last `refresh_if_changed` that ran the source."""
        self.state = ProxyState(RunRecord(name, self._recorder.settings_digest))
        self.failure_count = 0
        self.history: tuple[RunSummary, ...] = ()
        """The latest runs, oldest first."""
        self.next_run_at: float | None = None
        """Set by the provider. None for a source that is watched for changes instead of scheduled."""

    # Deciding whether to run

    def is_fresh(self, include_stored: bool = False) -> bool:
        """Return whether the last run succeeded, less than `ttl` ago and with the current schedule.

        With `include_stored`, a stored run counts too, though it has not been restored.
        """
        stored_record = self._recorder.load_record() if include_stored else None
        if stored_record and self._is_record_fresh(stored_record):
            return True
        return self._is_record_fresh(self.state.record)

    def _is_record_fresh(self, record: RunRecord) -> bool:
        if record.failure_code or record.schedule != self._schedule:
            return False
        return 0 <= record.get_seconds_since(record.attempted_at) < self._config.ttl

    def was_run_since(self, uptime: float, include_stored: bool = False) -> bool:
        """Return whether the last run, or with `include_stored` the last stored run, ended at or after `uptime`."""
        record = self._recorder.load_record() if include_stored else self.state.record
        if record is None or record.boot_id != clock.BOOT_ID:
            return False
        return uptime <= record.attempt_uptime

    def is_due(self, signature: object) -> bool:
        """Return whether a watched source must be read: its `signature` has changed, or a retry is due."""
        if signature != self._signature:
            return True
        record = self.state.record
        if not record.failure_code and not self._recorder.findings:
            return False
        return not 0 <= record.get_seconds_since(record.attempted_at) < self.get_retry_seconds()

    def get_url(self) -> str | None:
        """Return the URL that the source is fetched from, or None for a local source."""
        return None

    def get_retry_seconds(self) -> float:
        """Return the delay before repeating a run that failed or could not be stored."""
        return RETRY_POLICY.get_delay(self.state.record.get_failure_seconds() or 0)

    # Running and evaluating

    def refresh(self, store_unchanged: bool = True) -> None:
        """Run the source and commit the result."""
        self.commit_result(self.run(), store_unchanged)

    def refresh_if_changed(self, signature: object, force: bool = False) -> None:
        """Refresh a watched source if it is due. `signature` is any value that changes whenever the output does."""
        if force or self.is_due(signature):
            self.refresh(store_unchanged=False)
            self._signature = signature

    def run(self) -> RunResult:
        """Run the source and evaluate its output, without committing the result."""
        start_time = time.monotonic()
        run = self._fetch()
        return self.evaluate_run(run, time.monotonic() - start_time)

    def evaluate_run(self, run: RunOutput, duration_seconds: float) -> RunResult:
        """Parse the output of `run`, and decide whether the run succeeded. A subclass may first adjust `run`."""
        state = self.state
        try:
            digest = run.unchanged_digest or compute_digest(run.require_output())
            if state.last_success and digest == state.record.digest:
                parsed = state.last_success
            else:
                parsed = self._parse_output(run.output)
            if not parsed.has_content and not self._config.allow_empty:
                latest_record = self._recorder.load_record() or state.record
                if latest_record.had_entities:
                    raise create_empty_error(self.name)
        except SourceError as failure:
            # The traceback's frames refer to the output, in a reference cycle that a server would be slow to collect.
            failure.__traceback__ = None
            failure.__context__ = None
            return RunResult(run._replace(failure=failure), SourceData.from_failure(failure), duration_seconds)
        return RunResult(run, parsed.data, duration_seconds, digest, parsed)

    def _parse_output(self, output: bytes) -> ParsedOutput:
        parsed = self._parser(self.name, output)
        if parsed.data.is_empty and not parsed.has_content and not self._config.allow_empty:
            return parsed._replace(data=parsed.data.with_empty_finding())
        return parsed

    def _parse_document(self, source: str, output: bytes) -> ParsedOutput:
        """Parse `output` in one of the formats, reusing what has not changed since the last successful output."""
        last_success = self.state.last_success
        parse_cache = ParseCache(last_success.document if last_success else None)
        data = read_source(output, source, self._format_name, self._config.default_class, parse_cache)
        has_content = data.has_content
        if last_success:
            data = data.reuse_fragments(last_success.data)
        return ParsedOutput(data, has_content, parse_cache)

    # Storing and restoring

    def commit_result(self, result: RunResult, store_unchanged: bool = True) -> None:
        """Store `result`, and make it the current state.

        Without `store_unchanged`, a successful run is not written if the store already has the same output.
        """
        run = result.run
        self._recorder.findings = ()
        outcome = "failed" if run.failure else "was read"
        log.debug("%s %s in %.3f s", escape_unprintable(self.name), outcome, result.duration_seconds)
        if run.failure:
            record = self._record_failure(run.failure, result)
        else:
            record = self._record_success(result, store_unchanged)
        findings = run.findings
        if not record.digest:
            findings += self._recorder.check_settings_changed()
        findings += self._recorder.findings
        self.state = ProxyState(record, result.parsed or self.state.last_success, findings, run.stderr)
        summary = RunSummary(record.attempted_at, result.duration_seconds, record.failure_code)
        self.history = (*self.history, summary)[-_MAX_HISTORY_LENGTH:]

    def _record_failure(self, failure: SourceError, result: RunResult) -> RunRecord:
        self.failure_count += 1
        # Another process may have stored newer output, or an earlier start of the failure.
        self.restore()
        record = self.state.record.with_failure(failure, self._schedule, result.duration_seconds)
        record = record._replace(run_findings=_encode_findings(result.run))
        self._recorder.save_failure(record)
        return record

    def _record_success(self, result: RunResult, store_unchanged: bool) -> RunRecord:
        assert result.parsed
        first_seen = self._compute_first_seen(result.parsed)
        record = RunRecord(self.name, self._recorder.settings_digest)
        record = record.with_attempt(self._schedule, result.duration_seconds)
        record = record._replace(
            succeeded_at=record.attempted_at,
            digest=result.digest,
            had_entities=result.parsed.has_content,
            etag=result.run.etag,
            first_seen=first_seen,
            run_findings=_encode_findings(result.run),
        )
        if not store_unchanged and self._recorder.is_already_stored(record):
            return record
        return self._recorder.save_success(record, result.run, is_unchanged=result.parsed is self.state.last_success)

    def _compute_first_seen(self, parsed: ParsedOutput) -> Mapping[str, float]:
        """Return the `first_seen` of the record of a successful run. `state` is still that of the previous run.

        A subclass overrides this if the ownership of an ID depends on which source declared it first.
        """
        return {}

    def restore(self) -> None:
        """Adopt the run that an earlier or concurrent process stored, if it is later than the one in memory."""
        state = self.state
        record = self._recorder.load_later_record(state.record)
        if not record:
            return
        last_success = state.last_success
        if record.digest and record.digest != state.record.digest:
            last_success = self._load_output(record)
            if not last_success:
                return
        if last_success and not record.digest:
            # A stored failure without output must not displace the output in memory.
            return
        self._recorder.mark_handled(record)
        findings = tuple(Finding(code, message, self.name) for code, message in record.run_findings)
        if not last_success:
            findings += self._recorder.check_settings_changed()
        self.state = ProxyState(record, last_success, findings)

    def _load_output(self, record: RunRecord) -> ParsedOutput | None:
        """Load and parse the stored output of `record`. Report a finding and return None if it is unusable."""
        with self._recorder.report_errors():
            try:
                return self._parse_output(self._recorder.store.load_output(record))
            except SourceError as error:
                raise StateError(f"the stored output can no longer be read: {error.message}") from None
        return None

    # What the source contributes

    def is_withdrawn(self) -> bool:
        failure_seconds = self.state.record.get_failure_seconds()
        return failure_seconds is not None and failure_seconds >= self._config.max_stale

    def has_stale_data(self) -> bool:
        """Return whether the output itself marks some of its data as stale. A subclass for such output overrides it."""
        return False

    def get_status(self) -> SourceStatus | None:
        """Return the current status, or None if the source has neither stored output nor a finished run."""
        record, last_success, findings, _ = self.state
        if not record.failure_code:
            return SourceStatus(self.name, last_success, findings) if last_success else None
        failure_finding = Finding(record.failure_code, record.failure_message, self.name, record.failure_line)
        if not last_success:
            return SourceStatus(self.name, None, (failure_finding, *findings), is_failing=True)
        is_withdrawn = self.is_withdrawn()
        consequence = "is withdrawn, as max_stale has passed" if is_withdrawn else "is served as stale"
        stale_finding = Finding("source-stale", f"{record.describe_output()} {consequence}", self.name)
        failed_since = record.failed_since and record.to_current_clock(record.failed_since, clock.get_boot_time())
        return SourceStatus(
            self.name,
            last_success,
            (failure_finding, stale_finding, *findings),
            is_failing=True,
            is_withdrawn=is_withdrawn,
            failed_since=failed_since,
        )

    def get_source_data(self) -> SourceData | None:
        """Return what the source contributes to a snapshot now, or None if `get_status` does."""
        status = self.get_status()
        return status.to_source_data() if status else None
