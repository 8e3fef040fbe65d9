"""Output is deterministic, conforms to the official schemas, and reads back as the same entities."""

import json

import pytest
from hypothesis import given, reject
from lxml import etree

import glueman
from glueman.model.errors import SourceError
from tests.support.data import READABLE_FORMATS, build_full_site, dump_contents, get_codes, make_snapshot, round_trip
from tests.support.slapd import Slapd
from tests.support.strategies import sites
from tests.support.system import ROOT, require_shared, run_command
from tests.support.validators import XSDS, load_official_json_schema, load_official_xsd, run_xmllint

FULL_SITE = make_snapshot(build_full_site())
PROTOCOL_LOSSES = {
    ("StorageAccessProtocol", name) for name in ("CreationTime", "Validity", "Name", "OtherInfo", "Extension")
}
VERSION_LOSSES = {
    (class_name, "InterfaceVersion") for class_name in ("Endpoint", "ComputingEndpoint", "StorageEndpoint")
}
EXPECTED_LOSSES = {
    "ini": set(),
    "xml": PROTOCOL_LOSSES,
    "xml-nested": PROTOCOL_LOSSES | {("ApplicationEnvironment", "Repository")},
    "xml-arc": set(),
    "ldif": VERSION_LOSSES | {("ComputingActivity", "OtherMessages"), ("StorageShare", "ExpirationMode")},
    "json": VERSION_LOSSES | {("StorageShare", "RetentionPolicy")},
}
SAMPLES = [
    "glue2-ldif/arc-6.17-generated.ldif",
    "glue2-ldif/glite-service-2012.ldif",
    "glue2-ldif/gstat-site.ldif",
    *(f"glue2-ldif/peer-tests/ogf-example-{name}.ldif" for name in ("compute", "service", "site", "storage")),
    "glue2-xml/arc-6.17-generated-info.xml",
    *(
        f"glue2-xml/ogf-{name}.xml"
        for name in ("glue2_SampleDoc1", "sampleGlue2_ExtensionDoc", "draft-AdminDomain_CNAF", "draft-Simple-Storage")
    ),
    *(f"bes/ogf-draft-BES-Example{name}.xml" for name in ("", "-2", "-SGE")),
    *(f"glue2-json/ogf-{name}.json" for name in ("activities", "compute", "compute_openstack", "modules")),
]


def list_unreported_changes(snapshot, format_name):
    """Return the entities and fields that a round trip through `format_name` changes without reporting a loss."""
    reparsed, losses = round_trip(snapshot, format_name)
    assert get_codes(reparsed) == []
    lost_fields = {(loss.id, loss.attribute) for loss in losses}
    lost_entity_ids = {loss.id for loss in losses if loss.attribute is None}
    ids_with_losses = {loss.id for loss in losses}
    before = dump_contents(snapshot)
    after = dump_contents(reparsed)
    assert after.keys() <= before.keys()

    missing_keys = before.keys() - after.keys()
    changes = [(class_name, entity_id) for class_name, entity_id in missing_keys if entity_id not in lost_entity_ids]
    for (class_name, entity_id), new_values in after.items():
        old_values = before[class_name, entity_id]
        for name in old_values | new_values:
            if old_values.get(name) == new_values.get(name) or (entity_id, name) in lost_fields:
                continue
            # A link whose loss is reported at one end is missing at the other end too.
            removed_values = set(old_values.get(name, ())) - set(new_values.get(name, ()))
            is_reported_at_other_end = name.endswith("ID") and removed_values and removed_values <= ids_with_losses
            if not is_reported_at_other_end:
                changes.append((class_name, entity_id, name))
    return changes


def parse_or_reject_example(text):
    try:
        return make_snapshot(text)
    except SourceError:
        reject()


def list_xsd_paths(format_name):
    """Return the official XSD for `format_name`, and the generated one."""
    official_path = XSDS[format_name]
    return [require_shared(official_path), ROOT / "realizations/xml" / official_path.rpartition("/")[2]]


