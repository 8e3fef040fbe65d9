"""Each parameter by which LSF refuses or limits a job, on recordings in the documented formats."""

import grp
import pwd
import textwrap
import time

import pytest

import glueman
from tests.batch.live.verdicts import JobRequest
from tests.batch.outputs.lsf import (
    make_host,
    make_idle_queue,
    make_job,
    make_limit,
    make_outputs,
    make_running_job,
    make_user_table,
)
from tests.batch.support import ARC_OPTION, assert_attributes, assert_extensions

VO_OPTIONS = ("--vos=atlas=ann", "--vos=cms=bob", "--vos=lhcb=eve")
RESERVATION_HEADER = "RSVID        TYPE      USER       NCPUS          RSV_HOSTS     TIME_WINDOW\n"
HOUR = 3600


@pytest.fixture
def publish(fake_cluster):
    """Return a function that replays the recording which `make_outputs` builds from the same arguments."""

    def run_provider(*arguments, options=VO_OPTIONS, user_groups="GROUP_NAME USERS\n", **outputs):
        # This group shows that the VOs' patterns are users, whom this machine does not know.
        user_groups = textwrap.dedent(user_groups) + "staff ann bob eve\n"
        outputs = make_outputs(*arguments, user_groups=user_groups, **outputs)
        return fake_cluster.run_provider("lsf", ARC_OPTION, *options, **outputs)

    return run_provider


def match_queues(output, vo="atlas", **request):
    matches = glueman.match(output.snapshot, JobRequest(vo, **request).format_xrsl(), vo=vo, strict=True)
    return {match.share["MappingQueue"] for match in matches.ranked}


def get_slots(output, *share_names):
    """Return FreeSlots and MaxSlotsPerJob of each share."""
    return [(output.shares[name]["FreeSlots"], output.shares[name]["MaxSlotsPerJob"]) for name in share_names]


def list_vos(output, queue):
    return {name.removeprefix(f"{queue}_") for name in output.shares if name.startswith(f"{queue}_")}


def test_lsf_queue_slot_limits_bound_job_size_and_free_slots(publish):
    queues = [
        make_idle_queue("total", slots=5, running=2),
        make_idle_queue("user", user_slots=4, running=3),
        make_idle_queue("host", host_slots=3, running=2),
        make_idle_queue("cpu", processor_slots=0.3, running=1),
    ]
    jobs = [
        make_running_job(1, "ann", "a:a", "total"),
        make_running_job(2, "ann", "2*a:b", "user"),
        make_running_job(3, "bob", "2*b", "host"),
        make_running_job(4, "bob", "b", "cpu"),
    ]
    output = publish(queues, [make_host("a", used=4), make_host("b", slots=16, ncpus=16, used=4)], jobs)
    assert get_slots(output, "total_atlas", "user_atlas", "user_cms") == [(3, 5), (1, 4), (4, 4)]
    # JL/P is rounded up on each host, to 3 and 5.
    assert get_slots(output, "host_atlas", "cpu_atlas") == [(3 + 1, 6), (3 + 4, 8)]
    assert match_queues(output, count=5) == {"total", "host", "cpu"}
    assert match_queues(output, count=4, count_per_node=4) == {"total", "user", "cpu"}
    assert output.warnings == ""


def test_lsf_host_limit_counts_started_slots_whose_hosts_are_unknown(publish):
    output = publish([make_idle_queue("q", host_slots=2, running=3)], [make_host("a", used=2), make_host("b", used=1)])
    assert get_slots(output, "q_atlas") == [(1, 4)]


@pytest.mark.parametrize("parameter", ["slots", "user_slots", "host_slots", "processor_slots"])
def test_lsf_queue_with_limit_of_zero_is_not_offered(publish, parameter):
    output = publish([make_idle_queue("q", **{parameter: 0}), make_idle_queue("open")])
    assert match_queues(output) == {"open"}
    assert {share["FreeSlots"] for share in output.shares.values() if share["MappingQueue"] == "q"} == {0}


