"""The page of one entity."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from aiohttp import web

from glueman.model.classes import CLASSES, ENTITY, TOP_CLASSES, Attribute, GlueClass, Link, get_entity_class
from glueman.model.entity import EXTENSIONS_KEY, Entity
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding, Report
from glueman.serve.console.findings import group_findings
from glueman.serve.console.realizations import PROVIDER_FORMAT, get_format_titles, render_realization
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.urls import build_url
from glueman.serve.console.view import ConsoleView
from glueman.snapshot.selection import Selection
from glueman.snapshot.snapshot import Snapshot

type Origin = tuple[str, int | None]
"""A source and a line number."""

_MAX_VALUES = 50
_MAX_EXTENSIONS = 200
_LINK_PREVIEW_COUNT = 3
_MAX_ANCESTORS = 6


class ValueRow(NamedTuple):
    """A row in the table of values."""

    name: str
    attribute: Attribute | None
    """None for an extension."""
    values: Sequence[Any]
    omitted_count: int
    origin: Origin


class LinkTarget(NamedTuple):
    id: str
    entity: Entity | None
    """None if the target is not published."""


class LinkGroup(NamedTuple):
    """The targets of one link, which form a node in the diagram."""

    link: Link
    title: str
    total: int
    targets: list[LinkTarget]
    """The first of the `total` targets."""
    browse_url: str | None
    """A search for all targets, or None if the link has no reverse end to search by."""
    origin: Origin | None
    """None if the other end stores the link."""


def build_entity_page(request: PageRequest) -> Page:
    view = request.view
    snapshot = view.snapshot
    entity = _get_entity(view, get_entity_class(request.get_field("class", ENTITY.name)), request.get_field("id"))
    format_titles = get_format_titles(is_single_entity=True)
    format_name = request.get_choice("format", list(format_titles), PROVIDER_FORMAT)

    usage = None
    realization = None
    is_published = view.is_published(entity)
    if is_published:
        usage = view.totals.find_usage(entity)
        ldap_level = request.service.config.ldap_level
        selection = Selection(snapshot, [entity])
        realization = render_realization(selection, format_name, ldap_level, Report(is_enabled=False))

    can_read_values = view.can_read_values(entity)
    link_groups = list(_iter_link_groups(snapshot, entity)) if can_read_values else []
    parent_link_names = (*entity.cls.parent_link_names, "ParentDomainID")
    download_fields = {"class": entity.cls.name, "where": _format_id_condition("ID", entity.id), "format": format_name}
    context = {
        "entity": entity,
        "is_published": is_published,
        "can_read_values": can_read_values,
        "ancestors": _list_ancestors(snapshot, entity) if can_read_values else [],
        "value_rows": list(_iter_value_rows(entity)) if can_read_values else [],
        "parent_links": [group for group in link_groups if group.link.name in parent_link_names],
        "related_links": [group for group in link_groups if group.link.name not in parent_link_names],
        "finding_groups": group_findings(_iter_findings(view, entity)),
        "usage": usage,
        "format_titles": format_titles,
        "realization": realization,
        "download_url": build_url("/download", download_fields),
    }
    return Page("entity", context)


def _get_entity(view: ConsoleView, cls: GlueClass, entity_id: str) -> Entity:
    """Return the published or withheld entity with `entity_id`. Raise HTTPNotFound if `view` has none."""
    top_classes = TOP_CLASSES if cls is ENTITY else [cls.top]
    for top in top_classes:
        entity = view.find_entity(top, entity_id)
        if entity:
            return entity
    hint = "; jobs need a credential" if cls.is_private and not view.can_read_private_data else ""
    raise web.HTTPNotFound(text=f"no {cls.name} with the ID {quote_excerpt(entity_id, 200)} is published{hint}")


def _iter_findings(view: ConsoleView, entity: Entity) -> Iterator[Finding]:
    # An ID is unique only within a top class. A finding without a known class may be about any of them.
    for finding in view.findings.by_id.get(entity.id, ()):
        cls = CLASSES.get(finding.class_name or "")
        if cls is None or cls.top is entity.cls.top:
            yield finding


def _iter_value_rows(entity: Entity) -> Iterator[ValueRow]:
    for name, attribute in entity.cls.attributes.items():
        values = entity.values.get(name)
        if values:
            omitted_count = max(0, len(values) - _MAX_VALUES)
            yield ValueRow(name, attribute, values[:_MAX_VALUES], omitted_count, entity.origin(name))
    for key, extensions in groupby(entity.extensions[:_MAX_EXTENSIONS], lambda extension: extension.key):
        extension_values = [extension.value for extension in extensions]
        yield ValueRow(f"{EXTENSIONS_KEY}.{key}", None, extension_values, 0, _get_extension_origin(entity, key))


def _get_extension_origin(entity: Entity, key: str) -> Origin:
    """Return the origin of the last fragment of `entity` that has an extension with `key`."""
    for fragment in reversed(entity.fragments):
        if any(extension.key == key for extension in fragment.extensions):
            return fragment.source, fragment.line
    return entity.origin()


def _iter_link_groups(snapshot: Snapshot, entity: Entity) -> Iterator[LinkGroup]:
    for name, link in entity.cls.links.items():
        target_ids = snapshot.get_link_ids(entity, link)
        if not target_ids:
            continue
        target_class = entity.cls.get_link_target(link)
        browse_url = None
        if link.reverse:
            condition = _format_id_condition(link.reverse.name, entity.id)
            browse_url = build_url("/browse", {"class": target_class.name, "where": condition})
        # "and 1 more" would take as much space as the target that it replaces.
        is_abbreviated = browse_url is not None and len(target_ids) > _LINK_PREVIEW_COUNT + 1
        limit = _LINK_PREVIEW_COUNT if is_abbreviated else _MAX_VALUES
        targets = [LinkTarget(target_id, snapshot.get(target_class.top, target_id)) for target_id in target_ids[:limit]]
        origin = entity.origin(name) if link.is_stored else None
        yield LinkGroup(link, name.removesuffix("ID"), len(target_ids), targets, browse_url, origin)


def _list_ancestors(snapshot: Snapshot, entity: Entity) -> list[Entity]:
    """Return the published entities that contain `entity`, outermost first."""
    ancestors: list[Entity] = []
    child = entity
    while len(ancestors) < _MAX_ANCESTORS:
        parents = (snapshot.get(*key) for key in snapshot.get_parent_keys(child))
        parent = next(filter(None, parents), None)
        if parent is None:
            break
        ancestors.insert(0, parent)
        child = parent
    return ancestors


def _format_id_condition(field_name: str, entity_id: str) -> str:
    """Return the condition that `field_name` equals `entity_id`, quoted if it contains query syntax."""
    needs_quotes = "*" in entity_id or entity_id.startswith(('"', "="))
    operand = json.dumps(entity_id, ensure_ascii=False) if needs_quotes else entity_id
    return f"{field_name}={operand}"
