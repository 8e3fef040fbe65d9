"""ID ownership: no remote source can replace or extend the entities of another source.

In most tests, the site V owns the IDs, and the site L conflicts with it.
"""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.formats.registry import read_source
from glueman.model.classes import CLASSES, SERVICE
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.source_data import RemoteOrigin
from glueman.sources.config import TreeLayout
from glueman.sources.remote import ownership_filter
from glueman.sources.remote.declared_ids import collect_declared_keys
from glueman.sources.remote.ownership_filter import OwnershipFilter
from glueman.sources.remote.relocation import relocate_source_data
from tests.remote.support import dump_entities, parse_entities
from tests.support.data import make_snapshot, make_update
from tests.support.slapd import Slapd
from tests.support.system import require_shared
from tests.support.web import build_site_ini

TOP_LAYOUT = TreeLayout("top", None)
SITE_LAYOUT = TreeLayout("site", "S")
OWNER_INI = build_site_ini("V") + "[Location]\nID = urn:v/l\nDomainID = V\n"
OTHER_INI = build_site_ini("L")
OTHER_DOMAIN_INI = "[AdminDomain]\nID = L\nName = L\n"
OWNER_BASE_DN = "GLUE2GroupID=resource,GLUE2DomainID=V,GLUE2GroupID=grid,o=glue"
ARC_SAMPLE = "samples/glue2-xml/arc-6.17-generated-info.xml"

CONFLICTS = {
    "service": build_site_ini("L", 999, host="v", domain=False),
    "service in owner's domain": build_site_ini("V", 999).replace("urn:v/p", "urn:l/other"),
    "space after ID": build_site_ini("V", 999).replace("= urn:v\n", '= "urn:v "\n').replace("urn:v/", "urn:x/"),
    "attribute": "[ComputingShare]\nID = urn:v/s\nFreeSlots = 999\n",
    "other class": "[StorageShare]\nID = urn:v/s\nServiceID = urn:l\n",
    "share": "[ComputingShare]\nID = urn:x\nServingState = production\nServiceID = urn:v\n",
    "policy": "[MappingPolicy]\nID = urn:x\nScheme = basic\nRule = ALL\nShareID = urn:v/s\n",
    "policy for two": "[MappingPolicy]\nID = urn:x\nScheme = basic\nRule = ALL\nShareID = urn:v/s\nShareID = urn:l/s\n",
    "link": "[ComputingShare]\nID = urn:l/s\nEndpointID = urn:v/e\n",
    "link to child share": "[ComputingService]\nID = urn:l\nShareID = urn:v/s\n",
    "link to child service": "[AdminDomain]\nID = L\nServiceID = urn:v\n",
    "contact": "[Contact]\nID = urn:x\nDetail = mailto:x@example.org\nType = security\nServiceID = urn:v\n",
    "location": "[Location]\nID = urn:x\nServiceID = urn:v\n",
    "link to location": "[AdminDomain]\nID = L\nLocationID = urn:v/l\n",
    "domain location": "[Location]\nID = urn:x\nDomainID = V\n",
}
"""Additions to `OTHER_INI` that conflict with `OWNER_INI`."""
RESERVED_DOMAIN_CONFLICTS = {
    "domain": "[AdminDomain]\nID = V\nName = Mine\n",
    "new service": build_site_ini("V", host="x", domain=False),
    "domain contact": "[Contact]\nID = urn:x\nDetail = mailto:x@example.org\nType = security\nDomainID = V\n",
    "child domain": "[AdminDomain]\nID = X\nParentDomainID = V\n",
    "child VO": "[UserDomain]\nID = X\nParentDomainID = V\n",
}
"""Additions that conflict only if the owner's source is named V, which reserves that domain."""
ALL_CONFLICTS = CONFLICTS | RESERVED_DOMAIN_CONFLICTS
INI_ONLY_CONFLICTS = {"attribute", "other class", "link to child share", "link to child service", "link to location"}

OVERSIZED_DNS = {
    "deep": "GLUE2GroupID=g," * 61 + "GLUE2DomainID=L,o=glue",
    "deeper": "GLUE2GroupID=g," * 62 + "o=glue",
    "long": f"GLUE2GroupID={'g' * (2**20 - 70)},o=glue",
}


