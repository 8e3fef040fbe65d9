"""Files on a file system that has stopped responding."""

import fcntl
import os
import signal
import threading
from contextlib import ExitStack, contextmanager

import pytest

import glueman
from tests.faults.support import build_generations, fetch_generations
from tests.support.data import get_codes
from tests.support.system import wait_until


@contextmanager
def block_opening(path):
    """Make other processes hang in `open(path)`, by holding a lease on the file."""
    # The kernel sends SIGIO to the owner of the lease.
    previous_handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with path.open() as stream:
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            yield
    finally:
        signal.signal(signal.SIGIO, previous_handler)


def test_server_starts_with_stored_output_of_hung_files_and_recovers(mixed_site):
    provider_names = "file", "bdii", "sites"
    mixed_site.load()
    mixed_site.configure("ttl = 0\ntimeout = 1")
    mixed_site.set_generation(2)
    with ExitStack() as leases:
        for name in "files/a.ini", "ldif/a.ldif", "list":
            leases.enter_context(block_opening(mixed_site.site.directory / name))
        with mixed_site.site.serve() as server:
            wait_until(lambda: fetch_generations(server) == build_generations(2) | {"file": 1, "bdii-file": 1})
            for name in provider_names:
                status = server.get_source_status(name)
                assert status["state"] == "stale"
                assert status["failure"]["code"] == "source-timeout"
            # Each provider must first see the hung file's signature change, or it would wait for its next retry.
            wait_until(lambda: all(server.get_source_status(name)["failures"] > 1 for name in provider_names))
            leases.close()
            wait_until(lambda: fetch_generations(server) == build_generations(2))
            wait_until(lambda: server.get("/healthz").status == 200)


def test_render_fails_only_hung_file_and_exits(site):
    for name in "a", "b", "c":
        site.write(f"site/{name}.ini", f"[AdminDomain]\nID = {name}")
    site.configure("[providers.static]\nfile = 'site/*.ini'\ntimeout = 1")
    with block_opening(site.directory / "site/b.ini"):
        result = site.run("render", "-f", "ini", status=1)
    assert "ID = a" in result.stdout
    assert "ID = b" not in result.stdout
    assert "ID = c" in result.stdout
    assert "site/b.ini: error[source-timeout]" in result.stderr


@pytest.mark.parametrize("function_name", ["scandir", "stat"])
def test_hung_directory_is_not_treated_as_empty_and_blocks_at_most_two_threads(site, monkeypatch, function_name):
    for number in range(30):
        site.write(f"mount/{number}.ini", f"[AdminDomain]\nID = {number}")
    settings = "[providers.static]\nfile = 'mount/*.ini'\nallow_empty = true\n"
    site.configure(settings)
    glueman.load(config=site.config)
    site.configure(f"{settings}timeout = 0.5")
    real_function = getattr(os, function_name)
    mount_recovered = threading.Event()
    hung_paths = []

    def hang_on_mount(path, **options):
        is_on_mount = f"{site.directory}/mount" in str(path)
        # A `stat` of the pattern itself must return, so that the listing succeeds and the files hang.
        if is_on_mount and (function_name == "scandir" or "*" not in str(path)):
            hung_paths.append(path)
            mount_recovered.wait()
        return real_function(path, **options)

    monkeypatch.setattr(os, function_name, hang_on_mount)
    try:
        snapshot = glueman.load(config=site.config)
    finally:
        mount_recovered.set()
    assert len(snapshot) == 30
    assert set(get_codes(snapshot)) == {"source-timeout"}
    assert 1 <= len(hung_paths) <= 2
