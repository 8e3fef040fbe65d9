import configparser
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glueman
from glueman.formats.registry import read_source
from glueman.model.classes import CLASSES
from glueman.model.errors import SourceError
from glueman.snapshot.build import build_snapshot
from tests.support.data import SERVICE, SHARE, dump_contents, get_codes, get_entity, make_snapshot, parse_source
from tests.support.system import EXAMPLE

EXAMPLE_INI = EXAMPLE.read_text(encoding="utf-8")
EQUIVALENT_VARIANTS = {
    "bom": "\ufeff" + EXAMPLE_INI,
    "crlf": EXAMPLE_INI.replace("\n", "\r\n"),
    "cr": EXAMPLE_INI.replace("\n", "\r"),
    "trailing-whitespace": EXAMPLE_INI.replace("\n", " \t\n"),
    "indented": EXAMPLE_INI.replace("\n", "\n    "),
    "no-spaces": EXAMPLE_INI.replace(" = ", "="),
    "no-empty-lines": EXAMPLE_INI.replace("\n\n", "\n").rstrip(),
    "header-label": EXAMPLE_INI.replace("[Location]", "\ufeff[ location  main building ]"),
    "case-comment-empty-value": EXAMPLE_INI.replace(
        "ServingState = production", "SERVINGSTATE = Production\n; a comment\nOtherInfo ="
    ),
    "boolean-case-quoted-number": EXAMPLE_INI.replace("= true", "= True").replace("= 120", '= "120"'),
    "continuation-lines": EXAMPLE_INI.replace("Tag = gpu\nTag = eu", "Tag =\n\tgpu\n\n\t# none\n\teu"),
    "indented-key": EXAMPLE_INI.replace("\nServiceID = urn:glue2:ce", "\n  ComputingServiceID = urn:glue2:ce"),
}
FUZZ_TOKENS = [
    "[Location]",
    "[Extension]",
    "[",
    "]",
    "ID = a",
    "Name",
    " = ",
    '"',
    "\\",
    "\n",
    "\n ",
    "#",
    "Extension.",
    "DomainID",
    "\udcff",
]


def parse_share(extra_lines):
    """Return the test share with `extra_lines` appended from line 15, and all findings."""
    snapshot = make_snapshot(SERVICE + SHARE + extra_lines)
    return get_entity(snapshot, "Share", "urn:ce/share"), glueman.validate(snapshot)


@pytest.mark.parametrize("variant", EQUIVALENT_VARIANTS)
def test_ini_reader_accepts_equivalent_syntax(variant):
    snapshot = make_snapshot(EQUIVALENT_VARIANTS[variant].encode())
    assert dump_contents(snapshot) == dump_contents(make_snapshot(EXAMPLE_INI))
    assert glueman.validate(snapshot) == []


def test_ini_reader_accepts_configparser_output():
    parser = configparser.ConfigParser()
    parser["ComputingShare long"] = {"ID": "urn:a", "ServingState": "closed", "OtherInfo": "GRID=EGI\nProfile=x\n[1]"}
    stream = io.StringIO()
    parser.write(stream)
    (share,) = make_snapshot(stream.getvalue())
    assert share["OtherInfo"] == ("GRID=EGI", "Profile=x", "[1]")


def test_ini_reader_ignores_section_names_with_default_class():
    data = b"[long queue]\nID = urn:a\nServingState = closed\n[service]\nID = urn:b\nServingState = closed\n"
    snapshot = build_snapshot([read_source(data, "s", "ini", CLASSES["ComputingShare"])])
    assert [entity.cls.name for entity in snapshot] == ["ComputingShare", "ComputingShare"]


def test_ini_reader_keeps_comment_characters_and_quotes_inside_values():
    share, _ = parse_share('Name = a # b ; c\nTag = "x" y\nTag = " two\\nlines "\nDescription = 100% = all\n')
    assert share["Name"] == "a # b ; c"
    assert share["Tag"] == ('"x" y', " two\nlines ")
    assert share["Description"] == "100% = all"


