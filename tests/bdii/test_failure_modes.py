"""The failures that BDII mishandles or does not report: what GLUEMan serves, and what it logs."""

import base64
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.bdii.support import (
    ENDPOINT_DN,
    ENDPOINT_ENTRY,
    HEALTH_STATE,
    SERVICE_DN,
    SERVICE_ENTRY,
    BdiiSite,
    build_record,
    build_share,
    get_share_dn,
)
from tests.support.system import require_program, run_command, wait_until

PROVIDER = "provider/faulty"
PLUGIN = "plugin/live"
NAME = "GLUE2EntityName"
FREE_SLOTS = "GLUE2ComputingShareFreeSlots"
SHARE_A_DN = get_share_dn("a")
SHARE_B_DN = get_share_dn("b")
OLD_OUTPUT = build_share("a", f"{NAME}: old") + build_share("b", f"{NAME}: old")
NEW_OUTPUT = OLD_OUTPUT.replace(": old", ": new")
RECORD_PID = "echo $! >> work/pids"
WAIT_FOR_RELEASE = "until [ -e work/go ]; do sleep 0.05; done"


def populate_directories(bdii):
    bdii.write_static_file("service", SERVICE_ENTRY + ENDPOINT_ENTRY)
    bdii.write_script(PROVIDER, OLD_OUTPUT)


@pytest.fixture
def healthy_bdii(running_bdii):
    """A server whose `PROVIDER` has printed `OLD_OUTPUT`."""
    populate_directories(running_bdii)
    assert running_bdii.refresh_and_fetch()[ENDPOINT_DN][HEALTH_STATE] == ["ok"]
    return running_bdii


def run_provider(bdii, output, final_command=""):
    """Return the served entries after `PROVIDER` has printed `output`. Check that another provider still updates."""
    marker = f"run {bdii.count_runs(PROVIDER)}"
    bdii.write_script("provider/healthy", build_share("healthy", f"{NAME}: {marker}"))
    bdii.write_script(PROVIDER, output, final_command)
    entries = bdii.refresh_and_fetch()
    assert entries[get_share_dn("healthy")][NAME] == [marker]
    return entries


def assert_stale(entries):
    assert entries[SHARE_A_DN][NAME] == ["old"]
    assert entries[SHARE_B_DN][NAME] == ["old"]
    assert entries[ENDPOINT_DN][HEALTH_STATE] == ["unknown"]


def have_recorded_processes_exited(bdii):
    pids = ",".join((bdii.site.directory / "work/pids").read_text().split())
    states = run_command(require_program("ps"), "-o", "stat=", "-p", pids, status=None).stdout.split()
    return all(state.startswith("Z") for state in states)


def build_generation(generation):
    return "".join(build_share(f"{generation}-{number}") for number in range(40))


def count_shares_by_generation(entries):
    return Counter(entry["GLUE2ShareID"][0].partition("-")[0] for entry in entries.values() if "GLUE2ShareID" in entry)


def test_hanging_provider_is_served_stale_until_it_recovers(healthy_bdii):
    assert_stale(run_provider(healthy_bdii, NEW_OUTPUT, "sleep 300"))
    assert "after 2 s" in healthy_bdii.wait_for_finding(PROVIDER, "source-timeout")
    assert healthy_bdii.server.get("/healthz").status == 503

    entries = run_provider(healthy_bdii, NEW_OUTPUT)
    assert entries[SHARE_A_DN][NAME] == ["new"]
    assert entries[ENDPOINT_DN][HEALTH_STATE] == ["ok"]


def test_hanging_provider_is_killed_with_grandchild_that_holds_stdout(healthy_bdii):
    assert_stale(run_provider(healthy_bdii, NEW_OUTPUT, f"trap '' TERM; setsid sleep 300 & {RECORD_PID}; wait"))
    healthy_bdii.wait_for_finding(PROVIDER, "source-timeout")
    wait_until(lambda: have_recorded_processes_exited(healthy_bdii))


