"""Which queues of PBS accept a job. The expected values follow from `svr_chkque` and `acl_check` in its source."""

import pytest
from glueman.providers._batch.cluster import Submitter
from glueman.providers.pbs.access import AccessControl

import glueman
from tests.batch.outputs.pbs import ROUTING_QUEUE, make_job, make_outputs, make_torque_node, make_vnode
from tests.batch.support import ARC_OPTION, assert_attributes, assert_extensions

VO_OPTIONS = ("--vos=atlas=atlas", "--vos=atlas=atlas0*", "--vos=cms=cms", "--vos=cms=cms0*", ARC_OPTION)
TORQUE = "6.1.3"


def list_offers(output, xrsl="", vo="atlas"):
    matches = glueman.match(output.snapshot, f"&(executable=a){xrsl}", vo=vo, strict=True)
    return " ".join(sorted(match.share["MappingQueue"] for match in matches.ranked))


def allow_users(entries):
    return {"acl_user_enable": True, "acl_users": entries}


def allow_groups(entries):
    return {"acl_group_enable": True, "acl_groups": entries}


def allow_hosts(entries):
    return {"acl_host_enable": True, "acl_hosts": entries}


def test_pbs_applies_user_and_group_lists(fake_cluster):
    queues = {
        "disabled": {"acl_groups": "cms", "acl_users": "nobody"},
        "empty": {"acl_group_enable": True},
        "denyonly": allow_groups("-cms"),
        "default": allow_groups("+,-cms"),
        "group": allow_groups("cms"),
        "user": allow_users("atlas001"),
        "both": allow_groups("atlas") | allow_users("-atlas001,operator"),
        "others": allow_users("+,-atlas001"),
        "asterisk": allow_users("*"),
        "userhost": allow_users("atlas001@*.example.org,cms001@login.example.org"),
    }
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues))
    assert list_offers(output) == "default disabled others user userhost"
    assert list_offers(output, vo="cms") == "disabled group others"


def test_pbs_applies_user_list_of_server_except_to_managers(fake_cluster):
    server = allow_users("atlas001") | {"managers": "ops001@*"}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, "--vos=ops=ops001", **make_outputs({"a": {}}, server=server))
    assert set(output.shares) == {"a", "a_atlas", "a_ops"}


@pytest.mark.parametrize(
    ("is_torque", "is_routing", "queue", "expected"),
    [
        (False, False, allow_groups("second"), True),
        (False, False, allow_groups("first,-second"), True),
        (False, False, allow_groups("-first,second"), False),
        (False, True, allow_groups("other"), False),
        (True, True, allow_groups("other"), True),
        (True, False, allow_groups("first"), True),
        (True, False, allow_groups("second"), False),
        (True, False, allow_groups("second") | {"acl_group_sloppy": True}, True),
        (True, False, allow_groups("other") | allow_users("alice"), False),
        (True, False, allow_groups("other") | allow_users("alice") | {"acl_logic_or": True}, True),
        (True, False, allow_groups("other") | allow_users("bob") | {"acl_logic_or": True}, False),
        (True, False, allow_groups("other") | {"acl_logic_or": True}, False),
    ],
)
def test_access_control_checks_groups_as_each_product_does(is_torque, is_routing, queue, expected):
    access = AccessControl(None, {}, [], is_torque=is_torque)
    submitter = Submitter(user="alice", primary_group="first", groups=frozenset({"first", "second"}))
    record = {key: str(value) for key, value in queue.items()}
    assert access.is_admitted_by_queue(record, submitter, is_routing=is_routing) == expected


@pytest.mark.parametrize(("version", "expected"), [("23.06", "domain exact"), (TORQUE, "domain exact prefix range")])
def test_pbs_applies_host_lists_to_submit_host(fake_cluster, version, expected):
    queues = {
        "empty": {"acl_host_enable": True},
        "exact": allow_hosts("CE7.example.org"),
        "domain": allow_hosts("*.example.org"),
        "denied": allow_hosts("-ce7.example.org,*.example.org"),
        "prefix": allow_hosts("ce*"),
        "range": allow_hosts("ce[5-10].example.org"),
        "outside": allow_hosts("ce[8-10].example.org"),
    }
    outputs = make_outputs(queues, version=version)
    output = fake_cluster.run_provider("pbs", "--vos=atlas", ARC_OPTION, "--name=ce7.example.org", **outputs)
    assert list_offers(output) == expected
    assert "acl_hosts of denied denies the submit host ce7.example.org" in output.warnings


