"""Errors for I/O that was cancelled or exceeded a limit."""

from glueman.model.errors import SourceError

_MEGABYTE = 2**20


class StoppedError(Exception):
    """An operation was cancelled because GLUEMan is stopping. This does not count as a failure of the source."""


def create_timeout_error(source: str, timeout_seconds: float) -> SourceError:
    return SourceError("source-timeout", source, f"the request timed out after {timeout_seconds:g} s")


def create_size_error(source: str, max_bytes: int) -> SourceError:
    limit = f"{max_bytes // _MEGABYTE} MB" if max_bytes % _MEGABYTE == 0 else f"{max_bytes} bytes"
    return SourceError("source-too-large", source, f"the output is larger than the limit of {limit}")
