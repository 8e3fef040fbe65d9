import pytest
from glueman.providers._batch.commands import CommandRunner
from glueman.providers.lsf.config import read_config

from tests.batch.outputs.lsf import (
    HOST_OUTPUTS,
    make_host,
    make_idle_queue,
    make_job,
    make_outputs,
    make_queue,
    make_user_table,
)
from tests.batch.support import ARC_OPTION, StubError, assert_attributes, assert_extensions, read_sample

QUEUE_DETAILS = """DEFAULT LIMITS:
 RUNLIMIT
 60.0 min of hostA

MAXIMUM LIMITS:
 CPULIMIT                  RUNLIMIT
 5760.0 min of Xeon_2      2880.0 min of Xeon_2

 TASKLIMIT
 1 4 12

 CORELIMIT MEMLIMIT SWAPLIMIT
      0 M       4 G   8000000 K

SCHEDULING POLICIES:  FAIRSHARE
USERS: physics/
HOSTS:  rack/+2 ~b"""
GPU_TABLE = """
    HOST_NAME  GPU_ID  MODEL     MUSED  MRSV  NJOBS  RUN  SUSP  RSV
    a          0       TeslaV100 1G     0M    1      1    0     0
               1       TeslaV100 0M     0M    0      0    0     0
"""


def test_lsf_parses_queues_and_jobs_in_documented_format(fake_cluster):
    queues = [
        make_queue("normal", details=QUEUE_DETAILS, user_slots="-"),
        make_queue("small", slots=10, details=" RUNLIMIT\n 30.0 min\n\nUSERS: ann\nHOSTS:  a+1 others"),
        make_queue("closed", "Closed:Inact"),
        "QUEUE: invalid\n",
    ]
    jobs = [
        make_job(1, "RUN", SLOTS="7", USER_GROUP="physics", RUNTIMELIMIT="90.0/hostA", RUN_TIME="600 second(s)"),
        make_job(2, "PEND", JOBINDEX="3", NREQ_SLOT="2", PEND_TIME="400", RUN_TIME="0 second(s)"),
        make_job(3, "USUSP"),
        make_job(4, "DONE"),
        make_job(5, "NEW"),
        {"JOBID": "6", "ERROR": "Job <6> is not found"},
    ]
    output = fake_cluster.run_provider(
        "lsf",
        "--vos=atlas=physics",
        "--jobs",
        **HOST_OUTPUTS,
        queues="".join(queues),
        jobs={"RECORDS": jobs},
        groups="GROUP_NAME HOSTS\nrack a b c ( - )\n",
        gpus=GPU_TABLE,
    )
    assert_attributes(output.manager, ProductVersion="10.1.0.14", TotalSlots=32)
    assert_extensions(output.manager, TotalGPUs="2", UsedGPUs="1")
    assert set(output.shares) == {"normal", "normal_atlas", "small", "closed", "closed_atlas"}
    assert_attributes(
        output.shares["normal"],
        MaxWallTime=172800,
        DefaultWallTime=3600,
        MaxTotalCPUTime=345600,
        MaxSlotsPerJob=12,
        MaxVirtualMemory=8192,
        FreeSlots=9,
        WaitingJobs=1,
        RequestedSlots=2,
        SuspendedJobs=1,
        SchedulingPolicy="fairshare",
    )
    assert_extensions(output.shares["normal"], MaxMemoryPerSlot="4294")
    assert output.shares["normal"]["EstimatedAverageWaitingTime"] == pytest.approx(400, abs=30)
    assert_attributes(output.shares["small"], MaxWallTime=1800, MaxUserRunningJobs=6, FreeSlots=3)
    assert_attributes(output.shares["closed"], ServingState="closed", FreeSlots=0)
    activities = output.select_rows("ComputingActivity", "LocalIDFromManager RequestedTotalWallTime")
    assert activities == [("1", 7 * 5400), ("2[3]", None), ("3", None)]
    for expected_text in "host record 4", "queue record 4", "'NEW'", "job record 6":
        assert expected_text in output.warnings


