"""Site lists: parsing, reloading, the connection limit and retry delays."""

import signal
import threading
import time
from pathlib import Path

import pytest

import glueman
from glueman.config import load_config
from glueman.sources.remote.proxy import RemoteProxy
from glueman.sources.remote.site_list import SiteAddress, assign_labels, parse_site_list
from glueman.sources.store.file import FileStore
from tests.remote.support import (
    fetch_free_slots,
    fetch_health_state,
    fetch_service_ids,
    parse_entities,
    render_entities,
)
from tests.support.data import make_snapshot
from tests.support.slapd import Slapd
from tests.support.system import wait_until
from tests.support.web import HANG, build_site_ini

GRID_PROVIDER = "[providers.grid]\nsites = 'sites.conf'\n"


def format_site_list(web, names):
    return "".join(f"{name} {web.url}/{name}\n" for name in names)


def publish_sites(web, names):
    web.pages |= {f"/{name}": build_site_ini(name) for name in names}


def test_parse_site_list_accepts_comments_and_repeats_and_reports_invalid_lines():
    text = (
        "\ufeff# sites\r\n"
        "\r\n"
        " A\tldap://a.invalid:2170/o=glue  # main\r\n"
        "A ldap://b.invalid\n"
        "A ldap://b.invalid\n"
        "B\n"
        "C ftp://c.invalid\n"
    )
    parsed = parse_site_list("list", text.encode())
    assert assign_labels(parsed.document, {}) == {
        "A": SiteAddress("A", "ldap://a.invalid:2170/o=glue"),
        "A 2": SiteAddress("A", "ldap://b.invalid"),
    }
    assert [(finding.code, finding.line) for finding in parsed.data.findings] == [("syntax", 6), ("syntax", 7)]


def test_site_list_is_reloaded_and_last_valid_list_stays_in_use(site, web):
    publish_sites(web, "ABC")
    list_path = site.write("sites.conf", format_site_list(web, "AB"))
    site.configure(GRID_PROVIDER)
    with site.serve() as server:

        def assert_failure_keeps_sites(damage_list):
            failure_count = server.get_source_status("grid")["failures"]
            damage_list()
            wait_until(lambda: server.get_source_status("grid")["failures"] > failure_count)
            assert fetch_service_ids(server) == {"urn:b", "urn:c"}

        wait_until(lambda: fetch_service_ids(server) == {"urn:a", "urn:b"})
        site.write("sites.conf", format_site_list(web, "BC"))
        wait_until(lambda: fetch_service_ids(server) == {"urn:b", "urn:c"})
        assert web.count("/B") == 1
        assert_failure_keeps_sites(lambda: site.write(list_path, ""))
        assert_failure_keeps_sites(lambda: site.write(list_path, "<html>\n"))
        assert_failure_keeps_sites(list_path.unlink)
    with site.serve() as server:
        assert fetch_service_ids(server) == {"urn:b", "urn:c"}


def test_site_with_changed_url_serves_old_data_until_new_url_responds(site, web):
    may_respond = threading.Event()

    def respond_when_allowed(handler):
        if may_respond.wait(30):
            handler._send_page(build_site_ini("A", 2).encode())

    web.pages |= {"/A": build_site_ini("A"), "/new": respond_when_allowed}
    site.write("sites.conf", format_site_list(web, "A"))
    site.configure(GRID_PROVIDER)
    with site.serve() as server:
        site.write("sites.conf", f"A {web.url}/new")
        wait_until(lambda: web.count("/new"))
        assert fetch_free_slots(server, "urn:a") == 1
        may_respond.set()
        wait_until(lambda: fetch_free_slots(server, "urn:a") == 2)


def test_site_keeps_ids_when_url_changes_between_commands(site, web):
    web.pages |= {"/v": build_site_ini("V"), "/new": build_site_ini("V", 2), "/l": build_site_ini("L", 999, host="v")}
    site.configure(GRID_PROVIDER)
    site_lists = [
        format_site_list(web, "v"),
        format_site_list(web, "lv"),
        f"{format_site_list(web, 'l')}v {web.url}/new",
    ]
    for site_list in site_lists:
        site.write("sites.conf", site_list)
        entities = render_entities(site, status=None)
    assert entities["ComputingShare", "urn:v/s"]["FreeSlots"] == (2,)


def test_sites_with_same_name_keep_their_data_when_one_is_removed(site, web):
    web.pages |= {f"/{host}": build_site_ini("S", host=host) for host in "abc"}
    site.write("sites.conf", "".join(f"S {web.url}/{host}\n" for host in "abc"))
    site.configure(f"{GRID_PROVIDER}timeout = 600")
    with site.serve() as server:
        wait_until(lambda: len(fetch_service_ids(server)) == 3)
        web.pages |= dict.fromkeys(web.pages, HANG)
        site.write("sites.conf", "".join(f"S {web.url}/{host}\n" for host in "bc"))
        wait_until(lambda: fetch_service_ids(server) == {"urn:b", "urn:c"}, 10)
        assert len(web.requests) == 3


