"""Serve a site on a real Slurm cluster, and compare the published data with the output of Slurm's own commands."""

import json
import re
from collections import Counter

import pytest

from benchmarks.measuring import reserve_port
from tests.batch.support import SITE_DETAILS, ProviderOutput, assert_attributes, assert_extensions, convert_mib_to_mb
from tests.support.arc import ArcClient
from tests.support.data import make_snapshot
from tests.support.system import require_program, wait_until

SOURCE_NAME = "batch"
MULTILINE_JOB_NAME = "a|b\n[Location]"


@pytest.fixture(scope="module")
def cluster(slurm):
    slurm.submit("--partition=batch", "--ntasks=3", "--mem=100", "--account=atlas", f"--job-name={MULTILINE_JOB_NAME}")
    slurm.submit("--partition=batch", "--ntasks=2", "--mem=100")
    # This job has no time limit.
    slurm.submit("--partition=gpu", "--gres=gpu:1", "--ntasks=4", "--mem=100")
    # By default, Slurm truncates a task list of this length.
    task_indexes = ",".join(str(number**2) for number in range(30))
    slurm.submit("--partition=batch", "--hold", f"--array={task_indexes}%2", "--account=atlas")
    slurm.submit("--partition=gpu", "--gres=gpu:2", "--mem=100")
    slurm.wait_for_running_jobs(3)
    return slurm


@pytest.fixture
def slurm_environment(cluster, tmp_path_factory):
    """The environment of a machine that has only Slurm.

    With the real PATH, `glueman init` would detect any other batch system, and the provider any installed CE.
    """
    bin_directory = tmp_path_factory.mktemp("slurm-bin")
    for program in "scontrol", "sinfo", "squeue":
        (bin_directory / program).symlink_to(require_program(program))
    return {"PATH": str(bin_directory), "SLURM_CONF": str(cluster.config_path)}


def configure_provider(site, environment, options):
    site.configure(f"""
        site = "SITE"
        [providers.{SOURCE_NAME}]
        builtin = "slurm"
        ttl = 1
        env.PATH = {json.dumps(environment["PATH"])}
        env.SLURM_CONF = {json.dumps(environment["SLURM_CONF"])}
        # The provider must ignore this default of squeue.
        env.SQUEUE_PARTITION = "gpu"
        options = {{ {options} }}
    """)


def fetch_output(server):
    return ProviderOutput(make_snapshot(server.get("/glue2?format=ini").text, SITE_DETAILS))


def count_slurm_jobs(cluster, *options):
    """Return the number of jobs that squeue lists, by partition and state."""
    lines = cluster.run_command("squeue", "--noheader", "--array", "--format=%P %T", *options).splitlines()
    return Counter(tuple(line.split()) for line in lines)


def parse_arcinfo_shares(arcinfo_output):
    """Return the fields of each share in `arcinfo_output`, by share name."""
    blocks = arcinfo_output.split("Share Information:")[1:]
    shares = [dict(re.findall(r"(?m)^ +([^:\n]+): (.*)$", block)) for block in blocks]
    return {share["Name"]: share for share in shares}


