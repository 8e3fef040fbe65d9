"""Detect the batch systems and module trees of this machine, without running any of their commands."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

_STANDARD_DIRECTORIES = ("/usr/local/bin", "/usr/bin", "/bin")
_MODULE_TOOLS_BY_VARIABLE = frozendict(LMOD_CMD="lmod", MODULES_CMD="environment-modules")


class BatchSystem(NamedTuple):
    provider_name: str
    """The name of the builtin provider."""
    command: str
    """A command whose presence on PATH shows that the batch system is installed."""
    variable_names: tuple[str, ...]
    """The environment variables that its commands may need. A provider does not inherit them."""


# The most likely comes first: Slurm ships its own pbsnodes, and an HTCondor-CE adds HTCondor to any batch system.
_BATCH_SYSTEMS = (
    BatchSystem("slurm", "sinfo", ("SLURM_CONF", "SLURM_CONF_SERVER")),
    BatchSystem("pbs", "pbsnodes", ("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_HOME")),
    BatchSystem("gridengine", "qhost", ("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT")),
    BatchSystem("lsf", "lsid", ("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR")),
    BatchSystem("htcondor", "condor_status", ("CONDOR_CONFIG",)),
)


class Installation(NamedTuple):
    """A batch system that is installed on this machine."""

    batch_system: BatchSystem
    command_path: Path
    env: Mapping[str, str]
    """The environment variables to configure for its provider."""


class ModuleSetup(NamedTuple):
    """The options and environment variables for the modules provider."""

    trees: list[Path]
    tool: str | None
    rc_files: list[Path]
    env: Mapping[str, str]


def detect_batch_systems() -> list[Installation]:
    """Return the batch systems whose commands are on PATH, the most likely first."""
    installations = []
    for batch_system in _BATCH_SYSTEMS:
        command_file = shutil.which(batch_system.command)
        if command_file:
            command_path = Path(command_file).absolute()
            installations.append(Installation(batch_system, command_path, _build_env(batch_system, command_path)))
    return installations


def detect_modules() -> ModuleSetup | None:
    """Return the settings of the module tool in this shell, or None if MODULEPATH leads to no file."""
    # MODULEPATH often lists empty or missing directories.
    trees = [tree for tree in _split_search_path("MODULEPATH") if any(files for _, _, files in os.walk(tree))]
    if not trees:
        return None
    tools = [tool for variable_name, tool in _MODULE_TOOLS_BY_VARIABLE.items() if os.environ.get(variable_name)]
    tool = tools[0] if len(tools) == 1 else None
    rc_paths = _list_lmod_rc_paths() if tool == "lmod" else _list_environment_modules_rc_paths(tool is not None)
    rc_files = [path for path in dict.fromkeys(rc_paths) if path.is_file()]
    return ModuleSetup(trees, tool, rc_files, _select_variables(["MODULEPATH_ROOT"]))


def _list_lmod_rc_paths() -> list[Path]:
    for variable_name in "LMOD_MODULERC", "LMOD_MODULERCFILE", "MODULERCFILE":
        paths = _split_search_path(variable_name)
        if paths:
            return [*(sorted(path.glob("[!.]*")) if path.is_dir() else [path]) for path in paths]
    default_paths = [root / name for root in _split_search_path("LMOD_ROOT") for name in ("etc/rc.lua", "etc/rc")]
    return [path for path in default_paths if path.is_file()][:1]


def _list_environment_modules_rc_paths(has_default_paths: bool) -> list[Path]:
    paths = [path / "rc" if path.is_dir() else path for path in _split_search_path("MODULERCFILE")]
    if has_default_paths:
        paths += [home / "etc/rc" for home in _split_search_path("MODULESHOME")]
        paths.append(Path("/etc/environment-modules/rc"))
    return paths


def _select_variables(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _build_env(batch_system: BatchSystem, command_path: Path) -> dict[str, str]:
    env = _select_variables(batch_system.variable_names)
    if str(command_path.parent) not in _STANDARD_DIRECTORIES:
        # A service manager would start GLUEMan without the login shell's search paths.
        if os.environ.get("LD_LIBRARY_PATH"):
            env["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        env["PATH"] = os.pathsep.join(map(str, _split_search_path("PATH")))
    return env


def _split_search_path(variable_name: str) -> list[Path]:
    """Return the directories in the environment variable `variable_name`, absolute and without duplicates."""
    entries = os.environ.get(variable_name, "").split(os.pathsep)
    return list(dict.fromkeys(Path(entry).absolute() for entry in entries if entry))
