"""What the htcondor provider derives from expressions and limits. live/test_htcondor.py checks it against a pool."""

import pytest

import glueman
from tests.batch.outputs.htcondor import (
    format_expression,
    make_daemons,
    make_job,
    make_partitionable_slot,
    make_queued_job,
    make_slot,
)
from tests.batch.support import ARC_OPTION, StubError, assert_attributes, assert_extensions


@pytest.fixture
def publish_pool(fake_cluster):
    def run_provider(*options, **outputs):
        defaults = {"nodes": [make_partitionable_slot("a")], "jobs": [], "daemons": make_daemons()}
        outputs = {topic.replace("_", "-"): output for topic, output in (defaults | outputs).items()}
        return fake_cluster.run_provider("htcondor", ARC_OPTION, *options, **outputs)

    return run_provider


def is_offered(output, requests, vo=None):
    return bool(glueman.match(output.snapshot, f"&(executable=/bin/true){requests}", vo=vo, strict=True).ranked)


def get_free_slots(output):
    return dict(output.select_rows("ComputingShare", "Name FreeSlots"))


def list_held_jobs(output):
    rows = output.select_rows("ComputingActivity", "LocalIDFromManager", "State=batch:held")
    return [job_id.split("#")[1] for (job_id,) in rows]


@pytest.mark.parametrize(
    "attributes",
    [
        {"Start": False},
        {"Start": format_expression("MY.Missing && TARGET.RequestCpus > 0"), "Missing": None},
        {"Requirements": False},
        {"State": "Drained"},
        {"Offline": True},
        {"Absent": True},
    ],
)
def test_htcondor_counts_machine_that_accepts_no_job_as_unavailable(publish_pool, attributes):
    output = publish_pool(nodes=[make_partitionable_slot("a", **attributes)])
    assert_attributes(output.manager, TotalSlots=0, TotalLogicalCPUs=8)
    assert output.select_rows("ExecutionEnvironment", "UnavailableInstances") == [(1,)]
    assert get_free_slots(output) == {"condor": 0}
    assert not is_offered(output, "")


def test_htcondor_limits_job_to_one_static_slot(publish_pool):
    output = publish_pool(nodes=[make_slot("a", Memory=2000, TotalSlotCpus=1) for _ in range(16)])
    assert_attributes(output.shares["condor"], MaxSlotsPerJob=1, FreeSlots=16, MaxMainMemory=2097)
    assert [is_offered(output, job) for job in ("(memory=2000)", "(memory=2001)", "(count=2)")] == [True, False, False]


# A request that would not fit once it is rounded to 128 MiB is not rounded.
@pytest.mark.parametrize(("memory", "expected"), [(0, 0), (100, 5), (256, 2), (257, 3), (9000, 5)])
def test_htcondor_free_slots_need_rounded_memory(publish_pool, memory, expected):
    output = publish_pool(nodes=[make_partitionable_slot("a", Cpus=5, Memory=memory)])
    assert_attributes(output.shares["condor"], FreeSlots=expected, MaxSlotsPerJob=8)


@pytest.mark.parametrize(("start", "expected"), [("DynamicSlot || Cpus > 5", 3), ("Cpus > 5", 0)])
def test_htcondor_free_slots_need_start_on_partitionable_and_dynamic_slot(publish_pool, start, expected):
    output = publish_pool(nodes=[make_partitionable_slot("a", start)])
    assert get_free_slots(output) == {"condor": expected}
    assert is_offered(output, "(count=6)")


def test_htcondor_gives_each_vo_its_own_limits(publish_pool):
    start = """
        ifThenElse(x509UserProxyVOName =?= "atlas", RequestMemory <= 1000 * RequestCpus,
        regexp("^cms", Owner) && RequestCpus <= 2 && (JobTimeLimit ?: 0) <= 7200)
    """
    output = publish_pool("--vos=atlas", "--vos=cms=cms*", "--vos=lhcb", nodes=[make_partitionable_slot("a", start)])
    rows = output.select_rows("ComputingShare", "Name MaxSlotsPerJob MaxWallTime", "Name=condor_*")
    assert rows == [("condor_atlas", 8, None), ("condor_cms", 2, 7200)]
    assert is_offered(output, "(count=4)(memory=1000)", "atlas")
    assert not is_offered(output, "(count=4)(memory=1001)", "atlas")
    assert output.warnings == ""


def test_htcondor_takes_only_names_compared_with_group_for_groups(publish_pool):
    start = 'RequestCpus <= (Owner == "alice" && AcctGroup =?= "small" ? 2 : 8)'
    output = publish_pool("--vos=atlas=alice", "--vos=atlas=small", nodes=[make_partitionable_slot("a", start)])
    assert_attributes(output.shares["condor_atlas"], MaxSlotsPerJob=2)


def test_htcondor_evaluates_list_of_many_users(publish_pool):
    start = " || ".join(f'Owner == "user{index}"' for index in range(3000))
    output = publish_pool("--vos=atlas=user2999", "--vos=cms=other", nodes=[make_partitionable_slot("a", start)])
    assert set(output.shares) == {"condor", "condor_atlas"}


