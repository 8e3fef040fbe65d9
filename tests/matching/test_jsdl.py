"""Parsing JSDL, and matching the requests in it."""

import pytest
from lxml import etree

import glueman
from glueman.matching.jobs import read_job
from glueman.matching.resources import ResourceType
from tests.matching.support import (
    build_cluster,
    build_jsdl,
    build_section,
    describe_match,
    make_valid_snapshot,
    make_xml,
)
from tests.support.system import require_shared

CLUSTER = build_cluster(
    share={
        "MaxWallTime": 3600,
        "MaxCPUTime": 1800,
        "MinCPUTime": 60,
        "MaxMainMemory": 4000,
        "MaxSlotsPerJob": 32,
        "MaxVirtualMemory": 8000,
        "MaxDiskSpace": 20,
    },
    nodes={"LogicalCPUs": 16, "TotalInstances": 4, "CPUClockSpeed": 2500, "OSName": "debian", "OSVersion": "12.5"},
    software=[{"AppName": "Gaussian", "AppVersion": "16"}, {"AppName": "mpich", "ParallelSupport": "mpi"}],
) + build_section(
    "ToStorageService", "urn:m", LocalPath="/data", RemotePath="/", ComputingServiceID="urn:ce", StorageServiceID="se"
)


def make_range(low, high):
    return make_xml("Range", make_xml("LowerBound", low) + make_xml("UpperBound", high))


def make_exclusive_bound(element_name, side, bound):
    """Return the element `element_name` with an exclusive `bound`. `side` is "Lower" or "Upper"."""
    return make_xml(f'{element_name}/{side}BoundedRange exclusiveBound="true"', bound)


