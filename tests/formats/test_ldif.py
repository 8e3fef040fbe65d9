import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import glueman
from glueman.ldap.matching_rules import MATCHING_RULES
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.views import get_view
from tests.support.data import SERVICE, SHARE, build_full_site, dump_contents, get_codes, make_snapshot, parse_source
from tests.support.slapd import SCHEMAS, Slapd, parse_schema_definitions
from tests.support.strategies import sites
from tests.support.system import EXAMPLE, ROOT, require_shared, require_system_file

EXAMPLE_LDIF = glueman.render(glueman.load(EXAMPLE), "ldif")
ARC_SAMPLE = "samples/glue2-ldif/arc-6.17-generated.ldif"
EQUIVALENT_VARIANTS = {
    "bom-version-comment": "\ufeffversion: 1\n\n# a comment\n" + EXAMPLE_LDIF,
    "folded-crlf": re.sub(r"(.{30})(?=.)", r"\1\n ", EXAMPLE_LDIF).replace("\n", "\r\n"),
    "no-empty-lines": EXAMPLE_LDIF.replace("\n\n", "\n"),
    "extra-spaces": EXAMPLE_LDIF.replace("\n", "  \n").replace(": ", ":   "),
    "other-case": (
        EXAMPLE_LDIF.replace("ID", "Id").replace("objectClass: GLUE2", "OBJECTCLASS: glue2").replace("o=glue", "O=GLUE")
    ),
    "spaces-in-dn": EXAMPLE_LDIF.replace(",GLUE2", " , GLUE2").replace("ID=", "ID = "),
    "ldapsearch-output": (
        EXAMPLE_LDIF.replace("\n\n", "\nmodifyTimestamp: 20270101000000Z\n\n")
        + "# search result\nsearch: 2\nresult: 0 Success\n"
    ),
    "children-first": "\n\n".join(reversed(EXAMPLE_LDIF.strip().split("\n\n"))),
}
FUZZ_TOKENS = [
    "dn: ",
    "GLUE2LocationID=a,",
    "o=glue",
    "objectClass: GLUE2Location",
    "GLUE2LocationID",
    *":\n\n ,\\#",
    "YQ==",
    "\udcff",
]


def build_location_entry(rdn_value="a", entity_id="a"):
    return f"dn: GLUE2LocationID={rdn_value},o=glue\nobjectClass: GLUE2Location\nGLUE2LocationID: {entity_id}\n"


def index_entries(ldif):
    """Return the set of attribute lines of each entry of `ldif`, by DN."""
    lines_by_dn = {}
    for block in re.split(r"\n\n+", ldif.strip()):
        dn_line, *lines = block.split("\n")
        lines_by_dn[dn_line.removeprefix("dn: ")] = set(lines)
    return lines_by_dn


def select_foreign_keys(lines):
    return {line for line in lines if "ForeignKey" in line}


def list_codes_and_lines(snapshot):
    return [(finding.code, finding.line) for finding in glueman.validate(snapshot)]


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_ldif_reader_accepts_equivalent_syntax(variant):
    snapshot = make_snapshot(EQUIVALENT_VARIANTS[variant].encode())
    assert glueman.validate(snapshot) == []
    assert glueman.render(snapshot, "ini") == glueman.render(make_snapshot(EXAMPLE_LDIF), "ini")
    assert index_entries(glueman.render(snapshot, "ldif")).keys() == index_entries(EXAMPLE_LDIF).keys()


@pytest.mark.parametrize(
    ("level", "expected_suffix"),
    [
        ("resource", "GLUE2GroupID=resource,o=glue"),
        ("site", "GLUE2GroupID=resource,GLUE2DomainID=SITE,o=glue"),
        ("top", "GLUE2GroupID=resource,GLUE2DomainID=SITE,GLUE2GroupID=grid,o=glue"),
    ],
)
def test_ldif_writer_lays_out_tree_by_level(level, expected_suffix, tmp_path):
    ldif = glueman.render(make_snapshot(SERVICE + SHARE), "ldif", level=level)
    unfolded_dump = Slapd(tmp_path).add(ldif).dump().replace("\n ", "")
    assert f"GLUE2ShareID=urn:ce/share,GLUE2ServiceID=urn:ce,{expected_suffix}" in index_entries(unfolded_dump)


def test_ldif_writer_preserves_dns_and_foreign_keys_of_arc_entries():
    sample_path = require_shared(ARC_SAMPLE)
    original_entries = index_entries(sample_path.read_text())
    rendered_entries = index_entries(glueman.render(glueman.load(sample_path), "ldif", level="top"))
    assert rendered_entries.keys() - original_entries.keys() == {"o=glue"}
    for dn, lines in original_entries.items():
        assert select_foreign_keys(rendered_entries[dn]) == select_foreign_keys(lines)


