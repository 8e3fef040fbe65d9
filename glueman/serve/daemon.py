"""The server's life cycle: start the providers and the listeners, reload on SIGHUP, and stop on SIGTERM or SIGINT."""

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

import uvloop

from glueman.config import Address, Config
from glueman.model.errors import GluemanError, escape_unprintable
from glueman.publish.manager import create_publishers
from glueman.serve.authentication import Authenticator
from glueman.serve.gc_monitor import GcMonitor
from glueman.serve.http import HttpListener
from glueman.serve.interpreter import configure_interpreter, freeze_and_enable_gc
from glueman.serve.ldap.listener import LdapListener
from glueman.serve.server_info import ServerInfoFile
from glueman.serve.service import Service
from glueman.serve.sockets import open_listening_socket, raise_open_file_limit

log = logging.getLogger("glueman")
_MAX_GC_DELAY_SECONDS = 30
"""The garbage collector is enabled after this time even if there is no snapshot yet."""
_MAINTENANCE_INTERVAL_SECONDS = 1
_EXAMPLE_PATHS = ("glue2", "glue2?format=ldif", "glue2?class=ComputingShare&format=table", "status", "metrics")


def run_server(read_config: Callable[[], Config]) -> None:
    """Serve until SIGTERM or SIGINT. `read_config` is called at the start and on each SIGHUP."""
    configure_interpreter()
    raise_open_file_limit()
    uvloop.run(_serve_until_stopped(read_config))


async def _serve_until_stopped(read_config: Callable[[], Config]) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    for signal_number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(signal_number, signals.put_nowait, signal_number)
    daemon = _Daemon(read_config())
    await daemon.start()
    maintenance_task = asyncio.create_task(daemon.run_maintenance())
    try:
        while await signals.get() == signal.SIGHUP:
            try:
                await daemon.reload(await asyncio.to_thread(read_config))
            except GluemanError as error:
                reason = escape_unprintable(str(error))
                log.error("the old configuration stays, because the new one is invalid: %s", reason)
            except Exception:
                log.exception("internal error during a reload; the server keeps running")
    finally:
        log.info("stopping")
        maintenance_task.cancel()
        await daemon.stop()


class _Binding(NamedTuple):
    protocol: str
    address: Address


class _Daemon:
    """Its blocking calls use `asyncio.to_thread` and not the service's executors, so no client can delay them."""

    def __init__(self, config: Config) -> None:
        self._service = Service(config)
        self._sockets: dict[_Binding, socket.socket] = {}
        self._server_info: ServerInfoFile | None = None
        self._http = HttpListener(self._service)
        self._ldap = LdapListener(self._service)
        self._service.builder.subscribe(lambda _update: freeze_and_enable_gc(), before_serving=True)

    async def start(self) -> None:
        publishers = create_publishers(self._service.config)
        self._sockets = self._open_sockets(self._service.config)
        self._service.scheduler.start()
        self._service.builder.start()
        asyncio.get_running_loop().call_later(_MAX_GC_DELAY_SECONDS, freeze_and_enable_gc)
        self._service.publishers.configure(publishers)
        await self._start_listeners()
        self._print_examples()

    async def reload(self, config: Config) -> None:
        """Switch to `config`. Every step that can fail comes first, so an invalid configuration changes nothing."""
        authenticator = Authenticator(config.http)
        publishers = await asyncio.to_thread(create_publishers, config)
        old_sockets = set(self._sockets.values())
        with self._service.scheduler.prepare_reload(config) as switch_providers:
            self._sockets = self._open_sockets(config)
            self._service.publishers.stop_obsolete_workers(publishers)
            await asyncio.to_thread(switch_providers)
        self._service.publishers.configure(publishers)
        self._service.authenticator = authenticator
        try:
            await self._start_listeners()
        finally:
            for unused_socket in old_sockets - set(self._sockets.values()):
                unused_socket.close()
        log.info("reloaded %s", config.path)

    async def run_maintenance(self) -> None:
        """Monitor memory and keep server.json in place, until the task is cancelled."""
        gc_monitor = GcMonitor()
        while self._server_info:
            gc_monitor.sample()
            await asyncio.to_thread(self._server_info.renew)
            await asyncio.sleep(_MAINTENANCE_INTERVAL_SECONDS)

    async def stop(self) -> None:
        if self._server_info:
            self._server_info.remove()
        self._ldap.close()
        await asyncio.gather(
            asyncio.to_thread(self._stop_sources),
            asyncio.to_thread(self._service.publishers.stop),
            self._http.close(),
        )
        # Open requests use the executors until `close` above returns.
        self._service.executors.close()
        self._service.xpath.close()

    def _stop_sources(self) -> None:
        self._service.scheduler.stop()
        self._service.builder.request_stop()

    def _open_sockets(self, config: Config) -> dict[_Binding, socket.socket]:
        """Return a socket for each protocol in `config`. Open sockets are reused, so that no connection is refused."""
        bindings = [_Binding("http", config.http.listen)]
        if config.ldap:
            bindings.append(_Binding("ldap", config.ldap.listen))
        sockets = {binding: self._sockets[binding] for binding in bindings if binding in self._sockets}
        replaced_sockets = set(self._sockets.values()) - set(sockets.values())
        with ExitStack() as close_on_error:
            for binding in bindings:
                if binding in sockets:
                    continue
                listener = open_listening_socket(binding.address, replaced_sockets)
                sockets[binding] = listener
                if listener in replaced_sockets:
                    replaced_sockets.remove(listener)
                else:
                    close_on_error.enter_context(listener)
            close_on_error.pop_all()
        return sockets

    async def _start_listeners(self) -> None:
        config = self._service.config
        await self._http.listen(self._sockets[_Binding("http", config.http.listen)])
        await self._ldap.listen(self._sockets[_Binding("ldap", config.ldap.listen)] if config.ldap else None)
        self._replace_server_info()
        log.info("listening on %s", self._http.url)

    def _replace_server_info(self) -> None:
        authenticator = self._service.authenticator
        old_server_info = self._server_info
        self._server_info = ServerInfoFile(
            self._service.config, self._http.url, authenticator.operator_token, authenticator.fingerprint
        )
        self._server_info.write()
        if old_server_info:
            old_server_info.remove()

    def _print_examples(self) -> None:
        commands = [f"curl '{self._http.url}/{path}'" for path in _EXAMPLE_PATHS]
        commands.append(f"wbemcli ei {self._http.url}/root/glue2:GLUE2_Service")
        if self._ldap.url:
            commands.append(f"ldapsearch -x -LLL -H {self._ldap.url} -b o=glue")
        # Standard output may be a log file on a full disk, which must not prevent serving.
        with suppress(OSError):
            os.write(sys.stdout.fileno(), "\n  ".join(["Try:", *commands]).encode() + b"\n")
