import pytest

from tests.faults.support import MixedSite
from tests.publish.conftest import slapd
from tests.remote.conftest import web

__all__ = ["slapd", "web"]


@pytest.fixture
def mixed_site(site, web):
    return MixedSite(site, web)
