"""Compare the provider with a live Grid Engine. Set GLUEMAN_SEEDS=FIRST-LAST to try other configurations."""

import itertools
import os
import random
import re

import pytest

from tests.batch.live.gridengine_cluster import PARALLEL_ENVIRONMENTS, QUEUES, ClusterConfiguration, GridEngine
from tests.batch.live.gridengine_generator import Generator
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest, VerdictLog
from tests.batch.support import ARC_OPTION, assert_attributes, assert_extensions
from tests.support.system import wait_until

OPTIONS = [ARC_OPTION, *(f"--vos={vo}={user}" for vo, user in USERS_BY_VO.items())]


@pytest.fixture(scope="module")
def cluster(sandbox):
    return GridEngine(sandbox)


def list_seeds(default_range):
    first_seed, last_seed = map(int, os.environ.get("GLUEMAN_SEEDS", default_range).split("-"))
    return range(first_seed, last_seed + 1)


def format_limits(**values):
    return "".join(f" -l h_{name}={value},s_{name}={value}" for name, value in values.items() if value)


def format_arc_limits(job):
    wall_seconds = (job.wall_minutes or 0) * 60
    cpu_seconds = (job.cpu_minutes or 0) * 60 // job.count
    return format_limits(rt=wall_seconds, cpu=cpu_seconds, vmem=job.memory_mib and f"{job.memory_mib}M")


def format_arc_arguments(job, parallel_environment):
    """Return the arguments with which ARC submits `job`. A runtime environment selects `parallel_environment`."""
    return format_arc_limits(job) + (f" -pe {parallel_environment} {job.count}" if job.count > 1 else "")


def format_implied_limits(job, queue_settings):
    """Return the requests for what `job` uses without stating it. A queue that refuses them would kill the job."""
    cpu_seconds = (job.cpu_minutes or 0) * 60 // job.count
    return format_limits(
        rt=cpu_seconds > (job.wall_minutes or 0) * 60 and cpu_seconds,
        rss="h_rss" in queue_settings and job.memory_mib and f"{job.memory_mib}M",
    )


def list_instances_in_service(cluster):
    """Return the argument of -q for each queue. `qsub -w v` would otherwise accept a job on a host that is down."""
    instances = set(cluster.run("qselect").split()) - set(cluster.run("qselect -qs cdEou || true").split())
    return {queue: ",".join(sorted(name for name in instances if name.startswith(queue))) for queue in QUEUES}


def format_instance_selection(instances, limits):
    """Return a shell word for those `instances` that have a slot with `limits`, or for all if none has."""
    return f"$( (qselect -q {instances} -l slots=1{limits} || echo {instances}) | paste -sd,)"


def collect_verdicts(cluster, configuration, jobs):
    """Return the verdict of qsub for each pair of a job and a queue, with the best parallel environment."""
    instances_by_queue = list_instances_in_service(cluster)
    verdicts = dict.fromkeys(itertools.product(jobs, QUEUES), "the queue is out of service")

    def verify_cases(environment, limits_by_case):
        instances_by_case = {(job, queue): instances_by_queue[queue] for job, queue in limits_by_case}
        for _ in range(2):
            submissions = [
                (USERS_BY_VO[job.vo], f"-q {names}{format_arc_arguments(job, environment)}{limits_by_case[job, queue]}")
                for (job, queue), names in instances_by_case.items()
            ]
            verdicts.update(zip(instances_by_case, cluster.verify_jobs(submissions), strict=True))
            # If the first instance that 8.1.9 tries for a parallel job is unsuitable, it blames the quota, and skips
            # all instances under it. The order depends on the load, so such a job is verified again without those.
            instances_by_case = {
                (job, queue): format_instance_selection(names, format_arc_limits(job) + limits_by_case[job, queue])
                for (job, queue), names in instances_by_case.items()
                if job.count > 1 and "exceeds limit" in str(verdicts[job, queue])
            }

    cases = [(job, queue) for job, queue in verdicts if instances_by_queue[queue]]
    for environment in PARALLEL_ENVIRONMENTS:
        verify_cases(environment, dict.fromkeys(cases, ""))
        implied_limits = {(job, queue): format_implied_limits(job, configuration.queues[queue]) for job, queue in cases}
        verify_cases(
            environment, {case: text for case, text in implied_limits.items() if text and verdicts[case] is True}
        )
        cases = [(job, queue) for job, queue in cases if job.count > 1 and verdicts[job, queue] is not True]
    return verdicts


