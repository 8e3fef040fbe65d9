import pytest

from tests.support.sites import Site
from tests.support.web import run_web_server


@pytest.fixture
def web():
    with run_web_server() as server:
        yield server


@pytest.fixture
def create_site(tmp_path):
    """Return a factory of configured sites, for tests that need more than one."""

    def create_configured_site(name, config=""):
        directory = tmp_path / name
        directory.mkdir()
        site = Site(directory)
        site.configure(config)
        return site

    return create_configured_site
