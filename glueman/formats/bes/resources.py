"""Describes execution environments and their cluster as BES resources, with JSDL's names and in bytes and hertz."""

from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

from glueman.formats.bes.namespaces import bes, jsdl
from glueman.formats.facts import get_common_value, get_related, known
from glueman.formats.jsdl_names import JSDL_OS_NAMES, get_jsdl_architecture
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

EXECUTION_ENVIRONMENT = CLASSES["ExecutionEnvironment"]
_BASE_UNIT_FACTORS = frozendict({"MB": 10**6, "MHz": 10**6, None: 1})


class OperatingSystem(NamedTuple):
    family: str | None
    """A JSDL OperatingSystemName."""
    distribution: str | None
    version: str | None

    def build_element(self) -> etree._Element:
        children = []
        if self.family:
            children.append(jsdl.OperatingSystemType(jsdl.OperatingSystemName(self.family)))
        if self.version:
            children.append(jsdl.OperatingSystemVersion(self.version))
        if self.distribution:
            children.append(jsdl.Description(self.distribution))
        return bes.OperatingSystem(*children)


class Resource(NamedTuple):
    """One node or a whole cluster. An unknown value is None."""

    name: str | None = None
    system: OperatingSystem | None = None
    architecture: str | None = None
    cpu_count: int | None = None
    cpu_speed_hertz: int | None = None
    memory_bytes: int | None = None
    virtual_memory_bytes: int | None = None

    def build_elements(self) -> list[etree._Element]:
        """Build the children of a BasicResourceAttributesDocumentType, in the order of the schema."""
        elements = []
        if self.name:
            elements.append(bes.ResourceName(self.name))
        if self.system:
            elements.append(self.system.build_element())
        if self.architecture:
            elements.append(bes.CPUArchitecture(jsdl.CPUArchitectureName(self.architecture)))
        numbers = (
            ("CPUCount", self.cpu_count),
            ("CPUSpeed", self.cpu_speed_hertz),
            ("PhysicalMemory", self.memory_bytes),
            ("VirtualMemory", self.virtual_memory_bytes),
        )
        return elements + [bes(tag, str(number)) for tag, number in numbers if number is not None]


def describe_node(environment: Entity) -> Resource:
    """Describe a single node of the ExecutionEnvironment `environment`."""
    platform = known(environment, "Platform")
    return Resource(
        name=environment.id,
        system=_describe_operating_system(environment),
        architecture=platform and get_jsdl_architecture(platform),
        cpu_count=_get_in_base_unit(environment, "LogicalCPUs"),
        cpu_speed_hertz=_get_in_base_unit(environment, "CPUClockSpeed"),
        memory_bytes=_get_in_base_unit(environment, "MainMemorySize"),
        virtual_memory_bytes=_get_in_base_unit(environment, "VirtualMemorySize"),
    )


def describe_cluster(snapshot: Snapshot) -> Resource:
    """Describe what all nodes in `snapshot` have in common, with totals only if no node can be counted twice."""
    environments = snapshot.get_instances(EXECUTION_ENVIRONMENT)
    nodes = [describe_node(environment) for environment in environments]
    cluster = Resource(
        system=get_common_value(node.system for node in nodes),
        architecture=get_common_value(node.architecture for node in nodes),
        cpu_speed_hertz=get_common_value(node.cpu_speed_hertz for node in nodes),
    )
    managers = snapshot.get_instances(CLASSES["ComputingManager"])
    # Several services often share one cluster, and GLUE does not say when they do.
    if len(managers) != 1:
        return cluster
    (manager,) = managers

    node_counts = [known(environment, "TotalInstances") for environment in environments]
    summed_cpu_count = _sum_over_nodes(node_counts, [node.cpu_count for node in nodes])
    published_cpu_count = known(manager, "TotalLogicalCPUs")
    # ARC describes the same nodes once for each queue. The sum then differs from the manager's own total.
    has_cpu_count_mismatch = published_cpu_count not in (None, summed_cpu_count)
    if has_cpu_count_mismatch or len(get_related(snapshot, manager, EXECUTION_ENVIRONMENT.name)) != len(nodes):
        return cluster._replace(cpu_count=published_cpu_count)
    return cluster._replace(
        cpu_count=summed_cpu_count,
        memory_bytes=_sum_over_nodes(node_counts, [node.memory_bytes for node in nodes]),
        virtual_memory_bytes=_sum_over_nodes(node_counts, [node.virtual_memory_bytes for node in nodes]),
    )


def _describe_operating_system(environment: Entity) -> OperatingSystem | None:
    family = known(environment, "OSFamily")
    distribution = known(environment, "OSName")
    version = known(environment, "OSVersion")
    jsdl_name = JSDL_OS_NAMES.get((family or "").lower()) or JSDL_OS_NAMES.get((distribution or "").lower())
    if jsdl_name is None and family:
        # JSDL has no name for this family, so it can appear only in the description.
        return OperatingSystem("other", distribution or family, version)
    if jsdl_name or distribution or version:
        return OperatingSystem(jsdl_name, distribution or None, version)
    return None


def _get_in_base_unit(environment: Entity, attribute_name: str) -> int | None:
    """Return the value of `attribute_name` in `environment`, with MB converted to bytes and MHz to hertz."""
    value: int | None = known(environment, attribute_name)
    if value is None:
        return None
    return value * _BASE_UNIT_FACTORS[EXECUTION_ENVIRONMENT.attributes[attribute_name].unit]


def _sum_over_nodes(node_counts: Sequence[int | None], amounts_per_node: Sequence[int | None]) -> int | None:
    """Sum `amounts_per_node`, weighted by `node_counts`. Return None if there are no terms or any is unknown."""
    if not node_counts:
        return None
    total = 0
    for node_count, amount in zip(node_counts, amounts_per_node):
        if node_count is None or amount is None:
            return None
        total += node_count * amount
    return total
