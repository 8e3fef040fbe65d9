"""A query on a class is the union of that query on its subclasses, and numbers compare and sort as numbers."""

import operator
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import glueman
from glueman.model.classes import ENTITY, ENTITY_CLASSES
from glueman.snapshot.paths import parse_path
from tests.support.data import ENDPOINT, SERVICE, SHARE, build_full_site, make_snapshot

STEP_NAMES = sorted({cls.name for cls in ENTITY_CLASSES} | {"ParentDomain", "ChildDomain"})
FIELD_NAMES = sorted({*cls.fields for cls in ENTITY_CLASSES} | {f"{name}ID" for name in STEP_NAMES})
BASE_CLASSES = [cls for cls in (ENTITY, *ENTITY_CLASSES) if len(cls.concrete_classes) > 1]
OPERATORS = frozendict({"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge})
NUMBERS = st.integers(-20, 200) | st.integers(2**63, 2**63 + 2) | st.integers(-80, 80).map(lambda number: number / 4)


@pytest.fixture(scope="module")
def snapshot():
    return make_snapshot(build_full_site())


def query_if_valid(snapshot, cls, condition):
    with suppress(glueman.GluemanError):
        return set(glueman.query(snapshot, cls.name, condition))
    return set()


def make_extension_snapshot(values):
    sections = (f"[Location]\nID = {index}\nName = a\nExtension.N = {value}\n" for index, value in enumerate(values))
    return make_snapshot("".join(sections))


def list_extension_values(snapshot, *conditions, **options):
    return [entity.extensions[0].value for entity in glueman.query(snapshot, "Entity", *conditions, **options)]


@pytest.mark.parametrize("cls", BASE_CLASSES, ids=str)
def test_path_gives_same_values_from_class_and_subclass(snapshot, cls):
    compared_count = 0
    for text in FIELD_NAMES + [f"{name}.ID" for name in STEP_NAMES]:
        for subclass in cls.concrete_classes:
            try:
                get_expected = parse_path(subclass, text).make_getter(snapshot)
            except glueman.GluemanError:
                continue
            path = parse_path(cls, text)
            assert parse_path(cls, path.name) == path
            for entity in snapshot.get_instances(subclass):
                assert set(path.make_getter(snapshot)(entity)) == set(get_expected(entity)), (text, subclass)
                compared_count += 1
    assert compared_count > 50


@given(st.sampled_from(BASE_CLASSES), st.lists(st.sampled_from(STEP_NAMES), min_size=1, max_size=3), st.booleans())
def test_query_on_class_is_union_of_subclass_queries(snapshot, cls, step_names, uses_index):
    condition = f"{'.'.join(step_names)}.ID=" + (f"urn:{step_names[-1]}/1" if uses_index else "*/1")
    expected = {*query_if_valid(snapshot, subclass, condition) for subclass in cls.concrete_classes}
    assert query_if_valid(snapshot, cls, condition) == expected


@pytest.mark.parametrize("parent_line", ["ShareID = urn:ce/share", "EndpointID = urn:ce/endpoint"])
@pytest.mark.parametrize("class_name", ["ComputingActivity", "Activity", "Entity"])
def test_query_reaches_ancestor_through_any_parent(class_name, parent_line):
    job = f"[ComputingActivity]\nID = urn:job\nState = bes:running\nOwner = a\n{parent_line}\n"
    snapshot = make_snapshot(SERVICE + ENDPOINT + SHARE + job)
    assert "urn:job" in [entity.id for entity in glueman.query(snapshot, class_name, "AdminDomain.ID=SITE")]


@given(st.lists(NUMBERS, min_size=1, max_size=6), st.sampled_from(list(OPERATORS)), NUMBERS)
def test_query_compares_and_sorts_extension_numbers_by_value(numbers, symbol, bound):
    snapshot = make_extension_snapshot(["unknown", *numbers, 999999999])
    expected = [str(number) for number in numbers if OPERATORS[symbol](number, bound)]
    assert list_extension_values(snapshot, f"Extension.N{symbol}{bound}") == expected
    for sign in "", "-":
        expected = [*map(str, sorted(numbers, reverse=bool(sign))), "unknown", "999999999"]
        assert list_extension_values(snapshot, sort=f"{sign}Extension.N") == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("=1.1", "1.1 1.10"),
        ('="1.10"', "1.10"),
        ("!=1.1", "1e3 nan 1_0 1e999"),
        (">999", "1e3"),
        (">m", "nan"),
        ("=1.1*", "1.1 1.10"),
        ("=1e999", "1e999"),
    ],
)
def test_query_compares_extension_as_text_unless_operand_is_unquoted_number(condition, expected):
    snapshot = make_extension_snapshot(["1.1", "1.10", "1e3", "nan", "1_0", "1e999"])
    assert list_extension_values(snapshot, f"Extension.N{condition}") == expected.split()
