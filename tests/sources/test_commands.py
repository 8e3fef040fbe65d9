"""The `command` kind of source: caching, every kind of failure, and the termination of processes."""

import os
import signal
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

import glueman
from glueman.sources.store.file import FileStore
from tests.support.data import ENDPOINT, SERVICE, SHARE, get_codes, get_entity
from tests.support.system import GLUEMAN, require_program, run_command, signal_worker_thread, wait_until

COUNTERS = "[ComputingShare]\nID = urn:ce/share\nFreeSlots = 7\n"
PRINT_COUNTERS = f"printf '{COUNTERS}'\n"
PRINT_NEW_COUNTERS = PRINT_COUNTERS.replace("7", "8")


class PublishedValues(NamedTuple):
    """The share's FreeSlots, which only the program prints, and the HealthState of the endpoint of its service."""

    free_slots: int | None
    health_state: str


FRESH_VALUES = PublishedValues(7, "ok")
STALE_VALUES = PublishedValues(7, "unknown")
STATIC_VALUES = PublishedValues(None, "ok")


def configure_site(site, script, settings=""):
    """Configure a static service, and the provider `live` with `settings`, which runs the shell code `script`."""
    site.write("static.ini", SERVICE + ENDPOINT + SHARE)
    site.write_script("live.sh", f"echo run >> runs\n{script}")
    site.configure(f"[providers.static]\nfile = 'static.ini'\n[providers.live]\ncommand = ['./live.sh']\n{settings}")


def load_snapshot(site):
    return glueman.load(config=site.config)


def count_runs(site):
    return (site.directory / "runs").read_text().count("run")


def get_values(snapshot):
    share = get_entity(snapshot, "Share", "urn:ce/share")
    endpoint = get_entity(snapshot, "Endpoint", "urn:ce/endpoint")
    return PublishedValues(share["FreeSlots"], endpoint["HealthState"])


def get_problem_codes(snapshot):
    return get_codes(snapshot, "error", "warning")


def count_running_processes(site):
    """Return how many of the processes that a script listed in the file `pids` are running. Zombies do not count."""
    pids = (site.directory / "pids").read_text().split()
    assert pids
    result = run_command(require_program("ps"), "-o", "stat=", "-p", ",".join(pids), status=None)
    return sum(not state.startswith("Z") for state in result.stdout.split())


def wait_for_processes_to_end(site):
    wait_until(lambda: count_running_processes(site) == 0, 5)


def test_cache_is_shared_between_commands_within_ttl(site):
    configure_site(site, PRINT_COUNTERS)
    assert "FreeSlots = 7" in site.run("render", "-f", "ini").stdout
    assert get_values(load_snapshot(site)) == FRESH_VALUES
    assert count_runs(site) == 1
    site.run("check")
    assert count_runs(site) == 2


def test_cache_expires_after_ttl(site):
    configure_site(site, PRINT_COUNTERS, "ttl = 0.2")
    wait_until(lambda: load_snapshot(site) and count_runs(site) == 2)


def test_cache_is_not_used_after_output_settings_change(site):
    configure_site(site, PRINT_COUNTERS)
    load_snapshot(site)
    configure_site(site, "exit 1", "env = { A = 'b' }")
    assert get_values(load_snapshot(site)) == STATIC_VALUES


def test_timeout_change_runs_program_again_and_keeps_last_successful_output(site):
    configure_site(site, PRINT_COUNTERS)
    load_snapshot(site)
    configure_site(site, "exit 1", "timeout = 20")
    assert get_values(load_snapshot(site)) == STALE_VALUES


@pytest.mark.parametrize(
    ("exit_status", "expected_values", "expected_codes"),
    [(0, FRESH_VALUES, []), (1, STATIC_VALUES, ["source-failed"])],
    ids=["success", "failure"],
)
def test_concurrent_loads_share_one_run(site, monkeypatch, exit_status, expected_values, expected_codes):
    thread_count = 6
    real_lock_source = FileStore.lock_source
    barrier = threading.Barrier(thread_count, timeout=30)

    def lock_after_all_threads_arrive(*arguments):
        barrier.wait()
        return real_lock_source(*arguments)

    monkeypatch.setattr(FileStore, "lock_source", lock_after_all_threads_arrive)
    configure_site(site, f"sleep 0.2\n{PRINT_COUNTERS}exit {exit_status}", "ttl = 0")
    with ThreadPoolExecutor(thread_count) as pool:
        for snapshot in pool.map(load_snapshot, [site] * thread_count):
            assert get_values(snapshot) == expected_values
            assert get_codes(snapshot) == expected_codes
    assert count_runs(site) == 1


