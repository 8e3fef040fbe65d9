"""Discovering and running the files in the directories of a BDII."""

import pytest

import glueman
from tests.bdii.support import SERVICE_ENTRY, BdiiSite, build_share, get_share_dn
from tests.support.data import get_codes
from tests.support.system import wait_until


def load_snapshot(bdii):
    return glueman.load(config=bdii.site.config)


def load_share_ids(bdii):
    return [share.id for share in glueman.query(load_snapshot(bdii), "Share")]


def test_script_runs_without_shebang_and_its_name_is_not_shell_code(bdii):
    bdii.site.write("provider/a b; $(touch injected)", f"printf '{build_share('a')}'").chmod(0o755)
    assert load_share_ids(bdii) == ["a"]
    assert not (bdii.site.directory / "injected").exists()


def test_listing_skips_and_reports_backup_hidden_and_non_executable_scripts(bdii):
    for name in "a", "b.rpmsave", ".c", "d":
        bdii.write_script(f"provider/{name}", build_share(name))
    (bdii.site.directory / "provider/d").chmod(0o644)
    bdii.site.write("provider/.keep", "")
    assert load_share_ids(bdii) == ["a"]
    assert get_codes(load_snapshot(bdii), "warning").count("script-skipped") == 3


def test_scripts_are_cached_independently(bdii):
    bdii.write_script("provider/healthy", build_share("a"))
    bdii.write_script("provider/failing", "", "exit 1")
    for _ in range(2):
        assert load_share_ids(bdii) == ["a"]
    assert bdii.count_runs("provider/healthy") == 1
    assert bdii.count_runs("provider/failing") == 2


def test_scripts_run_concurrently(bdii):
    for name, other_name in ("a", "b"), ("b", "a"):
        wait_for_other = f"touch {name}; until [ -e {other_name} ]; do sleep 0.02; done"
        bdii.write_script(f"provider/{name}", build_share(name), wait_for_other)
    assert load_share_ids(bdii) == ["a", "b"]


def test_max_parallel_limits_concurrent_scripts(bdii):
    bdii.site.configure("max_parallel = 1\n" + bdii.site.config.read_text())
    for name in "abc":
        bdii.write_script(f"provider/{name}", build_share(name), "mkdir lock || exit 1; sleep 0.05; rmdir lock")
    assert load_share_ids(bdii) == ["a", "b", "c"]


def test_provider_settings_override_bdii_conf(site):
    bdii = BdiiSite(site, "timeout = 0.3\nenv = { DELAY = '300' }")
    bdii.write_script("provider/a", build_share("a"), "sleep $DELAY")
    assert "timed out after 0.3 s" in glueman.validate(load_snapshot(bdii))[0].message


@pytest.mark.parametrize("missing_path", ["provider", "bdii.conf"])
def test_missing_directory_or_conf_fails_without_removing_data(bdii, missing_path):
    bdii.write_script("provider/a", build_share("a"))
    load_snapshot(bdii)
    (bdii.site.directory / missing_path).rename(bdii.site.directory / "elsewhere")
    assert load_share_ids(bdii) == ["a"]
    assert get_codes(load_snapshot(bdii)) == ["source-failed"]


def test_invalid_conf_value_is_reported_with_its_line(bdii):
    bdii.write_conf(timeout="5m")
    finding = glueman.validate(load_snapshot(bdii))[0]
    assert str(finding).startswith('bdii.conf:4: error[unreadable] BDII_READ_TIMEOUT is "5m"')


def test_server_detects_added_edited_and_removed_files_while_a_script_hangs(bdii):
    def fetch_share_ids():
        entries = bdii.fetch_entries()
        return [share_id for share_id in "abc" if get_share_dn(share_id) in entries]

    bdii.write_static_file("service", SERVICE_ENTRY)
    with bdii.serve():
        bdii.write_script("provider/hangs", "", "sleep 300")
        bdii.write_static_file("a", build_share("a"))
        bdii.write_script("provider/b", build_share("b"))
        wait_until(lambda: fetch_share_ids() == ["a", "b"])

        script_path = bdii.site.write_script("provider/b", f"printf '{build_share('c')}'")
        wait_until(lambda: fetch_share_ids() == ["a", "c"])

        script_path.unlink()
        (bdii.site.directory / "ldif/a.ldif").unlink()
        wait_until(lambda: fetch_share_ids() == [])
    for path in (bdii.site.directory / "state").rglob("*.state"):
        assert b"GLUE2ShareID" not in path.read_bytes()
