"""Add up storage spaces that contain or overlap one another, so that no byte is counted twice.

A *space* limits what can be written: a pool, a file system or a quota. Each directory has a *chain* of spaces, from the
outermost to its own. With two project quotas on an XFS file system that has 30 GB free:

    /data/atlas    (XFS: 30 free) > (project 1: 10 used, 90 free)    10 used, 30 free
    /data/cms      (XFS: 30 free) > (project 2: 90 used, 10 free)    90 used, 10 free
    both                                                             100 used, 30 free

The chains of several directories form a tree. The free bytes of a node are those of its children, up to its own.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote


class DiskUsage(NamedTuple):
    """Sizes in bytes."""

    used: int = 0
    free: int = 0
    """What an unprivileged user can write."""
    reserved: int = 0
    """What is unused but not writable, such as the blocks that are reserved for root."""

    @property
    def total(self) -> int:
        return self.used + self.free + self.reserved


class Space(NamedTuple):
    id: str
    usage: DiskUsage
    directory: Path
    """A directory in this space."""
    limits_children: bool = True
    """Whether the spaces inside this one are known to be limited by `usage.free`."""
    peer_group: str | None = None
    """A server or device. Outermost spaces in one group may be the same space, although their IDs differ."""


type Chain = tuple[Space, ...]


def is_same_size(first_bytes: int, second_bytes: int) -> bool:
    """Compare two sizes, with a tolerance for what was written between their measurements."""
    return math.isclose(first_bytes, second_bytes, rel_tol=0.001)


def sum_usage(chains: Iterable[Chain]) -> DiskUsage:
    """Return the combined usage of the directories that have `chains`."""
    chains_by_root: dict[str, list[Chain]] = defaultdict(list)
    for chain in chains:
        chains_by_root[chain[0].id].append(chain)
    usages = [_sum_tree(tree) for tree in chains_by_root.values()]
    return DiskUsage(*map(sum, zip(*usages)))


def _sum_tree(chains: Sequence[Chain]) -> DiskUsage:
    """Return the combined usage of `chains`, which all start with the same space."""
    for chain in chains:
        # The usage of a directory's own space includes that of all spaces inside it.
        if len(chain) == 1:
            return chain[0].usage
    children = sum_usage(chain[1:] for chain in chains)
    max_free = max(chain[0].usage.free if chain[0].limits_children else children.free for chain in chains)
    return children._replace(free=min(children.free, max_free))


def compute_sharing_ids(chains: Sequence[Chain]) -> list[str]:
    """Return the SharingID for each of `chains`.

    Directories overlap if the space of one contains that of another, or if one space determines the free size of both.
    """
    own_ids = {chain[-1].id for chain in chains}
    space_ids = []
    for chain in chains:
        free = sum_usage([chain]).free
        shared_spaces = (space for space in chain if space.id in own_ids or _is_limit(space, free))
        space_ids.append(next(shared_spaces, chain[-1]).id)
    counts = Counter(space_ids)
    return [_format_local_id(space_id) if counts[space_id] > 1 else "dedicated" for space_id in space_ids]


def _is_limit(space: Space, free_bytes: int) -> bool:
    return space.limits_children and is_same_size(space.usage.free, free_bytes)


def _format_local_id(space_id: str) -> str:
    """Escape the characters that GLUE does not allow in a LocalID."""
    return quote(space_id, safe="").replace("%", ":")
