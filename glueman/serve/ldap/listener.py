"""The sockets of the LDAP server: message framing, time slicing, backpressure and timeouts."""

import asyncio
import logging
import socket
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast, override

from glueman.ldap import ber
from glueman.ldap.messages import ResultCode, ResultError, decode_request, encode_disconnection_notice
from glueman.ldap.protocol import ABANDON, UNBIND
from glueman.model.limits import MAX_REQUEST_BYTES
from glueman.runtime.executor import Client, OverloadedError
from glueman.serve.ldap.directory_manager import DirectoryManager
from glueman.serve.ldap.session import Operation, Session
from glueman.serve.service import Service
from glueman.serve.sockets import BACKLOG, get_local_address, set_send_timeout

log = logging.getLogger("glueman")
_TIME_SLICE_SECONDS = 0.002
_IDLE_THRESHOLD_SECONDS = 0.05
"""The server is idle after this long without a request."""
_ENCODER_POLL_SECONDS = 0.25
_MAX_OPEN_OPERATIONS = 32


class LdapListener:
    """Accepts LDAP connections, and owns the state that they share."""

    def __init__(self, service: Service) -> None:
        self.url = ""
        """Empty unless the server is listening."""
        self.directory_manager = DirectoryManager(service)
        self.executor = service.executors.ldap
        self.connections: set[_Connection] = set()
        self.last_request_time = 0.0
        self._service = service
        self._server: asyncio.AbstractServer | None = None
        self._encoder_task: asyncio.Task[None] | None = None
        service.builder.subscribe(self.directory_manager.apply_update, before_serving=True)

    async def listen(self, listening_socket: socket.socket | None) -> None:
        """Accept connections on `listening_socket`, or stop if it is None. Called again after each reload."""
        old_server = self._server
        config = self._service.config.ldap
        if self._service.builder.snapshot is not None:
            await asyncio.to_thread(self.directory_manager.apply_update)
        if not listening_socket or not config:
            self.close()
            return

        set_send_timeout(listening_socket, config.client_timeout)
        create_connection = partial(_Connection, self, config.client_timeout)
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(create_connection, sock=listening_socket.dup(), backlog=BACKLOG)
        if old_server:
            old_server.close()
        if not self._encoder_task:
            self._encoder_task = asyncio.create_task(self._encode_while_idle())
        self.url = f"ldap://{get_local_address(listening_socket)}"
        log.info("listening on %s", self.url)

    def close(self) -> None:
        """Stop listening, and abort all connections."""
        if self._server:
            self._server.close()
        if self._encoder_task:
            self._encoder_task.cancel()
        self._server = None
        self._encoder_task = None
        self.url = ""
        for connection in list(self.connections):
            connection.abort()

    async def _encode_while_idle(self) -> None:
        """Encode new entries in advance, so that the first search for an entry is as fast as later ones."""
        while True:
            if self.executor.pending_count or time.monotonic() - self.last_request_time <= _IDLE_THRESHOLD_SECONDS:
                await asyncio.sleep(_IDLE_THRESHOLD_SECONDS)
            elif self.directory_manager.encode_batch():
                await asyncio.sleep(0)
            else:
                await asyncio.sleep(_ENCODER_POLL_SECONDS)


