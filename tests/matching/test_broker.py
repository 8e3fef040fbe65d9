"""Ranking, explanations, conditions and the other options of a match."""

import gc
import weakref
from collections import Counter

import pytest

import glueman
from glueman.matching import MatchOptions, match_job
from glueman.model.errors import QueryTimeoutError
from tests.matching.support import build_cluster, build_xrsl, make_valid_snapshot
from tests.support.data import make_snapshot

# The attributes of the only share of each cluster, by cluster name. Those of "a" start with two placeholders.
SHARES = {
    "a": {"EstimatedAverageWaitingTime": 2146660842, "FreeSlots": 999999999, "WaitingJobs": 9, "RunningJobs": 1},
    "b": {"EstimatedAverageWaitingTime": 600, "FreeSlots": 29, "MaxWallTime": 60},
    "c": {"EstimatedAverageWaitingTime": 0, "FreeSlots": 0},
    "d": {"EstimatedAverageWaitingTime": 0, "FreeSlots": 7},
    "e": {"WaitingJobs": 9, "RunningJobs": 100},
}


@pytest.fixture
def snapshot():
    return make_valid_snapshot(*(build_cluster(name, share=attributes) for name, attributes in SHARES.items()))


def get_cluster_name(share):
    return share.id.removeprefix("urn:").removesuffix("/share")


def rank_clusters(snapshot, relations="", *conditions, **options):
    """Return the one-letter names of the clusters that match the xRSL `relations`, joined in rank order."""
    matches = glueman.match(snapshot, build_xrsl(relations), *conditions, **options)
    return "".join(get_cluster_name(match.share) for match in matches.ranked)


def test_rankings_order_unknown_values_last(snapshot):
    assert rank_clusters(snapshot) == "dcbea"
    assert rank_clusters(snapshot, ranking="most-free") == "bdcea"


def test_random_ranking_is_weighted_by_free_slots_and_repeatable(snapshot):
    orders = [rank_clusters(snapshot, ranking="random", seed=seed) for seed in range(1000)]
    first_rank_counts = Counter(order[0] for order in orders)
    weights = {"a": 1, "b": 30, "c": 1, "d": 8, "e": 1}
    for name, weight in weights.items():
        assert first_rank_counts[name] == pytest.approx(1000 * weight / sum(weights.values()), abs=35)
        assert first_rank_counts[name] > 0
    assert rank_clusters(snapshot, ranking="random", seed=7) == orders[7]


def test_match_ranks_unjudged_shares_last(snapshot):
    assert rank_clusters(snapshot, "(walltime=1)") == "bdcea"


def test_strict_option_refuses_unjudged_shares(snapshot):
    matches = glueman.match(snapshot, build_xrsl("(walltime=1)"), strict=True)
    assert [match.share.id for match in matches.ranked] == ["urn:b/share"]
    reasons = {tuple(map(str, refusal.reasons)) for refusal in matches.refused}
    assert reasons == {("(walltime=1): MaxWallTime is not published",)}


def test_match_lists_every_reason_for_refusal():
    snapshot = make_valid_snapshot(build_cluster("b", share=SHARES["b"]))
    job = build_xrsl("(walltime=2)(memory=99000)(exclusiveexecution=yes)")
    matches = glueman.match(snapshot, job, "FreeSlots>30")
    assert list(map(str, matches.refused[0].reasons)) == [
        "(walltime=2): MaxWallTime is 60 s",
        "FreeSlots>30: FreeSlots is 29",
        "(memory=99000): MainMemorySize is 64000 MB",
    ]
    assert [reason.requirement for reason in matches.unjudged] == ["(exclusiveexecution=yes)"]


@pytest.mark.parametrize("explain", [False, True])
def test_explain_option_does_not_change_ranks(snapshot, explain):
    assert rank_clusters(snapshot, "(|(walltime=2)(queue=none))", explain=explain) == "dcea"


@pytest.mark.parametrize(
    "condition", ["FreeSlots>=7", "FreeSlots!=0", "Service.ID=urn:c", "Service.Endpoint.URL=*//a.*"]
)
def test_condition_selects_same_shares_as_query(snapshot, condition):
    expected = [get_cluster_name(share) for share in glueman.query(snapshot, "ComputingShare", condition)]
    assert 0 < len(expected) < len(SHARES)
    assert sorted(rank_clusters(snapshot, "", condition)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (MatchOptions(ranking="best"), "choose from shortest-wait, most-free, random"),
        (MatchOptions(conditions=("FreSlots>1",)), "did you mean FreeSlots"),
        (MatchOptions(vo=" "), "expected a name such as atlas"),
        (MatchOptions(limit=-1), "negative"),
    ],
)
def test_match_job_rejects_invalid_options(snapshot, options, message):
    with pytest.raises(glueman.GluemanError, match=message):
        match_job(snapshot, build_xrsl(), options)


def test_match_job_stops_at_deadline(snapshot):
    with pytest.raises(QueryTimeoutError):
        match_job(snapshot, build_xrsl(), MatchOptions(), deadline=1e-9)


def test_match_creates_no_reference_cycle_that_retains_snapshot():
    snapshot = make_snapshot(build_cluster())
    snapshot_ref = weakref.ref(snapshot)
    job = build_xrsl("(runtimeenvironment=R)(memory=1)")
    gc.disable()
    try:
        assert glueman.match(snapshot, job, "Service.Name=*", vo="cms").refused
        del snapshot
        assert snapshot_ref() is None
    finally:
        gc.enable()
