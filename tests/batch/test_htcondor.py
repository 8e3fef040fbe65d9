import json

from tests.batch.outputs.htcondor import make_job, make_slot
from tests.batch.support import HTCONDOR_CE_OPTION, assert_attributes, assert_extensions, convert_mib_to_mb, read_sample


def test_htcondor_parses_recorded_xml_ads(fake_cluster):
    output = fake_cluster.run_provider(
        "htcondor",
        "--vos=cms",
        HTCONDOR_CE_OPTION,
        "--jobs",
        nodes=read_sample("htcondor/gip-condor_status_xml_itbsrv.xml"),
        jobs=read_sample("htcondor/glideinwms-condor_q.xml"),
    )
    assert_attributes(output.manager, ProductName="HTCondor", ProductVersion="7.0.5", TotalSlots=4)
    (environment,) = output.query_entities("ExecutionEnvironment")
    assert_attributes(
        environment, TotalInstances=1, LogicalCPUs=4, MainMemorySize=3449, Platform="i386", OSFamily="linux"
    )
    # One of the 13 jobs has an FQAN.
    shares = output.select_rows("ComputingShare", "Name RunningJobs WaitingJobs FreeSlots")
    assert shares == [("condor", 6, 6, 4), ("condor_cms", 0, 1, 4)]
    assert len(output.query_entities("ComputingActivity", "LocalOwner=user1")) == 2
    assert output.warnings == ""
    output.assert_egi_compliant()


def test_htcondor_counts_cores_of_partitionable_slot_once(fake_cluster):
    hardware = {"DetectedCpus": 16, "TotalGPUs": 2, "GPUs_DeviceName": "A100", "OpSysName": "AlmaLinux"}
    slots = [
        make_slot("a", cpu_count=4, PartitionableSlot=True, TotalSlotCpus=16, GPUs=1, OpSysMajorVer=9, **hardware),
        make_slot("a", "Claimed", 8, DynamicSlot=True, TotalSlotCpus=8, GPUs=1, **hardware),
        make_slot("a", "Claimed", 4, DynamicSlot=True, TotalSlotCpus=4, **hardware),
        make_slot("a", cpu_count=4, PartitionableSlot=True, TotalSlotCpus=16, BackfillSlot=True, **hardware),
        make_slot("old", cpu_count=1, PartitionableSlot=True),
        make_slot("old", "Claimed", 7, DynamicSlot=True),
        make_slot("draining", "Drained", 8, PartitionableSlot=True, TotalSlotCpus=8),
    ]
    output = fake_cluster.run_provider("htcondor", nodes=slots, jobs="")
    assert_attributes(output.manager, TotalSlots=24, TotalLogicalCPUs=32)
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1")
    assert_attributes(output.shares["condor"], FreeSlots=5, MaxSlotsPerJob=16)
    columns = "LogicalCPUs UnavailableInstances MainMemorySize OSName Extension.GPUModel"
    assert output.select_rows("ExecutionEnvironment", columns) == [
        (16, 0, convert_mib_to_mb(64000), "almalinux", "A100"),
        (8, 1, convert_mib_to_mb(64000), None, None),
    ]


def test_htcondor_combines_jobs_of_several_schedds(fake_cluster):
    first_jobs = [
        make_job(1, 2, RequestCpus="/Expr(ifThenElse(x, 8, 1))/", CpusProvisioned=8, x509UserProxyVOName="atlas"),
        make_job(2, 1, requestcpus=4, AccountingGroup="group_atlas.prod.ann"),
        make_job(3, 2, JobUniverse=7),
    ]
    second_jobs = [make_job(1, 5), make_job(2, 7), make_job(3, 4), make_job(4, 99), {"Owner": "invalid"}]
    output = fake_cluster.run_provider(
        "htcondor",
        "--vos=atlas",
        "--vos=atlas=group_atlas*",
        nodes=[make_slot("a")],
        jobs=f"{json.dumps(first_jobs, indent=0)}\n{json.dumps(second_jobs)}\n",
    )
    assert_attributes(
        output.shares["condor_atlas"], RunningJobs=1, WaitingJobs=1, SuspendedJobs=0, UsedSlots=8, RequestedSlots=4
    )
    assert_attributes(
        output.shares["condor"], RunningJobs=0, WaitingJobs=1, SuspendedJobs=1, UsedSlots=0, RequestedSlots=1
    )
    assert "unknown state '99'" in output.warnings
    assert "job record 8" in output.warnings
