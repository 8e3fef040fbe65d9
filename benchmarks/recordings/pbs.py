"""Generate what OpenPBS 23 prints as JSON, and what Torque 6 prints as text."""

import json
import time
from collections.abc import Iterator, Mapping

from benchmarks.recordings.cluster import NODE_SLOTS, QUEUES, VOS, Cluster, Job, Node, Recording

type _Attributes = Mapping[str, object]

_SERVER = "pbs.example.org"
_OPENPBS_VERSION = "23.06.06"
_LINE_WIDTH = 78
_QUEUE = frozendict(queue_type="Execution", resources_max={"walltime": "48:00:00"}, enabled=True, started=True)


def _build_job_id(job: Job) -> str:
    return f"{job.id}.{_SERVER}"


def _build_common_attributes(job: Job) -> _Attributes:
    """Return the attributes of `job` that OpenPBS and Torque have in common."""
    directory = f"/var/spool/arc/session/{job.name}"
    submit_time = time.ctime(job.submit_time)
    usage = {"cput": "03:12:45", "mem": f"{job.id}kb", "vmem": f"{2 * job.id}kb", "walltime": "03:15:02"}
    return {
        "Job_Name": job.name,
        "Job_Owner": f"{job.user}@ce.example.org",
        **({"resources_used": usage} if job.is_running else {}),
        "job_state": "R" if job.is_running else "Q",
        "queue": job.queue,
        "server": _SERVER,
        "Checkpoint": "u",
        "ctime": submit_time,
        "Error_Path": f"ce.example.org:{directory}.comment",
        **({"exec_host": f"{job.node_name}/0", "session_id": job.id % 65536} if job.is_running else {}),
        **dict.fromkeys(("Hold_Types", "Join_Path", "Keep_Files", "Mail_Points"), "n"),
        "mtime": time.ctime(job.start_time),
        "Output_Path": f"ce.example.org:{directory}.comment",
        "Priority": 0,
        "qtime": submit_time,
        "Rerunable": "False",
        "substate": 42 if job.is_running else 10,
        "Variable_List": {
            "PBS_O_HOME": f"/home/{job.user}",
            "PBS_O_LANG": "en_US.UTF-8",
            "PBS_O_LOGNAME": job.user,
            "PBS_O_PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/pbs/bin",
            "PBS_O_MAIL": f"/var/mail/{job.user}",
            "PBS_O_SHELL": "/bin/bash",
            "PBS_O_WORKDIR": directory,
            "PBS_O_SYSTEM": "Linux",
            "PBS_O_QUEUE": job.queue,
            "PBS_O_HOST": "ce.example.org",
        },
        "euser": job.user,
        "egroup": job.account,
        "queue_rank": job.submit_time,
        "queue_type": "E",
        "etime": submit_time,
    }


def _build_resources(job: Job) -> _Attributes:
    return {"mem": f"{job.slot_gigabytes * job.slots}gb", "nodect": 1, "walltime": f"{job.wall_hours:02}:00:00"}


def _build_openpbs_job(job: Job) -> _Attributes:
    chunk = f"ncpus={job.slots}:mem={job.slot_gigabytes * job.slots}gb"
    attributes = {
        **_build_common_attributes(job),
        "Resource_List": {**_build_resources(job), "ncpus": job.slots, "place": "free", "select": f"1:{chunk}"},
        "schedselect": f"1:{chunk}",
        "comment": "Not Running: Insufficient amount of resource: ncpus ",
        "Submit_arguments": f"-r n -S /bin/bash -m n /tmp/{job.name}.sh",
        "project": "_pbs_project_default",
        "Submit_Host": "ce.example.org",
    }
    if job.is_running:
        start_time = time.ctime(job.start_time)
        attributes |= {
            "exec_vnode": f"({job.node_name}:{chunk})",
            "stime": start_time,
            "jobdir": f"/home/{job.user}",
            "comment": f"Job run at {start_time[:10]} at {start_time[11:16]} on ({job.node_name}:{chunk})",
            "run_count": 1,
        }
    return attributes


def _build_vnode(node: Node, now: int) -> _Attributes:
    names = {"arch": "linux", "host": node.name, "vnode": node.name}
    used_gigabytes = sum(job.slot_gigabytes * job.slots for job in node.jobs)
    return {
        "Mom": node.name,
        "Port": 15002,
        "pbs_version": _OPENPBS_VERSION,
        "ntype": "PBS",
        "state": "free",
        "pcpus": NODE_SLOTS,
        "jobs": list(map(_build_job_id, node.jobs)),
        "resources_available": {**names, "hpmem": "0b", "mem": "256000mb", "ncpus": NODE_SLOTS, "vmem": "272000mb"},
        "resources_assigned": {"mem": f"{used_gigabytes * 2**20}kb", "ncpus": node.used_slots},
        "resv_enable": "True",
        "sharing": "default_shared",
        "license": "l",
        "last_state_change_time": now - 86400,
        "last_used_time": now - 60,
    }


