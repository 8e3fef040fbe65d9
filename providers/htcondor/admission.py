"""Combine the policies of the slots with a new job, and derive what each slot offers and how many jobs could start."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from .._batch.cluster import Node, NodeOffer
from .._batch.commands import CommandRunner
from .._batch.limits import Limits
from .._batch.quantities import MIB
from .ads import get_text
from .config import Config, read_config
from .evaluation import (
    JOB_SCOPE,
    SLOT_SCOPE,
    AdEvaluator,
    apply_operator,
    can_be_true,
    evaluate_match,
    join_conditions,
    substitute_values,
)
from .requests import CPU_TIME, CPUS, MEMORY, WALL_TIME, find_limits
from .slots import (
    CONSUMED_CPUS,
    CONSUMED_MEMORY,
    DYNAMIC_CPUS,
    DYNAMIC_MEMORY,
    DYNAMIC_REQUIREMENTS,
    REQUIREMENTS,
    SLOT_CPUS,
    SLOT_MEMORY,
    Slot,
    SlotTable,
    SlotValues,
)
from .submission import JOB_NAMES, Submission
from .syntax import UNDEFINED, Expression, Variable, collect_variables, get_variable

_JOB_CPUS = get_variable(JOB_SCOPE, "requestcpus")
_JOB_MEMORY = get_variable(JOB_SCOPE, "requestmemory")
_JOB_REQUIREMENTS = get_variable(JOB_SCOPE, "requirements")
_SHORT_WALL_SECONDS = 60
_DEFAULT_ROUNDING = Config(modify_request_expr_requestmemory="quantize(RequestMemory, {128})")


class Policy(NamedTuple):
    """What a slot makes of a new job, in terms of the requests, the submitter, `SLOT_CPUS` and `SLOT_MEMORY`."""

    condition: Expression
    cpu_count: Expression
    memory: Expression
    """What the job needs of the slot."""
    rounded_condition: Expression
    rounded_cpu_count: Expression
    rounded_memory: Expression
    """The same for the rounded requests, which a partitionable slot uses if they still match."""
    has_consumption_policy: Expression

    def substitute(self, values: Mapping[Variable, Expression]) -> Policy:
        return Policy._make(substitute_values(expression, values) for expression in self)


class Claim(NamedTuple):
    """What one match of the negotiator starts."""

    job_count: int
    cpu_count: int


class Availability(NamedTuple):
    nodes: list[Node]
    """Those that offer something, and those that are down."""
    offers: list[NodeOffer]
    job_totals: list[int]
    """The jobs that have started after each number of claims, from 0 on. `cpu_totals` has their CPUs."""
    cpu_totals: list[int]

    def count_free_slots(self, quota: float) -> int:
        """Return the number of jobs that start if the negotiator matches until they have `quota` CPUs or more."""
        return self.job_totals[min(bisect_left(self.cpu_totals, quota), len(self.cpu_totals) - 1)]


def _read_rounding(runner: CommandRunner, slots: Sequence[Slot]) -> Config:
    """Return the expressions by which a startd rounds requests. No ad has them, so one startd stands for all."""
    address = next((get_text(slot.ad, "myaddress") for slot in slots if slot.is_partitionable), "")
    options = ("-startd", "-address", address, "-expand")
    config = address and read_config(runner, "startd", options, "MODIFY_REQUEST_EXPR_", "the rounding of requests")
    return config or _DEFAULT_ROUNDING


def _select_platform(slots: Sequence[Slot], config: Config) -> Expression:
    """Return the condition that condor_submit adds: a job runs only on the platform of the schedd."""
    names = ("arch", "opsys")
    platform = [config.get(name) for name in names]
    # If no slot has that platform, the site's jobs must be asking for another.
    if not any([get_text(slot.ad, name) for name in names] == platform for slot in slots):
        return True
    return join_conditions(*(apply_operator("==", get_variable(SLOT_SCOPE, name), config[name]) for name in names))


def _build_match_test(requirements: Expression, cpu_count: Expression, memory: Expression) -> Expression:
    """Return an expression for whether `requirements` is true and the amounts fit the slot. It is never undefined."""
    size_tests = apply_operator("<=", cpu_count, SLOT_CPUS), apply_operator("<=", memory, SLOT_MEMORY)
    return apply_operator("=?=", join_conditions(requirements, *size_tests), True)


@cache
def _find_slot_limits(policy: Policy, cpu_count: int, memory: int, max_cpu_count: int) -> list[Limits]:
    """Return the alternative limits of an empty slot. No slot has more than `max_cpu_count` CPUs."""
    policy = policy.substitute({SLOT_CPUS: cpu_count, SLOT_MEMORY: memory})
    condition = policy.condition
    # In the usual case the slot's size stays out of the condition, so that all sizes share one search.
    if policy.cpu_count is not CPUS:
        condition = join_conditions(condition, apply_operator("<=", policy.cpu_count, cpu_count))
    if policy.memory is not MEMORY:
        condition = join_conditions(condition, apply_operator("<=", policy.memory, memory))
    size = Limits(max_node_slots=cpu_count, max_node_memory=memory * MIB or None)
    return [
        limits.tighten(size)
        for limits in find_limits(condition, max_cpu_count)
        if (limits.min_slots or 0) <= cpu_count and (limits.min_job_memory or 0) <= memory * MIB
    ]


def _convert_amounts(cpu_count: Expression, memory: Expression) -> tuple[int, int]:
    """Return the amounts as integers. One that is unknown counts as 1."""
    amounts = [math.ceil(amount) if isinstance(amount, int | float) else 1 for amount in (cpu_count, memory)]
    return max(1, amounts[0]), max(1, amounts[1])


@cache
def _fill_slot(policy: Policy, cpu_count: int, memory: int, is_partitionable: bool) -> list[Claim]:
    """Return a claim for each job that starts on a slot with `cpu_count` and `memory` left. `policy` is for one job."""
    depends_on_size = not collect_variables(*policy).isdisjoint([SLOT_CPUS, SLOT_MEMORY])
    claims: list[Claim] = []
    while True:
        current = policy.substitute({SLOT_CPUS: cpu_count, SLOT_MEMORY: memory}) if depends_on_size else policy
        needed_cpu_count, needed_memory = _convert_amounts(current.cpu_count, current.memory)
        if needed_cpu_count > cpu_count or needed_memory > memory or not can_be_true(current.condition):
            return claims
        if not is_partitionable:
            return [Claim(1, cpu_count)]
        taken_cpu_count, taken_memory = _convert_amounts(current.rounded_cpu_count, current.rounded_memory)
        if taken_cpu_count > cpu_count or taken_memory > memory or not can_be_true(current.rounded_condition):
            taken_cpu_count, taken_memory = needed_cpu_count, needed_memory
        batch_size = 1 if depends_on_size else min(cpu_count // taken_cpu_count, memory // taken_memory)
        claims += [Claim(1, taken_cpu_count)] * batch_size
        cpu_count -= batch_size * taken_cpu_count
        memory -= batch_size * taken_memory


class Admission:
    """The policies of `table` for the job of `submission`. `config` is the schedd's."""

    def __init__(self, runner: CommandRunner, table: SlotTable, submission: Submission, config: Config) -> None:
        self._nodes = table.nodes
        self._submission = submission
        self._claims_leftovers = config.get_flag("claim_partitionable_leftovers", default=True)
        self._max_cpu_count = max((slot.cpu_count for slot in table.slots), default=0)
        rounding = _read_rounding(runner, table.slots)
        # These expressions are evaluated in the job's ad.
        evaluator = AdEvaluator({"requestcpus": _JOB_CPUS, "requestmemory": _JOB_MEMORY}, SLOT_SCOPE)
        self._rounded_requests = {
            variable: evaluator.evaluate(rounding.parse_value(f"modify_request_expr_{variable.name}", variable.name))
            for variable in (_JOB_CPUS, _JOB_MEMORY)
        }
        platform = _select_platform(table.slots, config)
        self._job_condition = join_conditions(platform, _JOB_REQUIREMENTS)
        expressions = [self._job_condition, _JOB_CPUS, _JOB_MEMORY, *self._rounded_requests.values()]
        variables = collect_variables(*(evaluate_match(item, submission.job, {}) for item in expressions))
        names = [variable.name for variable in variables if variable.scope == SLOT_SCOPE]
        table.reader.fetch_attributes(names, JOB_NAMES)
        self._slots_by_policy: dict[Policy, list[Slot]] = defaultdict(list)
        for values, slots in table.group_slots(names).items():
            self._slots_by_policy[self._create_policy(values)] += slots
        self._compute_availability = cache(self._compute_availability_uncached)

    def _create_policy(self, values: SlotValues) -> Policy:
        needs = [values[CONSUMED_CPUS], values[CONSUMED_MEMORY]]
        has_consumption_policy = UNDEFINED not in needs
        if not has_consumption_policy:
            needs = [_JOB_CPUS, _JOB_MEMORY]
        # A slot judges a job as if it had requested what it consumes.
        consumed_requests = {_JOB_CPUS: needs[0], _JOB_MEMORY: needs[1]}
        requirements = substitute_values(values[REQUIREMENTS], consumed_requests)
        rounded_terms = [substitute_values(term, self._rounded_requests) for term in (requirements, *needs)]
        conditions = [self._job_condition, self._submission.schedd_condition, requirements]
        if values[DYNAMIC_REQUIREMENTS] is not values[REQUIREMENTS]:
            # The startd also checks START on the new dynamic slot, whose size is that of the job.
            sizes = {DYNAMIC_CPUS: needs[0], DYNAMIC_MEMORY: needs[1]}
            condition = substitute_values(values[DYNAMIC_REQUIREMENTS], consumed_requests | sizes)
            rounded_condition = substitute_values(condition, self._rounded_requests)
            conditions.append(apply_operator("?", _build_match_test(*rounded_terms), rounded_condition, condition))
        expressions = [join_conditions(*conditions), *needs, *rounded_terms]
        results = [evaluate_match(expression, self._submission.job, values) for expression in expressions]
        return Policy._make([*results, has_consumption_policy])

    def list_expressions(self) -> list[Expression]:
        return [*policy for policy in self._slots_by_policy]

    def get_availability(self, submitter_values: Mapping[Variable, Expression]) -> Availability:
        """Return what the slots offer a submitter. Submitters whom the policies treat alike share the result."""
        return self._compute_availability(*(policy.substitute(submitter_values) for policy in self._slots_by_policy))

    def _compute_availability_uncached(self, *policies: Policy) -> Availability:
        limits_by_node: dict[str, dict[Limits, None]] = defaultdict(dict)
        smallest_request = self._select_smallest_request(policies)
        claims_by_size: dict[tuple[int, int], list[Claim]] = defaultdict(list)
        for policy, slots in zip(policies, self._slots_by_policy.values()):
            if not can_be_true(policy.condition):
                continue
            for slot in slots:
                for limits in _find_slot_limits(policy, slot.cpu_count, slot.memory, self._max_cpu_count):
                    limits_by_node[slot.node.name][limits] = None
            smallest_policy = policy.substitute(smallest_request)
            for slot in slots:
                claims_by_size[slot.free_cpu_count, slot.free_memory] += self._list_claims(smallest_policy, slot)
        nodes = [node for node in self._nodes if node.name in limits_by_node or not node.is_up]
        # A job uses one slot, so pools serve only to offer a node more than once.
        offers = [
            NodeOffer(node, limits, str(index or ""))
            for node in nodes
            for index, limits in enumerate(limits_by_node.get(node.name, ()))
        ]
        # By default, the negotiator takes the smallest slots first.
        claims = [*claims_by_size[size] for size in sorted(claims_by_size)]
        job_totals = list(accumulate((claim.job_count for claim in claims), initial=0))
        cpu_totals = list(accumulate((claim.cpu_count for claim in claims), initial=0))
        return Availability(nodes, offers, job_totals, cpu_totals)

    def _select_smallest_request(self, policies: Sequence[Policy]) -> dict[Variable, Expression]:
        """Return the requests of the job that FreeSlots counts. It states a time only if all `policies` need one."""
        request: dict[Variable, Expression] = {
            CPUS: 1,
            MEMORY: self._submission.default_memory or 1,
            WALL_TIME: 0,
            CPU_TIME: 0,
        }
        if any(can_be_true(substitute_values(policy.condition, request)) for policy in policies):
            return request
        return request | {WALL_TIME: _SHORT_WALL_SECONDS}

    def _list_claims(self, policy: Policy, slot: Slot) -> list[Claim]:
        claims = _fill_slot(policy, slot.free_cpu_count, slot.free_memory, slot.is_partitionable)
        if claims and self._claims_leftovers and not policy.has_consumption_policy:
            # The schedd fills the slot without asking the negotiator again, even beyond a quota.
            return [Claim(len(claims), sum(claim.cpu_count for claim in claims))]
        return claims
