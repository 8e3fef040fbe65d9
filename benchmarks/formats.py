"""Benchmark rendering, reading and checking a full grid in each format, against BDII's update cycle."""

import gc
import json
import os
import shutil
import time
from pathlib import Path

import glueman
from benchmarks.context import ENTITIES_PER_SITE, REFERENCE_SITE_COUNT, BenchmarkContext
from benchmarks.grid import write_copies
from benchmarks.measuring import (
    GLUEMAN,
    CommandCost,
    check_result,
    create_isolated_executor,
    get_peak_megabytes,
    measure_command,
)
from benchmarks.report import format_verdict, print_header, print_note, print_row
from benchmarks.updates import MIN_SPEEDUP_OVER_BDII, get_bdii_cycle_seconds
from glueman.formats.registry import BUILT_IN, find_format

_EGI_LABEL = "Check the EGI profile (s)"
_PEAK_MEMORY_LABEL = "Peak memory after all renderings (MB)"


def _measure_rendering(grid_directory: Path, output_directory: Path | None) -> dict[str, float]:
    """Render each format and check the EGI profile. Return the costs by label.

    Call this in a new process: it disables the garbage collector, as the commands do, and reports peak memory.
    """
    gc.disable()
    snapshot = glueman.load(grid_directory)
    glueman.validate(snapshot)
    costs = {}
    for format_name in BUILT_IN:
        start_time = time.perf_counter()
        document = glueman.render(snapshot, format_name)
        costs[f"Render {format_name} (s)"] = time.perf_counter() - start_time
        # An SRR describes only one service.
        last_index = 0 if format_name == "srr" else len(snapshot) // ENTITIES_PER_SITE - 1
        domain_name = f".site{last_index}.example.org"
        check_result(domain_name in document, f"the {format_name} document does not contain {domain_name}")
        if output_directory:
            (output_directory / format_name).write_text(document, encoding="utf-8")
        # Two documents in memory at once would inflate the peak.
        del document
    costs[_PEAK_MEMORY_LABEL] = get_peak_megabytes(os.getpid())

    start_time = time.perf_counter()
    egi_findings = glueman.validate(snapshot, "egi")
    check_result(len(egi_findings) > len(glueman.validate(snapshot)), "the EGI profile added no finding")
    costs[_EGI_LABEL] = time.perf_counter() - start_time
    return costs


def _render_grid(context: BenchmarkContext, site_count: int) -> tuple[Path, dict[str, float]]:
    """Return the directory of the rendered documents, and the costs by label. Both are cached for the run.

    Above `REFERENCE_SITE_COUNT` sites no document is saved, because it would exceed the size limit of a source.
    """
    directory = context.cache_directory / f"{site_count}-documents"
    costs_path = directory / "costs"
    if not directory.exists():
        directory.mkdir()
        grid_directory = context.get_grid(site_count=site_count)
        output_directory = directory if site_count <= REFERENCE_SITE_COUNT else None
        with create_isolated_executor() as executor:
            costs = executor.submit(_measure_rendering, grid_directory, output_directory).result()
        costs_path.write_text(json.dumps(costs))
    return directory, json.loads(costs_path.read_text())


def _measure_reading(context: BenchmarkContext, format_name: str, document: Path, sites_per_file: int) -> CommandCost:
    """Measure `glueman validate` on as many copies of `document` as make up the grid."""
    if format_name == "srr":
        copy_count = context.site_count
        entities_per_file = len(glueman.load(document, format=format_name))
    else:
        copy_count = context.site_count // sites_per_file
        entities_per_file = sites_per_file * ENTITIES_PER_SITE
    directory = write_copies(document, context.temp_directory / format_name, copy_count, ("SITE-", "example.org"))
    command = (GLUEMAN, "validate", "--input-format", format_name, *sorted(directory.iterdir()))
    cost = measure_command(*command, expected_text=f"{copy_count * entities_per_file} entities, 0 errors")
    shutil.rmtree(directory)
    return cost


def run_suite(context: BenchmarkContext) -> None:
    cycle_seconds = get_bdii_cycle_seconds(context)
    sites_per_file = min(context.site_count, REFERENCE_SITE_COUNT)
    _, render_costs = _render_grid(context, context.site_count)
    document_directory, _ = _render_grid(context, sites_per_file)

    def report_step(label: str, duration_seconds: float, peak_megabytes: float | str = "") -> None:
        context.record_cost(label, duration_seconds)
        cells = [label, duration_seconds, peak_megabytes]
        if cycle_seconds:
            speedup = cycle_seconds / duration_seconds
            has_target = label != _EGI_LABEL and context.site_count >= REFERENCE_SITE_COUNT
            cells += [speedup, format_verdict(speedup >= MIN_SPEEDUP_OVER_BDII) if has_target else ""]
        print_row(*cells)

    titles = [f"{ENTITIES_PER_SITE * context.site_count} entities", "Seconds", "Peak MB"]
    if cycle_seconds:
        titles += [f"BDII's cycle of {cycle_seconds:.3g} s over ours", f"At least {MIN_SPEEDUP_OVER_BDII}"]
    print_header(*titles)
    render_megabytes = render_costs.pop(_PEAK_MEMORY_LABEL)
    context.record_cost(_PEAK_MEMORY_LABEL, render_megabytes)
    for label, duration_seconds in render_costs.items():
        report_step(label, duration_seconds)

    is_reduced_run = context.site_count > REFERENCE_SITE_COUNT and not context.include_slow
    skipped_formats = ("xml-nested", "xml-arc") if is_reduced_run else ()
    for format_name in BUILT_IN:
        if format_name in skipped_formats or not find_format(format_name).read:
            continue
        cost = _measure_reading(context, format_name, document_directory / format_name, sites_per_file)
        context.record_cost(f"Read and check {format_name} (MB)", cost.peak_megabytes)
        report_step(f"Read and check {format_name} (s)", cost.wall_seconds, cost.peak_megabytes)

    if skipped_formats:
        print_note(
            f"Skipped reading {' and '.join(skipped_formats)}, which use the xml reader; `--unhurried` includes them."
        )
    print_note(
        f"Reading is a full run of `glueman validate`, on files of up to {REFERENCE_SITE_COUNT} sites, or on an SRR "
        "for each site. The process that held the grid and rendered each format as one string peaked at "
        f"{render_megabytes:.0f} MB."
    )
