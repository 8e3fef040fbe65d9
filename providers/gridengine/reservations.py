"""Read advance reservations."""

from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .._batch.cluster import Downtime
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.documents import parse_xml
from .._batch.records import parse_records
from .resources import Complexes
from .syntax import parse_timestamp
from .usage import Allocation

_ACTIVE_STATES = ("r", "E")
_PENDING_STATES = ("w", "W")


class Reservation(NamedTuple):
    period: Downtime
    is_active: bool
    allocations: list[Allocation]


def _parse_reservation(complexes: Complexes, element: Element) -> Reservation | None:
    state = element.findtext("state")
    start_time = parse_timestamp(element.findtext("start_time"))
    end_time = parse_timestamp(element.findtext("end_time"))
    if state not in (*_ACTIVE_STATES, *_PENDING_STATES) or not (start_time and end_time):
        return None
    # The attribute `type` has the requested amount.
    requests = complexes.parse_requests(
        tuple((item.attrib["name"], item.attrib["type"]) for item in element.iter("resource"))
    )
    parallel_environment = element.findtext("granted_parallel_environment/parallel_environment", "")
    allocations: list[Allocation] = []
    for grant in element.iter("granted_slots"):
        queue_name, host_name = grant.attrib["queue_instance"].split("@")
        slots = int(grant.attrib["slots"])
        allocations.append(Allocation(queue_name, host_name, slots, requests, parallel_environment, not allocations))
    return Reservation(Downtime(start_time, end_time), state in _ACTIVE_STATES, allocations)


def _read_summaries(runner: CommandRunner, topic: str, *arguments: str) -> list[Element]:
    output = runner.run_optional(topic, "qrstat", *arguments, "-xml", description="the advance reservations")
    try:
        return parse_xml(output, "qrstat").findall("ar_summary") if output else []
    except ProviderError as error:
        add_warning(f"cannot read the advance reservations: {error}")
        return []


def read_reservations(runner: CommandRunner, complexes: Complexes) -> list[Reservation]:
    ids = [element.findtext("id", "") for element in _read_summaries(runner, "reservation-ids", "-u", "*")]
    elements = _read_summaries(runner, "reservations", "-ar", ",".join(ids)) if ids else []
    return parse_records("reservation", elements, partial(_parse_reservation, complexes))
