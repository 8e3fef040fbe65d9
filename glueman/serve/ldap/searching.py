"""Find the entries in the scope of a search that match its filter."""

from typing import NamedTuple

from glueman.ldap.dn import PARSED_DNS, normalize_dn
from glueman.ldap.messages import ResultCode, ResultError
from glueman.serve.ldap.directory import Directory
from glueman.serve.ldap.entries import Entry
from glueman.serve.ldap.filters import FilterParser, WouldBlockError
from glueman.serve.ldap.indexes import EntrySet
from glueman.serve.ldap.terms import MATCH_ALL, Term

SCOPE_BASE = 0
SCOPE_ONE_LEVEL = 1
SCOPE_SUBTREE = 2
SCOPE_SUBORDINATES = 3

_MAX_SELECTIVE_MATCHES = 32
"""Up to this many matches, checking their DNs is faster than traversing even a small subtree."""
_MAX_INLINE_MATCHES = 20_000
"""A filter that may match more entries in a large subtree is not evaluated on the event loop."""

_GROUP_RDN_PREFIX = "GLUE2GroupID="
_RESOURCE_GROUP = f",{_GROUP_RDN_PREFIX}resource,"
_SERVICES_GROUP = f",{_GROUP_RDN_PREFIX}services,"
_GROUP_ALIASES = ((_RESOURCE_GROUP, _SERVICES_GROUP), (_SERVICES_GROUP, _RESOURCE_GROUP))
"""ARC names the group of services `services`, and BDII names it `resource`. Each is served as a view of the other."""


class SearchResult(NamedTuple):
    directory: Directory
    entries: list[Entry]
    alias_dns: dict[Entry, str]
    """The DNs to return for the entries that were found through the alias of their group."""


def parse_dn_key(dn: bytes) -> str:
    """Return the key for the `dn` of a request. Raise ResultError if `dn` is invalid."""
    try:
        return normalize_dn(PARSED_DNS[dn.decode()].dn)
    except ValueError:
        raise ResultError(ResultCode.INVALID_DN_SYNTAX, "invalid DN") from None


def get_entry(directory: Directory, key: str) -> Entry:
    """Return the entry at `key` or at its alias. Otherwise raise ResultError with the nearest existing ancestor."""
    entry = directory.entries.get(key) or directory.entries.get(_get_alias_key(key) or key)
    if entry:
        return entry
    while key and key not in directory.entries:
        key = normalize_dn(PARSED_DNS[key].parent_dn)
    raise ResultError(ResultCode.NO_SUCH_OBJECT, matched=directory.entries[key].node.dn if key else "")


def search_directory(
    directory: Directory,
    base_key: str,
    scope: int,
    encoded_filter: tuple[int, bytes],
    deadline: float,
    is_on_event_loop: bool,
) -> SearchResult:
    """Return the entries in `scope` of `base_key` that match `encoded_filter`, a BER tag and content.

    Raise ResultError for an invalid search, QueryTimeoutError after `deadline`, and with `is_on_event_loop`
    WouldBlockError for an expensive search.
    """
    base = get_entry(directory, base_key)
    term = FilterParser(directory, deadline, is_on_event_loop).parse_filter(*encoded_filter)
    entries = list(_select_in_scope(directory, base, scope, term, is_on_event_loop)) if base.key == base_key else []

    alias_key = _get_alias_key(base_key)
    alias_base = directory.entries.get(alias_key) if alias_key else None
    if not alias_base:
        return SearchResult(directory, entries, {})
    if is_on_event_loop:
        raise WouldBlockError
    alias_dns = {}
    for entry in _select_in_scope(directory, alias_base, scope, term, is_on_event_loop):
        dn = entry.node.dn[: -len(alias_base.node.dn)] + base_key
        if normalize_dn(dn) not in directory.entries:
            alias_dns[entry] = dn
    return SearchResult(directory, [*entries, *alias_dns], alias_dns)


def _get_alias_key(key: str) -> str | None:
    """Return `key` with the other name for its group of services, or None if it is not in such a group."""
    if _GROUP_RDN_PREFIX not in key:
        return None
    delimited_key = f",{key}"
    for group, alias in _GROUP_ALIASES:
        if group in delimited_key:
            return delimited_key.replace(group, alias, 1)[1:]
    return None


def _select_in_scope(directory: Directory, base: Entry, scope: int, term: Term, is_on_event_loop: bool) -> EntrySet:
    if scope == SCOPE_BASE:
        return term.select_entries((base,))
    if scope == SCOPE_ONE_LEVEL:
        return term.select_entries(dict.fromkeys(directory.list_children(base.key)))

    # Start from whichever is smaller: the subtree, or the matches in the whole directory.
    subtree = directory.get_small_subtree(base.key) if term.max_matches > _MAX_SELECTIVE_MATCHES else None
    if subtree is None:
        if is_on_event_loop and term.max_matches > _MAX_INLINE_MATCHES:
            is_cached = term is MATCH_ALL and directory.is_subtree_cached(base.key)
            if not is_cached:
                raise WouldBlockError
        if term.max_matches > len(directory.entries) // 2:
            subtree = directory.get_subtree(base.key)

    matches = term.select_entries(subtree)
    if subtree is None and not directory.is_only_root(base.key):
        suffix = f",{base.key}"
        matches = [entry for entry in matches if entry.key.endswith(suffix) or entry is base]
    if scope == SCOPE_SUBORDINATES:
        return [entry for entry in matches if entry is not base]
    return matches
