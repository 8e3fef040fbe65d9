"""The figures for cores, jobs and storage."""

from glueman.serve.console.usage import Utilization
from tests.console.data import build_state
from tests.support.data import SERVICE, SHARE

MANAGER_WITH_NODES = """
[ComputingManager]
ID = m
ProductName = x
ServiceID = urn:ce
TotalLogicalCPUs = 999999999

[ExecutionEnvironment]
ID = n
ManagerID = m
Platform = amd64
MainMemorySize = 1
OSFamily = linux
ConnectivityIn = true
ConnectivityOut = true
TotalInstances = 3
LogicalCPUs = 8
"""


def build_storage_share(share_id, sharing_id, storage_type):
    return f"""
[StorageShare]
ID = {share_id}
SharingID = {sharing_id}
ServingState = production
AccessLatency = online
ServiceID = se

[StorageShareCapacity]
ID = {share_id}
ShareID = {share_id}
Type = {storage_type}
TotalSize = 100
UsedSize = 10
"""


def test_usage_prefers_service_figures_and_ignores_placeholders():
    share = f"{SHARE}RunningJobs = 5\nWaitingJobs = 2\nUsedSlots = 9\n"
    service_counters = "[ComputingService]\nID = urn:ce\nRunningJobs = 0\n"
    usage = build_state(SERVICE + share + MANAGER_WITH_NODES + service_counters).totals.sites.by_id["SITE"]
    assert usage.core_count == 24
    assert usage.slots == Utilization(total=24, metered=24, used=9)
    assert usage.running_jobs == 0
    assert usage.waiting_jobs == 2


def test_usage_includes_local_jobs_with_or_without_service_figures():
    text = f"{SHARE}RunningJobs = 5\nLocalRunningJobs = 3\n{SERVICE}[ComputingService]\nID = urn:ce\n"
    assert build_state(text).totals.services.total.running_jobs == 5
    assert build_state(text + "RunningJobs = 2\n").totals.services.total.running_jobs == 5


def test_usage_counts_shared_space_once_and_tape_separately():
    text = (
        "[StorageService]\nID = se\nType = x\nQualityLevel = production\n"
        + build_storage_share("a", "pool", "online")
        + build_storage_share("b", "pool", "online")
        + build_storage_share("c", "dedicated", "online")
        + build_storage_share("d", "dedicated", "nearline")
    )
    usage = build_state(text).totals.services.total
    assert usage.disk == Utilization(total=200, metered=200, used=20)
    assert usage.tape == Utilization(total=100, metered=100, used=10)