def test_successful_provider_is_served_although_grandchild_holds_stdout(healthy_bdii):
    entries = run_provider(healthy_bdii, NEW_OUTPUT, f"sleep 300 & {RECORD_PID}")
    assert entries[SHARE_B_DN][NAME] == ["new"]
    healthy_bdii.wait_for_finding(PROVIDER, "stray-process")
    wait_until(lambda: have_recorded_processes_exited(healthy_bdii))


def test_provider_that_fails_after_partial_output_is_served_stale(healthy_bdii):
    partial_output = NEW_OUTPUT[: NEW_OUTPUT.index("new") + 2]
    assert_stale(run_provider(healthy_bdii, partial_output, "echo no scheduler >&2; exit 1"))
    assert 'status 1; stderr ends with "no scheduler"' in healthy_bdii.wait_for_finding(PROVIDER, "source-failed")


@pytest.mark.parametrize(("output", "code"), [("", "source-empty"), ("Segmentation fault\n", "unreadable")])
def test_provider_with_empty_or_unreadable_output_is_served_stale(healthy_bdii, output, code):
    assert_stale(run_provider(healthy_bdii, output))
    healthy_bdii.wait_for_finding(PROVIDER, code)


def test_garbage_between_entries_is_skipped(healthy_bdii):
    output = build_share("a", f"{NAME}: new", "Error: cannot connect") + "retrying\n" + build_share("b")
    entries = run_provider(healthy_bdii, output)
    assert entries[SHARE_A_DN][NAME] == ["new"]
    assert "Error" not in entries[SHARE_A_DN]
    assert SHARE_B_DN in entries
    healthy_bdii.wait_for_finding(f"{PROVIDER}:8", "unknown-attribute")
    healthy_bdii.wait_for_finding(f"{PROVIDER}:10", "syntax")


@pytest.mark.parametrize(
    ("value", "code"),
    [
        pytest.param(b": caf\xe9", "not-utf8", id="one_raw_non_utf8_byte"),
        pytest.param(b":: %%%", "bad-value", id="malformed_base64"),
        pytest.param(b":: Y2Fm6Q==", "not-utf8", id="base64_of_non_utf8_bytes"),
    ],
)
def test_undecodable_value_is_dropped(healthy_bdii, value, code):
    entries = run_provider(healthy_bdii, NEW_OUTPUT.encode().replace(b": new", value, 1))
    assert NAME not in entries[SHARE_A_DN]
    assert entries[SHARE_B_DN][NAME] == ["new"]
    healthy_bdii.wait_for_finding(f"{PROVIDER}:7", code)


def test_invalid_attribute_of_new_entry_is_dropped(healthy_bdii):
    entries = run_provider(healthy_bdii, build_share("c", "GLUE2Colour: red", f"{FREE_SLOTS}: many", f"{NAME}:"))
    assert entries[get_share_dn("c")].keys().isdisjoint(["GLUE2Colour", FREE_SLOTS, NAME])
    healthy_bdii.wait_for_finding(f"{PROVIDER}:7", "unknown-attribute")
    healthy_bdii.wait_for_finding(f"{PROVIDER}:8", "bad-value")


def test_invalid_attribute_does_not_block_update_of_existing_entry(healthy_bdii):
    endpoint = ENDPOINT_ENTRY.replace(": ok", ": critical\nGLUE2Colour: red")
    healthy_bdii.write_static_file("service", SERVICE_ENTRY + endpoint)
    assert healthy_bdii.refresh_and_fetch()[ENDPOINT_DN][HEALTH_STATE] == ["critical"]
    healthy_bdii.wait_for_finding("ldif/service.ldif:17", "unknown-attribute")


def test_invalid_parent_is_withheld_and_children_are_served(running_bdii):
    running_bdii.write_script(PROVIDER, SERVICE_ENTRY.replace("GLUE2ServiceType: org.example.ce\n", "") + OLD_OUTPUT)
    entries = running_bdii.refresh_and_fetch()
    assert entries[SHARE_A_DN][NAME] == ["old"]
    assert "GLUE2Service" not in entries[SERVICE_DN]["objectClass"]
    assert "Type is missing" in running_bdii.wait_for_finding(f"{PROVIDER}:1", "missing-attribute")