@pytest.mark.parametrize(
    ("submit_host", "expected"),
    [("a.example.org 192.0.2.1", ""), ("a.example.org 192.0.2.200", "a"), ("s.example.org", "a"), ("n1", "a")],
)
def test_pbs_applies_host_list_of_server(fake_cluster, submit_host, expected):
    server = allow_hosts("login.example.org,192.0.2.128/255.255.255.128") | {"acl_host_moms_enable": True}
    outputs = make_outputs({"a": {}}, server=server) | {"submit-host": submit_host}
    assert list_offers(fake_cluster.run_provider("pbs", *VO_OPTIONS, **outputs)) == expected


def test_pbs_warns_if_recording_lacks_submit_host(fake_cluster):
    output = fake_cluster.run_provider("pbs", "--vos=atlas", **make_outputs({"a": allow_hosts("ce.example.org")}))
    assert "a_atlas" in output.shares
    assert "the submit host is unknown" in output.warnings


def test_pbs_offers_no_queue_that_refuses_every_job_of_arc(fake_cluster):
    queues = {
        "batch": {"disallowed_types": "interactive,job_array,rerunable"},
        "interactive": {"disallowed_types": "batch"},
        "rerunable": {"disallowed_types": "nonrerunable"},
        "tolerant": {"disallowed_types": "fault_intolerant"},
        "ghost": {"ghost_queue": True},
        "credential": {"require_cred_enable": True, "require_cred": "krb5"},
    }
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, version=TORQUE))
    assert list_offers(output) == "batch"


def test_pbs_compares_job_totals_with_resource_limits(fake_cluster):
    queues = {
        "plain": {},
        "long": {"resources_max": {"walltime": "10:00:00"}, "resources_min": {"walltime": "02:00:01"}},
        "memory": {"resources_max": {"mem": "4gb"}, "resources_min": {"mem": "1gb"}},
        "multi": {"resources_max": {"ncpus": 4}, "resources_min": {"ncpus": 2}},
        "cpu": {"resources_max": {"cput": "01:00:00"}, "resources_min": {"cput": "00:10:00"}},
    }
    outputs = make_outputs(queues, server={"resources_max": {"walltime": "02:00:00"}})
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **outputs)
    assert list_offers(output, "(walltime=120)") == "cpu memory plain"
    assert list_offers(output, "(walltime=121)") == "long"
    assert list_offers(output, "(count=4)(memory=1024)(walltime=60)(cputime=60)") == "cpu memory multi plain"
    assert list_offers(output, "(count=4)(memory=1025)(walltime=60)(cputime=61)") == "multi plain"
    assert list_offers(output, "(count=5)(memory=204)(walltime=60)(cputime=9)") == "plain"


def test_pbs_places_chunks_as_arc_requests_them(fake_cluster):
    queues = {"any": {}, "two": {"resources_max": {"nodect": 2}}, "ten": {"resources_max": {"ncpus": 10}}}
    nodes = {"n1": make_vnode(), "n2": make_vnode()}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, nodes))
    assert list_offers(output, "(count=2)") == "any ten two"
    assert list_offers(output, "(count=8)") == "any ten"
    assert list_offers(output, "(count=9)") == ""
    assert list_offers(output, "(count=10)(countpernode=5)") == "any ten two"
    assert list_offers(output, "(count=10)(countpernode=4)") == "any"
    assert list_offers(output, "(count=16)(countpernode=2)(memory=2048)") == "any"
    assert list_offers(output, "(count=16)(countpernode=2)(memory=2049)") == ""


def test_pbs_gives_torque_job_one_node_for_each_slot(fake_cluster):
    queues = {"any": {}, "one": {"resources_max": {"nodes": "1:ppn=8"}}, "four": {"resources_max": {"procct": 4}}}
    nodes = {"n1": make_torque_node(), "n2": make_torque_node()}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, nodes, version=TORQUE))
    assert list_offers(output, "(count=2)") == "any four"
    assert list_offers(output, "(count=3)") == ""
    assert list_offers(output, "(count=8)(countpernode=8)") == "any one"
    outputs = make_outputs({"any": {}}, nodes, server={"resources_available": {"nodect": 16}}, version=TORQUE)
    assert list_offers(fake_cluster.run_provider("pbs", *VO_OPTIONS, **outputs), "(count=3)") == "any"


