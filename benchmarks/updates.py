"""Benchmark starting, searching and refreshing a full grid, against BDII on the same LDIF."""

import re
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.bdii import run_bdii
from benchmarks.context import ENTITIES_PER_SITE, REFERENCE_SITE_COUNT, BenchmarkContext
from benchmarks.grid import SHAPES
from benchmarks.latency import report_latency
from benchmarks.ldap_client import Replayer, Search
from benchmarks.ldap_searches import compare_searches
from benchmarks.measuring import (
    check_result,
    find_program,
    get_bytes_read,
    get_peak_megabytes,
    measure_seconds,
    wait_until,
)
from benchmarks.report import format_verdict, print_header, print_note, print_row
from benchmarks.server import Server, serve_directory
from benchmarks.sites import format_site_name

MIN_SPEEDUP_OVER_BDII = 8


class _Costs(NamedTuple):
    """The costs of one server, in the order of `_COST_LABELS`."""

    first_search_seconds: float
    first_dump_seconds: float
    full_refresh_seconds: float
    site_refresh_seconds: float
    peak_megabytes: float


_FULL_REFRESH_LABEL = "Every site changes, until served (s)"
_COST_LABELS = (
    "Start until a search finds the last site (s)",
    "Start until a first dump of everything has ended (s)",
    _FULL_REFRESH_LABEL,
    "One site changes, until served (s)",
    "Peak memory of the server's processes (MB)",
)


class _Peer(NamedTuple):
    """A running BDII, and what its first two cycles cost."""

    port: int
    costs: _Costs


def _stage_files(grid_directory: Path, source_directory: Path) -> list[Path]:
    """Copy a grid next to `source_directory`, so that installing its files takes only renames. Return their paths."""
    staging_directory = source_directory.with_name("staging")
    shutil.copytree(grid_directory, staging_directory, dirs_exist_ok=True)
    return sorted(staging_directory.iterdir())


def _install_files(staged_paths: list[Path], source_directory: Path) -> None:
    for path in staged_paths:
        path.replace(source_directory / path.name)


@contextmanager
def _run_peer(context: BenchmarkContext) -> Iterator[_Peer | None]:
    """Yield a BDII that has loaded tick 1 and then tick 0, with its updater suspended, or None if BDII is skipped."""
    context.bdii_cycle_seconds[context.site_count] = None
    if not find_program("bdii-update"):
        print_note("Skipped BDII, which this machine lacks.")
        yield None
    elif context.site_count > REFERENCE_SITE_COUNT and not context.include_slow:
        print_note(f"Skipped BDII, which takes minutes above {REFERENCE_SITE_COUNT} sites; `--unhurried` includes it.")
        yield None
    else:
        source_directory = context.temp_directory / "bdii"
        shutil.copytree(context.get_grid("ldif", tick=1), source_directory)
        with run_bdii(source_directory) as bdii:
            load_seconds = bdii.run_cycle()
            _install_files(_stage_files(context.get_grid("ldif"), source_directory), source_directory)
            refresh_seconds = bdii.run_cycle()
            context.bdii_cycle_seconds[context.site_count] = min(load_seconds, refresh_seconds)
            # BDII needs a full cycle to serve any change.
            costs = _Costs(
                first_search_seconds=load_seconds,
                first_dump_seconds=load_seconds,
                full_refresh_seconds=refresh_seconds,
                site_refresh_seconds=refresh_seconds,
                peak_megabytes=bdii.get_peak_megabytes(),
            )
            yield _Peer(bdii.port, costs)


def get_bdii_cycle_seconds(context: BenchmarkContext) -> float | None:
    """Return the shorter of BDII's first two cycles, or None if BDII is skipped. Each grid size is measured once."""
    if context.site_count not in context.bdii_cycle_seconds:
        with _run_peer(context):
            pass
    return context.bdii_cycle_seconds[context.site_count]


def _encode_tick_search(context: BenchmarkContext, site_index: int, tick: int) -> bytes:
    """Return a search that finds a computing service of the site only while the site's data is that of `tick`."""
    text = SHAPES[context.shape](site_index, context.seed, tick).render_ini()
    service_id, creation_time = re.findall(r"(?s)\[ComputingService\]\nID = (\S+).*?CreationTime = (\S+)", text)[-1]
    return Search(f"(&(GLUE2ServiceID={service_id})(GLUE2EntityCreationTime={creation_time}))").encode()


