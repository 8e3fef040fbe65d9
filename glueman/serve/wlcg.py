"""GET /srr.json and /crr.json: WLCG's storage and compute resource reports."""

from collections.abc import Collection, Iterable
from functools import partial
from urllib.parse import quote

from aiohttp import web

from glueman.formats.base import RenderOptions
from glueman.formats.wlcg import CRR, SRR
from glueman.formats.wlcg.srr_writer import NO_SERVICE_MESSAGE, STORAGE_SERVICE, render_storage_service
from glueman.model.entity import Entity
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Report
from glueman.serve.document_responses import send_full_document
from glueman.serve.service import Service
from glueman.snapshot.snapshot import Snapshot


async def _handle_srr(service: Service, request: web.Request) -> web.StreamResponse:
    snapshot = service.require_view(request)
    storage_services = snapshot.get_instances(STORAGE_SERVICE)
    if not storage_services:
        raise web.HTTPNotFound(text=f"{NO_SERVICE_MESSAGE}\n")
    id_or_name = request.query.get("service")
    matches = _find_services(storage_services, id_or_name) if id_or_name else list(storage_services)
    if not matches:
        return _create_choice_response(404, f"unknown storage service {quote_excerpt(id_or_name)}", storage_services)
    # There is no default, because a collector would account the space of one service to another.
    if len(matches) > 1:
        return _create_choice_response(300, "SRR describes one storage service", storage_services)
    service_id = matches[0].id
    return await send_full_document(
        request,
        service.documents,
        snapshot,
        key=("srr", service_id),
        render=partial(render_storage_service, service_id),
        content_type=f"{SRR.media_type}; charset=utf-8",
    )


def _find_services(storage_services: Collection[Entity], id_or_name: str) -> list[Entity]:
    """Return the service whose ID is `id_or_name`, or else those with that Name."""
    id_matches = [entity for entity in storage_services if entity.id == id_or_name]
    return id_matches or [entity for entity in storage_services if entity["Name"] == id_or_name]


def _create_choice_response(status: int, message: str, storage_services: Collection[Entity]) -> web.Response:
    urls = "".join(f"/srr.json?service={quote(entity.id, safe=':/')}\n" for entity in storage_services)
    return web.Response(status=status, text=f"{message}; choose from\n{urls}")


async def _handle_crr(service: Service, request: web.Request) -> web.StreamResponse:
    snapshot = service.require_view(request)
    content_type = f"{CRR.media_type}; charset=utf-8"
    return await send_full_document(request, service.documents, snapshot, "crr", _render_crr, content_type)


def _render_crr(snapshot: Snapshot, report: Report) -> Iterable[str]:
    return CRR.render(snapshot, RenderOptions(), report)


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.get("/srr.json", partial(_handle_srr, service)), web.get("/crr.json", partial(_handle_crr, service))]
