"""The data that an identity may read. Every interface, format and publisher gets its snapshot from `get_view`.

The public view is a snapshot of its own that holds no reference to a job or a member, not even through the fragments
of an entity. So no code that is given the view, such as a third-party format, can leak one.
"""

from collections.abc import Mapping
from typing import NamedTuple

from glueman.model.entity import Entity, EntityFragment, MergedEntity
from glueman.model.findings import Finding
from glueman.snapshot.identity import Identity, Permission
from glueman.snapshot.redaction import redact_fragment, redact_source, redact_values
from glueman.snapshot.snapshot import EntityKey, Snapshot, Tables
from glueman.snapshot.source_data import EntityCounts
from glueman.snapshot.update import SnapshotUpdate

type _Replacements = Mapping[EntityFragment, EntityFragment]


class _PublicView(NamedTuple):
    snapshot: Snapshot
    redacted_keys: frozenset[EntityKey]
    """The entities that are copies in this view, and not the objects of the full snapshot."""


def get_view(snapshot: Snapshot, identity: Identity) -> Snapshot:
    """Return `snapshot` without the data that `identity` may not read."""
    if snapshot.is_public or identity.has_permission(Permission.READ_PRIVATE_DATA):
        return snapshot
    return _get_public_view(snapshot).snapshot


def has_private_data(snapshot: Snapshot) -> bool:
    """Return whether the sources of `snapshot` have any data that its public view omits."""
    public_sources = _get_public_view(snapshot).snapshot.sources
    return any(
        public.fragments is not full.fragments or public.entries is not full.entries
        for full, public in zip(snapshot.sources, public_sources)
    )


def get_update_view(update: SnapshotUpdate, identity: Identity) -> SnapshotUpdate:
    """Return the update between the views that `identity` has of `update.before` and `update.after`."""
    if identity.has_permission(Permission.READ_PRIVATE_DATA):
        return update
    before = _get_public_view(update.before)
    after = _get_public_view(update.after)
    changed_keys = update.changed_keys
    if any(top.is_private for top, _ in changed_keys):
        changed_keys = frozenset(key for key in changed_keys if not key[0].is_private)
    # A redacted copy can be a new object although the original entity is unchanged.
    recopied_keys = [
        key
        for key in before.redacted_keys | after.redacted_keys
        if before.snapshot.find_any(*key) is not after.snapshot.find_any(*key)
    ]
    if recopied_keys:
        changed_keys = changed_keys.union(recopied_keys)
    return SnapshotUpdate(update.generation, before.snapshot, after.snapshot, changed_keys)


def _get_public_view(snapshot: Snapshot) -> _PublicView:
    if snapshot.is_public:
        return _PublicView(snapshot, frozenset())
    return snapshot.memoize(_PublicView, lambda: _build_public_view(snapshot))


def _build_public_view(full: Snapshot) -> _PublicView:
    redactions = {data.source: redact_source(data, full.redactions.get(data.source)) for data in full.sources}
    full.redactions = redactions
    replacements = {**redaction.replacements for redaction in redactions.values()}
    redacted_keys = frozenset((fragment.cls.top, fragment.id) for fragment in replacements)

    view = Snapshot()
    view.is_public = True
    view.site = full.site
    view.sources = tuple(redaction.public for redaction in redactions.values())
    view.published = _redact_tables(full.published, redacted_keys, replacements)
    view.withheld = _redact_tables(full.withheld, redacted_keys, replacements)
    view.referenced = _redact_tables(full.referenced, redacted_keys, replacements)
    view.merge_findings = _redact_merge_findings(full.merge_findings)
    view.synthesized_keys = full.synthesized_keys
    view.entity_counts = {
        source: EntityCounts(counts.public, counts.public) for source, counts in full.entity_counts.copy().items()
    }
    # Shared, so that the builder also carries forward an index that was first needed in a view.
    view.indexes = full.indexes
    return _PublicView(view, redacted_keys)


def _redact_tables(tables: Tables, redacted_keys: frozenset[EntityKey], replacements: _Replacements) -> Tables:
    """Return `tables` without the private classes, and with a redacted copy of each entity in `redacted_keys`."""
    # A job stores all of its own links, so no public entity leads to one.
    public_tables = {top: {} if top.is_private else table for top, table in tables.items()}
    redacted_tops = {top for top, _ in redacted_keys}
    copies = {top: dict(tables[top]) for top in redacted_tops if tables[top]}
    for top, entity_id in redacted_keys:
        if entity_id in tables[top]:
            copies[top][entity_id] = _redact_entity(tables[top][entity_id], replacements)
    return {**public_tables, **copies}


def _redact_entity(entity: Entity, replacements: _Replacements) -> Entity:
    if isinstance(entity, EntityFragment):
        return replacements.get(entity, entity)
    # The retained override of a withdrawn source is a copy, which `replacements` does not have.
    fragments = tuple(replacements.get(fragment) or redact_fragment(fragment) for fragment in entity.fragments)
    return MergedEntity(entity.cls, entity.id, redact_values(entity.cls.top, entity.values), fragments)


def _redact_merge_findings(
    findings_by_key: Mapping[EntityKey, tuple[Finding, ...]],
) -> dict[EntityKey, tuple[Finding, ...]]:
    return {
        key: tuple(finding for finding in findings if not finding.private)
        for key, findings in findings_by_key.items()
        if not key[0].is_private
    }
