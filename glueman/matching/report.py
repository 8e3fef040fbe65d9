"""Format the results of a match as JSON or as text.

Every function takes the objects of `Matches.as_json()`, because those are all that the client of a server receives.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

from glueman.formats.table import Row
from glueman.matching.results import Reason
from glueman.model.errors import escape_unprintable

type Entry = dict[str, Any]
"""The JSON object of one ranked or refused share."""

_JSON_BATCH_SIZE = 200
_KEYS_BY_COLUMN = frozendict(
    {
        "Rank": "rank",
        "Share": "share",
        "Site": "site",
        "URL": "url",
        "Queue": "queue",
        "Wait": "wait",
        "Free": "free_slots",
    }
)


def format_json_list(entries: Iterable[Entry]) -> Iterator[str]:
    """Yield the chunks of a JSON array of `entries`, with one entry per line."""
    is_empty = True
    # Encoding in batches is twice as fast as encoding each entry.
    for batch in batched(entries, _JSON_BATCH_SIZE, strict=False):
        text = json.dumps(batch, ensure_ascii=False, check_circular=False)
        # Every entry starts with the key "share". The pattern cannot occur in a string, where quotes are escaped.
        lines = text[1:-1].replace(', {"share"', ',\n{"share"')
        yield ("[\n" if is_empty else ",\n") + lines
        is_empty = False
    yield "[]\n" if is_empty else "\n]\n"


def tabulate_ranked(entries: list[Entry]) -> tuple[list[str], list[Row]]:
    """Return the column headings and the rows for the ranked shares among `entries`."""
    ranked_entries = [entry for entry in entries if entry["rank"]]
    has_unjudged = any(entry["unjudged"] for entry in ranked_entries)
    headings = list(_KEYS_BY_COLUMN)
    if has_unjudged:
        headings.append("Not judged")
    rows: list[Row] = []
    for entry in ranked_entries:
        row = [entry[key] for key in _KEYS_BY_COLUMN.values()]
        if has_unjudged:
            row.append([reason["requirement"] for reason in entry["unjudged"]])
        rows.append(row)
    return headings, rows


def format_refusals(entries: list[Entry]) -> Iterator[str]:
    """Yield one paragraph of reasons for each refused share among `entries`."""
    for index, entry in enumerate(entries):
        if entry["rank"]:
            continue
        separator = "\n" if index else ""
        yield f"{separator}refused {escape_unprintable(entry['share'])}\n"
        for reason in map(_decode_reason, entry["refused"]):
            yield f"  {escape_unprintable(str(reason))}\n"


def format_unjudged(entries: list[Entry], unsupported_reasons: list[Reason]) -> Iterator[str]:
    """Yield one line for each of `unsupported_reasons`, then for each other requirement unjudged in `entries`.

    The line for a requirement gives the number of shares and the most common cause.
    """
    for reason in unsupported_reasons:
        yield escape_unprintable(f"not judged: {reason}")

    causes_by_requirement: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        for reason in map(_decode_reason, entry.get("unjudged", ())):
            if reason not in unsupported_reasons:
                causes_by_requirement[reason.requirement][reason.why] += 1

    for requirement, causes in causes_by_requirement.items():
        cause, _ = causes.most_common(1)[0]
        if len(causes) > 1:
            cause += ", among other causes"
        share_count = causes.total()
        noun = "share" if share_count == 1 else "shares"
        yield escape_unprintable(f"not judged on {share_count} {noun}: {requirement}: {cause}")


def _decode_reason(json_object: dict[str, str]) -> Reason:
    return Reason(json_object["requirement"], json_object["why"])
