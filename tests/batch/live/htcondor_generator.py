"""Generate slots, policies and jobs. Jobs take their values from the same lists as the limits, or just beyond."""

from tests.batch.live.htcondor_pool import describe_job
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest

_CPU_COUNTS = (1, 2, 4, 6, 8)
_MEMORY_SIZES = (500, 1000, 2000, 4000, 6000, 12000)
_MINUTES = (30, 60, 720, 2880)
SLOT_TYPE_COUNT = 4


def generate_slots(rng):
    """Return the configuration of two static and two partitionable slots, one of them with a consumption policy."""
    lines = ["NUM_CPUS = 64", "MEMORY = 100000", "MACHINE_RESOURCE_GPUs = GPU-a, GPU-b"]
    for index in range(1, SLOT_TYPE_COUNT + 1):
        is_partitionable = index <= 2
        cpu_count = rng.choice(_CPU_COUNTS[2:] if is_partitionable else _CPU_COUNTS[:3])
        memory = rng.choice(_MEMORY_SIZES[3:] if is_partitionable else _MEMORY_SIZES)
        lines += [
            f"NUM_SLOTS_TYPE_{index} = 1",
            f"SLOT_TYPE_{index} = cpus={cpu_count}, memory={memory}, gpus={2 if index == 1 else 0}, auto",
            f"SLOT_TYPE_{index}_PARTITIONABLE = {is_partitionable}",
        ]
    lines += [
        "SLOT_TYPE_2_CONSUMPTION_POLICY = true",
        f"SLOT_TYPE_2_CONSUMPTION_CPUS = quantize(TARGET.RequestCpus, {{{rng.choice([1, 2, 3])}}})",
        f"SLOT_TYPE_2_CONSUMPTION_MEMORY = quantize(TARGET.RequestMemory, {{{rng.choice([128, 900, 2048])}}})",
    ]
    return "\n".join(lines)


def _generate_job_test(rng):
    vo, other_vo = rng.sample(sorted(USERS_BY_VO), 2)
    user = USERS_BY_VO[vo]
    order = rng.choice(["<=", "<=", "<=", "<", ">", ">="])
    cpu_count = rng.choice(_CPU_COUNTS)
    memory = rng.choice(_MEMORY_SIZES)
    seconds = 60 * rng.choice(_MINUTES)
    return rng.choice(
        [
            f'Owner {rng.choice(["==", "!=", "=!="])} "{user}"',
            f'regexp("^{user[:2]}", TARGET.Owner)',
            f'!stringListMember(Owner, "nobody, {user}")',
            f'TARGET.User =!= "{user}@head"',
            f'member(AcctGroup, {{"group_{vo}", "group_{other_vo}"}})',
            f'regexp("^group_{vo}[.]", AccountingGroup) =!= true',
            f'toUpper(TARGET.x509UserProxyVOName) =?= "{vo.upper()}"',
            f'x509UserProxyVOName != "{vo}"',
            f"RequestCpus {order} {cpu_count}",
            f"TARGET.RequestCpus {rng.choice(['==', '!='])} {cpu_count}",
            "RequestCpus % 2 == 0",
            f"RequestMemory {order} {memory}",
            f"RequestMemory {order} {memory} * RequestCpus",
            f"RequestMemory / RequestCpus {order} {memory}",
            f"TARGET.JobTimeLimit {order} {seconds}",
            f"(JobTimeLimit ?: {60 * rng.choice(_MINUTES)}) {order} {seconds}",
            f"(isUndefined(JobTimeLimit) || JobTimeLimit * RequestCpus <= {seconds})",
            f"(JobCpuLimit =?= undefined || JobCpuLimit <= {seconds})",
            "TARGET.RequestGPUs > 0",
            "WantScratch =!= true",
        ]
    )


def _generate_slot_test(rng):
    slot_tests = [
        "false",
        "Healthy",
        "MY.Missing",
        "RequestCpus <= MY.Cpus / 2",
        "RequestMemory * TotalSlotCpus <= TotalSlotMemory * RequestCpus",
    ]
    return rng.choice(slot_tests) if rng.random() < 0.2 else _generate_job_test(rng)