def make_operating_system(name, version=None):
    content = make_xml("OperatingSystemType/OperatingSystemName", name)
    if version:
        content += make_xml("OperatingSystemVersion", version)
    return make_xml("OperatingSystem", content)


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        (make_xml("IndividualPhysicalMemory/LowerBoundedRange", "4.0E9"), "ok"),
        (make_xml("IndividualPhysicalMemory/LowerBoundedRange", 4 * 10**9 + 1), "refused: MaxMainMemory is 4000 MB"),
        (make_xml('IndividualPhysicalMemory/LowerBoundedRange exclusiveBound="true"', 4e9), "refused: MaxMainMemory"),
        (make_xml('IndividualPhysicalMemory/Exact epsilon="1e9"', 5e9), "ok"),
        (make_xml("IndividualPhysicalMemory/UpperBoundedRange", 5e9), "ok"),
        (make_xml("IndividualVirtualMemory/Exact", 9e9), "refused: MaxVirtualMemory is 8000 MB"),
        (make_xml("TotalPhysicalMemory/Exact", 5e9), "refused: MaxMainMemory"),
        (make_xml("IndividualDiskSpace/Exact", 2e10), "ok"),
        (make_xml("TotalDiskSpace/Exact", 2.1e10), "refused: MaxDiskSpace is 20 GB"),
        (make_xml("IndividualCPUTime", make_range(1000, 9000)), "ok"),
        (make_xml("IndividualCPUTime", make_range(1801, "INF")), "refused: MaxCPUTime is 1800 s"),
        (make_xml("IndividualCPUTime/UpperBoundedRange", 59), "refused: MinCPUTime is 60 s"),
        (make_xml("IndividualCPUTime", make_xml("Exact", 10) + make_xml("Exact", 9000)), "refused"),
        (make_xml("IndividualCPUTime", make_xml("Exact", 10) + make_xml("Exact", 100)), "ok"),
        (make_xml("TotalCPUTime/Exact", 7200) + make_xml("TotalCPUCount/Exact", 4), "ok"),
        (
            make_xml("TotalCPUTime/Exact", 7201) + make_xml("TotalCPUCount/Exact", 4),
            "refused: MaxCPUTime is 1800 s for each of 4",
        ),
        (make_xml("IndividualCPUCount/Exact", 17), "refused: LogicalCPUs is 16"),
        (make_xml("IndividualCPUCount/Exact", 16) + make_xml("TotalResourceCount/Exact", 2), "ok"),
        (
            make_xml("IndividualCPUCount/Exact", 16) + make_xml("TotalResourceCount/Exact", 3),
            "refused: MaxSlotsPerJob is 32",
        ),
        (make_xml("TotalResourceCount/Exact", 5), "refused: TotalInstances is 4"),
        (make_xml("TotalCPUCount/Exact", 17) + make_xml("TotalResourceCount/Exact", 1), "refused: LogicalCPUs is 16"),
        (make_xml("TotalCPUCount/Exact", 32) + make_xml("TotalResourceCount/UpperBoundedRange", 2), "ok"),
        (make_exclusive_bound("TotalCPUCount", "Lower", 1) + make_xml("TotalCPUTime/Exact", 3600), "ok"),
        (
            make_exclusive_bound("TotalResourceCount", "Lower", 2) + make_xml("IndividualCPUCount/Exact", 12),
            "refused: MaxSlotsPerJob",
        ),
        (
            make_exclusive_bound("TotalResourceCount", "Upper", 2) + make_xml("TotalCPUCount/Exact", 24),
            "refused: LogicalCPUs is 16",
        ),
        (make_exclusive_bound("TotalResourceCount", "Upper", 2.5) + make_xml("TotalCPUCount/Exact", 24), "ok"),
        (make_exclusive_bound("TotalCPUCount", "Upper", "INF"), "ok"),
        (make_xml("TotalCPUCount", make_range(-1, 4)), "ok"),
        (make_xml("IndividualCPUTime", make_range("-1.0E3", 59)), "refused: MinCPUTime is 60 s"),
        (make_xml("IndividualCPUTime/Exact", 7200) + make_xml("IndividualCPUCount/Exact", 4), "ok"),
        (make_xml("IndividualCPUTime/Exact", 7201) + make_xml("IndividualCPUCount/Exact", 4), "refused: MaxCPUTime"),
        (make_xml("IndividualPhysicalMemory/Exact", 2e9) + make_xml("TotalResourceCount/Exact", 2), "ok"),
        (
            make_xml("IndividualPhysicalMemory/Exact", 3e9) + make_xml("TotalResourceCount/Exact", 2),
            "unjudged: MaxMainMemory",
        ),
        (
            make_xml("CPUArchitecture", make_xml("CPUArchitectureName", "x86") + make_xml("Flags", "avx2")),
            "unjudged: unknown JSDL 1.0 element",
        ),
        (make_xml("OperatingSystem/Kernel", "6.1"), "unjudged: unknown JSDL 1.0 element"),
        (make_xml('FileSystem name="D"/FileSystemType', "normal"), "unjudged: the element has no MountPoint"),
        (make_xml('FileSystem name="HOME"', ""), "ok"),
        (make_xml("TotalResourceCount/Exact", 4) + make_xml("TotalCPUTime/Exact", 7200), "ok"),
        (make_xml("IndividualCPUSpeed/LowerBoundedRange", 2.5e9), "ok"),
        (make_xml("IndividualCPUSpeed/UpperBoundedRange", 2e9), "refused: CPUClockSpeed is 2500 MHz"),
        (make_xml("CPUArchitecture/CPUArchitectureName", "x86_64"), "ok"),
        (make_xml("CPUArchitecture/CPUArchitectureName", "x86"), "ok"),
        (make_xml("CPUArchitecture/CPUArchitectureName", "x86_32"), "ok"),
        (make_xml("CPUArchitecture/CPUArchitectureName", "arm"), "refused: Platform is amd64"),
        (make_xml("CPUArchitecture/CPUArchitectureName", "other"), "unjudged"),
        (make_operating_system("LINUX"), "ok"),
        (make_operating_system("LINUX", "12"), "ok"),
        (make_operating_system("LINUX", "1"), "refused: the system is linux debian 12.5"),
        (make_operating_system("Windows_XP"), "refused"),
        (make_operating_system("Not_Applicable"), "unjudged: the element names no specific operating system"),
        (make_xml("CandidateHosts", make_xml("HostName", "a") + make_xml("HostName", "CE.example.org")), "ok"),
        (make_xml("CandidateHosts/HostName", "a"), "refused: at the endpoint, the host is ce.example.org"),
        (make_xml('FileSystem name="D"/MountPoint', "/data/atlas"), "ok"),
        (make_xml('FileSystem name="D"/MountPoint', "/database"), "refused: the service mounts /data"),
        (make_xml('FileSystem name="D"/MountSource', "se:/export"), "ok"),
        (make_xml('FileSystem name="D"/MountSource', "far:/export"), "refused"),
        (make_xml('FileSystem name="SCRATCH"/DiskSpace/Exact', 3e10), "refused: MaxDiskSpace"),
        (make_xml('FileSystem name="HOME"/DiskSpace/Exact', 3e10), "unjudged"),
        (make_xml("ExclusiveExecution", "false"), "ok"),
        (make_xml("ExclusiveExecution", "true"), "unjudged: GLUE 2.0 has no attribute for this requirement"),
        (
            make_xml("RunTimeEnvironment", make_xml("Name", "Gaussian") + make_xml("Version/Exact", "9")),
            "refused: the version of Gaussian is 16",
        ),
        (make_xml("TotalCpuCount/Exact", 99), "unjudged: unknown JSDL 1.0 element; did you mean TotalCPUCount?"),
    ],
)
def test_match_checks_jsdl_resources_against_cluster(resources, expected):
    assert describe_match(build_jsdl(resources), CLUSTER).startswith(expected)


