"""Decide whether a share satisfies the requirements of a job.

A share matches if no requirement refuses the share itself, one of its endpoints and one of its node types. Only the
checks on the share run for every share. The rest is cached: endpoints and node types are evaluated once per
`ShareContext`, and an `Outcome` is built once per combination of a context and the results of the share's checks.

If a share publishes its `Capacity`, placement replaces the checks of times, counts and memory, and spreads the job
over all node types that pass the other checks.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from glueman.matching.availability import ACCEPTS_JOBS_LABEL
from glueman.matching.capacity import Capacity
from glueman.matching.demand import DEMAND_TYPES, Demand
from glueman.matching.placement import find_refusals
from glueman.matching.requirements import Check, Mismatch, Requirement
from glueman.matching.results import Reason
from glueman.matching.topology import NodeType, ShareContext
from glueman.model.entity import Entity


class Outcome(NamedTuple):
    """The result of evaluating a share together with its context."""

    refusals: tuple[Reason, ...] = ()
    unjudged: tuple[Reason, ...] = ()
    endpoint: Entity | None = None
    """The endpoint to submit to, or None if the share is refused."""


class _Evaluation(NamedTuple):
    """The results of the checks on one share, endpoint or node type."""

    refusals: tuple[Reason, ...] = ()
    unjudged: tuple[tuple[Requirement, Mismatch], ...] = ()
    satisfied: frozenset[Requirement] = frozenset()


class _ContextEvaluation(NamedTuple):
    """The best endpoint of a context, its evaluation, and the evaluation of the best node type."""

    endpoint: Entity | None
    endpoint_evaluation: _Evaluation
    node_evaluation: _Evaluation


_NO_ENDPOINT = _Evaluation(refusals=(Reason(ACCEPTS_JOBS_LABEL, "no ComputingEndpoint is published for the share"),))
_REFUSED_WITHOUT_REASONS = Outcome()


class _CheckList[Subject]:
    """The checks that apply to one type of subject: shares, endpoints or node types."""

    def __init__(
        self, requirements: list[Requirement], get_check: Callable[[Requirement], Check[Subject] | None]
    ) -> None:
        checked_requirements = []
        self.checks: list[Check[Subject]] = []
        for requirement in requirements:
            check = get_check(requirement)
            if check:
                checked_requirements.append(requirement)
                self.checks.append(check)
        # A cached method would create a reference cycle, which keeps an old snapshot until the garbage collector runs.
        self.classify_results = cache(partial(_classify_results, checked_requirements))

    def evaluate(self, subject: Subject) -> _Evaluation:
        return self.classify_results(*[check(subject) for check in self.checks])

    def select_best(self, subjects: Sequence[Subject], get_id: Callable[[Subject], str]) -> tuple[Subject, _Evaluation]:
        """Return the first of `subjects` with no refusal and the fewest unjudged requirements, and its evaluation.

        If all `subjects` are refused, the evaluation has the reasons of all. A reason that applies to only some of
        them lists their IDs, from `get_id`.
        """
        evaluated = []
        for subject in subjects:
            evaluation = self.evaluate(subject)
            if not (evaluation.refusals or evaluation.unjudged):
                return subject, evaluation
            evaluated.append((subject, evaluation))

        accepted = [(subject, evaluation) for subject, evaluation in evaluated if not evaluation.refusals]
        if accepted:
            return min(accepted, key=lambda pair: len(pair[1].unjudged))

        ids_by_reason: dict[Reason, list[str]] = {}
        for subject, evaluation in evaluated:
            for reason in evaluation.refusals:
                ids_by_reason.setdefault(reason, []).append(get_id(subject))
        refusals = []
        for reason, subject_ids in ids_by_reason.items():
            if len(subject_ids) == len(subjects):
                refusals.append(reason)
            else:
                refusals.append(Reason(reason.requirement, f"{reason.why} ({', '.join(subject_ids)})"))
        return subjects[0], _Evaluation(tuple(refusals))


class ShareEvaluator:
    """Evaluates shares against the `requirements` of one alternative of a job.

    Unless `explain` is true, a refused share may have no reasons. If `strict` is true, an unjudged requirement refuses
    the share.
    """

    def __init__(self, requirements: list[Requirement], demand: Demand, *, explain: bool, strict: bool) -> None:
        self._explain = explain
        self._strict = strict
        self._share_checks = _CheckList[Entity](requirements, lambda requirement: requirement.check_share)
        self._endpoint_checks = _CheckList[Entity](requirements, lambda requirement: requirement.check_endpoint)
        self._node_checks = _CheckList[NodeType](requirements, lambda requirement: requirement.check_node_type)
        self._demand = demand
        unplaced = [requirement for requirement in requirements if requirement.resource_type not in DEMAND_TYPES]
        self._unplaced_share_checks = _CheckList[Entity](unplaced, lambda requirement: requirement.check_share)
        self._unplaced_node_checks = _CheckList[NodeType](unplaced, lambda requirement: requirement.check_node_type)
        self._context_cache: dict[ShareContext, _ContextEvaluation] = {}
        self._outcome_cache: dict[tuple[ShareContext | Mismatch | None, ...], Outcome] = {}

    def evaluate_share(self, share: Entity, context: ShareContext) -> Outcome:
        share_checks = self._unplaced_share_checks if context.capacity else self._share_checks
        results = []
        for check in share_checks.checks:
            mismatch = check(share)
            if mismatch and mismatch.is_certain and not self._explain:
                return _REFUSED_WITHOUT_REASONS
            results.append(mismatch)

        cache_key = (context, *results)
        outcome = self._outcome_cache.get(cache_key)
        if outcome is None:
            outcome = self._build_outcome(share_checks.classify_results(*results), context)
            self._outcome_cache[cache_key] = outcome
        return outcome

    def _build_outcome(self, share_evaluation: _Evaluation, context: ShareContext) -> Outcome:
        context_evaluation = self._context_cache.get(context)
        if context_evaluation is None:
            context_evaluation = self._evaluate_context(context)
            self._context_cache[context] = context_evaluation
        endpoint, endpoint_evaluation, node_evaluation = context_evaluation

        refusals = share_evaluation.refusals + endpoint_evaluation.refusals + node_evaluation.refusals
        if refusals:
            return Outcome(refusals)
        unjudged: tuple[Reason, ...] = ()
        if share_evaluation.unjudged or endpoint_evaluation.unjudged or node_evaluation.unjudged:
            unjudged = _merge_unjudged(share_evaluation, endpoint_evaluation, node_evaluation)
        if unjudged and self._strict:
            return Outcome(refusals=unjudged)
        return Outcome((), unjudged, endpoint)

    def _evaluate_context(self, context: ShareContext) -> _ContextEvaluation:
        if context.capacity:
            node_evaluation = self._evaluate_placement(context.capacity, context.node_types)
        else:
            _, node_evaluation = self._node_checks.select_best(context.node_types, _get_node_type_id)
        if not context.endpoints:
            return _ContextEvaluation(None, _NO_ENDPOINT, node_evaluation)

        endpoint, evaluation = self._endpoint_checks.select_best(context.endpoints, lambda endpoint: endpoint.id)
        if evaluation.refusals:
            refusals = (Reason(reason.requirement, f"at the endpoint, {reason.why}") for reason in evaluation.refusals)
            evaluation = evaluation._replace(refusals=tuple(refusals))
        return _ContextEvaluation(endpoint, evaluation, node_evaluation)

    def _evaluate_placement(self, capacity: Capacity, node_types: Sequence[NodeType]) -> _Evaluation:
        """Place the job on the node types that pass the other checks, with as few unjudged requirements as possible."""
        checks = self._unplaced_node_checks
        evaluations = {_get_node_type_id(node_type): checks.evaluate(node_type) for node_type in node_types}
        evaluated_groups = []
        for group in capacity.node_groups:
            suffix = group.environment_suffix
            matches = (evaluation for type_id, evaluation in evaluations.items() if suffix and type_id.endswith(suffix))
            evaluation = next(matches, None) or checks.evaluate(NodeType(None, node_types[0].manager))
            if not evaluation.refusals:
                evaluated_groups.append((group, evaluation))
        if not evaluated_groups:
            _, evaluation = checks.select_best(node_types, _get_node_type_id)
            usable_groups = capacity.node_groups if evaluation.refusals else ()
            return _Evaluation((*find_refusals(self._demand, capacity, usable_groups), *evaluation.refusals))

        refusals = []
        evaluations_by_count = {len(evaluation.unjudged): evaluation for _, evaluation in evaluated_groups}
        for max_count, worst_evaluation in sorted(evaluations_by_count.items()):
            groups = [group for group, evaluation in evaluated_groups if len(evaluation.unjudged) <= max_count]
            refusals = find_refusals(self._demand, capacity, groups)
            if not refusals:
                return worst_evaluation
        return _Evaluation(tuple(refusals))


def select_best_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    """Return the first match with the fewest unjudged requirements among the `outcomes` of a job's alternatives.

    If no alternative matches, return a refusal with the reasons of all. Iteration stops at the first certain match.
    """
    uncertain_matches = []
    refusals: list[Reason] = []
    for outcome in outcomes:
        if not outcome.endpoint:
            refusals += outcome.refusals
        elif outcome.unjudged:
            uncertain_matches.append(outcome)
        else:
            return outcome
    if uncertain_matches:
        return min(uncertain_matches, key=lambda outcome: len(outcome.unjudged))
    return Outcome(tuple(dict.fromkeys(refusals)))


def _classify_results(requirements: list[Requirement], *results: Mismatch | None) -> _Evaluation:
    """Group `requirements` by the `results` of their checks, which are in the same order."""
    refusals = []
    unjudged = []
    satisfied = []
    for requirement, mismatch in zip(requirements, results):
        if mismatch is None:
            satisfied.append(requirement)
        elif mismatch.is_certain:
            refusals.append(Reason(requirement.label, mismatch.message))
        else:
            unjudged.append((requirement, mismatch))
    return _Evaluation(tuple(refusals), tuple(unjudged), frozenset(satisfied))


def _merge_unjudged(*evaluations: _Evaluation) -> tuple[Reason, ...]:
    """Return one reason for each requirement that `evaluations` leave unjudged.

    A check that only lacks data is ignored if another check satisfies the same requirement.
    """
    messages_by_requirement: dict[Requirement, list[str]] = {}
    for evaluation in evaluations:
        for requirement, mismatch in evaluation.unjudged:
            if mismatch.is_missing_data and any(requirement in other.satisfied for other in evaluations):
                continue
            messages_by_requirement.setdefault(requirement, []).append(mismatch.message)
    return tuple(
        Reason(requirement.label, ", and ".join(messages)) for requirement, messages in messages_by_requirement.items()
    )


def _get_node_type_id(node_type: NodeType) -> str:
    entity = node_type.environment or node_type.manager
    return entity.id if entity else ""
