"""Provenance: the servers through which each entity has passed, and the time since which it is stale.

One GLUEMan server sends this to another along with the data, as JSON. A server drops the data that has already passed
through itself, which prevents loops. Only a client that requests provenance gets it. Over HTTP, it precedes the
document as a line of this form:

    #GLUEMan-Trails {"server":"ID","trails":[{"via":["ID"],"stale_since":null,"names":{"Service":["urn:ce"]}}]}
"""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from glueman.model.entity import Entity, ForeignEntry
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_NESTING_DEPTH
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.source_data import FOREIGN_ENTRY_KIND, Provenance, RemoteOrigin, SourceData

PROVENANCE_HEADER = "GLUEMan-Trails"
_SERVER_ID_BYTES = 8
SERVER_ID = os.urandom(_SERVER_ID_BYTES).hex()
"""New at each start, so that cloning a machine cannot duplicate it. Data with an old ID is dropped one loop later."""
_PREAMBLE_PREFIX = f"#{PROVENANCE_HEADER} ".encode()
_MAX_TIMESTAMP = 2**35

type _Route = tuple[tuple[str, ...], float | None]
"""The `via` and `stale_since` of a `Provenance`. It is a plain tuple because one is created for each entity."""


def encode_provenance(
    snapshot: Snapshot, contents: Iterable[Entity | ForeignEntry], normalize_dn: Callable[[str], str]
) -> bytes:
    """Return the provenance of `contents`, the data of one response from `snapshot`.

    Fresh data from this server's local sources is not listed.
    """
    names_by_route = _group_by_route(snapshot, contents, normalize_dn)
    items = [
        {"via": via, "stale_since": stale_since, "names": names} for (via, stale_since), names in names_by_route.items()
    ]
    return json.dumps({"server": SERVER_ID, "trails": items}, separators=(",", ":")).encode()


def _group_by_route(
    snapshot: Snapshot, contents: Iterable[Entity | ForeignEntry], normalize_dn: Callable[[str], str]
) -> dict[_Route, dict[str, list[str]]]:
    listed_sources = {data.source: data for data in snapshot.sources if data.origin or data.is_failing}
    if not listed_sources:
        return {}
    names_by_route: dict[_Route, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for content in contents:
        if isinstance(content, Entity):
            kind = content.cls.top.name
            name = content.id
            source_names = {fragment.source for fragment in content.fragments if not fragment.is_reference_only}
        else:
            kind = FOREIGN_ENTRY_KIND
            name = normalize_dn(content.dn)
            source_names = {content.source}
        if source_names <= listed_sources.keys():
            # An entity is withdrawn together with the source that failed last.
            data = max(map(listed_sources.__getitem__, source_names), key=lambda data: data.failed_since or 0)
            names_by_route[_find_route(snapshot, data, kind, name)][kind].append(name)
    return names_by_route


def _find_route(snapshot: Snapshot, data: SourceData, kind: str, name: str) -> _Route:
    """Return the route, ending at this server, of the entity or entry `name` from the source `data`."""
    origin = data.origin
    if origin and origin.provenance:
        provenance_by_name = snapshot.memoize((_find_route, data.source), lambda: _index_by_name(origin.provenance))
        provenance = provenance_by_name.get((kind, name))
        if provenance:
            failure_times = [timestamp for timestamp in (provenance.stale_since, data.failed_since) if timestamp]
            return (*provenance.via, SERVER_ID), min(failure_times, default=None)
    if origin and origin.server:
        return (origin.server, SERVER_ID), data.failed_since
    return (SERVER_ID,), data.failed_since


def _index_by_name(items: Iterable[Provenance]) -> dict[tuple[str, str], Provenance]:
    return {(kind, name): item for item in items for kind, names in item.names.items() for name in names}


def exclude_shadowed_entries(snapshot: Snapshot) -> Snapshot:
    """Return `snapshot` without its shadowed entries, which another aggregator would merge into the owner's entity."""
    # None stands for `snapshot` itself, which would form a reference cycle if it were memoized.
    view = snapshot.memoize(exclude_shadowed_entries, lambda: _copy_without_shadowed_entries(snapshot))
    return snapshot if view is None else view


def _copy_without_shadowed_entries(snapshot: Snapshot) -> Snapshot | None:
    """Return a copy of `snapshot` without shadowed entries, or None if it has none."""
    if not any(map(_has_shadowed_entries, snapshot.sources)):
        return None
    view = snapshot.copy()
    view.sources = tuple(map(_remove_shadowed_entries, snapshot.sources))
    return view


def _has_shadowed_entries(data: SourceData) -> bool:
    # Shadowed entries follow all others.
    return bool(data.entries) and data.entries[-1].is_shadowed


def _remove_shadowed_entries(data: SourceData) -> SourceData:
    if not _has_shadowed_entries(data):
        return data
    return data._replace(entries=tuple(entry for entry in data.entries if not entry.is_shadowed))


def format_preamble(encoded_provenance: bytes) -> bytes:
    """Return the line that carries `encoded_provenance` before a document."""
    return _PREAMBLE_PREFIX + encoded_provenance + b"\n"


def split_preamble(output: bytes, source: str) -> tuple[RemoteOrigin, bytes]:
    """Return the provenance from the preamble lines of `output`, if any, and the document after them.

    Raise `SourceError` for the source named `source` if a line is malformed.
    """
    items: list[Provenance] = []
    server_id = None
    start = 0
    try:
        while output.startswith(_PREAMBLE_PREFIX, start):
            end = output.index(b"\n", start)
            payload = json.loads(output[start + len(_PREAMBLE_PREFIX) : end])
            items += map(_parse_provenance, payload["trails"])
            server_id = _parse_server_id(payload["server"])
            start = end + 1
    except ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError:
        raise SourceError("unreadable", source, f"the {PROVENANCE_HEADER} of the response are malformed") from None
    return RemoteOrigin(provenance=tuple(items), server=server_id), output[start:]


def is_own_response(output: bytes, source: str) -> bool:
    """Return whether this process has sent `output`. Raise `SourceError` like `split_preamble`."""
    origin, _ = split_preamble(output, source)
    return origin.server == SERVER_ID


def _parse_server_id(text: Any) -> str:
    return bytes.fromhex(text)[:_SERVER_ID_BYTES].hex()


def _parse_provenance(item: Any) -> Provenance:
    stale_since = float(item["stale_since"] or 0)
    if stale_since and not 0 < stale_since < _MAX_TIMESTAMP:
        raise ValueError(f"stale_since is out of range: {stale_since}")
    # A longer route loses its start, so that one site cannot make the provenance that this server sends unreadable.
    via = tuple(map(_parse_server_id, item["via"][-MAX_NESTING_DEPTH:]))
    return Provenance(via, stale_since or None, {kind: frozenset(names) for kind, names in item["names"].items()})
