"""A grid of BDII hosts: a CE and an SE, the site BDIIs of NORTH, its subsite and SOUTH, and a top BDII at NORTH."""

from pathlib import Path
from typing import NamedTuple

from glueman.ldap.messages import ResultCode
from tests.bdii.support import build_record, parse_entries
from tests.support.ldap import run_ldapsearch
from tests.support.sites import Site
from tests.support.system import require_system_file

RESOURCE_BASE = "mds-vo-name=resource,o=grid"


class Host(NamedTuple):
    level: str
    site: str
    ldif: str
    site_list: tuple[tuple[str, str, str], ...] = ()
    """The name, the host and the base DN of each line."""


def build_service(name, site, group_dn="GLUE2GroupID=resource,o=glue", glue1_dn=RESOURCE_BASE):
    """Return a service with an endpoint, a policy and an extension, and its GLUE 1.3 entry."""
    service_dn = f"GLUE2ServiceID={name},{group_dn}"
    endpoint_dn = f"GLUE2EndpointID={name}/e,{service_dn}"
    records = {
        service_dn: f"objectClass: GLUE2Service|GLUE2ServiceID: {name}|GLUE2ServiceType: org.example"
        f"|GLUE2ServiceQualityLevel: production|GLUE2ServiceAdminDomainForeignKey: {site}",
        f"GLUE2ExtensionLocalID=rack,{service_dn}": "objectClass: GLUE2Extension|GLUE2ExtensionLocalID: rack"
        f"|GLUE2ExtensionKey: rack|GLUE2ExtensionValue: 7|GLUE2ExtensionEntityForeignKey: {name}",
        endpoint_dn: f"objectClass: GLUE2Endpoint|GLUE2EndpointID: {name}/e|GLUE2EndpointURL: https://{name}.invalid/"
        "|GLUE2EndpointInterfaceName: https|GLUE2EndpointQualityLevel: production|GLUE2EndpointHealthState: ok"
        f"|GLUE2EndpointServingState: production|GLUE2EndpointServiceForeignKey: {name}",
        f"GLUE2PolicyID={name}/p,{endpoint_dn}": "objectClass: GLUE2Policy|objectClass: GLUE2AccessPolicy"
        f"|GLUE2PolicyID: {name}/p|GLUE2PolicyScheme: basic|GLUE2PolicyRule: vo:ops"
        f"|GLUE2AccessPolicyEndpointForeignKey: {name}/e",
        f"GlueServiceUniqueID={name},{glue1_dn}": "objectClass: GlueTop|objectClass: GlueService"
        f"|GlueServiceUniqueID: {name}",
    }
    return "".join(build_record(dn, *lines.split("|")) for dn, lines in records.items())


def build_domain(site):
    return build_record(
        f"GLUE2DomainID={site},o=glue",
        "objectClass: GLUE2Domain",
        "objectClass: GLUE2AdminDomain",
        f"GLUE2DomainID: {site}",
    )


def build_site_host(site, *site_list):
    ldif = build_domain(site) + build_service(f"{site.lower()}-bdii", site)
    ldif += build_record(f"mds-vo-name={site},o=grid", "objectClass: MDS", f"mds-vo-name: {site}")
    ldif += build_record(
        f"GlueSiteUniqueID={site},{RESOURCE_BASE}",
        "objectClass: GlueTop",
        "objectClass: GlueSite",
        f"GlueSiteUniqueID: {site}",
    )
    return Host("site", site, ldif, (("SITE_BDII", site, RESOURCE_BASE), *site_list))


HOSTS = {
    "ce": Host("resource", "NORTH", build_service("ce", "NORTH")),
    "se": Host("resource", "NORTH", build_service("se", "NORTH", glue1_dn="mds-vo-name=local,o=grid")),
    "SUB": build_site_host("SUB"),
    "SOUTH": build_site_host("SOUTH"),
    "NORTH": build_site_host(
        "NORTH",
        ("CE", "ce", RESOURCE_BASE),
        ("SE", "se", "GLUE2GroupID=resource,o=glue"),
        ("SE1", "se", "mds-vo-name=local,o=grid"),
        # With a GLUE 1.3 base, slapd would reject the subsite's group, and a BDII would lose the entries below it.
        ("SUB", "SUB", "GLUE2DomainID=SUB,o=glue"),
        ("TOP", "top", RESOURCE_BASE),
    ),
    "top": Host(
        "top",
        "NORTH",
        build_service("top-bdii", "NORTH"),
        (("NORTH", "NORTH", "mds-vo-name=NORTH,o=grid"), ("SOUTH", "SOUTH", "mds-vo-name=SOUTH,o=grid")),
    ),
}


def fetch_ldif(port, base_dn):
    result = run_ldapsearch(port, base_dn, status=None)
    assert result.returncode in (ResultCode.SUCCESS, ResultCode.NO_SUCH_OBJECT, ResultCode.UNAVAILABLE), result.stderr
    return result.stdout


def fetch_entries(port):
    """Return the entries of the server at `port` without its roots and groups, which may be empty or generated.

    bdii-update changes DNs, attribute names and the values of naming attributes to lower case.
    """
    entries = parse_entries((fetch_ldif(port, "o=glue") + fetch_ldif(port, "o=grid")).lower())
    return {
        dn: {name: sorted(values) for name, values in attributes.items()}
        for dn, attributes in entries.items()
        if not dn.startswith(("o=", "glue2groupid=", "mds-vo-name="))
    }


def write_static_files(site, host):
    site.write("ldif/default.ldif", Path(require_system_file("/usr/share/bdii/default.ldif")).read_text())
    site.write("ldif/host.ldif", host.ldif)


def migrate_host(directory, host, ports, port):
    """Return a site with the configuration that docs/from-bdii.md gives for `host`."""
    site = Site(directory)
    write_static_files(site, host)
    for name in "provider", "plugin":
        (directory / name).mkdir()
    site.write("bdii.conf", "BDII_LDIF_DIR=ldif\nBDII_PROVIDER_DIR=provider\nBDII_PLUGIN_DIR=plugin\n")
    config = f"site = '{host.site}'\n" if host.level == "site" else ""
    config += f"[ldap]\nlisten = '127.0.0.1:{port}'\nlevel = '{host.level}'\n[providers.bdii]\nbdii = 'bdii.conf'\n"
    if host.site_list:
        lines = [f"{name} ldap://localhost:{ports[target]}/{base_dn}\n" for name, target, base_dn in host.site_list]
        site.write("urls.conf", "".join(lines))
        config += "[providers.below]\nsites = 'urls.conf'\nttl = 0.5\n"
    site.configure(config)
    return site
