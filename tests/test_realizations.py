"""The generated files under realizations/ must match the program's current output."""

import os
import tomllib

import pytest

from tests.support.system import ROOT, run_glueman

REALIZATIONS_DIRECTORY = ROOT / "realizations"
ARGUMENTS_BY_FILE = tomllib.loads((REALIZATIONS_DIRECTORY / "generated.toml").read_text())


@pytest.mark.parametrize("file_name", ARGUMENTS_BY_FILE)
def test_generated_file_is_current(file_name):
    path = REALIZATIONS_DIRECTORY / file_name
    result = run_glueman(*ARGUMENTS_BY_FILE[file_name].split(), cwd=REALIZATIONS_DIRECTORY)
    if os.environ.get("GLUEMAN_REGENERATE"):
        path.write_text(result.stdout, encoding="utf-8")
    assert path.read_text(encoding="utf-8") == result.stdout, "run `make realizations`"
    if file_name.startswith("wlcg/"):
        # The WLCG reports represent only a subset of the model, so warnings are expected.
        assert "error[" not in result.stderr
    else:
        assert result.stderr == ""
