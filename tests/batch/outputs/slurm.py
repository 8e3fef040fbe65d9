"""The output of Slurm's commands."""


def make_node(name, partitions=("long",), **overrides):
    return {
        "name": name,
        "state": "idle",
        "cpus": 8,
        "real_memory": 16000,
        "sockets": 2,
        "alloc_cpus": 0,
        "architecture": "x86_64",
        "operating_system": "Linux 6.1",
        "partitions": partitions,
        **overrides,
    }


def make_job(job_id, state="PENDING", **overrides):
    return {"job_id": job_id, "job_state": state, "partition": "long", "cpus": 1, "time_limit": 60, **overrides}


def make_outputs(jobs=(), nodes=None, partitions="PartitionName=long State=UP MaxTime=2-00:00:00", version="22.05.8"):
    """Return the outputs by topic. The default cluster has one node in one partition."""
    if nodes is None:
        nodes = [make_node("n1")]
    envelope = {"meta": {"Slurm": {"release": version}}, "errors": []}
    return {"partitions": partitions, "jobs": envelope | {"jobs": list(jobs)}, "nodes": envelope | {"nodes": nodes}}


def format_text_job(job_id, name="job", separator="|0a1b2c3d"):
    """Return a waiting job of the account atlas, as `squeue --Format` prints it for the provider."""
    owner = ("atlas", "users", "ann")
    values = (job_id, "PENDING", "Priority", "long", 1, "N/A", *owner, name, 1, "N/A", "1:00:00", "", "", "", "(null)")
    return "".join(f"{value}{separator}" for value in values) + "\n"