def test_match_offers_queues_in_which_qsub_accepts_job(cluster):
    log = VerdictLog()
    for seed in list_seeds("1-8"):
        generator = Generator(random.Random(seed))
        configuration = generator.create_configuration()
        cluster.configure(configuration)
        output = cluster.publish(*OPTIONS)
        assert output.warnings.count("warning") == output.warnings.count("unknown memory size")
        jobs = list(dict.fromkeys(generator.create_job() for _ in range(48)))
        verdicts = collect_verdicts(cluster, configuration, jobs)
        for job in jobs:
            log.compare(output, job, {queue: verdicts[job, queue] for queue in QUEUES}, f"seed {seed}")
    log.assert_agreement()


def test_match_limits_only_part_of_job_that_runs_under_quota_on_host_group(cluster):
    configuration = ClusterConfiguration(
        queues={name: {"pe_list": "pe1", "h_rt": "3600,[@b=7200]"} for name in QUEUES},
        complexes={"h_vmem": "MEMORY <= YES YES 0"},
        quota_sets=[["queues q1 hosts @b to slots=5", "queues q2 hosts @b to h_vmem=500M"]],
    )
    cluster.configure(configuration)
    output = cluster.publish(*OPTIONS)
    sizes = [(13, 60), (14, 60), (5, 120), (6, 120)]
    jobs = [JobRequest("cms", count, wall_minutes=minutes, memory_mib=100) for count, minutes in sizes]
    verdicts = collect_verdicts(cluster, configuration, jobs)
    log = VerdictLog()
    for job in jobs:
        log.compare(output, job, {queue: verdicts[job, queue] for queue in QUEUES})
    assert (log.disagreements, log.refused_count) == ([], 4)


def count_starting_jobs(cluster, user, arguments):
    job_number = cluster.submit(user, f"-t 1-40 {arguments}")
    cluster.run_scheduler()
    running_count = cluster.count_running_tasks(job_number)
    cluster.delete_jobs(job_number)
    return running_count


def test_free_slots_equal_number_of_jobs_that_start(cluster):
    published_counts = {}
    started_counts = {}
    for seed in list_seeds("1-3"):
        rng = random.Random(seed)
        generator = Generator(rng)
        configuration = generator.create_configuration()
        cluster.configure(configuration)
        for job in (generator.create_job() for _ in range(6)):
            cluster.submit(USERS_BY_VO[job.vo], format_arc_arguments(job, rng.choice(PARALLEL_ENVIRONMENTS)))
        cluster.run_scheduler()
        cluster.delete_jobs("$(qstat -s p -u '*' | awk 'NR > 2 {print $1}')")
        output = cluster.publish(*OPTIONS)
        # The smallest requests for the forced resources that leave the default memory as it is.
        default_memory = configuration.complexes["h_vmem"].split()[-1]
        smallest_values = {"h_rt": 60, "h_cpu": 60, "h_vmem": default_memory}
        requests = [
            f"-l {name}={value}" for name, value in smallest_values.items() if "FORCED" in configuration.complexes[name]
        ]
        for queue in QUEUES:
            vo = rng.choice(list(USERS_BY_VO))
            share = output.shares.get(f"{queue}_{vo}")
            published_counts[seed, queue, vo] = share["FreeSlots"] if share else 0
            started_counts[seed, queue, vo] = count_starting_jobs(
                cluster, USERS_BY_VO[vo], f"-q {queue} {' '.join(requests)}"
            )
    assert published_counts == started_counts
    assert len(set(started_counts.values())) > 2


def list_job_states(output):
    """Return the queue and the last state of each job, by its ID."""
    activities = output.query_entities("ComputingActivity")
    return {item["LocalIDFromManager"]: (item["Queue"], item.values["State"][-1]) for item in activities}


