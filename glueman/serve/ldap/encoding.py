"""Encode entries as SearchResultEntry messages (RFC 4511, section 4.5.2).

This is the hot path of a search. Entries cache their encodings, so a repeated search only adds a message header and
ID to each, which `map` and `zip` do at C speed.
"""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain, repeat
from operator import attrgetter

from glueman.formats.ldif.schema import HAS_SUBORDINATES, get_attribute_types
from glueman.formats.ldif.writer import AttributeGroup, get_group_size
from glueman.ldap import ber
from glueman.ldap.protocol import ENTRY
from glueman.model.entity import Entity
from glueman.runtime.cache import BoundedCache
from glueman.serve.ldap.entries import OPERATIONAL_ATTRIBUTES, Entry
from glueman.serve.ldap.searching import SearchResult
from glueman.snapshot.snapshot import Snapshot

_MAX_CACHED_SELECTION_BYTES = 4096
_BATCH_SIZE = 1000
_MAX_CACHE_MISSES_PER_BATCH = 100
_get_encoded = attrgetter("encoded")


class AttributeSelection:
    """The attributes that a search requests. `names` are in lower case, and unknown ones are ignored."""

    def __init__(self, names: set[str], types_only: bool) -> None:
        self.types_only = types_only
        primary_names = set(map(_get_primary_name, names))
        # A bound method would form a reference cycle, and a stream of distinct searches would accumulate those.
        cache: BoundedCache[str, bool] = BoundedCache(partial(_is_selected, primary_names), len, budget=2**16)
        self.includes = cache.__getitem__
        """Returns whether the attribute with a given name is selected."""
        self.includes_operational = any(map(self.includes, OPERATIONAL_ATTRIBUTES))
        self.includes_has_subordinates = self.includes(HAS_SUBORDINATES)


def _get_primary_name(name: str) -> str:
    attribute_type = get_attribute_types().get(name)
    return attribute_type.names[0].lower() if attribute_type else name


def _is_selected(selected_names: set[str], name: str) -> bool:
    name = name.lower()
    attribute_type = get_attribute_types().get(name)
    wildcard = "+" if attribute_type and attribute_type.is_operational else "*"
    return name in selected_names or wildcard in selected_names


_ALL_USER_ATTRIBUTES = AttributeSelection({"*"}, types_only=False)


def _parse_selection(attributes: bytes, types_only: bool) -> AttributeSelection:
    names = {content.decode(errors="replace").lower() for _, content in ber.decode_elements(attributes)} or {"*"}
    if names == {"*"} and not types_only:
        return _ALL_USER_ATTRIBUTES
    return AttributeSelection(names, types_only)


_parse_selection_cached = lru_cache(maxsize=256)(_parse_selection)


def parse_attribute_selection(attributes: bytes, types_only: bool) -> AttributeSelection:
    """Parse the encoded `attributes` of a search. Unless they are large, equal requests share one object."""
    if len(attributes) < _MAX_CACHED_SELECTION_BYTES:
        return _parse_selection_cached(attributes, types_only)
    return _parse_selection(attributes, types_only)


_encode_attribute_name = lru_cache(maxsize=1024)(ber.encode_string)


def _encode_attribute(group: AttributeGroup) -> bytes:
    name, values = group
    value_set = b"".join(
        [ber.encode_header(ber.STRING, len(data)) + data for data in map(str.encode, map(str, values))]
    )
    content = _encode_attribute_name(name) + ber.encode_header(ber.SET, len(value_set)) + value_set
    return ber.encode_header(ber.SEQUENCE, len(content)) + content


def _get_cache_cost(group: AttributeGroup) -> int:
    return get_group_size(group) if group[1] else 0


_encode_attribute_cached = BoundedCache(_encode_attribute, _get_cache_cost, budget=2**19).__getitem__


