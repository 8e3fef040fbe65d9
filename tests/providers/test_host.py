import json
import re
from pathlib import Path

import glueman
from tests.providers.support import get_file_system_size, run_builtin
from tests.support.data import make_snapshot
from tests.support.system import require_system_file, run_command


def test_host_measures_this_machine_in_glue_units():
    meminfo = Path(require_system_file("/proc/meminfo")).read_text()
    memory_kibibytes = int(re.search(r"MemTotal: +(\d+)", meminfo)[1])
    snapshot = make_snapshot(run_builtin("host").stdout, site="SITE")
    assert glueman.validate(snapshot) == []
    (node,) = glueman.query(snapshot, "ExecutionEnvironment")
    assert node["MainMemorySize"] == memory_kibibytes * 1024 // 10**6
    assert node["LogicalCPUs"] == int(run_command("getconf", "_NPROCESSORS_ONLN").stdout)
    assert node["OSName"] == run_command("sh", "-c", ". /etc/os-release; echo $ID").stdout.strip()
    socket_ids = {line for line in run_command("lscpu", "--parse=socket").stdout.splitlines() if line.isdigit()}
    assert node["PhysicalCPUs"] == len(socket_ids)
    (root_capacity,) = glueman.query(snapshot, "StorageShareCapacity", "Share.Path=/")
    assert root_capacity["TotalSize"] == get_file_system_size("/") // 10**9


def test_host_applies_options_and_path_cannot_inject_entities(site):
    multiline_directory = site.directory / "a\n[Location]\nID = injected"
    multiline_directory.mkdir()
    site.configure(f"""
        site = "SITE"
        [providers.host]
        builtin = "host"
        options = {{ name = "n", paths = [".", {json.dumps(str(multiline_directory))}], manager = "urn:m" }}
    """)
    snapshot = glueman.load(config=site.config)
    shares = glueman.query(snapshot, "StorageShare")
    assert [share["Path"] for share in shares] == [str(site.directory), str(multiline_directory)]
    assert shares[0]["SharingID"] == shares[1]["SharingID"]
    assert shares[0]["SharingID"] != "dedicated"
    assert glueman.query(snapshot, "Location") == []
    assert glueman.query(snapshot, "ComputingService") == []


def test_host_with_manager_publishes_scaling_factors_only_if_configured():
    options = ["--no-storage", "--manager=urn:m"]
    assert "ScalingFactor" not in run_builtin("host", *options).stdout
    assert run_builtin("host", *options, "--scaling-factor=0.5").stdout.count("TimeScalingFactor = 0.5") == 2
    assert "invalid scaling factor 'nan'" in run_builtin("host", "--scaling-factor=nan", status=2).stderr


def test_host_fails_if_no_path_can_be_measured():
    assert "/no/such: No such file" in run_builtin("host", "--paths", "/no/such", status=1).stderr
