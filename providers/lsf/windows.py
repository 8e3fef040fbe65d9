"""Parse recurring time windows, such as `20:00-8:30` (every night) or `5:19:00-1:8:30` (Friday to Monday)."""

import re
from collections.abc import Iterator

WEEK_MINUTES = 7 * 24 * 60
_DAY_MINUTES = 24 * 60
_WINDOW = re.compile(r"(\d+(?::\d+){0,2})-(\d+(?::\d+){0,2})")


def _parse_time(text: str) -> int:
    """Return the minutes since the start of the day or week for `hour`, `hour:minute` or `day:hour:minute`."""
    numbers = list(map(int, text.split(":")))
    day, hour, minute = numbers if len(numbers) == 3 else [0, *numbers, 0][:3]
    return day % 7 * _DAY_MINUTES + hour * 60 + minute


def iter_periods(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each period of one week, in minutes since Sunday 0:00.

    An end may be in the next week.
    """
    for start_text, end_text in _WINDOW.findall(text):
        cycle_minutes = WEEK_MINUTES if start_text.count(":") == 2 else _DAY_MINUTES
        start = _parse_time(start_text)
        duration = _parse_time(end_text) - start
        if duration < 0:
            duration += cycle_minutes
        for offset in range(0, WEEK_MINUTES, cycle_minutes):
            yield start + offset, start + offset + duration


def find_longest_period_seconds(text: str) -> int | None:
    """Return the longest time for which the windows in `text` stay open, or None if they never close."""
    # Two weeks contain each period that continues over the end of a week.
    periods = sorted((start + shift, end + shift) for start, end in iter_periods(text) for shift in (0, WEEK_MINUTES))
    longest_minutes = 0
    open_time = 0
    close_time = -1
    for start, end in periods:
        if start > close_time:
            open_time = start
        close_time = max(close_time, end)
        longest_minutes = max(longest_minutes, close_time - open_time)
    return longest_minutes * 60 if 0 < longest_minutes < WEEK_MINUTES else None