def test_htcondor_fetches_attributes_to_which_start_refers(publish_pool):
    output = publish_pool(
        nodes=[make_partitionable_slot(name, "Healthy") for name in "ab"],
        nodes_attributes1=[{"Name": f"slot1@{name}", "Healthy": format_expression("Errors < 2")} for name in "ab"],
        nodes_attributes2=[{"Name": "slot1@a", "Errors": 0}, {"Name": "slot1@b", "Errors": 2}],
    )
    assert get_free_slots(output) == {"condor": 8}


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ('userMap("groups", Owner) == "atlas"', "usermap()"),
        ('TARGET.NordugridQueue == "grid"', "nordugridqueue"),
        ("[a = 1].a", "'[a = 1].a'"),
        ("Healthy", "healthy"),
    ],
)
def test_htcondor_warns_of_what_it_cannot_evaluate_and_keeps_other_limits(publish_pool, start, expected):
    slot = make_partitionable_slot("a", start, Requirements=format_expression("START && RequestCpus <= 4"))
    output = publish_pool(nodes=[slot])
    assert f"cannot evaluate {expected} in the pool's policy" in output.warnings
    assert_attributes(output.shares["condor"], FreeSlots=8, MaxSlotsPerJob=4)


def test_htcondor_offers_only_platform_of_schedd(publish_pool):
    nodes = [make_partitionable_slot("a"), make_partitionable_slot("b", cpu_count=64, Arch="aarch64")]
    output = publish_pool(nodes=nodes, schedd="ARCH = X86_64\nOPSYS = LINUX\n")
    assert_attributes(output.shares["condor"], FreeSlots=8, MaxSlotsPerJob=8)


def test_htcondor_publishes_run_time_after_which_schedd_stops_job(publish_pool):
    config = """
        SYSTEM_PERIODIC_REMOVE = JobStatus == 5 || (JobStatus == 2 && time() - JobCurrentStartDate > 72 * 3600)
        SYSTEM_PERIODIC_HOLD_NAMES = Memory, Test
        SYSTEM_PERIODIC_HOLD_Memory = ResidentSetSize > 1024 * RequestMemory
        SYSTEM_PERIODIC_HOLD_Test = x509UserProxyVOName == "ops" && RemoteWallClockTime > 600
    """
    output = publish_pool("--vos=atlas", "--vos=ops", schedd=config)
    assert output.select_rows("ComputingShare", "MaxWallTime") == [(259200,), (259200,), (600,)]
    assert output.warnings == ""


def test_htcondor_applies_submit_attributes_and_transforms(publish_pool):
    transforms = """
        JOB_TRANSFORM_NAMES = Limit
        JOB_TRANSFORM_Limit @=end
           COPY Experiment Original
           DEFAULT ConcurrencyLimits strcat("vo.", Original)
           if defined MY.Queue
              SET Site "remote"
           endif
        @end
    """
    output = publish_pool(
        "--vos=atlas",
        "--vos=cms",
        nodes=[make_partitionable_slot("a", 'TARGET.Site == "local"')],
        schedd="SUBMIT_ATTRS = Experiment\n",
        submit_attributes="Experiment = x509UserProxyVOName\n",
        transforms=transforms,
        negotiator="CONCURRENCY_LIMIT_DEFAULT_vo = 5\nvo.cms_LIMIT = 2\n",
    )
    assert get_free_slots(output) == {"condor": 8, "condor_atlas": 5, "condor_cms": 2}
    assert "cannot evaluate site from a job transform" in output.warnings


def test_htcondor_limits_free_slots_by_group_quotas(publish_pool):
    config = """
        GROUP_NAMES = atlas, atlas.prod, cms, lhcb, ops
        GROUP_QUOTA_atlas = 10
        GROUP_QUOTA_DYNAMIC_atlas.prod = 0.1
        GROUP_ACCEPT_SURPLUS_atlas.prod = true
        GROUP_QUOTA_DYNAMIC_cms = 0.5
        GROUP_AUTOREGROUP_lhcb = true
    """
    jobs = [
        make_queued_job(1, 2, AccountingGroup="atlas.prod.ann", RequestCpus=4, x509UserProxyVOName="hep"),
        make_queued_job(2, 1, AccountingGroup="ops.otto"),
    ]
    options = ["--jobs", *(f"--vos={vo}" for vo in ("atlas", "cms", "lhcb", "ops", "hep"))]
    nodes = [make_partitionable_slot("a", cpu_count=40)]
    schedd = "CLAIM_PARTITIONABLE_LEFTOVERS = false\n"
    output = publish_pool(*options, nodes=nodes, jobs=jobs, negotiator=config, schedd=schedd)
    assert get_free_slots(output) == {
        "condor": 40,
        "condor_atlas": 6,
        "condor_hep": 6,
        "condor_cms": 15,
        "condor_lhcb": 40,
    }
    assert list_held_jobs(output) == ["2.0"]