def _format_json(key: str, records: _Attributes, now: int) -> str:
    document = {"timestamp": now, "pbs_version": _OPENPBS_VERSION, "pbs_server": _SERVER, key: records}
    return json.dumps(document, indent=4, separators=(",", ":"))


def _iter_lines(attributes: _Attributes, prefix: str = "") -> Iterator[str]:
    for key, value in attributes.items():
        if not isinstance(value, dict):
            yield f"    {prefix}{key} = {value}"
        elif key == "Variable_List":
            yield f"    {key} = " + ",".join(f"{name}={text}" for name, text in value.items())
        else:
            yield from _iter_lines(value, f"{key}.")


def _format_qstat_record(heading: str, attributes: _Attributes) -> str:
    """Return a record in which each long line continues after a tab."""
    lines = (
        "\n\t".join([line[start : start + _LINE_WIDTH] for start in range(0, len(line), _LINE_WIDTH)])
        for line in _iter_lines(attributes)
    )
    return "\n".join([heading, *lines, "\n"])


def _format_configuration(version: str, limits: _Attributes) -> Recording:
    """Return the topics of the server and the queues. Every second queue admits only some VOs, and has `limits`."""
    restricted_queue = {**_QUEUE, **limits, "acl_group_enable": True, "acl_groups": ",".join(VOS[:8])}
    server = {"scheduling": True, "query_other_jobs": True, "pbs_version": version}
    return {
        "server": _format_qstat_record(f"Server: {_SERVER}", server),
        "queues": "".join(
            _format_qstat_record(f"Queue: {queue}", restricted_queue if index % 2 else _QUEUE)
            for index, queue in enumerate(QUEUES)
        ),
    }


def build_openpbs_recording(cluster: Cluster) -> Recording:
    limits = {"max_run": "[u:PBS_GENERIC=500]", "max_run_res": {"ncpus": "[g:PBS_GENERIC=20000]"}}
    vnodes = {node.name: _build_vnode(node, cluster.now) for node in cluster.nodes}
    jobs = {_build_job_id(job): _build_openpbs_job(job) for job in cluster.jobs}
    return _format_configuration(_OPENPBS_VERSION, limits) | {
        "nodes": _format_json("nodes", vnodes, cluster.now),
        "jobs": _format_json("Jobs", jobs, cluster.now),
    }


def _format_torque_job(job: Job) -> str:
    attributes = {
        **_build_common_attributes(job),
        "Resource_List": {**_build_resources(job), "nodes": f"1:ppn={job.slots}"},
        "submit_args": f"-r n -S /bin/bash -m n /tmp/{job.name}.sh",
        "fault_tolerant": False,
        "job_radix": 0,
        "submit_host": "ce.example.org",
        "init_work_dir": f"/var/spool/arc/session/{job.name}",
        "request_version": 1,
    }
    if job.is_running:
        attributes |= {"start_time": time.ctime(job.start_time), "Walltime": {"Remaining": 3600}, "start_count": 1}
    return _format_qstat_record(f"Job Id: {_build_job_id(job)}", attributes)


def _format_torque_node(node: Node, now: int) -> str:
    job_items = []
    first_cpu = 0
    for job in node.jobs:
        cpus = f"{first_cpu}-{first_cpu + job.slots - 1}" if job.slots > 1 else first_cpu
        job_items.append(f"{cpus}/{_build_job_id(job)}")
        first_cpu += job.slots
    status = (
        f"opsys=linux,uname=Linux {node.name} 5.14.0-427.el9.x86_64 #1 SMP PREEMPT_DYNAMIC x86_64,nsessions=5,nusers=5,"
        f"idletime=86400,totmem=272000000kb,availmem=200000000kb,physmem=256000000kb,ncpus={NODE_SLOTS},"
        f"loadave={node.load:.2f},gres=,netload=912345678901,state=free,varattr= ,cpuclock=Fixed,version=6.1.3,"
        f"rectime={now},jobs={' '.join(map(_build_job_id, node.jobs))}"
    )
    attributes = {
        "state": "free",
        "power_state": "Running",
        "np": NODE_SLOTS,
        "properties": "lcgpro",
        "ntype": "cluster",
        **({"jobs": ",".join(job_items)} if job_items else {}),
        "status": status,
        "mom_service_port": 15002,
        "mom_manager_port": 15003,
    }
    return "\n ".join([node.name, *_iter_lines(attributes)]) + "\n\n"


def build_torque_recording(cluster: Cluster) -> Recording:
    return _format_configuration("6.1.3", {"max_user_run": 500}) | {
        "nodes": "".join(_format_torque_node(node, cluster.now) for node in cluster.nodes),
        "jobs": "".join(map(_format_torque_job, cluster.jobs)),
        "job-ids": "".join(f"{_build_job_id(job)}\n" for job in cluster.jobs),
    }