@pytest.mark.parametrize(
    ("application", "expected"),
    [
        (make_xml("ApplicationName", "Gaussian"), "ok"),
        (
            make_xml("ApplicationName", "Gaussian") + make_xml("ApplicationVersion", "09"),
            "refused: the version of Gaussian is 16",
        ),
        (make_xml("p:POSIXApplication/p:WallTimeLimit", 3600), "ok"),
        (make_xml("p:POSIXApplication/p:WallTimeLimit", 3601), "refused: MaxWallTime is 3600 s"),
        (make_xml("p:POSIXApplication/p:CPUTimeLimit", 1801), "refused: MaxCPUTime"),
        (make_xml("p:POSIXApplication/p:MemoryLimit", 2**32), "refused: MaxMainMemory"),
        (make_xml("p:POSIXApplication/p:StackSizeLimit", 1), "unjudged"),
        (make_xml("h:HPCProfileApplication/h:Executable", "/bin/true"), "ok"),
        (make_xml("s:SPMDApplication", make_xml("s:NumberOfProcesses", 16) + make_xml("s:ThreadsPerProcess", 2)), "ok"),
        (
            make_xml("s:SPMDApplication", make_xml("s:NumberOfProcesses", 16) + make_xml("s:ThreadsPerProcess", 3)),
            "refused: MaxSlots",
        ),
        (
            make_xml("s:SPMDApplication", make_xml("s:NumberOfProcesses", 1) + make_xml("s:ThreadsPerProcess", 17)),
            "refused: Logical",
        ),
        (make_xml("s:SPMDApplication/s:SPMDVariation", "http://www.ogf.org/jsdl/2007/02/jsdl-spmd/MPI"), "ok"),
        (make_xml("s:SPMDApplication/s:SPMDVariation", "http://www.ogf.org/jsdl/2007/02/jsdl-spmd/PVM"), "unjudged"),
    ],
)
def test_match_checks_jsdl_application_against_cluster(application, expected):
    assert describe_match(build_jsdl(application=application), CLUSTER).startswith(expected)


@pytest.mark.parametrize(
    ("counts", "max_bytes"),
    [
        (make_xml("TotalCPUCount/Exact", 8), 8 * 64e9),
        (make_xml("TotalCPUCount/Exact", 8) + make_xml("IndividualCPUCount/Exact", 4), 2 * 64e9),
        (make_xml("TotalCPUCount/Exact", 8) + make_xml("TotalResourceCount/UpperBoundedRange", 2), 2 * 64e9),
        (make_xml("TotalResourceCount", make_range(1, 3)), 3 * 64e9),
    ],
)
def test_match_divides_total_memory_among_allowed_nodes(counts, max_bytes):
    cluster = build_cluster(nodes={"LogicalCPUs": 16, "TotalInstances": 10}, manager={"TotalSlots": 160})
    job_at_limit = build_jsdl(counts + make_xml("TotalPhysicalMemory/Exact", max_bytes))
    job_over_limit = build_jsdl(counts + make_xml("TotalPhysicalMemory/Exact", max_bytes + 8))
    assert describe_match(job_at_limit, cluster) == "ok"
    assert describe_match(job_over_limit, cluster).startswith("refused: MainMemory")


