"""Parse the tables and the lists of names that LSF's commands print."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._batch.diagnostics import ProviderError, add_warning

type Row = dict[str, str]

ALL = "all"
_SPELLED_OUT_ALL = re.compile(r"\ball (users|hosts)\b.*")


class NameList(NamedTuple):
    """A list such as `all ~ann ~physics/`."""

    included: frozenset[str]
    excluded: frozenset[str] = frozenset()

    def matches(self, names: Iterable[str]) -> bool:
        """Return whether the list selects something that has all `names`, such as a user and the user's groups."""
        return (ALL in self.included or not self.included.isdisjoint(names)) and self.excluded.isdisjoint(names)


ALL_NAMES = NameList(frozenset({ALL}))


def parse_name_list(text: str) -> NameList:
    """Parse `text`. A group keeps its trailing slash, and a host loses its preference, as in `hostA+2` or `hostB!`."""
    words = [word.partition("+")[0].rstrip("!") for word in _SPELLED_OUT_ALL.sub(ALL, text).split()]
    return NameList(
        frozenset(word for word in words if not word.startswith("~")),
        frozenset(word[1:] for word in words if word.startswith("~")),
    )


def parse_decimal(text: str | None) -> float | None:
    """Return the number in `text`, or None if it is unset or, with a warning, invalid."""
    if text in (None, "-"):
        return None
    if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]*)?", text):
        add_warning(f"ignored {text!r:.40}, which is not a non-negative number")
        return None
    return float(text)


def parse_table(text: str, first_column: str) -> Iterator[Row]:
    """Return the rows of a table. The last cell of a row may contain spaces."""
    header, *lines = text.strip().splitlines() or [""]
    columns = header.split()
    if columns[:1] != [first_column]:
        raise ProviderError(f"the output is not a table with the column {first_column}: {header[:60]!r}")
    return (dict(zip(columns, line.strip().split(maxsplit=len(columns) - 1))) for line in lines if line.strip())


def parse_group_table(text: str) -> dict[str, NameList]:
    """Return the members of each group in the output of bmgroup or bugroup."""
    groups = {}
    for line in text.strip().splitlines()[1:]:
        # The administrators of a group follow its members, in parentheses.
        name, _, members = line.partition("(")[0].strip().partition(" ")
        if name:
            groups[name.strip("/")] = parse_name_list(members)
    return groups
