"""Loading and validating glueman.toml."""

import re
import subprocess
import sys

import pytest

from glueman import GluemanError
from glueman.config import load_config
from tests.support.system import ROOT

PROVIDER = "[providers.p]\ncommand = ['true']\n"


def test_load_config_applies_defaults_and_resolves_paths(site):
    site.config.write_bytes(b"\xef\xbb\xbf" + PROVIDER.replace("\n", "\r\n").encode())
    config = load_config(site.config)
    (provider,) = config.providers
    assert provider.ttl == 60
    assert provider.timeout == 30
    assert provider.max_stale == 3600
    assert config.state_dir == site.directory / "state"
    assert str(config.http.listen) == "127.0.0.1:5988"


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        (PROVIDER + "timout = 3", "unknown key providers.p.timout; did you mean timeout?"),
        (PROVIDER + "ttl = '60s'", 'providers.p.ttl: invalid value "60s"; expected a number of seconds'),
        (PROVIDER + "ttl = nan", "nan is not a number"),
        (PROVIDER + "timeout = 0", "above 0"),
        (PROVIDER + "file = 'a'", "providers.p: expected exactly one of"),
        (PROVIDER + "options = {}", "options is valid only with builtin"),
        (PROVIDER + "format = 'ldiff'", "did you mean ldif?"),
        (PROVIDER + "format = 'sql'", "not read"),
        (PROVIDER + "class = 'ComputeShare'", "did you mean ComputingShare?"),
        (PROVIDER + "[http]\nlisten = '5988'", 'http.listen: invalid address "5988"; expected HOST:PORT'),
        (PROVIDER + "ttl 60", "line 3"),
        (PROVIDER + "ttl\xa0= 60", "line 3.*retype the no-break space"),
        (PROVIDER + "format = \u201cini\u201d", "retype the left double quotation mark"),
        (PROVIDER + "allow_empty = 'yes'", "true or false, without quotes"),
        pytest.param(PROVIDER + "env = " + "[" * 5000, "nested too deeply", id="deep"),
        ("[providers.p]\ncommand = './a --all'", "no shell is used"),
        ("[providers.p]\nbuiltin = 'hots'", "did you mean host?"),
        ("[providers.'../p']\nfile = 'a'", "a name of letters"),
        ("", "no source is configured"),
    ],
)
def test_load_config_error_names_file_key_and_cause(site, text, expected_pattern):
    site.configure(text)
    with pytest.raises(GluemanError, match=f"glueman.toml: .*{expected_pattern}"):
        load_config(site.config)


@pytest.mark.parametrize("path", sorted((ROOT / "conf").rglob("*.toml")), ids=lambda path: path.parent.name)
def test_load_config_accepts_shipped_configurations(path):
    assert load_config(path).providers


def test_load_config_imports_no_provider_module(site):
    site.configure(PROVIDER)
    code = "import sys, glueman.config; glueman.config.load_config(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, site.config], text=True).split()
    kind_modules = [name for name in modules if re.match(r"glueman\.sources\.(bdii|command|file|remote)\.", name)]
    assert kind_modules
    assert [name for name in kind_modules if not name.endswith(".config")] == []