def _encode_entry(
    snapshot: Snapshot,
    entry: Entry,
    selection: AttributeSelection,
    alias_dn: str | None = None,
    has_subordinates_values: tuple[str, ...] = (),
) -> bytes:
    """Return the SearchResultEntry for `entry`, under `alias_dn` if that is given."""
    groups = entry.list_attribute_groups(snapshot, selection.includes_operational)
    if has_subordinates_values:
        groups = [*groups, (HAS_SUBORDINATES, has_subordinates_values)]
    # An entity has only user attributes, but other entries, such as the root DSE, may have operational ones.
    if selection is not _ALL_USER_ATTRIBUTES or not isinstance(entry.node.content, Entity):
        groups = [(name, () if selection.types_only else values) for name, values in groups if selection.includes(name)]
    dn = (alias_dn or entry.node.dn).encode()
    attributes = b"".join(map(_encode_attribute_cached, groups))
    prefix = ber.encode_header(ber.STRING, len(dn)) + dn + ber.encode_header(ber.SEQUENCE, len(attributes))
    return ber.encode_header(ENTRY, len(prefix) + len(attributes)) + prefix + attributes


def precompute_encodings(snapshot: Snapshot, entries: Iterable[Entry]) -> None:
    """Cache the encoding of each of `entries` with all its user attributes."""
    for entry in entries:
        if not entry.encoded:
            entry.encoded = _encode_entry(snapshot, entry, _ALL_USER_ATTRIBUTES)


def _encode_entries(result: SearchResult, entries: list[Entry], selection: AttributeSelection) -> list[bytes]:
    """Return the encodings of the first `entries`, stopping after `_MAX_CACHE_MISSES_PER_BATCH` uncached ones."""
    directory, _, alias_dns = result
    if selection is _ALL_USER_ATTRIBUTES and not alias_dns:
        cached_encodings: list[bytes] = list(map(_get_encoded, entries))
        if all(cached_encodings):
            return cached_encodings

    snapshot = directory.snapshot
    if selection.includes_has_subordinates:
        # These encodings are not cached, because an entry outlives the directory that determines hasSubordinates.
        return [
            _encode_entry(snapshot, entry, selection, alias_dns.get(entry), directory.get_has_subordinates(entry))
            for entry in entries[:_MAX_CACHE_MISSES_PER_BATCH]
        ]

    encodings = []
    remaining_misses = _MAX_CACHE_MISSES_PER_BATCH
    for entry in entries:
        if entry in alias_dns:
            encoded = _encode_entry(snapshot, entry, selection, alias_dns[entry])
            remaining_misses -= 1
        elif selection is _ALL_USER_ATTRIBUTES:
            encoded = entry.encoded
            if not encoded:
                encoded = entry.encoded = _encode_entry(snapshot, entry, selection)
                remaining_misses -= 1
        elif entry.last_selection is selection:
            encoded = entry.last_encoded
        else:
            encoded = entry.last_encoded = _encode_entry(snapshot, entry, selection)
            entry.last_selection = selection
            remaining_misses -= 1
        encodings.append(encoded)
        if not remaining_misses:
            break
    return encodings


def _encode_message_header(id_length: int, entry_length: int) -> bytes:
    return ber.encode_header(ber.SEQUENCE, id_length + entry_length)


_MESSAGE_HEADERS = frozendict(
    {id_length: BoundedCache(partial(_encode_message_header, id_length), lambda _: 0) for id_length in range(3, 8)}
)
"""By the length of the encoded message ID, then by that of the encoded entry."""


def encode_next_batch(
    result: SearchResult, start: int, end: int, selection: AttributeSelection, message_id: int
) -> tuple[Iterable[bytes], int]:
    """Encode the messages for a prefix of `result.entries[start:end]`.

    Return the chunks of the messages, and the index of the first entry that remains.
    """
    encodings = _encode_entries(result, result.entries[start : min(end, start + _BATCH_SIZE)], selection)
    encoded_id = ber.encode_integer(message_id)
    headers = map(_MESSAGE_HEADERS[len(encoded_id)].__getitem__, map(len, encodings))
    chunks = chain.from_iterable(zip(headers, repeat(encoded_id), encodings))
    return chunks, start + len(encodings)
