"""HTTP redirects and statuses. Each request goes to a server that the test starts on the loopback interface."""

import socket
import ssl
from base64 import b64encode

import pytest
from yarl import URL

from glueman.model.errors import SourceError
from glueman.runtime.http import ClientOptions, send_request_sync
from glueman.runtime.redirects import REDIRECT_STATUSES, Request, build_redirected_request, create_redirect_socket
from glueman.runtime.tls import get_client_context
from tests.remote.support import SITE_INI, configure_url_provider, make_raw_page, parse_entities, render_entities
from tests.support.certificates import CertificateAuthority
from tests.support.system import run_glueman
from tests.support.web import run_web_server


def make_redirect(location, status=302):
    return make_raw_page(f"HTTP/1.0 {status} Moved\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n".encode())


def list_authorizations(server):
    return [headers["Authorization"] for _, headers, _ in server.requests]


@pytest.fixture
def pool():
    """The server to which a storage door, the `web` fixture, redirects."""
    with run_web_server() as server:
        server.pages["/file"] = SITE_INI
        yield server


def test_url_provider_follows_redirect_from_door_to_pool(site, web, pool):
    web.pages["/a"] = make_redirect(f"{pool.url}/file?dcache-http-uuid=1")
    assert render_entities(configure_url_provider(site, f"{web.url}/a")) == parse_entities(SITE_INI)
    assert pool.count("/file?dcache-http-uuid=1") == 1


@pytest.mark.parametrize("status", REDIRECT_STATUSES)
@pytest.mark.parametrize(
    ("token", "userinfo", "authorization"),
    [("example", "", "Bearer example"), (None, "me:a%40b@", f"Basic {b64encode(b'me:a@b').decode()}")],
)
def test_send_request_sends_credentials_only_until_it_leaves_server(web, pool, status, token, userinfo, authorization):
    web.pages["/a"] = make_redirect("/b", status)
    web.pages["/b"] = make_redirect(f"{pool.url}/back", status)
    pool.pages["/back"] = make_redirect(f"{web.url}/file", status)
    web.pages["/file"] = SITE_INI
    url = web.url.replace("://", f"://{userinfo}")
    assert send_request_sync(ClientOptions(token), "GET", f"{url}/a").body == SITE_INI.encode()
    assert list_authorizations(web) == [authorization, authorization, None]
    assert list_authorizations(pool) == [None]


def test_send_request_verifies_pool_and_sends_it_no_client_certificate(tmp_path, pool):
    authority = CertificateAuthority(tmp_path / "ca")
    server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, capath=authority.hashed_directory)
    server_context.load_cert_chain(authority.issue("server", "/CN=server"))
    server_context.verify_mode = ssl.CERT_OPTIONAL
    client = ClientOptions(tls=get_client_context(authority.hashed_directory, authority.issue("client", "/CN=client")))
    has_certificate = []

    def record_certificate(page):
        def send_page(handler):
            has_certificate.append(bool(handler.connection.getpeercert()))
            page(handler)

        return send_page

    with run_web_server(server_context) as door, run_web_server(server_context) as tls_pool:
        door.pages["/a"] = record_certificate(make_redirect(f"{tls_pool.url}/a"))
        tls_pool.pages["/a"] = record_certificate(make_redirect(f"{pool.url}/file"))
        assert send_request_sync(client, "GET", f"{door.url}/a").body == SITE_INI.encode()
        assert has_certificate == [True, False]

        door.pages["/a"] = make_redirect(f"https://localhost:{tls_pool.server_port}/a")
        with pytest.raises(SourceError, match="Hostname mismatch"):
            send_request_sync(client, "GET", f"{door.url}/a")


@pytest.mark.parametrize("status", REDIRECT_STATUSES)
def test_send_request_sends_post_body_only_to_configured_server(web, pool, status):
    web.pages["/a"] = make_redirect("/b", status)
    web.pages["/b"] = make_redirect(f"{pool.url}/file", status)
    if status == 303:
        assert send_request_sync(ClientOptions(), "POST", f"{web.url}/a", body=b"job").status == 200
        assert [body for *_, body in web.requests + pool.requests] == [b"job", b"", b""]
    else:
        with pytest.raises(SourceError, match="use its URL instead"):
            send_request_sync(ClientOptions(), "POST", f"{web.url}/a", body=b"job")
        assert [body for *_, body in web.requests + pool.requests] == [b"job", b"job"]


