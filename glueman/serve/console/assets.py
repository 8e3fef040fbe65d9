"""The static files: the style sheet, the script and the icon."""

from functools import cache
from hashlib import sha256

from aiohttp import web

from glueman.model.data import read_package_text
from glueman.serve.responses import create_text_response

_MEDIA_TYPES = frozendict({"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"})


def create_routes() -> list[web.RouteDef]:
    return [web.get(f"/static/{name}", _send_asset) for name in _MEDIA_TYPES]


@cache
def get_asset_url(name: str) -> str:
    """Return the URL of the file `name`. It includes a digest of the content, so browsers can cache it indefinitely."""
    digest = sha256(_read_asset(name).encode()).hexdigest()
    return f"/static/{name}?v={digest[:12]}"


@cache
def _read_asset(name: str) -> str:
    return read_package_text("serve.console", f"static/{name}")


async def _send_asset(request: web.Request) -> web.Response:
    name = request.path.rpartition("/")[2]
    headers = {
        "Content-Type": f"{_MEDIA_TYPES[name]}; charset=utf-8",
        "Cache-Control": "max-age=31536000, immutable" if request.path_qs == get_asset_url(name) else "no-cache",
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    return create_text_response(request, _read_asset(name), headers)
