"""get_view: what each identity may read, and that a view cannot reach what it hides."""

import gc
import json
from types import FunctionType, ModuleType

import pytest

import glueman
from glueman.ldap.dn import normalize_dn
from glueman.model.classes import CLASSES, Field, GlueClass
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.identity import ANONYMOUS, OPERATOR, create_reader_identity, get_anonymous_identity
from glueman.snapshot.provenance import encode_provenance
from glueman.snapshot.source_data import Provenance, RemoteOrigin
from glueman.snapshot.views import get_view
from tests.support.data import (
    ENDPOINT,
    PRIVATE,
    READABLE_FORMATS,
    SERVICE,
    SHARE,
    make_snapshot,
    make_update,
    parse_source,
)

SITE = SERVICE + ENDPOINT + SHARE + PRIVATE
GLUE1_JOB = """
dn: nordugrid-job-globalid=secret-job,Mds-Vo-name=local,o=grid
objectClass: nordugrid-job
nordugrid-job-globalid: secret-job
nordugrid-job-globalowner: /CN=secret-owner
"""
# Every entity refers to the model, which holds no data, and through it to the whole interpreter.
IGNORED_TYPES = (type, ModuleType, FunctionType, GlueClass, Field)


def find_reachable_secrets(root):
    """Return the strings with "secret" that `root` refers to, directly or not."""
    visited = {id(root): root}
    pending = [root]
    while pending:
        for referent in gc.get_referents(pending.pop()):
            if id(referent) not in visited and not isinstance(referent, IGNORED_TYPES):
                visited[id(referent)] = referent
                pending.append(referent)
                # The collector does not report the string keys of a dictionary.
                if isinstance(referent, dict):
                    pending.append(list(referent))
    return {value for value in visited.values() if isinstance(value, str) and "secret" in value}


def assert_view_hides_secrets(snapshot):
    # Validation and queries build the indexes and the findings that a view might share with its snapshot.
    glueman.validate(snapshot)
    glueman.query(snapshot, "UserDomain", "Member=/CN=secret-member")
    glueman.query(snapshot, "Activity", "Owner=/CN=secret-owner")
    view = get_view(snapshot, ANONYMOUS)
    assert find_reachable_secrets(snapshot)
    assert find_reachable_secrets(view) == set()
    assert view.get(CLASSES["Share"], "urn:ce/share")


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_public_view_holds_no_private_data_from_any_format(format_name):
    assert_view_hides_secrets(make_snapshot(glueman.render(make_snapshot(SITE), format_name).encode()))


@pytest.mark.parametrize(
    "other_source",
    [
        pytest.param("[UserDomain]\nID = urn:vo\nMember = /CN=secret-other\nName = VO", id="merged member"),
        pytest.param("[Domain]\nID = urn:vo\n[UserDomain]\nID = urn:vo\nMember = a\x01secret", id="invalid member"),
        pytest.param(SHARE + "ActivityID = urn:secret-unpublished", id="link to a job"),
        pytest.param("[ComputingActivity]\nID = urn:secret-withheld", id="withheld job"),
        pytest.param(GLUE1_JOB, id="job outside the model"),
    ],
)
def test_public_view_holds_no_private_data_from_second_source(other_source):
    assert_view_hides_secrets(make_snapshot(SITE, other_source))


def test_public_view_holds_no_private_provenance():
    names = {"Activity": frozenset(["urn:ce/secret-job"]), "Share": frozenset(["urn:ce/share"])}
    origin = RemoteOrigin("SITE", {"secret-dn": 1.0}, (Provenance(("server",), None, names),))
    snapshot = build_snapshot([parse_source(SITE)._replace(origin=origin)])
    assert_view_hides_secrets(snapshot)
    (source,) = get_view(snapshot, ANONYMOUS).sources
    assert source.origin.provenance[0].names == {"Share": {"urn:ce/share"}}


