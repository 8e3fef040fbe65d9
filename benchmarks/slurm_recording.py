"""Generate a recording of a large Slurm cluster in the JSON of version 24.05, for the provider's `--replay` option."""

import json
import random
import time
from collections.abc import Iterable
from pathlib import Path

type _Record = dict[str, object]

_PARTITIONS = tuple(f"queue{index}" for index in range(20))
_ACCOUNTS = ("atlas", "cms", "lhcb", "alice", "chemistry", "biology")


def _encode_number(value: int | None) -> _Record:
    """Return Slurm's representation of an optional number."""
    return {"set": value is not None, "infinite": False, "number": value or 0}


def _build_padding(text_count: int, number_count: int) -> _Record:
    """Return members that the provider does not read. Slurm prints about 120 members for a job, and 50 for a node."""
    text_members: _Record = {f"some_text_{index}": "" for index in range(text_count)}
    return text_members | {f"some_number_{index}": _encode_number(0) for index in range(number_count)}


def _generate_node(index: int, rng: random.Random) -> _Record:
    cpu_count = rng.choice((32, 64, 128))
    gpu_count = rng.choice((0, 0, 0, 4))
    return {
        "name": f"node{index:05}",
        "state": ["IDLE", "DRAIN"] if rng.random() < 0.02 else ["MIXED"],
        "architecture": "x86_64",
        "operating_system": "Linux 5.14.0 #1 SMP",
        "cpus": cpu_count,
        "alloc_cpus": rng.randrange(cpu_count),
        "sockets": 2,
        "real_memory": cpu_count * 4000,
        "gres": f"gpu:a100:{gpu_count}" if gpu_count else "",
        "gres_used": f"gpu:a100:{rng.randrange(gpu_count)}(IDX:0)" if gpu_count else "",
        "partitions": rng.sample(_PARTITIONS, 2),
    }


def _generate_job(job_id: int, rng: random.Random, now: int) -> _Record:
    is_running = rng.random() < 0.5
    account = rng.choice(_ACCOUNTS)
    return {
        "job_id": job_id,
        "name": f"analysis-{job_id}",
        "job_state": ["RUNNING" if is_running else "PENDING"],
        "state_reason": "None" if is_running else "Priority",
        "partition": rng.choice(_PARTITIONS),
        "account": account,
        "group_name": account,
        "user_name": f"{account}{rng.randrange(200):03}",
        "array_task_string": "1-50%5" if not is_running and rng.random() < 0.01 else "",
        "cpus": _encode_number(rng.choice((1, 1, 8, 16))),
        "time_limit": _encode_number(rng.choice((60, 1440, 2880, None))),
        "submit_time": _encode_number(now - 7200 - rng.randrange(7200)),
        "start_time": _encode_number(now - rng.randrange(7200) if is_running else 0),
    }


def _write_records(directory: Path, topic: str, records: Iterable[_Record], padding: _Record) -> Path:
    """Write the JSON file of `topic` one record at a time, to limit memory use. Return its path."""
    path = directory / f"{topic}.json"
    with path.open("w") as file:
        file.write(f'{{"{topic}": [')
        for index, record in enumerate(records):
            if index > 0:
                file.write(",")
            file.write(json.dumps(record | padding))
        file.write('], "meta": {"slurm": {"release": "24.05.3"}}, "errors": []}')
    return path


def write_slurm_recording(
    directory: Path, node_count: int, job_count: int, seed: int, *, is_full_size: bool
) -> list[Path]:
    """Create `directory`, write a recording to it, and return the paths of the JSON files.

    Unless `is_full_size`, the records have only the members that the provider reads. That is the provider's worst case
    relative to `json.loads`.
    """
    rng = random.Random(seed)
    now = int(time.time())
    directory.mkdir()
    partition_lines = (f"PartitionName={name} State=UP MaxTime=2-00:00:00\n" for name in _PARTITIONS)
    (directory / "partitions.txt").write_text("".join(partition_lines))
    nodes = (_generate_node(index, rng) for index in range(node_count))
    jobs = (_generate_job(job_id, rng, now) for job_id in range(job_count))
    return [
        _write_records(directory, "nodes", nodes, _build_padding(32, 8) if is_full_size else {}),
        _write_records(directory, "jobs", jobs, _build_padding(70, 38) if is_full_size else {}),
    ]