def make_remote_source(name, document, first_seen=0, layout=TOP_LAYOUT):
    """Return the data of the remote source `name`, which has declared all IDs of `document` since `first_seen`."""
    data = read_source(document.encode(), name)._replace(origin=RemoteOrigin())
    data = relocate_source_data(data, layout, name)
    first_seen_times = {entity_id: first_seen for _, entity_id in collect_declared_keys(data)}
    return data._replace(origin=RemoteOrigin(name, first_seen_times))


def withdraw_source(data):
    return data._replace(is_failing=True, is_withdrawn=True)


def build_filtered_snapshot(*sources, layout=TOP_LAYOUT):
    return build_snapshot(OwnershipFilter().apply(sources, layout), layout.site)


def get_error_codes(snapshot):
    """Return the code and the source of each error."""
    return {(finding.code, finding.source) for finding in glueman.validate(snapshot) if finding.severity == "error"}


def convert_to_ldif(ini):
    return glueman.render(make_snapshot(ini), "ldif", level="site")


def list_subtree(snapshot, base_dn):
    """Return the LDIF entries at and below `base_dn`."""
    entries = glueman.render(snapshot, "ldif", level="top").split("\n\n")
    return [entry for entry in entries if entry.partition("\n")[0].endswith(base_dn)]


def test_filter_behaves_as_in_module_docstring_example():
    service = "[ComputingService]\nID = {}\nType = org.example\nQualityLevel = production\nAdminDomainID = {}\n"
    share = "[ComputingShare]\nID = {}\nServingState = production\nServiceID = urn:ce\n"
    policy = "[MappingPolicy]\nID = urn:policy\nScheme = basic\nRule = ALL\nShareID = urn:ce/long\n"
    north_ini = "[AdminDomain]\nID = NORTH\n" + service.format("urn:ce", "NORTH") + share.format("urn:ce/long")
    south_ini = "[AdminDomain]\nID = SOUTH\n" + service.format("urn:south", "SOUTH")
    south_conflicts = service.format("urn:ce", "SOUTH") + share.format("urn:ce/short") + policy
    north = make_remote_source("NORTH", north_ini)
    south = make_remote_source("SOUTH", south_ini + south_conflicts, first_seen=1)
    sources = OwnershipFilter().apply([north, south], TOP_LAYOUT)

    snapshot = build_snapshot(sources)
    assert dump_entities(snapshot) == parse_entities(north_ini, south_ini)
    south_service_dn = "GLUE2ServiceID=urn:ce,GLUE2GroupID=resource,GLUE2DomainID=SOUTH,GLUE2GroupID=grid,o=glue"
    assert {entry.dn for entry in snapshot.list_foreign_entries() if entry.is_shadowed} == {
        south_service_dn,
        f"GLUE2ShareID=urn:ce/short,{south_service_dn}",
    }
    findings = [*data.findings for data in sources]
    documented_findings = re.findall(r"(?m)^    (NORTH|SOUTH)  (\S+) +(\S+) +(.*)", ownership_filter.__doc__)
    assert [(finding.source, finding.code, finding.id, finding.message) for finding in findings] == documented_findings
    assert dump_entities(build_filtered_snapshot(withdraw_source(north), south)) == parse_entities(south_ini)


@pytest.mark.parametrize("as_ldif", [False, True])
@pytest.mark.parametrize(
    ("owner_name", "conflict"),
    [*(("v0", conflict) for conflict in CONFLICTS), *(("V", conflict) for conflict in RESERVED_DOMAIN_CONFLICTS)],
)
def test_conflicting_source_cannot_modify_owned_entities(owner_name, conflict, as_ldif):
    owner_source = make_remote_source(owner_name, convert_to_ldif(OWNER_INI) if as_ldif else OWNER_INI)
    document = OTHER_INI + ALL_CONFLICTS[conflict]
    # LDIF stores the link to a location in the domain, so the conflicting source must describe that domain too.
    describes_domain = as_ldif and conflict == "domain location"
    if describes_domain:
        document += "[AdminDomain]\nID = V\n"
    if as_ldif and conflict not in INI_ONLY_CONFLICTS:
        document = convert_to_ldif(document)
    conflicting_source = make_remote_source("L", document, first_seen=1)

    expected = build_filtered_snapshot(owner_source)
    actual = build_filtered_snapshot(conflicting_source, owner_source)
    for expected_entity in expected:
        actual_entity = actual.get(expected_entity.cls, expected_entity.id)
        assert actual_entity.values == expected_entity.values
        for link in expected_entity.cls.links.values():
            assert actual.get_link_ids(actual_entity, link) == expected.get_link_ids(expected_entity, link)
    assert list_subtree(actual, OWNER_BASE_DN) == list_subtree(expected, OWNER_BASE_DN)
    assert {entity_id for _, entity_id in parse_entities(OTHER_INI)} <= {entity.id for entity in actual}
    if not describes_domain:
        assert get_error_codes(actual) & {("id-clash", "L"), ("grafted", "L")}


