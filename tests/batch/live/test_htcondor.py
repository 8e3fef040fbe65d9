"""Compare what the htcondor provider publishes with what a live pool does."""

import random

import pytest

from tests.batch.live.htcondor_generator import (
    SLOT_TYPE_COUNT,
    convert_job,
    generate_job,
    generate_policy,
    generate_slots,
)
from tests.batch.live.htcondor_pool import Pool, call_oracle
from tests.batch.live.sandbox import open_sandbox
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest, VerdictLog
from tests.batch.support import assert_attributes, assert_extensions

SLOTS = """
NUM_CPUS = 10
MEMORY = 6000
MACHINE_RESOURCE_GPUs = GPU-a, GPU-b
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = cpus=8, memory=4000, gpus=2, auto
SLOT_TYPE_1_PARTITIONABLE = true
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2 = cpus=2, memory=2000, gpus=0, auto
"""


@pytest.fixture(scope="module")
def pool(sandbox):
    return Pool(sandbox, SLOTS, slot_count=2)


def compare_verdicts(pool, output, jobs_by_vo, log, context=""):
    for vo, jobs in jobs_by_vo.items():
        verdicts = call_oracle(pool.sandbox, "judge_jobs", list(map(convert_job, jobs)), USERS_BY_VO[vo])
        for job, verdict in zip(jobs, verdicts, strict=True):
            log.compare(output, job, {"condor": verdict}, context)


def fill_pool(pool, vo, running_count):
    """Assert that exactly FreeSlots more jobs of `vo` start beside `running_count` jobs, and return that number."""
    free_slots = pool.publish().shares[f"condor_{vo}"]["FreeSlots"]
    pool.submit(vo, free_slots + 2)
    assert pool.count_running_jobs(running_count + free_slots) == running_count + free_slots
    return free_slots


def test_htcondor_offers_queue_exactly_if_job_matches_slot(tmp_path):
    rng = random.Random(1)
    log = VerdictLog()
    with open_sandbox(tmp_path) as sandbox:
        pool = Pool(sandbox, generate_slots(rng), SLOT_TYPE_COUNT)
        for index in range(6):
            pool.configure(generate_policy(rng))
            output = pool.publish()
            assert output.warnings == ""
            jobs_by_vo = {vo: [generate_job(rng, vo) for _ in range(56)] for vo in USERS_BY_VO}
            compare_verdicts(pool, output, jobs_by_vo, log, f"policy {index}:")
    log.assert_agreement()


def test_htcondor_free_slots_follow_start_and_rounded_memory(pool):
    pool.configure("""
        START = SlotTypeID == 2 || (Owner == "alice" && Memory >= 600)
        MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {1500})
        JOB_DEFAULT_REQUESTMEMORY = 600
    """)
    # Two jobs get 1500 MiB each. The third is not rounded, as that would not fit, and the static slot takes the fourth.
    assert fill_pool(pool, "atlas", 0) == 4
    assert pool.publish().select_rows("ComputingShare", "FreeSlots") == [(0,)] * 4


def test_htcondor_free_slots_follow_negotiator_and_schedd_limits(pool):
    pool.configure("""
        CLAIM_PARTITIONABLE_LEFTOVERS = false
        START = SlotTypeID == 1
        GROUP_NAMES = group_atlas, group_cms, group_lhcb
        GROUP_QUOTA_group_atlas = 1
        GROUP_ACCEPT_SURPLUS_group_cms = true
        GROUP_ACCEPT_SURPLUS_group_lhcb = true
        JOB_TRANSFORM_NAMES = Database
        JOB_TRANSFORM_Database @=end
            REQUIREMENTS Owner == "carol"
            SET ConcurrencyLimits "database:2"
        @end
        DATABASE_LIMIT = 5
        MAX_JOBS_RUNNING = 4
    """)
    assert [fill_pool(pool, "atlas", 0), fill_pool(pool, "cms", 1), fill_pool(pool, "lhcb", 3)] == [1, 2, 1]


