"""Run Slurm's commands, and combine their output into the cluster model."""

import getpass
import re
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from .._batch.cluster import Cluster, Principals, Queue
from .._batch.commands import CommandRunner
from .._batch.diagnostics import ProviderError, add_warning
from .._batch.quantities import parse_integer
from .._batch.records import parse_records
from .access import PartitionAccess
from .accounting import Accounting
from .cloud import infer_hidden_nodes
from .jobs import build_squeue_command, parse_jobs
from .nodes import SlurmNode, parse_nodes
from .partitions import NodeUsage, create_queue, parse_partitions
from .reservations import find_maintenance, limit_wall_times, parse_reservations, withhold_reserved_slots
from .syntax import Fields, is_since_23_02, parse_names

_HIDDEN_DATA = frozendict(
    jobs="the jobs of other users",
    reservations="reservations",
    users="the limits of other users",
    usage="the used time of accounts",
)
_SHOW_COMMAND = ("scontrol", "--all", "--oneliner", "show")


def _is_operator(runner: CommandRunner) -> bool:
    command = ("sacctmgr", "--noheader", "--parsable2", "show", "user", getpass.getuser(), "format=AdminLevel")
    return runner.run_optional("admin-level", *command).strip() in ("Operator", "Administrator")


def _read_config(runner: CommandRunner) -> Fields:
    output = runner.run_optional("config", "scontrol", "show", "config", description="the cluster-wide limits")
    config = dict(re.findall(r"(?m)^(\w+) += (.*?) *$", output))
    hidden_data = [_HIDDEN_DATA[name] for name in parse_names(config.get("PrivateData")) if name in _HIDDEN_DATA]
    if hidden_data and not _is_operator(runner):
        add_warning(f"PrivateData hides {' and '.join(hidden_data)}; make this account a Slurm operator")
    return config


def _read_text_or_json[Result](
    runner: CommandRunner,
    topic: str,
    parse_output: Callable[[str], Result],
    text_command: Sequence[str],
    json_command: Sequence[str],
) -> Result:
    """Parse the output of `text_command`. A site may wrap a command in a script that changes it, so try JSON next."""
    try:
        return parse_output(runner.run(topic, *text_command))
    except ProviderError as error:
        try:
            return parse_output(runner.run(topic, *json_command))
        except ProviderError as json_error:
            if str(json_error) == str(error):
                raise
            raise type(error)(f"{error}; with --json: {json_error}") from None


def _read_nodes(
    runner: CommandRunner, partitions: Sequence[Fields], config: Fields, version: str | None
) -> tuple[list[SlurmNode], str | None]:
    """Return the nodes, and the version of Slurm if their output has it."""
    is_before_23_02 = not is_since_23_02(version)
    text_command = [*_SHOW_COMMAND, "nodes", "--details", "--future"]
    # Since 23.02, sinfo aggregates the nodes, and scontrol lists them.
    json_command = ["sinfo", "--json"] if is_before_23_02 else ["scontrol", "--all", "--json", "show", "nodes"]
    nodes, nodes_version = _read_text_or_json(runner, "nodes", parse_nodes, text_command, json_command)
    # Only the text has the future nodes, which would otherwise be taken for cloud nodes.
    if is_before_23_02 and not nodes_version and parse_names(config.get("ResumeProgram")):
        nodes += infer_hidden_nodes(partitions, nodes)
    return [node for node in nodes if not node.is_future], nodes_version


def _read_accounting(runner: CommandRunner, config: Fields) -> Accounting:
    accounting = Accounting()
    if "slurmdbd" in config.get("AccountingStorageType", ""):
        accounting.read(runner, config.get("ClusterName", ""))
    # With PrivateData, sacctmgr lists only the caller's own associations, and everyone else would seem to be denied.
    if accounting.records and not any(user == "root" for _, user, _ in accounting.records):
        accounting.records = {}
    return accounting


def read_cluster(runner: CommandRunner) -> Cluster:
    partitions = parse_partitions(runner.run("partitions", *_SHOW_COMMAND, "partition"))
    config = _read_config(runner)
    jobs, jobs_version = _read_text_or_json(
        runner, "jobs", parse_jobs, build_squeue_command(), ["squeue", "--all", "--json"]
    )
    version = config.get("SLURM_VERSION") or jobs_version
    nodes, nodes_version = _read_nodes(runner, partitions, config, version)
    output = runner.run_optional("reservations", *_SHOW_COMMAND, "reservation", description="the reservations")
    reservations = parse_reservations(output)
    reserved_slots = withhold_reserved_slots(nodes, reservations, jobs)
    if any(reservation.is_floating for reservation in reservations):
        limit_wall_times(nodes, reservations, int(runner.measure("time", lambda: str(int(time.time()))) or time.time()))
    host_name = runner.submit_host or runner.measure("host", socket.gethostname)

    accounting = _read_accounting(runner, config)
    if accounting.qos_by_name or accounting.records:
        qos_names = {item["PartitionName"]: item["QoS"] for item in partitions if parse_names(item.get("QoS"))}
        accounting.count_usage(jobs, qos_names)
    associations = accounting.list_associations()
    principals = Principals(
        accounts=set(accounting.parent_accounts),
        users={association.user for association in associations},
        parent_accounts=accounting.parent_accounts,
        associations=associations,
    )
    nodes_by_partition = defaultdict(list)
    for node in nodes:
        for name in node.partition_names:
            nodes_by_partition[name].append(node)
    node_usage = NodeUsage(jobs)
    max_job_count = parse_integer(config.get("MaxJobCount"))
    is_full = bool(max_job_count and sum(job.task_count for job in jobs) >= max_job_count)

    def parse_partition(partition: Fields) -> Queue:
        partition_nodes = nodes_by_partition[partition["PartitionName"]]
        queue = create_queue(partition, partition_nodes, node_usage, config)
        queue.is_full = is_full
        queue.downtime = find_maintenance(partition_nodes, reservations)
        if reserved_slots:
            queue.reserved_slots = sum(reserved_slots[node.name] for node in partition_nodes if node.is_up)
        access = PartitionAccess(partition, queue, config, accounting, host_name)
        access.add_principals(principals)
        return access.create_common_queue()

    queues = parse_records("partition", partitions, parse_partition)
    return Cluster("slurm", "slurm", version or nodes_version, nodes, queues, jobs, principals)