def test_programs_run_in_parallel_up_to_max_parallel(site):
    # Each program waits until three have started, so they finish only if three run at once.
    site.write_script(
        "barrier.sh",
        """
        touch started.$1 running.$1
        until [ $(ls started.* | wc -l) -ge 3 ]; do sleep 0.02; done
        sleep 0.1; ls running.* | wc -l >> counts; rm running.$1
        printf '[Location]\nID = %s\n' $1
        """,
    )
    tables = [f"[providers.p{number}]\ncommand = ['./barrier.sh', '{number}']\n" for number in range(7)]
    site.configure("max_parallel = 3\n" + "".join(tables))
    assert len(load_snapshot(site)) == 7
    assert max(map(int, (site.directory / "counts").read_text().split())) == 3


FAILING_SCRIPTS = {
    "hangs": ("sleep 300", "source-timeout", "timed out after 0.5 s"),
    "ignores SIGTERM": ("trap '' TERM; sleep 300 & echo $! >> pids; wait", "source-timeout", "timed out"),
    "descendant holds the pipe": ("sleep 300 & echo $! >> pids; sleep 300", "source-timeout", "timed out"),
    "descendant leaves the group": ("setsid sleep 300 & echo $! >> pids; sleep 300", "source-timeout", "timed out"),
    "descendant leaves the group and clears its environment": (
        "env -i setsid sleep 300 & echo $! >> pids; sleep 300",
        "source-timeout",
        "timed out",
    ),
    "leaves an incomplete line": (f"(printf '{COUNTERS[:-1]}'; sleep 300) &", "source-timeout", "timed out"),
    "prints only an LDAP root": (
        "printf 'dn: o=glue\nobjectClass: organization\no: glue'",
        "source-empty",
        "had entities before",
    ),
    "closes its output and hangs": ("exec >&- 2>&-; sleep 300", "source-timeout", "timed out"),
    "crashes": ("kill -SEGV $$", "source-failed", "killed by signal 11"),
    "exits after partial output": (
        f"printf '{COUNTERS[:-2]}1'; echo no daemon >&2; exit 3",
        "source-failed",
        'status 3; stderr ends with "no daemon"',
    ),
    "prints nothing": ("true", "source-empty", "allow_empty"),
    "prints an error message": ("echo 'Error: cannot connect'", "unreadable", "Error: cannot connect"),
    "prints binary": ("head -c 5000 /bin/sh", "unreadable", "not UTF-8"),
    "floods stdout": ("yes", "source-too-large", "limit of 1 MB"),
    "floods stderr": ("yes >&2", "source-timeout", "timed out"),
}


@pytest.mark.parametrize(("script", "expected_code", "expected_text"), FAILING_SCRIPTS.values(), ids=FAILING_SCRIPTS)
def test_failed_run_is_reported_and_last_successful_output_is_served(
    site, monkeypatch, script, expected_code, expected_text
):
    real_popen = subprocess.Popen

    def start_and_wait_for_pids(*arguments, **options):
        """Make the short timeout count from when the script is running, however slowly it starts."""
        process = real_popen(*arguments, **options)
        wait_until((site.directory / "pids").exists)
        return process

    if "setsid" in script:
        require_program("setsid")
    settings = "ttl = 0\nmax_bytes = 1048576\n"
    configure_site(site, PRINT_COUNTERS, f"{settings}timeout = 30")
    load_snapshot(site)

    timeout_seconds = 0.5 if expected_code == "source-timeout" else 30
    configure_site(site, f"echo $$ > p; mv p pids\n{script}", f"{settings}timeout = {timeout_seconds}")
    monkeypatch.setattr(subprocess, "Popen", start_and_wait_for_pids)
    snapshot = load_snapshot(site)
    failure_finding, stale_finding = glueman.validate(snapshot)
    assert failure_finding.source == "live"
    assert failure_finding.code == expected_code
    assert expected_text in failure_finding.message
    assert stale_finding.code == "source-stale"
    assert get_values(snapshot) == STALE_VALUES
    wait_for_processes_to_end(site)

    configure_site(site, PRINT_NEW_COUNTERS, f"{settings}timeout = 30")
    assert get_values(load_snapshot(site)) == PublishedValues(8, "ok")


def test_output_of_other_settings_is_neither_served_nor_replaced(site):
    steps = [
        ("old", PRINT_COUNTERS, 7, []),
        ("new", "exit 1", None, ["settings-changed", "source-failed"]),
        ("new", "exit 1", None, ["settings-changed", "source-failed"]),
        ("newer", "exit 1", None, ["settings-changed", "source-failed"]),
        ("old", "exit 1", 7, ["source-failed", "source-stale"]),
        ("new", PRINT_NEW_COUNTERS, 8, []),
        ("old", "exit 1", 7, ["source-failed", "source-stale"]),
    ]
    for mode, script, expected_free_slots, expected_codes in steps:
        configure_site(site, script, f"ttl = 0\nenv = {{ MODE = '{mode}' }}")
        snapshot = load_snapshot(site)
        assert get_values(snapshot).free_slots == expected_free_slots
        assert sorted(get_problem_codes(snapshot)) == expected_codes


