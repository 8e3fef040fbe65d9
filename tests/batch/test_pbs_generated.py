"""Compare `match` on generated clusters with a model that handles one job at a time, in the order of OpenPBS's source.

The model is no oracle, since it shares the provider's reading of that source. It finds errors in how the provider
combines the rules and converts them to bounds.
"""

import math
import random

from tests.batch.live.verdicts import JobRequest, VerdictLog
from tests.batch.outputs.pbs import ROUTING_QUEUE, make_job, make_outputs, make_vnode
from tests.batch.support import ARC_OPTION

SEED_COUNT = 10
VOS = ("vo1", "vo2")
AMOUNTS = frozendict(
    ncpus=(1, 2, 4, 6, 8, 12), nodect=(1, 2, 4), mem=(1000, 4000, 8000), walltime=(3600, 7200), ngpus=(1, 2)
)
"""mem is in MiB, and walltime in seconds."""


def format_amount(resource, amount):
    return f"{amount}mb" if resource == "mem" else amount


def generate_rules(rng, probability):
    """Return the attributes of a queue or the server, with numbers for amounts."""

    def choose_amounts(resources, share):
        return {name: rng.choice(AMOUNTS[name]) for name in resources if rng.random() < probability * share}

    rules = {"resources_max": choose_amounts(AMOUNTS, 1), "default_chunk": choose_amounts(["ngpus"], 1)}
    for attribute in "max_run_res", "max_queued_res":
        entities = rng.sample(["o:PBS_ALL", "g:PBS_GENERIC", "g:vo1", "u:PBS_GENERIC", "u:vo2user"], 2)
        rules[attribute] = {
            name: {entity: rng.choice(AMOUNTS[name]) for entity in entities} for name in choose_amounts(["ncpus"], 0.5)
        }
    return rules


def generate_cluster(rng):
    queues = {}
    for name in "e1", "e2", "e3", "e4", "r1", "r2":
        rules = generate_rules(rng, 0.3)
        rules["resources_min"] = {
            key: rng.choice(AMOUNTS[key][:2]) for key in ("ncpus", "nodect") if rng.random() < 0.1
        }
        if rng.random() < 0.3:
            rules["acl_groups"] = rng.choice(["vo1", "+,-vo1", "-vo1,vo2", "vo1,vo2"])
        if name.startswith("r"):
            rules |= {"destinations": rng.sample(list(queues), 2), "default_chunk": {}, "max_run_res": {}}
        queues[name] = rules
    nodes = [
        {"ncpus": rng.choice([4, 8]), "mem": rng.choice([4000, 16000]), "ngpus": rng.choice([0, 2, 4])}
        for _ in range(3)
    ]
    jobs = [(rng.choice(["e1", "e2", "e3"]), rng.choice(VOS)) for _ in range(3)]
    return generate_rules(rng, 0.1) | {"default_chunk": {}}, queues, nodes, jobs


def format_rules(rules):
    attributes = {}
    for attribute, values in rules.items():
        if attribute == "acl_groups":
            attributes |= {"acl_group_enable": True, attribute: values}
        elif attribute == "destinations":
            attributes |= ROUTING_QUEUE | {"route_destinations": ",".join(values)}
        elif attribute.endswith("_res"):
            attributes[attribute] = {
                name: [f"[{key}={n}]" for key, n in limits.items()] for name, limits in values.items()
            }
        else:
            attributes[attribute] = {name: format_amount(name, amount) for name, amount in values.items()}
    return attributes


class Model:
    """Decides whether one job would run, on empty nodes, if it is submitted now."""

    def __init__(self, cluster, job):
        self.server, self.queues, self.nodes, self.jobs = cluster
        self.job = job
        self.chunk_slots = job.count_per_node or 1
        self.chunk_count = math.ceil(job.count / self.chunk_slots)

    def is_within_quota(self, rules, attribute, queued_vos):
        """`queued_vos` has the VO of each single-slot job that already counts."""
        limits = rules[attribute].get("ncpus", {})
        slots = self.chunk_slots * self.chunk_count
        own_slots = slots + queued_vos.count(self.job.vo)
        return (
            slots + len(queued_vos) <= limits.get("o:PBS_ALL", math.inf)
            and own_slots <= limits.get(f"g:{self.job.vo}", limits.get("g:PBS_GENERIC", math.inf))
            and own_slots <= limits.get(f"u:{self.job.vo}user", limits.get("u:PBS_GENERIC", math.inf))
        )

    def is_accepted(self, name, is_routed=False):
        rules = self.queues[name]
        entries = rules.get("acl_groups", "+").split(",")
        if f"-{self.job.vo}" in entries or not {"+", self.job.vo} & set(entries):
            return False
        chunk = {"ncpus": self.chunk_slots, "mem": self.chunk_slots * self.job.memory_mib} | rules["default_chunk"]
        totals = {resource: amount * self.chunk_count for resource, amount in chunk.items()}
        totals |= {"nodect": self.chunk_count, "walltime": self.job.wall_minutes * 60}
        maximums = self.server["resources_max"] | rules["resources_max"]
        for resource, amount in totals.items():
            if not rules["resources_min"].get(resource, 0) <= amount <= maximums.get(resource, math.inf):
                return False
        # A routed job waits until its destination has room.
        queued_vos = [vo for queue, vo in self.jobs if queue == name and not is_routed]
        if not self.is_within_quota(rules, "max_queued_res", queued_vos):
            return False
        if not self.is_within_quota(self.server, "max_queued_res", [vo for _, vo in self.jobs]):
            return False
        if "destinations" in rules:
            return any(self.is_accepted(destination, is_routed=True) for destination in rules["destinations"])
        if not all(self.is_within_quota(item, "max_run_res", []) for item in (self.server, rules)):
            return False
        chunk_counts = [min(node[resource] // amount for resource, amount in chunk.items()) for node in self.nodes]
        return (sum if self.job.count_per_node else max)(chunk_counts) >= self.chunk_count


def generate_job(rng):
    count = rng.choice([1, 1, 2, 2, 3, 4, 5, 8, 9, 12])
    count_per_node = rng.choice([None, rng.randint(1, count)])
    return JobRequest(
        rng.choice(VOS), count, count_per_node, rng.choice([60, 61, 120]), None, rng.choice([500, 1000, 1001])
    )


def test_pbs_offers_the_queues_in_which_model_runs_job(fake_cluster):
    log = VerdictLog()
    options = [f"--vos={vo}={name}" for vo in VOS for name in (vo, f"{vo}user")]
    for seed in range(SEED_COUNT):
        rng = random.Random(seed)
        cluster = generate_cluster(rng)
        server, queues, nodes, jobs = cluster
        outputs = make_outputs(
            {name: format_rules(rules) for name, rules in queues.items()},
            {
                f"n{index}": make_vnode(node["ncpus"], f"{node['mem']}mb", available={"ngpus": node["ngpus"]})
                for index, node in enumerate(nodes)
            },
            [make_job(queue, "H", f"{vo}user", egroup=vo) for queue, vo in jobs],
            format_rules(server),
        )
        output = fake_cluster.run_provider("pbs", ARC_OPTION, *options, **outputs)
        for _ in range(40):
            job = generate_job(rng)
            model = Model(cluster, job)
            log.compare(output, job, {name: model.is_accepted(name) or "refused" for name in queues}, f"seed {seed}")
    log.assert_agreement()
