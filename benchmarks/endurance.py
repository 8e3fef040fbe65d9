"""Load-test a server with many clients, many refreshes and distinct queries, and track its errors and resource usage.

The server has three sources, which advance to the next generation in rotation. The Name of each entity is a marker,
`mark-SOURCE-GENERATION-`. In a response that comes from one snapshot, each source therefore has a single generation,
no source is ahead of the one before it, and the first is at most one ahead of the last. For example, the generations
(5, 5, 4) are consistent, whereas (4, 5, 4) and (6, 5, 4) mix snapshots.
"""

import asyncio
import random
import re
import resource
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import aiohttp
import uvloop
from aiohttp import web

from benchmarks.context import BenchmarkContext
from benchmarks.measuring import GLUEMAN, read_proc_field, reserve_port, run_in_background
from benchmarks.report import print_header, print_row
from glueman.ldap.search import PagedSearch, encode_search_request

_SOURCE_NAMES = ("command", "url", "file")
_SITES_PER_QUEUE = 6
"""The number of sites whose shares have the same MappingQueue: two from each source."""
_ENTITIES_PER_SITE = 4
_MARKER_PATTERN = re.compile(rb"mark-([012])-(\d+)-")
_TIMEOUT_SECONDS = 300
_QUARTER_COUNT = 4
_TOKEN = "endurance-benchmark-token"
_CIM_HEADERS = frozendict(CIMOperation="MethodCall", CIMMethod="ExecQuery", CIMObject="root%2Fglue2")
_CIM_TEMPLATE = """<CIM CIMVERSION="2.0" DTDVERSION="2.0"><MESSAGE ID="1" PROTOCOLVERSION="1.0"><SIMPLEREQ>
<IMETHODCALL NAME="ExecQuery">
<LOCALNAMESPACEPATH><NAMESPACE NAME="root"/><NAMESPACE NAME="glue2"/></LOCALNAMESPACEPATH>
<IPARAMVALUE NAME="QueryLanguage"><VALUE>WQL</VALUE></IPARAMVALUE><IPARAMVALUE NAME="Query">
<VALUE>SELECT Name FROM GLUE2_ComputingShare WHERE MappingQueue = '{}' AND FreeSlots &lt; {}</VALUE>
</IPARAMVALUE></IMETHODCALL></SIMPLEREQ></MESSAGE></CIM>"""
_BES_TEMPLATE = """<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>
<GetFactoryAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory">
<Query xmlns="urn:glueman:bes:1" class="ComputingShare"><Where>MappingQueue={}</Where><Where>FreeSlots&lt;{}</Where>
</Query></GetFactoryAttributesDocument></Body></Envelope>"""


class LoadProfile(NamedTuple):
    """The size of a load test."""

    site_count: int
    client_count: int = 1000
    """The number of concurrent clients in the phase "Many clients"."""
    request_count: int = 110_000
    """The total number of their requests."""
    refresh_count: int = 1000
    """The number of successful refreshes in the phase "Refreshes"."""
    query_count: int = 40_000
    """The number of requests in the phase "Distinct queries"."""


class ResourceUsage(NamedTuple):
    resident_megabytes: float
    descriptor_count: int
    thread_count: int


@dataclass
class PhaseResult:
    """The statistics of one phase of a load test."""

    duration_seconds: float = 0
    request_counts: Counter[str] = field(default_factory=Counter)
    """The requests by kind, and the "refreshes" and "failed refreshes"."""
    errors: Counter[str] = field(default_factory=Counter)
    observed_snapshots: set[tuple[int, ...]] = field(default_factory=set)
    """Each snapshot that a client saw, as the generations of its sources."""
    usage: list[ResourceUsage] = field(default_factory=list)
    """The server's resource usage after each quarter of the phase."""

    @property
    def snapshot_count(self) -> int:
        return len(self.observed_snapshots)


class InvalidResponseError(Exception):
    """A response is an error, is incomplete, mixes snapshots, or is older than the previous response."""


