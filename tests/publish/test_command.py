"""The `publish` command, and the validation of a target's settings."""

import os
import subprocess
import sys

import pytest

from glueman.model.errors import GluemanError
from glueman.publish.sql import connection
from tests.publish.support import SHARE_DN, SITE, PublisherHarness
from tests.support.data import PRIVATE, SERVICE
from tests.support.slapd import PASSWORD


def test_publish_sends_inputs_to_slapd_and_omits_jobs_by_default(site, slapd):
    def run_publish(*options, password=PASSWORD, status=0):
        environment = os.environ | {"XDG_STATE_HOME": str(site.directory / "xdg"), "WRITER": password}
        credentials = "--bind-dn", "o=glue", "--password-env", "WRITER"
        return site.run("publish", slapd.url, "site.ini", *credentials, *options, env=environment, status=status)

    site.write("site.ini", SITE + PRIVATE)
    assert f"dn: {SHARE_DN}\nchangetype: add\n" in run_publish("--dry-run").stdout
    assert not slapd.read_entries()
    assert not (site.directory / "xdg").exists()

    stderr = run_publish(password="wrong-password", status=2).stderr
    assert "cannot bind as o=glue: invalidCredentials" in stderr
    assert "wrong-password" not in stderr

    run_publish("--activities")
    assert "secret-job" in slapd.dump()
    assert "secret-member" in slapd.dump()

    assert run_publish().stderr.endswith(f"{slapd.url}: 0 added, 1 changed, 2 deleted\n")
    assert "secret" not in slapd.dump()


def test_publish_accepts_table_name_and_writes_nothing_for_unreadable_input(site):
    site.write("site.ini", SERVICE)
    site.configure('[providers.static]\nfile = "site.ini"\n[publish.db]\nurl = "sqlite:///glue.db"\n')
    assert "insert Service " in site.run("publish", "db", "--dry-run").stdout
    assert "missing.ini" in site.run("publish", "db", "missing.ini", status=2).stderr
    assert not (site.directory / "glue.db").exists()
    assert site.run("publish", "db").stderr.endswith("publish.db: 5 added, 0 changed, 0 deleted\n")


@pytest.mark.parametrize(
    ("url", "settings", "message"),
    [
        ("postgresql://me:hunter2@127.0.0.1/db", {}, "contains a password"),
        ("postgresql://me:hun/ter2@127.0.0.1/db", {}, "contains a password"),
        ("mysql://127.0.0.1/db?passwd=hunter2", {}, "contains a password"),
        ("ldap://me:hunter2@127.0.0.1", {}, "contains a password"),
        ("oracle://127.0.0.1/db", {}, "must start with"),
        ("postgresql+asyncpg://127.0.0.1/db", {}, "asyncpg is not supported"),
        ("postgresql://127.0.0.1:port/db", {}, "invalid database URL"),
        ("sqlite://", {}, "names no database"),
        ("sqlite:///a.db", {"starttls": True}, "starttls requires an LDAP URL"),
        ("ldap://127.0.0.1:port", {}, "invalid LDAP URL"),
        ("ldap://127.0.0.1/a=b,o=glue", {}, "invalid LDAP URL"),
        ("ldap://127.0.0.1/o=glue??sub", {}, "invalid LDAP URL"),
        ("ldap+tls://127.0.0.1", {}, "invalid LDAP URL"),
        ("ldaps://127.0.0.1", {"starttls": True}, "starttls requires ldap://"),
        ("ldap://127.0.0.1", {"ca_file": "ca.pem"}, "ca_file requires ldaps://"),
        ("ldap://127.0.0.1", {"password_file": None}, "together with password_file"),
        ("ldap://127.0.0.1", {"password_env": "A"}, "not both"),
    ],
)
def test_publisher_rejects_invalid_settings_before_connecting(tmp_path, url, settings, message):
    with pytest.raises(GluemanError, match=message) as raised:
        PublisherHarness(url, tmp_path, **settings)
    assert "ter2" not in str(raised.value)


@pytest.mark.parametrize(("scheme", "extra"), [("postgresql", "postgresql"), ("mariadb", "mysql")])
def test_publisher_names_extra_of_missing_driver(tmp_path, monkeypatch, scheme, extra):
    monkeypatch.setattr(connection, "find_spec", lambda _: None)
    with pytest.raises(GluemanError, match=rf"pip install 'glueman\[{extra}\]'"):
        PublisherHarness(f"{scheme}://127.0.0.1/db", tmp_path)


_LIST_LOADED_LIBRARIES = """
import sys
from pathlib import Path

from glueman.config import PublishConfig
from glueman.publish.manager import Publisher

for url in sys.argv[1:]:
    Publisher(PublishConfig("test", Path(), url, Path()))
print(*sorted(sys.modules.keys() & {"ldap3", "sqlalchemy"}))
"""


@pytest.mark.parametrize(
    ("urls", "expected"),
    [([], []), (["ldap://127.0.0.1"], ["ldap3"]), (["sqlite:///glue.db"], ["sqlalchemy"])],
    ids=["no target", "ldap", "sql"],
)
def test_publisher_loads_only_library_of_its_target(urls, expected):
    output = subprocess.check_output([sys.executable, "-c", _LIST_LOADED_LIBRARIES, *urls], text=True)
    assert output.split() == expected
