import json
import os

import pytest

import glueman
from tests.modules.support import write_tree
from tests.modules.tools import TOOL_ROOT
from tests.providers.support import get_extensions, index_entities, make_valid_snapshot, run_builtin
from tests.support.system import require_system_file, run_command

TREE_FILES = {
    "gcc/12.3.lua": 'whatis("Name: gcc")\nwhatis("Description: The \\"GNU\\" compilers")\nwhatis("URL: https://gcc.gnu.org/")',
    "gcc/13.1.lua": '--[[\nwhatis("Description: old")\n]]\nwhatis([==[Description: Two\n  lines]==])',
    "gcc/13.1": "#%Module\nmodule-whatis {The Lua file comes first}",
    "gcc/13.1.lua~": "",
    "gcc/.14.0.lua": "",
    "gcc/README": "Not a modulefile.",
    "root/6.30": '#%Module1.0\nmodule-whatis "Data \\[analysis\\]"',
    "root/6.32": '#%Module\nset v 6.32\nmodule-whatis "ROOT $v"',
    "root/5.34": "#%Module",
    "root/.modulerc": "#%Module\nmodule-version root/6.30 default\nhide-version root/5.34",
    "bio/blast/2.15.lua": 'local v = "2"\nwhatis("BLAST " .. v)',
    "mpi/.version": "#%Module",
    "mpi/gcc/4.1.lua": "",
    "c++ tools": "#%Module\nmodule-whatis Assorted tools",
    "python/3.11.lua": "",
    "python/3.12.lua": "",
    "python/2.7.lua": "",
    "python/.modulerc.lua": 'module_version("python/3.11", "default")\nhide_version("python/2.7")',
}


@pytest.fixture
def tree(tmp_path):
    root = write_tree(tmp_path / "tree", TREE_FILES)
    (root / "gcc/default").symlink_to("12.3.lua")
    return root


def make_snapshot_with_host(modules_output):
    """Combine `modules_output` with the output of the host provider, which publishes the manager."""
    return make_valid_snapshot(run_builtin("host", "--no-storage").stdout, modules_output)


def scan_trees(*roots):
    """Run the provider on `roots`. Return its ApplicationEnvironments by full name, and its standard error."""
    result = run_builtin("modules", env={"MODULEPATH": os.pathsep.join(map(str, roots))})
    snapshot = make_snapshot_with_host(result.stdout)
    handles = index_entities(snapshot, "ApplicationHandle", "Value")
    modules = {
        name: glueman.linked(snapshot, handle, "ApplicationEnvironmentID")[0] for name, handle in handles.items()
    }
    return modules, result.stderr


def get_default_names(modules):
    return {name for name, module in modules.items() if "Default" in get_extensions(module)}


def test_modules_publishes_names_versions_descriptions_and_defaults(tree):
    modules, warnings = scan_trees(tree)
    actual = {
        name: (module["AppName"], module["AppVersion"], module["Description"]) for name, module in modules.items()
    }
    assert actual == {
        "gcc/12.3": ("gcc", "12.3", 'The "GNU" compilers'),
        "gcc/13.1": ("gcc", "13.1", "Two lines"),
        "root/6.30": ("root", "6.30", "Data [analysis]"),
        "root/6.32": ("root", "6.32", "ROOT 6.32"),
        "bio/blast/2.15": ("bio/blast", "2.15", "BLAST 2"),
        "mpi/gcc/4.1": ("mpi", "gcc/4.1", None),
        "c++ tools": ("c++ tools", None, "Assorted tools"),
        "python/3.11": ("python", "3.11", None),
        "python/3.12": ("python", "3.12", None),
    }
    assert get_default_names(modules) == {"gcc/12.3", "root/6.30", "python/3.11"}
    assert modules["gcc/12.3"]["Repository"] == "https://gcc.gnu.org/"
    assert warnings == ""


def test_modules_finds_same_modules_and_defaults_as_lmod(tree):
    spider = require_system_file(TOOL_ROOT / "usr/share/lmod/lmod/libexec/spider")
    (tree / "c++ tools").unlink()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tree.parent), "MODULEPATH": str(tree)}
    packages = json.loads(run_command(spider, "-o", "jsonSoftwarePage", tree, env=environment).stdout)
    lmod_versions = {
        (package["package"], version["full"]): version for package in packages for version in package["versions"]
    }
    lmod_default_names = {name for (_, name), version in lmod_versions.items() if version.get("markedDefault")}
    modules, _ = scan_trees(tree)
    assert {(module["AppName"], name) for name, module in modules.items()} == lmod_versions.keys()
    assert get_default_names(modules) == lmod_default_names


def test_modules_runs_no_modulefile_and_skips_invalid_files(tmp_path):
    marker_path = tmp_path / "was-run"
    first_tree = write_tree(
        tmp_path / "a", {"x/1": f"#%Module\nexec touch {marker_path}\nmodule-whatis {{first\x01\n[Location]}}"}
    )
    second_tree = write_tree(
        tmp_path / "b", {"x/1": "#%Module\nmodule-whatis second", "x/2.lua": f'os.execute("touch {marker_path}")'}
    )
    os.mkfifo(first_tree / "x/pipe.lua")
    (first_tree / "x/loop").symlink_to("..")
    (first_tree / "x/self").symlink_to("self")
    (first_tree / "x/dangling.lua").symlink_to("missing")
    (first_tree / os.fsdecode(b"x/caf\xe9.lua")).touch()
    modules, warnings = scan_trees(first_tree, tmp_path / "missing", second_tree)
    assert {name: module["Description"] for name, module in modules.items()} == {"x/1": "first [Location]", "x/2": None}
    assert "not printable UTF-8" in warnings
    assert "missing: No such file" in warnings
    assert not marker_path.exists()


def test_modules_uses_manager_from_another_provider(tree):
    result = run_builtin("modules", f"--paths={tree}", "--name=elsewhere", "--manager-from=host")
    snapshot = make_snapshot_with_host(result.stdout)
    assert len(glueman.query(snapshot, "ApplicationEnvironment", "Manager.ProductName=fork")) == 9


def test_modules_fails_if_other_provider_has_no_manager(tree):
    result = run_builtin("modules", f"--paths={tree}", "--manager-from=storage", status=1)
    assert result.stdout == ""
    assert "storage printed no ComputingManager" in result.stderr


def test_modules_fails_without_readable_tree():
    assert "/no/such: No such file" in run_builtin("modules", "--paths=/no/such", status=1).stderr
    assert "MODULEPATH is not set" in run_builtin("modules", status=2).stderr
