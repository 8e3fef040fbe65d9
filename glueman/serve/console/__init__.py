"""The web console: server-rendered pages at /.

After each snapshot is served, `state` updates what the pages need: the search indexes, the usage totals, the source
labels, the findings and the change log. For each request, `dispatcher` creates a `PageRequest`, whose `ConsoleView` is
the part of that state which the client may read. A page builder turns the request into a `Page`, which is a template
name and a context, and `rendering` turns that into HTML.
"""

from functools import partial

from aiohttp import web

from glueman.model.errors import quote_excerpt
from glueman.serve.console import actions, assets, browser, changes, entity, overview, preview, sources
from glueman.serve.console.dispatcher import Handler, PageDispatcher
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.negotiation import get_list_header
from glueman.serve.service import Service


def create_routes(service: Service) -> list[web.RouteDef]:
    dispatcher = PageDispatcher(service)
    wrap_page = dispatcher.wrap_page
    wrap_action = dispatcher.wrap_action
    executors = service.executors

    preview_output = wrap_page(preview.build_output_page, executors.console_previews, needs_data=False)
    preview_job = wrap_page(preview.build_job_page, executors.console_previews)
    sign_in = wrap_action(actions.sign_in)
    not_found = wrap_page(_raise_not_found, needs_data=False)
    return [
        web.get("/", wrap_page(overview.build_overview_page)),
        web.get("/sites", wrap_page(overview.build_sites_page)),
        web.get("/services", wrap_page(overview.build_services_page)),
        web.get("/sources", wrap_page(sources.build_sources_page, needs_data=False)),
        web.get("/source", wrap_page(sources.build_source_page)),
        web.get("/findings", wrap_page(sources.build_findings_page)),
        web.get("/browse", wrap_page(browser.build_browser_page, executors.console_searches)),
        web.get("/entity", wrap_page(entity.build_entity_page)),
        web.get("/changes", wrap_page(changes.build_changes_page)),
        web.get("/download", wrap_action(actions.download_results, needs_data=True)),
        web.get("/try", preview_output),
        web.post("/try", preview_output),
        web.get("/try/job", preview_job),
        web.post("/try/job", preview_job),
        web.get("/sign-in", sign_in),
        web.post("/sign-in", sign_in),
        web.post("/sign-out", wrap_action(actions.sign_out)),
        web.post("/run", wrap_action(partial(actions.run_provider, dispatcher.tracker), needs_data=True)),
        *assets.create_routes(),
        web.route("*", "/{unmatched:.*}", partial(_handle_unmatched, not_found)),
    ]


def _raise_not_found(request: PageRequest) -> Page:
    raise web.HTTPNotFound(text=f"there is no page {quote_excerpt(request.path)}")


async def _handle_unmatched(not_found: Handler, request: web.Request) -> web.StreamResponse:
    """Send a browser the `not_found` page. Other clients get the 404 or 405 that the router sends by default."""
    allowed_methods: set[str] = set()
    for resource in request.app.router.resources():
        if resource is not request.match_info.route.resource:
            _, methods = await resource.resolve(request)
            allowed_methods.update(methods)
    if allowed_methods:
        raise web.HTTPMethodNotAllowed(request.method, allowed_methods)
    if request.method == "GET" and "text/html" in get_list_header(request, "Accept"):
        return await not_found(request)
    raise web.HTTPNotFound