def test_entries_with_duplicate_dn_are_merged(healthy_bdii):
    healthy_bdii.write_static_file("shares", build_share("a", f"{NAME}: static", f"{FREE_SLOTS}: 4"))
    entries = healthy_bdii.refresh_and_fetch()
    assert entries[SHARE_A_DN][NAME] == ["old"]
    assert entries[SHARE_A_DN][FREE_SLOTS] == ["4"]
    assert "ldif/shares.ldif:1" in healthy_bdii.wait_for_finding(f"{PROVIDER}:1", "duplicate-dn")


def test_dns_that_differ_in_case_are_both_served(healthy_bdii):
    entries = run_provider(healthy_bdii, OLD_OUTPUT + build_share("A", f"{NAME}: capital"))
    assert entries[SHARE_A_DN][NAME] == ["old"]
    assert entries[get_share_dn("A")][NAME] == ["capital"]
    healthy_bdii.wait_for_finding(f"{PROVIDER}:17", "id-case")


def test_id_that_changes_case_replaces_old_entry(healthy_bdii):
    entries = run_provider(healthy_bdii, build_share("A", f"{NAME}: new"))
    assert SHARE_A_DN not in entries
    assert entries[get_share_dn("A")][NAME] == ["new"]
    assert healthy_bdii.count_errors() == 0


def test_dangling_foreign_key_is_served_and_invalid_values_are_dropped(healthy_bdii):
    invalid_values = {
        "GLUE2ComputingSharePreemption": "maybe",
        "GLUE2EntityCreationTime": "today",
        "GLUE2EntityValidity": "long",
    }
    invalid_lines = [f"{name}: {value}" for name, value in invalid_values.items()]
    entries = run_provider(healthy_bdii, build_share("a", "GLUE2ShareEndpointForeignKey: gone", *invalid_lines))
    assert entries[SHARE_A_DN]["GLUE2ShareEndpointForeignKey"] == ["gone"]
    assert entries[SHARE_A_DN].keys().isdisjoint(invalid_values)
    healthy_bdii.wait_for_finding(f"{PROVIDER}:7", "dangling-link")
    for line_number in 8, 9, 10:
        healthy_bdii.wait_for_finding(f"{PROVIDER}:{line_number}", "bad-value")


def test_expired_entry_is_served_and_reported(healthy_bdii):
    output = build_share("a", "GLUE2EntityCreationTime: 2001-01-01T00:00:00Z", "GLUE2EntityValidity: 60")
    assert run_provider(healthy_bdii, output)[SHARE_A_DN]["GLUE2EntityValidity"] == ["60"]
    healthy_bdii.wait_for_finding(PROVIDER, "expired")


def test_non_ascii_value_is_accepted_raw_and_in_base64(healthy_bdii):
    encoded_name = base64.b64encode("Łódź".encode()).decode()
    entries = run_provider(
        healthy_bdii, build_share("a", f"{NAME}: Łódź") + build_share("b", f"{NAME}:: {encoded_name}")
    )
    assert entries[SHARE_A_DN][NAME] == ["Łódź"]
    assert entries[SHARE_B_DN][NAME] == ["Łódź"]
    assert healthy_bdii.count_errors() == 0


def test_output_with_crlf_folding_and_bom_is_accepted(healthy_bdii):
    entries = run_provider(healthy_bdii, "\ufeff" + NEW_OUTPUT.replace(": new", ": ne\n w").replace("\n", "\r\n"))
    assert entries[SHARE_A_DN][NAME] == ["new"]
    assert entries[SHARE_B_DN][NAME] == ["new"]
    assert healthy_bdii.count_errors() == 0


