"""The Slurm provider on text output, and on states that tests/batch/live confirms with a real Slurm."""

import pytest

import glueman
from tests.batch.outputs.slurm import format_text_job, make_job, make_node, make_outputs
from tests.batch.support import ARC_OPTION, StubError, assert_attributes, assert_extensions

TEXT_NODE = (
    "NodeName=n1 Arch=x86_64 CoresPerSocket=4 CPUAlloc=2 CPUTot=8 Gres=(null) OS=Linux 6.1.0 #1 SMP RealMemory=16000 "
    "AllocMem=1000 Sockets=2 State={state} Partitions=long BootTime=None Reason=State=IDLE CPUTot=99\n"
)


def list_offered_queues(output, relations, vo):
    matches = glueman.match(output.snapshot, f"&(executable=a){relations}", vo=vo, strict=True)
    return sorted(match.share["MappingQueue"] for match in matches.ranked)


def test_slurm_offers_each_vo_only_its_partitions_and_each_once(fake_cluster):
    partitions = """
        PartitionName=grid State=UP AllowAccounts=atlas,cms
        PartitionName=short State=UP DenyAccounts=cms MaxCPUsPerNode=4
        PartitionName=gpu State=UP AllowAccounts=atlas
        PartitionName=staff State=UP AllowAccounts=staff
    """
    nodes = [make_node(name, ["grid", "short", "gpu", "staff"]) for name in ("a", "b")]
    outputs = make_outputs([make_job(1, account="cms", partition="gpu")], nodes, partitions)
    output = fake_cluster.run_provider("slurm", ARC_OPTION, "--vos=atlas", "--vos=cms", **outputs)
    assert list_offered_queues(output, "(walltime=20)", "cms") == ["grid"]
    assert list_offered_queues(output, "(count=8)", "atlas") == ["gpu", "grid", "short"]
    assert list_offered_queues(output, "(count=8)(countpernode=8)", "atlas") == ["gpu", "grid"]

    output_without_vos = fake_cluster.run_provider("slurm", ARC_OPTION, **outputs)
    assert list_offered_queues(output_without_vos, "", "lhcb") == ["short"]


def test_slurm_applies_cpu_limit_of_node_to_all_jobs_of_partition(fake_cluster):
    partitions = "PartitionName=long State=UP MaxCPUsPerNode=4\nPartitionName=other State=UP MaxCPUsPerNode=4"
    jobs = [make_job(job_id, "RUNNING", cpus=2, nodes="n1") for job_id in (1, 2)]
    nodes = [make_node("n1", ["long", "other"], alloc_cpus=4)]
    output = fake_cluster.run_provider("slurm", **make_outputs(jobs, nodes, partitions))
    assert output.select_rows("ComputingShare", "Name FreeSlots") == [("long", 0), ("other", 4)]


@pytest.mark.parametrize(
    ("reason", "has_wait"), [("PartitionTimeLimit", False), ("QOSGrpCpuLimit", False), ("Priority", True)]
)
def test_slurm_estimates_wait_only_from_jobs_that_wait_for_slots(fake_cluster, reason, has_wait):
    share = fake_cluster.run_provider("slurm", **make_outputs([make_job(1, state_reason=reason)])).shares["long"]
    assert share["WaitingJobs"] == 1
    assert bool(share["EstimatedWorstWaitingTime"]) == has_wait


def test_slurm_estimates_wait_behind_job_that_has_run_for_days_without_limit(fake_cluster):
    jobs = [make_job(1, "RUNNING", cpus=8, time_limit=None, start_time=1)]
    output = fake_cluster.run_provider("slurm", **make_outputs(jobs, [make_node("a", alloc_cpus=8)]))
    assert_attributes(output.shares["long"], FreeSlots=0, EstimatedWorstWaitingTime=172800)


def test_slurm_joins_consecutive_maintenance_into_one_downtime(fake_cluster):
    reservations = "".join(
        f"ReservationName=m StartTime={start} EndTime={end} Nodes=n1 Flags=MAINT State=INACTIVE\n"
        for start, end in [(4102444800, 4102448400), (4102448400, 4102531200), (4102617600, 4102704000)]
    )
    output = fake_cluster.run_provider("slurm", ARC_OPTION, **make_outputs(), reservations=reservations)
    expected_period = "2100-01-01T00:00:00Z", "2100-01-02T00:00:00Z"
    assert output.select_rows("Endpoint", "DowntimeStart DowntimeEnd") == [expected_period]


