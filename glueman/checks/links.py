"""Check that required links are present, that their targets exist and have the right class, and that none loop.

A full check visits every entity. After `prepare_incremental_check`, it visits only the dirty keys: those that changed,
their link targets, and those that had a finding. A finding about a link's target belongs to the key of that target.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from glueman.model.classes import DOMAIN, ENTITY_CLASSES, SERVICE, STORED_LINKS, GlueClass, Link
from glueman.model.entity import EXTENSIONS_KEY, Entity, EntityFragment
from glueman.model.errors import add_article, quote_excerpt
from glueman.model.findings import Finding
from glueman.snapshot.snapshot import EntityKey, Snapshot
from glueman.snapshot.update import SnapshotUpdate

_EXTERNAL_TOP_CLASSES = (DOMAIN, SERVICE)
"""Entities of these classes are often published by another server, so a link to an absent one is not dangling."""
_MAX_QUOTED_ID_LENGTH = 200
_COST_PER_CHANGED_KEY = 10
"""Checking a changed entity with its neighbours costs as much as this many entities do in a full check."""
_DIRTY_KEYS = sentinel("_DIRTY_KEYS")

type _KeyedFinding = tuple[EntityKey, Finding]


class _LinkCheck(NamedTuple):
    findings: list[Finding]
    invalid_keys: frozenset[EntityKey]
    """The keys that had a finding, which the next incremental check must visit again."""


def get_link_findings(snapshot: Snapshot) -> list[Finding]:
    """Return the findings about the links of `snapshot`, which are computed once."""
    return snapshot.memoize(_LinkCheck, lambda: _check_links(snapshot)).findings


def prepare_incremental_check(update: SnapshotUpdate) -> None:
    """Limit the link check of `update.after` to the keys that `update` can affect, and those that had a finding."""
    previous_check: _LinkCheck | None = update.before.get_memoized(_LinkCheck)
    previous_keys = previous_check.invalid_keys if previous_check else update.before.get_memoized(_DIRTY_KEYS)
    if previous_keys is None:
        return
    if len(previous_keys) + _COST_PER_CHANGED_KEY * len(update.changed_keys) > len(update.after):
        return
    dirty_keys = {*previous_keys, *update.changed_keys}
    for snapshot in update.before, update.after:
        for key in update.changed_keys:
            entity = snapshot.get_link_owner(*key)
            if entity:
                for name, link in entity.cls.stored_links.items():
                    dirty_keys.update((link.target.top, target_id) for target_id in entity.values.get(name, ()))
    update.after.memoize(_DIRTY_KEYS, lambda: dirty_keys)


def _check_links(snapshot: Snapshot) -> _LinkCheck:
    keyed_findings = list(_check_published_entities(snapshot))
    findings = [finding for _, finding in keyed_findings]
    for top, table in snapshot.referenced.items():
        for entity in table.values():
            if entity.id not in snapshot.withheld[top]:
                findings += _check_references(snapshot, entity)
    for domain_id in sorted(_find_looping_domain_ids(snapshot)):
        domain = snapshot.published[DOMAIN][domain_id]
        findings.append(domain.create_finding("link-loop", "the domain is its own ancestor", "ParentDomainID"))
    return _LinkCheck(findings, frozenset(key for key, _ in keyed_findings))


def _check_published_entities(snapshot: Snapshot) -> Iterator[_KeyedFinding]:
    """Yield the findings about missing links and invalid targets, for the dirty keys of `snapshot` or for all."""
    dirty_keys: set[EntityKey] | None = snapshot.get_memoized(_DIRTY_KEYS)
    dirty_ids: dict[GlueClass, list[str]] = defaultdict(list)
    for top, entity_id in dirty_keys or ():
        dirty_ids[top].append(entity_id)

    def select_items[T](top: GlueClass, table: Mapping[str, T]) -> Iterable[tuple[str, T]]:
        """Return the items to check in `table`, whose keys are IDs of the top class `top`."""
        if dirty_keys is None:
            return table.items()
        return [(entity_id, table[entity_id]) for entity_id in sorted(dirty_ids[top]) if entity_id in table]

    for link in STORED_LINKS:
        top = link.owner.top
        yield from _check_targets(snapshot, link, select_items(link.target.top, snapshot.get_index(top, link.name)))
        if link.is_required and not link.is_usually_omitted:
            for entity_id, entity in select_items(top, snapshot.published[top]):
                if link.name not in entity.values and entity.cls.is_a(link.owner):
                    yield (top, entity_id), _create_missing_link_finding(entity, link)
    for cls in ENTITY_CLASSES:
        for link_name in cls.expected_link_names:
            link = cls.links[link_name]
            for entity_id, entity in select_items(cls.top, snapshot.published[cls.top]):
                if entity.cls is cls and not snapshot.get_link_ids(entity, link):
                    yield (cls.top, entity_id), _create_missing_link_finding(entity, link)


def _create_missing_link_finding(entity: Entity, link: Link) -> Finding:
    message = f"the entity has no link to any {entity.cls.get_link_target(link).name}; set {link.name}"
    if link.name == "AdminDomainID":
        message += ", or set site in the configuration"
    return entity.create_finding("missing-link", message, link.name)


def _check_targets(
    snapshot: Snapshot, link: Link, index_items: Iterable[tuple[str, tuple[str, ...]]]
) -> Iterator[_KeyedFinding]:
    """Check the targets of `link`. Each of `index_items` is a target ID with the IDs that link to it."""
    target_top = link.target.top
    owners = snapshot.published[link.owner.top]
    targets = snapshot.published[target_top]
    # For each class of target, the classes that must not link to it.
    invalid_owner_classes = {
        target_class: {cls for cls in link.owner.concrete_classes if not target_class.is_a(cls.get_link_target(link))}
        for target_class in target_top.concrete_classes
    }
    for target_id, owner_ids in index_items:
        target = targets.get(target_id)
        if target and not invalid_owner_classes[target.cls]:
            continue
        # The index also lists referenced entities, which `_check_references` covers.
        for owner in filter(None, map(owners.get, owner_ids)):
            if target:
                if owner.cls in invalid_owner_classes[target.cls]:
                    yield (target_top, target_id), _create_wrong_class_finding(owner, link, target)
            elif owner.cls.is_a(link.owner):
                finding = _check_unpublished_target(snapshot, owner, link, target_id)
                if finding:
                    yield (target_top, target_id), finding


def _create_wrong_class_finding(owner: Entity, link: Link, target: Entity) -> Finding:
    expected = add_article(owner.cls.get_link_target(link).name)
    message = f"{link.name} refers to the {target.cls.name} {_quote_id(target.id)}, which is not {expected}"
    return owner.create_finding("wrong-link-class", message, link.name, target.id)


def _check_unpublished_target(snapshot: Snapshot, owner: Entity, link: Link, target_id: str) -> Finding | None:
    """Return the finding about the `link` of `owner` to the unpublished `target_id`, or None if that is normal."""
    top = link.target.top
    is_withheld = target_id in snapshot.withheld[top]
    if is_withheld or top not in _EXTERNAL_TOP_CLASSES:
        code = "dangling-link"
    elif top is SERVICE and link.name in owner.cls.parent_link_names and link.is_required:
        code = "parent-elsewhere"
    else:
        return None
    problem = "is withheld" if is_withheld else "no source publishes"
    message = f"{link.name} refers to {_quote_id(target_id)}, which {problem}"
    return owner.create_finding(code, message, link.name, target_id)


def _check_references(snapshot: Snapshot, absent_entity: Entity) -> Iterator[Finding]:
    """Yield the findings about the reference-only fragments of `absent_entity`, which no source describes."""
    for reference in absent_entity.fragments:
        if EXTENSIONS_KEY in reference.values:
            message = "no source publishes the entity, so its extension is not published either"
            yield reference.create_finding("dangling-link", message)
        elif absent_entity.cls.top not in _EXTERNAL_TOP_CLASSES:
            for link_name, (referrer_id,) in reference.values.items():
                yield _create_dangling_reference_finding(snapshot, reference, link_name, referrer_id)


def _create_dangling_reference_finding(
    snapshot: Snapshot, reference: EntityFragment, link_name: str, referrer_id: str
) -> Finding:
    """Return a finding about the entity `referrer_id`, which stated the reverse of the link `link_name`."""
    link = reference.cls.links[link_name]
    stated_name = link.reverse.name if link.reverse else link_name
    referrer = snapshot.find_any(link.target.top, referrer_id)
    return Finding(
        code="dangling-link",
        message=f"{stated_name} refers to {_quote_id(reference.id)}, which no source publishes",
        source=reference.source,
        line=reference.line,
        class_name=referrer.cls.name if referrer else link.target.name,
        id=referrer_id,
        attribute=stated_name,
        private=reference.cls.top.is_private,
    )


def _quote_id(entity_id: str) -> str:
    return quote_excerpt(entity_id, _MAX_QUOTED_ID_LENGTH)


def _find_looping_domain_ids(snapshot: Snapshot) -> set[str]:
    """Return the IDs of the published domains that are on a cycle of ParentDomainID links."""
    domains = snapshot.published[DOMAIN]
    visited_ids: set[str] = set()
    looping_ids: set[str] = set()
    for domain_id in domains:
        path = []
        while domain_id in domains and domain_id not in visited_ids:
            visited_ids.add(domain_id)
            path.append(domain_id)
            domain_id = domains[domain_id].values.get("ParentDomainID", ("",))[0]
        if domain_id in path:
            looping_ids.update(path[path.index(domain_id) :])
    return looping_ids
