"""Evaluate ClassAd expressions as far as their variables are known.

HTCondor's tools tell whether one job matches one slot, but a share must state the limits on all jobs. So the provider
evaluates in stages. Take `START = Healthy && (Owner == "alice" || RequestCpus <= MY.Cpus / 2)`. With the slot's own
attributes, this becomes `job.owner == "alice" || job.requestcpus <= slot.cpus / 2`, which is the same for most slots of
a pool. For the user carol and an empty slot of 16 CPUs, `job.requestcpus <= 8` remains.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

from .operators import FUNCTIONS, NOW, convert_to_logical
from .syntax import (
    ERROR,
    UNDEFINED,
    UNKNOWN_SCOPE,
    Expression,
    Operation,
    Term,
    Variable,
    collect_variables,
    get_operation,
    get_variable,
    parse_expression,
)

JOB_SCOPE = "job"
SLOT_SCOPE = "slot"
_DOMINANT_VALUES = frozendict({"&&": False, "||": True})
_TYPE_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_MAX_CROSS_REFERENCES = 4


def apply_operator(operator: str, *operands: Expression) -> Expression:
    """Return the result of `operator`, which is a value if the `operands` that are values decide it."""
    if operator == "?" and len(operands) == 3:
        condition = operands[0]
        if isinstance(condition, Term):
            return get_operation(operator, *operands)
        condition = convert_to_logical(condition)
        if not isinstance(condition, bool):
            return condition
        return operands[1] if condition else operands[2]
    if operator not in FUNCTIONS:
        return get_variable(UNKNOWN_SCOPE, f"{operator}()")
    for operand in operands:
        if isinstance(operand, Term):
            return _simplify_operation(operator, operands)
    try:
        result: Expression = FUNCTIONS[operator](*operands)
    except re.PatternError:
        # HTCondor uses PCRE, which has more syntax.
        return get_variable(UNKNOWN_SCOPE, f"the pattern {operands[0]!r:.60}")
    except _TYPE_ERRORS:
        return ERROR
    return result


def _simplify_operation(operator: str, operands: tuple[Expression, ...]) -> Expression:
    """Apply `operator` to `operands` of which some have variables. These are assumed not to be errors."""
    if operator in _DOMINANT_VALUES and any(operand is _DOMINANT_VALUES[operator] for operand in operands):
        return ERROR if operands[0] is ERROR else _DOMINANT_VALUES[operator]
    if operator == "?:" and not isinstance(operands[0], Term):
        return operands[1] if operands[0] is UNDEFINED else operands[0]
    return get_operation(operator, *operands)


def join_conditions(*conditions: Expression) -> Expression:
    return reduce(lambda left, right: apply_operator("&&", left, right), conditions)


def resolve_variables(expression: Expression, resolve: Callable[[Variable], Expression]) -> Expression:
    """Replace each variable in `expression` by the result of `resolve`, and evaluate what can be evaluated."""
    if isinstance(expression, Operation):
        operands = [resolve_variables(operand, resolve) for operand in expression.operands]
        return apply_operator(expression.operator, *operands)
    return resolve(expression) if isinstance(expression, Variable) else expression


def substitute_values(expression: Expression, values: Mapping[Variable, Expression]) -> Expression:
    """Like `resolve_variables`, for the variables in `values` and an `expression` that is already simplified."""
    if isinstance(expression, Operation) and not expression.variables.isdisjoint(values):
        operands = [substitute_values(operand, values) for operand in expression.operands]
        return apply_operator(expression.operator, *operands)
    return values.get(expression, expression) if isinstance(expression, Variable) else expression


def remove_slot_variables(expression: Expression) -> Expression:
    """Return `expression` as it is for a job that has no match."""
    variables = [variable for variable in collect_variables(expression) if variable.scope == SLOT_SCOPE]
    return substitute_values(expression, dict.fromkeys(variables, UNDEFINED))


@cache
def can_be_true(expression: Expression) -> bool:
    """Return False if `expression` is true for no values of its variables. Each comparison counts as possible."""
    if not isinstance(expression, Term):
        return convert_to_logical(expression) is True
    if isinstance(expression, Operation):
        if expression.operator == "&&":
            return all(map(can_be_true, expression.operands))
        if expression.operator == "||":
            return any(map(can_be_true, expression.operands))
        if expression.operator == "?":
            return any(map(can_be_true, expression.operands[1:]))
    return True


def convert_attribute(value: Any) -> Expression:
    """Return the expression for the `value` of an attribute in HTCondor's JSON. An expression stays as it is."""
    if isinstance(value, str) and value.startswith("/Expr("):
        return parse_expression(value.removeprefix("/Expr(").removesuffix(")/"), has_escapes=True)
    if isinstance(value, list):
        return get_operation("{}", *map(convert_attribute, value))
    if isinstance(value, dict):
        return get_variable(UNKNOWN_SCOPE, "a nested ClassAd")
    return UNDEFINED if value is None else value


class AdEvaluator:
    """Evaluates in the context of `ad`. References to the other ad of a match become variables of `target_scope`."""

    def __init__(self, ad: Mapping[str, Any], target_scope: str) -> None:
        self._ad = ad
        self._target_scope = target_scope
        self._results: dict[str, Expression] = {}

    def evaluate(self, expression: Expression) -> Expression:
        try:
            return resolve_variables(expression, self._resolve)
        except RecursionError:
            return get_variable(UNKNOWN_SCOPE, "a deeply nested expression")

    def evaluate_attribute(self, name: str) -> Expression:
        if name not in self._results:
            # This is the result if the attribute refers to itself.
            self._results[name] = UNDEFINED
            self._results[name] = self.evaluate(convert_attribute(self._ad.get(name)))
        return self._results[name]

    def _resolve(self, variable: Variable) -> Expression:
        name = variable.name
        if variable.scope == "my" or (not variable.scope and name in self._ad):
            return self.evaluate_attribute(name)
        if variable.scope in ("", "target"):
            return NOW if name == "currenttime" else get_variable(self._target_scope, name)
        return variable


def evaluate_match(expression: Expression, job: AdEvaluator, slot_values: Mapping[Variable, Expression]) -> Expression:
    """Replace the variables of the job in `expression`, and those in `slot_values`. Each may refer to the other."""
    for _ in range(_MAX_CROSS_REFERENCES):
        variables = collect_variables(expression)
        job_values = {item: job.evaluate_attribute(item.name) for item in variables if item.scope == JOB_SCOPE}
        result = substitute_values(substitute_values(expression, job_values), slot_values)
        if result is expression:
            break
        expression = result
    return expression
