"""Tokens and client certificates: which are accepted, and which identity each proves."""

import socket
import ssl

import pytest
import pywbem

from glueman.snapshot.identity import ANONYMOUS, OPERATOR, create_reader_identity
from tests.serve.support import TOKEN, reload_server, serve_in_process
from tests.support.certificates import CertificateAuthority
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE

ALICE_SUBJECT = "/DC=org/DC=example/CN=Alice, of a/b"
CAROL_SUBJECT = "/DC=org/DC=example/CN=Carol"
CAROL_RFC_4514_SUBJECT = "CN=Carol,DC=example,DC=org"
ADMIN_SUBJECT = "/CN=Mallory/CN=admin"


@pytest.fixture
def authority(site):
    authority = CertificateAuthority(site.directory / "ca")
    authority.issue("server", "/CN=server")
    site.write("a.ini", SERVICE + SHARE + ENDPOINT + PRIVATE)
    configure_tls(site, [ALICE_SUBJECT, CAROL_RFC_4514_SUBJECT, ADMIN_SUBJECT])
    return authority


def configure_tls(site, subjects):
    settings = f"certificate = 'ca/server.pem'\nkey = 'ca/server.key'\nca_dir = 'ca/hashed'\nsubjects = {subjects}"
    site.configure(f"[providers.a]\nfile = 'a.ini'\n[http.tls]\n{settings}")


def issue_proxy_with_listed_subject(authority):
    authority.issue("mallory", "/CN=Mallory")
    return authority.issue("proxy", ADMIN_SUBJECT, "proxyCertInfo=critical,language:id-ppl-inheritAll", by="mallory")


def can_read_jobs(server, authority, certificate):
    return "secret" in server.get("/glue2", tls=authority.create_client_context(certificate)).text


@pytest.mark.parametrize("header", ["Bearer test-reader", "bearer # one per line", "Bearer é"])
def test_unknown_token_gets_401(server, header):
    assert server.get("/glue2?class=Activity", {"Authorization": header}).status == 401
    assert TOKEN not in server.log


def test_credentials_prove_distinct_identities(site, authority, monkeypatch):
    site.write("tokens", "first-reader-token\nsecond-reader-token\n")
    site.configure("http.token_file = 'tokens'\n" + site.config.read_text())
    carol_context = authority.create_client_context(authority.issue("carol", CAROL_SUBJECT))
    identities = []
    with serve_in_process(site, tls=authority.create_client_context()) as server:
        get_identity = server.service.get_identity

        def record_identity(request):
            identities.append(get_identity(request))
            return identities[-1]

        monkeypatch.setattr(server.service, "get_identity", record_identity)
        for token in server.service.authenticator.operator_token, "first-reader-token", "second-reader-token":
            server.get("/glue2", {"Authorization": f"Bearer {token}"})
        server.get("/glue2", tls=carol_context)
        server.get("/glue2")
    assert identities == [
        OPERATOR,
        create_reader_identity("token 1"),
        create_reader_identity("token 2"),
        create_reader_identity(CAROL_RFC_4514_SUBJECT),
        ANONYMOUS,
    ]
    assert len(set(identities)) == 5


def test_certificate_must_be_listed_and_signed_by_trusted_ca(site, authority):
    listed_certificates = [
        authority.issue("alice", ALICE_SUBJECT.replace("a/b", "a\\/b")),
        authority.issue("carol", CAROL_SUBJECT),
    ]
    anonymous_certificates = [
        None,
        authority.issue("bob", "/DC=org/DC=example/CN=Bob"),
        authority.issue("forged", "/CN=Mallory\\/CN=admin"),
        issue_proxy_with_listed_subject(authority),
    ]
    untrusted_certificate = CertificateAuthority(site.directory / "other").issue("carol", CAROL_SUBJECT)
    with site.serve(tls=authority.create_client_context()) as server:
        for certificate in listed_certificates:
            assert can_read_jobs(server, authority, certificate)
        for certificate in anonymous_certificates:
            assert not can_read_jobs(server, authority, certificate)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            can_read_jobs(server, authority, untrusted_certificate)