def test_ldif_writer_merges_other_source_into_existing_entries():
    service_id = "urn:ogf:ComputingService:ce.example.org:arex"
    share_id = "urn:ogf:ComputingShare:ce.example.org:lcgadmin"
    ini = SHARE.replace("urn:ce\n", f"{service_id}\n") + f"[ComputingShare]\nID = {share_id}\nEndpointID = urn:new\n"
    entries = index_entries(glueman.render(make_snapshot(require_shared(ARC_SAMPLE).read_bytes(), ini), "ldif"))
    service_dn = f"GLUE2ServiceID={service_id},GLUE2GroupID=services,o=glue"
    assert f"GLUE2ShareID=urn:ce/share,{service_dn}" in entries
    added_lines = {line for line in entries[f"GLUE2ShareID={share_id},{service_dn}"] if line.endswith("urn:new")}
    assert added_lines == {"GLUE2ComputingShareComputingEndpointForeignKey: urn:new"}


def test_ldif_and_xml_readers_agree_on_arc_samples():
    ldif_contents = dump_contents(glueman.load(require_shared(ARC_SAMPLE)))
    xml_contents = dump_contents(glueman.load(require_shared("samples/glue2-xml/arc-6.17-generated-info.xml")))
    assert ldif_contents.keys() == xml_contents.keys()
    assert len(ldif_contents) == 104
    differing_names = {
        name
        for key, ldif_values in ldif_contents.items()
        for name in ldif_values | xml_contents[key]
        if set(ldif_values.get(name, ())) != set(xml_contents[key].get(name, ()))
    }
    # Only the XML lists the shares of each endpoint.
    assert differing_names == {"EndpointID", "ShareID"}


@pytest.mark.parametrize("rdn_value", [r"a\,b\+c=d", r"a\2Cb\2bc\3Dd", "a,b+c=d"])
def test_ldif_reader_canonicalizes_dn_escapes(rdn_value):
    snapshot = make_snapshot(build_location_entry(rdn_value, "a,b+c=d"))
    assert get_codes(snapshot, "error", "warning") == []
    assert list(index_entries(glueman.render(snapshot, "ldif"))) == ["o=glue", r"GLUE2LocationID=a\2Cb\2Bc\3Dd,o=glue"]


@pytest.mark.parametrize(
    ("text", "expected_code", "expected_line"),
    [
        ("GLUE2LocationPlace:: !!!", "bad-value", 4),
        ("GLUE2LocationPlace:: 6A==", "not-utf8", 4),
        ("GLUE2LocationPlace:< file:///etc/passwd", "bad-value", 4),
        ("GLUE2EntityName: a\n b\nGLUE2LocationPlaces: c", "unknown-attribute", 6),
        ("GLUE2ServiceType: a", "unknown-attribute", 4),
        ("objectClass: GLUE2Contact", "class-clash", 4),
        ("\ndn: GLUE2GroupID=g,o=glue\nobjectClass: GLUE2Group\nError: no daemon", "unknown-attribute", 7),
        ("\ndn: GLUE2ServiceID=s,o=glue\nobjectClass: GlueService", "unknown-class", 5),
        ("no colon", "syntax", 4),
        ("\nGLUE2LocationPlace: of no entry", "syntax", 5),
        ("\ndn: nonsense\nobjectClass: GLUE2Location", "syntax", 5),
        ("\ndn: GLUE2LocationID=a,o=glue\nchangetype: delete", "syntax", 5),
    ],
)
def test_ldif_reader_drops_only_invalid_line(text, expected_code, expected_line):
    snapshot = make_snapshot(build_location_entry() + text)
    assert list_codes_and_lines(snapshot) == [(expected_code, expected_line)]
    (location,) = snapshot
    assert location.id == "a"
    assert location["Place"] is None


def test_ldif_reader_unfolds_line_inside_multibyte_character():
    folded_lines = b"GLUE2LocationPlace: Gen\xc3\n \xa8ve\nGLUE2EntityName: Gen\xe8\n ve\n"
    snapshot = make_snapshot(build_location_entry().encode() + folded_lines)
    (location,) = snapshot
    assert location["Place"] == "Genève"
    assert location["Name"] is None
    assert list_codes_and_lines(snapshot) == [("not-utf8", 6)]


