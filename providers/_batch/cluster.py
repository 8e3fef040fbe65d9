"""The cluster model, which is the same for every batch system.

Sizes are in bytes, and timestamps in seconds since the epoch. None means unknown or unlimited.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from .limits import NO_LIMITS, Limits, SharedLimit


class Hardware(NamedTuple):
    """The properties by which nodes are grouped into execution environments.

    An environment's ID contains a checksum of these values, so adding or reordering fields changes published IDs.
    """

    cpu_count: int
    memory: int | None = None
    virtual_memory: int | None = None
    socket_count: int | None = None
    architecture: str = ""
    os_family: str = ""
    os_name: str = ""
    os_version: str = ""
    cpu_model: str = ""
    gpu_count: int = 0
    gpu_models: tuple[str, ...] = ()


@dataclass(slots=True)
class Node:
    name: str
    hardware: Hardware
    slots: int
    free_slots: int
    is_up: bool
    used_gpu_count: int = 0
    allocatable_memory: int | None = None
    """Set only if it differs from `hardware.memory`."""
    kernel_release: str = ""
    host_name: str = ""
    """Set only if it differs from `name`."""

    def __post_init__(self) -> None:
        self.free_slots = max(0, min(self.free_slots, self.slots)) if self.is_up else 0


class NodeOffer(NamedTuple):
    """A node on which a queue would run a job, once the node is empty, if the job is within `limits`.

    `limits.max_node_slots` and `limits.max_node_memory` default to the size of the node.
    """

    node: Node
    limits: Limits = NO_LIMITS
    pool: str = ""
    """A job runs on the nodes of one pool only. A node may be offered once in each of several pools."""
    slot_step: int = 1
    """A job is given a multiple of this number of slots, each with its memory: a whole core, socket or node."""
    shared_limits: tuple[SharedLimit, ...] = ()


class Submitter(NamedTuple):
    """Someone who submits a job. A name that is not in the cluster's `Principals` is replaced by ""."""

    account: str = ""
    user: str = ""
    primary_group: str = ""
    groups: frozenset[str] = frozenset()
    """Unix groups, including `primary_group`, and the batch system's own groups."""
    vo: str = ""


ANYONE = Submitter()
"""The submitter for a site that has configured no VOs. Compare by identity: a member of a VO may be equal."""


class Association(NamedTuple):
    """The right of a user to submit jobs under an account."""

    account: str
    user: str
    is_default: bool


@dataclass(slots=True)
class Principals:
    """The accounts, groups and users that a batch system's rules distinguish from all others."""

    accounts: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    users: set[str] = field(default_factory=set)
    parent_accounts: Mapping[str, str] = frozendict()
    associations: Sequence[Association] = ()
    group_members: Mapping[str, Collection[str]] = frozendict()
    """The batch system's own groups. A member is a user, or "@" and the name of a Unix group or another such group."""


class Downtime(NamedTuple):
    start_time: int
    end_time: int


@dataclass(slots=True)
class Queue:
    name: str
    nodes: Sequence[Node] = ()
    accepts_jobs: bool = True
    starts_jobs: bool = True
    limits: Limits = NO_LIMITS
    node_offers: Sequence[NodeOffer] | None = None
    """By default, each of `nodes` that is up, with no limits of its own."""
    restrict: Callable[[Submitter], Queue | None] | None = None
    """Returns the queue as it is for one submitter, or None if that submitter is denied.

    It also gets `ANYONE`, for whom no rule makes an exception. The sums over `nodes` and `node_offers` are
    computed once for each list object, so a result should reuse the lists that it does not change.
    """
    slots: int | None = None
    """Set, like `free_slots`, only if the queue is limited to a part of its nodes' slots."""
    free_slots: int | None = None
    """The number of single-slot jobs that could start now."""
    user_free_slots: int | None = None
    """The part of them that limits on one user leave to the submitter."""
    reserved_slots: int = 0
    """Slots of nodes that are up, but reserved for others."""
    is_full: bool | None = None
    """Whether a limit on the number of queued jobs is reached. If None, the tasks are compared with `max_jobs`."""
    downtime: Downtime | None = None
    """The current or next period in which all nodes are reserved for maintenance."""
    default_wall_seconds: int | None = None
    default_cpu_seconds: int | None = None
    default_slot_memory: int | None = None
    """What a job that requests no memory is given, and must therefore fit; `default_node_memory` is the alternative."""
    default_node_memory: int | None = None
    guaranteed_memory: int | None = None
    memory_per_slot: int | None = None
    """A job that requests more than this for each slot is not refused, but given more slots."""
    default_max_nodes: int | None = None
    """Applies only to a job that states neither its slots on each node nor a number of nodes."""
    default_node_slots: int | None = None
    """The slots on each node of a job that states neither those nor a number of nodes. By default, as many as fit."""
    has_chunks: bool = False
    """Each node that a job requests is a chunk, which may share a node with others.

    The limits on the number of nodes, and `default_node_memory`, then apply to chunks. A job that states no layout has
    all its chunks on one node.
    """
    max_jobs: int | None = None
    max_running_jobs: int | None = None
    max_user_running_jobs: int | None = None
    has_preemption: bool | None = None
    scheduling_policy: str | None = None
    extensions: Mapping[str, object] = frozendict()
    """What only this batch system publishes."""


class JobState(IntEnum):
    RUNNING = 1
    WAITING = 2
    HELD = 3
    """Waiting for something other than free slots."""
    SUSPENDED = 4
    FINISHED = 5


@dataclass(slots=True)
class Job:
    id: str
    """Empty for jobs of which only the count is known."""
    state: JobState
    queue: str
    """A comma-separated list if the job may start in any of several queues."""
    slots: int = 1
    task_count: int = 1
    """The waiting tasks of a job array are one `Job`."""
    account: str = ""
    group: str = ""
    user: str = ""
    name: str = ""
    submit_time: int | None = None
    start_time: int | None = None
    time_limit_seconds: int | None = None
    other_slots: Mapping[str, int] = frozendict()
    """The part of `slots` that a running job uses in queues other than `queue`, by queue."""


@dataclass(slots=True)
class Cluster:
    system: str
    """The batch system's name in IDs. It follows ARC's spelling, from which DIRAC builds queue names."""
    product: str
    version: str | None
    nodes: Sequence[Node]
    queues: Sequence[Queue]
    jobs: Sequence[Job] = field(repr=False)
    principals: Principals = field(default_factory=Principals)
    has_scaled_times: bool = False
    """Whether the batch system may scale time limits by the speed of a node."""
