"""Type-checks one comparison of a query, and converts it to a three-valued condition."""

import re
from typing import Any, NamedTuple

from glueman.formats.cim.classes import EXTENSION_CLASS, ValueProperty
from glueman.model.classes import Field
from glueman.model.errors import GluemanError, quote_excerpt
from glueman.serve.cim.query_filters import (
    MATCH_ALL,
    MATCH_NONE,
    OPERATORS,
    UNKNOWN,
    Condition,
    FieldComparison,
    HasValue,
    build_condition,
)
from glueman.snapshot.conditions import parse_operand
from glueman.snapshot.filters import AllOf, Comparison, Equals, NumbersIn

_MIRRORED_SYMBOLS = frozendict({"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="})
_EXTENSION_VALUE = EXTENSION_CLASS.model.attributes["Value"]
_NUMBER = re.compile(r"(?a)[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d{1,3})?")
_CIM_DATETIME = re.compile(r"(?a)(?P<date>\d{8})(?P<time>\d{6}\.\d{6})(?P<sign>[+-])(?P<offset_minutes>\d{3})")


class Literal(NamedTuple):
    kind: str
    """One of "number", "string", "boolean" and "null"."""
    text: str


type Comparable = ValueProperty | Literal


def build_comparison(left: Comparable, symbol: str, right: Comparable) -> Condition:
    """Build the condition `left symbol right`. Raise ValueError if the operands cannot be compared."""
    if symbol in ("<>", "!="):
        return build_comparison(left, "=", right).negate()
    operand_kinds = (get_kind(left), get_kind(right))
    if "null" in operand_kinds:
        return UNKNOWN
    if symbol != "=" and "boolean" in operand_kinds:
        raise ValueError("booleans have no order")
    if isinstance(left, ValueProperty):
        if isinstance(right, ValueProperty):
            return _compare_properties(left, symbol, right)
        return _compare_with_literal(left, symbol, right)
    if isinstance(right, ValueProperty):
        return _compare_with_literal(right, _MIRRORED_SYMBOLS[symbol], left)
    return _compare_literals(left, symbol, right)


def get_kind(operand: Comparable) -> str:
    """Return the type of `operand` for comparisons: "number", "string", "boolean", "datetime" or "null"."""
    if isinstance(operand, Literal):
        return operand.kind
    return "number" if operand.field.type.is_number else operand.type


def _compare_literals(left: Literal, symbol: str, right: Literal) -> Condition:
    _check_same_kind(left, right)
    compare = OPERATORS[symbol]
    if left.kind == "number":
        is_true = compare(_parse_number(left.text), _parse_number(right.text))
    else:
        is_true = compare(left.text, right.text)
    return build_condition(MATCH_ALL if is_true else MATCH_NONE)


def _compare_with_literal(prop: ValueProperty, symbol: str, literal: Literal) -> Condition:
    field: Field | NumbersIn = prop.field
    if field is _EXTENSION_VALUE and literal.kind == "number":
        field = NumbersIn(prop.field)
        value = _parse_number(literal.text)
    else:
        value = _convert_literal(prop, literal)
    if symbol == "=":
        return build_condition(Equals(field, value), HasValue(field))
    return build_condition(Comparison(field, symbol, value), HasValue(field, ignore_placeholders=True))


def _compare_properties(left: ValueProperty, symbol: str, right: ValueProperty) -> Condition:
    _check_same_kind(left, right)
    if left.is_array or right.is_array:
        raise ValueError("an array can be compared only with a literal, not with another property")
    ignore_placeholders = symbol != "="
    both_known = AllOf((HasValue(left.field, ignore_placeholders), HasValue(right.field, ignore_placeholders)))
    return build_condition(AllOf((both_known, FieldComparison(left.field, symbol, right.field))), both_known)


def _check_same_kind(left: Comparable, right: Comparable) -> None:
    if get_kind(left) != get_kind(right):
        raise ValueError(f"a {get_kind(left)} cannot be compared with a {get_kind(right)}")


def _convert_literal(prop: ValueProperty, literal: Literal) -> Any:
    """Convert `literal` to the stored form of the values of `prop`. A string literal is accepted for every type."""
    kind = get_kind(prop)
    text = literal.text
    if literal.kind not in (kind, "string"):
        raise ValueError(
            f"{prop.name} is a {kind}, so it cannot be compared with the {literal.kind} {quote_excerpt(text)}"
        )
    if kind == "number":
        return _parse_number(text)
    if kind == "datetime":
        return _parse_datetime(prop, text)
    if kind == "boolean" and text.lower() not in ("true", "false"):
        raise ValueError(f"{prop.name} is a boolean; compare it with TRUE or FALSE")
    return text.lower() if prop.field.type.kind == "closed" else text


def _parse_number(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{quote_excerpt(text)} is not a number")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _parse_datetime(prop: ValueProperty, text: str) -> Any:
    """Parse `text`, which is either a CIM datetime or in ISO 8601, as a value of `prop`."""
    match = _CIM_DATETIME.fullmatch(text)
    if match:
        hours, minutes = divmod(int(match["offset_minutes"]), 60)
        text = f"{match['date']}T{match['time']}{match['sign']}{hours:02}{minutes:02}"
    try:
        return parse_operand(prop.field, text)
    except GluemanError as error:
        raise ValueError(str(error)) from None
