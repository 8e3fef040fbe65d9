"""A state directory that is full, read-only, damaged or deleted."""

import random
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from glueman.config import load_config
from glueman.publish.base import TargetError
from glueman.serve.server_info import ServerInfoFile, read_server_info
from glueman.sources.store.record import compute_digest
from tests.faults.support import (
    FULL_DISK_BYTES,
    FULL_DISK_OPTIONS,
    KINDS,
    build_generations,
    fetch_generations,
    fetch_provider_statuses,
    fetch_states,
    get_unprivileged_prefix,
    parse_generations,
)
from tests.publish.support import SITE, PublisherHarness
from tests.support.data import SERVICE, make_snapshot
from tests.support.slapd import PASSWORD
from tests.support.system import GLUEMAN, run_glueman, wait_until


def flip_random_bit(content, rng):
    damaged = bytearray(content)
    damaged[rng.randrange(len(content))] ^= 1
    return bytes(damaged)


def edit_record(edit, content, _rng):
    """Apply `edit` to the JSON record of a state file, and give the result a valid checksum."""
    header, _, output = content.partition(b"\n")
    _, _, record_json = header.partition(b" ")
    record_line = edit(record_json) + b"\n"
    return compute_digest(record_line)[:16].encode() + b" " + record_line + output


DAMAGE_FUNCTIONS = frozendict(
    empty=lambda content, _rng: b"",
    truncated=lambda content, rng: content[: rng.randrange(len(content))],
    zeros=lambda content, _rng: bytes(len(content)),
    flipped_bit=flip_random_bit,
    last_byte=lambda content, _rng: content[:-1] + b"?",
    later_version=partial(edit_record, lambda record_json: record_json.replace(b'"version": 1', b'"version": 2')),
    not_a_record=partial(edit_record, lambda _record_json: b"[]"),
)
parametrize_damage = pytest.mark.parametrize("damage", DAMAGE_FUNCTIONS.values(), ids=DAMAGE_FUNCTIONS)


def damage_files(directory, pattern, damage):
    paths = sorted(directory.rglob(pattern))
    assert paths
    rng = random.Random(1)
    for path in paths:
        content = path.read_bytes()
        damaged_content = damage(content, rng)
        assert damaged_content != content
        path.write_bytes(damaged_content)


def count_warnings(server):
    return sum(status["findings"]["warning"] for status in fetch_provider_statuses(server))


def test_render_on_full_disk_prints_new_data_and_keeps_stored_output(mixed_site):
    mixed_site.load()
    mixed_site.set_generation(2)
    result = mixed_site.render(status=0, **FULL_DISK_OPTIONS)
    assert parse_generations(result.stdout) == build_generations(2)
    assert "warning[state-unusable]" in result.stderr
    assert mixed_site.list_temp_files() == []
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(1)


def test_render_on_full_disk_leaves_output_file_unchanged(mixed_site):
    output_path = mixed_site.site.write("out.json", "earlier")
    result = mixed_site.render("-o", "out.json", status=2, **FULL_DISK_OPTIONS)
    assert "cannot write out.json: File too large" in result.stderr
    assert output_path.read_text() == "earlier"
    assert mixed_site.list_temp_files() == []


def test_server_stores_all_output_once_disk_has_space_again(mixed_site, at_startup):
    at_startup(
        "from glueman.sources.proxy import proxy\n"
        "proxy.RETRY_POLICY = proxy.RETRY_POLICY._replace(initial_seconds=0.1, max_seconds=0.1)"
    )
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with mixed_site.site.serve() as server:
        wait_until(lambda: fetch_generations(server) == build_generations(1))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (FULL_DISK_BYTES, hard_limit))
        mixed_site.set_generation(2)
        wait_until(lambda: fetch_generations(server) == build_generations(2) and count_warnings(server) >= len(KINDS))
        assert fetch_states(server) == {"ok"}
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
        wait_until(lambda: count_warnings(server) == 0)
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(2)


