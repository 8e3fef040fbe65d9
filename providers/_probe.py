"""Check the health of one TCP, TLS or HTTP service."""

import http.client
import socket
import ssl
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, override
from urllib.parse import urlsplit, urlunsplit

lazy from cryptography import x509

from ._values import format_timestamp

PROBE_METHODS = ("tcp", "tls", "http", "https")
_METHODS_BY_SCHEME = frozendict(http="http", dav="http", https="https", davs="https", tls="tls", ldaps="tls")
_DEFAULT_PORTS = frozendict(http=80, dav=80, https=443, davs=443, ldap=389, ldaps=636, root=1094, gsiftp=2811)
_STATES_BY_SEVERITY = ("ok", "warning", "critical")
_AUTHENTICATION_STATUSES = (401, 403)


class ProbeSettings(NamedTuple):
    method: str | None
    timeout_seconds: float
    warn_days: float
    expected_statuses: list[int]
    verifying_context: ssl.SSLContext
    unverified_context: ssl.SSLContext
    """Used only to read a certificate that `verifying_context` rejects."""


class Health(NamedTuple):
    """The published HealthState and HealthStateInfo."""

    state: str
    reason: str


class Probe(threading.Thread):
    """Probes one URL.

    It is a daemon thread because a socket timeout limits neither a name lookup nor a response that arrives slowly.
    """

    def __init__(self, url: str, settings: ProbeSettings) -> None:
        super().__init__(daemon=True)
        self.url = url
        self.issuer: str | None = None
        self.expiry_time: datetime | None = None
        self.server_header = ""
        self._settings = settings
        self._url_parts = urlsplit(url)
        scheme = self._url_parts.scheme
        self._method = settings.method or _METHODS_BY_SCHEME.get(scheme, "tcp")
        port = self._url_parts.port or _DEFAULT_PORTS.get(scheme)
        if not port:
            raise ValueError(f"{url}: the scheme {scheme} has no default port; specify a port")
        self._host = self._url_parts.hostname or ""
        self._port = port
        self._results: list[Health] = []

    def get_health(self) -> Health:
        """Return the worst state so far with all its reasons. A probe that is still running has timed out."""
        results = [*self._results, self._describe_timeout()] if self.is_alive() else self._results
        worst_state = max((result.state for result in results), key=_STATES_BY_SEVERITY.index)
        reasons = dict.fromkeys(result.reason for result in results if result.state == worst_state)
        return Health(worst_state, "; ".join(reasons))

    def _describe_timeout(self) -> Health:
        return Health("critical", f"no answer in {self._settings.timeout_seconds:g} s")

    @override
    def run(self) -> None:
        self._results.append(self._check_service())

    def _check_service(self) -> Health:
        try:
            with self._connect() as connection:
                if self._method.startswith("http"):
                    status = self._send_request(connection)
                    return Health(self._classify_status(status), f"HTTP status {status}")
                return Health("ok", f"it accepts {self._method.upper()} connections")
        except TimeoutError:
            return self._describe_timeout()
        except ssl.SSLError as error:
            return self._handle_tls_error(error)
        except (OSError, UnicodeError) as error:
            return Health("critical", getattr(error, "strerror", None) or str(error))
        except http.client.HTTPException:
            return Health("critical", "its answer is not HTTP")

    def _connect(self) -> socket.socket:
        if self._method in ("tcp", "http"):
            return self._connect_tcp()
        return self._connect_tls(self._settings.verifying_context)

    def _connect_tcp(self) -> socket.socket:
        return socket.create_connection((self._host, self._port), self._settings.timeout_seconds)

    def _connect_tls(self, context: ssl.SSLContext) -> socket.socket:
        with self._connect_tcp() as tcp_socket:
            tls_socket = context.wrap_socket(tcp_socket, server_hostname=self._host)
        certificate_der = tls_socket.getpeercert(binary_form=True)
        if certificate_der:
            self._inspect_certificate(certificate_der)
        return tls_socket

    def _handle_tls_error(self, error: ssl.SSLError) -> Health:
        if isinstance(error, ssl.SSLCertVerificationError):
            # Connect again to read the issuer and expiry time of the rejected certificate.
            with suppress(OSError):
                self._connect_tls(self._settings.unverified_context).close()
            return Health("critical", f"its certificate is refused: {error.verify_message}")
        if error.reason == "TLSV13_ALERT_CERTIFICATE_REQUIRED":
            return Health("warning", "it answers only clients that have a certificate")
        reason = (error.reason or str(error)).lower().replace("_", " ")
        return Health("critical", f"TLS fails: {reason}")

    def _inspect_certificate(self, certificate_der: bytes) -> None:
        """Set `issuer` and `expiry_time`, and add a result if the certificate has expired or expires soon."""
        # The ssl module decodes only certificates that it trusts, which excludes expired ones.
        try:
            certificate = x509.load_der_x509_certificate(certificate_der)
            issuer_attributes = list(certificate.issuer)
            self.expiry_time = certificate.not_valid_after_utc
        except ValueError, x509.InvalidVersion:
            self._results.append(Health("warning", "its certificate is malformed"))
            return
        labels = {x509.NameOID.EMAIL_ADDRESS: "emailAddress", x509.NameOID.SERIAL_NUMBER: "serialNumber"}
        self.issuer = "".join(
            f"/{labels.get(attribute.oid, attribute.rfc4514_attribute_name)}={attribute.value!s}"
            for attribute in issuer_attributes
        )
        remaining_days = (self.expiry_time - datetime.now(UTC)) / timedelta(days=1)
        if remaining_days < 0:
            self._results.append(Health("critical", f"its certificate expired at {format_timestamp(self.expiry_time)}"))
        elif remaining_days < self._settings.warn_days:
            self._results.append(Health("warning", f"its certificate expires at {format_timestamp(self.expiry_time)}"))

    def _send_request(self, connection: socket.socket) -> int:
        """Send a GET request over `connection`, set `server_header`, and return the response status.

        Redirects and proxies are ignored, so that only the configured address is contacted.
        """
        target = urlunsplit(("", "", self._url_parts.path or "/", self._url_parts.query, ""))
        with closing(http.client.HTTPConnection(self._host, self._port)) as client:
            client.sock = connection
            client.request("GET", target, headers={"Host": self._url_parts.netloc, "User-Agent": "glueman"})
            response = client.getresponse()
            self.server_header = response.getheader("Server", "")
            return response.status

    def _classify_status(self, status: int) -> str:
        """Return the HealthState for the HTTP `status`."""
        if self._settings.expected_statuses:
            return "ok" if status in self._settings.expected_statuses else "critical"
        if status < 400 or status in _AUTHENTICATION_STATUSES:
            return "ok"
        return "warning" if status < 500 else "critical"
