"""Benchmark publishing to SQLite, PostgreSQL and slapd, by `glueman publish` and under `glueman serve`.

The PostgreSQL and slapd servers do not sync to disk.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ldap3
import sqlalchemy as sa

from benchmarks.context import BenchmarkContext
from benchmarks.measuring import (
    GLUEMAN,
    check_result,
    find_program,
    measure_command,
    reserve_port,
    run_in_background,
    wait_until,
)
from benchmarks.report import print_header, print_note, print_row
from benchmarks.server import Request, Server, run_server


class _Target(NamedTuple):
    """A running database or LDAP server to publish to."""

    settings: dict[str, str]
    sum_free_slots: Callable[[], int]
    """Returns the sum of the published FreeSlots, which serves as a checksum."""

    def render_config(self) -> str:
        """Return the TOML table of a publisher named `target`."""
        return "[publish.target]\n" + "".join(f"{key} = '{value}'\n" for key, value in self.settings.items())

    def is_synchronized_with(self, grid_directory: Path) -> bool:
        return self.sum_free_slots() == _sum_grid_free_slots(grid_directory)


def _sum_grid_free_slots(grid_directory: Path) -> int:
    lines = (*path.read_text().splitlines() for path in grid_directory.iterdir())
    return sum(int(line.split()[-1]) for line in lines if line.startswith("FreeSlots = "))


def _sum_database_free_slots(url: str) -> int:
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        table_name = next(name for name in sa.inspect(connection).get_table_names() if name.lower() == "computingshare")
        table = sa.Table(table_name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
        (free_slots_column,) = (column for column in table.columns if column.name.lower() == "freeslots")
        return int(connection.execute(sa.func.sum(free_slots_column).select()).scalar_one())


def _sum_ldap_free_slots(port: int) -> int:
    attribute = "GLUE2ComputingShareFreeSlots"
    with ldap3.Connection(ldap3.Server("127.0.0.1", port, get_info=ldap3.NONE)) as connection:
        connection.search("o=glue", f"({attribute}=*)", attributes=[attribute])
        return sum(int(entry["raw_attributes"][attribute][0]) for entry in connection.response or ())


def _create_database_target(url: str) -> _Target:
    return _Target({"url": url}, partial(_sum_database_free_slots, url))


@contextmanager
def _run_sqlite(directory: Path) -> Iterator[_Target]:
    yield _create_database_target(f"sqlite:///{directory}/glue.db")


@contextmanager
def _run_postgresql(directory: Path) -> Iterator[_Target]:
    process_options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": "/"}
    # PostgreSQL refuses to run as root.
    if os.geteuid() == 0:
        process_options["user"] = "nobody"
        shutil.chown(directory, "nobody")
    initdb, postgres, pg_isready = (str(find_program(name)) for name in ("initdb", "postgres", "pg_isready"))
    initdb_options = ("-U", "glue", "-A", "trust", "-E", "UTF8", "-N")
    subprocess.run([initdb, "-D", directory, *initdb_options], check=True, **process_options)
    port = reserve_port()
    address_options = ("-h", "127.0.0.1", "-p", str(port))

    def is_ready() -> bool:
        return subprocess.run([pg_isready, "-q", *address_options]).returncode == 0

    # -F disables fsync, and the empty -k disables the Unix socket.
    with subprocess.Popen([postgres, "-D", directory, "-F", "-k", "", *address_options], **process_options) as process:
        try:
            wait_until(is_ready, interval_seconds=0.1, timeout_seconds=60)
            yield _create_database_target(f"postgresql+psycopg://glue@127.0.0.1:{port}/postgres")
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def _run_slapd(directory: Path) -> Iterator[_Target]:
    schema_path = directory / "glue2.schema"
    schema_path.write_bytes(subprocess.check_output([GLUEMAN, "schema", "-f", "ldif"]))
    password = secrets.token_hex()
    password_path = directory / "password"
    password_path.write_text(password)
    config_path = directory / "slapd.conf"
    config_path.write_text(
        f"include /etc/ldap/schema/core.schema\ninclude {schema_path}\n"
        "modulepath /usr/lib/ldap\nmoduleload back_mdb\nsizelimit unlimited\n"
        f"database mdb\nsuffix o=glue\nrootdn o=glue\nrootpw {password}\n"
        f"directory {directory}\nmaxsize 20000000000\ndbnosync\n"
    )
    port = reserve_port()
    url = f"ldap://127.0.0.1:{port}"
    with run_in_background(find_program("slapd"), "-d0", "-f", config_path, "-h", url, port=port):
        settings = {"url": url, "level": "top", "bind_dn": "o=glue", "password_file": str(password_path)}
        yield _Target(settings, partial(_sum_ldap_free_slots, port))


def _report_command(context: BenchmarkContext, target_name: str, target: _Target) -> None:
    """Publish tick 0 and then tick 1 with `glueman publish`."""
    config_path = context.temp_directory / "glueman.toml"
    for scenario, grid_directory in ("first load", context.get_grid()), ("a tick", context.get_grid(tick=1)):
        config_path.write_text(
            f"state_dir = 'state'\n[providers.grid]\nfile = '{grid_directory}/*'\n{target.render_config()}"
        )
        cost = measure_command(GLUEMAN, "publish", "-c", config_path, "target")
        check_result(target.is_synchronized_with(grid_directory), f"{target_name} is not synchronized after {scenario}")
        context.record_cost(f"Publish to {target_name}, {scenario} (s)", cost.wall_seconds)
        context.record_cost(f"Publish to {target_name}, {scenario} (MB)", cost.peak_megabytes)
        print_row(f"{target_name}, the command, {scenario}", *cost)


def _get_publisher_status(server: Server) -> dict[str, Any]:
    (status,) = json.loads(server.send(Request("/status")))["publish"]
    return dict(status)


def _measure_sync_run(server: Server, target: _Target, new_paths: list[Path], source_directory: Path) -> float:
    """Copy `new_paths` into `source_directory`, and return the duration of the resulting sync run in seconds."""
    start_time = time.monotonic()
    temp_path = source_directory / ".next"
    for path in new_paths:
        shutil.copy(path, temp_path)
        temp_path.replace(source_directory / path.name)

    def has_new_sync_run() -> bool:
        elapsed_seconds = time.monotonic() - start_time
        return bool(_get_publisher_status(server)["age"] < elapsed_seconds)

    wait_until(has_new_sync_run, interval_seconds=0.2)
    duration_seconds: float = _get_publisher_status(server)["duration"]
    wait_until(lambda: target.is_synchronized_with(source_directory), interval_seconds=1, timeout_seconds=60)
    return duration_seconds


def _report_server(context: BenchmarkContext, target_name: str, target: _Target) -> None:
    """Change a `target` that holds tick 1 to tick 0 under `glueman serve`. Each time is that of the sync run alone."""

    def print_sync_run(scenario: str, duration_seconds: float) -> None:
        print_row(f"{target_name}, under `serve`, {scenario}", duration_seconds, "", "")

    source_directory = context.temp_directory / "sources"
    shutil.copytree(context.get_grid(tick=1), source_directory, dirs_exist_ok=True)
    settings = f"file = '{source_directory}/*'\n{target.render_config()}interval = 3600"
    with run_server(settings, context.temp_directory / "state") as server:
        server.wait_until_ready()
        wait_until(lambda: _get_publisher_status(server)["state"] == "ok", interval_seconds=0.2)
        print_sync_run("a full comparison", _get_publisher_status(server)["duration"])
        first_path, *other_paths = sorted(context.get_grid().iterdir())
        print_sync_run("one site changes", _measure_sync_run(server, target, [first_path], source_directory))
        if other_paths:
            print_sync_run("the other sites change", _measure_sync_run(server, target, other_paths, source_directory))


def run_suite(context: BenchmarkContext) -> None:
    print_header("Publishing", "Seconds", "Its own CPU seconds", "Peak MB")
    skipped_names = []
    for target_name, run_target, required_program in (
        ("SQLite", _run_sqlite, None),
        ("PostgreSQL", _run_postgresql, "postgres"),
        ("slapd", _run_slapd, "slapd"),
    ):
        if required_program and not find_program(required_program):
            skipped_names.append(target_name)
            continue
        with tempfile.TemporaryDirectory() as directory, run_target(Path(directory)) as target:
            _report_command(context, target_name, target)
            _report_server(context, target_name, target)
    if skipped_names:
        print_note(f"Skipped {' and '.join(skipped_names)}, which this machine lacks.")
