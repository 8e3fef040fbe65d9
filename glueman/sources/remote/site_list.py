"""Parses a site list in the format of BDII's site-urls.conf: a name and a URL on each line."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from glueman.formats.items import format_syntax_error
from glueman.formats.reading import SourceDataBuilder, text_of
from glueman.ldap.dn import ROOT
from glueman.model.errors import SourceError
from glueman.model.urls import find_source_url_error, get_scheme, redact_secrets
from glueman.snapshot.source_data import SourceData
from glueman.sources.proxy.results import ParsedOutput

_MAX_QUOTED_LINE_LENGTH = 1000


class SiteAddress(NamedTuple):
    """One line of a site list, or the name and `url` of a provider."""

    name: str
    url: str
    has_glue2_line: bool = False
    """Whether `url` has a GLUE 1.3 base, and another line names a GLUE 2.0 base on the same server."""

    @property
    def has_ldap_base(self) -> bool:
        """Whether `url` has the only form that BDII accepts: an LDAP URL with a base DN."""
        return get_scheme(self.url).startswith("ldap") and bool(urlsplit(self.url).path.strip("/"))


def parse_site_list(source: str, output: bytes) -> ParsedOutput:
    """Parse the site list `output`. The `document` of the result is a tuple of its distinct `SiteAddress` values.

    An invalid line is a finding. Raise SourceError if there are such lines and no valid one.
    """
    builder = SourceDataBuilder(source)
    addresses: dict[SiteAddress, None] = {}
    for line_number, line in enumerate(text_of(output).split("\n"), 1):
        uncommented_line = line.replace("\t", " ").partition(" #")[0]
        words = uncommented_line.split(maxsplit=1)
        if not words or words[0].startswith("#"):
            continue
        address = SiteAddress(words[0], words[-1].strip())
        if len(words) < 2 or not get_scheme(address.url) or not f"{address.name}{address.url}".isprintable():
            message = format_syntax_error(redact_secrets(line[:_MAX_QUOTED_LINE_LENGTH]), "expected NAME URL")
            builder.note("syntax", message, line_number, private=True)
            continue
        url_error = find_source_url_error(address.url)
        if url_error:
            builder.note("syntax", f"the URL of {address.name} is invalid: {url_error}", line_number)
        else:
            addresses[address] = None

    findings = builder.finish().findings
    if findings and not addresses:
        raise SourceError("unreadable", source, f"the list has no valid site: {findings[0].message}", findings[0].line)
    return ParsedOutput(SourceData(source, findings=findings), bool(addresses), _mark_glue2_lines(addresses))


def _mark_glue2_lines(addresses: Collection[SiteAddress]) -> tuple[SiteAddress, ...]:
    """Return `addresses` with `has_glue2_line` set."""
    ldap_urls = {address: urlsplit(address.url.lower()) for address in addresses if address.has_ldap_base}
    glue2_servers = {url.netloc for url in ldap_urls.values() if url.path.endswith(ROOT)}
    glue1_addresses = {
        address for address, url in ldap_urls.items() if url.netloc in glue2_servers and not url.path.endswith(ROOT)
    }
    return tuple(address._replace(has_glue2_line=address in glue1_addresses) for address in addresses)


def append_previous_lines(source: str, output: bytes, previous_addresses: Collection[SiteAddress]) -> bytes:
    """Return the site list `output`, followed by the last valid line of each site whose line is now invalid.

    Otherwise a typing error would remove the site. The result is what is stored, so the lines survive a restart.
    """
    try:
        parsed = parse_site_list(source, output)
    except SourceError:
        return output
    lines = text_of(output).split("\n")
    invalid_lines = [lines[finding.line - 1] for finding in parsed.data.findings if finding.line]
    retained_lines = [
        f"\n{address.name} {address.url}"
        for address in previous_addresses
        if any(line.split()[0] == address.name or address.url in line for line in invalid_lines)
    ]
    return "".join([text_of(output), *retained_lines]).encode(errors="surrogateescape") if retained_lines else output


def assign_labels(
    addresses: Collection[SiteAddress], previous_labels: Mapping[str, SiteAddress]
) -> dict[str, SiteAddress]:
    """Return `addresses` by unique labels: "NAME", and if a name repeats, "NAME 2" and so on.

    An address keeps its label from `previous_labels`, so adding or removing a line renames no other source.
    """
    current_addresses = set(addresses)
    labels_by_address = {address: label for label, address in previous_labels.items() if address in current_addresses}
    retained_labels = set(labels_by_address.values())
    counts_by_name: Counter[str] = Counter()
    for address in addresses:
        while address not in labels_by_address:
            counts_by_name[address.name] += 1
            number = counts_by_name[address.name]
            label = address.name if number == 1 else f"{address.name} {number}"
            if label not in retained_labels:
                labels_by_address[address] = label
    return {labels_by_address[address]: address for address in addresses}