def test_lsf_host_limits_apply_to_each_user_across_queues(publish):
    hosts = [make_host("a", slots=4, used=2, user_slots=3), make_host("b", slots="-", used=1, user_slots=5)]
    jobs = [make_running_job(1, "ann", "2*a:b", "other")]
    output = publish([make_idle_queue("q"), make_idle_queue("other", running=3)], hosts, jobs)
    assert get_slots(output, "q_atlas", "q_cms") == [(1 + 4, 8), (2 + 5, 8)]


@pytest.mark.parametrize(("value", "max_slots"), [("Y", 12), ("N", 8)])
def test_lsf_parallel_job_gets_more_slots_than_cpus_only_if_scheduled_by_slot(publish, value, max_slots):
    output = publish([make_idle_queue("q")], [make_host("a", slots=12)], parameters=f"PARALLEL_SCHED_BY_SLOT = {value}")
    assert get_slots(output, "q_atlas") == [(12, max_slots)]


def test_lsf_user_limit_adds_up_over_users_of_vo(publish):
    jobs = [make_running_job(1, "ann", "2*a")]
    output = publish(
        [make_idle_queue("q", user_slots=3, running=2)],
        [make_host("a", used=2), make_host("b")],
        jobs,
        options=["--vos=atlas=physics", "--vos=cms=cms*"],
        user_groups="GROUP_NAME USERS GROUP_ADMIN\nphysics ann bob eve ( - )\n",
    )
    # The number of users in cms is unknown.
    assert get_slots(output, "q_atlas", "q_cms") == [(1 + 3 + 3, 3), (14, 3)]


def test_lsf_access_lists_expand_nested_groups_and_exclusions(publish):
    expected_vos = {
        "USERS: all users": {"atlas", "cms", "lhcb"},
        "USERS: ann eve": {"atlas", "lhcb"},
        "USERS: all ~ann": {"cms", "lhcb"},
        "USERS: science/": {"atlas", "cms"},
        "USERS: science ~bob": {"atlas"},
        "USERS: all ~physics/": {"cms", "lhcb"},
        "USERS: everyone/": {"atlas", "cms", "lhcb"},
        "USERS: outer/": {"cms"},
        "USERS: all ~guests/": {"atlas", "cms"},
        "USERS: cycle/": {"lhcb"},
        "USERS: unknown/": set(),
        "USER_SHARES:  [physics@, 3] [eve, 1]\nUSERS: all ~eve": {"atlas"},
        "USER_SHARES:  [ann, 3] [others, 1]\nUSERS: all": {"atlas", "cms", "lhcb"},
    }
    user_groups = """
        GROUP_NAME    USERS           GROUP_ADMIN
        outer         chemistry/      ( - )
        science       physics/ bob    ( eve[full] )
        physics       ann             ( - )
        chemistry     science/ ~ann   ( - )
        guests        all ~science/   ( - )
        everyone      all users       ( - )
        cycle         cycle/ eve      ( - )
    """
    queues = [make_idle_queue(f"q{index}", details) for index, details in enumerate(expected_vos)]
    output = publish(queues, user_groups=user_groups)
    assert {details: list_vos(output, f"q{index}") for index, details in enumerate(expected_vos)} == expected_vos


def test_lsf_access_lists_expand_unix_groups(publish):
    user_names = {entry.pw_name for entry in pwd.getpwall()}
    group_names = {entry.gr_gid: entry.gr_name for entry in grp.getgrall() if entry.gr_name not in user_names}
    user = next(entry for entry in pwd.getpwall() if entry.pw_gid in group_names)
    group = group_names[user.pw_gid]
    lists = {"plain": group, "slash": f"{group}/", "denied": f"all ~{group}", "nested": "site/"}
    output = publish(
        [make_idle_queue(name, f"USERS: {users}") for name, users in lists.items()],
        options=[f"--vos=member={user.pw_name}", "--vos=other=ann"],
        user_groups=f"GROUP_NAME USERS\nsite {group}/\n",
    )
    assert [list_vos(output, name) for name in lists] == [{"member"}, {"member"}, {"other"}, {"member"}]

    output = publish(
        [make_idle_queue("shadowed", f"USERS: {group}/")],
        options=[f"--vos=member={user.pw_name}", "--vos=other=ann"],
        user_groups=f"GROUP_NAME USERS\n{group} ann\n",
    )
    assert list_vos(output, "shadowed") == {"other"}


