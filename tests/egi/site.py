"""A site that passes the EGI profile, and helpers for modifying and validating it."""

import time
from itertools import batched

import glueman
from glueman.checks.profiles import collect_profile_findings
from glueman.model.times import format_utc_time
from tests.support.data import make_snapshot

NOW = int(time.time())

COMPUTING_SERVICE_ID = "urn:ce.example.org"
STORAGE_SERVICE_ID = "urn:se.example.org"
SHARE_ID = "urn:queue"
ENDPOINT_ID = "ce.example.org_HTCondorCE"

_ENDPOINT_ATTRIBUTES = """ImplementationName=x; ImplementationVersion=1; InterfaceVersion=1; IssuerCA=/CN=CA
    QualityLevel=production; HealthState=ok; ServingState=production"""
_JOB_COUNTS = "TotalJobs=100; RunningJobs=60; WaitingJobs=40"
_CAPACITY_ATTRIBUTES = "Type=online; TotalSize=10000; FreeSize=6000; UsedSize=4000; ReservedSize=0"
_POLICY_ATTRIBUTES = "Scheme=basic; Rule=vo:atlas; UserDomainID=urn:atlas"
_ATTRIBUTES_BY_CLASS = {
    "AdminDomain": "ID=SITE",
    "UserDomain": "ID=urn:atlas",
    "Location": "ID=urn:place; Place=Genève; Country=Switzerland; Latitude=46.2; Longitude=6.1; DomainID=SITE",
    "Contact": "ID=urn:contact; Detail=mailto:grid@example.org; Type=general; DomainID=SITE",
    "ComputingService": f"""ID={COMPUTING_SERVICE_ID}; Type=org.nordugrid.arex; QualityLevel=production
        AdminDomainID=SITE; Capability=executionmanagement.jobexecution; {_JOB_COUNTS}""",
    "ComputingEndpoint": f"""ID={ENDPOINT_ID}; URL=https://ce.example.org/arex; InterfaceName=org.nordugrid.arcrest
        Capability=executionmanagement.jobcreation; {_ENDPOINT_ATTRIBUTES}; {_JOB_COUNTS}
        ServiceID={COMPUTING_SERVICE_ID}""",
    "AccessPolicy": f"ID=urn:access; {_POLICY_ATTRIBUTES}; EndpointID={ENDPOINT_ID}",
    "ComputingShare": f"""ID={SHARE_ID}; Name=long; MappingQueue=long; ServingState=production; {_JOB_COUNTS}
        MinWallTime=60; DefaultWallTime=3600; MaxWallTime=7200; MaxMultiSlotWallTime=7200
        MinCPUTime=60; DefaultCPUTime=3600; MaxCPUTime=7200; MaxTotalCPUTime=7200
        MaxTotalJobs=900; MaxRunningJobs=500; MaxWaitingJobs=400; MaxUserRunningJobs=50; MaxSlotsPerJob=8
        GuaranteedMainMemory=100; MaxMainMemory=2000; GuaranteedVirtualMemory=100; MaxVirtualMemory=4000
        EstimatedAverageWaitingTime=10; EstimatedWorstWaitingTime=20; FreeSlots=5; UsedSlots=60; RequestedSlots=40
        ServiceID={COMPUTING_SERVICE_ID}; EndpointID={ENDPOINT_ID}; ResourceID=urn:nodes""",
    "MappingPolicy": f"ID=urn:mapping; {_POLICY_ATTRIBUTES}; ShareID={SHARE_ID}",
    "ComputingManager": f"""ID=urn:batch; ProductName=slurm; ProductVersion=24; TotalPhysicalCPUs=40
        TotalLogicalCPUs=640; TotalSlots=640; SlotsUsedByGridJobs=60; ServiceID={COMPUTING_SERVICE_ID}""",
    "ExecutionEnvironment": """ID=urn:nodes; Platform=amd64; TotalInstances=20; PhysicalCPUs=2; LogicalCPUs=32
        CPUMultiplicity=multicpu-multicore; CPUVendor=AMD; CPUModel=EPYC; CPUVersion=4; CPUClockSpeed=3000
        CPUTimeScalingFactor=1; WallTimeScalingFactor=1; MainMemorySize=64000; VirtualMemorySize=64000
        OSFamily=linux; OSName=Debian; OSVersion=12; ConnectivityIn=false; ConnectivityOut=true; ManagerID=urn:batch""",
    "ApplicationEnvironment": "ID=urn:app; AppName=ROOT; MaxSlots=9; MaxJobs=9; MaxUserSeats=9; ManagerID=urn:batch",
    "StorageService": f"""ID={STORAGE_SERVICE_ID}; Type=org.dcache.storage; QualityLevel=production
        Capability=data.transfer; AdminDomainID=SITE""",
    "StorageServiceCapacity": f"ID=urn:space; {_CAPACITY_ATTRIBUTES}; ServiceID={STORAGE_SERVICE_ID}",
    "StorageAccessProtocol": f"ID=urn:protocol; Type=https; Version=1; ServiceID={STORAGE_SERVICE_ID}",
    "StorageShare": f"""ID=urn:area; ServingState=production; SharingID=dedicated; AccessLatency=online
        RetentionPolicy=replica; ExpirationMode=neverexpire; ServiceID={STORAGE_SERVICE_ID}""",
    "StorageShareCapacity": f"ID=urn:area-space; {_CAPACITY_ATTRIBUTES}; ShareID=urn:area",
    "ToComputingService": f"""ID=urn:path; NetworkInfo=infiniband; Bandwidth=10000
        StorageServiceID={STORAGE_SERVICE_ID}; ComputingServiceID={COMPUTING_SERVICE_ID}""",
}


def format_time(offset_seconds):
    """Return the time `offset_seconds` after `NOW`, as a GLUE DateTime."""
    return format_utc_time(NOW + offset_seconds)


def parse_attributes(text):
    """Parse `text` such as "A=1; B=2; B=3; C" into lists of values by name. A name without "=" gets no values."""
    values_by_name = {}
    for item in text.replace("\n", ";").split(";"):
        name, separator, value = item.strip().partition("=")
        if separator:
            values_by_name.setdefault(name, []).append(value)
        elif name:
            values_by_name.setdefault(name, [])
    return values_by_name


def build_ini(**changes_by_class):
    """Return the site as INI. A change replaces or removes attributes of a class's entity; None omits the entity."""
    sections = []
    for class_name in _ATTRIBUTES_BY_CLASS | changes_by_class:
        change = changes_by_class.get(class_name, "")
        if change is None:
            continue
        attributes = {"CreationTime": [format_time(0)]}
        attributes |= parse_attributes(_ATTRIBUTES_BY_CLASS.get(class_name, ""))
        attributes |= parse_attributes(change)
        lines = [f"{name} = {value}\n" for name, values in attributes.items() for value in values]
        sections.append(f"[{class_name}]\n{''.join(lines)}")
    return "\n".join(sections)


def build_ldif(*replacements, **changes_by_class):
    """Return the site as LDIF. `replacements` alternates between a text to find and its replacement."""
    ldif = glueman.render(make_snapshot(build_ini(**changes_by_class)), "ldif")
    for old_text, new_text in batched(replacements, 2, strict=True):
        assert old_text in ldif
        ldif = ldif.replace(old_text, new_text)
    return ldif


def collect_findings(*documents):
    """Return the findings of the EGI profile at `NOW`, with one source for each of `documents`."""
    return collect_profile_findings(make_snapshot(*documents), "egi", now=NOW)


def collect_codes(*documents):
    return sorted(finding.code for finding in collect_findings(*documents))