def _measure_full_refresh(
    context: BenchmarkContext, server: Server, replayer: Replayer, source_directory: Path
) -> float:
    """Change every site to tick 1, and return the seconds until that is served. Print the query latency meanwhile."""
    staged_paths = _stage_files(context.get_grid("ldif", tick=1), source_directory)
    site_indexes = (context.site_count - 1, context.site_count // 2, 0)
    searches = [_encode_tick_search(context, index, tick=1) for index in site_indexes]
    # Warm up: the first search builds indexes.
    replayer.count_entries(server.ldap_port, searches[0])

    def is_refreshed() -> bool:
        return all(replayer.count_entries(server.ldap_port, search) for search in searches)

    def refresh_sites() -> None:
        _install_files(staged_paths, source_directory)
        wait_until(is_refreshed, interval_seconds=0.03)

    return report_latency("a refresh of every site", refresh_sites, server, context.site_count)


def _measure_site_refresh(
    context: BenchmarkContext, server: Server, replayer: Replayer, source_directory: Path, site_index: int
) -> float:
    """Change one site to tick 0, and return the seconds from when the server has read the file until it is served.

    This excludes the time to detect the change, which is at most half a second.
    """
    search = _encode_tick_search(context, site_index, tick=0)
    path = source_directory / f"{format_site_name(site_index)}.ldif"
    temp_path = source_directory / ".next"
    server.wait_until_ready()
    start_byte_count = get_bytes_read(server.pid)
    shutil.copy(context.get_grid("ldif") / path.name, temp_path)
    temp_path.replace(path)
    wait_until(lambda: get_bytes_read(server.pid) - start_byte_count >= path.stat().st_size, interval_seconds=0.001)
    return measure_seconds(wait_until, lambda: replayer.count_entries(server.ldap_port, search), interval_seconds=0.001)


def _measure_glueman(
    context: BenchmarkContext, replayer: Replayer, source_directory: Path, bdii_port: int | None
) -> _Costs:
    """Start a server on `source_directory`, and return its costs. Print the tables of searches and of latency."""
    last_site_search = _encode_tick_search(context, context.site_count - 1, tick=0)
    dump_search = Search("(objectClass=*)").encode()
    start_time = time.perf_counter()
    with serve_directory(source_directory) as server:
        wait_until(
            lambda: server.is_healthy() and replayer.count_entries(server.ldap_port, last_site_search),
            interval_seconds=0.02,
        )
        first_search_seconds = time.perf_counter() - start_time
        entry_count = replayer.count_entries(server.ldap_port, dump_search)
        first_dump_seconds = time.perf_counter() - start_time
        entity_count = ENTITIES_PER_SITE * context.site_count
        check_result(entry_count > entity_count, f"the dump has {entry_count} entries; expected over {entity_count}")

        server.wait_until_ready()
        search_rates = compare_searches(replayer, server.ldap_port, bdii_port, context.site_count, context.seed)
        for label, searches_per_second in search_rates.items():
            context.record_cost(f"LDAP search, {label} (ms)", 1000 / searches_per_second)

        full_refresh_seconds = _measure_full_refresh(context, server, replayer, source_directory)
        site_refresh_seconds = statistics.median(
            _measure_site_refresh(context, server, replayer, source_directory, site_index)
            for site_index in range(min(context.site_count, 3))
        )
        peak_megabytes = get_peak_megabytes(server.pid)
    return _Costs(first_search_seconds, first_dump_seconds, full_refresh_seconds, site_refresh_seconds, peak_megabytes)


def _report_costs(context: BenchmarkContext, costs: _Costs, peer: _Peer | None) -> None:
    titles = ["Serving LDIF", "GLUEMan"]
    if peer:
        titles += ["BDII", "BDII's over ours", f"At least {MIN_SPEEDUP_OVER_BDII}"]
    print_header(*titles)
    for index, (label, cost) in enumerate(zip(_COST_LABELS, costs)):
        context.record_cost(label, cost)
        cells = [label, cost]
        if peer:
            bdii_cost = peer.costs[index]
            ratio = bdii_cost / cost
            has_target = label == _FULL_REFRESH_LABEL and context.site_count >= REFERENCE_SITE_COUNT
            cells += [bdii_cost, ratio, format_verdict(ratio >= MIN_SPEEDUP_OVER_BDII) if has_target else ""]
        print_row(*cells)


def run_suite(context: BenchmarkContext) -> None:
    source_directory = context.temp_directory / "sources"
    shutil.copytree(context.get_grid("ldif"), source_directory)
    replayer = Replayer(context.temp_directory)
    with _run_peer(context) as peer:
        costs = _measure_glueman(context, replayer, source_directory, peer.port if peer else None)
    _report_costs(context, costs, peer)
