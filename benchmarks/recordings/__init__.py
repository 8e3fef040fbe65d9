"""Generate recordings of a large cluster, for a provider's `--replay` option.

The records have the fields and the layout that the real commands print, because their size decides the time to parse.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.recordings import gridengine, htcondor, lsf, pbs
from benchmarks.recordings.cluster import Cluster, Recording, generate_cluster


class Scheduler(NamedTuple):
    provider_name: str
    build_recording: Callable[[Cluster], Recording]


SCHEDULERS = frozendict(
    htcondor=Scheduler("htcondor", htcondor.build_recording),
    pbs=Scheduler("pbs", pbs.build_openpbs_recording),
    torque=Scheduler("pbs", pbs.build_torque_recording),
    gridengine=Scheduler("gridengine", gridengine.build_recording),
    lsf=Scheduler("lsf", lsf.build_recording),
)


def write_recording(directory: Path, scheduler: str, node_count: int, job_count: int, seed: int) -> None:
    """Create `directory`, and write a file for each topic of `scheduler`, which is a key of `SCHEDULERS`."""
    cluster = generate_cluster(node_count, job_count, seed)
    directory.mkdir()
    for topic, output in SCHEDULERS[scheduler].build_recording(cluster).items():
        (directory / f"{topic}.txt").write_text(output)
