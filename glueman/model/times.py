"""Formatting of timestamps as GLUE DateTime values."""

import time


def format_utc_time(timestamp: float | None) -> str:
    """Format the Unix `timestamp` as ISO 8601 in UTC, in whole seconds. None means the current time."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(timestamp))
