"""Boundary cases for every code of the EGI profile.

A case is a tuple of the code, a class name, a change that just triggers the code, and a change that just does not.
The changes are in the syntax of `parse_attributes`, and apply to that class's entity in the valid site.
"""

from itertools import batched

from tests.egi.site import format_time

SERVICE = "ComputingService"
ENDPOINT = "ComputingEndpoint"
SHARE = "ComputingShare"
MANAGER = "ComputingManager"
ENVIRONMENT = "ExecutionEnvironment"
APPLICATION = "ApplicationEnvironment"
SERVICE_CAPACITY = "StorageServiceCapacity"
SHARE_CAPACITY = "StorageShareCapacity"
DAY = 86400
YEAR = 365 * DAY


def _build_cases(class_name, invalid_value, valid_value, codes_and_attributes, extra_change=""):
    """Return a case for each pair in `codes_and_attributes`, such as "E001 CreationTime E010 StartTime"."""
    return [
        (code, class_name, f"{attribute}={invalid_value}; {extra_change}", f"{attribute}={valid_value}; {extra_change}")
        for code, attribute in batched(codes_and_attributes.split(), 2, strict=True)
    ]


def _build_million_cases(class_name, codes_and_attributes):
    return _build_cases(class_name, 1_000_000, 999_999, codes_and_attributes)


def _build_job_total_cases(code, class_name):
    """Return cases that move the sum of the job counts more than 10% away from TotalJobs, which is 100."""
    return [
        *_build_cases(class_name, 49, 50, f"{code} RunningJobs"),
        *_build_cases(class_name, 11, 10, f"{code} StagingJobs {code} SuspendedJobs {code} PreLRMSWaitingJobs"),
    ]


def _build_time_limit_cases(placeholder):
    wall_time_limits = "I026 MaxWallTime I027 MaxMultiSlotWallTime I028 DefaultWallTime"
    cpu_time_limits = "I029 MaxCPUTime I030 MaxTotalCPUTime I031 DefaultCPUTime"
    return _build_cases(SHARE, placeholder, placeholder - 1, f"{wall_time_limits} {cpu_time_limits}")


def _build_other_info_case(code, invalid_values, valid_values):
    """Return a case that sets OtherInfo. `invalid_values` and `valid_values` are separated by spaces."""
    invalid_change = "; ".join(f"OtherInfo={value}" for value in invalid_values.split())
    valid_change = "; ".join(f"OtherInfo={value}" for value in valid_values.split())
    return code, "AdminDomain", invalid_change, valid_change


