"""One remote source over HTTP: formats, caching, failures and settings."""

import gzip
import signal
import subprocess
from functools import partial

import pytest

import glueman
from tests.remote.support import (
    JOB_INI,
    SITE_INI,
    configure_url_provider,
    fetch_entities,
    fetch_free_slots,
    fetch_health_state,
    make_raw_page,
    parse_entities,
    render_entities,
    set_health_unknown,
)
from tests.support.data import make_snapshot
from tests.support.system import GLUEMAN, require_shared, run_glueman, signal_worker_thread, wait_until
from tests.support.web import HANG, build_site_ini

STATUS_OK = b"HTTP/1.1 200 OK\r\n"
PARTIAL_INI = SITE_INI[: SITE_INI.index("[ComputingShare]")].encode()
PARTIAL_GZIP = gzip.compress(SITE_INI.encode(), 0)[: len(PARTIAL_INI) + 15]
BAD_RESPONSES = {
    "server error": (None, "source-failed", "answered 500"),
    "hang": (HANG, "source-timeout", "timed out"),
    "empty": ("", "source-empty", "had entities"),
    "html": ("<html><body>Maintenance</body></html>", "unreadable", "no GLUE"),
    "truncated with length": (
        make_raw_page(STATUS_OK, b"Content-Length: %d\r\n\r\n" % len(SITE_INI), PARTIAL_INI),
        "source-failed",
        "cannot fetch",
    ),
    "truncated chunks": (
        make_raw_page(STATUS_OK, b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(PARTIAL_INI), PARTIAL_INI, b"\r\n"),
        "source-failed",
        "",
    ),
    "truncated gzip": (
        make_raw_page(STATUS_OK, b"Content-Encoding: gzip\r\n\r\n", PARTIAL_GZIP),
        "source-failed",
        "the response body is truncated",
    ),
    "truncated line": (
        make_raw_page(b"HTTP/1.0 200 OK\r\n\r\n", PARTIAL_INI[:-3]),
        "source-failed",
        "the response body is truncated",
    ),
    "partial content": (make_raw_page(b"HTTP/1.0 206 Partial\r\n\r\n", PARTIAL_INI), "source-failed", "answered 206"),
    "too large": (SITE_INI + "#" * 10**6, "source-too-large", "5000 bytes"),
    "invalid provenance": ("#GLUEMan-Trails {}\n" + SITE_INI, "unreadable", "malformed"),
    "redirect loop": (
        make_raw_page(b"HTTP/1.0 302 Found\r\nLocation: /a\r\n\r\n"),
        "source-failed",
        "redirects more than",
    ),
}
"""The page, the expected finding code, and a part of the expected message."""


@pytest.mark.parametrize("format_name", ["ini", "xml", "xml-nested", "xml-arc", "ldif", "json"])
def test_url_provider_reads_every_input_format(site, web, format_name):
    web.pages["/a"] = glueman.render(make_snapshot(SITE_INI), format_name)
    configure_url_provider(site, f"{web.url}/a")
    assert render_entities(site) == parse_entities(SITE_INI)


def test_url_provider_reads_every_http_interface_of_glueman(create_site):
    upstream = create_site("upstream", "[providers.a]\nfile = 'a.ini'")
    upstream.write("a.ini", SITE_INI + JOB_INI)
    with upstream.serve() as server:
        for index, url in enumerate([server.url, f"{server.url}/arex", f"bes+{server.url}/bes"]):
            aggregator = configure_url_provider(create_site(str(index)), url)
            assert render_entities(aggregator, "--activities") == parse_entities(SITE_INI)
            assert parse_entities(run_glueman("render", url, "-f", "ini").stdout) == parse_entities(SITE_INI)
        assert "Trails" not in server.get("/glue2").text


def test_url_provider_reads_arc_rest_information_completely(site, web):
    path = require_shared("samples/glue2-xml/arc-6.17-generated-info.xml")
    web.pages["/arex/rest/1.0/info"] = path.read_bytes()
    configure_url_provider(site, f"{web.url}/arex")
    assert render_entities(site, status=None) == parse_entities(path.read_text())
    _, headers, _ = web.requests[0]
    assert headers["Accept"] == "application/xml"


def test_url_provider_sends_etag_even_after_restart(site, web):
    web.pages["/a"] = SITE_INI
    site.configure(f"[providers.remote]\nurl = '{web.url}/a'\nttl = 0.1")
    with site.serve():
        wait_until(lambda: web.unchanged > 2)
    count_before_restart = web.unchanged
    with site.serve() as server:
        wait_until(lambda: web.unchanged > count_before_restart + 3)
        assert len(web.requests) - web.unchanged <= 2
        assert fetch_entities(server) == parse_entities(SITE_INI)
        web.pages["/a"] = build_site_ini("A", free=5)
        wait_until(lambda: fetch_free_slots(server, "urn:a") == 5)


