"""Publishing to slapd."""

from contextlib import contextmanager

import ldap3
import pytest
from hypothesis import given, settings

import glueman
from glueman.ldap.client import LdapClient
from glueman.publish.base import TargetError
from tests.publish.support import (
    DOMAIN_DN,
    SERVICE_DN,
    SHARE_DN,
    SITE,
    STORAGE,
    PublisherHarness,
    TargetSlapd,
    list_problem_codes,
    list_problems,
)
from tests.support.certificates import CertificateAuthority
from tests.support.data import ENDPOINT, SERVICE, build_full_site, make_snapshot
from tests.support.slapd import PASSWORD
from tests.support.strategies import sites
from tests.support.system import require_program, run_command

PLAIN_SERVICE = SERVICE.replace("ComputingService", "Service") + ENDPOINT.replace("ComputingEndpoint", "Endpoint")
COMPUTING_SERVICE = PLAIN_SERVICE.replace("[Service]", "[ComputingService]")
WRITER_DN = "cn=writer,o=glue"
WRITER_LDIF = f"""dn: o=glue
objectClass: organization
o: glue

dn: {WRITER_DN}
objectClass: person
cn: writer
sn: writer
userPassword: {PASSWORD}
"""


@pytest.fixture
def publish(slapd, tmp_path):
    return PublisherHarness(slapd.url, tmp_path)


@contextmanager
def start_slapd_with_writer(directory, database_config=""):
    """Yield a slapd, and a publisher whose bind DN is subject to limits and constraints, unlike the root DN."""
    access_rule = f'access to * by dn.exact="{WRITER_DN}" write by * read'
    with TargetSlapd(directory, database_config=f"{access_rule}\n{database_config}").add(WRITER_LDIF).start() as slapd:
        yield slapd, PublisherHarness(slapd.url, directory, bind_dn=WRITER_DN)


def load_expected_entries(directory, snapshot):
    """Return the entries of a new slapd after it has loaded `snapshot` as rendered LDIF."""
    return TargetSlapd(directory).add(glueman.render(snapshot, "ldif")).read_entries()


def test_ldap_target_writes_every_class_as_rendered_and_is_idempotent(slapd, publish, tmp_path):
    snapshot = make_snapshot(build_full_site())
    publish.reconfigure(activities=True)
    assert list_problems(publish(snapshot)) == []
    assert slapd.read_entries() == load_expected_entries(tmp_path, snapshot)

    before = slapd.dump()
    output = []
    assert not publish(snapshot, dry_run_output=output.append).counts
    assert output == []
    assert not publish(snapshot).counts
    assert slapd.dump() == before


def test_ldap_target_matches_each_of_successive_random_sites(slapd, publish, tmp_path):
    publish.reconfigure(activities=True, allow_empty=True)

    @settings(max_examples=25)
    @given(sites)
    def check_site(text):
        snapshot = make_snapshot(text)
        assert list_problems(publish(snapshot, verify=False)) == []
        assert not publish(snapshot).counts
        assert slapd.read_entries() == load_expected_entries(tmp_path, snapshot)

    check_site()


def test_dry_run_prints_only_differences_as_ldif_that_slapd_accepts(slapd, publish, tmp_path):
    publish(make_snapshot(SITE + "RunningJobs = 1\nTag = old\n" + ENDPOINT.replace("endpoint", "obsolete")))
    before = slapd.dump()
    snapshot = make_snapshot(SITE + "RunningJobs = 2\n" + STORAGE)
    records = []
    assert publish(snapshot, dry_run_output=records.append).summary == "1 added, 1 changed, 1 deleted"
    assert slapd.dump() == before
    assert records[0] == (
        f"dn: {SHARE_DN}\nchangetype: modify\n"
        "replace: GLUE2ComputingShareRunningJobs\nGLUE2ComputingShareRunningJobs: 2\n-\n"
        "replace: GLUE2ComputingShareTag\n-\n\n"
    )

    ldapmodify = require_program("ldapmodify")
    run_command(ldapmodify, "-x", "-H", slapd.url, "-D", "o=glue", "-w", PASSWORD, input="".join(records))
    assert slapd.read_entries() == load_expected_entries(tmp_path, snapshot)


def test_class_change_is_made_in_place_above_foreign_child(slapd, publish):
    publish(make_snapshot(PLAIN_SERVICE))
    foreign_dn = slapd.add_group("foreign", SERVICE_DN)
    assert publish(make_snapshot(COMPUTING_SERVICE)).summary == "0 added, 1 changed, 0 deleted"
    assert "objectClass: GLUE2ComputingService" in slapd.read_entries()[SERVICE_DN]
    assert foreign_dn in slapd.read_entries()


