"""Probe TCP, TLS and HTTP services, and publish their health and the issuer and expiry time of their certificates."""

import argparse
import re
import ssl
import time
from collections.abc import Sequence
from pathlib import Path

# The probe must accept exactly the certificates that GLUEMan accepts when it fetches from the same service.
from glueman.model.errors import GluemanError
from glueman.runtime.tls import get_client_context, load_client_certificate

from ._ids import build_base_id, build_child_id
from ._ini import Attributes, print_section
from ._options import OptionParser, add_name_option, add_quality_option, add_timeout_option
from ._policies import format_rule, is_valid_vo, print_policy
from ._probe import PROBE_METHODS, Probe, ProbeSettings
from ._urls import build_url, get_interface_name, validate_url
from ._values import format_timestamp, sanitize_text

_CLASS_PREFIXES = frozendict(plain="", computing="Computing", storage="Storage")
_DEFAULT_ID_SEGMENT = "org.glueman.endpoint"
"""The last segment of the service's ID, unless the option `type` is set."""


def _parse_rule(vo: str) -> str:
    if not is_valid_vo(vo):
        raise argparse.ArgumentTypeError(f"invalid VO {vo!r}; expected a name or an FQAN")
    return format_rule(vo)


def _create_parser() -> argparse.ArgumentParser:
    parser = OptionParser("endpoint", __doc__)
    add_name_option(parser)
    parser.add_argument("--url", action="append", default=[], type=validate_url, help="a URL to probe and publish")
    parser.add_argument(
        "--host", action="append", default=[], help="instead of a URL: a host name, or an IPv4 or IPv6 address"
    )
    parser.add_argument("--port", type=int, help="the port for --host")
    parser.add_argument("--scheme", default="https", help="the scheme for --host (default: https)")
    parser.add_argument("--id", help="an endpoint from another source; only the probe's results are added to it")
    parser.add_argument("--service", metavar="ID", help="the service of the endpoints (default: a new service)")
    parser.add_argument(
        "--kind", choices=_CLASS_PREFIXES, default="plain", help="the class of the service and its endpoints"
    )
    parser.add_argument("--type", help="the Type of the new service (default: other)")
    parser.add_argument(
        "--vos",
        dest="rules",
        action="append",
        default=[],
        type=_parse_rule,
        metavar="VO",
        help="a VO or FQAN with access",
    )
    parser.add_argument(
        "--implementation", help="the ImplementationName (default for a new service: from the Server header)"
    )
    parser.add_argument("--implementation-version", help="the ImplementationVersion")
    parser.add_argument("--interface", help="the InterfaceName (default: derived from the scheme)")
    parser.add_argument(
        "--probe", choices=PROBE_METHODS, help="the protocol (default: derived from the scheme, or tcp)"
    )
    parser.add_argument(
        "--expect", action="append", default=[], type=int, metavar="STATUS", help="an HTTP status that means ok"
    )
    parser.add_argument(
        "--warn-days", type=float, default=14, help="warn this many days before a certificate expires (default: 14)"
    )
    parser.add_argument(
        "--ca",
        type=Path,
        metavar="PATH",
        help="a file or hashed directory of CA certificates (default: system and grid CAs)",
    )
    parser.add_argument("--certificate", type=Path, metavar="FILE", help="a client certificate")
    parser.add_argument(
        "--key", type=Path, metavar="FILE", help="the client's private key, if it is in a separate file"
    )
    add_timeout_option(parser, "the services")
    add_quality_option(parser)
    return parser


def _create_unverified_context(options: argparse.Namespace) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if options.certificate:
        load_client_certificate(context, options.certificate, options.key)
    return context


def _create_probes(options: argparse.Namespace) -> list[Probe]:
    host_urls = [build_url(options.scheme, host, options.port) for host in options.host]
    urls = dict.fromkeys([*options.url, *host_urls])
    if not urls:
        raise ValueError("nothing to probe; set the option url or host")
    if options.id and len(urls) > 1:
        raise ValueError(f"the option id requires exactly one URL, but there are {len(urls)}")
    settings = ProbeSettings(
        method=options.probe,
        timeout_seconds=options.timeout_seconds,
        warn_days=options.warn_days,
        expected_statuses=options.expect,
        verifying_context=get_client_context(options.ca, options.certificate, options.key),
        unverified_context=_create_unverified_context(options),
    )
    return [Probe(url, settings) for url in urls]


def _run_probes(probes: Sequence[Probe], timeout_seconds: float) -> None:
    deadline = time.monotonic() + timeout_seconds
    for probe in probes:
        probe.start()
    for probe in probes:
        probe.join(max(0, deadline - time.monotonic()))


def _describe_implementation(probe: Probe, options: argparse.Namespace) -> Attributes:
    name = options.implementation
    version = options.implementation_version
    # The header may name only a web server, so it must not override what another source says of its own service.
    match = re.match(r"([\w.+-]+)(?:/([\w.+-]+))?", probe.server_header, re.ASCII)
    if match and not (name or options.id or options.service):
        name = match[1]
        version = version or match[2]
    return {"ImplementationName": name, "ImplementationVersion": version}


def _print_endpoint(
    probe: Probe, options: argparse.Namespace, class_name: str, endpoint_id: str, **attributes: object
) -> None:
    health = probe.get_health()
    print_section(
        class_name,
        endpoint_id,
        {"CertificateExpires": probe.expiry_time and format_timestamp(probe.expiry_time)},
        CreationTime=format_timestamp(),
        HealthState=health.state,
        HealthStateInfo=sanitize_text(health.reason),
        IssuerCA=probe.issuer and sanitize_text(probe.issuer),
        **_describe_implementation(probe, options),
        **attributes,
    )
    print_policy("AccessPolicy", "EndpointID", endpoint_id, options.rules)


def _print_service(probes: Sequence[Probe], options: argparse.Namespace) -> None:
    """Print the endpoints, and their service unless `options.service` names an existing one."""
    class_prefix = _CLASS_PREFIXES[options.kind]
    service_id = options.service
    if not service_id:
        service_id = build_child_id(build_base_id(options.name), "service", options.type or _DEFAULT_ID_SEGMENT)
        print_section(
            f"{class_prefix}Service",
            service_id,
            CreationTime=format_timestamp(),
            Name=options.name,
            Type=options.type or "other",
            QualityLevel=options.quality,
        )
    for probe in probes:
        _print_endpoint(
            probe,
            options,
            f"{class_prefix}Endpoint",
            build_child_id(service_id, "endpoint", probe.url),
            URL=probe.url,
            InterfaceName=options.interface or get_interface_name(probe.url),
            QualityLevel=options.quality,
            ServingState="production",
            ServiceID=service_id,
        )


def main() -> None:
    parser = _create_parser()
    options = parser.parse_args()
    try:
        probes = _create_probes(options)
    except (ValueError, GluemanError, argparse.ArgumentTypeError) as error:
        parser.error(str(error))
    _run_probes(probes, options.timeout_seconds)
    if options.id:
        _print_endpoint(probes[0], options, "Endpoint", options.id)
    else:
        _print_service(probes, options)


if __name__ == "__main__":
    main()