class _Connection(asyncio.Protocol):
    """Reads the requests of one client, and advances their operations in round-robin order."""

    def __init__(self, listener: LdapListener, idle_timeout_seconds: float) -> None:
        self._listener = listener
        self._idle_timeout_seconds = idle_timeout_seconds
        self._session = Session(listener.directory_manager.get_directory)
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._operations: dict[int, Operation] = {}
        """The open operations, by message ID."""
        self._run_queue: deque[tuple[int, Operation, Callable[[], Any]]] = deque()
        """The operations that can proceed: the message ID, the generator, and the call that resumes it."""
        self._is_writing_paused = False
        self._is_reading_paused = False
        self._is_slice_scheduled = False
        self._has_received_eof = False
        self._last_activity_time = time.monotonic()
        """Only complete requests and accepted output count, so a trickle of bytes cannot hold the connection open."""

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer_address = transport.get_extra_info("peername")
        self._client = Client(peer_address and peer_address[0], transport.is_closing)
        self._listener.connections.add(self)
        self._idle_timer = self._loop.call_later(self._idle_timeout_seconds, self._check_idle_timeout)

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        self._listener.connections.discard(self)
        self._idle_timer.cancel()
        self._operations.clear()
        self._run_queue.clear()

    @override
    def data_received(self, data: bytes) -> None:
        self._buffer += data
        self._run_time_slice()

    @override
    def eof_received(self) -> bool:
        """Keep a half-closed connection open until its operations have finished."""
        self._has_received_eof = True
        return bool(self._operations)

    @override
    def pause_writing(self) -> None:
        self._is_writing_paused = True

    @override
    def resume_writing(self) -> None:
        self._is_writing_paused = False
        self._last_activity_time = time.monotonic()
        self._schedule_time_slice()

    def abort(self) -> None:
        self._transport.abort()

    def _check_idle_timeout(self) -> None:
        remaining_seconds = self._last_activity_time + self._idle_timeout_seconds - time.monotonic()
        is_waiting_for_client = self._is_writing_paused or not self._operations
        if remaining_seconds <= 0 and is_waiting_for_client:
            self.abort()
        self._idle_timer = self._loop.call_later(max(remaining_seconds, 1), self._check_idle_timeout)

    def _schedule_time_slice(self) -> None:
        if not self._is_slice_scheduled:
            self._is_slice_scheduled = True
            self._loop.call_soon(self._run_scheduled_time_slice)

    def _run_scheduled_time_slice(self) -> None:
        self._is_slice_scheduled = False
        self._run_time_slice()

    def _run_time_slice(self) -> None:
        """Read requests and advance operations, until none can proceed or `_TIME_SLICE_SECONDS` have passed."""
        start_time = self._listener.last_request_time = time.monotonic()
        try:
            while not self._transport.is_closing():
                has_read_request = False
                if self._buffer and len(self._operations) < _MAX_OPEN_OPERATIONS:
                    has_read_request = self._read_request(start_time)
                if self._run_queue and not self._is_writing_paused:
                    self._advance_operation(*self._run_queue.popleft())
                elif not has_read_request:
                    break
                if time.monotonic() - start_time > _TIME_SLICE_SECONDS:
                    self._schedule_time_slice()
                    break
        except ber.DecodeError as error:
            self._transport.write(encode_disconnection_notice(str(error)))
            self._transport.close()
        except Exception:
            log.exception("internal error in an LDAP request; the connection is closed")
            self.abort()

        if self._has_received_eof and not self._operations and not self._is_slice_scheduled:
            self._transport.close()
        has_backlog = len(self._operations) >= _MAX_OPEN_OPERATIONS or (self._is_slice_scheduled and bool(self._buffer))
        if has_backlog != self._is_reading_paused and not self._transport.is_closing():
            self._is_reading_paused = has_backlog
            if has_backlog:
                self._transport.pause_reading()
            else:
                self._transport.resume_reading()

    def _read_request(self, now: float) -> bool:
        """Take the first request from the buffer and dispatch it. Return False if the request is incomplete."""
        buffer = self._buffer
        if buffer[0] != ber.SEQUENCE:
            raise ber.DecodeError("the data is not LDAP; expected a BER SEQUENCE")
        size = ber.get_element_size(buffer)
        if size is None:
            return False
        if size > MAX_REQUEST_BYTES:
            raise ber.DecodeError("the request is too large; expected 16 MB at most")
        if size > len(buffer):
            return False

        request = decode_request(bytes(buffer[:size]))
        del buffer[:size]
        self._last_activity_time = now
        if request.tag == UNBIND:
            self._transport.close()
        elif request.tag == ABANDON:
            self._operations.pop(ber.decode_integer(request.content), None)
        elif request.message_id in self._operations:
            raise ber.DecodeError(f"message ID {request.message_id} is already in use")
        else:
            operation = self._session.handle_request(request)
            self._operations[request.message_id] = operation
            self._run_queue.append((request.message_id, operation, operation.__next__))
        return True

    def _advance_operation(self, message_id: int, operation: Operation, resume: Callable[[], Any]) -> None:
        """Run one step of `operation` by calling `resume`, unless the client has abandoned it."""
        if self._operations.get(message_id) is not operation:
            return
        try:
            step = resume()
        except StopIteration as stop:
            del self._operations[message_id]
            self._transport.write(stop.value)
            return
        if isinstance(step, bytes):
            self._transport.write(step)
            self._last_activity_time = time.monotonic()
            self._run_queue.append((message_id, operation, operation.__next__))
            return
        try:
            future = self._listener.executor.submit(self._client, step)
        except OverloadedError as error:
            busy_error = ResultError(ResultCode.BUSY, str(error))
            self._run_queue.append((message_id, operation, partial(operation.throw, busy_error)))
        else:
            future.add_done_callback(partial(self._on_task_done, message_id, operation))

    def _on_task_done(self, message_id: int, operation: Operation, future: asyncio.Future[Any]) -> None:
        if future.cancelled():
            return
        error = future.exception()
        resume = partial(operation.throw, error) if error else partial(operation.send, future.result())
        self._run_queue.append((message_id, operation, resume))
        self._schedule_time_slice()