def test_lsf_parses_durations_in_hms_format(fake_cluster):
    jobs = [
        make_job(1, "RUN", RUNTIMELIMIT="48:30:00/hostA", RUN_TIME="00:10:00"),
        make_job(2, "PEND", PEND_TIME="01:00:00"),
    ]
    full_queue = make_queue("normal", slots=7)
    output = fake_cluster.run_provider("lsf", "--jobs", **HOST_OUTPUTS, queues=full_queue, jobs={"RECORDS": jobs})
    assert output.select_rows("ComputingActivity", "RequestedTotalWallTime", "LocalIDFromManager=1") == [(174600,)]
    assert output.shares["normal"]["EstimatedAverageWaitingTime"] == pytest.approx(3600, abs=30)
    assert "ignored" not in output.warnings


def test_lsf_parses_recorded_hosts(fake_cluster):
    output = fake_cluster.run_provider(
        "lsf",
        "--vos=a",
        ARC_OPTION,
        version=read_sample("lsf/gip-lsid.txt"),
        hardware=read_sample("lsf/gip-lshosts_w.txt"),
        nodes=read_sample("lsf/gip-bhosts.txt"),
        queues=make_queue("normal"),
        jobs="",
    )
    # The expected totals come from joining the two tables by host name with awk.
    assert_attributes(output.manager, ProductVersion="7 Update 2", TotalSlots=11101, TotalLogicalCPUs=9655)
    assert output.shares["normal"]["FreeSlots"] == 6732
    # These hosts have 16030M in the sample.
    environments = output.query_entities("ExecutionEnvironment", "MainMemorySize=16808")
    assert sum(environment["TotalInstances"] for environment in environments) == 680
    assert "skipped" not in output.warnings
    output.assert_egi_compliant()


def test_lsf_publishes_waiting_elements_of_array_as_one_activity(fake_cluster):
    states = "RUN", "RUN", "PEND", "PEND", "PEND", "PSUSP"
    jobs = [make_job(7, state, JOBINDEX=str(index), NREQ_SLOT="2") for index, state in enumerate(states, 1)]
    output = fake_cluster.run_provider("lsf", "--jobs", **make_outputs([make_idle_queue("normal")], jobs=jobs))
    assert_attributes(output.shares["normal"], RunningJobs=2, WaitingJobs=4, RequestedSlots=8)
    activities = output.select_rows("ComputingActivity", "LocalIDFromManager Extension.Tasks")
    assert activities == [("7[1]", None), ("7[2]", None), ("7[3]", "3"), ("7[6]", None)]


def test_lsf_counts_shared_gpu_once(fake_cluster):
    gpus = (
        GPU_TABLE.replace("1      1", "3      3")
        + "    b          0       TeslaV100 0M     0M    0      0    0     0\n"
    )
    outputs = make_outputs([make_idle_queue("q")], [make_host("a"), make_host("b", "closed_Adm")], gpus=gpus)
    assert_extensions(fake_cluster.run_provider("lsf", **outputs).manager, TotalGPUs="3", UsedGPUs="1", FreeGPUs="1")


def make_stub_responses():
    outputs = make_outputs([make_idle_queue("q")])
    return {
        "lsid": outputs["version"],
        "lshosts -w": outputs["hardware"],
        "bhosts -w -X": outputs["nodes"],
        "bqueues -l": outputs["queues"],
        "bparams -a": "lsb.params configuration at Fri Jan  8 10:00:00 2027\n\tABS_RUNLIMIT = Y\n",
        "busers -w all": make_user_table(("default", {})),
        "bmgroup": StubError(255, "No host group defined in the system"),
        "bugroup": StubError(255, "No user group defined in the system"),
        "blimits -c": StubError(255, "No resource configuration found."),
        "brsvs -w": StubError(255, "No reservation found"),
        "bjobs -u all -X -o job_name": outputs["jobs"],
    }


def list_command_warnings(output):
    return [line for line in output.warnings.splitlines() if "lsf.conf" not in line]


