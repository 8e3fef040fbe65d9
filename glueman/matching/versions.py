"""Parse and compare the versions in software names such as APPS/HEP/ROOT-6.30."""

import re
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from glueman.snapshot.filters import ORDERING_OPERATORS


class VersionedName(NamedTuple):
    name: str
    version: str | None = None


def split_version(text: str) -> VersionedName:
    """Split `text` at the first hyphen that is followed by a digit."""
    return VersionedName(*re.split(r"-(?=[0-9])", text, maxsplit=1))


def _split_components(version: str) -> list[str]:
    """Return the runs of digits and of letters in `version`, in lowercase and without leading zeros."""
    return [component.lstrip("0") or "0" for component in re.findall(r"[0-9]+|[^0-9._-]+", version.lower())]


@lru_cache(maxsize=1024)
def compare_versions(published_version: str | None, operator: str, requested_version: str | None) -> bool | None:
    """Return the truth of `published_version operator requested_version`, or None if it cannot be decided.

    `operator` must not be "!=": for that, the caller compares with "=" and negates the result.
    """
    if requested_version is None:
        return operator != "<"
    if published_version is None:
        return None
    pairs = zip_longest(_split_components(published_version), _split_components(requested_version), fillvalue="0")
    for published, requested in pairs:
        if published == requested:
            continue
        if operator == "=":
            return False
        # Letters can mark either a pre-release or a later patch, so their order is unknown.
        if not (published.isdecimal() and requested.isdecimal()):
            return None
        # Without leading zeros, the order by length and then by text is the numeric order.
        return ORDERING_OPERATORS[operator]((len(published), published), (len(requested), requested))
    return "=" in operator
