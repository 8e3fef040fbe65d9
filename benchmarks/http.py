"""Benchmark HTTP throughput against a bare aiohttp handler that returns the same bytes. Needs wrk."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from benchmarks import cim
from benchmarks.context import BenchmarkContext
from benchmarks.measuring import check_result, reserve_port, run_in_background
from benchmarks.report import print_header, print_row
from benchmarks.server import Request, Server, serve_directory

_WRK_SCRIPT_TEMPLATE = """
local requests, count = {}, 0
function init()
  for _, entry in ipairs({%(entries)s}) do
    local path, body = entry[1], entry[2]
    table.insert(requests, wrk.format(body and "POST" or "GET", path, {%(headers)s}, body))
  end
end
function request()
  count = count + 1
  return requests[count %% #requests + 1]
end
"""


def _render_wrk_script(requests: list[Request]) -> str:
    """Return a Lua script that cycles through `requests`, which must all have the same headers."""
    entries = []
    for request in requests:
        body = json.dumps(request.body) if request.body else "nil"
        entries.append(f"{{{json.dumps(request.path)}, {body}}}")
    headers = [f'["{name}"] = "{value}"' for name, value in requests[0].headers.items()]
    return _WRK_SCRIPT_TEMPLATE % {"entries": ", ".join(entries), "headers": ", ".join(headers)}


def _measure_request_rate(port: int, script_path: Path, duration_seconds: int) -> float:
    """Return the requests per second that wrk achieves with 8 connections."""
    options = ["-t1", "-c8", f"-d{duration_seconds}s", "--timeout", "20s", "-s", str(script_path)]
    output = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}"], text=True)
    check_result("Non-2xx" not in output and "Socket errors" not in output, f"wrk reported errors: {output}")
    return float(re.findall(r"Requests/sec: +(\S+)", output)[0])


def _compare_with_bare_handler(label: str, server: Server, requests: list[Request], directory: Path) -> None:
    response = server.send(requests[0])
    is_valid = b"urn:glue2:" in response and b"<ERROR" not in response
    check_result(is_valid, f"{label}: unexpected response {response[:500]!r}")
    response_path = directory / "response"
    response_path.write_bytes(response)
    script_path = directory / "requests.lua"
    script_path.write_text(_render_wrk_script(requests))
    duration_seconds = 1 if len(response) < 10**7 else 3
    baseline_port = reserve_port()
    baseline_command = (sys.executable, "-m", "benchmarks.bare_handler", baseline_port, response_path)
    with run_in_background(*baseline_command, port=baseline_port):
        baseline_rate = _measure_request_rate(baseline_port, script_path, duration_seconds)
        glueman_rate = _measure_request_rate(server.http_port, script_path, duration_seconds)
    check_result(baseline_rate and glueman_rate, f"{label}: no response completed within {duration_seconds} s")
    print_row(label, len(response), baseline_rate, glueman_rate, glueman_rate / baseline_rate)


def _build_queries(query_prefix: str, entity_ids: list[str]) -> list[Request]:
    return [Request(f"/glue2?{query_prefix}={quote(entity_id)}") for entity_id in entity_ids]


def run_suite(context: BenchmarkContext) -> None:
    share_ids = context.list_share_ids()
    random.Random(context.seed).shuffle(share_ids)
    service_ids = [share_id.partition("/")[0] for share_id in share_ids]
    workloads = {
        "Cached XML of everything": [Request("/glue2")],
        "Cached XML of one entity": [Request("/glue2?class=Location&limit=1")],
        "GetInstance, varying": [cim.build_get_instance(share_id) for share_id in share_ids],
        "Query by ID as XML, varying": _build_queries("class=ComputingShare&where=ID", share_ids),
        "Query by ID as JSON, varying": _build_queries("format=json&class=ComputingShare&where=ID", share_ids),
        "Query by a link, one match, varying": _build_queries("class=MappingPolicy&where=ShareID", share_ids),
        "Query by a link, 18 matches, varying": _build_queries("class=ComputingShare&where=ServiceID", service_ids),
    }
    print_header("HTTP requests a second", "Bytes", "Bare handler", "GLUEMan", "Ratio")
    with serve_directory(context.get_grid()) as server:
        server.wait_until_ready()
        for label, requests in workloads.items():
            _compare_with_bare_handler(label, server, requests, context.temp_directory)
