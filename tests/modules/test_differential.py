"""Compare what `modules` publishes for generated trees with what the real tools list and load.

Set GLUEMAN_MODULE_SEEDS to try more sites.
"""

import os
from pathlib import Path

import pytest

from tests.modules.generator import USER, SiteGenerator
from tests.modules.support import index_applications, run_modules
from tests.modules.tools import EnvironmentModules, Lmod
from tests.providers.support import get_extensions

pytestmark = pytest.mark.live

SEEDS = range(int(os.environ.get("GLUEMAN_MODULE_SEEDS", "3")))


def find_loadable_modules(tool):
    """Return by full name the file that `tool` loads, for each module whose listed file is the one that it loads."""
    listed_modules = tool.list_modules()
    paths_by_name = {}
    for full_name in {full_name for _, full_name in listed_modules}:
        module = tool.load(full_name)
        if not module or module.full_name != full_name:
            continue
        is_listed = any(module.path.startswith(f"{root}/") for root, name in listed_modules if name == full_name)
        # Environment Modules lists the link as a module of its own.
        is_default_link = full_name.endswith("/default") and Path(module.path).is_symlink()
        if is_listed and not is_default_link:
            paths_by_name[full_name] = os.path.realpath(module.path)
    return paths_by_name


def find_marked_defaults(tool, directories):
    modules = filter(None, map(tool.load, directories))
    defaults = set()
    for module in modules:
        if module.is_marked_default:
            directory, _, version = module.full_name.rpartition("/")
            is_link = version == "default" and Path(module.path).is_symlink()
            defaults.add(f"{directory}/{Path(module.path).readlink().name}" if is_link else module.full_name)
    return defaults


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("tool_type", [Lmod, EnvironmentModules])
def test_modules_publishes_what_tool_lists_and_loads(tmp_path, tool_type, seed):
    site = SiteGenerator(tmp_path, seed, is_lmod=tool_type is Lmod)
    site.write_files()
    tool = tool_type(site.roots, site.rc_file)
    expected_paths = find_loadable_modules(tool)
    assert len(expected_paths) >= 3

    snapshot, _ = run_modules(site.roots, f"--tool={tool.name}", f"--rc-files={site.rc_file}", f"--user={USER}")
    applications = index_applications(snapshot)
    assert sorted(applications) == sorted(expected_paths)
    for full_name, application in applications.items():
        assert application["Description"] == (expected_paths[full_name] if "/" in full_name else None)
    default_names = {name for name, application in applications.items() if "Default" in get_extensions(application)}
    assert default_names == find_marked_defaults(tool, site.directories) & expected_paths.keys()

    # Without the option tool, a module may be left out for the other tool's sake, but none of this tool's is added.
    snapshot, _ = run_modules(site.roots, f"--rc-files={site.rc_file}", f"--user={USER}")
    for full_name, application in index_applications(snapshot).items():
        is_for_other_tool = tool_type is EnvironmentModules and (application["Description"] or "").endswith(".lua")
        assert is_for_other_tool or tool.load(full_name), full_name
