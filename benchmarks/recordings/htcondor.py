"""Generate what HTCondor 23.9 prints for the attributes that the provider requests."""

import json
from collections.abc import Iterable

from benchmarks.recordings.cluster import NODE_SLOTS, Cluster, Job, Node, Recording

type _Ad = dict[str, object]

_START = 'Healthy && (TARGET.AcctGroup =!= "chemistry" || TARGET.RequestMemory <= 2000 * RequestCpus)'
_JOB_REQUIREMENTS = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) && '
    "(TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && "
    "((TARGET.FileSystemDomain == MY.FileSystemDomain) || (TARGET.HasFileTransfer))"
)


def _format_ads(ads: Iterable[_Ad]) -> str:
    return "[\n" + "\n,\n".join(json.dumps(ad, indent=2, sort_keys=True) for ad in ads) + "\n]\n"


def _build_slot_ad(index: int, node: Node) -> _Ad:
    address = f"10.0.{index // 250}.{index % 250 + 1}"
    return {
        "Name": f"slot1@{node.name}",
        "Machine": node.name,
        "MyAddress": f"<{address}:9618?addrs={address}-9618&alias={node.name}&noUDP&sock=startd_{index}_a1b2>",
        "CondorVersion": "$CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 PackageID: 23.9.6-1 $",
        **dict.fromkeys(("DetectedCpus", "TotalCpus", "TotalSlotCpus"), NODE_SLOTS),
        **dict.fromkeys(("TotalMemory", "TotalSlotMemory"), 256000),
        **dict.fromkeys(("GPUs", "TotalGPUs", "TotalSlotGPUs"), 0),
        "Cpus": NODE_SLOTS - node.used_slots,
        "Memory": 256000 - sum(map(_get_request_megabytes, node.jobs)),
        "Disk": 9 * 10**8 + index,
        "TotalSlotDisk": 10**9 + index,
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "OpSysName": "AlmaLinux",
        "OpSysMajorVer": 9,
        "State": "Unclaimed",
        "PartitionableSlot": True,
        "Requirements": "/Expr(START && (WithinResourceLimits))/",
        "Start": f"/Expr({_START})/",
    }


def _get_request_megabytes(job: Job) -> int:
    return 1024 * job.slot_gigabytes * job.slots


def _build_dynamic_slot_ad(job: Job) -> _Ad:
    resources = {"Cpus": job.slots, "Memory": _get_request_megabytes(job), "GPUs": 0}
    return {"Machine": job.node_name, "DynamicSlot": True, "State": "Claimed", **resources}


def _build_global_id(job: Job) -> str:
    return f"ce.example.org#{job.id}.0#{job.submit_time}"


def _build_job_ad(job: Job) -> _Ad:
    return {
        "GlobalJobId": _build_global_id(job),
        "ClusterId": job.id,
        "ProcId": 0,
        "JobStatus": 2 if job.is_running else 1,
        "JobUniverse": 5,
        "Owner": job.user,
        "User": f"{job.user}@example.org",
        "AcctGroup": job.account,
        "AccountingGroup": f"{job.account}.{job.user}",
        "x509UserProxyVOName": job.account,
        "x509UserProxyFirstFQAN": f"/{job.account}/Role=pilot/Capability=NULL",
        "RequestCpus": job.slots,
        "MaxHosts": 1,
        "JobTimeLimit": 3600 * job.wall_hours,
        "QDate": job.submit_time,
        **({"CpusProvisioned": job.slots, "JobCurrentStartDate": job.start_time} if job.is_running else {}),
    }


def _build_request_ad(job: Job) -> _Ad:
    return {
        "globaljobid": _build_global_id(job),
        "requirements": f"/Expr({_JOB_REQUIREMENTS})/",
        "requestdisk": "/Expr(DiskUsage)/",
        "requestmemory": _get_request_megabytes(job),
        "diskusage": 45,
        "imagesize": 45,
        "filesystemdomain": "example.org",
        "numjobstarts": 0,
        "transferinputsizemb": 0,
    }


def build_recording(cluster: Cluster) -> Recording:
    slot_ads = [_build_slot_ad(index, node) for index, node in enumerate(cluster.nodes)]
    names = [ad["Name"] for ad in slot_ads]
    return {
        "nodes": _format_ads(slot_ads),
        "nodes-attributes1": _format_ads(
            {"name": name, "healthy": index % 100 > 0} for index, name in enumerate(names)
        ),
        "nodes-attributes2": _format_ads(
            {"name": name, "hasfiletransfer": True, "filesystemdomain": "example.org"} for name in names
        ),
        "dynamic-slots": _format_ads(_build_dynamic_slot_ad(job) for job in cluster.jobs if job.is_running),
        "jobs": _format_ads(map(_build_job_ad, cluster.jobs)),
        "jobs-attributes1": _format_ads(_build_request_ad(job) for job in cluster.jobs if not job.is_running),
    }
