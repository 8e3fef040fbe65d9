"""Run PBS's commands, and assemble the cluster model from their output."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from .._batch.cluster import Cluster, Job, JobState, Principals
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.quantities import parse_version
from .._batch.records import parse_records
from .access import AccessControl
from .jobs import DEFAULT_PROJECT, JobList
from .nodes import is_torque_node, parse_hosts
from .pools import PoolFinder
from .queues import QueueBuilder, QueueSettings
from .quotas import JOB_COUNT, Counted, Quota, add_principals, count_usage, parse_quotas
from .records import NAME_KEY, Record, get_boolean, get_list, parse_output, parse_text_records
from .reservations import Reservation, is_reservation_name, parse_reservations
from .resources import QueueResources

_MIN_PBS_PRO_VERSION = (8,)
_MIN_JSON_VERSION = (18,)
_JSON_OPTIONS = ("-F", "json")
_DEFAULT_PARTITION = "pbs-default"
"""The default scheduler puts the queue of a reservation in this partition."""
_ARC_JOB_TYPES = frozenset({"batch", "nonrerunable", "fault_intolerant"})
"""The values of Torque's `disallowed_types` that describe every job of ARC."""


def _parse_optional[Item](description: str, parse: Callable[[], list[Item]]) -> list[Item]:
    """Return the result of `parse`, or nothing, with a warning, if the output of an optional command is malformed."""
    try:
        return parse()
    except ProviderError as error:
        add_warning(f"cannot read {description}: {error}")
        return []


def _read_server(runner: CommandRunner) -> Record:
    description = "the version and limits of the server"
    output = runner.run_optional("server", "qstat", "-B", "-f", description=description)
    return next(iter(_parse_optional(description, lambda: parse_output(output, "Server", "Server: "))), {})


def _read_nodes(runner: CommandRunner, version: tuple[int, ...]) -> list[Record]:
    def query_nodes(*options: str) -> list[Record]:
        return parse_output(runner.run("nodes", "pbsnodes", *options), "nodes", "")

    if version >= _MIN_JSON_VERSION:
        try:
            return query_nodes("-av", *_JSON_OPTIONS)
        except ProviderError as error:
            add_warning(f"pbsnodes -F json failed, so the text output was read instead: {error}")
    return query_nodes("-av" if version >= _MIN_PBS_PRO_VERSION else "-a")


def _read_jobs(runner: CommandRunner, version: tuple[int, ...], resource_names: Collection[str]) -> JobList:
    command = "qstat", "-f", "-t"
    if version < _MIN_JSON_VERSION:
        output = runner.run("jobs", *command)
        # Run second, so that it lists every job of `output` that has not ended.
        job_ids = runner.run_optional("job-ids", "qselect", description="the job IDs that verify qstat's records")
        return JobList(output, resource_names, job_ids.split())
    try:
        return JobList(runner.run("jobs", *command, *_JSON_OPTIONS), resource_names)
    except ProviderError as error:
        # OpenPBS prints invalid JSON for some values in the variables of a job.
        add_warning(f"qstat -F json failed, so the text output was read instead: {error}")
    # -w escapes the newlines in a user's text.
    return JobList(runner.run("jobs", *command, "-w"), resource_names)


def _read_reservations(runner: CommandRunner, queue_names: Collection[str], now: float) -> list[Reservation]:
    description = "the reservations"
    output = runner.run_optional("reservations", "pbs_rstat", "-f", description=description)
    return _parse_optional(description, lambda: parse_reservations(output, queue_names, now))


def _read_schedulers(runner: CommandRunner) -> list[Record]:
    description = "the schedulers of the partitions"
    output = runner.run_optional("schedulers", "qmgr", "-c", "list sched", description=description)
    return _parse_optional(description, lambda: parse_text_records(output, "Sched "))


def _is_routing_queue(queue: Record) -> bool:
    return queue.get("queue_type", "").lower().startswith("r")


def _parse_queue_quotas(queue: Record) -> list[Quota]:
    # The max_running of a routing queue is on the jobs that are being routed at one time.
    is_routing = _is_routing_queue(queue)
    return [quota for quota in parse_quotas(queue) if not (is_routing and quota.counted is Counted.RUNNING)]


@dataclass
class _SettingsParser:
    server: Record
    schedulers: Sequence[Record]
    quotas_by_queue: Mapping[str, list[Quota]]
    reservations_by_queue: Mapping[str, Reservation]
    pool_finder: PoolFinder
    access: AccessControl
    is_torque: bool

    def _is_scheduled(self, queue: Record) -> bool:
        """Return whether a scheduler is enabled for `queue`. The server's `scheduling` is that of the default one."""
        if queue.get("partition", _DEFAULT_PARTITION) == _DEFAULT_PARTITION or not self.schedulers:
            return get_boolean(self.server, "scheduling", default=True)
        schedulers = [record for record in self.schedulers if queue["partition"] in get_list(record, "partition")]
        return any(get_boolean(record, "scheduling") and record.get("state") != "down" for record in schedulers)

    def _is_open(self, queue: Record, *, is_routing: bool) -> bool:
        if get_boolean(queue, "require_cred_enable") and "require_cred" in queue:
            return False
        if not is_routing and not _ARC_JOB_TYPES.isdisjoint(get_list(queue, "disallowed_types")):
            return False
        return self.access.admits_host(self.server) and self.access.admits_host(queue)

    def parse_settings(self, queue: Record) -> QueueSettings:
        name = queue[NAME_KEY]
        is_routing = _is_routing_queue(queue)
        resources = QueueResources(queue, self.server, is_torque=self.is_torque, is_routing=is_routing)
        pool = None
        if name in self.reservations_by_queue:
            pool = self.pool_finder.find_reserved_pool(self.reservations_by_queue[name])
        elif not is_routing:
            has_own_nodes = get_boolean(queue, "hasnodes") or name in self.pool_finder.associated_queues
            pool = self.pool_finder.find_pool(resources.create_selector(has_own_nodes=has_own_nodes))
        is_terminating = self.server.get("server_state", "").startswith("Terminating")
        return QueueSettings(
            queue,
            resources,
            self.quotas_by_queue[name],
            pool,
            is_open=self._is_open(queue, is_routing=is_routing),
            is_enabled=get_boolean(queue, "enabled") and not get_boolean(queue, "ghost_queue") and not is_terminating,
            is_started=get_boolean(queue, "started") and (is_routing or self._is_scheduled(queue)),
        )


