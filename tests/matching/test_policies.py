"""How mapping and access policies admit or refuse a VO."""

import re

import pytest

import glueman
from tests.matching.support import build_cluster, build_xrsl, describe_match, make_valid_snapshot
from tests.support.data import make_snapshot
from tests.support.system import require_shared


@pytest.mark.parametrize(
    ("vo", "mapping_rules", "access_rules", "expected"),
    [
        ("atlas", "vo:atlas", None, "ok"),
        ("atlas", ["VO:CMS", "VO:ATLAS"], "ALL", "ok"),
        ("atlas", "vo:atlas2", "vo:atlas", "refused: the MappingPolicy has vo:atlas2"),
        ("atlas", "vo:atlas", "vo:cms", "refused: at the endpoint, the AccessPolicy has vo:cms"),
        ("atlas", None, "vo:atlas", "ok"),
        ("atlas", None, "vo:cms", "refused"),
        ("atlas", "UNDEFINEDVALUE", "vo:cms", "refused"),
        ("atlas", None, None, "unjudged: MappingPolicy is not published, and AccessPolicy is not published"),
        ("atlas", ["ALL", "DENY:vo:atlas"], None, "refused"),
        ("atlas", ["ALL", "DENY:vo:cms", "DENY:dn:/CN=x"], None, "ok"),
        ("atlas", ["ALL", "DENY:<gacl/>"], None, "unjudged"),
        ("atlas", ["ALL", "DENY:vo:atl*"], None, "unjudged"),
        ("atlas", "vo:atl*", None, "unjudged"),
        ("atlas", "atlas", None, "ok"),
        ("atlas", "cms", None, "refused"),
        ("atlas", "NONE", None, "refused"),
        ("atlas", "dn:/atlas", None, "refused"),
        ("atlas", "<gacl/>", None, "unjudged"),
        ("atlas", "<gacl/>", "vo:atlas", "unjudged"),
        ("atlas", "fqan:/atlas/Role=NULL", None, "ok"),
        ("atlas", "fqan:/atlas/Role=production", None, "refused"),
        ("/atlas/Role=production", "VOMS:/atlas/Role=production", "vo:atlas", "ok"),
        (None, "vo:cms", "vo:cms", "ok"),
    ],
)
def test_match_checks_vo_against_policy_rules(vo, mapping_rules, access_rules, expected):
    policies = {}
    if mapping_rules:
        policies["mapping"] = {"Rule": mapping_rules}
    if access_rules:
        policies["access"] = {"Rule": access_rules}
    assert describe_match(build_xrsl(), build_cluster(**policies), vo=vo).startswith(expected)


def test_match_does_not_substitute_withheld_policy():
    snapshot = make_snapshot(build_cluster(mapping={"Rule": "vo:cms", "Scheme": None}, access={"Rule": "all"}))
    matches = glueman.match(snapshot, build_xrsl(), vo="atlas")
    assert "MappingPolicy is withheld" in matches.unjudged[0].why


def list_ranked_ids(snapshot, vo):
    return [match.share.id for match in glueman.match(snapshot, build_xrsl(), vo=vo).ranked]


def test_match_accepts_same_shares_from_stock_arc_ldif_and_xml():
    def match_sample(path):
        sample = require_shared(f"samples/{path}").read_text()
        snapshot = make_snapshot(re.sub(r"(HealthState(?:: |>))critical", r"\1ok", sample))
        return {vo: set(list_ranked_ids(snapshot, vo)) for vo in ("cms", "dune")}

    xml_share_ids = match_sample("glue2-xml/arc-6.17-generated-info.xml")
    assert xml_share_ids == match_sample("glue2-ldif/arc-6.17-generated.ldif")
    assert any(share_id.endswith("_cms") for share_id in xml_share_ids["cms"] - xml_share_ids["dune"])


def test_match_offers_queue_with_vo_shares_only_through_those():
    shares = [
        {"MappingQueue": "long", "EstimatedAverageWaitingTime": 0},
        {"MappingQueue": "long", "EstimatedAverageWaitingTime": 900},
        {"MappingQueue": "short", "EstimatedAverageWaitingTime": 60},
    ]
    mapping = {"Rule": "vo:atlas", "ShareID": "urn:ce/share2"}
    snapshot = make_valid_snapshot(build_cluster(share=shares, access={"Rule": "ALL"}, mapping=mapping))
    assert list_ranked_ids(snapshot, "atlas") == ["urn:ce/share3", "urn:ce/share2"]
    assert list_ranked_ids(snapshot, "cms") == ["urn:ce/share3"]
