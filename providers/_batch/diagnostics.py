"""Errors, which stop a batch provider, and warnings, which it counts and prints on exit."""

import sys
from collections import Counter

_MAX_PRINTED_WARNINGS = 40
_warning_counts: Counter[str] = Counter()


class ProviderError(Exception):
    """The state of the cluster is unknown, so nothing may be published."""


class CommandError(ProviderError):
    """A command of the batch system started, but failed."""


def add_warning(message: str) -> None:
    _warning_counts[message] += 1


def print_warnings() -> None:
    """Print the most frequent warnings to standard error, each with its count."""
    for message, count in _warning_counts.most_common(_MAX_PRINTED_WARNINGS):
        suffix = f" ({count} times)" if count > 1 else ""
        print(f"warning: {message}{suffix}", file=sys.stderr)
    omitted_count = len(_warning_counts) - _MAX_PRINTED_WARNINGS
    if omitted_count > 0:
        print(f"warning: and {omitted_count} more", file=sys.stderr)
