"""Aggregate the worker nodes of a batch system for CRR: CPU count, benchmark capacity, operating systems and GPUs."""

import re

from glueman.formats.facts import get_common_value, known
from glueman.formats.wlcg.loss_tracker import LossTracker
from glueman.formats.wlcg.mapping import MAPPING
from glueman.model.entity import EXTENSIONS_KEY, Entity

_BENCHMARK_TYPES: list[str] = MAPPING["crr"]["benchmarks"]
_GPU_KEY_PATTERN: str = MAPPING["crr"]["gpu_key_pattern"]


class WorkerNodes:
    """The execution environments of `manager`. Methods return None for an unknown value, and mark their inputs used."""

    def __init__(self, tracker: LossTracker, manager: Entity) -> None:
        self._tracker = tracker
        self._manager = manager
        self.environments = tracker.get_related(manager, "ExecutionEnvironment")

    def count_cpus(self) -> int | None:
        # The manager's total takes precedence over the sum, because ARC describes the same nodes once per queue.
        total: int | None = self._tracker.use_value(self._manager, "TotalLogicalCPUs")
        if total is not None:
            return total
        cpu_counts = self._count_cpus_per_environment()
        if cpu_counts:
            return sum(cpu_counts)
        slot_count: int | None = self._tracker.use_value(self._manager, "TotalSlots")
        return slot_count

    def _count_cpus_per_environment(self) -> list[int]:
        """Return the logical CPU count of each environment, or an empty list if any of the counts is unknown."""
        cpu_counts = []
        for environment in self.environments:
            node_count = self._tracker.use_value(environment, "TotalInstances")
            cpus_per_node = self._tracker.use_value(environment, "LogicalCPUs")
            if node_count is not None and cpus_per_node is not None:
                cpu_counts.append(node_count * cpus_per_node)
        return cpu_counts if len(cpu_counts) == len(self.environments) else []

    def compute_capacity(self) -> float | None:
        """Return the CPU count multiplied by the mean benchmark score of one logical CPU."""
        # The manager's score is the default for environments that have none.
        manager_score = self._find_score(self._manager)
        scores = []
        for environment in self.environments:
            score = self._find_score(environment)
            scores.append(manager_score if score is None else score)
        mean_score = get_common_value(scores) if scores else manager_score
        weights = self._count_cpus_per_environment()
        total_weight = sum(weights)
        if mean_score is None and None not in scores and total_weight:
            mean_score = sum((score or 0) * weight for score, weight in zip(scores, weights)) / total_weight
        cpu_count = self.count_cpus()
        if mean_score is None or cpu_count is None:
            return None
        return round(mean_score * cpu_count, 2)

    def _find_score(self, entity: Entity) -> float | None:
        """Return the value of the Benchmark of `entity` whose Type comes first in `_BENCHMARK_TYPES`."""
        benchmarks_by_type = {
            benchmark["Type"].lower(): benchmark
            for benchmark in self._tracker.get_related(entity, "Benchmark")
            if known(benchmark, "Value") is not None
        }
        for benchmark_type in _BENCHMARK_TYPES:
            benchmark = benchmarks_by_type.get(benchmark_type)
            if benchmark:
                self._tracker.use_value(benchmark, "Type")
                return float(self._tracker.use_value(benchmark, "Value"))
        return None

    def format_operating_systems(self) -> str | None:
        """Return the distinct names and versions, such as "almalinux 10, almalinux 9.5"."""
        descriptions = set()
        for environment in self.environments:
            name = self._tracker.use_value(environment, "OSName") or self._tracker.use_value(environment, "OSFamily")
            version = self._tracker.use_value(environment, "OSVersion")
            if name:
                descriptions.add(f"{name} {version}" if version else name)
        return ", ".join(sorted(descriptions)) or None

    def get_max_memory_mb(self) -> int | None:
        sizes = [self._tracker.use_value(environment, "MainMemorySize") for environment in self.environments]
        return max((size for size in sizes if size), default=None)

    def has_gpus(self) -> bool:
        """Return whether an environment has an extension with a non-zero GPU count."""
        has_gpus = False
        for environment in self.environments:
            zero_counts = []
            for extension in environment.extensions:
                if not re.fullmatch(_GPU_KEY_PATTERN, extension.key.lower()):
                    continue
                if extension.value == "0":
                    zero_counts.append(extension)
                else:
                    has_gpus = True
            # CRR has no GPU count, so every count other than 0 remains a loss.
            self._tracker.mark_used(environment, EXTENSIONS_KEY, zero_counts)
        return has_gpus
