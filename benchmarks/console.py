"""Benchmark each page of the console on a full grid, against the same page on four sites."""

import http.client
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.context import BenchmarkContext
from benchmarks.grid import write_grid
from benchmarks.measuring import check_result, measure_seconds, wait_until
from benchmarks.report import print_header, print_note, print_row
from benchmarks.server import Server, serve_directory

_BASELINE_SITE_COUNT = 4
_RUN_COUNT = 21
_CHANGE_COUNT = 5
_SHARES_PATH = "/browse?class=ComputingShare"
_PAGES = frozendict(
    {
        "Overview": "/",
        "Sites": "/sites",
        "Services": "/services",
        "Sources": "/sources",
        "A source": "/source?provider=grid&number=1",
        "Findings of a code": "/findings?code=bad-value",
        "Browser": "/browse",
        "Browser, page 20": "/browse?page=20",
        "Search, many results": "/browse?q=atlas",
        "Search, one site": "/browse?q=site2.example",
        "Search, no result": "/browse?q=nowhere",
        "Shares, sorted": f"{_SHARES_PATH}&sort=-FreeSlots",
        "Shares, a condition": f"{_SHARES_PATH}&where=FreeSlots>=100",
        "Shares, a condition, no result": f"{_SHARES_PATH}&where=FreeSlots>=1000",
        "Shares, through a link, sorted": f"{_SHARES_PATH}&where=MappingPolicy.Rule=vo:atlas&sort=-FreeSlots",
        "Shares, sorted through a link": f"{_SHARES_PATH}&sort=Service.RunningJobs",
        "A site": "/entity?class=AdminDomain&id=SITE-0001",
        "A service, as LDIF": "/entity?class=Service&id=urn:glue2:ce1.site1.example.org&format=ldif",
        "Changes": "/changes",
        "Try provider output": "/try",
        "Try a job": "/try/job",
    }
)
_FORM_BODIES = frozendict(
    {
        "/try": urlencode({"text": "[AdminDomain]\nID = SITE\nDistributed = perhaps\n"}),
        "/try/job": urlencode({"text": '&(executable="a")(wallTime="12 hours")(count=8)', "vo": "atlas"}),
    }
)


class _Console(NamedTuple):
    """A running server, and the source files that it reads."""

    server: Server
    directory: Path
    site_texts: list[str]
    is_single_source: bool

    def measure_page(self, path: str) -> float:
        """Return the response time of the page at `path` in milliseconds, excluding the time to connect."""
        body = _FORM_BODIES.get(path)
        method = "POST" if body else "GET"
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.http_port, timeout=300)) as connection:
            connection.connect()
            start_time = time.perf_counter()
            connection.request(method, path, body, {"Accept-Encoding": "gzip"})
            response = connection.getresponse()
            response.read()
            duration_ms = 1000 * (time.perf_counter() - start_time)
        check_result(response.status == 200, f"{path}: status {response.status}")
        return duration_ms

    def measure_update_lag(self, text: str, tick: int) -> float:
        """Replace the first site with `text`. Return the milliseconds from when it is served until it is shown."""
        texts = [text, *self.site_texts[1:]] if self.is_single_source else [text]
        _write_sources(self.directory, texts, self.is_single_source)
        creation_time = f"T00:{tick:02}:00Z".encode()
        service_path = "/glue2?class=Service&where=ID=urn:glue2:ce1.site0.example.org"
        wait_until(lambda: creation_time in self.server.try_get(service_path))
        return 1000 * measure_seconds(wait_until, lambda: self.server.try_get(f"/changes?refresh={tick}"))


class _Timing(NamedTuple):
    """One measurement on both servers. They are measured alternately, so that system load affects both equally."""

    baseline_ms: float
    grid_ms: float

    @property
    def ratio(self) -> float:
        return self.grid_ms / self.baseline_ms


def _compute_median(timings: list[_Timing]) -> _Timing:
    return _Timing(
        statistics.median(timing.baseline_ms for timing in timings),
        statistics.median(timing.grid_ms for timing in timings),
    )


def _write_sources(directory: Path, site_texts: list[str], is_single_source: bool) -> None:
    """Atomically write a file for each of `site_texts`, or one file for all if `is_single_source`."""
    file_texts = ["".join(site_texts)] if is_single_source else site_texts
    temp_path = directory / ".next"
    for index, text in enumerate(file_texts):
        temp_path.write_text(text)
        temp_path.replace(directory / f"{index:05}.ini")


def _generate_site_texts(directory: Path, site_count: int, seed: int, tick: int = 0) -> list[str]:
    """Return the INI text of each site, with an invalid boolean so that the console has findings to show."""
    paths = sorted(write_grid(directory, site_count, seed=seed, tick=tick).iterdir())
    return [path.read_text().replace("Homogeneous = false", "Homogeneous = no") for path in paths]


@contextmanager
def _run_console(directory: Path, site_texts: list[str], is_single_source: bool) -> Iterator[_Console]:
    directory.mkdir()
    _write_sources(directory, site_texts, is_single_source)
    with serve_directory(directory) as server:
        wait_until(lambda: server.try_get("/"), interval_seconds=0.2)
        yield _Console(server, directory, site_texts, is_single_source)


def _compare_consoles(baseline: _Console, grid: _Console, changed_texts: list[str]) -> None:
    """Print a row for each page. `changed_texts` are the versions of the first site from tick 1 onwards."""

    def measure_page(path: str) -> _Timing:
        return _Timing(baseline.measure_page(path), grid.measure_page(path))

    cold_timings = {label: measure_page(path) for label, path in _PAGES.items()}
    lags = []
    timings_after_change = defaultdict(list)
    for tick, text in enumerate(changed_texts, 1):
        lags.append(_Timing(baseline.measure_update_lag(text, tick), grid.measure_update_lag(text, tick)))
        for label, path in _PAGES.items():
            timings_after_change[label].append(measure_page(path))

    for label, path in _PAGES.items():
        warm = _compute_median([measure_page(path) for _ in range(_RUN_COUNT)])
        after_change = _compute_median(timings_after_change[label])
        print_row(label, *warm, warm.ratio, *after_change, after_change.ratio, cold_timings[label].grid_ms)
    lag = _compute_median(lags)
    print_note(
        f"The console shows a change {lag.grid_ms:.0f} ms after it is served, "
        f"and {lag.baseline_ms:.0f} ms after on {_BASELINE_SITE_COUNT} sites."
    )


def run_suite(context: BenchmarkContext) -> None:
    directory = context.temp_directory
    site_texts = _generate_site_texts(directory / "sites", context.site_count, context.seed)
    baseline_texts = site_texts[:_BASELINE_SITE_COUNT]
    changed_texts = [
        _generate_site_texts(directory / "tick", 1, context.seed, tick)[0] for tick in range(1, _CHANGE_COUNT + 1)
    ]
    titles = (f"{_BASELINE_SITE_COUNT} sites", f"{context.site_count} sites", "Ratio")
    for layout, is_single_source in ("a source each", False), ("one source", True):
        print_header(
            f"Console in ms, {layout}",
            *titles,
            *(f"{title}, first after a change" for title in titles),
            f"{context.site_count} sites, first ever",
        )
        with (
            _run_console(directory / f"baseline, {layout}", baseline_texts, is_single_source) as baseline,
            _run_console(directory / f"grid, {layout}", site_texts, is_single_source) as grid,
        ):
            _compare_consoles(baseline, grid, changed_texts)
