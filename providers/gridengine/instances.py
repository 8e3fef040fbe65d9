"""Parse queue instances, apply the overrides for their hosts, and group those that the scheduler treats alike."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from .._batch.quantities import parse_integer
from .._batch.records import parse_records
from .access import AccessRule
from .configuration import GLOBAL_HOST, Configuration
from .hosts import Host, HostType
from .resources import QUEUE_LIMITS, SLOTS, Complexes, Supply
from .syntax import Settings, index_by_tag, parse_assignments, parse_names

_OUT_OF_SERVICE_STATES = frozenset("cdEou")
"""Ambiguous configuration, disabled, error, orphaned and unknown. Unlike the others, they do not end by themselves."""
_OTHER_RESOURCES = ("qname", "calendar", "min_cpu_interval", "rerun", "seq_no", "tmpdir")
"""The attributes of a queue, apart from its limits, that a job may request."""
_OVERRIDE = re.compile(r"\[([^=\]]+)=([^\]]*)\]")


class QueueInstance(NamedTuple):
    """A queue on one host."""

    queue_name: str
    host_name: str
    slots: int
    used_slots: int
    reserved_slots: int
    """The slots of the advance reservations that are active now."""
    states: frozenset[str]
    architecture: str
    job_elements: list[Element]


@dataclass(eq=False)
class InstanceGroup:
    """The instances of one queue that have equal settings, slots and types of host."""

    queue_name: str
    settings: Settings
    """The attributes of the queue, with the overrides for these hosts."""
    slots: int
    is_in_service: bool
    host_type: HostType
    global_host_type: HostType
    instances: list[QueueInstance]
    complexes: Complexes

    @cached_property
    def host_names(self) -> list[str]:
        return [instance.host_name for instance in self.instances]

    @cached_property
    def reserved_slots(self) -> int:
        return sum(instance.reserved_slots for instance in self.instances)

    @cached_property
    def access_rules(self) -> list[AccessRule]:
        return [AccessRule.from_settings(self.settings), self.host_type.access_rule, self.global_host_type.access_rule]

    @cached_property
    def parallel_environments(self) -> tuple[str, ...]:
        """The names by which a job may run here. "" stands for a sequential job, which needs the type BATCH."""
        is_batch = "BATCH" in self.settings.get("qtype", "BATCH").upper()
        return (*([""] if is_batch else []), *parse_names(self.settings.get("pe_list")))

    @cached_property
    def slot_supply(self) -> Supply:
        return Supply(self.complexes.resources[SLOTS], self.slots, f"queue {self.queue_name}")

    @cached_property
    def supplies(self) -> tuple[Supply, ...]:
        """Those of the queue, the host and the global host."""
        complexes = self.complexes
        limits = [(name, self.settings.get(name, "INFINITY")) for name in QUEUE_LIMITS]
        labels = [(name, self.settings[name]) for name in _OTHER_RESOURCES if name in self.settings]
        attributes = complexes.parse_requests((*limits, *labels))
        complex_values = complexes.parse_requests(tuple(parse_assignments(self.settings.get("complex_values"))))
        return (
            self.slot_supply,
            *complexes.build_supplies(attributes),
            *complexes.build_supplies(complex_values, self.slot_supply.counter),
            *self.host_type.supplies,
            *self.global_host_type.supplies,
        )


def _parse_instance(element: Element) -> QueueInstance:
    fields = index_by_tag(element)
    queue_name, host_name = fields["name"].split("@")
    return QueueInstance(
        queue_name,
        host_name,
        slots=int(fields["slots_total"]),
        used_slots=int(fields["slots_used"]),
        reserved_slots=int(fields.get("slots_resv", 0)),
        states=frozenset(fields.get("state", "")),
        architecture=fields.get("arch", ""),
        job_elements=element.findall("job_list"),
    )


def parse_instances(qstat_root: Element) -> list[QueueInstance]:
    return parse_records("queue instance", qstat_root.iter("Queue-List"), _parse_instance)


def _resolve_settings(settings: Settings, references: frozenset[str]) -> frozendict[str, str]:
    """Return `settings` for a host that is, or is a member of, each of `references`.

    Of `1:00:00,[@big=2:00:00],[node1=3:00:00]`, the value for the host comes first, then that for its group.
    """
    resolved_settings = {}
    for key, text in settings.items():
        overrides = [(name, value) for name, value in _OVERRIDE.findall(text) if name in references]
        overrides.sort(key=lambda override: override[0].startswith("@"))
        resolved_settings[key] = overrides[0][1] if overrides else re.split(r",\s*\[", text, maxsplit=1)[0].strip()
    return frozendict(resolved_settings)


def _group_queue_instances(
    queue_name: str, instances: Iterable[QueueInstance], hosts: Mapping[str, Host], configuration: Configuration
) -> list[InstanceGroup]:
    # qstat reports the slots of each instance, so their overrides, often one for every host, need not be resolved.
    settings = {key: text for key, text in configuration.queues.get(queue_name, {}).items() if key != SLOTS}
    references = frozenset(name for text in settings.values() for name, _ in _OVERRIDE.findall(text))
    references_by_host = configuration.index_patterns_by_host(references)
    resolve_settings = cache(partial(_resolve_settings, settings))
    instances_by_key = defaultdict(list)
    for instance in instances:
        host_settings = resolve_settings(references_by_host.get(instance.host_name, frozenset()))
        is_in_service = instance.states.isdisjoint(_OUT_OF_SERVICE_STATES)
        instances_by_key[host_settings, instance.slots, is_in_service, hosts[instance.host_name].host_type].append(
            instance
        )
    return [
        InstanceGroup(queue_name, *key, hosts[GLOBAL_HOST].host_type, members, configuration.complexes)
        for key, members in instances_by_key.items()
    ]


def group_instances(
    instances: Sequence[QueueInstance], hosts: Mapping[str, Host], configuration: Configuration
) -> dict[str, list[InstanceGroup]]:
    """Return the groups of each queue. The queues are ordered by sequence number, as the scheduler may try them."""
    instances_by_queue: dict[str, list[QueueInstance]] = {name: [] for name in configuration.queues}
    for instance in instances:
        instances_by_queue.setdefault(instance.queue_name, []).append(instance)

    def get_sort_key(queue_name: str) -> tuple[int, str]:
        sequence_text = configuration.queues.get(queue_name, {}).get("seq_no", "")
        return parse_integer(sequence_text.partition(",")[0]) or 0, queue_name

    return {
        name: _group_queue_instances(name, instances_by_queue[name], hosts, configuration)
        for name in sorted(instances_by_queue, key=get_sort_key)
    }
