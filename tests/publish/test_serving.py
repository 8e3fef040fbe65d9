"""The [publish.NAME] targets of a running server."""

import signal
import sqlite3
from contextlib import closing

from tests.publish.support import SHARE_DN, SITE, STORAGE, TargetSlapd
from tests.support.data import PRIVATE
from tests.support.sites import Site
from tests.support.slapd import PASSWORD
from tests.support.system import wait_until

BASE_CONFIG = '[http]\ntoken_file = "tokens"\n[providers.static]\nfile = "site.ini"\n'
TOKEN = "a-token-that-is-long-enough"


def get_targets(server, headers=None):
    """Return the targets in /status, by name."""
    return {target["name"]: target for target in server.get("/status", headers).json()["publish"]}


def configure_site(site, publish_config):
    site.write("site.ini", SITE + PRIVATE)
    site.write("tokens", TOKEN)
    site.write("password", PASSWORD)
    site.configure(BASE_CONFIG + publish_config)


def fetch_rows(site, query):
    with closing(sqlite3.connect(site.directory / "glue.db")) as database:
        return database.execute(query).fetchall()


def test_worker_resynchronizes_slapd_after_outage_and_external_deletion(site):
    slapd = TargetSlapd(site.directory)
    configure_site(
        site, f'[publish.own]\nurl = "{slapd.url}"\nbind_dn = "o=glue"\npassword_file = "password"\ninterval = 0.2\n'
    )
    with site.serve() as server:
        wait_until(lambda: get_targets(server)["own"]["failures"] > 2)
        assert get_targets(server)["own"]["state"] == "failed"
        assert {"url", "problems"}.isdisjoint(get_targets(server)["own"])
        detailed_status = get_targets(server, {"Authorization": f"Bearer {TOKEN}"})["own"]
        assert detailed_status["url"] == slapd.url
        assert "cannot connect" in detailed_status["problems"][0]
        assert server.log.count("cannot connect") == 1

        with slapd.start():
            wait_until(lambda: get_targets(server)["own"]["state"] == "ok")
            assert SHARE_DN in slapd.read_entries()
            assert "secret" not in slapd.dump()

            slapd.delete_entries(SHARE_DN)
            wait_until(lambda: SHARE_DN in slapd.read_entries())

            slapd.add_group("foreign", SHARE_DN)
            site.write("site.ini", SITE.replace("urn:ce/share", "urn:ce/other"))
            wait_until(lambda: get_targets(server)["own"]["state"] == "partial")
            site.write("site.ini", SITE.replace("urn:ce/share", "urn:ce/third"))
            wait_until(lambda: "urn:ce/third" in slapd.dump())
    assert server.log.count("publish-kept") == 1
    assert "publish.own has recovered" in server.log
    assert PASSWORD not in server.log


def test_worker_publishes_changes_immediately_and_applies_reloaded_settings(site):
    def reload_config(server, publish_config):
        site.configure(BASE_CONFIG + publish_config)
        server.process.send_signal(signal.SIGHUP)

    publish_config = '[publish.db]\nurl = "sqlite:///glue.db"\ninterval = 3600\n'
    configure_site(site, publish_config)
    with site.serve() as server:
        wait_until(lambda: get_targets(server)["db"]["state"] == "ok")
        site.write("site.ini", SITE + "RunningJobs = 7\n" + PRIVATE)
        wait_until(lambda: fetch_rows(site, "SELECT RunningJobs FROM ComputingShare") == [(7,)])
        assert fetch_rows(site, "SELECT ID FROM Activity") == []

        reload_config(server, publish_config + "activities = true\n")
        wait_until(lambda: fetch_rows(site, "SELECT ID FROM Activity"))

        reload_config(server, '[publish.bad]\nurl = "mysql://me:hunter2@127.0.0.1/db"\n')
        wait_until(lambda: "publish.bad: the URL contains a password" in server.log)
        assert list(get_targets(server)) == ["db"]
        assert "hunter2" not in server.log

        reload_config(server, "")
        wait_until(lambda: not get_targets(server))
    assert fetch_rows(site, "SELECT ID FROM Service") == [("urn:ce",)]


def test_status_and_metrics_list_targets(site):
    configure_site(site, '[publish.db]\nurl = "sqlite:///glue.db"\n[publish.lost]\nurl = "sqlite:///no/such/glue.db"\n')
    with site.serve() as server:
        wait_until(lambda: [target["state"] for target in get_targets(server).values()] == ["ok", "failed"])
        status_result = site.run("status")
        metrics = server.get("/metrics").text
        assert '"lost"' in site.run("status", "-f", "json").stdout

    rows = [line.split()[:2] for line in status_result.stdout.splitlines()[-3:]]
    assert rows == [["Target", "State"], ["db", "ok"], ["lost", "failed"]]
    assert status_result.stderr.startswith("publish.lost: ")
    assert 'glueman_publish_up{target="db"} 1.0' in metrics
    assert 'glueman_publish_up{target="lost"} 0.0' in metrics
    assert 'glueman_publish_age_seconds{target="lost"}' not in metrics
    assert "glue.db" not in metrics


def test_worker_deletes_unlisted_site_while_another_site_is_unavailable(site, tmp_path_factory):
    def fetch_service_ids():
        return fetch_rows(site, "SELECT ID FROM ComputingService")

    remote_site = Site(tmp_path_factory.mktemp("remote"))
    remote_site.write("site.ini", SITE)
    remote_site.configure("providers.static.file = 'site.ini'")
    site.write("own.ini", STORAGE)
    site.configure(
        "providers.own.file = 'own.ini'\nproviders.grid.sites = 'sites.conf'\npublish.db.url = 'sqlite:///glue.db'"
    )
    with remote_site.serve() as remote_server:
        unavailable_line = f"DEAD {remote_server.url}/nothing\n"
        site.write("sites.conf", f"{unavailable_line}SITE {remote_server.url}\n")
        with site.serve() as server:
            wait_until(lambda: get_targets(server)["db"]["state"] == "partial" and fetch_service_ids() == [("urn:ce",)])
            site.write("sites.conf", unavailable_line)
            wait_until(lambda: fetch_service_ids() == [])
