"""Benchmark each bundled provider as a program, at two sizes. A cluster has 250 jobs and 25 nodes for each site."""

import shutil
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.context import MAX_GROWTH, BenchmarkContext
from benchmarks.measuring import CommandCost, measure_command
from benchmarks.recordings import SCHEDULERS, write_recording
from benchmarks.recordings.cluster import VOS
from benchmarks.report import format_verdict, print_header, print_row
from benchmarks.slurm_text_recording import write_slurm_text_recording


class _Workload(NamedTuple):
    prepare_input: Callable[[Path, int], list[str]]
    """Writes the input for an item count to a directory, and returns the provider's options."""
    small_count: int
    """The item count of the first run. The second has ten times as many."""
    unit: str
    expected_text: str
    """The provider must print this at least once for each item."""


def _prepare_cluster(scheduler: str, seed: int, directory: Path, job_count: int) -> list[str]:
    node_count = job_count // 10
    if scheduler == "slurm":
        write_slurm_text_recording(directory, node_count, job_count, seed)
    else:
        write_recording(directory, scheduler, node_count, job_count, seed)
    return [f"--replay={directory}", *(f"--vos={vo}" for vo in VOS), "--jobs"]


def _prepare_modules(directory: Path, module_count: int) -> list[str]:
    for index in range(module_count):
        tool_index, version = divmod(index, 5)
        path = directory / f"tool{tool_index}" / f"{version}.0.lua"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'whatis("Description: tool {index}")\nprepend_path("PATH", "/a")\n')
    return [f"--paths={directory}"]


def _prepare_storage_paths(directory: Path, path_count: int) -> list[str]:
    for index in range(path_count):
        (directory / str(index)).mkdir(parents=True)
    return [f"--paths={path}" for path in directory.iterdir()]


def _prepare_endpoints(port: int, _directory: Path, url_count: int) -> list[str]:
    return ["--probe=tcp", *(f"--url=root://127.0.0.1:{port}/{index}" for index in range(url_count))]


def _build_workloads(context: BenchmarkContext, endpoint_port: int) -> dict[str, _Workload]:
    """Return the workloads by provider or batch system. The `endpoint` provider probes `endpoint_port`."""
    job_count = 25 * context.site_count
    path_count = max(1, context.site_count // 40)
    batch_workloads = {
        scheduler: _Workload(
            partial(_prepare_cluster, scheduler, context.seed), job_count, "jobs", "[ComputingActivity]"
        )
        for scheduler in ("slurm", *SCHEDULERS)
    }
    return batch_workloads | {
        "modules": _Workload(_prepare_modules, 2 * context.site_count, "modules", "[ApplicationEnvironment]"),
        "storage": _Workload(_prepare_storage_paths, path_count, "folders", "[StorageShare]"),
        "host": _Workload(_prepare_storage_paths, path_count, "folders", "[StorageShare]"),
        "endpoint": _Workload(
            partial(_prepare_endpoints, endpoint_port), min(path_count, 50), "URLs", "HealthState = ok"
        ),
    }


def _measure_provider(name: str, workload: _Workload, directory: Path, item_count: int) -> CommandCost:
    options = workload.prepare_input(directory, item_count)
    provider_name = SCHEDULERS[name].provider_name if name in SCHEDULERS else name
    command = (sys.executable, "-P", "-m", f"glueman.providers.{provider_name}", *options)
    cost = measure_command(*command, expected_text=workload.expected_text, min_count=item_count)
    shutil.rmtree(directory, ignore_errors=True)
    return cost


def run_suite(context: BenchmarkContext) -> None:
    print_header(
        "Provider",
        "Amount",
        "Seconds",
        "CPU seconds",
        "Peak MB",
        "Growth of CPU from a tenth",
        "Of memory",
        f"At most {MAX_GROWTH}",
    )
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        for name, workload in _build_workloads(context, listener.getsockname()[1]).items():
            directory = context.temp_directory / name
            large_count = 10 * workload.small_count
            small_cost = _measure_provider(name, workload, directory, workload.small_count)
            large_cost = _measure_provider(name, workload, directory, large_count)
            cpu_growth = large_cost.cpu_seconds / small_cost.cpu_seconds
            memory_growth = large_cost.peak_megabytes / small_cost.peak_megabytes
            verdict = format_verdict(max(cpu_growth, memory_growth) <= MAX_GROWTH)
            print_row(name, f"{large_count} {workload.unit}", *large_cost, cpu_growth, memory_growth, verdict)
