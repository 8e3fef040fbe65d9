"""The lazy exports of the `glueman` package."""

import subprocess
import sys

import pytest

import glueman


def run_python(code):
    """Run `code` in a new interpreter, in which no export has been resolved yet, and return its output."""
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_import_and_dir_load_no_submodule():
    modules = run_python("import sys, glueman; dir(glueman); print(*sys.modules)").split()
    assert [name for name in modules if name.startswith("glueman")] == ["glueman"]


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("import glueman; print(*dir(glueman))", id="dir"),
        pytest.param("from glueman import *; print(*(name for name in dir() if callable(eval(name))))", id="star"),
    ],
)
def test_package_exposes_every_export(code):
    assert set(glueman.__all__) <= set(run_python(code).split())


def test_help_describes_functions_and_classes():
    text = run_python("import glueman; help(glueman)")
    assert "linked(" in text
    assert "class Snapshot" in text
