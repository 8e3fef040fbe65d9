import re

from tests.batch.outputs.pbs import TORQUE_OUTPUTS
from tests.batch.support import ARC_OPTION, assert_attributes, assert_extensions, read_sample

OPEN_QUEUE = {"enabled": "True", "started": "True"}


def test_pbs_parses_torque_output(fake_cluster):
    output = fake_cluster.run_provider("pbs", "--vos=atlas", "--jobs", **TORQUE_OUTPUTS)
    assert_attributes(output.manager, ProductName="torque", ProductVersion="6.1.3", TotalSlots=8)
    assert_extensions(output.manager, TotalGPUs="2")
    (environment,) = output.query_entities("ExecutionEnvironment")
    assert_attributes(environment, LogicalCPUs=16, MainMemorySize=16384, VirtualMemorySize=20480, Platform="amd64")
    assert_attributes(
        output.shares["long"],
        MaxWallTime=172800,
        MaxTotalCPUTime=345600,
        MaxMainMemory=2147,
        MaxSlotsPerJob=8,
        FreeSlots=3,
        WaitingJobs=1,
        RequestedSlots=3,
    )
    assert_attributes(output.shares["entry"], ServingState="draining", FreeSlots=3)
    (activity,) = output.query_entities("ComputingActivity", "Share.Name=long_atlas")
    assert_attributes(activity, Name="a very long name", RequestedSlots=10, StartTime="2025-06-19T10:36:47Z")
    assert "unknown state 'Z'" in output.warnings


def test_pbs_publishes_from_route_only_queue_as_draining(fake_cluster):
    queues = {"Queue": {"direct": OPEN_QUEUE, "routed": OPEN_QUEUE | {"from_route_only": "True"}}}
    output = fake_cluster.run_provider("pbs", **TORQUE_OUTPUTS | {"queues": queues, "jobs": ""})
    shares = output.select_rows("ComputingShare", "Name ServingState")
    assert shares == [("direct", "production"), ("routed", "draining")]


def test_pbs_counts_gpus_that_torque_has_allocated(fake_cluster):
    gpu_status = ",".join(
        f"gpu[{index}]=gpu_mode=Default;gpu_state={state};gpu_utilization=0%"
        for index, state in enumerate(["Exclusive", "Shared", "Unallocated"])
    )
    nodes = TORQUE_OUTPUTS["nodes"].replace("gpus = 2", f"gpus = 3\n             gpu_status = {gpu_status}")
    output = fake_cluster.run_provider("pbs", **TORQUE_OUTPUTS | {"nodes": nodes})
    assert_extensions(output.manager, TotalGPUs="3", UsedGPUs="2")


def test_pbs_parses_recorded_openpbs_json(fake_cluster):
    output = fake_cluster.run_provider(
        "pbs",
        "--vos=fire=firesrv",
        "--jobs",
        ARC_OPTION,
        nodes=read_sample("pbs/firecrest-openpbs23-pbsnodes.json"),
        queues=read_sample("pbs/firecrest-openpbs23-qstat_Q.json"),
        jobs=read_sample("pbs/firecrest-openpbs23-qstat_f.json"),
    )
    assert_attributes(output.manager, ProductVersion="23.06.06", TotalLogicalCPUs=12, TotalSlots=1)
    assert output.select_rows("ExecutionEnvironment", "MainMemorySize OSFamily") == [(1073, "linux")]
    assert output.select_rows("ComputingShare", "Name TotalJobs RunningJobs") == [("workq", 0, 0), ("workq_fire", 1, 1)]
    assert output.select_rows("ComputingActivity", "Name RequestedTotalWallTime") == [("hi_pbs", 300)]
    output.assert_egi_compliant()


def test_pbs_merges_recorded_vnodes_into_one_node(fake_cluster):
    settings = OPEN_QUEUE | {"max_run": "[o:PBS_ALL=400],[u:PBS_GENERIC=5]", "partition": "cpu_inter"}
    queues = {name: settings | {"default_chunk": {"qlist": name}} for name in ("ded_cpu_i", "other")}
    nodes = read_sample("pbs/pbspro2024-pbsnodes-vnodes.json")
    output = fake_cluster.run_provider("pbs", nodes=nodes, queues={"Queue": queues}, jobs="")
    expected_memory = (740393 + 741215) * 1024**2 // 10**6
    (environment,) = output.query_entities("ExecutionEnvironment")
    assert_attributes(environment, TotalInstances=1, LogicalCPUs=384, MainMemorySize=expected_memory)
    assert_attributes(output.shares["ded_cpu_i"], FreeSlots=188 + 188 - 42, MaxRunningJobs=400, MaxUserRunningJobs=5)
    assert output.shares["other"]["FreeSlots"] == 0


def test_pbs_parses_recorded_pbs_pro_text(fake_cluster):
    nodes = read_sample("pbs/gip-pbsnodes_a.txt")
    queues = read_sample("pbs/gip-qstat_Q_f.txt")
    output = fake_cluster.run_provider("pbs", "--vos=ops=nagios", nodes=nodes, queues=queues, jobs="")
    assert_attributes(output.manager, TotalLogicalCPUs=452, TotalSlots=452)
    assert sum(environment["TotalInstances"] for environment in output.query_entities("ExecutionEnvironment")) == 113
    shared_node_blocks = [block for block in nodes.strip().split("\n\n") if " queue = " not in block]
    used_slots = sum(len(re.findall(r"\.red/\d", block)) for block in shared_node_blocks)
    assert_attributes(
        output.shares["default"],
        MaxWallTime=86400,
        MaxRunningJobs=2000,
        MaxUserRunningJobs=150,
        MaxTotalJobs=2000,
        # max_user_res.ncpus
        MaxSlotsPerJob=150,
        FreeSlots=4 * 107 - used_slots,
    )
    assert_attributes(
        output.shares["pushpa"],
        MaxWallTime=259200,
        MaxRunningJobs=20,
        MaxUserRunningJobs=20,
        MaxTotalJobs=None,
        MaxSlotsPerJob=20,
    )
    assert output.shares["oli"]["MaxWallTime"] == 172800
    assert {"lcgadmin_ops", "oli_ops", "aarond_ops"} & set(output.shares) == {"lcgadmin_ops"}
    # The job list is empty, so the counts come from each queue's state_count.
    busy_shares = output.select_rows("ComputingShare", "Name RunningJobs", "RunningJobs>=1")
    assert busy_shares == [("cms", 202), ("cmsprod", 51), ("default", 7), ("workq", 1)]
    assert "query_other_jobs" in output.warnings
