"""Parse the LDAP URLs (RFC 4516) that name a subtree, with an optional filter."""

from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_DEFAULT_PORTS = frozendict(ldap=389, ldaps=636)


class LdapUrl(NamedTuple):
    host: str
    port: int
    is_tls: bool
    """True for ldaps://."""
    base_dn: str
    search_filter: str | None
    """None if the URL has no query, and empty if its query has no filter."""


def parse_ldap_url(url: str) -> LdapUrl:
    """Parse `url`. Raise ValueError if it has a user name, attributes, extensions, or a scope other than `sub`."""
    parts = urlsplit(url)
    attributes, scope, search_filter, *extensions = map(unquote, f"{parts.query}??".split("?"))
    is_subtree_search = not attributes and scope in ("", "sub") and not any(extensions)
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.username or not is_subtree_search:
        raise ValueError("invalid URL; expected ldap://HOST:PORT/BASE or ldap://HOST:PORT/BASE??sub?FILTER")
    return LdapUrl(
        host=parts.hostname,
        port=parts.port or _DEFAULT_PORTS[parts.scheme],
        is_tls=parts.scheme == "ldaps",
        base_dn=unquote(parts.path[1:]),
        search_filter=search_filter if parts.query else None,
    )
