"""Extract from a modulefile what its software is, whether it can be loaded, and which trees it adds to MODULEPATH."""

import os
import re
from dataclasses import dataclass, field
from itertools import takewhile

from .._log import print_warning
from .._values import sanitize_text
from . import lua, tcl
from .statements import MAX_STRING_LENGTH, Statement, concatenate_strings

TCL_COOKIE = "#%Module"
_FAILING_STATEMENTS = ("break", "error", "exit", "LmodBreak", "LmodError", "os.exit")
_KEYWORDS = ("whatis", "MODULEPATH", " use", "\tuse", *_FAILING_STATEMENTS)
"""A file is evaluated only up to the last of these, which is usually near its start."""
_LOAD_CONDITION = re.compile(
    r"""\(?\s*mode\s*\(\)\s*==\s*["']load["']\s*\)?|\[\s*module-info\s+mode(\s+load\s*\]|\s*\]\s*(eq|==)\s*"load")"""
)
_DIRECTORY_CONDITION = re.compile(r"\(?\s*isDir\s*\(.*\)|\[\s*file\s+(isdirectory|exists)\s.*\]")
_LABELLED_LINE = re.compile(
    r"(?i)((?:short )?description|url|homepage|name|version|category|keywords?|extensions|target|license"
    r"|configure options|compatible modules) ?: ?(.*)"
)
_HTTP_URL = re.compile(r"(?a)https?://[\w.-]+(:\d{1,5})?(/([\w./~+=&?:,@-]|%[0-9A-Fa-f]{2})*)?(#[\w./-]*)?")
_SPACK_HEADER = re.compile(
    r"Module file created by spack.*\n(?:--|##)\n(?:--|##) (?P<name>[\w.-]+)@=?(?P<version>[\w.-]+)"
)
_EASYBUILD_VERSION = re.compile(r'EBVERSION\w+"?,?\s+"(?P<version>[^"\n]+)"')


@dataclass
class Modulefile:
    path: str
    description: str | None = None
    url: str | None = None
    package_name: str | None = None
    """The name of the Spack package."""
    version: str | None = None
    """The version that the file declares."""
    is_loadable: bool = True
    prepended_trees: list[str] = field(default_factory=list)
    appended_trees: list[str] = field(default_factory=list)

    @property
    def is_lua(self) -> bool:
        return self.path.endswith(".lua")


def read_file_head(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:  # noqa: PTH123 - a Path costs more than the read
        return file.read(MAX_STRING_LENGTH)


def read_modulefile(path: str, full_name: str) -> Modulefile | None:
    """Return the module `full_name` that is at `path`, or None if the file is not a modulefile."""
    modulefile = Modulefile(path)
    text = read_file_head(path)
    if not (modulefile.is_lua or text.startswith(TCL_COOKIE)):
        return None

    statements: list[Statement] = []
    last_offset = max(map(text.rfind, _KEYWORDS))
    all_statements = (lua if modulefile.is_lua else tcl).iter_statements(text.removeprefix("\ufeff"), full_name)
    try:
        statements.extend(takewhile(lambda statement: statement.offset <= last_offset, all_statements))
    except (ValueError, RecursionError) as error:
        # The error may be due to the end of the part that was read.
        if len(text) < MAX_STRING_LENGTH:
            print_warning(f"{path}: the module is left out, because it cannot be parsed: {error}")
            modulefile.is_loadable = False

    _read_whatis(modulefile, statements)
    _read_generated_version(modulefile, text)
    if _has_failure(statements):
        modulefile.is_loadable = False
    # A tree in a user's home directory is not the site's, so nothing is lost with it.
    if not _read_added_trees(modulefile, statements) and "HOME" not in text:
        print_warning(f"{path}: the tree that it adds to MODULEPATH is known only at run time, and is left out")
    return modulefile


def _read_whatis(modulefile: Modulefile, statements: list[Statement]) -> None:
    values_by_label: dict[str, str] = {}
    for statement in statements:
        if statement.name not in ("whatis", "module-whatis"):
            continue
        line = sanitize_text(concatenate_strings(statement.arguments, " ") or "")
        # EasyBuild escapes brackets and braces, although its string is in braces.
        line = line if modulefile.is_lua else re.sub(r"\\([][{}])", r"\1", line)
        match = _LABELLED_LINE.fullmatch(line)
        if match:
            values_by_label.setdefault(match[1].lower().removeprefix("short "), match[2])
        elif line:
            values_by_label.setdefault("unlabelled", line)
    description = values_by_label.get("description") or values_by_label.get("unlabelled", "")
    # Older releases of EasyBuild append the home page to the description.
    description, _, homepage = description.partition(" - Homepage: ")
    url = values_by_label.get("url") or values_by_label.get("homepage") or homepage
    modulefile.description = description or None
    modulefile.url = url if _HTTP_URL.fullmatch(url) else None
    modulefile.version = values_by_label.get("version")


def _read_generated_version(modulefile: Modulefile, text: str) -> None:
    match = _SPACK_HEADER.search(text) or _EASYBUILD_VERSION.search(text)
    if match:
        modulefile.package_name = match.groupdict().get("name")
        modulefile.version = match["version"]


def _has_failure(statements: list[Statement]) -> bool:
    """Return whether loading always fails, as it does for a module that a site has retired."""
    for statement in takewhile(lambda statement: statement.name not in ("return", "continue"), statements):
        if statement.name in _FAILING_STATEMENTS and statement.is_executed(_LOAD_CONDITION):
            return True
    return False


def _read_added_trees(modulefile: Modulefile, statements: list[Statement]) -> bool:
    """Store in `modulefile` the trees that `statements` add to MODULEPATH. Return whether all of them are known."""
    is_complete = True
    for statement in statements:
        match statement.name, statement.arguments:
            case "module", ["use", *arguments]:
                is_appended = "-a" in arguments or "--append" in arguments
            case "prepend_path" | "prepend-path" | "append_path" | "append-path", ["MODULEPATH", *arguments]:
                is_appended = statement.name.startswith("append")
            case _:
                continue
        search_path = concatenate_strings(arguments, os.pathsep)
        if search_path is None or not statement.is_executed(_DIRECTORY_CONDITION):
            is_complete = False
            continue
        trees = [os.path.normpath(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")]
        if is_appended:
            modulefile.appended_trees += trees
        else:
            modulefile.prepended_trees[:0] = trees
    return is_complete
