"""The input and the output of a page builder."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from aiohttp import web

from glueman.model.errors import GluemanError, quote_excerpt
from glueman.serve.console.urls import build_url
from glueman.serve.console.view import ConsoleView
from glueman.serve.service import Service

type Fields = Mapping[str, Sequence[str]]
"""The non-empty values of a query string or a form, by field name."""

_MAX_INTEGER_DIGITS = 9


class Page(NamedTuple):
    template: str
    """The name of a file in templates/, without its suffix."""
    context: Mapping[str, Any]
    status: int = 200


class PageRequest:
    """One request to the console: its fields, and in `view` the data that its client may read."""

    def __init__(self, http_request: web.Request, service: Service, view: ConsoleView) -> None:
        self.http_request = http_request
        self.service = service
        self.view = view
        self.fields: Fields = {}
        self.has_session = False
        self.path = http_request.path
        self.is_post = http_request.method == "POST"
        self.return_url = "/" if self.is_post else http_request.raw_path
        """The redirect target after signing in or running a provider from this page."""

    def get_field(self, name: str, default: str = "") -> str:
        """Return the first value of the field `name`."""
        return self.fields.get(name, (default,))[0]

    def get_fields(self, name: str) -> Sequence[str]:
        """Return all values of the field `name`."""
        return self.fields.get(name, ())

    def get_positive_integer(self, name: str) -> int:
        """Return the field `name`, which defaults to 1. Raise GluemanError if it is not a positive integer."""
        text = self.get_field(name, "1")
        if not (text.isascii() and text.isdigit() and len(text) <= _MAX_INTEGER_DIGITS and int(text) > 0):
            raise GluemanError(f"invalid {name} {quote_excerpt(text)}; expected a positive integer")
        return int(text)

    def get_choice(self, name: str, choices: Sequence[str], default: str = "") -> str:
        """Return the field `name`. Raise GluemanError unless it is `default` or one of `choices`."""
        value = self.get_field(name, default)
        if value != default and value not in choices:
            raise GluemanError(f"invalid value {quote_excerpt(value)} for {name}; expected one of {', '.join(choices)}")
        return value

    def build_url_with(self, **changed_fields: object) -> str:
        """Return the URL of this page with `changed_fields`. It leads to the first page unless they include `page`."""
        return build_url(self.path, {**self.fields, "page": None, **changed_fields})
