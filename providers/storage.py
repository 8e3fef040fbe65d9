"""Describe directories as the shares of a storage service, with their capacities and the VOs that may use them."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._filesystems import measure_directories
from ._ids import build_base_id, build_child_id
from ._ini import print_section
from ._options import OptionParser, add_name_option, add_quality_option, add_timeout_option
from ._policies import print_policy
from ._share_options import add_share_options, parse_share_settings
from ._shares import (
    CAPABILITY,
    Share,
    check_measurements,
    print_file_protocol,
    print_protocol,
    print_service,
    print_shares,
)
from ._urls import get_interface_name, validate_url
from ._values import format_timestamp


def _parse_protocol(text: str) -> tuple[str, str]:
    protocol_type, _, version = text.partition("=")
    if not (protocol_type and version):
        raise argparse.ArgumentTypeError(f"invalid protocol {text!r}; expected TYPE=VERSION, for example https=1.1")
    return protocol_type, version


def _create_parser() -> argparse.ArgumentParser:
    parser = OptionParser("storage", __doc__)
    add_name_option(parser)
    parser.add_argument(
        "--shares", action="append", default=[], metavar="NAME=DIRECTORY", help="a share and its directory"
    )
    parser.add_argument(
        "--paths", action="append", default=[], metavar="DIRECTORY", help="a share named after its directory"
    )
    add_share_options(parser)
    parser.add_argument(
        "--endpoints", action="append", default=[], type=validate_url, metavar="URL", help="an endpoint for all shares"
    )
    parser.add_argument(
        "--protocols",
        action="append",
        default=[],
        type=_parse_protocol,
        metavar="TYPE=VERSION",
        help="an access protocol, such as https=1.1",
    )
    parser.add_argument("--type", default="other", help="the Type of the service (default: other)")
    parser.add_argument("--product", help="the storage software, which also implements the endpoints (default: posix)")
    parser.add_argument("--product-version", help="the version of the storage software")
    parser.add_argument(
        "--mounted",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="treat a directory on the root file system as a missing mount",
    )
    add_timeout_option(parser, "file systems")
    add_quality_option(parser)
    return parser


def _parse_directories(options: argparse.Namespace) -> dict[str, Path]:
    """Return the directory of each share by name, from the options `paths` and `shares`."""
    pairs = [(os.path.abspath(path), path) for path in options.paths]  # noqa: PTH100 - resolve() could hang
    for argument in options.shares:
        name, _, path = argument.partition("=")
        pairs.append((name, path))
    directories: dict[str, Path] = {}
    for name, path in pairs:
        if not name or not path:
            raise ValueError(f"shares: invalid value {name or path!r}; expected NAME=DIRECTORY")
        directory = Path(os.path.abspath(path))  # noqa: PTH100
        if directories.setdefault(name, directory) != directory:
            raise ValueError(f"shares: {name} has two directories; use a different name for each")
    if not directories:
        raise ValueError("no directories to publish; set the option shares or paths")
    return directories


def _print_endpoints(
    service_id: str, urls_by_id: Mapping[str, str], options: argparse.Namespace, rules: Sequence[str]
) -> None:
    for endpoint_id, url in urls_by_id.items():
        print_section(
            "StorageEndpoint",
            endpoint_id,
            CreationTime=format_timestamp(),
            URL=url,
            InterfaceName=get_interface_name(url),
            ImplementationName=options.product,
            ImplementationVersion=options.product and options.product_version,
            HealthState="unknown",
            ServingState="production",
            ServiceID=service_id,
            QualityLevel=options.quality,
            Capability=CAPABILITY,
        )
        print_policy("AccessPolicy", "EndpointID", endpoint_id, rules)


def main() -> None:
    parser = _create_parser()
    options = parser.parse_args()
    try:
        directories = _parse_directories(options)
        settings = parse_share_settings(options, list(directories))
    except ValueError as error:
        parser.error(str(error))
    measurements = measure_directories(directories.values(), options.timeout_seconds, require_mount=options.mounted)
    shares = [Share(name, path, measurements[path], settings[name]) for name, path in directories.items()]
    check_measurements(shares)

    service_id = f"{build_base_id(options.name)}/storage"
    urls_by_id = {build_child_id(service_id, "endpoint", url): url for url in options.endpoints}
    print_service(service_id, options.name, options.type, options.quality, options.product, options.product_version)
    for protocol_type, version in dict.fromkeys(options.protocols):
        print_protocol(service_id, protocol_type, version)
    if not options.protocols and not options.endpoints:
        print_file_protocol(service_id)
    _print_endpoints(service_id, urls_by_id, options, [*share.settings.rules for share in shares])
    print_shares(service_id, shares, list(urls_by_id))


if __name__ == "__main__":
    main()
