"""Relocates a remote source's LDAP entries to this server's level. Each keeps its DN relative to its site.

For example, at the level `top` a service of the site NORTH moves

    from  GLUE2GroupID=resource,o=glue
    to    GLUE2GroupID=resource,GLUE2DomainID=NORTH,GLUE2GroupID=grid,o=glue

"Hierarchies" in docs/aggregating.md lists all cases.
"""

from functools import cache

from glueman.ldap.dn import (
    PARSED_DNS,
    ROOT,
    ParsedDn,
    format_rdn,
    get_rdn_class,
    list_dn_path,
    normalize_dn,
    replace_rdn_value,
)
from glueman.ldap.mapping import GROUP_ID
from glueman.model.classes import DOMAIN, SERVICE
from glueman.model.entity import EntityFragment, ForeignEntry
from glueman.model.errors import quote_excerpt
from glueman.model.findings import Finding, Report
from glueman.model.limits import MAX_NESTING_DEPTH, MAX_VALUE_BYTES
from glueman.snapshot.source_data import Provenance, SourceData
from glueman.sources.config import TreeLayout

GLUE1_ROOT = "o=grid"
GLUE1_RESOURCE_DN = f"mds-vo-name=resource,{GLUE1_ROOT}"
_GRID_GROUP_DN = f"{GROUP_ID}=grid,{ROOT}"
RESOURCE_GROUP_DN = f"{GROUP_ID}=resource,{ROOT}"
# Both are well below what the LDIF reader accepts, because entries are added below a DN, and escaping lengthens it.
_MAX_DN_DEPTH = MAX_NESTING_DEPTH // 2
_MAX_DN_LENGTH = MAX_VALUE_BYTES // 16
_DN_REQUIREMENT = (
    f"a DN must be under {ROOT} or {GLUE1_ROOT}, with at most {_MAX_DN_DEPTH} RDNs and {_MAX_DN_LENGTH} characters"
)


def relocate_source_data(
    data: SourceData, layout: TreeLayout, site_name: str, is_site_member: bool = False
) -> SourceData:
    """Return `data` with the DNs for `layout`. Its fragments are modified in place, so they must be newly parsed.

    `site_name` is the source's name in the configuration or the site list. It names the GLUE 1.3 site if nothing else
    does. With `is_site_member`, the level `site` puts even the entries of other domains into its own site's subtree,
    which is all that a top level searches.
    """
    assert data.origin
    relocator = DnRelocator(data, layout, site_name, is_site_member)
    report = Report()
    _relocate_fragments(data.fragments, layout, relocator, report)

    entries: list[ForeignEntry] = []
    new_dns_by_old_dn: dict[str, str] = {}
    for entry in data.entries:
        new_dn = relocator.relocate(entry.dn)
        if not new_dn:
            message = f"the entry {quote_excerpt(entry.dn, 200)} is dropped: {_DN_REQUIREMENT}"
            report.add(Finding("unknown-suffix", message, data.source, entry.line, private=entry.is_private))
            continue
        # The LDAP tree generates its own roots, and the entry of a site that the remote server called "resource".
        if new_dn in (ROOT, _GRID_GROUP_DN, GLUE1_ROOT) or PARSED_DNS[new_dn].value != PARSED_DNS[entry.dn].value:
            continue
        entries.append(entry._replace(dn=new_dn))
        new_dns_by_old_dn[normalize_dn(entry.dn)] = normalize_dn(new_dn)

    provenance = tuple(_relocate_provenance(route, new_dns_by_old_dn) for route in data.origin.provenance)
    return data._replace(
        entries=tuple(entries), findings=(*data.findings, *report), origin=data.origin._replace(provenance=provenance)
    )


def is_mds_vo_name(dn: ParsedDn) -> bool:
    """Return whether the first RDN of `dn` is an Mds-Vo-name, which groups the entries of GLUE 1.3."""
    return dn.attribute.lower() == "mds-vo-name"


def get_glue1_site(dn: ParsedDn) -> str | None:
    """Return the name of the GLUE 1.3 site whose entry is `dn`, or None if it is another kind of entry."""
    if is_mds_vo_name(dn) and dn.value.lower() not in ("local", "resource"):
        return dn.value
    return None


def _is_glue1_top_group(dn: ParsedDn) -> bool:
    return is_mds_vo_name(dn) and dn.value.lower() == "local"


def _is_within_limits(dn: str) -> bool:
    return len(dn) <= _MAX_DN_LENGTH and dn.count(",") < _MAX_DN_DEPTH


