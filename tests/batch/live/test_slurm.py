"""Compare what the Slurm provider publishes with what a real Slurm does."""

import random
from datetime import UTC, datetime, timedelta

import pytest

import glueman
from tests.batch.live.sandbox import open_sandbox
from tests.batch.live.slurm_cluster import NODE_NAMES, SlurmCluster
from tests.batch.live.slurm_generator import generate_busy_cluster, generate_configuration, generate_job
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest, VerdictLog
from tests.batch.support import assert_attributes, assert_extensions
from tests.support.system import require_program, wait_until

HARDWARE = "Sockets=2 CoresPerSocket=4 RealMemory=16000"
ENFORCED_LIMITS = (
    "AccountingStorageEnforce=associations,limits,qos,safe",
    "SelectTypeParameters=CR_Core_Memory",
    "DefMemPerCPU=500",
)
ACCOUNTS = (
    *(f"add account {vo}" for vo in USERS_BY_VO),
    "add account higgs parent=atlas",
    "add user alice account=higgs",
    "add user carol account=cms",
    "add user laura account=lhcb",
)


@pytest.fixture(scope="module")
def cluster(sandbox):
    return SlurmCluster(sandbox)


@pytest.fixture(scope="module")
def old_cluster(tmp_path_factory):
    """The Slurm of this machine's own distribution."""
    require_program("slurmdbd")
    with open_sandbox(tmp_path_factory.mktemp("sandbox"), base_root="/") as sandbox:
        yield SlurmCluster(sandbox)


def collect_verdicts(cluster, seeds):
    log = VerdictLog()
    for seed in seeds:
        rng = random.Random(seed)
        configuration = generate_configuration(rng, seed, partition_count=8)
        cluster.configure(configuration.nodes, configuration.settings, configuration.accounting_commands)
        output = cluster.publish()
        assert output.warnings == ""
        jobs = [generate_job(rng) for _ in range(26)]
        for job, verdicts in zip(jobs, cluster.get_verdicts(jobs, configuration.partitions)):
            log.compare(output, job, verdicts, context=f"seed {seed}:")
    return log


def list_offered_queues(output, vo, **request):
    matches = glueman.match(output.snapshot, JobRequest(vo, **request).format_xrsl(), vo=vo, strict=True)
    return sorted(match.share["MappingQueue"] for match in matches.ranked)


def test_match_offers_exactly_the_partitions_in_which_slurm_runs_job(cluster):
    collect_verdicts(cluster, seeds=(3, 4, 8, 9, 14)).assert_agreement()


def test_match_agrees_with_slurm_of_host_distribution(old_cluster):
    collect_verdicts(old_cluster, seeds=[6]).assert_agreement(min_count=200)


def test_provider_finds_cloud_nodes_that_are_powered_down(old_cluster):
    settings = [
        "NodeName=later CPUs=4 RealMemory=4000 State=FUTURE",
        "PartitionName=mixed Nodes=n[1-3],later SuspendTime=600",
    ]
    cloud_node = "CPUs=32 RealMemory=64000 State=CLOUD"
    old_cluster.configure({"n1": HARDWARE, "n2": cloud_node, "n3": cloud_node}, [*ENFORCED_LIMITS, *settings], ACCOUNTS)
    output = old_cluster.publish()
    for count, expected_queues in (72, ["mixed"]), (73, []):
        assert list_offered_queues(output, "cms", count=count) == expected_queues
        message = old_cluster.run_as("carol", f"sbatch --test-only -p mixed -n {count} --wrap=true 2>&1 || true")
        assert ("to start at" in message) == bool(expected_queues)


@pytest.mark.parametrize("seed", [1, 2])
def test_free_slots_are_those_that_slurm_fills(cluster, seed):
    rng = random.Random(seed)
    configuration = generate_busy_cluster(rng, seed, partition_count=4)
    cluster.configure(configuration.nodes, configuration.settings, configuration.accounting_commands)
    drained_node, reserved_node = rng.sample(NODE_NAMES, 2)
    cluster.run_script(
        f"scontrol create reservation start=now duration=60 users=root nodes={reserved_node} corecnt=3 partition=all"
    )
    for _ in range(6):
        options = (
            f"-p {rng.choice(configuration.partitions)} -N 1 -n {rng.randint(1, 3)} --mem={rng.choice((500, 5000))}"
        )
        cluster.run_as(rng.choice(list(USERS_BY_VO.values())), f"salloc --no-shell --immediate {options} || true")
    cluster.run_script(f"scontrol update node={drained_node} state=drain reason=test")
    shares = cluster.publish().shares
    pairs = [(partition, rng.choice(list(USERS_BY_VO))) for partition in configuration.partitions]
    filled_slots = {f"{name}_{vo}": cluster.fill_partition(USERS_BY_VO[vo], name) for name, vo in pairs}
    assert {name: shares[name]["FreeSlots"] for name in filled_slots} == filled_slots
    assert len(set(filled_slots.values())) > 1


