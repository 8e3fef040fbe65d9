"""A reload never stops the server, refuses connections or delays updates."""

import asyncio
import os
import signal
import socket
import subprocess

import pytest

from benchmarks.measuring import is_listening, reserve_port
from glueman.config import Address, load_config
from glueman.model.errors import GluemanError
from glueman.serve import daemon, sockets
from tests.serve.support import fetch_ini, reload_server, wait_for_text
from tests.support.certificates import CertificateAuthority
from tests.support.data import ENDPOINT, SERVICE, SHARE
from tests.support.system import GLUEMAN, require_program, run_command, wait_until

LIVE_PROVIDER = "[providers.live]\ncommand = ['./live.sh']\nttl = 600\n"
FAST_PROVIDER = "[providers.fast]\ncommand = ['cat', 'fast.ini']\nttl = 600\n"
SLOW_PROVIDER = "[providers.slow]\ncommand = ['./slow.sh']\nttl = 600\n"


def test_reload_ignores_invalid_config_and_keeps_unchanged_provider(site):
    site.write_script("live.sh", f"echo run >> runs; printf '{SERVICE}'")
    site.write("a.ini", SHARE)
    site.write("b.ini", ENDPOINT)
    site.configure(LIVE_PROVIDER + "[providers.a]\nfile = 'a.ini'")
    invalid_configs = [LIVE_PROVIDER + "ttls = 3", "[http]\ntoken_file = 'missing'\n" + LIVE_PROVIDER, "not toml"]
    with site.serve() as server:
        initial_body = server.get("/glue2").body
        for config in invalid_configs:
            site.configure(config)
            reload_server(server, "the old configuration stays")
            assert server.get("/glue2").body == initial_body
        assert "did you mean ttl?" in server.log

        site.configure(LIVE_PROVIDER + "[providers.b]\nfile = 'b.ini'")
        reload_server(server)
        assert "urn:ce/share" not in wait_for_text(server, "/glue2", "urn:ce/endpoint")
        status_rows = site.run("status").stdout.splitlines()[1:]
        assert [row.split()[:2] for row in status_rows] == [["live", "ok"], ["b", "ok"]]
    assert (site.directory / "runs").read_text() == "run\n"


def test_reload_moves_listener_unless_new_port_is_in_use(site):
    def wait_for_log_line(text):
        return next(line for line in process.stderr if text in line)

    site.write_script("live.sh", f"printf '{SERVICE}'")
    old_port = reserve_port()
    new_port = reserve_port()
    site.configure(f"http.listen = '127.0.0.1:{old_port}'\n{LIVE_PROVIDER}")
    with subprocess.Popen([*GLUEMAN, "serve"], cwd=site.directory, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for_log_line("listening on")
            site.configure(f"http.listen = '127.0.0.1:{new_port}'\n{LIVE_PROVIDER}")
            with socket.create_server(("127.0.0.1", new_port)):
                process.send_signal(signal.SIGHUP)
                assert "cannot listen" in wait_for_log_line("ERROR")
            assert is_listening(old_port)
            process.send_signal(signal.SIGHUP)
            wait_for_log_line("reloaded")
            assert is_listening(new_port)
            # A provider that has just been forked holds the old socket until it calls exec.
            wait_until(lambda: not is_listening(old_port))
        finally:
            process.terminate()


def test_start_and_reload_reject_malformed_host(site):
    site.write("fast.ini", SERVICE)
    site.configure(FAST_PROVIDER)
    assert "not a host name" in site.run("serve", "--listen", "127.0.0..1:0", status=2).stderr
    with site.serve() as server:
        site.configure(f"ldap.listen = '127.0.0..1:0'\n{FAST_PROVIDER}")
        reload_server(server, "not a host name")
        site.run("status")


def test_reload_survives_internal_error(site, caplog):
    site.write("fast.ini", SERVICE)
    site.configure(f"http.listen = '127.0.0.1:0'\n{FAST_PROVIDER}")
    configs = [load_config(site.config)]

    def read_config():
        """Request a reload in the first call. In the second, request a stop and raise IndexError."""
        os.kill(os.getpid(), signal.SIGHUP if configs else signal.SIGTERM)
        return configs.pop()

    asyncio.run(daemon._serve_until_stopped(read_config))
    assert "the server keeps running" in caplog.text


@pytest.mark.parametrize("trust_options", [["-trustout"], ["-addtrust", "serverAuth"]])
def test_server_accepts_certificate_with_trust_settings(site, trust_options):
    authority = CertificateAuthority(site.directory / "ca")
    authority.issue("host", "/CN=host")
    openssl = require_program("openssl")
    run_command(openssl, "x509", "-in", "ca/host.crt", *trust_options, "-out", "trusted.pem", cwd=site.directory)
    site.write("fast.ini", SERVICE)
    site.configure(f"[http.tls]\ncertificate = 'trusted.pem'\nkey = 'ca/host.key'\n{FAST_PROVIDER}")
    with site.serve(tls=authority.create_client_context()) as server:
        reload_server(server)
        site.run("status")


def test_reload_changes_host_on_same_port(site):
    def configure_ldap_address(host, port):
        site.configure(f"ldap.listen = '{host}:{port}'\n{FAST_PROVIDER}")

    site.write("fast.ini", SERVICE)
    port = reserve_port()
    configure_ldap_address("127.0.0.1", port)
    with site.serve() as server, socket.create_server(("127.0.0.2", port)):
        for host, expected_log_text in ("127.1", "reloaded"), ("127.0.0.2", "already in use"):
            configure_ldap_address(host, port)
            reload_server(server, expected_log_text)
            assert is_listening(port)
        configure_ldap_address("localhost", port)
        reload_server(server)
        socket.create_connection(("localhost", port), 5).close()
        configure_ldap_address("127.0.0.1", server.port)
        reload_server(server, "already in use")


def test_bind_shared_port_shares_only_while_binding():
    with sockets.open_listening_socket(Address("127.0.0.1", 0)) as old_listener:
        host, port = old_listener.getsockname()
        with sockets._bind_shared_port([old_listener], socket.AF_INET, (host, port)):
            old_listener.close()
            assert is_listening(port)
            with pytest.raises(GluemanError, match="already in use"):
                sockets.open_listening_socket(Address(host, port))


def test_reload_with_new_or_changed_slow_provider_does_not_delay_others(site):
    def assert_fast_provider_refreshes(endpoint_name):
        site.write("fast.ini", f"{SERVICE}{ENDPOINT}Name = {endpoint_name}\n")
        site.run("refresh", "fast")
        assert f"Name = {endpoint_name}" in fetch_ini(server)

    def reload_slow_provider(run_number):
        site.configure(FAST_PROVIDER + SLOW_PROVIDER + f"env = {{ N = '{run_number}' }}")
        reload_server(server)

    site.write("fast.ini", SERVICE)
    site.write_script("slow.sh", f"until [ -e release$N ]; do sleep 0.02; done; printf '{SHARE}Name = run%s' $N")
    site.configure(FAST_PROVIDER)
    with site.serve() as server:
        reload_slow_provider(1)
        assert_fast_provider_refreshes("fast1")
        assert "urn:ce/share" not in fetch_ini(server)
        assert server.get_source_status("slow")["state"] == "starting"
        site.write("release1", "")
        wait_until(lambda: "Name = run1" in fetch_ini(server))

        for run_number in 2, 3:
            reload_slow_provider(run_number)
            assert_fast_provider_refreshes(f"fast{run_number}")
            assert "Name = run1" in fetch_ini(server)
        site.write("release3", "")
        wait_until(lambda: "Name = run3" in fetch_ini(server))
