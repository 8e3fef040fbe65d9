"""Reads request bodies and sends responses, under limits that keep one client from delaying the others."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from aiohttp import web

from glueman.model.errors import GluemanError, QueryTimeoutError, escape_unprintable
from glueman.model.limits import MAX_REQUEST_BYTES
from glueman.serve.executors import EXECUTORS, get_client, run_in_executor
from glueman.serve.negotiation import accepts_gzip, get_list_header

CLIENT_TIMEOUT_SECONDS = web.AppKey("client_timeout_seconds", float)
"""How long a client may take to send a request body, or to read a chunk of a response."""
MIN_COMPRESSION_BYTES = 1024
_STREAM_CHUNK_CHARACTERS = 2**16
_GZIP_WBITS = zlib.MAX_WBITS + 16
_GZIP_OR_ZLIB_WBITS = zlib.MAX_WBITS + 32


async def read_body(request: web.Request) -> bytes:
    """Return the decompressed body of `request`. Raise an HTTPError if it is too large, too slow or malformed."""
    encoding = get_list_header(request, "Content-Encoding").lower()
    if encoding in ("", "identity"):
        return await _read_raw_body(request)
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise web.HTTPUnsupportedMediaType(
            text="unsupported Content-Encoding; expected identity or gzip\n", headers={"Accept-Encoding": "gzip"}
        )
    compressed_body = await _read_raw_body(request)
    decompress = partial(_decompress_body, compressed_body)
    return await run_in_executor(request.app[EXECUTORS].general, request, decompress, len(compressed_body))


async def _read_raw_body(request: web.Request) -> bytes:
    content_length = request.content_length or 0
    if content_length > MAX_REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, content_length)
    try:
        # A body that has already arrived needs no timer.
        if request.content.is_eof():
            return await request.read()
        async with asyncio.timeout(request.app[CLIENT_TIMEOUT_SECONDS]):
            return await request.read()
    except TimeoutError:
        raise web.HTTPRequestTimeout(text="timed out while reading the request body\n") from None
    except web.RequestPayloadError, ConnectionError:
        raise web.HTTPBadRequest(text="the request body is truncated or incorrectly encoded\n") from None


def _decompress_body(compressed_body: bytes) -> bytes:
    decompressor = zlib.decompressobj(wbits=_GZIP_OR_ZLIB_WBITS)
    with suppress(zlib.error):
        body = decompressor.decompress(compressed_body, MAX_REQUEST_BYTES + 1)
        if len(body) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, len(body))
        if decompressor.eof and not decompressor.unused_data:
            return body
    raise web.HTTPBadRequest(text="the request body is not a single complete gzip or zlib stream\n")


def get_error_status(error: GluemanError) -> int:
    return 422 if isinstance(error, QueryTimeoutError) else 400


def create_error_response(error: GluemanError) -> web.Response:
    return web.Response(status=get_error_status(error), text=f"{escape_unprintable(str(error))}\n")


def create_text_response(
    request: web.Request, text: str, headers: Mapping[str, str], status: int = 200
) -> web.Response:
    """Return a response with `text`, which must be small enough to compress inline. `headers` include Content-Type."""
    body = text.encode()
    if len(body) >= MIN_COMPRESSION_BYTES and accepts_gzip(request):
        body = zlib.compress(body, zlib.Z_BEST_SPEED, wbits=_GZIP_WBITS)
        headers = {**headers, "Content-Encoding": "gzip"}
    return web.Response(body=body, status=status, headers=headers)


async def send_chunks(
    request: web.Request, text_chunks: Iterable[str], headers: Mapping[str, str]
) -> web.StreamResponse:
    """Stream a response of any size. `text_chunks` is consumed in an executor, no faster than the client reads."""
    chunks = encode_chunks(text_chunks, _STREAM_CHUNK_CHARACTERS)
    if accepts_gzip(request):
        chunks = compress_chunks(chunks)
        headers = {**headers, "Content-Encoding": "gzip"}
    executor = request.app[EXECUTORS].general
    return await stream_response(request, headers, executor.iterate(get_client(request), chunks))


async def stream_response(
    request: web.Request, headers: Mapping[str, str], chunks: AsyncIterator[bytes]
) -> web.StreamResponse:
    """Send `headers` and `chunks`. Abort the connection if the client disconnects or stops reading."""
    response = web.StreamResponse(headers=headers)
    try:
        await response.prepare(request)
        if request.method != "HEAD":
            async for chunk in chunks:
                async with asyncio.timeout(request.app[CLIENT_TIMEOUT_SECONDS]):
                    await response.write(chunk)
                # `write` never suspends for a fast client, which would block the event loop for the whole response.
                await asyncio.sleep(0)
    except ConnectionError, TimeoutError:
        if request.transport:
            request.transport.abort()
    return response


def encode_chunks(text_chunks: Iterable[str], min_characters: int) -> Iterator[bytes]:
    """Join `text_chunks` into UTF-8 chunks of at least `min_characters`, except the last. None is empty."""
    batch = []
    character_count = 0
    for text in text_chunks:
        batch.append(text)
        character_count += len(text)
        if character_count >= min_characters:
            yield "".join(batch).encode()
            batch = []
            character_count = 0
    if character_count:
        yield "".join(batch).encode()


def compress_chunks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Compress `chunks` into one gzip stream. No chunk is empty, since that would end `BoundedExecutor.iterate`."""
    compressor = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_GZIP_WBITS)
    for chunk in chunks:
        compressed_chunk = compressor.compress(chunk)
        if compressed_chunk:
            yield compressed_chunk
    yield compressor.flush()
