"""Parsing RSL and xRSL."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glueman import GluemanError
from glueman.matching.jobs import read_job
from glueman.matching.quantities import parse_duration
from glueman.matching.resources import ResourceType
from glueman.matching.rsl import Group, parse_rsl
from glueman.model.errors import SourceError

# A generated tree is either a group, (operator, members), or a relation, (attribute, operator, values).
WORDS = st.from_regex(r"[a-z0-9/.:-]{1,6}", fullmatch=True)
TEXTS = WORDS | st.text("ab \n\"'^()*#$&|+=é", max_size=8)
VALUES = st.recursive(TEXTS, lambda children: st.lists(children, max_size=3).map(tuple), max_leaves=5)
OPERATORS = st.sampled_from(["=", "!=", "<", "<=", ">", ">="])
RELATIONS = st.tuples(WORDS, OPERATORS, st.lists(VALUES, max_size=3).map(tuple))
TREES = st.recursive(
    RELATIONS,
    lambda children: st.tuples(st.sampled_from("&|+"), st.lists(children, min_size=1, max_size=3)),
    max_leaves=6,
)


def choose_separator(rng):
    return rng.choice(["", " ", "\n", "\t", '(* a "note (x=1) *)'])


def format_text(text, rng):
    if text.isalnum() and rng.random() < 0.5:
        return text
    opening_quote = rng.choice(['"', "'", "^*", "^b"])
    delimiter = opening_quote[-1]
    return opening_quote + text.replace(delimiter, delimiter * 2) + delimiter


def format_value(value, rng):
    if isinstance(value, tuple):
        return f"({choose_separator(rng)}{format_values(value, rng)}{choose_separator(rng)})"
    if rng.random() < 0.7:
        return format_text(value, rng)
    split_index = rng.randrange(len(value) + 1)
    prefix = format_text(value[:split_index], rng)
    suffix = format_text(value[split_index:], rng)
    return f"{prefix}{choose_separator(rng)}#{choose_separator(rng)}{suffix}"


def format_values(values, rng):
    return " ".join(format_value(value, rng) for value in values)


def format_tree(tree, rng):
    """Return `tree` as RSL, with `rng` choosing among equivalent spellings."""
    if len(tree) == 2:
        text, members = tree
        for member in members:
            text += f"{choose_separator(rng)}({choose_separator(rng)}{format_tree(member, rng)}{choose_separator(rng)})"
        return text
    attribute, operator, values = tree
    name = rng.choice([attribute, attribute.upper()])
    return f"{name}{choose_separator(rng)}{operator}{choose_separator(rng)}{format_values(values, rng)}"


def strip_line_numbers(tree):
    if isinstance(tree, Group):
        return tree.operator, [strip_line_numbers(member) for member in tree.members]
    return tree.attribute, tree.operator, tree.values


@given(TREES, st.randoms(use_true_random=False))
def test_parse_rsl_round_trips_every_spelling(tree, rng):
    assert strip_line_numbers(parse_rsl(format_tree(tree, rng))) == tree


SNIPPETS = [
    *"()&|+#$=<>!^\"' \n1",
    "(*",
    "*)",
    "$(A)",
    "(memory=",
    "(count=2)",
    "(rsl_substitution=",
    "(starttime=",
    "x",
]


@given(st.lists(st.sampled_from(SNIPPETS), max_size=14).map("".join) | st.text(max_size=20))
def test_read_job_parses_any_text_or_reports_existing_line(text):
    try:
        assert read_job(f"&{text}", "job")
    except SourceError as error:
        assert 1 <= error.line <= len(f"&{text}.".splitlines())


@given(st.lists(st.integers(0, 500), min_size=4, max_size=4))
def test_parse_duration_sums_units_in_every_notation(numbers):
    days, hours, minutes, seconds = numbers
    expected = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    for notation in ("{}d{}h{}m{}s", "{} days, {} Hours, {} min and {} seconds", "P{}DT{}H{}M{}S", "{}d {}h {}m {}"):
        assert parse_duration(notation.format(*numbers)) == expected


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_read_job_expands_disjunctions_to_cartesian_product(disjunction_sizes):
    text = "&"
    for index, size in enumerate(disjunction_sizes):
        relations = "".join(f"(queue=q{index}{number})" for number in range(size))
        text += f"(|{relations})"
    job = read_job(text, "job")
    combinations = {tuple(request.value for request in requests) for requests in job}
    assert len(job) == math.prod(disjunction_sizes)
    assert len(combinations) == len(job)
    assert {len(requests) for requests in job} == {len(disjunction_sizes)}


@pytest.mark.parametrize(
    ("relation", "resource_type", "minimum"),
    [
        ("wall_Time=90", ResourceType.WALL_TIME, 5400),
        ('walltime="1.5 h"', ResourceType.WALL_TIME, 5400),
        ("walltime=1h30", ResourceType.WALL_TIME, 5400),
        ('cputime="2 weeks"', ResourceType.TOTAL_CPU_TIME, 14 * 86400),
        ("memory=2000", ResourceType.SLOT_MEMORY, 2000 * 2**20),
        ("memory=2000MB", ResourceType.SLOT_MEMORY, 2e9),
        ('memory="2 GiB"', ResourceType.SLOT_MEMORY, 2**31),
        ("disk>=1.5GB", ResourceType.DISK, 1.5e9),
        ("count>4", ResourceType.SLOT_COUNT, 5),
    ],
)
def test_read_job_converts_amounts_to_base_units(relation, resource_type, minimum):
    [[request]] = read_job(f"&({relation})", "job")
    assert request.resource_type is resource_type
    assert request.value.minimum == minimum


def test_read_job_concatenates_variables_and_scopes_them_to_their_group():
    job = (
        '&(rsl_substitution=("A" "x")("B" $(A)y))(|(&(rsl_substitution=("A" "z"))(queue=$(A)$(B)))(queue=$(A) # $(C)))'
    )
    assert [requests[0].value for requests in read_job(job, "job")] == ["zxy", "x$(C)"]


CANONICAL_JOB = '&(executable="run é")\n(memory=100)\n(queue="long")\n'


@pytest.mark.parametrize(
    "variant",
    [
        b"\xef\xbb\xbf" + CANONICAL_JOB.encode(),
        "\ufeff" + CANONICAL_JOB,
        CANONICAL_JOB.replace("\n", "\r\n"),
        CANONICAL_JOB.replace("\n", "\r"),
        f"\n\n (* title *)\n{CANONICAL_JOB}\n\n",
        CANONICAL_JOB.replace("=", "\u00a0=\t").replace("memory", "Memory"),
        CANONICAL_JOB.replace("long", " long "),
        CANONICAL_JOB[1:],
        f"+({CANONICAL_JOB})",
    ],
)
def test_read_job_ignores_encoding_whitespace_and_optional_syntax(variant):
    def read_requests(job):
        return [(request.resource_type, request.value) for request in read_job(job, "job")[0]]

    assert read_requests(variant) == read_requests(CANONICAL_JOB)


def build_doubling_definitions(count):
    """Return `count` variable definitions, each of which expands to twice the previous one."""
    return "".join(f'("V{number + 1}" $(V{number})$(V{number}))' for number in range(count))


@pytest.mark.parametrize(
    ("invalid_text", "message"),
    [
        ("(memory=100", "expected ) to close the ( of line 3, but found the end of the job"),
        ("(memory=100))", 'expected ( or the end of the job, but found ")"'),
        ('(jobname="x)', 'the quote " that opens here is never closed'),
        ("(* note", "this comment is never closed"),
        ("(memory 100)", 'expected one of = != < <= > >= after "memory"'),
        ("(memory=lots)", 'invalid memory "lots"; expected megabytes'),
        ("(memory=2.000)", "expected megabytes"),
        ("(memory=-1)", "expected megabytes"),
        ("(memory=2 GB)", "expected one value, in quotes"),
        ("(memory=)", 'invalid memory ""; expected a value'),
        ("(memory!=1)", "the operator != is not supported"),
        ("(queue>a)", "the operator > is not supported"),
        ("(queue=(a))", "expected a value without brackets"),
        ("(queue=\u201clong\u201d)", "curly quote"),
        ("(count=0)", "expected an integer of 1 or more"),
        *((f'(walltime="{time}")', "expected minutes") for time in ("1:30", "1,5", "1 month", "P1M", "1 30", "%d")),
        ("(nodeaccess=both)", "expected inbound or outbound"),
        ("(starttime=03/04/2027)", "day and month are ambiguous"),
        ("(rsl_substitution=A B)", "expected pairs"),
        ("(+(a=b))", "+ is allowed only at the start"),
        ("(jobname=\udce9)", "not UTF-8"),
        pytest.param("(&" * 64 + "(a=b)" + ")" * 64, "nested more than 64 deep", id="groups"),
        pytest.param("(a=" + "(" * 10**6, "nested more than 64 deep", id="sequences"),
        pytest.param(
            f'(rsl_substitution=("V0" "x"){build_doubling_definitions(60)})',
            "expand to more than 16 MB",
            id="variables",
        ),
        pytest.param("(|(queue=a)(queue=b))" * 60, "more than 64 alternatives", id="choices"),
        pytest.param("(count=1)" * 1001, "more than 1000 requirements", id="requirements"),
        pytest.param("(arguments=" + "a " * 10**6, "more than 100000 words", id="words"),
    ],
)
def test_read_job_reports_cause_and_line_of_invalid_relation(invalid_text, message):
    with pytest.raises(GluemanError, match=r"^job.xrsl:3: error\[unreadable\] ") as exc_info:
        read_job(f'&(arguments="two\r\nlines")\r\n{invalid_text}\n', "job.xrsl")
    assert message in str(exc_info.value)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (" \n", "the job is empty"),
        ("+(&(count=1))(&(count=2))", "joins 2 jobs"),
        ("&(count=1)".encode("utf-16"), "not UTF-8"),
        pytest.param(b"&" + b" " * 2**24, "larger than 16 MB", id="size"),
    ],
)
def test_read_job_rejects_invalid_document(job, message):
    with pytest.raises(GluemanError, match=message):
        read_job(job, "job")


def test_read_job_accepts_jobs_at_the_limits():
    assert len(read_job("&" + "(&" * 63 + "(count=1)" + ")" * 63, "job")) == 1
    assert len(read_job("&" + "(|(queue=a)(queue=b))" * 6, "job")) == 64
    assert read_job("&" + "(|(executable=a)(executable=b))" * 100, "job") == [[]]
