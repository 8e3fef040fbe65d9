"""Collect the files of a module tree, which is one directory of MODULEPATH."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._log import print_warning
from .modulefiles import Modulefile, read_modulefile
from .rc_files import RcFile, read_rc_file

_RC_FILE_NAMES = (".modulerc.lua", ".modulerc", ".version")
_IGNORED_NAME = re.compile(
    r"\.(git|svn|modulecache|lua)|\.(version|modulerc).+|\.#.*|\..*\.swp|.*~|#.*#|.*,v|CVS|RCS|SCCS"
)


@dataclass(frozen=True)
class Module:
    """A module that a tool can load."""

    full_name: str
    """The argument of `module load`, such as gcc/13.1."""
    file: Modulefile
    is_listed: bool
    is_default: bool
    name: str | None = None
    """The leading part of `full_name` that Lmod takes as the name because of an rc file or a default link."""


@dataclass
class Tree:
    """Keys are paths relative to `root`, where "" is the root itself."""

    root: str
    modulefiles: dict[str, Modulefile] = field(default_factory=dict)
    invalid_files: set[str] = field(default_factory=set)
    """Files that are unreadable or lack the magic cookie."""
    rc_files: dict[str, dict[str, RcFile]] = field(default_factory=dict)
    """By directory, and then by file name. A directory comes before its subdirectories."""
    default_links: dict[str, str] = field(default_factory=dict)
    """By directory, the file name that its link `default` points to."""


def join_names(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory else name


def get_directory(full_name: str) -> str:
    return full_name.rpartition("/")[0]


def iter_directories(full_name: str) -> Iterator[str]:
    """Yield the parent directories of `full_name` below the root, the innermost first."""
    while full_name := get_directory(full_name):
        yield full_name


def is_dot_hidden(full_name: str) -> bool:
    return "/." in f"/{full_name}"


def scan_tree(root: str) -> Tree:
    """Return the tree at `root`. Raise OSError if `root` cannot be read, and print a warning for any other entry."""
    tree = Tree(root)
    _scan_directory(tree, root, "", (os.path.realpath(root),))
    return tree


def _scan_directory(tree: Tree, path: str, directory: str, ancestors: tuple[str, ...]) -> None:
    """`ancestors` are the real paths of `path` and of the directories that led to it, to detect symlink loops."""
    with os.scandir(path) as iterator:
        entries = sorted(iterator, key=lambda entry: (entry.name not in _RC_FILE_NAMES, entry.name))
    for entry in entries:
        if entry.name not in _RC_FILE_NAMES and _IGNORED_NAME.fullmatch(entry.name):
            continue
        if not entry.name.isprintable():
            print_warning(f"{entry.path}: the file name is not printable UTF-8")
            continue
        try:
            _add_entry(tree, entry, directory, ancestors)
        except OSError as error:
            print_warning(f"{entry.path}: {error.strerror}")
            if isinstance(error, PermissionError):
                tree.invalid_files.add(join_names(directory, entry.name))


def _add_entry(tree: Tree, entry: os.DirEntry[str], directory: str, ancestors: tuple[str, ...]) -> None:
    relative_path = join_names(directory, entry.name)
    # Unlike is_dir and is_file, stat raises for an entry that cannot be reached.
    mode = entry.stat().st_mode
    if entry.name in ("default", "default.lua") and entry.is_symlink():
        # A link default.lua only repeats its target: neither tool takes it as a default.
        if entry.name == "default":
            tree.default_links[directory] = os.readlink(entry).rstrip("/").rpartition("/")[2]  # noqa: PTH115
    elif stat.S_ISDIR(mode):
        real_path = os.path.realpath(entry) if entry.is_symlink() else f"{ancestors[-1]}/{entry.name}"
        if real_path not in ancestors:
            _scan_directory(tree, entry.path, relative_path, (*ancestors, real_path))
    elif not stat.S_ISREG(mode):
        return
    elif entry.name in _RC_FILE_NAMES:
        rc_file = read_rc_file(entry.path)
        if rc_file:
            tree.rc_files.setdefault(directory, {})[entry.name] = rc_file
    else:
        modulefile = read_modulefile(entry.path, relative_path.removesuffix(".lua"))
        if modulefile:
            tree.modulefiles[relative_path] = modulefile
        else:
            tree.invalid_files.add(relative_path)
