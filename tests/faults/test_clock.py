"""Jumps of the system clock, forwards and backwards. They are simulated within the processes under test."""

import itertools
import time

import pytest

import glueman
from glueman.sources import clock
from tests.faults.support import (
    FULL_DISK_BYTES,
    RunCounts,
    build_generations,
    fetch_generations,
    fetch_provider_statuses,
    fetch_states,
)
from tests.support.system import wait_until
from tests.support.web import build_site_ini

DAY_SECONDS = 86400
parametrize_jump = pytest.mark.parametrize("jump_seconds", [DAY_SECONDS, -DAY_SECONDS], ids=["forwards", "backwards"])


@pytest.fixture
def set_clock(monkeypatch):
    """A function that offsets the clock of this process, and can also simulate a reboot."""
    real_time = time.time

    def set_offset(offset_seconds, reboot=False):
        monkeypatch.setattr(time, "time", lambda: real_time() + offset_seconds)
        if reboot:
            monkeypatch.setattr(clock, "BOOT_ID", f"after {clock.BOOT_ID}")

    return set_offset


@pytest.fixture
def set_subprocess_clock(site, at_startup):
    """A function that offsets the clock of all subprocesses, including those that are running."""
    offset_path = site.write("offset", "0")
    at_startup(
        "import pathlib, time\n"
        "real_time = time.time\n"
        f"time.time = lambda: real_time() + int(pathlib.Path({str(offset_path)!r}).read_text())"
    )
    return lambda offset_seconds: site.write("offset", str(offset_seconds))


def wait_for_more_runs(mixed_site):
    initial_counts = mixed_site.count_runs()
    wait_until(lambda: all(count > initial + 2 for count, initial in zip(mixed_site.count_runs(), initial_counts)))


@parametrize_jump
def test_server_keeps_refreshing_and_serves_stale_data_after_jump(mixed_site, set_subprocess_clock, jump_seconds):
    with mixed_site.site.serve() as server:
        wait_until(lambda: fetch_generations(server) == build_generations(1))
        set_subprocess_clock(jump_seconds)
        mixed_site.set_generation(2)
        wait_until(lambda: fetch_generations(server) == build_generations(2))
        mixed_site.break_sources()
        wait_until(lambda: fetch_states(server) == {"stale"})
        set_subprocess_clock(2 * jump_seconds)
        wait_for_more_runs(mixed_site)
        assert fetch_generations(server) == build_generations(2)
        assert fetch_states(server) == {"stale"}
        for status in fetch_provider_statuses(server):
            # A negative age is reported as 0.
            assert 0 < status["age"] < DAY_SECONDS / 2


def test_server_withdraws_on_time_and_permanently_when_clock_goes_back(mixed_site, set_subprocess_clock):
    mixed_site.configure("ttl = 0\nmax_stale = 1.5")
    with mixed_site.site.serve() as server:
        wait_until(lambda: fetch_generations(server) == build_generations(1))
        mixed_site.break_sources()
        wait_until(lambda: "ok" not in fetch_states(server))
        set_subprocess_clock(-DAY_SECONDS)
        wait_until(lambda: fetch_generations(server) == {} and fetch_states(server) == {"withdrawn"})
        set_subprocess_clock(-2 * DAY_SECONDS)
        wait_for_more_runs(mixed_site)
        assert fetch_generations(server) == {}
        assert fetch_states(server) == {"withdrawn"}


@parametrize_jump
def test_load_withdraws_nothing_when_clock_jumps_between_all_readings(mixed_site, monkeypatch, jump_seconds):
    mixed_site.load()
    mixed_site.break_sources()
    real_get_boot_time = clock.get_boot_time
    reading_counter = itertools.count()
    monkeypatch.setattr(clock, "get_boot_time", lambda: real_get_boot_time() + next(reading_counter) * jump_seconds)
    for _ in range(3):
        generations, finding_codes = mixed_site.load()
        assert generations == build_generations(1)
        assert "source-stale" in finding_codes
    assert next(reading_counter) > 3


@parametrize_jump
def test_ttl_and_max_stale_ignore_jump_between_commands(mixed_site, set_clock, jump_seconds):
    mixed_site.configure("ttl = 1000")
    mixed_site.load()
    set_clock(jump_seconds)
    assert mixed_site.load().generations == build_generations(1)
    assert mixed_site.count_runs() == RunCounts(command=1, url=1)
    mixed_site.configure()
    mixed_site.break_sources()
    mixed_site.load()
    set_clock(2 * jump_seconds)
    generations, finding_codes = mixed_site.load()
    assert generations == build_generations(1)
    assert "source-stale" in finding_codes


@pytest.mark.parametrize("reboot", [False, True])
def test_withdrawal_persists_when_clock_goes_back_between_commands(mixed_site, set_clock, reboot):
    mixed_site.configure("ttl = 0\nmax_stale = 0.5")
    assert mixed_site.load().generations == build_generations(1)
    mixed_site.break_sources()
    wait_until(lambda: mixed_site.load().generations == {})
    # After a reboot, the failure is only known to have lasted until the last stored run.
    mixed_site.load()
    set_clock(-DAY_SECONDS, reboot)
    for _ in range(2):
        assert mixed_site.load().generations == {}


@parametrize_jump
def test_load_runs_all_sources_again_after_reboot_with_jump(mixed_site, set_clock, jump_seconds):
    mixed_site.configure("ttl = 1000")
    mixed_site.load()
    set_clock(jump_seconds, reboot=True)
    mixed_site.set_generation(2)
    assert mixed_site.load().generations == build_generations(2)


def test_max_stale_includes_time_while_machine_was_off(mixed_site, set_clock):
    mixed_site.load()
    mixed_site.break_sources()
    assert mixed_site.load().generations == build_generations(1)
    set_clock(DAY_SECONDS, reboot=True)
    assert mixed_site.load().generations == {}


def test_server_keeps_newer_output_over_stored_output_with_future_timestamp(mixed_site, at_startup):
    at_startup(
        "import time\n"
        "real_time = time.time\n"
        f"time.time = lambda: real_time() + {DAY_SECONDS}\n"
        "from glueman.sources import clock\n"
        "clock.BOOT_ID = 'earlier'"
    )
    mixed_site.render(status=0)
    state_paths = list(mixed_site.state_dir.rglob("*.state"))
    assert state_paths
    for path in state_paths:
        assert b'"boot": "earlier"' in path.read_bytes()
    # On a full disk, the server cannot replace that output.
    at_startup(f"import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, ({FULL_DISK_BYTES}, {FULL_DISK_BYTES}))")
    mixed_site.set_generation(2)
    with mixed_site.site.serve() as server:
        wait_until(lambda: fetch_generations(server) == build_generations(2))
        mixed_site.break_sources()
        wait_until(lambda: fetch_states(server) == {"stale"})
        wait_for_more_runs(mixed_site)
        assert fetch_generations(server) == build_generations(2)


def test_id_ownership_stays_with_first_source_when_clock_goes_back(site, web, set_subprocess_clock):
    site.configure("[providers.grid]\nsites = 'list'\nttl = 0")
    site.write("list", f"Late {web.url}/late\nEarly {web.url}/early\n")
    web.pages |= {"/early": build_site_ini("Early", 1, "ce"), "/late": build_site_ini("Late")}
    site.run("render")
    set_subprocess_clock(-DAY_SECONDS)
    web.pages["/late"] = build_site_ini("Late", 2, "ce")
    assert "[id-clash]" in site.run("render", status=1).stderr
    shares = glueman.query(glueman.load(config=site.config), "Share")
    assert [share["FreeSlots"] for share in shares] == [1]
