"""Compare the results of GLUEMan with those of ARC's broker, on queues that accept and refuse each job."""

import re

import pytest

import glueman
from benchmarks.match import serve_to_arc
from tests.matching.support import build_cluster, build_jsdl, build_xrsl, make_valid_snapshot, make_xml
from tests.support.arc import ArcClient
from tests.support.system import require_shared, require_system_file


def make_applications(*names):
    """Return the attributes of one application for each of `names`, which are "NAME" or "NAME VERSION"."""
    return [dict(zip(("AppName", "AppVersion"), name.split())) for name in names]


def build_queue(
    name,
    wall_seconds,
    cpu_seconds,
    max_slots,
    memory_mb,
    disk_gb,
    *applications,
    share=frozendict(),
    nodes=frozendict(),
    endpoint=frozendict(),
    total_slots=1000,
):
    """Return a cluster with the one queue `name`. `share`, `nodes` and `endpoint` override further attributes."""
    limits = {
        "MaxWallTime": wall_seconds,
        "MaxCPUTime": cpu_seconds,
        "MaxSlotsPerJob": max_slots,
        "MaxDiskSpace": disk_gb,
    }
    return build_cluster(
        share={"Name": f"{name}_vo", "MappingQueue": name, **limits, **share},
        nodes={"MainMemorySize": memory_mb, "LogicalCPUs": 16, **nodes},
        manager={"TotalSlots": total_slots, "WorkingAreaFree": 50, "WorkingAreaLifeTime": wall_seconds * 10},
        endpoint={"ImplementationName": "nordugrid-arc", "ImplementationVersion": "6.17.0", **endpoint},
        software=make_applications(*applications),
    )


ALL_APPLICATIONS = ("Date 1.0", "Sleep 1.0", "OpenMPI", "ENV/PROXY", "APPS/ROOT 6.30", "APPS/ROOT 5.34")
FUTURE_DOWNTIME = {"DowntimeStart": "2037-01-01T00:00:00Z", "DowntimeEnd": "2037-01-09T00:00:00Z"}
QUEUES = {
    "large": build_queue(
        "nordugrid", 10**6, 10**6, 128, 64000, 100, *ALL_APPLICATIONS, nodes={"ConnectivityIn": "true"}
    ),
    "tiny": build_queue(
        "tiny", 59, 29, 5, 99, 1, "APPS/ROOT 6.4", nodes={"Platform": "i386", "ConnectivityOut": "false"}
    ),
    "at the limit": build_queue("exact", 60, 60, 6, 100, 2, "Date 2.0", "APPS/ROOT 6.30", endpoint=FUTURE_DOWNTIME),
    "with minimums": build_queue(
        "long", 86400, 86400, 8, 4000, 10, "Sleep 1.0", share={"MinCPUTime": 120, "MinWallTime": 120}
    ),
    "small cluster": build_queue("nordugrid", 7200, 3600, 64, 2000, 5, "Date 1.0", "APPS/ROOT 10.1", total_slots=4),
    "newer": build_queue("short", 300, 300, 8, 2000, 5, "ENV/PROXY", endpoint={"ImplementationVersion": "7.0.0"}),
    "critical": build_queue(
        "nordugrid", 10**6, 10**6, 128, 64000, 100, *ALL_APPLICATIONS, endpoint={"HealthState": "critical"}
    ),
}
XRSL_RELATIONS = [
    *(f'(walltime="{time}")' for time in ("2 hours", "121", "1 day", "1d1", "1 h 59", "1 hour, 61 minutes", "PT5M")),
    '(walltime="1 week")',
    '(walltime="60 seconds")',
    "(cputime=60)",
    "(cputime=61)",
    "(cputime=240)(count=4)",
    "(cputime=6)(count=6)",
    "(memory>=2000)",
    "(memory=2001)",
    "(memory<=4000)",
    "(disk=2000)",
    "(disk=5200)",
    "(disk=60000)",
    "(count=8)",
    "(lifetime=11)",
    "(queue!=nordugrid)",
    "(queue=long_vo)",
    "(architecture=i386)",
    "(nodeaccess=inbound)",
    "(nodeaccess=outbound)",
    '(starttime="2037-01-05 12:00:00")',
    "(middleware>=nordugrid-arc-7.0.0)",
    "(runtimeenvironment=ENV/PROXY)",
    *(f"(runtimeenvironment{operator}APPS/ROOT-6.30)" for operator in ("=", "!=", "<", "<=", ">", ">=")),
    "(runtimeenvironment>=APPS/ROOT-6.5)(runtimeenvironment=ENV/PROXY)",
    "(|(queue=tiny)(memory=4000))",
    '(rsl_substitution=("V" "6.4"))(runtimeenvironment=APPS/ROOT-$(V))',
]
# ARC cannot read JSDL, so it receives the same requirements in xRSL.
JSDL_AS_XRSL = {
    **dict.fromkeys(("arc-jsdl_stage.xml", "unicore-empty.jsdl", "unicore-ex_posix.jsdl", "unicore-posix.jsdl"), ""),
    **dict.fromkeys(("unicore-staging_1.jsdl", "unicore-sweep-example1.xml"), ""),
    "unicore-date.jsdl": "(runtimeenvironment=Date-1.0)",
    "unicore-date_with_resources.jsdl": '(runtimeenvironment>=Date)(cputime="30 seconds")',
    "unicore-hpcp_sleep.jsdl": "(runtimeenvironment=Sleep-1.0)",
    "unicore-hpcp_sleep_other_namespace.jsdl": "(runtimeenvironment=Sleep-1.0)",
    "unicore-spmd.jsdl": "(count=8)(countpernode=4)",
    "unicore-spmd2.jsdl": "(count=8)(countpernode=8)",
    "arc-gin-profile-example.xml": "(runtimeenvironment=Atlas-1.1)",
}
RANGE_FRAGMENTS = ("unicore-range1.jsdl", "unicore-range2.jsdl", "unicore-range3.jsdl")


