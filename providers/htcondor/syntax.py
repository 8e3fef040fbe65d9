"""Parse ClassAd expressions into trees."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache, lru_cache
from typing import NamedTuple


class Special(Enum):
    UNDEFINED = "undefined"
    ERROR = "error"


UNDEFINED = Special.UNDEFINED
ERROR = Special.ERROR
UNKNOWN_SCOPE = "unknown"
"""The scope of a variable that stands for what the provider cannot evaluate."""


class Term:
    """An expression that is not a value. Equal terms are one object, so they are cheap as keys of caches."""

    __slots__ = ("variables",)
    variables: frozenset[Variable]


class Variable(Term):
    """A reference such as `TARGET.Owner`. Both parts are in lower case, and `scope` may be empty."""

    __slots__ = ("name", "scope")

    def __init__(self, scope: str, name: str) -> None:
        self.scope = scope
        self.name = name
        self.variables = frozenset([self])


class Operation(Term):
    """`operator` is a symbol, or the name of a function in lower case."""

    __slots__ = ("operands", "operator")

    def __init__(self, operator: str, *operands: Expression) -> None:
        self.operator = operator
        self.operands = operands
        self.variables = collect_variables(*operands)


type Value = bool | int | float | str | Special | tuple[Value, ...]
type Expression = Value | Term

get_variable = cache(Variable)
# Typed, because 1, 1.0 and true are different ClassAd values.
get_operation = lru_cache(maxsize=None, typed=True)(Operation)


def collect_variables(*expressions: Expression) -> frozenset[Variable]:
    return frozenset[Variable]().union(*(term.variables for term in expressions if isinstance(term, Term)))


def iter_operations(expression: Expression) -> Iterator[Operation]:
    """Yield the operations in `expression`, each after its operands."""
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from iter_operations(operand)
        yield expression


_TOKEN = re.compile(
    r"""\s*(?:(?P<string>"(?:[^"\\]|\\.)*")|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)|(?P<name>\w+)"""
    r"|(?P<symbol>=\?=|=!=|[<>=!]=|&&|\|\||\?:|>>>?|<<|\S))",
    re.DOTALL,
)
_BINARY_OPERATORS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_PRECEDENCE = frozendict({name: level for level, names in enumerate(_BINARY_OPERATORS) for name in names.split()})
_OPERATOR_KEYWORDS = frozendict({"is": "=?=", "isnt": "=!="})
_LITERALS: frozendict[str, Value] = frozendict(true=True, false=False, undefined=UNDEFINED, error=ERROR)
_ESCAPES = frozendict(a="\a", b="\b", f="\f", n="\n", r="\r", t="\t", v="\v")


class _Token(NamedTuple):
    kind: str
    text: str


def _decode_escape(match: re.Match[str]) -> str:
    return chr(int(match[1], 8)) if match[1] else _ESCAPES.get(match[2], match[2])


def _iter_tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        token_text = match[kind] if kind == "string" else match[kind].lower()
        yield _Token(kind, _OPERATOR_KEYWORDS.get(token_text, token_text))


def _build_balanced_tree(operator: str, operands: list[Expression]) -> Expression:
    """Join `operands` with an associative `operator`. A chain over a thousand users would be too deep to recurse."""
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    left = _build_balanced_tree(operator, operands[:middle])
    return get_operation(operator, left, _build_balanced_tree(operator, operands[middle:]))


class _Parser:
    """A recursive descent parser. Its methods raise `ValueError` on syntax that it does not support."""

    def __init__(self, text: str, has_escapes: bool) -> None:
        self._has_escapes = has_escapes
        self._tokens = [*_iter_tokens(text), _Token("end", "")][::-1]

    def _accept(self, symbol: str) -> bool:
        is_next = self._tokens[-1].text == symbol
        if is_next:
            self._tokens.pop()
        return is_next

    def expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise ValueError(f"expected {symbol!r}")

    def parse_conditional(self) -> Expression:
        condition = self._parse_binary(0)
        if not self._accept("?"):
            return condition
        if self._accept(":"):
            return get_operation("?:", condition, self.parse_conditional())
        true_branch = self.parse_conditional()
        self.expect(":")
        return get_operation("?", condition, true_branch, self.parse_conditional())

    def _parse_binary(self, min_precedence: int) -> Expression:
        left = self._parse_unary()
        while _PRECEDENCE.get(self._tokens[-1].text, -1) >= min_precedence:
            operator = self._tokens.pop().text
            operands = [left, self._parse_binary(_PRECEDENCE[operator] + 1)]
            while operator in ("&&", "||") and self._accept(operator):
                operands.append(self._parse_binary(_PRECEDENCE[operator] + 1))
            left = _build_balanced_tree(operator, operands)
        return left

    def _parse_unary(self) -> Expression:
        if self._tokens[-1].text in ("!", "-", "+", "~"):
            return get_operation(f"unary{self._tokens.pop().text}", self._parse_unary())
        return self._parse_postfix()

    def _parse_postfix(self) -> Expression:
        operand = self._parse_primary()
        while self._accept("["):
            operand = get_operation("[]", operand, self.parse_conditional())
            self.expect("]")
        return get_operation("?:", operand, self._parse_postfix()) if self._accept("?:") else operand

    def _parse_items(self, closing_symbol: str) -> list[Expression]:
        items: list[Expression] = []
        while not self._accept(closing_symbol):
            if items:
                self.expect(",")
            items.append(self.parse_conditional())
        return items

    def _parse_primary(self) -> Expression:
        kind, text = self._tokens.pop()
        if kind == "string" and self._has_escapes:
            return re.sub(r"\\(?:([0-3]?[0-7]{1,2})|(.))", _decode_escape, text[1:-1])
        if kind == "string":
            return text[1:-1].replace('\\"', '"')
        if kind == "number":
            return int(text) if text.isdecimal() else float(text)
        if kind == "name":
            return self._parse_name(text)
        if text == "{":
            return get_operation("{}", *self._parse_items("}"))
        if text != "(":
            raise ValueError(f"unexpected {text!r}")
        expression = self.parse_conditional()
        self.expect(")")
        return expression

    def _parse_name(self, name: str) -> Expression:
        if name in _LITERALS:
            return _LITERALS[name]
        if self._accept("("):
            return get_operation("?" if name == "ifthenelse" else name, *self._parse_items(")"))
        if self._accept("."):
            return get_variable(name, self._tokens.pop().text)
        return get_variable("", name)


@cache
def parse_expression(text: str, *, has_escapes: bool = False) -> Expression:
    """Return the tree of `text`, or an unknown variable if its syntax is not supported.

    Strings have C escapes in JSON output. In the configuration, a backslash escapes only a double quote.
    """
    parser = _Parser(text, has_escapes)
    try:
        expression = parser.parse_conditional()
        parser.expect("")
    except ValueError, IndexError, RecursionError:
        return get_variable(UNKNOWN_SCOPE, f"{text!r:.60}")
    return expression
