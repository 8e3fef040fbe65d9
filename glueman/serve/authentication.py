"""Maps credentials to identities: bearer tokens, client certificates and the console's sessions."""

import secrets
from hashlib import sha256

from aiohttp import web
from cachetools import TTLCache

from glueman.config import HttpConfig
from glueman.runtime.tokens import read_accepted_tokens
from glueman.serve.subjects import get_certificate_subject, parse_subject
from glueman.serve.tls import compute_fingerprint, create_server_context
from glueman.snapshot.identity import OPERATOR, Identity, create_reader_identity

_SESSION_TTL_SECONDS = 8 * 3600
_MAX_SESSIONS = 1000
_PROXY_EXTENSION_OID = bytes.fromhex("06082b0601050507010e")
"""The OID of RFC 3820's proxyCertInfo, in DER."""


def _hash_secret(secret: str) -> bytes:
    """Return the lookup key for `secret`. Unlike the secret itself, it leaks no matching prefix through timing."""
    return sha256(secret.encode(errors="replace")).digest()


class Authenticator:
    """The credentials and the TLS context of one configuration. A reload replaces the whole object."""

    def __init__(self, config: HttpConfig) -> None:
        """Read every file that `config` names. Raise GluemanError if one is unusable."""
        self.ssl_context = create_server_context(config.tls) if config.tls else None
        self.fingerprint = compute_fingerprint(config.tls.certificate) if config.tls else None
        """Local commands pin the certificate by this digest, because it names the host and not the loopback address."""
        self.operator_token = secrets.token_urlsafe()
        """The credential of commands that can read state_dir."""
        self._operator_digest = _hash_secret(self.operator_token)
        tokens = read_accepted_tokens(config.token_file) if config.token_file else []
        self._readers_by_digest = {
            _hash_secret(token): create_reader_identity(f"token {number}") for number, token in enumerate(tokens, 1)
        }
        subjects = config.tls.subjects if config.tls else ()
        self._readers_by_subject = {parse_subject(subject): create_reader_identity(subject) for subject in subjects}
        self._sessions: TTLCache[bytes, Identity] = TTLCache(_MAX_SESSIONS, _SESSION_TTL_SECONDS)

    def open_session(self, token: str) -> str | None:
        """Return a session key for a browser to store instead of `token`, or None if `token` is unknown.

        Only the console accepts session keys.
        """
        identity = self._find_token_identity(token)
        if identity is None:
            return None
        key = secrets.token_urlsafe()
        self._sessions[_hash_secret(key)] = identity
        return key

    def find_session_identity(self, key: str) -> Identity | None:
        return self._sessions.get(_hash_secret(key))

    def close_session(self, key: str) -> None:
        self._sessions.pop(_hash_secret(key), None)

    def authenticate(self, request: web.Request) -> Identity | None:
        """Return the identity that the credentials of `request` prove, or None if it has none.

        Raise HTTPUnauthorized for an unknown token, so that its sender does not conclude that there are no jobs.
        """
        # CIM clients send Basic credentials unprompted, so other schemes count as no credentials.
        header = request.headers.get("Authorization")
        if header and header[:7].lower() == "bearer ":
            identity = self._find_token_identity(header[7:])
            if identity is None:
                challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
                raise web.HTTPUnauthorized(text="unknown token\n", headers=challenge)
            return identity
        return self._find_certificate_identity(request) if self._readers_by_subject else None

    def _find_token_identity(self, token: str) -> Identity | None:
        digest = _hash_secret(token.strip())
        return OPERATOR if digest == self._operator_digest else self._readers_by_digest.get(digest)

    def _find_certificate_identity(self, request: web.Request) -> Identity | None:
        ssl_object = request.get_extra_info("ssl_object")
        certificate = ssl_object.getpeercert() if ssl_object else None
        if not certificate:
            return None
        identity = self._readers_by_subject.get(get_certificate_subject(certificate["subject"]))
        # The owner of any certificate can sign a proxy certificate, and choose the last attribute of its subject.
        # `get_verified_chain` cannot replace this check: it is empty in a resumed TLS session.
        if identity is None or _PROXY_EXTENSION_OID in ssl_object.getpeercert(binary_form=True):
            return None
        return identity
