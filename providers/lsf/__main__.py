"""Describe an IBM Spectrum LSF cluster of version 10.1.0.2 or later."""

import time

from .._batch.cluster import Cluster
from .._batch.commands import CommandRunner
from .._batch.main import run_provider
from .admission import QueueBuilder, collect_principals
from .availability import Availability
from .config import read_config
from .hosts import read_hosts
from .jobs import hold_oversized_jobs, read_jobs, warn_of_hidden_jobs
from .queues import read_queues
from .reservations import ReservationSchedule, read_reservations
from .slot_limits import list_host_limits, list_queue_limits, list_user_limits, read_resource_limits
from .usage import Usage
from .users import read_user_groups, read_user_rows


def read_cluster(runner: CommandRunner) -> Cluster:
    now = int(time.time())
    config = read_config(runner)
    hosts = read_hosts(runner)
    user_groups = read_user_groups(runner)
    definitions = read_queues(runner, config, hosts, user_groups)
    user_rows = read_user_rows(runner, user_groups)
    resource_limits = read_resource_limits(runner, hosts, user_groups)
    schedule = ReservationSchedule(read_reservations(runner, now), hosts, now)
    jobs, allocations = read_jobs(runner, now)
    if config.may_hide_jobs:
        warn_of_hidden_jobs(jobs, definitions)

    slot_limits = [
        *resource_limits,
        *list_queue_limits(definitions),
        *list_host_limits(hosts),
        *list_user_limits(user_rows),
    ]
    availability = Availability(config, hosts, schedule, Usage(allocations, definitions, user_groups))
    builder = QueueBuilder(config, definitions, user_groups, user_rows, slot_limits, availability, schedule)
    queues = list(map(builder.build_queue, definitions))
    hold_oversized_jobs(jobs, builder.count_max_job_slots)
    cpu_factors = {host.cpu_factor for host in hosts.by_name.values()}
    cpu_factors.update(definition.job_cpu_factor for definition in definitions)
    return Cluster(
        "lsf",
        "lsf",
        config.version,
        [host.node for host in hosts.by_name.values()],
        queues,
        jobs,
        collect_principals(definitions, user_groups, user_rows, slot_limits, allocations),
        has_scaled_times=len(cpu_factors - {None}) > 1,
    )


if __name__ == "__main__":
    run_provider(
        "lsf",
        __doc__,
        read_cluster,
        config_variables=["LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR"],
        # By default, LSF's commands retry forever if the master is down.
        extra_variables={"LSB_NTRIES": "2"},
    )
