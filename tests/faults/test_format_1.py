"""State that was written in format version 1. These tests must pass for as long as that version is supported."""

import fcntl
import json
import shutil
import tempfile

import pytest

import glueman
from glueman.config import load_config
from glueman.serve.server_info import read_server_info
from glueman.sources.proxy.recorder import format_schedule
from glueman.sources.store.file import FileStore
from glueman.sources.store.record import compute_settings_digest
from tests.publish.support import SITE, PublisherHarness, TargetSlapd, list_problems
from tests.support.data import SERVICE, make_snapshot
from tests.support.databases import Postgres, run_sqlite
from tests.support.system import ROOT

EXAMPLE_DIRECTORY = ROOT / "tests/data/state-1"


@pytest.fixture
def site(site):
    shutil.copytree(EXAMPLE_DIRECTORY, site.directory, dirs_exist_ok=True)
    return site


def assert_stored_output_is_served(site):
    snapshot = glueman.load(config=site.config)
    descriptions = {domain.id: domain["Description"] for domain in glueman.query(snapshot, "AdminDomain")}
    unmodified_ids = "command", "file", "bdii-script", "url", "Early", "Late"
    assert descriptions == dict.fromkeys(unmodified_ids) | {"bdii-file": "from a plugin"}
    findings = glueman.validate(snapshot)
    assert {finding.code for finding in findings}.isdisjoint({"state-unusable", "settings-changed"})
    # Only the .latest file of this source records since when it has been failing.
    assert [finding.source for finding in findings if "is withdrawn" in finding.message] == ["withdrawn"]
    # Both sites declare this share. Late is listed first, but Early declared it first.
    assert [share["FreeSlots"] for share in glueman.query(snapshot, "Share")] == [1]


def test_file_store_reads_format_1(site):
    (config,) = (provider for provider in load_config(str(site.config)).providers if provider.name == "url")
    record = FileStore(config).load_record("url", compute_settings_digest(config))
    assert record.etag.startswith('"')
    assert record.schedule == format_schedule(config)
    assert_stored_output_is_served(site)


def test_database_store_reads_format_1(site):
    for provider_name in "grid", "url":
        paths = list(site.directory.glob(f"stored/sources/{provider_name}/*.*"))
        assert paths
        for path in paths:
            path.unlink()
    with tempfile.TemporaryDirectory() as directory:
        postgres = Postgres(directory)
        with postgres.start():
            database = postgres.new_database()
            database.load((EXAMPLE_DIRECTORY / "glueman_sources.sql").read_text())
            site.configure(f"state_url = '{database.url.replace('+psycopg', '')}'\n{site.config.read_text()}")
            assert_stored_output_is_served(site)


def test_server_info_reads_format_1(site):
    with (site.directory / "stored/server.json").open() as stream:
        # A running server holds this lock.
        fcntl.flock(stream, fcntl.LOCK_EX)
        url, client = read_server_info(load_config(str(site.config)))
        expected = json.load(stream)
    assert url == expected["url"]
    assert client.token == expected["token"]


def test_ldap_ownership_store_reads_format_1(tmp_path):
    with TargetSlapd(tmp_path).add((EXAMPLE_DIRECTORY / "published.ldif").read_text()).start() as slapd:
        store_path = tmp_path / f"state/publish/SITE@127.0.0.1:{slapd.port}.sqlite"
        store_path.parent.mkdir(parents=True)
        shutil.copy(EXAMPLE_DIRECTORY / "stored/publish/SITE.sqlite", store_path)
        sync_run = PublisherHarness(slapd.url, tmp_path, owner="SITE")(make_snapshot(SERVICE))
    assert sync_run.counts == {"deleted": 2}
    assert list_problems(sync_run) == []


def test_sql_ownership_store_reads_format_1(tmp_path):
    with run_sqlite(tmp_path) as create_database:
        database = create_database()
    PublisherHarness(database.url, tmp_path, owner="another")(make_snapshot(SITE))
    database.load("DROP TABLE glueman_published;" + (EXAMPLE_DIRECTORY / "glueman_published.sql").read_text())
    assert database.fetch_rows("SELECT ID FROM Share") != []
    sync_run = PublisherHarness(database.url, tmp_path, owner="SITE")(make_snapshot(SERVICE))
    assert database.fetch_rows("SELECT ID FROM Share") == []
    assert list_problems(sync_run) == []
