"""Benchmark each command that needs no server, against an interpreter that only imports click and lxml."""

import statistics
import sys
from collections import defaultdict
from typing import NamedTuple

from benchmarks.context import ENTITIES_PER_SITE, BenchmarkContext
from benchmarks.grid import SAMPLE_JOB
from benchmarks.measuring import GLUEMAN, CommandCost, measure_command
from benchmarks.report import print_header, print_note, print_row
from benchmarks.sites import format_site_name
from benchmarks.validator import measure_validators

_BES_DOCUMENT = '<FactoryResourceAttributesDocument xmlns="http://schemas.ggf.org/bes/2006/08/bes-factory"/>'


class _Command(NamedTuple):
    arguments: tuple[object, ...]
    """The arguments of `glueman`. Any `{run}` in them is replaced by the index of the run."""
    expected_text: str
    expected_status: int = 0

    def measure(self, run_index: int) -> CommandCost:
        arguments = [str(argument).replace("{run}", str(run_index)) for argument in self.arguments]
        return measure_command(
            GLUEMAN, *arguments, expected_text=self.expected_text, expected_status=self.expected_status
        )


def _build_commands(context: BenchmarkContext) -> dict[str, _Command]:
    """Write the input files, and return the commands by label."""
    grid = context.get_grid()
    config_path = context.temp_directory / "glueman.toml"
    config_path.write_text(f"[providers.grid]\nfile = '{grid}/*'\n")
    job_path = context.temp_directory / "job.xrsl"
    job_path.write_text(SAMPLE_JOB)
    bes_path = context.temp_directory / "bes.xml"
    bes_path.write_text(_BES_DOCUMENT)

    last_index = context.site_count - 1
    last_host = f"ce2.site{last_index}.example.org"
    entity_count = ENTITIES_PER_SITE * context.site_count
    commands = {
        "render, configured ini to xml": _Command(("render", "-c", config_path), last_host),
        "validate --profile egi": _Command(("validate", "--profile", "egi", grid), f"{entity_count} entities"),
        "check": _Command(("check", "--all", "-c", config_path), f"{format_site_name(last_index)}.ini"),
        "query": _Command(("query", "Share", "FreeSlots>=0", "MappingPolicy.Rule=vo:*", "--from", grid), last_host),
        "match": _Command(("match", job_path, "--from", grid, "-f", "json"), '"share"'),
        "diff": _Command(("diff", grid, context.get_grid(tick=1)), last_host, expected_status=1),
        "embed": _Command(("embed", bes_path, grid), last_host),
    }
    if context.site_count > 1:
        return commands

    conversions = [(source, target) for source in ("ini", "ldif", "xml") for target in ("xml", "ldif", "json")]
    conversions.append(("ini", "sql"))
    for source, target in conversions:
        arguments = ("render", context.get_grid(source), "-f", target)
        commands[f"render, {source} to {target}"] = _Command(arguments, last_host)
    return commands | {
        "explain": _Command(("explain", "ComputingShare"), "FreeSlots"),
        "schema": _Command(("schema", "-f", "xml"), "FreeSlots"),
        "completion": _Command(("completion", "bash"), "glueman"),
        "init": _Command(("init", "--site", "SITE", context.temp_directory / "new-{run}"), "glueman.toml"),
    }


def _report_commands(context: BenchmarkContext) -> None:
    commands = _build_commands(context)
    run_count = 3 if context.site_count == 1 and not context.is_smoke_test else 1
    baseline_costs = []
    costs_by_label: defaultdict[str, list[CommandCost]] = defaultdict(list)
    # The runs are interleaved, so that system load affects all commands equally.
    for run_index in range(run_count):
        baseline_costs.append(measure_command(sys.executable, "-c", "import click, lxml.etree"))
        for label, command in commands.items():
            costs_by_label[label].append(command.measure(run_index))

    baseline_ms = 1000 * statistics.median(cost.wall_seconds for cost in baseline_costs)
    print_header("`glueman`", "ms", f"Times the {baseline_ms:.0f} ms of importing click and lxml", "Peak MB")
    for label, costs in costs_by_label.items():
        duration_ms = 1000 * statistics.median(cost.wall_seconds for cost in costs)
        peak_megabytes = statistics.median(cost.peak_megabytes for cost in costs)
        context.record_cost(f"`glueman {label}` (ms)", duration_ms)
        context.record_cost(f"`glueman {label}` (MB)", peak_megabytes)
        print_row(label, duration_ms, duration_ms / baseline_ms, peak_megabytes)


def _report_validators(context: BenchmarkContext) -> None:
    if not context.validator_checkout:
        print_note("Skipped glue-validator; `--glue-validator CHECKOUT` includes it.")
        return
    durations = measure_validators(context.get_grid("ldif"), context.validator_checkout)
    glueman_seconds = durations["glueman"]
    peer_seconds = durations["glue-validator"]
    print_header("The EGI profile on LDIF, s", "glue-validator", "GLUEMan", "Ratio")
    print_row("The whole command", peer_seconds, glueman_seconds, peer_seconds / glueman_seconds)


def run_suite(context: BenchmarkContext) -> None:
    _report_commands(context)
    _report_validators(context)