@pytest.mark.parametrize("as_ldif", [False, True])
def test_clash_is_reported_for_both_sources_and_both_stay_in_ldap_tree(tmp_path, as_ldif):
    owner_ini = build_site_ini("V")
    conflicting_ini = build_site_ini("L", 999, host="v")
    convert = convert_to_ldif if as_ldif else str
    owner_source = make_remote_source("v", convert(owner_ini))
    conflicting_source = make_remote_source("l", convert(conflicting_ini), first_seen=1)
    snapshot = build_filtered_snapshot(conflicting_source, owner_source)
    assert dump_entities(snapshot) == parse_entities(owner_ini, OTHER_DOMAIN_INI)
    assert get_error_codes(snapshot) == {("id-clash", "l"), ("id-clash", "v")}
    slapd_dump = Slapd(tmp_path).add(glueman.render(snapshot, "ldif", level="top")).dump()
    assert slapd_dump.count("GLUE2ShareID: urn:v/s") == 2
    assert "FreeSlots: 999" in "".join(list_subtree(snapshot, OWNER_BASE_DN.replace("=V", "=L")))


def test_filter_rejects_graft_by_dn_alone():
    service_dn = "GLUE2ServiceID=urn:v,GLUE2GroupID=resource,GLUE2DomainID=V,o=glue"
    ldif = convert_to_ldif(OTHER_INI).replace(
        "GLUE2ShareID=urn:l/s,GLUE2ServiceID=urn:l,GLUE2GroupID=resource,GLUE2DomainID=L,o=glue",
        f"GLUE2ShareID=urn:l/s,{service_dn}",
    )
    assert service_dn in ldif
    ldif += f"dn: cn=x,{service_dn}\nobjectClass: device\ncn: x\n\n"
    ldif += f"dn: GLUE2GroupID=x,{service_dn}\nobjectClass: GLUE2Group\n"
    expected = build_filtered_snapshot(make_remote_source("v", OWNER_INI))
    actual = build_filtered_snapshot(make_remote_source("v", OWNER_INI), make_remote_source("l", ldif))
    assert list_subtree(actual, OWNER_BASE_DN) == list_subtree(expected, OWNER_BASE_DN)
    assert dump_entities(actual) == parse_entities(OWNER_INI, OTHER_INI)
    assert get_error_codes(actual) == {("grafted", "l")}


def test_filter_rejects_graft_below_service_with_digest_rdn():
    owner_ini = OWNER_INI.replace("urn:v", "urn:" + "v" * 300)
    owner_ldif = convert_to_ldif(owner_ini)
    (service_dn,) = re.findall(r"(?m)^dn: (GLUE2GroupID=Service-.*)", owner_ldif)
    graft = f"dn: cn=x,{service_dn}\nobjectClass: device\ncn: x\n"
    owner_source = make_remote_source("v", owner_ldif)
    conflicting_source = make_remote_source("l", convert_to_ldif(OTHER_INI) + graft, first_seen=1)
    snapshot = build_filtered_snapshot(owner_source, conflicting_source)
    assert list_subtree(snapshot, OWNER_BASE_DN) == list_subtree(build_filtered_snapshot(owner_source), OWNER_BASE_DN)
    assert dump_entities(snapshot) == parse_entities(owner_ini, OTHER_INI)
    assert get_error_codes(snapshot) == {("grafted", "l")}