def parse_generations(response: bytes, expected_count: int) -> tuple[int, ...]:
    """Return the generation of each source in a response.

    Raise InvalidResponseError unless it has exactly `expected_count` markers, all from one snapshot.
    """
    markers = _MARKER_PATTERN.findall(response)
    if len(markers) != expected_count:
        raise InvalidResponseError(f"the response does not have exactly {expected_count} entities")
    distinct_markers = sorted(set(markers))
    sources = [source for source, _ in distinct_markers]
    generations = [int(generation) for _, generation in distinct_markers]
    is_consistent = (
        sources == [b"0", b"1", b"2"]
        and generations == sorted(generations, reverse=True)
        and generations[0] - generations[-1] <= 1
    )
    if not is_consistent:
        raise InvalidResponseError("the response mixes snapshots")
    return tuple(generations)


def _render_site(index: int, generation: int) -> str:
    """Return a site as INI. The share's ID includes `generation`, so that each refresh adds and removes entities."""
    name_line = f"Name = mark-{index % len(_SOURCE_NAMES)}-{generation}-\n"
    service_id = f"urn:ce{index}"
    return (
        f"[AdminDomain]\nID = S{index}\n{name_line}"
        f"[ComputingService]\nID = {service_id}\n{name_line}"
        f"Type = org.example\nQualityLevel = production\nAdminDomainID = S{index}\n"
        f"[ComputingEndpoint]\nID = {service_id}/e\n{name_line}"
        f"URL = https://ce{index}.example.org/\nInterfaceName = org.ogf.bes\n"
        f"QualityLevel = production\nHealthState = ok\nServingState = production\nServiceID = {service_id}\n"
        f"[ComputingShare]\nID = {service_id}/{generation}\n{name_line}"
        f"ServingState = production\nFreeSlots = {generation % 9}\nMappingQueue = q{index // _SITES_PER_QUEUE}\n"
        f"ServiceID = {service_id}\nEndpointID = {service_id}/e\n"
    )


