"""Generate what the commands of a large Slurm 24.11 cluster with accounting print, for the option `--replay`."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.recordings.cluster import VOS

_PARTITIONS = tuple(f"queue{index}" for index in range(20))
_ACCOUNTS = (*VOS, "chemistry", "biology")
_USERS_PER_ACCOUNT = 200
_SEPARATOR = "|0a1b2c3d"
_CONFIG = """
AccountingStorageEnforce = associations,limits,qos
AccountingStorageType   = accounting_storage/slurmdbd
ClusterName             = large
DefMemPerCPU            = 2000
SelectTypeParameters    = CR_CORE_MEMORY
SLURM_VERSION           = 24.11.5
"""


def _format_node(index: int, rng: random.Random) -> str:
    cpu_count = rng.choice((32, 64, 128))
    used_count = rng.randrange(cpu_count)
    memory = cpu_count * 4000 - rng.randrange(8)
    gres = "Gres=gpu:a100:4 GresUsed=gpu:a100:1(IDX:0)" if rng.random() < 0.25 else "Gres=(null)"
    return (
        f"NodeName=node{index:05} Arch=x86_64 CoresPerSocket={cpu_count // 2}  CPUAlloc={used_count} "
        f"CPUEfctv={cpu_count} CPUTot={cpu_count} CPULoad=12.00 AvailableFeatures=(null) ActiveFeatures=(null) "
        f"{gres} GresDrain=N/A NodeAddr=node{index:05} NodeHostName=node{index:05} Version=24.11.5 "
        "OS=Linux 5.14.0-427.el9.x86_64 #1 SMP PREEMPT_DYNAMIC Wed Jun 19 16:36:00 UTC 2024  "
        f"RealMemory={memory} AllocMem={used_count * 2000} FreeMem=20620 Sockets=2 Boards=1 "
        f"State={'MIXED+DRAIN' if rng.random() < 0.02 else 'MIXED'} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A "
        f"MCS_label=N/A Partitions={','.join(rng.sample(_PARTITIONS, 2))}  BootTime=1798910172 "
        "SlurmdStartTime=1798912689 LastBusyTime=1798912689 ResumeAfterTime=None "
        f"CfgTRES=cpu={cpu_count},mem={memory}M,billing={cpu_count} AllocTRES=cpu={used_count} CurrentWatts=0"
    )


def _format_job(job_id: int, node_count: int, rng: random.Random, now: int) -> str:
    is_running = rng.random() < 0.5
    account = rng.choice(_ACCOUNTS)
    cpu_count = rng.choice((1, 1, 8, 16))
    values = (
        job_id,
        *(("RUNNING", "None") if is_running else ("PENDING", "Priority")),
        rng.choice(_PARTITIONS),
        cpu_count,
        "1-50%5" if not is_running and rng.random() < 0.01 else "N/A",
        *(account, account, f"{account}{rng.randrange(_USERS_PER_ACCOUNT):03}", f"analysis-{job_id}"),
        now - 7200 - rng.randrange(7200),
        now - rng.randrange(7200) if is_running else "N/A",
        rng.choice(("1:00:00", "1-00:00:00", "2-00:00:00", "UNLIMITED")),
        "normal",
        f"node{rng.randrange(node_count):05}" if is_running else "",
        f"cpu={cpu_count},mem={cpu_count * 2000}M,node=1,billing={cpu_count}",
        "(null)",
    )
    return "".join(f"{value}{_SEPARATOR}" for value in values)


def _iter_associations() -> Iterator[str]:
    yield "root|||||normal" + "|" * 12
    yield "root|root||||normal" + "|" * 12
    for account in _ACCOUNTS:
        yield f"{account}|||root||normal|cpu=90000" + "|" * 11
        for index in range(_USERS_PER_ACCOUNT):
            yield f"{account}|{account}{index:03}||||normal" + "|" * 11 + "500|"


def write_slurm_text_recording(directory: Path, node_count: int, job_count: int, seed: int) -> None:
    """Create `directory`, and write a recording to it."""
    rng = random.Random(seed)
    now = int(time.time())
    settings = ("QoS=short", "MaxCPUsPerNode=32", "DenyAccounts=cms", "MaxNodes=1", "MaxMemPerCPU=4000")
    lines_by_topic = {
        "config": [_CONFIG],
        "partitions": [
            f"PartitionName={name} State=UP MaxTime=2-00:00:00 {rng.choice(settings)}" for name in _PARTITIONS
        ],
        "nodes": (_format_node(index, rng) for index in range(node_count)),
        "jobs": (_format_job(job_id, node_count, rng, now) for job_id in range(1, job_count + 1)),
        "qos": ["normal" + "|" * 18, "short" + "|" * 11 + "04:00:00|cpu=2000" + "|" * 6],
        "associations": _iter_associations(),
    }
    directory.mkdir()
    for topic, lines in lines_by_topic.items():
        (directory / f"{topic}.txt").write_text("".join(f"{line}\n" for line in lines))
