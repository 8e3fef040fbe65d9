"""Describe a Grid Engine cluster: Sun, Son of, Open, Univa or Altair."""

from .._batch.cluster import Cluster
from .._batch.commands import CommandRunner
from .._batch.main import run_provider
from .._batch.quantities import parse_version
from .configuration import read_configuration
from .documents import parse_outline
from .free_slots import FreeSlotCounter
from .hosts import read_hosts
from .instances import group_instances, parse_instances
from .jobs import JobReader
from .nodes import build_nodes
from .queues import QueueBuilder
from .reservations import read_reservations
from .scheduler import Scheduler
from .waiting import WaitingJobResolver


def _read_version(runner: CommandRunner) -> tuple[str, str | None]:
    """Return the abbreviated name of the product, such as SGE or UGE, and its version."""
    words = runner.run_optional("version", "qstat", "-help").split(maxsplit=2)
    return (words[0], words[1]) if len(words) > 1 and parse_version(words[1]) else ("", None)


def read_cluster(runner: CommandRunner) -> Cluster:
    qstat_outline = parse_outline(runner.run("jobs", "qstat", "-f", "-r", "-u", "*", "-xml"), "job_info", "job_list")
    instances = parse_instances(qstat_outline.root)
    configuration = read_configuration(runner, list(dict.fromkeys(instance.host_name for instance in instances)))
    job_reader = JobReader(runner, configuration.complexes, qstat_outline, instances)
    hosts = read_hosts(runner, configuration, job_reader.allocations)
    reservations = read_reservations(runner, configuration.complexes)
    product, version = _read_version(runner)

    scheduler = Scheduler(configuration, group_instances(instances, hosts, configuration), product)
    reserved_allocations = [*reservation.allocations for reservation in reservations if reservation.is_active]
    usage = scheduler.sum_usage([*job_reader.unreserved_allocations, *reserved_allocations], job_reader.occupied_slots)
    resolver = WaitingJobResolver(scheduler, usage, job_reader.started_jobs, job_reader.task_concurrencies)
    jobs = [*job_reader.started_jobs, *resolver.iter_jobs(job_reader.waiting_jobs)]
    nodes = build_nodes(scheduler.groups, hosts, job_reader.allocations)
    queue_builder = QueueBuilder(scheduler, FreeSlotCounter(scheduler, hosts, usage), nodes, jobs, reservations)
    queues = [queue_builder.build_queue(name) for name in scheduler.groups_by_queue]
    principals = scheduler.access_control.list_principals(
        {*group.access_rules for group in scheduler.groups},
        {job.user for job in jobs if job.user},
        has_user_limits=queue_builder.has_user_limits,
    )
    return Cluster("sge", "sge", version, list(nodes.values()), queues, jobs, principals)


if __name__ == "__main__":
    run_provider(
        "gridengine",
        __doc__,
        read_cluster,
        config_variables=["SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT"],
        extra_variables={"SGE_LONG_QNAMES": "-1", "SGE_SINGLE_LINE": "1"},
    )
