"""Select modules and defaults as Environment Modules does.

It reads only Tcl, and searches the trees in order. The rules and names that an rc file defines accumulate, so they
apply to its own tree and to all later ones.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from .._log import print_warning
from .modulefiles import Modulefile, read_modulefile
from .rc_files import Account, RcFile, Rule, compile_regex
from .trees import Module, Tree, get_directory, is_dot_hidden, iter_directories, join_names
from .versions import get_dictionary_key, iter_abbreviations, matches_specifier


class EnvironmentModules:
    def __init__(self, trees: Sequence[Tree], rc_files: Sequence[RcFile], account: Account) -> None:
        self._trees = trees
        self._account = account
        self._now = datetime.now()
        self._rules_by_root: defaultdict[str, list[Rule]] = defaultdict(list)
        """The active rules by the first component of the names that they match, which is "" for a path."""
        self._regex_rules: list[tuple[re.Pattern[str], Rule]] = []
        self._aliases: dict[str, str] = {}
        """Also the symbolic versions, such as gcc/default."""
        self._virtual_files: dict[str, Modulefile] = {}
        """Those of the current tree."""
        for rc_file in rc_files:
            self._add_rc_file(rc_file, "")

    def iter_modules(self) -> Iterator[Module]:
        shadowed_names: set[str] = set()
        defaults_by_directory: dict[str, str] = {}
        for tree in self._trees:
            modulefiles = self._read_tree(tree)
            paths = {name: modulefile.path for name, modulefile in modulefiles.items()}
            link_targets = {
                f"{directory}/default": f"{directory}/{target}" for directory, target in tree.default_links.items()
            }
            paths |= {link: f"{tree.root}/{link}" for link, target in link_targets.items() if target in modulefiles}
            effects_by_name = {name: self._get_effects(name, path) for name, path in paths.items()}
            full_names = [name for name, effects in effects_by_name.items() if "remove" not in effects]
            marked_names = set(self._aliases.values())
            eligible_names = [
                name
                for name in full_names
                if name in marked_names or not ("hide" in effects_by_name[name] or is_dot_hidden(name))
            ]

            # The first tree that has a directory determines its default.
            highest_names = _find_highest_names(eligible_names)
            for directory, highest_name in highest_names.items():
                default_name = self._find_default(directory, highest_name)
                defaults_by_directory.setdefault(directory, link_targets.get(default_name, default_name))

            for full_name in full_names:
                effects = effects_by_name[full_name]
                is_redirected = full_name in shadowed_names or full_name in self._aliases or full_name in link_targets
                if not is_redirected and "forbid" not in effects:
                    is_listed = not effects and not is_dot_hidden(full_name)
                    is_default = defaults_by_directory.get(get_directory(full_name)) == full_name
                    yield Module(full_name, modulefiles[full_name], is_listed, is_default)

            # A later tree is searched only if no file of this one matches, even an invalid one, or by abbreviation.
            invalid_names = [*tree.invalid_files, *(tree.modulefiles.keys() - modulefiles.keys())]
            shadowed_names.update(full_names, invalid_names)
            shadowed_names.update(*map(iter_abbreviations, [*eligible_names, *invalid_names]))
            shadowed_names.update(*((f"{directory}/default", f"{directory}/latest") for directory in highest_names))

    def _read_tree(self, tree: Tree) -> dict[str, Modulefile]:
        """Apply the rc files of `tree`, and return its modulefiles by full name."""
        for directory, rc_files in tree.rc_files.items():
            if ".modulerc" in rc_files:
                self._add_rc_file(rc_files[".modulerc"], directory)
            if ".version" in rc_files and directory:
                self._add_rc_file(rc_files[".version"], directory)
        modulefiles = {name: file for name, file in tree.modulefiles.items() if not file.is_lua} | self._virtual_files
        self._virtual_files = {}
        return modulefiles

    def _add_rc_file(self, rc_file: RcFile, directory: str) -> None:
        for rule in filter(self._is_active, rc_file.rules):
            root = re.split("[/@]", rule.pattern)[0]
            regex = compile_regex(rule.pattern, rc_file.path) if rule.is_regex else None
            if regex:
                self._regex_rules.append((regex, rule))
            # Loading a module reads no rc file under another module's directory.
            elif rule.effect != "forbid" or root in ("", directory.partition("/")[0]) or not directory:
                self._rules_by_root[root].append(rule)
        for kind, name, target in rc_file.definitions:
            full_target = _qualify_target(directory, target)
            if kind == "version":
                self._aliases.setdefault(join_names(get_directory(full_target) or full_target, name), full_target)
            elif kind == "alias":
                self._aliases[_qualify_name(directory, name)] = full_target
            else:
                self._add_virtual_module(_qualify_name(directory, name), target, rc_file.path)
        if rc_file.default_version and rc_file.path.endswith("/.version"):
            self._aliases[f"{directory}/default"] = f"{directory}/{rc_file.default_version}"

    def _add_virtual_module(self, full_name: str, target: str, rc_path: str) -> None:
        path = os.path.normpath(target if target.startswith("/") else f"{get_directory(rc_path)}/{target}")
        modulefile = None
        try:
            # Opening a FIFO would block.
            if os.path.isfile(path) and full_name.isprintable():  # noqa: PTH113
                modulefile = read_modulefile(path, full_name)
        except OSError as error:
            print_warning(f"{path}: {error.strerror}")
        if modulefile:
            self._virtual_files[full_name] = modulefile
        else:
            self._virtual_files[full_name] = Modulefile(path, is_loadable=False)
            print_warning(f"{rc_path}: the virtual module {full_name} is left out, because {path} is not a modulefile")

    def _is_active(self, rule: Rule) -> bool:
        """Unlike in Lmod, a rule with two dates applies before the one and also after the other."""
        is_in_period = (rule.before and self._now < rule.before) or (rule.after and self._now >= rule.after)
        return bool(is_in_period or not (rule.before or rule.after)) and rule.applies_to(self._account)

    def _get_effects(self, full_name: str, path: str) -> set[str]:
        name_rules = self._rules_by_root.get(full_name.partition("/")[0], [])
        return {
            *(rule.effect for rule in name_rules if _matches_name(full_name, rule.pattern)),
            *(rule.effect for rule in self._rules_by_root.get("", []) if rule.pattern == path),
            *(rule.effect for regex, rule in self._regex_rules if regex.search(full_name)),
        }

    def _find_default(self, directory: str, highest_name: str) -> str:
        """Return the full name that is marked as the default of `directory`, or ""."""
        name = f"{directory}/default"
        if name not in self._aliases:
            # A file or link named default has no special meaning, but it sorts after every number.
            return name if name == highest_name else ""
        visited_names = set()
        while name in self._aliases and name not in visited_names:
            visited_names.add(name)
            name = self._aliases[name]
        return name


def _find_highest_names(full_names: list[str]) -> dict[str, str]:
    """Return for each directory the entry that sorts last, which is its default unless one is marked."""
    entries_by_directory = defaultdict(set)
    for full_name in full_names:
        for entry in full_name, *iter_directories(full_name):
            entries_by_directory[get_directory(entry)].add(entry)
    return {directory: max(entries, key=get_dictionary_key) for directory, entries in entries_by_directory.items()}


def _qualify_name(directory: str, name: str) -> str:
    return join_names(directory, name.partition("/")[2]) if name.startswith(("/", "./")) else name


def _qualify_target(directory: str, target: str) -> str:
    """A target may also start with the last component of `directory`."""
    target_directory, _, version = target.rpartition("/")
    if target_directory and target_directory == directory.rpartition("/")[2]:
        return f"{directory}/{version}"
    return _qualify_name(directory, target)


def _matches_name(full_name: str, pattern: str) -> bool:
    """Return whether `full_name` matches `pattern`, which is NAME, NAME/VERSION or NAME@SPECIFIER."""
    name, at_sign, specifier = pattern.rstrip("/").partition("@")
    if not at_sign:
        name, _, specifier = name.rpartition("/")
    if not name:
        return f"{full_name}/".startswith(f"{specifier}/")
    return full_name.startswith(f"{name}/") and matches_specifier(full_name.removeprefix(f"{name}/"), specifier)
