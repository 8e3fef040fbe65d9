"""Queries: conditions, attribute paths, indexes, and the entities that they return."""

import fnmatch
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glueman
from benchmarks.grid import write_grid
from glueman.model.classes import CLASSES
from glueman.snapshot.conditions import parse_conditions
from tests.support.data import SERVICE, make_snapshot
from tests.support.system import EXAMPLE

SHARE_TEMPLATE = "[ComputingShare]\nID = {0}\nName = {0}\nServingState = production\nServiceID = urn:ce\n{1}\n"
LINES_BY_SHARE_ID = frozendict(
    {
        "big-gpu": "FreeSlots = 100\nTag = a\nTag = b\nPreemption = true\nCreationTime = 2027-01-02T12:00:00Z",
        "small": "FreeSlots = 9\nExtension.Owner = physics\nDescription = a*b",
        "unknown": "FreeSlots = 999999999\nDescription = axb",
    }
)
SNAPSHOT = make_snapshot(
    SERVICE
    + "".join(SHARE_TEMPLATE.format(share_id, lines) for share_id, lines in LINES_BY_SHARE_ID.items())
    + "[MappingPolicy]\nID = p\nScheme = basic\nRule = vo:atlas\nShareID = small"
)
PATH_PREFIXES = st.lists(
    st.sampled_from(["Service.", "Share.", "MappingPolicy.", "Endpoint.", "AdminDomain.", "x."]), max_size=3
).map("".join)
COMPARISONS = st.sampled_from(
    ["ID=SITE-0001", "Rule=vo:cms", "ServiceID=urn:glue2:ce1.site0.example.org", "Name=short_ops", "Name!=a", "=", "<"]
)
CONDITIONS = st.tuples(PATH_PREFIXES, COMPARISONS).map("".join)


@pytest.mark.parametrize(
    ("conditions", "expected_ids"),
    [
        ([], "big-gpu small unknown"),
        (["FreeSlots>=10"], "big-gpu"),
        (["freeslots < 10"], "small"),
        (["FreeSlots=999999999"], "unknown"),
        (["FreeSlots=009"], "small"),
        (["Name=*gpu*"], "big-gpu"),
        (["Name=*GPU*"], ""),
        (["Tag=a", "Tag=b"], "big-gpu"),
        (["Tag!=a"], "small unknown"),
        (["Tag!=*"], "small unknown"),
        (["Description=a*b"], "small unknown"),
        (['Description="a*b"'], "small"),
        (["Preemption=TRUE"], "big-gpu"),
        (["CreationTime>2027-01-02T12:30:00+01:00"], "big-gpu"),
        (["Extension.Owner=phys*"], "small"),
        (["MappingPolicy.Rule=vo:atlas"], "small"),
        (["MappingPolicy.Rule!=vo:atlas"], "big-gpu unknown"),
        (["PolicyID=p"], "small"),
        (["Service.AdminDomain.ID=SITE", "FreeSlots<10"], "small"),
        (["AdminDomain.ID=SITE", "FreeSlots<10"], "small"),
        (["AdminDomain.ID=OTHER"], ""),
        (["Service.Share." * 30 + "Name=none*"], ""),
    ],
)
@pytest.mark.parametrize("class_name", ["ComputingShare", "share"])
def test_query_selects_entities_that_meet_conditions(class_name, conditions, expected_ids):
    assert [share.id for share in glueman.query(SNAPSHOT, class_name, *conditions)] == expected_ids.split()


@pytest.mark.parametrize(
    ("class_name", "condition", "expected_text"),
    [
        ("ComputingShar", "Name=a", "did you mean ComputingShare?"),
        ("ComputingShare", "FreeSlot>1", "did you mean FreeSlots?"),
        ("ComputingShare", "MaxWallTime>48h", "172800"),
        ("ComputingShare", "ServingState=open", "expected one of production"),
        ("ComputingShare", "Servce.Name=a", "did you mean Service?"),
        ("ComputingShare", "Name", "one of = !="),
        ("ComputingShare", "Service.Share." * 40 + "Name=a", "64 steps"),
    ],
)
def test_query_rejects_invalid_condition_with_hint(class_name, condition, expected_text):
    with pytest.raises(glueman.GluemanError) as raised:
        glueman.query(SNAPSHOT, class_name, condition)
    assert expected_text in str(raised.value)


@given(st.text("ab*", min_size=1, max_size=6), st.text("ab", min_size=1, max_size=6))
def test_query_wildcards_match_like_fnmatch(pattern, name):
    snapshot = make_snapshot(f"[Location]\nID = a\nName = {name}")
    assert bool(glueman.query(snapshot, "Location", f"Name={pattern}")) == fnmatch.fnmatchcase(name, pattern)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return glueman.load(write_grid(tmp_path_factory.mktemp("grid"), 2))


@given(st.sampled_from(["Share", "ComputingService", "Policy"]), st.lists(CONDITIONS, max_size=2))
def test_query_with_indexes_equals_full_scan(grid, class_name, conditions):
    cls = CLASSES[class_name]
    with suppress(glueman.GluemanError):
        predicate = parse_conditions(cls, conditions).build_predicate(grid)
        expected = list(filter(predicate, grid.list_entities(cls)))
        assert glueman.query(grid, class_name, *conditions) == expected


def test_query_returns_entities_with_python_values_and_links():
    snapshot = glueman.load(EXAMPLE)
    (environment,) = glueman.query(snapshot, "ExecutionEnvironment")
    assert environment["LogicalCPUs"] == 64
    assert environment["ConnectivityIn"] is False
    assert environment["OSName"] is None
    assert environment["NetworkInfo"] == ()
    assert [share["Name"] for share in glueman.linked(snapshot, environment, "ComputingShareID")] == ["long"]
    with pytest.raises(KeyError, match="did you mean LogicalCPUs"):
        environment["LogicalCPU"]
