"""Generate the nodes and the jobs that the recordings of all batch systems describe."""

import random
import time
from typing import NamedTuple

type Recording = dict[str, str]
"""The output of a scheduler's commands by topic."""

QUEUES = tuple(f"queue{index}" for index in range(20))
VOS = ("atlas", "cms", "lhcb", "alice", "belle", "dune", "ilc", "biomed", "virgo", "ops")
USERS_BY_ACCOUNT = frozendict(
    {account: [f"{account}{index:03}" for index in range(50)] for account in (*VOS, "chemistry")}
)
NODE_SLOTS = 64


class Job(NamedTuple):
    id: int
    name: str
    queue: str
    account: str
    user: str
    slots: int
    wall_hours: int
    slot_gigabytes: int
    submit_time: int
    start_time: int
    node_name: str
    """Empty if the job is waiting. `start_time` has no meaning then."""

    @property
    def is_running(self) -> bool:
        return bool(self.node_name)


class Node(NamedTuple):
    name: str
    queue: str
    """For a batch system that lists a node once for each of its queues."""
    load: float
    jobs: list[Job]

    @property
    def used_slots(self) -> int:
        return sum(job.slots for job in self.jobs)


class Cluster(NamedTuple):
    nodes: list[Node]
    jobs: list[Job]
    now: int


def generate_cluster(node_count: int, job_count: int, seed: int) -> Cluster:
    """Return a cluster in which about half of the jobs run. Their users, queues and requests are independent."""
    rng = random.Random(seed)
    now = int(time.time())
    nodes = [
        Node(f"node{index:05}.example.org", QUEUES[index % len(QUEUES)], rng.uniform(0, 30), [])
        for index in range(node_count)
    ]
    jobs = []
    for job_id in range(1_000_001, 1_000_001 + job_count):
        node = nodes[job_id % node_count]
        slots = 8 if rng.random() < 0.2 else 1
        is_running = rng.random() < 0.5 and node.used_slots + slots <= NODE_SLOTS
        account = rng.choice(list(USERS_BY_ACCOUNT))
        submit_time = now - rng.randrange(1, 86400)
        job = Job(
            job_id,
            f"analysis_{rng.getrandbits(32):08x}",
            node.queue if is_running else rng.choice(QUEUES),
            account,
            rng.choice(USERS_BY_ACCOUNT[account]),
            slots,
            wall_hours=rng.choice((1, 2, 8, 24, 48)),
            slot_gigabytes=rng.choice((1, 2, 3)),
            submit_time=submit_time,
            start_time=rng.randrange(submit_time, now),
            node_name=node.name if is_running else "",
        )
        jobs.append(job)
        if is_running:
            node.jobs.append(job)
    return Cluster(nodes, jobs, now)
