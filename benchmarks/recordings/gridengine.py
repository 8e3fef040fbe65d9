"""Generate what Son of Grid Engine 8.1.9 prints. Each host is in one queue."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from benchmarks.recordings.cluster import NODE_SLOTS, QUEUES, USERS_BY_ACCOUNT, VOS, Cluster, Job, Node, Recording

_XML_DECLARATION = "<?xml version='1.0'?>\n"
_LOAD_PERIODS = ("avg", "short", "medium", "long")
_COMPLEXES = """\
arch         a       STRING  ==  YES  NO   NONE   0
h_rt         h_rt    TIME    <=  YES  NO   0:0:0  0
h_vmem       h_vmem  MEMORY  <=  YES  YES  2G     0
mem_free     mf      MEMORY  <=  YES  NO   0      0
mem_total    mt      MEMORY  <=  YES  NO   0      0
np_load_avg  nla     DOUBLE  >=  NO   NO   0      0
num_proc     p       INT     ==  YES  NO   0      0
slots        s       INT     <=  YES  YES  1      1000
"""
_QUOTAS = "{\n   limit users {*} to slots=2000\n}\n{\n   limit hosts {*} to slots=$num_proc\n}\n"


def _format_elements(indent: int, contents: Mapping[str, object]) -> str:
    """Return a line for each of `contents`. A key is a tag with its attributes. The contents are not escaped."""
    return "".join(f"{' ' * indent}<{tag}>{content}</{tag.split()[0]}>\n" for tag, content in contents.items())


def _format_parent(indent: int, tag: str, children: str) -> str:
    return _format_elements(indent, {tag: f"\n{children}{' ' * indent}"})


def _format_job_element(job: Job, indent: int, fields: Mapping[str, object]) -> str:
    tag = f'job_list state="{"running" if job.is_running else "pending"}"'
    common_fields = {"JB_job_number": job.id, "JAT_prio": f"0.{job.id % 100000:05}"}
    return _format_parent(indent, tag, _format_elements(indent + 2, {**common_fields, **fields}))


def _format_job(job: Job) -> str:
    """Return the element of `qstat -f -r`."""
    fields: dict[str, object] = {"JB_name": job.name, "JB_owner": job.user}
    if job.is_running:
        fields |= {"state": "r", "JAT_start_time": datetime.fromtimestamp(job.start_time).isoformat()}
    else:
        fields |= {"state": "qw", "JB_submission_time": datetime.fromtimestamp(job.submit_time).isoformat()}
    fields |= {"slots": job.slots, "full_job_name": job.name}
    if job.slots > 1:
        fields['requested_pe name="smp"'] = job.slots
        if job.is_running:
            fields['granted_pe name="smp"'] = job.slots
    fields |= {
        'hard_request name="h_rt" resource_contribution="0.000000"': 3600 * job.wall_hours,
        'hard_request name="h_vmem" resource_contribution="0.000000"': f"{job.slot_gigabytes}G",
        "hard_req_queue": job.queue,
        "binding": "NONE",
    }
    return _format_job_element(job, 6 if job.is_running else 4, fields)


def _format_extended_job(job: Job) -> str:
    """Return the element of `qstat -ext`."""
    usage = {"cpu_usage": "11565.00000", "mem_usage": "9120.51234", "io_usage": "1.20311"}
    fields = {
        "JAT_ntix": "0.50000",
        "JB_name": job.name,
        "JB_owner": job.user,
        "JB_project": job.account,
        "JB_department": "defaultdepartment",
        "state": "r" if job.is_running else "qw",
        **(usage if job.is_running else {}),
        **dict.fromkeys(("tickets", "JB_override_tickets", "JB_jobshare", "otickets", "ftickets", "stickets"), 0),
        "JAT_share": "0.00000",
        "queue_name": f"{job.queue}@{job.node_name}" if job.is_running else "",
        "slots": job.slots,
    }
    return _format_job_element(job, 4, fields)


def _format_instance(node: Node) -> str:
    fields = {
        "name": f"{node.queue}@{node.name}",
        "qtype": "BIP",
        "slots_used": node.used_slots,
        "slots_resv": 0,
        "slots_total": NODE_SLOTS,
        "load_avg": f"{node.load:.5f}",
        "arch": "lx-amd64",
    }
    return _format_parent(4, "Queue-List", _format_elements(6, fields) + "".join(map(_format_job, node.jobs)))


def _format_qstat(queue_elements: Iterable[str], waiting_elements: Iterable[str]) -> str:
    queue_info = _format_parent(2, "queue_info", "".join(queue_elements))
    job_info = _format_parent(2, "job_info", "".join(waiting_elements))
    return _XML_DECLARATION + _format_parent(0, "job_info", queue_info + job_info)


def _build_load_values(node: Node) -> dict[str, object]:
    topology = 2 * ("S" + "C" * (NODE_SLOTS // 2))
    return {
        **{f"load_{period}": f"{node.load:.6f}" for period in _LOAD_PERIODS},
        "arch": "lx-amd64",
        "num_proc": f"{NODE_SLOTS:.6f}",
        **dict.fromkeys(("mem_free", "virtual_free"), f"{250 - node.load:.3f}G"),
        **dict.fromkeys(("mem_total", "virtual_total"), "250.012G"),
        **dict.fromkeys(("mem_used", "virtual_used"), f"{node.load:.3f}G"),
        **dict.fromkeys(("swap_free", "swap_total", "swap_used"), "0.000"),
        "cpu": f"{100 * node.load / NODE_SLOTS:.6f}",
        **dict.fromkeys(("m_topology", "m_topology_inuse"), topology),
        "m_socket": "2.000000",
        **dict.fromkeys(("m_core", "m_thread"), f"{NODE_SLOTS:.6f}"),
        **{f"np_load_{period}": f"{node.load / NODE_SLOTS:.6f}" for period in _LOAD_PERIODS},
    }


def _format_host_report(node: Node) -> str:
    summary = {
        "arch_string": "lx-amd64",
        "num_proc": NODE_SLOTS,
        "m_socket": 2,
        **dict.fromkeys(("m_core", "m_thread"), NODE_SLOTS),
        "load_avg": f"{node.load:.2f}",
        "mem_total": "250.0G",
        "mem_used": f"{node.load:.1f}G",
        **dict.fromkeys(("swap_total", "swap_used"), "0.0"),
    }
    used_gigabytes = sum(job.slot_gigabytes * job.slots for job in node.jobs)
    fields = {
        **{f"hostvalue name='{name}'": value for name, value in summary.items()},
        **{f"resourcevalue name='{name}' dominance='hl'": value for name, value in _build_load_values(node).items()},
        "resourcevalue name='slots' dominance='hc'": f"{NODE_SLOTS - node.used_slots:.6f}",
        "resourcevalue name='h_vmem' dominance='hc'": f"{240 - used_gigabytes:.3f}G",
    }
    return _format_parent(1, f"host name='{node.name}'", _format_elements(3, fields))


def _format_settings(**settings: object) -> str:
    return "".join(f"{key:21} {value}\n" for key, value in settings.items())


def _format_host_settings(node: Node) -> str:
    lists = ("user_lists", "xuser_lists", "projects", "xprojects", "usage_scaling", "report_variables")
    return _format_settings(
        hostname=node.name,
        load_scaling="NONE",
        complex_values=f"slots={NODE_SLOTS},h_vmem=240G",
        load_values=",".join(f"{name}={value}" for name, value in _build_load_values(node).items()),
        processors=NODE_SLOTS,
        **dict.fromkeys(lists, "NONE"),
    )


def _format_queue(index: int, name: str) -> str:
    """Every second queue admits only some VOs."""
    return _format_settings(
        qname=name,
        load_thresholds="np_load_avg=1.75",
        pe_list="smp mpi",
        user_lists=" ".join(VOS[:8]) if index % 2 else "NONE",
        h_rt="48:00:00,[@long=96:00:00]",
    )


def build_recording(cluster: Cluster) -> Recording:
    running_jobs = [job for job in cluster.jobs if job.is_running]
    waiting_jobs = [job for job in cluster.jobs if not job.is_running]
    allocation_rules = {"smp": "$pe_slots", "mpi": "$fill_up"}
    long_hosts = " ".join(node.name for node in cluster.nodes[::3])
    return {
        "version": "SGE 8.1.9\n",
        "jobs": _format_qstat(map(_format_instance, cluster.nodes), map(_format_job, waiting_jobs)),
        "projects": _format_qstat(map(_format_extended_job, running_jobs), map(_format_extended_job, waiting_jobs)),
        "nodes": _XML_DECLARATION + _format_parent(0, "qhost", "".join(map(_format_host_report, cluster.nodes))),
        "hosts": "".join(map(_format_host_settings, cluster.nodes)),
        "queues": "".join(_format_queue(index, name) for index, name in enumerate(QUEUES)),
        "complexes": _COMPLEXES,
        "config": _format_settings(job_load_adjustments="np_load_avg=0.50"),
        "quotas": _QUOTAS,
        "host-group-names": "@long\n",
        "host-groups": _format_settings(group_name="@long", hostlist=long_hosts),
        "parallel-environment-names": "\n".join(allocation_rules),
        "parallel-environments": "".join(
            _format_settings(pe_name=name, slots=999999, allocation_rule=rule)
            for name, rule in allocation_rules.items()
        ),
        "access-list-names": "\n".join(USERS_BY_ACCOUNT),
        "access-lists": "".join(
            _format_settings(name=account, entries=",".join(users)) for account, users in USERS_BY_ACCOUNT.items()
        ),
    }
