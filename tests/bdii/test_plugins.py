"""How plugins edit entries, which source each finding is attributed to, and what is parsed again."""

import re
import sys
from base64 import b64encode
from typing import NamedTuple

import pytest

import glueman
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from glueman.sources.bdii.changes import read_changes
from glueman.sources.bdii.composition import SourceComposer
from glueman.sources.bdii.script_output import read_script_output
from glueman.sources.proxy.results import SourceStatus
from tests.bdii.support import (
    ENDPOINT_DN,
    ENDPOINT_ENTRY,
    GLUE1_DN,
    GLUE1_ENTRY,
    HEALTH_STATE,
    SERVICE_ENTRY,
    build_record,
    build_share,
    get_share_dn,
    parse_entries,
)
from tests.support.data import make_update
from tests.support.system import require_system_file, run_command

SHARE_DN = get_share_dn("a")
TAG = "GLUE2ComputingShareTag"
FREE_SLOTS = "GLUE2ComputingShareFreeSlots"
ENDPOINT_KEY = "GLUE2ShareEndpointForeignKey"
MODIFY = "changetype: modify"
SHARE_ENTRY = build_share("a", f"{TAG}: atlas", f"{TAG}: cms", f"{FREE_SLOTS}: 0", f"{ENDPOINT_KEY}: door")
STATIC_LDIF = SERVICE_ENTRY + ENDPOINT_ENTRY + SHARE_ENTRY + GLUE1_ENTRY


class Target(NamedTuple):
    """An entry of `STATIC_LDIF`."""

    dn: str
    present_attribute: str
    """It has the values atlas and cms."""
    absent_attribute: str


class Case(NamedTuple):
    template: str
    """The lines of a change record, separated by semicolons. X is the present attribute, and Y the absent one."""
    expected_values: list[str] | None
    """Those of X."""
    expected_finding: str | None = None
    """The line number and the code."""


TARGETS = {
    "glue2": Target(SHARE_DN, TAG, "GLUE2EntityName"),
    "glue1": Target(GLUE1_DN, "GlueServiceOwner", "GlueServiceName"),
}
BDII_COMPATIBLE_CASES = {
    "plain": Case("X: lhcb", ["lhcb"]),
    "plain_new_attribute": Case("Y: new", ["atlas", "cms"], "2 plugin-ignored"),
    "delete_value": Case(f"{MODIFY};delete: X;X: cms", ["atlas"]),
    "delete_attribute": Case(f"{MODIFY};delete: X", None),
    "delete_absent_value": Case(f"{MODIFY};delete: X;X: lhcb", ["atlas", "cms"], "3 plugin-ignored"),
    "add_existing_value": Case(f"{MODIFY};add: X;X: cms;X: lhcb;X: lhcb", ["atlas", "cms", "lhcb"]),
    "values_before_the_operation": Case(f"{MODIFY};X: lhcb;replace: X", ["lhcb"]),
    "value_without_operation": Case(f"{MODIFY};X: lhcb", ["atlas", "cms"], "3 plugin-ignored"),
    "garbage": Case("oops;X: lhcb", ["lhcb"], "2 syntax"),
}
BDII_INCOMPATIBLE_CASES = {
    "bare_delete_then_add": Case(f"{MODIFY};delete: X;-;add: X;X: lhcb", ["lhcb"], "3 plugin-differs"),
    "deletes_come_first": Case(f"{MODIFY};add: X;X: lhcb;-;delete: X;X: cms", ["atlas", "lhcb"], "6 plugin-differs"),
    "replace_without_value": Case(f"{MODIFY};replace: X", None, "3 plugin-differs"),
    "rename": Case("changetype: modrdn;newrdn: cn=b", ["atlas", "cms"], "1 plugin-ignored"),
}
CASES = BDII_COMPATIBLE_CASES | BDII_INCOMPATIBLE_CASES


def make_base_status(name, ldif):
    return SourceStatus(name, read_script_output(name, ldif.encode()))


