"""Several instances that share their remote sources in one PostgreSQL database."""

import logging
import signal
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from glueman.sources.store.connection import Database
from glueman.sources.store.record import StateError
from tests.remote.support import (
    fetch_entities,
    fetch_free_slots,
    fetch_health_state,
    fetch_service_ids,
    parse_entities,
    render_entities,
)
from tests.support.databases import Postgres
from tests.support.system import run_glueman, wait_until
from tests.support.web import HANG, build_site_ini

SITE_NAMES = [f"S{index}" for index in range(12)]


@pytest.fixture
def postgres_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield directory


@pytest.fixture
def postgres(postgres_directory):
    return Postgres(postgres_directory)


@pytest.fixture
def create_instance(create_site, web):
    """Return a factory of aggregators that list `SITE_NAMES`, and have their state in a database."""

    def create_configured_instance(name, database, settings="ttl = 0.5\ntimeout = 20"):
        state_url = database.url.replace("+psycopg", "")
        site = create_site(name, f"state_url = '{state_url}'\n[providers.grid]\nsites = 'list'\n{settings}\n")
        site.write("list", "".join(f"{site_name} {web.url}/{site_name}\n" for site_name in SITE_NAMES))
        return site

    return create_configured_instance


def publish_sites(web, free_slots):
    """Serve all `SITE_NAMES` with `free_slots`, and return their entities."""
    pages = {f"/{name}": build_site_ini(name, free_slots) for name in SITE_NAMES}
    web.pages |= pages
    return parse_entities(*pages.values())


def wait_until_all_publish(servers, expected):
    wait_until(lambda: all(fetch_entities(server) == expected for server in servers))


def fetch_lease_pids(database):
    rows = database.fetch_rows("SELECT leased_to FROM glueman_sources")
    return {int(leased_to.split(":")[1]) for (leased_to,) in rows if leased_to}


def test_instances_divide_sources_and_survive_loss_of_instance_and_database(create_instance, postgres, web):
    with ExitStack() as stack, ExitStack() as postgres_stack:
        postgres_stack.enter_context(postgres.start())
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        # The timeout determines how long the lease of a dead instance lasts.
        sites = [create_instance(name, database, "ttl = 0.5\ntimeout = 2") for name in "abc"]
        servers = [stack.enter_context(site.serve()) for site in sites]
        wait_until_all_publish(servers, expected)
        wait_until(lambda: fetch_lease_pids(database) == {server.process.pid for server in servers})

        # One instance is killed during a fetch, while it has the lease.
        web.pages["/S0"] = HANG
        lease_query = "SELECT leased_to FROM glueman_sources WHERE source = 'grid/S0' AND leased_until > now()"
        request_count = web.count("/S0")
        wait_until(lambda: web.count("/S0") > request_count)
        ((leased_to,),) = wait_until(lambda: database.fetch_rows(lease_query))
        (killed_server,) = [server for server in servers if f":{server.process.pid}:" in leased_to]
        killed_server.process.kill()
        servers.remove(killed_server)
        expected = publish_sites(web, 2)

        def is_updated_without_losing_service():
            assert all(len(fetch_service_ids(server)) == len(SITE_NAMES) for server in servers)
            return all(fetch_entities(server) == expected for server in servers)

        wait_until(is_updated_without_losing_service)
        assert killed_server.process.pid not in fetch_lease_pids(database)

        # The database stops, and another instance starts during the outage.
        postgres_stack.close()
        wait_until_all_publish(servers, publish_sites(web, 3))
        wait_until(lambda: all("unreachable" in server.log for server in servers))
        late_server = stack.enter_context(create_instance("late", database).serve())
        wait_until_all_publish([late_server], publish_sites(web, 3))
        servers.append(late_server)

        postgres_stack.enter_context(postgres.start())
        count_query = "SELECT count(*) FROM glueman_sources WHERE position('FreeSlots = 3' in output) > 0"
        wait_until(lambda: database.fetch_rows(count_query) == [(len(SITE_NAMES),)])
        wait_until_all_publish(servers, publish_sites(web, 4))
        wait_until(lambda: all(not server.get_source_status("grid")["findings"]["warning"] for server in servers))


def test_instances_fetch_each_source_once_and_all_see_refresh(create_instance, postgres, web):
    with postgres.start(), ExitStack() as stack:
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        sites = [create_instance(name, database, "ttl = 3600") for name in "abc"]
        sites[0].write("own.ini", build_site_ini("OWN"))
        sites[0].configure(f"{sites[0].config.read_text()}[providers.own]\nfile = 'own.ini'")
        first_server, *other_servers = [stack.enter_context(site.serve(ready=False)) for site in sites]
        wait_until_all_publish(other_servers, expected)
        wait_until_all_publish([first_server], expected | parse_entities(build_site_ini("OWN")))
        assert render_entities(sites[2]) == expected
        assert len(web.requests) == len(SITE_NAMES)

        publish_sites(web, 2)
        web.pages["/S1"] = None
        sites[0].run("refresh", "grid", status=1)
        wait_until(lambda: all(fetch_free_slots(server, "urn:s0") == 2 for server in other_servers))
        wait_until(lambda: all(fetch_health_state(server, "urn:s1") == "unknown" for server in other_servers))
        assert len(web.requests) == 2 * len(SITE_NAMES)


