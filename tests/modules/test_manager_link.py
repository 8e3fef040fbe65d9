"""The option `manager_from`, which must follow the configuration of the provider that it names."""

import pytest

import glueman
from benchmarks.slurm_recording import write_slurm_recording
from glueman.config import load_config
from tests.support.data import get_codes

MODULES_TABLE = """
[providers.modules]
builtin = "modules"
options = {{ paths = ["tree"], manager_from = "{name}" }}
"""
ARC_ENDPOINT = 'endpoints = { arc = "https://ce.example.org/arex" }'


def configure_site(site, batch_options, manager_from="slurm"):
    site.write("tree/Python/3.11.3-GCCcore-12.3.0", "#%Module")
    batch_table = '[providers.batch]\nbuiltin = "slurm"\n[providers.batch.options]\nreplay = "recording"\n'
    site.configure(f'site = "SITE"\n{batch_table}{batch_options}\n{MODULES_TABLE.format(name=manager_from)}')


@pytest.fixture
def site(site):
    write_slurm_recording(site.directory / "recording", 40, 0, 1, is_full_size=False)
    return site


@pytest.mark.parametrize("manager_from", ["slurm", "batch"])
def test_manager_from_follows_changed_options(site, manager_from):
    manager_ids = set()
    for batch_options in "", ARC_ENDPOINT, f'name = "batch.example.org"\njobs = true\n{ARC_ENDPOINT}':
        configure_site(site, batch_options, manager_from)
        snapshot = glueman.load(config=site.config)
        (manager,) = glueman.query(snapshot, "ComputingManager", "ApplicationEnvironment.AppName=Python")
        manager_ids.add(manager.id)
        assert get_codes(snapshot) == []
    assert len(manager_ids) == 3


@pytest.mark.parametrize(
    ("relation", "expected_status"),
    [
        ("=Python-3.11.3", 0),
        (">=Python-3.11.3", 0),
        (">=Python-3.12", 1),
        ("=Python-3.11.3-GCCcore-12.3.0", 0),
        ("=Python-3.11.3-GCCcore-13.2.0", 1),
    ],
)
def test_match_finds_software_of_linked_manager(site, relation, expected_status):
    configure_site(site, ARC_ENDPOINT)
    site.run("match", "-", input=f"&(executable=a)(runtimeenvironment{relation})", status=expected_status)


def test_manager_from_shares_environment_but_not_recording(site):
    batch_table = '[providers.slurm]\nbuiltin = "slurm"\noptions.record = "out"\nenv.A = "new"\npass_env = ["B"]'
    site.configure(batch_table + MODULES_TABLE.format(name="slurm") + 'env = { A = "old", C = "own" }')
    provider = load_config(site.config).providers[1]
    assert provider.env == {"A": "new", "C": "own"}
    assert provider.pass_env == ["B"]
    assert "--record" not in " ".join(provider.get_command_line())


def test_manager_from_rejects_builtin_that_several_providers_run(site):
    batch_tables = '[providers.a]\nbuiltin = "slurm"\n[providers.b]\nbuiltin = "slurm"'
    site.configure(batch_tables + MODULES_TABLE.format(name="slurm"))
    with pytest.raises(glueman.GluemanError, match=r"providers\.modules: options\.manager_from: .* names: a, b"):
        load_config(site.config)
