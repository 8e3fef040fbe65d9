"""The model files against the standard, and the parsing of values."""

import csv
import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from glueman.model.classes import CLASSES, MODEL_FILES
from glueman.model.data import load_package_toml, read_package_text
from glueman.model.findings import get_finding_codes
from glueman.model.values import TYPES, InvalidValueError, is_placeholder, is_uri_reference
from tests.support.system import ROOT, require_shared


@pytest.mark.parametrize("file_name", MODEL_FILES)
def test_model_file_conforms_to_its_schema(file_name):
    schema = json.loads(read_package_text("schema", "model.schema.json"))
    jsonschema.validate(load_package_toml("schema", file_name), schema)


def test_model_has_all_classes_and_attributes():
    assert len(CLASSES) == 35
    assert sum(len(cls.own_attributes) for cls in CLASSES.values()) == 245
    abstract_names = {cls.name for cls in CLASSES.values() if cls.is_abstract}
    assert abstract_names == {"Entity", "Domain", "Share", "Manager", "Resource", "Policy"}


def _describe_model_attribute(attribute):
    """Return the class, name, type, cardinality and unit of `attribute`, with the type named as in the standard."""
    standard_type_names = {"ID": "URI", "Latitude": "Real32", "Longitude": "Real32"}
    type_name = standard_type_names.get(attribute.type.name, attribute.type.name)
    return attribute.owner.name, attribute.name, type_name, attribute.cardinality, attribute.unit or ""


def _describe_standard_attribute(row):
    """Return the class, name, type, cardinality and unit in `row`, with the unit named as in the model."""
    model_unit_names = {"Ph.CPU": "physical CPU", "Log.CPU": "logical CPU"}
    # The standard has the unit "slot" for FreeJobs, although it describes a number of jobs.
    unit = "job" if row["attribute"] == "FreeJobs" else model_unit_names.get(row["unit"], row["unit"])
    type_name = row["model_type"].split()[-1].removesuffix("_t")
    return row["class"], row["attribute"], type_name, row["model_mult"], unit


def test_model_attributes_match_standard():
    attributes = [*cls.own_attributes.values() for cls in CLASSES.values()]
    with require_shared("facts/attributes.tsv").open() as stream:
        expected = [_describe_standard_attribute(row) for row in csv.DictReader(stream, delimiter="\t")]
    assert [_describe_model_attribute(attribute) for attribute in attributes] == expected


def test_closed_enumerations_match_official_xsd():
    namespaces = {"xs": "http://www.w3.org/2001/XMLSchema"}
    xsd = etree.parse(require_shared("standards/glue-xml/flat.xsd"))
    expected = {
        element.get("name").removesuffix("_t"): set(element.xpath(".//xs:enumeration/@value", namespaces=namespaces))
        for element in xsd.xpath("/*/xs:simpleType[xs:restriction/xs:enumeration]", namespaces=namespaces)
    }
    actual = {name: set(value_type.values) for name, value_type in TYPES.items() if value_type.kind == "closed"}
    assert actual == expected


def test_finding_codes_are_all_used():
    paths = [*(ROOT / "glueman").rglob("*.py"), *(ROOT / "schema/profiles").glob("*.toml")]
    source_code = "".join(path.read_text() for path in paths).replace("'", '"')
    unused_codes = [code for code in get_finding_codes() if f'"{code}"' not in source_code]
    assert unused_codes == []


