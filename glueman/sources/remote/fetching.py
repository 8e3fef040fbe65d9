"""Fetches URLs over HTTP, BES or LDAP: one with `fetch_url`, or many concurrently with `Fetcher`."""

import asyncio
import socket
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, override

import aiohttp
import uvloop

from glueman.model.errors import SourceError
from glueman.model.urls import get_scheme, redact_secrets
from glueman.runtime.http import ClientOptions, check_url, create_session, run_in_session, send_request
from glueman.snapshot.provenance import PROVENANCE_HEADER
from glueman.sources.remote.request import FetchRequest
from glueman.sources.remote.urls import resolve_data_url
from glueman.sources.run import RunOutput
lazy from glueman.formats.bes.client import build_attributes_request, extract_fault
lazy from glueman.sources.remote import ldap


class FetchResult(NamedTuple):
    run: RunOutput
    duration_seconds: float


def fetch_url(url: str, client: ClientOptions | None = None) -> RunOutput:
    """Fetch `url` and wait for the response. A failure is returned in the result, not raised."""
    request = FetchRequest(url, client or ClientOptions())
    return run_in_session(lambda session: _fetch_by_scheme(session, request))


async def _fetch_by_scheme(session: aiohttp.ClientSession, request: FetchRequest) -> RunOutput:
    try:
        check_url(request.url)
        scheme = get_scheme(request.url)
        if scheme.startswith("ldap"):
            return await ldap.fetch_entries(request)
        if scheme.startswith("bes+"):
            return await _fetch_bes(session, request)
        return await _fetch_http(session, request)
    except SourceError as failure:
        return RunOutput(failure=failure)


async def _fetch_http(session: aiohttp.ClientSession, request: FetchRequest) -> RunOutput:
    url = resolve_data_url(request.url)
    headers = {PROVENANCE_HEADER: "1"}
    if "/rest/1." in url:
        headers["Accept"] = "application/xml"  # The JSON of ARC's REST interface is not GLUE JSON.
    cached_record = request.cached_record
    if cached_record and cached_record.etag:
        headers["If-None-Match"] = cached_record.etag

    response = await send_request(session, request.client, "GET", url, headers)
    if response.status == 304 and cached_record and cached_record.etag:
        return RunOutput(etag=cached_record.etag, unchanged_digest=cached_record.digest)
    if response.status != 200:
        raise response.to_error(url)
    etag = response.headers.get("ETag", "")
    return RunOutput(response.body, etag=etag if etag.isascii() and etag.isprintable() else "")


async def _fetch_bes(session: aiohttp.ClientSession, request: FetchRequest) -> RunOutput:
    url = request.url[len("bes+") :]
    soap_headers, body = build_attributes_request(redact_secrets(url))
    headers = {**soap_headers, PROVENANCE_HEADER: "1"}
    response = await send_request(session, request.client, "POST", url, headers, body=body)
    if response.status != 200:
        raise response._replace(body=extract_fault(response.body)).to_error(url)
    return RunOutput(response.body)


class _ThreadedResolverLoop(uvloop.Loop):
    """Resolves host names in threads. libuv resolves two at a time, so dead name servers would delay all sites."""

    @override
    async def getaddrinfo(self, host: Any, port: Any, *, flags: int = 0, **options: Any) -> Any:
        try:
            # A numeric address needs no thread.
            return socket.getaddrinfo(host, port, flags=flags | socket.AI_NUMERICHOST, **options)
        except socket.gaierror:
            return await asyncio.to_thread(socket.getaddrinfo, host, port, flags=flags, **options)


class Fetcher:
    """Runs the fetches of all providers on one event loop, so a site that hangs occupies a socket and no thread."""

    def __init__(self, max_connections: int) -> None:
        self._loop = _ThreadedResolverLoop()
        self._loop.set_default_executor(ThreadPoolExecutor(max_connections, "resolver"))
        self._connection_slots = asyncio.Semaphore(max_connections)
        self._session: aiohttp.ClientSession | None = None
        self._thread = threading.Thread(target=self._loop.run_forever, name="fetcher", daemon=True)
        self._thread.start()

    def submit(self, request: FetchRequest) -> Future[FetchResult]:
        """Start `request`. The wait for a connection slot counts against neither its timeout nor its duration."""
        return asyncio.run_coroutine_threadsafe(self._run_request(request), self._loop)

    async def _run_request(self, request: FetchRequest) -> FetchResult:
        if self._session is None:
            self._session = create_session()
        async with self._connection_slots:
            start_time = time.monotonic()
            run = await _fetch_by_scheme(self._session, request)
            return FetchResult(run, time.monotonic() - start_time)

    def close(self) -> None:
        """Cancel the running fetches, and stop the thread."""
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._session:
            await self._session.close()
