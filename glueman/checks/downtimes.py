"""Detection of downtimes that end before they start. The two times may come from different sources."""

from collections.abc import Iterator

from glueman.model.classes import CLASSES, ENDPOINT
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.findings import Finding
from glueman.model.values import TYPES, InvalidValueError
from glueman.snapshot.snapshot import Snapshot


def check_downtimes(snapshot: Snapshot) -> Iterator[Finding]:
    """Check the attributes of endpoints, and the extensions of the same names that `match` reads in shares."""
    for endpoint_ids in snapshot.get_index(ENDPOINT, "DowntimeEnd").values():
        for endpoint in map(snapshot.published[ENDPOINT].__getitem__, endpoint_ids):
            yield from _check_period(endpoint, "DowntimeEnd", endpoint["DowntimeStart"], endpoint["DowntimeEnd"])
    for share in snapshot.published[CLASSES["Share"]].values():
        if EXTENSIONS_KEY in share.values:
            times = {key: _parse_time(text) for key, text, _ in share.extensions if key.startswith("Downtime")}
            if times:
                yield from _check_period(share, EXTENSIONS_KEY, times.get("DowntimeStart"), times.get("DowntimeEnd"))


def _parse_time(text: str) -> str | None:
    try:
        return str(TYPES["DateTime"].parse(text))
    except InvalidValueError as error:
        return str(error.value) if error.value else None


def _check_period(entity: Entity, field_name: str, start_time: str | None, end_time: str | None) -> Iterator[Finding]:
    # Canonical times sort as text.
    if start_time and end_time and end_time < start_time:
        message = f"DowntimeEnd is {end_time}, which is before DowntimeStart, {start_time}"
        yield entity.create_finding("bad-downtime", message, field_name)