def test_lsf_user_table_limits_users_and_groups(publish):
    users = make_user_table(
        ("default", {"MAX": 3}),
        ("ann", {"MAX": 10, "NJOBS": 9, "PEND": 5}),
        ("bob", {"JL/P": 0.5, "NJOBS": 1, "PEND": 0}),
        ("physics", {"MAX": 9, "NJOBS": 4, "PEND": 0}),
        ("tom", {"MAX": 0}),
    )
    output = publish(
        [make_idle_queue("q", running=5)],
        [make_host("a", used=4), make_host("b", used=1)],
        [make_running_job(1, "ann", "4*a"), make_running_job(2, "bob", "b")],
        options=[*VO_OPTIONS, "--vos=ops=tom"],
        users=users,
        user_groups="GROUP_NAME USERS\nphysics ann\n",
    )
    assert get_slots(output, "q_atlas", "q_cms", "q_lhcb") == [(5, 9), (4 + 3, 8), (3, 3)]
    assert "q_ops" not in output.shares


def test_lsf_pending_limits_of_users_refuse_jobs(publish):
    users = make_user_table(
        ("default", {}),
        ("ann", {"NJOBS": 6, "PEND": 6, "MPEND": 10}),
        ("bob", {"NJOBS": 2, "PEND": 2, "PJOBS": 2, "MPJOBS": 2}),
        ("guests/", {"NJOBS": 5, "PEND": 5, "MPEND": 5}),
    )
    output = publish([make_idle_queue("q")], users=users, user_groups="GROUP_NAME USERS\nguests eve\n")
    assert [match_queues(output, count=count) for count in (4, 5)] == [{"q"}, set()]
    for vo in "cms", "lhcb":
        assert match_queues(output, vo) == set()
        assert_attributes(output.shares[f"q_{vo}"], FreeSlots=0, **{"Extension.QueueFull": "true"})


@pytest.mark.parametrize(
    ("parameters", "max_count"),
    [
        ("MAX_PEND_JOBS = 2147483647\nMAX_PEND_SLOTS = 2147483647", 16),
        ("MAX_PEND_JOBS = 7\nMAX_PEND_SLOTS = 2147483647", 16),
        ("MAX_PEND_JOBS = 6\nMAX_PEND_SLOTS = 2147483647", 0),
        ("MAX_PEND_JOBS = 2147483647\nMAX_PEND_SLOTS = 9", 3),
        ("MAX_PEND_JOBS = 8", 2),
    ],
)
def test_lsf_pending_limits_of_cluster_refuse_jobs(publish, parameters, max_count):
    output = publish([make_idle_queue("q", pending=4), make_idle_queue("r", pending=2)], parameters=parameters)
    assert sum(bool(match_queues(output, count=count)) for count in range(1, 18)) == max_count


