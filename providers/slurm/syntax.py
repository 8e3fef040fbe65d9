"""Parse the syntax that Slurm's commands have in common: JSON responses, fields, lists of hosts and resources."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any

from .._batch.diagnostics import ProviderError
from .._batch.documents import iter_json_records
from .._batch.quantities import MIB, parse_integer, parse_size, parse_version
from .._batch.records import parse_records

type JsonRecord = dict[str, Any]
type Fields = dict[str, str]

_NO_VALUE = 0xFFFFFFFE
"""Slurm's NO_VAL. This and all greater numbers mean unset or infinite."""
_HOST_EXPRESSION = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")


def parse_json_number(value: Any) -> int | None:
    """Parse a JSON number, which is a plain number or null up to Slurm 22.05, and often an object since then."""
    # This runs several times per job, and `type(...) is` is faster than isinstance.
    if type(value) is dict:
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if type(value) is int:
        return value if 0 <= value < _NO_VALUE else None
    if type(value) is str and value.isdecimal():
        return int(value)
    return None if value is None else parse_integer(str(value))


def parse_json_list(value: str | list[str] | None) -> list[str]:
    """Parse states or partitions, which are a comma-separated string in some versions and a list in others."""
    return value.split(",") if isinstance(value, str) else list(value or ())


def parse_json_response[Item](
    text: str, key: str, parse_record: Callable[[JsonRecord], Item | None]
) -> tuple[list[Item], str | None]:
    """Return the parsed records under `key` in the JSON response `text`, and the version of Slurm."""
    response: JsonRecord = {}
    items = parse_records(key.removesuffix("s"), iter_json_records(text, key, response), parse_record)
    # If the controller is down, the exit status is 0 and the list is empty.
    match response.get("errors"):
        case [{"description": reason}, *_] if reason:
            raise ProviderError(f"Slurm could not list its {key}: {reason}")
        case errors if errors:
            raise ProviderError(f"Slurm could not list its {key}: {errors!s:.200}")
    if key not in response:
        raise ProviderError(f"Slurm's response has no list of {key}")
    match response.get("meta"):
        case {"slurm": {"release": str(version)}} | {"Slurm": {"release": str(version)}}:
            return items, version
    return items, None


def is_since_23_02(version: str | None) -> bool:
    return parse_version(version) >= (23, 2)


def split_blocks(text: str, first_key: str) -> list[str]:
    """Split the output of `scontrol show` into its records, each of which starts a line with `first_key`."""
    return re.split(rf"(?m)^(?={first_key}=)", text)[1:]


def parse_fields(block: str) -> Fields:
    """Return the KEY=VALUE words of `block`. The first value counts, because free text comes last."""
    return dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", block)))


def parse_names(text: str | None) -> list[str]:
    """Return the items of a comma-separated list. It is empty if it is unset or ALL."""
    return [name for name in (text or "").split(",") if name not in ("", "ALL", "(null)", "N/A")]


def _expand_ranges(text: str) -> list[str]:
    numbers = []
    for item in text.split(","):
        first, _, last = item.partition("-")
        numbers += [str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1)]
    return numbers


def expand_hosts(text: str) -> list[str]:
    """Return the names in a list such as `rack[1-2]n[08-10,12],gpu1`."""
    if text in ("", "(null)"):
        return []
    if "[" not in text:
        return text.split(",")
    names: list[str] = []
    for expression in _HOST_EXPRESSION.findall(text):
        parts = re.split(r"[\[\]]", expression)
        choices = [_expand_ranges(part) if index % 2 else [part] for index, part in enumerate(parts)]
        names += map("".join, product(*choices))
    return names


@lru_cache(1024)
def parse_resources(text: str) -> frozendict[str, int]:
    """Return the CPUs, memory in bytes, nodes and billing units in a TRES list such as `cpu=8,mem=62.50G`."""
    amounts = re.findall(r"(?:^|,)(cpu|mem|node|billing)=([^,]+)", text)
    return frozendict({name: parse_size(amount, MIB if name == "mem" else 1) or 0 for name, amount in amounts})
