"""A run changes only its own data, and never takes GLUEMan's output or state for input."""

import os
import shutil
import stat
import subprocess
import sys
import time

import pytest

import glueman
from glueman.config import load_config
from glueman.formats.registry import BUILT_IN, get_download_suffix
from glueman.runtime.atomic import open_atomic
from glueman.serve.server_info import ServerInfoFile
from glueman.sources.command.provider import CommandProvider
from glueman.sources.provider import ProviderContext
from glueman.sources.resources import SharedResources
from tests.support.commands import invoke_glueman
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE, get_codes
from tests.support.system import EXAMPLE
from tests.support.web import run_web_server

TABLES = {
    "command": "command = ['cat', 'data/NAME/a.ldif']",
    "env": "command = ['sh', '-c', 'cat data/$SITE/a.ldif']\nenv = { SITE = 'NAME' }",
    "file": "file = 'data/NAME/*.ldif'",
    "bdii": "bdii = 'NAME.conf'",
    "url": "url = 'URL/NAME'",
    "sites": "sites = 'NAME.list'",
}


def render_domain(name):
    return f"dn: GLUE2DomainID={name},o=glue\nobjectClass: GLUE2AdminDomain\nGLUE2DomainID: {name}\n"


def load_ids(config_path):
    return [entity.id for entity in glueman.load(config=config_path)]


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def permissive_umask():
    old_umask = os.umask(0o022)
    yield
    os.umask(old_umask)


@pytest.mark.parametrize("kind", TABLES)
def test_other_configuration_neither_replaces_nor_reuses_stored_output(site, kind):
    names = "old", "new"
    (site.directory / "scripts").mkdir()
    with run_web_server() as web:
        for name in names:
            web.pages[f"/{name}"] = render_domain(name)
            site.write(f"data/{name}/a.ldif", render_domain(name))
            site.write(f"{name}.conf", f"BDII_LDIF_DIR=data/{name}\nBDII_PROVIDER_DIR=scripts\nBDII_PLUGIN_DIR=scripts")
            site.write(f"{name}.list", f"{name} {web.url}/{name}")
            table = TABLES[kind].replace("NAME", name).replace("URL", web.url)
            assert load_ids(site.write(f"{name}.toml", f"[providers.same]\n{table}\nttl = 0")) == [name]
        assert invoke_glueman(site.directory, "diff", "old.toml", "new.toml").exit_code == 1

        web.pages.clear()
        shutil.rmtree(site.directory / "data")
        for name in names:
            assert load_ids(site.directory / f"{name}.toml") == [name]


@pytest.mark.parametrize("table", ["file = '*.ldif'", "command = ['sh', '-c', 'cat *.ldif; true']"])
def test_configuration_with_allow_empty_inherits_stored_output_but_does_not_discard_it(site, table):
    data_path = site.write("a.ldif", render_domain("old"))
    site.configure(f"[providers.same]\n{table}\nttl = 0")
    preview_path = site.write("new.toml", f"{site.config.read_text()}\nallow_empty = true")
    assert load_ids(site.config) == ["old"]

    data_path.write_text("unreadable")
    assert load_ids(preview_path) == ["old"]
    data_path.unlink()
    assert load_ids(preview_path) == []
    assert load_ids(site.config) == ["old"]


@pytest.mark.parametrize(("variable", "setting"), [("CLUSTER", "pass_env = ['CLUSTER']"), ("HOME", ""), ("TZ", "")])
def test_fresh_output_is_not_reused_in_other_environment(site, monkeypatch, variable, setting):
    site.write_script("provider", f'printf "[UserDomain]\\nID = %s" "${variable}"')
    site.configure(f"[providers.same]\ncommand = ['./provider']\n{setting}")
    for value in "east", "west", "east":
        monkeypatch.setenv(variable, value)
        assert load_ids(site.config) == [value]


