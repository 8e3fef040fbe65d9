"""How the batch providers derive shares and environments, tested through the Slurm provider."""

import platform
import socket

import pytest

import glueman
from tests.batch.outputs.slurm import make_job, make_node, make_outputs
from tests.batch.support import ARC_OPTION, HTCONDOR_CE_OPTION, assert_attributes
from tests.support.data import dump_contents, make_snapshot

ENVIRONMENT_ID = "urn:glue2:ExecutionEnvironment:ce:slurm:8cpu-e247b4b2"
"""As the first release computed it for `make_node`. Overrides and the option `resources` refer to it."""


def test_environment_merges_nodes_with_similar_memory_and_keeps_its_id(fake_cluster):
    nodes = [make_node("a"), make_node("b"), make_node("c", real_memory=15996), make_node("d", real_memory=15000)]
    output = fake_cluster.run_provider(
        "slurm", "--name=ce", ARC_OPTION, HTCONDOR_CE_OPTION, **make_outputs(nodes=nodes)
    )
    assert output.select_rows("ExecutionEnvironment", "TotalInstances MainMemorySize") == [(1, 15728), (3, 16773)]
    assert output.select_rows("ExecutionEnvironment", "ID", "TotalInstances=3") == [(ENVIRONMENT_ID,)]
    # The larger nodes of the environment can still be used in full.
    for memory, expected_count in (16000, 1), (16001, 0):
        assert glueman.match(output.snapshot, f"&(executable=a)(memory={memory})").total == expected_count


def test_environment_id_does_not_depend_on_benchmark_score(fake_cluster):
    outputs = make_outputs(nodes=[make_node("slow"), make_node("fast")])
    id_lists = []
    for score in 10, 11:
        options = ["--name=ce", f"--benchmarks=hepscore23={score}", f"--benchmarks=hepscore23@fast={score * 2}"]
        id_lists.append(
            fake_cluster.run_provider("slurm", *options, **outputs).select_rows("ExecutionEnvironment", "ID")
        )
    assert id_lists[0] == id_lists[1]
    assert len(id_lists[0]) == 2
    assert (ENVIRONMENT_ID,) in id_lists[0]


def test_share_takes_memory_from_its_nodes_and_defaults_by_pattern(fake_cluster):
    nodes = [make_node("a"), make_node("big1", ["big"], real_memory=64000)]
    outputs = make_outputs(nodes=nodes, partitions="PartitionName=long State=UP\nPartitionName=big State=UP")
    options = [
        "--share-defaults=MaxWallTime=600",
        "--share-defaults=MaxWallTime@b*=900",
        "--node-defaults=VirtualMemorySize@big*=70000",
    ]
    output = fake_cluster.run_provider("slurm", ARC_OPTION, *options, **outputs)
    columns = "Name MaxMainMemory MaxVirtualMemory MaxWallTime MaxCPUTime DefaultCPUTime"
    assert output.select_rows("ComputingShare", columns) == [
        ("big", 67108, 70000, 900, 900, 900),
        ("long", 16777, None, 600, 600, 600),
    ]
    matches = glueman.match(output.snapshot, "&(executable=a)(memory=32000)")
    assert [match.share["Name"] for match in matches.ranked] == ["big"]


@pytest.mark.parametrize(
    ("node", "expected_names"),
    [
        (make_node("a", hostname=socket.gethostname()), {"OSName", "VirtualMemorySize"}),
        (make_node("a", operating_system=f"Linux {platform.release()} #1"), {"OSName"}),
        (make_node("a", operating_system="Linux 0.1 #1"), set()),
    ],
    ids=["this-machine", "same-kernel", "other"],
)
def test_environment_gets_facts_of_this_machine_only_with_evidence(fake_cluster, node, expected_names):
    outputs = make_outputs(nodes=[node])
    fake_cluster.install_stubs(
        {
            "scontrol --all --oneliner show partition": outputs["partitions"],
            "scontrol --all --oneliner show nodes": outputs["nodes"],
            "squeue": "",
        }
    )
    (environment,) = fake_cluster.run_provider("slurm").query_entities("ExecutionEnvironment")
    assert {name for name in ("OSName", "VirtualMemorySize") if environment[name]} == expected_names


def test_activity_of_denied_vo_is_in_share_of_queue(fake_cluster):
    outputs = make_outputs([make_job(1, account="cms")], partitions="PartitionName=long State=UP DenyAccounts=cms")
    output = fake_cluster.run_provider("slurm", "--vos=cms", "--jobs", **outputs)
    assert output.select_rows("ComputingActivity", "UserDomain", "Share.Name=long") == [("cms",)]
    assert_attributes(output.service, WaitingJobs=1)


@pytest.mark.parametrize("endpoint_option", [ARC_OPTION, HTCONDOR_CE_OPTION], ids=["arc", "htcondor-ce"])
def test_output_survives_in_every_format(fake_cluster, endpoint_option):
    nodes = [make_node("a", gres="gpu:a100:1,gpu:l4:1"), make_node("b", cpus=16)]
    partitions = "PartitionName=long State=UP MinNodes=2 MaxMemPerCPU=1000 DefaultTime=1:00:00"
    options = [endpoint_option, "--vos=atlas", "--benchmarks=hepscore23=12"]
    snapshot = fake_cluster.run_provider("slurm", *options, **make_outputs(nodes=nodes, partitions=partitions)).snapshot
    for format_name in "ini", "json", "ldif", "xml", "xml-arc", "xml-nested":
        rendered_snapshot = make_snapshot(glueman.render(snapshot, format_name))
        assert dump_contents(rendered_snapshot) == dump_contents(snapshot), format_name
