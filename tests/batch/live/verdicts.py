"""Compare the queues that `match` offers with those in which a real batch system accepts a job."""

from typing import NamedTuple

import glueman

USERS_BY_VO = frozendict(atlas="alice", cms="carol", lhcb="laura")
"""The user of the sandbox who submits the jobs of each VO."""


class JobRequest(NamedTuple):
    """A job as its xRSL describes it. None is a value that the job leaves to the batch system."""

    vo: str
    count: int = 1
    count_per_node: int | None = None
    wall_minutes: int | None = None
    cpu_minutes: int | None = None
    """For all slots."""
    memory_mib: int | None = None
    """For each slot."""

    def format_xrsl(self):
        values = {
            "count": self.count,
            "countpernode": self.count_per_node,
            "walltime": self.wall_minutes,
            "cputime": self.cpu_minutes,
            "memory": self.memory_mib,
        }
        return "&(executable=/bin/true)" + "".join(f"({name}={value})" for name, value in values.items() if value)


class VerdictLog:
    """Collects the verdicts of `match` and of a batch system on the same jobs and queues."""

    def __init__(self):
        self.accepted_count = 0
        self.refused_count = 0
        self.disagreements = []

    def compare(self, output, job, verdicts_by_queue, context=""):
        """Match `job` against the provider's `output`.

        `verdicts_by_queue` has True for each queue in which the batch system accepts the job, and else its message.
        """
        matches = glueman.match(output.snapshot, job.format_xrsl(), vo=job.vo, strict=True)
        offered_queues = [match.share["MappingQueue"] for match in matches.ranked]
        assert len(offered_queues) == len(set(offered_queues))
        assert set(offered_queues) <= set(verdicts_by_queue)
        for queue, verdict in verdicts_by_queue.items():
            is_accepted = verdict is True
            self.accepted_count += is_accepted
            self.refused_count += not is_accepted
            if is_accepted == (queue in offered_queues):
                continue
            if is_accepted:
                refusals = [refusal for refusal in matches.refused if refusal.share["Name"] == f"{queue}_{job.vo}"]
                reasons = "; ".join(str(reason) for refusal in refusals for reason in refusal.reasons)
                self.disagreements.append(f"{context} missed {queue} for {job}: {reasons or 'no share'}")
            else:
                self.disagreements.append(f"{context} offered {queue} for {job}: {verdict}")

    def assert_agreement(self, min_count=1000):
        """Assert that there are at least `min_count` verdicts, that both kinds are frequent, and that all agree."""
        verdict_count = self.accepted_count + self.refused_count
        print(f"{verdict_count} verdicts, {self.accepted_count} accepted, {len(self.disagreements)} disagreements")
        assert not self.disagreements, "\n".join(self.disagreements[:30])
        assert verdict_count >= min_count
        assert min(self.accepted_count, self.refused_count) >= verdict_count / 5
