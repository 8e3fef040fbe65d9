"""Describe each queue as it is for a submitter.

A job passes the server, the queue to which it is submitted, and any queues to which it is routed, until it is in an
execution queue. Each such path is a `_Route`, with the limits of all its queues. An execution queue has one route. A
routing queue offers the nodes of each route as a separate pool, so it accepts the jobs that any destination does.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from .._batch.cluster import Downtime, Node, NodeOffer, Queue, Submitter
from .._batch.limits import NO_LIMITS, Limits
from .._batch.quantities import get_lowest_limit
from .access import AccessControl
from .jobs import DEFAULT_PROJECT
from .pools import Pool
from .quotas import JOB_COUNT, Allowance, Counted, EntityType, Quota, list_allowances
from .records import NAME_KEY, Record, get_boolean, get_list
from .reservations import Reservation, count_reserved_slots, find_maintenance
from .resources import QueueResources

type _Allowances = tuple[Allowance, ...]


@dataclass(slots=True, eq=False)
class QueueSettings:
    """What is known of one queue before a submitter is considered."""

    record: Record
    resources: QueueResources
    quotas: list[Quota]
    pool: Pool | None
    """None for a routing queue."""
    is_open: bool
    """False if the queue refuses all of ARC's jobs, whoever submits them."""
    is_enabled: bool
    is_started: bool
    """Includes the state of the scheduler that serves an execution queue."""


class _Route(NamedTuple):
    destination: QueueSettings
    pool: Pool
    limits: Limits
    is_enabled: bool
    is_started: bool
    is_full: bool
    free_slots: int
    user_free_slots: int | None


class _NodeSet(NamedTuple):
    """The union of the pools of some routes."""

    nodes: list[Node]
    slots: int
    free_slots: int
    reserved_slots: int
    downtime: Downtime | None


def _find_job_limit(allowances: _Allowances, counted: Counted, entity_type: EntityType) -> int | None:
    limits = [item.limit for item in allowances if item[:3] == (counted, entity_type, JOB_COUNT)]
    return min(limits, default=None)