def test_ldif_reader_does_not_start_record_at_dn_inside_value():
    (location,) = make_snapshot(build_location_entry() + "GLUE2EntityName: fqdn:host\nGLUE2LocationPlace: b")
    assert location["Name"] == "fqdn:host"
    assert location["Place"] == "b"


def test_ldif_reader_reports_dn_that_contradicts_attributes():
    foreign_key = "GLUE2ServiceAdminDomainForeignKey"
    wrong_parent_ldif = EXAMPLE_LDIF.replace(f"{foreign_key}: EXAMPLE-SITE", f"{foreign_key}: X", 1)
    assert get_codes(make_snapshot(wrong_parent_ldif), "warning") == ["dn-mismatch"]
    assert get_codes(make_snapshot(build_location_entry("a", "b")), "warning") == ["dn-mismatch"]


def test_ldif_reader_rejects_incomplete_search_result():
    with pytest.raises(SourceError, match="Size limit exceeded"):
        parse_source(EXAMPLE_LDIF + "search: 2\nresult: 4 Size limit exceeded\n")


@pytest.mark.parametrize(
    ("input_lines", "expected_lines", "expected_codes"),
    [
        (
            ["GlueSiteOtherInfo: GRID=EGI", "GlueSiteOtherInfo: grid=egi", "GlueSiteUniqueID: s"],
            {"GlueSiteOtherInfo: GRID=EGI", "GlueSiteUniqueID: s"},
            ["adjusted-value"],
        ),
        (
            ["GlueSiteName: a", "GlueSiteName: b", "GlueSiteUniqueID: s"],
            {"GlueSiteName: a", "GlueSiteUniqueID: s"},
            ["conflict"],
        ),
        (["GlueSiteName: a", "GlueSiteName: a", "GlueSiteUniqueID: s"], {"GlueSiteName: a", "GlueSiteUniqueID: s"}, []),
        (["GlueSiteUniqueID: t", "GlueSiteUniqueID: s"], {"GlueSiteUniqueID: s"}, ["conflict"]),
        (["GlueSiteUniqueID: t"], {"GlueSiteUniqueID: s"}, ["adjusted-value", "conflict"]),
        ([], {"GlueSiteUniqueID: s"}, ["adjusted-value"]),
        (["gluesiteuniqueid: S"], {"GlueSiteUniqueID: S"}, []),
    ],
)
def test_foreign_entry_keeps_only_values_that_slapd_accepts(input_lines, expected_lines, expected_codes, tmp_path):
    dn = "GlueSiteUniqueID=s,o=grid"
    snapshot = make_snapshot(f"dn: {dn}\nobjectClass: GlueSite\n{'\n'.join(input_lines)}\n")
    assert [finding.code for finding in glueman.validate(snapshot)] == expected_codes
    ldif = glueman.render(snapshot, "ldif")
    grid_ldif = ldif[ldif.index("dn: o=grid") :]
    assert index_entries(grid_ldif)[dn] == {"objectClass: GlueSite", *expected_lines}
    Slapd(tmp_path, suffixes=["o=grid"]).add(grid_ldif, "o=grid")


@pytest.mark.parametrize(
    ("earlier", "time", "later"),
    [
        ("20270101002959Z", "2027010100.5Z", "20270101003001Z"),
        ("20270101000014Z", "202701010100,25+01", "20270101000016Z"),
        ("20161231235959.9Z", "20161231235960Z", "20170101000000Z"),
    ],
)
def test_time_matching_rule_orders_fractions_and_leap_seconds(earlier, time, later):
    normalize = MATCHING_RULES["time"].normalize
    assert normalize(earlier) < normalize(time) < normalize(later)


def test_glue1_entries_pass_through_to_ldif_only(tmp_path):
    snapshot = glueman.load(require_shared("samples/glue1-ldif/peer-tests/bdii-service-encoding.ldif"))
    grid_ldif = glueman.render(snapshot, "ldif").replace("dn: o=glue\nobjectClass: organization\no: glue\n\n", "")
    dump = Slapd(tmp_path, suffixes=["o=grid"]).add(grid_ldif, "o=grid").dump("o=grid")
    assert dump.count("objectClass: GlueService") == 8

    losses = []
    assert "Glue" not in glueman.render(snapshot, "ini", losses=losses)
    assert [loss.code for loss in losses] == ["format-loss"] * 8


def test_public_view_omits_foreign_entries_about_jobs():
    snapshot = make_snapshot(
        "dn: GLUE2GroupID=logs,GLUE2ActivityID=secret,o=glue\nobjectClass: GLUE2Group\nGLUE2GroupID: logs\n\n"
        "dn: nordugrid-job-globalid=secret,o=grid\nobjectClass: nordugrid-job\nnordugrid-job-globalid: secret\n"
    )
    assert glueman.render(snapshot, "ldif").count("secret") > 2
    assert "secret" not in glueman.render(get_view(snapshot, ANONYMOUS), "ldif")


