"""Compare the provider with a dispatcher that places one slot at a time, on generated limits of lsb.resources.

The dispatcher follows LSF's manual, so this tests the provider's arithmetic, and not its reading of LSF.
"""

import random
from collections import Counter

import pytest

from tests.batch.outputs.lsf import make_host, make_idle_queue, make_limit, make_outputs, make_running_job

HOST_SLOTS = frozendict(a=4, b=8, c=8, d=16)
USERS = ("ann", "bob", "eve")
QUEUES = ("short", "long", "wide")
# The sets of hosts are nested or disjoint, so the order of dispatch does not change the result.
SELECTIONS = frozendict(
    USER={"all": USERS, "physics": ("ann", "bob"), "all ~physics": ("eve",), "physics ~bob": ("ann",)},
    QUEUE={"all": QUEUES, "short": ("short",), "all ~short": ("long", "wide")},
    HOST={"all": tuple(HOST_SLOTS), "rack": ("a", "b"), "rack ~b": ("a",), "c d": ("c", "d")},
)


def generate_limit(rng):
    """Return the settings of one Limit section."""
    settings = {rng.choice(["SLOTS", "SLOTS", "JOBS"]): rng.randint(1, 12)}
    for consumer, selections in SELECTIONS.items():
        if rng.random() < 0.6:
            settings[rng.choice([f"PER_{consumer}", f"{consumer}S"])] = rng.choice(list(selections))
    return settings


class Dispatcher:
    def __init__(self, limits):
        self._limits = limits
        self.usage = Counter()

    def _iter_counters(self, user, queue, host):
        """Yield the key in `usage`, the resource and the maximum of each limit that applies."""
        yield host, "SLOTS", HOST_SLOTS[host]
        names = {"USER": user, "QUEUE": queue, "HOST": host}
        for index, settings in enumerate(self._limits):
            texts = {key: settings.get(f"PER_{key}") or settings.get(f"{key}S", "all") for key in names}
            if all(names[key] in SELECTIONS[key][text] for key, text in texts.items()):
                resource = "SLOTS" if "SLOTS" in settings else "JOBS"
                yield (
                    (index, *(name for key, name in names.items() if f"PER_{key}" in settings)),
                    resource,
                    settings[resource],
                )

    def start_job(self, user, queue, host, slots=1, ignored_resource=None):
        counters = [item for item in self._iter_counters(user, queue, host) if item[1] != ignored_resource]
        amounts = {key: slots if resource == "SLOTS" else 1 for key, resource, _ in counters}
        is_allowed = all(self.usage[key] + amounts[key] <= maximum for key, _, maximum in counters)
        if is_allowed:
            self.usage.update(amounts)
        return is_allowed

    def count_startable_slots(self, user, queue, ignored_resource=None):
        initial_usage = self.usage.copy()
        hosts = [host for host, slots in HOST_SLOTS.items() for _ in range(slots)]
        slot_count = sum(self.start_job(user, queue, host, 1, ignored_resource) for host in hosts)
        self.usage = initial_usage
        return slot_count


@pytest.mark.parametrize("seed", range(10))
def test_lsf_free_slots_and_job_size_agree_with_dispatcher(fake_cluster, seed):
    rng = random.Random(seed)
    limits = [generate_limit(rng) for _ in range(rng.randint(2, 6))]
    dispatcher = Dispatcher(limits)
    jobs = []
    for job_id in range(rng.randint(3, 12)):
        user, queue, host = map(rng.choice, (USERS, QUEUES, list(HOST_SLOTS)))
        slots = rng.randint(1, 3)
        if dispatcher.start_job(user, queue, host, slots):
            jobs.append(make_running_job(job_id, user, f"{slots}*{host}", queue))
    outputs = make_outputs(
        map(make_idle_queue, QUEUES),
        [make_host(name, slots=slots, used=dispatcher.usage[name]) for name, slots in HOST_SLOTS.items()],
        jobs,
        limits="".join(make_limit(**settings) for settings in limits),
        groups="GROUP_NAME HOSTS\nrack a b\n",
        user_groups="GROUP_NAME USERS\nphysics ann bob\nguests eve\n",
    )
    shares = fake_cluster.run_provider("lsf", *(f"--vos={user}" for user in USERS), **outputs).shares
    for user in USERS:
        for queue in QUEUES:
            share = shares[f"{queue}_{user}"]
            free_slots = dispatcher.count_startable_slots(user, queue)
            max_slots = Dispatcher(limits).count_startable_slots(user, queue, ignored_resource="JOBS")
            assert (share["FreeSlots"], share["MaxSlotsPerJob"]) == (free_slots, max_slots), (user, queue, limits)
