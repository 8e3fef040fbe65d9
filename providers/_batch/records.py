"""Parse lists of job, node and queue records, so that an invalid record does not affect the others."""

from collections.abc import Callable, Iterable, Mapping

from .cluster import JobState
from .diagnostics import ProviderError, add_warning

_INVALID_RECORD_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_FORMAT_ERROR_THRESHOLD = 10
"""If there are at least this many records and all are invalid, the output has an unsupported format."""


def parse_records[Record, Item](
    record_type: str, records: Iterable[Record], parse_record: Callable[[Record], Item | None]
) -> list[Item]:
    """Return the results of `parse_record` that are not None. Skip each invalid record with a warning."""
    items = []
    record_count = 0
    invalid_count = 0
    reason = ""
    for record_count, record in enumerate(records, 1):
        try:
            item = parse_record(record)
        except _INVALID_RECORD_ERRORS as error:
            invalid_count += 1
            reason = f"missing field {error}" if isinstance(error, KeyError) else f"{error!s:.120}"
            add_warning(f"skipped {record_type} record {record_count}: {reason}")
            continue
        if item is not None:
            items.append(item)
    if invalid_count == record_count and record_count >= _FORMAT_ERROR_THRESHOLD:
        raise ProviderError(f"none of the {record_count} {record_type} records can be parsed; last error: {reason}")
    return items


def get_active_state(states: Mapping[str, JobState], state_name: str) -> JobState | None:
    """Look up `state_name` in `states`. Return None if the job has finished or the state is unknown."""
    state = states.get(state_name)
    if state is None:
        add_warning(f"a job in the unknown state {state_name!r:.40} is not counted")
    return None if state is JobState.FINISHED else state
