"""An HTTP client with a timeout, a size limit, and the redirect policy of redirects.py."""

import asyncio
import threading
import zlib
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import partial
from http.client import responses
from typing import NamedTuple, override

import aiohttp
from aiohappyeyeballs import SocketFactoryType
from aiohttp.connector import Connection
from yarl import URL

from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.model.urls import find_url_syntax_error, is_loopback, redact_secrets
from glueman.runtime.errors import create_size_error, create_timeout_error
from glueman.runtime.futures import wait_for_result
from glueman.runtime.redirects import (
    REDIRECT_STATUSES,
    Request,
    TlsOption,
    build_redirected_request,
    create_redirect_socket,
)
from glueman.runtime.retry import RetryLaterError, parse_retry_after
from glueman.runtime.tls import get_client_context

_DEFAULT_HEADERS = frozendict(
    {"Accept": "text/plain, application/xml;q=0.9, text/xml;q=0.9, */*;q=0.5", "Accept-Encoding": "gzip"}
)
_COMPLETE_STATUSES = (200, 203)
"""203 is a complete document that has passed through a proxy."""
_MAX_REDIRECTS = 5
_GZIP_WBITS = 16 + zlib.MAX_WBITS
_DOCUMENT_ENDINGS = (b"\n", b">", b"}")
"""The last byte of a complete text, XML or JSON document."""


class ClientOptions(NamedTuple):
    """The credentials and the limits of a request."""

    token: str | None = None
    tls: TlsOption = True
    timeout_seconds: float = 120
    """In seconds, for the request including its redirects and its body. 0 disables the timeout."""
    max_bytes: int = MAX_SOURCE_BYTES
    """The limit for the response body, after decompression."""
    is_local: bool = False
    """Whether the server is known to run on this machine, even if its address is not a loopback address."""


class Response(NamedTuple):
    status: int
    """200 for any of `_COMPLETE_STATUSES`."""
    headers: Mapping[str, str]
    body: bytes
    redirect_origin: URL | None = None
    """The server that responded, if a redirect has led away from the requested one."""

    def to_error(self, url: str) -> SourceError:
        """Return the error for an unexpected status from `url`. It quotes the body, unless that is empty or HTML."""
        words = self.body[:1000].decode(errors="replace").split()
        is_html = "html" in self.headers.get("Content-Type", "").lower()
        # Findings are public, and the target of a redirect may be on a private network.
        if words and not is_html and not self.redirect_origin:
            description = f"{self.status}: {quote_excerpt(' '.join(words), 300)}"
        else:
            description = f"{self.status} {responses.get(self.status, '')}".rstrip()
        if self.redirect_origin:
            message = (
                f"the server redirects to {quote_excerpt(self.redirect_origin, 200)}, which answered {description}"
            )
        else:
            message = f"the server answered {description}"
        delay_seconds = parse_retry_after(self.headers)
        if delay_seconds:
            return RetryLaterError(redact_secrets(url), message, delay_seconds)
        return SourceError("source-failed", redact_secrets(url), message)


class _PeerResponse(aiohttp.ClientResponse):
    """Records the IP address of the server. aiohttp releases the connection of an empty response immediately."""

    peer_address: str | None = None

    @override
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        peer_name = connection.transport.get_extra_info("peername") if connection.transport else None
        if peer_name:
            self.peer_address = peer_name[0]
        return await super().start(connection)


def check_url(url: str) -> None:
    """Raise SourceError if `url` is malformed."""
    message = find_url_syntax_error(url)
    if message:
        raise SourceError("source-failed", redact_secrets(url), message)


