import compileall
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from glueman.formats.base import DIALECTS
from tests.support import databases
from tests.support.sites import Site
from tests.support.system import ROOT

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SLOW_PATH_PREFIXES = (
    "tests/console/",
    "tests/remote/test_shared_state.py",
    "tests/test_installs.py",
    "tests/test_benchmarks.py",
    "tests/batch/live/",
    "tests/publish/",
    "tests/serve/",
    "tests/bdii/",
    "tests/modules/",
    "tests/test_init_egi.py",
    "tests/test_manual.py",
    "tests/test_limits.py",
    "tests/test_terminal.py",
    "tests/remote/",
    "tests/faults/",
)
"""These tests start first and in this order, so that the test processes finish together."""
_PACKAGES_WITH_SHARED_SERVERS = ("tests/bdii/", "tests/cim/", "tests/console/", "tests/publish/", "tests/serve/")
"""Each runs in one process, which starts its servers once. The other tests are distributed by file."""

_OFFSET_CLOCK = """
import pathlib
import time

def add_offset(read_clock):
    return lambda *args: read_clock(*args) + int(pathlib.Path({offset_path!r}).read_text())

time.time = add_offset(time.time)
time.clock_gettime = add_offset(time.clock_gettime)
"""


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.addoption("--live", action="store_true", help="also run the tests that have the marker live")


def is_xdist_worker(config):
    return hasattr(config, "workerinput")


def pytest_configure(config):
    # Under PYTHONDONTWRITEBYTECODE, each of the processes that the tests start would compile GLUEMan again.
    if not is_xdist_worker(config):
        for package in "glueman", "providers", "benchmarks":
            compileall.compile_dir(ROOT / package, quiet=1)


def pytest_collection_modifyitems(config, items):
    def get_rank(item):
        matching_ranks = (rank for rank, prefix in enumerate(_SLOW_PATH_PREFIXES) if item.nodeid.startswith(prefix))
        return next(matching_ranks, len(_SLOW_PATH_PREFIXES))

    if not config.getoption("--live"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("live")])
        items[:] = [item for item in items if not item.get_closest_marker("live")]
    items.sort(key=get_rank)
    for item in items:
        path = item.nodeid.partition("::")[0]
        group = next(filter(path.startswith, _PACKAGES_WITH_SHARED_SERVERS), path)
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_sessionfinish(session):
    if is_xdist_worker(session.config) or not session.config.getoption("--no-skips"):
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter.stats.get("skipped"):
        reporter.write_line("\n--no-skips: a test was skipped", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def at_startup(tmp_path_factory, monkeypatch):
    """Return a function that takes Python code, which every Python process that the test starts runs first."""
    directory = tmp_path_factory.mktemp("startup")
    monkeypatch.setenv("PYTHONPATH", str(directory))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return (directory / "sitecustomize.py").write_text


@pytest.fixture
def skip_ahead(tmp_path_factory, at_startup):
    """Return a function that sets the clock of the test's servers ahead by some seconds.

    A short max_stale could expire before the test has seen the stale data.
    """
    clock_site = Site(tmp_path_factory.mktemp("clock"))
    offset_path = clock_site.write("offset", "0")
    at_startup(_OFFSET_CLOCK.format(offset_path=str(offset_path)))
    return lambda seconds: clock_site.write("offset", str(seconds))


@pytest.fixture(scope="session")
def _start_database_server():
    """Return a function that starts the server of a dialect once. pytest would restart a parametrized fixture."""
    with ExitStack() as stack:
        yield cache(lambda dialect: stack.enter_context(databases.run_database_server(dialect)))


@pytest.fixture(params=DIALECTS)
def new_database(request, _start_database_server):
    return _start_database_server(request.param)


@pytest.fixture
def database(new_database):
    return new_database()
