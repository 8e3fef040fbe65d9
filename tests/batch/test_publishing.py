"""The behaviour that all batch providers share, tested through the Slurm provider."""

import time

import pytest

import glueman
from tests.batch.outputs.slurm import make_job, make_node, make_outputs
from tests.batch.support import ARC_OPTION, HTCONDOR_CE_OPTION, ProviderOutput, assert_attributes, convert_mib_to_mb
from tests.support.data import dump_contents, make_snapshot


def test_shares_count_waiting_jobs_per_vo(fake_cluster):
    jobs = [make_job(job_id, account="a") for job_id in range(100)]
    output = fake_cluster.run_provider("slurm", "--vos=a", "--vos=b", **make_outputs(jobs))
    assert output.select_rows("ComputingShare", "Name WaitingJobs") == [("long", 0), ("long_a", 100), ("long_b", 0)]
    assert output.select_rows("MappingPolicy", "Rule", "Share.Name=long_b") == [(("vo:b",),)]


def test_shares_count_each_job_once_and_unmapped_jobs_as_local(fake_cluster):
    jobs = [
        make_job(1, "RUNNING", cpus=4, account="atlasprd", group_name="cms"),
        make_job(2, "RUNNING", cpus=2, account="other", group_name="cms"),
        make_job(3, "SUSPENDED", user_name="cms007"),
        make_job(4, "RUNNING", account="chemistry"),
        make_job(5, cpus=3, array_task_string="1-9:2,20%2", partition="removed,long"),
        make_job(6, "COMPLETED", account="atlas"),
    ]
    options = ["--vos=atlas=atlas*", "--vos=cms=cms*", ARC_OPTION]
    output = fake_cluster.run_provider("slurm", *options, **make_outputs(jobs))
    columns = (
        "Name TotalJobs RunningJobs WaitingJobs SuspendedJobs "
        "LocalRunningJobs LocalWaitingJobs UsedSlots RequestedSlots"
    )
    assert output.select_rows("ComputingShare", columns) == [
        ("long", 7, 1, 6, 0, 1, 6, 1, 18),
        ("long_atlas", 1, 1, 0, 0, 0, 0, 4, 0),
        ("long_cms", 2, 1, 0, 1, 0, 0, 2, 0),
    ]
    (endpoint,) = output.query_entities("ComputingEndpoint")
    for entity in output.service, endpoint:
        assert_attributes(entity, TotalJobs=3, RunningJobs=2, WaitingJobs=0, SuspendedJobs=1)
    assert_attributes(output.manager, SlotsUsedByGridJobs=6, SlotsUsedByLocalJobs=1)


def make_restricted_outputs():
    partitions = """
        PartitionName=long State=UP AllowAccounts=a
        PartitionName=main State=UP DenyAccounts=a
    """
    return make_outputs([make_job(1, account="c")], partitions=partitions)


def test_vo_share_exists_only_if_vo_is_allowed(fake_cluster):
    output = fake_cluster.run_provider("slurm", "--vos=a", "--vos=b", "--vos=c", **make_restricted_outputs())
    assert set(output.shares) == {"long", "long_a", "main", "main_b", "main_c"}
    # The job of the denied VO is still counted, but not as a local job.
    assert_attributes(output.shares["long"], WaitingJobs=1, LocalWaitingJobs=0)
    assert output.service["WaitingJobs"] == 1


def test_queues_option_selects_queues_by_pattern(fake_cluster):
    outputs = make_restricted_outputs()
    output = fake_cluster.run_provider("slurm", "--queues=m*", **outputs)
    assert list(output.shares) == ["main"]
    assert output.select_rows("ComputingShare", "Name", "MappingPolicy.Rule=ALL") == [("main",)]
    assert "no queue matches x" in fake_cluster.run_failing_provider("slurm", "--queues=x", **outputs)


def test_node_in_two_queues_counts_once_and_share_links_all_its_environments(fake_cluster):
    nodes = [make_node("a"), make_node("b", ["long", "big"]), make_node("c", ["big"], cpus=16, real_memory=64000)]
    partitions = "PartitionName=long State=UP\nPartitionName=big State=UP MaxNodes=1"
    output = fake_cluster.run_provider("slurm", **make_outputs(nodes=nodes, partitions=partitions))
    assert_attributes(output.manager, TotalLogicalCPUs=32, TotalSlots=32, LogicalCPUDistribution="8:2,16:1")
    assert output.select_rows("ComputingShare", "Name FreeSlots MaxSlotsPerJob") == [("big", 24, 16), ("long", 16, 16)]
    environments = output.select_rows("ExecutionEnvironment", "TotalInstances MainMemorySize", "Share.Name=big")
    assert environments == [(1, 67108), (2, 16777)]


