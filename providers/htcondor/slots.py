"""Read the slots of a pool, and combine those of each machine into a node."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from .._batch.cluster import Hardware, Node
from .._batch.commands import CommandRunner
from .._batch.quantities import MIB
from .._batch.records import parse_records
from .ads import AdReader, ClassAd, get_number, get_text, iter_ads
from .evaluation import JOB_SCOPE, SLOT_SCOPE, AdEvaluator, can_be_true
from .syntax import Expression, Variable, get_variable

SLOT_CPUS = get_variable(SLOT_SCOPE, "cpus")
SLOT_MEMORY = get_variable(SLOT_SCOPE, "memory")
REQUIREMENTS = get_variable(SLOT_SCOPE, "requirements")
CONSUMED_CPUS = get_variable(SLOT_SCOPE, "consumptioncpus")
CONSUMED_MEMORY = get_variable(SLOT_SCOPE, "consumptionmemory")
DYNAMIC_REQUIREMENTS = get_variable(SLOT_SCOPE, "dynamic requirements")
"""Those of the dynamic slot that a job would get, in terms of its size: `DYNAMIC_CPUS` and `DYNAMIC_MEMORY`."""
DYNAMIC_CPUS = get_variable("dynamic", "cpus")
DYNAMIC_MEMORY = get_variable("dynamic", "memory")
_POLICY_NAMES = (REQUIREMENTS.name, CONSUMED_CPUS.name, CONSUMED_MEMORY.name)
_ATTRIBUTES = (
    "Name,Machine,MyAddress,State,Offline,Absent,PartitionableSlot,DynamicSlot,BackfillSlot,Cpus,TotalSlotCpus,TotalCpus,"
    "DetectedCpus,Memory,TotalSlotMemory,TotalMemory,Disk,TotalSlotDisk,GPUs,TotalSlotGPUs,TotalGPUs,AssignedGPUs,"
    "GPUs_DeviceName,CUDADeviceName,Arch,OpSys,OpSysName,OpSysMajorVer,CondorVersion,Requirements,Start,ConsumptionCpus,"
    "ConsumptionMemory"
)
_DYNAMIC_PROJECTION = "Machine,State,DynamicSlot,BackfillSlot,Cpus,Memory,GPUs,AssignedGPUs"
# The collector leaves out absent machines unless the constraint mentions the attribute.
_COMMAND = ("condor_status", "-constraint", "DynamicSlot =!= true && (Absent =?= true || Absent =!= true)")
# A machine's claims do not decide what it would accept when it is empty, but its remaining size may.
_UNCLAIMED_ATTRIBUTES = frozendict(
    state="Unclaimed", activity="Idle", cpus=SLOT_CPUS, memory=SLOT_MEMORY, withinresourcelimits=True
)
_DYNAMIC_SLOT_ATTRIBUTES = frozendict(
    partitionableslot=None,
    dynamicslot=True,
    slottype="Dynamic",
    cpus=DYNAMIC_CPUS,
    totalslotcpus=DYNAMIC_CPUS,
    memory=DYNAMIC_MEMORY,
    totalslotmemory=DYNAMIC_MEMORY,
)
_OS_FAMILIES = frozendict(OSX="macosx", MACOS="macosx")


class Slot(NamedTuple):
    """A static or partitionable slot that accepts some job. Memory is in MiB, and 0 if it is unknown."""

    node: Node
    ad: ClassAd
    cpu_count: int
    memory: int
    free_cpu_count: int
    free_memory: int
    is_partitionable: bool


type SlotValues = frozendict[Variable, Expression]
"""Attributes of an unclaimed slot, in terms of a job's attributes, `SLOT_CPUS` and `SLOT_MEMORY`."""


def _sum_attribute(ads: Iterable[ClassAd], name: str) -> int:
    return sum(get_number(ad, name) or 0 for ad in ads)


def _count_gpus(ads: Iterable[ClassAd]) -> int:
    """Return the number of devices in AssignedGPUs, which lists a shared device once for each job that it can take."""
    return len({*get_text(ad, "assignedgpus").replace(",", " ").split() for ad in ads})


