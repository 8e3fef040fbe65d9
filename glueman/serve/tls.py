"""The server's side of TLS: its SSL context, and the fingerprint of its certificate."""

import re
import ssl
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

from glueman.config import TlsConfig
from glueman.ldap import ber
from glueman.model.errors import GluemanError

_PEM_CERTIFICATE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?-----BEGIN (?:TRUSTED |X509 )?CERTIFICATE-----([^-]*)")
# The names of the links that `openssl rehash` creates.
_HASHED_CERTIFICATE_GLOB = "????????.[0-9]"
_HASHED_CRL_GLOB = "????????.r[0-9]"


def create_server_context(config: TlsConfig) -> ssl.SSLContext:
    """Load the files that `config` names. Raise GluemanError if one is unusable."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # Without a password argument, OpenSSL would prompt for one on the terminal.
        context.load_cert_chain(config.certificate, config.key, password="")
    except OSError as error:
        message = f"http.tls: cannot use {config.certificate} with the key {config.key}: {error.strerror}"
        raise GluemanError(message) from None
    if config.ca_dir:
        _enable_client_certificates(context, config.ca_dir)
    return context


def _enable_client_certificates(context: ssl.SSLContext, ca_directory: Path) -> None:
    if not any(ca_directory.glob(_HASHED_CERTIFICATE_GLOB)):
        raise GluemanError(f"http.tls.ca_dir: {ca_directory} has no hashed certificate; run `openssl rehash` on it")
    context.load_verify_locations(capath=ca_directory)
    context.verify_mode = ssl.CERT_OPTIONAL
    # Grid clients send a proxy certificate even to request public data.
    context.verify_flags |= ssl.VERIFY_ALLOW_PROXY_CERTS
    if any(ca_directory.glob(_HASHED_CRL_GLOB)):
        # Checking only the leaf would miss the revoked signer of a proxy certificate, and a revoked intermediate CA.
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN


def compute_fingerprint(certificate_path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the first certificate in the PEM file at `certificate_path`."""
    try:
        base64_certificate, *_ = _PEM_CERTIFICATE.findall(certificate_path.read_bytes())
        der = b64decode(base64_certificate)
        # `openssl x509 -trustout` may append trust settings, which are not sent to clients.
        return sha256(der[: ber.get_element_size(der)]).hexdigest()
    except OSError, ValueError, ber.DecodeError:
        raise GluemanError(f"http.tls.certificate: cannot read a PEM certificate from {certificate_path}") from None
