"""TLS, tokens and passwords: they reach the intended server, and appear nowhere else."""

import pytest
from yarl import URL

from glueman.config import load_config
from glueman.model.urls import redact_secrets
from glueman.runtime.http import ClientOptions, is_secure_transport
from glueman.serve.server_info import ServerInfoFile
from tests.remote.support import (
    JOB_INI,
    PLAIN_BES_TEMPLATE,
    SITE_INI,
    configure_url_provider,
    list_findings,
    make_raw_page,
    parse_entities,
    render_entities,
)
from tests.support.certificates import CertificateAuthority
from tests.support.system import run_glueman

TOKEN = "a-token-that-is-long-enough"
NON_LOOPBACK_HOST = "0.0.0.0"
"""Linux routes this address to the test's own server, although it is not a loopback address."""


def test_url_provider_verifies_tls_and_presents_credentials(create_site, tmp_path):
    authority = CertificateAuthority(tmp_path / "ca")
    server_pem = authority.issue("server", "/CN=server")
    client_pem = authority.issue("top", "/CN=top")
    upstream = create_site(
        "upstream",
        f"""
        http.token_file = 'tokens'
        [http.tls]
        certificate = '{server_pem}'
        key = '{server_pem}'
        ca_dir = '{authority.hashed_directory}'
        subjects = ['/CN=top']
        [providers.a]
        file = 'a.ini'
        """,
    )
    upstream.write("a.ini", SITE_INI + JOB_INI)
    token_file = upstream.write("tokens", f"{TOKEN}\n")
    ca_setting = f"ca_file = '{authority.hashed_directory}'\n"
    expected_by_credential = {
        "": SITE_INI,
        f"certificate = '{client_pem}'": SITE_INI + JOB_INI,
        f"token_file = '{token_file}'": SITE_INI + JOB_INI,
    }
    with upstream.serve(tls=authority.create_client_context()) as server:
        (failure,) = list_findings(configure_url_provider(create_site("without-ca"), server.url))
        assert "CERTIFICATE_VERIFY_FAILED" in failure["message"]
        for index, (credential_setting, expected) in enumerate(expected_by_credential.items()):
            aggregator = configure_url_provider(create_site(str(index)), server.url, ca_setting + credential_setting)
            assert render_entities(aggregator, "--activities") == parse_entities(expected)
            assert render_entities(aggregator) == parse_entities(SITE_INI)


def test_missing_token_file_fails_source_with_cause(site, web):
    configure_url_provider(site, web.url, "token_file = 'absent'")
    (failure,) = list_findings(site)
    assert "cannot read the tokens" in failure["message"]
    assert not web.requests


@pytest.mark.parametrize("option", ["--token-file", "--cert", "--ca"])
def test_nagios_output_reports_missing_credential_file(web, option):
    stdout = run_glueman("validate", "-f", "nagios", web.url, option, "absent", status=3).stdout
    assert stdout.startswith("GLUE UNKNOWN - ")
    assert "absent" in stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "render URL",
        "render bes+URL",
        "validate URL",
        "diff URL URL",
        "embed host.xml URL",
        "query Service --from URL",
        "match job.xrsl --from URL",
        "status --url URL",
        "refresh remote --url URL",
    ],
)
def test_command_sends_token_without_tls_only_to_loopback(site, web, arguments):
    site.write("job.xrsl", "&(executable=a)")
    site.write("host.xml", PLAIN_BES_TEMPLATE.format(nodes=""))
    token_file = site.write("token", f"{TOKEN}\n")

    def run_with_host(host):
        url = f"http://{host}:{web.server_port}"
        result = site.run(*arguments.replace("URL", url).split(), "--token-file", token_file, status=2)
        return result.stdout + result.stderr

    assert "clear text" in run_with_host(NON_LOOPBACK_HOST)
    assert not web.requests
    assert "answered 500" in run_with_host("localhost")
    assert {headers["Authorization"] for _, headers, _ in web.requests} == {f"Bearer {TOKEN}"}


def test_url_provider_sends_token_without_tls_only_to_loopback(site, web):
    site.write("token", f"{TOKEN}\n")
    configure_url_provider(site, f"http://{NON_LOOPBACK_HOST}:{web.server_port}", "token_file = 'token'")
    (failure,) = list_findings(site)
    assert "clear text" in failure["message"]
    assert not web.requests


def test_command_sends_url_password_without_tls_only_to_loopback(web):
    web.pages["/a"] = SITE_INI
    result = run_glueman("render", f"http://me:hunter2@{NON_LOOPBACK_HOST}:{web.server_port}/a", status=2)
    assert "clear text" in result.stderr
    assert not web.requests
    run_glueman("render", f"http://me:hunter2@127.0.0.1:{web.server_port}/a")
    _, headers, _ = web.requests[0]
    assert headers["Authorization"].startswith("Basic ")


def test_status_sends_token_of_local_server_to_non_loopback_address(site, web):
    site.configure("[providers.a]\nfile = 'a.ini'")
    web.pages["/status"] = '{"ready": true, "healthy": true, "entities": 0, "sources": [], "publish": []}'
    server_info = ServerInfoFile(load_config(site.config), f"http://{NON_LOOPBACK_HOST}:{web.server_port}", "own", None)
    server_info.write()
    site.run("status")
    server_info.remove()
    _, headers, _ = web.requests[0]
    assert headers["Authorization"] == "Bearer own"


def test_secure_transport_is_https_or_loopback():
    for url in "http://127.0.0.1:1/", "http://[::1]/", "http://localhost/", "https://site.invalid/":
        assert is_secure_transport(ClientOptions(), URL(url))
    assert not is_secure_transport(ClientOptions(), URL("http://site.invalid/"))


def test_bes_ids_omit_secrets_of_url(web):
    web.pages["/bes"] = PLAIN_BES_TEMPLATE.format(nodes="")
    url = f"bes+http://me:hunter2@127.0.0.1:{web.server_port}/bes?key=hunter2"
    ini = run_glueman("render", url, "-f", "ini").stdout
    assert f"ID = {web.url}/bes\n" in ini
    assert "hunter2" not in ini


@pytest.mark.parametrize(
    "url_template",
    [
        "http://HOST/junk?format=ini&access_token=hunter2",
        "http://HOST/junk?authz=hunter2",
        "http://me:hunter2@HOST/junk",
        "http://me:hunter2/x@HOST/junk",
        "ldap://me:hunter2/x@HOST/o=glue",
        "bes+http://me:hunter2/x@HOST/junk",
    ],
)
def test_error_messages_omit_secrets_of_url(site, web, url_template):
    web.pages["/junk"] = make_raw_page(b"no HTTP\r\n\r\n")
    url = url_template.replace("HOST", f"127.0.0.1:{web.server_port}")
    results = [site.run("render", url, status=2), site.run("query", "Service", "--from", url, status=2)]
    configure_url_provider(site, url)
    results.append(site.run("render", status=None))
    site.write("list", f"{url}\nA {url}\n")
    site.configure("[providers.grid]\nsites = 'list'")
    results.append(site.run("render", status=1))
    for result in results:
        assert result.stderr
        assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    "url", ["ldap://ce.invalid:2170/mail=a@b,o=grid", "http://[::1]:80/a@b", "https://ce.invalid/glue2?format=ldif"]
)
def test_redact_secrets_preserves_url_without_secrets(url):
    assert redact_secrets(url) == url