_DOWNTIME_STARTED = f"DowntimeStart={format_time(-30 * DAY)}"
CASES = [
    *_build_cases(
        ENDPOINT, format_time(121), format_time(120), "E001 CreationTime E010 StartTime E011 DowntimeAnnounce"
    ),
    *_build_cases(ENDPOINT, format_time(-2 * YEAR - 1), format_time(-2 * YEAR), "W001 CreationTime W006 StartTime"),
    *_build_cases(ENDPOINT, format_time(-YEAR - 1), format_time(-YEAR), "W007 DowntimeAnnounce W010 DowntimeStart"),
    *_build_cases(ENDPOINT, format_time(YEAR + 1), format_time(YEAR), "W009 DowntimeStart"),
    *_build_cases(ENDPOINT, format_time(YEAR + 1), format_time(YEAR), "W011 DowntimeEnd", _DOWNTIME_STARTED),
    *_build_cases(ENDPOINT, format_time(-7 * DAY - 1), format_time(-7 * DAY), "W012 DowntimeEnd", _DOWNTIME_STARTED),
    *_build_cases(ENDPOINT, format_time(1), format_time(0), "E012 DowntimeStart", f"DowntimeEnd={format_time(0)}"),
    *_build_cases(SHARE, format_time(-301), format_time(-300), "E002 CreationTime", "Validity=300"),
    *_build_cases(SHARE, format_time(-601), format_time(-600), "E002 CreationTime", "Validity=60"),
    *_build_cases(APPLICATION, format_time(-1), format_time(0), "I079 RemovalDate"),
    ("W002", SHARE, "Validity=60; CreationTime", "Validity=60"),
    ("E013", ENDPOINT, f"DowntimeEnd={format_time(0)}", f"DowntimeEnd={format_time(0)}; {_DOWNTIME_STARTED}"),
    ("W008", ENDPOINT, f"DowntimeAnnounce={format_time(0)}", f"DowntimeAnnounce={format_time(0)}; {_DOWNTIME_STARTED}"),
    (
        "W009",
        ENDPOINT,
        f"DowntimeStart={format_time(2 * YEAR)}",
        f"DowntimeStart={format_time(2 * YEAR)}; DowntimeEnd={format_time(3 * YEAR)}",
    ),
    (
        "W010",
        ENDPOINT,
        f"DowntimeStart={format_time(-2 * YEAR)}",
        f"DowntimeStart={format_time(-2 * YEAR)}; DowntimeEnd={format_time(0)}",
    ),
    _build_other_info_case("E003", "Share=atlas:101", "Share=atlas:100"),
    _build_other_info_case("E003", "Share=atlas:-1", "Share=atlas:0"),
    _build_other_info_case("E003", "Share=atlas:half", "Share=atlas:50.5"),
    _build_other_info_case("E004", "Share=atlas:10 Share=atlas:20", "Share=atlas:10 Share=cms:10"),
    _build_other_info_case("E005", "Share=atlas", "Share=atlas:10"),
    _build_other_info_case("E007", "Share=atlas:60 Share=cms:41", "Share=atlas:60 Share=cms:40"),
    _build_other_info_case("E007", "Share=a:50 Share=b:50 Share=c:0.1", "Share=a:0.2 Share=b:83.9 Share=c:15.9"),
    _build_other_info_case("W003", "ProfileName=OSG", "ProfileName=EGI"),
    _build_other_info_case("W004", "ProfileVersion=", "ProfileVersion=1"),
    _build_other_info_case("I001", "GRID=MINE", "GRID=WLCG MYGRID=MINE"),
    _build_other_info_case("I002", "CONFIG=hand", "CONFIG=puppet"),
    _build_other_info_case("I003", "EGI_NGI=NGI_XX", "EGI_NGI=NGI_IT"),
    _build_other_info_case("I004", "BLOG=blog", "BLOG=https://example.org/?a=b"),
    _build_other_info_case("I005", "ICON=http://[icon", "ICON=https://example.org/a.png"),
    _build_other_info_case("I006", "WLCG_TIER=4", "WLCG_TIER=3"),
    _build_other_info_case("I008", "WLCG_NAMEICON=a.png", "WLCG_NAMEICON=https://example.org/a.png"),
    _build_other_info_case("I009", "MiddlewareName=gLite", "MiddlewareName=UMD"),
    _build_other_info_case("I010", "MiddlewareVersion=", "MiddlewareVersion=5"),
    _build_other_info_case("I011", "HostDN=", "HostDN=/CN=host"),
    _build_other_info_case("I012", "Share=nobody:10", "Share=atlas:10"),
    _build_other_info_case("I013", "CPUScalingReferenceXX=1", "CPUScalingReferenceHS06=1"),
    *_build_cases("Location", 180.1, 180, "E008 Longitude"),
    *_build_cases("Location", -180, -179.9, "E008 Longitude"),
    *_build_cases("Location", 90.1, 90, "E009 Latitude"),
    *_build_cases("Location", -90.1, -90, "E009 Latitude"),
    *_build_cases(SERVICE_CAPACITY, 6052, 6051, "E014 FreeSize"),
    *_build_cases(SERVICE_CAPACITY, 5948, 5949, "E014 FreeSize"),
    *_build_cases(SHARE_CAPACITY, 6052, 6051, "E018 FreeSize"),
    *_build_cases(SHARE_CAPACITY, 9999, 10000, "E018 ReservedSize"),
    ("E014", SERVICE_CAPACITY, "UsedSize", "ReservedSize"),
    ("E014", SERVICE_CAPACITY, "ReservedSize=10000", "ReservedSize=10000; FreeSize=0; UsedSize=0"),
    *_build_cases(SERVICE_CAPACITY, 10001, 10000, "E015 FreeSize E016 UsedSize E017 ReservedSize"),
    *_build_cases(SHARE_CAPACITY, 10001, 10000, "E019 FreeSize E020 UsedSize"),
    *_build_cases(SHARE, 444444, 444443, "E022 WaitingJobs I096 MaxMainMemory I097 MaxVirtualMemory"),
    *_build_cases(SHARE, 2146660842, 2146660841, "E023 EstimatedAverageWaitingTime E024 EstimatedWorstWaitingTime"),
    *_build_job_total_cases("W005", SERVICE),
    *_build_job_total_cases("W013", ENDPOINT),
    *_build_job_total_cases("W025", SHARE),
    *_build_cases(SHARE, 7201, 7200, "W014 MinWallTime W015 DefaultWallTime W017 MinCPUTime W018 DefaultCPUTime"),
    *_build_cases(SHARE, 59, 60, "W016 DefaultWallTime W019 DefaultCPUTime"),
    *_build_cases(SHARE, 0, 1, "W020 MaxTotalJobs W022 MaxUserRunningJobs W024 MaxSlotsPerJob"),
    *_build_cases(SHARE, 901, 900, "W021 MaxRunningJobs W021 MaxWaitingJobs"),
    *_build_cases(SHARE, 501, 500, "W023 MaxUserRunningJobs"),
    *_build_cases(SHARE, 99, 100, "W026 MaxMainMemory"),
    *_build_cases(SHARE, 2001, 2000, "W027 GuaranteedMainMemory"),
    *_build_cases(SHARE, 1999, 2000, "W028 MaxVirtualMemory"),
    *_build_cases(SHARE, 4001, 4000, "W029 GuaranteedVirtualMemory"),
    *_build_cases(MANAGER, 641, 640, "W030 TotalPhysicalCPUs W032 SlotsUsedByLocalJobs W033 SlotsUsedByGridJobs"),
    *_build_cases(MANAGER, 1281, 1280, "W031 TotalSlots"),
    ("W034", SHARE, "FreeSlots", "MaxWallTime"),
    ("W034", SHARE, "ServingState", "Name"),
    ("W034", "UserDomain", "Member=/CN=someone", "Level=0"),
    ("I095", SHARE, "MaxWallTime", "FreeSlots"),
    ("I095", "Contact", "CreationTime", "Name"),
    ("W036", SHARE, "FreeSlots=1; FreeSlots=2", "Tag=a; Tag=b"),
    ("W036", ENDPOINT, "InterfaceVersion=1; InterfaceVersion=2", "InterfaceVersion=2"),
    *_build_cases(SHARE, 2**32, 2**32 - 1, "W037 FreeSlots"),
    *_build_cases(SHARE, "lottery", "fifo", "W037 SchedulingPolicy"),
    *_build_cases("Location", "east", "-6", "W037 Longitude"),
    *_build_cases(ENDPOINT, "tomorrow", format_time(DAY), "W037 DowntimeStart"),
    *_build_cases(ENDPOINT, "https://localhost/", "https://[2001:db8::1]:2880", "W037 URL"),
    *_build_cases(ENDPOINT, "gopher://example.org/", "davs://example.org/", "W037 Semantics"),
    *_build_cases(ENDPOINT, "data.transferred", "data.transfer.cepull.https", "W037 Capability"),
    *_build_cases(ENDPOINT, "org.example.new", "gsiftp", "W037 InterfaceName"),
    *_build_cases("Contact", "sales", "Security", "W037 Type"),
    *_build_cases(SHARE, "", "closed", "W038 ServingState W038 Description"),
    *_build_cases(SERVICE, "_ce", "ce_", "W039 ID"),
    *_build_cases(ENDPOINT, "_ce", "ce_", "W040 ID"),
    *_build_cases(ENDPOINT, "package arc is not installed", "installed", "W041 ImplementationVersion"),
    *_build_cases(ENVIRONMENT, "z80", "x86_64", "W042 Platform"),
    *_build_cases(ENVIRONMENT, "plan9", "solaris", "W043 OSFamily"),
    *_build_cases(ENVIRONMENT, "ubunt", "ubuntu", "W044 OSName"),
    *_build_cases(ENVIRONMENT, "Ubuntu 22", "Ubuntu", "W044 OSName"),
    *_build_million_cases(
        SERVICE, "I014 RunningJobs I015 WaitingJobs I016 StagingJobs I017 SuspendedJobs I018 PreLRMSWaitingJobs"
    ),
    *_build_cases(ENDPOINT, "unknown", "/CN=unknown", "I019 IssuerCA I020 TrustedCA"),
    *_build_million_cases(
        ENDPOINT, "I021 RunningJobs I022 WaitingJobs I023 StagingJobs I024 SuspendedJobs I025 PreLRMSWaitingJobs"
    ),
    *_build_time_limit_cases(10**9 - 1),
    *_build_time_limit_cases(10**18 - 1),
    *_build_cases(SHARE, 999999999, 999999998, "I032 MaxTotalJobs I033 MaxRunningJobs I034 MaxWaitingJobs"),
    *_build_million_cases(SHARE, "I035 RunningJobs I036 LocalRunningJobs I037 WaitingJobs I038 LocalWaitingJobs"),
    *_build_million_cases(SHARE, "I039 SuspendedJobs I040 LocalSuspendedJobs I041 StagingJobs I042 PreLRMSWaitingJobs"),
    *_build_cases(SHARE, 100_000, 99_999, "I043 MaxMainMemory I044 GuaranteedMainMemory I045 MaxVirtualMemory"),
    *_build_cases(SHARE, 100_000, 99_999, "I046 GuaranteedVirtualMemory"),
    *_build_million_cases(SHARE, "I046 EstimatedAverageWaitingTime I047 EstimatedWorstWaitingTime"),
    *_build_million_cases(SHARE, "I048 FreeSlots I049 UsedSlots I050 RequestedSlots"),
    *_build_cases(MANAGER, 9, 10, "I051 TotalLogicalCPUs I053 TotalPhysicalCPUs I055 TotalSlots"),
    *_build_million_cases(
        MANAGER, "I052 TotalLogicalCPUs I054 TotalPhysicalCPUs I056 TotalSlots I061 CacheTotal I062 CacheFree"
    ),
    *_build_million_cases(MANAGER, "I057 WorkingAreaTotal I058 WorkingAreaFree"),
    *_build_million_cases(MANAGER, "I059 WorkingAreaMultiSlotTotal I060 WorkingAreaMultiSlotFree"),
    *_build_cases(ENVIRONMENT, 9, 10, "I063 TotalInstances"),
    *_build_million_cases(ENVIRONMENT, "I064 TotalInstances I075 MainMemorySize I077 VirtualMemorySize"),
    *_build_cases(ENVIRONMENT, 20, 19, "I065 UsedInstances I066 UnavailableInstances"),
    *_build_cases(ENVIRONMENT, 11, 10, "I067 PhysicalCPUs"),
    *_build_cases(ENVIRONMENT, 1000, 999, "I068 LogicalCPUs"),
    *_build_cases(ENVIRONMENT, 10001, 10000, "I069 CPUClockSpeed"),
    *_build_cases(ENVIRONMENT, 99, 100, "I070 CPUClockSpeed I076 MainMemorySize I078 VirtualMemorySize"),
    *_build_cases(ENVIRONMENT, 1.01, "1.0", "I071 CPUTimeScalingFactor I073 WallTimeScalingFactor"),
    *_build_cases(ENVIRONMENT, 0.1, 0.11, "I072 CPUTimeScalingFactor I074 WallTimeScalingFactor"),
    *_build_cases(APPLICATION, 0, 1, "I080 MaxSlots I081 MaxJobs I082 MaxUserSeats"),
    *_build_cases(APPLICATION, 10, 9, "I083 FreeSlots I084 FreeJobs I085 FreeUserSeats"),
    *_build_cases(SERVICE_CAPACITY, 999, 1000, "I086 TotalSize"),
    *_build_cases(SERVICE_CAPACITY, 10**9 + 1, 10**9, "I087 TotalSize"),
    *_build_cases(SERVICE_CAPACITY, "nearline", "cache", "I086 Type", "TotalSize=999"),
    *_build_cases(SERVICE_CAPACITY, "nearline", "offline", "I087 Type", "TotalSize=2000000000"),
    *_build_cases("StorageShare", "offline", "nearline", "I088 AccessLatency"),
    *_build_cases("StorageShare", 99_999, 100_000, "I089 DefaultLifeTime I090 MaximumLifeTime"),
    *_build_cases(SHARE_CAPACITY, 999, 1000, "I091 TotalSize"),
    *_build_cases(SHARE_CAPACITY, 10**9 + 1, 10**9, "I092 TotalSize"),
    *_build_cases("ToComputingService", 99, 100, "I093 Bandwidth"),
    *_build_cases("ToComputingService", 100_001, 100_000, "I094 Bandwidth"),
    *_build_cases(SHARE, "längre", "long er", "base64-value MappingQueue"),
    *_build_cases("MappingPolicy", ":vo", "vo:", "base64-value Rule"),
    ("base64-value", "AdminDomain", "ID=GENÈVE", "Description=Genève"),
]