@pytest.mark.parametrize(
    ("share_id", "input_rdn_value", "served_rdn_value"),
    [
        pytest.param("Łódź", "Łódź", "Łódź", id="non_ascii_dn"),
        pytest.param("a/b", "a/b", "a/b", id="id_with_slash"),
        pytest.param("a,b", r"a\,b", r"a\2Cb", id="id_with_escaped_comma"),
        pytest.param("a,b", r"a\2Cb", r"a\2Cb", id="id_with_hex_comma"),
        pytest.param("a+b", r"a\+b", r"a\2Bb", id="id_with_escaped_plus"),
        pytest.param("a,b", "a,b", r"a\2Cb", id="id_with_unescaped_comma"),
        pytest.param("a+b", "a+b", r"a\2Bb", id="id_with_unescaped_plus"),
        pytest.param("a=b", "a=b", r"a\3Db", id="id_with_unescaped_equals"),
    ],
)
def test_id_with_special_character_is_added_updated_and_deleted(
    healthy_bdii, share_id, input_rdn_value, served_rdn_value
):
    dn = get_share_dn(served_rdn_value)
    for name in "first", "second":
        entries = run_provider(healthy_bdii, build_share(share_id, f"{NAME}: {name}", rdn_value=input_rdn_value))
        assert entries[dn]["GLUE2ShareID"] == [share_id]
        assert entries[dn][NAME] == [name]
        assert healthy_bdii.count_errors() == 0
    assert dn not in run_provider(healthy_bdii, OLD_OUTPUT)


def test_value_containing_dn_keyword_does_not_start_a_record(healthy_bdii):
    entries = run_provider(healthy_bdii, build_share("a", f"{NAME}: fqdn:host", f"{FREE_SLOTS}: 3"))
    assert entries[SHARE_A_DN][NAME] == ["fqdn:host"]
    assert entries[SHARE_A_DN][FREE_SLOTS] == ["3"]
    assert healthy_bdii.count_errors() == 0


def test_50_mb_of_valid_entries_is_served(healthy_bdii):
    share_ids = [f"big{number}" for number in range(50)]
    output = "".join(build_share(share_id, f"{NAME}: {'x' * 10**6}") for share_id in share_ids)
    entries = run_provider(healthy_bdii, output)
    assert [len(entries[get_share_dn(share_id)][NAME][0]) for share_id in share_ids] == [10**6] * 50


def test_50_mb_of_garbage_is_rejected(healthy_bdii):
    assert_stale(run_provider(healthy_bdii, "", "yes this is junk | head -c 50000000"))
    assert "lines are unreadable" in healthy_bdii.wait_for_finding(PROVIDER, "unreadable")


def test_search_during_update_sees_one_complete_generation(running_bdii):
    def publish_generation(generation):
        running_bdii.write_script(PROVIDER, build_generation(generation))
        running_bdii.refresh_and_fetch()

    publish_generation("first")
    observed_counts = []
    with ThreadPoolExecutor(1) as executor:
        futures = [executor.submit(publish_generation, generation) for generation in "abcdefgh"]
        while not observed_counts or not futures[-1].done():
            observed_counts.append(count_shares_by_generation(running_bdii.fetch_entries()))
    assert {tuple(counts.values()) for counts in observed_counts} == {(40,)}
    assert count_shares_by_generation(running_bdii.fetch_entries()) == {"h": 40}


def test_server_killed_during_run_restarts_with_last_complete_output(bdii):
    bdii.site.configure(bdii.site.config.read_text() + "ttl = 0.1")
    bdii.write_script(PROVIDER, build_generation("old"))
    with bdii.serve():
        endless_script = f"printf '{build_share('new-0')}'; touch work/half; while echo; do sleep 0.1; done"
        bdii.site.write_script(PROVIDER, endless_script)
        wait_until((bdii.site.directory / "work/half").exists)
        bdii.server.process.kill()
    with bdii.serve():
        assert count_shares_by_generation(bdii.fetch_entries()) == {"old": 40}
        bdii.site.write_script(PROVIDER, f"printf '{build_generation('new')}'")
        wait_until(lambda: count_shares_by_generation(bdii.fetch_entries()) == {"new": 40})


def test_restart_serves_stored_output_while_scripts_hang(bdii):
    populate_directories(bdii)
    bdii.write_script(PLUGIN, build_record(SHARE_A_DN, f"{NAME}: edited"))
    bdii.site.run("render")
    bdii.write_conf(breathe_time=0)
    for name in PROVIDER, PLUGIN:
        bdii.write_script(name, "", "sleep 300")
    with bdii.serve(ready=False):
        entries = wait_until(bdii.fetch_entries)
        assert entries[SHARE_A_DN][NAME] == ["edited"]
        assert entries[SHARE_B_DN][NAME] == ["old"]