def test_environment_id_is_stable_when_nodes_change(fake_cluster):
    changed_nodes = [make_node("a", cpus=4), make_node("b", state="down")]
    original_output = fake_cluster.run_provider("slurm", **make_outputs())
    changed_output = fake_cluster.run_provider("slurm", **make_outputs(nodes=changed_nodes))
    expected_ids = original_output.select_rows("ExecutionEnvironment", "ID")
    assert changed_output.select_rows("ExecutionEnvironment", "ID", "LogicalCPUs=8") == expected_ids


def test_options_add_benchmarks_and_defaults_without_overriding_measurements(fake_cluster):
    options = [
        "--benchmarks=hepscore23=10",
        "--benchmarks=hepscore23@fast*=17.5",
        "--node-defaults=OSName=almalinux",
        "--node-defaults=MainMemorySize=1",
        "--share-defaults=MaxWallTime=1",
        "--share-defaults=MaxTotalJobs=9",
    ]
    nodes = [make_node("fast1"), make_node("fast2"), make_node("slow")]
    output = fake_cluster.run_provider("slurm", *options, **make_outputs(nodes=nodes))
    (environment,) = output.query_entities("ExecutionEnvironment", "Benchmark.Value=17.5")
    assert_attributes(environment, TotalInstances=2, OSName="almalinux", MainMemorySize=convert_mib_to_mb(16000))
    assert output.select_rows("Benchmark", "Type Value") == [("hepscore23", 10), ("hepscore23", 17.5)]
    assert_attributes(output.shares["long"], MaxWallTime=172800, MaxTotalJobs=9)


def test_waiting_time_estimates_follow_from_backlog_and_ready_jobs(fake_cluster):
    now = int(time.time())
    jobs = [
        make_job(1, "RUNNING", cpus=8, time_limit=120, start_time=now - 3600),
        make_job(2, cpus=4, account="a", submit_time=now - 200),
        make_job(3, cpus=4, account="a", submit_time=now - 1000),
        make_job(4, cpus=8, account="a", submit_time=now - 90000, state_reason="JobHeldUser"),
    ]
    nodes = [make_node("full", ["long", "overlapping"], alloc_cpus=8), make_node("idle", ["free", "down"])]
    partitions = """
        PartitionName=long State=UP
        PartitionName=overlapping State=UP
        PartitionName=free State=UP
        PartitionName=down State=DOWN
    """
    shares = fake_cluster.run_provider("slurm", "--vos=a", **make_outputs(jobs, nodes, partitions)).shares
    # The running job has one hour left. The two ready jobs then fill the node for another hour.
    expected_estimates = [("long_a", 600, 7200), ("long", 3600, 7200), ("overlapping", 1800, 3600)]
    for name, average_seconds, worst_seconds in expected_estimates:
        assert shares[name]["EstimatedAverageWaitingTime"] == pytest.approx(average_seconds, abs=60)
        assert shares[name]["EstimatedWorstWaitingTime"] == pytest.approx(worst_seconds, abs=60)
    assert_attributes(shares["free"], EstimatedAverageWaitingTime=0, EstimatedWorstWaitingTime=0)
    assert_attributes(
        shares["down"],
        EstimatedAverageWaitingTime=None,
        EstimatedWorstWaitingTime=None,
        FreeSlots=0,
        ServingState="queueing",
    )


def test_jobs_option_publishes_activities_and_job_name_cannot_inject_entities(fake_cluster):
    job_name = '"a|b\n[Location]\nID = urn:injected'
    jobs = [make_job(7, "RUNNING", name=job_name, cpus=2, account="a", user_name="ann", start_time=1700000000)]
    assert fake_cluster.run_provider("slurm", **make_outputs(jobs)).query_entities("ComputingActivity") == []
    output = fake_cluster.run_provider("slurm", "--jobs", "--vos=a", **make_outputs(jobs))
    (activity,) = output.query_entities("ComputingActivity", "Share.Name=long_a")
    assert_attributes(
        activity,
        Name=job_name,
        LocalIDFromManager="7",
        State=("bes:running",),
        LocalOwner="ann",
        UserDomain="a",
        RequestedTotalWallTime=7200,
        StartTime="2023-11-14T22:13:20Z",
    )
    assert output.select_rows("Location", "ID") == [("urn:location",)]


