"""Comparison with the counts that glue-validator reports for the same input. docs/egi.md lists the differences."""

import sys
from collections import Counter

import glueman
from tests.support.system import require_shared, run_command


def _count_egi_codes(path):
    findings = glueman.validate(glueman.load(path), profile="egi", list_all=True)
    # glue-validator expects CreationTime only in entries that have the objectClass GLUE2Entity.
    return Counter(
        finding.code for finding in findings if finding.code[0].isupper() and finding.attribute != "CreationTime"
    )


def test_profile_matches_glue_validator_on_generated_site(tmp_path):
    run_command(sys.executable, require_shared("tools/make-grid"), tmp_path, "--format", "ldif")
    assert _count_egi_codes(tmp_path) == {"W034": 237, "I095": 381}


def test_profile_matches_glue_validator_on_unmodified_arc_output():
    counts = _count_egi_codes(require_shared("samples/glue2-ldif/arc-6.17-generated.ldif"))
    assert counts["E025"] == 2
    assert counts["W023"] == 6
    assert counts["W034"] == 562
