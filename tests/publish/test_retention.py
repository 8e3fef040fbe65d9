"""The effect of failed sources on both kinds of target."""

import shutil

import pytest

from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.source_data import SourceData
from tests.publish.support import SERVICE_DN, SITE, STORAGE, PublisherHarness, TargetSlapd, list_problem_codes
from tests.support import databases
from tests.support.data import PRIVATE, parse_source

COMPUTING_DATA = parse_source(SITE, "computing")
STORAGE_DATA = parse_source(STORAGE, "storage")
COUNTER_DATA = parse_source("[ComputingShare]\nID = urn:ce/share\nRunningJobs = 12345\n", "counters")
ALL_DATA = [COMPUTING_DATA, STORAGE_DATA, COUNTER_DATA]

# The part of NorduGrid's schema that names a job and a user. The OIDs are from the arc for examples.
NORDUGRID_SCHEMA = "\n".join(
    f"attributetype ( 1.3.6.1.4.1.32473.1.{number} NAME '{name}' EQUALITY caseIgnoreMatch"
    " SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )"
    for number, name in enumerate(("nordugrid-job-globalid", "nordugrid-authuser-name"))
)


def make_unavailable(source):
    """Return the data of a `source` that has failed and has no stored output."""
    return SourceData.from_failure(SourceError("source-failed", source, "the source failed"))


def make_withdrawn(data):
    return data._replace(is_failing=True, is_withdrawn=True)


def assign_provider(provider, data):
    return data._replace(provider=provider)


def create_sqlite_database(directory):
    with databases.run_sqlite(directory) as create_database:
        return create_database()


@pytest.fixture(params=["ldap", "sql"])
def target(request, tmp_path):
    """Return a publisher that has published `ALL_DATA`, and a function that dumps its target as text."""
    if request.param == "ldap":
        slapd = request.getfixturevalue("slapd")
        url = slapd.url
        dump_target = slapd.dump
    else:
        database = create_sqlite_database(tmp_path)
        url = database.url

        def dump_target():
            return database.load(".dump").stdout

    publish = PublisherHarness(url, tmp_path)
    publish(build_snapshot(ALL_DATA))
    return publish, dump_target


def test_retention_leaves_target_unchanged_while_sources_are_unavailable(target):
    publish, dump_target = target
    before = dump_target()
    for sources in (
        [COMPUTING_DATA, STORAGE_DATA, make_unavailable("counters")],
        [make_unavailable("computing"), STORAGE_DATA, COUNTER_DATA],
        [make_unavailable("*.ini")],
        [make_withdrawn(data) for data in ALL_DATA],
        [parse_source("", "computing")],
    ):
        assert list_problem_codes(publish(build_snapshot(sources, "SITE"))) == ["publish-held"]
        assert dump_target() == before

    publish.reconfigure(allow_empty=True)
    publish(build_snapshot([parse_source("", "computing")]))
    assert "urn:" not in dump_target()


def test_retention_does_not_block_updates_of_other_sources(target):
    publish, dump_target = target
    new_storage_data = parse_source(STORAGE.replace("urn:se", "urn:new"), "storage")
    publish(build_snapshot([COMPUTING_DATA, new_storage_data, make_unavailable("counters")]))
    dump = dump_target()
    assert "12345" in dump
    assert "urn:new" in dump
    assert "urn:se" not in dump


def test_publisher_keeps_stale_data_with_unknown_health_until_withdrawn(target):
    publish, dump_target = target
    assert "unknown" not in dump_target()

    stale_data = COMPUTING_DATA._replace(is_failing=True)
    assert publish(build_snapshot([stale_data, STORAGE_DATA, COUNTER_DATA])).counts == {"changed": 1}
    assert "unknown" in dump_target()

    publish(build_snapshot([make_withdrawn(COMPUTING_DATA), STORAGE_DATA]))
    assert "urn:ce" not in dump_target()
    assert "urn:se" in dump_target()


@pytest.mark.parametrize("available", [ALL_DATA, []], ids=["one unavailable", "all unavailable"])
def test_retention_excludes_private_data_without_activities(target, available):
    publish, dump_target = target
    job_data = parse_source(PRIVATE + "Description = retained\n", "jobs")
    publish.reconfigure(activities=True)
    publish(build_snapshot([*ALL_DATA, job_data]))
    before = dump_target()
    assert "secret-job" in before
    assert "secret-member" in before

    snapshot = build_snapshot([*available, make_unavailable("jobs")])
    assert not publish(snapshot).counts
    assert dump_target() == before

    publish.reconfigure(activities=False)
    assert list_problem_codes(publish(snapshot)) == ["publish-held"]
    dump = dump_target()
    assert "secret" not in dump
    assert "retained" in dump
    assert "urn:ce/share" in dump

    assert not publish(snapshot).counts
    assert "retained" in dump_target()

    publish(build_snapshot(ALL_DATA))
    assert "urn:vo" not in dump_target()