def test_stderr_warning_causes_finding_that_omits_its_text(site):
    configure_site(site, f"echo 'warning: skipped a job of alice' >&2\n{PRINT_COUNTERS}")
    snapshot = load_snapshot(site)
    assert get_values(snapshot) == FRESH_VALUES
    assert get_problem_codes(snapshot) == ["provider-warning"]
    assert "alice" not in site.run("validate").stdout
    assert "skipped a job of alice" in site.run("check").stdout


def test_run_succeeds_although_descendant_holds_pipe(site):
    configure_site(site, f"sleep 300 & echo $! > pids\n{PRINT_COUNTERS}")
    snapshot = load_snapshot(site)
    assert get_values(snapshot) == FRESH_VALUES
    assert get_problem_codes(snapshot) == ["stray-process"]
    wait_for_processes_to_end(site)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.parametrize("arguments", [["render"], ["serve", "--listen", "127.0.0.1:0"]], ids=["render", "serve"])
@pytest.mark.parametrize("send_signal", [subprocess.Popen.send_signal, signal_worker_thread])
def test_signal_to_glueman_terminates_its_programs(site, arguments, signal_number, send_signal):
    configure_site(site, "sleep 300 & echo $$ $! > p; mv p pids; wait")
    is_reload_signal = arguments[0] == "serve" and signal_number == signal.SIGHUP
    with subprocess.Popen(
        [*GLUEMAN, *arguments],
        cwd=site.directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # Under nohup, or in the background of a script, the process would inherit SIG_IGN.
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    ) as process:
        wait_until((site.directory / "pids").exists)
        send_signal(process, signal.SIGTERM if is_reload_signal else signal_number)
        _, stderr = process.communicate(timeout=20)
        assert b"Traceback" not in stderr
    wait_for_processes_to_end(site)


def test_stale_output_is_withdrawn_after_max_stale_and_health_stays_unknown(site):
    site.write("static.ini", SERVICE + ENDPOINT + ENDPOINT.replace("urn:ce", "urn:other"))
    policy = "[MappingPolicy]\nID = p\nScheme = basic\nRule = ALL\nShareID = urn:ce/share"
    site.write_script("live.sh", f"test ! -e broken && printf '{SHARE}{policy}'")
    settings = "[providers.static]\nfile = 'static.ini'\n[providers.live]\ncommand = ['./live.sh']\nttl = 0\n"
    site.configure(settings)
    load_snapshot(site)
    site.write("broken", "")
    assert len(load_snapshot(site)) == 6
    site.configure(f"{settings}max_stale = 0.5")
    wait_until(lambda: len(load_snapshot(site)) == 4)
    endpoints = glueman.query(load_snapshot(site), "Endpoint")
    assert [endpoint["HealthState"] for endpoint in endpoints] == ["unknown", "ok"]


def test_withdrawn_file_keeps_its_overrides_and_withdrawn_program_does_not(site):
    section = "[ComputingShare]\nID = urn:ce/share\n"
    site.write("static.ini", f"{SERVICE}{SHARE}FreeSlots = 0\n")
    site.write_script("live.sh", f"test ! -e broken && printf '{section}FreeSlots = 9'")
    site.write("drain.ini", f"{section}ServingState = draining\n")
    site.configure("""
        providers.static.file = 'static.ini'
        providers.live = { command = ['./live.sh'], ttl = 0, max_stale = 0.1 }
        providers.drain = { file = 'drain.ini', max_stale = 0.1 }
    """)
    assert glueman.query(load_snapshot(site), "Share", "FreeSlots=9", "ServingState=draining")
    site.write("broken", "")
    site.write("drain.ini", "")
    wait_until(lambda: sum(data.is_withdrawn for data in load_snapshot(site).sources) == 2)
    assert glueman.query(load_snapshot(site), "Share", "FreeSlots=0", "ServingState=draining")


def test_allow_empty_accepts_empty_output_after_entities(site):
    configure_site(site, PRINT_COUNTERS, "ttl = 0\nallow_empty = true")
    load_snapshot(site)
    site.write_script("live.sh", "true")
    assert get_values(load_snapshot(site)) == STATIC_VALUES
    assert glueman.validate(load_snapshot(site)) == []


def test_empty_first_output_causes_warning(site):
    configure_site(site, "true")
    assert get_problem_codes(load_snapshot(site)) == ["no-entities"]