def test_waiting_jobs_are_in_queue_that_can_run_them_and_held_unless_they_need_only_slots(cluster):
    queues = {
        "q1": {"hostlist": "n1", "slots": 4, "h_rt": 3600, "pe_list": "pe1"},
        "q2": {"hostlist": "n2", "slots": 3, "seq_no": 1, "pe_list": "pe1", "complex_values": "gpu=1"},
        "q3": {"hostlist": "n3", "slots": 8, "seq_no": 2, "h_rt": 3600, "user_lists": "list1"},
    }
    quota_sets = [["users carol to slots=1"]]
    cluster.configure(ClusterConfiguration(queues, members_by_list={"list1": ["@cms", "laura"]}, quota_sets=quota_sets))
    parallel_job = cluster.submit("alice", "-pe pe1 6 -masterq q2")
    carol_job = cluster.submit("carol", "-q q3")
    array = cluster.submit("laura", "-q q3 -t 1-5 -tc 2")
    cluster.run_scheduler()
    cluster.submit("adam", "")
    cluster.run_scheduler()
    expected_states = {
        cluster.submit("alice", "-l h_rt=600"): ("q1", "bes:pending"),
        cluster.submit("alice", "-l h_rt=7200"): ("q2", "bes:pending"),
        cluster.submit("alice", "-l gpu=1"): ("q2", "bes:pending"),
        cluster.submit("alice", "-l hostname=n2"): ("q2", "bes:pending"),
        cluster.submit("alice", "-q '*@n2'"): ("q2", "bes:pending"),
        cluster.submit("alice", "-pe pe1 7"): ("q1", "bes:pending"),
        cluster.submit("alice", "-pe pe1 8"): ("q1", "batch:held"),
        cluster.submit("alice", "-l gpu=2"): ("q1", "batch:held"),
        cluster.submit("alice", "-l arch=sol-sparc"): ("q1", "batch:held"),
        cluster.submit("laura", "-q q3 -h"): ("q3", "batch:held"),
        cluster.submit("laura", f"-q q3 -hold_jid {array}"): ("q3", "batch:held"),
        cluster.submit("laura", "-q q3 -a $(date -d tomorrow +%Y%m%d%H%M)"): ("q3", "batch:held"),
        cluster.submit("carol", "-q q3"): ("q3", "batch:held"),
        f"{array}.3-5:1": ("q3", "batch:held"),
        carol_job: ("q3", "bes:running"),
        parallel_job: ("q2", "bes:running"),
    }
    cluster.run_scheduler()
    output = cluster.publish(*OPTIONS, "--jobs")
    assert output.warnings == ""
    states = list_job_states(output)
    assert {job_id: states[job_id] for job_id in expected_states} == expected_states
    assert_attributes(output.shares["q3_lhcb"], FreeSlots=5, WaitingJobs=6, EstimatedWorstWaitingTime=0)
    assert_attributes(output.shares["q3_cms"], FreeSlots=0, RunningJobs=1)
    assert "q3_atlas" not in output.shares
    for queue in "q1", "q2":
        used_slots = int(cluster.run(f"qstat -g c -q {queue}").splitlines()[-1].split()[2])
        assert output.shares[f"{queue}_atlas"]["UsedSlots"] + output.shares[queue]["UsedSlots"] == used_slots


def test_free_slots_follow_suspension_load_thresholds_and_exclusive_jobs(cluster):
    configuration = ClusterConfiguration(
        queues={
            "q1": {"hostlist": "@b", "pe_list": "pe1", "subordinate_list": "q2=1"},
            "q2": {"hostlist": "@b"},
            # No host has a million processors, and each job is assumed to take away one of its sockets.
            "q3": {"hostlist": "@c", "load_thresholds": "m_socket=0,[n5=m_core=1000000]", "slots": 1000},
        },
        hosts={"n1": {"complex_values": "gpu=4"}, "n2": {"complex_values": "exclusive=true"}},
        scheduler_settings={"job_load_adjustments": "m_socket=1"},
    )
    cluster.configure(configuration)
    cluster.submit("carol", "-q q2@n1")
    cluster.run_scheduler()
    cluster.submit("alice", "-q q1@n1 -pe pe1 3 -l gpu=1")
    cluster.submit("alice", "-q q2@n2 -l exclusive=true")
    cluster.run_scheduler()
    output = cluster.publish(*OPTIONS)
    assert_extensions(output.manager, TotalGPUs="4", UsedGPUs="3", FreeGPUs="1")
    assert_attributes(output.shares["q1_atlas"], FreeSlots=5, Preemption=False)
    assert_attributes(output.shares["q2_cms"], FreeSlots=4, Preemption=True)
    for queue in "q3", "q2", "q1":
        assert output.shares[f"{queue}_lhcb"]["FreeSlots"] == count_starting_jobs(cluster, "laura", f"-q {queue}")


