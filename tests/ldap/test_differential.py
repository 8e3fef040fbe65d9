"""OpenLDAP's slapd and GLUEMan serve the same data, receive the same requests, and must return the same responses."""

import re
from typing import NamedTuple

import pytest

import glueman
from benchmarks.grid import write_grid
from glueman.ldap.messages import ResultCode
from tests.ldap.client_searches import EMPTY_SEARCHES, GRID_DN, MATCHING_SEARCHES
from tests.ldap.random_searches import SearchGenerator
from tests.support.data import build_full_site
from tests.support.ldap import (
    LDAP_CONFIG,
    RawLdapClient,
    encode_assertion,
    encode_search,
    get_ldap_port,
    parse_ldif_entries,
    run_ldap_tool,
    run_ldapsearch,
)
from tests.support.sites import Site
from tests.support.slapd import Slapd
from tests.support.system import require_shared

EDGE_CASES_INI = """
[ComputingService]
ID = urn:condor
Name = "  Two  Blanks \\ufb01x "
Type = org.nordugrid.arex
QualityLevel = production
AdminDomainID = SITE-0001
[ComputingManager]
ID = a,b+c=d#e
ProductName = HTCondor
ServiceID = urn:condor
[ComputingEndpoint]
ID = ce.example.org_HTCondorCE
URL = condor://ce.example.org:9619
InterfaceName = webdav
ImplementationName = HTCondor
QualityLevel = production
HealthState = ok
ServingState = production
ServiceID = urn:condor
[ComputingShare]
ID = orphan
ServingState = closed
ServiceID = urn:not-published
"""
GLUE1_LDIF = """
dn: GlueSiteUniqueID=Site-A,mds-vo-name=Site-A,mds-vo-name=local,o=grid
objectclass: GlueTop
objectclass: gluesite
gluesiteuniqueid: Site-A
GlueSiteName: Site  A

dn: GlueCEUniqueID=ce.example.org:8443/q,mds-vo-name=Site-A,mds-vo-name=local,o=grid
objectClass: GlueCETop
objectClass: GlueCE
objectClass: GlueCEState
objectClass: GlueCEAccessControlBase
GlueCEUniqueID: ce.example.org:8443/q
GlueCEAccessControlBaseRule: VO:dune
GlueCEStateRunningJobs: 10
GlueCEAccessControlBaseRule: VOMS:/atlas
GlueCECapability: CPUScalingReferenceSI00=2500

dn: GlueSEUniqueID=se.example.org,mds-vo-name=Site-A,mds-vo-name=local,o=grid
objectClass: GlueSETop
objectClass: GlueSE
GlueSEUniqueID: se.example.org

dn: GlueSALocalID=dune,GlueSEUniqueID=se.example.org,mds-vo-name=Site-A,mds-vo-name=local,o=grid
objectClass: GlueSATop
objectClass: GlueSA
objectClass: GlueSAAccessControlBase
objectClass: GlueKey
GlueSALocalID: dune
GlueSATotalOnlineSize: 900
GlueSAAccessControlBaseRule: vo:DUNE
GlueChunkKey: GlueSEUniqueID=se.example.org

dn: GlueServiceUniqueID=srm,mds-vo-name=Site-A,mds-vo-name=local,o=grid
objectClass: GlueService
GlueServiceUniqueID: srm
GlueServiceType: SRM
GlueServiceEndpoint: httpg://se.example.org:8443/srm/managerv2
"""


class Servers(NamedTuple):
    slapd_port: int
    glueman_port: int
    ldif: str
    """The data that both serve."""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("ldap"))
    write_grid(site.directory / "data", 3, "ldif", jobs=2)
    # slapd's schema gives Level no matching rule, whereas GLUEMan matches it as an integer.
    site.write("data/full.ini", re.sub(r"\nLevel = .*", "", build_full_site()) + EDGE_CASES_INI)
    site.write("data/glue1.ldif", GLUE1_LDIF)
    site.write("data/arc.ldif", require_shared("samples/glue2-ldif/arc-6.17-generated.ldif").read_text())
    site.configure(f"public_activities = true\n{LDAP_CONFIG}level = 'top'\n[providers.data]\nfile = 'data/*'")

    ldif = glueman.render(glueman.load(site.directory / "data"), "ldif", level="top")
    glue1_offset = ldif.index("dn: o=grid\n")
    slapd = Slapd(site.directory, suffixes=["o=glue", "o=grid"])
    slapd.add(ldif[:glue1_offset])
    slapd.add(ldif[glue1_offset:], "o=grid")
    with slapd.start(), site.serve() as server:
        yield Servers(slapd.port, get_ldap_port(server), ldif)


