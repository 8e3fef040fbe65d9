"""Read the advance, standing and maintenance reservations of PBS Professional."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .._batch.cluster import Downtime
from .._batch.diagnostics import add_warning
from .._batch.downtimes import find_downtime
from .._batch.records import parse_records
from .nodes import Vnode
from .records import NAME_KEY, Record, parse_amount, parse_text_records, parse_timestamp

_INACTIVE_STATES = frozenset(
    {"RESV_NONE", "RESV_UNCONFIRMED", "RESV_FINISHED", "RESV_BEING_DELETED", "RESV_DELETED", "RESV_DELETING_JOBS"}
)


class Reservation(NamedTuple):
    queue: str
    start_time: int
    end_time: int
    is_running: bool
    is_maintenance: bool
    amounts_by_vnode: dict[str, Counter[str]]
    """The reserved `ncpus` and `mem`."""


def is_reservation_name(queue_name: str) -> bool:
    """Return whether `queue_name` has the form that PBS gives to the queue of a reservation."""
    return bool(re.fullmatch(r"[RSM]\d+", queue_name))


def _parse_reserved_vnodes(text: str) -> dict[str, Counter[str]]:
    """Parse a value such as `(n1:ncpus=8:mem=4gb)+(n2[0]:ncpus=4+n2[1]:ncpus=4)`."""
    amounts_by_vnode: dict[str, Counter[str]] = defaultdict(Counter)
    for item in re.findall(r"[^()+]+", text):
        amounts = amounts_by_vnode[item.partition(":")[0]]
        for resource, value in re.findall(r":(ncpus|mem)=([^:]+)", item):
            amounts[resource] += parse_amount(resource, value) or 0
    return dict(amounts_by_vnode)


def _parse_reservation(record: Record, now: float) -> Reservation | None:
    if record["reserve_state"] in _INACTIVE_STATES:
        return None
    start_time = parse_timestamp(record["reserve_start"])
    end_time = parse_timestamp(record["reserve_end"])
    if not (start_time and end_time):
        return None
    is_running = record["reserve_state"] == "RESV_RUNNING" or start_time <= now < end_time
    queue = record[NAME_KEY].partition(".")[0]
    amounts_by_vnode = _parse_reserved_vnodes(record.get("resv_nodes", ""))
    return Reservation(queue, start_time, end_time, is_running, queue.startswith("M"), amounts_by_vnode)


def parse_reservations(output: str, queue_names: Collection[str], now: float) -> list[Reservation]:
    """Return the confirmed reservations in `output` of `pbs_rstat -f`.

    A user's variables can look like a record. A real one has a queue in `queue_names`, and is printed once.
    """
    records_by_queue = defaultdict(list)
    for record in parse_text_records(output, "Resv ID: "):
        records_by_queue[record[NAME_KEY].partition(".")[0]].append(record)
    valid_records = []
    for queue, records in records_by_queue.items():
        if queue in queue_names and len(records) == 1 and is_reservation_name(queue):
            valid_records += records
        else:
            add_warning(f"skipped reservation {queue!r:.40}, which has no queue or is printed twice")
    return parse_records("reservation", valid_records, lambda record: _parse_reservation(record, now))


def find_maintenance(reservations: Sequence[Reservation], vnode_names: set[str], now: float) -> Downtime | None:
    """Return the first period, not yet over, in which maintenance `reservations` cover all `vnode_names`."""
    maintenance = [item for item in reservations if item.is_maintenance and item.end_time > now]
    periods = [(Downtime(item.start_time, item.end_time), item.amounts_by_vnode) for item in maintenance]
    return find_downtime(periods, vnode_names)


def count_reserved_slots(reservations: Sequence[Reservation], vnodes: Iterable[Vnode]) -> int:
    """Return the slots that running `reservations` take from those of `vnodes` that are up."""
    slots_by_vnode: Counter[str] = Counter()
    for reservation in reservations:
        if reservation.is_running:
            slots_by_vnode.update({name: amounts["ncpus"] for name, amounts in reservation.amounts_by_vnode.items()})
    reserved_slots = 0
    for vnode in vnodes:
        if "resv-exclusive" in vnode.record["state"] and vnode.is_up:
            reserved_slots += vnode.slots
        elif slots_by_vnode and vnode.is_up:
            reserved_slots += min(vnode.slots, slots_by_vnode[vnode.record[NAME_KEY]])
    return reserved_slots
