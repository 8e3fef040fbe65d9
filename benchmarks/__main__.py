"""Benchmark GLUEMan against its peers, and print Markdown tables.

The exit status is 1 if a suite fails. A missed performance target is not a failure.
"""

import argparse
import math
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.context import REFERENCE_SITE_COUNT, BenchmarkContext
from benchmarks.grid import SHAPES
from benchmarks.measuring import find_program
from benchmarks.report import print_note
lazy from benchmarks import (
    aggregate,
    batch,
    commands,
    console,
    endurance,
    formats,
    http,
    interfaces,
    match,
    providers,
    publishing,
    shapes,
    updates,
)


class _Suite(NamedTuple):
    run: Callable[[BenchmarkContext], None]
    required_programs: tuple[str, ...] = ()
    min_sites: int = 1
    max_sites: float = REFERENCE_SITE_COUNT
    """Outside this range, the suite runs only if the command line names it. `--unhurried` lifts the upper limit."""

    def is_enabled_by_default(self, context: BenchmarkContext) -> bool:
        return context.site_count >= self.min_sites and (context.include_slow or context.site_count <= self.max_sites)


# The lambdas defer each lazy import, so that a suite's dependencies are needed only if that suite runs.
_SUITES = frozendict(
    # This suite runs first because it measures BDII's cycle, which `formats` reuses.
    updates=_Suite(lambda context: updates.run_suite(context), ("cc",), max_sites=math.inf),
    formats=_Suite(lambda context: formats.run_suite(context), max_sites=math.inf),
    interfaces=_Suite(lambda context: interfaces.run_suite(context), ("cc",), max_sites=math.inf),
    commands=_Suite(lambda context: commands.run_suite(context)),
    http=_Suite(lambda context: http.run_suite(context), ("wrk",)),
    publishing=_Suite(lambda context: publishing.run_suite(context)),
    shapes=_Suite(lambda context: shapes.run_suite(context), min_sites=2),
    providers=_Suite(lambda context: providers.run_suite(context)),
    batch=_Suite(lambda context: batch.run_suite(context), min_sites=REFERENCE_SITE_COUNT),
    match=_Suite(lambda context: match.run_suite(context), ("arcsub", "openssl"), min_sites=2),
    console=_Suite(lambda context: console.run_suite(context), min_sites=4),
    aggregate=_Suite(lambda context: aggregate.run_suite(context), min_sites=10),
    endurance=_Suite(lambda context: endurance.run_suite(context), max_sites=0),
)


def _parse_arguments() -> argparse.Namespace:
    suite_names = ", ".join(_SUITES)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {suite_names} (default: all that apply to the grid size)")
    parser.add_argument(
        "--sites",
        type=int,
        nargs="+",
        default=[1, REFERENCE_SITE_COUNT, 10 * REFERENCE_SITE_COUNT],
        help="the grid sizes, in sites (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=1, help="the seed of the generated data (default: %(default)s)")
    parser.add_argument("--without", nargs="+", default=[], choices=_SUITES, metavar="SUITE", help="suites to exclude")
    parser.add_argument(
        "--shape", choices=SHAPES, default="ordinary", help="the grid's shape in the suites from updates to publishing"
    )
    parser.add_argument(
        "--samples",
        type=Path,
        default=Path(__file__).parents[2] / "shared/samples",
        help="the directory of sample documents (default: ../shared/samples)",
    )
    parser.add_argument(
        "--glue-validator", type=Path, metavar="CHECKOUT", help="compare the EGI profile with this peer"
    )
    parser.add_argument(
        "--unhurried",
        action="store_true",
        help=f"run every suite and peer at every size, also above {REFERENCE_SITE_COUNT} sites",
    )
    parser.add_argument(
        "--smoke-test",
        action="store_true",
        help="only check that the suites work: `commands` and `interfaces` repeat less, and `shapes` uses less data",
    )
    arguments = parser.parse_args()
    unknown_suites = set(arguments.suites).difference(_SUITES)
    if unknown_suites:
        parser.error(f"unknown suite {', '.join(sorted(unknown_suites))}; expected any of {suite_names}")
    if min(arguments.sites) < 1:
        parser.error(f"invalid --sites value {min(arguments.sites)}; expected at least 1")
    return arguments


def _run_or_skip_suite(name: str, context: BenchmarkContext, *, is_requested: bool) -> bool:
    """Return False if the suite failed. `is_requested` means that the command line names it."""
    suite = _SUITES[name]
    start_time = time.perf_counter()
    unit = "sites" if context.site_count > 1 else "site"
    print_note(f"## {name}, {context.site_count} {unit}")
    missing_programs = [program for program in suite.required_programs if not find_program(program)]
    if missing_programs:
        print_note(f"Skipped: this machine lacks {', '.join(missing_programs)}.")
        return True
    if not is_requested and not suite.is_enabled_by_default(context):
        print_note("Skipped: this suite does not run by default at this grid size. Name the suite to run it.")
        return True
    try:
        with tempfile.TemporaryDirectory() as temp_directory:
            context.temp_directory = Path(temp_directory)
            suite.run(context)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        print_note(f"**Failed**: {error!r:.300}")
        return False
    print_note(f"The suite took {time.perf_counter() - start_time:.0f} s.")
    return True


def main() -> None:
    arguments = _parse_arguments()
    selected_names = set(arguments.suites or _SUITES).difference(arguments.without)
    failures = []
    with tempfile.TemporaryDirectory() as cache_directory:
        context = BenchmarkContext(
            cache_directory=Path(cache_directory),
            seed=arguments.seed,
            shape=arguments.shape,
            samples_directory=arguments.samples,
            validator_checkout=arguments.glue_validator,
            include_slow=arguments.unhurried,
            is_smoke_test=arguments.smoke_test,
        )
        if context.is_smoke_test:
            print_note("This is a smoke test, so its figures and verdicts are not valid.")
        for site_count in sorted(set(arguments.sites)):
            context.site_count = site_count
            for name in _SUITES:
                if name not in selected_names:
                    continue
                if not _run_or_skip_suite(name, context, is_requested=name in arguments.suites):
                    failures.append(f"{name} at {site_count}")
        context.report_growth()
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
