"""How the batch providers run their commands, tested with stubs on PATH."""

import re
import socket

import pytest

from tests.batch.outputs import gridengine, htcondor, lsf, pbs, slurm
from tests.batch.support import StubError, assert_attributes


def make_slurm_responses(queue_names, version="22.05.8", nodes_command="sinfo --json"):
    partitions = "".join(f"PartitionName={name} State=UP\n" for name in queue_names)
    jobs = [slurm.make_job(job_id, partition=name) for job_id, name in enumerate(queue_names)]
    outputs = slurm.make_outputs(jobs, partitions=partitions, version=version)
    return {
        "scontrol --all --oneliner show partition": partitions,
        "squeue --all --json": outputs["jobs"],
        nodes_command: outputs["nodes"],
    }


def make_htcondor_responses(queue_names):
    jobs = [htcondor.make_job(cluster_id, 1) for cluster_id in range(len(queue_names))]
    return {"condor_status": [htcondor.make_slot("a")], "condor_q": jobs}


def make_pbs_responses(queue_names):
    return {
        "qstat -B -f": "Server: s\n    pbs_version = 6.1.3\n",
        "qstat -Q -f": "".join(f"Queue: {name}\n    enabled = True\n" for name in queue_names),
        "qstat -f -t": "".join(f"Job Id: {name}.s\n    job_state = Q\n    queue = {name}\n" for name in queue_names),
        "pbsnodes -a": pbs.TORQUE_OUTPUTS["nodes"],
    }


def make_gridengine_responses(queue_names):
    instances = [gridengine.make_instance(f"{name}@a", 4) for name in queue_names]
    waiting_jobs = [gridengine.make_job(job_number, "qw") for job_number in range(len(queue_names))]
    return {
        "qstat -f": gridengine.make_qstat_output(instances, waiting_jobs),
        "qhost": gridengine.QHOST_OUTPUT,
        "qconf -sq *": "".join(f"qname {name}\n" for name in queue_names),
    }


def make_lsf_responses(queue_names):
    jobs = [lsf.make_job(job_id, "PEND", QUEUE=name) for job_id, name in enumerate(queue_names)]
    return {
        "lsid": lsf.HOST_OUTPUTS["version"],
        "lshosts": lsf.HOST_OUTPUTS["hardware"],
        "bhosts -w -X": lsf.HOST_OUTPUTS["nodes"],
        "bqueues -l": "".join(map(lsf.make_queue, queue_names)),
        "bjobs": {"RECORDS": jobs},
    }


# Each factory returns the stub responses of a cluster with one waiting job for each queue name.
RESPONSE_FACTORIES = frozendict(
    slurm=make_slurm_responses,
    htcondor=make_htcondor_responses,
    pbs=make_pbs_responses,
    gridengine=make_gridengine_responses,
    lsf=make_lsf_responses,
)
parametrize_builtins = pytest.mark.parametrize("builtin", list(RESPONSE_FACTORIES))


def count_waiting_jobs(output):
    return sum(share["WaitingJobs"] for share in output.shares.values())


@parametrize_builtins
def test_provider_needs_no_options_and_runs_same_commands_for_any_cluster_size(fake_cluster, builtin):
    calls_by_queue_count = {}
    for queue_count in 1, 30:
        queue_names = [f"q{index}" for index in range(queue_count)]
        fake_cluster.install_stubs(RESPONSE_FACTORIES[builtin](queue_names))
        assert count_waiting_jobs(fake_cluster.run_provider(builtin)) == queue_count
        # The separator of squeue's fields is random.
        calls_by_queue_count[queue_count] = [re.sub(r"\|\w{8}", "|", call) for call in fake_cluster.pop_calls()]
    assert calls_by_queue_count[1] == calls_by_queue_count[30]


@parametrize_builtins
def test_provider_replays_recording_without_commands(fake_cluster, builtin):
    recording_directory = fake_cluster.directory / "recording"
    fake_cluster.install_stubs(RESPONSE_FACTORIES[builtin](["a", "b"]))
    live_output = fake_cluster.run_provider(builtin, f"--record={recording_directory}")
    for stub_path in fake_cluster.stub_directory.iterdir():
        stub_path.unlink()
    replayed_output = fake_cluster.run_provider(builtin, f"--replay={recording_directory}")
    assert count_waiting_jobs(replayed_output) == 2
    expected_rows = live_output.select_rows("ComputingShare", "ID FreeSlots")
    assert replayed_output.select_rows("ComputingShare", "ID FreeSlots") == expected_rows


@parametrize_builtins
def test_provider_fails_if_required_command_is_missing_or_fails(fake_cluster, builtin):
    assert "is it on PATH?" in fake_cluster.run_failing_provider(builtin)
    responses = RESPONSE_FACTORIES[builtin](["a"])
    optional_commands = {"qstat -B -f"}
    for command in responses.keys() - optional_commands:
        fake_cluster.install_stubs(responses | {command: StubError(1, "cannot reach the server")})
        assert "cannot reach the server" in fake_cluster.run_failing_provider(builtin)


