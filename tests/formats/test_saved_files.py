"""A file that an editor or a shell has altered reads like the original, or gives a message that names the cause."""

import codecs
import gzip

import pytest

import glueman
from glueman.ldap.dn import PARSED_DNS
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from tests.support.data import dump_contents, get_codes, get_entity, make_snapshot, parse_source, round_trip
from tests.support.system import EXAMPLE

EXAMPLE_SITE = glueman.load(EXAMPLE)
DOCUMENTS = {name: glueman.render(EXAMPLE_SITE, name).encode() for name in ("ini", "ldif", "xml", "json")}


def collect_messages(data, format_name):
    """Return the messages of all findings for `data`, or that of the error that rejects it."""
    try:
        source_data = parse_source(data, format_name=format_name)
    except SourceError as error:
        return error.message
    return " ".join(finding.message for finding in source_data.findings)


@pytest.mark.parametrize("format_name", DOCUMENTS)
@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"), id="bom-crlf"),
        pytest.param(lambda data: codecs.BOM_UTF8 + b"\n" + data, id="bom-empty-line"),
        pytest.param(lambda data: data.replace(b"\n", b"\r"), id="cr"),
        pytest.param(lambda data: data.rstrip(), id="no-final-newline"),
    ],
)
def test_readers_ignore_bom_and_line_endings(format_name, transform):
    snapshot = make_snapshot(transform(DOCUMENTS[format_name]))
    assert dump_contents(snapshot) == dump_contents(make_snapshot(DOCUMENTS[format_name]))
    assert get_codes(snapshot) == []


@pytest.mark.parametrize("format_name", DOCUMENTS)
@pytest.mark.parametrize(
    ("transform", "expected_text"),
    [
        pytest.param(lambda data: gzip.compress(data, mtime=0), "compressed", id="gzip"),
        pytest.param(lambda data: b"```\n" + data + b"```\n", "Markdown fence", id="fence"),
        pytest.param(lambda data: b"\x1b[32m" + data, "colour codes", id="colour"),
        pytest.param(lambda data: b"Warning: no quota\n" + data, '"Warning: no quota"', id="warning"),
        pytest.param(lambda _: b"<!DOCTYPE html>\n<html><br></html>", "web page", id="error-page"),
    ],
)
def test_readers_name_cause_of_corruption(format_name, transform, expected_text):
    assert expected_text in collect_messages(transform(DOCUMENTS[format_name]), format_name)


@pytest.mark.parametrize(
    ("format_name", "data", "expected_text"),
    [
        *((name, DOCUMENTS[name].decode().encode("utf-16"), "perhaps UTF-16") for name in ("ini", "ldif", "json")),
        *((name, DOCUMENTS[name].decode().encode("latin-1"), "not UTF-8") for name in ("ini", "xml", "json")),
        ("json", b'{"UserDomain": [{"ID": "vo"},\n]}', "remove the comma"),
        ("json", b'// ours\n{"UserDomain": []}', "no comments"),
        ("json", b"{'UserDomain': []}", "straight double quotes"),
        ("json", DOCUMENTS["json"] * 2, "one object"),
        ("json", DOCUMENTS["json"][:500], "is the document truncated?"),
        (
            "ldif",
            b"".join(b"  " + line for line in DOCUMENTS["ldif"].splitlines(keepends=True)),
            "remove the indentation",
        ),
        ("ldif", DOCUMENTS["ldif"].replace(b"\n", b"\n\n"), "an empty line ends an entry"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_readers_name_cause_of_format_specific_error(format_name, data, expected_text):
    assert expected_text in collect_messages(data, format_name)


def test_ini_reader_keeps_trailing_comment_in_value_and_warns():
    text = '[UserDomain]\nID = vo\nName = ours  # checked\nDescription = queue #2\nOtherInfo = "a ; b"\nLevel = 1 ; top'
    source_data = parse_source(text)
    findings = source_data.findings
    assert [(finding.code, finding.line) for finding in findings] == [("doubtful-value", 3), ("bad-value", 6)]
    assert all("start a comment only" in finding.message for finding in findings)

    reparsed, _ = round_trip(build_snapshot([source_data]), "ini")
    assert get_entity(reparsed, "UserDomain", "vo")["Name"] == "ours  # checked"
    assert not reparsed.sources[0].findings


def test_ldif_reader_validates_link_taken_from_dn():
    snapshot = make_snapshot("dn: GLUE2LocationID=here,GLUE2ServiceID=a\\00b,o=glue\nobjectClass: GLUE2Location\n")
    assert get_codes(snapshot) == ["bad-value"]
    assert "\0" not in glueman.render(snapshot, "xml")


@pytest.mark.parametrize(
    "dn", ["cn=\\\u2028a,o=grid", "cn=\\C2\\A0a", "cn=\x1c", "cn=a+sn=b\x85", "cn=a+sn=b\\ ,o=grid"]
)
def test_dn_canonicalization_is_idempotent(dn):
    parsed_dn = PARSED_DNS[dn]
    assert PARSED_DNS[parsed_dn.dn] == parsed_dn
