"""Read the settings of the whole cluster: its version, lsb.params and lsf.conf."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .._batch.commands import CommandRunner
from .._batch.diagnostics import add_warning
from .._batch.quantities import parse_integer, parse_size

_SETTING = re.compile(r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*["']?([^\s"'#]*)""")
_LSF_CONF_KEYS = ("LSF_UNIT_FOR_LIMITS", "LSB_JOB_MEMLIMIT")
_UNLIMITED = 2**31 - 1


class Config(NamedTuple):
    version: str | None
    submission_hosts: tuple[str, ...]
    """The CE and this machine. Jobs are assumed to come from the first that is in the cluster."""
    default_host_spec: str
    default_project: str
    has_absolute_run_limits: bool
    size_unit: int | None
    """LSF_UNIT_FOR_LIMITS in bytes."""
    limits_jobs_to_cpus: bool
    """A job gets at most one slot for each CPU of a host, even if the host has more slots."""
    reserves_per_task: bool
    limits_memory_per_job: bool
    max_pending_jobs: int | None
    max_pending_slots: int | None
    may_hide_jobs: bool


def _read_lsf_conf() -> str:
    """Return only the lines of lsf.conf that are needed, because a recording contains the result."""
    path = Path(os.environ.get("LSF_ENVDIR", "/etc"), "lsf.conf")
    try:
        settings = _SETTING.findall(path.read_text(errors="replace"))
    except OSError as error:
        add_warning(f"cannot read {path}: {error.strerror}; assuming the defaults of {' and '.join(_LSF_CONF_KEYS)}")
        return ""
    return "".join(f"{key}={value}\n" for key, value in settings if key in _LSF_CONF_KEYS)


def _parse_limit(text: str | None) -> int | None:
    limit = parse_integer(text)
    return None if limit == _UNLIMITED else limit


def _parse_unit(text: str | None) -> int | None:
    if text and not text.isalpha():
        add_warning(f"ignored LSF_UNIT_FOR_LIMITS={text:.40}; expected a unit such as MB")
        return None
    return parse_size(f"1{text}") if text else None


def read_config(runner: CommandRunner) -> Config:
    version_match = re.search(r"(?:LSF|Lava)\D*(\d[^,\n]*)", runner.run("version", "lsid"))
    settings = dict(_SETTING.findall(runner.run_optional("parameters", "bparams", "-a", description="lsb.params")))
    settings.update(_SETTING.findall(runner.measure("config", _read_lsf_conf)))
    enabled_keys = {key for key, value in settings.items() if value.upper() in ("Y", "YES")}
    max_pending_jobs = _parse_limit(settings.get("MAX_PEND_JOBS"))
    # In the versions that have no MAX_PEND_SLOTS, MAX_PEND_JOBS counts slots.
    counts_slots = "MAX_PEND_SLOTS" not in settings
    return Config(
        version=version_match[1] if version_match else None,
        submission_hosts=(runner.submit_host, runner.measure("hostname", lambda: os.uname().nodename).strip()),
        default_host_spec=settings.get("DEFAULT_HOST_SPEC", ""),
        default_project=settings.get("DEFAULT_PROJECT") or "default",
        has_absolute_run_limits="ABS_RUNLIMIT" in enabled_keys,
        size_unit=_parse_unit(settings.get("LSF_UNIT_FOR_LIMITS")),
        limits_jobs_to_cpus=settings.get("PARALLEL_SCHED_BY_SLOT", "").upper() == "N",
        reserves_per_task=not enabled_keys.isdisjoint(("RESOURCE_RESERVE_PER_TASK", "RESOURCE_RESERVE_PER_SLOT")),
        limits_memory_per_job="LSB_JOB_MEMLIMIT" in enabled_keys,
        max_pending_jobs=None if counts_slots else max_pending_jobs,
        max_pending_slots=max_pending_jobs if counts_slots else _parse_limit(settings["MAX_PEND_SLOTS"]),
        may_hide_jobs=settings.get("SECURE_JOB_INFO_LEVEL", "0") != "0",
    )
