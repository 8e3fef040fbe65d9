"""Listing the files of a pattern or a directory. A failed listing is never an empty one."""

import errno
import glob
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import glueman
from glueman.sources.listing import list_files, would_match
from tests.support.commands import invoke_glueman
from tests.support.data import SERVICE, SHARE, get_codes

PATTERNS = ["*", "**", "**/*.ini", "*/*.ini", "*/b.ini", "a/**/c/*", "a/[bc]*", ".*/*", "a/.*", "./a/../*.ini", "no/*"]


def list_ids(snapshot):
    return [entity.id for entity in snapshot]


def break_listing(monkeypatch, directory, error_number):
    """Make `directory` impossible to list. File modes would not apply to root."""
    real_scandir = os.scandir

    def scan_or_fail(path):
        if os.path.realpath(path) == str(directory):
            raise OSError(error_number, os.strerror(error_number))
        return real_scandir(path)

    monkeypatch.setattr(os, "scandir", scan_or_fail)


@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_list_files_and_would_match_agree_with_glob(site, pattern, is_absolute):
    names = "a.ini", "a/b.ini", "a/.b.ini", "a/c/d.ini", "a/b/c/e.xml", ".hidden/f.ini", "dir.ini/g.ini"
    paths = [site.write(name, "") for name in names]
    (site.directory / "link").symlink_to("a/c")
    pattern = f"{site.directory}/{pattern}" if is_absolute else pattern
    matches = glob.glob(pattern, root_dir=site.directory, recursive=True)  # noqa: PTH207
    expected = sorted(path for path in matches if (site.directory / path).is_file())
    assert list_files(site.directory, pattern) == (expected, {}, ())
    matching_paths = {path for path in paths if would_match(site.directory, pattern, path)}
    assert matching_paths == {(site.directory / path).resolve() for path in expected}


def test_directory_input_follows_links_and_ends_at_cycle(site):
    site.write("site/a.ini", "[UserDomain]\nID = a")
    site.write("other/b.ini", "[UserDomain]\nID = b")
    (site.directory / "site/link").symlink_to("../other")
    (site.directory / "other/back").symlink_to("../site")
    snapshot = glueman.load(site.directory / "site")
    assert list_ids(snapshot) == ["a", "b"]
    assert len(snapshot.sources) == 2


@pytest.mark.parametrize("error_number", [errno.EACCES, errno.EIO, errno.ESTALE])
@pytest.mark.parametrize("allow_empty", ["true", "false"])
@pytest.mark.parametrize(
    ("pattern", "directory"), [("*/b/*.ini", "site/b"), ("site/*/*", "site"), ("site/**/*.ini", "site/b")]
)
def test_file_provider_keeps_output_of_unlistable_directory(site, pattern, directory, allow_empty, error_number):
    site.write("site/a/a.ini", SERVICE)
    site.write("site/b/b.ini", SHARE)
    site.configure(f"[providers.static]\nfile = '{pattern}'\nallow_empty = {allow_empty}")
    expected_ids = list_ids(glueman.load(config=site.config))
    assert "urn:ce/share" in expected_ids

    with pytest.MonkeyPatch.context() as monkeypatch:
        break_listing(monkeypatch, site.directory / directory, error_number)
        for _ in range(2):
            snapshot = glueman.load(config=site.config)
            assert list_ids(snapshot) == expected_ids
            assert set(get_codes(snapshot)) == {"source-failed"}
    assert get_codes(glueman.load(config=site.config)) == []


def test_file_provider_keeps_output_behind_broken_link(site):
    site.write("mount/b.ini", SHARE)
    (site.directory / "overrides").symlink_to("mount")
    site.configure("[providers.static]\nfile = 'overrides/*.ini'\nallow_empty = true")
    glueman.load(config=site.config)
    shutil.rmtree(site.directory / "mount")
    snapshot = glueman.load(config=site.config)
    assert list_ids(snapshot) == ["urn:ce/share"]
    assert get_codes(snapshot) == ["source-failed"]


