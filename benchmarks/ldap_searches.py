"""Benchmark the LDAP searches that grid clients send, on GLUEMan and on BDII's slapd."""

import random
import statistics

from benchmarks.ldap_client import Replayer, Search
from benchmarks.measuring import check_result
from benchmarks.report import print_header, print_row
from benchmarks.sites import VOS, format_site_name

_MAX_SEARCH_COUNT = 2400
_MAX_REPLAY_SECONDS = 0.5


def _build_class_search(class_name: str, condition: str, attributes: tuple[str, ...] = ("*",)) -> Search:
    return Search(f"(&(objectClass=GLUE2{class_name})({condition}))", attributes)


def _build_workloads(site_count: int, seed: int) -> dict[str, list[Search]]:
    site_indexes = random.Random(seed).sample(range(site_count), site_count)
    service_ids = [f"urn:glue2:{name}.site{index}.example.org" for index in site_indexes for name in ("ce1", "ce2")]
    interfaces = ["webdav", "xroot", "org.ogf.bes", "org.nordugrid.arcrest"] * 50
    return {
        "by ID": [
            Search(f"(GLUE2ResourceID={service_id}/nodes/{index})") for index in range(3) for service_id in service_ids
        ],
        "by foreign key": [
            _build_class_search("ComputingShare", f"GLUE2ShareServiceForeignKey={service_id}")
            for service_id in service_ids
        ],
        "URL substring": [
            _build_class_search(
                "StorageEndpoint",
                f"GLUE2EndpointURL=*://se.site{index}.example.org*",
                ("GLUE2EndpointURL", "GLUE2EndpointInterfaceName"),
            )
            for index in site_indexes
        ],
        "endpoints by interface": [
            _build_class_search(
                "Endpoint",
                f"GLUE2EndpointInterfaceName={interface}",
                ("GLUE2EndpointURL", "GLUE2EndpointServiceForeignKey"),
            )
            for interface in interfaces
        ],
        "policies of a VO": [
            _build_class_search("Policy", f"|(GLUE2PolicyRule=VO:{vo})(GLUE2PolicyRule=vo:{vo})") for vo in VOS * 10
        ],
        "one site": [
            Search("(objectClass=*)", base_dn=f"GLUE2DomainID={format_site_name(index)},GLUE2GroupID=grid,o=glue")
            for index in site_indexes
        ],
        "everything": [Search("(objectClass=*)")] * 5,
    }


def _find_nonempty_request(replayer: Replayer, port: int, requests: list[bytes]) -> bytes:
    """Return the last of `requests` that returns entries, or else the last. A small grid does not serve every VO."""
    for request in reversed(requests):
        if replayer.count_entries(port, request):
            return request
    return requests[-1]


def compare_searches(
    replayer: Replayer, glueman_port: int, bdii_port: int | None, site_count: int, seed: int
) -> dict[str, float]:
    """Print the search rate of each workload, and return GLUEMan's rates by label.

    One search of each workload first checks that the servers agree, and warms them up.
    """
    ports = [glueman_port]
    titles = ["LDAP searches a second", "Entries", "GLUEMan"]
    if bdii_port:
        ports.append(bdii_port)
        titles += ["BDII", "Ratio"]
    print_header(*titles)

    glueman_rates = {}
    ratios = []
    for label, searches in _build_workloads(site_count, seed).items():
        requests = [search.encode(message_id) for message_id, search in enumerate(searches[:_MAX_SEARCH_COUNT], 1)]
        warmup_request = _find_nonempty_request(replayer, glueman_port, requests)
        entry_counts = [replayer.count_entries(port, warmup_request) for port in ports]
        check_result(
            len(set(entry_counts)) == 1 and entry_counts[0] > 0,
            f"{label}: the servers returned {entry_counts} entries; expected equal, nonzero counts",
        )
        # On a large grid, the first encoding of a few large responses would otherwise take up the whole replay.
        distinct_count = len(set(searches))
        if 1 < distinct_count < 5:
            for port in ports:
                replayer.replay(port, requests[:distinct_count])

        result = replayer.replay(glueman_port, requests, _MAX_REPLAY_SECONDS)
        check_result(result.entry_count, f"{label}: a search failed")
        glueman_rates[label] = result.searches_per_second
        cells = [label, entry_counts[0], result.searches_per_second]
        if bdii_port:
            bdii_rate = replayer.replay(bdii_port, requests, _MAX_REPLAY_SECONDS).searches_per_second
            ratio = result.searches_per_second / bdii_rate
            ratios.append(ratio)
            cells += [bdii_rate, ratio]
        print_row(*cells)
    if ratios:
        print_row("Geometric mean", "", "", "", statistics.geometric_mean(ratios))
    return glueman_rates
