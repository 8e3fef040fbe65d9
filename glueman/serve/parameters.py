"""Parses query strings strictly: a parameter that a route would ignore is an error."""

from collections.abc import Collection, Mapping
from urllib.parse import unquote_plus

from glueman.model.errors import GluemanError, format_suggestion, quote_excerpt

_MAX_INTEGER_DIGITS = 17
_BOOLEANS = frozendict({"true": True, "false": False, "1": True, "0": False})


def parse_query_string(
    query_string: str, allowed_names: Collection[str], repeatable_names: Collection[str]
) -> dict[str, list[str]]:
    """Return the values of each parameter in `query_string`. Empty values, which HTML forms send, are omitted."""
    parameters: dict[str, list[str]] = {}
    for pair in query_string.split("&"):
        if not pair:
            continue
        name, _, value = pair.partition("=")
        # Names are rarely percent-encoded, so they are decoded only if they do not match as they are.
        if name not in allowed_names:
            name = unquote_plus(name)
            if name not in allowed_names:
                raise GluemanError(f"unknown parameter {quote_excerpt(name)}{format_suggestion(name, allowed_names)}")
        values = parameters.setdefault(name, [])
        if not value:
            continue
        if values and name not in repeatable_names:
            raise GluemanError(f"parameter {name} may appear only once")
        values.append(unquote_plus(value))
    return parameters


def get_first_values(parameters: Mapping[str, list[str]]) -> dict[str, str]:
    return {name: values[0] for name, values in parameters.items() if values}


def parse_non_negative_integer(name: str, text: str | None) -> int | None:
    """Parse `text`, the value of the parameter `name`. Return None if it is absent."""
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= _MAX_INTEGER_DIGITS):
        raise GluemanError(f"{name} is {quote_excerpt(text)}; expected a non-negative integer")
    return int(text)


def parse_flag(name: str, values: list[str] | None) -> bool:
    """Parse `values` of the boolean parameter `name`. It is false if absent, and true if present without a value."""
    if values is None:
        return False
    if not values:
        return True
    is_enabled = _BOOLEANS.get(values[0].lower())
    if is_enabled is None:
        raise GluemanError(f"{name} is {quote_excerpt(values[0])}; expected true or false")
    return is_enabled


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    """Return `value` of the parameter `name`. Raise GluemanError if it is not in `choices`."""
    if value not in choices:
        raise GluemanError(f"{name} is {quote_excerpt(value)}; choose from {', '.join(choices)}")
    return value