@pytest.mark.parametrize(
    ("settings", "expected_atlas", "expected_cms"),
    [
        ({"SLOTS": 9}, (4, 9), (4, 9)),
        ({"USERS": "physics", "SLOTS": 6}, (2, 6), (11, 16)),
        ({"USERS": "all ~ann", "SLOTS": 6}, (11, 16), (5, 6)),
        ({"PER_USER": "all", "QUEUES": "q", "SLOTS": 4}, (1, 4), (3, 4)),
        ({"PER_QUEUE": "all", "SLOTS": 7}, (3, 7), (3, 7)),
        ({"QUEUES": "all ~q", "SLOTS": 1}, (11, 16), (11, 16)),
        ({"PER_HOST": "all", "SLOTS": 4}, (1 + 2, 8), (1 + 2, 8)),
        ({"PER_HOST": "rack", "PER_USER": "all", "SLOTS": 3}, (0 + 6, 11), (3 + 6, 11)),
        ({"PER_HOST": "all", "SLOTS_PER_PROCESSOR": 0.5}, (1 + 2, 8), (1 + 2, 8)),
        ({"PER_HOST": "all", "SLOTS": "!"}, (11, 16), (11, 16)),
        ({"HOSTS": "rack", "SLOTS": 4}, (1 + 6, 12), (1 + 6, 12)),
        ({"PER_USER": "all", "JOBS": 3}, (1, 16), (2, 16)),
        ({"PER_HOST": "all", "JOBS": 2}, (1 + 0, 16), (1 + 0, 16)),
        ({"PROJECTS": "default", "SLOTS": 5}, (1, 5), (1, 5)),
        ({"PER_PROJECT": "higgs", "SLOTS": 1}, (11, 16), (11, 16)),
        ({"APPS": "fluent", "SLOTS": 1}, (11, 16), (11, 16)),
        ({"PER_HOST": "all", "MEM": "50%"}, (11, 16), (11, 16)),
    ],
    ids=str,
)
def test_lsf_resource_limit_applies_to_its_consumers(publish, settings, expected_atlas, expected_cms):
    jobs = [
        make_running_job(1, "ann", "3*a", PROJ_NAME="default"),
        make_running_job(2, "ann", "b", "other", PROJ_NAME="higgs"),
        make_running_job(3, "bob", "b", PROJ_NAME="default") | {"STAT": "SSUSP"},
    ]
    output = publish(
        [make_idle_queue("q", running=4), make_idle_queue("other", running=1)],
        [make_host("a", used=3), make_host("b", used=2)],
        jobs,
        limits=make_limit(**settings),
        groups="GROUP_NAME HOSTS\nrack a\n",
        user_groups="GROUP_NAME USERS\nphysics ann\n",
    )
    assert get_slots(output, "q_atlas", "q_cms") == [expected_atlas, expected_cms]
    assert output.warnings == ""


def test_lsf_project_limit_applies_to_vo_of_that_project(publish):
    output = publish(
        [make_idle_queue("q", running=2)],
        [make_host("a", used=2)],
        [make_running_job(1, "ann", "2*a", PROJ_NAME="higgs")],
        options=["--vos=atlas=higgs", "--vos=cms=top"],
        limits=make_limit(PER_PROJECT="all", SLOTS=3),
    )
    assert get_slots(output, "q_atlas", "q_cms") == [(1, 3), (3, 3)]


def test_lsf_resource_limit_replaces_only_equivalent_limit(publish):
    queues = [make_idle_queue("same", user_slots=2), make_idle_queue("similar", user_slots=2)]
    limits = make_limit(PER_USER="ann", QUEUES="same", SLOTS=5) + make_limit(QUEUES="similar", SLOTS=5)
    output = publish(queues, limits=limits)
    assert get_slots(output, "same_atlas", "same_cms", "similar_atlas") == [(5, 5), (2, 2), (2, 2)]


def test_lsf_invalid_limit_is_skipped_with_warning(publish):
    limits = make_limit(SLOTS="many") + "Begin Limit\nUSERS SLOTS\nann 1\nEnd Limit\n" + make_limit(SLOTS=5)
    output = publish([make_idle_queue("q")], limits=limits, users="Permission denied")
    assert get_slots(output, "q_atlas") == [(5, 5)]
    for expected_text in "ignored 'many'", "Limit record 2", "cannot read the limits of lsb.users":
        assert expected_text in output.warnings


def test_lsf_task_and_host_limits_bound_job_size(publish):
    queues = [
        make_idle_queue("max", " TASKLIMIT\n 4"),
        make_idle_queue("range", " TASKLIMIT\n 2 3 6"),
        make_idle_queue("inline", " RUNLIMIT                 PROCLIMIT\n 10.0 min of a      3 3 5"),
        make_idle_queue("hosts", " HOSTLIMIT_PER_JOB\n 1"),
    ]
    output = publish(queues)
    assert {count: match_queues(output, count=count) for count in (1, 2, 5, 6, 7, 9)} == {
        1: {"max", "hosts"},
        2: {"max", "range", "hosts"},
        5: {"range", "inline", "hosts"},
        6: {"range", "hosts"},
        7: {"hosts"},
        9: set(),
    }
    assert output.shares["inline"]["MaxWallTime"] == 600