def test_one_shot_run_neither_replaces_nor_reuses_output_of_other_environment(site, monkeypatch):
    site.configure("[providers.same]\ncommand = ['sh', '-c', 'cat $HOME/a.ldif']\nttl = 0")

    def run_server_provider(home):
        monkeypatch.setenv("HOME", home)
        config = load_config(site.config)
        provider = CommandProvider(config.providers[0], ProviderContext(config, SharedResources(config)))
        provider.refresh()
        return [fragment.id for data in provider.get_source_data() for fragment in data.fragments]

    def run_one_shot(home):
        monkeypatch.setenv("HOME", home)
        return load_ids(site.config)

    paths = [site.write(f"{name}/a.ldif", render_domain(name)) for name in ("server", "shell")]
    assert run_server_provider("server") == ["server"]
    assert run_one_shot("shell") == ["shell"]
    for path in paths:
        path.unlink()
    assert run_one_shot("shell") == ["shell"]
    assert run_one_shot("server") == ["server"]
    for index in range(12):
        assert run_one_shot(f"missing{index}") == []
    assert len(list(site.directory.glob("state/**/env-*"))) == 8
    assert run_server_provider("changed") == ["server"]


@pytest.mark.parametrize("output_name", ["out.xml", "out.ldif", "out.json", "out.sql"])
def test_render_keeps_output_that_would_lose_data_of_empty_source(site, output_name):
    site.write("a.ldif", render_domain("first"))
    site.write("b.ldif", render_domain("second"))
    arguments = "render", "a.ldif", "b.ldif", "-o", output_name
    assert invoke_glueman(site.directory, *arguments).exit_code == 0
    old_text = (site.directory / output_name).read_text()
    site.write("b.ldif", "# comment")
    result = invoke_glueman(site.directory, *arguments)
    assert result.exit_code == 1
    assert "b.ldif has no entities, and the document would lose" in result.stderr
    assert (site.directory / output_name).read_text() == old_text


@pytest.mark.parametrize(("setting", "expected_status"), [("", 1), ("allow_empty = true", 0)])
def test_render_drops_data_of_silent_program_only_with_allow_empty(site, setting, expected_status):
    site.write("a.ldif", render_domain("first"))
    output_path = site.write("out.ldif", f"{render_domain('first')}\n{render_domain('second')}")
    site.configure(f"[providers.a]\nfile = 'a.ldif'\n[providers.b]\ncommand = ['true']\n{setting}")
    assert invoke_glueman(site.directory, "render", "-o", "out.ldif").exit_code == expected_status
    assert ("second" in output_path.read_text()) == bool(expected_status)


def test_render_is_not_blocked_by_placeholder(site):
    site.write("site.ini", "# comment")
    for name in "first", "second":
        site.write("a.ldif", render_domain(name))
        assert invoke_glueman(site.directory, "render", "a.ldif", "site.ini", "-o", "out.xml").exit_code == 0
        output_path = site.directory / "out.xml"
        assert name in output_path.read_text()
        os.utime(output_path, (time.time() + 1,) * 2)  # File timestamps are coarser than this test.


