"""Requests and helpers that the server's tests share, and a server that runs in the test's own process."""

import asyncio
import signal
import threading
from contextlib import contextmanager

from glueman.config import Address, load_config
from glueman.serve.http import HttpListener
from glueman.serve.service import Service
from glueman.serve.sockets import open_listening_socket
from tests.support.sites import Server
from tests.support.system import wait_until

TOKEN = "test-reader-token"
TOKEN_HEADERS = {"Authorization": f"Bearer {TOKEN}"}
BES_REQUEST = (
    '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
    '<GetFactoryAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory"/></Body></Envelope>'
)


def fetch_ini(server):
    return server.get("/glue2?format=ini").text


def wait_for_text(server, path, expected_text):
    """Request `path` until its body contains `expected_text`, and return that body."""

    def fetch_matching_body():
        body = server.get(path).text
        return body if expected_text in body else None

    return wait_until(fetch_matching_body)


def reload_server(server, expected_log_text="reloaded"):
    """Send SIGHUP, and wait until the log has one more occurrence of `expected_log_text`."""
    initial_count = server.log.count(expected_log_text)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.log.count(expected_log_text) > initial_count)


class InProcessServer(Server):
    """A client for a server whose `service` the test can inspect. It has no `process` and no `log`."""

    def __init__(self, service, loop, port, tls):
        self.service = service
        self.port = port
        self.tls = tls
        self._loop = loop

    def run_coroutine(self, coroutine):
        """Run `coroutine` in the server's event loop, and return its result."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)


@contextmanager
def serve_in_process(site, tls=None):
    """Serve `site` over HTTP from a thread. `tls` is the client's SSL context, if TLS is enabled."""
    service = Service(load_config(site.config))
    http_listener = HttpListener(service)
    loop = asyncio.new_event_loop()
    loop_thread = threading.Thread(target=loop.run_forever, daemon=True)
    with open_listening_socket(Address("127.0.0.1", 0)) as listener:
        server = InProcessServer(service, loop, listener.getsockname()[1], tls)
        loop_thread.start()
        service.scheduler.start()
        service.builder.start()
        try:
            server.run_coroutine(http_listener.listen(listener))
            wait_until(lambda: server.get("/healthz").status == 200)
            yield server
        finally:
            server.run_coroutine(http_listener.close())
            service.scheduler.stop()
            service.builder.request_stop()
            service.executors.close()
            service.xpath.close()
            loop.call_soon_threadsafe(loop.stop)
            loop_thread.join()
            loop.close()