def test_lsf_cpu_limit_is_for_job_and_memory_limit_for_slot(publish):
    output = publish([make_idle_queue("q", " CPULIMIT\n 100.0 min of a\n\n MEMLIMIT SWAPLIMIT\n  2000 M      1.5 T")])
    assert [match_queues(output, count=4, cpu_minutes=minutes) for minutes in (100, 101)] == [{"q"}, set()]
    assert [match_queues(output, count=4, memory_mib=size) for size in (2000, 2001)] == [{"q"}, set()]
    assert output.shares["q"]["MaxVirtualMemory"] == 3 * 2**39 // 10**6


def test_lsf_memory_limit_follows_lsf_conf(publish):
    queues = [make_idle_queue("q", " MEMLIMIT\n 2000")]
    assert_extensions(publish(queues).shares["q"], MaxMemoryPerSlot="1", MaxMemoryPerJob=None)
    output = publish(queues, config="LSF_UNIT_FOR_LIMITS=MB\nLSB_JOB_MEMLIMIT=y\n")
    assert [match_queues(output, count=4, memory_mib=size) for size in (500, 501)] == [{"q"}, set()]


@pytest.mark.parametrize(
    ("details", "outputs", "expected_minutes"),
    [
        ("", {}, (60, 120)),
        ("", {"hostname": "slow.example.org"}, (240, 480)),
        ("", {"hostname": "slow", "options": ["--name=b.example.org"]}, (30, 60)),
        ("", {"hostname": "slow", "parameters": "DEFAULT_HOST_SPEC = Epyc"}, (30, 60)),
        ("DEFAULT HOST SPECIFICATION:  slow", {"parameters": "DEFAULT_HOST_SPEC = Epyc"}, (240, 480)),
        ("", {"hostname": "slow", "parameters": "ABS_RUNLIMIT = Y"}, (60, 480)),
    ],
)
def test_lsf_time_limits_are_converted_to_normalization_host_of_jobs(publish, details, outputs, expected_minutes):
    hosts = [make_host("a"), make_host("b", model="Epyc", cpuf=20), make_host("slow", slots=0, model="Old", cpuf=2.5)]
    limits = " CPULIMIT                 RUNLIMIT\n 120.0 min of Xeon       60.0 min of Xeon\n"
    output = publish([make_idle_queue("q", limits + details)], hosts, **outputs)
    share = output.shares["q"]
    assert (share["MaxWallTime"] / 60, share["MaxTotalCPUTime"] / 60) == expected_minutes
    assert output.select_rows("ExecutionEnvironment", "CPUTimeScalingFactor") == [(None,), (None,)]


def test_lsf_resource_requirement_selects_hosts(publish):
    # The slots are powers of 2, so that their sum identifies the hosts.
    hosts = [
        make_host("a", slots=1, resources="el8 mg"),
        make_host("b", slots=2, resources="el9", maxmem="128G", ncpus=64),
        make_host("c-1", slots=4, resources="el9 !gpu", model="Epyc"),
    ]
    expected_slots = {
        "select[el9]": 6,
        "el9 && !gpu order[r15s] same[model]": 2,
        "select[(el8 || gpu) && type==any] select[hname!='c-1']": 1,
        "select[model==Epyc || ncpus>=64]": 6,
        "select[maxmem>32768]": 2,
        "select[mem>64G && r1m<0.5]": 2,
        "select[!(ut>0.5 && el8)] affinity[core(1)]": 7,
        "select[type==LINUXPPC64]": 0,
        "select[defined(scratch) && scratch>10]": 7,
        "select[maxmem/ncpus>4000]": 7,
        "1*{select[el8]} + {select[el9]}": 7,
    }
    output = publish(
        [make_idle_queue(f"q{index}", f"RES_REQ:  {text}") for index, text in enumerate(expected_slots)], hosts
    )
    assert {
        text: output.shares[f"q{index}"]["FreeSlots"] for index, text in enumerate(expected_slots)
    } == expected_slots
    assert len(output.warnings.splitlines()) == 3
    for expected_text in "the resource 'scratch'", "unexpected '/'", "compound":
        assert expected_text in output.warnings


