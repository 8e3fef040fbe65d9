"""POST /bes: BES-Factory over SOAP 1.1."""

from functools import partial

from aiohttp import web

from glueman.formats.bes.factory import PLAIN_REQUEST, read_request
from glueman.formats.bes.soap import CONTENT_TYPE, SoapFault, create_invalid_request_fault
from glueman.model.findings import Report
from glueman.serve.document_responses import send_full_document
from glueman.serve.executors import run_in_executor
from glueman.serve.responses import create_text_response, read_body, send_chunks
from glueman.serve.service import Service

_HEADERS = frozendict({"Content-Type": CONTENT_TYPE, "X-Content-Type-Options": "nosniff"})
_MAX_INLINE_REQUEST_BYTES = 2048
"""Parsing a request of this size takes less time than passing it to a thread."""


async def _handle_bes(service: Service, request: web.Request) -> web.StreamResponse:
    try:
        return await _execute_request(service, request)
    except SoapFault as soap_fault:
        return create_text_response(request, soap_fault.render(), _HEADERS, status=500)
    except web.HTTPError as error:
        # SOAP clients read the fault element. HTTP proxies and scripts still get the status and Retry-After.
        return create_text_response(
            request, _convert_http_error(error).render(), {**error.headers, **_HEADERS}, error.status
        )


async def _execute_request(service: Service, request: web.Request) -> web.StreamResponse:
    body = await read_body(request)
    executor = service.executors.general
    if len(body) <= _MAX_INLINE_REQUEST_BYTES:
        bes_request = read_request(body)
    else:
        bes_request = await run_in_executor(executor, request, partial(read_request, body), len(body))
    snapshot = service.require_view(request)
    if bes_request == PLAIN_REQUEST:
        return await send_full_document(
            request, service.documents, snapshot, "bes", bes_request.render_response, CONTENT_TYPE
        )
    render = partial(bes_request.render_response, snapshot, Report(is_enabled=False))
    chunks = await run_in_executor(executor, request, render, len(body))
    return await send_chunks(request, chunks, _HEADERS)


def _convert_http_error(error: web.HTTPError) -> SoapFault:
    reason = (error.text or error.reason).strip()
    return create_invalid_request_fault(reason) if error.status < 500 else SoapFault("Server", reason)


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.post("/bes", partial(_handle_bes, service))]