class _ServerUnderTest:
    """The server, and the source files that it reads. `site_count` is rounded to whole groups of `_SITES_PER_QUEUE`."""

    def __init__(self, directory: Path, site_count: int) -> None:
        self.queue_count = max(1, site_count // _SITES_PER_QUEUE)
        self.site_count = self.queue_count * _SITES_PER_QUEUE
        self.http_port = reserve_port()
        self.ldap_port = reserve_port()
        self.pid = 0
        self._directory = directory
        # The steps of generation 0 are the initial files.
        self._refresh_steps = count(len(_SOURCE_NAMES))

    def write_config(self, source_port: int) -> Path:
        """Write the configuration, whose `url` provider fetches from `source_port`, and return its path."""
        (self._directory / "tokens").write_text(f"{_TOKEN}\n")
        limits = f"ttl = 86400, timeout = {_TIMEOUT_SECONDS}"
        path = self._directory / "glueman.toml"
        path.write_text(
            f"http = {{ listen = '127.0.0.1:{self.http_port}', token_file = 'tokens' }}\n"
            f"ldap = {{ listen = '127.0.0.1:{self.ldap_port}', level = 'top' }}\n"
            f"providers.command = {{ command = ['cat', 'command.ini'], {limits} }}\n"
            f"providers.url = {{ url = 'http://127.0.0.1:{source_port}/url.ini', {limits} }}\n"
            "providers.file.file = 'file.ini'\n"
        )
        return path

    def write_source(self, source_index: int, generation: int | None) -> None:
        """Atomically replace a source's file. If `generation` is None, the file is empty and the source fails."""
        text = ""
        if generation is not None:
            site_indexes = range(source_index, self.site_count, len(_SOURCE_NAMES))
            text = "".join(_render_site(index, generation) for index in site_indexes)
        temp_path = self._directory / ".next"
        temp_path.write_text(text)
        temp_path.replace(self._directory / f"{_SOURCE_NAMES[source_index]}.ini")

    async def advance_next_source(self, session: aiohttp.ClientSession, result: PhaseResult) -> None:
        """Advance the next source in the rotation by one generation. At every fourth step, make it fail first."""
        step = next(self._refresh_steps)
        generation, source_index = divmod(step, len(_SOURCE_NAMES))

        async def refresh_source(expected_state: str) -> None:
            path = f"/refresh/{_SOURCE_NAMES[source_index]}"
            async with session.post(path, headers={"Authorization": f"Bearer {_TOKEN}"}) as response:
                status = await response.json()
            state = status["sources"][source_index]["state"]
            if state != expected_state:
                result.errors[f"refresh: the source is {state}; expected {expected_state}"] += 1

        if step % 4 == 0:
            self.write_source(source_index, None)
            await refresh_source("stale")
            result.request_counts["failed refreshes"] += 1
        self.write_source(source_index, generation)
        await refresh_source("ok")
        result.request_counts["refreshes"] += 1

    def create_session(self) -> aiohttp.ClientSession:
        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        return aiohttp.ClientSession(f"http://127.0.0.1:{self.http_port}", timeout=timeout)

    async def is_healthy(self) -> bool:
        async with self.create_session() as session, session.get("/healthz") as response:
            return response.ok

    def get_usage(self) -> ResourceUsage:
        return ResourceUsage(
            resident_megabytes=read_proc_field(self.pid, "status", "VmRSS") / 1024,
            descriptor_count=len(list(Path(f"/proc/{self.pid}/fd").iterdir())),
            thread_count=read_proc_field(self.pid, "status", "Threads"),
        )


@asynccontextmanager
async def _serve_url_source(path: Path) -> AsyncIterator[int]:
    """Serve the file `path` at /url.ini, with status 500 while it is empty. Yield the port."""

    async def handle_request(_request: web.Request) -> web.Response:
        body = path.read_bytes()
        return web.Response(body=body, status=200 if body else 500)

    app = web.Application()
    app.router.add_get("/url.ini", handle_request)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


@asynccontextmanager
async def _run_server(directory: Path, site_count: int) -> AsyncIterator[_ServerUnderTest]:
    server = _ServerUnderTest(directory, site_count)
    for source_index in range(len(_SOURCE_NAMES)):
        server.write_source(source_index, 0)
    async with _serve_url_source(directory / "url.ini") as source_port:
        with run_in_background(GLUEMAN, "serve", "-c", server.write_config(source_port), port=server.http_port) as pid:
            server.pid = pid
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                while not await server.is_healthy():
                    await asyncio.sleep(0.05)
            yield server


class _Query(NamedTuple):
    kind: str
    weight: int
    """The relative frequency of this kind."""
    marker_count: int | None
    """The number of markers in a correct response, or None if the response need not include every source."""
    send: Callable[[], Awaitable[bytes]]


type _QueryFactory = Callable[[int], list[_Query]]
"""Returns a query of each kind. The argument is a nonce, which makes a query distinct without changing its result."""


@asynccontextmanager
async def _connect_http(
    server: _ServerUnderTest, rng: random.Random, include_throttled: bool
) -> AsyncIterator[_QueryFactory]:
    """`include_throttled` adds XPath, the console and more matching. The first two have short queues by design."""
    throttled_weight = 20 if include_throttled else 0

    async def send_request(path: str, body: str | None = None, **parameters: str | list[str]) -> bytes:
        method = "POST" if body else "GET"
        headers = dict(_CIM_HEADERS) if path == "/cimom" else {}
        if body:
            headers["Content-Type"] = "text/xml"
        async with session.request(method, path, params=parameters, data=body, headers=headers) as response:
            if response.status != 200:
                text = await response.text()
                raise InvalidResponseError(f"status {response.status}: {text[:60].strip()}")
            return await response.read()

    def fetch_document() -> Awaitable[bytes]:
        return send_request("/glue2", format=rng.choice(("xml", "ldif")))

    def build_queries(nonce: int) -> list[_Query]:
        queue = f"q{rng.randrange(server.queue_count)}"
        format_name = rng.choice(("xml", "json", "ldif", "ini", "csv"))
        # Every share has fewer than 10 free slots.
        max_slots = 10 + nonce
        conditions = [f"MappingQueue={queue}", f"FreeSlots<{max_slots}"]
        share_class = {"class": "ComputingShare"}
        selection = share_class | {"attributes": "Name"} if format_name == "csv" else share_class
        xpath = f"//ComputingShare[MappingQueue='{queue}' and FreeSlots<{max_slots}]/Name"
        job = f'&(executable="/bin/job{nonce}")(queue="{queue}")(memory={max_slots})'
        query_index = partial(send_request, "/glue2", None, where=conditions, format=format_name, **selection)
        match_job = partial(send_request, "/match", job, vo=f"vo{nonce}", where=conditions, limit="3")
        browse_shares = partial(send_request, "/browse", None, where=conditions, q=str(nonce), **share_class)
        return [
            _Query("index", 100, _SITES_PER_QUEUE, query_index),
            _Query("scan", 40, _SITES_PER_QUEUE, lambda: send_request("/glue2", where=conditions, format="xml")),
            _Query("document", 1, _ENTITIES_PER_SITE * server.site_count, fetch_document),
            _Query("CIM", 20, _SITES_PER_QUEUE, lambda: send_request("/cimom", _CIM_TEMPLATE.format(queue, max_slots))),
            _Query("BES", 20, _SITES_PER_QUEUE, lambda: send_request("/bes", _BES_TEMPLATE.format(queue, max_slots))),
            _Query("match", 5 + throttled_weight, None, match_job),
            _Query("XPath", throttled_weight, _SITES_PER_QUEUE, lambda: send_request("/glue2", xpath=xpath)),
            _Query("console", throttled_weight, None, browse_shares),
        ]

    async with server.create_session() as session:
        yield build_queries


@asynccontextmanager
async def _connect_ldap(server: _ServerUnderTest, rng: random.Random) -> AsyncIterator[_QueryFactory]:
    message_ids = count(1)
    reader, writer = await asyncio.open_connection("127.0.0.1", server.ldap_port)

    async def send_search(search_filter: str, attributes: tuple[str, ...], page_size: int) -> bytes:
        search = PagedSearch(encode_search_request("o=glue", search_filter, attributes), next(message_ids))
        search.page_size = page_size
        writer.write(search.encode_request())
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while not search.result:
                chunk = await reader.read(2**20)
                writer.write(search.feed(chunk))
        if search.result.code:
            raise InvalidResponseError(str(search.result))
        return bytes(search.entries)

    def dump_entries() -> Awaitable[bytes]:
        return send_search("(objectClass=*)", ("*",), server.site_count)

    def build_queries(nonce: int) -> list[_Query]:
        queue = f"q{rng.randrange(server.queue_count)}"
        attributes = ("GLUE2EntityName", f"other{nonce}")
        share_filter = f"(&(GLUE2ComputingShareMappingQueue={queue})(!(GLUE2EntityName=*x{nonce}*))(!(cn={nonce})))"
        return [
            _Query("LDAP", 150, _SITES_PER_QUEUE, lambda: send_search(share_filter, attributes, 100)),
            _Query("LDAP in pages", 50, _SITES_PER_QUEUE, lambda: send_search(share_filter, (*attributes, "*"), 2)),
            _Query("LDAP dump in pages", 1, _ENTITIES_PER_SITE * server.site_count, dump_entries),
        ]

    with closing(writer):
        yield build_queries


async def _run_clients(
    server: _ServerUnderTest,
    rng: random.Random,
    result: PhaseResult,
    *,
    client_count: int,
    request_count: int,
    include_throttled: bool = False,
) -> None:
    """Send `request_count` requests in total. Each client has its own connection; half use HTTP, and half LDAP."""

    async def run_client(index: int) -> None:
        previous_generations: tuple[int, ...] = ()
        connection = _connect_ldap(server, rng) if index % 2 else _connect_http(server, rng, include_throttled)
        async with connection as build_queries:
            for _ in range(index, request_count, client_count):
                candidates = build_queries(rng.randrange(10**9))
                (query,) = rng.choices(candidates, [candidate.weight for candidate in candidates])
                result.request_counts[query.kind] += 1
                try:
                    response = await query.send()
                    if query.marker_count is None:
                        continue
                    generations = parse_generations(response, query.marker_count)
                    if generations < previous_generations:
                        raise InvalidResponseError("the response is older than the previous one")
                    previous_generations = generations
                    result.observed_snapshots.add(generations)
                except (InvalidResponseError, OSError, aiohttp.ClientError) as error:
                    result.errors[f"{query.kind}: {type(error).__name__} {error}"] += 1

    await asyncio.gather(*map(run_client, range(client_count)))


async def _run_phase(server: _ServerUnderTest, run_quarter: Callable[[PhaseResult], Awaitable[None]]) -> PhaseResult:
    result = PhaseResult()
    start_time = time.perf_counter()
    for _ in range(_QUARTER_COUNT):
        await run_quarter(result)
        # This round trip gives the server time to close the connections of the clients.
        await server.is_healthy()
        result.usage.append(server.get_usage())
    result.duration_seconds = time.perf_counter() - start_time
    return result


async def _run_phases(directory: Path, profile: LoadProfile, rng: random.Random) -> dict[str, PhaseResult]:
    async def run_refreshes(result: PhaseResult) -> None:
        for _ in range(profile.refresh_count // _QUARTER_COUNT):
            await asyncio.gather(
                server.advance_next_source(session, result),
                _run_clients(server, rng, result, client_count=2, request_count=8),
            )

    async def run_distinct_queries(result: PhaseResult) -> None:
        request_count = profile.query_count // _QUARTER_COUNT
        await _run_clients(server, rng, result, client_count=8, request_count=request_count, include_throttled=True)

    async def run_many_clients(result: PhaseResult) -> None:
        request_count = profile.request_count // _QUARTER_COUNT
        clients_task = asyncio.create_task(
            _run_clients(server, rng, result, client_count=profile.client_count, request_count=request_count)
        )
        while not clients_task.done():
            await server.advance_next_source(session, result)
        await clients_task

    async with _run_server(directory, profile.site_count) as server, server.create_session() as session:
        return {
            "Refreshes": await _run_phase(server, run_refreshes),
            "Distinct queries": await _run_phase(server, run_distinct_queries),
            # This phase is last, because the memory that it frees would hide a leak in a later one.
            "Many clients": await _run_phase(server, run_many_clients),
        }


def run_load_test(directory: Path, profile: LoadProfile, seed: int) -> dict[str, PhaseResult]:
    """Run every phase against a new server, and return the results by phase name."""
    # Each client needs a file descriptor here and in the server, which inherits the limit.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    return uvloop.run(_run_phases(directory, profile, random.Random(seed)))


def _print_phase(name: str, result: PhaseResult) -> None:
    refresh_count = result.request_counts["refreshes"]
    failed_refresh_count = result.request_counts["failed refreshes"]
    usage_series = [", ".join(f"{value:.0f}" for value in values) for values in zip(*result.usage)]
    print_row(
        name,
        result.duration_seconds,
        result.request_counts.total() - refresh_count - failed_refresh_count,
        f"{refresh_count}, {failed_refresh_count}",
        result.snapshot_count,
        result.errors.total(),
        *usage_series,
    )


def run_suite(context: BenchmarkContext) -> None:
    profile = LoadProfile(context.site_count)
    results = run_load_test(context.temp_directory, profile, context.seed)
    print_header(
        f"{context.site_count} sites; {profile.client_count} clients",
        "Seconds",
        "Requests",
        "Refreshes, good and failed",
        "Snapshots seen",
        "Faults",
        "MB by quarter",
        "Descriptors",
        "Threads",
    )
    errors: Counter[str] = Counter()
    for name, result in results.items():
        _print_phase(name, result)
        errors += result.errors
    if errors:
        raise SystemExit("\n".join(f"{error_count} times {message}" for message, error_count in errors.most_common()))
