"""Evaluates XPath in a child process, since killing the process is the only way to interrupt libxml2."""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aiohttp import web

from glueman.model.errors import GluemanError, QueryTimeoutError
from glueman.runtime.errors import StoppedError
from glueman.runtime.executor import BoundedExecutor, Client
from glueman.serve.documents import Document, build_document
from glueman.serve.executors import run_in_executor

_IDLE_TIMEOUT_SECONDS = 60
"""The process holds a large parsed tree, so it is stopped when it has been idle for this long."""


class XPathResult(NamedTuple):
    document: Document
    content_type: str


class XPathEvaluator:
    """Starts the child process on demand, and reuses it for as long as queries are about the same document."""

    def __init__(self, executor: BoundedExecutor) -> None:
        """`executor` must have one thread, because the process answers one query at a time."""
        self._executor = executor
        self._process: subprocess.Popen[bytes] | None = None
        self._start_lock = threading.Lock()
        self._is_closed = False
        self._loaded_etag = ""
        """The ETag of the document that the process holds."""
        self._idle_timer: asyncio.TimerHandle | None = None

    async def evaluate(
        self, request: web.Request, source: Document, expression: str, timeout_seconds: float
    ) -> XPathResult:
        """Evaluate `expression` on the XML in `source`. Raise GluemanError if it is invalid or times out."""
        try:
            query = partial(self._run_query, source, expression, timeout_seconds)
            return await run_in_executor(self._executor, request, query)
        finally:
            if self._idle_timer:
                self._idle_timer.cancel()
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_TIMEOUT_SECONDS, self._stop_if_idle)

    def close(self) -> None:
        """Kill the process and start no other, so that a running query cannot delay the server's exit."""
        if self._idle_timer:
            self._idle_timer.cancel()
        with self._start_lock:
            self._is_closed = True
            process = self._process
        if process:
            process.kill()

    def _run_query(self, source: Document, expression: str, timeout_seconds: float) -> XPathResult:
        try:
            process = self._get_or_start_process(source)
            assert process.stdin and process.stdout
            query = {"expression": expression, "timeout_seconds": timeout_seconds}
            process.stdin.write(json.dumps(query).encode() + b"\n")
            process.stdin.flush()
            header_line = process.stdout.readline()
            if not header_line:
                # The process ends itself at the timeout.
                raise QueryTimeoutError
            header = json.loads(header_line)
            body = process.stdout.read(header["size"])
            if len(body) < header["size"]:
                raise EOFError(f"the XPath process sent {len(body)} of {header['size']} bytes")
        except BaseException:
            self._stop_process()
            raise
        if "error" in header:
            raise GluemanError(f"xpath: {header['error']}")
        return XPathResult(build_document([body.decode()]), f"{header['media_type']}; charset=utf-8")

    def _get_or_start_process(self, source: Document) -> subprocess.Popen[bytes]:
        if self._process and self._process.poll() is None and self._loaded_etag == source.etag:
            return self._process
        self._stop_process()
        command = [sys.executable, "-P", "-m", "glueman.serve.xpath_process", str(source.size_bytes)]
        with self._start_lock:
            if self._is_closed:
                raise StoppedError
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._process = process
        self._loaded_etag = source.etag
        assert process.stdin
        process.stdin.writelines(source.chunks)
        return process

    def _stop_if_idle(self) -> None:
        if not self._executor.pending_count:
            self._executor.submit(Client(), self._stop_process)

    def _stop_process(self) -> None:
        process = self._process
        self._process = None
        if process:
            # Leaving the block closes the pipes and waits for the process.
            with suppress(BrokenPipeError), process:
                process.kill()
