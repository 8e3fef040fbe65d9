import json
import shutil
import sys

from tests.support.system import ROOT, require_program, run_command

# By systemd.exec(5), each of these implies NoNewPrivileges=yes. These are the names of systemd-analyze's checks.
SECCOMP_SETTINGS = (
    "LockPersonality",
    "MemoryDenyWriteExecute",
    "PrivateDevices",
    "ProtectClock",
    "ProtectHostname",
    "ProtectKernel",
    "Restrict",
    "SystemCall",
)


def test_pbs_drop_in_allows_setuid_helper_to_bind_reserved_port(tmp_path):
    systemd_analyze = require_program("systemd-analyze")
    unit_directory = tmp_path / "etc/systemd/system"
    shutil.copytree(ROOT / "conf/glueman.service.d", unit_directory / "glueman.service.d")
    unit_path = unit_directory / "glueman.service"
    unit_path.write_text(
        (ROOT / "conf/glueman.service").read_text().replace("/opt/glueman/bin/glueman", sys.executable)
    )
    for path in unit_path, unit_directory / "glueman.service.d/pbs.conf":
        path.chmod(0o644)
    assert "glueman" not in run_command(systemd_analyze, "verify", unit_path).stderr

    result = run_command(systemd_analyze, "security", "--offline=true", "--json=short", unit_path)
    restrictions = {check["name"] for check in json.loads(result.stdout) if check["set"]}
    assert [name for name in restrictions if name.startswith(("NoNewPrivileges", *SECCOMP_SETTINGS))] == []
    assert not any("BIND_SERVICE" in name for name in restrictions)
    assert {"AmbientCapabilities=", "CapabilityBoundingSet=~CAP_SYS_ADMIN", "ProtectSystem="} <= restrictions
