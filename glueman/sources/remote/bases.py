"""Which subtrees an LDAP URL stands for. In a site list, a GLUE 1.3 base DN implies a GLUE 2.0 one, as in BDII."""

from glueman.ldap.dn import PARSED_DNS, ROOT, format_rdn, normalize_dn
from glueman.model.classes import DOMAIN
from glueman.sources.remote.relocation import (
    GLUE1_RESOURCE_DN,
    GLUE1_ROOT,
    RESOURCE_GROUP_DN,
    get_glue1_site,
    is_mds_vo_name,
)


def list_base_dns(base_dn: str, listed_as: str | None, has_glue2_line: bool) -> list[str]:
    """Return the DNs to search for a URL whose path is `base_dn`. `listed_as` is its name in a site list, if any.

    With `has_glue2_line`, another line fetches the GLUE 2.0 entries of the host, and a second copy would clash.
    """
    if not base_dn:
        return [ROOT, GLUE1_ROOT]
    if not listed_as:
        return [base_dn]
    parsed_dn = PARSED_DNS[base_dn]
    if not is_mds_vo_name(parsed_dn) or parsed_dn.parent_dn != GLUE1_ROOT:
        return [base_dn]
    site_name = get_glue1_site(parsed_dn)
    if not site_name:
        if has_glue2_line:
            return [base_dn]
        return [RESOURCE_GROUP_DN if is_resource_base(base_dn) else ROOT, base_dn]
    domain_dns = [f"{format_rdn(DOMAIN, domain_id)},{ROOT}" for domain_id in (listed_as, site_name)]
    return [*domain_dns, base_dn]


def is_resource_base(base_dn: str) -> bool:
    """Return whether `base_dn` is where a BDII has the entries of its own host. Raise ValueError if it is invalid."""
    return normalize_dn(PARSED_DNS[base_dn].dn) in (RESOURCE_GROUP_DN, GLUE1_RESOURCE_DN)
