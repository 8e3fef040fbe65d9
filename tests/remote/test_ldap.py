"""An LDAP server as a remote source."""

import socket
import threading

import pytest

import glueman
from tests.remote.support import SITE_INI, configure_url_provider, list_findings, parse_entities, render_entities
from tests.support.certificates import CertificateAuthority
from tests.support.data import make_snapshot
from tests.support.slapd import Slapd
from tests.support.system import run_glueman

SEARCH_RESULT_ENTRY = bytes.fromhex("300f020101640a0406") + b"o=glue" + bytes.fromhex("3000")


def build_shares_ini(share_count):
    return "".join(
        f"[ComputingShare]\nID = urn:a/{index}\nName = Genève {index}\nServingState = closed\nServiceID = urn:a\n"
        for index in range(share_count)
    )


def test_ldap_source_reads_in_pages_and_fails_at_size_limit(site, tmp_path):
    ini = SITE_INI + build_shares_ini(1200)
    slapd = Slapd(tmp_path).add(glueman.render(make_snapshot(ini), "ldif"))
    slapd.set_limit("size.soft=500 size.hard=500 size.prtotal=unlimited")
    with slapd.start():
        configure_url_provider(site, slapd.url)
        assert render_entities(site) == parse_entities(ini)
        result = run_glueman("render", f"{slapd.url}/o=glue??sub?(!(GLUE2EntityName=Gen*))", "-f", "ini")
        assert parse_entities(result.stdout) == parse_entities(SITE_INI)

    slapd.set_limit("700")
    with slapd.start():
        result = site.run("render", "-f", "ini", status=1)
        assert "sizeLimitExceeded" in result.stderr
        assert parse_entities(result.stdout).keys() == parse_entities(ini).keys()


def test_ldaps_source_verifies_certificate(create_site, tmp_path):
    authority = CertificateAuthority(tmp_path / "ca")
    slapd = Slapd(tmp_path, certificate=authority.issue("server", "/CN=server"))
    slapd.add(glueman.render(make_snapshot(SITE_INI), "ldif"))
    with slapd.start():
        ca_setting = f"ca_file = '{authority.hashed_directory}'"
        site_with_ca = configure_url_provider(create_site("with-ca"), slapd.url, ca_setting)
        assert render_entities(site_with_ca) == parse_entities(SITE_INI)
        site_without_ca = configure_url_provider(create_site("without-ca"), slapd.url)
        assert "CERTIFICATE_VERIFY_FAILED" in list_findings(site_without_ca)[0]["message"]


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (SEARCH_RESULT_ENTRY, "closed the connection"),
        (b"HTTP/1.0 400 Bad request\r\n\r\n", "does not speak LDAP"),
        (bytes.fromhex("30847fffffff020101"), "larger than the limit"),
        (bytes.fromhex("300c02010078070a013404000400"), "unavailable"),
        (bytes.fromhex("3003020101"), "not a search result"),
        (bytes.fromhex("300602010164010f300c02010165070a010004000400"), "malformed"),
    ],
    ids=["truncated", "http", "oversized", "notice of disconnection", "no operation", "malformed entry"],
)
def test_ldap_source_fails_on_invalid_response(site, response, expected_message):
    def send_response():
        connection, _ = listener.accept()
        with connection:
            connection.recv(4096)
            connection.sendall(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=send_response, daemon=True).start()
        _, port = listener.getsockname()
        configure_url_provider(site, f"ldap://127.0.0.1:{port}/o=glue")
        (failure,) = list_findings(site)
    assert expected_message in failure["message"]
