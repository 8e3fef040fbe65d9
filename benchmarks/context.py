"""The state that the suites of one run share: options, generated grids, BDII's cycle time and recorded costs."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.grid import write_grid
from benchmarks.measuring import create_isolated_executor
from benchmarks.report import format_verdict, print_header, print_row

REFERENCE_SITE_COUNT = 400
"""The size of a real grid, for which the performance targets are stated."""
MAX_GROWTH = 12
"""The factor by which a cost may grow for ten times the data, or ten times the filter terms."""
ENTITIES_PER_SITE = 259
_MIN_SITES_FOR_PARALLEL_WRITE = 50


@dataclass(kw_only=True)
class BenchmarkContext:
    """The argument of every `run_suite`. The runner sets `site_count` and `temp_directory` before each suite."""

    cache_directory: Path
    """Holds the generated data that suites share, until the end of the run."""
    seed: int
    shape: str
    samples_directory: Path
    validator_checkout: Path | None
    include_slow: bool
    """Whether to include the slow suites and peers, as `--unhurried` requests."""
    is_smoke_test: bool = False
    """Whether to skip repetitions and use less data, as `--smoke-test` requests."""
    site_count: int = 1
    temp_directory: Path = field(default_factory=Path)
    """Empty when a suite starts, and removed when it ends."""
    bdii_cycle_seconds: dict[int, float | None] = field(default_factory=dict)
    """The duration of BDII's update cycle by site count, or None where BDII was skipped."""
    _costs: defaultdict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """The recorded costs by label, then by site count."""

    def get_grid(self, format_name: str = "ini", tick: int = 0, site_count: int | None = None) -> Path:
        """Return the directory of a grid, and generate it on first use. Suites share it and must not modify it."""
        site_count = site_count or self.site_count
        directory = self.cache_directory / f"{site_count}-{format_name}-{tick}"
        if directory.exists():
            return directory
        write_sites = partial(
            write_grid, directory, format_name=format_name, seed=self.seed, tick=tick, shape=self.shape
        )
        if site_count < _MIN_SITES_FOR_PARALLEL_WRITE:
            return write_sites(site_count)
        worker_count = os.cpu_count() or 1
        partitions = [range(offset, site_count, worker_count) for offset in range(worker_count)]
        with create_isolated_executor(worker_count) as executor:
            list(executor.map(write_sites, partitions))
        return directory

    def list_share_ids(self) -> list[str]:
        """Return the IDs of the computing shares of the first `REFERENCE_SITE_COUNT` sites."""
        paths = sorted(self.get_grid().iterdir())[:REFERENCE_SITE_COUNT]
        return [*re.findall(r"\[ComputingShare\]\nID = (.*)", path.read_text()) for path in paths]

    def record_cost(self, label: str, cost: float) -> None:
        """Record a duration or a memory size at the current `site_count`, for `report_growth`."""
        self._costs[label][self.site_count] = cost

    def report_growth(self) -> None:
        """Print how each recorded cost grows from one grid size to the next."""
        site_counts = {*costs.keys() for costs in self._costs.values()}
        # Startup dominates the cost of one site, so that size is not a valid baseline.
        site_counts.discard(1)
        for small_size, large_size in pairwise(sorted(site_counts)):
            max_ratio = MAX_GROWTH * large_size / small_size / 10
            print_header("Growth", f"{small_size} sites", f"{large_size} sites", "Ratio", f"At most {max_ratio:g}")
            for label, costs in self._costs.items():
                if small_size in costs and large_size in costs:
                    ratio = costs[large_size] / costs[small_size]
                    print_row(label, costs[small_size], costs[large_size], ratio, format_verdict(ratio <= max_ratio))
