"""The EGI profile through the command line and the Python API: counts, silencing, privacy and explanations."""

import json
import sys
from collections import Counter
from operator import attrgetter

import pytest

import glueman
from benchmarks.grid import write_grid
from benchmarks.validator import measure_validators
from glueman.checks.egi.explanations import EGI_CODES
from glueman.cli.reference import explain_name
from glueman.snapshot.identity import ANONYMOUS
from glueman.snapshot.views import get_view
from tests.egi.site import build_ini
from tests.support import system
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, make_snapshot

INVALID_SITE = build_ini(ComputingShare="WaitingJobs=444444; FreeSlots; ResourceID=urn:gone")


def _run_validate(*options, document=INVALID_SITE, expected_status=1):
    return system.run_glueman("validate", "--profile", "egi", *options, "-", input=document, status=expected_status)


def test_validate_prints_nagios_ok_for_valid_site():
    result = _run_validate("-f", "nagios", document=build_ini(), expected_status=0)
    assert result.stdout.startswith("GLUE OK - 18 entities, 0 errors, 0 warn")


def test_validate_excludes_silenced_codes_from_output_and_exit_status():
    findings = json.loads(_run_validate("-f", "json").stdout)
    codes_and_severities = {(finding["code"], finding["severity"]) for finding in findings}
    assert codes_and_severities == {("E022", "error"), ("W034", "warning"), ("dangling-link", "warning")}

    result = _run_validate("--silence", "e022,W034", "--silence", "dangling-link", expected_status=0)
    assert result.stdout == "18 entities, 0 errors, 0 warnings, 0 info\n"


def test_validate_rejects_unknown_code_as_usage_error():
    result = _run_validate("--silence", "E22", expected_status=2)
    assert "E22 is not a finding code; did you mean E022?" in result.stderr


def test_validate_silences_codes_of_either_profile():
    snapshot = make_snapshot(INVALID_SITE)
    default_findings = glueman.validate(snapshot, silence=["placeholder", "W034"])
    assert [finding.code for finding in default_findings] == ["dangling-link"]
    egi_findings = glueman.validate(snapshot, "egi", silence="W034, dangling-link")
    assert [finding.code for finding in egi_findings] == ["E022"]
    with pytest.raises(glueman.GluemanError, match="did you mean dangling-link"):
        glueman.validate(snapshot, silence=["dangling-links"])
    with pytest.raises(glueman.GluemanError, match="unknown profile wlcg; expected one of glue2, egi"):
        glueman.validate(snapshot, profile="wlcg")


def test_default_profile_does_not_import_egi_package():
    script = (
        "import sys, glueman, glueman.cli.validate\n"
        "glueman.validate(glueman.load(sys.argv[1]), silence=['expired'])\n"
        "print(*sys.modules)\n"
    )
    module_names = system.run_command(sys.executable, "-c", script, system.EXAMPLE).stdout.split()
    assert "glueman.checks.profiles" in module_names
    assert "glueman.checks.egi" not in module_names


def test_summaries_preserve_exact_counts_per_source(tmp_path):
    write_grid(tmp_path, 3, "ldif")
    snapshot = glueman.load(tmp_path)
    summarized_findings = glueman.validate(snapshot, profile="egi", list_all=False)
    all_findings = glueman.validate(snapshot, profile="egi", list_all=True)

    get_key = attrgetter("source", "code", "class_name", "attribute")
    summarized_counts = Counter()
    for finding in summarized_findings:
        summarized_counts[get_key(finding)] += finding.repeats
    assert summarized_counts == Counter(map(get_key, all_findings))
    assert len(summarized_findings) < len(all_findings)
    assert all(finding.id for finding in all_findings)
    assert [finding for finding in all_findings if finding.severity == "error"] == []


def test_findings_on_jobs_and_members_are_private():
    jobs = "".join(
        f"[ComputingActivity]\nID = urn:secret{index}\nState = a\nOwner = b\nQueue =\n" for index in range(250)
    )
    snapshot = make_snapshot(SERVICE + ENDPOINT + SHARE + PRIVATE + jobs)
    findings = glueman.validate(snapshot, profile="egi")
    personal_findings = [
        finding for finding in findings if finding.class_name == "ComputingActivity" or finding.attribute == "Member"
    ]
    assert {"Member", "Owner", "Queue"} <= {finding.attribute for finding in personal_findings}
    assert any(finding.repeats > 1 for finding in personal_findings)
    assert personal_findings == [finding for finding in findings if finding.private]

    public_findings = glueman.validate(get_view(snapshot, ANONYMOUS), profile="egi")
    assert public_findings == [finding for finding in findings if not finding.private]


def test_explain_covers_every_code():
    for code in EGI_CODES:
        heading, *paragraphs = explain_name(code.lower())
        assert heading.startswith(code)
        assert paragraphs
    assert "Mandatory in DataStore: TotalSize" in "".join(explain_name("W034"))
    assert "OSFamily list: linux, macosx" in "".join(explain_name("W043"))
    assert "less than the time since CreationTime" in system.run_glueman("explain", "E002").stdout


def test_validator_benchmark_fails_if_glue_validator_prints_no_result(site):
    write_grid(site.directory, 1, "ldif")
    site.write("peer/bin/glue-validator", "raise SystemExit('broken')")
    with pytest.raises(RuntimeError, match="glue-validator -f gave no verdict: broken"):
        measure_validators(site.directory, site.directory / "peer")
