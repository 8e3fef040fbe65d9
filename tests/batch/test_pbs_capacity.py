"""What could start now in PBS. The expected values follow from `is_ok_to_run` and `is_vnode_eligible` in its source."""

import time
from datetime import UTC, datetime

from tests.batch.outputs.pbs import (
    ROUTING_QUEUE,
    format_text,
    make_job,
    make_outputs,
    make_reservation,
    make_torque_node,
    make_vnode,
)
from tests.batch.support import assert_attributes, assert_extensions, convert_mib_to_mb

HOUR = 3600


def get_free_slots(output, suffix=""):
    """Return the FreeSlots of each queue, in its share whose name ends with `suffix`."""
    shares = output.shares.items()
    return {
        share["MappingQueue"]: share["FreeSlots"] for name, share in shares if name == share["MappingQueue"] + suffix
    }


def format_timestamp(timestamp):
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_pbs_starts_no_job_without_scheduler(fake_cluster):
    queues = {
        "default": {},
        "entry": ROUTING_QUEUE | {"route_destinations": "default"},
        **{name: {"partition": name} for name in ("on", "off", "down", "orphan")},
        "paused": {"partition": "on", "max_run": "[o:PBS_ALL=0]"},
    }
    nodes = {"n1": make_vnode()} | {name: make_vnode(partition=name) for name in ("on", "off", "down", "orphan")}
    schedulers = {
        "on": {"partition": "on", "scheduling": True, "state": "idle"},
        "off": {"partition": "off", "scheduling": False, "state": "idle"},
        "down": {"partition": "down", "scheduling": True, "state": "down"},
    }
    outputs = make_outputs(queues, nodes, server={"scheduling": False})
    output = fake_cluster.run_provider("pbs", **outputs, schedulers=format_text("Sched ", schedulers))
    rows = output.select_rows("ComputingShare", "Name ServingState FreeSlots EstimatedWorstWaitingTime")
    stopped_rows = [(name, "queueing", 0, None) for name in queues if name != "on"]
    assert sorted(rows) == sorted([("on", "production", 8, 0), *stopped_rows])


def test_pbs_subtracts_usage_from_run_limits(fake_cluster):
    queues = {
        "pool": {"resources_available": {"ncpus": 9}, "resources_assigned": {"ncpus": 4}},
        "all": {"max_run": "[o:PBS_ALL=3]"},
        "slots": {"max_run_res": {"ncpus": "[o:PBS_ALL=7]"}},
        "group": {"max_run": ["[g:PBS_GENERIC=2]", "[g:atlas=5]"]},
        "project": {"max_run_res": {"ncpus": "[p:PBS_GENERIC=6]"}},
        "user": {"max_run_res": {"ncpus": "[u:PBS_GENERIC=5]"}},
        "memory": {"max_run_res": {"mem": "[g:atlas=7gb]"}, "default_chunk": {"mem": "2gb"}},
        "oldgroup": {"max_group_run": 3},
        "oldslots": {"max_group_res": {"ncpus": 5}},
        "olduser": {"max_user_run": 3},
        "soft": {"max_run_soft": "[o:PBS_ALL=1]", "max_user_run_soft": 1},
    }
    resources = {"ncpus": 4, "mem": "1gb"}
    jobs = [make_job(queue, state, "atlas001", resources, egroup="atlas") for queue in queues for state in "RQS"]
    outputs = make_outputs(queues, {"n1": make_vnode(100, "100gb")}, jobs)
    output = fake_cluster.run_provider("pbs", "--vos=atlas", "--vos=atlas=atlas001", "--vos=cms", **outputs)
    common = {"pool": 5, "all": 2, "slots": 3, "project": 2, "soft": 100}
    atlas = {"group": 4, "user": 1, "memory": 3, "oldgroup": 2, "oldslots": 1, "olduser": 2}
    cms = {"group": 2, "user": 100, "memory": 50, "oldgroup": 3, "oldslots": 5, "olduser": 100}
    assert get_free_slots(output, "_atlas") == common | atlas
    assert get_free_slots(output, "_cms") == common | cms


def test_pbs_bounds_destinations_together_by_limits_of_server(fake_cluster):
    queues = {
        "entry": ROUTING_QUEUE | {"route_destinations": "a,b", "max_running": 1},
        "a": {"max_running": 3},
        "b": {},
    }
    server = {"resources_available": {"ncpus": 7}, "resources_assigned": {"ncpus": 2}}
    output = fake_cluster.run_provider("pbs", **make_outputs(queues, server=server))
    assert get_free_slots(output) == {"entry": 5, "a": 3, "b": 5}