def test_pbs_applies_default_chunk_to_each_chunk(fake_cluster):
    gpu_chunk = {"default_chunk": {"ngpus": 1}}
    queues = {
        "gpu": gpu_chunk,
        "onegpu": gpu_chunk | {"resources_max": {"ngpus": 1}},
        "twogpus": gpu_chunk | {"resources_min": {"ngpus": 2}},
        "unset": {"resources_min": {"ngpus": 1}},
        "zero": {"resources_min": {"ngpus": 1}, "resources_default": {"ngpus": 0}},
        "memory": {"default_chunk": {"mem": "6gb"}},
    }
    nodes = {"n1": make_vnode(), "g1": make_vnode(available={"ngpus": 2})}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, nodes))
    assert list_offers(output) == "gpu memory onegpu unset"
    assert list_offers(output, "(count=2)") == "gpu memory twogpus unset"
    assert list_offers(output, "(count=3)") == "unset"
    assert list_offers(output, "(count=3)(memory=100)") == "memory unset"
    assert list_offers(output, "(count=8)(countpernode=8)") == "gpu memory onegpu unset"


def test_pbs_keeps_multi_node_job_off_no_multinode_vnode(fake_cluster):
    nodes = {"n1": make_vnode(), "n2": make_vnode(16, no_multinode_jobs="True")}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs({"a": {}}, nodes))
    assert list_offers(output, "(count=16)(countpernode=16)") == "a"
    assert list_offers(output, "(count=24)(countpernode=8)") == ""


def test_pbs_offers_routing_queue_for_jobs_that_a_destination_accepts(fake_cluster):
    routed = {"from_route_only": True}
    queues = {
        "entry": ROUTING_QUEUE | {"route_destinations": "off,short@s,inner,long@elsewhere"},
        "inner": ROUTING_QUEUE
        | routed
        | {"route_destinations": "entry,long", "resources_max": {"walltime": "9:00:00"}},
        "off": {"enabled": False, "resources_max": {"walltime": "99:00:00"}},
        "short": routed | {"resources_max": {"walltime": "01:00:00"}},
        "long": routed | allow_groups("atlas") | {"resources_max": {"walltime": "10:00:00", "ncpus": 2}},
        "private": ROUTING_QUEUE | {"route_destinations": "long"},
    }
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues))
    assert list_offers(output, "(count=8)(walltime=60)") == "entry"
    assert list_offers(output, "(count=2)(walltime=540)") == "entry private"
    assert list_offers(output, "(count=2)(walltime=541)") == "private"
    assert list_offers(output, "(count=3)(walltime=61)") == ""
    assert list_offers(output, "(walltime=60)", vo="cms") == "entry"
    assert list_offers(output, "(walltime=61)", vo="cms") == ""
    assert_attributes(output.shares["entry_atlas"], MaxWallTime=32400, FreeSlots=8)
    assert "private_cms" not in output.shares


def test_pbs_refuses_jobs_at_limits_on_queued_jobs(fake_cluster):
    limits_by_queue = {
        "all": {"max_queued": "[o:PBS_ALL=2]"},
        "legacy": {"max_queuable": 2},
        "group": {"max_queued": "[g:PBS_GENERIC=2]"},
        "named": {"max_queued": ["[g:PBS_GENERIC=1]", "[g:atlas=3]"]},
        "project": {"max_queued": "[p:PBS_GENERIC=2]"},
        "user": {"max_queued": "[u:PBS_GENERIC=2]"},
        "torque": {"max_user_queuable": 2},
        "threshold1": {"queued_jobs_threshold": "[g:atlas=1]"},
        "threshold2": {"queued_jobs_threshold": "[g:atlas=2]"},
        "slots": {"max_queued_res": {"ncpus": "[g:atlas=4]"}},
        "waitingslots": {"queued_jobs_threshold_res": {"ncpus": "[o:PBS_ALL=4]"}},
    }
    jobs = [make_job(queue, state, "atlas001", egroup="atlas") for queue in limits_by_queue for state in "RH"]
    queues = limits_by_queue | {"entry": ROUTING_QUEUE | {"route_destinations": "all"}}
    options = "--vos=atlas=atlas", "--vos=atlas=atlas001", "--vos=cms", ARC_OPTION
    output = fake_cluster.run_provider("pbs", *options, **make_outputs(queues, jobs=jobs))
    assert list_offers(output, "(count=2)") == "entry named slots threshold2 waitingslots"
    assert list_offers(output, "(count=3)") == "entry named threshold2 waitingslots"
    assert list_offers(output, "(count=4)", vo="cms") == "entry group named slots threshold1 threshold2 torque user"
    assert_attributes(output.shares["entry_atlas"], FreeSlots=0)
    assert_extensions(output.shares["group_atlas"], QueueFull="true")


