"""WQL and CQL: examples through ExecQuery, and properties checked against SQLite and regular expressions."""

import re
import sqlite3
from contextlib import closing
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glueman.formats.cim.classes import GLUE_NAMESPACE
from glueman.model.errors import QueryTimeoutError
from glueman.serve.cim.errors import CimError, Status
from glueman.serve.cim.query import parse_query
from glueman.snapshot.filters import ORDERING_OPERATORS, select_entities
from tests.cim.support import SPECIAL_ID, get_ids, raises_cim_error
from tests.support.data import make_snapshot

SELECT_SHARES = "SELECT * FROM GLUE2_ComputingShare"
# The other two shares in the test data: one with many attributes, and one with few.
FULL_ID = "urn:ce/share"
MINIMAL_ID = "123"


@pytest.mark.parametrize(
    ("language", "condition", "expected_ids"),
    [
        ("WQL", "freeslots >= 1.5 and ServingState = 'PRODUCTION'", {FULL_ID}),
        ("WQL", "100 > FreeSlots", {SPECIAL_ID}),
        ("WQL", "NOT FreeSlots > 100", {SPECIAL_ID}),
        ("WQL", "FreeSlots < UsedSlots", {SPECIAL_ID}),
        ("WQL", "MaxWallTime = 18446744073709551615", {FULL_ID}),
        ("WQL", "Preemption", {FULL_ID}),
        ("WQL", "Preemption <> TRUE", {MINIMAL_ID}),
        ("WQL", "Preemption IS NULL", {SPECIAL_ID}),
        ("WQL", "Tag = 'eu'", {FULL_ID}),
        ("WQL", "Tag != 'eu'", set()),
        ("WQL", "EndpointID = \"urn:elsewhere\" OR ID = '123'", {FULL_ID, MINIMAL_ID}),
        ("WQL", "CreationTime = '20270101133000.000000+060'", {FULL_ID}),
        ("WQL", "CreationTime > '2027-01-01T12:30:00Z'", set()),
        ("WQL", "ID LIKE '[0-9]_[^4]'", {MINIMAL_ID}),
        ("WQL", r"ID LIKE '%\'é''%'", {SPECIAL_ID}),
        ("WQL", "Name NOT LIKE 'l%'", {SPECIAL_ID}),
        ("WQL", "__THIS ISA 'GLUE2_Share' AND 1 = 1", {FULL_ID, SPECIAL_ID, MINIMAL_ID}),
        ("DMTF:CQL", "GLUE2_ComputingShare.Name LIKE 'lx*o.*'", {FULL_ID}),
        ("DMTF:CQL", r"Name LIKE 'lon\.'", set()),
        ("CQL", "Name LIKE '%on%'", {FULL_ID}),
        ("DMTF:CQL", "CreationTime < DATETIME('20280101000000.000000+000')", {FULL_ID}),
    ],
)
def test_exec_query_returns_instances_matching_condition(client, language, condition, expected_ids):
    assert get_ids(client.ExecQuery(language, f"{SELECT_SHARES} WHERE {condition}")) == expected_ids


def test_exec_query_supports_columns_aliases_and_subclass_properties(client):
    text = "SELECT s.Name, id FROM GLUE2_Entity AS s WHERE s ISA GLUE2_Share AND s.GLUE2_ComputingShare::FreeSlots > 5"
    [share] = client.ExecQuery("DMTF:CQL", text)
    assert share.classname == "GLUE2_ComputingShare"
    assert dict(share.items()) == {"ID": FULL_ID, "Name": "long"}


def test_exec_query_selects_extensions_and_associations(client):
    [extension] = client.ExecQuery("WQL", "SELECT EntityID FROM GLUE2_Extension WHERE Key = 'Owner'")
    assert extension["EntityID"] == FULL_ID
    text = "SELECT * FROM GLUE2_Share_Service WHERE Service ISA GLUE2_ComputingService AND NOT Share.Name <> 'long'"
    assert [association["Share"]["ID"] for association in client.ExecQuery("DMTF:CQL", text)] == [FULL_ID]


