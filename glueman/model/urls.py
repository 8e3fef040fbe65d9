"""Validation and redaction of the URLs of remote sources and databases."""

import ipaddress
import re
from urllib.parse import unquote, urlsplit

from glueman.model.errors import GluemanError

REMOTE_SCHEMES = ("http", "https", "ldap", "ldaps", "bes+http", "bes+https")
_PASSWORD_IN_URL = re.compile(r"://[^/:]*:.*@|[?&;][^=&;]*(?:password|passwd|pwd|bindpw)=", re.IGNORECASE | re.DOTALL)
# A password may contain a slash, so a slash after a colon ends the authority only if a port number precedes it.
_USERINFO = re.compile(r"(?s)(?<=://)(?:[^/:\[]*+:(?!\d*+[/?#]).*|[^/]*)@")
_SECRET_PARAMETER = re.compile(r"(?i)([?&;][\w.-]*?(?:token|authz?|key|secret|signature|passw(?:or)?d|pwd)=)[^&;\s']*")


def redact_secrets(text: str) -> str:
    """Remove the userinfo and the values of secret query parameters from `text`, a URL or a message that has one."""
    return _SECRET_PARAMETER.sub(r"\1...", _USERINFO.sub("", text))


def get_scheme(url: str) -> str:
    """Return the scheme of `url` in lower case, or "" if `url` does not contain "://"."""
    return url.partition("://")[0].lower() if "://" in url else ""


def is_http_url(text: str) -> bool:
    return get_scheme(text) in ("http", "https")


def is_loopback(host: str) -> bool:
    """Return whether `host` is a loopback IP address or "localhost". No name is resolved."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def find_url_syntax_error(url: str) -> str | None:
    """Return an error message if `url` cannot be fetched. The message omits `url`, which may contain a secret."""
    try:
        parts = urlsplit(url)
        if parts.scheme in REMOTE_SCHEMES and parts.hostname and parts.port != 0:
            return None
    except ValueError:
        return "invalid URL: the host or port is malformed"
    return f"expected SCHEME://HOST[:PORT][/PATH], where SCHEME is one of {', '.join(REMOTE_SCHEMES)}"


def find_source_url_error(url: str) -> str | None:
    """Return an error message if `url` is not valid for a remote source."""
    syntax_error = find_url_syntax_error(url)
    if syntax_error:
        return syntax_error
    if "@" in urlsplit(url).netloc:
        return "the URL contains a user name; set token_file or certificate instead"
    return None


def reject_password_in_url(url: str, hint: str) -> None:
    """Raise `GluemanError` with `hint` if `url` contains a password. SQLite URLs are file paths, and are exempt."""
    if not url.startswith("sqlite") and _PASSWORD_IN_URL.search(unquote(url)):
        raise GluemanError(f"the URL contains a password; {hint}")
