"""List the files that match a pattern, for `file` providers and for directories that are an INPUT.

`glob` ignores every error, so a directory that cannot be listed would look like an empty one. It would also return the
files of `state_dir`.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import has_magic
from pathlib import Path
from typing import NamedTuple

from glueman.model.errors import SourceError
from glueman.runtime.state import is_state_file

_RECURSIVE_WILDCARD = "**"
_FSCK_DIRECTORY_NAME = "lost+found"
"""Only root can list this directory, which is at the top of many file systems."""


class Listing(NamedTuple):
    """Paths are spelled like the pattern, and that of a directory ends with a slash."""

    paths: list[str]
    errors: dict[str, str]
    """For each directory that could not be listed, and so may have further matches, the reason."""
    unmounted_directories: Sequence[str] = ()
    """The directories that are missing from an empty one, as they are below a mount point that has lost its mount."""


def list_files(base_directory: Path, pattern: str, accept: Callable[[str], bool] | None = None) -> Listing:
    """Return the files that match `pattern` and whose names `accept` returns True for, in order.

    Symbolic links are followed. Hidden files, editors' backups and GLUEMan's own state are omitted.
    """
    walker = _Walker(base_directory)
    directories, name_pattern = walker.find_directories(pattern)
    paths = set()
    for directory in directories:
        for name in walker.find_file_names(directory, name_pattern):
            is_data = not name.endswith("~") and not is_state_file(walker.resolve(directory), name)
            if is_data and (accept is None or accept(name)):
                paths.add(directory + name)
    # A broken link that matches is a file, which fails when it is read.
    errors = {directory: message for directory, message in walker.errors.items() if directory[:-1] not in paths}
    return Listing(sorted(paths), dict(sorted(errors.items())), tuple(walker.unmounted_directories))


def would_match(base_directory: Path, pattern: str, path: Path) -> bool:
    """Return whether `pattern` matches the file `path`, which need not exist, by any route through symbolic links."""
    walker = _Walker(base_directory)
    directories, name_pattern = walker.find_directories(pattern)
    if path.name.endswith("~") or not _matches_name(path.name, name_pattern):
        return False
    return os.path.realpath(path.parent) in map(os.path.realpath, map(walker.resolve, directories))


def create_listing_error(directory: str, reason: str) -> SourceError:
    return SourceError("source-failed", directory, f"cannot list the directory {directory}: {reason}")


def _matches_name(name: str, name_pattern: str) -> bool:
    is_hidden = name.startswith(".") and not name_pattern.startswith(".")
    return not is_hidden and fnmatchcase(name, name_pattern)


class _Walker:
    """Expands one pattern. Paths are strings, because a server lists every file twice a second."""

    def __init__(self, base_directory: Path) -> None:
        self.errors: dict[str, str] = {}
        self.unmounted_directories: list[str] = []
        self._prefix = f"{base_directory}/"
        self._entries_by_directory: dict[str, list[os.DirEntry[str]]] = {}

    def resolve(self, path: str) -> str:
        return path if path.startswith("/") else self._prefix + path

    def find_directories(self, pattern: str) -> tuple[list[str], str]:
        """Return the directories in which `pattern` looks for files, and its pattern for the names of those files."""
        components = pattern.split("/")
        if components[-1] == _RECURSIVE_WILDCARD:
            components.append("*")
        directories = ["/" if pattern.startswith("/") else ""]
        is_literal = True
        for component in filter(None, components[:-1]):
            # Below a wildcard, a file may have the name of the component by coincidence.
            is_literal = is_literal and not has_magic(component)
            if is_literal and directories:
                self._check_directory(directories[0] + component)
            directories = [*self._expand_component(directory, component) for directory in directories]
        return directories, components[-1]

    def find_file_names(self, directory: str, name_pattern: str) -> list[str]:
        if has_magic(name_pattern):
            entries = [entry for entry in self._scan(directory) if _matches_name(entry.name, name_pattern)]
            return [entry.name for entry in entries if not self._is_directory_entry(directory, entry)]
        path = self.resolve(directory + name_pattern)
        try:
            os.lstat(path)
        except OSError as error:
            self._record_error(directory, error)
            return []
        return [] if os.path.isdir(path) else [name_pattern]  # noqa: PTH112

    def _check_directory(self, path: str) -> None:
        """Record an error if `path` exists and is not a directory."""
        with suppress(OSError):
            if not stat.S_ISDIR(os.stat(self.resolve(path)).st_mode):  # noqa: PTH116
                self.errors[f"{path}/"] = os.strerror(errno.ENOTDIR)

    def _expand_component(self, directory: str, component: str) -> list[str]:
        if component == _RECURSIVE_WILDCARD:
            return list(self._walk_tree(directory, frozenset()))
        if has_magic(component):
            return self._list_subdirectories(directory, component)
        subdirectory = f"{directory}{component}/"
        if self._is_directory(directory + component, is_expected=True):
            return [subdirectory]
        # The directory need not be readable, because the pattern only passes through it.
        with suppress(OSError), os.scandir(self.resolve(directory)) as entries:
            if not any(entries):
                self.unmounted_directories.append(subdirectory)
        return []

    def _walk_tree(self, directory: str, ancestors: frozenset[str]) -> Iterator[str]:
        """Yield `directory` and all below it. A link that leads back to a real path in `ancestors` is skipped."""
        real_path = os.path.realpath(self.resolve(directory))
        if real_path in ancestors:
            return
        yield directory
        for subdirectory in self._list_subdirectories(directory, "*"):
            yield from self._walk_tree(subdirectory, ancestors | {real_path})

    def _list_subdirectories(self, directory: str, name_pattern: str) -> list[str]:
        return [
            f"{directory}{entry.name}/"
            for entry in self._scan(directory)
            if entry.name != _FSCK_DIRECTORY_NAME
            and _matches_name(entry.name, name_pattern)
            and self._is_directory_entry(directory, entry, is_expected=True)
        ]

    def _is_directory_entry(self, directory: str, entry: os.DirEntry[str], is_expected: bool = False) -> bool:
        try:
            if not entry.is_symlink():
                return entry.is_dir()
        except OSError:
            # Some file systems need `stat` for the type. It is repeated below, which records the error.
            pass
        return self._is_directory(directory + entry.name, is_expected)

    def _is_directory(self, path: str, is_expected: bool) -> bool:
        """Return whether `path` is a directory. If that is unknown, record an error where one `is_expected`."""
        try:
            return stat.S_ISDIR(os.stat(self.resolve(path)).st_mode)  # noqa: PTH116
        except OSError as error:
            if is_expected:
                self._record_error(f"{path}/", error)
            return False

    def _scan(self, directory: str) -> list[os.DirEntry[str]]:
        if directory not in self._entries_by_directory:
            try:
                with os.scandir(self.resolve(directory)) as entries:
                    self._entries_by_directory[directory] = list(entries)
            except OSError as error:
                self._record_error(directory, error)
                self._entries_by_directory[directory] = []
        return self._entries_by_directory[directory]

    def _record_error(self, directory: str, error: OSError) -> None:
        """Record `error`, unless it shows that the path does not exist."""
        reason = error.strerror or str(error)
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            path = self.resolve(directory.removesuffix("/"))
            if not os.path.islink(path) or os.path.exists(path):  # noqa: PTH110, PTH114
                return
            reason = "the target of the symbolic link does not exist"
        self.errors[directory] = reason
