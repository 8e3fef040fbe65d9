"""The patterns that replace the XML parser for the records of qstat and qhost."""

from xml.sax.saxutils import escape

import pytest

from tests.batch.outputs.gridengine import QHOST_OUTPUT, make_instance, make_job, make_qstat_output, make_request
from tests.batch.support import assert_attributes

QCONF_OUTPUT = "qname short\nh_rt 60\nqname long\nh_rt 7200\n"
FORGED_XML = f"</full_job_name></job_list>{make_job(9, 'qw', 5)}<job_list><full_job_name>"


def make_waiting_job(job_number, name, extra_xml=""):
    """Return a job with the layout of `qstat -f -r`. `extra_xml` precedes its slots."""
    return f"""<job_list state="pending">
      <JB_job_number>{job_number}</JB_job_number>
      <JAT_prio>0.50000</JAT_prio>
      <JB_name>{escape(name)}</JB_name>
      <JB_owner>user{job_number}</JB_owner>
      <state>qw</state>
      <JB_submission_time>2027-01-02T18:00:48</JB_submission_time>{extra_xml}
      <slots>1</slots>
      <full_job_name>{escape(name)}</full_job_name>
      {make_request("h_rt", 3600)}
    </job_list>"""


def make_outputs(waiting_jobs):
    jobs = make_qstat_output([make_instance("short@a", 4), make_instance("long@b", 4)], waiting_jobs)
    return {"jobs": jobs, "nodes": QHOST_OUTPUT, "queues": QCONF_OUTPUT}


@pytest.mark.parametrize("extra_xml", ["", "<queue_name></queue_name>", "<unknown_tag>1</unknown_tag>"])
def test_gridengine_reads_each_job_name_as_text(fake_cluster, extra_xml):
    names = ["plain", "a&b", "x\x01y", FORGED_XML]
    waiting_jobs = [make_waiting_job(index, name, extra_xml) for index, name in enumerate(names)]
    output = fake_cluster.run_provider("gridengine", "--jobs", **make_outputs(waiting_jobs))
    assert sorted(output.select_rows("ComputingActivity", "LocalOwner Name RequestedTotalWallTime")) == [
        ("user0", "plain", 3600),
        ("user1", "a&b", 3600),
        ("user2", "x\ufffdy", 3600),
        ("user3", FORGED_XML, 3600),
    ]
    assert_attributes(output.shares["long"], WaitingJobs=4, RequestedSlots=4)


def test_gridengine_keeps_records_aligned_after_empty_element(fake_cluster):
    outputs = make_outputs(["<job_list/>", "<job_list></job_list>", make_waiting_job(1, "x")])
    outputs["nodes"] = QHOST_OUTPUT.replace("<qhost>", "<qhost><host name='global'/>")
    output = fake_cluster.run_provider("gridengine", **outputs)
    assert output.select_rows("ExecutionEnvironment", "MainMemorySize") == [(8053,)] * 2
    assert_attributes(output.shares["long"], WaitingJobs=1)
    assert "skipped job record 2: missing field 'state'" in output.warnings


@pytest.mark.parametrize("removed_text", ["</job_list>", "</hard_request>", "</JB_owner>", "</job_info>"])
def test_gridengine_rejects_malformed_job_output(fake_cluster, removed_text):
    outputs = make_outputs([make_waiting_job(1, "x"), make_waiting_job(2, "y")])
    outputs["jobs"] = outputs["jobs"].replace(removed_text, "", 1)
    assert "the output is not XML" in fake_cluster.run_failing_provider("gridengine", **outputs)
