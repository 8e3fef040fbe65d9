"""HTTP semantics: negotiation, caching, compression, the self-description, and malformed or slow clients."""

import gzip
import socket
from contextlib import ExitStack, suppress

import jsonschema
import openapi_spec_validator
import pytest
from prometheus_client.parser import text_string_to_metric_families

from glueman.config import load_config
from glueman.formats.registry import BUILT_IN
from glueman.serve import console
from glueman.serve.glue2 import PARAMETERS
from glueman.serve.http import create_routes
from glueman.serve.service import Service
from tests.serve.support import TOKEN_HEADERS
from tests.support.system import wait_until


def fetch_metrics(server):
    """Return the value of each sample, by a tuple of its name and its sorted label values."""
    families = text_string_to_metric_families(server.get("/metrics").text)
    samples = [*family.samples for family in families]
    return {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}


def send_raw_request(server, request_bytes):
    """Return everything that `server` sends until it closes the connection."""
    response = b""
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as client, suppress(ConnectionError):
        client.sendall(request_bytes)
        while chunk := client.recv(2**16):
            response += chunk
    return response


@pytest.mark.parametrize("format_name", BUILT_IN)
def test_glue2_matches_render_command_in_every_format(server, grid_site, format_name):
    assert server.get(f"/glue2?format={format_name}").text == grid_site.run("render", "-f", format_name).stdout


@pytest.mark.parametrize(
    ("accept", "expected_media_type", "expected_prefix"),
    [
        (None, "application/xml", "<?xml"),
        ("text/html, application/xhtml+xml, */*;q=0.8", "application/xml", "<?xml"),
        ("text/xml", "text/xml", "<?xml"),
        ("application/xml;q=0.5, Application/JSON", "application/json", "{"),
        ("application/json, */*", "application/json", "{"),
        ("*/*, application/xml;q=0, text/ldif", "text/ldif", "dn: o=glue"),
        ("text/csv", "text/csv", "ID,"),
    ],
)
def test_glue2_selects_format_by_accept(server, accept, expected_media_type, expected_prefix):
    response = server.get("/glue2?class=Location", {"Accept": accept} if accept else {})
    assert response.headers["Content-Type"] == f"{expected_media_type}; charset=utf-8"
    assert response.text.startswith(expected_prefix)


def test_glue2_rejects_unsupported_accept(server):
    assert server.get("/glue2", {"Accept": "image/png"}).status == 406


@pytest.mark.parametrize(
    "path",
    [
        "/glue2",
        "/glue2?class=Location",
        "/glue2?class=Share&where=ServiceID=urn:glue2:se.site1.example.org",
        "/glue2?xpath=//Place",
    ],
)
def test_glue2_supports_etag_head_and_gzip(server, path):
    uncompressed = server.get(path)
    not_modified = server.get(path, {"If-None-Match": f'"other", W/{uncompressed.headers["ETag"]}'})
    assert not_modified.status == 304
    assert not_modified.body == b""
    assert server.get(path, {"If-None-Match": '"other"'}).body == uncompressed.body

    head_response = server.request("HEAD", path)
    assert head_response.body == b""
    assert int(head_response.headers["Content-Length"]) == len(uncompressed.body)

    assert server.get(path, {"Accept-Encoding": "gzip;q=0"}).body == uncompressed.body
    if len(uncompressed.body) > 1024:
        compressed = server.get(path, {"Accept-Encoding": "br, gzip"})
        assert compressed.headers["Content-Encoding"] == "gzip"
        assert gzip.decompress(compressed.body) == uncompressed.body
        assert compressed.headers["ETag"] != uncompressed.headers["ETag"]


def test_etag_changes_only_with_data(site):
    site.write("a.ini", "[Location]\nID = a")
    site.configure("[providers.a]\nfile = 'a.ini'")
    with site.serve() as server:
        conditional_headers = {"If-None-Match": server.get("/glue2").headers["ETag"]}
        site.write("a.ini", "[Location]\nID = a\n# only a comment")
        site.run("refresh", "a")
        assert server.get("/glue2", conditional_headers).status == 304
        site.write("a.ini", "[Location]\nID = b")
        assert "<ID>b</ID>" in wait_until(lambda: server.get("/glue2", conditional_headers).text)


