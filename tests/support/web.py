"""A web server on loopback whose pages a test defines, and site data to serve from it."""

import gzip
import threading
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HANG = sentinel("HANG")


def build_site_ini(name, free=1, host=None, domain=True):
    """Return INI for a domain, and a service with an endpoint, a share and a policy."""
    service = f"urn:{host or name.lower()}"
    return (f"[AdminDomain]\nID = {name}\nName = {name}\n" if domain else "") + (
        f"[ComputingService]\nID = {service}\nType = org.example\nQualityLevel = production\nAdminDomainID = {name}\n"
        f"[ComputingEndpoint]\nID = {service}/e\nURL = https://ce.example.org/\nInterfaceName = org.ogf.bes\n"
        f"QualityLevel = production\nHealthState = ok\nServingState = production\nServiceID = {service}\n"
        f"[ComputingShare]\nID = {service}/s\nServingState = production\nFreeSlots = {free}\n"
        f"ServiceID = {service}\nEndpointID = {service}/e\n"
        f"[MappingPolicy]\nID = {service}/p\nScheme = basic\nRule = vo:{name.lower()}\nShareID = {service}/s\n"
    )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        web = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        web.requests.append((self.path, self.headers, body))
        page = web.pages.get(urlsplit(self.path).path)
        with suppress(OSError):
            if page is HANG:
                web.hanging += 1
                self.connection.recv(1)
            elif callable(page):
                page(self)
            elif page is None:
                self.send_error(500)
            else:
                self._send_page(page.encode() if isinstance(page, str) else page)

    do_POST = do_GET

    def _send_page(self, page):
        etag = f'"{sha256(page).hexdigest()[:16]}"'
        is_unchanged = self.headers.get("If-None-Match") == etag
        body = b"" if is_unchanged else gzip.compress(page)
        self.server.unchanged += is_unchanged
        self.send_response(304 if is_unchanged else 200)
        for name, value in ("ETag", etag), ("Content-Encoding", "gzip"), ("Content-Length", len(body)):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebServer(ThreadingHTTPServer):
    """Each value of `pages` is a body, HANG, None for status 500, or a function that writes the response."""

    request_queue_size = 1024

    def __init__(self, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.pages = {}
        self.requests = []
        self.unchanged = 0
        """The number of 304 responses."""
        self.hanging = 0
        """The number of requests for HANG pages."""

    def count(self, path):
        return sum(requested_path == path for requested_path, *_ in self.requests)


@contextmanager
def run_web_server(tls=None):
    with WebServer(tls) as web:
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield web
        finally:
            web.shutdown()