def test_provider_skips_and_reports_invalid_records_and_values(fake_cluster):
    jobs = [
        make_job(1, "RUNNING", time_limit=None),
        make_job(2, "RUNNING", time_limit="soon"),
        make_job(3, "TELEPORTING"),
        make_job(4, partition="removed"),
        {"job_id": 5},
        None,
    ]
    nodes = [make_node("a"), make_node("b", cpus=None), make_node("c", real_memory=None)]
    partitions = "PartitionName=long State=UP MaxTime=48h DefaultTime=01:00:00"
    output = fake_cluster.run_provider("slurm", "--jobs", **make_outputs(jobs, nodes, partitions))
    assert_attributes(
        output.shares["long"], TotalJobs=2, RunningJobs=2, MaxWallTime=None, DefaultWallTime=3600, FreeSlots=16
    )
    job_warnings = ["'soon'", "TELEPORTING", "'removed'", "job record 5", "job record 6"]
    for expected_text in *job_warnings, "node record 2", "memory", "'48h'":
        assert expected_text in output.warnings


def test_provider_fails_if_all_job_records_are_invalid(fake_cluster):
    outputs = make_outputs([{"id": 1}] * 50)
    assert "none of the 50 job records" in fake_cluster.run_failing_provider("slurm", **outputs)


def test_provider_publishes_no_endpoint_without_ce(fake_cluster):
    output = fake_cluster.run_provider("slurm", **make_outputs())
    assert output.query_entities("Endpoint") == []
    findings = glueman.validate(output.snapshot, profile="egi")
    assert [finding for finding in findings if finding.severity == "error"] == []


def test_arc_shares_have_ldap_format_that_dirac_expects(fake_cluster):
    output = fake_cluster.run_provider("slurm", ARC_OPTION, "--vos=lhcb", **make_outputs())
    output.assert_egi_compliant()
    assert output.shares["long_lhcb"].id == "urn:ogf:ComputingShare:ce.example.org:long_lhcb"
    assert output.manager.id.endswith(":slurm")
    ldif = glueman.render(output.snapshot, "ldif")
    assert "GLUE2ShareEndpointForeignKey" not in ldif
    assert "ComputingShareComputingEndpointForeignKey: urn:ogf:ComputingEndpoint:ce.example.org:emies:" in ldif
    ldif_snapshot = make_snapshot(ldif)
    assert dump_contents(ldif_snapshot) == dump_contents(output.snapshot)
    ProviderOutput(ldif_snapshot).assert_egi_compliant()


@pytest.mark.parametrize("extra_options", [[], [ARC_OPTION]], ids=["alone", "with-arc"])
def test_htcondor_ce_shares_have_ldap_format_that_dirac_expects(fake_cluster, extra_options):
    output = fake_cluster.run_provider("slurm", HTCONDOR_CE_OPTION, *extra_options, "--vos=lhcb", **make_outputs())
    output.assert_egi_compliant()
    assert "GLUE2ShareEndpointForeignKey: ce.example.org_HTCondorCE\n" in glueman.render(output.snapshot, "ldif")
    assert ("condor://ce.example.org:9619",) in output.select_rows("Endpoint", "URL")


def test_endpoints_option_adds_brackets_to_ipv6_address(fake_cluster):
    output = fake_cluster.run_provider("slurm", "--endpoints=htcondor-ce=2001:db8::1", **make_outputs())
    assert output.select_rows("Endpoint", "URL") == [("condor://[2001:db8::1]:9619",)]


def test_share_ids_are_unique_if_queue_is_named_like_vo_share(fake_cluster):
    outputs = make_outputs(partitions="PartitionName=long State=UP\nPartitionName=long_a State=UP")
    assert len(fake_cluster.run_provider("slurm", "--vos=a", **outputs).query_entities("ComputingShare")) == 4


@pytest.mark.parametrize("option", ["--endpoints=arc=ce", "--benchmarks=hepscore23=nan", "--vos=a=", "--endpoints=x"])
def test_option_error_names_invalid_option(fake_cluster, option):
    flag = option.partition("=")[0]
    assert f"argument {flag}" in fake_cluster.run_failing_provider("slurm", option, status=2, **make_outputs())


def test_provider_receives_options_from_configuration(fake_cluster, site):
    recording_directory = fake_cluster.write_recording(make_outputs([make_job(1, account="atlasprd")]))
    site.configure(f"""
        site = "SITE"
        [providers.batch]
        builtin = "slurm"
        [providers.batch.options]
        replay = "{recording_directory}"
        vos = {{ atlas = ["atlas", "atlasprd"] }}
        endpoints = {{ arc = "https://ce.example.org/arex" }}
        benchmarks = {{ hepscore23 = 12.5 }}
        node_defaults = {{ ConnectivityOut = true }}
        detect_ce = false
    """)
    output = ProviderOutput(glueman.load(config=site.config))
    assert output.shares["long_atlas"]["WaitingJobs"] == 1
    assert output.select_rows("ExecutionEnvironment", "ConnectivityOut", "Benchmark.Value=12.5") == [(True,)]
