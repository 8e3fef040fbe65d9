"""Compare the provider's evaluation of ClassAd expressions with that of HTCondor's library."""

import random

import pytest
from glueman.providers.htcondor.evaluation import resolve_variables
from glueman.providers.htcondor.syntax import Special, parse_expression

from tests.batch.live.htcondor_pool import call_oracle

LITERALS = frozendict(
    number=["0", "1", "2", "7", "128", "1000", "2.5", "0.5", "1e3"],
    string=['"atlas"', '"ATLAS"', '""', '"cms,atlas lhcb"', '"alice@example.org"', '"12"'],
    boolean=["true", "false"],
)
TEMPLATES = frozendict(
    number=[
        *(f"{{number}} {operator} {{number}}" for operator in "+-*/"),
        *(f"{function}({{number}})" for function in ("int", "real", "floor", "ceiling", "round", "-")),
        *(f"{function}({{{{{{number}}, {{number}}}}}})" for function in ("min", "max", "sum")),
        "int({number}) % 3",
        "quantize({number}, 128)",
        "quantize({number}, {{2, 8}})",
        "size({string})",
        "(({number}) ?: ({number}))",
        "({boolean} ? {number} : {number})",
        "size(split({string}))",
    ],
    string=[
        "strcat({string}, int({number}), {boolean})",
        "toLower({string})",
        "toUpper({string})",
        "substr({string}, 1, 3)",
        "substr({string}, -3)",
        "string(int({number}))",
        "splitUserName({string})[0]",
        'regexps("^(a.)l", {string}, "group_\\\\1", "i")',
        "ifThenElse({boolean}, {string}, {string})",
    ],
    boolean=[
        *(f"({{{kind}}} {name} {{{kind}}})" for kind in LITERALS for name in ("<", ">=", "==", "!=", "=?=", "isnt")),
        *(f"{{boolean}} {operator} {{boolean}}" for operator in ("&&", "||") * 5),
        "({number} && {boolean})",
        "({string} == {number})",
        "!({boolean})",
        *(f"{name}({{number}})" for name in ("isUndefined", "isError", "isInteger", "isReal", "isString", "isBoolean")),
        'regexp("^at|ms$", {string})',
        'member({string}, {{"atlas", "cms"}})',
        "member({number}, {{1, 2}})",
        "stringListMember({string}, {string})",
        "stringListIMember({string}, {string})",
        "stringListsIntersect({string}, {string})",
        "(strcmp({string}, {string}) < 0)",
        "(stricmp({string}, {string}) == 0)",
    ],
)


class OperandGenerator:
    """Generates an expression of the type that is used as the key."""

    def __init__(self, rng, depth):
        self._rng = rng
        self._depth = depth

    def __getitem__(self, kind):
        if self._depth:
            operands = OperandGenerator(self._rng, self._rng.randrange(self._depth))
            return self._rng.choice(TEMPLATES[kind]).format_map(operands)
        return "Missing" if self._rng.random() < 0.15 else self._rng.choice(LITERALS[kind])


def test_evaluation_agrees_with_classad_library(sandbox):
    rng = random.Random(1)
    texts = [OperandGenerator(rng, rng.randint(1, 3))[rng.choice(list(LITERALS))] for _ in range(5000)]
    disagreements = []
    for text, expected in zip(texts, call_oracle(sandbox, "evaluate_expressions", texts), strict=True):
        value = resolve_variables(parse_expression(text, has_escapes=True), lambda _: Special.UNDEFINED)
        actual = [value.name.title()] if isinstance(value, Special) else value
        if type(actual) is not type(expected) or actual != pytest.approx(expected):
            disagreements.append(f"{text} is {actual!r}; expected {expected!r}")
    assert not disagreements, "\n".join(sorted(disagreements, key=len)[:40])
