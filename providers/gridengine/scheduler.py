"""Find the queue instances in which the scheduler may run a job, and the supplies that limit the job there."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from .._batch.quantities import parse_integer
from .access import AccessControl, AccessRule, Owner
from .configuration import Configuration
from .instances import InstanceGroup
from .quotas import QuotaSubject, list_quota_supplies
from .resources import SLOTS, Supply
from .usage import Allocation, Usage

SINGLE_HOST_RULE = "$pe_slots"


class Scheduler:
    """The rules of a cluster. A `parallel_environment` of "" stands for a sequential job."""

    def __init__(
        self, configuration: Configuration, groups_by_queue: Mapping[str, Sequence[InstanceGroup]], product: str
    ) -> None:
        self.configuration = configuration
        self.groups_by_queue = groups_by_queue
        self.groups = [*groups for groups in groups_by_queue.values()]
        self.access_control = AccessControl(configuration)
        self._product = product
        self._groups_by_instance = {
            (group.queue_name, host_name): group for group in self.groups for host_name in group.host_names
        }
        self.is_admitted = cache(self._is_admitted_uncached)
        self.list_supplies = cache(self._list_supplies_uncached)
        self._list_counted_supplies = cache(self._list_counted_supplies_uncached)

    def get_allocation_rule(self, parallel_environment: str) -> str:
        return self.configuration.parallel_environments.get(parallel_environment, {}).get("allocation_rule", "")

    def get_host_slots(self, parallel_environment: str) -> int:
        """Return the number of slots that `parallel_environment` puts on each host, or 0 if that is not fixed."""
        rule = self.get_allocation_rule(parallel_environment)
        return int(rule) if rule.isdecimal() else 0

    def _is_admitted_uncached(self, group: InstanceGroup, owner: Owner, parallel_environment: str) -> bool:
        settings = self.configuration.parallel_environments.get(parallel_environment, {})
        rules = [*group.access_rules, AccessRule.from_settings(settings)]
        return parallel_environment in group.parallel_environments and all(rule.admits(owner) for rule in rules)

    def _list_supplies_uncached(
        self, group: InstanceGroup, owner: Owner | None, parallel_environment: str
    ) -> list[Supply]:
        """Return the supplies of a job of `owner` in `group`. If `owner` is None, they include no quotas."""
        configuration = self.configuration
        supplies = list(group.supplies)
        slots = parse_integer(configuration.parallel_environments.get(parallel_environment, {}).get(SLOTS))
        if slots is not None:
            counter = f"parallel environment {parallel_environment}"
            supplies += configuration.complexes.build_supplies({SLOTS: slots}, counter, is_per_host=False)
        if owner and configuration.quota_sets:
            subject = QuotaSubject(
                owner.quota_patterns,
                group.host_type.quota_patterns,
                owner.project,
                parallel_environment,
                group.queue_name,
            )
            host_supplies = (*group.global_host_type.supplies, *group.host_type.supplies)
            host_values = {supply.resource.name: supply.value for supply in host_supplies}
            for supply in list_quota_supplies(configuration.quota_sets, subject, host_values):
                # Son of Grid Engine refuses a parallel job that requests any amount of such a resource.
                is_unusable = parallel_environment and self._product == "SGE" and not supply.counter
                supplies.append(supply._replace(value=0) if is_unusable else supply)
        return supplies

    def _list_counted_supplies_uncached(
        self, group: InstanceGroup, owner: Owner | None, parallel_environment: str
    ) -> list[Supply]:
        supplies = self.list_supplies(group, owner, parallel_environment)
        return [supply for supply in supplies if supply.counter and supply is not group.slot_supply]

    def sum_usage(self, allocations: Iterable[Allocation], used_slots: Mapping[tuple[str, str], int]) -> Usage:
        """Return the consumption of `allocations`. That of the queues' slots is `used_slots`, by queue and host."""
        usage = Usage()
        for instance_key, slots in used_slots.items():
            if slots and instance_key in self._groups_by_instance:
                usage.add(self._groups_by_instance[instance_key].slot_supply, "", instance_key[1], slots)
        for allocation, count in Counter(allocations).items():
            group = self._groups_by_instance.get((allocation.queue_name, allocation.host_name))
            if not group:
                continue
            user = allocation.user
            owner = None if user is None else self.access_control.find_job_owner(user, allocation.project)
            for supply in self._list_counted_supplies(group, owner, allocation.parallel_environment):
                amount = count * allocation.get_consumption(supply.resource)
                if amount:
                    usage.add(supply, user or "", allocation.host_name, amount)
        return usage
