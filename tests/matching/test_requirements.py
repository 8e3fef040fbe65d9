"""How each type of request is checked against a share, its endpoints and its nodes."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import glueman
from glueman.formats.bes.jobs import accepts_jobs
from tests.matching.support import build_cluster, build_section, build_xrsl, describe_match, make_valid_snapshot
from tests.support.data import make_snapshot

PLACEHOLDER = 999999999
LARGE_AND_ARM = {"nodes": [{"MainMemorySize": 256000}, {"Platform": "aarch64"}]}
EIGHT_CPUS = {"nodes": {"LogicalCPUs": 8}, "manager": {"TotalSlots": 80}}
DOWNTIME_AT_11 = {"endpoint": {"DowntimeStart": "2090-01-01T11:00:00Z"}, "share": {"MaxWallTime": 3600}}
ONE_NODE = "(count=8)(countpernode=8)"


def make_application(name, version=None, **attributes):
    return {"AppName": name, "AppVersion": version, **attributes}


def format_relative_time(hours):
    """Return the time that is `hours` from now, or None if `hours` is None."""
    if hours is None:
        return None
    return (datetime.now(UTC) + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


def make_downtime(start_hours, end_hours):
    """Return the overrides for a downtime between `start_hours` and `end_hours` from now."""
    downtime = {"DowntimeStart": format_relative_time(start_hours), "DowntimeEnd": format_relative_time(end_hours)}
    return {"endpoint": downtime}


def make_memory_limit(megabytes):
    return EIGHT_CPUS | {"share": {"MaxMainMemory": megabytes}}


@pytest.mark.parametrize(
    ("relations", "overrides", "expected"),
    [
        ("", {"share": {"ServingState": "queueing"}, "endpoint": {"HealthState": "warning"}}, "ok"),
        ("", {"share": {"ServingState": "closed"}}, "refused: ServingState is closed"),
        ("", {"endpoint": {"ServingState": "draining"}}, "refused: at the endpoint, ServingState is draining"),
        ("", {"endpoint": {"HealthState": "unknown"}}, "refused: at the endpoint, HealthState is unknown"),
        (
            "",
            {"endpoint": {"Capability": "information.discovery"}},
            "refused: at the endpoint, Capability does not include job creation",
        ),
        ("", {"endpoint": []}, "refused: no ComputingEndpoint"),
        ("", {"endpoint": [{"HealthState": "critical"}, {}], "share": {"EndpointID": "urn:ce/endpoint"}}, "refused"),
        ("(memory=1)", {"share": {"EndpointID": "urn:gone", "ResourceID": "urn:gone"}}, "ok"),
        ("", make_downtime(-1, 1), "refused: at the endpoint, a downtime is scheduled from"),
        ("", make_downtime(-1, None), "refused"),
        ("", make_downtime(None, 1), "refused"),
        ("", make_downtime(-2, -1), "ok"),
        ("(walltime=60)", make_downtime(2, 3) | {"share": {"MaxWallTime": 10**5}}, "ok"),
        ("(walltime=180)", make_downtime(2, 3), "refused"),
        ("(walltime=99999999999999999)", make_downtime(2, 3), "refused"),
        # The default ID would contain the current time, and so differ between pytest-xdist workers.
        pytest.param(f"(starttime={format_relative_time(2)})", make_downtime(-1, 1), "ok", id="start-after-downtime"),
        ("(walltime=60)", {"share": {"MaxWallTime": PLACEHOLDER}}, "unjudged: MaxWallTime is not published"),
        ("(walltime=60)", {"share": {"MaxWallTime": 3600, "MinWallTime": PLACEHOLDER}}, "ok"),
        ("(walltime=60)", {"share": {"MaxWallTime": 0}}, "refused: MaxWallTime is 0 s"),
        (
            "(walltime=2)(count=2)",
            {"share": {"MaxWallTime": 60, "MaxMultiSlotWallTime": 120, "MaxSlotsPerJob": 2}},
            "ok",
        ),
        ("(cputime=60)(count=4)", {"share": {"MaxTotalCPUTime": 3599}}, "refused: MaxTotalCPUTime is 3599 s"),
        ("(memory=64001)", {"share": {"MaxMainMemory": 10**6}}, "refused: MainMemorySize is 64000 MB"),
        (
            "(memory=1)",
            {"nodes": {"MainMemorySize": PLACEHOLDER}},
            "unjudged: MaxMainMemory is not published, and Main",
        ),
        ("(memory=1)", {"nodes": [], "manager": [], "share": {"MaxMainMemory": 1}}, "ok"),
        ("(disk=2001)", {"manager": {"WorkingAreaFree": 2}}, "refused: WorkingAreaFree is 2 GB"),
        ("(count=9)", {"nodes": [], "manager": {"TotalLogicalCPUs": 8}}, "refused: TotalLogicalCPUs is 8"),
        ("(memory=100000)", LARGE_AND_ARM, "ok"),
        ("(architecture=arm64)", LARGE_AND_ARM, "ok"),
        ("(architecture!=x86_64)", {}, "refused: Platform is amd64"),
        (
            "(memory=100000)(architecture=arm64)",
            LARGE_AND_ARM,
            "refused: Platform is amd64 (urn:ce/nodes); MainMemorySize is 64000 MB (urn:ce/nodes2)",
        ),
        ("(memory=100000)", LARGE_AND_ARM | {"share": {"ResourceID": "urn:ce/nodes2"}}, "refused"),
        ("(architecture=amd64)", {"nodes": {"Platform": "UNDEFINEDVALUE"}}, "unjudged"),
        ("(nodeaccess=inbound)", {"nodes": {"ConnectivityIn": "undefined"}}, "unjudged"),
        ("(architecture=ppc64le)", {"nodes": {"Platform": "powerpc"}}, "unjudged: Platform is powerpc, which does not"),
        ("(architecture=ppc64le)", {"nodes": {"Platform": "ppc64"}}, "refused"),
        ("(opsys=linux)", {}, "ok"),
        ("(opsys=debian)", {}, "unjudged: OSName is not published"),
        ("(opsys=windows)", {}, "refused"),
        ("(opsys>=Debian-9)", {"nodes": {"OSName": "debian", "OSVersion": "12"}}, "ok"),
        ("(opsys>=debian-9)", {"nodes": {"OSName": "debian"}}, "unjudged"),
        ("(opsys!=debian)", {"nodes": {"OSName": "debian"}}, "refused"),
        ("(runtimeenvironment=R)", {"software": make_application("ROOT")}, "refused: R is not installed"),
        ("(runtimeenvironment>=R-4.9)", {"software": make_application("R", "4.10")}, "ok"),
        ("(runtimeenvironment>=R-4.9)", {"software": make_application("R-4.10")}, "ok"),
        (
            "(runtimeenvironment=R-4.9 an option)",
            {"software": make_application("R", "4.10")},
            "refused: the version of R is 4.10",
        ),
        (
            "(runtimeenvironment>=R-4.9)",
            {"software": make_application("R", "4.9rc1")},
            "unjudged: the versions cannot be compared",
        ),
        ("(runtimeenvironment>=R-4.9)", {"software": make_application("R", "5.0rc1")}, "ok"),
        ("(runtimeenvironment=R-4)", {"software": make_application("R", "UNDEFINEDVALUE")}, "unjudged"),
        (
            "(runtimeenvironment=R)(memory=99000)",
            LARGE_AND_ARM | {"software": make_application("R", ResourceID="urn:ce/nodes")},
            "ok",
        ),
        (
            "(runtimeenvironment=R)(memory=99000)",
            LARGE_AND_ARM | {"software": make_application("R", ResourceID="urn:ce/nodes2")},
            "refused",
        ),
        ("(cluster=ce)", {"endpoint": {"URL": "condor://CE:9619"}}, "ok"),
        ("(|(queue=a)(queue=b))", {}, "refused: the queue is long; the queue is long"),
        ("(|(walltime=1)(queue=long))", {}, "ok"),
        ("(walltme=60)", {}, "unjudged: unknown xRSL attribute; did you mean walltime?"),
        ("(gridtime=60)", {}, "unjudged"),
        (f"{ONE_NODE}(memory=8000MB)", EIGHT_CPUS, "ok"),
        (f"{ONE_NODE}(memory=7629)", EIGHT_CPUS, "ok"),
        (f"{ONE_NODE}(memory=8000)", EIGHT_CPUS, "unjudged: MaxMainMemory is not published, and MainMemorySize"),
        (f"{ONE_NODE}(memory=8001)", EIGHT_CPUS, "refused: MainMemorySize is 64000 MB for 8 slots on a node"),
        (f"{ONE_NODE}(memory=2000MB)", make_memory_limit(16000), "ok"),
        (
            f"{ONE_NODE}(memory=2001)",
            make_memory_limit(16000),
            "refused: MaxMainMemory is 16000 MB for 8 slots on a node",
        ),
        ("(count=4)(countpernode=8)(memory=4000MB)", make_memory_limit(16000), "ok"),
        ("(count=8)(memory=64000MB)", EIGHT_CPUS, "ok"),
        ("(count=8)(memory=2001)", make_memory_limit(16000), "unjudged: MaxMainMemory is 16000 MB, too little unless"),
        ('(cputime="3 hours")', make_downtime(2, 4), "refused: at the endpoint, a downtime is scheduled"),
        ('(cputime="3 hours")(count=2)', make_downtime(2, 4), "unjudged"),
        ("(starttime=2090-01-01T10:00:00Z)(walltime=60)", DOWNTIME_AT_11, "ok"),
        ("(starttime=2090-01-01T10:00:01Z)(walltime=60)", DOWNTIME_AT_11, "refused"),
        ("(starttime=2090-01-01T11:00:00Z)", DOWNTIME_AT_11, "refused"),
        ("(cluster=https://CE.example.org:443/arex)", {}, "ok"),
        ("(cluster!=ce.example.org:443)", {}, "refused: at the endpoint, the host is ce.example.org"),
        ("(runtimeenvironment=R)", {"software": make_application("R", ResourceID="urn:gone")}, "ok"),
        (
            "(runtimeenvironment=R)",
            {"software": make_application("R", State="Installable")},
            "unjudged: R is installable",
        ),
        (
            "(runtimeenvironment=R)",
            {"software": [make_application("R", "5", State="installable"), make_application("R", "4")]},
            "ok",
        ),
        ("(runtimeenvironment=R-6)", {"software": make_application("R", "5", State="installable")}, "refused"),
        ("(runtimeenvironment=GEANT-4-11.2)", {"software": make_application("GEANT-4", "11.2")}, "ok"),
        ("(runtimeenvironment>=GEANT-4-11.3)", {"software": make_application("GEANT-4", "11.2")}, "refused"),
        ("(runtimeenvironment=R-4.10)", {"software": make_application("R-4.10", "4.10")}, "ok"),
    ],
)
def test_match_checks_xrsl_relations_against_cluster(relations, overrides, expected):
    assert describe_match(build_xrsl(relations), build_cluster(**overrides)).startswith(expected)


def test_match_selects_endpoint_that_satisfies_all_requirements():
    endpoints = [{}, {"HealthState": "critical"}, {}]
    policies = [{"Rule": "vo:cms"}, {"Rule": "vo:atlas", "EndpointID": ["urn:ce/endpoint2", "urn:ce/endpoint3"]}]
    snapshot = make_valid_snapshot(build_cluster(endpoint=endpoints, access=policies))
    matches = glueman.match(snapshot, build_xrsl(), vo="atlas")
    assert [match.endpoint.id for match in matches.ranked] == ["urn:ce/endpoint3"]


def test_match_does_not_substitute_withheld_endpoint():
    snapshot = make_snapshot(build_cluster(endpoint=[{"URL": None}, {}], share={"EndpointID": "urn:ce/endpoint"}))
    matches = glueman.match(snapshot, build_xrsl())
    assert "no ComputingEndpoint" in matches.refused[0].reasons[0].why


@pytest.mark.parametrize(
    ("capability", "expected"), [("ExecutionManagement.JobCreation", True), ("information.discovery", False)]
)
def test_match_agrees_with_bes_and_crr_on_capability_in_any_letter_case(capability, expected):
    snapshot = make_valid_snapshot(build_cluster(endpoint={"Capability": capability}))
    (resource,) = json.loads(glueman.render(snapshot, "crr"))["computingresources"].values()
    (service,) = glueman.query(snapshot, "ComputingService")
    assert ("accesspoints" in resource) is expected
    assert accepts_jobs(snapshot, service) is expected
    assert bool(glueman.match(snapshot, build_xrsl()).ranked) is expected


STORAGE = (
    build_section("StorageService", "urn:se", Name="Disk", Type="se", QualityLevel="production")
    + build_section(
        "StorageEndpoint",
        "urn:se/x",
        URL="root://se.example.org:1094/",
        ServiceID="urn:se",
        QualityLevel="production",
        HealthState="ok",
        ServingState="production",
        InterfaceName="xroot",
    )
    + build_section("ToComputingService", "urn:1", ComputingServiceID="urn:linked", StorageServiceID="urn:se")
    + build_section("ToComputingService", "urn:2", ComputingServiceID="urn:far", StorageServiceID="urn:other")
    + build_section(
        "ToStorageService",
        "urn:3",
        LocalPath="/d",
        RemotePath="/",
        ComputingServiceID="urn:mounted",
        StorageServiceID="urn:se",
    )
)


@pytest.mark.parametrize("storage", ["urn:se", "Disk", "SE.example.org", "root://se.example.org/data/file"])
def test_close_to_finds_storage_by_id_name_host_or_url(storage):
    snapshot = make_valid_snapshot(
        build_cluster("mounted"),
        build_cluster("linked"),
        build_cluster("far"),
        build_cluster("default", share={"DefaultStorageService": "urn:se"}),
        STORAGE,
    )
    matches = glueman.match(snapshot, build_xrsl(), close_to=storage)
    assert len(matches.ranked) == 3
    assert [refusal.share.id for refusal in matches.refused] == ["urn:far/share"]