@pytest.mark.parametrize("as_ldif", [False, True])
def test_orphan_loses_only_link_when_another_source_declares_its_parent(as_ldif):
    orphan = "[ComputingShare]\nID = urn:v/orphan\nServingState = production\n"
    ini = f"{OWNER_INI}{orphan}ServiceID = urn:l\n"
    snapshot = build_filtered_snapshot(
        make_remote_source("V", convert_to_ldif(ini) if as_ldif else ini),
        make_remote_source("L", OTHER_INI, first_seen=1),
    )
    assert dump_entities(snapshot) == parse_entities(OWNER_INI + orphan, OTHER_INI)
    assert get_error_codes(snapshot) == {("grafted", "V")}


def test_filter_applies_ownership_to_glue1_entries():
    def format_entry(site_name, ce_name, child_rdn=""):
        dn = f"{child_rdn}GlueCEUniqueID=ce,mds-vo-name={site_name},o=grid"
        return f"dn: {dn}\nobjectClass: GlueTop\nGlueCEName: {ce_name}\n\n"

    owner_source = make_remote_source("v", format_entry("SITE", "own"))
    conflicting_entries = [
        format_entry("site", "forged"),
        format_entry("SITE", "forged", "GlueVOViewLocalID=x,"),
        format_entry("V", "x"),
    ]
    conflicting_source = make_remote_source("l", "".join(conflicting_entries), first_seen=1)
    snapshot = build_filtered_snapshot(conflicting_source, owner_source)
    assert [entry.source for entry in snapshot.list_foreign_entries()] == ["v"]
    assert get_error_codes(snapshot) == {("id-clash", "l")}


def test_local_source_outranks_remote_source_and_its_path_is_withheld():
    local_source = read_source(build_site_ini("V").encode(), "/etc/site.ini")
    snapshot = build_filtered_snapshot(make_remote_source("r", build_site_ini("V", 999)), local_source)
    assert dump_entities(snapshot) == parse_entities(build_site_ini("V"))
    assert "/etc" not in "".join(finding.message for finding in glueman.validate(snapshot) if finding.source == "r")


@pytest.mark.parametrize(
    "override",
    [
        "[ComputingShare]\nID = urn:v/s\nServingState = draining\n",
        "[Endpoint]\nID = urn:v/e\nDowntimeInfo = Power work\n",
        "[Service]\nID = urn:v\nAdminDomainID = OTHER\n",
    ],
)
def test_local_override_of_remote_entity_is_dropped(override):
    local_source = read_source(override.encode(), "override.ini")
    snapshot = build_filtered_snapshot(make_remote_source("r", OWNER_INI), local_source)
    assert dump_entities(snapshot) == parse_entities(OWNER_INI)
    assert get_error_codes(snapshot) == {("remote-override", "override.ini")}


def test_local_override_of_local_entity_applies_despite_remote_clash():
    snapshot = build_filtered_snapshot(
        make_remote_source("r", build_site_ini("V", 999)),
        read_source(build_site_ini("V").encode(), "site.ini"),
        read_source(b"[ComputingShare]\nID = urn:v/s\nServingState = draining\n", "override.ini"),
    )
    assert snapshot.get(CLASSES["Share"], "urn:v/s")["ServingState"] == "draining"


def test_arc_service_from_xml_is_relocated_below_site():
    def list_entries(snapshot):
        return [entry.partition("\n") for entry in glueman.render(snapshot, "ldif").strip().split("\n\n")]

    xml = require_shared(ARC_SAMPLE).read_text()
    source = make_remote_source("ce", xml, layout=SITE_LAYOUT)
    relocated_entries = list_entries(build_filtered_snapshot(source, layout=SITE_LAYOUT))
    share_dns = [dn for dn, _, _ in relocated_entries if dn.startswith("dn: GLUE2ShareID")]
    assert len(share_dns) == 66
    assert all(dn.endswith("GLUE2GroupID=resource,GLUE2DomainID=S,o=glue") for dn in share_dns)
    original_attributes = {attributes for _, _, attributes in list_entries(make_snapshot(xml))}
    assert original_attributes <= {attributes for _, _, attributes in relocated_entries}


def test_arc_service_with_assigned_dn_is_not_validated_as_ldif_entry():
    xml = require_shared(ARC_SAMPLE).read_text()

    def validate_with_layout(layout):
        snapshot = build_filtered_snapshot(make_remote_source("ce", xml, layout=layout), layout=layout)
        return glueman.validate(snapshot, "egi")

    expected = validate_with_layout(TreeLayout("top", "S"))
    assert expected
    assert validate_with_layout(SITE_LAYOUT) == expected


