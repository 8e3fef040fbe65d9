"""Processes that are killed with SIGKILL, and several commands that run concurrently."""

import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from glueman.runtime.atomic import open_atomic, remove_abandoned_temp_files
from tests.faults.support import KINDS, build_generations, fetch_generations, parse_generations
from tests.publish.support import parse_entries
from tests.support.slapd import PASSWORD
from tests.support.system import wait_until
from tests.support.web import build_site_ini

KILL_HOOK = """
import itertools, os, signal, sys
event_counter = itertools.count(1)
def kill_at_event(event, arguments):
    if ({condition}) and next(event_counter) == {event_number}:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_at_event)
"""
"""Start-up code that kills its own process at the `event_number`th audit event that meets `condition`."""
AUDIT_SENDALL = """
import socket
real_sendall = socket.socket.sendall
def sendall_and_audit(*arguments):
    real_sendall(*arguments)
    sys.audit("sendall")
socket.socket.sendall = sendall_and_audit
"""
IS_WRITE_EVENT = "event in ('os.rename', 'os.remove', 'fcntl.flock')"


@pytest.mark.parametrize("event_number", random.Random(1).sample(range(1, 24), 5))
def test_render_killed_between_writes_leaves_old_or_new_output(mixed_site, at_startup, event_number):
    mixed_site.load()
    mixed_site.set_generation(2)
    at_startup(KILL_HOOK.format(condition=IS_WRITE_EVENT, event_number=event_number))
    mixed_site.render(status=-signal.SIGKILL)
    mixed_site.break_sources()
    generations, finding_codes = mixed_site.load()
    assert set(generations) == set(KINDS)
    assert set(generations.values()) <= {1, 2}
    assert "state-unusable" not in finding_codes
    assert mixed_site.list_temp_files() == []


def test_server_killed_at_random_time_leaves_recent_output(mixed_site):
    rng = random.Random(2)
    generation = 1
    mixed_site.load()
    for _ in range(3):
        with mixed_site.site.serve() as server:
            generation += 1
            served_generation = generation
            mixed_site.set_generation(generation)
            wait_until(lambda: fetch_generations(server) == build_generations(served_generation))  # noqa: B023
            kill_time = time.monotonic() + rng.uniform(0, 0.6)
            while time.monotonic() < kill_time:
                generation += 1
                mixed_site.set_generation(generation)
                time.sleep(0.02)
            server.process.kill()
        mixed_site.break_sources()
        stored_generations, finding_codes = mixed_site.load()
        assert set(stored_generations) == set(KINDS)
        assert min(stored_generations.values()) >= served_generation
        assert max(stored_generations.values()) <= generation
        assert "state-unusable" not in finding_codes
        assert mixed_site.list_temp_files() == []


def test_render_killed_before_rename_keeps_output_file_and_next_run_removes_temp_file(mixed_site, at_startup):
    output_path = mixed_site.site.directory / "out.json"
    mixed_site.render("-o", output_path, status=0)
    mixed_site.set_generation(2)
    at_startup(KILL_HOOK.format(condition="event == 'os.rename' and 'out.json' in str(arguments)", event_number=1))
    mixed_site.render("-o", output_path, status=-signal.SIGKILL)
    assert parse_generations(output_path.read_text()) == build_generations(1)
    assert len(mixed_site.list_temp_files()) == 1
    at_startup("")
    mixed_site.render("-o", output_path, status=0)
    assert parse_generations(output_path.read_text()) == build_generations(2)
    assert mixed_site.list_temp_files() == []


def test_remove_abandoned_temp_files_keeps_locked_and_unrelated_files(tmp_path):
    (tmp_path / ".notes.tmp").touch()
    with open_atomic(tmp_path / "file") as stream:
        stream.write(b"complete")
        (tmp_path / ".abandoned.0123456789ab.tmp").touch()
        remove_abandoned_temp_files(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "complete", ".notes.tmp": ""}


def test_status_detects_killed_server(mixed_site):
    with mixed_site.site.serve() as server:
        server.process.kill()
    assert (mixed_site.state_dir / "server.json").exists()
    assert "no server is running" in mixed_site.site.run("status", status=2).stderr


def test_status_finds_first_server_after_second_with_same_state_dir_ends(site):
    def read_server_json():
        # The file is absent for a moment after the second server has ended.
        return "".join(path.read_text() for path in site.directory.glob("state/*.json"))

    site.write("a.ini", build_site_ini("A"))
    site.configure("providers.a.file = 'a.ini'")
    with site.serve() as first_server:
        for signal_number in signal.SIGTERM, signal.SIGKILL:
            with site.serve() as second_server:
                second_server.process.send_signal(signal_number)
            wait_until(lambda: f'"{first_server.url}"' in read_server_json())
            site.run("status", status=0)


def test_render_writes_complete_document_beside_other_commands_and_server(mixed_site):
    output_path = mixed_site.site.directory / "out.json"

    def render_and_check():
        result = mixed_site.render("-o", output_path, status=0)
        assert set(parse_generations(output_path.read_text())) == set(KINDS)
        assert "state-unusable" not in result.stderr

    generation = 1
    with mixed_site.site.serve() as server, ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(render_and_check) for _ in range(4)]
        while not all(future.done() for future in futures):
            generation += 1
            mixed_site.set_generation(generation)
            time.sleep(0.02)
        for future in futures:
            future.result()
        wait_until(lambda: fetch_generations(server) == build_generations(generation))
    mixed_site.load()
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(generation)


@pytest.fixture
def run_publish(site, slapd):
    site.write("password", PASSWORD)
    site.write("data.ini", "".join(build_site_ini(f"S{number}") for number in range(20)))
    site.configure("providers.data.file = 'data.ini'")
    return partial(site.run, "publish", slapd.url, "--bind-dn", "o=glue", "--password-file", "password")


def render_dns(site):
    return set(parse_entries(site.run("render", "-f", "ldif").stdout))


@pytest.mark.parametrize("event_number", random.Random(3).sample(range(5, 100), 2))
def test_publish_still_owns_entries_written_before_it_was_killed(site, slapd, run_publish, at_startup, event_number):
    at_startup(KILL_HOOK.format(condition="event == 'sendall'", event_number=event_number) + AUDIT_SENDALL)
    run_publish(status=-signal.SIGKILL)
    assert len(slapd.read_entries()) > 1
    at_startup("")
    site.write("data.ini", build_site_ini("Other"))
    # Without entries of its own to delete, the second run would prove nothing.
    assert set(slapd.read_entries()) - render_dns(site)
    run_publish()
    assert set(slapd.read_entries()) == render_dns(site)


def test_publish_commands_run_one_at_a_time(site, slapd, run_publish):
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(run_publish) for _ in range(3)]
    summaries = [future.result().stderr for future in futures]
    assert sum(" added" in summary and " 0 added" not in summary for summary in summaries) == 1
    assert set(slapd.read_entries()) == render_dns(site)
