"""Benchmark each kind of request to a server, filters with ten times the terms, and small queries during a render."""

import random
import shutil
import statistics
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from benchmarks import cim
from benchmarks.context import MAX_GROWTH, REFERENCE_SITE_COUNT, BenchmarkContext
from benchmarks.grid import SAMPLE_JOB
from benchmarks.latency import report_latency
from benchmarks.ldap_client import Replayer, Search
from benchmarks.measuring import GLUEMAN, check_result, get_peak_megabytes, measure_command, wait_until
from benchmarks.report import format_verdict, print_header, print_row
from benchmarks.server import Request, Server, serve_directory

_SHARES_PATH = "/glue2?class=ComputingShare"
_SERVICE_ID = "urn:glue2:ce1.site0.example.org"
_SHARES_PER_SERVICE = 18
_FILTER_RUN_COUNT = 5


class _Case(NamedTuple):
    """A request whose response must contain `expected_text` at least `min_count` times."""

    request: Request
    expected_text: str
    min_count: int = 1
    is_full_grid: bool = False
    """Whether the response covers the full grid, which makes the request too slow to repeat often."""

    def measure(self, server: Server) -> float:
        """Return the response time in milliseconds."""
        start_time = time.perf_counter()
        response = server.send(self.request)
        duration_ms = 1000 * (time.perf_counter() - start_time)
        check_result(
            response.count(self.expected_text.encode()) >= self.min_count,
            f"{self.request.path:.200}: expected {self.expected_text!r} at least {self.min_count} times in the "
            f"response, which ends with {response[-500:]!r}",
        )
        return duration_ms


def _build_bes_request(query_element: str = "") -> Request:
    body = (
        '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
        f'<GetFactoryAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory">{query_element}'
        "</GetFactoryAttributesDocument></Body></Envelope>"
    )
    return Request("/bes", body, frozendict({"Content-Type": "text/xml"}))


