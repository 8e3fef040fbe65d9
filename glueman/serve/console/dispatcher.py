"""Adapts page builders and actions to aiohttp: authenticates, parses the fields, and renders errors as pages."""

from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qs

from aiohttp import web

from glueman.model.errors import GluemanError
from glueman.runtime.executor import BoundedExecutor
from glueman.serve.console.rendering import render_page
from glueman.serve.console.request import Fields, Page, PageRequest
from glueman.serve.console.sessions import find_session_identity, require_same_origin
from glueman.serve.console.sources import build_starting_page
from glueman.serve.console.state import StateTracker
from glueman.serve.console.view import ConsoleView
from glueman.serve.executors import run_in_executor
from glueman.serve.responses import create_text_response, get_error_status, read_body
from glueman.serve.service import Service

type PageBuilder = Callable[[PageRequest], Page]
type Action = Callable[[PageRequest], Awaitable[web.StreamResponse]]
type Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_MAX_FORM_BYTES = 2**20
_MAX_FIELDS = 100
_PAGE_HEADERS = frozendict(
    {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": (
            "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
            "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "Vary": "Accept-Encoding, Authorization, Cookie",
        "X-Content-Type-Options": "nosniff",
    }
)


class PageDispatcher:
    """Creates the console's request handlers. With `needs_data`, a handler responds 503 until the first snapshot."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.tracker = StateTracker(service.builder)

    def wrap_page(
        self, build_page: PageBuilder, executor: BoundedExecutor | None = None, needs_data: bool = True
    ) -> Handler:
        """Return a handler that runs `build_page` in `executor` and sends the page."""
        return self.wrap_action(partial(send_page, build_page=build_page, executor=executor), needs_data)

    def wrap_action(self, action: Action, needs_data: bool = False) -> Handler:
        """Return a handler that awaits `action` on the event loop."""
        return partial(self._dispatch, action, needs_data)

    async def _dispatch(self, action: Action, needs_data: bool, http_request: web.Request) -> web.StreamResponse:
        if not self.tracker.state.start_time:
            await self.tracker.wait_until_current()
        # The request starts as anonymous, because a failed authentication needs an error page too.
        anonymous_view = ConsoleView(self.tracker.state, self._service.config.anonymous_identity)
        request = PageRequest(http_request, self._service, anonymous_view)
        try:
            self._authenticate(request)
            request.fields = await _read_fields(request)
            if needs_data and not request.view.start_time:
                return await send_page(request, build_starting_page)
            return await action(request)
        except GluemanError as error:
            return await _send_error_page(request, get_error_status(error), str(error))
        except web.HTTPError as error:
            response = await _send_error_page(request, error.status, error.text or "")
            response.headers.update({name: value for name, value in error.headers.items() if name != "Content-Type"})
            return response

    def _authenticate(self, request: PageRequest) -> None:
        """Give `request` the view that its token, client certificate or session cookie permits."""
        authenticator = self._service.authenticator
        session_identity = find_session_identity(request.http_request, authenticator)
        identity = authenticator.authenticate(request.http_request) or session_identity
        request.has_session = session_identity is not None
        if identity is not None:
            request.view = ConsoleView(self.tracker.state, identity)


async def send_page(
    request: PageRequest, build_page: PageBuilder, executor: BoundedExecutor | None = None
) -> web.Response:
    """Build and render a page in `executor`, which defaults to the one for inexpensive pages."""
    executor = executor or request.service.executors.console_pages
    return await run_in_executor(executor, request.http_request, partial(_create_response, request, build_page))


async def _send_error_page(request: PageRequest, status: int, message: str) -> web.Response:
    page = Page("error", {"status": status, "message": message.strip()}, status)
    return await send_page(request, lambda _: page)


def _create_response(request: PageRequest, build_page: PageBuilder) -> web.Response:
    page = build_page(request)
    is_sensitive = request.view.can_read_private_data or request.is_post
    headers = {**_PAGE_HEADERS, "Cache-Control": "no-store" if is_sensitive else "no-cache"}
    if page.status == 503:
        headers["Retry-After"] = "2"
    return create_text_response(request.http_request, render_page(page, request), headers, page.status)


async def _read_fields(request: PageRequest) -> Fields:
    """Return the fields of the posted form, or of the query string if `request` is not a POST."""
    http_request = request.http_request
    if not request.is_post:
        return _parse_fields(http_request.rel_url.raw_query_string)
    require_same_origin(http_request)
    _check_form_size(http_request.content_length or 0)
    body = await read_body(http_request)
    _check_form_size(len(body))
    parse_body = partial(_parse_fields, body.decode(errors="replace"))
    return await run_in_executor(request.service.executors.general, http_request, parse_body, len(body))


def _check_form_size(size_bytes: int) -> None:
    if size_bytes > _MAX_FORM_BYTES:
        raise web.HTTPRequestEntityTooLarge(0, 0, text="the form exceeds 1 MB; for more, use the glueman command")


def _parse_fields(encoded: str) -> Fields:
    try:
        return parse_qs(encoded, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise GluemanError(f"the request has more than {_MAX_FIELDS} fields") from None