def test_class_change_replaces_subtree_if_server_lacks_relax_rules(tmp_path, monkeypatch):
    # With an OID from the arc for examples, slapd behaves like a server that does not support the control.
    monkeypatch.setattr("glueman.ldap.changes.RELAX_RULES_OID", "1.3.6.1.4.1.32473.1")
    with start_slapd_with_writer(tmp_path) as (slapd, publish):
        publish(make_snapshot(PLAIN_SERVICE))
        foreign_dn = slapd.add_group("foreign", SERVICE_DN)
        before = slapd.dump()
        assert list_problem_codes(publish(make_snapshot(COMPUTING_SERVICE))) == ["publish-refused"]
        assert slapd.dump() == before

        slapd.delete_entries(foreign_dn)
        assert publish(make_snapshot(COMPUTING_SERVICE), verify=False).summary == "2 added, 0 changed, 2 deleted"
        slapd.delete_entries(WRITER_DN)
        assert slapd.read_entries() == load_expected_entries(tmp_path, make_snapshot(COMPUTING_SERVICE))


def test_refused_entry_does_not_block_other_entries(tmp_path):
    constraint = "moduleload constraint\noverlay constraint\nconstraint_attribute GLUE2ServiceType regex ^org"
    violating_snapshot = make_snapshot(SITE.replace("org.example.ce", "refused") + STORAGE)
    with start_slapd_with_writer(tmp_path, constraint) as (slapd, publish):
        ((code, message),) = list_problems(publish(violating_snapshot))
        assert code == "publish-refused"
        assert f"add {SERVICE_DN}: constraintViolation" in message
        assert SHARE_DN in slapd.read_entries()
        assert "GLUE2ServiceID: urn:se" in slapd.dump()
        assert "objectClass: GLUE2Service" not in slapd.read_entries()[SERVICE_DN]

        before = slapd.dump()
        assert list_problems(publish(violating_snapshot)) == [(code, message)]
        assert slapd.dump() == before

        assert list_problems(publish(make_snapshot(SITE))) == []
        assert "objectClass: GLUE2Service" in slapd.read_entries()[SERVICE_DN]


def test_missing_suffix_is_one_finding_unless_url_excludes_it(slapd, publish):
    snapshot = make_snapshot(SITE, "dn: mds-vo-name=local,o=grid\nobjectClass: MDS\nmds-vo-name: local\n")
    ((_, message),) = list_problems(publish(snapshot))
    assert "add o=grid" in message
    assert "its descendants (1)" in message

    publish.reconfigure(url=f"{slapd.url}/o=glue")
    assert list_problems(publish(snapshot)) == []
    assert SHARE_DN in slapd.read_entries()


def test_ldap_target_preserves_foreign_children_and_attributes(slapd, publish):
    publish(make_snapshot(SITE))
    foreign_dn = slapd.add_group("foreign", SHARE_DN)
    foreign_values = {"objectClass": "extensibleObject", "userPassword": b"\xff\xfe", "GLUE2EntityName": "foreign"}
    with slapd.connect_as_root() as connection:
        connection.modify(SERVICE_DN, {name: (ldap3.MODIFY_ADD, [value]) for name, value in foreign_values.items()})
    before = slapd.read_entries()

    without_share = make_snapshot(SERVICE.replace("production", "testing") + ENDPOINT)
    assert list_problems(publish(without_share)) == [
        ("publish-kept", f"{SHARE_DN} is not deleted, because another owner wrote {foreign_dn}")
    ]
    assert before[SERVICE_DN] - slapd.read_entries()[SERVICE_DN] == {"GLUE2ServiceQualityLevel: production"}

    slapd.delete_entries(foreign_dn)
    assert publish(without_share).summary == "0 added, 0 changed, 1 deleted"


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize("text", [SITE + "RunningJobs = 1\n", SERVICE + ENDPOINT], ids=["changed", "deleted"])
def test_ownership_excludes_entry_that_another_writer_recreated(slapd, publish, text, verify):
    publish(make_snapshot(SITE))
    slapd.delete_entries(SHARE_DN)
    with slapd.connect_as_root() as connection:
        attributes = {"GLUE2ShareID": "urn:ce/share", "GLUE2ShareServiceForeignKey": "foreign"}
        connection.add(SHARE_DN, "GLUE2Share", attributes)
    before = slapd.dump()
    assert not publish(make_snapshot(text), verify=verify).counts
    assert slapd.dump() == before