def make_plugin_status(name, ldif):
    return SourceStatus(name, read_changes(name, ldif.encode()))


def compose_snapshot(base_sources, plugins):
    return build_snapshot(SourceComposer().compose_sources(base_sources, plugins))


def render_entries(snapshot):
    return parse_entries(glueman.render(snapshot, "ldif"))


def apply_plugins(*outputs, static_ldif=STATIC_LDIF):
    """Return the entries, and "SOURCE:LINE CODE" for each finding of a plugin and each error of the static file."""
    plugins = [make_plugin_status(f"plugin{index}", output) for index, output in enumerate(outputs)]
    snapshot = compose_snapshot([make_base_status("static", static_ldif)], plugins)
    findings = [
        f"{finding.source}:{finding.line} {finding.code}"
        for finding in glueman.validate(snapshot)
        if finding.source != "static" or finding.severity == "error"
    ]
    return render_entries(snapshot), findings


def build_change(target, case):
    text = case.template.replace("X", target.present_attribute).replace("Y", target.absent_attribute)
    return build_record(target.dn, *text.split(";"))


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_plugin_operation_gives_expected_values_and_finding(target, case):
    entries, findings = apply_plugins(build_change(target, case))
    assert entries[target.dn].get(target.present_attribute) == case.expected_values
    assert target.absent_attribute not in entries[target.dn]
    assert findings == ([f"plugin0:{case.expected_finding}"] if case.expected_finding else [])


def test_bdii_update_agrees_with_compatible_cases(bdii):
    bdii_update = require_system_file("/usr/sbin/bdii-update")
    directory = bdii.site.directory
    # Each case edits an entry of its own, which is named after it.
    bdii.write_static_file("all", "".join(GLUE1_ENTRY.replace("old", name) for name in BDII_COMPATIBLE_CASES))
    changes = [
        build_change(TARGETS["glue1"], case).replace("=old", f"={name}") for name, case in BDII_COMPATIBLE_CASES.items()
    ]
    bdii.write_script("plugin/all", "".join(changes))
    conf_text = bdii.read_conf().replace("_DIR=", f"_DIR={directory}/")
    conf_text += f"BDII_LOG_FILE={directory}/log\nBDII_LOG_LEVEL=ERROR\nBDII_VAR_DIR={directory}\n"
    conf_path = bdii.site.write("bdii.conf", conf_text)

    output = run_command(sys.executable, bdii_update, "-c", conf_path, cwd=directory).stdout

    entries = {dn.lower(): entry for dn, entry in parse_entries(re.sub("(?m)^dn:", "\ndn:", output)).items()}
    for name, case in BDII_COMPATIBLE_CASES.items():
        assert entries[GLUE1_DN.replace("old", name).lower()].get("glueserviceowner") == case.expected_values, name


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_plugin_replace_sets_absent_attribute_and_ignores_dn_case(target):
    attribute = target.absent_attribute
    change = build_record(target.dn.upper(), MODIFY, f"replace: {attribute.lower()}", f"{attribute}: new")
    entries, findings = apply_plugins(change)
    assert entries[target.dn][attribute] == ["new"]
    assert findings == ["plugin0:3 plugin-differs"]


def test_plugins_add_modify_and_delete_entries():
    addition = build_share("b", f"{FREE_SLOTS}: 1").replace("\n", "\nchangetype: add\n", 1)
    modification = build_record(get_share_dn("b"), f"{FREE_SLOTS}: 2")
    deletions = build_record(SHARE_DN, "changetype: delete") + build_record(GLUE1_DN, "changetype: delete")
    entries, findings = apply_plugins(addition, modification + deletions)
    assert entries[get_share_dn("b")][FREE_SLOTS] == ["2"]
    assert SHARE_DN not in entries
    assert GLUE1_DN not in entries
    assert findings == ["plugin0:1 plugin-differs", "plugin1:4 plugin-differs", "plugin1:7 plugin-differs"]


