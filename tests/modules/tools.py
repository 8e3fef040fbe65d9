"""The real Lmod and Environment Modules, as .ci/install-module-tools unpacks them."""

import json
import os
import re
from base64 import b64decode
from pathlib import Path
from typing import NamedTuple

from tests.support.system import require_program, require_system_file, run_command

TOOL_ROOT = Path(os.environ.get("GLUEMAN_MODULE_TOOL_ROOT", "/var/cache/glueman-module-tools"))


class LoadedModule(NamedTuple):
    full_name: str
    path: str
    is_marked_default: bool


class ModuleTool:
    """A tool in a new login shell, whose MODULEPATH is `roots`."""

    def __init__(self, command, roots, variables):
        self._command = command
        self._environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", **variables}
        self._environment["MODULEPATH"] = os.pathsep.join(map(str, roots))

    def run(self, *arguments, status=0):
        return run_command(*self._command, "sh", *arguments, env=self._environment, status=status)

    def load(self, *names):
        """Return the last module that `module load` loads, or None if it fails."""
        result = self.run("load", *names, status=None)
        variables = dict(re.findall(r"""(?m)^(LOADEDMODULES|_LMFILES_)=['"]?([^;'"]*)""", result.stdout))
        full_names = variables.get("LOADEDMODULES", "").replace("\\", "").split(":")
        if result.returncode or not full_names[0] or len(full_names) < len(names):
            return None
        path = variables["_LMFILES_"].replace("\\", "").rpartition(":")[2]
        return LoadedModule(full_names[-1], path, self.is_marked_default(result.stdout, full_names[-1]))


class Lmod(ModuleTool):
    name = "lmod"

    def __init__(self, roots, rc_file=None, variables=frozendict()):
        program = require_system_file(TOOL_ROOT / "usr/share/lmod/lmod/libexec/lmod")
        variables = {**variables, "LMOD_IGNORE_CACHE": "1", "LMOD_MODULERC": str(rc_file or "/nonexistent")}
        # Dates in rules need the lua-posix of Lmod's own release. It is preloaded, as Lmod resets the search paths.
        (library_directory,) = TOOL_ROOT.glob("usr/lib/*/lua/5.3")
        variables["LUA_PATH"] = f"{TOOL_ROOT}/usr/share/lua/5.3/?.lua;{TOOL_ROOT}/usr/share/lua/5.3/?/init.lua"
        variables["LUA_CPATH"] = f"{library_directory}/?.so"
        super().__init__([require_program("lua5.3"), "-l", "posix", program], roots, variables)

    def list_modules(self):
        """Return the tree and full name of each modulefile that `module avail` shows."""
        modules = set()
        for line in self.run("--terse", "avail").stderr.splitlines():
            if line.endswith(":"):
                root = line.removesuffix(":")
            elif re.fullmatch(r"[^\s(]*[^\s(/]( <\w+>)?", line):
                modules.add((root, line.split()[0]))
        return modules

    def is_marked_default(self, shell_code, full_name):
        """Lmod's module table has the weighted version, whose first character tells who marked it."""
        table = b64decode("".join(re.findall(r"(?m)^_ModuleTable\d+_='?([\w+/=]+)", shell_code))).decode()
        return bool(re.search(r'wV = "([^"]*/)?[\^su][^/"]*"', table)) or full_name.endswith("/default")


class EnvironmentModules(ModuleTool):
    name = "environment-modules"

    def __init__(self, roots, rc_file=None, variables=frozendict()):
        program = require_system_file(TOOL_ROOT / "usr/lib/modulecmd.tcl")
        variables = {**variables, "MODULERCFILE": str(rc_file or "/nonexistent")}
        super().__init__([require_program("tclsh"), program], roots, variables)

    def list_modules(self):
        """Return the tree and full name of each modulefile that `module avail` shows."""
        trees = json.loads(self.run("avail", "--json").stderr)
        return {(root, name) for root, tree in trees.items() for name in tree if tree[name]["type"] == "modulefile"}

    def is_marked_default(self, shell_code, full_name):
        """An implicit default has the alternative name as|NAME/default instead."""
        default_name = f"{full_name.rpartition('/')[0]}/default"
        return full_name == default_name or f"&{default_name}" in shell_code.replace("\\", "")
