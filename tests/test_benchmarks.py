"""The benchmarks verify their own results, so these tests check only that they run and report. None asserts a time."""

import re
import sys

import pytest

import glueman
from benchmarks.context import BenchmarkContext
from benchmarks.grid import write_grid
from benchmarks.server import run_server
from tests.support.system import ROOT, require_program, run_command


def run_benchmarks(*arguments, **options):
    return run_command(sys.executable, "-m", "benchmarks", "--smoke-test", *arguments, cwd=ROOT, **options)


@pytest.mark.parametrize(
    ("suite", "required_programs", "expected_labels"),
    [
        pytest.param(
            "updates",
            ["cc", "bdii-update"],
            ["by foreign key", "LDAP", "Every site changes, until served (s)"],
            id="updates",
        ),
        pytest.param(
            "formats",
            [],
            ["Render mof (s)", "Render crr (s)", "Read and check xml-arc (s)", "Read and check srr (s)"],
            id="formats",
        ),
        pytest.param(
            "interfaces",
            ["cc"],
            ["HTTP", "ARC REST", "BES, everything", "CIM Associators", "CQL, OR of IDs", "refresh"],
            id="interfaces",
        ),
        pytest.param("commands", [], ["diff", "init", "render, ldif to xml"], id="commands"),
        pytest.param(
            "publishing",
            ["postgres", "slapd"],
            [
                "SQLite, the command, a tick",
                "PostgreSQL, the command, first load",
                "slapd, under `serve`, one site changes",
            ],
            id="publishing",
        ),
        pytest.param("shapes", [], ["Entities", "Read ldif", "Peak MB"], id="shapes"),
        pytest.param(
            "providers",
            [],
            ["slurm", "htcondor", "pbs", "torque", "gridengine", "lsf", "modules", "storage", "host", "endpoint"],
            id="providers",
        ),
    ],
)
def test_suite_reports_expected_rows_for_one_site(suite, required_programs, expected_labels, tmp_path):
    for program in required_programs:
        require_program(program)
    report = run_benchmarks(suite, "--sites", 1, "--seed", 3, "--samples", tmp_path).stdout
    missing_labels = [label for label in expected_labels if not re.search(rf"(?m)^\| {re.escape(label)} \| \d", report)]
    assert missing_labels == []


def test_runner_continues_after_failed_suite_and_exits_with_status_1(tmp_path):
    # With this PATH, `updates` fails to compile its LDAP client, and `http` does not find wrk.
    (tmp_path / "cc").symlink_to(require_program("false"))
    process = run_benchmarks("updates", "http", "providers", "--sites", 1, env={"PATH": str(tmp_path)}, status=1)
    assert "Skipped: this machine lacks wrk." in process.stdout
    assert process.stdout.index("**Failed**") < process.stdout.index("| slurm |")
    assert process.stderr.endswith("Failed: updates at 1\n")


def test_runner_imports_no_suite_at_startup():
    script = "import sys, benchmarks.__main__ as runner; print(*runner._SUITES); print(*sys.modules)"
    suite_line, module_line = run_command(sys.executable, "-c", script, cwd=ROOT).stdout.splitlines()
    suite_modules = {f"benchmarks.{name}" for name in suite_line.split()}
    assert "benchmarks.publishing" in suite_modules
    assert suite_modules.intersection(module_line.split()) == set()


def test_run_server_raises_error_with_output_if_server_exits_at_startup():
    expected_message = r"exited with status 2: .*unknown key providers\.grid\.fille"
    with pytest.raises(RuntimeError, match=expected_message), run_server("fille = 'a.ini'"):
        pass


def test_report_growth_compares_cost_ratio_with_size_ratio(tmp_path, capsys):
    context = BenchmarkContext(
        cache_directory=tmp_path,
        seed=1,
        shape="ordinary",
        samples_directory=tmp_path,
        validator_checkout=None,
        include_slow=False,
    )
    for site_count in 1, 20, 200:
        context.site_count = site_count
        context.record_cost("linear", 2.0 * site_count)
        context.record_cost("quadratic", 1.0 * site_count**2)
    context.report_growth()
    assert capsys.readouterr().out.splitlines()[3:] == [
        "| linear | 40 | 400 | 10 | met |",
        "| quadratic | 400 | 40000 | 100 | **missed** |",
    ]


def test_write_grid_changes_every_entity_of_unique_shape_at_each_tick(tmp_path):
    snapshots = [glueman.load(write_grid(tmp_path / str(tick), 2, tick=tick, shape="unique")) for tick in (0, 1)]
    assert glueman.validate(snapshots[0]) == []
    creation_times = {entity["CreationTime"] for snapshot in snapshots for entity in snapshot}
    assert len(creation_times) == 2 * len(snapshots[0])
    assert len(creation_times) == 1036
