"""Generate what LSF 10.1 prints, with the fields of bjobs that the provider requests."""

import json
from itertools import batched

from benchmarks.recordings.cluster import NODE_SLOTS, QUEUES, Cluster, Job, Recording

_NODES_PER_RACK = 40
_HARDWARE_HEADER = "HOST_NAME                       type       model  cpuf ncpus maxmem maxswp server RESOURCES\n"
_HARDWARE = f"       X86_64    Intel_EM  60.0    {NODE_SLOTS}   250G    16G    Yes (intel wan)\n"
_STATUS_HEADER = "HOST_NAME          STATUS       JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV\n"
_QUEUE_PARAMETERS = """\
PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV
 30    0  Open:Active       -    -    -    -     9     2     7     0     0    0
"""


def _build_job_record(job: Job, now: int) -> dict[str, str]:
    start_time = job.start_time if job.is_running else now
    return {
        "JOB_NAME": job.name,
        "PROJ_NAME": job.account,
        "JOBID": str(job.id),
        "JOBINDEX": "0",
        "STAT": "RUN" if job.is_running else "PEND",
        "QUEUE": job.queue,
        "USER": job.user,
        "USER_GROUP": "",
        "SLOTS": str(job.slots) if job.is_running else "",
        "NREQ_SLOT": str(job.slots),
        "EXEC_HOST": f"{job.slots}*{job.node_name}" if job.is_running and job.slots > 1 else job.node_name,
        "RUNTIMELIMIT": f"{60 * job.wall_hours}.0",
        "RUN_TIME": f"{now - start_time} second(s)",
        "PEND_TIME": str(start_time - job.submit_time),
        "PENDSTATE": "NOT_PEND" if job.is_running else "EPEND",
        "PEND_REASON": "" if job.is_running else "Job slot limit reached: 500 hosts;",
    }


def build_recording(cluster: Cluster) -> Recording:
    rack_nodes = batched((node.name for node in cluster.nodes), _NODES_PER_RACK, strict=False)
    racks = {f"rack{index}": " ".join(members) for index, members in enumerate(rack_nodes)}
    queue_hosts = " ".join(f"{rack}/" for rack in racks)
    status_rows = (
        f"{node.name} ok              - {NODE_SLOTS:6} {node.used_slots:6} {node.used_slots:6}      0      0      0\n"
        for node in cluster.nodes
    )
    job_records = [_build_job_record(job, cluster.now) for job in cluster.jobs]
    return {
        "version": "IBM Spectrum LSF Standard 10.1.0.14, Jan 12 2023\n",
        "hardware": _HARDWARE_HEADER + "".join(node.name + _HARDWARE for node in cluster.nodes),
        "nodes": _STATUS_HEADER + "".join(status_rows),
        "groups": "GROUP_NAME HOSTS\n" + "".join(f"{rack} {members}\n" for rack, members in racks.items()),
        "queues": "".join(
            f"QUEUE: {queue}\n{_QUEUE_PARAMETERS}\nUSERS: all\nHOSTS: {queue_hosts}\n\n" for queue in QUEUES
        ),
        "jobs": json.dumps(
            {"COMMAND": "bjobs", "JOBS": len(job_records), "RECORDS": job_records}, indent=2, separators=(",", ":")
        ),
    }