def test_ownership_requires_adoption_after_file_is_lost(slapd, publish, tmp_path):
    publish(make_snapshot(SITE + "Tag = old\n"))
    next(tmp_path.glob("state/publish/*")).unlink()
    before = slapd.dump()
    snapshot = make_snapshot(SITE + "RunningJobs = 1\n")
    assert list_problem_codes(publish(snapshot)) == ["publish-foreign"]
    assert slapd.dump() == before

    assert list_problems(publish(snapshot, adopt=True)) == []
    assert slapd.read_entries() == load_expected_entries(tmp_path, snapshot)
    assert publish(make_snapshot(SERVICE)).counts == {"deleted": 2}


def test_ownership_includes_entries_sent_just_before_crash(slapd, publish, monkeypatch, tmp_path):
    original_send_change = LdapClient.send_change
    files_at_crash = {}

    def send_change_then_crash(client, change):
        result = original_send_change(client, change)
        if change.dn == SERVICE_DN:
            files_at_crash.update({path: path.read_bytes() for path in tmp_path.glob("state/publish/*")})
            raise KeyboardInterrupt
        return result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LdapClient, "send_change", send_change_then_crash)
        publish(make_snapshot(SITE))
    for path, content in files_at_crash.items():
        path.write_bytes(content)
    assert SERVICE_DN in slapd.read_entries()

    assert publish(make_snapshot("[AdminDomain]\nID = SITE\n")).counts == {"deleted": 2}
    assert list(slapd.read_entries()) == ["o=glue", DOMAIN_DN]


def test_ldap_target_restores_emptied_server_on_next_change(slapd, publish, tmp_path):
    publish(make_snapshot(SITE))
    slapd.delete_all_entries()
    snapshot = make_snapshot(SITE + "RunningJobs = 1\n")
    assert list_problems(publish(snapshot, verify=False)) == []
    assert slapd.read_entries() == load_expected_entries(tmp_path, snapshot)


def test_ldap_target_fails_if_size_limit_truncates_search(tmp_path):
    with start_slapd_with_writer(tmp_path, "sizelimit 3") as (_, publish):
        publish(make_snapshot(SITE))
        with pytest.raises(TargetError, match="raise the server's size limit"):
            publish(make_snapshot(SERVICE))


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
def test_ldap_target_verifies_certificate_and_host_name(tmp_path, scheme):
    authority = CertificateAuthority(tmp_path / "ca")

    def start_slapd(name, subject_alt_name):
        pem_path = authority.issue(name, "/CN=server", f"subjectAltName={subject_alt_name}")
        tls_config = f"TLSCertificateFile {pem_path}\nTLSCertificateKeyFile {pem_path}"
        return TargetSlapd(tmp_path, tls_config, scheme=scheme).start()

    def publish_site(slapd, ca_file):
        publish = PublisherHarness(slapd.url, tmp_path, starttls=scheme == "ldap", ca_file=ca_file)
        return publish(make_snapshot(SITE))

    with start_slapd("matching", "IP:127.0.0.1") as slapd:
        with pytest.raises(TargetError, match=r"certificate verify failed.*set ca_file to its CA$"):
            publish_site(slapd, None)
        assert publish_site(slapd, authority.directory / "ca.crt").counts == {"added": 6}
    with start_slapd("mismatched", "DNS:other.invalid") as slapd, pytest.raises(TargetError, match="mismatch"):
        publish_site(slapd, authority.hashed_directory)


def test_publish_sends_clear_text_password_beyond_loopback_only_with_no_starttls(slapd, site):
    # Linux routes this address to the test's own server, though it is not a loopback address.
    url = slapd.url.replace("127.0.0.1", "0.0.0.0")
    password_path = site.write("password", PASSWORD)
    input_path = site.write("site.ini", SITE)
    arguments = url, input_path, "--bind-dn=o=glue", "--password-file", password_path, "--state-dir=state"
    assert "--no-starttls" in site.run("publish", *arguments, status=2).stderr
    assert not slapd.read_entries()

    site.run("publish", *arguments, "--no-starttls")
    assert slapd.read_entries()


def test_starttls_never_falls_back_to_clear_text(slapd, publish):
    publish.reconfigure(starttls=True)
    with pytest.raises(TargetError, match="startTLS failed"):
        publish(make_snapshot(SITE))
    assert not slapd.read_entries()
