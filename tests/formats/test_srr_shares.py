"""The names and sizes of shares in SRR."""

import pytest

from tests.formats.test_wlcg import SE_ID, SITE_INI, render_report, validate_report

GB = 10**9
CAPACITY = f"[StorageShareCapacity]\nID = {SE_ID}/share/ATLASDATADISK/capacity\nTotalSize = 100\nUsedSize = 30\n"


def build_share(share_id, name, vo, state="production"):
    text = f"""
        [StorageShare]
        ID = {share_id}
        Name = {name}
        ServingState = {state}
        AccessLatency = online
        SharingID = pool
        ServiceID = {SE_ID}

        [MappingPolicy]
        ID = {share_id}/policy
        Scheme = basic
        Rule = vo:{vo}
        ShareID = {share_id}
    """
    capacity = f"""
        [StorageShareCapacity]
        ID = {share_id}/capacity
        Type = online
        TotalSize = 100
        UsedSize = 30
        ShareID = {share_id}
    """
    return text if state == "closed" else text + capacity


def test_srr_writer_merges_shares_of_one_space_only_if_names_are_equal():
    shares = [
        build_share("urn:1", "TOKEN", "atlas"),
        build_share("urn:2", "TOKEN", "cms"),
        build_share("urn:3", "OTHER", "lhcb"),
        build_share("urn:4", "CLOSED", "ops", "closed"),
    ]
    service, losses = render_report("srr", SITE_INI, *shares)
    validate_report("srr", {"storageservice": service})
    actual = [(share["name"], share["vos"], share["totalsize"]) for share in service["storageshares"][:3]]
    assert actual == [("TOKEN", ["atlas", "cms"], 100 * GB), ("OTHER", ["lhcb"], 100 * GB), ("CLOSED", ["ops"], 0)]
    assert "the share is merged into urn:1" in losses
    assert "totalsize and usedsize are written as 0" in losses


@pytest.mark.parametrize(
    ("attributes", "expected_free_bytes"),
    [
        ("FreeSize = 60\nReservedSize = 10", 60 * GB),
        ("FreeSize = 59\nReservedSize = 10\nExtension.SRR.unwritablesize = 10000000001", 60 * GB - 1),
        # The extension is out of date.
        ("FreeSize = 60\nReservedSize = 10\nExtension.SRR.unwritablesize = 5000000000", 60 * GB),
        # The whole share is a space reservation.
        ("FreeSize = 70\nReservedSize = 100", 70 * GB),
    ],
)
def test_srr_writer_excludes_reserved_space_from_share(attributes, expected_free_bytes):
    service, _ = render_report("srr", SITE_INI, CAPACITY + attributes)
    (share,) = service["storageshares"]
    assert share["usedsize"] == 30 * GB
    assert share["totalsize"] - share["usedsize"] == expected_free_bytes