@pytest.mark.parametrize(
    ("rdn", "object_class"),
    [
        ("nordugrid-job-globalid=secret", "nordugrid-job"),
        ("nordugrid-authuser-name=secret", "nordugrid-authuser"),
        ("cn=secret", "NorduGrid-Job"),
        ("NorduGrid-Job-GlobalID=secret", None),
        ("GlueCEJobGlobalID=secret", "GlueCEJob"),
        ("GlueCEJobGlobalID=secret", None),
        ("cn=secret", "GlueCEJob"),
        ("cn=a+nordugrid-authuser-sn=secret", None),
        ("GLUE2ActivityID=secret", None),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_public_view_omits_dns_below_job_or_user(rdn, object_class, is_reversed):
    private_dn = f"{rdn},Mds-Vo-name=local,o=grid"
    entries = [
        f"dn: cn=child,cn=gap,{private_dn}\nobjectClass: device\ncn: child\n",
        f"dn: cn=classless,{private_dn}\ncn: classless\n",
        f"dn: GLUE2DomainID=below,{private_dn}\nobjectClass: GLUE2AdminDomain\nGLUE2DomainID: below\n",
        "dn: cn=sibling,Mds-Vo-name=local,o=grid\nobjectClass: device\ncn: sibling\n",
    ]
    if object_class:
        entries.insert(0, f"dn: {private_dn}\nobjectClass: {object_class}\n")
    if is_reversed:
        entries.reverse()
    snapshot = make_snapshot("\n".join(entries))
    assert "cn: child" in glueman.render(snapshot, "ldif")

    public_view = get_view(snapshot, ANONYMOUS)
    public_ldif = glueman.render(public_view, "ldif")
    assert "secret" not in public_ldif
    assert "child" not in public_ldif
    assert "sibling" in public_ldif
    assert "below" in public_ldif
    assert "secret" not in str(glueman.validate(public_view))


@settings(max_examples=40)
@given(text=sites)
def test_slapadd_accepts_random_site(tmp_path, text):
    with suppress(SourceError):
        ldif = glueman.render(make_snapshot(text), "ldif")
        assert dump_contents(make_snapshot(Slapd(tmp_path).add(ldif).dump())) == dump_contents(make_snapshot(ldif))


@pytest.mark.parametrize("id_length", [223, 224, 225, 2000])
def test_slapadd_preserves_long_id(id_length, tmp_path):
    entity_id = "a" * id_length
    ldif = glueman.render(make_snapshot(f"[Location]\nID = {entity_id}"), "ldif")
    dump = Slapd(tmp_path).add(ldif, options=["-q"]).dump()
    assert [entity.id for entity in make_snapshot(dump)] == [entity_id]


@given(st.lists(st.sampled_from(FUZZ_TOKENS), max_size=25).map("".join))
def test_ldif_round_trips_any_readable_input(text):
    with suppress(SourceError):
        snapshot = build_snapshot([parse_source(text.encode(errors="surrogateescape"), format_name="ldif")])
        line_count = text.count("\n") + 1
        assert all(1 <= finding.line <= line_count for finding in glueman.validate(snapshot))
        assert dump_contents(make_snapshot(glueman.render(snapshot, "ldif"))) == dump_contents(snapshot)


def test_generated_ldap_schema_equals_deployed_schema(tmp_path):
    schema_path = ROOT / "realizations/ldap/glue2.schema"
    definitions = parse_schema_definitions(schema_path)
    assert len(definitions) == 36 + 315
    assert definitions == parse_schema_definitions(require_system_file(SCHEMAS / "GLUE20.schema"))
    ldif = glueman.render(make_snapshot(build_full_site()), "ldif")
    assert "urn:DataStore/2" in Slapd(tmp_path, schema_path).add(ldif).dump()


def test_ldif_reader_skips_entry_whose_dn_is_too_long_after_escaping():
    long_entry = f"dn: GLUE2ServiceID=a,GLUE2GroupID={'=' * 2**19},o=glue\nobjectClass: GLUE2Service\n\n"
    snapshot = make_snapshot(f"{long_entry}dn: GLUE2LocationID=b,o=glue\nobjectClass: GLUE2Location\n")
    assert [entity.id for entity in snapshot] == ["b"]
    assert "1 MB" in glueman.validate(snapshot)[0].message
