"""Benchmark the aggregation of remote sites over HTTP and LDAP, while a tenth of the sites hang."""

import json
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.context import REFERENCE_SITE_COUNT, BenchmarkContext
from benchmarks.grid import write_grid
from benchmarks.measuring import (
    check_result,
    get_cpu_seconds,
    get_peak_megabytes,
    reserve_port,
    run_in_background,
    wait_until,
    wait_until_idle,
)
from benchmarks.report import print_header, print_row
from benchmarks.server import Server, run_server, serve_directory
from benchmarks.sites import format_site_name

# The provider's defaults. Above `REFERENCE_SITE_COUNT` sites, both are scaled with the site count.
_TIMEOUT_SECONDS = 30
_TTL_SECONDS = 60


class _AggregationCosts(NamedTuple):
    served_after_seconds: float
    timeout_seconds: float
    first_fetch_cpu_seconds: float
    unchanged_fetch_cpu_seconds: float | None
    peak_megabytes: float


@contextmanager
def _serve_http_sites(directory: Path, site_count: int, seed: int) -> Iterator[str]:
    """Serve each site over HTTP, and yield the URL template, in which `{}` is the site name."""
    port = reserve_port()
    grid_directory = write_grid(directory / "ini", site_count, "ini", seed)
    with run_in_background(sys.executable, "-m", "benchmarks.remote_sites", grid_directory, port, port=port):
        yield f"http://127.0.0.1:{port}/{{}}"


@contextmanager
def _serve_ldap_sites(directory: Path, site_count: int, seed: int) -> Iterator[str]:
    """Serve each site over LDAP, and yield the URL template, in which `{}` is the site name."""
    # The server is a GLUEMan, because a single slapd would scan the full grid for each site's paged search.
    with serve_directory(write_grid(directory / "ldif", site_count, "ldif", seed)) as server:
        wait_until(server.is_healthy, interval_seconds=0.2)
        wait_until_idle(server.pid, interval_seconds=1)
        yield f"ldap://127.0.0.1:{server.ldap_port}/GLUE2DomainID={{}},GLUE2GroupID=grid,o=glue"


@contextmanager
def _create_site_list(directory: Path, url_template: str, healthy_count: int, hanging_count: int) -> Iterator[Path]:
    """Yield the path of a site list. Its hanging sites point to a socket that listens but never responds."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        scheme = url_template.partition(":")[0]
        hanging_url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/"
        lines = [f"HUNG-{index} {hanging_url}" for index in range(hanging_count)]
        lines += [f"{name} {url_template.format(name)}" for name in map(format_site_name, range(healthy_count))]
        path = directory / "sites.conf"
        path.write_text("\n".join(lines))
        yield path


def _count_served_sites(server: Server) -> int:
    return server.try_get("/glue2?class=AdminDomain&attributes=ID&format=csv").count(b"SITE-")


def _measure_aggregation(site_list: Path, site_count: int, healthy_count: int) -> _AggregationCosts:
    scale = max(1, site_count / REFERENCE_SITE_COUNT)
    timeout_seconds = _TIMEOUT_SECONDS * scale
    ttl_seconds = _TTL_SECONDS * scale
    start_time = time.perf_counter()
    with run_server(f"sites = '{site_list}'\ntimeout = {timeout_seconds}\nttl = {ttl_seconds}") as server:
        wait_until(lambda: _count_served_sites(server) == healthy_count, interval_seconds=0.2 * scale)
        served_after_seconds = time.perf_counter() - start_time
        first_cpu_seconds = wait_until_idle(server.pid, interval_seconds=1)
        costs = _AggregationCosts(
            served_after_seconds, timeout_seconds, first_cpu_seconds, None, get_peak_megabytes(server.pid)
        )
        if scale > 1:
            # The second fetch would start only after many minutes.
            return costs

        # Measure one full ttl, which includes the second fetch, the idle time and the retries of the hanging sites.
        time.sleep(max(0, start_time + 0.6 * ttl_seconds - time.perf_counter()))
        start_cpu_seconds = get_cpu_seconds(server.pid)
        time.sleep(ttl_seconds)
        costs = costs._replace(
            unchanged_fetch_cpu_seconds=get_cpu_seconds(server.pid) - start_cpu_seconds,
            peak_megabytes=get_peak_megabytes(server.pid),
        )
        (provider_status,) = json.loads(server.try_get("/status"))["sources"]
        states = provider_status["states"]
        # The site list counts as a source too.
        check_result(states.get("ok") == healthy_count + 1, f"expected {healthy_count + 1} sources to be ok: {states}")
        return costs


def _print_costs(label: str, costs: _AggregationCosts) -> None:
    unchanged_cpu_seconds = costs.unchanged_fetch_cpu_seconds
    unchanged_cells: tuple[object, ...] = ("-", "-")
    if unchanged_cpu_seconds is not None:
        unchanged_cells = (unchanged_cpu_seconds, unchanged_cpu_seconds / costs.first_fetch_cpu_seconds)
    print_row(
        label,
        costs.served_after_seconds,
        costs.timeout_seconds,
        costs.first_fetch_cpu_seconds,
        *unchanged_cells,
        costs.peak_megabytes,
    )


def run_suite(context: BenchmarkContext) -> None:
    hanging_count = context.site_count // 10
    healthy_count = context.site_count - hanging_count
    print_header(
        f"{context.site_count} remote sites, {hanging_count} hanging",
        "Healthy sites served (s)",
        "Timeout (s)",
        "First round (CPU s)",
        "Unchanged round",
        "Ratio",
        "Memory (MB)",
    )
    for label, serve_sites in ("HTTP, with ETags", _serve_http_sites), ("LDAP", _serve_ldap_sites):
        with (
            serve_sites(context.temp_directory, healthy_count, context.seed) as url_template,
            _create_site_list(context.temp_directory, url_template, healthy_count, hanging_count) as site_list,
        ):
            _print_costs(label, _measure_aggregation(site_list, context.site_count, healthy_count))
