"""Benchmark matching a job on a running server, against ARC's broker on the same queues. Needs arcsub and openssl."""

import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, override
from urllib.parse import urlsplit

from lxml import etree

from benchmarks.context import BenchmarkContext
from benchmarks.grid import write_grid
from benchmarks.measuring import (
    GLUEMAN,
    get_cpu_seconds,
    get_peak_megabytes,
    measure_median_seconds,
    measure_seconds,
    wait_until,
    wait_until_idle,
)
from benchmarks.report import print_header, print_row
from benchmarks.server import Request, Server, serve_directory

_JOB = '&(executable=/bin/true)(walltime="10 hours")(memory=8000)(count=8)(runtimeenvironment>=ROOT-3.0)'
_MINIMAL_JOB = "&(executable=/bin/true)(walltime=10)"
_RUN_COUNT = 5
_MAX_SITES_FOR_ARC = 400


class _ScalingRow(NamedTuple):
    """The cost of matching `_JOB` at one grid size, in the order of the table's columns."""

    site_count: int
    share_count: int
    match_count: int
    first_seconds: float
    median_seconds: float
    cpu_microseconds_per_share: float
    added_megabytes: float
    slowest_health_check_ms: float


def create_arc_environment(directory: Path) -> dict[str, str]:
    """Create a self-signed credential and an `empty.conf`, and return the environment variables for ARC's clients.

    The clients do not start without a credential, even for an anonymous query. Run them with `-z empty.conf`.
    """
    key_path = directory / "key.pem"
    certificate_path = directory / "certificate.pem"
    proxy_path = directory / "proxy.pem"
    ca_directory = directory / "ca"
    ca_directory.mkdir(parents=True)
    (directory / "empty.conf").touch()
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    subprocess.run([*command, "-keyout", key_path, "-out", certificate_path], check=True, capture_output=True)
    proxy_path.touch(0o600)
    proxy_path.write_text(certificate_path.read_text() + key_path.read_text())
    return {
        "PATH": os.environ["PATH"],
        "LC_ALL": "C.UTF-8",
        "HOME": str(directory),
        "X509_USER_PROXY": str(proxy_path),
        "X509_CERT_DIR": str(ca_directory),
    }


def _adapt_for_arc(document: bytes, base_url: str) -> bytes:
    """Return the xml-arc `document` with every URL under `base_url`, and all computing services in the first site.

    ARC reads only the first AdminDomain.
    """
    root = etree.fromstring(document)
    first_container, *other_containers = root.iterfind(".//{*}AdminDomain/{*}Services")
    for container in other_containers:
        first_container.extend(container.findall("{*}ComputingService"))
    for domain in root.findall(".//{*}AdminDomain")[1:]:
        domain.clear()
    for url_element in root.iter("{*}URL"):
        host = urlsplit(url_element.text or "").hostname
        url_element.text = f"{base_url}/{host}"
    return etree.tostring(root)


@contextmanager
def serve_to_arc(document: bytes) -> Iterator[str]:
    """Serve the xml-arc `document` as one site whose URLs all point to this server. Yield the URL for ARC's clients."""

    class DocumentHandler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/xml")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        @override
        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), DocumentHandler) as server:
        base_url = f"http://127.0.0.1:{server.server_port}"
        body = _adapt_for_arc(document, base_url)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield f"{base_url}/arex"
        finally:
            server.shutdown()


def _post_job(server: Server, job: str, query_string: str = "") -> bytes:
    return server.send(Request(f"/match?{query_string}", job))


def _measure_median_match(server: Server, job: str, query_string: str = "") -> float:
    return statistics.median(measure_seconds(_post_job, server, job, query_string) for _ in range(_RUN_COUNT))


def _wait_until_server_idle(server: Server) -> None:
    wait_until(server.is_healthy, interval_seconds=0.1)
    wait_until_idle(server.pid, interval_seconds=0.5, max_cpu_seconds=0.025)


def _has_domain(server: Server, domain_id: str) -> bool:
    return domain_id.encode() in server.try_get(f"/glue2?class=AdminDomain&where=ID={domain_id}&format=ini")


def _measure_match_after_change(server: Server, grid_directory: Path) -> float:
    """Return the median seconds of the first match on a new snapshot, which has to rebuild the per-snapshot caches."""
    path = min(grid_directory.iterdir())
    durations = []
    for index in range(3):
        domain_id = f"added-{index}"
        path.write_text(f"{path.read_text()}[AdminDomain]\nID = {domain_id}\n")
        wait_until(partial(_has_domain, server, domain_id), interval_seconds=0.1)
        _wait_until_server_idle(server)
        durations.append(measure_seconds(_post_job, server, _JOB))
    return statistics.median(durations)


