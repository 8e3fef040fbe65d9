"""Repeated keys, malformed output and user-supplied text in the output of PBS."""

import pytest

from tests.batch.outputs.pbs import format_text, make_job, make_outputs, make_vnode
from tests.batch.support import StubError, assert_attributes

REPEATED_LIMITS = {
    "max_queued": ["[o:PBS_ALL=400]", "[u:PBS_GENERIC=40]"],
    "max_run": ["[o:PBS_ALL=60]", "[u:PBS_GENERIC=5]"],
}
REPEATED_JSON = """{"Queue": {"a": {"max_queued": "[o:PBS_ALL=400]", "max_queued": "[u:PBS_GENERIC=40]",
    "max_run": "[o:PBS_ALL=60]", "max_run": "[u:PBS_GENERIC=5]", "enabled": "True", "started": "True",
    "max_run_res": {"ncpus": "[o:PBS_ALL=6]", "ncpus": "[u:alice=9]"}}}}"""


def make_responses(queues):
    """Return the responses of stubs for OpenPBS, in text form, with one waiting job in the queue a."""
    outputs = make_outputs(queues)
    return {
        "qstat -B -f": outputs["server"],
        "qstat -Q -f": outputs["queues"],
        "qstat -f -t -w": format_text("Job Id: ", {"1.s": make_job("a", "Q")}),
        "pbsnodes -av": format_text("", {"n1": make_vnode()}, indent=5),
    }


@pytest.mark.parametrize("is_json", [False, True])
def test_pbs_reads_every_value_of_repeated_key(fake_cluster, is_json):
    outputs = make_outputs({"a": REPEATED_LIMITS | {"max_run_res": {"ncpus": ["[o:PBS_ALL=6]", "[u:alice=9]"]}}})
    output = fake_cluster.run_provider("pbs", **outputs | ({"queues": REPEATED_JSON} if is_json else {}))
    assert_attributes(output.shares["a"], MaxTotalJobs=400, MaxRunningJobs=60, MaxUserRunningJobs=5, FreeSlots=6)


@pytest.mark.parametrize(
    "response",
    [
        '{"nodes": {"n1": {"comment": "a "b""}}}',
        '{"nodes": [], "Jobs": {"1.s": 7}}',
        "usage: a b",
        StubError(2, "error"),
    ],
)
def test_pbs_reads_text_if_json_of_any_command_is_malformed(fake_cluster, response):
    json_responses = {"pbsnodes -av -F json": response, "qstat -f -t -F json": response}
    fake_cluster.install_stubs(json_responses | make_responses({"a": {}}))
    output = fake_cluster.run_provider("pbs")
    assert_attributes(output.shares["a"], FreeSlots=8, WaitingJobs=1)
    assert "pbsnodes -F json failed" in output.warnings
    assert "qstat -F json failed" in output.warnings


@pytest.mark.parametrize("response", [StubError(1, "Unauthorized Request"), "unknown format"])
def test_pbs_warns_if_optional_command_fails(fake_cluster, response):
    responses = make_responses({"a": {}, "R1": {}, "b": {"partition": "p"}})
    fake_cluster.install_stubs(responses | {"pbs_rstat -f": response, "qmgr -c list sched": response})
    output = fake_cluster.run_provider("pbs")
    assert_attributes(output.shares["a"], FreeSlots=8)
    assert "cannot read the reservations" in output.warnings
    assert "cannot read the schedulers" in output.warnings


def test_pbs_warns_of_invalid_limit_and_applies_the_others(fake_cluster):
    queue = {"max_run": ["[x:bad]", "[o:PBS_ALL=3]"], "resources_max": {"walltime": "soon"}}
    output = fake_cluster.run_provider("pbs", **make_outputs({"a": queue}))
    assert_attributes(output.shares["a"], FreeSlots=3, MaxWallTime=None)
    assert "ignored part of max_run of a" in output.warnings
    assert "ignored 'soon'" in output.warnings


def test_pbs_skips_text_record_that_qselect_does_not_list(fake_cluster):
    text = "Job Id: 1.s\n    job_state = Q\n    queue = a\n    submit_args = -v A=\n\n"
    text += "".join(f"Job Id: {job_id}\n    job_state = R\n    queue = a\n\n" for job_id in ("1.s", "9.s"))
    outputs = make_outputs({"a": {}}, version="6.1.3") | {"jobs": text, "job-ids": "1.s.example.org\n"}
    assert_attributes(fake_cluster.run_provider("pbs", **outputs).shares["a"], WaitingJobs=1, RunningJobs=0)


def test_pbs_unfolds_job_id_and_starts_no_record_in_continuation_line(fake_cluster):
    text = "Job Id: 1.s.exa\n\tmple.org\n    job_state = Q\n    queue = a\n    submit_args = -v A=\n"
    text += "\tJob Id: 9.s\n    job_state = R\n    queue = a"
    output = fake_cluster.run_provider("pbs", "--jobs", **make_outputs({"a": {}}, version="6.1.3") | {"jobs": text})
    assert output.select_rows("ComputingActivity", "LocalIDFromManager") == [("1.s.example.org",)]
    assert_attributes(output.shares["a"], WaitingJobs=1, RunningJobs=0)


def test_pbs_reads_no_attribute_from_variables_of_job(fake_cluster):
    job = make_job("a", "Q", Variable_List={"job_state": "R", "queue": "b", "Resource_List": {"ncpus": 5}})
    output = fake_cluster.run_provider("pbs", **make_outputs({"a": {}}, jobs=[job]))
    assert_attributes(output.shares["a"], WaitingJobs=1, RunningJobs=0, RequestedSlots=1)


def test_pbs_records_address_of_submit_host(fake_cluster):
    fake_cluster.install_stubs(make_responses({"a": {"acl_host_enable": True, "acl_hosts": "+"}}))
    recording_directory = fake_cluster.directory / "recording"
    output = fake_cluster.run_provider("pbs", "--vos=atlas", "--name=localhost", f"--record={recording_directory}")
    assert "a_atlas" in output.shares
    assert (recording_directory / "submit-host.out").read_text().endswith(" 127.0.0.1")
