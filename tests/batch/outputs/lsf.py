"""The output of LSF's commands."""


def make_queue(
    name,
    status="Open:Active",
    slots="-",
    details="USERS: all\nHOSTS:  all",
    *,
    user_slots=6,
    processor_slots="-",
    host_slots="-",
    pending=2,
    running=7,
):
    limits = f"{slots:>4} {user_slots:>4} {processor_slots:>4} {host_slots:>4}"
    return (
        f"QUEUE: {name}\n  -- A queue.\n\nPARAMETERS/STATISTICS\n"
        "PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV\n"
        f" 30    0  {status}   {limits} {pending + running:5} {pending:5} {running:5}     0     0    0\n\n{details}\n\n"
    )


def make_idle_queue(name, details="", **parameters):
    """Return a queue that has only the limits and the jobs in `parameters`."""
    return make_queue(name, details=details, **{"user_slots": "-", "pending": 0, "running": 0, **parameters})


def make_host(name, status="ok", slots=8, used=0, **properties):
    defaults = {"user_slots": "-", "model": "Xeon", "cpuf": 10.0, "ncpus": 8, "maxmem": "32G", "resources": ""}
    return {"name": name, "status": status, "slots": slots, "used": used, **defaults, **properties}


def make_outputs(queues, hosts=None, jobs=(), **other_outputs):
    """Return a recording. By default, it has the idle hosts a and b, with 8 slots each."""
    hosts = hosts or [make_host("a"), make_host("b")]
    hardware_row = "{name} X86_64 {model} {cpuf} {ncpus} {maxmem} 4G Yes ({resources})\n"
    status_row = "{name} {status} {user_slots} {slots} {used} {used} 0 0 0\n"
    return {
        "version": HOST_OUTPUTS["version"],
        "hardware": "HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES\n"
        + "".join(map(hardware_row.format_map, hosts)),
        "nodes": "HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV\n" + "".join(map(status_row.format_map, hosts)),
        "queues": "".join(queues),
        "jobs": {"COMMAND": "bjobs", "JOBS": len(jobs), "RECORDS": list(jobs)},
        **{topic.replace("_", "-"): output for topic, output in other_outputs.items()},
    }


def make_limit(**settings):
    """Return one section of `blimits -c`."""
    return (
        "Begin Limit\nNAME = limit\n"
        + "".join(f"{key} = {value}\n" for key, value in settings.items())
        + "End Limit\n\n"
    )


def make_user_table(*rows):
    """Return the output of `busers -w`. Each of `rows` has the columns that are not "-"."""
    columns = ["USER/GROUP", "JL/P", "MAX", "NJOBS", "PEND", "RUN", "SSUSP", "USUSP", "RSV", "MPEND", "PJOBS", "MPJOBS"]
    lines = [columns, *([name, *(row.get(column, "-") for column in columns[1:])] for name, row in rows)]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def make_running_job(job_id, user, hosts, queue="q", **fields):
    slots = sum(int(item.rpartition("*")[0] or 1) for item in hosts.split(":"))
    return make_job(job_id, "RUN", QUEUE=queue, USER=user, EXEC_HOST=hosts, SLOTS=str(slots), **fields)


def make_job(job_id, state, **fields):
    return {"JOBID": str(job_id), "JOBINDEX": "0", "STAT": state, "QUEUE": "normal", "SLOTS": "", **fields}


HOST_OUTPUTS = {
    "version": "IBM Spectrum LSF Standard 10.1.0.14, Jan 12 2023\n",
    "hardware": """
        HOST_NAME   type     model    cpuf  ncpus  maxmem  maxswp  server RESOURCES
        a           X86_64   Opteron  60.0  16     62.5G   4G      Yes    (mg)
        b           X86_64   Opteron  60.0  16     62.5G   4G      Yes    ()
        c           X86_64   Opteron  60.0  16     62.5G   4G      Yes    ()
    """,
    "nodes": """
        HOST_NAME   STATUS       JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV
        a           ok              -     16      7      7      0      0      0
        b           ok              -      -      0      0      0      0      0
        c           closed_Adm      -     16      0      0      0      0      0
        d           ok
    """,
}
