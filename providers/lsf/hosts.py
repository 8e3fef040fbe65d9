"""Read the hosts, their GPUs and their groups."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from .._batch.cluster import Hardware, Node
from .._batch.commands import CommandRunner
from .._batch.diagnostics import add_warning
from .._batch.quantities import MIB, parse_integer, parse_size
from .._batch.records import parse_records
from .tables import ALL, NameList, Row, parse_decimal, parse_group_table, parse_table

_OPEN_STATUSES = ("ok", "ok_Power")
_WINDOW_STATUS = "closed_Wind"
_BUSY_STATUSES = ("closed_Full", "closed_Busy", "closed_Excl", "closed_cu_excl", _WINDOW_STATUS)
"""The host starts no job now, but will without an administrator's action."""
_DOWN_STATUSES = (
    *("closed", "closed_Adm", "closed_Lock", "closed_LockM", "closed_LIM", "closed_EGO", "closed_RC", "closed_Power"),
    *("unavail", "unreach", "unlicensed"),
)
_ARCHITECTURES = frozendict(X86_64="x86_64", PPC64="ppc64", ARM64="aarch64", AARCH64="aarch64")
"""By a substring of LSF's predefined host types. A site may also define host types with arbitrary names."""


class Host(NamedTuple):
    node: Node
    properties: Row
    """The host's row in the output of lshosts."""
    cpu_factor: float | None
    max_user_slots: int | None
    is_outside_window: bool


class Hosts:
    """The execution hosts, `by_name`. `hardware_rows` also has the hosts that only submit or manage jobs."""

    def __init__(self, hosts: list[Host], hardware_rows: Mapping[str, Row], groups: Mapping[str, NameList]) -> None:
        self.by_name = {host.node.name: host for host in hosts}
        self._hardware_rows = hardware_rows
        self._groups = groups
        self.expand_names = cache(self._expand_names_uncached)
        self.find_cpu_factor = cache(self._find_cpu_factor_uncached)

    def _expand_names_uncached(self, names: NameList, parent_groups: tuple[str, ...] = ()) -> frozenset[str]:
        """Return the execution hosts that `names` selects. `parent_groups` ends the recursion in a cycle of groups."""

        def expand_name(name: str) -> frozenset[str]:
            name = name.rstrip("/")
            if name in self._groups and name not in parent_groups:
                return self.expand_names(self._groups[name], (*parent_groups, name))
            if name in (ALL, "others"):
                return frozenset(self.by_name)
            return frozenset({name} if name in self.by_name else ())

        return frozenset[str]().union(*map(expand_name, names.included)).difference(*map(expand_name, names.excluded))

    def _find_cpu_factor_uncached(self, host_spec: str) -> float | None:
        """Return the CPU factor of `host_spec`, which is a host model, or a host with or without its domain."""
        for name, row in self._hardware_rows.items():
            if host_spec == row.get("model") or host_spec.partition(".")[0] == name.partition(".")[0]:
                return parse_decimal(row.get("cpuf"))
        return None


def _parse_gpu_table(text: str) -> dict[str, list[Row]]:
    """Return the GPUs by host name. Only the first row of a host contains its name."""
    header, *lines = text.strip().splitlines() or [""]
    columns = header.split()[1:]
    if "MODEL" not in columns:
        return {}
    gpus_by_host = defaultdict(list)
    host_name = ""
    for line in lines:
        cells = line.split()
        if len(cells) > len(columns):
            host_name = cells.pop(0)
        if len(cells) == len(columns):
            gpus_by_host[host_name].append(dict(zip(columns, cells)))
    return gpus_by_host


def _parse_hardware(row: Row, gpus: list[Row]) -> Hardware:
    memory = parse_size(row.get("maxmem"), MIB)
    host_type = row.get("type", "").upper()
    cpu_model = row.get("model", "")
    return Hardware(
        parse_integer(row.get("ncpus")) or 0,
        memory=memory,
        virtual_memory=memory and memory + (parse_size(row.get("maxswp"), MIB) or 0),
        architecture=next((value for substring, value in _ARCHITECTURES.items() if substring in host_type), ""),
        os_family="linux" if host_type.startswith(("LINUX", "X86_64")) else "",
        cpu_model="" if cpu_model.startswith(("UNKNOWN", "DEFAULT")) else cpu_model,
        gpu_count=len(gpus),
        gpu_models=tuple(sorted({gpu["MODEL"] for gpu in gpus})),
    )


def _parse_host(
    status_row: Row, hardware_rows: Mapping[str, Row], gpus_by_host: Mapping[str, list[Row]]
) -> Host | None:
    name = status_row["HOST_NAME"]
    status = status_row["STATUS"]
    used_slots = int(status_row["NJOBS"])
    hardware_row = hardware_rows.get(name, {})
    gpus = gpus_by_host.get(name, [])
    hardware = _parse_hardware(hardware_row, gpus)
    slot_limit = parse_integer(status_row["MAX"])
    # A host without a limit is counted with one slot for each CPU. A limit of 0 marks a submission or management host.
    slots = hardware.cpu_count if slot_limit is None else slot_limit
    if not slots:
        return None
    # Without -w, bhosts does not report why a host is closed.
    is_up = status in _OPEN_STATUSES or status in _BUSY_STATUSES or (status == "closed" and used_slots >= slots)
    if not is_up and status not in _DOWN_STATUSES:
        add_warning(f"a host with the unknown status {status!r:.40} is counted as down")
    free_slots = slots - used_slots if status in _OPEN_STATUSES else 0
    # A GPU in shared mode can have several jobs.
    used_gpu_count = sum(gpu.get("NJOBS", "0") not in ("0", "-") for gpu in gpus)
    return Host(
        Node(name, hardware, slots, free_slots, is_up, used_gpu_count),
        hardware_row,
        parse_decimal(hardware_row.get("cpuf")),
        max_user_slots=parse_integer(status_row.get("JL/U")),
        is_outside_window=status == _WINDOW_STATUS,
    )


def read_hosts(runner: CommandRunner) -> Hosts:
    hardware_rows = {row["HOST_NAME"]: row for row in parse_table(runner.run("hardware", "lshosts", "-w"), "HOST_NAME")}
    gpus_by_host = _parse_gpu_table(runner.run_optional("gpus", "bhosts", "-w", "-gpu"))
    status_rows = parse_table(runner.run("nodes", "bhosts", "-w", "-X"), "HOST_NAME")
    hosts = parse_records("host", status_rows, lambda row: _parse_host(row, hardware_rows, gpus_by_host))
    group_table = runner.run_optional(
        "groups", "bmgroup", "-w", "-r", description="the host groups", empty_message="No host group"
    )
    return Hosts(hosts, hardware_rows, parse_group_table(group_table))
