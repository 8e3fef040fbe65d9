"""The cases of BDII's own test script, on its own sample files."""

import pytest

from tests.bdii.support import RESOURCE_DN, build_record
from tests.support.system import require_shared

STATUS = "GlueServiceStatus"
RULE = "GlueServiceAccessControlBaseRule"
MODIFY = "changetype: modify"
SPECIAL_CHARACTERS = {
    "slash": "\\",
    "comma": ",",
    "equals": "=",
    "plus": "+",
    "semi": ";",
    "quote": '"',
    "greater": ">",
    "less": "<",
}


def read_sample(name):
    return require_shared(f"samples/glue1-ldif/peer-tests/bdii-{name}.ldif").read_text()


def get_first_dn(ldif):
    return ldif.splitlines()[0].removeprefix("dn: ")


def get_service_dn(service_id):
    return f"GlueServiceUniqueID={service_id},Mds-Vo-name=resource,o=grid"


STATIC_SERVICE_DN = get_service_dn("service_1")
UNSTABLE_SERVICE_DN = get_service_dn("service_7")


@pytest.fixture
def sample_bdii(running_bdii):
    running_bdii.write_static_file("default", read_sample("default"))
    running_bdii.write_static_file("service", read_sample("service"))
    return running_bdii


def test_static_files_and_providers_are_served_while_another_provider_hangs(sample_bdii):
    sample_bdii.write_script("provider/hangs", "", "sleep 300")
    sample_bdii.write_script("provider/long", read_sample("service-long-dn"))
    long_dn = get_first_dn(read_sample("service-long-dn")).replace("mds-vo", "Mds-Vo")
    entries = sample_bdii.wait_for_entries(lambda entries: long_dn in entries)
    assert entries[STATIC_SERVICE_DN][RULE] == ["dteam", "atlas"]
    assert "o=shadow" not in entries


def test_group_with_classes_mds_and_gluetop_is_repaired(sample_bdii):
    sample_bdii.write_script("provider/arc", read_sample("nordugrid"))
    entries = sample_bdii.refresh_and_fetch()
    assert entries["Mds-Vo-name=nordugrid_1,o=grid"] == {"objectClass": ["MDS"], "Mds-Vo-name": ["nordugrid_1"]}


def test_backup_hidden_and_non_ldif_files_are_ignored(sample_bdii):
    for name in "a.ldif~", ".a.ldif", "#a.ldif", "a.txt":
        sample_bdii.site.write(f"ldif/{name}", read_sample("service-unstable"))
    sample_bdii.write_script("provider/a~", read_sample("service-unstable"))
    assert UNSTABLE_SERVICE_DN not in sample_bdii.refresh_and_fetch()


def test_garbage_and_unknown_suffix_do_not_affect_other_entries(sample_bdii):
    sample_bdii.write_script("provider/garbage", "%$ not LDIF\n")
    sample_bdii.write_script("provider/suffix", read_sample("service-bad-suffix") + read_sample("service-unstable"))
    entries = sample_bdii.refresh_and_fetch()
    assert UNSTABLE_SERVICE_DN in entries
    assert [dn for dn in entries if dn.endswith("o=bad")] == []
    sample_bdii.wait_for_finding("provider/garbage:1", "unreadable")
    sample_bdii.wait_for_finding("provider/suffix:1", "unknown-suffix")


@pytest.mark.parametrize(
    ("lines_per_plugin", "expected_rules"),
    [
        pytest.param([[f"{RULE}: cms"]], ["cms"], id="plain_replace"),
        pytest.param([[MODIFY, f"delete: {RULE}", f"{RULE}: atlas"]], ["dteam"], id="value_delete"),
        pytest.param([[MODIFY, f"add: {RULE}", f"{RULE}: cms"]], ["dteam", "atlas", "cms"], id="add"),
        pytest.param([[MODIFY, f"replace: {RULE}", f"{RULE}: cms"]], ["cms"], id="replace"),
        pytest.param(
            [[MODIFY, f"add: {RULE}", f"{RULE}: cms"], [MODIFY, f"add: {RULE}", f"{RULE}: lhcb"]],
            ["dteam", "atlas", "cms", "lhcb"],
            id="two_plugins_on_one_attribute",
        ),
    ],
)
def test_plugins_modify_static_entry(sample_bdii, lines_per_plugin, expected_rules):
    for index, lines in enumerate(lines_per_plugin):
        sample_bdii.write_script(f"plugin/{index}", build_record(STATIC_SERVICE_DN, *lines))
    assert sample_bdii.refresh_and_fetch()[STATIC_SERVICE_DN][RULE] == expected_rules


def test_changed_plugin_output_is_applied_despite_spaces_in_dn(sample_bdii):
    dn_with_spaces = STATIC_SERVICE_DN.replace("=", " = ")
    for status in "Warning", "Critical":
        sample_bdii.write_script("plugin/status", build_record(dn_with_spaces, f"{STATUS}: {status}"))
        assert sample_bdii.refresh_and_fetch()[STATIC_SERVICE_DN][STATUS] == [status]


def test_glue2_entries_are_served_from_file_provider_and_plugin(sample_bdii):
    sample = require_shared("samples/glue2-ldif/peer-tests/bdii-service-glue2.ldif").read_text() + "\n"
    static_dn = f"GLUE2ServiceID=glue2-service.mysite.com,{RESOURCE_DN}"
    provider_dn = static_dn.replace("glue2-service", "other")
    sample_bdii.write_static_file("glue2", sample)
    sample_bdii.refresh_and_fetch()
    assert '"Test"' in sample_bdii.wait_for_finding("ldif/glue2.ldif:6", "bad-value")

    sample_bdii.write_script("plugin/level", build_record(get_first_dn(sample), "GLUE2ServiceQualityLevel: production"))
    for service_type in "first", "second":
        output = sample.replace("glue2-service", "other").replace("Test", "testing").replace("Generic", service_type)
        sample_bdii.write_script("provider/glue2", output)
        entries = sample_bdii.refresh_and_fetch()
        assert entries[provider_dn]["GLUE2ServiceType"] == [service_type]
        assert entries[static_dn]["GLUE2ServiceQualityLevel"] == ["production"]
        assert sample_bdii.count_errors() == 0


def test_special_characters_in_dn_are_served_hex_escaped(sample_bdii):
    sample_bdii.write_script("provider/escapes", read_sample("service-encoding"))
    entries = sample_bdii.refresh_and_fetch()
    for name, character in SPECIAL_CHARACTERS.items():
        dn = get_service_dn(f"service_\\{ord(character):02X}{name}")
        assert entries[dn]["GlueServiceUniqueID"] == [f"service_{character}{name}"]


def test_entry_with_space_in_id_is_deleted(sample_bdii):
    sample_bdii.write_script("provider/spaces", read_sample("service-spaces-1") + read_sample("service-spaces-2"))
    assert get_service_dn("service 6") in sample_bdii.refresh_and_fetch()

    sample_bdii.write_script("provider/spaces", read_sample("service-spaces-1"))
    entries = sample_bdii.refresh_and_fetch()
    assert get_service_dn("service_5") in entries
    assert get_service_dn("service 6") not in entries


def test_intermittent_entry_is_served_until_its_provider_is_removed(sample_bdii):
    for output in read_sample("service-unstable"), "", read_sample("service-unstable"), "":
        sample_bdii.write_script("provider/unstable", output)
        assert UNSTABLE_SERVICE_DN in sample_bdii.refresh_and_fetch()

    (sample_bdii.site.directory / "provider/unstable").unlink()
    assert UNSTABLE_SERVICE_DN not in sample_bdii.refresh_and_fetch()
