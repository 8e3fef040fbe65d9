"""Order versions as each tool does, and match them against the version specifiers of Environment Modules."""

import re
from collections.abc import Iterator

_COMPARABLE_VERSION = re.compile(r"[0-9A-Fa-f]+(\..*)?")
_LMOD_WORDS = frozendict(pre="c", preview="c", rc="c", dev="@") | dict.fromkeys(("-", "-p", "p"), "zfinal-")


def get_dictionary_key(version: str) -> list[tuple[str, int, str]]:
    """Return a key for the order of Tcl's `lsort -dictionary`, where case is ignored and numbers compare by value."""
    tokens = re.findall(r"[0-9]+|.", version.lower())
    return [("0", len(token.lstrip("0")), token.lstrip("0")) if token.isdigit() else (token, 0, "") for token in tokens]


def get_lmod_key(version: str) -> str:
    """Return a key for Lmod's order, where 1.0rc1 and 1.0-gcc precede 1.0, which equals 1 and precedes 1.0-1."""
    parts: list[str] = []
    for token in *re.findall(r"[0-9]+|[a-z]+|-p|[^.]", re.sub(r"^\.", "0.", version.lower())), "zfinal":
        if token.isdigit():
            parts.append(token.zfill(9))
            continue
        for ignored_suffix in "*zfinal-", "0" * 9:
            while parts and parts[-1] == ignored_suffix:
                parts.pop()
        parts.append(f"*{_LMOD_WORDS.get(token, token)}")
    return ".".join(parts)


def iter_abbreviations(full_name: str) -> Iterator[str]:
    """Yield the shorter names by which Environment Modules finds `full_name`: gcc/1 and gcc/1.2 for gcc/1.2.3."""
    while "/" in (full_name := full_name.rpartition(".")[0]):
        yield full_name


def matches_specifier(version: str, specifier: str) -> bool:
    """Return whether `version` is in `specifier`, a list of versions and ranges such as `1.0,2:3,5:`."""
    return any(_matches_item(version, item) for item in specifier.split(","))


def _matches_item(version: str, item: str) -> bool:
    lower_bound, colon, upper_bound = item.partition(":")
    if not colon:
        return f"{version}/".startswith((f"{item}/", f"{item}."))
    if not _COMPARABLE_VERSION.fullmatch(version):
        return False
    key = get_dictionary_key(version)
    is_above = not lower_bound or key >= get_dictionary_key(lower_bound)
    is_below = not upper_bound or key <= get_dictionary_key(upper_bound) or version.startswith(f"{upper_bound}.")
    return is_above and is_below
