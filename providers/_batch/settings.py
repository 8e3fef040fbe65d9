"""The values that options set for the queues or nodes whose names match a pattern."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

ALL_NAMES = "*"


class Setting(NamedTuple):
    """One `KEY[@PATTERN]=VALUE` of the option `benchmarks`, `node_defaults` or `share_defaults`."""

    key: str
    pattern: str
    value: str


def select_values(settings: Iterable[Setting], name: str) -> dict[str, str]:
    """Return the values of the `settings` that apply to `name`, by key. A later value replaces an earlier one."""
    return {key: value for key, pattern, value in settings if fnmatchcase(name, pattern)}
