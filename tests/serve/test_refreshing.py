"""The server keeps its data current, and reports the sources that fail."""

import socket

from tests.serve.support import fetch_ini, wait_for_text
from tests.support.data import ENDPOINT, SERVICE, SHARE
from tests.support.system import wait_until


def configure_providers(site, live_settings="ttl = 0.1"):
    site.write("static.ini", SERVICE + ENDPOINT)
    site.configure(
        f"[providers.static]\nfile = 'static.ini'\n[providers.live]\ncommand = ['./live.sh']\n{live_settings}"
    )


def test_server_gives_503_until_every_source_has_responded(site):
    configure_providers(site)
    site.write_script("live.sh", f"until [ -e release ]; do sleep 0.02; done; printf '{SHARE}'")
    with site.serve(ready=False) as server:
        wait_until(lambda: server.get_source_status("static")["state"] == "ok")
        assert server.get("/glue2").status == 503
        assert server.get("/healthz").status == 503
        assert server.get_source_status("live")["state"] == "starting"
        site.write("release", "")
        wait_until(lambda: server.get("/healthz").status == 200)
        assert "urn:ce/share" in fetch_ini(server)


def test_server_serves_stored_output_while_provider_hangs(site):
    configure_providers(site)
    site.write_script("live.sh", f"printf '{SHARE}'")
    site.run("render")
    site.write_script("live.sh", "sleep 300")
    with site.serve() as server:
        assert "urn:ce/share" in fetch_ini(server)
        site.write("static.ini", SERVICE + ENDPOINT + "Name = edited")
        wait_until(lambda: "Name = edited" in fetch_ini(server))


def test_failing_source_becomes_stale_then_withdrawn_then_recovers(site, skip_ahead):
    configure_providers(site, "ttl = 0.1\nmax_stale = 200")
    site.write_script("live.sh", f"if [ -e fail ]; then echo /secret/path >&2; exit 1; fi; printf '{SHARE}'")
    with site.serve() as server:
        assert server.get("/healthz").status == 200
        assert server.get_source_status("live")["entities"] == 1

        failure_flag = site.write("fail", "")
        assert "urn:ce/share" in wait_for_text(server, "/glue2?format=ini", "HealthState = unknown")
        health_response = server.get("/healthz")
        assert health_response.status == 503
        assert health_response.text == "live: stale\n"
        assert server.get_source_status("live")["failure"]["code"] == "source-failed"
        for private_text in "secret", "live.sh", "static.ini":
            assert private_text not in server.get("/status").text

        skip_ahead(200)
        wait_until(lambda: "urn:ce/share" not in fetch_ini(server))
        assert server.get_source_status("live")["state"] == "withdrawn"
        assert "HealthState = unknown" in fetch_ini(server)

        failure_flag.unlink()
        wait_until(lambda: server.get("/healthz").status == 200)
        assert "HealthState = ok" in fetch_ini(server)
        wait_until(lambda: "live has recovered" in server.log)
        assert server.log.count("/secret/path") == 1


def test_source_that_never_succeeds_does_not_affect_others(site):
    configure_providers(site)
    with site.serve() as server:
        assert "urn:ce/endpoint" in fetch_ini(server)
        assert server.get_source_status("live")["state"] == "failed"
        assert server.get("/healthz").status == 503


def test_render_command_reuses_output_stored_by_server(site):
    configure_providers(site, "ttl = 600")
    site.write_script("live.sh", f"echo run >> runs; printf '{SHARE}'")
    with site.serve() as server:
        expected_ini = fetch_ini(server)
        assert site.run("render", "-f", "ini").stdout == expected_ini
        assert site.run("render", server.url, "-f", "ini").stdout == expected_ini
    assert (site.directory / "runs").read_text() == "run\n"
    assert server.process.returncode == 0


def test_serve_reports_port_in_use(site):
    configure_providers(site)
    with socket.create_server(("127.0.0.1", 0)) as other_listener:
        address = f"127.0.0.1:{other_listener.getsockname()[1]}"
        assert f"cannot listen on {address}" in site.run("serve", "--listen", address, status=2).stderr
