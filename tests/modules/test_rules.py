"""The rc files and modulefiles that are programs rather than lists of literals, and those that cannot be read."""

import os
import random
import sys

import pytest
from glueman.providers._modules import lua, tcl

from tests.modules.support import index_applications, run_modules, write_tree
from tests.modules.test_layouts import LAYOUTS
from tests.modules.tools import EnvironmentModules, Lmod
from tests.support.system import require_program, run_command

VERSIONS = {f"app/{version}": "#%Module" for version in ("1.0", "1.1", "2.0")}


def list_handles(root, *arguments):
    snapshot, warnings = run_modules([root], *arguments)
    return sorted(index_applications(snapshot)), warnings


@pytest.mark.parametrize(
    ("tool_type", "file_name", "text"),
    [
        (EnvironmentModules, ".modulerc", "foreach v {1.0 1.1} {\n  module-forbid app/$v\n}"),
        (EnvironmentModules, ".modulerc", "set old [list 1.0 1.1]; foreach v $old { module-hide app/${v} }"),
        (EnvironmentModules, ".modulerc", "module-forbid app @:1\n# module-forbid app/2.0"),
        (EnvironmentModules, ".modulerc", 'module-forbid --message "app/2.0\n\\"now\\"" app/1.0 {app/1.1}'),
        (Lmod, ".modulerc.lua", "local name = 'app'\nforbid{name = {name .. '/1.0', name .. '/1.1'}}"),
        (Lmod, ".modulerc.lua", 'hide({nameA = {"app/1.0", "app/1.1"}; kind = "hard",})\n--[[\nhide{name="app"}\n]]'),
    ],
)
def test_modules_evaluates_rc_file_as_tool_does(tmp_path, tool_type, file_name, text):
    cookie = "" if file_name.endswith(".lua") else "#%Module\n"
    write_tree(tmp_path, {**VERSIONS, f"app/{file_name}": cookie + text})
    tool = tool_type([tmp_path])
    assert [name for _, name in tool.list_modules() if tool.load(name)] == ["app/2.0"]
    assert list_handles(tmp_path) == (["app/2.0"], "")


@pytest.mark.parametrize(
    ("tool", "file_name", "text"),
    [
        ("lmod", ".modulerc.lua", 'forbidRegex{name = "^app/1%.[%d]-$"}'),
        ("environment-modules", ".modulerc", "#%Module\nmodule-hide --regexp {^app/1\\.\\d$}"),
    ],
)
def test_modules_applies_patterns_of_newer_releases(tmp_path, tool, file_name, text):
    write_tree(tmp_path, {**VERSIONS, file_name: text})
    assert list_handles(tmp_path, f"--tool={tool}") == (["app/2.0"], "")


def test_modules_applies_rules_for_ordinary_user_by_default(tmp_path):
    rules = "#%Module\nmodule-forbid --not-group licensed app/1.0\nmodule-forbid --user root app/1.1"
    write_tree(tmp_path, {**VERSIONS, ".modulerc": rules})
    assert list_handles(tmp_path) == (["app/1.1", "app/2.0"], "")
    assert list_handles(tmp_path, "--user=root") == (["app/2.0"], "")


@pytest.mark.parametrize(
    ("file_name", "text", "hidden_name", "expected_warning"),
    [
        (".modulerc", "if {[uname machine] eq {x}} {module-forbid app/1.0}", "app/1.0", ":2: module-forbid: its cond"),
        (".modulerc", "\nmodule-forbid app/[exec date]", None, ":3: module-forbid: the value of name is known only"),
        (".modulerc", "module-hide --after 1/1/2020 app/1.0", None, ":2: module-hide: invalid date '1/1/2020'"),
        (".modulerc", "source /site/rules.tcl", None, ":2: source: it is not evaluated"),
        (".modulerc", "proc retire {m} {module-forbid $m}", None, ":2: proc: it is not evaluated"),
        (".modulerc", "hide-version app/1.0\nset a {", "app/1.0", ": the rest of the file cannot be parsed"),
        (".modulerc.lua", 'for _, v in ipairs{"1.0"} do hide{name = "app/" .. v} end', None, ":1: hide: the value"),
        ("app/2.0", 'module-whatis "unterminated', "app/2.0", ": the module is left out"),
        ("app/2.0", "module use /trees/[uname machine]", None, ": the tree that it adds to MODULEPATH is known only"),
    ],
)
def test_modules_warns_about_statement_that_it_cannot_evaluate(
    tmp_path, file_name, text, hidden_name, expected_warning
):
    cookie = "" if file_name.endswith(".lua") else "#%Module\n"
    write_tree(tmp_path, {**VERSIONS, file_name: cookie + text})
    handles, warnings = list_handles(tmp_path)
    assert handles == [name for name in VERSIONS if name != hidden_name]
    assert f"warning: {tmp_path / file_name}{expected_warning}" in warnings


def test_modules_warns_about_rc_file_without_cookie(tmp_path):
    write_tree(tmp_path, {**VERSIONS, "app/.modulerc": "hide-version app/1.0"})
    handles, warnings = list_handles(tmp_path)
    assert handles == sorted(name for _, name in Lmod([tmp_path]).list_modules()) == list(VERSIONS)
    assert "app/.modulerc: the file is ignored, because it does not start with #%Module" in warnings


def test_modules_warns_about_each_unreadable_entry(tmp_path):
    names = ["open/1", "open/2", "open/.modulerc", "closed/1", "unsearchable/1", "unsearchable/deep/1"]
    write_tree(tmp_path, dict.fromkeys(names, "#%Module"))
    (tmp_path / "open/3").symlink_to("missing")
    (tmp_path / "open/4").symlink_to("../closed/1")
    modes = {"open/2": 0, "open/.modulerc": 0, "closed": 0, "unsearchable": 0o400}
    for name, mode in modes.items():
        (tmp_path / name).chmod(mode)
    # Without these capabilities, file modes apply to root too.
    capabilities = "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"
    prefix = (require_program("setpriv"), *capabilities) if os.geteuid() == 0 else ()
    result = run_command(*prefix, sys.executable, "-m", "glueman.providers.modules", f"--paths={tmp_path}")
    for name in modes:
        (tmp_path / name).chmod(0o700)

    assert [line for line in result.stdout.splitlines() if line.startswith("Value")] == ["Value = open/1"]
    denied_names = ["closed", "open/.modulerc", "open/2", "open/4", "unsearchable/1", "unsearchable/deep"]
    assert set(result.stderr.splitlines()) == {
        *(f"warning: {tmp_path / name}: Permission denied" for name in denied_names),
        f"warning: {tmp_path}/open/3: No such file or directory",
    }


@pytest.mark.parametrize("reader", [tcl, lua])
def test_iter_statements_returns_or_raises_value_error_for_damaged_file(reader):
    rng = random.Random(1)
    texts = [layout[0] for layout in LAYOUTS.values()]
    tokens = [*"{}[]()\"'\\$;,=#\n", "if ", " then ", " end ", "else", "function", "..", "--", "foreach ", "${"]
    statement_count = 0
    for _ in range(2000):
        characters = list(rng.choice(texts))
        for _ in range(rng.randint(1, 6)):
            characters[rng.randrange(len(characters))] = rng.choice(tokens)
        try:
            statement_count += len(list(reader.iter_statements("".join(characters))))
        except ValueError:
            continue
    assert statement_count > 500
