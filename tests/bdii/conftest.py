import pytest

from tests.bdii.support import BdiiSite
from tests.support.sites import Site


@pytest.fixture
def bdii(site):
    return BdiiSite(site)


@pytest.fixture(scope="package")
def _shared_bdii(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("bdii"))
    with BdiiSite(site, timeout_seconds=2).serve() as bdii:
        yield bdii


@pytest.fixture
def running_bdii(_shared_bdii):
    """A server that tests share, with empty directories and a script timeout of 2 s."""
    _shared_bdii.reset()
    return _shared_bdii
