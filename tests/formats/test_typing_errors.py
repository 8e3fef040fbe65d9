"""In every input format, a likely typing error is read as intended, or has a finding that names the field."""

import base64
import json
from xml.sax.saxutils import escape

import pytest

import glueman
from glueman.ldap.mapping import get_ldap_name
from glueman.model.classes import CLASSES
from tests.support.data import ENDPOINT, READABLE_FORMATS, SERVICE, SHARE, get_codes, make_snapshot, round_trip

REQUIRED_VALUES = {
    "MappingPolicy": {"ID": "urn:x", "Scheme": "basic"},
    "ComputingShare": {"ID": "urn:x", "ServingState": "production"},
    "ComputingService": {"ID": "urn:x", "Type": "org.example.ce", "QualityLevel": "production"},
    "ComputingEndpoint": {"ID": "urn:x"},
}
SYNTAXES = ("ini", "xml", "json", "ldif", "ldif-base64")
SHARE_ENTRY = """\
dn: GLUE2ShareID=urn:x,GLUE2ServiceID=urn:ce,o=glue
objectClass: GLUE2ComputingShare
GLUE2ShareServiceForeignKey: urn:ce
GLUE2ComputingShareServingState: production
"""


def format_entity(syntax, class_name, name, text):
    """Return a document in `syntax` with one entity, whose field `name` is exactly `text`."""
    values = REQUIRED_VALUES[class_name] | {name: text}
    if syntax == "json":
        return json.dumps({class_name: [values]})
    if syntax == "ini":
        return f"[{class_name}]\n" + "".join(f"{key} = {value}\n" for key, value in values.items())
    if syntax == "xml":
        elements = "".join(f"<{key}>{escape(value)}</{key}>" for key, value in values.items())
        return f"<GLUE2><{class_name}>{elements}</{class_name}></GLUE2>"
    cls = CLASSES[class_name]
    lines = [f"dn: GLUE2{cls.top.name}ID=urn:x,o=glue", f"objectClass: GLUE2{class_name}"]
    for key, value in values.items():
        ldap_name = "GLUE2ServiceAdminDomainForeignKey" if key in cls.links else get_ldap_name(cls, cls.fields[key])
        encoded_value = f": {base64.b64encode(value.encode()).decode()}" if syntax == "ldif-base64" else f" {value}"
        lines.append(f"{ldap_name}:{encoded_value}")
    return "\n".join(lines) + "\n"


def read_entity(text):
    """Return the values of the only entity in `text`, and the reader's findings as codes with attribute names."""
    (source_data,) = make_snapshot(text.encode()).sources
    (fragment,) = source_data.fragments
    return fragment.values, [(finding.code, finding.attribute) for finding in source_data.findings]


MISTYPED_RULES = [
    *("vo:atlas, vo:cms", "vo:atlas,cms", "vo:atlas vo:cms", "atlas, cms", "[vo:atlas]", "['vo:atlas', 'vo:cms']"),
    *("'vo:atlas'", "“vo:atlas”", "vo:'atlas'", "'dn:/CN=x'", "vo:atlas;", "vo:atlas,", "vo:atlas # production"),
    *("atlas cms", "dn:/DC=ch/CN=a, dn:/DC=ch/CN=b", 'dn:"/DC=ch/CN=x"'),
    *("vo=atlas", "vo atlas", "vo;atlas", "v0:atlas", "vo:", "- vo:atlas", "ALL;", "DENY:vo:a, vo:b", "vo:at\u200blas"),
]
MISTYPED_VALUES = [
    *(("MappingPolicy", "Rule", rule) for rule in MISTYPED_RULES),
    *(("ComputingShare", "Name", text) for text in ("'long'", "„long“", "long;", "long,", "= long", "\u200blong")),
    *(("ComputingShare", "Tag", text) for text in ("gpu, eu", "gpu,eu", "[gpu]")),
    ("ComputingService", "Type", "'org.example.ce'"),
    ("ComputingService", "Capability", "data.transfer, information.discovery"),
    ("ComputingService", "AdminDomainID", "'SITE'"),
    ("ComputingService", "AdminDomainID", "SITE;"),
]
VALID_RULES = [
    *("ALL", "NONE", "atlas", "vo:atlas", "VO:vo.france-grilles.fr", "vo:*", "vo: atlas", "/atlas/Role=production"),
    *(
        "VOMS:/atlas/Role=pilot/Capability=NULL",
        "fqan:/atlas/*",
        "DENY:VOMS:/cms/Role=pilot",
        "dn:CN=O'Neil, O=Example",
    ),
    "MYPROXY:authorized_renewers=/DC=org/CN=wms.example.org",
]
VALID_VALUES = [
    *(("MappingPolicy", "Rule", rule) for rule in VALID_RULES),
    ("ComputingShare", "Name", "Queue #2, for Genève"),
    ("ComputingShare", "Description", "'Fast' nodes, or so we're told;"),
    ("ComputingShare", "OtherInfo", "a, b"),
    ("ComputingEndpoint", "TrustedCA", "CN=CA, O=Example"),
]


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_reader_warns_about_punctuation_in_value(syntax):
    for class_name, name, text in MISTYPED_VALUES:
        values, findings = read_entity(format_entity(syntax, class_name, name, text))
        assert values[name] == (text,)
        assert findings == [("doubtful-value", name)], text


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_reader_accepts_legitimate_punctuation(syntax):
    for class_name, name, text in VALID_VALUES:
        values, findings = read_entity(format_entity(syntax, class_name, name, text))
        assert values[name] == (text,)
        assert findings == [], text


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_reader_ignores_whitespace_around_value(syntax):
    for text in "long ", " long", "long\t", "long\xa0", "long\n":
        document = format_entity(syntax, "ComputingShare", "Name", text)
        values, findings = read_entity(document)
        assert values["Name"] == ("long",)
        assert findings == []


