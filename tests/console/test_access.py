"""Access control, and the rejection of invalid requests."""

import re
import signal
from urllib.parse import quote, urlencode

import pytest

from glueman.serve.console.browser import list_download_formats
from glueman.serve.console.realizations import get_format_titles
from tests.console.data import BEARER_HEADERS, PAGE_PATHS, SHARE_PATH, TOKEN
from tests.support.certificates import CertificateAuthority
from tests.support.data import PRIVATE, SERVICE, SHARE
from tests.support.sites import Site
from tests.support.system import wait_until

DOWNLOAD_PATHS = [f"/download?q=urn:ce&format={name}" for name in list_download_formats() if name not in ("srr", "crr")]
REALIZATION_PATHS = [
    f"{path}&format={name}"
    for name in get_format_titles(is_single_entity=True)
    for path in (SHARE_PATH, "/entity?id=urn:vo")
]


def post_form(server, path, headers=None, **fields):
    return server.request("POST", path, urlencode(fields), headers)


def open_session(server):
    """Sign in, and return the headers that carry the session cookie."""
    response = post_form(server, "/sign-in", token=TOKEN)
    return {"Cookie": response.headers["Set-Cookie"].partition(";")[0]}


def test_pages_and_downloads_hide_secrets_from_anonymous_client(server):
    secret_page_count = 0
    for path in (*PAGE_PATHS, *DOWNLOAD_PATHS, *REALIZATION_PATHS):
        authenticated_response = server.get(path, BEARER_HEADERS)
        assert authenticated_response.status == 200, path
        assert authenticated_response.headers["Cache-Control"] in ("no-store", "private, no-cache"), path
        if "secret" in authenticated_response.text:
            secret_page_count += 1

        anonymous_response = server.get(path)
        assert anonymous_response.status == 200, path
        assert "secret" not in anonymous_response.text, path
    assert secret_page_count > 40


@pytest.mark.parametrize(
    "path",
    [
        "/browse?q=secret-job",
        "/browse?q=secret-name&sort=Name",
        "/browse?where=Owner=*secret*",
        "/browse?class=UserDomain&where=Member=*secret*",
        "/browse?class=UserDomain&where=Member<z&sort=Member",
        "/browse?class=Share&where=Activity.Owner=/CN=secret-owner",
        "/sources?q=secret",
    ],
)
def test_anonymous_search_does_not_reveal_that_secret_exists(server, path):
    assert 'class="card empty"' in server.get(path).text
    assert 'class="card empty"' not in server.get(path, BEARER_HEADERS).text


def test_counts_exclude_private_data_as_status_does(server):
    for headers in ({}, BEARER_HEADERS):
        status = server.get("/status", headers).json()
        assert f"Everything ({status['entities']})" in server.get("/browse", headers).text
        error_count = sum(source["findings"]["error"] for source in status["sources"])
        assert f">{error_count} errors and" in server.get("/", headers).text


def test_public_activities_shows_jobs_but_not_paths(site):
    site.write("hidden.ini", SERVICE + SHARE + PRIVATE)
    site.configure("public_activities = true\nproviders.a.file = 'hidden.ini'")
    with site.serve() as server:
        html = server.get("/entity?id=urn:ce/secret-job").text
        assert "secret-owner" in html
        assert "hidden.ini" not in html


def test_remote_source_is_labelled_by_site_and_its_url_needs_credential(site):
    upstream_site = Site(site.directory / "upstream")
    upstream_file = upstream_site.write("a.ini", SERVICE)
    upstream_site.configure("providers.a.file = 'a.ini'")
    site.write("tokens", TOKEN)
    site.configure("http.token_file = 'tokens'\nproviders.top.sites = 'secret.list'")
    with upstream_site.serve() as upstream:
        upstream_file.unlink()
        wait_until(lambda: "source-stale" in upstream.get("/sources").text)
        site.write("secret.list", f"SITE {upstream.url}/glue2\nBROKEN {upstream.url}/secret-address\n")
        with site.serve() as server:
            expected_codes = ("source-failed", "upstream-stale")
            wait_until(lambda: all(code in server.get("/sources").text for code in expected_codes))
            overview = server.get("/").text
            assert overview.index("top #3 (BROKEN)") < overview.index("top #2 (SITE)")
            assert "one of its own sources is failing" in overview

            source_paths = [f"/source?provider=top&number={number}" for number in (1, 2, 3)]
            for path in ("/", "/sources", *source_paths):
                assert not re.search(f"secret|{upstream.url}", server.get(path).text), path
            assert f"{upstream.url}/glue2" in server.get("/source?provider=top&number=2", BEARER_HEADERS).text


def test_failing_target_is_listed_and_its_message_needs_credential(site):
    site.write("a.ini", SERVICE)
    site.write("tokens", TOKEN)
    site.configure("http.token_file = 'tokens'\nproviders.a.file = 'a.ini'\npublish.db.url = 'sqlite:///secret/x.db'")
    with site.serve() as server:
        wait_until(lambda: server.get("/status").json()["publish"][0]["state"] == "failed")
        assert "Publishing to" in server.get("/").text
        assert "secret" not in server.get("/sources").text
        assert "secret" in server.get("/sources", BEARER_HEADERS).text


