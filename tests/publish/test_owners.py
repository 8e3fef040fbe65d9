"""Publishers with the default owner: each changes only its own data, and keeps it when its name changes."""

import os
import re
import socket
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from glueman.cli.publish import publish
from glueman.model.errors import GluemanError
from tests.publish.support import PublisherHarness, list_problems
from tests.support.data import SERVICE, make_snapshot
from tests.support.slapd import PASSWORD

SERVICE_TEMPLATE = "[Service]\nID = urn:{0}\nType = org.example.type{2}\nQualityLevel = production\n"
ENDPOINT_TEMPLATE = """[Endpoint]
ID = urn:{0}/{1}
ServiceID = urn:{0}
URL = https://example.org/{1}
InterfaceName = org.example.interface
QualityLevel = production
HealthState = ok
ServingState = production
[AccessPolicy]
ID = urn:{0}/{1}/policy
EndpointID = urn:{0}/{1}
Scheme = basic
Rule = vo:atlas
"""


def format_entities(names):
    """Return INI with a service for each NAME or NAME=TYPE, and an endpoint and its policy for each SERVICE/NAME."""
    return "".join(
        ENDPOINT_TEMPLATE.format(*name.split("/")) if "/" in name else SERVICE_TEMPLATE.format(*name.partition("="))
        for name in names
    )


class SharedTarget:
    """Runs `glueman publish` for the site SITE against one target. All publishers share a state directory."""

    def __init__(self, site, url, options, list_ids):
        self._site = site
        self._options = (url, *options)
        self.list_ids = list_ids

    def publish_config(self, name, service_names, *options, status=0):
        self._write_services(f"{name}/site.ini", service_names)
        config_path = self._site.write(f"{name}/glueman.toml", "site = 'SITE'\nproviders.static.file = 'site.ini'")
        return self.run("-c", config_path, *options, status=status)

    def publish_input(self, name, service_names, *options, status=0):
        return self.run(self._write_services(name, service_names), "--site", "SITE", *options, status=status)

    def publish_stdin(self, service_names, *options):
        return self.run("-", "--site", "SITE", *options, stdin=format_entities(service_names))

    def publish_pipe(self, service_names):
        """Publish an INPUT like that of a shell's process substitution."""
        read_descriptor, write_descriptor = os.pipe()
        with os.fdopen(read_descriptor):
            with os.fdopen(write_descriptor, "w") as writer:
                writer.write(format_entities(service_names))
            return self.run(f"/dev/fd/{read_descriptor}", "--site", "SITE")

    def _write_services(self, file_name, service_names):
        return self._site.write(file_name, format_entities(service_names))

    def run(self, *arguments, status=0, stdin=None):
        all_arguments = [*map(str, (*self._options, *arguments))]
        result = CliRunner().invoke(publish, all_arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output


@pytest.fixture(params=["sql", "ldap"])
def target(request, site):
    if request.param == "sql":
        path = site.directory / "glue.db"

        def list_row_ids():
            with closing(sqlite3.connect(path)) as database:
                query = "SELECT ID FROM Service UNION SELECT ID FROM Endpoint UNION SELECT ID FROM Policy"
                return sorted(entity_id.removeprefix("urn:") for (entity_id,) in database.execute(query))

        return SharedTarget(site, f"sqlite:///{path}", (), list_row_ids)

    slapd = request.getfixturevalue("slapd")

    def list_entry_ids():
        matches = (re.match(r"GLUE2(?:Service|Endpoint|Policy)ID=urn:([^,]+)", dn) for dn in slapd.read_entries())
        return sorted(match[1] for match in matches if match)

    options = ("--bind-dn", "o=glue", "--password-file", site.write("password", PASSWORD))
    return SharedTarget(site, slapd.url, (*options, "--state-dir", site.directory / "state"), list_entry_ids)


def test_default_owner_differs_by_configuration_host_and_inputs(target, monkeypatch):
    target.publish_config("first", "ab")
    target.publish_config("second", "cd")
    target.publish_input("first.ini", "e")
    target.publish_input("second.ini", "f")
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "other-host")
        target.publish_config("first", "g")
    assert target.list_ids() == list("abcdefg")

    target.publish_config("first", "h")
    target.publish_input("first.ini", "i")
    assert target.list_ids() == list("cdfghi")


def test_default_owner_inherits_data_of_bare_site_name(target):
    # The bare name was the default owner of the first release.
    target.publish_config("first", "ab", "--owner", "SITE")
    target.publish_config("second", "c")
    assert target.list_ids() == list("abc")

    assert "1 changed" in target.publish_config("first", ["a=2"], "--dry-run")
    assert target.list_ids() == list("abc")
    assert "1 changed" in target.publish_config("first", ["a=2"])
    assert target.list_ids() == list("ac")
    target.publish_config("first", "d")
    assert target.list_ids() == list("cd")

    target.publish_config("first", "e", "--owner", "SITE")
    assert target.list_ids() == list("ce")