@pytest.mark.parametrize("is_proxy", [False, True], ids=["listed", "proxy"])
def test_resumed_tls_session_keeps_its_identity(site, authority, is_proxy):
    certificate = issue_proxy_with_listed_subject(authority) if is_proxy else authority.issue("carol", CAROL_SUBJECT)
    context = authority.create_client_context(certificate)
    session = None
    with site.serve(tls=authority.create_client_context()) as server:
        for is_resumed in False, True:
            tcp_socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
            with context.wrap_socket(tcp_socket, server_hostname="127.0.0.1", session=session) as client:
                client.sendall(b"GET /glue2?class=Activity HTTP/1.0\r\n\r\n")
                with client.makefile("rb") as stream:
                    response = stream.read()
                assert client.session_reused == is_resumed
                session = client.session
            assert response.startswith(b"HTTP/1.0 200")
            assert (b"secret-job" not in response) == is_proxy


def test_commands_use_client_certificate_and_ca_options(site, authority):
    certificate = authority.issue("alice", ALICE_SUBJECT.replace("a/b", "a\\/b"))
    ca_options = ("--ca", authority.hashed_directory)
    tls_options = (*ca_options, "--cert", certificate)
    with site.serve(tls=authority.create_client_context()) as server:
        for source_options in (
            ("--from", server.url),
            ("--from", f"{server.url}/glue2?format=ldif"),
            ("--from", f"bes+{server.url}/bes", "--from", server.url),
        ):
            assert "secret-job" in site.run("query", "Activity", *source_options, *tls_options).stdout
        site.run("query", "Activity", "--from", server.url, *ca_options, status=1)
        assert "require a URL as input" in site.run("query", "Activity", "--cert", certificate, status=2).stderr
        assert "certificate verify failed" in site.run("query", "Activity", "--from", server.url, status=2).stderr
        assert "a.ini" in site.run("status", "-f", "json").stdout
        assert "secret-job" in site.run("render", server.url, *tls_options).stdout
        assert "secret-job" not in site.run("render", server.url, *ca_options).stdout


def test_private_cim_enumeration_cannot_be_continued_anonymously(site, authority, monkeypatch):
    # These variables would override `ca_certs`.
    for name in "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE":
        monkeypatch.delenv(name, raising=False)
    certificate = authority.issue("carol", CAROL_SUBJECT)
    options = {"default_namespace": "root/glue2", "ca_certs": str(authority.hashed_directory)}
    with site.serve(tls=authority.create_client_context()) as server:
        authenticated = pywbem.WBEMConnection(server.url, x509={"cert_file": str(certificate)}, **options)
        anonymous = pywbem.WBEMConnection(server.url, **options)
        assert anonymous.EnumerateInstanceNames("GLUE2_Activity") == []
        context = authenticated.OpenEnumerateInstances("GLUE2_Activity", MaxObjectCount=0).context
        with pytest.raises(pywbem.CIMError):
            anonymous.PullInstancesWithPath(context, MaxObjectCount=9)
        assert authenticated.PullInstancesWithPath(context, MaxObjectCount=9).instances[0]["Name"] == "secret-name"


def test_reload_applies_new_subjects_and_revocations(site, authority):
    carol_certificate = authority.issue("carol", CAROL_SUBJECT)
    alice_certificate = authority.issue("alice", "/CN=Alice")
    with site.serve(tls=authority.create_client_context()) as server:
        assert can_read_jobs(server, authority, carol_certificate)
        configure_tls(site, ["/CN=Alice", CAROL_SUBJECT])
        authority.revoke("carol")
        reload_server(server)
        assert can_read_jobs(server, authority, alice_certificate)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            can_read_jobs(server, authority, carol_certificate)


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "expected_message"),
    [
        ("server.key", "ca.key", "cannot use"),
        ("ca/hashed", "ca", "openssl rehash"),
        (ADMIN_SUBJECT, "Mallory", "expected the form /DC=org"),
        ("[http.tls]", "[http]\ntoken_file = 'missing'\n[http.tls]", "cannot read the tokens"),
    ],
)
def test_serve_rejects_invalid_credential_settings(site, authority, valid_text, invalid_text, expected_message):
    site.configure(site.config.read_text().replace(valid_text, invalid_text))
    assert expected_message in site.run("serve", status=2).stderr
