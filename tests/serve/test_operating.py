"""The procedures of docs/operating.md: status, refresh, overrides, stopping, and the systemd unit."""

import re
import socket
import sys
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.grid import write_grid
from tests.support.data import SERVICE, SHARE
from tests.support.system import ROOT, require_program, run_command, wait_until


def test_refresh_waits_for_result_and_status_reports_failure(site):
    site.write_script("live.sh", f"printf '{SERVICE}'")
    site.configure("[providers.live]\ncommand = ['./live.sh']\nttl = 600\n")
    assert "no server is running" in site.run("status", status=2).stderr
    with site.serve() as server:
        site.write_script("live.sh", f"sleep 0.3; printf '{SERVICE}{SHARE}'")
        site.run("refresh", "live")
        assert "urn:ce/share" in server.get("/glue2").text
        assert "did you mean live?" in site.run("refresh", "life", status=2).stderr

        site.write_script("live.sh", "echo no daemon >&2; exit 1")
        assert "no daemon" in site.run("refresh", "live", status=1).stderr
        operator_result = site.run("status", status=1)
        assert operator_result.stdout.splitlines()[1].split()[:2] == ["live", "stale"]
        assert "no daemon" in operator_result.stderr
        assert site.run("status", "--url", server.url, status=1).stderr == "live: source-failed\n"
    assert "no server is running" in site.run("refresh", "live", status=2).stderr


def test_documented_overrides_drain_queue_and_announce_downtime(site):
    section = (ROOT / "docs/operating.md").read_text().partition("## Drain")[2].partition("\n## ")[0]
    provider_config, *overrides = re.findall(r"(?s)```(?:toml|ini)\n(.*?)```", section)
    site.configure(f"[providers.site]\nfile = '{ROOT}/realizations/example.ini'\n{provider_config}")
    with site.serve() as server:
        override_paths = [site.write(f"overrides/{index}.ini", text) for index, text in enumerate(overrides)]
        for query in "class=Share&where=ServingState=draining", "class=Endpoint&where=DowntimeEnd=*":
            wait_until(lambda query=query: server.get(f"/glue2?{query}").headers["X-Total-Count"] == "1")
        for path in override_paths:
            path.unlink()
        wait_until(lambda: not re.search("draining|Downtime", server.get("/glue2").text))
        assert server.get("/healthz").status == 200


def test_sigterm_kills_running_xpath_query(site):
    def is_running(pid):
        try:
            return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
        except FileNotFoundError, ProcessLookupError:
            return False

    pgrep = require_program("pgrep")
    write_grid(site.directory / "grid", 12)
    site.configure("http.xpath_timeout = 120\nproviders.grid.file = 'grid/*.ini'")
    query = urlencode({"xpath": "count(//*[count(//*[count(//*) > 1]) > 1])"})
    with site.serve() as server, socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"GET /glue2?{query} HTTP/1.0\r\n\r\n".encode())
        xpath_pid = int(wait_until(lambda: run_command(pgrep, "-P", server.process.pid, status=None).stdout))
        server.process.terminate()
        assert server.process.wait(30) == 0
    wait_until(lambda: not is_running(xpath_pid))


def test_systemd_unit_is_valid_and_hardened(site):
    systemd_analyze = require_program("systemd-analyze")
    unit_text = (ROOT / "conf/glueman.service").read_text().replace("/opt/glueman/bin/glueman", sys.executable)
    unit_path = site.write("glueman.service", unit_text)
    unit_path.chmod(0o644)
    assert "glueman" not in run_command(systemd_analyze, "verify", unit_path).stderr
    run_command(systemd_analyze, "security", "--offline=true", "--threshold=25", unit_path)