def test_finding_is_formatted_like_compiler_diagnostic():
    _, (finding,) = parse_share("MaxWallTime = 48h")
    assert str(finding) == (
        "0:15: error[bad-value] ComputingShare urn:ce/share:"
        ' MaxWallTime is "48h"; expected an integer number of seconds (172800)'
    )


@pytest.mark.parametrize(
    ("text", "expected_code", "expected_line", "expected_text"),
    [
        ("MaxWalTime = 1", "unknown-attribute", 15, "did you mean MaxWallTime?"),
        ("  Name = a\n  MaxWalTime = 1", "unknown-attribute", 16, "did you mean MaxWallTime?"),
        ("StorageServiceID = urn:se", "unknown-attribute", 15, "StorageServiceID"),
        ("Error: cannot connect", "syntax", 15, "Key = value"),
        ("\x1b[31msqueue: error: x=1", "syntax", 15, "\\x1b[31m"),
        ('Name = "C:\\queues"', "bad-value", 15, "JSON string"),
        ("FreeSlots = 1\nFreeSlots = 2", "conflict", 16, '"2" is dropped'),
        ("ID = another\nServingState = closed", "conflict", 15, "second ID"),
        ("[ComputingShar]\nID = b\nServingState = closed", "unknown-class", 15, "did you mean ComputingShare?"),
        ("[ComputingShare] # b\nServingState = closed", "syntax", 15, "end the line with ]"),
        ("[ComputingShare]\nServingState = closed", "missing-id", 15, "no usable ID"),
        (
            "[Domain]\nID = SITE\n[AdminDomain]\nID = SITE\nDomainID = EGI",
            "unknown-attribute",
            19,
            "ParentDomainID or ChildDomainID",
        ),
        (
            "[Extension]\nKey = k\nValue = v\nEntityID = urn:nothing",
            "dangling-link",
            15,
            "name the owner with its class",
        ),
    ],
)
def test_ini_reader_drops_only_invalid_line(text, expected_code, expected_line, expected_text):
    share, (finding,) = parse_share(text)
    assert finding.code == expected_code
    assert finding.line == expected_line
    assert expected_text in str(finding)
    assert share["ServingState"] == "production"


def test_ini_reader_drops_only_value_with_invalid_utf8():
    snapshot = make_snapshot(EXAMPLE_INI.encode("latin-1"))
    assert get_codes(snapshot) == ["not-utf8"]
    assert len(snapshot) == len(make_snapshot(EXAMPLE_INI))


def test_ini_reader_rejects_utf16_and_names_encoding():
    with pytest.raises(SourceError, match="UTF-16"):
        parse_source(EXAMPLE_INI.encode("utf-16"))


def test_ini_reader_keeps_local_id_of_extension_section():
    share, findings = parse_share("[Extension]\nLocalID = e1\nKey = a = b\nValue = v\nEntityID = urn:ce/share")
    assert share.extensions == (("a = b", "v", "e1"),)
    assert findings == []


def test_ini_reader_rejects_source_with_too_many_syntax_errors():
    with pytest.raises(SourceError, match=r"test:15: .* more than 10000 lines are unreadable"):
        parse_source(SERVICE + SHARE + "junk\n" * 1_000_000)


def test_ini_reader_only_counts_findings_beyond_limit():
    _, findings = parse_share("FreeSlots = x\n" * 10_050)
    assert len(findings) == 10_001
    assert sum(finding.repeats for finding in findings) == 10_050


@given(st.lists(st.sampled_from(FUZZ_TOKENS), max_size=20).map("".join))
def test_ini_round_trips_any_readable_input(text):
    with suppress(SourceError):
        snapshot = build_snapshot([parse_source(text.encode(errors="surrogateescape"), format_name="ini")])
        line_count = text.count("\n") + 1
        assert all(1 <= finding.line <= line_count for finding in glueman.validate(snapshot))
        assert dump_contents(make_snapshot(glueman.render(snapshot, "ini"))) == dump_contents(snapshot)
