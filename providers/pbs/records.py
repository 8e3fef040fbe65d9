"""Parse the text and the JSON that PBS's commands print, and the values in them."""

import json
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .._batch.diagnostics import ProviderError, add_warning
from .._batch.documents import is_json_object
from .._batch.quantities import parse_duration, parse_size

type Record = dict[str, str]
"""The attributes of a server, queue, vnode, job or reservation by their dotted names, and its name under `NAME_KEY`."""

NAME_KEY = ""
TIME_RESOURCES = frozenset({"walltime", "cput", "pcput", "min_walltime", "max_walltime", "soft_walltime"})
_LIMIT_PREFIXES = ("max_run", "max_queued", "queued_jobs_threshold")
_AMOUNT = re.compile(r"\d+(?:\.\d*)?(?:[kmgtp]?[bw])?", re.IGNORECASE)


def _add_attribute(record: Record, key: str, value: str) -> None:
    """Add `key` to `record`. PBS prints each item of a limit under the same key. Otherwise the first value counts."""
    if key not in record:
        record[key] = value
    elif key.startswith(_LIMIT_PREFIXES):
        record[key] += f",{value}"


def iter_text_blocks(text: str, heading: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the attribute lines of each record in `text`. A record starts with `heading` and its name."""
    # A line that starts with a tab continues a long value. Each record is unfolded alone, to avoid copies of `text`.
    pattern = rf"{heading}(\S+(?:\n\t\S*)*+) *(?=\n(?!\t)|\Z)"
    matches = [*filter(None, [re.match(pattern, text)]), *re.finditer(rf"\n{pattern}", text)]
    if not matches and text.strip():
        raise ProviderError(f"the output is not in PBS format: {text.strip()[:60]!r}")
    end_offsets = [*(match.start() for match in matches[1:]), len(text)]
    for match, end_offset in zip(matches, end_offsets):
        yield match[1].replace("\n\t", ""), text[match.end() : end_offset].replace("\n\t", "")


def parse_text_records(text: str, heading: str) -> list[Record]:
    records = []
    for name, block in iter_text_blocks(text, heading):
        record = {NAME_KEY: name}
        for key, value in re.findall(r"\n *+(\S++) = (.*)", block):
            _add_attribute(record, key, value.rstrip())
        records.append(record)
    return records


def decode_json(text: str, **hooks: Any) -> Any:
    """Return the value in `text`. `hooks` are those of `json.loads`."""
    try:
        # Not strict: PBS leaves control characters unescaped.
        return json.loads(text, strict=False, **hooks)
    except (ValueError, RecursionError) as error:
        raise ProviderError(f"the output is not JSON ({error}): {text[:60]!r}") from None


def _add_json_attributes(record: Record, pairs: tuple[tuple[str, Any], ...], prefix: str = "") -> None:
    for key, value in pairs:
        if isinstance(value, str):
            _add_attribute(record, prefix + key, value)
        elif isinstance(value, tuple):
            _add_json_attributes(record, value, f"{prefix}{key}.")
        elif value is not None:
            _add_attribute(record, prefix + key, ",".join(map(str, value)) if isinstance(value, list) else str(value))


def _parse_json_records(text: str, json_key: str) -> list[Record]:
    # Objects become tuples of pairs, because keys repeat.
    members = dict(decode_json(text, object_pairs_hook=tuple))
    objects = members.get(json_key, ())
    if not isinstance(objects, tuple):
        raise ProviderError(f"the JSON member {json_key!r} is not an object")
    records = []
    for name, pairs in objects:
        if not isinstance(pairs, tuple):
            raise ProviderError(f"the JSON member {name!r:.40} of {json_key!r} is not an object")
        record = {NAME_KEY: name}
        _add_json_attributes(record, pairs)
        record.setdefault("pbs_version", str(members.get("pbs_version", "")))
        records.append(record)
    return records


def parse_output(text: str, json_key: str, heading: str) -> list[Record]:
    """Parse the objects under `json_key` in the output of `-F json`, or text in which each starts with `heading`."""
    return _parse_json_records(text, json_key) if is_json_object(text) else parse_text_records(text, heading)


def get_list(record: Record, key: str) -> list[str]:
    return [item for text in record.get(key, "").split(",") if (item := text.strip())]


def get_boolean(record: Record, key: str, *, default: bool = False) -> bool:
    return record[key].lower() == "true" if key in record else default


def select_resources(record: Record, attribute: str) -> dict[str, str]:
    """Return the values of the resources under `attribute`, such as `resources_max`, by resource."""
    prefix = f"{attribute}."
    return {key.removeprefix(prefix): value for key, value in record.items() if key.startswith(prefix)}


def is_amount(text: str) -> bool:
    """Return whether `text` is a number or a size, and not the value of a string or Boolean resource."""
    return bool(_AMOUNT.fullmatch(text))


@lru_cache(4096)
def parse_amount(resource: str, text: str | None) -> int | None:
    """Return the value `text` of `resource` in seconds, in bytes or as a count."""
    return parse_duration(text) if resource in TIME_RESOURCES or ":" in (text or "") else parse_size(text)


def parse_timestamp(text: str | None) -> int | None:
    """Parse seconds since the epoch, or a local time in the format of ctime."""
    if not text:
        return None
    try:
        if text.isdigit():
            return int(text)
        # time.strptime would take a second for 100,000 jobs.
        return _parse_hour(text[:13], text[19:]) + _parse_seconds(text[14:19])
    except ValueError, OverflowError:
        add_warning(f"ignored {text!r:.40}, which is not a timestamp")
        return None


@lru_cache(3600)
def _parse_seconds(minute_and_second: str) -> int:
    return 60 * int(minute_and_second[:2]) + int(minute_and_second[3:])


@lru_cache(4096)
def _parse_hour(day_and_hour: str, year: str) -> int:
    return int(time.mktime(time.strptime(day_and_hour + year, "%a %b %d %H %Y")))
