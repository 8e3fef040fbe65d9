"""Match a job description against the computing shares of a snapshot, and rank the shares that can run it.

A job passes through four stages, which `broker` runs. For the xRSL job `&(walltime=60)`:

1. `jobs` parses the text, with `xrsl` or `jsdl`, into `ResourceRequest`s: here, `WALL_TIME` of 3600 seconds.
2. `compiler` turns each request into a `Requirement`, a set of check functions: here, one that compares 3600 with
   the `MinWallTime` and `MaxWallTime` of a share.
3. `evaluator` applies the checks to each share, its endpoints and its node types. A requirement is satisfied, refused
   (`MaxWallTime` is 60) or unjudged (`MaxWallTime` is not published).
4. `ranking` orders the shares that no requirement refuses.
"""

from glueman.matching.broker import Broker, MatchOptions, compute_deadline, match_job
from glueman.matching.ranking import DEFAULT_RANKING, list_ranking_names
from glueman.matching.results import Match, Matches, Reason, Refusal

__all__ = [
    "DEFAULT_RANKING",
    "Broker",
    "Match",
    "MatchOptions",
    "Matches",
    "Reason",
    "Refusal",
    "compute_deadline",
    "list_ranking_names",
    "match_job",
]