def test_url_provider_resolves_host_name(site, web):
    web.pages["/a"] = SITE_INI
    configure_url_provider(site, f"http://localhost:{web.server_port}/a")
    assert render_entities(site) == parse_entities(SITE_INI)


def test_render_reuses_response_within_ttl_and_check_does_not(site, web):
    web.pages["/a"] = SITE_INI
    site.configure(f"[providers.remote]\nurl = '{web.url}/a'")
    assert render_entities(site) == parse_entities(SITE_INI)
    assert render_entities(site) == parse_entities(SITE_INI)
    assert len(web.requests) == 1
    assert "5 entities" in site.run("check").stdout
    assert len(web.requests) == 2


@pytest.mark.parametrize("case", BAD_RESPONSES)
def test_bad_response_fails_source_and_keeps_last_successful_output(site, web, case):
    page, expected_code, expected_message = BAD_RESPONSES[case]
    web.pages["/a"] = SITE_INI
    configure_url_provider(site, f"{web.url}/a", "max_bytes = 5000")
    assert render_entities(site) == parse_entities(SITE_INI)

    web.pages["/a"] = page
    if expected_code == "source-timeout":
        configure_url_provider(site, f"{web.url}/a", "timeout = 1")
    result = site.run("render", "-f", "ini", status=1)
    assert parse_entities(result.stdout) == parse_entities(set_health_unknown(SITE_INI))
    assert f"error[{expected_code}]" in result.stderr
    assert expected_message in result.stderr


@pytest.mark.parametrize(
    ("media_type", "body", "expected_detail"),
    [
        ("text/html; charset=utf-8", "<html>\n<h1>Sorry</h1>\n</html>", "503 Service Unavailable"),
        ("text/plain", "", "503 Service Unavailable"),
        ("text/plain", "Back soon.\r\nerror[forged] No.\n", '503: "Back soon. error[forged] No."'),
    ],
)
@pytest.mark.parametrize("arguments", [["render"], ["query", "Service", "--from"]])
def test_http_error_is_reported_on_one_line(web, arguments, media_type, body, expected_detail):
    response = f"HTTP/1.0 503 Busy\r\nContent-Type: {media_type}\r\n\r\n{body}"
    web.pages["/a"] = make_raw_page(response.encode())
    url = f"{web.url}/a"
    (line,) = run_glueman(*arguments, url, status=2).stderr.splitlines()
    assert line.endswith(f"{url}: error[source-failed] the server answered {expected_detail}")


@pytest.mark.parametrize("arguments", [["render", "URL"], ["query", "Service", "--from", "URL"], ["render"], ["check"]])
@pytest.mark.parametrize("send_signal", [subprocess.Popen.send_signal, signal_worker_thread])
def test_sigint_ends_command_that_waits_for_site(site, web, arguments, send_signal):
    web.pages["/a"] = HANG
    url = f"{web.url}/a"
    site.configure(f"[providers.remote]\nurl = '{url}'\ntimeout = 600")
    with subprocess.Popen(
        [*GLUEMAN, *(argument.replace("URL", url) for argument in arguments)],
        cwd=site.directory,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: web.hanging)
            send_signal(process, signal.SIGINT)
            assert process.wait(20) == -signal.SIGINT
        finally:
            process.kill()


def test_hanging_source_does_not_block_other_sources(site, web):
    web.pages["/hang"] = HANG
    site.write("a.ini", SITE_INI)
    site.configure(f"[providers.a]\nfile = 'a.ini'\n[providers.remote]\nurl = '{web.url}/hang'\ntimeout = 600")
    with site.serve() as server:
        assert fetch_health_state(server, "urn:a") == "ok"
        assert server.get_source_status("remote")["state"] == "starting"
        assert server.get("/healthz").status == 503
        assert web.url not in server.get("/status").text


def test_aggregator_responds_503_until_its_only_source_has_finished(site, web):
    web.pages["/hang"] = HANG
    site.configure(f"[providers.remote]\nurl = '{web.url}/hang'\ntimeout = 3")
    with site.serve(ready=False) as server:
        response = server.get("/glue2")
        while response.status == 503:
            response = server.get("/glue2")
        assert response.status == 200
        assert server.get_source_status("remote")["state"] == "failed"


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ("url = 'ftp://site.invalid/'", "SCHEME is one of"),
        ("url = 'https://me:secret@site.invalid/'", "contains a user name"),
        ("url = 'http://site.invalid:x/'", "invalid URL"),
        ("file = 'a.ini'\ntoken_file = 't'", "token_file is valid only with url or sites"),
    ],
)
def test_config_rejects_invalid_remote_settings(site, settings, expected_message):
    site.configure(f"[providers.remote]\n{settings}")
    stderr = site.run("check", status=2).stderr
    assert expected_message in stderr
    assert "secret" not in stderr