def test_session_authenticates_console_routes_only(server):
    session_headers = open_session(server)
    assert "secret-job" in server.get("/download?class=Activity", session_headers).text
    assert "secret" not in server.get("/glue2", session_headers).text
    assert server.request("POST", "/refresh/grid", None, session_headers).status == 401
    session_key = session_headers["Cookie"].partition("=")[2]
    assert server.get("/", {"Authorization": f"Bearer {session_key}"}).status == 401


def test_reload_ends_sessions_because_it_may_revoke_their_token(site):
    site.write("a.ini", SERVICE + SHARE + PRIVATE)
    site.write("tokens", TOKEN)
    site.configure("http.token_file = 'tokens'\nproviders.a.file = 'a.ini'")
    with site.serve() as server:
        session_headers = open_session(server)
        assert "secret" in server.get("/browse", session_headers).text
        site.write("tokens", "another-console-token")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "reloaded" in server.log)
        assert "secret" not in server.get("/browse", session_headers).text


def test_tls_accepts_listed_certificate_without_token_and_sets_secure_cookie(site):
    authority = CertificateAuthority(site.directory / "ca")
    authority.issue("server", "/CN=localhost")
    site.write("a.ini", SERVICE + SHARE + PRIVATE)
    site.write("tokens", TOKEN)
    site.configure(
        """
        providers.a.file = "a.ini"
        [http]
        token_file = "tokens"
        [http.tls]
        certificate = "ca/server.pem"
        key = "ca/server.key"
        ca_dir = "ca/hashed"
        subjects = ["/CN=Operator"]
        """
    )
    with site.serve(tls=authority.create_client_context()) as server:
        listed_client = authority.create_client_context(authority.issue("Operator", "/CN=Operator"))
        unlisted_client = authority.create_client_context(authority.issue("Unlisted", "/CN=Unlisted"))
        assert "secret" in server.get("/browse", tls=listed_client).text
        assert "secret" not in server.get("/browse", tls=unlisted_client).text
        assert "Secure" in post_form(server, "/sign-in", token=TOKEN).headers["Set-Cookie"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "null"},
        {"Origin": "http://a.test"},
    ],
)
def test_cross_origin_form_is_rejected(server, headers):
    for path in ("/run", "/sign-in", "/sign-out", "/try"):
        assert post_form(server, path, BEARER_HEADERS | headers, provider="grid", token=TOKEN).status == 403


def test_run_provider_needs_credential(server):
    assert post_form(server, "/run", provider="grid").status == 403
    assert post_form(server, "/run", BEARER_HEADERS | {"Origin": server.url}, provider="grid").status == 303


@pytest.mark.parametrize(
    "next_url", ["//a.test", "/\\a.test", "https://a.test", "/\t/a.test", "/\r\nX: y", "javascript:x"]
)
def test_sign_in_redirects_only_to_local_path(server, next_url):
    assert post_form(server, "/sign-in", token=TOKEN, next=next_url).headers["Location"] == "/"


def test_preview_limits_size_of_input_and_output(server):
    assert post_form(server, "/try", text="#" * (2**18 + 1)).status == 400
    assert post_form(server, "/try/job", text="#" * 2**20).status == 413
    invalid_sections = "".join(f"[AdminDomain]\nID=urn:{number}\nx\n" for number in range(5000))
    response = post_form(server, "/try", text=invalid_sections)
    assert "Only the first 100,000 characters" in response.text
    assert "and 4,990 more" in response.text


@pytest.mark.parametrize("text", ["", "\0", "<", "{", "dn: x", "[" * 5000, "<a>" * 5000, '{"a":' * 5000, "é\u202e"])
def test_preview_handles_malformed_text(server, text):
    assert post_form(server, "/try", text=text).status == 200
    assert post_form(server, "/try/job", text=text).status == 400


@pytest.mark.parametrize(
    "value", ["0", "-1", "999999999", "9" * 5000, "%ff", "%00", "%ED%A0%80", "Extension", quote("²")]
)
def test_malformed_parameter_causes_no_internal_error(server, value):
    prefixes = ("/browse?", "/entity?", "/sources?", "/source?provider=grid&", "/findings?", "/changes?", "/download?")
    names = ("page", "class", "id", "q", "where", "sort", "attributes", "format", "number", "code", "refresh", "state")
    for prefix in prefixes:
        for name in names:
            assert server.get(f"{prefix}{name}={value}").status in (200, 400, 404), (prefix, name)


def test_unmatched_request_gets_default_router_errors(server):
    response = server.get("/nothing")
    assert response.status == 404
    assert response.text == "404: Not Found"

    response = server.get("/cimom", {"Accept": "text/html"})
    assert response.status == 405
    assert "POST" in response.headers["Allow"]
