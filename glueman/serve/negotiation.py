"""Content negotiation by the Accept and Accept-Encoding headers (RFC 9110, section 12)."""

import re
from collections.abc import Collection
from functools import lru_cache

from aiohttp import web

_MAX_HEADER_ELEMENTS = 50
_WEIGHT = re.compile(r"(?:^|;)\s*q=([01](?:\.\d*)?)")


def get_list_header(request: web.BaseRequest, name: str) -> str:
    """Return all lines of the header `name` as one comma-separated list (RFC 9110, section 5.3)."""
    return ", ".join(filter(None, request.headers.getall(name, ())))


def _parse_weights(header: str) -> dict[str, float]:
    """Return the q value of each element of `header`, by its name in lower case."""
    weights = {}
    for element in header.lower().split(",")[:_MAX_HEADER_ELEMENTS]:
        name, _, parameters = element.partition(";")
        match = _WEIGHT.search(parameters)
        weights[name.strip()] = float(match[1]) if match else 1.0
    return weights


def require_media_type(accept: str, media_types: Collection[str]) -> str:
    """Return the one of `media_types` with the highest weight in `accept`. Raise HTTPNotAcceptable if none is allowed.

    Of types with equal weights, one that `accept` names wins over one that matches a wildcard, and then the first wins.
    """
    weights = _parse_weights(accept.strip() or "*/*")

    def get_preference(media_type: str) -> tuple[float, int]:
        media_ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
        for wildcard_count, media_range in enumerate(media_ranges):
            if media_range in weights:
                return weights[media_range], -wildcard_count
        return 0, 0

    preferred_type = max(media_types, key=get_preference)
    weight, _ = get_preference(preferred_type)
    if weight == 0:
        raise web.HTTPNotAcceptable(text=f"Accept allows no supported type; expected one of {', '.join(media_types)}\n")
    return preferred_type


def accepts_gzip(request: web.BaseRequest) -> bool:
    return _allows_gzip(get_list_header(request, "Accept-Encoding"))


# Clients send few distinct headers, so the cache saves parsing one for each request.
@lru_cache(maxsize=64)
def _allows_gzip(accept_encoding: str) -> bool:
    weights = _parse_weights(accept_encoding)
    return weights.get("gzip", weights.get("*", 0)) > 0