def test_reservations_reduce_free_slots_and_are_downtime_if_they_take_whole_queue(cluster):
    queues = {"q1": {"hostlist": "n1", "pe_list": "pe1"}, "q2": {"hostlist": "@a", "pe_list": "pe1"}}
    cluster.configure(ClusterConfiguration(queues, hosts={"n2": {"complex_values": "slots=3"}}))
    reservation = re.search(r"\d+", cluster.run("qrsub -u alice -d 2:0:0 -pe pe1 2 -q q2@n2"))[0]
    cluster.run("qrsub -a $(date -d '3 hours' +%Y%m%d%H%M) -d 1:0:0 -pe pe1 4 -q q1")
    wait_until(lambda: " r " in cluster.run("qrstat -u '*'"))
    cluster.submit("alice", f"-ar {reservation} -l h_rt=600")
    cluster.run_scheduler()
    output = cluster.publish(*OPTIONS)
    assert_attributes(output.shares["q2_atlas"], RunningJobs=1, FreeSlots=5)
    assert count_starting_jobs(cluster, "alice", "-q q2 -l h_rt=600") == 5
    log = VerdictLog()
    for job in JobRequest("cms", wall_minutes=120), JobRequest("cms", wall_minutes=200):
        verdicts = cluster.verify_jobs(("carol", f"-q {queue}{format_arc_arguments(job, '')}") for queue in queues)
        log.compare(output, job, dict(zip(queues, verdicts)))
    assert (log.disagreements, log.refused_count) == ([], 1)


def test_queues_are_full_when_qsub_refuses_more_jobs(cluster):
    cluster.configure(ClusterConfiguration({"q1": {}}, settings={"max_u_jobs": 2, "max_jobs": 4}))
    log = VerdictLog()
    for users in ["alice"], ["alice"], ["carol", "carol"]:
        assert all(cluster.submit(user, "-h -t 1-10") for user in users)
        output = cluster.publish(*OPTIONS)
        for vo in "atlas", "lhcb":
            job_number = cluster.submit(USERS_BY_VO[vo], "-h")
            log.compare(output, JobRequest(vo), {"q1": bool(job_number)})
            cluster.delete_jobs(job_number)
    assert (log.disagreements, log.refused_count) == ([], 3)


def test_vos_may_be_projects_departments_and_unix_groups(cluster):
    configuration = ClusterConfiguration(
        queues={"q1": {"projects": "project1"}, "q2": {"user_lists": "department1"}, "q3": {"xuser_lists": "list1"}},
        projects={"project1": {"acl": "list1"}},
        members_by_list={"list1": ["@atlas"], "department1": ["laura", "otto"]},
        projects_by_user={"adam": "project1"},
        settings={"enforce_user": "true"},
    )
    cluster.configure(configuration)
    output = cluster.publish(ARC_OPTION, "--vos=atlas=project1", "--vos=lhcb=department1", "--vos=cms", "--vos=ops")
    log = VerdictLog()
    for vo, user in {"atlas": "adam", "lhcb": "laura", "cms": "carol", "ops": "otto"}.items():
        verdicts = cluster.verify_jobs((user, f"-q {queue}") for queue in QUEUES)
        log.compare(output, JobRequest(vo), dict(zip(QUEUES, verdicts)))
    assert (log.disagreements, log.accepted_count) == ([], 4)
    output.assert_egi_compliant()