@pytest.mark.parametrize(("admin_level", "has_warning"), [("None", True), ("Operator", False)])
def test_slurm_warns_of_private_data_unless_account_is_operator(fake_cluster, admin_level, has_warning):
    outputs = make_outputs() | {"config": "PrivateData = jobs", "admin-level": admin_level}
    assert ("PrivateData" in fake_cluster.run_provider("slurm", **outputs).warnings) == has_warning


def test_slurm_gives_no_estimate_if_all_nodes_are_reserved(fake_cluster):
    output = fake_cluster.run_provider("slurm", **make_outputs(nodes=[make_node("a", state=["IDLE", "RESERVED"])]))
    assert_attributes(output.shares["long"], FreeSlots=0, EstimatedAverageWaitingTime=None)


@pytest.mark.parametrize(
    ("gres_used", "expected_count"),
    [("gpu:l4:0(IDX:N/A),shard:l4:8(4/4,4/4)", 0), ("gpu:l4:0,shard:l4:2(1/4,1/4)", 0), ("gpu:0,shard:3", 1)],
)
def test_slurm_counts_gpus_with_shards_as_used(fake_cluster, gres_used, expected_count):
    nodes = [make_node("g", gres="gpu:l4:2(S:0),shard:l4:8(S:0)", gres_used=gres_used)]
    output = fake_cluster.run_provider("slurm", **make_outputs(nodes=nodes))
    assert_extensions(output.shares["long"], FreeGPUs=str(expected_count))


@pytest.mark.parametrize(("state", "expected_slots"), [("MIXED", 6), ("MIXED+DRAIN", 0), ("MIXED*", 0)])
def test_slurm_reads_text_of_nodes_as_it_reads_their_json(fake_cluster, state, expected_slots):
    text_output = fake_cluster.run_provider("slurm", **make_outputs() | {"nodes": TEXT_NODE.format(state=state)})
    json_output = fake_cluster.run_provider("slurm", **make_outputs())
    columns = "ID LogicalCPUs MainMemorySize"
    assert text_output.select_rows("ExecutionEnvironment", columns) == json_output.select_rows(
        "ExecutionEnvironment", columns
    )
    assert text_output.shares["long"]["FreeSlots"] == expected_slots


def test_slurm_job_name_cannot_forge_text_record(fake_cluster):
    name = format_text_job(2, separator="|12345678")
    output = fake_cluster.run_provider("slurm", "--jobs", **make_outputs() | {"jobs": format_text_job(1, name=name)})
    assert output.select_rows("ComputingActivity", "LocalIDFromManager Name") == [("1", name.strip())]


def test_slurm_fails_if_text_of_jobs_is_truncated(fake_cluster):
    jobs = format_text_job(1) + format_text_job(2)[:60]
    assert "truncated" in fake_cluster.run_failing_provider("slurm", **make_outputs() | {"jobs": jobs})


def test_slurm_needs_no_json_and_warns_of_commands_that_it_may_not_run(fake_cluster):
    fake_cluster.install_stubs(
        {
            "scontrol --all --oneliner show partition": "PartitionName=long State=UP MaxTime=12:00:00 QoS=short",
            "scontrol --all --oneliner show nodes": TEXT_NODE.format(state="MIXED"),
            "scontrol show config": "AccountingStorageType = accounting_storage/slurmdbd",
            "squeue --all --noheader": format_text_job(1),
            "sacctmgr": StubError(1, "Access/permission denied"),
        }
    )
    recording_directory = fake_cluster.write_recording({})
    (recording_directory / "qos.out").write_text("from an earlier recording")
    output = fake_cluster.run_provider("slurm", "--vos=atlas", f"--record={recording_directory}")
    assert not (recording_directory / "qos.out").exists()
    assert_attributes(output.shares["long_atlas"], WaitingJobs=1, MaxWallTime=43200, FreeSlots=6)
    assert "cannot read the limits of each QOS: sacctmgr failed" in output.warnings
    assert "cannot read the reservations" in output.warnings


def test_slurm_accepts_metadata_of_another_type_and_reports_such_errors(fake_cluster):
    outputs = make_outputs()
    outputs["jobs"] = {"jobs": [], "meta": []}
    assert fake_cluster.run_provider("slurm", **outputs).shares["long"]["TotalJobs"] == 0
    outputs["jobs"] = {"jobs": [], "errors": "controller is down"}
    assert "controller is down" in fake_cluster.run_failing_provider("slurm", **outputs)