@pytest.mark.parametrize(
    ("schema_name", "parent_name"),
    [("jsdl.xsd", "Resources"), ("jsdl-posix.xsd", "POSIXApplication"), ("jsdl-hpcp.xsd", "HPCProfileApplication")],
)
def test_read_job_recognizes_every_element_of_official_schema(schema_name, parent_name):
    schema = etree.parse(require_shared(f"standards/bes/{schema_name}"))
    declarations = schema.findall(f"{{*}}complexType[@name='{parent_name}_Type']//{{*}}element")
    assert len(declarations) > 5
    for declaration in declarations:
        qualified_name = declaration.get("ref") or declaration.get("name")
        name = qualified_name.rpartition(":")[2]
        content = make_xml("HostName", "a") if name == "CandidateHosts" else "1"
        (requests,) = read_job(build_jsdl(make_xml(name, content)), "job")
        messages = [request.value for request in requests if request.resource_type is ResourceType.UNSUPPORTED]
        assert not any("unknown JSDL 1.0 element" in message for message in messages), name


def test_match_reports_each_element_of_unknown_dialect():
    job = require_shared("samples/jsdl/arc-gin-profile-example.xml").read_bytes()
    matches = glueman.match(make_valid_snapshot(CLUSTER), job)
    assert {"Platform", "Slots", "NodeAccess"} < {reason.requirement.split()[0] for reason in matches.unjudged}


CANONICAL_JOB = build_jsdl(make_xml("TotalCPUCount/Exact", 4), make_xml("ApplicationName", "Génie"))


@pytest.mark.parametrize(
    "variant",
    [
        CANONICAL_JOB.encode("utf-8-sig"),
        CANONICAL_JOB.replace("\n", "\r\n"),
        f"\n{CANONICAL_JOB}",
        f"\n{CANONICAL_JOB}".encode(),
        CANONICAL_JOB.replace("UTF-8", "UTF-16").encode("utf-16"),
        CANONICAL_JOB.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        CANONICAL_JOB.replace("UTF-8", "ISO-8859-1"),
        CANONICAL_JOB.replace(">4<", "><!-- four -->\n 4 <"),
    ],
)
def test_read_job_ignores_encoding_whitespace_and_comments(variant):
    assert read_job(variant, "job") == read_job(CANONICAL_JOB.encode(), "job")


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        (make_xml("TotalCPUCount/Exact", "four"), 'invalid value "four" in Exact; expected a number'),
        (make_xml("TotalPhysicalMemory/Exact", "2 GB"), "JSDL counts in bytes"),
        (make_xml("TotalCPUCount/Exact", "NaN"), "expected a number"),
        (make_xml("TotalCPUCount/Exact", "1e999"), "must be 0 or more, and below 1e+30"),
        (make_xml("TotalCPUCount", -1), "must be 0 or more"),
        (make_xml("TotalCPUCount/Exact", -1), "no amount lies in the range = -1"),
        (make_xml("TotalCPUCount", make_range(5, 2)), "no amount lies in the range >= 5 and <= 2"),
        (make_xml("TotalCPUCount/Range/LowerBound", 1), "Range needs a LowerBound and an UpperBound"),
        (make_xml("TotalCPUCount/Min", 1), 'unknown range type "Min"'),
        (make_xml("ExclusiveExecution", "maybe"), "expected true or false"),
        (make_xml("TotalCPUCount/Exact", 1) * 2, "TotalCPUCount is given twice"),
        pytest.param(make_xml("CandidateHosts/HostName", "a" * 1001), "longer than 1000 characters", id="length"),
        ("<TotalCPUCount>", "not well-formed"),
    ],
)
def test_read_job_reports_cause_and_line_of_invalid_element(resources, message):
    with pytest.raises(glueman.GluemanError, match=r"^job:6: ") as exc_info:
        read_job(build_jsdl(resources), "job")
    assert message in str(exc_info.value)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("<ActivityDescription/>", "a JSDL job starts with JobDefinition"),
        ("<JobDefinition/>", "has no JobDescription"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><JobDefinition>&b;</JobDefinition>', "DOCTYPE"),
        pytest.param(build_jsdl(make_xml("/".join(["Resources"] * 62), "")), "nested more than 64 deep", id="depth"),
        pytest.param(build_jsdl("<a/>" * 1001), "more than 1000 requirements", id="requirements"),
        pytest.param(build_jsdl("<a/>" * 10**6), "more than 100000 tags", id="tags"),
    ],
)
def test_read_job_rejects_invalid_document(job, message):
    with pytest.raises(glueman.GluemanError, match=message):
        read_job(job, "job")