def test_reserver_wins_its_service_from_older_source():
    snapshot = build_filtered_snapshot(
        make_remote_source("L", build_site_ini("V", 999)), make_remote_source("V", build_site_ini("V"), first_seen=1)
    )
    assert dump_entities(snapshot) == parse_entities(build_site_ini("V"))


@pytest.mark.parametrize("as_ldif", [False, True])
def test_reserver_wins_its_locations_and_contacts_from_older_aggregator(as_ldif):
    contact = "[Contact]\nID = urn:v/c\nDetail = mailto:v@example.org\nType = general\nDomainID = V\n"
    ini = f"{OWNER_INI}{contact}[Location]\nID = urn:v/room\nServiceID = urn:v\n"
    document = convert_to_ldif(ini) if as_ldif else ini
    snapshot = build_filtered_snapshot(
        make_remote_source("region", document), make_remote_source("V", document, first_seen=1)
    )
    assert dump_entities(snapshot) == parse_entities(ini)
    assert {entity.origin()[0] for entity in snapshot} == {"V"}


def test_job_belongs_to_source_with_oldest_share():
    job_template = "[ComputingActivity]\nID = urn:job\nState = running\nOwner = someone\nShareID = urn:{}/s\n"
    owner_ini = OWNER_INI + job_template.format("v")
    owner_source = make_remote_source("V", owner_ini)
    conflicting_source = make_remote_source("L", OTHER_INI + job_template.format("l"), first_seen=1)
    # The proxy stores no times for jobs.
    del owner_source.origin.first_seen["urn:job"]
    del conflicting_source.origin.first_seen["urn:job"]
    snapshot = build_filtered_snapshot(conflicting_source, owner_source)
    assert dump_entities(snapshot) == parse_entities(owner_ini, OTHER_INI)


def test_vo_cannot_take_id_of_reserved_domain():
    snapshot = build_filtered_snapshot(
        make_remote_source("L", f"{OTHER_INI}[UserDomain]\nID = V\n"), make_remote_source("V", OWNER_INI, first_seen=1)
    )
    assert dump_entities(snapshot) == parse_entities(OWNER_INI, OTHER_INI)


def test_source_that_declares_reserved_domain_in_two_classes_loses_only_that_domain():
    conflicting_source = make_remote_source("L", f"[UserDomain]\nID = V\n[AdminDomain]\nID = V\n{OTHER_INI}")
    snapshot = build_filtered_snapshot(conflicting_source, make_remote_source("V", ""))
    assert dump_entities(snapshot) == parse_entities(OTHER_INI)


@pytest.mark.parametrize("layout", [TOP_LAYOUT, SITE_LAYOUT])
def test_shared_domain_passes_to_next_source_when_owner_is_withdrawn(layout):
    shared_domains = "[UserDomain]\nID = atlas\n[AdminDomain]\nID = S\nWWW = https://s.example.org/\n"
    first_ini = shared_domains + build_site_ini("S", host="a", domain=False)
    second_ini = shared_domains + build_site_ini("S", host="b", domain=False)
    snapshot = build_filtered_snapshot(
        withdraw_source(make_remote_source("a", first_ini, layout=layout)),
        make_remote_source("b", second_ini, first_seen=1, layout=layout),
        layout=layout,
    )
    assert dump_entities(snapshot) == parse_entities(second_ini)


@pytest.mark.parametrize("case", OVERSIZED_DNS)
@pytest.mark.parametrize("host", ["l", "v"])
def test_oversized_dn_is_replaced_and_loses_no_entity(case, host):
    parent_dn = OVERSIZED_DNS[case]
    ini = build_site_ini("L", host=host)
    ldif = re.sub(r"(?m)^(dn: GLUE2ServiceID=[^,]*),.*", rf"\1,{parent_dn}", convert_to_ldif(ini))
    ldif += f"dn: cn=x,{parent_dn}\nobjectClass: device\n"
    snapshot = build_filtered_snapshot(make_remote_source("V", OWNER_INI), make_remote_source("L", ldif, first_seen=1))
    assert dump_entities(snapshot) == parse_entities(OWNER_INI, ini if host == "l" else OTHER_DOMAIN_INI)
    assert not read_source(glueman.render(snapshot, "ldif", level="top").encode(), "reparsed").findings
    assert {"unknown-suffix", "dn-mismatch"} <= {finding.code for finding in glueman.validate(snapshot)}