@pytest.mark.parametrize(
    ("program", "mode", "content", "expected_hint"),
    [
        ("./p", 0o644, "#!/bin/sh\n", "make it executable"),
        ("./p", 0o755, "echo\n", "#! line"),
        ("./p", 0o755, "#!/bin/sh\r\n", "Windows line end"),
        ("p", 0o755, "#!/bin/sh\n", "write ./p"),
    ],
)
def test_start_failure_includes_hint(site, program, mode, content, expected_hint):
    site.write("p", content).chmod(mode)
    site.configure(f"[providers.p]\ncommand = ['{program}']")
    assert expected_hint in site.run("render", status=1).stderr


def test_program_runs_without_shell_or_unlisted_variables(site, monkeypatch):
    monkeypatch.setenv("SECRET_TOKEN", "secret")
    monkeypatch.setenv("LISTED", "passed")
    site.write_script("p.sh", 'printf "[Location]\nID = a\nName = $1 $SECRET_TOKEN $LISTED $SET\nPlace = $PWD"')
    site.configure("[providers.p]\ncommand = ['./p.sh', '$(id);*']\nenv = { SET = 'set' }\npass_env = ['LISTED']")
    (location,) = load_snapshot(site)
    assert location["Name"] == "$(id);*  passed set"
    assert Path(location["Place"]) == site.directory.resolve()


def test_state_dir_is_accessible_only_to_owner(site):
    configure_site(site, PRINT_COUNTERS)
    load_snapshot(site)
    state_dir = site.directory / "state"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (state_dir, *state_dir.rglob("*"))} == {0o700, 0o600}


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-3], lambda content: content.replace(b"attempted", b"attempter")],
    ids=["empty", "truncated", "changed key"],
)
def test_damaged_state_file_is_not_served(site, damage):
    configure_site(site, PRINT_COUNTERS)
    load_snapshot(site)
    (path,) = (site.directory / "state/sources/live").rglob("*.state")
    path.write_bytes(damage(path.read_bytes()))
    site.write_script("live.sh", "exit 1")
    snapshot = load_snapshot(site)
    assert get_values(snapshot) == STATIC_VALUES
    assert get_problem_codes(snapshot) == ["source-failed", "state-unusable"]
    site.write_script("live.sh", PRINT_COUNTERS)
    assert get_values(load_snapshot(site)) == FRESH_VALUES


def test_sources_run_when_state_dir_cannot_be_created(site):
    configure_site(site, PRINT_COUNTERS)
    site.write("state", "not a directory")
    snapshot = load_snapshot(site)
    assert get_values(snapshot) == FRESH_VALUES
    assert set(get_problem_codes(snapshot)) == {"state-unusable"}


def test_builtin_provider_is_not_shadowed_by_working_directory(site):
    site.write("glueman/__init__.py", "raise SystemExit('shadowed')")
    site.configure("[providers.host]\nbuiltin = 'host'")
    (environment,) = glueman.query(load_snapshot(site), "ExecutionEnvironment")
    assert environment["LogicalCPUs"] == os.cpu_count()


def test_timeout_excludes_time_while_glueman_is_suspended(site):
    # This write exceeds the pipe's buffer, so it completes only once GLUEMan is reading, and therefore timing the run.
    suspend_glueman = "head -c 2000000 /dev/zero >&2; kill -STOP $PPID; echo $$ > p; mv p pids"
    configure_site(site, f"{suspend_glueman}\n{PRINT_COUNTERS}", "timeout = 1")
    with subprocess.Popen([*GLUEMAN, "render", "-f", "ini"], cwd=site.directory, stdout=subprocess.PIPE) as process:
        try:
            wait_until(lambda: (site.directory / "pids").exists() and count_running_processes(site) == 0)
            time.sleep(1.5)
        finally:
            process.send_signal(signal.SIGCONT)
        assert b"FreeSlots = 7" in process.stdout.read()
        assert process.wait() == 0


def test_stale_output_keeps_its_findings(site):
    configure_site(site, f"test ! -e broken && printf '{COUNTERS}UsedSlots = many'", "ttl = 0")
    load_snapshot(site)
    site.write("broken", "")
    assert get_codes(load_snapshot(site)) == ["source-failed", "bad-value"]


def test_file_with_name_of_provider_is_separate_source_and_merges_at_last_position(site):
    site.write("live", SHARE + "Name = file")
    site.write_script("p.sh", f"printf '{COUNTERS}Name = program'")
    site.configure("[providers.a]\nfile = 'l*'\n[providers.live]\ncommand = ['./p.sh']\n[providers.b]\nfile = 'live'")
    (share,) = load_snapshot(site)
    assert share["Name"] == "file"
    assert share["FreeSlots"] == 7


def test_shared_state_dir_does_not_mix_output_of_two_sites(site):
    for name in "a", "b":
        site.write(f"{name}/out", f"[Location]\nID = {name}")
        config = site.write(f"{name}/glueman.toml", "state_dir = '../state'\nproviders.p.command = ['cat', 'out']")
        assert [location.id for location in glueman.load(config=config)] == [name]
