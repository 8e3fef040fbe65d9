"""Parse conditions such as FreeSlots>=10, Name=*gpu* and MappingPolicy.Rule=vo:atlas into filters."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from glueman.model.classes import Field, GlueClass
from glueman.model.errors import GluemanError, quote_excerpt
from glueman.model.values import InvalidValueError, Value
from glueman.snapshot.filters import (
    AllOf,
    AnyLinked,
    AnyOf,
    Comparison,
    Equals,
    ExtensionKey,
    Filter,
    Like,
    Not,
    NumbersIn,
    Operand,
    TimeLimited,
    parse_number,
)
from glueman.snapshot.paths import parse_path

_CONDITION = re.compile(r"(?s)([^=!<>]++)(!=|<=|>=|==?|<|>)(.*)")
_OPERATOR_START = re.compile("[=!<>]")


def parse_conditions(cls: GlueClass, conditions: Iterable[str], deadline: float | None = None) -> AllOf:
    """Return the filter for the entities of `cls` that meet all `conditions`. Raise `GluemanError` if one is invalid.

    Evaluating the filter raises `QueryTimeoutError` after `deadline`, a time of the monotonic clock.
    """
    terms = []
    for condition in conditions:
        try:
            term = _parse_condition(cls, condition)
        except GluemanError as error:
            raise GluemanError(f"condition {quote_excerpt(condition)}: {error}") from None
        # An equality is fast, and `AllOf` must recognize it in order to try its index first.
        terms.append(TimeLimited(term, deadline) if deadline and not isinstance(term, Equals) else term)
    return AllOf(tuple(terms))


def get_condition_path(condition: str) -> str:
    """Return the text before the operator of `condition`."""
    return _OPERATOR_START.split(condition, maxsplit=1)[0].strip()


def parse_operand(field: Field | ExtensionKey, text: str) -> Value:
    """Convert `text` to a value that can be compared with those of `field`. Raise `GluemanError` if it is invalid."""
    if isinstance(field, ExtensionKey) or not (field.type.is_number or field.type.kind in ("closed", "time")):
        return text
    try:
        return field.type.parse(text, field.unit)
    except InvalidValueError as error:
        if error.value is None:
            raise GluemanError(f"{field.name} cannot be {quote_excerpt(text)}; {error.hint}") from None
        return error.value


def _parse_condition(cls: GlueClass, condition: str) -> Filter:
    match = _CONDITION.fullmatch(condition)
    if not match or not match[3].strip():
        raise GluemanError("expected an attribute, one of = != < <= > >=, and a value; Name=* matches any value")
    path_text, operator, operand = match.groups()
    is_negated = operator == "!="
    if operator in ("!=", "=="):
        operator = "="
    path = parse_path(cls, path_text.strip())
    term = _build_comparisons(path.fields, operator, operand.strip())
    for step in reversed(path.steps):
        term = AnyLinked(step, term)
    return Not(term) if is_negated else term


def _build_comparisons(fields: tuple[Field | ExtensionKey, ...], operator: str, operand: str) -> Filter:
    """Return a filter that compares `operand` with any of `fields`.

    Subclasses may have attributes with the same name and different types, so `operand` need only be valid for one.
    """
    terms = []
    errors = []
    for field in fields:
        try:
            terms.append(_build_comparison(field, operator, operand))
        except GluemanError as error:
            errors.append(error)
    if not terms:
        raise errors[0]
    return terms[0] if len(terms) == 1 else AnyOf(tuple(terms))


def _build_comparison(field: Field | ExtensionKey, operator: str, operand: str) -> Filter:
    is_quoted = len(operand) > 1 and operand[0] == operand[-1] == '"'
    if is_quoted:
        with suppress(ValueError):
            operand = json.loads(operand)
    elif operator == "=" and "*" in operand:
        # The values of a closed enumeration are stored in lower case.
        if isinstance(field, Field) and field.type.kind == "closed":
            operand = operand.lower()
        return Like(field, tuple(operand.split("*")))
    elif isinstance(field, ExtensionKey):
        number = parse_number(operand)
        if number is not None:
            return _build_value_comparison(NumbersIn(field), operator, number)
    return _build_value_comparison(field, operator, parse_operand(field, operand))


def _build_value_comparison(field: Operand, operator: str, value: Value) -> Filter:
    return Equals(field, value) if operator == "=" else Comparison(field, operator, value)
