"""Evaluate every computing share against a job, and rank the shares that match."""

import time
from datetime import UTC, datetime
from operator import itemgetter
from random import Random
from typing import NamedTuple

from glueman.matching.availability import build_state_requirement
from glueman.matching.compiler import compile_condition, compile_requests
from glueman.matching.demand import Demand
from glueman.matching.evaluator import ShareEvaluator, select_best_outcome
from glueman.matching.jobs import read_job
from glueman.matching.policies import build_vo_requirement, parse_vo_option
from glueman.matching.ranking import DEFAULT_RANKING, find_ranking
from glueman.matching.resources import MAX_REQUESTS, Job, ResourceRequest, ResourceType, truncate_text
from glueman.matching.results import Match, Matches, Reason, Refusal
from glueman.matching.topology import SHARE, list_share_contexts
from glueman.model.entity import Entity
from glueman.model.errors import GluemanError
from glueman.model.limits import MAX_QUERY_SECONDS
from glueman.snapshot.conditions import parse_conditions
from glueman.snapshot.filters import check_deadline
from glueman.snapshot.snapshot import Snapshot

_SHARES_PER_TIME_LIMIT = 20_000

type _Candidate = tuple[tuple[float, ...], Entity, Entity, str | None, tuple[Reason, ...]]
"""The sort key, share, endpoint, site and unjudged reasons of a match. A NamedTuple would cost a call per share."""


class MatchOptions(NamedTuple):
    """The parameters of a match, other than the job."""

    vo: str | None = None
    conditions: tuple[str, ...] = ()
    ranking: str = DEFAULT_RANKING
    close_to: tuple[str, ...] = ()
    """Storage services, each given by its ID, its name or a host."""
    strict: bool = False
    """Refuse a share on which a requirement cannot be judged."""
    explain: bool = True
    """List the refused shares, with their reasons."""
    limit: int | None = None
    seed: int | None = None


def match_job(
    snapshot: Snapshot, job: str | bytes, options: MatchOptions, *, source: str = "job", deadline: float | None = None
) -> Matches:
    """Rank the shares of `snapshot` that can run `job`. This call blocks.

    Raise GluemanError if `job` or `options` is invalid; `source` names the job in the message. Raise QueryTimeoutError
    when `time.monotonic()` passes `deadline`.
    """
    return Broker(job, options, source).match_shares(snapshot, deadline)


def compute_deadline(snapshot: Snapshot) -> float:
    """Return the `time.monotonic()` value at which a server should stop matching against `snapshot`.

    The timeout grows with the number of shares, because no index can exclude a share from evaluation.
    """
    share_count = len(snapshot.get_instances(SHARE))
    return time.monotonic() + MAX_QUERY_SECONDS * max(share_count / _SHARES_PER_TIME_LIMIT, 1)


class Broker:
    """A parsed job with validated options, which can be matched against any snapshot.

    The constructor raises GluemanError if `job` or `options` is invalid.
    """

    def __init__(self, job: str | bytes, options: MatchOptions, source: str = "job") -> None:
        self._options = options
        self._ranking = find_ranking(options.ranking)
        _validate_options(options)
        storage_requests = [
            ResourceRequest(ResourceType.CLOSE_STORAGE, storage, truncate_text(f"close to {storage}"))
            for storage in options.close_to
        ]
        self._alternatives: Job = [requests + storage_requests for requests in read_job(job, source)]
        self.unsupported_reasons = _list_unsupported_reasons(self._alternatives)
        """The requirements of the job that cannot be judged on any share."""

    def match_shares(self, snapshot: Snapshot, deadline: float | None = None) -> Matches:
        """Rank the shares of `snapshot`. Raise QueryTimeoutError when `time.monotonic()` passes `deadline`."""
        options = self._options
        evaluators = self._build_evaluators(snapshot, deadline)
        rng = Random(options.seed)
        candidates: list[_Candidate] = []
        refusals = []
        for share, context in list_share_contexts(snapshot):
            if deadline:
                check_deadline(deadline)
            # Most jobs have one alternative, which needs no generator.
            if len(evaluators) == 1:
                outcome = evaluators[0].evaluate_share(share, context)
            else:
                outcome = select_best_outcome(evaluator.evaluate_share(share, context) for evaluator in evaluators)
            if outcome.endpoint:
                # A share that certainly accepts the job ranks before one that may refuse it.
                sort_key = (len(outcome.unjudged), *self._ranking(share, rng))
                candidates.append((sort_key, share, outcome.endpoint, context.site, outcome.unjudged))
            elif options.explain:
                refusals.append(Refusal(share, context.site, outcome.refusals))

        ranked = self._rank_candidates(candidates)
        unjudged = self.unsupported_reasons + [*match.unjudged for match in ranked]
        return Matches(ranked, refusals, list(dict.fromkeys(unjudged)), total=len(candidates))

    def _build_evaluators(self, snapshot: Snapshot, deadline: float | None) -> list[ShareEvaluator]:
        """Return one evaluator for each alternative of the job."""
        options = self._options
        now = datetime.now(UTC)
        vo_requirements = [build_vo_requirement(snapshot, options.vo)] if options.vo else []
        conditions = [compile_condition(snapshot, text, explain=options.explain) for text in options.conditions]
        evaluators = []
        for requests in self._alternatives:
            requirements = [*vo_requirements, build_state_requirement(snapshot)]
            for requirement in compile_requests(snapshot, requests, now):
                # Compiling a request can scan a whole table.
                if deadline:
                    check_deadline(deadline)
                requirements.append(requirement)
            requirements += conditions
            evaluators.append(
                ShareEvaluator(requirements, Demand(requests), explain=options.explain, strict=options.strict)
            )
        return evaluators

    def _rank_candidates(self, candidates: list[_Candidate]) -> list[Match]:
        """Sort `candidates` in place, and return the best up to the `limit` option."""
        # The sort is stable, so ties stay in the order of share IDs.
        candidates.sort(key=itemgetter(0))
        return [
            Match(rank, share, endpoint, site, unjudged)
            for rank, (_, share, endpoint, site, unjudged) in enumerate(candidates[: self._options.limit], 1)
        ]


def _validate_options(options: MatchOptions) -> None:
    if options.limit is not None and options.limit < 0:
        raise GluemanError(f"invalid limit {options.limit}; the limit cannot be negative")
    if options.vo is not None:
        parse_vo_option(options.vo)
    if not all(map(str.strip, options.close_to)):
        raise GluemanError("the close-to storage is empty; expected the ID, name or host of a storage service")
    if len(options.conditions) + len(options.close_to) > MAX_REQUESTS:
        raise GluemanError(f"there are more than {MAX_REQUESTS} conditions")
    parse_conditions(SHARE, options.conditions)


def _list_unsupported_reasons(job: Job) -> list[Reason]:
    reasons = (
        Reason(request.label, request.value)
        for requests in job
        for request in requests
        if request.resource_type is ResourceType.UNSUPPORTED
    )
    return list(dict.fromkeys(reasons))