def test_slow_new_provider_does_not_delay_others(bdii):
    populate_directories(bdii)
    bdii.write_conf(breathe_time=0)
    with bdii.serve():
        bdii.write_script("provider/slow", build_share("slow"), WAIT_FOR_RELEASE)
        bdii.wait_for_finding("provider/slow", "source-pending")
        assert bdii.server.get("/healthz").status == 503

        bdii.write_script(PROVIDER, NEW_OUTPUT)
        wait_until(lambda: bdii.fetch_entries()[SHARE_A_DN][NAME] == ["new"])
        assert bdii.count_runs("provider/slow") == 1
        assert get_share_dn("slow") not in bdii.fetch_entries()

        bdii.site.write("work/go", "")
        wait_until(lambda: get_share_dn("slow") in bdii.fetch_entries())


def test_first_start_is_unavailable_until_every_script_has_finished(bdii):
    populate_directories(bdii)
    bdii.write_script("provider/slow", build_share("slow"), WAIT_FOR_RELEASE)
    with bdii.serve(ready=False):
        wait_until(lambda: bdii.count_runs("provider/slow"))
        assert bdii.fetch_entries() is None
        bdii.site.write("work/go", "")
        assert get_share_dn("slow") in wait_until(bdii.fetch_entries)


def test_provider_without_output_is_withdrawn_after_max_stale(site, skip_ahead):
    bdii = BdiiSite(site, "max_stale = 200")
    populate_directories(bdii)
    with bdii.serve():
        assert_stale(run_provider(bdii, ""))
        assert "served as stale" in bdii.wait_for_finding(PROVIDER, "source-stale")

        skip_ahead(200)
        entries = bdii.wait_for_entries(lambda entries: SHARE_A_DN not in entries)
        assert SHARE_B_DN not in entries
        assert entries[ENDPOINT_DN][HEALTH_STATE] == ["unknown"]
        wait_until(lambda: "is withdrawn" in bdii.server.log)

        assert run_provider(bdii, NEW_OUTPUT)[SHARE_A_DN][NAME] == ["new"]


def test_empty_state_file_is_ignored_and_reported(bdii):
    populate_directories(bdii)
    bdii.site.run("render")
    for path in (bdii.site.directory / "state").rglob("*.state"):
        path.write_bytes(b"")
    bdii.write_script(PROVIDER, NEW_OUTPUT)
    with bdii.serve():
        assert bdii.fetch_entries()[SHARE_A_DN][NAME] == ["new"]
        assert "is damaged" in bdii.wait_for_finding("bdii.conf", "state-unusable")


def test_hanging_plugin_still_applies_its_last_output(healthy_bdii):
    healthy_bdii.write_script(PLUGIN, build_record(SHARE_A_DN, f"{NAME}: edited"))
    healthy_bdii.refresh_and_fetch()
    healthy_bdii.write_script(PLUGIN, "", "sleep 300")
    entries = run_provider(healthy_bdii, NEW_OUTPUT)
    assert entries[SHARE_A_DN][NAME] == ["edited"]
    assert entries[SHARE_B_DN][NAME] == ["new"]
    assert entries[ENDPOINT_DN][HEALTH_STATE] == ["unknown"]
    healthy_bdii.wait_for_finding(PLUGIN, "source-timeout")


def test_plugin_add_without_value_is_ignored(healthy_bdii):
    invalid_record = build_record(SHARE_A_DN, "changetype: modify", f"add: {FREE_SLOTS}")
    healthy_bdii.write_script(PLUGIN, invalid_record + build_record(SHARE_B_DN, f"{NAME}: edited"))
    entries = run_provider(healthy_bdii, NEW_OUTPUT)
    assert FREE_SLOTS not in entries[SHARE_A_DN]
    assert entries[SHARE_A_DN][NAME] == ["new"]
    assert entries[SHARE_B_DN][NAME] == ["edited"]
    assert "no value to add" in healthy_bdii.wait_for_finding(f"{PLUGIN}:3", "plugin-ignored")