def test_htcondor_refuses_submitters_as_schedd_does(pool):
    pool.configure("MAX_JOBS_PER_OWNER = 2")
    pool.submit("atlas", 2, hold=True)
    pool.submit("cms", 2, schedd="second@head", hold=True)
    pool.submit("lhcb", hold=True)
    pool.run_script("condor_qusers -disable laura@head")
    try:
        log = VerdictLog()
        output = pool.publish()
        compare_verdicts(pool, output, {vo: [JobRequest(vo)] for vo in USERS_BY_VO}, log)
    finally:
        pool.run_script("condor_qusers -enable laura@head")
    assert (log.disagreements, log.accepted_count) == ([], 1)
    assert_attributes(output.shares["condor_cms"], FreeSlots=2, WaitingJobs=2)


def test_htcondor_counts_jobs_of_all_schedds_and_factories(pool):
    pool.configure("CLAIM_PARTITIONABLE_LEFTOVERS = false\nSTART = SlotTypeID == 1")
    pool.run_script("condor_userprio -setceiling group_lhcb.laura@head 3")
    pool.submit("atlas", request_cpus=3, request_gpus=1)
    assert pool.count_running_jobs(1) == 1
    pool.submit("atlas", 3, request_cpus="ifThenElse(WantWholeNode is true, TotalCpus, Original)", **{"My.Original": 9})
    pool.submit("atlas", requirements="TARGET.HasTape")
    pool.submit("cms", 100, schedd="second@head", max_materialize=2, request_cpus=8)
    output = pool.publish("--jobs")
    pool.run_script("condor_userprio -setceiling group_lhcb.laura@head -1")
    assert output.warnings == ""
    assert_attributes(output.shares["condor_lhcb"], FreeSlots=3)
    assert_attributes(output.shares["condor_cms"], WaitingJobs=100, RequestedSlots=800)
    assert_attributes(output.shares["condor_atlas"], UsedSlots=3, WaitingJobs=4, RequestedSlots=28, FreeSlots=5)
    assert len(output.query_entities("ComputingActivity", "State=batch:held")) == 4
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1")
    output.assert_egi_compliant()


def test_htcondor_publishes_no_slots_of_unavailable_machines(tmp_path):
    with open_sandbox(tmp_path) as sandbox:
        pool = Pool(sandbox, SLOTS + "MAXJOBRETIREMENTTIME = 100000\nABSENT_REQUIREMENTS = true", slot_count=2)
        pool.submit("atlas", request_cpus=3)
        assert pool.count_running_jobs(1) == 1
        address = "$(condor_status -af MyAddress | head -1)"
        for command, closed_count, total_slots, free_slots in [
            (f"condor_drain {address}", 3, 0, 0),
            (f"condor_drain -cancel {address}", 0, 10, 6),
            ("condor_off -peaceful -startd", 3, 0, 0),
        ]:
            pool.run_script(f"""
                {command}
                wait_until '[ $(condor_status -af Requirements | grep -c false) = {closed_count} ]'
            """)
            output = pool.publish()
            assert_attributes(output.manager, TotalSlots=total_slots)
            assert_attributes(output.shares["condor_atlas"], FreeSlots=free_slots, RunningJobs=1)
        pool.run_script("""
            for flag in Absent Offline; do
                condor_status -long -constraint 'Name == "slot2@head"' | grep -viE '^(Name|Machine|Requirements) =' |
                    sed "1i Name = \\"$flag\\"\\nMachine = \\"$flag\\"\\nRequirements = true\\n$flag = true" |
                    condor_advertise UPDATE_STARTD_AD
            done
            wait_until 'condor_status -absent -af Name | grep Absent && condor_status -af Name | grep Offline'
        """)
        rows = pool.publish().select_rows("ExecutionEnvironment", "TotalInstances UnavailableInstances")
        assert [sum(column) for column in zip(*rows)] == [3, 3]