def test_lsf_warns_only_if_optional_command_fails(fake_cluster):
    fake_cluster.install_stubs(make_stub_responses())
    assert list_command_warnings(fake_cluster.run_provider("lsf")) == []
    commands = "bparams -a", "busers -w all", "bmgroup", "bugroup", "blimits -c", "brsvs -w"
    fake_cluster.install_stubs(
        make_stub_responses() | dict.fromkeys(commands, StubError(255, "User permission denied"))
    )
    output = fake_cluster.run_provider("lsf")
    assert output.shares["q"]["FreeSlots"] == 16
    assert [line.endswith("User permission denied") for line in list_command_warnings(output)] == [True] * len(commands)


def test_read_config_records_only_needed_lines_of_lsf_conf(tmp_path, monkeypatch, fake_cluster):
    (tmp_path / "lsf.conf").write_text('LSF_EAUTH_KEY=private\n# LSB_JOB_MEMLIMIT=y\nLSF_UNIT_FOR_LIMITS="GB" # unit\n')
    fake_cluster.install_stubs(make_stub_responses())
    monkeypatch.setenv("LSF_ENVDIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(fake_cluster.stub_directory))
    config = read_config(CommandRunner(None, tmp_path / "recording", {}))
    assert (config.size_unit, config.limits_memory_per_job, config.has_absolute_run_limits) == (2**30, False, True)
    assert (tmp_path / "recording/config.out").read_text() == "LSF_UNIT_FOR_LIMITS=GB\n"


def format_unescaped_jobs(job_name):
    record = f'{{"JOB_NAME":"{job_name}","PROJ_NAME":"higgs","JOBID":"1","STAT":"PEND","QUEUE":"q","NREQ_SLOT":"2"}}'
    return f'{{"COMMAND":"bjobs","JOBS":1,"RECORDS":[{record}]}}'


@pytest.mark.parametrize(
    "job_name", ['echo "done"', "C:\\data", 'x","JOBID":"9","STAT":"RUN","QUEUE":"q"},{"JOB_NAME":"y']
)
def test_lsf_falls_back_to_text_if_job_name_breaks_json(fake_cluster, job_name):
    responses = {
        "bjobs -u all -X -o job_name": format_unescaped_jobs(job_name),
        "bjobs -u all -X -o jobid jobindex stat": "1|0|PEND|q|ann|-|-|2|-|60.0|0 second(s)|10|EPEND|New job|\n",
        "bjobs -u all -X -o jobid jobindex proj_name": "1|0|higgs\n9|0|RUN|q|bob|-|8|8|8*a\n",
    }
    fake_cluster.install_stubs(make_stub_responses() | responses)
    recording_directory = fake_cluster.directory / "recording"
    for option in f"--record={recording_directory}", f"--replay={recording_directory}":
        output = fake_cluster.run_provider("lsf", "--vos=atlas=higgs", option)
        assert output.select_rows("ComputingShare", "Name TotalJobs RequestedSlots") == [("q", 0, 0), ("q_atlas", 1, 2)]
        assert "read the jobs as text" in output.warnings


def test_lsf_ignores_members_that_job_name_adds(fake_cluster):
    outputs = make_outputs([make_idle_queue("q")]) | {"jobs": format_unescaped_jobs('x","STAT":"RUN')}
    assert_attributes(fake_cluster.run_provider("lsf", **outputs).shares["q"], RunningJobs=0, WaitingJobs=1)


def test_lsf_fails_if_json_is_malformed_and_text_is_unavailable(fake_cluster):
    outputs = make_outputs([make_idle_queue("q")]) | {"jobs": format_unescaped_jobs('"')}
    assert "the text form failed too" in fake_cluster.run_failing_provider("lsf", **outputs)


def test_lsf_warns_if_jobs_are_hidden(fake_cluster):
    outputs = make_outputs([make_idle_queue("q", slots=10, running=7)], parameters="SECURE_JOB_INFO_LEVEL = 2")
    output = fake_cluster.run_provider("lsf", **outputs)
    assert "bjobs lists 0 of the queues' 7 slots" in output.warnings
    assert output.shares["q"]["FreeSlots"] == 3
