import re
from collections import Counter

import pytest

import glueman
from tests.batch.outputs.gridengine import QHOST_OUTPUT, make_instance, make_job, make_qstat_output, make_request
from tests.batch.support import ARC_OPTION, StubError, assert_attributes, assert_extensions, read_sample

QCONF_OUTPUT = """
    qname                 short
    seq_no                1
    h_rt                  01:00:00,[a=02:00:00], \\
                          [b=03:00:00]
    s_rt                  INFINITY
    h_vmem                4G
    h_rss                 2g
    qname                 long
    seq_no                2
    h_rt                  172800
    s_rt                  47:00:00
    pe_list               NONE
"""


def test_gridengine_counts_shared_hosts_and_parallel_jobs_once(fake_cluster):
    gpu_request = "<hard_request name='gpu'>1</hard_request>"
    instances = [
        make_instance("short@a", 4, 3, make_job(1, "r", 3, gpu_request, JB_name="x\x01y")),
        make_instance("short@b", 4, 2, make_job(1, "r", 2)),
        make_instance("long@a", 4),
        make_instance("long@b", 4, 1, make_job(2, "S", tasks=1), state="d"),
    ]
    waiting_jobs = [
        make_job(2, "qw", tasks="3-9:2", hard_req_queue="l*@b"),
        make_job(3, "hqw"),
        make_job(4, "?"),
        make_job(5, "qw", slots="many"),
    ]
    output = fake_cluster.run_provider(
        "gridengine",
        "--vos=atlas",
        jobs=make_qstat_output(instances, waiting_jobs),
        nodes=QHOST_OUTPUT,
        queues=QCONF_OUTPUT,
        projects=make_qstat_output([make_job(1, "r", JB_project="atlas")]),
        complexes="gpu   gpu   INT   <=   YES   JOB   0   0\n",
        version="SGE 8.1.9\nusage: qstat",
    )
    assert_attributes(output.manager, ProductVersion="8.1.9", TotalSlots=8)
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1")
    environments = output.select_rows("ExecutionEnvironment", "MainMemorySize VirtualMemorySize Platform")
    assert environments == [(8053, 8589, "amd64")] * 2
    # The hosts have no slots in their complex_values, so a job in one queue takes no slot from the other.
    assert_attributes(output.shares["short_atlas"], RunningJobs=1, UsedSlots=5, FreeSlots=3)
    assert_attributes(
        output.shares["short"], WaitingJobs=1, MaxWallTime=10800, MaxVirtualMemory=4294, MaxMainMemory=2000
    )
    assert_attributes(
        output.shares["long"], WaitingJobs=4, SuspendedJobs=1, FreeSlots=4, MaxWallTime=169200, MaxSlotsPerJob=1
    )
    assert "unknown state '?'" in output.warnings
    assert "'many'" in output.warnings


def test_gridengine_parses_recorded_queue_instances(fake_cluster):
    qstat_output = read_sample("sge/gip-qstat_f.xml")
    output = fake_cluster.run_provider(
        "gridengine",
        "--node-defaults=MainMemorySize=2000",
        "--vos=a",
        ARC_OPTION,
        jobs=qstat_output,
        nodes="<qhost/>",
        queues=read_sample("sge/gip-qconf_sq_myrinet.txt"),
    )
    expected_free_slots = Counter()
    slots_by_host = Counter()
    online_hosts = set()
    for block in qstat_output.split("<Queue-List>")[1:]:
        match = re.search(r"<name>(.*?)@(.*?)<.*_used>(\d+).*_total>(\d+)", block, re.DOTALL)
        queue, host, used_slots, slots = match.groups()
        expected_free_slots[queue] += 0 if "<state>" in block else int(slots) - int(used_slots)
        slots_by_host[host] = max(slots_by_host[host], int(slots))
        if not re.search(r"<state>\w*[cdDEou]", block):
            online_hosts.add(host)

    assert len(expected_free_slots) == 7
    assert dict(output.select_rows("ComputingShare", "MappingQueue FreeSlots")) == dict(expected_free_slots)
    assert output.manager["TotalSlots"] == sum(slots_by_host[host] for host in online_hosts)
    # 5 of the 33 hosts of myrinet are unreachable.
    assert_attributes(output.shares["myrinet"], MaxWallTime=None, MaxCPUTime=None, MaxSlotsPerJob=28, TotalJobs=0)
    output.assert_egi_compliant()


def test_gridengine_rejects_queue_summary_instead_of_publishing_empty_cluster(fake_cluster):
    summary = read_sample("sge/xenon-queues.xml")
    assert "no nodes" in fake_cluster.run_failing_provider("gridengine", jobs=summary, nodes=QHOST_OUTPUT, queues="")


