"""Real SQLite, PostgreSQL and MariaDB, with their own clients, on loopback."""

import atexit
import getpass
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from typing import NamedTuple

import sqlalchemy as sa

from benchmarks.measuring import reserve_port
from tests.support.system import require_program, run_command, wait_until

_DATABASE_NUMBERS = count()
# PostgreSQL refuses to run as root.
_POSTGRES_USER_OPTIONS = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}


class Database(NamedTuple):
    dialect: str
    url: str
    client: tuple

    def load(self, script, status=0):
        return run_command(*self.client, input=script, status=status)

    def fetch_rows(self, query):
        with sa.create_engine(self.url, poolclass=sa.NullPool).connect() as connection:
            return [tuple(row) for row in connection.exec_driver_sql(query)]


@contextmanager
def _run_daemon(command, probe_command, stop_signal, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        wait_until(lambda: run_command(*probe_command, input="SELECT 1;", status=None).returncode == 0, 60)
        yield
    finally:
        process.send_signal(stop_signal)
        process.wait(60)


@contextmanager
def run_sqlite(directory):
    def create_database():
        path = f"{directory}/{next(_DATABASE_NUMBERS)}.db"
        return Database("sqlite", f"sqlite:///{path}", (require_program("sqlite3"), "-bail", path))

    yield create_database


@cache
def _create_postgres_template():
    """Return a new data directory, which lasts until exit. Copying it is much faster than running initdb again."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    if _POSTGRES_USER_OPTIONS:
        shutil.chown(directory, _POSTGRES_USER_OPTIONS["user"])
    options = "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "-N", "--wal-segsize=1"
    run_command(require_program("initdb"), "-D", directory, *options, **_POSTGRES_USER_OPTIONS)
    return directory


class Postgres:
    def __init__(self, directory):
        run_command("cp", "-a", f"{_create_postgres_template()}/.", directory)
        self._data_directory = directory
        self._port = reserve_port()
        address_options = "-h", "127.0.0.1", "-p", self._port, "-U", "test"
        self._client = (require_program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", *address_options)

    def new_database(self):
        name = f"glue{next(_DATABASE_NUMBERS)}"
        run_command(*self._client, "postgres", input=f"CREATE DATABASE {name};")
        return Database("postgresql", f"postgresql+psycopg://test@127.0.0.1:{self._port}/{name}", (*self._client, name))

    def start(self):
        command = [
            require_program("postgres"),
            "-D",
            self._data_directory,
            "-F",
            "-h",
            "127.0.0.1",
            "-p",
            str(self._port),
            "-k",
            "",
        ]
        return _run_daemon(command, (*self._client, "postgres"), signal.SIGINT, **_POSTGRES_USER_OPTIONS)

    @staticmethod
    def signal_all(backend_pids, signal_number):
        for pid in backend_pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)


@contextmanager
def run_postgresql(directory):
    postgres = Postgres(directory)
    with postgres.start():
        yield postgres.new_database


@contextmanager
def run_mysql(directory):
    port = reserve_port()
    common_options = ["--no-defaults", f"--datadir={directory}", f"--user={getpass.getuser()}"]
    # A server that starts deletes the temporary tables in its tmpdir, also those of other servers.
    common_options.append(f"--tmpdir={directory}")
    run_command(
        require_program("mariadb-install-db"),
        *common_options,
        "--auth-root-authentication-method=normal",
        "--skip-test-db",
    )
    client = (require_program("mariadb"), "--no-defaults", "-h", "127.0.0.1", "-P", port, "-u", "root")

    def create_database():
        name = f"glue{next(_DATABASE_NUMBERS)}"
        run_command(*client, input=f"CREATE DATABASE {name};")
        return Database("mysql", f"mysql+pymysql://root@127.0.0.1:{port}/{name}?charset=utf8mb4", (*client, name))

    address_options = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={directory}/socket"]
    no_sync_options = ["--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--debug-no-sync"]
    with _run_daemon(
        [require_program("mariadbd"), *common_options, *address_options, *no_sync_options], client, signal.SIGTERM
    ):
        yield create_database


@contextmanager
def run_database_server(dialect):
    """Yield a function that creates an empty database of `dialect`."""
    run_server = {"sqlite": run_sqlite, "postgresql": run_postgresql, "mysql": run_mysql}[dialect]
    with tempfile.TemporaryDirectory() as directory, run_server(directory) as create_database:
        yield create_database
