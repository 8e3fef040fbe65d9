"""The syntax of token files and certificate subjects, and revocation along a chain."""

import ssl

import pytest

from glueman.model.errors import GluemanError
from glueman.runtime.tokens import read_accepted_tokens, read_first_token
from glueman.serve.subjects import parse_subject
from tests.serve.support import serve_in_process
from tests.support.certificates import CertificateAuthority
from tests.support.data import PRIVATE, SERVICE, SHARE
from tests.support.system import run_command

SECRET = "0123456789abcdef" * 4
INVALID_LINES = [
    "broker:",
    "[brokers-of-the-site]",
    f"broker = {SECRET}",
    f"broker={SECRET}",
    f"{SECRET} # broker",
    f"Bearer {SECRET}",
    f'"{SECRET}"',
    "; a comment in another syntax",
    "/DC=org/DC=example/CN=Alice",
    "é" * 20,
]
GUESSABLE_LINES = [
    *("broker", "changeme", "broker.example.org", "CE01.EXAMPLE.ORG", "-" * 40, "a" * 16),
    *("---monitoring---", "//broker-for-atlas", "monitoring_token=", "/etc/glueman/tokens", "REPLACE_WITH_YOUR_TOKEN"),
]


@pytest.mark.parametrize("line", INVALID_LINES + GUESSABLE_LINES)
def test_read_accepted_tokens_rejects_line_that_cannot_be_secret(site, line):
    path = site.write("tokens", f"# comment\n{SECRET}\n\n{line}\n")
    with pytest.raises(GluemanError, match=f"^{path}:4: ") as raised:
        read_accepted_tokens(path)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize("line", INVALID_LINES)
def test_read_first_token_rejects_invalid_line(site, line):
    with pytest.raises(GluemanError, match="tokens:1: invalid token"):
        read_first_token(site.write("tokens", f"{line}\n{SECRET}\n"))


def test_read_accepted_tokens_reads_common_forms_and_skips_whole_comments(site):
    tokens = [SECRET, "q83vEjRWeJCrze8S+/9kPw==", "123e4567-e89b-42d3-a456-426614174000", "eyJhbGci.eyJzdWIi.c2ln_X"]
    path = site.write("tokens", "\ufeff# old\f" + "1" * 32 + "\r\n" + " \r\n".join(tokens))
    assert read_accepted_tokens(path) == tokens


@pytest.mark.parametrize(
    "subject",
    [
        "/DC=org/CN=Jürgen Łódź",
        '/O=a, b; <c> "d"/CN=#e\\+f=g\\/h=i ',
        "/DC=org/CN=Alice+UID=alice/emailAddress=alice@example.org",
    ],
)
def test_parse_subject_reads_what_openssl_prints(site, subject):
    authority = CertificateAuthority(site.directory / "ca")
    authority.issue("server", "/CN=server")
    key_options = ("-key", "server.key", "-CA", "ca.crt", "-CAkey", "ca.key", "-out", "user.crt")
    run_command("openssl", "req", "-x509", "-utf8", "-subj", subject, *key_options, cwd=authority.directory)
    spellings = []
    for name_options in "RFC2253", "RFC2253,-esc_msb", "RFC2253,dump_all", "compat":
        arguments = ("x509", "-in", "user.crt", "-noout", "-subject", "-nameopt", name_options)
        output = run_command("openssl", *arguments, cwd=authority.directory).stdout
        spellings.append(output.removeprefix("subject=").removesuffix("\n"))
    assert len(set(map(parse_subject, spellings))) == 1

    configure_tls(site, spellings[0])
    context = authority.create_client_context()
    context.load_cert_chain(authority.directory / "user.crt", authority.directory / "server.key")
    with serve_in_process(site, tls=authority.create_client_context()) as server:
        assert "secret" in server.get("/glue2", tls=context).text


@pytest.mark.parametrize(
    "text", ["", "/", "/CN=", "CN=", "CN=J\\C3", "CN=a\\", "CN=#0c", "CN=#zz", "CN=a,b", "/a/CN=b"]
)
def test_parse_subject_rejects_invalid_text(text):
    with pytest.raises(GluemanError, match="invalid subject"):
        parse_subject(text)


def configure_tls(site, subject):
    site.write("a.ini", SERVICE + SHARE + PRIVATE)
    settings = f"certificate = 'ca/server.pem'\nkey = 'ca/server.key'\nca_dir = 'ca/hashed'\nsubjects = ['{subject}']"
    site.configure(f"[providers.a]\nfile = 'a.ini'\n[http.tls]\n{settings}")


def test_handshake_rejects_proxy_of_revoked_certificate(site):
    authority = CertificateAuthority(site.directory / "ca")
    authority.issue("server", "/CN=server")
    contexts = {}
    for name in "valid", "revoked":
        authority.issue(name, f"/CN={name}")
        extension = "proxyCertInfo=critical,language:id-ppl-inheritAll"
        proxy_path = authority.issue(f"{name}-proxy", f"/CN={name}/CN=1", extension, by=name)
        contexts[name] = authority.create_client_context(proxy_path)
    authority.revoke("revoked")
    configure_tls(site, "/CN=valid")
    with serve_in_process(site, tls=authority.create_client_context()) as server:
        assert server.get("/glue2", tls=contexts["valid"]).status == 200
        with pytest.raises((ssl.SSLError, ConnectionError)):
            server.get("/glue2", tls=contexts["revoked"])
