import grp
import json
from typing import NamedTuple

import pytest

from tests.batch.outputs.slurm import make_job, make_node, make_outputs
from tests.batch.support import ARC_OPTION, assert_attributes, assert_extensions, convert_mib_to_mb, read_sample

ENVIRONMENT_COLUMNS = "LogicalCPUs TotalInstances UnavailableInstances MainMemorySize Extension.GPUs"
SHARE_COLUMNS = "Name MaxWallTime FreeSlots RunningJobs WaitingJobs UsedSlots"


class ExpectedCluster(NamedTuple):
    version: str
    cpu_count: int
    environments: set[tuple]
    shares: set[tuple]
    """The local shares, and those of the VO bio (the account biology) that have jobs."""


EXPECTED_CLUSTERS = {
    "24.05": ExpectedCluster(
        version="24.05.3",
        cpu_count=6400,
        environments={(64, 100, 0, 137438, None)},
        shares={
            ("batch", None, 5120, 2, 1, 65),
            ("batch_bio", None, 5120, 1, 0, 128),
            ("debug", 3600, 1216, 0, 0, 0),
            ("interactive", 600, 64, 0, 0, 0),
            ("ia", 600, 0, 0, 0, 0),
        },
    ),
    "24.11": ExpectedCluster(
        version="24.11.5",
        cpu_count=320,
        environments={(64, 4, 2, 137438, None), (32, 2, 0, 549755, "6")},
        shares={("standard", 7200, 128, 0, 0, 0), ("standard_bio", 7200, 128, 7, 2, 236), ("ia", 7200, 64, 0, 0, 0)},
    ),
    "25.11": ExpectedCluster(
        version="25.11.0",
        cpu_count=384,
        environments={(64, 4, 2, 137438, None), (32, 2, 0, 549755, "4")},
        shares={("normal", 7200, 18, 0, 0, 0), ("normal_bio", 7200, 18, 4, 1, 7), ("gpu", 7200, 128, 0, 0, 0)},
    ),
}


@pytest.mark.parametrize("release", EXPECTED_CLUSTERS)
def test_slurm_parses_recorded_slurmrestd_responses(fake_cluster, release):
    expected = EXPECTED_CLUSTERS[release]
    topics = ("nodes", "jobs", "partitions")
    outputs = {topic: read_sample(f"slurm-json/slurmweb-{release}-{topic}.json") for topic in topics}
    output = fake_cluster.run_provider("slurm", "--vos=bio=biology", "--jobs", ARC_OPTION, **outputs)
    assert_attributes(output.manager, ProductVersion=expected.version, TotalLogicalCPUs=expected.cpu_count)
    assert set(output.select_rows("ExecutionEnvironment", ENVIRONMENT_COLUMNS)) == expected.environments
    share_rows = output.select_rows("ComputingShare", SHARE_COLUMNS)
    assert {row for row in share_rows if "_" not in row[0] or any(row[3:])} == expected.shares
    expected_job_count = sum(running + waiting for _, _, _, running, waiting, _ in expected.shares)
    assert len(output.query_entities("ComputingActivity")) == expected_job_count
    memory_limits = output.select_rows("ComputingShare", "GuaranteedMainMemory MaxMainMemory")
    assert memory_limits[0] == (convert_mib_to_mb(512), 137438)
    assert "skipped" not in output.warnings
    output.assert_egi_compliant()


def test_slurm_parses_recorded_21_08_nodes(fake_cluster):
    outputs = make_outputs(partitions="PartitionName=hw State=UP", version="21.08.5")
    outputs["nodes"] = read_sample("slurm-json/rivos-21.08-sinfo.json")
    output = fake_cluster.run_provider("slurm", **outputs)
    (environment,) = output.query_entities("ExecutionEnvironment")
    assert_attributes(
        environment,
        LogicalCPUs=64,
        TotalInstances=4,
        UnavailableInstances=1,
        MainMemorySize=524288,
        UsedInstances=1,
        PhysicalCPUs=2,
        Platform="amd64",
        OSFamily="linux",
    )
    assert_extensions(environment, GPUs=None)
    # One node is mixed with 60 free CPUs, one is idle, one allocated and one down.
    assert output.shares["hw"]["FreeSlots"] == 124


