"""The page of recent changes."""

from aiohttp import web

from glueman.serve.console.change_log import MAX_REFRESHES
from glueman.serve.console.pagination import paginate_rows
from glueman.serve.console.request import Page, PageRequest

_REFRESHES_PER_PAGE = 10
_CHANGES_PER_REFRESH = 6


def build_changes_page(request: PageRequest) -> Page:
    """Return the first changes of each recent refresh, or all recorded changes of the requested `refresh`."""
    change_log = request.view.change_log
    if request.get_field("refresh"):
        number = request.get_positive_integer("refresh")
        refresh = change_log.find_refresh(number)
        if refresh is None:
            raise web.HTTPNotFound(text=f"refresh {number} is not among the latest {MAX_REFRESHES}")
        refreshes = [refresh]
        change_limit = None
    else:
        is_filtered = request.get_choice("only", ["added-or-removed"])
        refreshes = list(change_log.additions_and_removals if is_filtered else change_log.recent)
        change_limit = _CHANGES_PER_REFRESH
    context = {
        "pagination": paginate_rows(request, refreshes, _REFRESHES_PER_PAGE),
        "change_limit": change_limit,
        "max_refreshes": MAX_REFRESHES,
    }
    return Page("changes", context)
