"""Apply a schedd's job transforms to a job whose attributes are expressions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._batch.diagnostics import add_warning
from .ads import ClassAd
from .evaluation import SLOT_SCOPE, AdEvaluator, apply_operator, remove_slot_variables, substitute_values
from .syntax import UNDEFINED, UNKNOWN_SCOPE, Expression, collect_variables, get_variable, parse_expression

_STATEMENT = re.compile(r"(set|default|evalset|copy|rename|delete)\s+(\w+)\b\s*(.*)", re.IGNORECASE)
_OLD_SYNTAX_TARGET = re.compile(r"\b(?:set|eval_set|delete)_(\w+)\s*=", re.IGNORECASE)
_ATTRIBUTE_MACRO = re.compile(r"\$\(MY\.(\w+)\)", re.IGNORECASE)
_MACRO = re.compile(r"\$\w*\(")
_INLINED_SCOPE = "inlined"
_REQUEST_NAMES = ("requestcpus", "requestmemory", "requirements")
_ACCOUNTING_NAMES = ("acctgroup", "accountinggroup")


class _Statement(NamedTuple):
    command: str
    name: str
    argument: str
    is_certain: bool
    """False inside `if`, whose conditions are not ClassAd expressions."""


def _iter_statements(text: str) -> Iterator[_Statement]:
    if text.startswith("["):
        yield from (_Statement("set", name.lower(), "", is_certain=False) for name in _OLD_SYNTAX_TARGET.findall(text))
        return
    depth = 0
    for line in map(str.strip, text.replace("\\\n", " ").splitlines()):
        keyword, _, argument = line.replace("\t", " ").partition(" ")
        depth += {"if": 1, "endif": -1}.get(keyword.lower(), 0)
        match = _STATEMENT.fullmatch(line)
        if match:
            yield _Statement(match[1].lower(), match[2].lower(), match[3], is_certain=not depth)
        elif keyword.lower() == "requirements":
            yield _Statement("requirements", "", argument, is_certain=True)


def _parse_argument(text: str, job: ClassAd) -> Expression:
    """Parse `text`, in which `$(MY.name)` stands for the current expression of an attribute of `job`."""
    expression = parse_expression(_ATTRIBUTE_MACRO.sub(rf"{_INLINED_SCOPE}.\1", text))
    variables = [variable for variable in collect_variables(expression) if variable.scope == _INLINED_SCOPE]
    return substitute_values(expression, {variable: job.get(variable.name, UNDEFINED) for variable in variables})


def _evaluate_without_slot(expression: Expression, job: ClassAd) -> Expression:
    return remove_slot_variables(AdEvaluator(job, SLOT_SCOPE).evaluate(expression))


def _compute_changes(statement: _Statement, job: ClassAd) -> dict[str, Expression]:
    command, name, argument, _ = statement
    if command in ("copy", "rename"):
        changes = {argument.lower(): job[name]} if name in job else {}
        return changes | ({name: UNDEFINED} if command == "rename" else {})
    if command == "delete":
        return {name: UNDEFINED}
    if command == "default" and job.get(name, UNDEFINED) is not UNDEFINED:
        return {}
    expression = _parse_argument(argument, job)
    return {name: _evaluate_without_slot(expression, job) if command == "evalset" else expression}


def assign_attribute(job: ClassAd, name: str, value: Expression) -> None:
    """Set an attribute of `job`. Some keep what is known of them if `value` cannot be evaluated."""
    variables = collect_variables(AdEvaluator(job, SLOT_SCOPE).evaluate(value))
    if any(variable.scope == UNKNOWN_SCOPE for variable in variables):
        if name in _REQUEST_NAMES:
            add_warning(f"cannot evaluate the {name} that the schedd gives a job; assuming that it is unchanged")
            return
        if name in _ACCOUNTING_NAMES:
            # Usually userMap() chooses the group, which the option `vos` then names.
            value = apply_operator("?:", job[name], value)
    job[name] = value


def apply_transform(text: str, job: ClassAd) -> None:
    """Change `job` as the transform `text` does. An attribute becomes unknown if its new value needs a macro."""
    statements = list(_iter_statements(text))
    condition: Expression = True
    for statement in statements:
        if statement.command == "requirements":
            requirements = _evaluate_without_slot(_parse_argument(statement.argument, job), job)
            condition = apply_operator("=?=", apply_operator("&&", requirements, True), True)
    for statement in statements:
        if statement.command == "requirements":
            continue
        for name, value in _compute_changes(statement, job).items():
            if not statement.is_certain or _MACRO.search(_ATTRIBUTE_MACRO.sub("", statement.argument)):
                value = get_variable(UNKNOWN_SCOPE, f"{name} from a job transform")
            assign_attribute(job, name, apply_operator("?", condition, value, job.get(name, UNDEFINED)))