@pytest.mark.parametrize(
    ("type_name", "text", "expected_value"),
    [
        ("UInt32", "007", 7),
        ("UInt32", "+7", 7),
        ("UInt32", "40.0", 40),
        ("UInt64", "18446744073709551615", 2**64 - 1),
        ("Int32", "-1", -1),
        ("Real32", "3.14159E0", 3.14159),
        ("Real32", "12.50", 12.5),
        ("Real32", ".5", 0.5),
        ("Longitude", "180", 180),
        ("ExtendedBoolean", "TRUE", "true"),
        ("QualityLevel", "Pre-Production", "pre-production"),
        ("OSName", "AlmaLinux", "AlmaLinux"),
        ("URL", "https://[2001:db8::1]:2880", "https://[2001:db8::1]:2880"),
        *(
            ("DateTime", text, "2027-01-02T03:04:00Z")
            for text in (
                "2027-01-02t03:04:00z",
                "2027-01-02 03:04:00 UTC",
                "2027-01-02T04:04+01:00",
                "2027-01-01 22:04:00 -0500",
                "20270102T030400Z",
                "2027-002T03:04Z",
                "2027-01-01T24:00:00-03:04",
                "2027-01-02T03:04:00.000Z",
            )
        ),
    ],
)
def test_parse_returns_canonical_value(type_name, text, expected_value):
    assert TYPES[type_name].parse(text) == expected_value


@pytest.mark.parametrize(
    ("type_name", "text", "expected_hint"),
    [
        ("UInt64", "48h", "expected an integer number of seconds (172800)"),
        ("UInt64", "2-00:00:00", "(172800)"),
        ("UInt64", "1,000", "no separator"),
        ("UInt64", "40.000", "no separator"),
        ("UInt64", "1_000", "no separator"),
        ("UInt64", "\u0663", "expected an integer"),
        pytest.param("UInt64", "9" * 5000, "expected an integer", id="5000 digits"),
        ("UInt32", "-1", "from 0"),
        ("UInt32", "4294967296", "4294967295"),
        ("Real32", "1,5", "comma is ambiguous"),
        ("Real32", "nan", "expected a number"),
        ("Real32", "1e999", "up to"),
        ("Longitude", "-180", "above -180"),
        ("Longitude", "-179.999999", "above -180"),
        ("DateTime", "03/04/2027", "day and month are ambiguous"),
        ("DateTime", "2027-02-30T00:00:00Z", "invalid date or time"),
        ("DateTime", "20270102030405Z", "ISO 8601"),
        ("ServingState", "open", "production, draining"),
        ("URL", "www.example.org", "expected a URL"),
        ("String", "Gen\udce8ve", "not UTF-8"),
        ("String", "\x1b[31m", "U+001B"),
        ("ID", "a\nb", "U+000A"),
        pytest.param("String", "é" * (2**19 + 1), "1 MB", id="too long"),
    ],
)
def test_parse_rejects_invalid_value_with_hint(type_name, text, expected_hint):
    with pytest.raises(InvalidValueError) as exc_info:
        TYPES[type_name].parse(text, "s")
    assert expected_hint in exc_info.value.hint
    assert exc_info.value.value is None


def test_parse_assumes_utc_and_warns_for_time_without_zone():
    with pytest.raises(InvalidValueError) as exc_info:
        TYPES["DateTime"].parse("2027-01-02T03:04:05")
    assert exc_info.value.code == "doubtful-value"
    assert exc_info.value.value == "2027-01-02T03:04:05Z"


def test_is_placeholder_matches_only_placeholders():
    placeholders = [
        999999999,
        10**18 - 1,
        444444,
        "UNDEFINEDVALUE: no daemon",
        "/UNDEFINEDPATH",
        "mailto:user@unknown.invalid",
    ]
    ordinary_values = [0, 99999999, "UNDEFINEDVALUES", "https://ce.example.org/", "invalid"]
    assert all(map(is_placeholder, placeholders))
    assert not any(map(is_placeholder, ordinary_values))


_ANY_URI_SCHEMA = etree.XMLSchema(
    etree.XML('<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a" type="anyURI"/></schema>')
)
_URI_TOKENS = st.sampled_from([*"a1:/?#[]@%_ é", "//", "http://", "urn:a", "%2F", "[::1]"])


@given(st.lists(_URI_TOKENS, max_size=7).map("".join).map(str.strip))
def test_is_uri_reference_accepts_only_valid_xs_any_uri(text):
    element = etree.Element("a")
    element.text = text
    assert _ANY_URI_SCHEMA.validate(element) or not is_uri_reference(text)


def test_type_examples_are_valid_and_canonical():
    for value_type in TYPES.values():
        assert str(value_type.parse(value_type.example)) == value_type.example