def test_unresponsive_database_does_not_stop_updates(create_instance, postgres, web):
    with postgres.start():
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        with create_instance("a", database).serve() as server:
            wait_until_all_publish([server], expected)
            query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            backend_pids = [pid for (pid,) in database.fetch_rows(query)]
            try:
                postgres.signal_all(backend_pids, signal.SIGSTOP)
                time.sleep(0.5)
                wait_until_all_publish([server], publish_sites(web, 2))
            finally:
                postgres.signal_all(backend_pids, signal.SIGCONT)


def test_instances_with_different_settings_do_not_trigger_each_others_fetches(create_instance, postgres, web):
    with postgres.start(), ExitStack() as stack:
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        sites = [create_instance(str(ttl), database, f"ttl = {ttl}") for ttl in (3600, 7200)]
        servers = [stack.enter_context(site.serve()) for site in sites]
        wait_until_all_publish(servers, expected)
        time.sleep(1)
        assert len(web.requests) <= 2 * len(SITE_NAMES)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE glueman_sources SET record = 'x', attempted = attempted + 100",
        "UPDATE glueman_sources SET output = 'x'",
        "DELETE FROM glueman_sources",
        "DROP TABLE glueman_sources",
    ],
)
def test_corrupted_table_is_rebuilt(create_instance, postgres, web, statement):
    with postgres.start():
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        site = create_instance("a", database)
        site.run("render")
        if statement.startswith("UPDATE"):
            database.load(statement)
        with site.serve(ready=False) as server:
            wait_until_all_publish([server], expected)
            database.load(statement)
            wait_until_all_publish([server], publish_sites(web, 2))
            query = "SELECT source FROM glueman_sources WHERE position('FreeSlots = 2' in output) > 0"
            wait_until(lambda: database.load(query, status=None).stdout.count("grid/") == len(SITE_NAMES))


def test_failing_site_becomes_stale_on_only_instance_with_its_output(create_instance, postgres, web):
    settings = "ttl = 2\ntimeout = 2"
    with postgres.start():
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        with create_instance("a", database, settings).serve() as server:
            wait_until_all_publish([server], expected)
            server.process.send_signal(signal.SIGSTOP)
            try:
                web.pages.clear()
                database.load("DELETE FROM glueman_sources")
                create_instance("b", database, settings).run("render", status=None)
            finally:
                server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: fetch_health_state(server, "urn:s0") == "unknown")


def test_locked_database_only_delays_startup(create_instance, postgres, web):
    with postgres.start():
        database = postgres.new_database()
        expected = publish_sites(web, 1)
        with sa.create_engine(database.url, poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql("SELECT pg_advisory_lock(hashtext('glueman_sources'))")
            with create_instance("a", database).serve(ready=False) as server:
                wait_until_all_publish([server], expected)


def test_instance_started_during_outage_restores_owners_when_database_returns(create_instance, postgres, web):
    with postgres.start():
        publish_sites(web, 1)
        site = create_instance("a", postgres.new_database())
        site.run("render")
    web.pages |= {"/S0": build_site_ini("S0", 999, host="s1"), "/S1": None}
    with site.serve() as server:
        wait_until(lambda: fetch_free_slots(server, "urn:s1") == 999)
        web.pages["/S1"] = build_site_ini("S1", 2)
        wait_until(lambda: "id-clash" in server.log)
        with postgres.start():
            wait_until(lambda: fetch_free_slots(server, "urn:s1") == 2)


def test_passfile_is_relative_to_config_directory(create_instance, postgres, postgres_directory, web, tmp_path):
    hba_file = Path(postgres_directory, "pg_hba.conf")
    hba_file.write_text(f"host all me 127.0.0.1/32 scram-sha-256\n{hba_file.read_text()}")
    with postgres.start():
        database = postgres.new_database()
        publish_sites(web, 1)
        database.load("CREATE USER me SUPERUSER PASSWORD 'word'")
        site = create_instance("a", database._replace(url=f"{database.url}?passfile=p&user=me"))
        site.write("p", "*:*:*:me:word\n")
        assert "database" not in run_glueman("render", "-c", site.config, cwd=tmp_path).stderr
        assert database.fetch_rows("SELECT tableowner FROM pg_tables WHERE tablename = 'glueman_sources'") == [("me",)]


def test_state_url_with_password_is_rejected(site):
    site.configure("state_url = 'postgresql://me:secret@127.0.0.1/glue'\n[providers.a]\nfile = 'a.ini'")
    stderr = site.run("check", status=2).stderr
    assert "passfile" in stderr
    assert "secret" not in stderr


def test_outage_detected_by_statement_is_logged_once(postgres, tmp_path, caplog):
    caplog.set_level(logging.INFO, "glueman")
    with postgres.start(), closing(Database(postgres.new_database().url, tmp_path)) as database:
        # Like a shutdown, this terminates the listener's connection and then the statement's own.
        sessions = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() ORDER BY pid = pg_backend_pid()"
        with pytest.raises(StateError):
            database.execute(sa.text(f"SELECT pg_terminate_backend(pid) FROM ({sessions}) AS sessions"))
        wait_until(lambda: "the database is reachable again" in caplog.text)
    assert caplog.text.count("unreachable") == 1