def test_gridengine_counts_used_slots_of_oversubscribed_host(fake_cluster):
    instances = [
        make_instance("short@b", 4, 4, make_job(1, "r", 4)),
        make_instance("long@b", 4, 2, make_job(2, "r", 2)),
    ]
    output = fake_cluster.run_provider(
        "gridengine", jobs=make_qstat_output(instances), nodes=QHOST_OUTPUT, queues=QCONF_OUTPUT
    )
    assert_attributes(output.manager, TotalLogicalCPUs=4, TotalSlots=6, SlotsUsedByLocalJobs=6)


def run_on_hosts(fake_cluster, *options, waiting_jobs=(), **outputs):
    """Run the provider on the empty queue `main`, which has the hosts a and b."""
    jobs = make_qstat_output([make_instance(f"main@{host}", 4) for host in "ab"], waiting_jobs)
    outputs = {"jobs": jobs, "nodes": QHOST_OUTPUT, "queues": "qname main\npe_list smp\n", **outputs}
    return fake_cluster.run_provider("gridengine", ARC_OPTION, *options, **outputs)


def is_offered(output, relations):
    return bool(glueman.match(output.snapshot, f"&(executable=x){relations}", strict=True).ranked)


def test_gridengine_counts_waiting_job_in_queue_whose_limits_it_fits(fake_cluster):
    instances = [make_instance("short@a", 4), make_instance("long@a", 4)]
    waiting_jobs = [make_job(1, "qw", 1, make_request("h_rt", 86400), tasks="1-10:1"), make_job(2, "Eqw")]
    output = fake_cluster.run_provider(
        "gridengine", jobs=make_qstat_output(instances, waiting_jobs), nodes=QHOST_OUTPUT, queues=QCONF_OUTPUT
    )
    assert_attributes(output.shares["long"], WaitingJobs=10)
    assert_attributes(output.shares["short"], WaitingJobs=1, EstimatedWorstWaitingTime=0)


@pytest.mark.parametrize(("master_instance", "running_counts"), [("", (1, 0)), ("long@a", (0, 1))])
def test_gridengine_splits_slots_of_job_over_its_queues(fake_cluster, master_instance, running_counts):
    granted_environment = "<granted_pe name='smp'>6</granted_pe>"
    instances = [
        make_instance("short@a", 4, 4, make_job(5, "r", 4, granted_environment)),
        make_instance("long@a", 4, 2, make_job(5, "r", 2, granted_environment)),
    ]
    output = fake_cluster.run_provider(
        "gridengine",
        jobs=make_qstat_output(instances),
        nodes=QHOST_OUTPUT,
        queues=QCONF_OUTPUT,
        projects=make_qstat_output([make_job(5, "r", queue_name=master_instance)]),
    )
    assert_attributes(output.shares["short"], UsedSlots=4, RunningJobs=running_counts[0])
    assert_attributes(output.shares["long"], UsedSlots=2, RunningJobs=running_counts[1])


@pytest.mark.parametrize(
    ("list_outputs", "expected_shares"),
    [
        ({}, {"main", "main_listed"}),
        (
            {
                "access-list-names": "banned\ngrid\n",
                "access-lists": "name grid\nentries u1,u2\nname banned\nentries u2",
            },
            {"main", "main_listed", "main_first"},
        ),
    ],
)
def test_gridengine_expands_access_lists_and_otherwise_compares_their_names(
    fake_cluster, list_outputs, expected_shares
):
    queues = "qname main\nuser_lists grid\nxuser_lists banned\n"
    vo_options = ["--vos=first=u1", "--vos=second=u2", "--vos=third=u3", "--vos=listed=grid"]
    assert set(run_on_hosts(fake_cluster, *vo_options, queues=queues, **list_outputs).shares) == expected_shares


@pytest.mark.parametrize(
    ("concurrency", "expected_ids"),
    [(1, ["7.1", "7.4-10:2,20"]), (3, ["7.1,4-6:2", "7.8-10:2,20"]), (5, ["7.1,4-10:2", "7.20"])],
)
def test_gridengine_holds_array_tasks_beyond_concurrency(fake_cluster, concurrency, expected_ids):
    details = (
        f"<JB_job_number>7</JB_job_number><JB_ja_task_concurrency>{concurrency}</JB_ja_task_concurrency><unclosed>"
    )
    waiting_jobs = [make_job(7, "qw", tasks="1,4-10:2,20")]
    output = run_on_hosts(fake_cluster, "--jobs", waiting_jobs=waiting_jobs, **{"job-details": details})
    activities = output.query_entities("ComputingActivity")
    is_held_by_id = {item["LocalIDFromManager"]: "batch:held" in item.values["State"] for item in activities}
    assert is_held_by_id == dict(zip(expected_ids, [False, True]))
    assert_attributes(output.shares["main"], WaitingJobs=6)