class DnRelocator:
    """Maps the DNs of one source's output to this server's level."""

    def __init__(self, data: SourceData, layout: TreeLayout, site_name: str, is_site_member: bool = False) -> None:
        self._level = layout.level
        self._domain_parent_dn = _GRID_GROUP_DN if layout.level == "top" else ROOT
        self._sites_by_service = {
            fragment.id: domain_id
            for fragment in data.fragments
            if fragment.cls.top is SERVICE
            for domain_id in fragment.values.get("AdminDomainID", ())
        }
        self._own_site = layout.site if layout.level == "site" else None
        self._enclosing_site = self._own_site if is_site_member else None
        self._default_site = self._own_site or next(iter(self._sites_by_service.values()), None)
        self._default_glue1_site = self._default_site or site_name
        # Many fragments have the same parent DN.
        self.relocate = cache(self._relocate)

    def get_domain_parent_dn(self, domain_id: str) -> str:
        """Return the new parent DN for the domain `domain_id`, which is at the top of the source's tree."""
        enclosing_site = self._get_enclosing_site(domain_id)
        return f"{format_rdn(DOMAIN, enclosing_site)},{ROOT}" if enclosing_site else self._domain_parent_dn

    def _get_enclosing_site(self, site: str) -> str | None:
        """Return this server's own site if the subtree of another `site` goes below it."""
        if self._enclosing_site and self._enclosing_site.casefold() != site.casefold():
            return self._enclosing_site
        return None

    def _relocate(self, dn: str, service_id: str | None = None) -> str | None:
        """Return the new DN for `dn`, or None if it is outside both trees or exceeds the limits.

        `service_id` is given if `dn` is the parent of that service.
        """
        if not _is_within_limits(dn):
            return None
        root, *path = list_dn_path(dn) or [PARSED_DNS[dn]]
        if root.dn == GLUE1_ROOT:
            new_dn = self._relocate_glue1(dn, path)
        elif root.dn == ROOT:
            new_dn = self._relocate_glue2(dn, path, service_id)
        else:
            return None
        return new_dn if _is_within_limits(new_dn) else None

    def _relocate_glue2(self, dn: str, path: list[ParsedDn], service_id: str | None) -> str:
        """Return the new DN for `dn`. `path` leads from below the root down to `dn`."""
        old_base = ROOT
        if path and path[0].dn == _GRID_GROUP_DN:
            old_base = _GRID_GROUP_DN
            path = path[1:]
        if not path:
            return self._domain_parent_dn
        if get_rdn_class(path[0]) is DOMAIN:
            return dn.removesuffix(old_base) + self.get_domain_parent_dn(path[0].value)

        # The DN has no domain, as at the level `resource`, so the site comes from the service.
        service_id = PARSED_DNS[dn].ids_by_class.get(SERVICE, service_id)
        site = self._own_site or self._sites_by_service.get(service_id or "", self._default_site)
        if not site or self._level == "resource":
            return dn.removesuffix(old_base) + ROOT
        return f"{dn.removesuffix(old_base)}{format_rdn(DOMAIN, site)},{self._domain_parent_dn}"

    def _relocate_glue1(self, dn: str, path: list[ParsedDn]) -> str:
        """Return the new DN for `dn`. `path` leads from below the root down to `dn`."""
        if len(path) > 1 and _is_glue1_top_group(path[0]) and get_glue1_site(path[1]):
            path = path[1:]
        if not path or not is_mds_vo_name(path[0]) or self._level == "resource":
            return dn
        old_base = path[0]
        # Some resources have their GLUE 1.3 entries in the group "local". ARC's own schema stays there for its clients.
        is_glue1_entry = len(path) > 1 and path[1].attribute.lower().startswith("glue")
        if _is_glue1_top_group(old_base) and not (self._enclosing_site and is_glue1_entry):
            return dn
        site = get_glue1_site(old_base) or self._default_glue1_site
        parent_name = "local" if self._level == "top" else self._get_enclosing_site(site)
        site_parent_dn = f"{replace_rdn_value(old_base, parent_name)},{GLUE1_ROOT}" if parent_name else GLUE1_ROOT
        return f"{dn.removesuffix(old_base.dn)}{replace_rdn_value(old_base, site)},{site_parent_dn}"


def _relocate_fragments(
    fragments: tuple[EntityFragment, ...], layout: TreeLayout, relocator: DnRelocator, report: Report
) -> None:
    """Update the `parent_dn` of `fragments`. None gives an entity its default DN."""
    for fragment in fragments:
        old_dn = fragment.parent_dn
        if old_dn:
            new_dn = relocator.relocate(old_dn, fragment.id if fragment.cls.top is SERVICE else None)
            if not new_dn:
                report.add(fragment.create_finding("dn-mismatch", f"the entity gets its default DN: {_DN_REQUIREMENT}"))
            if old_dn in (ROOT, _GRID_GROUP_DN):
                # Any other entity gets its default DN. Directly below the root, it would stay outside its site.
                new_dn = relocator.get_domain_parent_dn(fragment.id) if fragment.cls.top is DOMAIN else None
            fragment.parent_dn = new_dn if new_dn and new_dn.endswith(ROOT) else None
        elif layout.level == "site" and layout.site and _is_arc_service(fragment):
            # ARC's domain ID is not the site's, and a top level searches only below the site's domain.
            fragment.parent_dn = relocator.relocate(RESOURCE_GROUP_DN)
            fragment.has_assigned_dn = True


def _is_arc_service(fragment: EntityFragment) -> bool:
    if fragment.cls.top is not SERVICE or fragment.is_reference_only:
        return False
    return any(domain_id.startswith("urn:ad:") for domain_id in fragment.values.get("AdminDomainID", ()))


def _relocate_provenance(route: Provenance, new_dns_by_old_dn: dict[str, str]) -> Provenance:
    """Return `route` with the new DNs of its entries outside the model, and without those that were dropped."""
    new_dns = frozenset(filter(None, map(new_dns_by_old_dn.get, route.names.get("", ()))))
    return route._replace(names={**route.names, "": new_dns})
