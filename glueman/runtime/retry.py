"""The delay before a failed operation is tried again."""

import time
from collections.abc import Mapping
from typing import NamedTuple
lazy from email.utils import mktime_tz, parsedate_tz

from glueman.model.errors import SourceError

_MAX_RETRY_AFTER_SECONDS = 3600
"""A misconfigured server must not suspend its source for days."""


class RetryLaterError(SourceError):
    """A failure after which the server has asked for no request within `delay_seconds`."""

    def __init__(self, source: str, message: str, delay_seconds: float) -> None:
        super().__init__("source-failed", source, message)
        self.delay_seconds = delay_seconds


class RetryPolicy(NamedTuple):
    initial_seconds: float
    max_seconds: float

    def get_delay(self, failure_seconds: float) -> float:
        """Return the delay for an operation that has been failing for `failure_seconds`.

        Waiting as long as the failure has lasted doubles the delay at each retry. Unlike a count of attempts, that
        duration can be restored after a restart.
        """
        return min(max(failure_seconds, self.initial_seconds), self.max_seconds)


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return the delay in seconds that the Retry-After in `headers` requests, or 0 if it is absent or invalid."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        delay_seconds = float(value)
    else:
        # A date is relative to the server's clock, which may differ from this machine's.
        server_time = _parse_http_date(headers.get("Date", "")) or time.time()
        delay_seconds = (_parse_http_date(value) or server_time) - server_time
    return min(max(delay_seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _parse_http_date(text: str) -> float | None:
    try:
        fields = parsedate_tz(text)
        return mktime_tz(fields) if fields else None
    except ValueError, OverflowError:
        return None