def test_default_owner_inherits_after_move_but_inputs_do_not_inherit_from_configuration(target):
    target.publish_config("original", "ab")
    assert "publish-foreign" in target.publish_input("trial.ini", ["a=2", "b"], status=1)
    assert target.list_ids() == list("ab")

    assert "1 changed" in target.publish_config("moved", ["a=2", "b"])
    target.publish_config("moved", "b")
    assert target.list_ids() == ["b"]


def test_default_owner_inherits_shared_services_and_reports_others(target):
    target.publish_config("v1", ["a", "a/current", "a/obsolete", "b", "b/other"])
    original_ids = target.list_ids()
    assert "publish-kept" in target.publish_config("v2", ["a", "a/current"], "--dry-run")
    assert target.list_ids() == original_ids

    output = target.publish_config("v2", ["a", "a/current"])
    assert re.search(r"publish-kept.*urn:b|urn:b.*publish-kept", output)
    shared_ids = ["a", "a/current", "a/current/policy"]
    assert target.list_ids() == [*shared_ids, "b", "b/other", "b/other/policy"]
    assert "1 changed" in target.publish_config("v2", ["a=2", "a/current"])

    (owner,) = re.findall(r"--owner (\S+)", output)
    assert "publish-" not in target.run("/dev/null", "--allow-empty", "--owner", owner)
    assert target.list_ids() == shared_ids


def test_default_owner_adopts_remaining_service_by_publishing_it(target, monkeypatch):
    target.publish_config("first", "abc")
    monkeypatch.setattr(socket, "gethostname", lambda: "renamed-host")
    assert "1 changed" in target.publish_config("first", ["a=2"])
    assert "1 changed" in target.publish_config("first", ["a=2", "b=2"])
    target.publish_config("first", ["a=2"])
    assert target.list_ids() == list("ac")


def test_default_owner_recovers_service_from_smaller_configuration(target):
    target.publish_config("original", "ab")
    target.publish_config("trial", ["a=2"])
    assert target.list_ids() == list("ab")
    assert "0 added, 1 changed, 0 deleted" in target.publish_config("original", "ab")


def test_default_owner_resolves_symbolic_links(target, site):
    target.publish_config("real", "ab")
    (site.directory / "link").symlink_to("real")
    assert "publish-" not in target.publish_config("link", "a")
    target.publish_input("real/input.ini", "c")
    target.publish_input("link/input.ini", "d")
    assert target.list_ids() == list("ad")


def test_default_owner_of_inputs_keeps_other_services_on_partial_overlap(target):
    target.publish_input("first.ini", "as")
    assert "publish-kept" in target.publish_input("second.ini", ["b", "s=2"])
    assert target.list_ids() == list("abs")
    # A subset of the services, as when a pattern matches fewer files.
    assert "publish-" not in target.publish_input("third.ini", "b")
    assert target.list_ids() == list("ab")


@pytest.mark.parametrize("method_name", ["publish_stdin", "publish_pipe"])
def test_default_owner_of_stream_depends_on_services(target, method_name):
    publish_stream = getattr(target, method_name)
    publish_stream(["a", "a/obsolete", "b"])
    assert "publish-" not in publish_stream("c")
    assert target.list_ids() == ["a", "a/obsolete", "a/obsolete/policy", "b", "c"]

    assert "1 changed" in publish_stream(["a=2", "b"])
    assert target.list_ids() == list("abc")
    publish_stream(["a=2"])
    assert target.list_ids() == list("ac")


def test_default_owner_of_empty_stdin_deletes_nothing(target):
    target.publish_stdin("a")
    assert "pass --owner" in target.publish_stdin("", "--allow-empty")
    assert target.list_ids() == ["a"]


def test_default_owner_of_empty_input_names_owner_whose_data_stays(target):
    target.publish_input("site.ini", "a")
    with pytest.raises(GluemanError, match="source-empty"):
        target.publish_input("site.ini", "")
    output = target.publish_input("empty.ini", "", "--allow-empty")
    assert target.list_ids() == ["a"]
    (owner,) = re.findall(r"pass --owner (\S+)", output)
    target.publish_input("empty.ini", "", "--allow-empty", "--owner", owner)
    assert target.list_ids() == []


def test_sql_target_accepts_fuller_description_of_site_by_other_owner(tmp_path):
    url = f"sqlite:///{tmp_path}/glue.db"
    PublisherHarness(url, tmp_path, owner="first")(make_snapshot(SERVICE + "Description = The site\n"))
    second = PublisherHarness(url, tmp_path, owner="second")
    other_service = SERVICE.replace("urn:ce", "urn:other")
    assert list_problems(second(make_snapshot(other_service))) == []
    assert len(list_problems(second(make_snapshot(other_service + "Description = Another\n")))) == 1