def test_exec_query_accepts_long_and_deeply_nested_conditions(client):
    long_condition = " OR ".join(f"ID = '{number}'" for number in range(5000))
    assert get_ids(client.ExecQuery("WQL", f"{SELECT_SHARES} WHERE {long_condition}")) == {MINIMAL_ID}
    nested_condition = "(Name = 'x' OR ID = '123' AND " * 64 + "1 = 1" + ")" * 64
    assert get_ids(client.ExecQuery("WQL", f"{SELECT_SHARES} WHERE {nested_condition}")) == {MINIMAL_ID}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("DELETE FROM GLUE2_Share", "expected SELECT"),
        ("SELECT FROM GLUE2_Share", "expected a property"),
        ("SELECT * FROM GLUE2_Shore", "did you mean GLUE2_Share"),
        ("SELECT Nmae FROM GLUE2_Share", "did you mean Name"),
        (f"{SELECT_SHARES} ORDER BY Name", "ORDER"),
        (f"{SELECT_SHARES} WHERE", "character 41 .* found the end"),
        (f"{SELECT_SHARES} WHERE Name = 'x", "unterminated string"),
        (f"{SELECT_SHARES} WHERE Name = 5", "Name is a string"),
        (f"{SELECT_SHARES} WHERE FreeSlots = 'many'", "not a number"),
        (f"{SELECT_SHARES} WHERE FreeSlots LIKE '1%'", "string property"),
        (f"{SELECT_SHARES} WHERE Preemption < TRUE", "no order"),
        (f"{SELECT_SHARES} WHERE CreationTime > 'today'", "ISO 8601"),
        pytest.param(f"{SELECT_SHARES} WHERE {'(' * 65}1 = 1{')' * 65}", "64 levels", id="parentheses"),
        pytest.param(f"{SELECT_SHARES} WHERE {'NOT ' * 5000}1 = 1", "64 levels", id="negations"),
        pytest.param(f"{SELECT_SHARES} WHERE Name LIKE '{'_' * 1001}'", "1000 characters", id="pattern length"),
        pytest.param(SELECT_SHARES + " " * 2**20, "query is longer than 1048576 characters", id="query length"),
    ],
)
def test_exec_query_rejects_invalid_query_with_explanation(client, text, expected_message):
    with raises_cim_error("INVALID_QUERY", expected_message):
        client.ExecQuery("WQL", text)


def test_exec_query_rejects_unknown_language(client):
    with raises_cim_error("QUERY_LANGUAGE_NOT_SUPPORTED"):
        client.ExecQuery("XQuery", SELECT_SHARES)


# The same table as shares and in SQLite. The ID of a share is the index of its row.
COLUMNS = ("Name", "FreeSlots", "UsedSlots")
ROWS = list(product((None, "a", "ab", "b'a", "aab"), (None, 0, 2), (None, 2)))


def build_share_section(index, row):
    attributes = "".join(f"{column} = {value}\n" for column, value in zip(COLUMNS, row) if value is not None)
    return f"[ComputingShare]\nID = {index}\nServingState = closed\n{attributes}"


SNAPSHOT = make_snapshot("".join(build_share_section(index, row) for index, row in enumerate(ROWS)))


def select_row_indexes(condition, language="WQL"):
    query = parse_query(GLUE_NAMESPACE, language, f"{SELECT_SHARES} WHERE {condition}")
    return {int(entity.id) for entity in select_entities(SNAPSHOT, query.cls.model, query.where)}


def join_tokens(*parts):
    """Return a strategy that joins one value from each of `parts`: a strategy, or choices separated by "|"."""
    strategies = [st.sampled_from(part.split("|")) if isinstance(part, str) else part for part in parts]
    return st.tuples(*strategies).map(" ".join)


