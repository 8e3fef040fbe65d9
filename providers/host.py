"""Describe this machine: its processors, memory, operating system and file systems."""

import argparse
import math
import os
import platform
from contextlib import suppress
from pathlib import Path

from ._filesystems import NOT_A_DIRECTORY, measure_directories
from ._ids import build_base_id, build_manager_id
from ._ini import print_section
from ._machine import describe_memory, describe_operating_system, describe_processors
from ._mounts import list_local_mount_points
from ._options import OptionParser, add_name_option, add_quality_option, add_timeout_option
from ._share_options import add_share_options, parse_share_settings
from ._shares import Share, check_measurements, print_file_protocol, print_service, print_shares
from ._values import format_timestamp, normalize_platform

_SERVICE_TYPE = "other"
"""The EGI profile's Type for a service that is none of the products that it lists."""


def _parse_scaling_factor(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"invalid scaling factor {text!r}; expected a number above 0")


def _create_parser() -> argparse.ArgumentParser:
    parser = OptionParser("host", __doc__)
    add_name_option(parser)
    parser.add_argument("--manager", metavar="ID", help="the node's ComputingManager (default: that of a new service)")
    parser.add_argument(
        "--paths", action="append", default=[], help="a directory to publish (default: each local file system)"
    )
    parser.add_argument("--storage", action=argparse.BooleanOptionalAction, default=True, help="publish file systems")
    add_share_options(parser)
    parser.add_argument(
        "--scaling-factor",
        type=_parse_scaling_factor,
        metavar="FACTOR",
        help="the factor by which the manager scales time limits on this node (default: 1, or none with --manager)",
    )
    add_timeout_option(parser, "file systems")
    add_quality_option(parser)
    return parser


def _print_computing_entities(options: argparse.Namespace) -> None:
    """Print the node, and its service and manager unless `options.manager` names an existing manager."""
    service_id = f"{build_base_id(options.name)}/computing"
    manager_id = options.manager or build_manager_id(options.name)
    processor_attributes = describe_processors()
    # The kernel, which is the manager by default, does not scale time limits.
    scaling_factor = options.scaling_factor or (None if options.manager else 1)
    if not options.manager:
        print_section(
            "ComputingService",
            service_id,
            CreationTime=format_timestamp(),
            Name=options.name,
            Type=_SERVICE_TYPE,
            QualityLevel=options.quality,
            Capability="executionmanagement.jobexecution",
        )
        print_section(
            "ComputingManager",
            manager_id,
            CreationTime=format_timestamp(),
            ProductName="fork",
            ProductVersion=platform.release(),
            TotalPhysicalCPUs=processor_attributes["PhysicalCPUs"],
            TotalLogicalCPUs=processor_attributes["LogicalCPUs"],
            Homogeneous=True,
            ServiceID=service_id,
        )
    print_section(
        "ExecutionEnvironment",
        f"{service_id}/node",
        {"Kernel": platform.release()},
        CreationTime=format_timestamp(),
        Name=options.name,
        Platform=normalize_platform(platform.machine()),
        TotalInstances=1,
        **processor_attributes,
        **describe_memory(),
        **describe_operating_system(),
        CPUTimeScalingFactor=scaling_factor,
        WallTimeScalingFactor=scaling_factor,
        ConnectivityIn="undefined",
        ConnectivityOut="undefined",
        ManagerID=manager_id,
    )


def _measure_shares(options: argparse.Namespace) -> list[Share]:
    paths = [Path(os.path.abspath(path)) for path in options.paths]  # noqa: PTH100 - resolve() could hang
    directories = paths or list_local_mount_points()
    settings = parse_share_settings(options, [str(directory) for directory in directories])
    measurements = measure_directories(directories, options.timeout_seconds)
    shares = [Share(str(path), path, measurement, settings[str(path)]) for path, measurement in measurements.items()]
    if paths:
        return shares
    # In a container, a mount point can be a single file.
    return [share for share in shares if share.measurement != NOT_A_DIRECTORY]


def main() -> None:
    parser = _create_parser()
    options = parser.parse_args()
    try:
        shares = _measure_shares(options) if options.storage else []
    except ValueError as error:
        parser.error(str(error))
    check_measurements(shares)
    _print_computing_entities(options)
    if shares:
        service_id = f"{build_base_id(options.name)}/storage"
        print_service(service_id, options.name, _SERVICE_TYPE, options.quality)
        print_file_protocol(service_id)
        print_shares(service_id, shares)


if __name__ == "__main__":
    main()