def test_pbs_selects_vnodes_by_queue_and_default_chunk(fake_cluster):
    queues = {
        "any": {},
        "own": {"hasnodes": True},
        "string": {"default_chunk": {"kind": "fat"}},
        "true": {"default_chunk": {"fast": True}},
        "false": {"default_chunk": {"fast": False}},
        "gpu": {"default_chunk": {"ngpus": 1}},
        "otheros": {"default_chunk": {"os": "el8"}},
    }
    nodes = {
        "n1": make_vnode(1, available={"os": "el9", "kind": "fat,new"}),
        "n2": make_vnode(2, available={"os": "el9", "fast": "True"}),
        "n3": make_vnode(4, available={"os": "el9"}, queue="own"),
        "n4": make_vnode(8, available={"os": "el9", "ngpus": 4}, used={"ngpus": 1}),
        "n5": make_vnode(16, available={"os": "el8"}),
    }
    output = fake_cluster.run_provider("pbs", **make_outputs(queues, nodes, server={"default_chunk": {"os": "el9"}}))
    assert get_free_slots(output) == {"any": 11, "own": 4, "string": 1, "true": 2, "false": 9, "gpu": 3, "otheros": 16}
    assert_extensions(output.shares["gpu"], TotalGPUs="4", FreeGPUs="3")


def test_pbs_counts_free_slots_by_state_sharing_memory_and_limits_of_vnode(fake_cluster):
    busy = {"used": {"ncpus": 1, "mem": "11gb"}, "jobs": ["1.s"]}
    states = "provisioning", "wait-provisioning", "sleep", "job-exclusive", "busy", "offline", "Stale", "maintenance"
    nodes = {
        **{state: make_vnode(state=state) for state in states},
        "shared": make_vnode(**busy),
        "excl": make_vnode(sharing="force_excl"),
        "exclbusy": make_vnode(sharing="default_excl", **busy),
        "memory": make_vnode(**busy),
        "limit": make_vnode(max_running=3, **busy),
        "userlimit": make_vnode(max_user_run=4, **busy),
        "grouplimit": make_vnode(max_group_run=2, **busy),
    }
    queues = {name: {} for name in nodes} | {"memory": {"default_chunk": {"mem": "2gb"}}}
    nodes = {name: node | {"queue": name} for name, node in nodes.items()}
    outputs = make_outputs(queues, nodes, [make_job("shared", user="atlas001", egroup="atlas")])
    output = fake_cluster.run_provider("pbs", "--vos=atlas", "--vos=atlas=atlas001", **outputs)
    expected = {"shared": 7, "excl": 1, "exclbusy": 0, "memory": 2, "limit": 2, "userlimit": 3, "grouplimit": 1}
    assert get_free_slots(output, "_atlas") == dict.fromkeys(states, 0) | expected
    assert_attributes(output.manager, TotalSlots=8 * (len(nodes) - 3))


def test_pbs_counts_only_usable_vnodes_of_host(fake_cluster):
    nodes = {
        "a[0]": make_vnode(4, "4gb", available={"host": "a"}, queue="partial"),
        "a[1]": make_vnode(4, "4gb", available={"host": "a"}, queue="partial", state="offline"),
        "b": make_vnode(0, "6gb", available={"host": "b"}),
        "b[0]": make_vnode(4, "@b", available={"host": "b"}, queue="indirect"),
        "b[1]": make_vnode(4, "@b", available={"host": "b"}, queue="indirect"),
        "c[0]": make_vnode(4, available={"host": "c"}, queue="host", sharing="force_exclhost"),
        "c[1]": make_vnode(4, available={"host": "c"}, queue="host", sharing="force_exclhost"),
    }
    queues = {"partial": {}, "indirect": {"default_chunk": {"mem": "2gb"}}, "host": {}}
    output = fake_cluster.run_provider("pbs", **make_outputs(queues, nodes))
    assert get_free_slots(output) == {"partial": 4, "indirect": 3, "host": 1}
    assert_attributes(output.shares["partial"], MaxSlotsPerJob=4, MaxMainMemory=convert_mib_to_mb(4096))
    assert_attributes(output.manager, TotalSlots=20)


def test_pbs_applies_node_attributes_of_torque(fake_cluster):
    nodes = {
        "n1": make_torque_node(properties="a", jobs="0/1.s"),
        "n2": make_torque_node(properties="a,b"),
        "n3": make_torque_node(properties="b", power_state="Hibernate"),
        "n4": make_torque_node(properties="c"),
    }
    queues = {"a": {"resources_default": {"neednodes": "a"}}, "b": {"features_required": "b"}}
    output = fake_cluster.run_provider("pbs", **make_outputs(queues, nodes, version="6.1.3"))
    assert get_free_slots(output) == {"a": 15, "b": 8}
    outputs = make_outputs(queues, nodes, server={"job_exclusive_on_use": True}, version="6.1.3")
    assert get_free_slots(fake_cluster.run_provider("pbs", **outputs)) == {"a": 1, "b": 1}