def _generate_condition(rng, generate_test, depth=2):
    if not depth or rng.random() < 0.3:
        return generate_test(rng)
    template = rng.choice(["({} && {})", "({} || {})", "({} || {})", "ifThenElse({}, {}, {})", "(!({}) || {})"])
    return template.format(*(_generate_condition(rng, generate_test, depth - 1) for _ in range(3)))


def _generate_transform(rng):
    statement = rng.choice(
        [
            "EVALSET RequestMemory RequestMemory * 3 / 2",
            "EVALSET RequestMemory max({RequestMemory, 1000 * RequestCpus})",
            "EVALSET RequestCpus quantize(RequestCpus, {1, 4})",
            "EVALSET JobTimeLimit JobTimeLimit ?: 3600",
            "SET WantScratch true",
            "SET Requirements ($(MY.Requirements)) && TARGET.SlotTypeID != 1",
        ]
    )
    return f"JOB_TRANSFORM_Site @=end\nREQUIREMENTS {_generate_job_test(rng)}\n{statement}\n@end"


def generate_policy(rng):
    slot_types = range(1, SLOT_TYPE_COUNT + 1)
    lines = [f"Policy{index} = {_generate_condition(rng, _generate_slot_test)}" for index in slot_types]
    lines += [
        f"STARTD_ATTRS = $(STARTD_ATTRS) Healthy Errors {' '.join(f'Policy{index}' for index in slot_types)}",
        f"Errors = {rng.choice([0, 0, 3])}",
        "Healthy = Errors < 2",
        f"START = {' || '.join(f'(SlotTypeID == {index} && Policy{index})' for index in slot_types)}",
        "GROUP_NAMES = group_atlas, group_cms, group_lhcb",
        "GROUP_ACCEPT_SURPLUS = true",
    ]
    if rng.random() < 0.4:
        lines += [
            "SUBMIT_REQUIREMENT_NAMES = Site",
            f"SUBMIT_REQUIREMENT_Site = {_generate_condition(rng, _generate_job_test, 1)}",
            f"SUBMIT_REQUIREMENT_Site_IS_WARNING = {rng.random() < 0.2}",
        ]
    if rng.random() < 0.4:
        lines += ["JOB_TRANSFORM_NAMES = Site", _generate_transform(rng)]
    if rng.random() < 0.4:
        lines.append(f"JOB_DEFAULT_REQUESTMEMORY = {rng.choice(_MEMORY_SIZES)}")
    return "\n".join(lines)


def generate_job(rng, vo):
    count = rng.choice([1, 1, 2, rng.choice(_CPU_COUNTS), rng.choice(_CPU_COUNTS) + 1])
    memory_mib = rng.choice(_MEMORY_SIZES) // rng.choice([1, count, count, 2 * count]) + rng.choice([-1, 0, 0, 1])
    wall_minutes = rng.choice(_MINUTES) // rng.choice([1, 1, count]) + rng.choice([-1, 0, 0, 1])
    # `match` refuses more CPU time than the slots can use within the limit on wall time.
    cpu_minutes = min(rng.choice(_MINUTES) + rng.choice([0, 1]), wall_minutes * count)
    return JobRequest(
        vo,
        count,
        # ARC drops countpernode, so HTCondor cannot be asked for several nodes.
        count_per_node=rng.choice([None, count]),
        wall_minutes=wall_minutes if rng.random() < 0.7 else None,
        cpu_minutes=cpu_minutes if rng.random() < 0.3 else None,
        memory_mib=memory_mib if rng.random() < 0.7 else None,
    )


def convert_job(job):
    """Return the submit description that ARC's submit-condor-job writes for `job`."""
    cpu_seconds = job.cpu_minutes and job.cpu_minutes * 60
    wall_seconds = job.wall_minutes * 60 if job.wall_minutes else cpu_seconds and cpu_seconds // job.count
    return describe_job(
        job.vo,
        request_cpus=job.count,
        request_memory=job.memory_mib and job.memory_mib * job.count,
        **{"My.JobTimeLimit": wall_seconds, "My.JobCpuLimit": cpu_seconds},
    )
