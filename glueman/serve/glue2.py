"""GET /glue2: all the data, the results of a query, or an XPath expression evaluated on either."""

import time
from functools import cache, lru_cache, partial
from typing import NamedTuple

from aiohttp import web

from glueman.formats.base import DIALECTS, LEVELS, RenderOptions
from glueman.formats.registry import BUILT_IN, find_format, list_format_names
from glueman.formats.results import TABULAR_FORMATS, TOTAL_COUNT_HEADER, get_media_type, render_results
from glueman.model.errors import GluemanError
from glueman.model.findings import Report
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.serve.document_responses import send_cached_document, send_document, should_compress
from glueman.serve.documents import Document, build_document
from glueman.serve.negotiation import get_list_header, require_media_type
from glueman.serve.parameters import get_first_values, parse_non_negative_integer, parse_query_string, require_choice
from glueman.serve.responses import create_error_response
from glueman.serve.service import Service
from glueman.snapshot.provenance import PROVENANCE_HEADER
from glueman.snapshot.query import CompiledQuery, Query, split_comma_separated
from glueman.snapshot.snapshot import Snapshot

PARAMETERS = ("format", "level", "dialect", "class", "where", "attributes", "sort", "limit", "xpath")
_REPEATABLE_PARAMETERS = ("where", "attributes", "sort")
_INLINE_FORMATS = frozenset(
    [*TABULAR_FORMATS, *(name for name, built_in in BUILT_IN.items() if built_in.renders_inline)]
)
_XPATH_FORMATS = tuple(name for name, built_in in BUILT_IN.items() if built_in.supports_xpath)
_MATCH_ALL_QUERY = Query()


class _DocumentSpec(NamedTuple):
    """The document that a request selects. It is also that document's cache key."""

    format_name: str
    content_type: str
    options: RenderOptions
    query: Query
    xpath: str | None


async def _handle_glue2(service: Service, request: web.Request) -> web.StreamResponse:
    try:
        query_string = request.rel_url.raw_query_string
        spec = _parse_request(query_string, get_list_header(request, "Accept"), service.config.ldap_level)
        snapshot = service.require_view(request)
        if spec.xpath:
            return await _send_xpath_result(service, request, snapshot, spec._replace(xpath=None), spec.xpath)
        if spec.query.conditions and PROVENANCE_HEADER not in request.headers and spec.format_name in _INLINE_FORMATS:
            compiled_query = CompiledQuery(spec.query)
            # An index lookup is rendered on the event loop and not cached. A client that requests one ID after
            # another would otherwise pay for a thread switch each time, and evict the expensive documents.
            if compiled_query.is_index_lookup(snapshot):
                document = _render_query_results(compiled_query, snapshot, spec)
                if should_compress(request, document):
                    document = document.compress()
                return await send_document(request, document, spec.content_type, snapshot.is_public)
        render = partial(_render_document, service, snapshot, spec)
        return await send_cached_document(request, service.documents, snapshot, spec, render, spec.content_type)
    except GluemanError as error:
        return create_error_response(error)


async def _send_xpath_result(
    service: Service, request: web.Request, snapshot: Snapshot, source_spec: _DocumentSpec, expression: str
) -> web.StreamResponse:
    render_source = partial(_render_document, service, snapshot, source_spec)
    source = await service.documents.get_or_render(snapshot, source_spec, render_source, request.remote)
    result, content_type = await service.xpath.evaluate(request, source, expression, service.config.http.xpath_timeout)
    # The result goes through the cache only so that it is compressed outside the event loop.
    return await send_cached_document(request, service.documents, snapshot, result.etag, lambda: result, content_type)


def _render_document(service: Service, snapshot: Snapshot, spec: _DocumentSpec) -> Document:
    if spec.query == _MATCH_ALL_QUERY and spec.format_name not in TABULAR_FORMATS:
        render = partial(find_format(spec.format_name).render, snapshot, spec.options)
        document = service.documents.render_full(render)
        return document._replace(headers={TOTAL_COUNT_HEADER: str(len(snapshot))})
    # The deadline is computed here, so that the time in the executor's queue does not count.
    compiled_query = CompiledQuery(spec.query, time.monotonic() + MAX_QUERY_SECONDS)
    return _render_query_results(compiled_query, snapshot, spec)


def _render_query_results(query: CompiledQuery, snapshot: Snapshot, spec: _DocumentSpec) -> Document:
    entities, total_count = query.run(snapshot)
    chunks = render_results(query, snapshot, entities, spec.format_name, spec.options, Report(is_enabled=False))
    return build_document(chunks, {TOTAL_COUNT_HEADER: str(total_count)})


# Clients poll the same URLs. Without this cache, each request for a cached document would be parsed again.
@lru_cache(maxsize=64)
def _parse_request(query_string: str, accept: str, default_level: str) -> _DocumentSpec:
    parameters = parse_query_string(query_string, PARAMETERS, _REPEATABLE_PARAMETERS)
    first_values = get_first_values(parameters)
    xpath = first_values.get("xpath")
    format_name, content_type = _select_format(first_values.get("format", "xml" if xpath else None), accept)
    if xpath:
        require_choice("with xpath, format", format_name, _XPATH_FORMATS)
    level = require_choice("level", first_values.get("level", default_level), LEVELS)
    query = Query(
        first_values.get("class", _MATCH_ALL_QUERY.class_name),
        tuple(parameters.get("where", ())),
        split_comma_separated(parameters["attributes"]) if "attributes" in parameters else (),
        split_comma_separated(parameters["sort"]) if "sort" in parameters else (),
        parse_non_negative_integer("limit", first_values.get("limit")),
    )
    dialect = require_choice("dialect", first_values.get("dialect", DIALECTS[0]), DIALECTS)
    return _DocumentSpec(format_name, content_type, RenderOptions(level, dialect), query, xpath)


# Lookups of different IDs miss the cache above, but share an Accept header, which this one negotiates only once.
@lru_cache(maxsize=64)
def _select_format(format_name: str | None, accept: str) -> tuple[str, str]:
    """Return the name and the Content-Type of the response's format. `format_name` overrides `accept`."""
    if format_name:
        return format_name, f"{get_media_type(format_name)}; charset=utf-8"
    format_names = _get_format_names_by_media_type()
    media_type = require_media_type(accept, format_names)
    return format_names[media_type], f"{media_type}; charset=utf-8"


@cache
def _get_format_names_by_media_type() -> dict[str, str]:
    format_names: dict[str, str] = {}
    for name in *list_format_names(), "csv":
        format_names.setdefault(get_media_type(name), name)
    for name in list_format_names():
        format_names |= dict.fromkeys(find_format(name).alternative_media_types, name)
    return format_names


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.get("/glue2", partial(_handle_glue2, service))]
