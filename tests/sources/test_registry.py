"""The registry of source kinds, and the settings digests under which each kind stores its output."""

from dataclasses import dataclass

import pytest

import glueman
from glueman.config import load_config
from glueman.model.errors import GluemanError
from glueman.sources import registry
from glueman.sources.config import ProviderConfig
from glueman.sources.provider import Provider
from glueman.sources.proxy.proxy import ProviderProxy
from glueman.sources.run import RunOutput
from glueman.sources.store.file import FileStore
from glueman.sources.store.record import compute_settings_digest

ALL_KINDS = """
[providers.command]
command = ["./queues.sh", "--all"]
env = { CLUSTER = "east" }
pass_env = ["SLURM_CONF"]
format = "ini"
class = "ComputingShare"
ttl = 1.5

[providers.builtin]
builtin = "slurm"
options = { jobs = true, vos = { atlas = ["atlasprd"] } }

[providers.file]
file = "static/*.ini"

[providers.url]
url = "https://ce.example.org:5988"
token_file = "token"

[providers.sites]
sites = "site-urls.conf"

[providers.bdii]
bdii = "/etc/bdii/bdii.conf"
env = { LANG = "C" }
"""
FORMAT_1_DIGESTS = {
    "command": "d3a81db1d9a8976803c40bedf3e5d7ede65d91d82f37d439f62acd99d2d5bf1a",
    "builtin": "f86fd2ba1f82d155de35c51688db8566ea8c89d0e5e459da270673317a5e526c",
    "file": "86357af7cfd83b805822f9dad81e932112acbada1b61d45b32595c1794639891",
    "url": "c2bf05266324ec3bbad37ae616748c80c49d845a6fb40b1d903242d8aa97e3c6",
    "sites": "61792917878a8c38208a1c77767855849bb3b48650c5c9422d65335450f52e1d",
    "bdii": "ecd20951f749659005ee1a1b885e6371013449e8bb1e1880464f164138764b78",
}


@dataclass(frozen=True, kw_only=True)
class InlineConfig(ProviderConfig):
    OPTIONAL_KEYS = ("domain_name",)

    inline: str
    domain_name: str = ""


class InlineProvider(Provider):
    def __init__(self, config, _context):
        super().__init__(config)
        output = RunOutput(f"[AdminDomain]\nID = {config.inline}\nName = {config.domain_name}\n".encode())
        self.proxies = (ProviderProxy(config.name, config, FileStore(config), lambda: output),)

    def refresh(self, force=False):
        self.proxies[0].refresh()
        return self.config.ttl


@pytest.fixture
def inline_kind(monkeypatch):
    kinds = registry.SOURCE_KINDS | {"inline": registry.SourceKind(InlineConfig, InlineProvider)}
    monkeypatch.setattr(registry, "SOURCE_KINDS", kinds)


def test_registry_entry_is_enough_for_new_kind(site, inline_kind):
    site.configure("[providers.new]\ninline = 'SITE'\ndomain_name = 'My site'")
    (domain,) = glueman.load(config=site.config)
    assert domain.id == "SITE"
    assert domain["Name"] == "My site"


def test_registry_rejects_key_of_another_kind(site, inline_kind):
    site.configure("[providers.static]\nfile = 'site.ini'\ndomain_name = 'My site'")
    with pytest.raises(GluemanError, match="domain_name is valid only with inline"):
        load_config(site.config)


def test_settings_digests_match_format_version_1(site):
    site.configure(ALL_KINDS)
    digests = {config.name: compute_settings_digest(config) for config in load_config(site.config).providers}
    assert digests == FORMAT_1_DIGESTS