def test_gridengine_limits_memory_by_configuration_and_otherwise_by_installed_memory(fake_cluster):
    limited_output = run_on_hosts(fake_cluster, queues="qname main\npe_list smp\nh_vmem 4G\n")
    assert is_offered(limited_output, "(count=8)(memory=4096)")
    assert not is_offered(limited_output, "(memory=4097)")
    unlimited_output = run_on_hosts(fake_cluster)
    assert is_offered(unlimited_output, "(memory=7680)")
    assert not is_offered(unlimited_output, "(memory=7681)")


@pytest.mark.parametrize(("version", "is_parallel_job_offered"), [("SGE 8.1.9", False), ("UGE 8.6.0", True)])
def test_gridengine_applies_quota_on_wall_time_as_each_product_does(fake_cluster, version, is_parallel_job_offered):
    output = run_on_hosts(fake_cluster, version=version, quotas="{\n name x\n limit to h_rt=3600\n}\n")
    assert is_offered(output, "(walltime=60)")
    assert not is_offered(output, "(walltime=61)")
    assert is_offered(output, "(count=2)(walltime=60)") == is_parallel_job_offered


def test_gridengine_skips_disabled_quota_set_and_reports_invalid_rule(fake_cluster):
    quotas = """
        {
           name         disabled
           description  "limit to slots=0"
           enabled      FALSE
           limit        to slots=1
        }
        {
           name         cores
           enabled      TRUE
           limit        nothing
           limit        name to_cores queues other, main hosts {*} \\
              to slots=$num_proc*0.5+1
        }
    """
    output = run_on_hosts(fake_cluster, quotas=quotas, complexes="num_proc p INT == YES NO 0 0\n")
    assert_attributes(output.shares["main"], FreeSlots=6, MaxSlotsPerJob=6)
    assert "skipped quota rule record 1: 'nothing' has no limit" in output.warnings


def test_gridengine_reads_resource_maps_and_counts_host_consumable_on_each_host(fake_cluster):
    job_part = make_job(1, "r", 2, make_request("gpu", 1) + "<granted_pe name='smp'>4</granted_pe>")
    output = run_on_hosts(
        fake_cluster,
        jobs=make_qstat_output([make_instance(f"main@{host}", 4, 2, job_part) for host in "ab"]),
        complexes="gpu gpu RSMAP <= YES HOST 0 0\n",
        hosts="hostname a\ncomplex_values gpu=2(0 1),slots=3\nhostname b\ncomplex_values gpu=1(0)\n",
    )
    assert_extensions(output.manager, TotalGPUs="3", UsedGPUs="2")
    assert_attributes(output.shares["main"], FreeSlots=3)


def test_gridengine_warns_of_each_optional_command_that_fails_but_not_of_empty_lists(fake_cluster):
    responses = {
        "qstat -f": make_qstat_output([make_instance("main@a", 4)]),
        "qhost": QHOST_OUTPUT,
        "qconf -sq *": "qname main\n",
        "qconf -sprjl": StubError(1, "no project list defined"),
        "qconf -srqs": StubError(1, "denied: not a submit host"),
        "qrstat": "<qrstat>",
    }
    fake_cluster.install_stubs(responses)
    output = fake_cluster.run_provider("gridengine")
    assert_attributes(output.shares["main"], FreeSlots=4)
    assert "cannot read the resource quota sets: qconf failed with status 1: denied" in output.warnings
    assert "cannot read the advance reservations: the output is not XML" in output.warnings
    assert "project names" not in output.warnings


@pytest.mark.parametrize("amount", ["nan", "INFINITY", "many"])
def test_gridengine_publishes_despite_request_that_is_no_finite_number(fake_cluster, amount):
    request = make_request("gpu", amount)
    output = run_on_hosts(
        fake_cluster,
        jobs=make_qstat_output(
            [make_instance("main@a", 4, 1, make_job(1, "r", 1, request))], [make_job(2, "qw", 1, request)]
        ),
        complexes="gpu gpu DOUBLE <= YES YES 0 0\n",
    )
    assert_attributes(output.shares["main"], RunningJobs=1, WaitingJobs=1, FreeSlots=3, EstimatedWorstWaitingTime=0)