def assert_external_validators_accept(snapshot, tmp_path):
    for format_name in XSDS:
        document = glueman.render(snapshot, format_name)
        for xsd_path in list_xsd_paths(format_name):
            run_xmllint(document, xsd_path)
    load_official_json_schema().validate(json.loads(glueman.render(snapshot, "json")))
    ldif = glueman.render(snapshot, "ldif")
    assert dump_contents(make_snapshot(Slapd(tmp_path).add(ldif).dump())) == dump_contents(make_snapshot(ldif))


def test_full_site_has_every_attribute_and_no_findings():
    assert len(FULL_SITE) == 56
    assert glueman.validate(FULL_SITE) == []
    assert all(entity.cls.attributes.keys() <= entity.values.keys() for entity in FULL_SITE)


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_round_trip_of_full_site_has_only_expected_losses(format_name):
    _, losses = round_trip(FULL_SITE, format_name)
    assert {(loss.class_name, loss.attribute) for loss in losses} == EXPECTED_LOSSES[format_name]
    assert list_unreported_changes(FULL_SITE, format_name) == []


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_render_is_independent_of_input_order(format_name):
    reversed_site = make_snapshot("\n\n".join(reversed(build_full_site().split("\n\n"))))
    assert glueman.render(reversed_site, format_name) == glueman.render(FULL_SITE, format_name)


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
@given(text=sites)
def test_round_trip_of_random_site_reports_every_change(format_name, text):
    assert list_unreported_changes(parse_or_reject_example(text), format_name) == []


@given(text=sites)
def test_official_schemas_accept_random_site(text):
    snapshot = parse_or_reject_example(text)
    for format_name in XSDS:
        load_official_xsd(format_name).assertValid(etree.XML(glueman.render(snapshot, format_name).encode()))
    load_official_json_schema().validate(json.loads(glueman.render(snapshot, "json")))


def test_external_validators_accept_full_site(tmp_path):
    assert_external_validators_accept(FULL_SITE, tmp_path)


def test_external_validators_reject_invalid_documents(tmp_path):
    for format_name in XSDS:
        invalid_xml = glueman.render(FULL_SITE, format_name).replace("MaxStateInStreams", "MaxStageInStreams")
        for xsd_path in list_xsd_paths(format_name):
            run_xmllint(invalid_xml, xsd_path, status=3)

    invalid_json = glueman.render(FULL_SITE, "json").replace('"ServingState"', '"S"')
    assert not load_official_json_schema().is_valid(json.loads(invalid_json))

    invalid_ldif = glueman.render(FULL_SITE, "ldif").replace("GLUE2ServiceType", "GLUE2EntityOtherInfo")
    with pytest.raises(AssertionError, match="GLUE2ServiceType"):
        Slapd(tmp_path).add(invalid_ldif)


@pytest.mark.parametrize("sample", SAMPLES)
def test_real_sample_converts_to_every_format(sample, tmp_path):
    snapshot = glueman.load(require_shared(f"samples/{sample}"))
    assert len(snapshot) > 0
    for format_name in READABLE_FORMATS:
        assert list_unreported_changes(snapshot, format_name) == [], format_name
    assert_external_validators_accept(snapshot, tmp_path)


def test_reference_grid_is_identical_in_every_format(tmp_path):
    make_grid = require_shared("tools/make-grid")
    for format_name in ("ini", "ldif"):
        run_command(make_grid, tmp_path / format_name, "--format", format_name, "--sites", 2, "--jobs", 3)
    ini_snapshot = glueman.load(tmp_path / "ini")
    ldif_snapshot = glueman.load(tmp_path / "ldif")
    assert len(ini_snapshot) == 2 * 265
    assert glueman.validate(ini_snapshot) == []
    assert glueman.validate(ldif_snapshot) == []
    assert glueman.render(ini_snapshot, "ldif", level="top") == glueman.render(ldif_snapshot, "ldif")
    for format_name in READABLE_FORMATS:
        reparsed, losses = round_trip(ldif_snapshot, format_name)
        assert dump_contents(reparsed) == dump_contents(ini_snapshot)
        assert losses == []
    assert_external_validators_accept(ini_snapshot, tmp_path)