def test_pbs_counts_jobs_of_all_queues_against_limits_of_server(fake_cluster):
    server = {"max_queued": "[g:atlas=2]", "max_run_res": {"ncpus": "[g:PBS_GENERIC=3]"}}
    jobs = [make_job("a", egroup="atlas"), make_job("b", "Q", egroup="atlas"), make_job("a", egroup="cms")]
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs({"a": {}, "b": {}}, jobs=jobs, server=server))
    assert list_offers(output) == ""
    assert list_offers(output, "(count=3)", vo="cms") == "a b"
    assert list_offers(output, "(count=4)", vo="cms") == ""
    assert_attributes(output.shares["b_cms"], FreeSlots=2)


def test_pbs_refuses_job_that_run_limit_never_lets_start(fake_cluster):
    queues = {
        "pool": {"resources_available": {"mem": "2gb"}},
        "legacy": {"max_user_res": {"ncpus": 2}},
        "barred": {"max_run": "[g:atlas=0]"},
        "invited": {"max_run_res": {"ncpus": ["[g:PBS_GENERIC=0]", "[g:atlas=3]"]}},
    }
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues))
    assert list_offers(output, "(count=2)(memory=1024)") == "invited legacy pool"
    assert list_offers(output, "(count=3)(memory=1024)") == "invited"
    assert list_offers(output, vo="cms") == "barred legacy pool"


def test_pbs_counts_array_as_one_job_only_for_max_queuable(fake_cluster):
    state_count = {"state_count": "Transit:0 Queued:1 Held:0 Waiting:0 Running:0 Exiting:0 Begun:0"}
    queues = {"old": state_count | {"max_queuable": 2}, "new": state_count | {"max_queued": "[o:PBS_ALL=2]"}}
    jobs = {
        f"{number}[{index}].s": make_job(queue, "Q") for number, queue in enumerate(queues) for index in ("", 1, 2, 3)
    }
    assert list_offers(fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, jobs=jobs))) == "old"


def test_pbs_applies_limit_of_project_that_pattern_matches(fake_cluster):
    queues = {"a": {"max_run_res": {"ncpus": ["[p:atlas=2]", "[p:_pbs_project_default=4]"]}}}
    jobs = [make_job("a", project="atlas")]
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, jobs=jobs))
    assert_attributes(output.shares["a_atlas"], MaxSlotsPerJob=2, FreeSlots=1, RunningJobs=1)
    assert_attributes(output.shares["a_cms"], MaxSlotsPerJob=4, FreeSlots=4)


def test_pbs_inherits_maximums_of_server_except_in_transit_queue(fake_cluster):
    server = {"resources_max": {"pcput": "01:00:00", "vmem": "1gb"}, "server_state": "Terminating_Delay"}
    outputs = make_outputs({"a": {}, "transit": {"is_transit": True}}, server=server, version=TORQUE)
    output = fake_cluster.run_provider("pbs", **outputs)
    assert_attributes(output.shares["a"], MaxCPUTime=3600, MaxVirtualMemory=1073, ServingState="draining")
    assert_attributes(output.shares["transit"], MaxCPUTime=None, MaxVirtualMemory=None)


def test_pbs_publishes_routing_queue_with_only_disabled_destinations_as_queueing(fake_cluster):
    queues = {"entry": ROUTING_QUEUE | {"route_destinations": "off"}, "off": {"enabled": False}}
    output = fake_cluster.run_provider("pbs", **make_outputs(queues))
    assert_attributes(output.shares["entry"], ServingState="queueing", FreeSlots=0)


def test_pbs_requires_value_whose_default_is_outside_limits(fake_cluster):
    queues = {
        "plain": {},
        "short": {"resources_max": {"walltime": "01:00:00"}},
        "fat": {"resources_min": {"mem": "4gb"}},
    }
    server = {"resources_default": {"walltime": "24:00:00", "mem": "1gb"}}
    output = fake_cluster.run_provider("pbs", *VO_OPTIONS, **make_outputs(queues, server=server))
    assert list_offers(output) == "plain"
    assert list_offers(output, "(walltime=60)(memory=4096)") == "fat plain short"
