"""`glueman init`: the detection of installed software, and the files that it writes."""

import os
import shlex
import shutil
import socket
import tomllib

import pytest

import glueman
from glueman.config import load_config
from tests.support.data import get_codes
from tests.support.system import require_program


def run_init(site, *arguments, status=0, **variables):
    """Run `glueman init` with only the site's bin directory on PATH, so that no real batch system is detected."""
    return site.run("init", *arguments, status=status, env={"PATH": str(site.directory / "bin"), **variables})


def read_provider_tables(site):
    return tomllib.loads(site.config.read_text())["providers"]


def test_init_writes_servable_config_for_host_with_modules(site):
    module_tree = site.write('soft "ware/gcc/13.lua', "").parents[1]
    (site.directory / "empty").mkdir()
    result = run_init(site, MODULEPATH=f"{module_tree}:empty:/no/such")
    assert result.stdout.endswith("Next: glueman serve\n")
    assert read_provider_tables(site)["modules"]["options"] == {"paths": [str(module_tree)]}

    with site.serve() as server:
        assert server.get("/healthz").status == 200
        snapshot = glueman.load(f"{server.url}/glue2")
    assert glueman.validate(snapshot) == []
    (node,) = glueman.query(snapshot, "ExecutionEnvironment", "Manager.ApplicationEnvironment.AppName=gcc")
    assert node["LogicalCPUs"] == os.cpu_count()
    assert [domain.id for domain in glueman.query(snapshot, "AdminDomain")] == [socket.gethostname()]
    assert glueman.query(snapshot, "Contact") == []
    assert glueman.query(snapshot, "Location") == []


def test_init_suggests_command_that_works_from_working_directory(site):
    result = run_init(site, "new directory/etc", "--site", "MY-SITE")
    next_command = shlex.split(result.stdout.rpartition("Next: ")[2])
    assert next_command[:3] == ["glueman", "serve", "-c"]
    snapshot = glueman.load(config=site.directory / next_command[3])
    assert len(glueman.query(snapshot, "Service", "AdminDomainID=MY-SITE")) == 2


@pytest.mark.parametrize(
    ("command", "provider_name", "variable_name"),
    [
        ("sinfo", "slurm", "SLURM_CONF"),
        ("condor_status", "htcondor", "CONDOR_CONFIG"),
        ("pbsnodes", "pbs", "PBS_CONF_FILE"),
        ("qhost", "gridengine", "SGE_ROOT"),
        ("lsid", "lsf", "LSF_ENVDIR"),
    ],
)
def test_init_configures_batch_system_without_running_it(site, command, provider_name, variable_name):
    site.write_script(f"bin/{command}", f": > {site.directory}/was-run")
    run_init(site, **{variable_name: 'C:\\a "b"', "SECRET": "x"})
    expected_env = {variable_name: 'C:\\a "b"', "PATH": str(site.directory / "bin")}
    assert read_provider_tables(site) == {
        provider_name: {"builtin": provider_name, "env": expected_env},
        "site": {"file": "site.ini"},
    }
    assert not (site.directory / "was-run").exists()


def test_init_links_modules_to_manager_of_batch_system(site):
    site.write_script("bin/qhost", "")
    module_tree = site.write("tree/gcc/13.lua", "").parents[1]
    run_init(site, MODULEPATH=str(module_tree), SGE_ROOT="/sge")
    tables = read_provider_tables(site)
    assert tables["modules"]["options"]["manager_from"] == "gridengine"
    batch_provider, modules_provider, _ = load_config(site.config).providers
    assert modules_provider.env == batch_provider.env == tables["gridengine"]["env"]


@pytest.mark.parametrize(
    ("variables", "tool", "rc_file"),
    [
        ({"LMOD_CMD": "lmod", "LMOD_ROOT": "lmod"}, "lmod", "lmod/etc/rc.lua"),
        ({"LMOD_CMD": "lmod", "LMOD_ROOT": "lmod", "LMOD_MODULERC": "missing:rc.d"}, "lmod", "rc.d/rc"),
        ({"MODULES_CMD": "modulecmd.tcl", "MODULERCFILE": "rc.d"}, "environment-modules", "rc.d/rc"),
    ],
)
def test_init_configures_module_tool_and_its_rc_file(site, variables, tool, rc_file):
    site.write("tree/gcc/12", "#%Module")
    site.write("tree/gcc/13", "#%Module\nmodule use $env(MODULEPATH_ROOT)/gcc")
    site.write("gcc/fftw/3", "#%Module")
    site.write("lmod/etc/rc.lua", 'hide_version("gcc/12")')
    site.write("rc.d/rc", "#%Module\nhide-version gcc/12")
    run_init(site, MODULEPATH="tree", MODULEPATH_ROOT=str(site.directory), **variables)
    options = read_provider_tables(site)["modules"]["options"]
    assert options["tool"] == tool
    assert options["rc_files"][0] == str(site.directory / rc_file)
    handles = glueman.query(glueman.load(config=site.config), "ApplicationHandle")
    assert {handle["Value"] for handle in handles} == {"gcc/13", "gcc/13 fftw/3"}


def test_init_enables_only_first_of_several_batch_systems(site):
    for command in "condor_status", "pbsnodes", "sinfo":
        site.write_script(f"bin/{command}", "")
    assert run_init(site).stdout.count("its provider is commented out") == 2
    assert list(read_provider_tables(site)) == ["slurm", "site"]
    assert '# builtin = "htcondor"' in site.config.read_text()


@pytest.mark.parametrize(
    ("file_name", "arguments"), [("glueman.toml", []), ("site.ini", []), ("provider.py", ["--provider=python"])]
)
def test_init_writes_nothing_if_file_exists(site, file_name, arguments):
    path = site.write(file_name, "original")
    assert f"{file_name} exists" in run_init(site, *arguments, status=2).stderr
    assert list(site.directory.iterdir()) == [path]
    assert path.read_text() == "original"


@pytest.mark.parametrize(("language", "interpreter"), [("shell", "sh"), ("Python", "python3"), ("perl", "perl")])
def test_init_writes_provider_that_works_with_suggested_table(site, language, interpreter):
    require_program(interpreter)
    provider_table = run_init(site, "--provider", language).stdout.split("\n\n")[1]
    site.configure(f"site = 'SITE'\n{provider_table}")
    snapshot = glueman.load(config=site.config)
    (capacity,) = glueman.query(snapshot, "StorageShareCapacity", "Share.Path=/tmp")
    assert capacity["TotalSize"] == shutil.disk_usage("/tmp").total // 10**9
    assert glueman.validate(snapshot) == []

    site.configure(provider_table.replace("/tmp", "/no/such"))
    assert get_codes(glueman.load(config=site.config)) == ["source-failed"]
