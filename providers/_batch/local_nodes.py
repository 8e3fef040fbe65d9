"""Supply the facts about nodes that a batch system does not report, where this machine shows them."""

import platform
import socket
from collections.abc import Sequence

from .._ini import Attributes
from .._values import MB
from .cluster import Node
lazy from .._machine import describe_memory, describe_operating_system, describe_processors

_PROCESSOR_ATTRIBUTES = ("CPUVendor", "CPUModel", "CPUVersion", "CPUClockSpeed")


def describe_from_this_machine(nodes: Sequence[Node], memory: int | None) -> Attributes:
    """Return attributes for the environment of `nodes`, each of which has `memory`."""
    attributes: Attributes = {}
    host_name = socket.gethostname().partition(".")[0]
    is_this_machine = all((node.host_name or node.name).partition(".")[0] == host_name for node in nodes)
    # A distribution builds its own kernels, and names itself in their release, as in 5.14.0-427.el9.x86_64.
    if is_this_machine or {node.kernel_release for node in nodes} - {""} == {platform.release()}:
        attributes |= describe_operating_system()
    if is_this_machine:
        processor_attributes = describe_processors()
        attributes |= {name: processor_attributes[name] for name in _PROCESSOR_ATTRIBUTES}
        sizes = describe_memory()
        if memory and "VirtualMemorySize" in sizes:
            # The batch system may have been told another amount of RAM.
            attributes["VirtualMemorySize"] = memory // MB + sizes["VirtualMemorySize"] - sizes["MainMemorySize"]
    return attributes