@pytest.mark.parametrize(
    "text",
    ["[Location]\nID = a\nExtension.K = '4'", """{"Location": [{"ID": "a", "Extension": {"K": "'4'"}}]}"""],
    ids=["ini", "json"],
)
def test_reader_warns_about_quotes_in_extension(text):
    values, findings = read_entity(text)
    assert values["Extension"][0].value == "'4'"
    assert findings == [("doubtful-value", "Extension")]


def test_json_reader_ignores_whitespace_in_extension():
    values, _ = read_entity('{"Location": [{"ID": "a", "Extension": {" Owner ": " physics "}}]}')
    assert [extension[:2] for extension in values["Extension"]] == [("Owner", "physics")]


@pytest.mark.parametrize("format_name", READABLE_FORMATS)
def test_round_trip_keeps_quoted_whitespace_or_reports_loss(format_name):
    snapshot = make_snapshot(SERVICE + SHARE + 'Name = "long "\n')
    reloaded, losses = round_trip(snapshot, format_name)
    (share,) = glueman.query(reloaded, "ComputingShare")
    is_lossy = format_name in ("json", "ldif")
    assert share["Name"] == ("long" if is_lossy else "long ")
    assert [loss.attribute for loss in losses] == (["Name"] if is_lossy else [])


@pytest.mark.parametrize("previous_line", ["GLUE2EntityName: long", "GLUE2EntityName: long\n# A comment"])
@pytest.mark.parametrize("indent", [" ", "    "])
def test_ldif_reader_reads_indented_attribute_and_warns(previous_line, indent):
    text = f"{SHARE_ENTRY}{previous_line}\n{indent}GLUE2ComputingShareMaxWallTime: 172800\n"
    values, findings = read_entity(text)
    assert values["Name"] == ("long",)
    assert values["MaxWallTime"] == (172800,)
    assert findings == [("doubtful-value", "MaxWallTime")]
    assert make_snapshot(text).sources[0].findings[0].line == text.count("\n")


@pytest.mark.parametrize(
    ("lines", "expected_name", "expected_codes"),
    [
        ("GLUE2EntityName: long\n # A comment", "long", []),
        ("GLUE2EntityName: long\n objectClass: GLUE2Share", "long", []),
        ("GLUE2EntityName: long\n GLUE2ComputingShareMaxWalTime: 1", "long", ["unknown-attribute"]),
        ("GLUE2EntityName: long # A comment", "long # A comment", ["doubtful-value"]),
        ("GLUE2EntityName: long\n er: still", "longer: still", []),
        # A line of 76 characters was folded by a program, so the next line continues it.
        (
            f"GLUE2EntityName: {'x' * 59}\n GLUE2EntityValidity: 1",
            f"{'x' * 59}GLUE2EntityValidity: 1",
            ["doubtful-value"],
        ),
    ],
)
def test_ldif_reader_tells_continuation_from_indented_line(lines, expected_name, expected_codes):
    values, findings = read_entity(f"{SHARE_ENTRY}{lines}\n")
    assert values["Name"] == (expected_name,)
    assert [code for code, _ in findings] == expected_codes


@pytest.mark.parametrize(
    ("key", "line", "expected_codes"),
    [
        ("Tag", "MaxWalTime = 60", ["unknown-attribute"]),
        ("Tag", "MaxWalTime=60", ["unknown-attribute"]),
        ("Tag", "Colour = red", ["unknown-attribute"]),
        ("Tag", "MaxWallTime: 60", ["syntax"]),
        ("Tag", "Extension.Colour: red", ["syntax"]),
        ("Tag", "MaxWallTime 60", ["syntax"]),
        ("Tag", "Max Wall Time = 60", ["syntax"]),
        ("Tag", "rack 60", []),
        ("Tag", "arch=arm", []),
        ("OtherInfo", "MaxWalTime = 60", ["unknown-attribute"]),
        ("OtherInfo", "MaxWallTimes=60", []),
        ("OtherInfo", "Colour = red", []),
    ],
)
def test_ini_reader_tells_continuation_from_mistyped_assignment(key, line, expected_codes):
    values, findings = read_entity(f"{SHARE}{key} = first\n    {line}\n")
    assert values[key] == (("first",) if expected_codes else ("first", line))
    assert [code for code, _ in findings] == expected_codes


@pytest.mark.parametrize(
    ("end_time", "expected_codes"),
    [("2030-01-01T09:00:00+02:00", ["bad-downtime"]), ("2030-01-01T08:00:00Z", []), ("2030-01-02T00:00:00Z", [])],
)
@pytest.mark.parametrize(("section", "prefix"), [(ENDPOINT, ""), (SHARE, "Extension.")], ids=["endpoint", "share"])
def test_validate_rejects_downtime_that_ends_before_start(section, prefix, end_time, expected_codes):
    first_source = f"{SERVICE}{section}{prefix}DowntimeStart = 2030-01-01T08:00:00Z\n"
    assert get_codes(make_snapshot(first_source, f"{section}{prefix}DowntimeEnd = {end_time}\n")) == expected_codes
