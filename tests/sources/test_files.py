"""The `file` kind of source."""

import os
import shutil
from functools import partial

import pytest

import glueman
from tests.support.data import get_codes


def build_location_ini(entity_id, name=""):
    return f"[Location]\nID = {entity_id}\nName = {name}\nDomainID = d\n"


def list_ids(snapshot):
    return [entity.id for entity in snapshot]


def count_state_files(site):
    return len(list((site.directory / "state").rglob("*.state")))


@pytest.fixture
def load_snapshot(site):
    site.configure("[providers.static]\nfile = 'site/*'")
    return partial(glueman.load, config=site.config)


def test_file_provider_merges_in_name_order_and_skips_backup_and_hidden_files(site, load_snapshot):
    for name in "2.ini", "1.ini", "2.ini~", ".3.ini":
        site.write(f"site/{name}", build_location_ini("a", name))
    (location,) = load_snapshot()
    assert location["Name"] == "2.ini"
    assert location.origin("Name") == ("site/2.ini", 3)


def test_file_provider_applies_edit_and_removal_immediately(site, load_snapshot):
    site.write("site/a.ini", build_location_ini("a", "old"))
    site.write("site/b.ini", build_location_ini("b"))
    load_snapshot()
    site.write("site/a.ini", build_location_ini("a", "new"))
    (site.directory / "site/b.ini").unlink()
    (location,) = load_snapshot()
    assert location.id == "a"
    assert location["Name"] == "new"
    assert count_state_files(site) == 1


@pytest.mark.parametrize(("content", "expected_code"), [("", "source-empty"), ("<GLUE2><Loc", "unreadable")])
def test_file_provider_keeps_last_output_of_broken_file_and_reads_others(site, load_snapshot, content, expected_code):
    site.write("site/a", build_location_ini("a"))
    load_snapshot()
    site.write("site/a", content)
    site.write("site/b", build_location_ini("b"))
    assert list_ids(load_snapshot()) == ["a", "b"]
    assert get_codes(load_snapshot()) == [expected_code]


def test_file_provider_fails_when_no_file_matches(site, load_snapshot):
    assert "no file matches" in glueman.validate(load_snapshot())[0].message
    site.write("site/a.ini", build_location_ini("a"))
    assert get_codes(load_snapshot()) == []
    shutil.rmtree(site.directory / "site")
    assert list_ids(load_snapshot()) == ["a"]
    assert get_codes(load_snapshot()) == ["source-failed"]


def test_file_provider_rejects_pipe_and_oversized_file_without_reading(site, load_snapshot):
    with site.write("site/huge.ini", "").open("wb") as stream:
        stream.truncate(2**28 + 1)
    os.mkfifo(site.directory / "site/pipe.ini")
    assert get_codes(load_snapshot()) == ["source-too-large", "source-failed"]


@pytest.mark.parametrize("mistyped_pattern", ["'sit/*'", "'sit/a.ini'", "'sit/*'\nallow_empty = true"])
def test_file_provider_keeps_stored_output_of_other_pattern(site, load_snapshot, mistyped_pattern):
    site.write("site/a.ini", build_location_ini("a"))
    load_snapshot()
    site.write("site/a.ini", "")
    site.configure(f"[providers.static]\nfile = {mistyped_pattern}")
    assert len(load_snapshot()) == 0
    site.configure("[providers.static]\nfile = 'site/*'")
    assert list_ids(load_snapshot()) == ["a"]

    site.write("other/b.ini", build_location_ini("b"))
    site.configure("[providers.static]\nfile = 'other/*'")
    assert list_ids(load_snapshot()) == ["b"]
    assert count_state_files(site) == 2