def _validate_slot(ad: ClassAd) -> tuple[str, ClassAd] | None:
    """Return the machine name and the ad, or None for a backfill slot, whose cores belong to another slot."""
    if ad.get("backfillslot"):
        return None
    ad["state"] = str(ad["state"])
    return str(ad["machine"]), ad


def _describe_hardware(ads: list[ClassAd], parent_ads: list[ClassAd], slot_cpu_count: int) -> Hardware:
    ad = (parent_ads or ads)[0]
    gpu_models = {get_text(parent_ad, "gpus_devicename", "cudadevicename") for parent_ad in parent_ads}
    operating_system = get_text(ad, "opsys")
    return Hardware(
        get_number(ad, "detectedcpus", "totalcpus") or slot_cpu_count,
        memory=(get_number(ad, "totalmemory") or _sum_attribute(ads, "memory")) * MIB,
        architecture=get_text(ad, "arch"),
        os_family=_OS_FAMILIES.get(operating_system, operating_system),
        os_name=get_text(ad, "opsysname").lower(),
        os_version=str(get_number(ad, "opsysmajorver") or ""),
        gpu_count=_count_gpus(ads) or get_number(ad, "totalgpus") or _sum_attribute(ads, "gpus"),
        gpu_models=tuple(sorted(gpu_models - {""})),
    )


def _get_total(ad: ClassAd, name: str, dynamic_ads: list[ClassAd]) -> int:
    """Return the amount of the resource `name` in the slot `ad`, with what its dynamic slots have taken."""
    # TotalSlotCpus is more reliable than the sum, because the ads reach the collector one by one.
    total = get_number(ad, f"totalslot{name}")
    if total is None:
        return _sum_attribute([ad, *dynamic_ads] if ad.get("partitionableslot") else [ad], name)
    return total


def _is_idle(ad: ClassAd) -> bool:
    return ad["state"] in ("Unclaimed", "Backfill", "Owner") and ad.get("memory") != 0 and ad.get("disk") != 0


