"""The HTTP listener and its routes."""

import asyncio
import ipaddress
import logging
import socket
from functools import partial
from typing import override

from aiohttp import web
from aiohttp.http_exceptions import BadHttpMethod, HttpProcessingError

from glueman.model.limits import MAX_REQUEST_BYTES
from glueman.serve import arex, bes, console, glue2, match, metrics, monitoring, openapi, wlcg
from glueman.serve.cim import handler as cim_handler
from glueman.serve.executors import EXECUTORS
from glueman.serve.responses import CLIENT_TIMEOUT_SECONDS
from glueman.serve.service import Service
from glueman.serve.sockets import BACKLOG, get_local_address, set_send_timeout

_ROUTE_MODULES = (glue2, cim_handler, bes, arex, wlcg, match, monitoring, metrics, openapi, console)
_CLIENT_ERRORS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)
_SHUTDOWN_TIMEOUT_SECONDS = 1
_MAX_LINGERING_SECONDS = 10


def _is_server_problem(record: logging.LogRecord) -> bool:
    """Return False for a malformed request or a lost connection, which require nothing from the operator."""
    return not (record.exc_info and isinstance(record.exc_info[1], _CLIENT_ERRORS))


log = logging.getLogger("glueman")
_protocol_log = logging.getLogger("glueman.http")
_protocol_log.addFilter(_is_server_problem)


def create_routes(service: Service) -> list[web.RouteDef]:
    return [*module.create_routes(service) for module in _ROUTE_MODULES]


class _HttpProtocol(web.RequestHandler):
    @override
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        # CIM clients try M-POST first, and fall back to POST on 501. aiohttp's parser would return 400 before routing.
        if isinstance(exc, BadHttpMethod) and "M-POST " in exc.message:
            status = 501
            message = "M-POST is not implemented; send POST\n"
        return super().handle_error(request, status, exc, message)


class HttpListener:
    def __init__(self, service: Service) -> None:
        self.url = ""
        self._service = service
        self._routes = create_routes(service)
        self._runners: list[web.AppRunner] = []
        """The current runner, and those of earlier configurations that had open connections at the last reload."""
        self._server: asyncio.Server | None = None

    async def listen(self, listener: socket.socket) -> None:
        """Accept connections on `listener` under the current configuration. Open connections keep their settings."""
        config = self._service.config.http
        tls = self._service.authenticator.ssl_context
        runner = await self._create_runner(config.client_timeout)
        assert runner.server
        loop = asyncio.get_running_loop()
        create_protocol = partial(
            _HttpProtocol,
            runner.server,
            loop=loop,
            logger=_protocol_log,
            # aiohttp documents None, although its annotation lacks it.
            access_log=log if log.isEnabledFor(logging.DEBUG) else None,  # type: ignore[arg-type]
            access_log_format='%a "%r" %s %b %Tf',
            keepalive_timeout=config.client_timeout,
            lingering_time=min(config.client_timeout, _MAX_LINGERING_SECONDS),
            # aiohttp would keep decompressing a rejected body during the lingering close, and block the event loop.
            auto_decompress=False,
        )
        set_send_timeout(listener, config.client_timeout)
        server = await loop.create_server(create_protocol, sock=listener.dup(), ssl=tls, backlog=BACKLOG)
        if self._server:
            self._server.close()
        self._server = server
        active_runners = [previous for previous in self._runners if previous.server and previous.server.connections]
        self._runners = [*active_runners, runner]
        self.url = f"{'https' if tls else 'http'}://{get_local_address(listener)}"
        if config.token_file and not tls and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("tokens cross the network in clear text; set [http.tls]")

    async def close(self) -> None:
        """Stop accepting connections, and cancel the requests that do not finish within the shutdown timeout."""
        if self._server:
            self._server.close()
        for runner in self._runners:
            await runner.cleanup()

    async def _create_runner(self, client_timeout_seconds: float) -> web.AppRunner:
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app[CLIENT_TIMEOUT_SECONDS] = client_timeout_seconds
        app[EXECUTORS] = self._service.executors
        app.add_routes(self._routes)
        runner = web.AppRunner(app, shutdown_timeout=_SHUTDOWN_TIMEOUT_SECONDS)
        await runner.setup()
        return runner
