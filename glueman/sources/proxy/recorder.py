"""Save and load the runs of one source. An error in the store becomes a finding, and never fails a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from glueman.model.findings import Finding
from glueman.sources import clock
from glueman.sources.config import ProviderConfig
from glueman.sources.run import RunOutput
from glueman.sources.store.base import Store
from glueman.sources.store.record import RunRecord, StateError, compute_digest, compute_settings_digest

_SCHEDULE_SETTING_COUNT = 5


def format_schedule(config: ProviderConfig) -> str:
    """Return the `schedule` of a `RunRecord`. This is a stored format: changing it makes every source run again."""
    schedule = f"{config.ttl} {config.timeout} {config.max_stale} {config.max_bytes} {config.allow_empty}"
    environment = config.get_environment()
    if not environment:
        return schedule
    # With another PATH or HOME, a program may print other data. Stored output is then not fresh.
    return f"{schedule} {compute_digest(ascii(sorted(environment.items())).encode())}"


def get_environment_digest(schedule: str) -> str:
    """Return the digest of the environment in `schedule`, or "" if it has none, as in the first release."""
    return "".join(schedule.split()[_SCHEDULE_SETTING_COUNT:])


class RunRecorder:
    """A proxy's access to the store. Instead of raising StateError, the methods set `findings`."""

    def __init__(self, source: str, config: ProviderConfig, store: Store) -> None:
        self._source = source
        self.settings_digest = compute_settings_digest(config)
        self.store = store
        self.findings: tuple[Finding, ...] = ()
        """The `state-unusable` finding of the latest error, if there was one. The proxy clears it for each run."""
        self._handled_attempt_time: float | None = None

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Suppress a StateError in the block, and put it in `findings`."""
        try:
            yield
        except StateError as error:
            self.findings = (Finding("state-unusable", str(error), self._source),)

    def load_record(self) -> RunRecord | None:
        """Return the record of the last stored run with the current settings."""
        with self.report_errors():
            record = self.store.load_record(self._source, self.settings_digest)
            if record and record.first_seen:
                clock.observe_timestamp(max(record.first_seen.values()))
            return record
        return None

    def load_later_record(self, current_record: RunRecord) -> RunRecord | None:
        """Return the stored record, if it is later than `current_record` and was not passed to `mark_handled`."""
        record = self.load_record()
        if record and record.attempted_at != self._handled_attempt_time and record.is_later_than(current_record):
            return record
        return None

    def mark_handled(self, record: RunRecord) -> None:
        """Note that the stored `record` was adopted or superseded.

        If it was written by a clock that was ahead, it would otherwise still appear later than newer runs.
        """
        self._handled_attempt_time = record.attempted_at

    def check_settings_changed(self) -> tuple[Finding, ...]:
        """Return a finding if the store has successful output that belongs to other settings."""
        with self.report_errors():
            record = self.store.find_superseded_record(self._source, self.settings_digest)
            if record:
                message = f"{record.describe_output()} is kept but not served, as its settings changed"
                return (Finding("settings-changed", message, self._source),)
        return ()

    def is_already_stored(self, record: RunRecord) -> bool:
        """Return whether a successful run with the output of `record` is stored. `record` supersedes the stored run."""
        stored_record = self.load_record()
        if not stored_record:
            return False
        self.mark_handled(stored_record)
        if stored_record.failure_code or stored_record.digest != record.digest:
            return False
        return self.store.has_output(stored_record)

    def save_failure(self, record: RunRecord) -> None:
        with self.report_errors():
            if not self.store.save_record(record):
                raise StateError("the last successful output is not stored")

    def save_success(self, record: RunRecord, run: RunOutput, is_unchanged: bool) -> RunRecord:
        """Save a successful run, and return the record to keep in memory.

        If the output `is_unchanged` and the store still has it, only `record` is written.
        """
        with self.report_errors():
            if is_unchanged and self.store.save_record(record):
                return record
            if run.unchanged_digest:
                # There is no output to save. Without an ETag, the next request gets the full response.
                return record._replace(etag="")
            self.store.save(record, run.output)
        return record
