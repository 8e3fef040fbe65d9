"""The ClassAds that HTCondor's commands print."""


def make_slot(machine, state="Unclaimed", cpu_count=1, **attributes):
    return {
        "Machine": machine,
        "State": state,
        "Cpus": cpu_count,
        "TotalMemory": 64000,
        "Arch": "X86_64",
        "OpSys": "LINUX",
        **attributes,
    }


def make_job(cluster_id, status, **attributes):
    return {"ClusterId": cluster_id, "ProcId": 0, "JobStatus": status, **attributes}


def format_expression(text):
    return f"/Expr({text})/"


def make_partitionable_slot(machine, start="true", cpu_count=8, memory=16000, **attributes):
    """Return an empty slot, unless `attributes` has the remaining Cpus or Memory."""
    policy = {"Requirements": format_expression("START && (WithinResourceLimits)"), "Start": format_expression(start)}
    sizes = {"TotalSlotCpus": cpu_count, "TotalSlotMemory": memory, "Memory": memory}
    identity = {"Name": f"slot1@{machine}", "PartitionableSlot": True}
    return make_slot(machine, cpu_count=cpu_count, **identity | policy | sizes | attributes)


def make_daemons(**schedd_attributes):
    return [{"MyType": "Scheduler", "Name": "ce", **schedd_attributes}, {"MyType": "Negotiator", "Name": "central"}]


def make_queued_job(cluster_id, status, **attributes):
    """Return a job of the schedd in `make_daemons`."""
    return make_job(cluster_id, status, GlobalJobId=f"ce#{cluster_id}.0#1700000000", **attributes)
