"""Read Slurm's reservations, which withhold CPUs from jobs or announce maintenance."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._batch.cluster import Downtime, JobState
from .._batch.downtimes import find_downtime
from .._batch.quantities import count_indexes, get_lowest_limit
from .._batch.records import parse_records
from .jobs import SlurmJob
from .nodes import SlurmNode
from .syntax import expand_hosts, parse_fields, parse_names, split_blocks


class Reservation(NamedTuple):
    period: Downtime
    is_active: bool
    is_maintenance: bool
    is_floating: bool
    """It always starts the same time from now."""
    node_names: list[str]
    core_counts: Mapping[str, int]
    """For the nodes of which only some cores are reserved."""


def _parse_reservation(block: str) -> Reservation | None:
    fields = parse_fields(block)
    flags = parse_names(fields.get("Flags"))
    if "LICENSE_ONLY" in flags:
        return None
    core_lists = re.findall(r"NodeName=(\S+) CoreIDs=(\d\S*)", block)
    return Reservation(
        Downtime(int(fields["StartTime"]), int(fields["EndTime"])),
        is_active=fields["State"] == "ACTIVE",
        is_maintenance="MAINT" in flags,
        is_floating="TIME_FLOAT" in flags,
        node_names=expand_hosts(fields["Nodes"]),
        core_counts={name: count_indexes(core_ids) for name, core_ids in core_lists},
    )


def parse_reservations(text: str) -> list[Reservation]:
    return parse_records("reservation", split_blocks(text, "ReservationName"), _parse_reservation)


def withhold_reserved_slots(
    nodes: Sequence[SlurmNode], reservations: Sequence[Reservation], jobs: Iterable[SlurmJob]
) -> dict[str, int]:
    """Take the reserved CPUs from the `free_slots` of `nodes`, and return their number by node name.

    A reservation counts even for those who may use it, because a job that does not name it runs outside it.
    """
    nodes_by_name = {node.name: node for node in nodes}
    reserved_slots: Counter[str] = Counter()
    for reservation in reservations:
        for name in reservation.node_names:
            node = nodes_by_name.get(name)
            if node and reservation.is_active:
                reserved_slots[name] += reservation.core_counts.get(name, node.core_count) * node.slots_per_core
    listed_names = {*reservation.node_names for reservation in reservations}
    for node in nodes:
        if node.is_reserved and node.name not in listed_names:
            reserved_slots[node.name] = node.slots
    # The CPUs of a job inside a reservation are both reserved and allocated. Only one node tells where they are.
    used_reserved_slots: Counter[str] = Counter()
    if reserved_slots:
        for job in jobs:
            if job.reservation and job.state is JobState.RUNNING:
                used_reserved_slots[job.node_list] += job.slots
    for name, slots in reserved_slots.items():
        node = nodes_by_name[name]
        reserved_slots[name] = min(slots, node.slots)
        node.free_slots = max(0, node.free_slots - max(0, slots - used_reserved_slots[name]))
    return reserved_slots


def limit_wall_times(nodes: Sequence[SlurmNode], reservations: Iterable[Reservation], now: int) -> None:
    """Set `max_wall_seconds` of the `nodes` that a floating reservation holds."""
    nodes_by_name = {node.name: node for node in nodes}
    for reservation in reservations:
        if reservation.is_floating and not reservation.is_active:
            seconds = max(0, round((reservation.period.start_time - now) / 60)) * 60
            for name in (nodes_by_name.keys() & reservation.node_names) - reservation.core_counts.keys():
                nodes_by_name[name].max_wall_seconds = get_lowest_limit(nodes_by_name[name].max_wall_seconds, seconds)


def find_maintenance(nodes: Sequence[SlurmNode], reservations: Iterable[Reservation]) -> Downtime | None:
    """Return the first period in which maintenance holds all `nodes` that are up, or all if none is."""
    maintenance = [
        (item.period, item.node_names)
        for item in reservations
        if item.is_maintenance and not (item.core_counts or item.is_floating)
    ]
    if not maintenance:
        return None
    return find_downtime(maintenance, {node.name for node in nodes if node.is_up} or {node.name for node in nodes})
