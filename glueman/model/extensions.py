"""GLUE extensions (key-value pairs on an entity), and the generation of their LocalIDs."""

import re
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple


class Extension(NamedTuple):
    key: str
    value: str
    local_id: str = ""


@lru_cache(maxsize=4096)
def _derive_local_id(key: str) -> str:
    """Convert `key` to a valid LocalID: replace invalid characters with "_", and prefix "x" to a non-letter."""
    local_id = re.sub(r"[^A-Za-z0-9_.:-]", "_", key)
    return local_id if local_id[:1].isalpha() else f"x{local_id}"


def assign_local_ids(extensions: Iterable[Extension]) -> tuple[Extension, ...]:
    """Return the `extensions` of one entity sorted by key, each with a unique LocalID.

    A missing or duplicate LocalID is derived from the key, with the suffix ".2", ".3" and so on if necessary.
    """
    sorted_extensions = sorted(extensions, key=attrgetter("key"))
    reserved_ids = {extension.local_id for extension in sorted_extensions}
    # Starting with "" makes a missing LocalID count as a duplicate.
    seen_ids = {""}
    last_suffixes: dict[str, int] = {}
    for index, (key, value, local_id) in enumerate(sorted_extensions):
        if local_id in seen_ids:
            base_id = _derive_local_id(key[:100])
            local_id = base_id
            while local_id in reserved_ids:
                last_suffixes[base_id] = last_suffixes.get(base_id, 1) + 1
                local_id = f"{base_id}.{last_suffixes[base_id]}"
            reserved_ids.add(local_id)
            sorted_extensions[index] = Extension(key, value, local_id)
        seen_ids.add(local_id)
    return tuple(sorted_extensions)


def has_default_local_ids(extensions: tuple[Extension, ...]) -> bool:
    """Return whether `assign_local_ids` reproduces `extensions` from their keys and values alone."""
    return assign_local_ids(Extension(key, value) for key, value, _ in extensions) == extensions
