"""GET /arex/rest/1.0/info: the information resource of ARC's REST interface."""

from collections.abc import Iterable
from functools import partial

from aiohttp import web

from glueman.formats.arc_json import render_arc_json
from glueman.formats.base import RenderOptions
from glueman.formats.xml import ARC
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Report
from glueman.serve.document_responses import send_full_document
from glueman.serve.negotiation import get_list_header, require_media_type
from glueman.serve.service import Service
from glueman.snapshot.snapshot import Snapshot

# ARC's client appends /rest/... to the URL as it was typed: with or without a path or a trailing slash.
_BASE_PATHS = ("/arex", "/arex/", "", "/")
_API_VERSIONS = ("1.0", "1.1")


def _render_arc_xml(snapshot: Snapshot, report: Report) -> Iterable[str]:
    return ARC.render(snapshot, RenderOptions(), report)


_RENDERERS = frozendict(
    {"application/xml": _render_arc_xml, "text/xml": _render_arc_xml, "application/json": render_arc_json}
)


async def _handle_info(service: Service, request: web.Request) -> web.StreamResponse:
    schema = request.query.get("schema") or "glue2"
    if schema != "glue2":
        raise web.HTTPNotImplemented(text=f"schema is {quote_excerpt(schema)}; only glue2 is supported\n")
    media_type = require_media_type(get_list_header(request, "Accept"), _RENDERERS)
    return await send_full_document(
        request,
        service.documents,
        service.require_view(request),
        key=("arex", media_type),
        render=_RENDERERS[media_type],
        content_type=f"{media_type}; charset=utf-8",
    )


def create_routes(service: Service) -> list[web.RouteDef]:
    handler = partial(_handle_info, service)
    return [web.get(f"{base}/rest/{version}/info", handler) for base in _BASE_PATHS for version in _API_VERSIONS]
