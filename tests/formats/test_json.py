import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import glueman
from glueman.formats.json.mapping import is_array
from glueman.model.errors import SourceError
from tests.support.data import build_full_site, get_codes, make_snapshot, parse_source
from tests.support.system import ROOT

SCHEMA = json.loads((ROOT / "realizations/json/glue2.schema.json").read_text())
FULL_SITE = make_snapshot(build_full_site())
FULL_SITE_DOCUMENT = json.loads(glueman.render(FULL_SITE, "json"))
BOUNDARY_NUMBERS = st.sampled_from(
    [-(2**31) - 1, -180, -91, -90, -1, 0, 0.5, 90, 180, 181, 2**31, 2**32 - 1, 2**32, 2**64 - 1, 2**64, 1e39]
)
SAMPLE_STRINGS = st.sampled_from(
    ["production", "online", "none", "two words", "https://example.org/", "2027-01-01T00:00:00Z", "1st"]
)


def test_json_schema_is_valid_and_accepts_writer_output():
    Draft202012Validator.check_schema(SCHEMA)
    Draft202012Validator(SCHEMA).validate(FULL_SITE_DOCUMENT)


@given(st.data())
def test_json_schema_agrees_with_reader_validation(data):
    cls = data.draw(st.sampled_from(list(FULL_SITE))).cls
    attribute = data.draw(st.sampled_from(list(cls.attributes.values())))
    value = data.draw(st.none() | (BOUNDARY_NUMBERS if attribute.type.is_number else SAMPLE_STRINGS))
    members = dict(FULL_SITE_DOCUMENT[cls.name][0])
    if attribute.name == "Type":
        members.pop("OtherType", None)
    if value is None:
        members.pop(attribute.name, None)
    else:
        members[attribute.name] = [value] if is_array(attribute) else value
    document = {cls.name: [members]}
    # A valid entity keeps the reader from rejecting the whole document.
    document.setdefault("Location", []).append({"ID": "other"})

    has_no_errors = get_codes(make_snapshot(json.dumps(document))) == []
    assert Draft202012Validator(SCHEMA).is_valid(document) == has_no_errors


def test_json_reader_accepts_official_spellings_and_loose_types():
    (location,) = make_snapshot(
        '{"location": {"ID": "a", "PostalCode": 1211, "OtherInfo": "one", "Name": null,'
        ' "Extension": {"N": [1.50, true]}}}'
    )
    assert location["PostCode"] == "1211"
    assert location["OtherInfo"] == ("one",)
    assert location["Name"] is None
    assert [extension.value for extension in location.extensions] == ["1.50", "true"]


def test_json_reader_reports_duplicate_key_at_line_of_entity():
    snapshot = make_snapshot('{"Location": [\n{"ID": "a"},\n{"ID": "b", "Name": "x", "Name": "y"}]}')
    (finding,) = glueman.validate(snapshot)
    assert finding.code == "conflict"
    assert finding.line == 3
    assert finding.id == "b"


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        pytest.param('{"Location": [\n{"ID": "a"},]}', "test:2: .* not JSON", id="trailing-comma"),
        pytest.param("[]", "one object", id="array"),
        pytest.param('{"a": ' + "[" * 100_000, "more than 64 deep", id="recursion-limit"),
        pytest.param('{"Location": {"ID": "a", "Name": ' + "[" * 70 + "]" * 70 + "}}", "more than 64 deep", id="deep"),
        pytest.param('{"error": "not found"}', 'unknown class "error"', id="error-response"),
    ],
)
def test_json_reader_rejects_unreadable_document(text, expected_pattern):
    with pytest.raises(SourceError, match=expected_pattern):
        parse_source(text, format_name="json")
