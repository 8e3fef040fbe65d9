"""Rendering of pages as HTML. Jinja2 is loaded for the first page, so a server that shows none never imports it.

mypy does not check the templates. They run with `StrictUndefined`, so that a misspelled name fails the page's tests;
applying `default` or `is defined` to an attribute would hide that error.
"""

import re
from functools import cache

lazy import jinja2

from glueman.model.data import read_package_text
from glueman.model.times import format_utc_time
from glueman.serve.console import formatting
from glueman.serve.console.assets import get_asset_url
from glueman.serve.console.request import Page, PageRequest
from glueman.serve.console.urls import build_entity_url, build_url

_LINKABLE_URL = re.compile(r"(?ai)(?:https?://[^/\\?#]|mailto:)\S*")
_URL_LENGTH_LIMIT = 2000


def render_page(page: Page, request: PageRequest) -> str:
    """Return the HTML of `page`. Besides its context, the template gets `request`, `view` and `site_name`."""
    template = _get_environment().get_template(page.template)
    html = template.render(page.context, request=request, view=request.view, site_name=request.service.config.site)
    # A file name that is not UTF-8 contains surrogates, which cannot be encoded.
    return html.encode(errors="replace").decode()


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_template),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(build_url=build_url, build_entity_url=build_entity_url, get_asset_url=get_asset_url)
    environment.tests.update(linkable_url=_is_linkable_url)
    environment.filters.update(
        escape_lines=formatting.escape_lines,
        format_age=formatting.format_age,
        format_count=formatting.format_count,
        format_duration=formatting.format_duration,
        format_exact_value=formatting.format_exact_value,
        format_quantity=formatting.format_quantity,
        format_utc_time=format_utc_time,
        format_value=formatting.format_value,
        truncate_text=formatting.truncate_text,
    )
    return environment


def _read_template(name: str) -> str:
    return read_package_text("serve.console", f"templates/{name}.html")


def _is_linkable_url(value: object) -> bool:
    """Return whether `value` is an http, https or mailto URL, and therefore safe as the target of a link."""
    if not isinstance(value, str) or len(value) >= _URL_LENGTH_LIMIT:
        return False
    return value.isprintable() and _LINKABLE_URL.fullmatch(value) is not None