def test_plugin_record_for_unknown_dn_is_ignored_and_reported():
    entries, findings = apply_plugins(build_share("b"))
    assert get_share_dn("b") not in entries
    assert findings == ["plugin0:1 plugin-ignored"]


def test_invalid_plugin_value_is_attributed_to_plugin_and_does_not_restore_old_value():
    entries, findings = apply_plugins(
        build_record(SHARE_DN, f"{TAG}: lhcb", f"{FREE_SLOTS}: many"),
        build_record(ENDPOINT_DN, f"{HEALTH_STATE}: fine"),
    )
    assert FREE_SLOTS not in entries[SHARE_DN]
    assert ENDPOINT_DN not in entries
    assert findings == ["plugin0:3 bad-value", "plugin1:2 bad-value", "plugin1:2 missing-attribute"]


def test_invalid_static_value_is_attributed_to_file_unless_plugin_replaces_it():
    static_ldif = STATIC_LDIF.replace(f"{FREE_SLOTS}: 0", f"{FREE_SLOTS}: soon")
    _, findings = apply_plugins(build_record(SHARE_DN, f"{TAG}: lhcb"), static_ldif=static_ldif)
    assert findings == ["static:28 bad-value"]
    _, findings = apply_plugins(build_record(SHARE_DN, f"{FREE_SLOTS}: 1"), static_ldif=static_ldif)
    assert findings == []


def test_plugin_add_to_single_valued_attribute_is_a_conflict():
    entries, findings = apply_plugins(build_record(SHARE_DN, MODIFY, f"add: {FREE_SLOTS}", f"{FREE_SLOTS}: 5"))
    assert entries[SHARE_DN][FREE_SLOTS] == ["0"]
    assert findings == ["plugin0:4 conflict"]


@pytest.mark.parametrize(("operation", "expected_ids"), [("replace", ["gone"]), ("add", ["door", "gone"])])
def test_plugin_link_is_applied_and_checked(operation, expected_ids):
    change = build_record(SHARE_DN, MODIFY, f"{operation}: {ENDPOINT_KEY}", f"{ENDPOINT_KEY}: gone")
    entries, findings = apply_plugins(change)
    assert entries[SHARE_DN][ENDPOINT_KEY] == expected_ids
    assert findings == ["plugin0:4 dangling-link"]


def test_plugin_cannot_change_rdn_attribute():
    original_entries, original_findings = apply_plugins()

    entries, findings = apply_plugins(build_record(SHARE_DN, "GLUE2ShareID: a"))
    assert entries == original_entries
    assert findings == original_findings

    entries, findings = apply_plugins(build_record(SHARE_DN, "GLUE2ShareID: b"))
    assert entries == original_entries
    assert findings == ["plugin0:2 plugin-ignored"]


def test_plugin_changes_only_one_of_two_extensions_with_the_same_key():
    first_dn = f"GLUE2ExtensionLocalID=e1,{SHARE_DN}"
    second_dn = f"GLUE2ExtensionLocalID=e2,{SHARE_DN}"
    common_lines = ["objectClass: GLUE2Extension", "GLUE2ExtensionKey: vo", "GLUE2ExtensionEntityForeignKey: a"]
    static_ldif = (
        STATIC_LDIF
        + build_record(first_dn, *common_lines, "GLUE2ExtensionValue: x")
        + build_record(second_dn, *common_lines, "GLUE2ExtensionValue: y")
    )
    entries, findings = apply_plugins(build_record(first_dn, "GLUE2ExtensionValue: z"), static_ldif=static_ldif)
    assert entries[first_dn]["GLUE2ExtensionValue"] == ["z"]
    assert entries[second_dn]["GLUE2ExtensionValue"] == ["y"]
    assert findings == []


