"""Find the users and accounting groups that a pool's expressions may treat differently from others."""

import pwd
import re
from collections.abc import Iterator, Sequence

from .._batch.cluster import Job, Principals
from .submission import ACCOUNT, USER
from .syntax import Expression, Operation, Variable, collect_variables, iter_operations

_NAME_TESTS = frozenset(
    {
        *("==", "!=", "=?=", "=!=", "strcmp", "stricmp", "regexp", "regexps", "member"),
        *("stringlistmember", "stringlistimember", "stringlistsintersect"),
    }
)
_NAME = re.compile(r"\w[\w-]*(?:\.[\w-]+)*")


def _iter_strings(expression: Expression) -> Iterator[str]:
    """Yield the strings in `expression`, without those of the tests that are nested in it."""
    if isinstance(expression, Operation) and expression.operator not in _NAME_TESTS:
        yield from (*_iter_strings(operand) for operand in expression.operands)
    elif isinstance(expression, tuple):
        yield from (*_iter_strings(item) for item in expression)
    elif isinstance(expression, str):
        yield expression


def _find_names(expressions: Sequence[Expression], variable: Variable) -> set[str]:
    """Return the words in the strings, lists and patterns with which `variable` is compared."""
    operations = {*iter_operations(expression) for expression in set(expressions)}
    tests = [item for item in operations if item.operator in _NAME_TESTS and variable in item.variables]
    return {*_NAME.findall(text) for test in tests for operand in test.operands for text in _iter_strings(operand)}


def find_principals(
    expressions: Sequence[Expression], jobs: Sequence[Job], group_names: Sequence[str], submitter_names: Sequence[str]
) -> Principals:
    """`group_names` have quotas, and `submitter_names`, such as `group_atlas.alice`, have limits of their own."""
    principals = Principals(
        accounts={*group_names, *(name.rpartition(".")[0] for name in submitter_names)} - {""},
        users={name.rpartition(".")[2] for name in submitter_names},
        parent_accounts={name: name.rpartition(".")[0] for name in group_names if "." in name},
    )
    variables = collect_variables(*expressions)
    if USER in variables:
        # A pattern may match any user.
        principals.users.update(_find_names(expressions, USER), (entry.pw_name for entry in pwd.getpwall()))
        principals.users.update(job.user for job in jobs)
    if ACCOUNT in variables:
        principals.accounts.update(_find_names(expressions, ACCOUNT), (job.account for job in jobs if job.account))
    return principals
