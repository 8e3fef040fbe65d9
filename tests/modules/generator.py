"""Generate two module trees and a global rc file, with the features that one tool supports.

The description of each modulefile is its own path, which shows which of several with one name is published.
"""

import grp
import os
import pwd
import random

from tests.modules.support import write_tree

USER = pwd.getpwuid(os.getuid()).pw_name
_GROUP = grp.getgrgid(os.getgid()).gr_name
_VERSIONS = ("1.0", "1.5", "1.5.2", "1.10", "2.0-GCC-12.3.0", "2.0", "10.1", "2023a", ".3.0")
_SPECIFIERS = (":1.5", "1.5:", "1.2:2", "1.0,2.0", "1.5", "2:,1.0", "1")
_DATES = ("2001-01-01", "2011-06-01T12:30", "2090-01-01")
_LUA_KEYS = frozendict({"user": "userA", "group": "groupA", "not-user": "notUserA", "not-group": "notGroupA"})


class SiteGenerator:
    def __init__(self, directory, seed, is_lmod):
        self._rng = random.Random(seed)
        self._is_lmod = is_lmod
        self.roots = [directory / "first", directory / "second"]
        self.rc_file = directory / self._rng.choice(["rc", "rc.lua"] if is_lmod else ["rc"])
        self.directories = [self._choose_directory(index) for index in range(8)]
        self._full_names = []
        # Environment Modules reports errors of its own where a file named default or latest meets a symbolic version.
        self._directories_with_symbols = self.directories if is_lmod else self.directories[2:]
        self._directories_with_default_file = self.directories if is_lmod else self.directories[:2]

    def write_files(self):
        for root in self.roots:
            write_tree(root, {f"flat{self._rng.randrange(2)}": "#%Module"})
            for directory in self._rng.sample(self.directories, 6):
                self._write_directory(root, directory)
            if self._rng.random() < 0.5:
                self._write_rc_file(root / ".modulerc", self._rng.sample(self._full_names, 3), has_defaults=False)
        self._write_rc_file(self.rc_file, self._rng.sample(self._full_names, 3))

    def _choose_directory(self, index):
        return self._rng.choice([f"app{index}", f"app{index}", f"bio/app{index}", f"app{index}/2021.5"])

    def _write_directory(self, root, directory):
        rng = self._rng
        has_default_file = directory in self._directories_with_default_file
        versions = [*_VERSIONS, *["default"] * has_default_file, *["latest"] * self._is_lmod]
        paths = [self._write_modulefile(root / directory, version) for version in rng.sample(versions, 3)]
        full_names = [f"{directory}/{path.name.removesuffix('.lua')}" for path in paths]
        self._full_names += full_names
        if rng.random() < 0.15:
            (root / directory / "7.0").symlink_to(paths[0].name if paths[0].suffix != ".lua" else "missing")
        if has_default_file and rng.random() < 0.25 and f"{directory}/default" not in full_names:
            (root / directory / "default").symlink_to(rng.choice([paths[0], paths[0].name]))
        if directory in self._directories_with_symbols and rng.random() < 0.25:
            version = rng.choice(full_names).rpartition("/")[2]
            write_tree(root / directory, {".version": f'#%Module\nset ModulesVersion "{version}"'})
        for file_name in ".modulerc", ".modulerc.lua":
            if rng.random() < 0.5:
                self._write_rc_file(root / directory / file_name, full_names)

    def _write_modulefile(self, directory, version):
        rng = self._rng
        is_retired = rng.random() < 0.08
        if rng.random() < (0.5 if self._is_lmod else 0.1):
            path = directory / f"{version}.lua"
            text = f'local root = "{directory}"\nwhatis("Description: " .. pathJoin(root, "{path.name}"))\n'
            text += 'if mode() == "load" then\n  LmodError("retired")\nend' if is_retired else ""
        else:
            path = directory / version
            text = rng.choice(["#%Module", "#%Module1.0"]) if rng.random() < 0.9 or version == "default" else "# Notes"
            text += f'\nset root {directory}\nmodule-whatis "$root/{version}"\n'
            text += "if { [module-info mode load] } {\n  break\n}" if is_retired else ""
        write_tree(directory, {path.name: text})
        return path

    def _write_rc_file(self, path, full_names, has_defaults=True):
        rng = self._rng
        is_lua = path.suffix == ".lua"
        lines = [] if is_lua else ["#%Module"]
        for full_name in rng.sample(full_names, rng.randint(1, 2)):
            lines.append(self._format_rule(full_name, path, is_lua))
        if has_defaults and rng.random() < 0.6:
            lines += self._format_default(rng.choice(full_names), path, is_lua)
        if not self._is_lmod and path.name == ".modulerc" and has_defaults and rng.random() < 0.2:
            target = path.parent / full_names[0].rpartition("/")[2]
            lines.append(f"module-virtual /8.0 {rng.choice([target, target.name])}")
        write_tree(path.parent, {path.name: "\n".join(lines)})

    def _format_default(self, full_name, rc_path, is_lua):
        directory, _, version = full_name.rpartition("/")
        if version == "default" or directory not in self._directories_with_symbols:
            return []
        is_relative = rc_path != self.rc_file and self._rng.random() < 0.3
        target = f"/{version}" if is_relative else full_name
        commands = self._rng.choice(
            [
                [("module-version", target, "default")],
                [("module-version", target, "stable", "default")],
                [("module-alias", f"{directory}/new", full_name), ("module-version", f"{directory}/new", "default")],
                [("module-version", target, "stable")],
            ]
        )
        return [_format_command(is_lua, *command) for command in commands]

    def _format_rule(self, full_name, rc_path, is_lua):
        rng = self._rng
        directory = full_name.rpartition("/")[0]
        if rng.random() < 0.15:
            return _format_command(is_lua, "hide-version", full_name)
        if rng.random() < 0.1:
            suffix = rng.choice(["", ".lua"]) if self._is_lmod else ""
            return _format_command(is_lua, "hide-modulefile", f"{rng.choice(self.roots)}/{full_name}{suffix}")
        pattern = rng.choice([full_name] * 5 + [directory] + [f"{directory}@{rng.choice(_SPECIFIERS)}"] * 3)
        action, kind = rng.choice([("forbid", None)] * 3 + [("hide", None), ("hide", "soft"), ("hide", "hard")])
        options = {key: rng.choice(_DATES) for key in ("after", "before") if rng.random() < 0.25}
        for key in _LUA_KEYS:
            if rng.random() < 0.15:
                options[key] = ["alice", rng.choice(["bob", USER if key.endswith("user") else _GROUP])]
        if action == "forbid" and rng.random() < 0.3:
            options["message"] = "Use another; see #1"
        if is_lua:
            return _format_lua_rule(action, {"name": pattern, **options, **({"kind": kind} if kind else {})})
        words = [f"--{key} {{{' '.join(value) if key in _LUA_KEYS else value}}}" for key, value in options.items()]
        return rng.choice([" ", " \\\n  "]).join(
            [f"module-{action}", *([f"--{kind}"] if kind else []), *words, pattern]
        )


def _format_command(is_lua, name, *arguments):
    if is_lua:
        return f"{name.replace('-', '_')}({', '.join(map(repr, arguments))})"
    return " ".join([name, *arguments])


def _format_lua_rule(action, options):
    fields = [f"{_LUA_KEYS.get(key, key)} = {value!r}" for key, value in options.items()]
    return action + "{" + ",\n  ".join(fields).replace("[", "{").replace("]", "}") + "}"