def test_plugin_changes_exact_match_among_ids_that_differ_in_case():
    static_ldif = STATIC_LDIF + build_share("A", f"{FREE_SLOTS}: 0")
    entries, _ = apply_plugins(build_record(SHARE_DN, f"{FREE_SLOTS}: 5"), static_ldif=static_ldif)
    assert entries[SHARE_DN][FREE_SLOTS] == ["5"]
    assert entries[get_share_dn("A")][FREE_SLOTS] == ["0"]


def test_composer_retains_first_of_duplicate_glue1_entries():
    base_sources = [make_base_status(name, GLUE1_ENTRY.replace("OK", name)) for name in ("first", "second")]
    snapshot = compose_snapshot(base_sources, [])
    assert render_entries(snapshot)[GLUE1_DN]["GlueServiceStatus"] == ["first"]
    assert [(finding.source, finding.code) for finding in glueman.validate(snapshot)] == [("second", "duplicate-dn")]


def test_withdrawn_plugin_changes_no_value_but_makes_health_unknown():
    plugin = make_plugin_status("plugin", build_record(SHARE_DN, f"{FREE_SLOTS}: 5"))
    failure = glueman.Finding("source-failed", "the plugin failed", "plugin")
    plugin = plugin._replace(findings=(failure,), is_failing=True, is_withdrawn=True)
    entries = render_entries(compose_snapshot([make_base_status("static", STATIC_LDIF)], [plugin]))
    assert entries[SHARE_DN][FREE_SLOTS] == ["0"]
    assert entries[ENDPOINT_DN][HEALTH_STATE] == ["unknown"]


def test_findings_for_job_record_are_private():
    plugin = make_plugin_status("plugin", build_record(f"GLUE2ActivityID=job,{SHARE_DN}", "owned by somebody"))
    (data,) = SourceComposer().compose_sources([], [plugin])
    assert [finding.private for finding in data.findings] == [True, True]


@pytest.mark.parametrize(
    "record",
    [
        f"dn:: {b64encode(f'GLUE2ActivityID=sécret,{SHARE_DN}'.encode()).decode()}\nsecret\n",
        "dn: GLUE2ActivityID secret\n",
        "dn: cn=secret,o=grid\nobjectClass: nordugrid-job\nsecret\n",
    ],
    ids=["base64_dn", "invalid_dn", "job_object_class"],
)
def test_findings_for_malformed_job_record_are_private(record):
    plugin = make_plugin_status("plugin", record + "\n" + build_record(SHARE_DN, f"{FREE_SLOTS}: 1"))
    (data,) = SourceComposer().compose_sources([], [plugin])
    findings = [finding for finding in data.findings if "cret" in finding.message]
    assert findings
    assert all(finding.private for finding in findings)


def test_composer_parses_only_changed_entries_again():
    composer = SourceComposer()
    base_sources = [make_base_status("static", STATIC_LDIF), make_base_status("other", build_share("b"))]
    constant_plugin = make_plugin_status("constant", build_record(ENDPOINT_DN, f"{HEALTH_STATE}: warning"))

    def compose_for_slots(free_slots):
        changing_plugin = make_plugin_status("changing", build_record(SHARE_DN, f"{FREE_SLOTS}: {free_slots}"))
        return composer.compose_sources(base_sources, [constant_plugin, changing_plugin])

    before = compose_for_slots(free_slots=1)
    after = compose_for_slots(free_slots=2)

    assert [old is new for old, new in zip(before, after)] == [False, True, True, False]
    assert [fragment.id for fragment in after[0].fragments if fragment not in before[0].fragments] == ["a"]
    updated_snapshot = make_update(build_snapshot(before), after).after
    assert glueman.render(updated_snapshot, "ldif") == glueman.render(build_snapshot(after), "ldif")


def test_read_changes_rejects_record_over_syntax_error_limit_instead_of_truncating_it():
    record = "dn: o=glue\nchangetype: modify\n" + "replace: description\ndescription: x\n-\n" * 10_002
    with pytest.raises(SourceError, match="more than 10000 lines"):
        read_changes("plugin", record.encode())
