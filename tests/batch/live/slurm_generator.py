"""Generate Slurm configurations and jobs, with amounts at and just past each other's limits."""

from typing import NamedTuple

from tests.batch.live.slurm_cluster import NODE_NAMES
from tests.batch.live.verdicts import USERS_BY_VO, JobRequest

_HARDWARE = (
    "Sockets=2 CoresPerSocket=4 RealMemory=16000",
    "Sockets=2 CoresPerSocket=4 RealMemory=15996",
    "Sockets=1 CoresPerSocket=4 RealMemory=8000",
    "Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000",
    "Sockets=2 CoresPerSocket=8 RealMemory=64000",
    "Sockets=2 CoresPerSocket=6 RealMemory=8000",
)
_MINUTES = (30, 60, 240, 720)
_MEMORY_MIB = (500, 1000, 2000, 4000, 8000, 16000)
_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16)
_ACCOUNTS = (*USERS_BY_VO, "lhc", "atlashiggs")


class Configuration(NamedTuple):
    nodes: dict
    settings: list
    accounting_commands: list
    partitions: list
    has_accounting_limits: bool


def _sample_settings(rng, probability, choices_by_name):
    selected_names = [name for name in choices_by_name if rng.random() < probability]
    return [f"{name}={rng.choice(choices_by_name[name])}" for name in selected_names]


def _sample_names(rng, names):
    return ",".join(rng.sample(names, rng.randint(1, 2)))


def _generate_memory_settings(rng, probability):
    default = rng.choice(("DefMemPerCPU=500", "DefMemPerCPU=1000", "DefMemPerCPU=2000", "DefMemPerNode=4000"))
    maximum = rng.choice(("MaxMemPerCPU=2000", "MaxMemPerCPU=4000", "MaxMemPerNode=8000", "MaxMemPerNode=16000"))
    settings = [setting for setting in (default, maximum) if rng.random() < probability]
    # With MaxMemPerCPU alone, the CPUs that Slurm adds for a whole node's memory vary with its version.
    return [default, maximum] if settings == [maximum] and "PerCPU" in maximum else settings


def _generate_partition(rng, name, qos_names):
    node_names = sorted(rng.sample(NODE_NAMES, rng.randint(1, len(NODE_NAMES))))
    words = [f"PartitionName={name}", f"Nodes={','.join(node_names)}", *_generate_memory_settings(rng, 0.25)]
    words += _sample_settings(rng, 0.3, {"MaxTime": _MINUTES, "MaxCPUsPerNode": (2, 4, 6)})
    words += _sample_settings(rng, 0.15, {"MaxNodes": (2, 3), "MinNodes": (1, 2), "DefaultTime": (10, 30)})
    access_lists = {
        "AllowAccounts": [_sample_names(rng, _ACCOUNTS)],
        "DenyAccounts": [_sample_names(rng, _ACCOUNTS)],
        "AllowGroups": [_sample_names(rng, (*USERS_BY_VO, "hep"))],
        rng.choice(("AllowQos", "DenyQos")): [_sample_names(rng, ("normal", *qos_names))],
        "OverSubscribe": ["EXCLUSIVE"],
    }
    words += _sample_settings(rng, 0.1, access_lists)
    rare_settings = {"State": ("DRAIN", "INACTIVE"), "RootOnly": ["YES"], "ReqResv": ["YES"], "Hidden": ["YES"]}
    words += _sample_settings(rng, 0.03, rare_settings | {"AllocNodes": ("head", "login")})
    words += _sample_settings(rng, 0.3, {"QOS": qos_names})
    return " ".join(words)


def _generate_limits(rng, probability, tres_names):
    tres_choices = ("cpu=4", "cpu=8", "cpu=12", "mem=8000", "mem=16000", "node=1", "node=2")
    choices = {
        "MaxWall": _MINUTES,
        "MaxTRESPerNode": ("cpu=4", "mem=8000"),
        "MaxTRESMinsPerJob": ("cpu=720", "cpu=2880"),
        **dict.fromkeys(("MaxTRESPerJob", "GrpTRES", *tres_names), tres_choices),
    }
    return _sample_settings(rng, probability, choices)