def test_failing_conflicting_source_does_not_affect_health_of_owned_entities():
    conflicting_source = withdraw_source(make_remote_source("l", build_site_ini("L", host="v"), first_seen=1))
    snapshot = build_filtered_snapshot(conflicting_source, make_remote_source("v", OWNER_INI))
    assert dump_entities(snapshot) == parse_entities(OWNER_INI)


def test_withdrawn_source_keeps_its_ids():
    owner_source = withdraw_source(make_remote_source("v", OWNER_INI))
    snapshot = build_filtered_snapshot(owner_source, make_remote_source("l", build_site_ini("V"), first_seen=1))
    assert not snapshot.published[SERVICE]


def test_own_domain_is_shared_by_services_of_site():
    first_ini = build_site_ini("S", host="ce1")
    second_ini = build_site_ini("S", host="ce2")
    domain_ini = "[AdminDomain]\nID = S\nName = S\nWWW = https://s.example.org/\n[Location]\nID = urn:l\nDomainID = S\n"
    snapshot = build_filtered_snapshot(
        make_remote_source("ce1", first_ini),
        make_remote_source("ce2", second_ini),
        make_remote_source("S", domain_ini, first_seen=1),
        layout=SITE_LAYOUT,
    )
    assert dump_entities(snapshot) == parse_entities(first_ini, second_ini, domain_ini)
    assert not get_error_codes(snapshot)


def test_filter_allows_links_to_related_services_and_vos_of_other_sources():
    storage = "[StorageService]\nID = urn:se\nType = org.dcache\nQualityLevel = production\nAdminDomainID = S\n"
    vo = "[UserDomain]\nID = atlas\n"
    computing = build_site_ini("S", domain=False) + (
        "[ToStorageService]\nID = urn:t\nLocalPath = /a\nRemotePath = /a\nComputingServiceID = urn:s\n"
        "StorageServiceID = urn:se\n[MappingPolicy]\nID = urn:s/p\nUserDomainID = atlas\n"
    )
    snapshot = build_filtered_snapshot(
        make_remote_source("ce", computing + vo), make_remote_source("atlas", storage + vo)
    )
    assert dump_entities(snapshot) == parse_entities(computing, storage, vo)
    assert not get_error_codes(snapshot)


def test_share_is_published_although_second_route_declared_it_first():
    first_route = make_remote_source("a", build_site_ini("V"))
    first_route.origin.first_seen["urn:v/s"] = 2
    second_route = make_remote_source("b", build_site_ini("V"), first_seen=1)
    assert dump_entities(build_filtered_snapshot(first_route, second_route)) == parse_entities(build_site_ini("V"))


DOCUMENTS = [OWNER_INI, OTHER_INI, *(OTHER_INI + conflict for conflict in ALL_CONFLICTS.values())]
SOURCE_CHANGES = st.tuples(st.sampled_from("VLX"), st.none() | st.sampled_from(DOCUMENTS), st.integers(0, 2))
"""A source's name, its new document or None to remove it, and its first-seen time."""


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(SOURCE_CHANGES, max_size=8))
def test_incremental_filtering_equals_filtering_from_scratch(changes):
    incremental_filter = OwnershipFilter()
    sources_by_name = {}
    snapshot = None
    for name, document, first_seen in changes:
        if document is None:
            sources_by_name.pop(name, None)
        else:
            sources_by_name[name] = make_remote_source(name, document, first_seen)
        sources = [data for _, data in sorted(sources_by_name.items())]
        snapshot = make_update(snapshot, incremental_filter.apply(sources, TOP_LAYOUT)).after
        assert glueman.render(snapshot, "ldif") == glueman.render(build_filtered_snapshot(*sources), "ldif")
        for entity in snapshot:
            # Only the link to a location may come from a second source.
            contributing_sources = {
                fragment.source
                for fragment in entity.fragments
                if not (fragment.is_reference_only and "LocationID" in fragment.values)
            }
            assert len(contributing_sources) == 1
