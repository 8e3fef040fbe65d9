"""Read the negotiator's limits on running jobs: group quotas, submitter ceilings and concurrency limits."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from .._batch.cluster import Job, JobState
from .._batch.commands import CommandRunner
from .ads import ClassAd, get_text
from .config import read_config

_ROOT_GROUP = ""
_CONFIG_PATTERN = "GROUP_|_LIMIT|NEGOTIATOR_ALLOW_QUOTA"


def _get_parent(name: str) -> str:
    return name.rpartition(".")[0]


def _iter_concurrency_limits(text: str) -> Iterator[tuple[str, float]]:
    """Yield each name in a job's ConcurrencyLimits, such as `db:2, license`, with the amount that the job takes."""
    for item in text.lower().replace(",", " ").split():
        name, _, amount = item.partition(":")
        yield name, (float(amount) if amount.replace(".", "", 1).isdecimal() else 1) or 1


def get_submitter_name(ad: ClassAd) -> str:
    """Return the name, without its domain, under which the negotiator accounts for the job `ad`."""
    return get_text(ad, "accountinggroup", "owner")


class Negotiator:
    """`entries` are the jobs with their ads. `total_slots` is the size of the pool, which dynamic quotas divide."""

    def __init__(self, runner: CommandRunner, entries: Iterable[tuple[Job, ClassAd]], total_slots: int) -> None:
        options = ("-negotiator", "-expand")
        self._config = read_config(runner, "negotiator", options, _CONFIG_PATTERN, "the negotiator's limits")
        self.group_names = self._config.get_names("group_names")
        self._quotas: dict[str, float] = {}
        self._assign_quotas(_ROOT_GROUP, total_slots)
        self.ceilings = self._read_ceilings(runner)
        """By submitter name."""
        self._slots_by_submitter: Counter[str] = Counter()
        self._amounts_by_limit: dict[str, float] = defaultdict(float)
        self._slots_by_group: Counter[str] = Counter()
        self._count_usage(entries)
        self.count_group_slots = cache(self._count_group_slots_uncached)
        self.count_concurrent_jobs = cache(self._count_concurrent_jobs_uncached)

    @staticmethod
    def _read_ceilings(runner: CommandRunner) -> dict[str, int]:
        command = ("condor_userprio", "-negotiator", "-allusers", "-af", "Name", "Ceiling")
        output = runner.run_optional("ceilings", *command, description="submitter ceilings")
        rows = (line.rpartition(" ") for line in output.splitlines())
        return {name.rsplit("@", 1)[0]: int(text) for name, _, text in rows if text.isdecimal()}

    def _assign_quotas(self, parent: str, parent_quota: float) -> None:
        children = {name.lower() for name in self.group_names if _get_parent(name.lower()) == parent}
        static_quotas = {name: self._config.get_number(f"group_quota_{name}") for name in children}
        fractions = {
            name: self._config.get_number(f"group_quota_dynamic_{name}") or 0
            for name, quota in static_quotas.items()
            if quota is None
        }
        static_sum = sum(filter(None, static_quotas.values()))
        static_scale = 1.0
        if static_sum > parent_quota and not self._config.get_flag("negotiator_allow_quota_oversubscription"):
            static_scale = parent_quota / static_sum
        dynamic_scale = max(0, parent_quota - static_sum) / max(1, sum(fractions.values()))
        for name, quota in static_quotas.items():
            self._quotas[name] = fractions[name] * dynamic_scale if quota is None else quota * static_scale
            self._assign_quotas(name, self._quotas[name])

    def _iter_groups(self, submitter_name: str) -> Iterator[str]:
        """Yield the configured group of a submitter, and then its ancestors."""
        group = submitter_name.lower()
        while group := _get_parent(group):
            if group in self._quotas:
                yield group

    def _count_usage(self, entries: Iterable[tuple[Job, ClassAd]]) -> None:
        for job, ad in entries:
            if job.state in (JobState.RUNNING, JobState.SUSPENDED):
                self._slots_by_submitter[get_submitter_name(ad)] += job.slots
                if "concurrencylimits" in ad:
                    for name, amount in _iter_concurrency_limits(get_text(ad, "concurrencylimits")):
                        self._amounts_by_limit[name] += amount
        for submitter_name, slots in self._slots_by_submitter.items():
            self._slots_by_group.update(dict.fromkeys(self._iter_groups(submitter_name), slots))

    def _get_group_flag(self, name: str, group: str) -> bool:
        return self._config.get_flag(f"{name}_{group}", default=self._config.get_flag(name))

    def _list_limiting_groups(self, submitter_name: str) -> list[str]:
        groups = list(self._iter_groups(submitter_name))
        if groups and self._get_group_flag("group_autoregroup", groups[0]):
            return []
        return [group for group in groups if not self._get_group_flag("group_accept_surplus", group)]

    def has_quota(self, submitter_name: str) -> bool:
        """Return False if the submitter can never run a job."""
        quotas = [self._quotas[group] for group in self._list_limiting_groups(submitter_name)]
        return all(quotas) and self.ceilings.get(submitter_name) != 0

    def _count_group_slots_uncached(self, submitter_name: str) -> float:
        """Return the slots that group quotas leave to the submitter."""
        groups = self._list_limiting_groups(submitter_name)
        return min((self._quotas[group] - self._slots_by_group[group] for group in groups), default=math.inf)

    def count_submitter_slots(self, submitter_name: str) -> float:
        """Return the slots that the submitter's ceiling leaves."""
        return self.ceilings.get(submitter_name, math.inf) - self._slots_by_submitter[submitter_name]

    def _count_concurrent_jobs_uncached(self, concurrency_limits: str) -> float:
        """Return how many more jobs with the attribute `concurrency_limits` may start."""
        job_count = math.inf
        for name, amount in _iter_concurrency_limits(concurrency_limits):
            keys = (f"{name}_limit", f"concurrency_limit_default_{_get_parent(name)}", "concurrency_limit_default")
            limit = next((number for number in map(self._config.get_number, keys) if number is not None), None)
            if limit is not None:
                job_count = min(job_count, (limit - self._amounts_by_limit[name]) // amount)
        return job_count

    def is_blocking(self, ad: ClassAd) -> bool:
        """Return whether a limit keeps the waiting job `ad` from starting now."""
        submitter_name = get_submitter_name(ad)
        return (
            self.count_group_slots(submitter_name) <= 0
            or self.count_submitter_slots(submitter_name) < 1
            or self.count_concurrent_jobs(get_text(ad, "concurrencylimits")) < 1
        )
