"""The URLs of the console's pages."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode


def build_url(path: str, fields: Mapping[str, object] = frozendict(), /, **extra_fields: object) -> str:
    """Return `path` with a query string. An empty field is omitted, and a list value repeats its field."""
    parameters = {name: value for name, value in {**fields, **extra_fields}.items() if value}
    if not parameters:
        return path
    query_string = urlencode(parameters, doseq=True, safe=":/", errors="replace", quote_via=quote)
    return f"{path}?{query_string}"


def build_entity_url(class_name: str, entity_id: str) -> str:
    return build_url("/entity", {"class": class_name, "id": entity_id})
