"""Find the downtime of a queue in the reservations for maintenance."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from .cluster import Downtime


def find_downtime(reservations: Sequence[tuple[Downtime, Collection[str]]], node_names: set[str]) -> Downtime | None:
    """Return the first period in which `reservations`, each a period and its nodes, together hold all `node_names`."""
    downtime = None
    for start_time, end_time in pairwise(sorted({*period for period, _ in reservations})):
        held_names = {*names for period, names in reservations if period.start_time <= start_time < period.end_time}
        if node_names and node_names <= held_names:
            downtime = Downtime(downtime.start_time if downtime else start_time, end_time)
        elif downtime:
            break
    return downtime
