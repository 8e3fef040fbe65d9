"""POST /match: the request body is a job, and the response lists the shares that can run it."""

from collections.abc import Iterable
from functools import partial

from aiohttp import web

from glueman.formats.results import TOTAL_COUNT_HEADER
from glueman.matching import DEFAULT_RANKING, MatchOptions, compute_deadline, match_job
from glueman.matching.report import format_json_list
from glueman.model.errors import GluemanError
from glueman.serve.executors import run_in_executor
from glueman.serve.parameters import (
    get_first_values,
    parse_flag,
    parse_non_negative_integer,
    parse_query_string,
    require_choice,
)
from glueman.serve.responses import create_error_response, read_body, send_chunks
from glueman.serve.service import Service
from glueman.snapshot.identity import Identity

PARAMETERS = ("vo", "where", "close_to", "ranking", "strict", "explain", "limit", "seed", "format")
_REPEATABLE_PARAMETERS = ("where", "close_to")
_HEADERS = frozendict(
    {
        "Content-Type": "application/json; charset=utf-8",
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
)


async def _handle_match(service: Service, request: web.Request) -> web.StreamResponse:
    job = await read_body(request)
    try:
        options = _parse_options(request.rel_url.raw_query_string)
        task = partial(_render_matches, service, service.get_identity(request), job, options)
        chunks, total_count = await run_in_executor(service.executors.matching, request, task, len(job))
    except GluemanError as error:
        return create_error_response(error)
    return await send_chunks(request, chunks, {**_HEADERS, TOTAL_COUNT_HEADER: str(total_count)})


def _parse_options(query_string: str) -> MatchOptions:
    parameters = parse_query_string(query_string, PARAMETERS, _REPEATABLE_PARAMETERS)
    first_values = get_first_values(parameters)
    require_choice("format", first_values.get("format", "json").lower(), ["json"])
    return MatchOptions(
        vo=first_values.get("vo"),
        conditions=tuple(parameters.get("where", ())),
        ranking=first_values.get("ranking", DEFAULT_RANKING),
        close_to=tuple(parameters.get("close_to", ())),
        strict=parse_flag("strict", parameters.get("strict")),
        explain=parse_flag("explain", parameters.get("explain")),
        limit=parse_non_negative_integer("limit", first_values.get("limit")),
        seed=parse_non_negative_integer("seed", first_values.get("seed")),
    )


def _render_matches(
    service: Service, identity: Identity, job: bytes, options: MatchOptions
) -> tuple[Iterable[str], int]:
    """Return the JSON chunks of the shares that match `job`, and their number before the limit."""
    # The view is taken only now, so that a queued request keeps no old snapshot in memory.
    snapshot = service.require_current_view(identity)
    matches = match_job(snapshot, job, options, deadline=compute_deadline(snapshot))
    return format_json_list(matches.as_json()), matches.total


def create_routes(service: Service) -> list[web.RouteDef]:
    return [web.post("/match", partial(_handle_match, service))]
