"""The overview page, and the full lists of sites and services."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from glueman.model.classes import ADMIN_DOMAIN, ENDPOINT, SERVICE, GlueClass
from glueman.model.entity import Entity
from glueman.serve.console.pagination import paginate_rows
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.source_rows import list_source_rows
from glueman.serve.console.usage import Usage, UsageTable
from glueman.snapshot.snapshot import Snapshot

_MAX_OVERVIEW_ROWS = 8
_MAX_UNHEALTHY_ENDPOINTS = 3
_ROWS_PER_PAGE = 15
_UNHEALTHY_STATES = ("critical", "warning", "unknown", "other")
"""Values of HealthState, worst first."""


class UsageRow(NamedTuple):
    id: str
    entity: Entity | None
    """None for a site that services link to, but that is not published here."""
    usage: Usage


def build_overview_page(request: PageRequest) -> Page:
    snapshot = request.view.snapshot
    services = request.view.totals.services
    sites = request.view.totals.sites
    source_rows = list_source_rows(request)
    targets = request.service.publishers.get_status(request.view.identity)

    ids_by_health_state = snapshot.get_index(ENDPOINT, "HealthState")
    unhealthy_id_groups = [ids_by_health_state.get(state, ()) for state in _UNHEALTHY_STATES]
    worst_endpoint_ids = islice(chain.from_iterable(unhealthy_id_groups), _MAX_UNHEALTHY_ENDPOINTS)
    context = {
        "unhealthy_endpoints": [snapshot.published[ENDPOINT][endpoint_id] for endpoint_id in worst_endpoint_ids],
        "unhealthy_endpoint_count": sum(map(len, unhealthy_id_groups)),
        "unhealthy_sources": [row for row in source_rows if row.state != "ok"],
        "unhealthy_targets": [target for target in targets if target["state"] != "ok"],
        "source_count": len(source_rows),
        "site_count": len(sites.sorted_ids),
        "total": services.total,
        "site_rows": _list_usage_rows(snapshot, ADMIN_DOMAIN, sites, sites.sorted_ids[:_MAX_OVERVIEW_ROWS]),
        "service_rows": _list_usage_rows(snapshot, SERVICE, services, services.sorted_ids[:_MAX_OVERVIEW_ROWS]),
    }
    return Page("overview", context)


def build_sites_page(request: PageRequest) -> Page:
    return _build_usage_page(request, "Site", ADMIN_DOMAIN, request.view.totals.sites)


def build_services_page(request: PageRequest) -> Page:
    return _build_usage_page(request, "Service", SERVICE, request.view.totals.services)


def _build_usage_page(request: PageRequest, row_title: str, cls: GlueClass, table: UsageTable) -> Page:
    pagination = paginate_rows(request, table.sorted_ids, _ROWS_PER_PAGE)
    rows = _list_usage_rows(request.view.snapshot, cls, table, pagination.rows)
    return Page("usage", {"row_title": row_title, "cls": cls, "pagination": pagination, "rows": rows})


def _list_usage_rows(snapshot: Snapshot, cls: GlueClass, table: UsageTable, ids: Iterable[str]) -> list[UsageRow]:
    return [UsageRow(entity_id, snapshot.get(cls, entity_id), table.by_id[entity_id]) for entity_id in ids]
