"""Measure the latency of small queries while the server is busy, against their latency while it is idle."""

import http.client
import math
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count

from benchmarks.ldap_client import Search
from benchmarks.measuring import check_result, measure_seconds
from benchmarks.report import format_verdict, print_header, print_row
from benchmarks.server import Server

# The target for the 99th percentile is a multiple of the idle median, but no less than the minimum.
_MAX_SLOWDOWN = 50
_MIN_LIMIT_MS = 50.0
_QUERY_INTERVAL_SECONDS = 0.02
"""With a shorter interval, the queries themselves would slow the workload that is being timed."""
_SEARCH_RESULT_DONE = bytes.fromhex("65070a010004000400")
"""The BER encoding of a successful SearchResultDone."""

type _Client = Callable[[int], bytes]
"""Sends the query that has this sequence number, and returns the response."""


def _format_service_id(site_index: int) -> str:
    return f"urn:glue2:ce1.site{site_index}.example.org"


@contextmanager
def _connect_clients(server: Server, site_count: int) -> Iterator[dict[str, _Client]]:
    """Yield a client for each protocol, by the protocol's name."""
    searches = [
        Search(f"(GLUE2ServiceID={_format_service_id(index)})").encode() for index in range(min(site_count, 100))
    ]

    def query_http(sequence_number: int) -> bytes:
        service_id = _format_service_id(sequence_number % site_count)
        # The limit makes each request distinct, so that no response comes from the cache.
        http_connection.request("GET", f"/glue2?class=Service&where=ID={service_id}&limit={sequence_number + 1}")
        return http_connection.getresponse().read()

    def query_ldap(sequence_number: int) -> bytes:
        ldap_socket.sendall(searches[sequence_number % len(searches)])
        response = b""
        while not response.endswith(_SEARCH_RESULT_DONE):
            chunk = ldap_socket.recv(2**16)
            check_result(chunk, "the server closed the LDAP connection")
            response += chunk
        return response

    with (
        closing(http.client.HTTPConnection("127.0.0.1", server.http_port, timeout=120)) as http_connection,
        socket.create_connection(("127.0.0.1", server.ldap_port), timeout=120) as ldap_socket,
    ):
        yield {"HTTP": query_http, "LDAP": query_ldap}


def _sample_latencies(send_query: _Client, sequence_numbers: Iterator[int], stop_event: threading.Event) -> list[float]:
    """Send at least one query, and more until `stop_event` is set. Return the sorted latencies in milliseconds."""
    latencies_ms = []
    for sequence_number in sequence_numbers:
        start_time = time.perf_counter()
        response = send_query(sequence_number)
        latencies_ms.append(1000 * (time.perf_counter() - start_time))
        check_result(b"org.nordugrid.arex" in response, f"unexpected response to a small query: {response[:300]!r}")
        if stop_event.wait(_QUERY_INTERVAL_SECONDS):
            break
    return sorted(latencies_ms)


def _print_latencies(protocol: str, idle_ms: list[float], busy_ms: list[float]) -> None:
    idle_median_ms = statistics.median(idle_ms)
    p99_ms = busy_ms[math.ceil(0.99 * len(busy_ms)) - 1]
    limit_ms = max(_MAX_SLOWDOWN * idle_median_ms, _MIN_LIMIT_MS)
    print_row(
        protocol,
        len(busy_ms),
        idle_median_ms,
        statistics.median(busy_ms),
        p99_ms,
        busy_ms[-1],
        limit_ms,
        p99_ms / limit_ms,
        format_verdict(p99_ms < limit_ms),
    )


def report_latency(workload_name: str, workload: Callable[[], object], server: Server, site_count: int) -> float:
    """Call `workload` while one client for each protocol sends queries, and print their latency.

    Return the duration of `workload` in seconds.
    """
    sequence_numbers = count()

    def sample_during(action: Callable[[], object]) -> tuple[float, dict[str, list[float]]]:
        """Return the duration of `action`, and the latencies by protocol."""
        stop_event = threading.Event()
        with ThreadPoolExecutor() as executor:
            futures = {
                protocol: executor.submit(_sample_latencies, client, sequence_numbers, stop_event)
                for protocol, client in clients.items()
            }
            try:
                duration_seconds = measure_seconds(action)
            finally:
                stop_event.set()
            return duration_seconds, {protocol: future.result() for protocol, future in futures.items()}

    with _connect_clients(server, site_count) as clients:
        # Warm up: the first queries build indexes.
        sample_during(lambda: None)
        _, idle_latencies = sample_during(lambda: time.sleep(0.6))
        workload_seconds, busy_latencies = sample_during(workload)
    print_header(
        f"A small query during {workload_name}, ms",
        "Queries",
        "Idle median",
        "Median",
        "99th percentile",
        "Slowest",
        "Limit",
        "Share of the limit",
        "Target",
    )
    for protocol in clients:
        _print_latencies(protocol, idle_latencies[protocol], busy_latencies[protocol])
    return workload_seconds
