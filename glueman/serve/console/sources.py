"""The pages about sources and their findings."""

import shlex
from collections import Counter

from aiohttp import web

from glueman.model.classes import ADMIN_DOMAIN
from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.model.findings import get_finding_codes
from glueman.serve.console.findings import FindingGroup
from glueman.serve.console.pagination import paginate_rows
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.source_labels import SourceLabel
from glueman.serve.console.source_rows import SourceRow, list_source_rows
from glueman.sources.config import ProviderConfig
from glueman.sources.provider import Provider
from glueman.sources.status import STATES, get_source_state

_SOURCES_PER_PAGE = 15


def build_starting_page(request: PageRequest) -> Page:
    """Return the page that replaces any page that needs data, until the first snapshot is built."""
    pending_rows = [row for row in list_source_rows(request) if row.state == "starting"]
    return Page("starting", {"pending_rows": pending_rows}, 503)


def build_sources_page(request: PageRequest) -> Page:
    rows = list_source_rows(request)
    state_counts = Counter(row.state for row in rows)
    state = request.get_choice("state", STATES)
    if state:
        rows = [row for row in rows if row.state == state]
    search_text = request.get_field("q").casefold()
    if search_text:
        rows = [row for row in rows if search_text in f"{row.provider.name} {row.name}".casefold()]
    context = {
        "pagination": paginate_rows(request, rows, _SOURCES_PER_PAGE),
        "state_counts": state_counts,
        "targets": request.service.publishers.get_status(request.view.identity),
    }
    return Page("sources", context)


def build_source_page(request: PageRequest) -> Page:
    view = request.view
    provider = get_requested_provider(request)
    label = _get_requested_source(request)
    proxy = next((proxy for proxy in provider.proxies or () if proxy.name == label.source), None)
    location_settings = {
        name: shlex.join(value) if isinstance(value, list) else value
        for name, value in view.describe_location(provider, proxy).items()
    }
    context = {
        "row": SourceRow(get_source_state(proxy) if proxy else "starting", provider, proxy, view),
        "label": label,
        "site": view.snapshot.get(ADMIN_DOMAIN, label.site or ""),
        "finding_groups": view.findings.groups_by_source.get(label.source, []),
        "location_settings": location_settings,
        "duration_settings": _get_duration_settings(provider.config),
        "stderr": view.get_stderr(proxy) if proxy else "",
    }
    return Page("source", context)


def build_findings_page(request: PageRequest) -> Page:
    """Return the findings with the requested `code`, of one source if the request has a `provider`."""
    label = _get_requested_source(request) if request.get_field("provider") else None
    code = request.get_field("code")
    if code not in get_finding_codes():
        suggestion = format_suggestion(code, get_finding_codes())
        raise web.HTTPNotFound(text=f"{quote_excerpt(code)} is not a finding code{suggestion}")
    findings = request.view.findings
    groups = findings.groups_by_source.get(label.source, []) if label else findings.groups
    group = next((group for group in groups if group.code == code), FindingGroup(code, 0, []))
    return Page("findings", {"group": group, "label": label, "pagination": paginate_rows(request, group.findings)})


def get_requested_provider(request: PageRequest) -> Provider:
    """Return the provider that the field `provider` names. Raise HTTPNotFound if there is none."""
    name = request.get_field("provider")
    providers = {provider.name: provider for provider in request.service.scheduler.providers}
    if name not in providers:
        raise web.HTTPNotFound(text=f"unknown provider {quote_excerpt(name)}{format_suggestion(name, providers)}")
    return providers[name]


def _get_requested_source(request: PageRequest) -> SourceLabel:
    provider_name = get_requested_provider(request).name
    number = request.get_positive_integer("number")
    label = request.view.source_labels.by_number.get((provider_name, number))
    if label is None:
        raise web.HTTPNotFound(text=f"provider {provider_name} has no source number {number}")
    return label


def _get_duration_settings(config: ProviderConfig) -> dict[str, float]:
    """Return the durations in `config` that apply to its kind of source, in seconds by key."""
    if config.IS_FILE_PATTERN:
        return {"max_stale": config.max_stale}
    return {"ttl": config.ttl, "timeout": config.timeout, "max_stale": config.max_stale}