@cache
def _compute_route(
    path: tuple[QueueSettings, ...], allowances_by_step: tuple[_Allowances, ...], server_allowances: _Allowances
) -> _Route | None:
    """Return the route along `path`, or None if no job can ever run by it. Each queue has its own allowances."""
    destination = path[-1]
    pool = destination.pool or Pool()
    bounds = [step.resources.limits for step in path]
    is_started = all(step.is_started for step in path)
    is_full = False
    job_counts = [pool.free_slots]
    user_job_counts: list[int] = []
    for index, allowances in enumerate([server_allowances, *allowances_by_step]):
        # qsub fails at the limits of the server and of the first queue. At a later one, the job waits to be routed.
        is_entry = index <= 1
        queue_resources = path[max(0, index - 1)].resources
        for counted, entity_type, resource, limit, remaining in allowances:
            resources = destination.resources if counted is Counted.RUNNING else queue_resources
            job_bounds = resources.convert_maximum(resource, limit)
            if job_bounds is None and entity_type is EntityType.OVERALL:
                # An overall limit of 0 is a way to pause a queue, and denies nobody.
                is_started = is_started and counted is not Counted.RUNNING
            else:
                bounds.append(job_bounds)
            if is_entry and counted is not Counted.RUNNING:
                current_bounds = resources.convert_maximum(resource, remaining)
                is_full = is_full or current_bounds is None
                bounds.append(current_bounds or NO_LIMITS)
            amount = resources.job_amounts.get(resource)
            # A job leaves queued_jobs_threshold when it starts, which makes room for the next.
            if amount and (counted is not Counted.QUEUED or remaining < amount):
                (user_job_counts if entity_type is EntityType.USER else job_counts).append(remaining // amount)
    if None in bounds:
        return None
    is_enabled = all(step.is_enabled for step in path[1:])
    return _Route(
        destination,
        pool,
        NO_LIMITS.tighten(*filter(None, bounds)),
        is_enabled,
        is_started and is_enabled,
        is_full,
        min(job_counts) if is_started and is_enabled else 0,
        min(user_job_counts, default=None),
    )


def _apply_node_caps(route: _Route, names: Mapping[EntityType, str]) -> _Route:
    """Return `route` with the free slots that the vnodes' own limits leave to the user and the group in `names`."""
    caps = route.pool.caps_by_entity
    if "user" in caps and EntityType.USER in names:
        job_count = caps["user"].count_jobs(names[EntityType.USER])
        route = route._replace(user_free_slots=get_lowest_limit(route.user_free_slots, job_count))
    if "group" in caps and EntityType.GROUP in names:
        route = route._replace(free_slots=min(route.free_slots, caps["group"].count_jobs(names[EntityType.GROUP])))
    return route


@cache
def _list_routed_offers(alternatives: tuple[tuple[str, Pool, Limits], ...]) -> list[NodeOffer]:
    """Return the offers of a routing queue. Each of `alternatives` has the name of a pool, its nodes and its limits."""
    offers = []
    for name, pool, route_limits in alternatives:
        tighten_limits = cache(route_limits.tighten)
        offers += [NodeOffer(node, tighten_limits(limits), name) for node, limits, *_ in pool.offers]
    return offers


def _count_remaining_jobs(allowances: _Allowances, routes: Sequence[_Route], *, is_for_user: bool) -> int | None:
    """Return how many single-slot jobs `allowances` admit in all `routes` together."""
    job_counts = []
    for counted, entity_type, resource, _, remaining in allowances:
        amount = min((route.destination.resources.job_amounts.get(resource, 0) for route in routes), default=0)
        if amount and counted is not Counted.QUEUED and is_for_user == (entity_type is EntityType.USER):
            job_counts.append(remaining // amount)
    return min(job_counts, default=None)


@dataclass
class QueueBuilder:
    """Builds the `Queue` of each of `settings_by_name`."""

    settings_by_name: Mapping[str, QueueSettings]
    server_names: set[str]
    """The names by which a routing destination may refer to this server."""
    server_quotas: list[Quota]
    access: AccessControl
    reservations: Sequence[Reservation]
    is_torque: bool
    default_node_slots: int | None
    now: float

    def __post_init__(self) -> None:
        self._merge_pools = cache(self._merge_pools_uncached)
        self._create_queue = cache(self._create_queue_uncached)

    def build_queue(self, settings: QueueSettings) -> Queue:
        paths = list(self._iter_paths((settings,)))
        # The queue's own share describes all local users, so it has no access list and no limit of a group.
        names = {EntityType.USER: "", EntityType.PROJECT: DEFAULT_PROJECT}
        queue = self._describe_queue(settings, paths, names)
        # If only named users may run jobs, the generic limits do not describe the queue.
        queue = queue or self._describe_queue(settings, paths, {}) or self._create_queue(settings, (), (), ())
        return replace(queue, restrict=partial(self._restrict, settings, paths))

    def _iter_paths(self, path: tuple[QueueSettings, ...]) -> Iterator[tuple[QueueSettings, ...]]:
        """Yield the continuations of `path` that end in an execution queue of this server."""
        if path[-1].pool:
            yield path
            return
        for destination in get_list(path[-1].record, "route_destinations"):
            name, _, server = destination.partition("@")
            settings = self.settings_by_name.get(name)
            is_local = not server or server.partition(":")[0].lower() in self.server_names
            if settings and is_local and settings not in path:
                yield from self._iter_paths((*path, settings))

    def _is_admitted(self, settings: QueueSettings, submitter: Submitter) -> bool:
        is_routing = not settings.pool
        return settings.is_open and self.access.is_admitted_by_queue(settings.record, submitter, is_routing=is_routing)

    def _restrict(
        self, settings: QueueSettings, paths: Sequence[tuple[QueueSettings, ...]], submitter: Submitter
    ) -> Queue | None:
        if not (self.access.is_admitted_by_server(submitter) and self._is_admitted(settings, submitter)):
            return None
        open_paths = [path for path in paths if all(self._is_admitted(step, submitter) for step in path[1:])]
        if paths and not open_paths:
            return None
        names = {
            EntityType.USER: submitter.user,
            EntityType.GROUP: submitter.primary_group,
            EntityType.PROJECT: submitter.account or DEFAULT_PROJECT,
        }
        return self._describe_queue(settings, open_paths, names)

    def _describe_queue(
        self,
        settings: QueueSettings,
        paths: Sequence[tuple[QueueSettings, ...]],
        names: Mapping[EntityType, str],
    ) -> Queue | None:
        """Return the queue `settings` for the entities `names`, or None if they can run no job by any of `paths`."""
        server_allowances = list_allowances(self.server_quotas, names)
        routes = []
        for path in paths:
            route = _compute_route(path, tuple(list_allowances(step.quotas, names) for step in path), server_allowances)
            if route:
                routes.append(_apply_node_caps(route, names))
        if paths and not routes:
            return None
        # A job waits for a disabled destination, so that counts only if there is no other.
        routes = [route for route in routes if route.is_enabled] or routes
        return self._create_queue(settings, tuple(routes), list_allowances(settings.quotas, names), server_allowances)

    def _merge_pools_uncached(self, pools: tuple[Pool, ...]) -> _NodeSet:
        vnodes = {*pool.vnodes for pool in pools}
        online_names = {vnode.record[NAME_KEY] for vnode in vnodes if vnode.is_up}
        free_slots_by_host: dict[str, int] = {}
        slots_by_host: dict[str, int] = {}
        for pool in pools:
            for node, limits, *_ in pool.offers:
                slots_by_host[node.name] = max(slots_by_host.get(node.name, 0), limits.max_node_slots or node.slots)
            for host, free_slots in pool.free_slots_by_host.items():
                free_slots_by_host[host] = max(free_slots_by_host.get(host, 0), free_slots)
        return _NodeSet(
            list({node.name: node for pool in pools for node in pool.nodes}.values()),
            sum(slots_by_host.values()),
            sum(free_slots_by_host.values()),
            count_reserved_slots(self.reservations, vnodes),
            find_maintenance(self.reservations, online_names or {vnode.record[NAME_KEY] for vnode in vnodes}, self.now),
        )

    def _create_queue_uncached(
        self,
        settings: QueueSettings,
        routes: tuple[_Route, ...],
        queue_allowances: _Allowances,
        server_allowances: _Allowances,
    ) -> Queue:
        node_set = self._merge_pools(tuple(dict.fromkeys(route.pool for route in routes)))
        allowances = queue_allowances + server_allowances
        if settings.pool and routes:
            limits = routes[0].limits
            offers = settings.pool.offers
        else:
            limits = settings.resources.limits or NO_LIMITS
            offers = _list_routed_offers(
                tuple((_name_pool(routes, index), route.pool, route.limits) for index, route in enumerate(routes))
            )
        # Only the server's limits are on all routes together.
        free_slots = get_lowest_limit(
            node_set.free_slots,
            sum({route.destination: route.free_slots for route in routes}.values()),
            _count_remaining_jobs(server_allowances, routes, is_for_user=False),
        )
        user_free_slots = None
        if any(route.user_free_slots is not None for route in routes):
            user_free_slots = get_lowest_limit(
                sum(get_lowest_limit(route.free_slots, route.user_free_slots) or 0 for route in routes),
                _count_remaining_jobs(server_allowances, routes, is_for_user=True),
            )
        slot_limits = [item.limit for item in allowances if item[:3] == (Counted.RUNNING, EntityType.OVERALL, "ncpus")]
        default_amounts = [route.destination.resources.default_amounts for route in routes]
        chunk_memory = _get_common_value(route.destination.resources.chunk_memory for route in routes)
        return Queue(
            settings.record[NAME_KEY],
            node_set.nodes,
            accepts_jobs=settings.is_enabled and not get_boolean(settings.record, "from_route_only"),
            starts_jobs=any(route.is_started for route in routes) if routes else settings.is_started,
            limits=limits,
            node_offers=offers,
            slots=min([node_set.slots, *filter(None, slot_limits)]),
            free_slots=free_slots,
            user_free_slots=user_free_slots,
            reserved_slots=node_set.reserved_slots,
            is_full=bool(routes) and all(route.is_full for route in routes),
            downtime=node_set.downtime,
            default_wall_seconds=_get_common_value(amounts.get("walltime") for amounts in default_amounts),
            default_cpu_seconds=_get_common_value(amounts.get("cput") for amounts in default_amounts),
            default_node_memory=chunk_memory,
            guaranteed_memory=chunk_memory or _get_common_value(amounts.get("mem") for amounts in default_amounts),
            default_node_slots=self.default_node_slots,
            has_chunks=not self.is_torque,
            max_jobs=_find_job_limit(allowances, Counted.ALL, EntityType.OVERALL),
            max_running_jobs=_find_job_limit(allowances, Counted.RUNNING, EntityType.OVERALL),
            max_user_running_jobs=_find_job_limit(allowances, Counted.RUNNING, EntityType.USER),
        )


def _name_pool(routes: Sequence[_Route], index: int) -> str:
    """Return the name of the destination of route `index`, with that index if an earlier route has the same one."""
    destination = routes[index].destination
    is_repeated = any(route.destination is destination for route in routes[:index])
    return f"{destination.record[NAME_KEY]}#{index}" if is_repeated else destination.record[NAME_KEY]


def _get_common_value(values: Iterable[int | None]) -> int | None:
    """Return the only value in `values`, or None if they differ."""
    distinct_values = set(values)
    return distinct_values.pop() if len(distinct_values) == 1 else None