def _build_http_cases(share_id: str, site_count: int) -> dict[str, _Case]:
    share_count = 2 * _SHARES_PER_SERVICE * site_count
    vo = share_id.rpartition("_")[2]
    link_query = (
        f"{_SHARES_PATH}&where=MappingPolicy.Rule=vo:{vo}&where=FreeSlots>=0&sort=-FreeSlots&limit=4&format=ini"
    )
    pattern_query = f"{_SHARES_PATH}&where=Name=*ong_*&format=csv"
    bes_query = f'<Query xmlns="urn:glueman:bes:1" class="Share"><Where>ServiceID={_SERVICE_ID}</Where></Query>'
    xpath = quote("concat('n=', count(//Location))")
    return {
        "/healthz": _Case(Request("/healthz"), "ok"),
        "/status": _Case(Request("/status"), '"entities"'),
        "/metrics": _Case(Request("/metrics"), "glueman_", 5),
        "/openapi.json": _Case(Request("/openapi.json"), "/glue2"),
        "Query by ID": _Case(Request(f"{_SHARES_PATH}&where=ID={share_id}"), share_id),
        "Query through a link, sorted, first 4": _Case(Request(link_query), "[ComputingShare]", 4),
        "Query by a pattern, as CSV": _Case(Request(pattern_query), "/long_", share_count // 2),
        "Query of all shares, as a table": _Case(Request(f"{_SHARES_PATH}&format=table"), "/share/", share_count),
        "XPath over a class": _Case(Request(f"/glue2?class=Location&xpath={xpath}"), f"n={site_count}"),
        "SRR of a service": _Case(Request("/srr.json?service=urn:glue2:se.site0.example.org"), "/data/", 9),
        "CRR": _Case(Request("/crr.json"), "ce1.site", site_count, is_full_grid=True),
        "ARC REST": _Case(Request("/arex/rest/1.0/info"), "<ComputingShare ", share_count, is_full_grid=True),
        "BES, everything": _Case(_build_bes_request(), "<ComputingShare ", share_count, is_full_grid=True),
        "BES, one service's shares": _Case(_build_bes_request(bes_query), "<ComputingShare ", _SHARES_PER_SERVICE),
        "Match, best 5": _Case(Request("/match?limit=5", SAMPLE_JOB), '"share"', 5),
    }


def _build_cim_cases(share_id: str, site_count: int) -> dict[str, _Case]:
    share_count = 2 * _SHARES_PER_SERVICE * site_count
    share_name = cim.format_share_name(share_id)
    class_name = cim.SHARE_CLASS_NAME
    instance_tag = "<INSTANCE "
    return {
        "CIM GetClass": _Case(cim.build_request("GetClass", ClassName=class_name), "FreeSlots"),
        "CIM GetInstance": _Case(cim.build_get_instance(share_id), instance_tag),
        "CIM Associators": _Case(cim.build_request("Associators", ObjectName=share_name), instance_tag, 7),
        "CIM References": _Case(cim.build_request("References", ObjectName=share_name), instance_tag, 7),
        "CIM ExecQuery, one service's shares": _Case(
            cim.build_share_query(f"ServiceID = '{_SERVICE_ID}'"), instance_tag, _SHARES_PER_SERVICE
        ),
        "CIM names of all shares": _Case(
            cim.build_request("EnumerateInstanceNames", ClassName=class_name), "/share/", share_count
        ),
        "CIM instances of all shares": _Case(
            cim.build_request("EnumerateInstances", ClassName=class_name), instance_tag, share_count, is_full_grid=True
        ),
        "CIM first 30 of a pull": _Case(
            cim.build_request("OpenEnumerateInstances", ClassName=class_name, MaxObjectCount=cim.format_value(30)),
            instance_tag,
            30,
        ),
    }


def _rename_last_site(server: Server, source_directory: Path) -> None:
    """Change the Name of the last site, and wait until the server serves the change and is idle."""
    path = max(source_directory.iterdir())
    temp_path = source_directory / ".next"
    temp_path.write_text(path.read_text().replace("Name = SITE-", "Name = RENAMED-"))
    temp_path.replace(path)
    request = Request(f"/glue2?class=Domain&where=ID={path.stem}")
    wait_until(lambda: b"RENAMED" in server.send(request), interval_seconds=0.1)
    server.wait_until_ready()


def _report_requests(context: BenchmarkContext, server: Server, share_id: str, source_directory: Path) -> None:
    """Time each request when new, when repeated, and after a change, which is the usual case on a real grid."""
    cases = _build_http_cases(share_id, context.site_count) | _build_cim_cases(share_id, context.site_count)
    first_ms = {}
    repeated_ms = {}
    for label, case in cases.items():
        first_ms[label] = case.measure(server)
        context.record_cost(f"{label}, first request (ms)", first_ms[label])
        if not case.is_full_grid or context.site_count <= REFERENCE_SITE_COUNT:
            repeated_ms[label] = case.measure(server)

    _rename_last_site(server, source_directory)
    print_header("One request, ms", "First", "Again", "First after one site changes")
    after_change_ms = {}
    for label, case in cases.items():
        if not case.is_full_grid:
            after_change_ms[label] = case.measure(server)
            context.record_cost(f"{label}, after a change (ms)", after_change_ms[label])
        print_row(label, first_ms[label], repeated_ms.get(label, "-"), after_change_ms.get(label, "-"))


def _report_client_commands(context: BenchmarkContext, server: Server, share_id: str) -> None:
    print_header("A command that asks the server", "ms")
    job_path = context.temp_directory / "job.xrsl"
    job_path.write_text(SAMPLE_JOB)
    for name, arguments, expected_text in (
        ("status", ("-c", server.config_path), "grid"),
        ("refresh", ("grid", "-c", server.config_path), "grid"),
        ("query", ("Share", f"ID={share_id}", "--from", server.url), share_id),
        ("match", (job_path, "--from", server.url), "/share/"),
    ):
        duration_ms = 1000 * measure_command(GLUEMAN, name, *arguments, expected_text=expected_text).wall_seconds
        context.record_cost(f"`glueman {name}` of a server (ms)", duration_ms)
        print_row(name, duration_ms)


def _report_filters(context: BenchmarkContext, server: Server) -> None:
    """Time filters at two term counts. Every filter is distinct, so that no response comes from a cache."""
    replayer = Replayer(context.temp_directory)
    share_ids = context.list_share_ids()
    rng = random.Random(context.seed)

    def sample_ids(term_count: int) -> list[str]:
        """Return `term_count` share IDs, padded with unknown IDs if the grid has too few shares."""
        known_count = min(term_count, len(share_ids))
        return rng.sample(share_ids, known_count) + [f"x{index}" for index in range(term_count - known_count)]

    def measure_ldap(term_template: str, entity_ids: list[str]) -> float:
        terms = "".join(map(term_template.format, entity_ids))
        result = replayer.replay(server.ldap_port, [Search(f"(|{terms})").encode()])
        expected_count = len(set(entity_ids).intersection(share_ids))
        check_result(
            result.entry_count >= expected_count,
            f"an OR of {term_template} returned {result.entry_count} entries; expected at least {expected_count}",
        )
        return 1000 / result.searches_per_second

    def measure_where(term_template: str, entity_ids: list[str]) -> float:
        conditions = "".join(f"&where={term_template.format(rng.randrange(10**6))}" for _ in entity_ids)
        request = Request(f"{_SHARES_PATH}&limit=1&format=ini{conditions}")
        return _Case(request, "[ComputingShare]").measure(server)

    def measure_cql(term_template: str, entity_ids: list[str]) -> float:
        request = cim.build_share_query(" OR ".join(map(term_template.format, entity_ids)))
        expected_count = len(set(entity_ids).intersection(share_ids))
        return _Case(request, "<INSTANCE ", expected_count).measure(server)

    print_header("A filter, ms", "Terms", "So many", "Ten times as many", "Ratio", f"At most {MAX_GROWTH}")
    for label, term_count, measure_filter, term_template in (
        ("LDAP, OR of IDs", 300, measure_ldap, "(GLUE2ShareID={})"),
        ("LDAP, OR of ANDs", 100, measure_ldap, "(&(objectClass=GLUE2ComputingShare)(GLUE2ShareID={}))"),
        ("LDAP, OR of substrings", 10, measure_ldap, "(GLUE2ShareID=*{})"),
        ("HTTP, `where` with !=", 4, measure_where, "Name!={}"),
        ("CQL, OR of IDs", 500, measure_cql, "ID = '{}'"),
        ("CQL, OR of ANDs", 100, measure_cql, "(ID = '{}' AND FreeSlots >= 0)"),
    ):
        small_durations = []
        large_durations = []
        # The two sizes are interleaved, so that system load affects both equally.
        for _ in range(1 if context.is_smoke_test else _FILTER_RUN_COUNT):
            small_durations.append(measure_filter(term_template, sample_ids(term_count)))
            large_durations.append(measure_filter(term_template, sample_ids(10 * term_count)))
        small_ms = statistics.median(small_durations)
        large_ms = statistics.median(large_durations)
        ratio = large_ms / small_ms
        context.record_cost(f"{label}, {10 * term_count} terms (ms)", large_ms)
        print_row(label, term_count, small_ms, large_ms, ratio, format_verdict(ratio <= MAX_GROWTH))


def run_suite(context: BenchmarkContext) -> None:
    share_id = context.list_share_ids()[0]
    source_directory = context.temp_directory / "sources"
    shutil.copytree(context.get_grid(), source_directory)
    with serve_directory(source_directory) as server:
        server.wait_until_ready()
        # HEAD renders the document too, and receiving no body keeps this process free for the small queries.
        render_seconds = report_latency(
            "a full XML render", lambda: server.send(Request("/glue2"), "HEAD"), server, context.site_count
        )
        context.record_cost("A full XML render beside small queries (s)", render_seconds)
        _report_requests(context, server, share_id, source_directory)
        _report_filters(context, server)
        _report_client_commands(context, server, share_id)
        context.record_cost("Peak memory of a server after every kind of request (MB)", get_peak_megabytes(server.pid))