def _list_principals(
    access: AccessControl, all_settings: Sequence[QueueSettings], server_quotas: list[Quota]
) -> Principals:
    principals = Principals()
    access.add_principals(principals, [settings.record for settings in all_settings])
    add_principals(principals, server_quotas)
    for settings in all_settings:
        add_principals(principals, settings.quotas)
        for entity, cap in settings.pool.caps_by_entity.items() if settings.pool else ():
            (principals.users if entity == "user" else principals.groups).update(cap.reductions_by_name)
    principals.accounts.discard(DEFAULT_PROJECT)
    return principals


def _hold_oversized_jobs(jobs: Sequence[Job], all_settings: Sequence[QueueSettings]) -> None:
    """Hold the waiting `jobs` that need more slots than their queue has online. Not every scheduler says so."""
    slots_by_queue = {settings.record[NAME_KEY]: settings.pool.slots for settings in all_settings if settings.pool}
    for job in jobs:
        if job.state is JobState.WAITING and job.slots > slots_by_queue.get(job.queue, job.slots):
            job.state = JobState.HELD


def _list_server_names(server: Record) -> set[str]:
    names = {server.get(key, "").lower() for key in (NAME_KEY, "server_host")}
    return names | {name.partition(".")[0] for name in names}


def read_cluster(runner: CommandRunner) -> Cluster:
    now = time.time()
    server = _read_server(runner)
    version = parse_version(server.get("pbs_version"))
    # Always as text: in JSON, OpenPBS merges a queue's max_run_res and max_queued_res under one name.
    queue_records = parse_output(runner.run("queues", "qstat", "-Q", "-f"), "Queue", "Queue: ")
    queues_by_name = {record[NAME_KEY]: record for record in queue_records}
    node_records = _read_nodes(runner, version)
    hosts = parse_hosts(node_records, has_exclusive_nodes=get_boolean(server, "job_exclusive_on_use"))
    first_node = node_records[0] if node_records else {}
    is_torque = is_torque_node(first_node)

    # Torque's resources_available.nodect is no limit: it lets a job request more nodes than exist.
    has_virtual_nodes = is_torque and "resources_available.nodect" in server
    for record in (server, *queue_records) if is_torque else ():
        record.pop("resources_available.nodect", None)
    server_quotas = parse_quotas(server)
    quotas_by_queue = {name: _parse_queue_quotas(record) for name, record in queues_by_name.items()}
    resource_names = {quota.resource for quotas in (server_quotas, *quotas_by_queue.values()) for quota in quotas}
    job_list = _read_jobs(runner, version, resource_names - {JOB_COUNT})
    if not get_boolean(server, "query_other_jobs"):
        job_list.add_hidden_jobs(queues_by_name)
    count_usage(server_quotas, server, job_list, None)
    for name, quotas in quotas_by_queue.items():
        count_usage(quotas, queues_by_name[name], job_list, name)

    # Every reservation has a queue.
    has_reservations = not is_torque and any(map(is_reservation_name, queues_by_name))
    reservations = _read_reservations(runner, queues_by_name, now) if has_reservations else []
    access = AccessControl(runner, server, [host.node.name for host in hosts], is_torque=is_torque)
    parser = _SettingsParser(
        server,
        _read_schedulers(runner) if any("partition" in record for record in queue_records) else [],
        quotas_by_queue,
        {reservation.queue: reservation for reservation in reservations},
        PoolFinder(hosts, job_list.usage_by_id),
        access,
        is_torque,
    )
    all_settings = parse_records("queue", queues_by_name.values(), parser.parse_settings)
    _hold_oversized_jobs(job_list.jobs, all_settings)
    builder = QueueBuilder(
        {settings.record[NAME_KEY]: settings for settings in all_settings},
        _list_server_names(server),
        server_quotas,
        access,
        reservations,
        is_torque,
        default_node_slots=None if has_virtual_nodes else 1,
        now=now,
    )
    return Cluster(
        "pbs",
        "torque" if is_torque else "pbs",
        server.get("pbs_version") or first_node.get("pbs_version"),
        [host.node for host in hosts],
        [builder.build_queue(settings) for settings in all_settings],
        job_list.jobs,
        _list_principals(access, all_settings, server_quotas),
    )
