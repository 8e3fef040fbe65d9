"""Describe the processors, memory and operating system of this machine, as attributes of an ExecutionEnvironment."""

import os
import platform
import sys
from pathlib import Path

from ._ini import Attributes
from ._mounts import read_system_file
from ._values import MB, format_cpu_multiplicity

_OS_NAMES = frozendict(rhel="redhatenterpriseas", fedora="fedoracore", scientific="scientificlinux", sles="suse")
"""GLUE's OSName for each ID in os-release that differs from it."""


def _parse_proc_fields(text: str) -> dict[str, str]:
    """Parse the `key: value` lines of a file in /proc."""
    fields = {}
    for line in text.splitlines():
        key, _, value = line.partition(":")
        fields[key.strip()] = value.strip()
    return fields


def describe_processors() -> Attributes:
    blocks = read_system_file("/proc/cpuinfo").split("\n\n")
    cpus = [fields for fields in map(_parse_proc_fields, blocks) if "processor" in fields]
    first_cpu = cpus[0] if cpus else {}
    # Unlike /proc/cpuinfo, sysfs has the topology on every architecture.
    topologies = list(Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology"))
    socket_count = len({read_system_file(topology / "physical_package_id") for topology in topologies} - {""})
    core_count = len({read_system_file(topology / "thread_siblings_list") for topology in topologies} - {""})
    version = ", ".join(f"{key} {first_cpu[key]}" for key in ("cpu family", "model", "stepping") if key in first_cpu)
    # "cpu MHz" varies with the load, so the base frequency is preferred.
    base_kilohertz = read_system_file("/sys/devices/system/cpu/cpu0/cpufreq/base_frequency").strip()
    megahertz = int(base_kilohertz) / 1000 if base_kilohertz else float(first_cpu.get("cpu MHz", 0))
    return {
        "VirtualMachine": "hypervisor" in first_cpu["flags"].split() if "flags" in first_cpu else None,
        "PhysicalCPUs": socket_count or None,
        "LogicalCPUs": os.cpu_count(),
        "CPUMultiplicity": format_cpu_multiplicity(socket_count, core_count) if socket_count and core_count else None,
        "CPUVendor": first_cpu.get("vendor_id"),
        "CPUModel": first_cpu.get("model name"),
        "CPUVersion": version.removeprefix("cpu ") or None,
        "CPUClockSpeed": round(megahertz) or None,
    }


def describe_memory() -> dict[str, int]:
    ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    attributes = {"MainMemorySize": ram_bytes // MB}
    swap_total = _parse_proc_fields(read_system_file("/proc/meminfo")).get("SwapTotal")
    if swap_total:
        swap_bytes = int(swap_total.split()[0]) * 1024
        attributes["VirtualMemorySize"] = (ram_bytes + swap_bytes) // MB
    return attributes


def describe_operating_system() -> Attributes:
    try:
        os_release = platform.freedesktop_os_release()
    except OSError:
        os_release = {}
    os_id = os_release.get("ID", "")
    return {
        "OSFamily": "macosx" if sys.platform == "darwin" else platform.system().lower(),
        "OSName": _OS_NAMES.get(os_id, os_id) or None,
        "OSVersion": os_release.get("VERSION_ID") or platform.mac_ver()[0] or None,
    }
