"""Read the limits of the schedd that takes new jobs: the pool's only one, or else that of this machine."""

import math
from collections.abc import Sequence

from .._batch.cluster import JobState
from .._batch.commands import CommandRunner
from .ads import ClassAd, get_number, get_text, iter_ads
from .config import Config, read_config
from .jobs import JobTable, get_schedd_name
from .submission import CONFIG_PATTERN, Submission

_CONFIG_PATTERN = f"MAX_JOBS_|CLAIM_PARTITIONABLE_LEFTOVERS|SCHEDD_NAME|FULL_HOSTNAME|{CONFIG_PATTERN}"
_DAEMON_ATTRIBUTES = "MyType,Name,MyAddress,MaxJobsRunning"
_UNLIMITED = 2**31 - 1


def _read_daemons(runner: CommandRunner) -> list[ClassAd]:
    constraint = 'MyType == "Scheduler" || MyType == "Negotiator"'
    command = ("condor_status", "-any", "-constraint", constraint, "-json", "-attributes", _DAEMON_ATTRIBUTES)
    return list(iter_ads(runner.run_optional("daemons", *command, description="the list of schedds")))


def _build_name(config: Config) -> str:
    host_name = config.get("full_hostname", "")
    name = config.get("schedd_name", host_name)
    return name if "@" in name or name == host_name else f"{name}@{host_name}"


def _read_disabled_users(runner: CommandRunner, address: str) -> set[str]:
    options = ("-name", address) if address else ()
    # Without a description, because HTCondor has had this command only since 23.0.
    output = runner.run_optional("users", "condor_qusers", *options, "-long:json")
    return {get_text(ad, "user").rsplit("@", 1)[0] for ad in iter_ads(output) if ad.get("enabled") == 0}


def _read_submit_attributes(runner: CommandRunner, options: Sequence[str], config: Config) -> Config:
    """Return the attributes that condor_submit adds to each job."""
    names = {name.lower().lstrip("+") for key in ("submit_attrs", "submit_exprs") for name in config.get_names(key)}
    if not names:
        return Config()
    values = read_config(runner, "submit-attributes", (*options, "-expand"), "|".join(sorted(names)), "SUBMIT_ATTRS")
    return Config({name: value for name, value in values.items() if name in names})


class Schedd:
    """The counts are infinite where there is no limit."""

    def __init__(self, runner: CommandRunner, jobs: JobTable) -> None:
        daemon_ads = _read_daemons(runner)
        ads_by_name = {get_text(ad, "name"): ad for ad in daemon_ads if ad.get("mytype") == "Scheduler"}
        self.is_only_schedd = len(ads_by_name) == 1
        self.has_negotiator = not ads_by_name or any(ad.get("mytype") == "Negotiator" for ad in daemon_ads)
        address = get_text(next(iter(ads_by_name.values())), "myaddress") if self.is_only_schedd else ""
        options = ("-schedd", "-address", address) if address else ("-schedd",)
        self.config = read_config(runner, "schedd", (*options, "-expand"), _CONFIG_PATTERN, "the schedd's limits")
        transforms = Config()
        self.disabled_users: set[str] = set()
        if self.config:
            # Expansion would remove the macros that refer to the job.
            transforms = read_config(runner, "transforms", options, "JOB_TRANSFORM_", "job transforms")
            self.disabled_users = _read_disabled_users(runner, address)
        self.submission = Submission(self.config, _read_submit_attributes(runner, options, self.config), transforms)
        name = next(iter(ads_by_name)) if self.is_only_schedd else _build_name(self.config)
        # The ad has 0 during a shutdown, whatever the configuration is.
        self.max_running_jobs = get_number(ads_by_name.get(name, {}), "maxjobsrunning")
        self.max_jobs = self._get_limit("max_jobs_submitted")
        self._max_owner_jobs = self._get_limit("max_jobs_per_owner")
        self.job_counts = {owner: count for (schedd, owner), count in jobs.owner_counts.items() if schedd == name}
        """By owner."""
        started_states = (JobState.RUNNING, JobState.SUSPENDED)
        running_count = sum(job.state in started_states and get_schedd_name(job.id) == name for job, _ in jobs.entries)
        self.startable_count = _subtract_from_limit(self.max_running_jobs, running_count)
        self.submittable_count = _subtract_from_limit(self.max_jobs, sum(self.job_counts.values()))

    def _get_limit(self, name: str) -> int | None:
        limit = self.config.get_number(name)
        return None if limit is None or limit >= _UNLIMITED else int(limit)

    def count_submittable_jobs(self, owner: str) -> float:
        return _subtract_from_limit(self._max_owner_jobs, self.job_counts.get(owner, 0))


def _subtract_from_limit(limit: int | None, count: int) -> float:
    return math.inf if limit is None else max(0, limit - count)
