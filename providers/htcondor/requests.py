"""Find the `Limits` that describe for which requests a condition is true.

For each number of CPUs, the condition is split at the amounts of memory and time where one of its comparisons changes.
`cpus <= 2 || (memory <= 8000 && wall_time > 3600)` gives two alternatives: up to 2 CPUs with no other limit, and
3 or more CPUs with at most 8000 MiB and at least 3601 s.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise

from .._batch.diagnostics import add_warning
from .._batch.limits import NO_LIMITS, Limits
from .._batch.quantities import MIB
from .evaluation import apply_operator, can_be_true, substitute_values
from .operators import ORDER_OPERATORS
from .syntax import Expression, Operation, Variable, collect_variables, get_variable, iter_operations

SUBMITTER_SCOPE = "submitter"
CPUS = get_variable("request", "cpus")
MEMORY = get_variable("request", "memory")
"""In MiB, for the whole job."""
WALL_TIME = get_variable("request", "wall time")
"""In seconds, like `CPU_TIME`. It is 0 if the job states none."""
CPU_TIME = get_variable("request", "CPU time")
_AMOUNTS = (MEMORY, WALL_TIME, CPU_TIME)
_COMPARISONS = frozenset({*ORDER_OPERATORS, "=?=", "=!="})
_MAX_REWRITES = 50
_END = 2**31
"""Above any request."""


def _iter_comparisons(condition: Expression) -> Iterator[Operation]:
    """Yield the comparisons in `condition`, other than those with true or false."""
    for operation in iter_operations(condition):
        if operation.operator in _COMPARISONS and bool not in map(type, operation.operands):
            yield operation


def _iter_mixed_comparisons(condition: Expression) -> Iterator[Operation]:
    return (item for item in _iter_comparisons(condition) if len(item.variables.intersection(_AMOUNTS)) > 1)


def _replace_operation(expression: Expression, operation: Operation, replacement: Expression) -> Expression:
    if not isinstance(expression, Operation) or expression is operation:
        return replacement if expression is operation else expression
    operands = (_replace_operation(operand, operation, replacement) for operand in expression.operands)
    return apply_operator(expression.operator, *operands)


def _separate_amounts(condition: Expression) -> Expression:
    """Rewrite `(a ? b : c) < d` as `a ? b < d : c < d` where it has several amounts, so that each can be split."""
    for _ in range(_MAX_REWRITES):
        pairs = (
            (comparison, operation)
            for comparison in _iter_mixed_comparisons(condition)
            for operation in reversed(list(iter_operations(comparison)))
            if operation.operator == "?"
        )
        pair = next(pairs, None)
        if not pair:
            break
        comparison, conditional = pair
        branches = (_replace_operation(comparison, conditional, branch) for branch in conditional.operands[1:])
        condition = _replace_operation(condition, comparison, apply_operator("?", conditional.operands[0], *branches))
    return condition


@cache
def _find_change(comparison: Expression, variable: Variable, start: int, stop: int) -> int:
    """Return the first amount in `range(start, stop)` at which the monotonic `comparison` changes, or `stop`."""
    first_result = substitute_values(comparison, {variable: start})

    def has_changed(amount: int) -> bool:
        return substitute_values(comparison, {variable: amount}) is not first_result

    return bisect_left(range(stop), True, start, key=has_changed) if has_changed(stop - 1) else stop


def _split_range(condition: Expression, variable: Variable) -> list[range]:
    """Return ranges of `variable` in each of which no comparison in `condition` changes."""
    boundaries = {1, _END} if variable is MEMORY else {0, 1, _END}
    for comparison in _iter_comparisons(condition):
        if comparison.variables == {variable}:
            # Unlike an equality, these two are monotonic.
            inequalities = [apply_operator(operator, *comparison.operands) for operator in ("<", "<=")]
            bounds = list(pairwise(sorted(boundaries)))
            boundaries.update(_find_change(item, variable, *pair) for item in inequalities for pair in bounds)
    return [range(start, stop) for start, stop in pairwise(sorted(boundaries))]


def _convert_range(variable: Variable, start: int, stop: int) -> list[Limits]:
    """Return the alternative limits for an amount in `range(start, stop)`."""
    minimum = start if start > 1 else None
    maximum = stop - 1 if stop < _END else None
    is_required = True if start else None
    if variable is MEMORY:
        return [Limits(min_job_memory=minimum and minimum * MIB, max_node_memory=maximum and maximum * MIB)]
    if variable is CPU_TIME:
        return [Limits(min_total_cpu_seconds=minimum, max_total_cpu_seconds=maximum, requires_cpu_time=is_required)]
    # ARC gives a job that states only a CPU time the wall time that each slot needs for it.
    if not minimum:
        return [Limits(max_wall_seconds=maximum, requires_time=is_required)]
    limits = Limits(min_wall_seconds=minimum, max_wall_seconds=maximum)
    return [limits._replace(requires_wall_time=True), limits._replace(min_cpu_seconds=minimum, requires_cpu_time=True)]


@cache
def _find_amount_limits(condition: Expression, variables: tuple[Variable, ...] = _AMOUNTS) -> tuple[Limits, ...]:
    """Return the alternative limits on `variables`. The number of CPUs is already substituted in `condition`."""
    if not can_be_true(condition):
        return ()
    if collect_variables(condition).isdisjoint(variables):
        return (NO_LIMITS,)
    variable = variables[0]

    def find_other_limits(amounts: range) -> tuple[Limits, ...]:
        return _find_amount_limits(substitute_values(condition, {variable: amounts.start}), variables[1:])

    alternatives: list[Limits] = []
    for other_limits, adjacent_ranges in groupby(_split_range(condition, variable), find_other_limits):
        ranges = list(adjacent_ranges)
        for limits in _convert_range(variable, ranges[0].start, ranges[-1].stop):
            alternatives += map(limits.tighten, other_limits)
    return tuple(alternatives)


def _divide_memory(limits: Limits, cpu_count: int) -> Limits:
    """Return `limits` with the bound on memory as one for each slot, if that is a whole number of MiB."""
    if not limits.max_node_memory or limits.max_node_memory % (cpu_count * MIB):
        return limits
    return limits._replace(max_node_memory=None, max_slot_memory=limits.max_node_memory // cpu_count)


def _merge_cpu_counts(alternatives: list[tuple[int, Limits]]) -> list[Limits]:
    """Merge the `alternatives`, pairs of a number of CPUs and limits, that differ only in consecutive numbers."""
    counts_by_limits = defaultdict(list)
    for cpu_count, limits in alternatives:
        counts_by_limits[limits].append(cpu_count)
    merged_limits = []
    for limits, cpu_counts in counts_by_limits.items():
        for _, run in groupby(enumerate(cpu_counts), lambda pair: pair[1] - pair[0]):
            counts = [cpu_count for _, cpu_count in run]
            min_count = counts[0] if counts[0] > 1 else None
            merged_limits.append(limits._replace(min_slots=min_count, max_node_slots=counts[-1]))
    return merged_limits


def _warn_of_approximation(condition: Expression) -> None:
    for variable in collect_variables(condition).difference([CPUS, *_AMOUNTS]):
        if variable.scope != SUBMITTER_SCOPE:
            add_warning(f"cannot evaluate {variable.name} in the pool's policy; assuming that it admits the job")
    if any(_iter_mixed_comparisons(condition)):
        add_warning("the pool's policy compares memory and times with each other; the published limits are approximate")


@cache
def find_limits(condition: Expression, max_cpu_count: int) -> list[Limits]:
    """Return alternative limits. A job with up to `max_cpu_count` CPUs satisfies `condition` if it is within any."""
    condition = _separate_amounts(condition)
    _warn_of_approximation(condition)
    if CPUS not in collect_variables(condition):
        return [limits._replace(max_node_slots=max_cpu_count) for limits in _find_amount_limits(condition)]
    alternatives = [
        (cpu_count, limits)
        for cpu_count in range(1, max_cpu_count + 1)
        for limits in _find_amount_limits(substitute_values(condition, {CPUS: cpu_count}))
    ]
    divided_alternatives = [(cpu_count, _divide_memory(limits, cpu_count)) for cpu_count, limits in alternatives]
    return min(_merge_cpu_counts(alternatives), _merge_cpu_counts(divided_alternatives), key=len)