OPERATORS = "=|<>|!=|<|<=|>|>="
NUMBER_OPERANDS = "FreeSlots|UsedSlots|0|2|1.5|-1|NULL"
STRING_OPERANDS = "Name|'a'|'b''a'|''|NULL"
OTHER_TOKENS = "(|)|.|::|*|'|\"|\\|'['|1e999|AND|NOT|IS|ISA|LIKE|TRUE|__THIS|GLUE2_Share|Tag"

PREDICATES = st.one_of(
    join_tokens(NUMBER_OPERANDS, OPERATORS, NUMBER_OPERANDS),
    join_tokens(STRING_OPERANDS, OPERATORS, STRING_OPERANDS),
    join_tokens(f"{NUMBER_OPERANDS}|{STRING_OPERANDS}", "IS NULL|IS NOT NULL"),
    join_tokens("Name", "LIKE|NOT LIKE", st.text("ab%_", max_size=5).map("'{}'".format)),
)
CONDITIONS = st.recursive(
    PREDICATES,
    lambda inner: join_tokens("NOT", inner) | join_tokens("(", inner, ")") | join_tokens(inner, "AND|OR", inner),
    max_leaves=8,
)
CQL_PATTERNS = st.lists(st.sampled_from(["a", "b", ".", "a*", "b*", ".*"]), max_size=6).map("".join)
ARBITRARY_TOKENS = join_tokens(f"{OPERATORS}|{NUMBER_OPERANDS}|{STRING_OPERANDS}|{OTHER_TOKENS}") | st.text(max_size=3)


@given(CONDITIONS)
def test_wql_condition_selects_same_rows_as_sqlite(condition):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE shares ({', '.join(COLUMNS)})")
        database.executemany("INSERT INTO shares VALUES (?, ?, ?)", ROWS)
        expected = {index for (index,) in database.execute(f"SELECT rowid - 1 FROM shares WHERE {condition}")}
    assert select_row_indexes(condition) == expected


@given(CQL_PATTERNS)
def test_cql_pattern_selects_same_rows_as_regular_expression(pattern):
    expected = {index for index, (name, *_) in enumerate(ROWS) if name and re.fullmatch(pattern, name)}
    assert select_row_indexes(f"Name LIKE '{pattern}'", "DMTF:CQL") == expected


@given(st.lists(ARBITRARY_TOKENS, max_size=6).map(" ".join), st.sampled_from(["WQL", "CQL"]))
def test_arbitrary_condition_is_evaluated_or_rejected_as_invalid_query(condition, language):
    try:
        assert select_row_indexes(condition, language) <= set(range(len(ROWS)))
    except CimError as error:
        assert error.status is Status.INVALID_QUERY


def test_disjunction_tests_entity_only_against_alternatives_with_its_id(monkeypatch):
    levels = list(range(200))
    snapshot = make_snapshot(
        "".join(f"[UserDomain]\nID = vo{level}\nName = same\nLevel = {level}\n" for level in levels)
    )
    condition = " OR ".join(f"(Level >= 100 AND Name = 'same' AND ID = 'vo{level}')" for level in levels)
    query = parse_query(GLUE_NAMESPACE, "WQL", f"SELECT * FROM GLUE2_UserDomain WHERE {condition}")
    compared_values = []

    def record_comparison(value, bound):
        compared_values.append(value)
        return value >= bound

    monkeypatch.setitem(ORDERING_OPERATORS, ">=", record_comparison)
    assert len(select_entities(snapshot, query.cls.model, query.where)) == 100
    assert sorted(compared_values) == levels


def test_query_raises_timeout_error_after_deadline(monkeypatch):
    monkeypatch.setattr("glueman.serve.cim.query.MAX_QUERY_SECONDS", 0)
    with pytest.raises(QueryTimeoutError):
        select_row_indexes("FreeSlots > 0")