def _measure_slowest_health_check(server: Server) -> float:
    """Return the longest response time of /healthz, in seconds, while the server is matching."""
    slowest_seconds = 0.0
    with ThreadPoolExecutor(1) as executor:
        match_future = executor.submit(_measure_median_match, server, _JOB, "explain")
        while not match_future.done():
            slowest_seconds = max(slowest_seconds, measure_seconds(server.is_healthy))
            time.sleep(0.005)
    match_future.result()
    return slowest_seconds


def _measure_arcsub(directory: Path, document: bytes) -> tuple[float, float]:
    """Return the seconds of an `arcsub` run with one job, and the seconds that each further job adds.

    The second value is the time of the broker alone, without fetching and parsing `document`.
    """
    environment = create_arc_environment(directory)
    with serve_to_arc(document) as url:
        command = ["arcsub", "-z", "empty.conf", "-t", "600", "-x", "-C", url, "-Q", "arcrest", "-T", "arcrest"]

        def run_arcsub(job_count: int) -> None:
            arguments = command + ["-e", _JOB] * job_count
            subprocess.run(arguments, check=True, env=environment, cwd=directory, stdout=subprocess.DEVNULL)

        one_job_seconds = measure_seconds(run_arcsub, 1)
        five_jobs_seconds = measure_seconds(run_arcsub, 5)
    return one_job_seconds, (five_jobs_seconds - one_job_seconds) / 4


def _compare_with_arc(directory: Path, server: Server, grid_directory: Path, first_seconds: float) -> None:
    job_path = directory / "job.xrsl"
    job_path.write_text(_JOB)
    match_command: list[str | Path] = [GLUEMAN, "match", job_path, "--from", server.url, "-f", "json"]
    durations = {
        "POST /match, the server's first": first_seconds,
        "POST /match, the first after a change": _measure_match_after_change(server, grid_directory),
        "POST /match": _measure_median_match(server, _JOB),
        "POST /match, explained": _measure_median_match(server, _JOB, "explain"),
        "POST /match, for one VO": _measure_median_match(server, _JOB, "vo=atlas"),
        "POST /match, a job that fits everywhere": _measure_median_match(server, _MINIMAL_JOB),
        "glueman match --from URL": measure_median_seconds([match_command], _RUN_COUNT)[0],
    }
    arcsub_seconds, broker_seconds = _measure_arcsub(directory / "arc", server.try_get("/arex/rest/1.0/info"))
    print_header("Matching", "Seconds", "Times faster than arcsub", "Than its broker alone")
    print_row("arcsub --dumpdescription", arcsub_seconds, "", "")
    print_row("Its broker alone: each further job in the same run", broker_seconds, "", "")
    for label, duration_seconds in durations.items():
        print_row(label, duration_seconds, arcsub_seconds / duration_seconds, broker_seconds / duration_seconds)


def _measure_scaling_row(server: Server, site_count: int) -> _ScalingRow:
    """Measure matching on a `server` that has not matched a job yet."""
    start_megabytes = get_peak_megabytes(server.pid)
    first_seconds = measure_seconds(_post_job, server, _JOB)
    start_cpu_seconds = get_cpu_seconds(server.pid)
    median_seconds = _measure_median_match(server, _JOB)
    cpu_seconds_per_match = (get_cpu_seconds(server.pid) - start_cpu_seconds) / _RUN_COUNT
    share_results = json.loads(_post_job(server, _JOB, "explain"))
    return _ScalingRow(
        site_count=site_count,
        share_count=len(share_results),
        match_count=sum(1 for result in share_results if result["rank"]),
        first_seconds=first_seconds,
        median_seconds=median_seconds,
        cpu_microseconds_per_share=1e6 * cpu_seconds_per_match / len(share_results),
        added_megabytes=get_peak_megabytes(server.pid) - start_megabytes,
        slowest_health_check_ms=1000 * _measure_slowest_health_check(server),
    )


def run_suite(context: BenchmarkContext) -> None:
    arc_site_count = min(context.site_count, _MAX_SITES_FOR_ARC)
    rows = []
    for site_count in sorted({max(context.site_count // 10, 1), arc_site_count, context.site_count}):
        grid_directory = write_grid(context.temp_directory / f"grid-{site_count}", site_count, seed=context.seed)
        with serve_directory(grid_directory) as server:
            _wait_until_server_idle(server)
            row = _measure_scaling_row(server, site_count)
            rows.append(row)
            if site_count == arc_site_count:
                _compare_with_arc(context.temp_directory, server, grid_directory, row.first_seconds)
    print_header(
        "Sites", "Shares", "Matches", "First, s", "Later, s", "CPU µs a share", "Added MB", "Slowest /healthz, ms"
    )
    for row in rows:
        print_row(*row)
