"""A slapd to publish to, and a harness that runs a publisher."""

from contextlib import contextmanager
from dataclasses import replace

import ldap3

from glueman.config import PublishConfig
from glueman.publish.base import SyncRun
from glueman.publish.publisher import Publisher
from glueman.snapshot.update import SnapshotUpdate
from tests.support.data import ENDPOINT, SERVICE, SHARE
from tests.support.slapd import PASSWORD, Slapd

SITE = SERVICE + ENDPOINT + SHARE
STORAGE = "[StorageService]\nID = urn:se\nType = org.example.se\nQualityLevel = production\nAdminDomainID = SITE\n"
DOMAIN_DN = "GLUE2DomainID=SITE,o=glue"
SERVICE_DN = f"GLUE2ServiceID=urn:ce,GLUE2GroupID=resource,{DOMAIN_DN}"
SHARE_DN = f"GLUE2ShareID=urn:ce/share,{SERVICE_DN}"

_OPERATIONAL_ATTRIBUTE_PREFIXES = ("entry", "creat", "modif", "structural")


class TargetSlapd(Slapd):
    """A slapd with additional configuration. `database_config` applies to its last database."""

    def __init__(self, parent, global_config="", database_config="", scheme="ldap", **options):
        super().__init__(parent, **options)
        self._config.write_text(f"{global_config}\n{self._config.read_text()}{database_config}\n")
        self.url = self.url.replace("ldap", scheme)

    @contextmanager
    def connect_as_root(self):
        """Yield a connection for writes that no publisher knows of."""
        server = ldap3.Server(self.url, get_info=ldap3.NONE)
        with ldap3.Connection(server, "o=glue", PASSWORD, check_names=False, raise_exceptions=True) as connection:
            yield connection

    def add_group(self, name, parent_dn):
        """Add a group that no publisher owns, and return its DN."""
        dn = f"GLUE2GroupID={name},{parent_dn}"
        with self.connect_as_root() as connection:
            connection.add(dn, "GLUE2Group", {"GLUE2GroupID": name})
        return dn

    def delete_entries(self, *dns):
        with self.connect_as_root() as connection:
            for dn in dns:
                connection.delete(dn)

    def delete_all_entries(self):
        self.delete_entries(*sorted(self.read_entries(), key=len, reverse=True))

    def read_entries(self):
        return parse_entries(self.dump())


def parse_entries(ldif):
    """Return the set of lines of each entry in `ldif` by its DN, without operational attributes."""
    entries = {}
    for record in ldif.replace("\n ", "").split("\n\n"):
        if record:
            dn_line, *lines = record.split("\n")
            dn = dn_line[len("dn: ") :]
            entries[dn] = {line for line in lines if not line.startswith(_OPERATIONAL_ATTRIBUTE_PREFIXES)}
    return entries


class PublisherHarness:
    """Keeps one publisher between sync runs, as the server does. Calling it performs a run, and returns the SyncRun."""

    def __init__(self, url, directory, **settings):
        if url.startswith("ldap"):
            password_file = directory / "password"
            password_file.write_text(f"{PASSWORD}\n")
            settings = {"bind_dn": "o=glue", "password_file": password_file, **settings}
        self._initial_settings = PublishConfig("test", directory, url, directory / "state", **settings)
        self._publisher = Publisher(self._initial_settings)

    def reconfigure(self, **changes):
        """Replace the publisher with one that has the initial settings and `changes`."""
        self._publisher = Publisher(replace(self._initial_settings, **changes))

    def __call__(self, snapshot_or_update, **run_options):
        update = snapshot_or_update
        if not isinstance(update, SnapshotUpdate):
            update = SnapshotUpdate.from_snapshot(snapshot_or_update)
        run = SyncRun("target", **run_options)
        self._publisher.publish(update, run)
        return run


def list_problems(run):
    """Return the code and the message of each finding of `run` that is about publishing."""
    return [(finding.code, finding.message) for finding in run.report if finding.code.startswith("publish-")]


def list_problem_codes(run):
    return [code for code, _ in list_problems(run)]