def test_pbs_gives_reserved_slots_to_queue_of_reservation(fake_cluster):
    now = int(time.time())
    nodes = {"n1": make_vnode(used={"ncpus": 6}, queue="part"), "n2": make_vnode(used={"ncpus": 8}, queue="all")}
    queues = {"part": {}, "all": {}, "R1": {"resources_available": {"ncpus": 14}, "resources_assigned": {"ncpus": 4}}}
    queues["R1"]["partition"] = "pbs-default"
    reservation = make_reservation(now - HOUR, now + HOUR, "(n1:ncpus=6)+(n2:ncpus=4)+(n2:ncpus=4)", "RESV_RUNNING")
    reservations = format_text("Resv ID: ", {"R1.s": reservation}, indent=0)
    output = fake_cluster.run_provider(
        "pbs", **make_outputs(queues, nodes), reservations=reservations, schedulers="Sched default\n"
    )
    assert get_free_slots(output) == {"part": 2, "all": 0, "R1": 10}
    assert_attributes(output.shares["all"], EstimatedWorstWaitingTime=None)
    assert_attributes(output.shares["R1"], MaxSlotsPerJob=14)


def test_pbs_announces_downtime_while_maintenance_covers_all_nodes(fake_cluster):
    now = int(time.time())
    nodes = {name: make_vnode(queue=name[0]) for name in ("a1", "a2", "b1", "b2")}
    reservations = {
        "M1.s": make_reservation(now + HOUR, now + 5 * HOUR, "(a1:ncpus=8)+(b1:ncpus=8)"),
        "M2.s": make_reservation(now + 2 * HOUR, now + 6 * HOUR, "(a2:ncpus=8)"),
        "M3.s": make_reservation(now + HOUR, now + 5 * HOUR, "(b2:ncpus=8)", "RESV_UNCONFIRMED"),
        "R4.s": make_reservation(now + HOUR, now + 5 * HOUR, "(b2:ncpus=8)"),
        "M5.s": make_reservation(now + HOUR, now + 5 * HOUR, "(b2:ncpus=8)"),
    }
    outputs = make_outputs({name: {} for name in ("a", "b", "M1", "M2", "M3", "R4")}, nodes)
    output = fake_cluster.run_provider("pbs", **outputs, reservations=format_text("Resv ID: ", reservations, indent=0))
    start, end = format_timestamp(now + 2 * HOUR), format_timestamp(now + 5 * HOUR)
    assert_extensions(output.shares["a"], DowntimeStart=start, DowntimeEnd=end)
    assert_extensions(output.shares["b"], DowntimeStart=None)
    assert "skipped reservation 'M5'" in output.warnings


def test_pbs_expects_no_wait_behind_jobs_that_cannot_start(fake_cluster):
    waiting_jobs = {
        "ready": make_job("ready", "Q", comment="Not Running: Insufficient amount of resource: ncpus"),
        "held": make_job("held", "H", depend="afterok:1.s"),
        "later": make_job("later", "W"),
        "never": make_job("never", "Q", comment="Can Never Run: Insufficient amount of resource: ngpus"),
        "limit": make_job("limit", "Q", comment="Not Running: User has reached server running job limit."),
        "large": make_job("large", "Q", resources={"ncpus": 9}),
    }
    jobs = {f"{number}.s": job for number, job in enumerate(waiting_jobs.values())} | {
        "10[].s": make_job("array", "H"),
        "10[1].s": make_job("array", "Q"),
        "11[].s": make_job("throttled", "B", max_run_subjobs=1),
        "11[1].s": make_job("throttled", "R"),
        "11[2].s": make_job("throttled", "Q"),
    }
    output = fake_cluster.run_provider("pbs", **make_outputs({job["queue"]: {} for job in jobs.values()}, jobs=jobs))
    assert {share["WaitingJobs"] for share in output.shares.values()} == {1}
    assert [name for name, share in output.shares.items() if share["EstimatedWorstWaitingTime"]] == ["ready"]


def test_pbs_publishes_waiting_tasks_of_array_as_one_activity(fake_cluster):
    jobs = {f"1[{index}].s": make_job("a", state) for index, state in zip(["", 1, 2, 3, 4, 5], "BXRQQQ")}
    output = fake_cluster.run_provider("pbs", "--jobs", **make_outputs({"a": {}}, jobs=jobs))
    assert_attributes(output.shares["a"], RunningJobs=1, WaitingJobs=3)
    rows = output.select_rows("ComputingActivity", "LocalIDFromManager Extension.Tasks")
    assert rows == [("1[2].s", None), ("1[3].s", "3")]


def test_pbs_counts_hidden_jobs_against_overall_limits(fake_cluster):
    queue = {
        "state_count": "Transit:0 Queued:1 Held:0 Waiting:2 Running:1 Exiting:0 Begun:0",
        "max_run_res": {"ncpus": "[o:PBS_ALL=7]"},
        "resources_assigned": {"ncpus": 4},
    }
    jobs = [make_job("a", "Q", comment="Can Never Run: x")]
    output = fake_cluster.run_provider(
        "pbs", **make_outputs({"a": queue}, jobs=jobs, server={"query_other_jobs": False})
    )
    assert_attributes(output.shares["a"], RunningJobs=1, WaitingJobs=3, FreeSlots=3)
