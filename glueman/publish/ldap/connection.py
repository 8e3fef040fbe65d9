"""Connect to the LDAP server of a target, and add hints about the target's settings to the client's errors."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from glueman.config import PublishConfig
from glueman.ldap.changes import ENTRY_UUID, Change
from glueman.ldap.client import LdapClient, LdapError, open_client
from glueman.ldap.dn import PARSED_DNS, normalize_dn
from glueman.ldap.messages import LdapResult, ResultCode
from glueman.ldap.url import LdapUrl, parse_ldap_url
from glueman.model.errors import GluemanError
from glueman.model.urls import is_loopback
from glueman.publish.base import TargetError
from glueman.publish.ldap.entries import ActualEntry, normalize_attribute_name
from glueman.publish.passwords import read_password
from glueman.runtime.tls import get_client_context

_INVALID_URL_MESSAGE = "invalid LDAP URL; expected ldap://HOST[:PORT], optionally with a suffix such as /o=glue"
_CONNECTION_LEVEL_CODES = (
    ResultCode.STRONGER_AUTH_REQUIRED,
    ResultCode.CONFIDENTIALITY_REQUIRED,
    ResultCode.BUSY,
    ResultCode.UNAVAILABLE,
)
"""Results that do not depend on the entry, so that every other write would also fail."""
_HINTS_BY_ERROR_TEXT = frozendict(
    {
        "certificate verify failed": "use the host name in the server's certificate, and set ca_file to its CA",
        "startTLS failed": "the server offers no TLS, and only starttls = false or --no-starttls allows clear text",
    }
)


class ServerSettings(NamedTuple):
    url: LdapUrl
    uses_tls: bool
    """True for ldaps:// and for StartTLS."""
    suffix: str
    """The normalized DN of the only tree to publish, or empty for all trees."""


def parse_server_settings(settings: PublishConfig) -> ServerSettings:
    """Validate the URL, TLS and bind options in `settings`. Raise GluemanError."""
    try:
        url = parse_ldap_url(settings.url)
        suffix = PARSED_DNS[url.base_dn]
    except ValueError:
        raise GluemanError(_INVALID_URL_MESSAGE) from None
    if url.search_filter is not None or suffix.parent_dn:
        raise GluemanError(_INVALID_URL_MESSAGE)

    if settings.starttls and url.is_tls:
        raise GluemanError("starttls requires ldap://; ldaps:// always uses TLS")
    use_starttls = settings.starttls
    if use_starttls is None:
        use_starttls = bool(settings.bind_dn) and not is_loopback(url.host)
    uses_tls = url.is_tls or use_starttls
    if settings.ca_file and not uses_tls:
        raise GluemanError("ca_file requires ldaps:// or starttls")
    if bool(settings.bind_dn) != bool(settings.password_file or settings.password_env):
        raise GluemanError("expected bind_dn together with password_file or password_env")
    return ServerSettings(url, uses_tls, normalize_dn(suffix.dn))


@contextmanager
def open_connection(server: ServerSettings, settings: PublishConfig) -> Iterator[LdapClient]:
    """Connect and bind. Convert any LdapError, also from the body of the `with` statement, to TargetError."""
    password = read_password(settings)
    tls_context = _get_tls_context(settings) if server.uses_tls else None
    try:
        with open_client(
            server.url,
            bind_dn=settings.bind_dn,
            password=password,
            tls_context=tls_context,
            timeout_seconds=settings.timeout,
        ) as client:
            yield client
    except LdapError as error:
        hint = _get_hint(error)
        raise TargetError(f"{error}; {hint}" if hint else str(error)) from None


def _get_tls_context(settings: PublishConfig) -> ssl.SSLContext:
    try:
        return get_client_context(settings.ca_file)
    except GluemanError as error:
        raise TargetError(str(error)) from None


def _get_hint(error: LdapError) -> str | None:
    if error.code in (ResultCode.SIZE_LIMIT_EXCEEDED, ResultCode.ADMIN_LIMIT_EXCEEDED):
        return "raise the server's size limit for this bind DN"
    return next((hint for text, hint in _HINTS_BY_ERROR_TEXT.items() if text in str(error)), None)


def read_actual_entries(client: LdapClient, suffixes: list[str]) -> dict[str, ActualEntry]:
    """Return all entries in the trees at `suffixes`, by normalized DN."""
    entries = {}
    uuid_name = normalize_attribute_name(ENTRY_UUID)
    for suffix in suffixes:
        for raw_dn, raw_attributes in client.iter_subtree(suffix, ("*", ENTRY_UUID)):
            try:
                dn = PARSED_DNS[raw_dn].dn
            except ValueError:
                continue  # This publisher cannot have written a DN that it cannot parse.
            attributes = {normalize_attribute_name(name): values for name, values in raw_attributes}
            uuid_values = attributes.pop(uuid_name, None)
            entries[normalize_dn(dn)] = ActualEntry(dn, attributes, uuid_values[0] if uuid_values else "")
    return entries


def send_change(client: LdapClient, change: Change) -> LdapResult:
    """Send `change` and return its result. Raise TargetError if the server would refuse any change."""
    result = client.send_change(change)
    if result.code in _CONNECTION_LEVEL_CODES:
        hint = "; set bind_dn and a password" if client.is_anonymous else ""
        raise TargetError(f"cannot write: {result}{hint}")
    return result
