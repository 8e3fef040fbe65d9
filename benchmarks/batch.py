"""Benchmark the Slurm provider: against `json.loads` on a large recording, and against IPF on a live cluster."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.context import BenchmarkContext
from benchmarks.measuring import check_result, find_program, measure_command, measure_median_seconds
from benchmarks.recordings.cluster import VOS
from benchmarks.report import print_header, print_note, print_row
from benchmarks.slurm_cluster import PROGRAMS, run_cluster
from benchmarks.slurm_recording import write_slurm_recording
from benchmarks.slurm_text_recording import write_slurm_text_recording

_PROVIDER_COMMAND = (sys.executable, "-P", "-m", "glueman.providers.slurm", "--vos=atlas", "--vos=cms", "--vos=lhcb")
_IPF_REQUIREMENT = "ipf==1.9.10"
# This script times only the parsing. It keeps a reference to the result, so that deallocation is not timed.
_JSON_LOADS_SCRIPT = """
import json, os, pathlib, sys, time
texts = [pathlib.Path(name).read_text() for name in sys.argv[1:]]
start_time = time.perf_counter()
documents = list(map(json.loads, texts))
print(time.perf_counter() - start_time, flush=True)
os._exit(0)
"""


def _compare_with_json_loads(directory: Path, seed: int) -> None:
    print_header("10,000 nodes and 100,000 jobs", "MB", "`json.loads` alone, s", "Whole provider, s", "Ratio")
    for label, is_full_size in ("records of Slurm's size", True), ("only the members that are read", False):
        json_paths = write_slurm_recording(directory, 10_000, 100_000, seed, is_full_size=is_full_size)
        megabytes = sum(path.stat().st_size for path in json_paths) // 10**6
        parse_seconds = float(subprocess.check_output([sys.executable, "-c", _JSON_LOADS_SCRIPT, *json_paths]))
        cost = measure_command(
            *_PROVIDER_COMMAND, f"--replay={directory}", expected_text="[ComputingShare]", min_count=80
        )
        print_row(label, megabytes, parse_seconds, cost.wall_seconds, cost.wall_seconds / parse_seconds)
        shutil.rmtree(directory)


def _measure_text_output(directory: Path, seed: int, job_count: int) -> None:
    write_slurm_text_recording(directory, job_count // 10, job_count, seed)
    options = [f"--replay={directory}", *(f"--vos={vo}" for vo in VOS)]
    cost = measure_command(*_PROVIDER_COMMAND, *options, expected_text="[ComputingShare]", min_count=200)
    print_header("The commands' text, with 10 VOs, 20 partitions and 2,400 associations", "Seconds", "CPU seconds")
    print_row(f"{job_count // 10:,} nodes and {job_count:,} jobs", cost.wall_seconds, cost.cpu_seconds)


def _install_ipf(directory: Path) -> list[str | Path]:
    """Install IPF in `directory`, and return the command that runs its bundled Slurm workflow."""
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    subprocess.run([directory / "bin/pip", "install", "--quiet", _IPF_REQUIREMENT], check=True, capture_output=True)
    workflow = json.loads(next(directory.rglob("slurm_compute.json")).read_text())
    # The workflow crashes without a platform and a site name.
    for step in workflow["steps"]:
        if step["name"].endswith("PlatformStep"):
            step["params"] = {"platform": "linux"}
    for module in "sysinfo", "ipfinfo":
        workflow["steps"].append({"name": f"ipf.{module}.SiteNameStep", "params": {"site_name": "example.org"}})
    workflow_path = directory / "workflow.json"
    workflow_path.write_text(json.dumps(workflow))
    # IPF logs every step.
    discard_stderr = ("sh", "-c", 'exec "$@" 2>/dev/null', "-")
    set_environment = ("env", f"IPF_VAR_PATH={directory}")
    return [*discard_stderr, *set_environment, directory / "bin/python", "-m", "ipf.run_workflow", workflow_path]


def _compare_with_ipf(ipf_directory: Path) -> None:
    ipf_command = _install_ipf(ipf_directory)
    with run_cluster() as cluster:
        for _ in range(30):
            cluster.submit("--account=atlas", "--mem=100", "--time=10")
        cluster.wait_for_running_jobs(24)
        set_environment = ["env", *(f"{name}={value}" for name, value in cluster.environment.items())]
        provider_seconds, ipf_seconds = measure_median_seconds(
            [[*set_environment, *_PROVIDER_COMMAND, "--jobs"], [*set_environment, *ipf_command]], run_count=9
        )
    # IPF exits with status 0 even if it publishes nothing.
    check_result("ComputingShare" in (ipf_directory / "compute.json").read_text(), "IPF published no ComputingShare")
    print_header("Live Slurm, 4 nodes and 30 jobs", "ms", "Times the provider's")
    print_row("GLUEMan's provider, with jobs", provider_seconds * 1000, 1)
    print_row(_IPF_REQUIREMENT, ipf_seconds * 1000, ipf_seconds / provider_seconds)


def run_suite(context: BenchmarkContext) -> None:
    _compare_with_json_loads(context.temp_directory / "recording", context.seed)
    _measure_text_output(context.temp_directory / "text", context.seed, job_count=100_000)
    missing_programs = [name for name in PROGRAMS if not find_program(name)]
    if missing_programs:
        print_note(f"Skipped the live Slurm cluster: this machine lacks {', '.join(missing_programs)}.")
    elif not context.include_slow:
        print_note("Skipped the live Slurm cluster, because IPF has to be installed first; `--unhurried` includes it.")
    else:
        _compare_with_ipf(context.temp_directory / "ipf")
