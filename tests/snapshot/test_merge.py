"""Merging the fragments of one entity, and withholding incomplete entities."""

import pytest

import glueman
from tests.support.data import (
    ENDPOINT,
    READABLE_FORMATS,
    SERVICE,
    SHARE,
    dump_contents,
    get_codes,
    get_entity,
    make_snapshot,
)

SHARE_HEADER = "[ComputingShare]\nID = urn:ce/share\n"


def merge_share(first_lines, *later_lines):
    """Return SHARE with `first_lines` added, after one further source for each of `later_lines` is merged into it."""
    snapshot = make_snapshot(SERVICE + SHARE + first_lines, *(SHARE_HEADER + lines for lines in later_lines))
    return get_entity(snapshot, "Share", "urn:ce/share")


def test_merge_replaces_all_values_of_attribute_and_tracks_origins():
    share = merge_share("Tag = a\nTag = b\nName = old\n", "\nTag = c\n")
    assert share["Tag"] == ("c",)
    assert share["Name"] == "old"
    assert share.origin("Tag") == ("1", 4)
    assert share.origin("Name")[0] == "0"


def test_merge_replaces_single_valued_link_and_accumulates_multivalued_link():
    share = merge_share("EndpointID = urn:b\n", "ServiceID = urn:other\nEndpointID = urn:a\n")
    assert share.values["ServiceID"] == ("urn:other",)
    assert share.values["EndpointID"] == ("urn:a", "urn:b")


def test_merge_applies_same_rules_to_reverse_links():
    snapshot = make_snapshot(
        SERVICE + SHARE + ENDPOINT + "[Location]\nID = urn:old\nDomainID = SITE",
        "[Service]\nID = urn:new\nType = t\nQualityLevel = testing\nShareID = urn:ce/share\n"
        "[Domain]\nID = SITE\nLocationID = urn:new",
        "[Endpoint]\nID = urn:ce/endpoint\nComputingShareID = urn:ce/share",
    )
    contents = dump_contents(snapshot)
    assert contents["ComputingShare", "urn:ce/share"]["ServiceID"] == ("urn:new",)
    assert contents["ComputingShare", "urn:ce/share"]["EndpointID"] == ("urn:ce/endpoint",)
    assert "ShareID" not in contents["ComputingService", "urn:ce"]
    assert "DomainID" not in contents["Location", "urn:old"]


def test_merge_replaces_extensions_by_key():
    share = merge_share("Extension.A = 1\nExtension.A = 2\nExtension.B = 3\n", "Extension.A = 4\n")
    assert [(extension.key, extension.value) for extension in share.extensions] == [("A", "4"), ("B", "3")]


def test_merge_does_not_restore_extension_replaced_by_invalid_value():
    share = merge_share("Extension.A = old\nExtension.B = other\n", "Extension.A = \x01\n")
    assert share.extensions == (("B", "other", "B"),)


def test_merge_does_not_restore_attribute_replaced_by_invalid_value():
    share = merge_share("MaxWallTime = 60\nFreeSlots = 1\n", "MaxWallTime = 48h\nFreeSlots =\n")
    assert share["MaxWallTime"] is None
    assert share["FreeSlots"] == 1


def test_merge_uses_most_specific_class_in_either_order():
    base_share = "[Share]\nID = urn:ce/share\nDescription = d\n"
    for texts in (base_share, SHARE), (SHARE, base_share):
        (share,) = make_snapshot(*texts)
        assert share.cls.name == "ComputingShare"
        assert share["Description"] == "d"


def test_merge_reports_and_ignores_later_sibling_class():
    snapshot = make_snapshot(SHARE, "[StorageShare]\nID = urn:ce/share\nServingState = closed\n")
    assert get_codes(snapshot) == ["class-clash"]
    (share,) = snapshot
    assert share.cls.name == "ComputingShare"
    assert share["ServingState"] == "production"


def test_merge_keeps_same_id_in_different_top_classes_apart():
    assert len(make_snapshot("[AdminDomain]\nID = x\n[Location]\nID = x\n")) == 2


@pytest.mark.parametrize("line", ["ServingState = open", "ServingState ="])
def test_merge_withholds_entity_until_later_source_corrects_required_value(line):
    assert merge_share("", line) is None
    assert merge_share("", line, "ServingState = closed")["ServingState"] == "closed"


def test_merge_checks_required_attributes_after_all_sources():
    assert get_codes(make_snapshot(SHARE_HEADER + "FreeSlots = 3")) == ["missing-attribute"]
    assert get_codes(make_snapshot(SHARE_HEADER + "FreeSlots = 3", SHARE)) == []
    assert get_codes(make_snapshot("[Share]\nID = a")) == ["abstract-class"]


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_merge_publishes_children_of_withheld_entity(format_name):
    snapshot = make_snapshot(SERVICE.replace("production", "superb") + SHARE + ENDPOINT)
    reloaded = make_snapshot(glueman.render(snapshot, format_name).encode())
    assert [entity.id for entity in reloaded] == ["SITE", "urn:ce/endpoint", "urn:ce/share"]
    assert get_entity(reloaded, "Share", "urn:ce/share").values["ServiceID"] == ("urn:ce",)
    assert get_codes(reloaded) == []


def test_merge_within_source_keeps_first_value_and_all_links():
    template = "[AccessPolicy]\nID = urn:p\nScheme = basic\nRule = {}\nEndpointID = {}\n"
    snapshot = make_snapshot(
        template.format("vo:a", "urn:1") + template.format("vo:a", "urn:2") + template.format("ALL", "urn:3")
    )
    (policy,) = snapshot
    assert policy["Rule"] == ("vo:a",)
    assert policy.values["EndpointID"] == ("urn:1", "urn:2", "urn:3")
    findings = [finding for finding in glueman.validate(snapshot) if finding.code != "dangling-link"]
    assert [(finding.code, finding.line) for finding in findings] == [
        ("repeated-id", 6),
        ("repeated-id", 11),
        ("conflict", 14),
    ]


def test_merge_within_source_accepts_section_that_only_adds_attributes():
    assert get_codes(make_snapshot(SERVICE + SHARE + SHARE_HEADER + "FreeSlots = 1"), "error", "warning") == []