def test_site_list_file_may_have_name_of_provider(site, web):
    publish_sites(web, "AB")
    site.write("partner", format_site_list(web, "B"))
    site.configure(f"[providers.partner]\nurl = '{web.url}/A'\n[providers.grid]\nsites = 'partner'")
    assert render_entities(site) == parse_entities(build_site_ini("A"), build_site_ini("B"))


def test_glue1_base_implies_glue2_base_whatever_the_site_name(site, tmp_path):
    north_ini = build_site_ini("NORTH")
    slapd = Slapd(tmp_path, suffixes=("o=glue", "o=grid")).add(glueman.render(make_snapshot(north_ini), "ldif"))
    site.write("sites.conf", f"partner {slapd.url}/mds-vo-name=NORTH,o=grid\n")
    site.configure(GRID_PROVIDER)
    with slapd.start():
        assert render_entities(site) == parse_entities(north_ini)


def test_healthy_sites_are_served_while_many_hang(site, web):
    names = [f"S{index}" for index in range(120)]
    web.pages |= {f"/{name}": HANG for name in names[:60]}
    publish_sites(web, names[60:])
    site.write("sites.conf", format_site_list(web, names))
    site.configure(f"{GRID_PROVIDER}timeout = 600")
    with site.serve() as server:
        wait_until(lambda: len(fetch_service_ids(server)) == 60)
        assert server.get_source_status("grid")["states"] == {"ok": 61, "starting": 60}


def test_max_connections_limits_concurrent_fetches(site, web):
    names = "ABCDEFGHIJKL"
    active_handlers = set()
    active_counts = []
    barrier = threading.Barrier(3, timeout=20)

    def respond_in_groups(handler):
        active_handlers.add(handler)
        active_counts.append(len(active_handlers))
        barrier.wait()
        time.sleep(0.1)  # Allow time for a fourth request, which must not arrive.
        active_handlers.remove(handler)
        handler._send_page(build_site_ini(handler.path[1:]).encode())

    web.pages |= {f"/{name}": respond_in_groups for name in names}
    site.write("sites.conf", format_site_list(web, names))
    site.configure(f"max_connections = 3\n{GRID_PROVIDER}")
    assert site.run("render", "-f", "ini").stdout.count("[ComputingService]") == 12
    assert max(active_counts) == 3


def test_refresh_fetches_every_site_and_waits(site, web):
    publish_sites(web, "AB")
    site.write("sites.conf", format_site_list(web, "AB"))
    site.configure(f"{GRID_PROVIDER}ttl = 3600")
    with site.serve() as server:
        wait_until(lambda: fetch_service_ids(server) == {"urn:a", "urn:b"})
        web.pages |= {"/A": build_site_ini("A", free=9), "/B": None}
        site.run("refresh", "grid", status=1)
        assert fetch_free_slots(server, "urn:a") == 9
        assert fetch_health_state(server, "urn:b") == "unknown"
        assert "grid/B: the server answered 500" in site.run("status", status=1).stderr


@pytest.mark.parametrize(("failure_seconds", "max_delay_seconds"), [(None, 60), (0, 15), (100, 100), (10**6, 300)])
def test_fetch_delay_has_jitter_and_grows_with_failure_duration(site, monkeypatch, failure_seconds, max_delay_seconds):
    site.configure("[providers.remote]\nurl = 'http://127.0.0.1:1/'")
    (config,) = load_config(site.config).providers
    proxy = RemoteProxy("remote", SiteAddress("remote", config.url), config, FileStore(config))
    now = 2e9
    failed_since = None if failure_seconds is None else now - failure_seconds
    record = proxy.state.record._replace(schedule=proxy._schedule, attempted_at=now, failed_since=failed_since)
    proxy.state = proxy.state._replace(record=record)
    monkeypatch.setattr("time.time", lambda: now)

    delays = {proxy.compute_delay_seconds() for _ in range(100)}
    assert len(delays) > 90
    assert 0.85 * max_delay_seconds <= min(delays) < max(delays) <= max_delay_seconds
    assert not proxy.is_overdue()

    now -= 3600  # The clock is set back.
    assert proxy.is_overdue()
    assert 0.85 * max_delay_seconds <= proxy.compute_delay_seconds() <= max_delay_seconds


def test_failed_reload_leaks_no_threads(site, web):
    publish_sites(web, "A")
    provider = f"[providers.remote]\nurl = '{web.url}/A'\n"
    site.configure(provider)
    with site.serve() as server:

        def reload_and_count_threads(reload_count):
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: server.log.count("old configuration stays") == reload_count)
            return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

        # The reload creates a new fetcher, and then fails because the port is in use.
        site.configure(f"max_connections = 5\nldap.listen = '127.0.0.1:{web.server_port}'\n{provider}")
        thread_counts = [reload_and_count_threads(reload_count) for reload_count in range(1, 9)]
        assert thread_counts[-1] - thread_counts[0] < 5
