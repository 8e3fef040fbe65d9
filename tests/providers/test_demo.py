import os
import shutil

import glueman
from tests.support.data import get_codes
from tests.support.system import ROOT, require_program, run_command


def test_demo_configuration_publishes_valid_site_from_real_providers(tmp_path):
    require_program("perl")
    require_program("uptime")
    for directory_name in "conf", "providers":
        shutil.copytree(ROOT / directory_name, tmp_path / directory_name, ignore=shutil.ignore_patterns("state"))
    snapshot = glueman.load(config=tmp_path / "conf/demo/glueman.toml")
    assert get_codes(snapshot, "error", "warning") == []
    (share,) = glueman.query(snapshot, "ComputingShare", "AdminDomain.ID=DEMO-SITE")
    assert share["FreeSlots"] + share["UsedSlots"] == os.cpu_count()
    (perl,) = glueman.query(snapshot, "ApplicationEnvironment", "AppName=perl")
    assert perl["AppVersion"] == run_command("perl", "-e", 'printf "%vd", $^V').stdout