def create_session(socket_factory: SocketFactoryType | None = None) -> aiohttp.ClientSession:
    """Create a session that keeps no cookies and no connections, so that no state passes between servers."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True, socket_factory=socket_factory),
        response_class=_PeerResponse,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        # aiohttp accepts a truncated gzip stream as complete.
        auto_decompress=False,
    )


def run_in_session[T](function: Callable[[aiohttp.ClientSession], Awaitable[T]]) -> T:
    """Await `function` with a new session, and block until it returns."""
    future = Future[T]()

    async def call_with_session() -> T:
        async with create_session() as session:
            return await function(session)

    def run_event_loop() -> None:
        try:
            future.set_result(asyncio.run(call_with_session()))
        except BaseException as error:
            future.set_exception(error)

    # A caller of the Python interface may already be running an event loop in this thread. The new thread is a daemon,
    # because the interpreter would wait for a pool's thread at exit, even after Ctrl-C.
    threading.Thread(target=run_event_loop, daemon=True).start()
    return wait_for_result(future)


def send_request_sync(
    client: ClientOptions,
    method: str,
    url: str,
    parameters: list[tuple[str, str]] | None = None,
    body: bytes | None = None,
) -> Response:
    """Send a request with the query `parameters`, and block. Raise SourceError if there is no complete response."""
    check_url(url)
    return run_in_session(lambda session: send_request(session, client, method, url, parameters=parameters, body=body))


async def send_request(
    session: aiohttp.ClientSession,
    client: ClientOptions,
    method: str,
    url: str,
    headers: Mapping[str, str] | None = None,
    *,
    parameters: list[tuple[str, str]] | None = None,
    body: bytes | None = None,
) -> Response:
    """Send a request with the query `parameters`, and follow its redirects.

    Raise SourceError if there is no complete response. A response with an error status is returned like any other.
    """
    source = redact_secrets(url)
    try:
        async with asyncio.timeout(client.timeout_seconds or None):
            target = URL(url).extend_query(parameters)
            has_credential = client.token or target.user or target.password
            if has_credential and not is_secure_transport(client, target):
                raise SourceError("source-failed", source, "the credential would be sent in clear text; use https")
            request = Request(method, target, body, client.token, client.tls)
            return await _follow_redirects(session, request, headers or {}, source, client.max_bytes)
    except TimeoutError:
        raise create_timeout_error(source, client.timeout_seconds) from None
    except (aiohttp.ClientError, ValueError, zlib.error) as error:
        raise SourceError("source-failed", source, f"cannot fetch the URL: {redact_secrets(str(error))}") from None


def is_secure_transport(client: ClientOptions, url: URL) -> bool:
    return url.scheme == "https" or client.is_local or is_loopback(url.host or "")


async def _follow_redirects(
    session: aiohttp.ClientSession, request: Request, headers: Mapping[str, str], source: str, max_bytes: int
) -> Response:
    async with AsyncExitStack() as redirect_sessions:
        for _ in range(_MAX_REDIRECTS + 1):
            async with await _start_request(session, request, headers) as response:
                if response.status not in REDIRECT_STATUSES or "Location" not in response.headers:
                    status = 200 if response.status in _COMPLETE_STATUSES else response.status
                    body = await _read_body(response, source, max_bytes)
                    redirect_origin = request.url.origin() if request.has_left_server else None
                    return Response(status, response.headers, body, redirect_origin)
            assert isinstance(response, _PeerResponse)
            request = build_redirected_request(request, response.status, response.headers["Location"])
            socket_factory = partial(create_redirect_socket, response.peer_address)
            session = await redirect_sessions.enter_async_context(create_session(socket_factory))
    raise ValueError(f"the server redirects more than {_MAX_REDIRECTS} times")


async def _start_request(
    session: aiohttp.ClientSession, request: Request, headers: Mapping[str, str]
) -> aiohttp.ClientResponse:
    """Send `request`, and return the response as soon as its headers have arrived."""
    all_headers = {**_DEFAULT_HEADERS, **headers}
    if request.token:
        all_headers["Authorization"] = f"Bearer {request.token}"
    tls = get_client_context(None) if request.tls is True and request.url.scheme == "https" else request.tls
    return await session.request(
        request.method, request.url, headers=all_headers, data=request.body, ssl=tls, allow_redirects=False
    )


async def _read_body(response: aiohttp.ClientResponse, source: str, max_bytes: int) -> bytes:
    """Return the decoded body. Raise SourceError if it exceeds `max_bytes`, and ValueError if it is invalid."""
    if response.status == 304:
        return b""
    encoding = response.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise ValueError(f"unsupported Content-Encoding {quote_excerpt(encoding)}; expected gzip")
    if (response.content_length or 0) > max_bytes:
        raise create_size_error(source, max_bytes)
    if encoding == "identity":
        return await _read_plain_body(response, source, max_bytes)
    return await _read_gzip_body(response, source, max_bytes)


async def _read_plain_body(response: aiohttp.ClientResponse, source: str, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > max_bytes:
            raise create_size_error(source, max_bytes)
    # aiohttp detects truncation only with a Content-Length or chunks. Otherwise the last byte is the only evidence.
    is_chunked = "chunked" in response.headers.get("Transfer-Encoding", "").lower()
    is_framed = is_chunked or response.content_length is not None
    if response.status in _COMPLETE_STATUSES and not is_framed and not body.endswith(_DOCUMENT_ENDINGS):
        raise _create_truncation_error(len(body))
    return bytes(body)


async def _read_gzip_body(response: aiohttp.ClientResponse, source: str, max_bytes: int) -> bytes:
    body = bytearray()
    decompressor = zlib.decompressobj(_GZIP_WBITS)
    async for chunk in response.content.iter_any():
        while chunk:
            # A gzip stream may have several members, and each needs a new decompressor.
            if decompressor.eof:
                decompressor = zlib.decompressobj(_GZIP_WBITS)
            body += decompressor.decompress(chunk, max_bytes + 1 - len(body))
            if len(body) > max_bytes:
                raise create_size_error(source, max_bytes)
            chunk = decompressor.unused_data
    if not decompressor.eof:
        raise _create_truncation_error(len(body))
    return bytes(body)


def _create_truncation_error(byte_count: int) -> ValueError:
    return ValueError(f"the response body is truncated after {byte_count} bytes")
