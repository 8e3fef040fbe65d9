"""Convert the cluster model to GLUE entities, and print them as INI."""

import argparse
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from .._ini import Attributes, print_section
from .._values import format_cpu_multiplicity
from .capacity import describe_gpus
from .cluster import Cluster, Downtime, Job, JobState, Queue
from .diagnostics import ProviderError
from .endpoints import ARC, HTCONDOR_CE, Endpoint
from .entities import (
    convert_to_megabytes,
    describe_downtime,
    describe_job_counts,
    format_unix_time,
    get_serving_state,
    print_entity,
    print_policy,
    remove_unknown_values,
)
from .environments import Environment, group_nodes
from .ids import IdBuilder
from .local_nodes import describe_from_this_machine
from .shares import SharePublisher
from .usage import ClusterUsage, JobCounts, sum_job_counts
from .vos import LOCAL_VO, VoMapper

_JOB_EXECUTION = "executionmanagement.jobexecution"
_ENDPOINT_CAPABILITIES = [_JOB_EXECUTION, "executionmanagement.jobcreation"]
_IMPLEMENTATIONS: Mapping[str, Attributes] = frozendict(
    {
        ARC: {
            "Implementor": "NorduGrid",
            "ImplementationName": "nordugrid-arc",
            "Technology": "rest",
            "JobDescription": ["nordugrid:xrsl", "emies:adl"],
        },
        HTCONDOR_CE: {"Implementor": "HTCondor", "ImplementationName": "HTCondor", "JobDescription": "condor"},
    }
)
_SERVICE_TYPES = frozendict({HTCONDOR_CE: HTCONDOR_CE, ARC: "org.nordugrid.arex"})
"""By endpoint interface, in order of precedence."""
_ACTIVITY_STATES = frozendict(
    {
        JobState.RUNNING: ["bes:running"],
        JobState.WAITING: ["bes:pending"],
        JobState.HELD: ["bes:pending", "batch:held"],
        JobState.SUSPENDED: ["bes:running", "batch:suspended"],
    }
)
_STARTED_STATES = (JobState.RUNNING, JobState.SUSPENDED)


def _find_common_downtime(queues: Sequence[Queue]) -> Downtime | None:
    """Return the period in which all `queues` are in downtime, if there is one."""
    downtimes = [queue.downtime for queue in queues if queue.downtime]
    if len(downtimes) < len(queues):
        return None
    start_time = max(downtime.start_time for downtime in downtimes)
    end_time = min(downtime.end_time for downtime in downtimes)
    return Downtime(start_time, end_time) if start_time < end_time else None


def _select_queues(queues: Sequence[Queue], patterns: Sequence[str]) -> list[Queue]:
    selected_queues = [queue for queue in queues if any(fnmatchcase(queue.name, pattern) for pattern in patterns)]
    if not selected_queues:
        raise ProviderError(f"no queue matches {', '.join(patterns)}")
    return selected_queues