def test_server_starts_when_log_is_on_full_disk(mixed_site):
    command = *GLUEMAN, "serve", "--listen", "127.0.0.1:0"
    with (
        Path("/dev/full").open("w") as log,
        subprocess.Popen(command, cwd=mixed_site.site.directory, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(lambda: mixed_site.site.run("status", status=None).returncode == 0)
            assert process.poll() is None
        finally:
            process.terminate()


def test_render_uses_stored_output_in_read_only_state_directory(mixed_site):
    mixed_site.load()
    for path in mixed_site.state_dir, *mixed_site.state_dir.rglob("*"):
        path.chmod(0o500)
    mixed_site.set_generation(2)
    result = mixed_site.render(status=0, prefix=get_unprivileged_prefix())
    assert parse_generations(result.stdout) == build_generations(2)
    assert "Permission denied" in result.stderr
    mixed_site.break_sources()
    result = mixed_site.render(status=1, prefix=get_unprivileged_prefix())
    assert parse_generations(result.stdout) == build_generations(1)
    assert "state-unusable" in result.stderr


@parametrize_damage
def test_load_reports_damaged_output_and_does_not_serve_it(mixed_site, damage):
    mixed_site.load()
    damage_files(mixed_site.state_dir, "*.state", damage)
    mixed_site.break_sources()
    generations, finding_codes = mixed_site.load()
    assert generations == {}
    assert "state-unusable" in finding_codes


@parametrize_damage
def test_load_repairs_damaged_output_even_if_output_is_unchanged(mixed_site, damage):
    mixed_site.load()
    damage_files(mixed_site.state_dir, "*.state", damage)
    assert mixed_site.load().generations == build_generations(1)
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(1)


@parametrize_damage
def test_load_keeps_output_when_latest_file_is_damaged(mixed_site, damage):
    mixed_site.load()
    mixed_site.break_sources()
    mixed_site.load()
    damage_files(mixed_site.state_dir, "*.latest", damage)
    assert mixed_site.load().generations == build_generations(1)


def test_server_recreates_deleted_state_directory(mixed_site):
    state_dir = mixed_site.state_dir
    with mixed_site.site.serve() as server:
        wait_until(lambda: fetch_generations(server) == build_generations(1))
        state_dir.rename(state_dir.with_name("deleted"))
        mixed_site.set_generation(2)
        wait_until(lambda: fetch_generations(server) == build_generations(2) and (state_dir / "server.json").exists())
        mixed_site.site.run("status", status=0)
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(2)


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"fingerprint": "z"}', "\0\0"])
def test_server_info_file_is_ignored_when_damaged_and_is_written_again(mixed_site, content):
    config = load_config(str(mixed_site.site.config))
    server_info_file = ServerInfoFile(config, "http://127.0.0.1", "token", None)
    server_info_file.write()
    assert read_server_info(config) is not None
    (mixed_site.state_dir / "server.json").write_text(content)
    assert read_server_info(config) is None
    server_info_file.renew()
    url, _ = read_server_info(config)
    assert url == "http://127.0.0.1"
    server_info_file.remove()


def test_publish_writes_nothing_when_ownership_cannot_be_stored(site, slapd):
    site.write("password", PASSWORD)
    site.write("data.ini", SITE)
    options = "--bind-dn", "o=glue", "--password-file", "password", "--state-dir", "state"
    result = run_glueman("publish", slapd.url, "data.ini", *options, cwd=site.directory, status=2, **FULL_DISK_OPTIONS)
    assert "cannot use the ownership file" in result.stderr
    assert slapd.read_entries() == {}
    site.run("publish", slapd.url, "data.ini", *options)
    assert slapd.read_entries() != {}


@pytest.mark.parametrize("damage_name", ["zeros", "truncated"])
def test_publish_stops_with_hint_when_ownership_store_is_damaged(slapd, tmp_path, damage_name):
    publish = PublisherHarness(slapd.url, tmp_path)
    publish(make_snapshot(SITE))
    initial_dump = slapd.dump()
    (store_path,) = tmp_path.glob("state/publish/*")
    damage_files(store_path.parent, "*", DAMAGE_FUNCTIONS[damage_name])
    with pytest.raises(TargetError, match="the file is damaged; delete it, and publish once with --adopt"):
        publish(make_snapshot(SERVICE))
    assert slapd.dump() == initial_dump
    shutil.rmtree(store_path.parent)
    publish(make_snapshot(SITE), adopt=True)
    assert publish(make_snapshot(SERVICE)).counts == {"deleted": 2}


@pytest.mark.parametrize(
    ("target", "statement"),
    [("ldap", "PRAGMA user_version = 2"), ("sql", "UPDATE glueman_published SET version = 2")],
    ids=["ldap", "sql"],
)
def test_publish_rejects_ownership_store_of_later_version(slapd, tmp_path, target, statement):
    url = slapd.url if target == "ldap" else f"sqlite:///{tmp_path}/glue.sqlite"
    publish = PublisherHarness(url, tmp_path)
    publish(make_snapshot(SITE))
    (store_path,) = tmp_path.rglob("*.sqlite")
    with closing(sqlite3.connect(store_path, isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(TargetError, match="format version 2"):
        publish(make_snapshot(SERVICE))