@pytest.mark.parametrize("is_mount_lost", [True, False])
def test_file_provider_tells_lost_mount_from_deleted_directory(site, is_mount_lost):
    site.write("mount/overrides/b.ini", SHARE)
    if not is_mount_lost:
        site.write("mount/README", "")
    site.configure("[providers.static]\nfile = 'mount/overrides/*.ini'\nallow_empty = true")
    glueman.load(config=site.config)
    shutil.rmtree(site.directory / "mount/overrides")
    snapshot = glueman.load(config=site.config)
    assert list_ids(snapshot) == (["urn:ce/share"] if is_mount_lost else [])
    assert get_codes(snapshot) == (["source-failed"] if is_mount_lost else [])


@pytest.mark.parametrize("fault", ["unlistable", "broken link", "", " \n", "\ufeff"])
@pytest.mark.parametrize(("inputs", "expected_status"), [(["site"], 2), ([], 1)])
def test_failed_read_changes_neither_output_nor_target(site, monkeypatch, inputs, expected_status, fault):
    site.write("site/a.ini", SERVICE)
    site.write("mount/b.ini", SHARE)
    (site.directory / "site/b").symlink_to("../mount")
    site.configure("[providers.static]\nfile = 'site/**/*.ini'")
    commands = [("render", *inputs, "-o", "out.ini"), ("publish", "sqlite:///glue.db", *inputs)]
    for command in commands:
        assert invoke_glueman(site.directory, *command).exit_code == 0

    # Without stored output, only the failure itself protects the data.
    shutil.rmtree(site.directory / "state", ignore_errors=True)
    if fault == "unlistable":
        break_listing(monkeypatch, site.directory / "mount", errno.EACCES)
    elif fault == "broken link":
        shutil.rmtree(site.directory / "mount")
    else:
        site.write("mount/b.ini", fault)
    for command in commands:
        result = invoke_glueman(site.directory, *command)
        assert result.exit_code == expected_status
        assert "site/b" in result.stderr
    assert "urn:ce/share" in (site.directory / "out.ini").read_text()
    with closing(sqlite3.connect(site.directory / "glue.db")) as database:
        assert database.execute("SELECT ID FROM Share").fetchall() == [("urn:ce/share",)]


@pytest.mark.parametrize("inputs", [["a.ini", "b.ini"], []])
def test_publish_deletes_data_of_source_without_entities_only_with_allow_empty(site, inputs):
    def run_publish(*options):
        return invoke_glueman(site.directory, "publish", "sqlite:///glue.db", *inputs, *options).stderr

    site.write("a.ini", SERVICE)
    site.write("b.ini", SHARE)
    site.configure("[providers.a]\nfile = 'a.ini'\n[providers.b]\ncommand = ['cat', 'b.ini']")
    run_publish()
    shutil.rmtree(site.directory / "state", ignore_errors=True)
    site.write("b.ini", "# The export wrote only its header.")
    assert " 0 deleted" in run_publish()
    assert " 0 deleted" not in run_publish("--allow-empty")


def test_render_keeps_output_if_nothing_would_be_left(site):
    site.configure("[providers.export]\ncommand = ['true']")
    output_path = site.write("out.ini", SERVICE)
    assert invoke_glueman(site.directory, "render", "-o", output_path).exit_code == 1
    assert output_path.read_text() == SERVICE


@pytest.mark.parametrize("pattern", ["overrides/*.ini", "overrides/**/*.ini"])
def test_file_provider_keeps_output_if_directory_becomes_regular_file(site, pattern):
    site.write("overrides/b.ini", SHARE)
    site.configure(f"[providers.static]\nfile = '{pattern}'\nallow_empty = true")
    glueman.load(config=site.config)
    shutil.rmtree(site.directory / "overrides")
    site.write("overrides", "")
    snapshot = glueman.load(config=site.config)
    assert list_ids(snapshot) == ["urn:ce/share"]
    assert get_codes(snapshot) == ["source-failed"]
