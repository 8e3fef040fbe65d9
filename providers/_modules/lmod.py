"""Select modules and defaults as Lmod does.

Lmod reads only one of the link `default` and the rc files in each directory. It keeps one rule for each name, which
is the last one, and applies a tree's rules only to that tree.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from .modulefiles import Modulefile
from .rc_files import Account, RcFile, Rule, compile_regex
from .trees import Module, Tree, get_directory, is_dot_hidden, iter_directories, join_names
from .versions import get_lmod_key

_RC_FILE_PRIORITY = (".modulerc.lua", ".modulerc", ".version")
_IGNORED_NAME = re.compile(r"(^|/)(__|#)|#(/|$)")
_CHARACTER_CLASSES = frozendict(a="a-zA-Z", d="0-9", l="a-z", s=r"\s", u="A-Z", w="a-zA-Z0-9", x="0-9a-fA-F")


class _Settings:
    """The contents of the rc files of one tree, or of the global ones."""

    def __init__(self) -> None:
        self.hide_rules = _RuleTable()
        self.forbid_rules = _RuleTable()
        self.aliases: dict[str, str] = {}

    def add_rc_file(self, rc_file: RcFile, directory: str) -> list[str]:
        """Add the rules and aliases of `rc_file`, which is in `directory`. Return the full names of its defaults."""
        for rule in rc_file.rules:
            # Lmod accepts --not-user and --not-group in Tcl, but stores them under keys that it never reads.
            effective_rule = rule if rc_file.is_lua else rule._replace(exempt_users=[], exempt_groups=[])
            rules = self.forbid_rules if rule.effect == "forbid" else self.hide_rules
            rules.add_rule(effective_rule, rc_file.path)
        default_names = []
        for kind, name, target in rc_file.definitions:
            full_target = _qualify_name(directory, target)
            if kind == "alias":
                self.aliases[_qualify_name(directory, name)] = full_target
            elif kind == "version" and name == "default":
                default_names.append(self.resolve_alias(full_target))
            elif kind == "version":
                full_target = self.resolve_alias(full_target)
                self.aliases[join_names(get_directory(full_target), name)] = full_target
        if rc_file.default_version:
            default_names.append(rc_file.default_version)
        return default_names

    def resolve_alias(self, name: str) -> str:
        # The bound ends a cycle.
        for _ in self.aliases:
            if name not in self.aliases:
                break
            name = self.aliases[name]
        return name


class _Candidate(NamedTuple):
    """A modulefile, which one with the same full name in another tree may shadow."""

    full_name: str
    file: Modulefile
    name: str | None
    is_marked: bool
    tree_index: int


def _qualify_name(directory: str, name: str) -> str:
    return directory + name if name.startswith("/") else name


class Lmod:
    def __init__(self, trees: Sequence[Tree], rc_files: Sequence[RcFile], account: Account) -> None:
        self._account = account
        self._now = datetime.now()
        self._global_settings = _Settings()
        self._global_defaults = {*self._global_settings.add_rc_file(rc_file, "") for rc_file in rc_files}
        self._tree_settings = [_Settings() for _ in trees]
        self._candidates = [*self._iter_candidates(tree, index) for index, tree in enumerate(trees)]
        # With any NAME/VERSION/VERSION module, Lmod takes the first match in MODULEPATH instead of merging the trees.
        self._is_find_first = any(
            candidate.name and candidate.name != get_directory(candidate.full_name) for candidate in self._candidates
        )

    def _iter_candidates(self, tree: Tree, tree_index: int) -> Iterator[_Candidate]:
        defaults = {directory: target.removesuffix(".lua") for directory, target in tree.default_links.items()}
        for path in tree.modulefiles:
            if path.endswith("/default"):
                defaults[get_directory(path)] = "default"
        for directory, rc_files in tree.rc_files.items():
            if directory not in defaults:
                rc_file = next(rc_files[name] for name in _RC_FILE_PRIORITY if name in rc_files)
                default_names = self._tree_settings[tree_index].add_rc_file(rc_file, directory)
                defaults[directory] = default_names[-1] if default_names else ""
        for path, modulefile in tree.modulefiles.items():
            if f"{path}.lua" in tree.modulefiles or _IGNORED_NAME.search(path):
                continue
            full_name = path.removesuffix(".lua")
            directory, _, version = full_name.rpartition("/")
            names = [parent for parent in iter_directories(full_name) if parent in defaults]
            is_marked = bool(directory) and defaults.get(directory) in (version, full_name)
            yield _Candidate(full_name, modulefile, names[-1] if names else None, is_marked, tree_index)

    def iter_modules(self) -> Iterator[Module]:
        candidates_by_directory = defaultdict(list)
        for candidate in self._candidates:
            candidates_by_directory[get_directory(candidate.full_name)].append(candidate)
        all_settings = [self._global_settings, *self._tree_settings]
        aliases = {*settings.aliases for settings in all_settings}
        for candidates in candidates_by_directory.values():
            selected = self._select_candidates(candidates)
            default = self._select_default(selected)
            for candidate in selected:
                effects = self._get_effects(candidate)
                if candidate.full_name in aliases or effects & {"remove", "forbid"}:
                    continue
                yield Module(candidate.full_name, candidate.file, not effects, candidate is default, candidate.name)

    def _select_candidates(self, candidates: list[_Candidate]) -> list[_Candidate]:
        """Return for each full name the first of `candidates`, or in merged trees the first that is marked."""
        selected: dict[str, _Candidate] = {}
        for candidate in candidates:
            previous = selected.setdefault(candidate.full_name, candidate)
            if not self._is_find_first and candidate.is_marked and not previous.is_marked:
                selected[candidate.full_name] = candidate
        return list(selected.values())

    def _select_default(self, candidates: list[_Candidate]) -> _Candidate | None:
        """Return the marked default among the `candidates` of one directory."""
        if self._is_find_first:
            candidates = [candidate for candidate in candidates if candidate.tree_index == candidates[0].tree_index]
        marked = [candidate for candidate in candidates if candidate.full_name in self._global_defaults]
        marked = marked or [candidate for candidate in candidates if candidate.is_marked]
        return max(marked, key=_get_marked_version_key, default=None)

    def _get_effects(self, candidate: _Candidate) -> set[str]:
        """Return the effects of the first hide rule and the first forbid rule that name `candidate`, if active."""
        name = candidate.name or get_directory(candidate.full_name)
        inner_directories = [parent for parent in iter_directories(candidate.full_name) if len(parent) > len(name)]
        path = candidate.file.path
        keys = [name, candidate.full_name, path, path.removesuffix(".lua"), *inner_directories]
        settings = self._tree_settings[candidate.tree_index]
        hide_rule = _find_rule(keys, self._global_settings.hide_rules, settings.hide_rules)
        forbid_rule = _find_rule(keys, self._global_settings.forbid_rules, settings.forbid_rules)
        effects: set[str] = {rule.effect for rule in (hide_rule, forbid_rule) if rule and self._is_active(rule)}
        # Even an inactive rule overrides the leading dot.
        if not hide_rule and is_dot_hidden(candidate.full_name):
            effects.add("hide")
        return effects

    def _is_active(self, rule: Rule) -> bool:
        return (rule.after or self._now) <= self._now <= (rule.before or self._now) and rule.applies_to(self._account)


def _get_marked_version_key(candidate: _Candidate) -> str:
    """The mark replaces the first character of the key, so a marked word such as `latest` follows every number."""
    return get_lmod_key(candidate.full_name.rpartition("/")[2])[1:]


class _RuleTable:
    def __init__(self) -> None:
        self.rules_by_name: dict[str, Rule] = {}
        self.rules_by_regex: dict[re.Pattern[str], Rule] = {}

    def add_rule(self, rule: Rule, path: str) -> None:
        if not rule.is_regex:
            self.rules_by_name[rule.pattern] = rule
            return
        regex = compile_regex(_translate_pattern(rule.pattern), path)
        if regex:
            self.rules_by_regex[regex] = rule


def _find_rule(keys: list[str], *tables: _RuleTable) -> Rule | None:
    for key in keys:
        for table in tables:
            if key in table.rules_by_name:
                return table.rules_by_name[key]
    for table in tables:
        for regex, rule in table.rules_by_regex.items():
            if any(map(regex.search, keys)):
                return rule
    return None


def _translate_pattern(lua_pattern: str) -> str:
    """Return the regular expression for `lua_pattern`."""
    parts = []
    is_in_set = False
    for token in re.findall(r"%?.", lua_pattern):
        if len(token) == 2 and token[1] in _CHARACTER_CLASSES:
            characters = _CHARACTER_CLASSES[token[1]]
            parts.append(characters if is_in_set else f"[{characters}]")
        elif len(token) == 2 or token in "\\{}|":
            parts.append(re.escape(token[-1]))
        else:
            is_in_set = token == "[" or (is_in_set and token != "]")
            parts.append("*?" if token == "-" and not is_in_set else token)
    return "".join(parts)
