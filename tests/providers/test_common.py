"""The INI output and the option parser, which all builtin providers use."""

import pytest
from glueman.providers._ini import print_section

import glueman
from tests.support.data import make_snapshot


def test_print_section_quotes_value_that_resembles_comment(capsysbinary):
    names = ["job # one", "a ;b", "Queue #2"]
    for index, name in enumerate(names):
        print_section("AdminDomain", f"site{index}", Name=name)
    snapshot = make_snapshot(capsysbinary.readouterr().out.decode())
    assert [domain["Name"] for domain in snapshot] == names
    assert glueman.validate(snapshot) == []


@pytest.mark.parametrize("builtin", ["host", "slurm"])
def test_option_parser_suggests_correction_for_misspelled_option(site, builtin):
    site.configure(f"providers.a = {{ builtin = '{builtin}', options.nmae = 'x' }}")
    result = site.run("check", status=1)
    output = result.stdout + result.stderr
    assert "unknown option nmae; did you mean name?" in output
    assert "usage" not in output