def generate_configuration(rng, seed, partition_count):
    """Return a configuration. The accounts are lhc, with atlas and cms; atlashiggs below atlas; and lhcb."""
    has_accounting_limits = seed % 2 == 0
    probability = 0.15 if has_accounting_limits else 0
    qos_names = [f"qos{seed}{letter}" for letter in "abc"]
    commands = []
    for name in qos_names:
        limits = _generate_limits(rng, probability, ("MaxTRESPerUser", "MaxTRESPerAccount"))
        limits += _sample_settings(rng, probability, {"MinTRESPerJob": ["cpu=2"]})
        flags = ("DenyOnLimit", "OverPartQOS", "PartitionTimeLimit", "PartitionMaxNodes", "PartitionMinNodes")
        limits += _sample_settings(rng, 0.5, {"Flags": [_sample_names(rng, flags)]})
        commands.append(" ".join(["add qos", name, *limits]))
    for account, parent in {"lhc": "root", "atlas": "lhc", "cms": "lhc", "atlashiggs": "atlas", "lhcb": "root"}.items():
        words = [f"add account {account} parent={parent}", *_generate_limits(rng, probability / 3, ())]
        if rng.random() < 0.3:
            qos = rng.choice(qos_names)
            words.append(f"qos={qos},normal defaultqos={qos}")
        commands.append(" ".join(words))
    for vo, user in USERS_BY_VO.items():
        account = "atlashiggs" if vo == "atlas" else vo
        commands.append(" ".join([f"add user {user} account={account}", *_generate_limits(rng, probability / 3, ())]))

    partitions = [f"p{index}" for index in range(partition_count)]
    settings = [
        "AccountingStorageEnforce=associations,limits,qos",
        f"SelectTypeParameters={rng.choice(('CR_Core_Memory', 'CR_Core_Memory', 'CR_CPU_Memory', 'CR_Core'))}",
        *_generate_memory_settings(rng, 0.5),
        *(_generate_partition(rng, name, qos_names) for name in partitions),
        f"PartitionName=all Nodes={','.join(NODE_NAMES)} State=INACTIVE",
    ]
    nodes = {name: rng.choice(_HARDWARE) for name in NODE_NAMES}
    if has_accounting_limits:
        # On unequal nodes, whether a job is within these limits depends on the nodes that Slurm happens to select.
        nodes = dict.fromkeys(NODE_NAMES, nodes["n1"])
    return Configuration(nodes, settings, commands, partitions, has_accounting_limits)


def generate_busy_cluster(rng, seed, partition_count):
    """Return a configuration with limits on what runs at once."""

    def generate_limits(probability, *names):
        choices = {name: (3, 5) if "Jobs" in name else ("cpu=6", "cpu=10", "mem=9000") for name in names}
        return _sample_settings(rng, probability, choices)

    qos_names = [f"busy{seed}{letter}" for letter in "ab"]
    qos_limits = ("GrpTRES", "GrpJobs", "MaxTRESPerUser", "MaxTRESPerAccount", "MaxJobsPerUser", "MaxSubmitJobsPerUser")
    commands = [" ".join(["add qos", name, *generate_limits(0.2, *qos_limits)]) for name in qos_names]
    commands.append(" ".join(["add account lhc", *generate_limits(0.3, "GrpTRES")]))
    for vo, user in USERS_BY_VO.items():
        commands.append(" ".join([f"add account {vo} parent=lhc", *generate_limits(0.2, "GrpTRES", "GrpJobs")]))
        commands.append(" ".join([f"add user {user} account={vo}", *generate_limits(0.2, "MaxJobs")]))
    partitions = [f"p{index}" for index in range(partition_count)]
    settings = [
        "AccountingStorageEnforce=associations,limits,qos",
        "SelectTypeParameters=CR_Core_Memory",
        "DefMemPerCPU=1000",
    ]
    for name in partitions:
        choices = {"MaxCPUsPerNode": (2, 4), "DefMemPerCPU": (2000, 3000), "QOS": qos_names}
        node_names = ",".join(rng.sample(NODE_NAMES, rng.randint(1, 3)))
        settings.append(" ".join([f"PartitionName={name} Nodes={node_names}", *_sample_settings(rng, 0.4, choices)]))
    settings.append(f"PartitionName=all Nodes={','.join(NODE_NAMES)} State=INACTIVE")
    # A job on a core with two threads would take two slots of a limit that counts jobs.
    hardware = [text for text in _HARDWARE if "Threads" not in text]
    return Configuration({name: rng.choice(hardware) for name in NODE_NAMES}, settings, commands, partitions, True)


def generate_job(rng):
    def choose_amount(amounts, probability):
        return rng.choice(amounts) + (rng.random() < 0.25) if rng.random() < probability else None

    count = choose_amount(_COUNTS, 0.8) or 1
    count_per_node = rng.choice([number for number in _COUNTS if number <= count]) if rng.random() < 0.35 else None
    wall_minutes = choose_amount(_MINUTES, 0.7)
    cpu_minutes = None if wall_minutes else choose_amount([minutes * count for minutes in _MINUTES], 0.5)
    memory_mib = choose_amount(_MEMORY_MIB[: rng.randint(2, len(_MEMORY_MIB))], 0.7)
    return JobRequest(rng.choice(list(USERS_BY_VO)), count, count_per_node, wall_minutes, cpu_minutes, memory_mib)
