"""Test the output of `host`, `storage` and `endpoint` against the EGI profile and in every format."""

import sqlite3
from contextlib import closing

import pytest

import glueman
from tests.providers.support import make_valid_snapshot, render_srr, run_builtin
from tests.providers.test_endpoint import run_server
from tests.support.certificates import CertificateAuthority
from tests.support.data import READABLE_FORMATS, dump_contents, round_trip

SHARE_OPTIONS = ("--vos=atlas", "--vos=/cms/Role=production", "--retention=replica", "--expiration=neverexpire")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """The output of each builtin, with all the options that the EGI profile needs."""
    directory = tmp_path_factory.mktemp("data")
    authority = CertificateAuthority(tmp_path_factory.mktemp("authority"))
    with run_server(authority.issue("host", "/CN=host", "subjectAltName=IP:127.0.0.1")) as port:
        url = f"davs://127.0.0.1:{port}/"
        probe_options = [f"--url={url}", f"--ca={authority.hashed_directory}"]
        arguments = {
            "host": ["--name=node", *SHARE_OPTIONS],
            "storage": [
                "--name=se",
                f"--shares=DATA={directory}",
                f"--shares=Łódź & <co>={directory}",
                f"--shares=CLOSED={directory}/missing",
                f"--endpoints={url}",
                "--protocols=webdav=1.1",
                "--product=xrootd",
                "--product-version=5.7.1",
                *SHARE_OPTIONS,
            ],
            "endpoint": ["--name=web", "--vos=ops", *probe_options],
        }
        results = {name: run_builtin(name, *options).stdout for name, options in arguments.items()}
        results["probe"] = run_builtin(
            "endpoint", "--kind=storage", "--service=urn:glue2:se/storage", *probe_options
        ).stdout
    return results


@pytest.fixture(scope="module")
def snapshot(outputs):
    return make_valid_snapshot(*outputs.values())


def list_egi_problems(snapshot):
    """Return the errors and warnings, except for the site's own data and for this machine's unlisted OS or platform."""
    return [
        finding
        for finding in glueman.validate(snapshot, "egi", silence=["W042", "W044"])
        if finding.severity != "info" and finding.class_name != "AdminDomain"
    ]


def test_builtins_satisfy_egi_profile(snapshot):
    assert list_egi_problems(snapshot) == []


@pytest.mark.parametrize("builtin", ["host", "storage"])
def test_builtin_without_options_lacks_only_facts_that_cannot_be_measured(builtin, tmp_path):
    problems = list_egi_problems(make_valid_snapshot(run_builtin(builtin, f"--paths={tmp_path}").stdout))
    assert len(problems) == 3
    for name in "MappingPolicy", "RetentionPolicy", "ExpirationMode":
        assert any(name in problem.message for problem in problems)


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_builtin_output_survives_round_trip(snapshot, outputs, format_name):
    copy, losses = round_trip(snapshot, format_name)
    assert losses == []
    assert dump_contents(copy) == dump_contents(snapshot)
    storage_snapshot = make_valid_snapshot(outputs["storage"])
    assert render_srr(round_trip(storage_snapshot, format_name)[0]) == render_srr(storage_snapshot)


def test_builtin_output_survives_in_sql(snapshot):
    losses = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(glueman.render(snapshot, "sql", losses=losses))
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = [*database.execute(f'SELECT * FROM "{table}"') for table in tables]
    assert losses == []
    for entity in snapshot:
        cells = {*row for row in rows if entity.id in row}
        expected = {*values for name, values in entity.values.items() if name in entity.cls.attributes}
        expected |= {extension.value for extension in entity.extensions}
        assert {value for value in expected if isinstance(value, str | int | float)} <= cells, entity.id
