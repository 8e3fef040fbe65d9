"""Describe the software in Lmod and Environment Modules trees, without running any modulefile."""

import argparse
import grp
import os
import pwd
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
lazy import subprocess

from ._ids import build_child_id, build_manager_id
from ._ini import print_section
from ._log import print_warning
from ._modules.catalog import TOOLS, Catalog, Handle
from ._modules.names import split_full_name
from ._modules.rc_files import Account, read_rc_file
from ._modules.trees import scan_tree
from ._options import OptionParser, add_name_option


def _parse_account(user: str) -> Account:
    try:
        group_ids = os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
    except KeyError:
        raise argparse.ArgumentTypeError(f"unknown user {user!r}") from None
    group_names = set()
    for group_id in group_ids:
        with suppress(KeyError):
            group_names.add(grp.getgrgid(group_id).gr_name)
    return Account(user, frozenset(group_names))


def _create_parser() -> argparse.ArgumentParser:
    parser = OptionParser("modules", __doc__)
    add_name_option(parser)
    parser.add_argument(
        "--paths", action="append", metavar="DIRECTORY", help="a module tree (default: those in MODULEPATH)"
    )
    parser.add_argument("--tool", choices=list(TOOLS), help="the site's tool (default: apply the rules of both)")
    parser.add_argument(
        "--rc-files", action="append", default=[], metavar="FILE", help="an rc file that applies to all trees"
    )
    parser.add_argument(
        "--user",
        dest="account",
        type=_parse_account,
        default=Account(),
        metavar="NAME",
        help="the account that jobs run under (default: one that no rule names)",
    )
    manager_group = parser.add_mutually_exclusive_group()
    manager_group.add_argument(
        "--manager", metavar="ID", help="the ComputingManager (default: that of the host provider)"
    )
    manager_group.add_argument(
        "--manager-from", metavar="BUILTIN", help="run this provider, such as slurm, and use its ComputingManager"
    )
    parser.add_argument(
        "--manager-arguments", action="append", default=[], metavar="ARGUMENT", help="an argument for that provider"
    )
    parser.add_argument(
        "--resources", action="append", default=[], metavar="ID", help="an ExecutionEnvironment that has the software"
    )
    return parser


def _read_paths[T](read: Callable[[str], T | None], paths: Sequence[str]) -> list[T]:
    """Return the results of `read` for the distinct `paths`. Print a warning for each that cannot be read."""
    results = []
    for path in dict.fromkeys(map(os.path.abspath, paths)):
        try:
            results.append(read(path))
        except OSError as error:
            print_warning(f"{path}: {error.strerror}")
    return [result for result in results if result is not None]


def _query_manager_id(builtin: str, arguments: Sequence[str]) -> str:
    """Run the provider `builtin` with `arguments`, and return the ID of its ComputingManager.

    The ID of a batch provider's manager cannot be computed here, because its format depends on the detected CE.
    """
    command = [sys.executable, "-P", "-m", f"{__package__}.{builtin}", *arguments]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    match = re.search(r"(?m)^\[ComputingManager\]\nID = (.+)$", result.stdout)
    if result.returncode or not match:
        message = f"manager_from: {builtin} printed no ComputingManager"
        last_error_line = result.stderr.strip().rpartition("\n")[2]
        sys.exit(f"{message}: {last_error_line}" if last_error_line else message)
    return match[1]


def _print_module(handles: list[Handle], manager_id: str, resource_ids: list[str]) -> None:
    """Print one ApplicationEnvironment for `handles`, which have the same full name and different prerequisites."""
    module = handles[0].module
    module_id = build_child_id(manager_id, "module", module.full_name)
    software = split_full_name(module)
    print_section(
        "ApplicationEnvironment",
        module_id,
        {"Build": software.build, "Default": module.is_default or None},
        AppName=software.name,
        AppVersion=software.version,
        Repository=module.file.url,
        State="installednotverified",
        Description=module.file.description,
        ManagerID=manager_id,
        ResourceID=resource_ids,
    )
    for handle in handles:
        prerequisites = " ".join(handle.prerequisites)
        print_section(
            "ApplicationHandle",
            build_child_id(module_id, "handle", prerequisites) if prerequisites else f"{module_id}/handle",
            Type="module",
            Value=" ".join([*handle.prerequisites, module.full_name]),
            ApplicationEnvironmentID=module_id,
        )


def main() -> None:
    parser = _create_parser()
    options = parser.parse_args()
    paths = options.paths or os.environ.get("MODULEPATH", "").split(os.pathsep)
    roots = [path for path in paths if path]
    if not roots:
        parser.error("MODULEPATH is not set; list the module trees in the option paths")
    trees = _read_paths(scan_tree, roots)
    if not trees:
        sys.exit(1)
    if options.manager_from:
        manager_id = _query_manager_id(options.manager_from, options.manager_arguments)
    else:
        manager_id = options.manager or build_manager_id(options.name)

    catalog = Catalog(options.tool, _read_paths(read_rc_file, options.rc_files), options.account)
    handles_by_name = defaultdict(list)
    for handle in catalog.iter_handles(trees):
        handles_by_name[handle.module.full_name].append(handle)
    for full_name in sorted(handles_by_name):
        _print_module(handles_by_name[full_name], manager_id, options.resources)


if __name__ == "__main__":
    main()
