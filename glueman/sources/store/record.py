"""The record of a source's last run, and its JSON form, which both the state files and the shared table contain."""

import json
import time
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from glueman.model.errors import SourceError
from glueman.model.times import format_utc_time
from glueman.runtime.retry import RetryLaterError
from glueman.runtime.state import format_version_error
from glueman.sources import clock
from glueman.sources.config import ProviderConfig

_JSON_KEYS = frozendict(
    source="source",
    settings_digest="identity",
    schedule="schedule",
    attempted_at="attempted",
    duration_seconds="seconds",
    succeeded_at="succeeded",
    digest="digest",
    had_entities="had_entities",
    failed_since="failed_since",
    failure_code="failure_code",
    failure_message="failure_message",
    failure_line="failure_line",
    etag="etag",
    first_seen="first_seen",
    boot_id="boot",
    boot_time="booted",
    run_findings="run_findings",
    retry_after_seconds="retry_after",
)
"""The stored key of each field. Changing a key needs a new `FORMAT_VERSION` in both file.py and table.py."""
_FIELD_NAMES = frozendict({key: name for name, key in _JSON_KEYS.items()})


class StateError(Exception):
    """The stored state cannot be read or written."""


class RunRecord(NamedTuple):
    """The outcome of a source's last run, and the identity of its last successful output.

    Timestamps are seconds since the epoch, by the system clock as it was set at the last attempt. `boot_id` and
    `boot_time` allow converting them after the clock has been set; see sources/clock.py.
    """

    source: str
    settings_digest: str
    """A digest of the settings that determine the output. The record is not used with other settings."""
    schedule: str = ""
    """The remaining settings. If they change, the output is still served but is no longer fresh."""
    attempted_at: float = 0
    """When the last run ended, or 0 if there was none."""
    duration_seconds: float = 0
    succeeded_at: float | None = None
    digest: str | None = None
    """Of the last successful output, as are `had_entities`, `etag` and `first_seen`."""
    had_entities: bool = False
    failed_since: float | None = None
    """When the first of the consecutive failed runs ended. None if the last run succeeded."""
    failure_code: str | None = None
    failure_message: str = ""
    failure_line: int | None = None
    etag: str = ""
    first_seen: Mapping[str, float] = {}
    """By ID, when a remote source first declared it. This changes only with the output."""
    boot_id: str = ""
    boot_time: float = 0
    run_findings: Sequence[Sequence[str]] = ()
    """The code and message of each finding about the last run, such as `provider-warning`. Stored only if not empty."""
    retry_after_seconds: float = 0
    """For how long after a failed run the server has asked for no request."""

    @property
    def attempt_uptime(self) -> float:
        """The uptime at which the last run ended, in the boot `boot_id`."""
        return self.attempted_at - self.boot_time

    def get_seconds_since(self, timestamp: float) -> float:
        """Return the age of `timestamp`, which is one of this record's.

        The result is negative only if the record is from another boot, whose clock was ahead.
        """
        if self.boot_id == clock.BOOT_ID:
            return clock.get_uptime() + self.boot_time - timestamp
        return time.time() - timestamp

    def to_current_clock(self, timestamp: float, boot_time: float) -> float:
        """Convert `timestamp`, which is one of this record's, to the system clock as it is set now.

        The caller reads `boot_time` once from `clock.get_boot_time`, so that its results agree even if the clock jumps.
        """
        jump_seconds = boot_time - self.boot_time if self.boot_id == clock.BOOT_ID else 0
        return timestamp + jump_seconds if abs(jump_seconds) >= clock.MIN_JUMP_SECONDS else timestamp

    def get_failure_seconds(self) -> float | None:
        """Return the seconds for which the source has been failing, or None if its last run succeeded.

        The failure has lasted at least until the last attempt, even if the clock was set back since.
        """
        if self.failed_since is None:
            return None
        return max(self.get_seconds_since(self.failed_since), self.attempted_at - self.failed_since)

    def is_later_than(self, other: RunRecord) -> bool:
        if self.boot_id == other.boot_id:
            return self.attempt_uptime > other.attempt_uptime
        boot_time = clock.get_boot_time()
        attempted_at = self.to_current_clock(self.attempted_at, boot_time)
        return attempted_at > other.to_current_clock(other.attempted_at, boot_time)

    def with_attempt(self, schedule: str, duration_seconds: float) -> RunRecord:
        """Return a copy with the time of a run that has just ended."""
        boot_time = clock.get_boot_time()
        return self._replace(
            schedule=schedule,
            attempted_at=boot_time + clock.get_uptime(),
            duration_seconds=duration_seconds,
            boot_id=clock.BOOT_ID,
            boot_time=boot_time,
        )

    def with_failure(self, failure: SourceError, schedule: str, duration_seconds: float) -> RunRecord:
        """Return a copy for a run that has just failed. It still refers to the last successful output."""
        record = self.with_attempt(schedule, duration_seconds)
        # If the clock was set back across a reboot, the older timestamps move with it, or max_stale would restart.
        setback_seconds = max(0, -self.get_seconds_since(self.attempted_at))

        def convert_timestamp(timestamp: float) -> float:
            return self.to_current_clock(timestamp, record.boot_time) - setback_seconds

        return record._replace(
            succeeded_at=self.succeeded_at and convert_timestamp(self.succeeded_at),
            failed_since=record.attempted_at if self.failed_since is None else convert_timestamp(self.failed_since),
            failure_code=failure.code,
            failure_message=failure.message,
            failure_line=failure.line,
            retry_after_seconds=failure.delay_seconds if isinstance(failure, RetryLaterError) else 0,
        )

    def describe_output(self) -> str:
        """Return the subject of a message about the last successful output."""
        return f"the last successful output, from {format_utc_time(self.succeeded_at)},"

    def to_json(self, format_version: int) -> str:
        """Serialize the record, together with the `format_version` of the store that contains it."""
        fields = {key: getattr(self, name) for name, key in _JSON_KEYS.items()}
        if not self.run_findings:
            del fields["run_findings"]
        if not self.retry_after_seconds:
            del fields["retry_after"]  # An instance of an earlier release rejects a record with an unknown key.
        return json.dumps({"version": format_version, **fields})

    @classmethod
    def from_json(cls, text: str | bytes, format_version: int, location: object) -> RunRecord:
        """Parse `text`. Raise a StateError that names `location` if it is damaged or lacks `format_version`."""
        try:
            fields = json.loads(text)
            version = fields.pop("version")
            if version != format_version:
                raise StateError(format_version_error(location, version))
            return cls(**{_FIELD_NAMES[key]: value for key, value in fields.items()})
        except ValueError, TypeError, KeyError, AttributeError:
            raise create_damage_error(location) from None


def create_damage_error(location: object) -> StateError:
    return StateError(f"{location} is damaged, so the stored output is ignored")


def compute_settings_digest(config: ProviderConfig) -> str:
    """Return the `settings_digest` of a `RunRecord`. This is a stored format: changing it discards all stored output.

    Empty values are omitted, so that adding an optional setting does not change the digest.
    """
    settings = sorted((key, value) for key, value in config.get_output_settings().items() if value)
    return compute_digest(ascii(settings).encode())


def compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()
