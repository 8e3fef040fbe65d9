"""Matching against shares that publish their nodes and limits as extensions, and the units of memory."""

import pytest

import glueman
from tests.matching.support import build_cluster, build_jsdl, build_xrsl, describe_match, make_valid_snapshot, make_xml

TWO_NODES = "Count=2 MaxSlotsPerNode=8 MaxMainMemory=16777"
"""Each has 16000 MiB."""


def build_share(*node_groups, attributes=frozendict(), **extensions):
    extensions["NodeGroup"] = list(node_groups or [TWO_NODES])
    return {**attributes, **{f"Extension.{key}": value for key, value in extensions.items()}}


@pytest.mark.parametrize(
    ("relations", "share", "expected"),
    [
        ('(walltime="9 weeks")(count=16)', build_share(), "ok"),
        ("(count=17)", build_share(), "refused: 2 nodes hold only 16 of its slots"),
        ("(count=10)(memory=3000)", build_share(), "ok"),
        ("(count=11)(memory=3000)", build_share(), "refused: 2 nodes hold only 10 of its slots"),
        ("(memory=16000)", build_share(), "ok"),
        ("(memory=16001)", build_share(), "refused: MaxMainMemory is 16777 MB"),
        ("(count=3)(countpernode=1)", build_share(), "refused: the job needs 3 nodes, and 2 can run it"),
        ("(count=8)(countpernode=8)", build_share(MaxSlotsPerNode=4), "refused: MaxSlotsPerNode is 4"),
        ("(count=9)", build_share(MaxNodesPerJob=1), "refused: one node holds only 8 of its slots"),
        ("(count=4)(countpernode=2)", build_share(MaxNodesPerJob=1), "refused: MaxNodesPerJob is 1"),
        ("(count=4)(countpernode=2)", build_share(DefaultMaxNodes=1), "ok"),
        ("(count=9)", build_share(DefaultMaxNodes=1), "refused: one node holds only 8 of its slots"),
        ("(count=1)", build_share(MinNodesPerJob=2), "refused: MinNodesPerJob is 2"),
        ("(count=1)", build_share(MinSlotsPerJob=2), "refused: MinSlotsPerJob is 2"),
        ("(count>=1)", build_share(MinSlotsPerJob=2), "ok"),
        ("(count=3)", build_share(MinSlotsPerNode=4), "refused: MinSlotsPerNode is 4"),
        ("(count=4)(memory=1000)", build_share(MaxMemoryPerJob=4194), "ok"),
        ("(count=4)(memory=1001)", build_share(MaxMemoryPerJob=4194), "refused: MaxMemoryPerJob is 4194 MB"),
        ("(memory=2001)", build_share(MaxMemoryPerSlot=2097), "refused: MaxMemoryPerSlot is 2097 MB"),
        ("(count=9)", build_share(DefaultMemoryPerSlot=4194), "refused: 2 nodes hold only 8 of its slots"),
        ("(count=4)(walltime=16)", build_share(MaxTotalWallTime=3600), "refused: MaxTotalWallTime is 3600 s"),
        ("(cputime=61)", build_share(attributes={"MaxWallTime": 3600}), "refused: MaxWallTime is 3600 s"),
        ("(cputime=61)", build_share(RequiresWallTime=1), "refused: the job must state a wall time"),
        ("(cputime=61)", build_share(RequiresTime=1), "ok"),
        ("", build_share("Count=0"), "refused: no node is available"),
        ("", build_share(QueueFull="true"), "refused: the limit on queued jobs is reached"),
        # A job cannot combine the nodes of two pools, or use nodes whose own limits it exceeds.
        ("(count=17)", build_share(TWO_NODES, TWO_NODES), "ok"),
        ("(count=17)", build_share(f"{TWO_NODES} Pool=a", f"{TWO_NODES} Pool=b"), "refused: 2 nodes hold only 16"),
        ("(count=17)(walltime=2)", build_share(TWO_NODES, f"{TWO_NODES} MaxWallTime=60"), "refused: MaxWallTime is 60"),
        # An override of the attribute applies, although the nodes are larger.
        ("(memory=4001)", build_share(attributes={"MaxMainMemory": 4194}), "refused: MaxMainMemory is 4194 MB"),
        # Extensions that are not understood leave only the attributes.
        ("(walltime=1)", build_share("rack 7"), "unjudged: MaxWallTime is not published"),
        ("(walltime=1)", build_share(MaxNodesPerJob="-1"), "unjudged: MaxWallTime is not published"),
        ("(count=9)", build_share("Count=2 MaxSlotPerNode=4"), "unjudged: MaxSlotsPerJob is not published"),
        ("(count=9)", build_share(*[TWO_NODES] * 1001), "unjudged: MaxSlotsPerJob is not published"),
        ("(count=9)", build_share(Chunks=0), "ok"),
        (
            "(count=2)(walltime=2)",
            build_share(attributes={"MaxWallTime": 60, "MaxMultiSlotWallTime": 600}),
            "refused: MaxWallTime is 60 s",
        ),
        (
            "",
            build_share(attributes={"DefaultWallTime": 4 * 10**9}, DowntimeStart="2101-01-01T00:00:00Z"),
            "refused: a downtime is scheduled",
        ),
        ("(walltime=60)", build_share(DowntimeStart="2001-01-01T00:00:00Z"), "refused: a downtime is scheduled"),
        ("(walltime=60)", build_share(DowntimeStart="2101-01-01T00:00:00Z"), "ok"),
        ("(walltime=60)", build_share(DowntimeStart="tomorrow"), "ok"),
    ],
)
def test_match_places_job_on_node_groups(relations, share, expected):
    assert describe_match(build_xrsl(relations), build_cluster(share=share)).startswith(expected)


