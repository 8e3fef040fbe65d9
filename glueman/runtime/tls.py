"""The TLS context of every client: remote sources, commands, LDAP targets and the `endpoint` probe.

A context is cached until one of its files changes.
"""

import os
import ssl
from functools import lru_cache
from pathlib import Path

from glueman.model.errors import GluemanError
from glueman.runtime.files import FileSignature, get_file_signature

_GRID_CA_DIRECTORY = "/etc/grid-security/certificates"


class ClientContext(ssl.SSLContext):
    ca_path: Path | None
    """The argument of `get_client_context`, which gives the same context without a client certificate."""


def get_client_context(
    ca_path: Path | None, certificate_path: Path | None = None, key_path: Path | None = None
) -> ClientContext:
    """Return a context that verifies the server. Raise GluemanError if one of the files is unusable.

    `ca_path` is a file or a hashed directory of CA certificates, which replace the system's and the grid's.
    """
    grid_directory = None if ca_path else Path(os.environ.get("X509_CERT_DIR") or _GRID_CA_DIRECTORY)
    paths = (ca_path, grid_directory, certificate_path, key_path)
    return _create_context(*paths, tuple(get_file_signature(path) for path in paths if path))


@lru_cache(maxsize=32)
def _create_context(
    ca_path: Path | None,
    grid_directory: Path | None,
    certificate_path: Path | None,
    key_path: Path | None,
    _signatures: tuple[FileSignature, ...],
) -> ClientContext:
    """Create a context from the files. `_signatures` is only part of the cache key."""
    # These are curl's flags. `ssl.create_default_context` adds VERIFY_X509_STRICT, which rejects CAs that are in use,
    # such as one without keyUsage or subjectKeyIdentifier.
    context = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.ca_path = ca_path
    try:
        if not ca_path:
            context.load_default_certs()
            context.load_verify_locations(capath=grid_directory)
        elif ca_path.is_dir():
            context.load_verify_locations(capath=ca_path)
        else:
            context.load_verify_locations(cafile=ca_path)
    except OSError as error:
        raise GluemanError(f"cannot read the CA certificates in {ca_path}: {error.strerror}") from None
    if certificate_path:
        load_client_certificate(context, certificate_path, key_path)
    return context


def load_client_certificate(context: ssl.SSLContext, certificate_path: Path, key_path: Path | None) -> None:
    """Add the certificate and its key to `context`. Raise GluemanError if they are unusable."""
    try:
        # Without a password argument, OpenSSL would prompt for one on the terminal.
        context.load_cert_chain(certificate_path, key_path, password="")
    except OSError as error:
        paths = f"{certificate_path} and {key_path}" if key_path else certificate_path
        raise GluemanError(f"cannot use {paths}: {error.strerror}") from None
