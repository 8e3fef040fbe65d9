"""The tests of SQL targets, on MySQL 9. Elsewhere the dialect `mysql` is MariaDB."""

import getpass
import os
import subprocess
import tempfile
from itertools import count

import pytest

from benchmarks.measuring import reserve_port
from tests.publish.support import PublisherHarness
from tests.publish.test_database_settings import test_sql_target_ignores_mysql_defaults  # noqa: F401
from tests.publish.test_sql import (  # noqa: F401
    publish,
    test_ownership_separates_owners_and_requires_adoption_after_table_is_lost,
    test_sql_target_preserves_rows_of_other_writers,
    test_sql_target_repairs_damage_and_rolls_back_after_refused_row,
    test_sql_target_updates_values_of_every_type,
    test_sql_target_writes_rows_of_rendered_script_and_sends_only_differences,
)
from tests.support.data import SERVICE, make_snapshot
from tests.support.databases import Database
from tests.support.system import require_program, require_system_file, run_command, wait_until

pytestmark = pytest.mark.live
MYSQLD = f"{os.environ.get('GLUEMAN_MYSQL_ROOT', '/var/cache/glueman-mysql')}/bin/mysqld"
NO_SYNC_OPTIONS = (
    "--innodb-flush-method=nosync",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-file-per-table=0",
    "--innodb-doublewrite=0",
    "--skip-log-bin",
)


@pytest.fixture(scope="module")
def mysql_server():
    """Yield a function that creates an empty database."""
    port = reserve_port()
    client = (require_program("mariadb"), "--no-defaults", "-h", "127.0.0.1", "-P", port, "-u", "root")
    database_numbers = count()

    def create_database():
        name = f"glue{next(database_numbers)}"
        run_command(*client, input=f"CREATE DATABASE {name};")
        return Database("mysql", f"mysql+pymysql://root@127.0.0.1:{port}/{name}?charset=utf8mb4", (*client, name))

    with tempfile.TemporaryDirectory() as directory:
        command = [require_system_file(MYSQLD), "--no-defaults", f"--datadir={directory}", *NO_SYNC_OPTIONS]
        command.append(f"--user={getpass.getuser()}")
        run_command(*command, "--initialize-insecure")
        command += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={directory}/socket", "--mysqlx=OFF"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: run_command(*client, input="SELECT 1;", status=None).returncode == 0, 120)
                yield create_database
            finally:
                process.kill()


@pytest.fixture
def new_database(mysql_server):
    return mysql_server


@pytest.fixture
def mysql_database(database):
    return database


def test_sql_target_logs_in_with_default_authentication_plugin(database, tmp_path, monkeypatch):
    assert database.fetch_rows("SELECT LEFT(VERSION(), 2)") == [("9.",)]
    database.load("SET NAMES utf8mb4; CREATE USER writer IDENTIFIED BY 'Łódź #1'; GRANT ALL ON *.* TO writer;")
    monkeypatch.setenv("WRITER", "Łódź #1")
    harness = PublisherHarness(database.url.replace("root@", "writer@"), tmp_path, password_env="WRITER")
    assert harness(make_snapshot(SERVICE)).counts == {"added": 5}
