"""Each EGI code at its boundary, and the tables that define the codes."""

import json
import re
from itertools import permutations

import jsonschema
import pytest

import glueman
from glueman.checks.egi.conditions import CONDITION_BUILDERS
from glueman.checks.egi.explanations import EGI_CODES
from glueman.checks.egi.groups import group_entities
from glueman.checks.egi.presence import get_fields_with_presence
from glueman.checks.egi.profile import PROFILE
from glueman.model.classes import CLASSES, Link
from glueman.model.data import read_package_text
from glueman.model.findings import get_severity
from tests.egi.cases import CASES
from tests.egi.site import SHARE_ID, build_ini, collect_codes, collect_findings
from tests.support.data import READABLE_FORMATS, make_snapshot
from tests.support.system import require_shared

PROFILE_SCHEMA = json.loads(read_package_text("schema", "profiles/profile.schema.json"))


@pytest.mark.parametrize(
    ("code", "class_name", "invalid_change", "valid_change"),
    CASES,
    ids=[f"{code}-{index}" for index, (code, *_) in enumerate(CASES)],
)
def test_rule_reports_code_once_and_only_beyond_boundary(code, class_name, invalid_change, valid_change):
    findings = collect_findings(build_ini(**{class_name: invalid_change}))
    assert [finding.class_name for finding in findings if finding.code == code] == [class_name]
    assert code not in collect_codes(build_ini(**{class_name: valid_change}))


def test_boundary_cases_cover_every_code():
    covered_codes = {code for code, *_ in CASES}
    # test_reading.py covers the codes that are about entire entries.
    entry_codes = {"E021", "E025", "E026"}
    assert set(EGI_CODES) - covered_codes == entry_codes | PROFILE["never_raised"].keys()


def _collect_codes_in_format(format_name, **changes_by_class):
    document = glueman.render(make_snapshot(build_ini(**changes_by_class)), format_name)
    return sorted(
        finding.code
        for finding in collect_findings(document)
        # The XML schemas cannot represent this attribute.
        if (finding.class_name, finding.attribute) != ("StorageAccessProtocol", "CreationTime")
    )


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_profile_reports_same_codes_in_every_format(format_name):
    assert _collect_codes_in_format(format_name) == []
    codes = _collect_codes_in_format(
        format_name, ComputingShare="FreeSlots; MinWallTime=3601", ExecutionEnvironment="OSName=plan9; CPUModel"
    )
    assert codes == ["I095", "W016", "W034", "W044"]


@pytest.mark.parametrize(
    ("changes", "expected_codes"),
    [
        ({"StorageServiceCapacity": "TotalSize=100; UsedSize=33; FreeSize=66"}, ["I086"]),
        ({"StorageService": "Type=org.example.new"}, ["W037"]),
        ({}, []),
        ({"ComputingManager": "SlotsUsedByGridJobs=640"}, []),
        ({"ExecutionEnvironment": "OSName=plan9"}, ["W044"]),
        ({"ExecutionEnvironment": "OSName=UNDEFINEDVALUE"}, ["W044"]),
        ({"ExecutionEnvironment": "MainMemorySize=999999999"}, ["placeholder"]),
        ({"ComputingShare": "WaitingJobs=444444"}, ["E022"]),
        ({"ComputingShare": "MaxMainMemory=444444"}, ["I096"]),
        ({"ComputingShare": "MaxRunningJobs=999999999"}, ["I033"]),
        ({"ComputingShare": "RunningJobs=many"}, ["W037"]),
        ({"ComputingShare": "RunningJobs="}, ["W038"]),
        ({"ComputingShare": "CreationTime=never; Validity=60"}, ["W037"]),
    ],
)
def test_profile_reports_no_duplicate_or_spurious_findings(changes, expected_codes):
    assert collect_codes(build_ini(**changes)) == expected_codes


@pytest.mark.parametrize(
    ("change", "expected_line", "expected_text"),
    [
        ("MinCPUTime=3601", "DefaultCPUTime = 3600", "DefaultCPUTime is 3600, below MinCPUTime (3601); make the two"),
        ("TotalJobs=7", "TotalJobs = 7", "SuspendedJobs + PreLRMSWaitingJobs (60 + 40 + 0 + 0 + 0); measure the total"),
        (
            "OtherInfo=a; OtherInfo=GRID=WLGC",
            "OtherInfo = GRID=WLGC",
            '"WLGC", not in the Infrastructure list; did you',
        ),
        ("SchedulingPolicy=x", "SchedulingPolicy = x", "; expected one of fairshare, fifo, random"),
        ("Tag=", "Tag = ", "dropped: Tag is empty; set a value"),
        ("FreeSlots", "[ComputingShare]", "FreeSlots is missing; add it"),
    ],
)
def test_finding_has_line_cause_and_hint(change, expected_line, expected_text):
    document = build_ini(ComputingShare=change)
    (finding,) = collect_findings(document)
    assert finding.source == "0"
    assert document.split("\n")[finding.line - 1] == expected_line
    assert finding.id == SHARE_ID
    assert expected_text in finding.message


def test_profile_conforms_to_its_schema():
    jsonschema.validate(PROFILE, PROFILE_SCHEMA)
    condition_keys = {alternative["required"][0] for alternative in PROFILE_SCHEMA["$defs"]["rule"]["oneOf"]}
    assert condition_keys == {"without", *CONDITION_BUILDERS}


def _is_valid_condition(condition):
    checks = [{"hint": "", "rules": [{"code": "E001", "of": "Entity.Validity"} | condition]}]
    return jsonschema.Draft202012Validator(PROFILE_SCHEMA).is_valid(PROFILE | {"checks": checks})


@pytest.mark.parametrize("condition", [{}, {"above": 1, "below": 2}, {"abov": 1}, {"ago": "1 week"}])
def test_profile_schema_rejects_malformed_rule(condition):
    assert _is_valid_condition({"above": 1})
    assert not _is_valid_condition(condition)


def _read_reference_rows():
    """Return the first three cells of each table row in the reference list of glue-validator's checks."""
    lines = require_shared("facts/EGI-CHECKS.md").read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:4]] for line in lines if line.startswith("| ")]


def test_codes_and_severities_match_reference():
    expected = {code: severity for code, severity, _ in _read_reference_rows() if re.fullmatch(r"[EWI]\d{3}", code)}
    assert {code: get_severity(code) for code in EGI_CODES} == expected


def _get_reference_name(cls, field):
    return f"{cls.get_link_target(field).name} FK" if isinstance(field, Link) else field.name


def test_presence_lists_match_reference():
    class_rows = [row for row in _read_reference_rows() if row[0] in CLASSES]
    assert len(class_rows) > 20
    for class_name, mandatory_cell, recommended_cell in class_rows:
        cls = CLASSES[class_name]
        for presence, cell in (("mandatory", mandatory_cell), ("recommended", recommended_cell)):
            actual_names = {_get_reference_name(cls, field) for field in get_fields_with_presence(cls, presence)}
            expected_names = {name for name in cell.split(", ") if name} - cls.required_attribute_names
            assert actual_names == expected_names, (cls, presence)


def test_group_entities_ignores_attribute_order():
    lines = ("Name = a\n", "Description = b\n", "WWW = https://example.org/\n")
    sections = [f"[AdminDomain]\nID = site{index}\n{''.join(order)}" for index, order in enumerate(permutations(lines))]
    sections.append("[AdminDomain]\nID = other\nName = a\nDescription =\n")
    groups = group_entities(make_snapshot("".join(sections)))
    assert [len(group.entities) for group in groups] == [6, 1]
