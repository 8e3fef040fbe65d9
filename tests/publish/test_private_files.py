"""Private data leaves no trace in a publisher's SQLite files."""

import os
import sqlite3
import stat
from contextlib import closing

import pytest

from tests.publish.support import SITE, PublisherHarness, list_problem_codes
from tests.support.data import PRIVATE, make_snapshot

# Rows of many sizes make SQLite split pages and use overflow pages.
JOBS = "".join(
    f"[ComputingActivity]\nID = urn:secret/{number * 7919 % 1000}\nState = bes:running\nShareID = urn:ce/share\n"
    f"Owner = /CN={'secret' * (number**2 % 997 + 1)}\n"
    for number in range(100)
)
SNAPSHOT = make_snapshot(SITE + PRIVATE + JOBS)


@pytest.fixture
def publish(tmp_path):
    previous_umask = os.umask(0o022)
    yield PublisherHarness("sqlite:///glue.db", tmp_path, timeout=1)
    os.umask(previous_umask)


def list_files_with_secrets(directory):
    return [path for path in directory.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_sqlite_target_hides_jobs_from_other_users_and_erases_them(publish, tmp_path, journal_mode):
    publish(SNAPSHOT)
    assert get_mode(tmp_path / "glue.db") == 0o644
    # An open connection keeps the write-ahead log from being deleted.
    with closing(sqlite3.connect(tmp_path / "glue.db")) as reader:
        reader.executescript(f"PRAGMA journal_mode = {journal_mode}; SELECT * FROM Service")
        publish.reconfigure(activities=True)
        publish(SNAPSHOT)
        assert {get_mode(path) for path in tmp_path.iterdir()} == {0o640}
        assert list_files_with_secrets(tmp_path)

        publish.reconfigure(activities=False)
        assert list_problem_codes(publish(SNAPSHOT)) == []
        assert list_files_with_secrets(tmp_path) == []


@pytest.mark.parametrize(("public_activities", "expected_mode"), [(False, 0o600), (True, 0o644)])
def test_sqlite_target_creates_private_file_unless_jobs_are_public(publish, tmp_path, public_activities, expected_mode):
    publish.reconfigure(activities=True, public_activities=public_activities)
    publish(SNAPSHOT, dry_run_output=len)
    assert list(tmp_path.iterdir()) == []
    publish(SNAPSHOT)
    assert get_mode(tmp_path / "glue.db") == expected_mode


def test_sqlite_target_reports_reader_that_blocks_erasure_and_retries(publish, tmp_path):
    publish.reconfigure(activities=True)
    publish(SNAPSHOT)
    publish.reconfigure(activities=False)
    with closing(sqlite3.connect(tmp_path / "glue.db")) as reader:
        reader.executescript("PRAGMA journal_mode = wal; BEGIN; SELECT * FROM Service")
        assert list_problem_codes(publish(SNAPSHOT)) == ["publish-kept"]
        reader.rollback()
        assert list_problem_codes(publish(SNAPSHOT)) == []
        assert list_files_with_secrets(tmp_path) == []


def test_ldap_ownership_file_is_private(slapd, tmp_path):
    PublisherHarness(slapd.url, tmp_path, activities=True)(make_snapshot(SITE + PRIVATE))
    (path,) = list_files_with_secrets(tmp_path / "state")
    assert get_mode(path) == 0o600