def test_slurm_parses_recorded_partition_text(fake_cluster):
    partitions = read_sample("slurm-text/gcm-scontrol-output-large.txt")
    output = fake_cluster.run_provider("slurm", **make_outputs(partitions=partitions))
    assert output.select_rows("ComputingShare", "MappingQueue MaxWallTime DefaultWallTime Preemption") == [
        (f"partition{number}", days * 86400, 300, number in (2, 4))
        for number, days in enumerate((3, 3, 2, 3, 14, 14, 14, 14), 1)
    ]
    # Each partition is restricted to one group.
    assert output.query_entities("MappingPolicy") == []


def test_slurm_rejects_output_of_another_command(fake_cluster):
    outputs = make_outputs()
    outputs["nodes"] = read_sample("slurm-text/osc-owens_nodes.txt")
    assert "not a list of Slurm's nodes" in fake_cluster.run_failing_provider("slurm", **outputs)
    outputs["nodes"] = {"sinfo": []}
    assert "no list of nodes" in fake_cluster.run_failing_provider("slurm", **outputs)


def test_slurm_fails_if_response_contains_errors(fake_cluster):
    outputs = make_outputs()
    outputs["jobs"] = {"jobs": [], "errors": [{"description": "Failed while looking for jobs"}]}
    assert "Failed while looking" in fake_cluster.run_failing_provider("slurm", **outputs)


def test_slurm_fails_if_response_is_truncated(fake_cluster):
    outputs = make_outputs()
    outputs["nodes"] = json.dumps(outputs["nodes"])[:-2]
    assert "JSON" in fake_cluster.run_failing_provider("slurm", **outputs)


def test_slurm_applies_node_flags_specialized_cores_and_gpus(fake_cluster):
    nodes = [
        make_node("drained", state_flags=["DRAIN"]),
        make_node("reserved", state=["IDLE", "RESERVED"]),
        make_node("powered-down", state=["IDLE", "POWERED_DOWN"]),
        make_node("future", state=["FUTURE"]),
        make_node(
            "gpu",
            state=["MIXED"],
            effective_cpus=6,
            alloc_cpus=1,
            gres="gpu:a100:2(S:0,1),gpu:1g.5gb:3,shard:8,gpumem:4",
            gres_used="gpu:a100:2(IDX:0,1),gpu:(null):1",
        ),
    ]
    output = fake_cluster.run_provider("slurm", **make_outputs(nodes=nodes))
    assert_attributes(output.manager, TotalLogicalCPUs=32, TotalSlots=22)
    assert_extensions(output.manager, TotalGPUs="5", UsedGPUs="3")
    assert output.shares["long"]["FreeSlots"] == 13
    assert_extensions(output.shares["long"], FreeGPUs="2")
    extensions = [*environment.extensions for environment in output.query_entities("ExecutionEnvironment")]
    assert sorted(extension.value for extension in extensions if extension.key == "GPUModel") == ["1g.5gb", "a100"]


def test_slurm_prefers_partition_memory_limit_to_cluster_limit(fake_cluster):
    partitions = """
        PartitionName=long State=DRAIN MaxMemPerNode=UNLIMITED
        PartitionName=limited State=UP MaxMemPerNode=500
    """
    outputs = make_outputs(nodes=[make_node("a", ["long", "limited"])], partitions=partitions)
    outputs["config"] = "MaxMemPerCPU   = 1000\nPrivateData    = jobs,usage\n"
    output = fake_cluster.run_provider("slurm", **outputs)
    assert_attributes(output.shares["long"], MaxMainMemory=8388, ServingState="draining")
    assert output.shares["limited"]["MaxMainMemory"] == 524
    assert "PrivateData" in output.warnings


def test_slurm_resolves_group_from_group_id_or_user_id(fake_cluster):
    jobs = [make_job(1, group_id=0), make_job(2, user_id=0), make_job(3, group_id=2**31 - 5)]
    output = fake_cluster.run_provider("slurm", f"--vos=admins={grp.getgrgid(0).gr_name}", **make_outputs(jobs))
    assert output.select_rows("ComputingShare", "Name WaitingJobs") == [("long", 1), ("long_admins", 2)]
