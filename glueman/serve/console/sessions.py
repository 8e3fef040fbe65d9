"""Session cookies, and protection against cross-site forms. The cookie holds a random key, never the token."""

import ipaddress
import re

from aiohttp import web

from glueman.serve.authentication import Authenticator
from glueman.snapshot.identity import Identity

_LOCAL_URL = re.compile(r"/(?![/\\])[!-~]*")


def find_session_identity(request: web.Request, authenticator: Authenticator) -> Identity | None:
    return authenticator.find_session_identity(_get_session_key(request))


def start_session(request: web.Request, session_key: str, next_url: str) -> web.Response:
    """Return a redirect to `next_url` that stores `session_key` in the cookie."""
    response = create_redirect(next_url)
    # Behind a proxy that terminates TLS, only the Origin header shows that the browser uses HTTPS.
    is_secure = request.secure or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(_get_cookie_name(request), session_key, httponly=True, samesite="Strict", secure=is_secure)
    return response


def end_session(request: web.Request, authenticator: Authenticator) -> web.Response:
    """Close the session of `request`, and return a redirect that deletes the cookie."""
    authenticator.close_session(_get_session_key(request))
    response = create_redirect("/")
    response.del_cookie(_get_cookie_name(request))
    return response


def create_redirect(url: str) -> web.Response:
    """Return a redirect to `url` if it is a path on this server, otherwise to the overview."""
    return web.Response(status=303, headers={"Location": url if _LOCAL_URL.fullmatch(url) else "/"})


def require_same_origin(request: web.Request) -> None:
    """Raise HTTPForbidden for a form from another site, which would act with the browser's cookie or certificate.

    A client that is not a browser sends neither Sec-Fetch-Site nor Origin, and is accepted.
    """
    fetch_site = request.headers.get("Sec-Fetch-Site")
    if fetch_site:
        is_same_origin = fetch_site in ("same-origin", "none")
    else:
        origin = request.headers.get("Origin")
        is_same_origin = origin is None or origin.partition("://")[2] == request.host
    if not is_same_origin:
        raise web.HTTPForbidden(text="the form was sent from another site")


def is_unencrypted_remote(request: web.Request) -> bool:
    """Return whether a token would cross a network in clear text on the connection of `request`."""
    return not request.secure and not ipaddress.ip_address(request.remote or "::").is_loopback


def _get_session_key(request: web.Request) -> str:
    return request.cookies.get(_get_cookie_name(request), "")


def _get_cookie_name(request: web.Request) -> str:
    # Browsers share cookies among the ports of a host, and a host may run several servers.
    port = request.get_extra_info("sockname", ("", 0))[1]
    return f"glueman-{port}"