def test_metrics_report_source_status(server):
    metrics = fetch_metrics(server)
    assert metrics["glueman_entities",] == 12 * 259 + 5
    assert metrics["glueman_source_entities", "grid"] == metrics["glueman_entities",]
    assert metrics["glueman_source_up", "grid"] == 1
    assert metrics["glueman_source_failures_total", "grid"] == 0
    assert metrics["glueman_source_findings", "error", "grid"] == 0
    assert ("glueman_source_age_seconds", "grid") in metrics
    assert ("glueman_source_duration_seconds", "grid") in metrics


def test_openapi_description_is_valid_and_matches_server(server, grid_site):
    description = server.get("/openapi.json").json()
    openapi_spec_validator.validate(description)

    service = Service(load_config(str(grid_site.config)))
    console_paths = {route.path for route in console.create_routes(service)}
    api_routes = [route for route in create_routes(service) if route.path not in console_paths]
    # Only one of the equivalent paths for ARC's clients is described.
    expected_operations = {
        (route.method, route.path)
        for route in api_routes
        if "/rest/" not in route.path or route.path == "/arex/rest/1.0/info"
    }
    operations = {(method.upper(), path) for path, methods in description["paths"].items() for method in methods}
    assert operations == expected_operations
    assert [parameter["name"] for parameter in description["paths"]["/glue2"]["get"]["parameters"]] == list(PARAMETERS)

    status_schema = description | {"$ref": "#/components/schemas/Status"}
    for headers in {}, TOKEN_HEADERS:
        jsonschema.validate(server.get("/status", headers).json(), status_schema)


INVALID_REQUESTS = {
    "not HTTP": (b"\x16\x03\x01 not HTTP\r\n\r\n", b"400"),
    "long request line": (b"GET /glue2?where=" + b"a" * 9000 + b" HTTP/1.1\r\nHost: a\r\n\r\n", b"400"),
    "invalid UTF-8": (b"GET /glue2?class=%ff%00&where=\xff HTTP/1.0\r\n\r\n", b"400"),
    "unsupported method": (b"PUT /glue2 HTTP/1.0\r\n\r\n", b"405"),
    "invalid gzip": (b"POST /bes HTTP/1.0\r\nContent-Length: 5\r\nContent-Encoding: gzip\r\n\r\nhello", b"400"),
    "incomplete body": (b"POST /bes HTTP/1.0\r\nContent-Length: 100\r\n\r\nonly the start", b"408"),
    "incomplete headers": (b"GET /glue2 HTTP/1.1\r\nHost: never finis", b""),
    "no request": (b"", b""),
}


@pytest.mark.parametrize(("request_bytes", "expected_status"), INVALID_REQUESTS.values(), ids=INVALID_REQUESTS)
def test_server_disconnects_malformed_or_slow_client(short_timeout_server, request_bytes, expected_status):
    response = send_raw_request(short_timeout_server, request_bytes)
    assert response[9:12] == expected_status
    assert short_timeout_server.get("/healthz").status == 200


@pytest.mark.parametrize("path", ["/bes", "/cimom"])
def test_server_rejects_oversized_body(server, path):
    assert server.request("POST", path, headers={"Content-Length": str(2**24 + 1)}).status == 413
    assert server.request("POST", path, gzip.compress(b" " * 2**25), {"Content-Encoding": "gzip"}).status == 413


def test_server_closes_stalled_and_disconnected_clients_without_blocking(short_timeout_server):
    server = short_timeout_server

    def get_open_fd_count():
        return fetch_metrics(server)["process_open_fds",]

    initial_fd_count = get_open_fd_count()
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket()) for _ in range(20)]
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", server.port))
            client.sendall(b"GET /glue2?format=ldif HTTP/1.1\r\nHost: a\r\n\r\n" * 5)
        for client in clients[:10]:
            client.close()
        assert server.get("/glue2?format=ldif").text.count("\ndn: ") > 3000
        wait_until(lambda: get_open_fd_count() <= initial_fd_count)