@pytest.mark.parametrize(("output_name", "expected_status"), [("in/z.ini", 2), ("z.ini", 0)])
def test_render_refuses_stdout_that_it_would_read(site, output_name, expected_status):
    site.write("in/a.ini", "[UserDomain]\nID = vo")
    site.configure("[providers.static]\nfile = 'in/*.ini'")
    output_path = site.directory / output_name
    with output_path.open("w") as stream:
        command = [sys.executable, "-m", "glueman", "render", "-f", "ini", "-c", site.config]
        result = subprocess.run(command, stdout=stream, stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == expected_status
    assert ("would be read again as input" in result.stderr) == bool(expected_status)
    assert bool(output_path.read_text()) != bool(expected_status)


def test_store_removes_only_output_that_is_long_unused(site):
    def run_provider(name):
        site.write(f"{name}.ldif", render_domain(name))
        site.configure(f"[providers.same]\nfile = '{name}.ldif'")
        load_ids(site.config)

    run_provider("unused")
    run_provider("unchanged")
    old_time = time.time() - 31 * 86400
    for path in site.directory.glob("state/**"):
        os.utime(path, (old_time, old_time))
    load_ids(site.config)
    run_provider("new")
    stored_text = "".join(path.read_text() for path in site.directory.glob("state/**/*.state"))
    assert [name for name in ("unused", "unchanged", "new") if f"ID: {name}" in stored_text] == ["unchanged", "new"]


@pytest.mark.parametrize("pattern", ["**/*.json", "*/**"])
def test_state_is_not_input(site, pattern):
    site.write("site/server.json", '{"UserDomain": [{"ID": "vo"}]}')
    site.configure(f"[providers.static]\nfile = '{pattern}'")
    site.write("state/publish/SITE@localhost:2170.sqlite", "not GLUE")
    server_info = ServerInfoFile(load_config(site.config), "http://127.0.0.1:1", "token", None)
    server_info.write()
    for snapshot in glueman.load(config=site.config), glueman.load(config=site.config), glueman.load(site.directory):
        assert len(snapshot.sources) == 1
        assert [entity.id for entity in snapshot] == ["vo"]
        assert get_codes(snapshot) == []
    server_info.remove()


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("output_name", ["site/out.xml", "link/out.xml"])
@pytest.mark.parametrize("inputs", [["site"], ["."], []])
def test_render_refuses_output_that_it_would_read(site, inputs, output_name, exists):
    site.write("site/a.ini", SERVICE)
    (site.directory / "link").symlink_to("site")
    site.configure("[providers.static]\nfile = 'site/*'")
    if exists:
        invoke_glueman(site.directory, "render", "site/a.ini", "-o", "site/out.xml")
    result = invoke_glueman(site.directory, "render", *inputs, "-o", output_name)
    assert result.exit_code == 2
    assert "would be read again as input" in result.stderr
    assert (site.directory / output_name).exists() == exists


def test_render_converts_only_single_input_in_place(site):
    site.write("a.ini", SERVICE)
    site.write("b.ini", SHARE)
    assert invoke_glueman(site.directory, "render", "a.ini", "b.ini", "-o", "b.ini").exit_code == 2
    assert invoke_glueman(site.directory, "render", "b.ini", "-o", "b.ini").exit_code == 0
    assert invoke_glueman(site.directory, "render", ".", "-o", "all.sql").exit_code == 0


@pytest.mark.parametrize(
    ("file_name", "format_name"),
    [
        *((f"site{get_download_suffix(name)}", name) for name in BUILT_IN if "-" not in name),
        ("SITE.JSON", "json"),
        ("site.txt", "xml"),
    ],
)
def test_render_chooses_format_by_suffix(tmp_path, file_name, format_name):
    invoke_glueman(tmp_path, "render", EXAMPLE, "-o", file_name)
    invoke_glueman(tmp_path, "render", EXAMPLE, "-f", format_name, "-o", "explicit.ini")
    assert (tmp_path / file_name).read_text() == (tmp_path / "explicit.ini").read_text()


@pytest.mark.usefixtures("permissive_umask")
@pytest.mark.parametrize(
    ("arguments", "setting", "old_mode", "expected_mode"),
    [
        (["--activities"], "", None, 0o600),
        (["--activities"], "", 0o644, 0o600),
        (["--activities"], "", 0o640, 0o640),
        (["jobs.ini"], "", None, 0o600),
        ([], "", None, 0o644),
        ([], "", 0o600, 0o600),
        ([], "public_activities = true", None, 0o644),
    ],
)
def test_render_keeps_private_data_from_other_users(site, arguments, setting, old_mode, expected_mode):
    site.write("jobs.ini", SERVICE + ENDPOINT + SHARE + PRIVATE)
    site.configure(f"{setting}\n[providers.static]\nfile = 'jobs.ini'")
    if old_mode:
        site.write("out.xml", "").chmod(old_mode)
    assert invoke_glueman(site.directory, "render", *arguments, "-o", "out.xml").exit_code == 0
    assert get_mode(site.directory / "out.xml") == expected_mode
    assert all(get_mode(path) & 0o077 == 0 for path in site.directory.glob("state/**"))


@pytest.mark.usefixtures("permissive_umask")
def test_open_atomic_creates_temp_file_no_more_open_than_target(site, monkeypatch):
    path = site.write("out.xml", "")
    initial_modes = []
    real_fchmod = os.fchmod

    def record_mode(descriptor, mode):
        initial_modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        real_fchmod(descriptor, mode)

    monkeypatch.setattr(os, "fchmod", record_mode)
    with open_atomic(path) as stream:
        stream.write(b"secret")
    assert initial_modes == [0o600]
