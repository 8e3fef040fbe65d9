"""POST /cimom: reads a CIM request, executes it inline or in the CIM executor, and sends the response."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain

from aiohttp import web

from glueman.serve.cim.contexts import EnumerationContexts
from glueman.serve.cim.errors import CimRequestError
from glueman.serve.cim.operations import execute_request, is_key_lookup
from glueman.serve.cim.request import read_request
from glueman.serve.executors import run_in_executor
from glueman.serve.negotiation import get_list_header, require_media_type
from glueman.serve.responses import create_text_response, read_body, send_chunks
from glueman.serve.service import Service

_MAX_INLINE_REQUEST_BYTES = 2**13
_MAX_BUFFERED_CHARACTERS = 2**15
"""A longer response is streamed."""
_EXPIRY_INTERVAL_SECONDS = 60
_MEDIA_TYPES = ("application/xml", "text/xml")
_VALID_HOST = re.compile(r"[A-Za-z0-9.:_\[\]-]{1,260}")

type _BufferedResponse = tuple[str, Iterator[str] | None]
"""The start of a response, and the remaining chunks, or None if the start is all of it."""


class _CimHandler:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._executor = service.executors.cim
        self._contexts = EnumerationContexts()
        self._expiry_timer: asyncio.TimerHandle | None = None

    async def handle_post(self, request: web.Request) -> web.StreamResponse:
        headers = _get_response_headers(get_list_header(request, "Accept"))
        body = await read_body(request)
        # Parsing a small request, or looking up one key, takes less time than passing the work to a thread.
        is_small = len(body) <= _MAX_INLINE_REQUEST_BYTES
        try:
            if is_small:
                cim_request = read_request(request.headers, body)
            else:
                parse = partial(read_request, request.headers, body)
                cim_request = await run_in_executor(self._executor, request, parse, len(body))
        except CimRequestError as error:
            return web.Response(status=error.http_status, text=f"{error}\n", headers={"CIMError": error.reason})
        snapshot = self._service.require_view(request)
        host = request.headers.get("Host", "")
        if not _VALID_HOST.fullmatch(host):
            host = "localhost"

        def start_response() -> _BufferedResponse:
            return _buffer_response(execute_request(cim_request, snapshot, self._contexts, host))

        if is_small and is_key_lookup(cim_request):
            buffered_text, remaining_chunks = start_response()
        else:
            buffered_text, remaining_chunks = await run_in_executor(self._executor, request, start_response, len(body))
            if not self._expiry_timer:
                self._expire_contexts()
        if remaining_chunks is None:
            return create_text_response(request, buffered_text, headers)
        return await send_chunks(request, chain([buffered_text], remaining_chunks), headers)

    def _expire_contexts(self) -> None:
        """Expire contexts periodically, so that an abandoned enumeration is freed even if no other request arrives."""
        self._contexts.expire()
        self._expiry_timer = asyncio.get_running_loop().call_later(_EXPIRY_INTERVAL_SECONDS, self._expire_contexts)


# A client sends the same Accept header each time, so the cache saves negotiating for each request.
@lru_cache(maxsize=16)
def _get_response_headers(accept: str) -> Mapping[str, str]:
    media_type = require_media_type(accept, _MEDIA_TYPES)
    return {"Content-Type": f'{media_type}; charset="utf-8"', "CIMOperation": "MethodResponse"}


def _buffer_response(chunks: Iterator[str]) -> _BufferedResponse:
    text = ""
    for chunk in chunks:
        text += chunk
        if len(text) > _MAX_BUFFERED_CHARACTERS:
            return text, chunks
    return text, None


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.post("/cimom", _CimHandler(service).handle_post)]
