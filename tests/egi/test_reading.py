"""Findings from reading and merging, and about entire entries, under their EGI codes."""

import pytest

from tests.egi.site import (
    COMPUTING_SERVICE_ID,
    SHARE_ID,
    STORAGE_SERVICE_ID,
    build_ini,
    build_ldif,
    collect_codes,
    collect_findings,
    format_time,
)

_SITE_DN = "GLUE2DomainID=SITE,o=glue"


@pytest.mark.parametrize(
    ("change", "expected_code", "expected_prefix"),
    [
        ("MaxWallTime=48h", "W037", 'dropped: MaxWallTime is "48h"; expected an integer number of seconds (172800)'),
        ("FreeSlots=some", "W037", "dropped: FreeSlots"),
        ("FreeSlots=1; FreeSlots=2", "W036", 'FreeSlots takes one value, so "2" is dropped'),
        (
            f"CreationTime={format_time(-100)}; Validity=99",
            "E002",
            "Validity is 99, less than the time since CreationTime",
        ),
    ],
    ids=["unit suffix", "not a number", "two values", "expired"],
)
def test_profile_reports_dropped_or_expired_value_once(change, expected_code, expected_prefix):
    (finding,) = collect_findings(build_ini(ComputingShare=change))
    assert finding.code == expected_code
    assert finding.id == SHARE_ID
    assert finding.message.startswith(expected_prefix)


@pytest.mark.parametrize(
    ("change", "expected_code", "expected_outcome"),
    [
        ("AppName", "W034", "withheld"),
        ("AppName=", "W038", "withheld"),
        ("AppName=a\x01b", "W037", "withheld"),
        ("ID", "W034", "skipped"),
        ("ID=", "W038", "skipped"),
    ],
)
def test_profile_reports_withheld_or_skipped_entity_once(change, expected_code, expected_outcome):
    (finding,) = collect_findings(build_ini(ApplicationEnvironment=change))
    assert finding.code == expected_code
    assert finding.severity == "warning"
    assert expected_outcome in finding.message


@pytest.mark.parametrize(("value_line", "expected_code"), [("", "W034"), ("Value =\n", "W038")])
def test_profile_reports_skipped_extension_once(value_line, expected_code):
    extension = f"[Extension]\nKey = colour\n{value_line}ServiceID = {COMPUTING_SERVICE_ID}\n"
    (finding,) = collect_findings(f"{build_ini()}\n{extension}")
    assert finding.code == expected_code
    assert "skipped" in finding.message


def test_profile_checks_withheld_entities():
    change = f"AppName; MaxJobs=0; CreationTime={format_time(-9)}; Validity=1"
    assert collect_codes(build_ini(ApplicationEnvironment=change)) == ["E002", "I081", "W034"]


def test_profile_checks_entities_after_merging():
    static_source = build_ini(ComputingShare="FreeSlots")
    dynamic_source = f"[ComputingShare]\nID = {SHARE_ID}\nFreeSlots = 1000000\n"
    (finding,) = collect_findings(static_source, dynamic_source)
    assert finding.code == "I048"
    assert finding.source == "1"
    assert finding.line == 3


def test_profile_keeps_codes_without_egi_equivalent():
    duplicate_section = "\n[ApplicationEnvironment]\nID = urn:app\nAppName = R\n"
    document = build_ini(ComputingShare="ResourceID=urn:gone") + duplicate_section
    assert collect_codes(document) == ["conflict", "dangling-link", "repeated-id"]


@pytest.mark.parametrize(
    ("document", "expected_codes"),
    [
        (build_ini() + "\n[ComputingQueue]\nID = urn:q\n", ["E021"]),
        (build_ldif("objectClass: GLUE2Contact\n", "objectClass: GLUE2Contact\nobjectClass: GLUE2Person\n"), ["E021"]),
        (build_ldif("objectClass: GLUE2Contact\n", "objectClass: GLUE2Contact\nobjectClass: person\n"), ["E021"]),
        (build_ldif() + "dn: cn=a,o=glue\nobjectClass: person\ncn: a\n", ["E021"]),
        (build_ldif() + "dn: GlueCEUniqueID=a,o=grid\nobjectClass: GlueCE\nGlueCEUniqueID: a\n", []),
        (build_ldif("GLUE2GroupID: resource\n", ""), ["W034"]),
        (build_ldif("objectClass: GLUE2Endpoint\n", ""), ["E025"]),
        (build_ldif("GLUE2LocationDomainForeignKey: SITE", "GLUE2LocationDomainForeignKey: OTHER"), ["E026"]),
        (build_ldif("GLUE2ContactDomainForeignKey: SITE", "GLUE2ContactDomainForeignKey: OTHER"), ["E026"]),
        (build_ldif("AdminDomainForeignKey: SITE", "AdminDomainForeignKey: OTHER"), ["E026", "E026"]),
        (
            build_ldif("AdminDomainForeignKey: SITE", "AdminDomainForeignKey: OTHER", StorageService="Type=SRM"),
            ["E026", "dn-mismatch"],
        ),
        (build_ldif(f"GLUE2GroupID=resource,{_SITE_DN}", "GLUE2GroupID=resource,o=glue"), []),
        (build_ldif("GLUE2ServiceAdminDomainForeignKey: SITE\n", ""), ["W034", "W034"]),
        (build_ldif(f"GLUE2StorageShareStorageServiceForeignKey: {STORAGE_SERVICE_ID}\n", ""), ["W034"]),
        (build_ldif(f"GLUE2ShareServiceForeignKey: {STORAGE_SERVICE_ID}\n", ""), []),
        (build_ldif("GLUE2LocationCountry: Switzerland", "GLUE2LocationCountry:"), ["W038"]),
        (build_ini(StorageService="AdminDomainID"), ["W034"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, list) else "",
)
def test_profile_checks_object_classes_foreign_keys_and_dns(document, expected_codes):
    assert collect_codes(document) == expected_codes


@pytest.mark.parametrize(
    ("missing_class", "dependent_class"),
    [
        ("Location", "AdminDomain"),
        ("Contact", "AdminDomain"),
        ("AccessPolicy", "ComputingEndpoint"),
        ("MappingPolicy", "ComputingShare"),
        ("ComputingManager", "ComputingService"),
        ("ExecutionEnvironment", "ComputingManager"),
        ("StorageAccessProtocol", "StorageService"),
        ("StorageShare", "StorageShareCapacity"),
    ],
)
def test_profile_reports_missing_companion_class_once(missing_class, dependent_class):
    findings = collect_findings(build_ini(**{missing_class: None}))
    (finding,) = [finding for finding in findings if finding.code in ("E025", "missing-link")]
    assert finding.code == "E025"
    assert finding.class_name == dependent_class
    assert f"any {missing_class};" in finding.message