@pytest.mark.parametrize("search", MATCHING_SEARCHES + EMPTY_SEARCHES, ids=lambda search: search[1][:60])
def test_client_search_matches_slapd(servers, search):
    base, search_filter, attributes = search
    expected = run_ldapsearch(servers.slapd_port, base, search_filter, *attributes.split(), status=None)
    actual = run_ldapsearch(servers.glueman_port, base, search_filter, *attributes.split(), status=None)
    assert actual.returncode == expected.returncode
    assert parse_ldif_entries(actual.stdout) == parse_ldif_entries(expected.stdout)
    assert bool(actual.stdout) == (search in MATCHING_SEARCHES)


@pytest.mark.parametrize(
    "command",
    [
        ["ldapsearch", "-LLL", "-b", "o=glue", "-E", "pr=100/noprompt", "(objectClass=GLUE2Share)", "1.1"],
        ["ldapsearch", "-LLL", "-b", GRID_DN, "-s", "one", "-A"],
        ["ldapsearch", "-LLL", "-b", "", "-s", "base", "hasSubordinates"],
        ["ldapcompare", GRID_DN, "hasSubordinates:TRUE"],
        ["ldapsearch", "-LLL", "-b", GRID_DN, "-s", "base", "-MM", "-P", "3"],
        ["ldapsearch", "-LLL", "-b", GRID_DN, "-s", "base", "-E", "!1.2.3.4"],
        ["ldapsearch", "-LLL", "-b", GRID_DN, "-s", "base", "-E", "1.2.3.4", "entryDN", "subschemaSubentry"],
        ["ldapsearch", "-b", GRID_DN, "-D", "cn=a,o=glue", "-w", "password"],
        ["ldapsearch", "-b", GRID_DN, "-D", "cn=a,o=glue", "-w", ""],
        ["ldapsearch", "-b", GRID_DN, "-ZZ"],
        ["ldapwhoami"],
        ["ldapdelete", GRID_DN],
        ["ldapmodrdn", GRID_DN, "GLUE2GroupID=other"],
        ["ldapcompare", GRID_DN, "GLUE2GroupName:grid"],
        ["ldapcompare", GRID_DN, "GLUE2GroupID:Grid"],
        ["ldapcompare", GRID_DN, "GLUE2ShareID:a"],
        ["ldapcompare", GRID_DN, "foo:a"],
        ["ldapcompare", GRID_DN, "objectClass:top"],
        ["ldapcompare", f"GLUE2GroupID=none,{GRID_DN}", "GLUE2GroupID:a"],
    ],
    ids=" ".join,
)
def test_openldap_tool_result_matches_slapd(servers, command):
    tool, *arguments = command
    expected = run_ldap_tool(tool, servers.slapd_port, *arguments, status=None)
    actual = run_ldap_tool(tool, servers.glueman_port, *arguments, status=None)
    assert actual.returncode == expected.returncode
    if actual.returncode == 0:
        assert parse_ldif_entries(actual.stdout) == parse_ldif_entries(expected.stdout)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param("changetype: modify\ndelete: GLUE2GroupID", id="modify"),
        pytest.param("changetype: add\nobjectClass: GLUE2Group", id="add"),
    ],
)
def test_write_is_rejected_as_by_slapd(servers, change):
    for port in servers.slapd_port, servers.glueman_port:
        run_ldap_tool("ldapmodify", port, input=f"dn: {GRID_DN}\n{change}\n", status=ResultCode.STRONGER_AUTH_REQUIRED)


@pytest.mark.parametrize("seed", range(3))
def test_random_searches_match_slapd(servers, seed):
    generator = SearchGenerator(servers.ldif, seed)
    non_empty_count = 0
    with RawLdapClient(servers.slapd_port) as slapd_client, RawLdapClient(servers.glueman_port) as glueman_client:
        for _ in range(700):
            request = generator.generate_search()
            expected_code, expected_matched_dn, expected_entries = slapd_client.request(request)
            code, matched_dn, entries = glueman_client.request(request)
            assert code == expected_code, request
            assert matched_dn == expected_matched_dn, request
            # One entry at a time, so that a failure does not diff the full results.
            for dn in expected_entries | entries:
                assert entries.get(dn) == expected_entries.get(dn), (request, dn)
            if expected_entries:
                non_empty_count += 1
    assert non_empty_count > 150


@pytest.mark.parametrize("size_limit", [1, 5, 7, 100])
def test_size_limit_matches_slapd(servers, size_limit):
    request = encode_search(GRID_DN, encode_assertion("objectClass", "GLUE2Contact"), size=size_limit)
    with RawLdapClient(servers.slapd_port) as slapd_client, RawLdapClient(servers.glueman_port) as glueman_client:
        expected_code, _, expected_entries = slapd_client.request(request)
        code, _, entries = glueman_client.request(request)
    assert code == expected_code
    assert len(entries) == len(expected_entries)
