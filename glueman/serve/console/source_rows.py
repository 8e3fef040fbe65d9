"""The status of each source, as the overview and the source pages show it."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from glueman.serve.console.formatting import format_approximate_duration
from glueman.serve.console.request import PageRequest
from glueman.serve.console.view import ConsoleView
from glueman.sources.provider import Provider
from glueman.sources.proxy.proxy import ProviderProxy, RunSummary
from glueman.sources.status import STATES, get_source_state

_STATE_RANKS = frozendict({state: rank for rank, state in enumerate(STATES)})
_NO_FINDINGS = Counter[str]()


class RunChart(NamedTuple):
    """A bar chart of run times, as SVG paths in a box of 120 by 24. The latest run is at the right."""

    success_path: str
    failure_path: str
    max_duration_seconds: float
    run_count: int
    failure_count: int


class SourceRow(NamedTuple):
    """A source, or a provider that has not discovered its sources yet, in which case `proxy` is None.

    The details are properties, so that they are computed only for the rows on the page.
    """

    state: str
    provider: Provider
    proxy: ProviderProxy | None
    view: ConsoleView

    @property
    def name(self) -> str:
        # A source has no public label until it is in a snapshot.
        if self.proxy and (self.view.can_read_diagnostics or self.proxy.name in self.view.source_labels.by_source):
            return self.view.format_source_name(self.proxy.name)
        return self.provider.name

    @property
    def url(self) -> str | None:
        return self.view.find_source_url(self.proxy.name) if self.proxy else None

    @property
    def entity_count(self) -> int:
        return self.view.count_source_entities(self.proxy.name) if self.proxy else 0

    @property
    def finding_counts(self) -> Counter[str]:
        return self.view.findings.counts_by_source.get(self.proxy.name, _NO_FINDINGS) if self.proxy else _NO_FINDINGS

    @property
    def last_success_time(self) -> float | None:
        return self.proxy.state.record.succeeded_at if self.proxy else None

    @property
    def last_duration_seconds(self) -> float | None:
        """None until the source has run."""
        if not self.proxy:
            return None
        record = self.proxy.state.record
        return record.duration_seconds if record.attempted_at else None

    @property
    def run_chart(self) -> RunChart | None:
        history = self.proxy.history if self.proxy else ()
        return _build_run_chart(history) if history else None

    @property
    def next_run_text(self) -> str:
        next_run_time = self.proxy.next_run_at if self.proxy else None
        if next_run_time is None:
            return "now" if self.state == "starting" else "on change"
        delay_seconds = next_run_time - time.time()
        return f"in {format_approximate_duration(delay_seconds)}" if delay_seconds >= 1 else "now"

    @property
    def failure_text(self) -> str:
        if not self.proxy or self.state in ("ok", "starting"):
            return ""
        return self.view.describe_failure(self.proxy)


def list_source_rows(request: PageRequest) -> list[SourceRow]:
    """Return a row for each source: the worst first, and otherwise in the order of the configuration."""
    view = request.view
    rows = []
    for provider in request.service.scheduler.providers:
        proxies = provider.proxies
        if proxies is None:
            rows.append(SourceRow("starting", provider, None, view))
        else:
            rows += [SourceRow(get_source_state(proxy), provider, proxy, view) for proxy in proxies]

    counts_by_source = view.findings.counts_by_source

    def get_sort_key(row: SourceRow) -> tuple[int, int, int]:
        # This runs for every source, so it avoids the property and the lookups in an empty Counter.
        counts = counts_by_source.get(row.proxy.name) if row.proxy else None
        if not counts:
            return _STATE_RANKS[row.state], 0, 0
        return _STATE_RANKS[row.state], -counts["error"], -counts["warning"]

    return sorted(rows, key=get_sort_key)


def _build_run_chart(history: Sequence[RunSummary]) -> RunChart:
    max_duration_seconds = max(run.duration_seconds for run in history)
    success_bars = []
    failure_bars = []
    for index, run in enumerate(reversed(history)):
        left = 117 - 4 * index
        if run.failure_code:
            failure_bars.append(f"M{left} 24v-24h3V24z")
        else:
            height = max(2, round(22 * run.duration_seconds / (max_duration_seconds or 1)))
            success_bars.append(f"M{left} 24v-{height}h3V24z")
    return RunChart("".join(success_bars), "".join(failure_bars), max_duration_seconds, len(history), len(failure_bars))