def test_provider_reads_accounts_qos_gpus_and_jobs(cluster):
    nodes = {
        "n1": HARDWARE,
        "n2": f"{HARDWARE} MemSpecLimit=4000",
        "n3": f"{HARDWARE} Gres=gpu:l4:2,shard:8",
        "n4": "CPUs=32 RealMemory=64000 State=CLOUD",
    }
    partitions = [
        "PartitionName=long Nodes=n[1-2] MaxTime=12:00:00 QOS=fourhours Default=YES",
        "PartitionName=small Nodes=n2 MaxTime=1:00:00 AllowAccounts=atlas",
        "PartitionName=gpu Nodes=n3",
        "PartitionName=cloud Nodes=n4 SuspendTime=600",
    ]
    accounting_commands = [
        "add qos fourhours MaxWall=4:00:00",
        *ACCOUNTS,
        "modify account cms set GrpSubmitJobs=1",
        "modify account lhcb set GrpTRESMins=cpu=600",
    ]
    gres = "NodeName=n3 Name=gpu Type=l4 File=/dev/null,/dev/zero\nNodeName=n3 Name=shard Count=8\n"
    cluster.configure(nodes, [*ENFORCED_LIMITS, *partitions], accounting_commands, gres)
    job_name = "a|b\n7|c"
    cluster.run_as("alice", f"salloc --no-shell --immediate -p gpu --gres=shard:3 -J '{job_name}'")
    cluster.run_as("alice", "sbatch -p long -t 5:00:00 --array=1-9:2 --wrap=true")
    cluster.run_as("carol", "sbatch -p long --hold --wrap=true")
    wait_until(lambda: "QOSMaxWall" in cluster.run_script("squeue -h -o %r"))
    output = cluster.publish("--jobs")

    # The jobs of the subaccount are those of atlas. None of them can ever start, so a new job need not wait.
    assert_attributes(
        output.shares["long_atlas"], MaxWallTime=14400, MaxCPUTime=14400, WaitingJobs=5, EstimatedAverageWaitingTime=0
    )
    assert_extensions(output.shares["gpu_atlas"], UsedGPUs="1", FreeGPUs="1")
    assert output.select_rows("ComputingActivity", "Name UserDomain", "Queue=gpu") == [(job_name, "atlas")]
    assert output.shares["cloud"]["FreeSlots"] == 32

    jobs = [
        JobRequest("atlas", wall_minutes=60, memory_mib=12000),
        JobRequest("atlas", wall_minutes=60, memory_mib=12001),
        JobRequest("cms", wall_minutes=60),
        JobRequest("lhcb", count=4, wall_minutes=150),
        JobRequest("lhcb", count=4, wall_minutes=151),
    ]
    log = VerdictLog()
    for job, verdicts in zip(jobs, cluster.get_verdicts(jobs, ["long", "small"])):
        log.compare(cluster.publish("--queues=long", "--queues=small"), job, verdicts)
    log.assert_agreement(min_count=10)

    output_without_database = cluster.publish(programs=("scontrol", "squeue"))
    assert "cannot read the limits of each QOS" in output_without_database.warnings
    assert output_without_database.shares["long_atlas"]["MaxWallTime"] == 43200