class Publisher:
    """Prints the entities of one cluster."""

    def __init__(self, cluster: Cluster, endpoints: Sequence[Endpoint], options: argparse.Namespace) -> None:
        self._cluster = cluster
        self._options = options
        self._now = int(time.time())
        self._queues = _select_queues(cluster.queues, options.queues or ["*"])
        self._ids = IdBuilder(cluster, endpoints, options.name)
        self._vo_mapper = VoMapper(options.vos, cluster.principals)
        self._endpoints_by_id = {self._ids.build_endpoint_id(endpoint): endpoint for endpoint in endpoints}
        self._usage = ClusterUsage(cluster, self._vo_mapper, self._now)
        self._environments = group_nodes(cluster.nodes, options.benchmarks, options.node_defaults)

    def publish(self) -> None:
        grid_counts = sum_job_counts(
            counts
            for queue in self._queues
            for vo, counts in self._usage.counts_by_queue[queue.name].items()
            if vo != LOCAL_VO
        )
        self._print_service(grid_counts)
        for endpoint_id, endpoint in self._endpoints_by_id.items():
            self._print_endpoint(endpoint_id, endpoint, grid_counts)
        self._print_manager()
        virtual_memory_by_label = {}
        for environment in self._environments:
            attributes = self._describe_environment(environment)
            self._print_environment(environment, attributes)
            virtual_memory_by_label[environment.label] = attributes.get("VirtualMemorySize")
        share_publisher = SharePublisher(
            self._ids,
            self._vo_mapper,
            self._usage,
            self._environments,
            virtual_memory_by_label,
            self._options.share_defaults,
        )
        endpoint_ids = list(self._endpoints_by_id)
        vos_by_queue = {queue.name: share_publisher.print_shares(queue, endpoint_ids) for queue in self._queues}
        if self._options.jobs:
            self._print_activities(vos_by_queue)

    def _print_service(self, grid_counts: JobCounts) -> None:
        interfaces = {endpoint.interface for endpoint in self._endpoints_by_id.values()}
        service_types = (name for interface, name in _SERVICE_TYPES.items() if interface in interfaces)
        attributes: Attributes = {
            "Name": self._ids.host,
            "Type": next(service_types, "other"),
            "Capability": _ENDPOINT_CAPABILITIES if interfaces else _JOB_EXECUTION,
            "QualityLevel": self._options.quality,
            **describe_job_counts(grid_counts),
        }
        print_entity("ComputingService", self._ids.service_id, self._now, attributes)

    def _print_endpoint(self, endpoint_id: str, endpoint: Endpoint, grid_counts: JobCounts) -> None:
        accepts_jobs = any(queue.accepts_jobs for queue in self._queues)
        starts_jobs = any(queue.starts_jobs for queue in self._queues)
        attributes: Attributes = {
            "URL": endpoint.url,
            "InterfaceName": endpoint.interface,
            "Capability": _ENDPOINT_CAPABILITIES,
            **_IMPLEMENTATIONS.get(endpoint.interface, {}),
            "ImplementationVersion": self._options.ce_version or endpoint.version,
            "QualityLevel": self._options.quality,
            "HealthState": endpoint.health_state,
            "HealthStateInfo": endpoint.health_info,
            "ServingState": get_serving_state(accepts_jobs, starts_jobs),
            "ServiceID": self._ids.service_id,
        }
        downtime = _find_common_downtime(self._queues)
        if downtime:
            attributes |= {**describe_downtime(downtime), "DowntimeInfo": "all nodes are reserved for maintenance"}
        # A batch system does not know through which of several endpoints a job was submitted.
        if len(self._endpoints_by_id) == 1:
            attributes |= describe_job_counts(grid_counts)
        print_entity("ComputingEndpoint", endpoint_id, self._now, attributes)
        policy_id = self._ids.build_access_policy_id(endpoint)
        print_policy("AccessPolicy", policy_id, self._vo_mapper.vos, EndpointID=endpoint_id)

    def _print_manager(self) -> None:
        nodes = self._cluster.nodes
        socket_counts = [node.hardware.socket_count or 0 for node in nodes]
        node_counts = Counter(node.hardware.cpu_count for node in nodes if node.hardware.cpu_count)
        distribution = sorted(node_counts.items())
        local_slots = self._usage.local_counts.used_slots
        attributes: Attributes = {
            "ProductName": self._cluster.product,
            "ProductVersion": self._cluster.version,
            "TotalPhysicalCPUs": sum(socket_counts) if all(socket_counts) else None,
            "TotalLogicalCPUs": sum(cpu_count * node_count for cpu_count, node_count in distribution),
            "TotalSlots": sum(node.slots for node in nodes if node.is_up),
            "SlotsUsedByLocalJobs": local_slots,
            "SlotsUsedByGridJobs": self._usage.total_counts.used_slots - local_slots,
            "Homogeneous": len(self._environments) == 1 if self._environments else None,
            "LogicalCPUDistribution": ",".join(f"{cpu_count}:{node_count}" for cpu_count, node_count in distribution),
            "ServiceID": self._ids.service_id,
        }
        print_entity("ComputingManager", self._ids.manager_id, self._now, attributes, describe_gpus(nodes))

    def _describe_environment(self, environment: Environment) -> Attributes:
        hardware = environment.hardware
        nodes = environment.nodes
        attributes: Attributes = {
            "Platform": hardware.architecture,
            "TotalInstances": len(nodes),
            "UsedInstances": sum(node.is_up and not node.free_slots for node in nodes),
            "UnavailableInstances": sum(not node.is_up for node in nodes),
            "PhysicalCPUs": hardware.socket_count,
            "LogicalCPUs": hardware.cpu_count or None,
            "CPUModel": hardware.cpu_model,
            "MainMemorySize": convert_to_megabytes(hardware.memory),
            "VirtualMemorySize": convert_to_megabytes(hardware.virtual_memory),
            "OSFamily": hardware.os_family,
            "OSName": hardware.os_name,
            "OSVersion": hardware.os_version,
            "ManagerID": self._ids.manager_id,
        }
        if hardware.socket_count:
            attributes["CPUMultiplicity"] = format_cpu_multiplicity(hardware.socket_count, hardware.cpu_count)
        assumed_values: Attributes = {"ConnectivityIn": "undefined", "ConnectivityOut": "undefined"}
        if not self._cluster.has_scaled_times:
            assumed_values |= {"CPUTimeScalingFactor": 1, "WallTimeScalingFactor": 1}
        if not self._options.replay:
            assumed_values |= describe_from_this_machine(nodes, hardware.memory)
        return {**assumed_values, **environment.defaults, **remove_unknown_values(attributes)}

    def _print_environment(self, environment: Environment, attributes: Attributes) -> None:
        environment_id = self._ids.build_environment_id(environment.label)
        extensions: Attributes = {
            "GPUs": environment.hardware.gpu_count or None,
            "GPUModel": list(environment.hardware.gpu_models),
            **describe_gpus(environment.nodes),
        }
        print_entity("ExecutionEnvironment", environment_id, self._now, attributes, extensions)
        for number, (benchmark_type, score) in enumerate(environment.scores.items(), 1):
            benchmark_id = f"{environment_id}:benchmark{number}"
            print_section("Benchmark", benchmark_id, Type=benchmark_type, Value=score, ResourceID=environment_id)

    def _print_activities(self, vos_by_queue: Mapping[str, Collection[str]]) -> None:
        for job in self._cluster.jobs:
            queue_name, vo = self._usage.get_queue_and_vo(job)
            if job.id and queue_name in vos_by_queue:
                share_id = self._ids.build_share_id(queue_name, vo if vo in vos_by_queue[queue_name] else LOCAL_VO)
                self._print_activity(job, queue_name, vo, share_id)

    def _print_activity(self, job: Job, queue_name: str, vo: str, share_id: str) -> None:
        print_section(
            "ComputingActivity",
            self._ids.build_activity_id(job.id),
            {"Tasks": job.task_count} if job.task_count > 1 else None,
            Name=job.name.strip() or None,
            LocalIDFromManager=job.id,
            State=_ACTIVITY_STATES[job.state],
            Owner="CONFIDENTIAL",
            LocalOwner=job.user or None,
            UserDomain=vo or None,
            Queue=queue_name,
            RequestedSlots=job.slots,
            RequestedTotalWallTime=job.time_limit_seconds and job.time_limit_seconds * job.slots,
            ComputingManagerSubmissionTime=format_unix_time(job.submit_time),
            # The start time of a waiting job is a forecast, or that of an earlier attempt.
            StartTime=format_unix_time(job.start_time) if job.state in _STARTED_STATES else None,
            ShareID=share_id,
        )
