"""Read the advance reservations, and find the slots and the periods that they take from other jobs.

A job uses a reservation only if it names it with `bsub -U`. A CE does not, so every reservation excludes its jobs.
"""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Downtime
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.downtimes import find_downtime
from .._batch.records import parse_records
from .hosts import Hosts
from .windows import WEEK_MINUTES, iter_periods

_RECORD_START = re.compile(r"(?m)^(?=\S+[ \t]+(?:user|group|sys)\w*\s)")
_HOST_SLOTS = re.compile(r"([^\s:]+):(\d+|-) */ *(\d+)")
_DATE = r"(?:\d{4}/)?\d+/\d+/\d+/\d+"
_DATE_RANGE = re.compile(rf"\s({_DATE}) *- *({_DATE})")
_RECURRING_WINDOW = re.compile(r"\s(\d[\d:]*-\d[\d:]*) *\*")


class Reservation(NamedTuple):
    is_system: bool
    periods: list[Downtime]
    """Those that have not ended. A recurring reservation has at least one week of them."""
    reserved_slots: Mapping[str, int]
    used_slots: Mapping[str, int]


def _list_dates(text: str, now: datetime) -> list[datetime]:
    """Return the dates that `[year/]month/day/hour/minute` can mean, in ascending order."""
    *years, month, day, hour, minute = map(int, text.split("/"))
    dates = []
    for year in years or range(now.year - 1, now.year + 2):
        # February 29 is not in every year.
        with suppress(ValueError):
            dates.append(datetime(year, month, day) + timedelta(hours=hour, minutes=minute))
    if not dates:
        raise ValueError(f"{text!r} is not a date")
    return dates


def _parse_periods(text: str, now: datetime) -> list[tuple[datetime, datetime]]:
    date_match = _DATE_RANGE.search(text)
    if date_match:
        # LSF deletes a reservation when it ends, so an end without a year is the next such date.
        ends = _list_dates(date_match[2], now)
        end = next((date for date in ends if date > now - timedelta(days=1)), ends[-1])
        return [(max(date for date in _list_dates(date_match[1], now) if date <= end), end)]
    window_match = _RECURRING_WINDOW.search(text)
    if not window_match:
        raise ValueError(f"the reservation {text.split()[0]!r:.40} has no valid TIME_WINDOW")
    sunday = now.replace(hour=0, minute=0, second=0) - timedelta(days=now.isoweekday() % 7)
    return [
        (sunday + timedelta(minutes=start + shift), sunday + timedelta(minutes=end + shift))
        for start, end in iter_periods(window_match[1])
        for shift in (-WEEK_MINUTES, 0, WEEK_MINUTES)
    ]


def _parse_reservation(text: str, now: int) -> Reservation:
    # LSF prints local times.
    periods = _parse_periods(text, datetime.fromtimestamp(now))
    host_slots = _HOST_SLOTS.findall(text)
    return Reservation(
        is_system=text.split()[1].startswith("sys"),
        periods=[
            Downtime(int(start.timestamp()), int(end.timestamp())) for start, end in periods if end.timestamp() > now
        ],
        reserved_slots={host: int(total) for host, _, total in host_slots},
        used_slots={host: int(used) for host, used, _ in host_slots if used != "-"},
    )


def read_reservations(runner: CommandRunner, now: int) -> list[Reservation]:
    description = "the advance reservations"
    output = runner.run_optional("reservations", "brsvs", "-w", description=description, empty_message="No reservation")
    records = _RECORD_START.split(output)[1:]
    try:
        if _HOST_SLOTS.search(output) and not records:
            raise ProviderError(f"the output has an unsupported format: {output[:60]!r}")
        return parse_records("reservation", records, lambda record: _parse_reservation(record, now))
    except ProviderError as error:
        add_warning(f"cannot read {description}: {error}")
        return []


class ReservationSchedule:
    """`closed_slots` has, by host, the slots that are now closed to other jobs, and `unused_slots` the idle part."""

    def __init__(self, reservations: list[Reservation], hosts: Hosts, now: int) -> None:
        self._system_reservations = [reservation for reservation in reservations if reservation.is_system]
        self._hosts = hosts.by_name
        self.closed_slots = Counter(
            {name: host.node.slots for name, host in self._hosts.items() if host.is_outside_window}
        )
        self.unused_slots: Counter[str] = Counter()
        for reservation in reservations:
            if any(period.start_time <= now for period in reservation.periods):
                self._close_slots(reservation)
        self.find_downtime = cache(self._find_downtime_uncached)

    def _close_slots(self, reservation: Reservation) -> None:
        for name in reservation.reserved_slots.keys() & self._hosts.keys():
            # LSF dispatches no job to the hosts of a system reservation.
            slots = self._hosts[name].node.slots if reservation.is_system else reservation.reserved_slots[name]
            self.closed_slots[name] += slots
            self.unused_slots[name] += slots - reservation.used_slots.get(name, 0)

    def count_closed_slots(self, host_names: frozenset[str]) -> int:
        nodes = (self._hosts[name].node for name in self.closed_slots.keys() & host_names)
        return sum(min(node.slots, self.closed_slots[node.name]) for node in nodes if node.is_up)

    def _find_downtime_uncached(self, host_names: frozenset[str]) -> Downtime | None:
        """Return the first period in which system reservations cover every host in `host_names` that is up."""
        if not self._system_reservations:
            return None
        required_hosts = {name for name in host_names if self._hosts[name].node.is_up} or host_names
        periods = [(period, item.reserved_slots) for item in self._system_reservations for period in item.periods]
        return find_downtime(periods, set(required_hosts))