class SlotTable:
    """The `nodes` of a pool, and the `slots` that accept some job."""

    def __init__(self, runner: CommandRunner, job_names: Collection[str]) -> None:
        """`job_names` are attributes that only jobs have."""
        output = runner.run("nodes", *_COMMAND, "-json", "-attributes", _ATTRIBUTES)
        command = ("condor_status", "-constraint", "DynamicSlot", "-json", "-attributes", _DYNAMIC_PROJECTION)
        dynamic_output = runner.run_optional("dynamic-slots", *command, description="the GPUs in use")
        ads = [*iter_ads(output), *(ad for ad in iter_ads(dynamic_output) if ad.get("dynamicslot"))]
        ads_by_machine = defaultdict(list)
        for machine, ad in parse_records("slot", ads, _validate_slot):
            ads_by_machine[machine].append(ad)
        self._parent_ads = [ad for ads in ads_by_machine.values() for ad in ads if not ad.get("dynamicslot")]
        fetched_names = [*_ATTRIBUTES.lower().split(","), *_UNCLAIMED_ATTRIBUTES]
        self.reader = AdReader(runner, "nodes", _COMMAND, "name", self._parent_ads, fetched_names)
        self.reader.fetch_attributes(_POLICY_NAMES, job_names)
        self._policy_names = self.reader.find_closure(_POLICY_NAMES).difference(_UNCLAIMED_ATTRIBUTES)
        self._availability: dict[str, bool] = {}
        self.slots: list[Slot] = []
        self.nodes = parse_records("machine", ads_by_machine.values(), self._add_machine)

    def _is_available(self, ad: ClassAd) -> bool:
        if ad.get("offline") or ad.get("absent") or ad["state"] == "Drained":
            return False
        if "requirements" not in ad:
            return bool(ad["state"] != "Owner")
        key = repr(list(map(ad.get, self._policy_names)))
        if key not in self._availability:
            self._availability[key] = can_be_true(_create_evaluator(ad).evaluate_attribute("requirements"))
        # Requirements is false while a claim begins or ends.
        return self._availability[key] or ad["state"] in ("Matched", "Preempting")

    def _add_machine(self, ads: list[ClassAd]) -> Node:
        parent_ads = [ad for ad in ads if not ad.get("dynamicslot")]
        dynamic_ads = [ad for ad in ads if ad.get("dynamicslot")]
        claimed_ads = [ad for ad in ads if ad["state"] in ("Claimed", "Preempting")]
        slot_cpu_count = sum(_get_total(ad, "cpus", dynamic_ads) for ad in parent_ads) or _sum_attribute(ads, "cpus")
        node = Node(
            ads[0]["machine"],
            _describe_hardware(ads, parent_ads, slot_cpu_count),
            slots=slot_cpu_count,
            free_slots=0,
            is_up=False,
            used_gpu_count=_count_gpus(claimed_ads) or _sum_attribute(claimed_ads, "gpus"),
        )
        slots = [_create_slot(node, ad, dynamic_ads) for ad in parent_ads if self._is_available(ad)]
        if slots:
            node.is_up = True
            node.slots = sum(slot.cpu_count for slot in slots)
            node.free_slots = sum(slot.free_cpu_count for slot in slots)
            self.slots += slots
        return node

    def find_job_names(self) -> set[str]:
        """Return the attributes of a job on which the policy of a slot may depend."""
        return self.reader.find_target_names(_POLICY_NAMES).difference(_UNCLAIMED_ATTRIBUTES)

    def find_version(self) -> str | None:
        """Return the most common version of HTCondor on the slots."""
        texts = Counter(get_text(ad, "condorversion") for ad in self._parent_ads)
        matches = (re.search(r"Version: (\S+)", text) for text, _ in texts.most_common())
        return next((match[1] for match in matches if match), None)

    def group_slots(self, names: Iterable[str]) -> Mapping[SlotValues, Sequence[Slot]]:
        """Group the slots by their policy and the attributes `names`, which `reader` must have fetched."""
        variables = [get_variable(SLOT_SCOPE, name) for name in {*_POLICY_NAMES, *names}]
        key_names = self.reader.find_closure(["partitionableslot", *(variable.name for variable in variables)])
        key_names.difference_update(_UNCLAIMED_ATTRIBUTES)
        slots_by_key = defaultdict(list)
        for slot in self.slots:
            slots_by_key[repr(list(map(slot.ad.get, key_names)))].append(slot)
        slots_by_values: dict[SlotValues, list[Slot]] = defaultdict(list)
        for slots in slots_by_key.values():
            evaluator = _create_evaluator(slots[0].ad)
            values = {variable: evaluator.evaluate_attribute(variable.name) for variable in variables}
            if slots[0].is_partitionable:
                evaluator = _create_evaluator(slots[0].ad, _DYNAMIC_SLOT_ATTRIBUTES)
            values[DYNAMIC_REQUIREMENTS] = evaluator.evaluate_attribute(REQUIREMENTS.name)
            slots_by_values[frozendict(values)] += slots
        return slots_by_values


def _create_evaluator(ad: ClassAd, overrides: Mapping[str, object] = frozendict()) -> AdEvaluator:
    return AdEvaluator({"requirements": True, **ad, **_UNCLAIMED_ATTRIBUTES, **overrides}, JOB_SCOPE)


def _create_slot(node: Node, ad: ClassAd, dynamic_ads: list[ClassAd]) -> Slot:
    memory = _get_total(ad, "memory", dynamic_ads) or (node.hardware.memory or 0) // MIB
    is_idle = _is_idle(ad)
    return Slot(
        node,
        ad,
        cpu_count=_get_total(ad, "cpus", dynamic_ads),
        memory=memory,
        free_cpu_count=get_number(ad, "cpus") or 0 if is_idle else 0,
        free_memory=get_number(ad, "memory") or memory,
        is_partitionable=bool(ad.get("partitionableslot")),
    )
