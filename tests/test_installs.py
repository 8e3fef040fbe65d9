"""The installation methods, each from a copy of the working tree into a new environment."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.sites import Server
from tests.support.system import EXAMPLE, ROOT, require_program, run_command, wait_until

PIP = (sys.executable, "-m", "pip")
DATA_PACKAGES = ("conf", "providers", "realizations", "schema")


def list_project_files(directory):
    command = (require_program("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = run_command(*command, cwd=directory).stdout.split("\0")
    return [name for name in names if (directory / name).is_file()]


@pytest.fixture(autouse=True)
def compile_on_import(monkeypatch):
    """Compile only the modules that are imported, and each only once. pip would compile thousands."""
    monkeypatch.setenv("PIP_COMPILE", "false")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def checkout(tmp_path):
    git = require_program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    directory = tmp_path / "checkout"
    for name in list_project_files(ROOT):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    run_command(git, "init", cwd=directory)
    run_command(git, "add", ".", cwd=directory)
    run_command(git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test", cwd=directory)
    return directory


def list_expected_package_files(checkout):
    names = list_project_files(checkout)
    source_files = {name.removeprefix("glueman/") for name in names if name.startswith("glueman/")}
    return source_files | {name for name in names if name.partition("/")[0] in DATA_PACKAGES}


@pytest.mark.parametrize("method", ["wheel", "git URL"])
def test_install_contains_every_package_file_and_renders_outside_checkout(method, checkout, site):
    environment = site.directory / "environment"
    expected_files = list_expected_package_files(checkout)
    # Running the demo leaves this file, whose token must not be packaged.
    (checkout / "conf/demo/state").mkdir()
    (checkout / "conf/demo/state/server.json").write_text("{}")
    if method == "wheel":
        run_command(*PIP, "wheel", "--no-deps", "--wheel-dir", site.directory, checkout)
        (requirement,) = site.directory.glob("*.whl")
    else:
        requirement = f"git+{checkout.as_uri()}"
    run_command(sys.executable, "-m", "venv", "--without-pip", environment)
    run_command(*PIP, "--python", environment / "bin/python", "install", requirement)
    shutil.rmtree(checkout)

    (top_level,) = environment.glob("lib/*/site-packages/glueman-*.dist-info/top_level.txt")
    assert top_level.read_text().split() == ["glueman"]
    (package,) = environment.glob("lib/*/site-packages/glueman")
    assert {str(path.relative_to(package)) for path in package.rglob("*") if path.is_file()} == expected_files

    shutil.copy(EXAMPLE, site.directory)
    site.configure("site = 'S'\n[providers.host]\nbuiltin = 'host'\n[providers.static]\nfile = 'example.ini'")
    outputs = {
        format_name: run_command(environment / "bin/glueman", "render", "-f", format_name, cwd=site.directory).stdout
        for format_name in ("xml", "ldif", "sql", "json")
    }
    assert len(json.loads(outputs["json"])["ExecutionEnvironment"]) == 2
    for output in outputs.values():
        assert "/computing/node" in output
        assert "vo:atlas" in output


def assert_command_serves_data(command, **options):
    log_path = options["cwd"] / "serve.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(command, shell=True, stdout=log, stderr=log, start_new_session=True, **options)
    try:
        wait_until(lambda: "listening on" in log_path.read_text() or process.poll() is not None, 280)
        server = Server(process, log_path, None)
        wait_until(lambda: server.get("/healthz").status == 200)
        assert "Overview" in server.get("/").text
        assert "<ComputingService" in server.get("/glue2").text
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(30)


def test_readme_commands_work_in_new_clone(checkout):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```$", (checkout / "README.md").read_text())
    commands = [line.partition("#")[0].strip() for block in blocks for line in block.splitlines()]
    # Any batch system on this machine is not running, so `init` must not detect it.
    environment = os.environ | {"PATH": str(checkout / ".venv/bin")}
    # The default ports may be in use.
    listen_option = "--listen 127.0.0.1:0"
    demo_config = checkout / "conf/demo/glueman.toml"
    demo_config.write_text(demo_config.read_text().replace(":2170", ":0"))
    server_count = 0
    for command in commands:
        if command == "make run":
            assert_command_serves_data(f"{command} PYTHON={sys.executable} ARGS='{listen_option}'", cwd=checkout)
            server_count += 1
        elif command == "make test":
            assert "pytest" in run_command(require_program("make"), "--dry-run", "test", cwd=checkout).stdout
        elif command.startswith("glueman serve"):
            assert_command_serves_data(f"{command} {listen_option}", cwd=checkout, env=environment)
            server_count += 1
        else:
            run_command("/bin/sh", "-c", command, cwd=checkout, env=environment)
    assert server_count == 2
