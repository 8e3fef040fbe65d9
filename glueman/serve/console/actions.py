"""The handlers that do more than build a page: signing in and out, running a provider, and downloading results."""

import asyncio
import time

from aiohttp import web

from glueman.formats.base import RenderOptions
from glueman.formats.results import TOTAL_COUNT_HEADER, get_media_type, get_results_suffix, render_results
from glueman.model.findings import Report
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.serve.console import sessions
from glueman.serve.console.browser import list_download_formats, parse_query, parse_search_words
from glueman.serve.console.dispatcher import send_page
from glueman.serve.console.listing import find_all_matches
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.sources import get_requested_provider
from glueman.serve.console.state import StateTracker
from glueman.serve.document_responses import send_cached_document
from glueman.serve.documents import Document, build_document
from glueman.snapshot.query import CompiledQuery


async def sign_in(request: PageRequest) -> web.StreamResponse:
    """Open a session if a valid token was posted. Otherwise send the sign-in form."""
    next_url = request.get_field("next", "/")
    if request.is_post:
        session_key = request.service.authenticator.open_session(request.get_field("token"))
        if session_key:
            return sessions.start_session(request.http_request, session_key, next_url)
    context = {
        "next_url": next_url,
        "is_token_rejected": request.is_post,
        "is_unencrypted": sessions.is_unencrypted_remote(request.http_request),
    }
    page = Page("sign-in", context, 403 if request.is_post else 200)
    return await send_page(request, lambda _: page)


async def sign_out(request: PageRequest) -> web.StreamResponse:
    return sessions.end_session(request.http_request, request.service.authenticator)


async def run_provider(tracker: StateTracker, request: PageRequest) -> web.StreamResponse:
    """Run the requested provider, and redirect once `tracker` has the result."""
    if not request.view.can_refresh:
        raise web.HTTPForbidden(text="running a provider needs a credential")
    provider = get_requested_provider(request)
    await asyncio.wrap_future(request.service.scheduler.request_refresh(provider.name))
    await tracker.wait_until_current()
    return sessions.create_redirect(request.get_field("next", "/sources"))


async def download_results(request: PageRequest) -> web.StreamResponse:
    """Send all matches of a search in the browser page, as an attachment."""
    service = request.service
    query = parse_query(request)
    words = parse_search_words(request)
    format_name = request.get_choice("format", list_download_formats(), "csv")
    # Documents are cached for the served snapshot, which may be newer than the console's.
    snapshot = service.get_current_view(request.view.identity)
    assert snapshot is not None

    def render_document() -> Document:
        compiled_query = CompiledQuery(query, time.monotonic() + MAX_QUERY_SECONDS)
        entities = find_all_matches(compiled_query, snapshot, words)
        file_name = f"{compiled_query.cls.name}{get_results_suffix(format_name)}"
        headers = {"Content-Disposition": f'attachment; filename="{file_name}"', TOTAL_COUNT_HEADER: str(len(entities))}
        options = RenderOptions(service.config.ldap_level)
        chunks = render_results(compiled_query, snapshot, entities, format_name, options, Report(is_enabled=False))
        return build_document(chunks, headers)

    cache_key = (download_results, query, words, format_name)
    content_type = f"{get_media_type(format_name)}; charset=utf-8"
    return await send_cached_document(
        request.http_request, service.documents, snapshot, cache_key, render_document, content_type
    )
