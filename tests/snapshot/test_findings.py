"""The findings about links and suspicious values, which never withhold an entity."""

import glueman
from tests.support.data import SERVICE, SHARE, get_codes, get_entity, make_snapshot


def test_link_check_reports_lines_and_withholds_nothing():
    snapshot = make_snapshot(
        """\
        [ComputingShare]
        ID = urn:share
        ServingState = production
        ResourceID = urn:absent/b
        ResourceID = urn:absent/a
        PolicyID = urn:absent/c
        ServiceID = urn:storage
        [StorageService]
        ID = urn:storage
        Type = t
        QualityLevel = testing
        ServiceID = urn:service/elsewhere
        [AdminDomain]
        ID = loop
        ParentDomainID = loop
        ServiceID = urn:another/elsewhere
        """
    )
    assert len(snapshot) == 3
    assert [(finding.severity, finding.code, finding.line) for finding in glueman.validate(snapshot)] == [
        ("warning", "dangling-link", 4),
        ("warning", "dangling-link", 5),
        ("warning", "dangling-link", 6),
        ("warning", "wrong-link-class", 7),
        ("warning", "missing-link", 8),
        ("warning", "link-loop", 15),
    ]


def test_validate_reports_suspicious_values_that_stay_published():
    lines = "MaxWallTime = 2880\nMaxSlotsPerJob = 444444\nMaxCPUTime = 86400\n"
    lines += "CreationTime = 2001-01-01T00:00:00Z\nValidity = 9\n"
    snapshot = make_snapshot(SERVICE + SHARE + lines)
    assert get_codes(snapshot, "error", "warning", "info") == ["suspicious-unit", "placeholder", "expired"]
    assert get_entity(snapshot, "Share", "urn:ce/share")["MaxWallTime"] == 2880