def test_lsf_resource_requirement_reserves_memory_and_limits_span(publish):
    queues = [
        make_idle_queue("job", "RES_REQ:  rusage[mem=10240.00:duration=1h]", running=2),
        make_idle_queue("task", "RES_REQ:  rusage[mem=10GB/task]"),
        make_idle_queue("large", "RES_REQ:  rusage[mem=33G]"),
        make_idle_queue("single", "RES_REQ:  span[hosts=1]"),
        make_idle_queue("tile", "RES_REQ:  span[ptile=2]"),
    ]
    arguments = queues, [make_host("a", used=2), make_host("b")], [make_running_job(1, "ann", "2*a", "job")]
    output = publish(*arguments)
    assert get_slots(output, "job", "task", "large") == [(5, 16), (5, 6), (0, None)]
    assert [match_queues(output, count=count) - {"job", "task"} for count in (4, 5, 9)] == [
        {"single", "tile"},
        {"single"},
        set(),
    ]
    # The job's own span replaces that of the queue.
    assert match_queues(output, count=16, count_per_node=8) == {"job", "single", "tile"}
    assert output.shares["job"]["GuaranteedMainMemory"] == 10737
    assert get_slots(publish(*arguments, parameters="RESOURCE_RESERVE_PER_TASK = Y"), "job") == [(4, 6)]


def test_lsf_run_window_limits_wall_time(publish):
    expected_hours = {
        "RUN_WINDOW:  20:00-8:30": 12.5,
        "RUN_WINDOWS:  5:19:00-1:8:30 20:00-8:30": 61.5,
        "RUN_WINDOW:  8-12 12-14 EDT": 6,
        "RUN_WINDOW:  0:00-12:00 12:00-0:00": 100,
        "SCHEDULING POLICIES:  IGNORE_DEADLINE\nRUN_WINDOW:  20:00-8:30": 100,
        "DISPATCH_WINDOW:  20:00-8:30": 100,
    }
    queues = [
        make_idle_queue(f"q{index}", f" RUNLIMIT\n 6000.0 min\n{text}") for index, text in enumerate(expected_hours)
    ]
    shares = publish(queues).shares
    assert {
        text: shares[f"q{index}"]["MaxWallTime"] / HOUR for index, text in enumerate(expected_hours)
    } == expected_hours


def test_lsf_queue_status_and_policies_set_serving_state(publish):
    queues = [
        make_idle_queue("window", status="Open:Inact_Win"),
        make_idle_queue("inactive", status="Open:Inact_Adm"),
        make_idle_queue("closed", status="Closed:Active"),
        make_idle_queue("interactive", "SCHEDULING POLICIES:  ONLY_INTERACTIVE"),
        make_idle_queue("batch", "SCHEDULING POLICIES:  EXCLUSIVE  NO_INTERACTIVE"),
        make_idle_queue("remote", "HOSTS:  none"),
    ]
    output = publish(queues, options=[])
    assert output.select_rows("ComputingShare", "Name ServingState FreeSlots") == [
        ("batch", "production", 16),
        ("closed", "draining", 16),
        ("inactive", "queueing", 0),
        ("interactive", "draining", 0),
        ("remote", "production", 0),
        ("window", "queueing", 0),
    ]
    assert match_queues(output) - {"window", "inactive"} == {"batch"}


def test_lsf_host_status_decides_offer_and_free_slots(publish):
    open_statuses = {"ok", "ok_Power"}
    busy_statuses = {"closed_Full", "closed_Busy", "closed_Excl", "closed_cu_excl", "closed_Wind"}
    down_statuses = {"closed_Adm", "closed_Lock", "closed_LockM", "closed_LIM", "closed_EGO", "closed_RC"}
    down_statuses |= {"closed_Power", "unavail", "unreach", "unlicensed", "closed_New"}
    statuses = sorted(open_statuses | busy_statuses | down_statuses)
    output = publish(
        [make_idle_queue(status, f"HOSTS:  {status}") for status in statuses],
        [make_host(status, status, used=1) for status in statuses],
    )
    assert match_queues(output) == open_statuses | busy_statuses
    assert {status for status in statuses if output.shares[status]["FreeSlots"]} == open_statuses
    assert output.shares["closed_Wind"]["EstimatedWorstWaitingTime"] is None
    assert output.warnings == "warning: a host with the unknown status 'closed_New' is counted as down\n"


