"""Benchmark every reader, check and writer on data of different shapes, each at two sizes."""

import gc
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import glueman
from benchmarks.context import MAX_GROWTH, BenchmarkContext
from benchmarks.grid import SAMPLE_JOB, write_copies, write_grid
from benchmarks.measuring import check_result, create_isolated_executor, get_peak_megabytes
from benchmarks.report import print_header, print_note, print_row
from glueman.formats.registry import BUILT_IN, read_source
from glueman.snapshot.build import build_snapshot

type _Costs = dict[str, float]
"""By row label: the CPU seconds of each step, the entity count and the peak memory."""


class _Dataset(NamedTuple):
    write: Callable[[Path, int], Path]
    """Writes data of a size to a directory, and returns the directory."""
    small_size: int
    """The size of the first run. The second is ten times as large."""


class _Sample(NamedTuple):
    relative_path: str
    id_substrings: tuple[str, ...]
    """The parts of the document's IDs that `write_copies` makes unique."""


_JOBS_PER_SITE = 250
_NOISE_THRESHOLD_SECONDS = 0.05
"""No growth is computed for a step that takes less time."""
_ENTITY_COUNT_LABEL = "Entities"
_PEAK_MEMORY_LABEL = "Peak MB"
_READ_BACK_FORMATS = ("xml", "ldif", "json", "ini")
"""The three XML formats have the same reader, so only one is included."""
_SAMPLES = frozendict(
    {
        "ARC's LDIF": _Sample("glue2-ldif/arc-6.17-generated.ldif", ("EXAMPLE-SITE", "example.org")),
        "ARC's XML": _Sample("glue2-xml/arc-6.17-generated-info.xml", ("EXAMPLE-SITE", "example.org")),
        "XSEDE's JSON": _Sample("glue2-json/ogf-modules.json", ("stampede.tacc",)),
        "DESY's SRR": _Sample("srr/desy_dcache.json", ("desy.de",)),
    }
)


def _measure_steps(directory: Path) -> _Costs:
    """Read, check, match and render the data in `directory`.

    Call this in a new process: it disables the garbage collector, as the commands do, and reports peak memory.
    """
    gc.disable()
    costs: _Costs = {}

    def measure_step[Result](label: str, step: Callable[[], Result]) -> Result:
        start_cpu_seconds = time.process_time()
        result = step()
        costs[label] = time.process_time() - start_cpu_seconds
        return result

    snapshot = measure_step("Read the sources", lambda: glueman.load(directory))
    costs[_ENTITY_COUNT_LABEL] = len(snapshot)
    check_result(len(snapshot), f"{directory} has no entities")
    measure_step("Check", lambda: glueman.validate(snapshot))
    measure_step("Check the EGI profile", lambda: glueman.validate(snapshot, "egi"))

    skipped_formats = set()
    if not glueman.query(snapshot, "StorageShare"):
        skipped_formats.add("srr")
    if glueman.query(snapshot, "ComputingShare"):
        measure_step("Match", lambda: glueman.match(snapshot, SAMPLE_JOB))
    else:
        skipped_formats.add("crr")

    for format_name in BUILT_IN:
        if format_name in skipped_formats:
            continue
        document = measure_step(f"Render {format_name}", partial(glueman.render, snapshot, format_name)).encode()
        check_result(document, f"the {format_name} document is empty")
        # The reader of the sources' own format has cached their lines, so it would appear too fast.
        if format_name in _READ_BACK_FORMATS and not any(directory.glob(f"*.{format_name}")):
            source_data = measure_step(f"Read {format_name}", partial(read_source, document, format_name, format_name))
            entity_count = len(build_snapshot([source_data]))
            check_result(
                entity_count == len(snapshot),
                f"the {format_name} document has {entity_count} entities when read back; expected {len(snapshot)}",
            )
            # Keeping the data until the next format is read would inflate the peak memory.
            del source_data
    costs[_PEAK_MEMORY_LABEL] = get_peak_megabytes(os.getpid())
    return costs


def _build_datasets(context: BenchmarkContext) -> dict[str, _Dataset]:
    """Return the datasets by column title. At 400 sites, the larger size is 100,000 jobs or about 10,000 entities."""
    write_sites = partial(write_grid, seed=context.seed)
    small_size = max(1, context.site_count // 100)
    small_job_count = context.site_count * _JOBS_PER_SITE // 10
    datasets = {
        "Ordinary": _Dataset(write_sites, small_size),
        "Unique values": _Dataset(partial(write_sites, shape="unique"), small_size),
        "Long values": _Dataset(partial(write_sites, shape="long"), small_size),
        "Irregular": _Dataset(partial(write_sites, shape="irregular"), small_size),
        "One huge site": _Dataset(lambda directory, width: write_sites(directory, 1, width=width), small_size),
        # The jobs are divided between the site's two computing services.
        "Jobs": _Dataset(lambda directory, job_count: write_sites(directory, 1, jobs=job_count // 2), small_job_count),
    }
    for title, sample in _SAMPLES.items():
        path = context.samples_directory / sample.relative_path
        if path.exists():
            datasets[title] = _Dataset(partial(write_copies, path, id_substrings=sample.id_substrings), small_size)
        else:
            print_note(f"Skipped {title}: {path} does not exist. `--samples` sets the directory.")
    return datasets


def _measure_dataset(dataset: _Dataset, context: BenchmarkContext, executor: Executor) -> tuple[_Costs, _Costs]:
    """Return the costs at the small and at the large size."""
    size_ratio = 2 if context.is_smoke_test else 10
    sizes = (dataset.small_size, size_ratio * dataset.small_size)
    directories = [dataset.write(context.temp_directory / str(size), size) for size in sizes]
    small_costs, large_costs = executor.map(_measure_steps, directories)
    for directory in directories:
        shutil.rmtree(directory)
    return small_costs, large_costs


def _format_cost(label: str, small_costs: _Costs, large_costs: _Costs) -> str:
    """Return the cost at the large size, followed by its growth, which is bold above `MAX_GROWTH`."""
    if label not in large_costs:
        return "-"
    cost = large_costs[label]
    text = f"{cost:.0f}" if label in (_ENTITY_COUNT_LABEL, _PEAK_MEMORY_LABEL) else f"{cost:.2f}"
    if cost < _NOISE_THRESHOLD_SECONDS:
        return text
    growth = cost / small_costs[label]
    return f"{text} ({growth:.1f})" if growth <= MAX_GROWTH else f"{text} (**{growth:.1f}**)"


def run_suite(context: BenchmarkContext) -> None:
    datasets = _build_datasets(context)
    with create_isolated_executor(tasks_per_process=None if context.is_smoke_test else 1) as executor:
        columns = [_measure_dataset(dataset, context, executor) for dataset in datasets.values()]
    print_header(f"CPU seconds (growth from a tenth of the data; at most {MAX_GROWTH})", *datasets)
    labels = {*large_costs.keys() for _, large_costs in columns}
    for label in (_ENTITY_COUNT_LABEL, *sorted(labels - {_ENTITY_COUNT_LABEL})):
        print_row(label, *(_format_cost(label, small_costs, large_costs) for small_costs, large_costs in columns))