def test_public_view_keeps_provenance_of_public_entries_only():
    data = parse_source(GLUE1_JOB + "\ndn: cn=queue,o=grid\nobjectClass: device\n")
    # The provenance also lists a job that was removed from this source because another source owns it.
    dns = frozenset([*(normalize_dn(entry.dn) for entry in data.entries), "nordugrid-job-globalid=secret-removed"])
    origin = RemoteOrigin(provenance=(Provenance(("0123",), None, {"": dns}),))
    view = get_view(build_snapshot([data._replace(origin=origin)]), ANONYMOUS)
    assert find_reachable_secrets(view) == set()
    (item,) = json.loads(encode_provenance(view, view.list_foreign_entries(), normalize_dn))["trails"]
    assert item["via"][0] == "0123"
    assert item["names"] == {"": ["cn=queue,o=grid"]}


def test_public_view_keeps_dn_whose_value_resembles_rdn_of_job():
    snapshot = make_snapshot("dn: GLUE2LocationID=a,GLUE2GroupID=GLUE2ActivityID=b,o=glue\nobjectClass: GLUE2Location")
    assert glueman.render(get_view(snapshot, ANONYMOUS), "ldif") == glueman.render(snapshot, "ldif")


@pytest.mark.parametrize("format_name", [*READABLE_FORMATS, "sql"])
def test_public_view_renders_no_job_or_member(format_name):
    invalid_jobs = (
        "[Share]\nID = urn:ce/share\nActivityID = urn:secret-elsewhere\n[Activity]\nID = secret\nBad = 1\nsecret junk\n"
    )
    snapshot = make_snapshot(SITE + invalid_jobs)
    assert "secret-job" in glueman.render(snapshot, format_name)
    view = get_view(snapshot, ANONYMOUS)
    losses = []
    document = glueman.render(view, format_name, losses=losses)
    assert "secret" not in document
    assert "secret" not in str(glueman.validate(view) + losses)
    assert "urn:vo" in document


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("[Location]\nID = a\n[Extension]\nKey = k\nValue = v\nEntityID = urn:secret", id="extension"),
        pytest.param("[UserDomain]\nID = a\nMember = x\n/CN=secret", id="member without key"),
        pytest.param("[Location]\nID = a\n  [ComputingActivity] ; a job\n  ID = secret", id="indented header"),
        pytest.param("[Location]\nID = a\nComputingActivity]\nID = secret\nName = secret", id="malformed header"),
        pytest.param("dn: GLUE2LocationID=a,GLUE2ActivityID=secret,o=glue\nobjectClass: GLUE2Location", id="below job"),
        pytest.param(
            "dn: o=glue\nobjectClass: organization\n\n"
            "dn: o=v,o=glue\nobjectClass: Domain\nGLUE2UserDomainMember: secret",
            id="member outside the model",
        ),
    ],
)
def test_public_view_hides_misplaced_jobs_and_members(text):
    view = get_view(make_snapshot(text), ANONYMOUS)
    assert "secret" not in glueman.render(view, "ldif")
    assert "secret" not in str(glueman.validate(view))


def test_public_view_of_next_snapshot_reuses_redaction_and_indexes():
    site = parse_source(SITE, "site")
    first = make_update(None, [site]).after
    first_view = get_view(first, ANONYMOUS)
    index = first_view.get_index(CLASSES["Share"], "ServingState")
    second = make_update(first, [site, parse_source("[AdminDomain]\nID = OTHER", "other")]).after
    second_view = get_view(second, ANONYMOUS)
    assert second_view.sources[0] is first_view.sources[0]
    assert second_view.get_index(CLASSES["Share"], "ServingState") is index
    assert_view_hides_secrets(second)


@pytest.mark.parametrize("identity", [OPERATOR, create_reader_identity("token 1"), get_anonymous_identity(True)])
def test_get_view_returns_full_snapshot_with_permission(identity):
    snapshot = make_snapshot(SITE)
    assert get_view(snapshot, identity) is snapshot