@pytest.mark.parametrize(("quota", "expected"), [(2, 1), (3, 5), (6, 5), (7, 13)])
def test_htcondor_free_slots_exceed_quota_by_rest_of_last_slot(publish_pool, quota, expected):
    nodes = [make_partitionable_slot("a"), make_partitionable_slot("b", cpu_count=4), make_slot("c", cpu_count=2)]
    output = publish_pool("--vos=cms", nodes=nodes, negotiator=f"GROUP_NAMES = cms\nGROUP_QUOTA_cms = {quota}\n")
    assert get_free_slots(output)["condor_cms"] == expected


@pytest.mark.parametrize(("limit", "free_slots", "is_full"), [(2, 0, "true"), (5, 3, None)])
def test_htcondor_counts_all_queued_jobs_against_max_jobs_submitted(publish_pool, limit, free_slots, is_full):
    jobs = [make_queued_job(1, 4), make_queued_job(2, 2, JobUniverse=7)]
    output = publish_pool(jobs=jobs, schedd=f"MAX_JOBS_SUBMITTED = {limit}\n")
    assert_attributes(output.shares["condor"], FreeSlots=free_slots, MaxTotalJobs=limit, MaxRunningJobs=limit)
    assert_extensions(output.shares["condor"], QueueFull=is_full)


@pytest.mark.parametrize("daemons", [make_daemons(MaxJobsRunning=0), make_daemons()[:1]])
def test_htcondor_is_queueing_if_schedd_or_negotiator_starts_no_jobs(publish_pool, daemons):
    assert_attributes(publish_pool(daemons=daemons).shares["condor"], ServingState="queueing", FreeSlots=0)


def test_htcondor_counts_shared_gpu_once(publish_pool):
    output = publish_pool(
        nodes=[make_partitionable_slot("a", TotalGPUs=4, AssignedGPUs="GPU-a,GPU-b,GPU-a,GPU-b")],
        dynamic_slots=[make_slot("a", "Claimed", DynamicSlot=True, GPUs=1, AssignedGPUs="GPU-a")] * 2,
    )
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1", FreeGPUs="1")


def test_htcondor_counts_evaluated_requests_and_unmaterialized_jobs(publish_pool):
    request = {"RequestCpus": format_expression("OriginalCpus")}
    output = publish_pool(
        jobs=[make_queued_job(1, 1, **request), make_queued_job(2, 1, JobUniverse=11, MaxHosts=3, RequestCpus=2)],
        requests="ce#1.0#1700000000 8\n",
        factories=[
            {"ClusterId": 1, "TotalSubmitProcs": 10, "JobMaterializeNextProcId": 1, **request},
            {"ClusterId": 3, "TotalSubmitProcs": 10, "JobMaterializeNextProcId": 1, "JobMaterializePaused": 3},
        ],
    )
    assert_attributes(output.shares["condor"], WaitingJobs=11, RequestedSlots=86)


def test_htcondor_holds_jobs_that_no_empty_slot_would_match(publish_pool):
    requirements = [
        "TARGET.Memory >= 16000 && TARGET.GPUs >= RequestGPUs",
        "TARGET.Memory > 16000",
        'Machine == "b"',
        "countMatches(RequireGPUs, AvailableGPUs) > 0",
    ]
    jobs = [
        make_queued_job(index, 1, Requirements=format_expression(text), RequestGPUs=1)
        for index, text in enumerate(requirements)
    ]
    jobs += [make_queued_job(4, 1, RequestCpus=9), make_queued_job(5, 1, DeferralTime=2**33)]
    slot = make_partitionable_slot("a", Cpus=0, Memory=0, GPUs=0, TotalSlotGPUs=1)
    assert list_held_jobs(publish_pool("--jobs", nodes=[slot], jobs=jobs)) == ["1.0", "2.0", "4.0", "5.0"]


def test_htcondor_stops_evaluating_slow_requirements(publish_pool):
    requirements = format_expression(f'regexp("^(a+)+$", "{"a" * 60}b")')
    output = publish_pool(jobs=[make_queued_job(1, 1, Requirements=requirements)])
    assert_attributes(output.shares["condor"], WaitingJobs=1)
    assert "too complex to match" in output.warnings


def test_htcondor_warns_if_account_may_not_read_limits(fake_cluster):
    error = StubError(1, "PERMISSION DENIED")
    fake_cluster.install_stubs(
        {
            "condor_status": [make_partitionable_slot("a")],
            "condor_q": [make_job(1, 5)],
            "condor_config_val": error,
            "condor_userprio": error,
        }
    )
    output = fake_cluster.run_provider("htcondor")
    assert_attributes(output.shares["condor"], FreeSlots=8, WaitingJobs=1)
    for description in "the schedd's limits", "the negotiator's limits", "submitter ceilings":
        assert f"cannot read {description}" in output.warnings
