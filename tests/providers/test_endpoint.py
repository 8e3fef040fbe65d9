"""Test the endpoint provider. Every probe goes to a server that the test starts on the loopback interface."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from glueman.providers._urls import build_url

import glueman
from tests.providers.support import get_extensions, index_entities, make_valid_snapshot, run_builtin
from tests.support.certificates import CertificateAuthority
from tests.support.data import ENDPOINT, SERVICE

ISSUER = "/DC=org/DC=example/CN=Test CA"


class StubHandler(BaseHTTPRequestHandler):
    """Responds to /NNN with that status, to /not-http in another protocol, and to /slow without ever finishing."""

    server_version = "Stub/1.2"

    def do_GET(self):
        if self.path == "/not-http":
            self.wfile.write(b"220 ready\r\n")
        elif self.path == "/slow":
            with suppress(OSError):
                while not self.server.stop_event.wait(0.1):
                    self.wfile.write(b"H")
        else:
            self.send_response(int(self.path[1:] or 200))
            self.send_header("Location", "/500")
            self.end_headers()

    def log_message(self, *_):
        pass


class StubServer(ThreadingHTTPServer):
    # If the listen queue is full, a probe takes a second longer.
    request_queue_size = 64

    def __init__(self, host):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.stop_event = threading.Event()
        super().__init__((host, 0), StubHandler)

    def server_bind(self):
        # The base class would also look up the host name.
        self.socket.bind(self.server_address)

    def handle_error(self, *_):
        pass


@contextmanager
def run_server(certificate_path=None, host="127.0.0.1", client_authority=None):
    """Yield the port of a `StubServer`. With `client_authority`, it requires a client certificate from that CA."""
    with StubServer(host) as server:
        if certificate_path:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path)
            if client_authority:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(capath=client_authority.hashed_directory)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield server.socket.getsockname()[1]
        finally:
            server.stop_event.set()
            server.shutdown()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def certificate_path(authority):
    return authority.issue("host", "/CN=host", "subjectAltName=IP:127.0.0.1,IP:::1")


def probe_endpoints(*arguments):
    """Run the provider, and return its endpoints by URL."""
    return index_entities(make_valid_snapshot(run_builtin("endpoint", *arguments).stdout), "Endpoint", "URL")


def probe_https(port, authority, *arguments):
    options = [f"--url=https://127.0.0.1:{port}", f"--ca={authority.hashed_directory}", "--warn-days=1"]
    (endpoint,) = probe_endpoints(*options, *arguments).values()
    return endpoint


def write_expired_certificate(authority, certificate_path, output_path):
    """Write a copy of the certificate at `certificate_path` that expired on 2020-01-02, with its private key."""
    template = x509.load_pem_x509_certificate(certificate_path.read_bytes())
    ca_key = serialization.load_pem_private_key((authority.directory / "ca.key").read_bytes(), None)
    expiry_time = datetime(2020, 1, 2, tzinfo=UTC)
    builder = x509.CertificateBuilder(
        issuer_name=template.issuer,
        subject_name=template.subject,
        public_key=template.public_key(),
        serial_number=1,
        not_valid_before=expiry_time - timedelta(days=1),
        not_valid_after=expiry_time,
        extensions=list(template.extensions),
    )
    certificate_pem = builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    output_path.write_bytes(certificate_pem + (authority.directory / "host.key").read_bytes())


def test_endpoint_publishes_health_of_each_service_independently():
    with run_server() as port, socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        closed_port = non_listening_socket.getsockname()[1]
        base_url = f"http://127.0.0.1:{port}"
        expected = {
            f"{base_url}/200": ("ok", "HTTP status 200"),
            f"{base_url}/302": ("ok", "HTTP status 302"),
            f"{base_url}/401": ("ok", "HTTP status 401"),
            f"{base_url}/404": ("warning", "HTTP status 404"),
            f"{base_url}/503": ("critical", "HTTP status 503"),
            f"{base_url}/not-http": ("critical", "its answer is not HTTP"),
            f"{base_url}/slow": ("critical", "no answer in 2 s"),
            f"root://127.0.0.1:{port}": ("ok", "it accepts TCP connections"),
            f"root://127.0.0.1:{closed_port}": ("critical", "Connection refused"),
        }
        endpoints = probe_endpoints("--patience=2", *(f"--url={url}" for url in expected))
    actual = {url: (endpoint["HealthState"], endpoint["HealthStateInfo"]) for url, endpoint in endpoints.items()}
    assert actual == expected


def test_endpoint_with_id_adds_only_probe_results():
    with run_server() as port:
        result = run_builtin("endpoint", f"--url=http://127.0.0.1:{port}/200", "--expect=204", "--id=urn:ce/endpoint")
    (endpoint,) = glueman.query(make_valid_snapshot(SERVICE + ENDPOINT, result.stdout), "ComputingEndpoint")
    assert endpoint["HealthState"] == "critical"
    assert endpoint["URL"] == "https://ce.example.org/"


def test_endpoint_takes_implementation_from_server_header_only_for_own_service():
    with run_server() as port:
        url_option = f"--url=http://127.0.0.1:{port}/200"
        (own_endpoint,) = probe_endpoints(url_option, "--name=n").values()
        (configured_endpoint,) = probe_endpoints(url_option, "--implementation=dCache").values()
        assert "Implementation" not in run_builtin("endpoint", url_option, "--service=urn:ce").stdout
    assert own_endpoint.id.startswith("urn:glue2:n/service/org.glueman.endpoint/")
    assert f"{own_endpoint['ImplementationName']}/{own_endpoint['ImplementationVersion']}" == StubHandler.server_version
    assert configured_endpoint["ImplementationName"] == "dCache"
    assert "ImplementationVersion" not in configured_endpoint.values


def test_endpoint_publishes_issuer_and_expiry_of_trusted_and_untrusted_certificates(
    authority, certificate_path, tmp_path
):
    expiry_time = x509.load_pem_x509_certificate(certificate_path.read_bytes()).not_valid_after_utc
    with run_server(certificate_path) as port:
        trusted_endpoint = probe_https(port, authority)
        expiring_endpoint = probe_https(port, authority, "--warn-days=3", "--probe=tls")
        untrusted_endpoint = probe_https(port, CertificateAuthority(tmp_path, "/CN=Another CA"))
    assert trusted_endpoint["HealthState"] == "ok"
    assert expiring_endpoint["HealthState"] == "warning"
    assert untrusted_endpoint["HealthState"] == "critical"
    for endpoint in trusted_endpoint, expiring_endpoint, untrusted_endpoint:
        assert endpoint["IssuerCA"] == ISSUER
        assert datetime.fromisoformat(get_extensions(endpoint)["CertificateExpires"]) == expiry_time


def test_endpoint_is_critical_if_certificate_is_expired_or_for_another_host(authority, certificate_path, tmp_path):
    expired_path = tmp_path / "expired.pem"
    write_expired_certificate(authority, certificate_path, expired_path)
    mismatched_path = authority.issue("other", "/CN=other", "subjectAltName=DNS:other.example.org")
    for path, expected_reason in (expired_path, "expired at 2020-01-02T00:00:00Z"), (mismatched_path, "mismatch"):
        with run_server(path) as port:
            endpoint = probe_https(port, authority)
        assert endpoint["HealthState"] == "critical"
        assert endpoint["IssuerCA"] == ISSUER
        assert expected_reason in endpoint["HealthStateInfo"]


def test_endpoint_sends_client_certificate(authority, certificate_path):
    with run_server(certificate_path, client_authority=authority) as port:
        assert probe_https(port, authority, f"--certificate={certificate_path}")["HealthState"] == "ok"
        assert probe_https(port, authority)["HealthState"] != "ok"


def test_endpoint_is_critical_if_https_server_does_not_use_tls(authority):
    with run_server() as port:
        assert probe_https(port, authority, "--patience=2")["HealthState"] == "critical"


@pytest.mark.parametrize("host", ["2001:db8::1", "[2001:db8::1]"])
def test_build_url_puts_ipv6_address_in_brackets(host):
    assert build_url("https", host, 2880) == "https://[2001:db8::1]:2880"


def test_endpoint_probes_storage_endpoint_over_ipv6(authority, certificate_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    with run_server(certificate_path, "::1") as port:
        endpoints = probe_endpoints(
            "--host=::1", f"--port={port}", f"--ca={authority.directory}/ca.crt", "--warn-days=0", "--kind=storage"
        )
    endpoint = endpoints[f"https://[::1]:{port}"]
    assert endpoint.cls.name == "StorageEndpoint"
    assert endpoint["HealthState"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "nothing to probe"),
        (["--url=https://::1:2880"], "in brackets"),
        (["--url=https://me:secret@127.0.0.1"], "must not contain a user name or password"),
        (["--url=127.0.0.1:80"], "expected a URL"),
        (["--host=127.0.0.1", "--port=70000"], "Port out of range"),
        (["--url=https://127.0.0.1", "--vos=atlas=x"], "invalid VO 'atlas=x'"),
        (["--url=dcap://127.0.0.1"], "no default port"),
        (["--url=https://127.0.0.1", "--ca=/no/such"], "CA certificates in /no/such: No such file"),
    ],
)
def test_endpoint_rejects_invalid_options_before_probing(arguments, expected_message):
    message = run_builtin("endpoint", *arguments, status=2).stderr
    assert expected_message in message
    assert "secret" not in message
