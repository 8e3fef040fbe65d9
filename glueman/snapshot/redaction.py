"""Remove private data from the data of one source: jobs, the members of user domains, and whatever names them."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import chain, compress, repeat
from operator import is_not
from typing import NamedTuple

from glueman.model.classes import TOP_CLASSES, Field, GlueClass
from glueman.model.entity import EntityFragment, Values
from glueman.snapshot.source_data import FOREIGN_ENTRY_KIND, Provenance, RemoteOrigin, SourceData
lazy from glueman.ldap.dn import normalize_dn

PRIVATE_ATTRIBUTES: Mapping[GlueClass, frozenset[str]] = frozendict(
    {
        top: frozenset(
            name for cls in top.concrete_classes for name, field in cls.attributes.items() if field.is_private
        )
        for top in TOP_CLASSES
    }
)
"""The names of the private attributes, by top class."""
_PRIVATE_CLASS_NAMES = frozenset(top.name for top in TOP_CLASSES if top.is_private)


class Redaction(NamedTuple):
    """The data of one source, before and after its private data is removed."""

    original: SourceData
    public: SourceData
    replacements: Mapping[EntityFragment, EntityFragment]
    """The redacted copy of each fragment that describes a public entity and contains private data."""


def redact_source(data: SourceData, cached: Redaction | None) -> Redaction:
    """Return `data` without private data. The fields that are unchanged since `cached` are not scanned again."""
    if cached and cached.original is data:
        return cached
    if cached and cached.original.fragments is data.fragments:
        fragments = cached.public.fragments
        replacements = cached.replacements
    elif cached and _is_still_public(data.fragments, cached):
        fragments = data.fragments
        replacements = {}
    else:
        fragments, replacements = _redact_fragments(data.fragments)
    if cached and cached.original.entries is data.entries:
        entries = cached.public.entries
    else:
        entries = _keep_if_unfiltered(data.entries, [entry for entry in data.entries if not entry.is_private])
    if cached and cached.original.findings is data.findings:
        findings = cached.public.findings
    else:
        findings = _keep_if_unfiltered(data.findings, [finding for finding in data.findings if not finding.private])
    if cached and cached.original.origin == data.origin and cached.original.entries is data.entries:
        origin = cached.public.origin
    else:
        origin = _redact_origin(data)
    public = data._replace(fragments=fragments, entries=entries, findings=findings, origin=origin)
    return Redaction(data, public, replacements)


def redact_values(top: GlueClass, values: Values) -> Values:
    """Return `values`, those of an entity of the top class `top`, without the private attributes."""
    private_names = PRIVATE_ATTRIBUTES[top]
    return {name: value for name, value in values.items() if name not in private_names}


def _keep_if_unfiltered[T](items: tuple[T, ...], public_items: list[T]) -> tuple[T, ...]:
    """Return `items` itself if all are public, since subscribers detect unchanged data by identity."""
    return items if len(public_items) == len(items) else tuple(public_items)


def _is_still_public(fragments: tuple[EntityFragment, ...], cached: Redaction) -> bool:
    """Return whether neither the fragments of `cached` nor their successors, `fragments`, contain private data."""
    old_fragments = cached.original.fragments
    if cached.public.fragments is not old_fragments:
        return False
    # A fragment that is reused has kept its line, and so usually its index. One that has moved is scanned again.
    new_fragments = tuple(compress(fragments, map(is_not, fragments, chain(old_fragments, repeat(None)))))
    public_fragments, _ = _redact_fragments(new_fragments)
    return public_fragments is new_fragments


def _redact_fragments(
    fragments: tuple[EntityFragment, ...],
) -> tuple[tuple[EntityFragment, ...], dict[EntityFragment, EntityFragment]]:
    """Return the public `fragments`, and a mapping from the original to the copy for those that were redacted."""
    # Most sources have no private data. Two passes over the fragments establish that, with no call per fragment.
    classes = {fragment.cls for fragment in fragments}
    if any(cls.is_private for cls in classes):
        fragments = tuple(fragment for fragment in fragments if not fragment.cls.is_private)
    # Readers share one `keys` tuple among the fragments that have equal keys, so there are few distinct objects.
    all_keys = [fragment.keys for fragment in fragments]
    distinct_keys = dict(zip(map(id, all_keys), all_keys))
    private_key_ids = {key_id for key_id, keys in distinct_keys.items() if _has_private_key(keys)}
    if not private_key_ids and not any(cls.has_private_attributes for cls in classes):
        return fragments, {}

    replacements = {
        fragment: redact_fragment(fragment)
        for fragment in fragments
        if id(fragment.keys) in private_key_ids
        or (fragment.cls.has_private_attributes and _has_private_values(fragment))
    }
    if replacements:
        fragments = tuple(map(replacements.get, fragments, fragments))
    return fragments, replacements


def _has_private_values(fragment: EntityFragment) -> bool:
    return not PRIVATE_ATTRIBUTES[fragment.cls.top].isdisjoint(fragment.values)


def _has_private_key(keys: Sequence[object]) -> bool:
    return any(map(_is_private_key, keys))


def _is_private_key(key: object) -> bool:
    return isinstance(key, Field) and key.is_private


def redact_fragment(fragment: EntityFragment) -> EntityFragment:
    redacted = copy(fragment)
    redacted.values = redact_values(fragment.cls.top, fragment.values)
    # A key's position gives its line number, so the private ones are blanked and not removed.
    redacted.cells = tuple(() if _is_private_key(key) else cell for key, cell in zip(fragment.keys, fragment.cells))
    return redacted


def _redact_origin(data: SourceData) -> RemoteOrigin | None:
    if data.origin is None:
        return None
    # The provenance may also list entries that are no longer in `data`, so it is limited to those known to be public.
    public_dns: set[str] = set()
    if any(item.names.get(FOREIGN_ENTRY_KIND) for item in data.origin.provenance):
        public_dns = {normalize_dn(entry.dn) for entry in data.entries if not entry.is_private}
    provenance = tuple(_redact_provenance(item, public_dns) for item in data.origin.provenance)
    # Only ID ownership needs `first_seen`, and its keys include the DNs of private entries.
    return data.origin._replace(first_seen={}, provenance=provenance)


def _redact_provenance(provenance: Provenance, public_dns: set[str]) -> Provenance:
    names = {kind: ids for kind, ids in provenance.names.items() if kind not in _PRIVATE_CLASS_NAMES}
    if FOREIGN_ENTRY_KIND in names:
        names[FOREIGN_ENTRY_KIND] = names[FOREIGN_ENTRY_KIND] & public_dns
    return provenance._replace(names=names)
