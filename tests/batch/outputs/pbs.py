"""The output of the commands of Torque and OpenPBS, by topic."""

import time

TORQUE_OUTPUTS = {
    "server": "Server: s\n    query_other_jobs = True\n    resources_max.cput = 96:00:00\n    pbs_version = 6.1.3\n",
    "nodes": """
        n1
             state = free
             np = 8
             properties = fast,big
             jobs = 0-2,5/1.s,6/2[1].s
             status = ncpus=16,physmem=16000000kb,totmem=20000000kb,uname=Linux n1 3.10 #1 SMP x86_64,opsys=linux
             gpus = 2

        n2
             state = down,offline
             np = 8
    """,
    "queues": """
        Queue: long
            queue_type = Execution
            resources_max.walltime = 48:00:00
            resources_max.mem = 2gb
            resources_default.neednodes = big
            enabled = True
            started = True

        Queue: entry
            queue_type = Route
            route_destinations = entry,long,far@elsewhere
            enabled = False
            started = True
    """,
    "jobs": """
        Job Id: 1.s
            Job_Name = a very long na
        \tme
            job_state = R
            queue = long
            egroup = atlas
            Resource_List.nodes = 2:ppn=4+n7:ppn=2
            start_time = Thu Jun 19 10:36:47 2025
            Variable_List = A=1
            job_state = C

        Job Id: 2[1].s
            job_state = H
            queue = long
            Resource_List.procs = 3

        Job Id: 2[].s
            job_state = Q
            queue = long

        Job Id: 3.s
            job_state = Z
            queue = long
    """,
}

OPEN_QUEUE = frozendict(queue_type="Execution", enabled=True, started=True)
ROUTING_QUEUE = OPEN_QUEUE | {"queue_type": "Route"}
_LINE_WIDTH = 78


def _iter_attributes(attributes, prefix=""):
    """Yield the dotted names and the values in `attributes`. A list has the values of a key that repeats."""
    for key, value in attributes.items():
        if isinstance(value, dict):
            yield from _iter_attributes(value, f"{prefix}{key}.")
        else:
            for item in value if isinstance(value, list) else [value]:
                yield prefix + key, item


def format_text(heading, records, indent=4, line_width=_LINE_WIDTH):
    """Return `records`, by name, as qstat prints them: a long line continues after a tab."""
    lines = []
    for name, attributes in records.items():
        lines.append(f"{heading}{name}")
        for key, value in _iter_attributes(attributes):
            line = f"{' ' * indent}{key} = {value}"
            lines.append("\n\t".join(line[start : start + line_width] for start in range(0, len(line), line_width)))
        lines.append("")
    return "\n".join(lines) + "\n"


def make_vnode(ncpus=8, mem="16gb", used=None, available=None, **attributes):
    return {
        "state": "free",
        "pcpus": ncpus,
        "resources_available": {"arch": "linux", "ncpus": ncpus, "mem": mem, **(available or {})},
        "resources_assigned": used or {},
        "sharing": "default_shared",
        **attributes,
    }


def make_torque_node(slots=8, **attributes):
    status = f"ncpus={slots},physmem=16777216kb,uname=Linux n 3.10 #1 SMP x86_64"
    return {"state": "free", "power_state": "Running", "np": slots, "status": status, **attributes}


def make_job(queue, state="R", user="someone", resources=None, **attributes):
    return {
        "Job_Name": "STDIN",
        "Job_Owner": f"{user}@ce.example.org",
        "job_state": state,
        "queue": queue,
        "Resource_List": {"ncpus": 1, "nodect": 1, **(resources or {})},
        **attributes,
    }


def make_reservation(start_time, end_time, resv_nodes, state="RESV_CONFIRMED"):
    return {
        "Reserve_Name": "NULL",
        "reserve_state": state,
        "reserve_start": time.asctime(time.gmtime(start_time)),
        "reserve_end": time.asctime(time.gmtime(end_time)),
        "resv_nodes": resv_nodes,
    }


def make_outputs(queues, nodes=None, jobs=(), server=None, version="23.06.06"):
    """Return the output of OpenPBS by topic, or that of Torque if `version` is one of Torque.

    `queues` have the attributes by which they differ from an open execution queue. `jobs` is a list, or a dict by ID.
    """
    is_torque = version.startswith("6.")
    nodes = nodes or {"n1": make_torque_node() if is_torque else make_vnode()}
    if not isinstance(jobs, dict):
        jobs = {f"{number}.s": job for number, job in enumerate(jobs, 1)}
    server = {"scheduling": True, "query_other_jobs": True, "pbs_version": version, **(server or {})}
    return {
        "server": format_text("Server: ", {"s.example.org": server}),
        "queues": format_text("Queue: ", {name: OPEN_QUEUE | attributes for name, attributes in queues.items()}),
        "nodes": format_text("", nodes, indent=5, line_width=9999) if is_torque else {"nodes": nodes},
        "jobs": format_text("Job Id: ", jobs) if is_torque else {"Jobs": jobs},
    }