def test_send_request_refuses_redirect_to_another_loopback_address(web):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        listener.setblocking(False)
        web.pages["/a"] = make_redirect(f"http://127.0.0.2:{listener.getsockname()[1]}/")
        with pytest.raises(SourceError, match=r"from 127\.0\.0\.1 to the loopback or link-local address 127\.0\.0\.2"):
            send_request_sync(ClientOptions(timeout_seconds=10), "GET", f"{web.url}/a")
        with pytest.raises(BlockingIOError):
            listener.accept()


def build_address_info(host):
    return socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 80)


@pytest.mark.parametrize("peer_address", ["192.0.2.1", "2001:db8::1", "127.0.0.9", "169.254.0.9", None])
@pytest.mark.parametrize(
    "host", ["127.0.0.1", "::1", "0.0.0.0", "::", "169.254.1.1", "fe80::1%1", "::ffff:127.0.0.1", "::ffff:169.254.1.1"]
)
def test_create_redirect_socket_refuses_loopback_and_link_local_from_another_address(peer_address, host):
    with pytest.raises(PermissionError, match="is refused"):
        create_redirect_socket(peer_address, build_address_info(host))


@pytest.mark.parametrize("host", ["192.0.2.2", "10.0.0.1", "127.0.0.1"])
def test_create_redirect_socket_returns_unconnected_socket_for_other_addresses(host):
    with create_redirect_socket("127.0.0.1", build_address_info(host)) as redirect_socket:
        assert redirect_socket.getsockname() == ("0.0.0.0", 0)


@pytest.mark.parametrize(
    ("request_url", "location", "is_same_server"),
    [
        ("https://ce.invalid:443/a", "https://ce.invalid/b", True),
        ("http://ce.invalid/a", "http://CE.invalid:80/b", True),
        ("http://ce.invalid/a", "https://ce.invalid/b", True),
        ("http://ce.invalid/a", "http://ce.invalid:81/b", False),
        ("https://ce.invalid/a", "http://ce.invalid/b", False),
        ("https://ce.invalid/a", "//other:secret@pool.invalid/b", False),
    ],
)
def test_build_redirected_request_keeps_token_for_same_server(request_url, location, is_same_server):
    request = build_redirected_request(Request("GET", URL(request_url), token="example"), 302, location)
    assert request.url.path == "/b"
    assert request.url.password is None
    assert request.token == ("example" if is_same_server else None)


@pytest.mark.parametrize("location", ["file:///a", "ldap://ce.invalid/", "ws://ce.invalid/"])
def test_build_redirected_request_rejects_other_schemes(location):
    with pytest.raises(ValueError, match="expected an http or https URL"):
        build_redirected_request(Request("GET", URL("http://ce.invalid/")), 302, location)


def test_response_error_names_redirect_target_and_omits_its_body(web, pool):
    web.pages["/a"] = make_redirect(f"{pool.url}/missing?token=example")
    pool.pages["/missing"] = make_raw_page(b"HTTP/1.0 404 Not Found\r\n\r\ninternal details\n")
    error = send_request_sync(ClientOptions(), "GET", f"{web.url}/a").to_error(f"{web.url}/a")
    assert error.message == f'the server redirects to "{pool.url}", which answered 404 Not Found'


@pytest.mark.parametrize("arguments", [["render"], ["query", "Service", "--from"]])
def test_command_accepts_status_203_unless_body_is_truncated(web, arguments):
    status_line = b"HTTP/1.0 203 Non-Authoritative Information\r\n\r\n"
    web.pages["/a"] = make_raw_page(status_line, SITE_INI.encode())
    assert "urn:a" in run_glueman(*arguments, f"{web.url}/a").stdout
    web.pages["/a"] = make_raw_page(status_line, SITE_INI[:-3].encode())
    assert "truncated" in run_glueman(*arguments, f"{web.url}/a", status=2).stderr
