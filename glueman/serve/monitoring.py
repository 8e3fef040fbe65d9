"""GET /status, GET /healthz and POST /refresh/NAME."""

import asyncio
from functools import partial
from typing import Any

from aiohttp import web

from glueman.model.errors import format_suggestion, quote_excerpt
from glueman.serve.executors import run_in_executor
from glueman.serve.service import Service
from glueman.snapshot.identity import Identity, Permission
from glueman.sources.status import get_provider_details, get_provider_state, get_provider_status

_NO_STORE_HEADERS = frozendict({"Cache-Control": "no-store"})


def get_server_status(service: Service, identity: Identity) -> dict[str, Any]:
    """Return the body of /status for `identity`. Counting findings is slow, so call this in an executor."""
    snapshot = service.get_current_view(identity)
    provider_statuses = []
    for provider in service.scheduler.providers:
        status = get_provider_status(provider, snapshot)
        if identity.has_permission(Permission.READ_DIAGNOSTICS):
            status = status | get_provider_details(provider)
        provider_statuses.append(status)
    return {
        "ready": snapshot is not None,
        "healthy": not _list_health_problems(service),
        "entities": 0 if snapshot is None else len(snapshot),
        "sources": provider_statuses,
        "publish": service.publishers.get_status(identity),
    }


def _list_health_problems(service: Service) -> list[str]:
    states = {provider.name: get_provider_state(provider) for provider in service.scheduler.providers}
    problems = [f"{name}: {state}" for name, state in states.items() if state != "ok"]
    if problems:
        return problems
    # Clients get the snapshot, which briefly lags behind the providers.
    snapshot = service.builder.snapshot
    if snapshot is None or any(data.is_failing or data.is_unavailable for data in snapshot.sources):
        return ["starting"]
    return []


async def _handle_status(service: Service, request: web.Request) -> web.Response:
    get_status = partial(get_server_status, service, service.get_identity(request))
    status = await run_in_executor(service.executors.general, request, get_status)
    return web.json_response(status, headers=_NO_STORE_HEADERS)


async def _handle_healthz(service: Service, _request: web.Request) -> web.Response:
    # This uses no executor, so that a busy server is not reported as unhealthy.
    problems = _list_health_problems(service)
    if problems:
        return web.Response(status=503, text="\n".join(problems) + "\n", headers=_NO_STORE_HEADERS)
    return web.Response(text="ok\n", headers=_NO_STORE_HEADERS)


async def _handle_refresh(service: Service, request: web.Request) -> web.Response:
    if not service.get_identity(request).has_permission(Permission.REFRESH):
        raise web.HTTPUnauthorized(text="a refresh requires a credential\n", headers={"WWW-Authenticate": "Bearer"})
    name = request.match_info["name"]
    provider_names = [provider.name for provider in service.scheduler.providers]
    if name not in provider_names:
        hint = format_suggestion(name, provider_names)
        raise web.HTTPNotFound(text=f"unknown provider {quote_excerpt(name)}{hint}\n")
    await asyncio.wrap_future(service.scheduler.request_refresh(name))
    return await _handle_status(service, request)


def create_routes(service: Service) -> list[web.RouteDef]:
    return [
        web.get("/status", partial(_handle_status, service)),
        web.get("/healthz", partial(_handle_healthz, service)),
        web.post("/refresh/{name}", partial(_handle_refresh, service)),
    ]
