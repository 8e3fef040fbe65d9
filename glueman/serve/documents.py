"""Rendered documents, and the cache that renders each once per snapshot, outside the event loop."""

import asyncio
import logging
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from cachetools import LRUCache

from glueman.model.findings import Finding, Report, format_findings
from glueman.runtime.executor import BoundedExecutor, Client
from glueman.serve.executors import translate_overload
from glueman.serve.responses import compress_chunks, encode_chunks
from glueman.snapshot.snapshot import Snapshot

log = logging.getLogger("glueman")
_MAX_CACHE_BYTES = 256 * 2**20
_ENTRY_OVERHEAD_BYTES = _MAX_CACHE_BYTES // 1024
"""Added to each document's size, so that distinct queries with small results cannot create over 1,024 entries."""
_CHUNK_SIZE = 2**20


class Document(NamedTuple):
    """A complete response body, with the headers that depend on its content."""

    chunks: list[bytes]
    size_bytes: int
    etag: str
    headers: Mapping[str, str]

    def add_prefix(self, prefix: bytes) -> Document:
        """Return a copy whose body starts with `prefix`."""
        etag = f'"{sha256(prefix + self.etag.encode()).hexdigest()[:32]}"'
        return Document([prefix, *self.chunks], len(prefix) + self.size_bytes, etag, self.headers)

    def compress(self) -> Document:
        """Return a copy that is compressed with gzip."""
        chunks = list(compress_chunks(self.chunks))
        size_bytes = sum(map(len, chunks))
        if size_bytes <= _CHUNK_SIZE:
            chunks = [b"".join(chunks)]
        return Document(chunks, size_bytes, f'{self.etag[:-1]}-gzip"', {**self.headers, "Content-Encoding": "gzip"})


def build_document(text_chunks: Iterable[str], headers: Mapping[str, str] | None = None) -> Document:
    """Encode `text_chunks` as UTF-8. The ETag is a digest of `headers` and the body."""
    chunks = list(encode_chunks(text_chunks, _CHUNK_SIZE))
    digest = sha256(str(headers).encode())
    for chunk in chunks:
        digest.update(chunk)
    return Document(chunks, sum(map(len, chunks)), f'"{digest.hexdigest()[:32]}"', headers or {})


class DocumentCache:
    """An LRU cache that is limited in bytes.

    Each entry's key includes the view that it was rendered from, so a private document never answers a public request.
    """

    def __init__(self, executor: BoundedExecutor) -> None:
        self._executor = executor
        self._documents: LRUCache[Hashable, Document] = LRUCache(_MAX_CACHE_BYTES, _get_entry_size)
        self._pending: dict[Hashable, asyncio.Future[Document]] = {}
        self._latest_views: dict[bool, weakref.ref[Snapshot]] = {}
        """By `is_public`."""
        self._logged_loss_kinds: set[Hashable] = set()

    async def get_or_render(
        self, snapshot: Snapshot, key: Hashable, render: Callable[[], Document], client_key: Hashable = None
    ) -> Document:
        """Return the document of `snapshot` under `key`. On a miss, call `render` in the executor for `client_key`.

        Concurrent requests for one document share one call. Raise HTTPServiceUnavailable if the executor refuses it.
        """
        snapshot_ref = weakref.ref(snapshot)
        cache_key = (snapshot_ref, key)
        try:
            return self._documents[cache_key]
        except KeyError:
            pass
        if self._latest_views.get(snapshot.is_public, snapshot_ref) != snapshot_ref:
            self._documents.clear()
        self._latest_views[snapshot.is_public] = snapshot_ref
        with translate_overload():
            if cache_key not in self._pending:
                # Other clients may be waiting for the same document, so a disconnect does not cancel the task.
                self._pending[cache_key] = self._executor.submit(Client(client_key), render)
            try:
                document = await asyncio.shield(self._pending[cache_key])
            finally:
                self._pending.pop(cache_key, None)
        if _get_entry_size(document) <= _MAX_CACHE_BYTES:
            self._documents[cache_key] = document
        return document

    def render_full(self, render: Callable[[Report], Iterable[str]]) -> Document:
        """Build the document of a full snapshot with `render`, and log each kind of format loss that is new."""
        losses = Report()
        document = build_document(render(losses))
        new_losses = [loss for loss in losses if _get_loss_kind(loss) not in self._logged_loss_kinds]
        for line in format_findings(new_losses):
            log.warning("%s", line)
        self._logged_loss_kinds.update(map(_get_loss_kind, losses))
        return document


def _get_entry_size(document: Document) -> int:
    return document.size_bytes + _ENTRY_OVERHEAD_BYTES


def _get_loss_kind(loss: Finding) -> Hashable:
    reason = "" if loss.repeats > 1 else loss.message.rpartition(": ")[2]
    return loss.class_name, loss.attribute, reason