@pytest.fixture(scope="module")
def arc(tmp_path_factory):
    require_system_file("/usr/lib/arc/libaccARCREST.so")
    return ArcClient(tmp_path_factory.mktemp("arc"))


def match_with_arc(arc, cluster, jobs):
    """Return, for each of `jobs`, whether ARC's broker accepts it on `cluster`."""
    document = glueman.render(make_valid_snapshot(cluster), "xml-arc").encode()
    with serve_to_arc(document) as url:
        # The samples name input files on third-party hosts, which ARC must not contact.
        return arc.get_verdicts(url, [re.sub(r"http://[^/]+", url, job) for job in jobs])


def match_with_glueman(cluster, jobs):
    """Return, for each of `jobs`, whether GLUEMan accepts it on `cluster`."""
    snapshot = make_valid_snapshot(cluster)
    return [bool(glueman.match(snapshot, job).ranked) for job in jobs]


def compare_brokers(arc, jobs, arc_jobs):
    """Assert that GLUEMan on `jobs` agrees with ARC on the equivalent `arc_jobs`, for all `QUEUES`.

    Return the names of the accepting queues for each of `jobs`.
    """
    accepting_queues = {job: set() for job in jobs}
    for queue_name, cluster in QUEUES.items():
        glueman_results = dict(zip(jobs, match_with_glueman(cluster, jobs)))
        arc_results = dict(zip(jobs, match_with_arc(arc, cluster, arc_jobs)))
        assert glueman_results == arc_results, queue_name
        for job, is_accepted in glueman_results.items():
            if is_accepted:
                accepting_queues[job].add(queue_name)
    return accepting_queues


def test_match_agrees_with_arc_on_xrsl_samples(arc):
    # Some samples are templates in which arctest replaces %d.
    jobs = [path.read_text().replace("%d", "5") for path in sorted(require_shared("samples/xrsl").iterdir())]
    for job, queue_names in compare_brokers(arc, jobs, jobs).items():
        has_requests = bool(re.search(r"(?i)\((count|cputime|walltime|memory|queue)", job))
        assert "large" in queue_names
        assert "critical" not in queue_names
        assert ("tiny" in queue_names) != has_requests, job


