"""Fetch a remote source's subtrees from an LDAP server, and convert the entries to LDIF."""

import asyncio
import re
import ssl
from collections.abc import Iterator

from ldap3.core.exceptions import LDAPException

from glueman.formats.ldif.syntax import format_ldif_line
from glueman.ldap.async_client import ResponseTooLargeError, search_subtrees
from glueman.ldap.ber import DecodeError
from glueman.ldap.dn import ROOT
from glueman.ldap.mapping import GROUP_ID
from glueman.ldap.protocol import PROVENANCE_CONTROL_OID, PROVENANCE_REQUEST_CONTROL
from glueman.ldap.search import MATCH_ALL_FILTER, PagedSearch, decode_attribute, decode_entries
from glueman.ldap.url import LdapUrl, parse_ldap_url
from glueman.model.errors import SourceError, quote_excerpt
from glueman.model.findings import Finding
from glueman.model.urls import redact_secrets
from glueman.runtime.cache import BoundedCache
from glueman.runtime.errors import create_size_error, create_timeout_error
from glueman.runtime.http import ClientOptions
from glueman.snapshot.provenance import format_preamble, is_own_response
from glueman.sources.remote.bases import is_resource_base, list_base_dns
from glueman.sources.remote.own_address import is_own_address
from glueman.sources.remote.own_tree import OWN_TREE_OUTPUT
from glueman.sources.remote.relocation import RESOURCE_GROUP_DN
from glueman.sources.remote.request import FetchRequest
from glueman.sources.run import RunOutput

_OUTSIDE_GRID_FILTER = f"(!({GROUP_ID}:dn:=grid))"
"""Excludes the other sites that a top level serves."""


async def fetch_entries(request: FetchRequest) -> RunOutput:
    """Search the subtrees that the URL of `request` names. Raise SourceError.

    The output stays BER-encoded until `convert_to_ldif` converts it, so that an unchanged response is never decoded.
    """
    source = redact_secrets(request.url)
    options = request.client
    try:
        async with asyncio.timeout(options.timeout_seconds or None):
            return await _fetch_subtrees(request, source)
    except TimeoutError:
        raise create_timeout_error(source, options.timeout_seconds) from None
    except ResponseTooLargeError:
        raise create_size_error(source, options.max_bytes) from None
    except (OSError, ValueError, LDAPException, DecodeError) as error:
        reason = str(error) or "the connection was closed"
        raise SourceError("source-failed", source, f"cannot search the LDAP server: {reason}") from None


async def _fetch_subtrees(request: FetchRequest, source: str) -> RunOutput:
    url = parse_ldap_url(request.url)
    is_listed_resource = bool(request.site_name) and is_resource_base(url.base_dn)
    if is_listed_resource and await is_own_address(url.host, url.port, request.listen_address):
        return RunOutput(OWN_TREE_OUTPUT)

    base_dns = list_base_dns(url.base_dn, request.site_name, request.has_glue2_line)
    searches = await _run_searches(url, base_dns, request.client)
    is_group_implied = len(base_dns) > 1 and RESOURCE_GROUP_DN in base_dns
    if is_group_implied and searches[RESOURCE_GROUP_DN].is_base_absent:
        # Every BDII has that group. Another server has its services elsewhere, such as below their domain.
        search_filter = f"(&{url.search_filter or MATCH_ALL_FILTER}{_OUTSIDE_GRID_FILTER})"
        searches |= await _run_searches(url._replace(search_filter=search_filter), [ROOT], request.client)

    run = _build_output(_select_successful(searches, source), source)
    # The address does not identify this server behind a forwarded port.
    if is_listed_resource and is_own_response(run.output, source):
        return RunOutput(OWN_TREE_OUTPUT)
    return run


async def _run_searches(url: LdapUrl, base_dns: list[str], options: ClientOptions) -> dict[str, PagedSearch]:
    tls_context = options.tls if isinstance(options.tls, ssl.SSLContext) else None
    return await search_subtrees(
        url, base_dns, controls=PROVENANCE_REQUEST_CONTROL, tls_context=tls_context, max_bytes=options.max_bytes
    )


def _select_successful(searches: dict[str, PagedSearch], source: str) -> list[PagedSearch]:
    """Return the successful `searches`. Raise SourceError if there is none, or if the search of a subtree failed."""
    successful = [search for search in searches.values() if search.result and search.result.is_success]
    for base_dn, search in searches.items():
        result = search.result
        assert result
        # A response that a limit truncated is a failure, not a smaller site.
        if not result.is_success and not (successful and search.is_base_absent):
            message = f"the search of {quote_excerpt(base_dn, 200)} ended with {result}, result {result.code}"
            raise SourceError("source-failed", source, message)
    return successful


def _build_output(searches: list[PagedSearch], source: str) -> RunOutput:
    preambles = [
        format_preamble(search.controls[PROVENANCE_CONTROL_OID])
        for search in searches
        if PROVENANCE_CONTROL_OID in search.controls
    ]
    output = b"".join([*preambles, *(search.entries for search in searches)])
    referral_count = sum(search.reference_count for search in searches)
    if not referral_count:
        return RunOutput(output)
    message = f"the server refers to other servers for {referral_count} of its subtrees"
    return RunOutput(output, findings=(Finding("referral", message, source),))


def _format_attribute(content: bytes) -> str:
    name, values = decode_attribute(content)
    if not re.fullmatch(r"[\w.;-]+", name) or name.lower() == "dn":
        raise ValueError(f"invalid attribute name {quote_excerpt(name)}")
    return "".join([format_ldif_line(name, value) for value in values if value])


_ATTRIBUTE_LINES = BoundedCache(_format_attribute, len)
"""The LDIF lines of an encoded attribute. Most attributes of a grid occur many times."""


def _iter_ldif_records(messages: bytes) -> Iterator[str]:
    for dn, attributes in decode_entries(messages):
        dn_line = format_ldif_line("dn", dn.decode(errors="surrogateescape"))
        yield dn_line + "".join([_ATTRIBUTE_LINES[content] for _, content in attributes])


def convert_to_ldif(messages: bytes, source: str) -> bytes:
    """Convert the entries in `messages`, from `fetch`, to LDIF. Raise SourceError."""
    try:
        return "\n".join(_iter_ldif_records(messages)).encode()
    except (DecodeError, ValueError) as error:
        raise SourceError("unreadable", source, f"an entry is malformed: {error}") from None