@parametrize_builtins
def test_provider_fails_if_commands_succeed_without_output(fake_cluster, builtin):
    fake_cluster.install_stubs(dict.fromkeys(RESPONSE_FACTORIES[builtin](["a"]), ""))
    assert fake_cluster.run_failing_provider(builtin)


def test_gridengine_error_has_hint_if_sge_root_is_unset(fake_cluster):
    error = StubError(1, "critical error: Please set the environment variable SGE_ROOT.")
    fake_cluster.install_stubs({"qstat": error})
    assert "pass_env or env for SGE_ROOT" in fake_cluster.run_failing_provider("gridengine")


def test_slurm_lists_nodes_with_scontrol_since_23_02(fake_cluster):
    fake_cluster.install_stubs(make_slurm_responses(["long"], "23.02.7", "scontrol --all --json show nodes"))
    assert_attributes(fake_cluster.run_provider("slurm").manager, ProductVersion="23.02.7", TotalSlots=8)


def test_lsf_accepts_empty_job_list(fake_cluster):
    fake_cluster.install_stubs(make_lsf_responses(["a"]) | {"bjobs": StubError(255, "No unfinished job found")})
    assert count_waiting_jobs(fake_cluster.run_provider("lsf")) == 0


@pytest.mark.parametrize("response", ["", "All queues are empty\n", StubError(1, "All queues are empty")])
def test_htcondor_accepts_empty_job_list(fake_cluster, response):
    fake_cluster.install_stubs(make_htcondor_responses(["a"]) | {"condor_q": response})
    assert count_waiting_jobs(fake_cluster.run_provider("htcondor")) == 0


def test_htcondor_fails_if_schedd_is_unreachable(fake_cluster):
    error = StubError(0, "-- Failed to fetch ads from: <127.0.0.1:9618> : submit")
    fake_cluster.install_stubs(make_htcondor_responses(["a"]) | {"condor_q": error})
    assert "Failed to fetch" in fake_cluster.run_failing_provider("htcondor")


def test_pbs_falls_back_to_text_if_json_is_invalid(fake_cluster):
    responses = {
        # First, because the first matching prefix applies.
        "qstat -f -t -F json": '{"Jobs": {"1.s": {"x": "\\e"}}}',
        **make_pbs_responses(["a"]),
        "qstat -B -f": "Server: s\n    pbs_version = 23.06",
    }
    fake_cluster.install_stubs(responses)
    output = fake_cluster.run_provider("pbs")
    assert count_waiting_jobs(output) == 1
    assert "-F json failed" in output.warnings


def test_detection_finds_htcondor_ce_and_its_health(fake_cluster):
    ce_responses = {"condor_ce_config_val": '"24.0.2"\nce.example.org:9619\n', "condor_ce_status": "ce"}
    fake_cluster.install_stubs(make_htcondor_responses([]) | ce_responses)
    output = fake_cluster.run_provider("htcondor", "--vos=lhcb")
    (endpoint,) = output.query_entities("Endpoint")
    assert_attributes(
        endpoint,
        ID="ce.example.org_HTCondorCE",
        URL="condor://ce.example.org:9619",
        ImplementationVersion="24.0.2",
        HealthState="ok",
    )
    output.assert_egi_compliant()
    assert fake_cluster.run_provider("htcondor", "--no-detect-ce").query_entities("Endpoint") == []

    fake_cluster.install_stubs({"condor_ce_status": StubError(1, "Failed to connect")})
    assert fake_cluster.run_provider("htcondor").select_rows("Endpoint", "HealthState") == [("critical",)]

    fake_cluster.install_stubs({"condor_ce_config_val": StubError(1, "Not defined: HTCondorCEVersion")})
    assert fake_cluster.run_provider("htcondor").query_entities("Endpoint") == []


def test_detection_finds_arc_and_probes_its_port(fake_cluster):
    recording_directory = fake_cluster.directory / "recording"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://ce.example.org:{listener.getsockname()[1]}/arex"
        fake_cluster.install_stubs(make_slurm_responses(["long"]) | {"arcctl config get": f"{url}\n"})
        output = fake_cluster.run_provider("slurm", "--vos=lhcb", f"--record={recording_directory}")
    assert output.select_rows("Endpoint", "URL HealthState") == [(url, "ok")]
    output.assert_egi_compliant()
    assert fake_cluster.run_provider("slurm").select_rows("Endpoint", "HealthState") == [("critical",)]

    replay_option = f"--replay={recording_directory}"
    assert fake_cluster.run_provider("slurm", replay_option).select_rows("Endpoint", "HealthState") == [("ok",)]
    (recording_directory / "arc-health.out").unlink()
    assert fake_cluster.run_provider("slurm", replay_option).select_rows("Endpoint", "HealthState") == [("unknown",)]
