"""List the modules of a site, including those that can be loaded only after another, as in a compiler hierarchy."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._log import print_warning
from .environment_modules import EnvironmentModules
from .lmod import Lmod
from .rc_files import Account, RcFile
from .trees import Module, Tree, get_directory, scan_tree

TOOLS: frozendict[str, type[Lmod | EnvironmentModules]] = frozendict(
    {"lmod": Lmod, "environment-modules": EnvironmentModules}
)


class Handle(NamedTuple):
    prerequisites: tuple[str, ...]
    """The full names to load first, in order."""
    module: Module


class Catalog(NamedTuple):
    tool: str | None
    """A key of `TOOLS`, or None if the site's tool is unknown."""
    rc_files: Sequence[RcFile]
    account: Account

    def iter_handles(self, trees: list[Tree]) -> Iterator[Handle]:
        """Yield the listed modules of `trees`, and then those of the trees that modules add, breadth first."""
        visited_roots = {tree.root for tree in trees}
        queue: deque[tuple[tuple[str, ...], list[Tree], set[str]]] = deque([((), trees, set())])
        while queue:
            prerequisites, search_path, inherited_files = queue.popleft()
            modules = [module for module in self._select_modules(search_path) if module.file.is_loadable]
            files = {module.file.path for module in modules}
            for module in sorted(modules, key=lambda module: (not module.is_listed, module.full_name)):
                if module.file.path in inherited_files:
                    continue
                if module.is_listed:
                    yield Handle(prerequisites, module)
                prepended_trees = _scan_new_trees(module.file.prepended_trees, visited_roots)
                appended_trees = _scan_new_trees(module.file.appended_trees, visited_roots)
                if prepended_trees or appended_trees:
                    new_search_path = [*prepended_trees, *search_path, *appended_trees]
                    queue.append(((*prerequisites, module.full_name), new_search_path, inherited_files | files))

    def _select_modules(self, trees: list[Tree]) -> list[Module]:
        if self.tool:
            return self._apply_tool(self.tool, trees)
        return _merge_selections(self._apply_tool("lmod", trees), self._apply_tool("environment-modules", trees), trees)

    def _apply_tool(self, tool: str, trees: list[Tree]) -> list[Module]:
        rc_files = [rc_file for rc_file in self.rc_files if tool == "lmod" or not rc_file.is_lua]
        return list(TOOLS[tool](trees, rc_files, self.account).iter_modules())


def _merge_selections(lmod_modules: list[Module], tcl_modules: list[Module], trees: list[Tree]) -> list[Module]:
    """Return the modules that every tool that supports their kind can load.

    Only Lmod supports Lua files, and only Environment Modules has virtual modules.
    """
    tcl_modules_by_name = {module.full_name: module for module in tcl_modules}
    directories_with_default = {get_directory(module.full_name) for module in lmod_modules if module.is_default}
    modules = []
    for module in lmod_modules:
        tcl_module = tcl_modules_by_name.get(module.full_name)
        if module.file.is_lua:
            modules.append(module)
        elif tcl_module and tcl_module.file.is_loadable:
            is_listed = module.is_listed and tcl_module.is_listed
            has_lmod_default = get_directory(module.full_name) in directories_with_default
            is_default = module.is_default if has_lmod_default else tcl_module.is_default
            modules.append(Module(module.full_name, module.file, is_listed, is_default))
    file_names = {*(path.removesuffix(".lua") for path in tree.modulefiles) for tree in trees}
    return modules + [module for module in tcl_modules if module.full_name not in file_names]


def _scan_new_trees(roots: list[str], visited_roots: set[str]) -> list[Tree]:
    """Scan the `roots` that are not in `visited_roots`, and add them to it."""
    trees = []
    for root in roots:
        if root in visited_roots:
            continue
        visited_roots.add(root)
        try:
            trees.append(scan_tree(root))
        except FileNotFoundError:
            # EasyBuild and Spack create the directory only when a package is built with that compiler.
            continue
        except OSError as error:
            print_warning(f"{root}: {error.strerror}")
    return trees
