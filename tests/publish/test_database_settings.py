"""Publishing and `state_url` do not depend on the defaults of a database server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from glueman.sources.store.connection import Database
from glueman.sources.store.database import DatabaseStore
from glueman.sources.store.record import RunRecord, compute_digest
from tests.publish.support import STORAGE, PublisherHarness
from tests.support.data import SERVICE, make_snapshot
from tests.support.system import wait_until

SETTING_SENSITIVE_VALUES = """
[Benchmark]
ID = urn:first
Name = Łódź 😀 \\ '
Type = a
Value = 0.30000000000000004
CreationTime = 0001-01-01T00:00:00Z

[Benchmark]
ID = urn:last
Type = a
Value = 1
CreationTime = 9999-12-31T23:59:59Z
"""
POSTGRESQL_DEFAULTS = (
    "DateStyle = 'German'",
    "TimeZone = 'Pacific/Kiritimati'",
    "default_transaction_isolation = 'repeatable read'",
    "extra_float_digits = 0",
    "client_encoding = 'LATIN1'",
    "bytea_output = 'escape'",
    "IntervalStyle = 'sql_standard'",
    "standard_conforming_strings = off",
)
POSTGRESQL_ENVIRONMENT = frozendict(
    PGDATESTYLE="SQL, DMY", PGTZ="America/St_Johns", PGOPTIONS="-c default_transaction_isolation=serializable"
)


@pytest.fixture(params=[{}, POSTGRESQL_ENVIRONMENT], ids=["database", "environment"])
def postgresql_database(request, _start_database_server, monkeypatch):
    database = _start_database_server("postgresql")()
    name = sa.make_url(database.url).database
    database.load("".join(f"ALTER DATABASE {name} SET {setting};" for setting in POSTGRESQL_DEFAULTS))
    for variable, value in request.param.items():
        monkeypatch.setenv(variable, value)
    return database


@pytest.fixture
def mysql_database(_start_database_server):
    return _start_database_server("mysql")()


def wait_for_blocked_sessions(database, session_count):
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    wait_until(lambda: database.fetch_rows(query) == [(session_count,)])


def test_sql_target_ignores_postgresql_defaults_and_waits_for_other_publisher(postgresql_database, tmp_path):
    url = postgresql_database.url
    harnesses = [PublisherHarness(url, tmp_path, owner=owner) for owner in ("first", "second")]
    snapshots = [make_snapshot(SERVICE + SETTING_SENSITIVE_VALUES), make_snapshot(STORAGE)]
    with ThreadPoolExecutor() as executor:
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('GLUEMan'))")
            futures = list(map(executor.submit, harnesses, snapshots))
            wait_for_blocked_sessions(postgresql_database, 2)
        assert all(future.result().counts["added"] for future in futures)
    assert not harnesses[0](snapshots[0]).counts


def test_database_store_ignores_postgresql_defaults(postgresql_database, tmp_path):
    output = bytes(range(256))
    # With 15 digits, this time would be rounded down, and so would seem older than the stored one.
    record = RunRecord("Łódź 😀", "settings", "", attempted_at=1700000000.1234512, digest=compute_digest(output))
    with closing(Database(postgresql_database.url, tmp_path)) as database, ThreadPoolExecutor() as executor:
        store = DatabaseStore(database, "grid")
        store.save(record, output)
        assert store.load_output(store.load_record(record.source, "settings")) == output
        assert store.acquire_leases([record._replace(attempted_at=0.0)], 60) == {record.source}

        with sa.create_engine(postgresql_database.url, poolclass=sa.NullPool).begin() as connection:
            connection.exec_driver_sql("UPDATE glueman_sources SET leased_until = now()")
            future = executor.submit(store.save_record, record)
            wait_for_blocked_sessions(postgresql_database, 1)
        assert future.result()


def test_sql_target_ignores_mysql_defaults(mysql_database, tmp_path):
    defaults = {
        "sql_mode": "'ANSI,NO_BACKSLASH_ESCAPES'",
        "sql_safe_updates": 1,
        "sql_select_limit": 1,
        "time_zone": "'+13:00'",
    }
    text = SERVICE + SETTING_SENSITIVE_VALUES
    publish = PublisherHarness(mysql_database.url, tmp_path)
    mysql_database.load("".join(f"SET GLOBAL {name} = {value};" for name, value in defaults.items()))
    try:
        publish(make_snapshot(text))
        changed_snapshot = make_snapshot(text.replace("Type = a", "Type = b\\'"))
        assert publish(changed_snapshot).counts == {"changed": 2}
        assert not publish(changed_snapshot).counts
    finally:
        mysql_database.load("".join(f"SET GLOBAL {name} = DEFAULT;" for name in defaults))
