"""Sends rendered documents, with ETags, conditional requests, compression and provenance."""

from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from functools import partial

from aiohttp import web

from glueman.ldap.dn import normalize_dn
from glueman.model.findings import Report
from glueman.serve.documents import Document, DocumentCache
from glueman.serve.negotiation import accepts_gzip, get_list_header
from glueman.serve.responses import MIN_COMPRESSION_BYTES, stream_response
from glueman.snapshot.provenance import PROVENANCE_HEADER, encode_provenance, format_preamble
from glueman.snapshot.snapshot import Snapshot

_VARY = f"Accept, Accept-Encoding, Authorization, {PROVENANCE_HEADER}"
_NOT_MODIFIED_HEADER_NAMES = ("ETag", "Vary", "Cache-Control")


async def send_full_document(
    request: web.Request,
    cache: DocumentCache,
    snapshot: Snapshot,
    key: Hashable,
    render: Callable[[Snapshot, Report], Iterable[str]],
    content_type: str,
) -> web.StreamResponse:
    """Like `send_cached_document`, for a `render` that writes all of `snapshot` and reports its format losses."""
    render_document = partial(cache.render_full, partial(render, snapshot))
    return await send_cached_document(request, cache, snapshot, key, render_document, content_type)


async def send_cached_document(
    request: web.Request,
    cache: DocumentCache,
    snapshot: Snapshot,
    key: Hashable,
    render: Callable[[], Document],
    content_type: str,
) -> web.StreamResponse:
    """Send the document of `snapshot` under `key`, calling `render` on a cache miss.

    The variants with provenance and with compression are cached too.
    """
    client_key = request.remote
    document = await cache.get_or_render(snapshot, key, render, client_key)
    if PROVENANCE_HEADER in request.headers:
        key = (key, PROVENANCE_HEADER)
        document = await cache.get_or_render(snapshot, key, partial(_add_provenance, snapshot, document), client_key)
    if should_compress(request, document):
        document = await cache.get_or_render(snapshot, (key, "gzip"), document.compress, client_key)
    return await send_document(request, document, content_type, snapshot.is_public)


def should_compress(request: web.Request, document: Document) -> bool:
    return document.size_bytes >= MIN_COMPRESSION_BYTES and accepts_gzip(request)


async def send_document(
    request: web.Request, document: Document, content_type: str, is_public: bool
) -> web.StreamResponse:
    """Send `document` as it is, or 304 if the client has it. Shared caches may store it only if `is_public`."""
    headers = {
        "Content-Type": content_type,
        "ETag": document.etag,
        "Vary": _VARY,
        "Cache-Control": "no-cache" if is_public else "private, no-cache",
        "X-Content-Type-Options": "nosniff",
        **document.headers,
    }
    client_etags = get_list_header(request, "If-None-Match")
    if client_etags and request.method != "POST" and (document.etag in client_etags or client_etags.strip() == "*"):
        return web.Response(status=304, headers={name: headers[name] for name in _NOT_MODIFIED_HEADER_NAMES})
    # Most documents have one chunk. Streaming it would add a timer and an iteration of the event loop to each request.
    if len(document.chunks) == 1:
        return web.Response(body=document.chunks[0], headers=headers)
    headers["Content-Length"] = str(document.size_bytes)
    return await stream_response(request, headers, _iterate_chunks(document))


def _add_provenance(snapshot: Snapshot, document: Document) -> Document:
    contents = [*snapshot, *snapshot.list_foreign_entries()]
    return document.add_prefix(format_preamble(encode_provenance(snapshot, contents, normalize_dn)))


async def _iterate_chunks(document: Document) -> AsyncIterator[bytes]:
    for chunk in document.chunks:
        yield chunk