def format_window(start_hours, end_hours, time_format="%m/%d/%H/%M"):
    """Return a window relative to now. The provider runs in UTC."""
    return "-".join(
        time.strftime(time_format, time.gmtime(time.time() + hours * HOUR)) for hours in (start_hours, end_hours)
    )


@pytest.mark.parametrize(
    ("time_format", "suffix"), [("%m/%d/%H/%M", ""), ("%Y/%m/%d/%H/%M", ""), ("%H:%M", " *"), ("%w:%H:%M", " *")]
)
def test_lsf_active_reservation_takes_its_unused_slots(publish, time_format, suffix):
    reservations = (
        f"{RESERVATION_HEADER}"
        f"ann#0   user   ann      1 / 7     a:1 / 4    {format_window(-2, 2, time_format)}{suffix}\n"
        "                                   b:0 / 3\n"
        f"ops#1   group  ops      0/4       b:0/4      {format_window(3, 5, time_format)}{suffix}\n"
    )
    output = publish([make_idle_queue("q")], [make_host("a", used=2), make_host("b")], reservations=reservations)
    assert get_slots(output, "q_atlas") == [(3 + 5, 16)]
    assert_extensions(output.shares["q_atlas"], DowntimeStart=None)


def test_lsf_fully_reserved_queue_has_no_waiting_time(publish):
    reservations = (
        f"{RESERVATION_HEADER}tom#0 user tom 0/16 a:0/8 {format_window(-1, 168)}\n  b:0/8\nx#1 user x 0/1 a:0/1\n"
    )
    output = publish([make_idle_queue("q")], reservations=reservations)
    assert_attributes(output.shares["q_atlas"], FreeSlots=0, EstimatedAverageWaitingTime=None)
    assert "'x#1' has no valid TIME_WINDOW" in output.warnings


def test_lsf_system_reservations_of_all_hosts_are_downtime(publish):
    reservations = (
        f"{RESERVATION_HEADER}"
        f"system#0 sys system 8 a:0/8 {format_window(2, 9)}\n"
        f"system#1 sys system 8 b:0/8 {format_window(5, 12)}\n"
        f"system#2 sys system 1 c:0/1 {format_window(-1, 1)}\n"
    )
    queues = [make_idle_queue(hosts.replace(" ", ""), f"HOSTS:  {hosts}") for hosts in ("a", "a b", "a c", "c")]
    output = publish(queues, [make_host(name) for name in "abc"], reservations=reservations)
    assert [match_queues(output, wall_minutes=hours * 60) for hours in (1, 4, 6)] == [
        {"a", "ab", "ac"},
        {"ab", "ac"},
        {"ac"},
    ]
    assert output.shares["ac"]["FreeSlots"] == 8


def test_lsf_job_that_cannot_start_does_not_raise_waiting_time(publish):
    ready_cases = [
        {"PEND_REASON": "Job slot limit reached: 2 hosts;"},
        {"PEND_REASON": "The queue has reached its job slot limit;", "PENDSTATE": "EPEND"},
        {"NREQ_SLOT": "16"},
    ]
    held_cases = [
        {"NREQ_SLOT": "17"},
        {"STAT": "PSUSP"},
        {"PENDSTATE": "IPEND"},
        {"PEND_REASON": "Job dependency condition not satisfied;"},
        {"PEND_REASON": "Dependency condition invalid or never satisfied;"},
        {"PEND_REASON": "The job has a specified start time;"},
        {"PEND_REASON": "There are no suitable hosts for the job;"},
        {"PEND_REASON": "The job array has reached its running element limit;"},
        {"PEND_REASON": "User has reached the per-user job slot limit of the queue;"},
        {"PEND_REASON": "One of the user's groups has reached its job slot limit;"},
    ]
    cases = {f"q{index}": fields for index, fields in enumerate(ready_cases + held_cases)}
    jobs = [make_job(name[1:], "PEND", QUEUE=name, PEND_TIME="5000") | fields for name, fields in cases.items()]
    shares = publish(map(make_idle_queue, cases), jobs=jobs).shares
    assert {shares[name]["WaitingJobs"] for name in cases} == {1}
    assert [fields for name, fields in cases.items() if shares[name]["EstimatedAverageWaitingTime"]] == ready_cases