@pytest.mark.parametrize(("node_count", "expected"), [(2, "ok"), (3, "refused: the job needs 3 nodes")])
def test_match_places_jsdl_node_count(node_count, expected):
    job = build_jsdl(make_xml("TotalResourceCount/Exact", node_count))
    assert describe_match(job, build_cluster(share=build_share())).startswith(expected)


def test_match_spreads_jsdl_cpus_over_unequal_nodes():
    job = build_jsdl(make_xml("TotalResourceCount/Exact", 2) + make_xml("TotalCPUCount/Exact", 20))
    assert describe_match(job, build_cluster(share=build_share(TWO_NODES, "Count=1 MaxSlotsPerNode=16"))) == "ok"


@pytest.mark.parametrize(
    ("relations", "expected"),
    [
        ("(count=24)", "ok"),
        ("(count=8)(architecture=arm64)", "ok"),
        ("(count=9)(architecture=arm64)", "refused: one node holds only 8 of its slots"),
        ("(architecture=i386)(count=99)", "refused: 3 nodes hold only 24 of its slots; Platform is"),
    ],
)
def test_match_places_job_only_on_environments_that_meet_other_requirements(relations, expected):
    share = build_share(f"{TWO_NODES} Environment=ce/nodes", "Count=1 MaxSlotsPerNode=8 Environment=ce/nodes2")
    cluster = build_cluster(share=share, nodes=[{"Platform": "powerpc"}, {"Platform": "aarch64"}])
    assert describe_match(build_xrsl(relations), cluster).startswith(expected)


def build_arc_cluster(**overrides):
    return build_cluster(**overrides).replace("Type = ce\n", "Type = org.nordugrid.arex\n")


@pytest.mark.parametrize(
    ("memory", "cluster", "expected"),
    [
        (8000, build_cluster(share={"MaxMainMemory": 8388}), "ok"),
        (8001, build_cluster(share={"MaxMainMemory": 8388}), "refused"),
        (8192, build_cluster(share={"MaxMainMemory": 8192}), "unjudged: MaxMainMemory is 8192 MB, too little unless"),
        (8193, build_cluster(share={"MaxMainMemory": 8192}), "refused"),
        # ARC's own provider publishes MiB.
        (8191, build_arc_cluster(share={"MaxMainMemory": 8191}), "ok"),
        (8192, build_arc_cluster(share={"MaxMainMemory": 8191}), "refused"),
        (64000, build_arc_cluster(), "ok"),
        (16384, build_arc_cluster(nodes={"MainMemorySize": 16777}).replace("/nodes", ":8cpu-e247b4b2"), "refused"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_match_reads_xrsl_memory_as_mebibytes(memory, cluster, expected):
    assert describe_match(build_xrsl(f"(memory={memory})"), cluster).startswith(expected)


def test_match_refuses_cpu_time_above_wall_time_of_slots():
    cluster = build_cluster(share={"MaxWallTime": 172800})
    assert describe_match(build_xrsl('(cputime="10 days")'), cluster) == "refused: MaxWallTime is 172800 s"
    assert not describe_match(build_xrsl('(cputime="10 days")(count=5)'), cluster).startswith("refused")


@pytest.mark.parametrize(
    ("draining_index", "expected_vos"), [(None, ["atlas", "cms"]), (0, []), (1, ["cms"]), (2, ["atlas"])]
)
def test_match_honours_draining_share_of_queue_or_of_vo(draining_index, expected_vos):
    shares = [
        {"MappingQueue": "long", "ServingState": "draining" if index == draining_index else "production"}
        for index in range(3)
    ]
    mappings = [{"Rule": "vo:atlas", "ShareID": "urn:ce/share2"}, {"Rule": "vo:cms", "ShareID": "urn:ce/share3"}]
    snapshot = make_valid_snapshot(build_cluster(share=shares, access={"Rule": "ALL"}, mapping=mappings))
    assert [vo for vo in ("atlas", "cms") if glueman.match(snapshot, build_xrsl(), vo=vo).ranked] == expected_vos