def test_match_agrees_with_arc_on_jsdl_samples(arc):
    directory = require_shared("samples/jsdl")
    assert {path.name for path in directory.iterdir()} == {*JSDL_AS_XRSL, *RANGE_FRAGMENTS}
    jobs = [(directory / name).read_text() for name in JSDL_AS_XRSL]
    arc_jobs = [build_xrsl(relations) for relations in JSDL_AS_XRSL.values()]
    for name in RANGE_FRAGMENTS:
        jobs.append(build_jsdl((directory / name).read_text()))
        arc_jobs.append(build_xrsl("(count=1)"))
    accepting_queues = compare_brokers(arc, jobs, arc_jobs)
    assert len(set(map(frozenset, accepting_queues.values()))) >= 5


def test_match_agrees_with_arc_on_operators_units_and_versions(arc):
    jobs = [build_xrsl(relations) for relations in XRSL_RELATIONS]
    accepting_queues = compare_brokers(arc, jobs, jobs)
    # Every other job is accepted by some healthy queues and refused by others.
    healthy_queue_count = len(QUEUES) - 1
    uniform_jobs = [job for job, names in accepting_queues.items() if len(names) in (0, healthy_queue_count)]
    assert uniform_jobs == [build_xrsl("(disk=60000)"), build_xrsl("(queue=long_vo)")]


def test_arc_rejects_jsdl(arc):
    job = build_jsdl(application=make_xml("p:POSIXApplication/p:Executable", "/bin/true"))
    with pytest.raises(ValueError, match="Invalid JobDescription"):
        match_with_arc(arc, QUEUES["large"], [job])


def test_match_rejects_invalid_amount_that_arc_ignores(arc):
    job = build_xrsl("(cputime=%d)")
    assert match_with_arc(arc, QUEUES["large"], [job]) == [True]
    with pytest.raises(glueman.GluemanError, match="expected minutes"):
        match_with_glueman(QUEUES["large"], [job])


CURRENT_DOWNTIME = {"DowntimeStart": "2020-01-01T00:00:00Z", "DowntimeEnd": "2037-01-01T00:00:00Z"}
DEBIAN_12 = {"OSName": "debian", "OSVersion": "12"}


@pytest.mark.parametrize(
    ("relations", "overrides", "is_accepted_by_glueman"),
    [
        ("", {"share": {"ServingState": "draining"}}, False),
        ("", {"endpoint": CURRENT_DOWNTIME}, False),
        ("(memory=3000)", {"share": {"MaxMainMemory": 2000}}, False),
        ("(memory>64000)", {}, False),
        ("(count=2)(countpernode=2)(memory=40000)", {"share": {"MaxSlotsPerJob": 2}}, False),
        ("(memory=100000)", {"nodes": [{}, {"MainMemorySize": 128000}]}, True),
        ("(disk=1024)", {"share": {"MaxDiskSpace": 1}}, False),
        ("(disk=1)", {}, True),
        ("(count=1)", {}, True),
        ("(memory=1)", {"nodes": []}, True),
        ("(count=2)(countpernode=2)", {"share": {"MaxSlotsPerJob": 2}, "nodes": {"LogicalCPUs": 1}}, False),
        ("(count=2)(walltime=2)", {"share": {"MaxSlotsPerJob": 2, "MaxMultiSlotWallTime": 60}}, False),
        ("(cputime=2)", {"share": {"MaxCPUTime": 60, "MaxTotalCPUTime": 600}}, False),
        ("(memory=500000)", {"nodes": {"MainMemorySize": 444444}}, True),
        ("(architecture=x86_64)", {}, True),
        ("(opsys=debian-12)", {"nodes": DEBIAN_12}, True),
        ("(runtimeenvironment=ROOT)", {"software": make_applications("ROOT 6.30")}, True),
        ("(runtimeenvironment>=ROOT-6)", {"software": make_applications("ROOT 6.0")}, True),
        ("(runtimeenvironment=X)", {"software": {"AppName": "X", "State": "installedbroken"}}, False),
        ("(cluster=other.example.org)", {}, False),
    ],
)
def test_match_differs_from_arc_as_documented(arc, relations, overrides, is_accepted_by_glueman):
    cluster = build_cluster(**overrides)
    jobs = [build_xrsl(relations)]
    assert match_with_glueman(cluster, jobs) == [is_accepted_by_glueman]
    assert match_with_arc(arc, cluster, jobs) == [not is_accepted_by_glueman]
