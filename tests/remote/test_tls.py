"""The HTTP client, the LDAP clients and the probe accept the same server certificates as curl."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from socketserver import BaseRequestHandler

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from glueman.ldap.client import LdapError, open_client
from glueman.ldap.url import parse_ldap_url
from glueman.runtime.http import ClientOptions
from glueman.runtime.tls import get_client_context
from glueman.sources.remote.fetching import fetch_url
from tests.providers.support import run_builtin
from tests.remote.support import SITE_INI
from tests.support.system import require_program, run_command
from tests.support.web import run_web_server

PEM = serialization.Encoding.PEM


class Certificate:
    """A CA certificate, or with `address` a server's. It has none of the extensions that only strict mode requires."""

    def __init__(self, name, issuer=None, address=None, remaining_days=100):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        issuer = issuer or self
        expiry_time = datetime.now(UTC) + timedelta(days=remaining_days)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), 1, expiry_time - timedelta(days=200), expiry_time
        )
        if address:
            extension = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
        else:
            extension = x509.BasicConstraints(ca=True, path_length=None)
        certificate = builder.add_extension(extension, critical=False).sign(issuer.key, hashes.SHA256())
        self.pem = certificate.public_bytes(PEM)

    def create_server_context(self, path):
        key_pem = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(self.pem + key_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context


ROOT_CA = Certificate("root")
INTERMEDIATE_CA = Certificate("intermediate", ROOT_CA)
SERVER = Certificate("server", ROOT_CA, "127.0.0.1")
SELF_SIGNED_SERVER = Certificate("server", None, "127.0.0.1")
CASES = {
    "CA without keyUsage and key identifiers": (SERVER, ROOT_CA, True),
    "intermediate CA as trust anchor": (Certificate("server", INTERMEDIATE_CA, "127.0.0.1"), INTERMEDIATE_CA, True),
    "self-signed": (SELF_SIGNED_SERVER, SELF_SIGNED_SERVER, True),
    "other CA": (SERVER, Certificate("other"), False),
    "other address": (Certificate("server", ROOT_CA, "192.0.2.1"), ROOT_CA, False),
    "expired": (Certificate("server", ROOT_CA, "127.0.0.1", remaining_days=-1), ROOT_CA, False),
}
"""The server's certificate, the trusted certificate, and whether the connection is expected to succeed."""


def collect_verdicts(web, ca_path, env):
    """Return whether each client accepts the certificate of `web`. `env` is the probe's environment."""
    context = get_client_context(ca_path) if ca_path else None
    client = ClientOptions(tls=context or True)
    web.pages["/a"] = SITE_INI
    probe_options = [f"--ca={ca_path}"] if ca_path else []
    probe_output = run_builtin("endpoint", f"--url={web.url}/a", *probe_options, env=env).stdout
    verdicts = {"probe": "HealthState = ok" in probe_output, "HTTP": not fetch_url(f"{web.url}/a", client).failure}

    # The server now closes each connection after the handshake, so the reason of the failure is the verdict.
    web.RequestHandlerClass = BaseRequestHandler
    url = web.url.replace("https", "ldaps")
    verdicts["LDAP source"] = "certificate verify failed" not in fetch_url(url, client).failure.message
    with (
        pytest.raises(LdapError) as error,
        open_client(parse_ldap_url(url), bind_dn=None, password=None, tls_context=context, timeout_seconds=10),
    ):
        pass
    verdicts["LDAP target"] = "certificate verify failed" not in str(error.value)
    return verdicts


@pytest.mark.parametrize("case", CASES)
def test_get_client_context_accepts_same_certificates_as_curl(tmp_path, case):
    server_certificate, trusted_certificate, is_accepted = CASES[case]
    ca_path = tmp_path / "ca.pem"
    ca_path.write_bytes(trusted_certificate.pem)
    with run_web_server(server_certificate.create_server_context(tmp_path / "server.pem")) as web:
        curl_result = run_command(require_program("curl"), "--noproxy", "*", "--cacert", ca_path, web.url, status=None)
        verdicts = {"curl": curl_result.returncode == 0, **collect_verdicts(web, ca_path, {})}
    assert verdicts == dict.fromkeys(verdicts, is_accepted)


@pytest.mark.parametrize("is_installed", [True, False])
def test_get_client_context_trusts_grid_directory_by_default(tmp_path, monkeypatch, is_installed):
    grid_directory = tmp_path / "certificates"
    grid_directory.mkdir()
    if is_installed:
        (grid_directory / "ca.pem").write_bytes(ROOT_CA.pem)
        run_command(require_program("openssl"), "rehash", grid_directory)
    monkeypatch.setenv("X509_CERT_DIR", str(grid_directory))
    with run_web_server(SERVER.create_server_context(tmp_path / "server.pem")) as web:
        verdicts = collect_verdicts(web, None, {"X509_CERT_DIR": str(grid_directory)})
    assert verdicts == dict.fromkeys(verdicts, is_installed)