def test_retention_excludes_job_with_long_id(slapd, tmp_path):
    publish = PublisherHarness(slapd.url, tmp_path, activities=True)
    publish(build_snapshot([COMPUTING_DATA, parse_source(PRIVATE.replace("secret-job", "secret" * 80), "jobs")]))
    assert "GLUE2GroupID=Activity-" in slapd.dump()

    publish.reconfigure(activities=False)
    publish(build_snapshot([COMPUTING_DATA, make_unavailable("jobs")]))
    assert "secret" not in slapd.dump()
    assert SERVICE_DN in slapd.read_entries()


@pytest.mark.parametrize("rdn", ["nordugrid-job-globalid=secret", "nordugrid-authuser-name=secret"])
def test_retention_excludes_entry_below_missing_job_or_user(tmp_path, rdn):
    job_data = parse_source(f"dn: cn=log,{rdn},o=glue\nobjectClass: device\ncn: log\n", "jobs")
    with TargetSlapd(tmp_path, NORDUGRID_SCHEMA).start() as slapd:
        publish = PublisherHarness(slapd.url, tmp_path, activities=True)
        publish(build_snapshot([COMPUTING_DATA, job_data]))
        assert f"cn=log,{rdn},o=glue" in slapd.read_entries()

        publish.reconfigure(activities=False)
        publish(build_snapshot([COMPUTING_DATA, make_unavailable("jobs")]))
        assert "secret" not in slapd.dump()
        assert SERVICE_DN in slapd.read_entries()


def test_ldap_target_removes_members_from_domain_with_foreign_child(slapd, tmp_path):
    publish = PublisherHarness(slapd.url, tmp_path, activities=True)
    publish(build_snapshot([COMPUTING_DATA, parse_source(PRIVATE, "jobs")]))
    slapd.add_group("foreign", "GLUE2DomainID=urn:vo,o=glue")

    publish.reconfigure(activities=False)
    assert list_problem_codes(publish(build_snapshot([COMPUTING_DATA]))) == ["publish-kept"]
    assert "secret" not in slapd.dump()


def test_sql_target_removes_members_from_domain_with_external_reference(tmp_path):
    database = create_sqlite_database(tmp_path)
    publish = PublisherHarness(database.url, tmp_path, activities=True)
    publish(build_snapshot([COMPUTING_DATA, parse_source(PRIVATE, "jobs")]))
    database.load("CREATE TABLE notes (vo TEXT REFERENCES UserDomain (ID)); INSERT INTO notes VALUES ('urn:vo');")

    publish.reconfigure(activities=False)
    assert list_problem_codes(publish(build_snapshot([COMPUTING_DATA]))) == ["publish-kept"]
    assert "secret" not in database.load(".dump").stdout


def test_retention_keeps_removed_source_only_while_its_own_provider_is_unavailable(target):
    publish, dump_target = target
    other_sources = [
        assign_provider("site", COMPUTING_DATA),
        assign_provider("site", STORAGE_DATA),
        assign_provider("broken", make_unavailable("broken")),
    ]
    publish(build_snapshot([*other_sources, assign_provider("overrides", COUNTER_DATA)]))

    failed_pattern = assign_provider("overrides", make_unavailable("*.ini"))
    assert not publish(build_snapshot([*other_sources, failed_pattern])).counts
    assert "12345" in dump_target()

    assert publish(build_snapshot(other_sources)).counts == {"changed": 1}
    assert "12345" not in dump_target()


def test_retention_keeps_configured_site_with_its_retained_services(target):
    publish, dump_target = target
    other_data = assign_provider("other", parse_source("[UserDomain]\nID = urn:vo\n", "other"))
    publish(build_snapshot([assign_provider("site", COMPUTING_DATA), other_data], "SITE"))
    before = dump_target()

    failed_pattern = assign_provider("site", make_unavailable("*.ini"))
    assert not publish(build_snapshot([failed_pattern, other_data], "SITE")).counts
    assert dump_target() == before

    publish(build_snapshot([assign_provider("broken", make_unavailable("broken")), other_data], "SITE"))
    assert "SITE" not in dump_target()


def test_retention_uses_configured_provider_of_each_source(site):
    def run_publish():
        return site.run("publish", "sqlite:///glue.db", status=1).stderr

    site.write("site/a.ini", SITE)
    site.write("storage.ini", STORAGE)
    site.write("overrides/drain.ini", "[ComputingShare]\nID = urn:ce/share\nServingState = draining\n")
    site.configure(
        '[providers.site]\nfile = "site/*.ini"\n[providers.storage]\nfile = "storage.ini"\n'
        '[providers.broken]\ncommand = ["false"]\n'
        '[providers.overrides]\nfile = "overrides/*.ini"\nallow_empty = true\n'
    )
    run_publish()

    (site.directory / "overrides/drain.ini").unlink()
    assert "0 added, 1 changed, 0 deleted" in run_publish()

    (site.directory / "site/a.ini").unlink()
    shutil.rmtree(site.directory / "state")
    assert "0 added, 0 changed, 0 deleted" in run_publish()
