"""The lines of a BDII's site-urls.conf. test_levels.py compares the same cases with real BDIIs."""

import asyncio

import pytest

import glueman
from benchmarks.measuring import reserve_port
from glueman.sources.remote.own_address import is_own_address
from tests.bdii.grid import HOSTS, RESOURCE_BASE, Host, build_domain, build_service, fetch_entries, migrate_host
from tests.bdii.support import parse_entries
from tests.support.ldap import get_ldap_port
from tests.support.system import wait_until

NORTH_GROUP_DN = "GLUE2GroupID=resource,GLUE2DomainID=NORTH,o=glue"
NORTH_GLUE1_DN = "mds-vo-name=NORTH,o=grid"
SOUTH = HOSTS["SOUTH"]


def render_dns(site):
    snapshot = glueman.load(config=site.config)
    problems = {finding.code for finding in glueman.validate(snapshot) if finding.severity != "info"}
    assert problems <= {"dangling-link"}
    return parse_entries(glueman.render(snapshot, "ldif").lower()).keys()


def list_dns(ldif):
    return parse_entries(ldif.lower()).keys()


def test_own_line_copies_resource_tree_without_running_server(tmp_path):
    port = reserve_port()
    site = migrate_host(tmp_path, SOUTH, {"SOUTH": port}, port)
    copy = build_service(
        "south-bdii", "SOUTH", "GLUE2GroupID=resource,GLUE2DomainID=SOUTH,o=glue", "mds-vo-name=SOUTH,o=grid"
    )
    assert render_dns(site) >= list_dns(SOUTH.ldif + copy)
    site.run("check")

    site.write("urls.conf", "# No sites.\n")
    site.configure(f"{site.config.read_text()}allow_empty = true\n")
    assert render_dns(site).isdisjoint(list_dns(copy))


def test_own_line_is_reported_if_there_is_nothing_to_copy(tmp_path):
    port = reserve_port()
    site = migrate_host(tmp_path, SOUTH._replace(ldif=build_domain("SOUTH")), {"SOUTH": port}, port)
    findings = glueman.validate(glueman.load(config=site.config))
    assert any(finding.source == "below/SITE_BDII" and "own LDAP address" in finding.message for finding in findings)


def test_own_line_is_recognized_by_response_and_copy_follows_changes(tmp_path):
    site = migrate_host(tmp_path, SOUTH, {"SOUTH": reserve_port()}, 0)
    endpoint_dn = (
        "glue2endpointid=south-bdii/e,glue2serviceid=south-bdii,glue2groupid=resource,glue2domainid=south,o=glue"
    )
    with site.serve() as server:
        port = get_ldap_port(server)
        site.write("urls.conf", f"SELF ldap://127.0.0.1:{port}/{RESOURCE_BASE}\n")
        wait_until(lambda: endpoint_dn in fetch_entries(port))
        site.write("ldif/host.ldif", SOUTH.ldif.replace("HealthState: ok", "HealthState: critical"))
        wait_until(lambda: fetch_entries(port)[endpoint_dn]["glue2endpointhealthstate"] == ["critical"])


@pytest.mark.parametrize(
    ("host", "listen_address", "expected"),
    [
        ("localhost", ("0.0.0.0", 2170), True),
        ("127.0.0.2", ("::", 2170), True),
        ("localhost", ("127.0.0.1", 2170), True),
        ("127.0.0.2", ("127.0.0.1", 2170), False),
        ("localhost", ("0.0.0.0", 2171), False),
        ("localhost", None, False),
    ],
)
def test_is_own_address_compares_resolved_host_and_port(host, listen_address, expected):
    assert asyncio.run(is_own_address(host, 2170, listen_address)) is expected


def test_script_that_copies_resource_tree_does_not_override_its_values(tmp_path):
    site = migrate_host(tmp_path, Host("site", "NORTH", build_service("ce", "NORTH")), {}, 0)
    copy = build_service("ce", "NORTH", NORTH_GROUP_DN, NORTH_GLUE1_DN)
    site.write("old.ldif", copy.replace("State: ok", "State: critical").replace("Value: 7", "Value: 6"))
    site.write_script("provider/glite-info-provider-site-glue2", "cat old.ldif")
    entries = parse_entries(glueman.render(glueman.load(config=site.config), "ldif").lower())
    for dn, attributes in parse_entries((build_service("ce", "NORTH") + copy).lower()).items():
        assert entries[dn] == attributes


TOP_HOST_GRID = build_service(
    "far", "FAR", "GLUE2GroupID=resource,GLUE2DomainID=FAR,GLUE2GroupID=grid,o=glue", "mds-vo-name=local,o=grid"
)
SUBSITE_DNS = "GLUE2GroupID=resource,GLUE2DomainID=SUB,GLUE2DomainID=NORTH,o=glue", f"mds-vo-name=SUB,{NORTH_GLUE1_DN}"


@pytest.mark.parametrize(
    ("ldif", "base_dn", "expected_ldif"),
    [
        pytest.param(
            build_service("a", "NORTH") + TOP_HOST_GRID,
            RESOURCE_BASE,
            build_service("a", "NORTH", NORTH_GROUP_DN, NORTH_GLUE1_DN),
            id="resource tree of a top level",
        ),
        pytest.param(
            build_service("a", "NORTH", NORTH_GROUP_DN) + TOP_HOST_GRID,
            RESOURCE_BASE,
            build_service("a", "NORTH", NORTH_GROUP_DN, NORTH_GLUE1_DN),
            id="server without a resource group",
        ),
        pytest.param(
            build_service("a", "SUB", "GLUE2GroupID=resource,GLUE2DomainID=SUB,o=glue", "mds-vo-name=SUB,o=grid"),
            "mds-vo-name=SUB,o=grid",
            build_service("a", "SUB", *SUBSITE_DNS),
            id="subsite",
        ),
    ],
)
def test_site_line_imports_only_its_subtree_below_own_site(site, tmp_path, ldif, base_dn, expected_ldif):
    site.write("host.ldif", ldif)
    site.configure("[ldap]\nlisten = '127.0.0.1:0'\n[providers.host]\nfile = 'host.ldif'")
    with site.serve() as server:
        host = Host("site", "NORTH", build_domain("NORTH"), (("HOST", "host", base_dn),))
        dns = render_dns(migrate_host(tmp_path / "north", host, {"host": get_ldap_port(server)}, 0))
    assert {dn for dn in dns if "serviceid=" in dn or "serviceuniqueid=" in dn} == list_dns(expected_ldif)