def test_provider_reads_default_qos_floating_reservation_and_exclusive_users(cluster):
    partitions = [
        "PartitionName=one Nodes=n[1-2] QOS=onenode Default=YES",
        "PartitionName=owned Nodes=n[1-2] ExclusiveUser=YES",
        "PartitionName=floating Nodes=n3",
    ]
    accounting_commands = ["add qos onenode GrpTRES=node=1", "add qos grid MaxWall=5:00:00", *ACCOUNTS]
    accounting_commands += [f"modify user {user} set qos=grid defaultqos=grid" for user in USERS_BY_VO.values()]
    cluster.configure(dict.fromkeys(("n1", "n2", "n3"), HARDWARE), [*ENFORCED_LIMITS, *partitions], accounting_commands)
    cluster.run_script(
        "scontrol create reservation users=root flags=time_float nodes=n3 start=now+60minutes duration=9"
    )
    cluster.run_as("carol", "salloc --no-shell --immediate -p one -n 2")

    output = cluster.publish()
    for partition in "one", "owned":
        assert output.shares[f"{partition}_atlas"]["FreeSlots"] == cluster.fill_partition("alice", partition)
    assert_attributes(output.shares["floating_atlas"], FreeSlots=8, MaxWallTime=3600)
    cluster.run_script("cancel_jobs -u carol")
    jobs = [JobRequest("atlas", wall_minutes=minutes) for minutes in (59, 61, 301)]
    log = VerdictLog()
    for job, verdicts in zip(jobs, cluster.get_verdicts(jobs, ["one", "owned", "floating"])):
        log.compare(output, job, verdicts)
    log.assert_agreement(min_count=6)

    cluster.run_as("carol", "salloc --no-shell --immediate -p one -n 2")
    output_without_vos = cluster.sandbox.run_provider("slurm", ("scontrol", "squeue", "sacctmgr"))
    assert output_without_vos.shares["owned"]["MaxWallTime"] == 18000
    output_by_group = cluster.sandbox.run_provider("slurm", ("scontrol", "squeue"), "--vos=hep")
    assert output_by_group.shares["one_hep"]["RunningJobs"] == 1


def test_provider_reads_reservations_and_node_states(cluster):
    partitions = [
        "PartitionName=both Nodes=n[1-2] Default=YES",
        "PartitionName=second Nodes=n2",
        "PartitionName=third Nodes=n3",
    ]
    cluster.configure(dict.fromkeys(("n1", "n2", "n3"), HARDWARE), [*ENFORCED_LIMITS, *partitions], ACCOUNTS)
    reserve = "scontrol create reservation users=root"

    cluster.run_script(f"{reserve} reservationname=core start=now duration=60 nodes=n2 corecnt=1")
    cluster.run_script(f"{reserve} reservationname=week start=now duration=7-0 nodes=n3")
    shares = cluster.publish().shares
    assert shares["both_atlas"]["FreeSlots"] == cluster.fill_partition("alice", "both") == 15
    assert_attributes(shares["third_atlas"], FreeSlots=0, EstimatedAverageWaitingTime=None)

    cluster.run_script("scontrol delete reservation=core; scontrol delete reservation=week")
    cluster.run_script("scontrol create partition=shared nodes=n1 oversubscribe=force:2")
    cluster.run_as("carol", "salloc --no-shell --immediate -p shared -n 3")
    assert cluster.publish().shares["shared_atlas"]["FreeSlots"] == cluster.fill_partition("alice", "shared") == 13
    cluster.run_script("cancel_jobs -u carol; wait_until 'scontrol delete partition=shared'")

    cluster.run_script(f"{reserve} start=now+30minutes duration=120 flags=maint nodes=n2")
    output = cluster.publish()
    assert output.select_rows("Endpoint", "DowntimeStart") == [(None,)]
    assert list_offered_queues(output, "atlas", wall_minutes=600) == ["both", "third"]

    cluster.run_script(f"{reserve} start=now+30minutes duration=60 flags=maint nodes=n1,n3")
    output = cluster.publish()
    (endpoint,) = output.query_entities("Endpoint")
    start_delay = datetime.fromisoformat(endpoint["DowntimeStart"]) - datetime.now(UTC)
    assert timedelta(minutes=25) < start_delay <= timedelta(minutes=30)
    assert list_offered_queues(output, "atlas", wall_minutes=600) == []
    assert list_offered_queues(output, "atlas", wall_minutes=20) == ["both", "second", "third"]

    cluster.run_script("scontrol update node=n2 state=down reason=test")
    output = cluster.publish()
    assert output.manager["TotalSlots"] == 16
    jobs = [JobRequest("atlas", count=count, wall_minutes=5) for count in (8, 9)]
    log = VerdictLog()
    for job, verdicts in zip(jobs, cluster.get_verdicts(jobs, ["both", "second", "third"])):
        log.compare(output, job, verdicts)
    log.assert_agreement(min_count=6)