def test_init_then_serve_agrees_with_slurm(site, cluster, slurm_environment):
    # init copies both variables to the configuration, from which the provider gets them.
    assert "Found slurm" in site.run("init", "--site", "SITE", env=slurm_environment).stdout
    with site.serve() as server:
        output = fetch_output(server)
        arcinfo_output = ArcClient(site.directory / "arc").get_info(f"{server.url}/arex")
    arc_shares = parse_arcinfo_shares(arcinfo_output)
    job_counts = count_slurm_jobs(cluster)
    assert job_counts == {
        ("batch", "RUNNING"): 2,
        ("batch", "PENDING"): 30,
        ("gpu", "RUNNING"): 1,
        ("gpu", "PENDING"): 1,
    }

    used_cpu_count, _, _, cpu_count = map(int, cluster.run_command("sinfo", "--noheader", "--format=%C").split("/"))
    assert cpu_count == 40
    assert used_cpu_count == 9
    assert_attributes(output.manager, TotalLogicalCPUs=cpu_count, SlotsUsedByLocalJobs=used_cpu_count)
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1")
    assert output.manager["ProductVersion"] == cluster.run_command("sinfo", "--version").split()[1]
    assert f"Total logical CPUs: {cpu_count}\n" in arcinfo_output

    for line in cluster.run_command("sinfo", "--noheader", "--format=%R %C %l").splitlines():
        name, cpu_counts, time_limit = line.split()
        used_slots, free_slots, _, total_slots = map(int, cpu_counts.split("/"))
        assert_attributes(
            output.shares[name],
            RunningJobs=job_counts[name, "RUNNING"],
            WaitingJobs=job_counts[name, "PENDING"],
            FreeSlots=free_slots,
            MaxSlotsPerJob=total_slots,
            MaxWallTime={"2-00:00:00": 172800, "infinite": None}[time_limit],
        )
        # ARC reads the slot counts of a share, but not its job counts. Each waiting job here requests one slot.
        assert int(arc_shares[name]["Used slots"]) == used_slots
        assert int(arc_shares[name]["Requested slots"]) == job_counts[name, "PENDING"]
        assert int(arc_shares[name]["Free slots"]) == free_slots
    assert arc_shares["batch"]["Max wall-time"] == "48 hours"
    assert_attributes(output.shares["batch"], DefaultWallTime=3600, MaxMainMemory=convert_mib_to_mb(8000))

    assert output.select_rows(
        "ExecutionEnvironment", "LogicalCPUs TotalInstances MainMemorySize Extension.GPUModel"
    ) == [
        (16, 1, convert_mib_to_mb(64000), "a100"),
        (8, 3, convert_mib_to_mb(16000), None),
    ]
    assert output.query_entities("Endpoint") == []
    assert output.query_entities("Activity") == []


def test_site_with_endpoint_and_vo_is_egi_compliant_and_arc_applies_its_limits(site, cluster, slurm_environment):
    address = f"127.0.0.1:{reserve_port()}"
    url = f"http://{address}/arex"
    configure_provider(site, slurm_environment, f'vos = ["atlas"], jobs = true, endpoints = {{ arc = "{url}" }}')
    with site.serve("--listen", address) as server:
        output = fetch_output(server)
        arc_client = ArcClient(site.directory / "arc")
        arc_share = parse_arcinfo_shares(arc_client.get_info(url))["batch_atlas"]
        assert arc_client.can_submit(url, '&(executable=/bin/true)(queue="batch")(walltime="47 hours")(memory=100)')
        assert not arc_client.can_submit(url, '&(executable=/bin/true)(queue="batch")(walltime="49 hours")')
    output.assert_egi_compliant()
    atlas_job_counts = count_slurm_jobs(cluster, "--account=atlas")
    assert atlas_job_counts["batch", "RUNNING"] == 1
    assert atlas_job_counts["batch", "PENDING"] == 30
    assert_attributes(output.shares["batch_atlas"], RunningJobs=1, WaitingJobs=30)
    assert arc_share["Used slots"] == "3"
    assert arc_share["Requested slots"] == "30"
    assert sum(share["TotalJobs"] for share in output.shares.values()) == count_slurm_jobs(cluster).total()
    output_with_jobs = ProviderOutput(make_snapshot(site.run("render", "--activities", "-f", "ini").stdout))
    assert output_with_jobs.select_rows("ComputingActivity", "Name", "RequestedSlots=3") == [(MULTILINE_JOB_NAME,)]


def test_server_serves_last_successful_output_as_stale_while_controller_is_down(site, cluster, slurm_environment):
    configure_provider(site, slurm_environment, 'endpoints = { arc = "http://127.0.0.1/arex" }')
    columns = "Name RunningJobs WaitingJobs FreeSlots"
    with site.serve() as server:
        fresh_output = fetch_output(server)
        assert fresh_output.select_rows("Endpoint", "HealthState") == [("ok",)]
        cluster.stop_controller()
        try:
            # The published data changes shortly after the state of the source.
            wait_until(lambda: fetch_output(server).select_rows("Endpoint", "HealthState") != [("ok",)])
            assert server.get_source_status(SOURCE_NAME)["state"] == "stale"
            stale_output = fetch_output(server)
            assert server.get("/healthz").status == 503
            assert "Unable to contact slurm controller" in site.run("check", status=1).stdout
        finally:
            cluster.start_controller()
        expected_rows = fresh_output.select_rows("ComputingShare", columns)
        assert stale_output.select_rows("ComputingShare", columns) == expected_rows
        assert stale_output.shares["batch"]["WaitingJobs"] == 30
        health = stale_output.select_rows("Endpoint", "HealthState HealthStateInfo")
        assert health == [("unknown", "a source of the service is failing")]
        wait_until(lambda: server.get("/healthz").status == 200)
