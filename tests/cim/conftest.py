import pytest

from tests.cim.support import CONFIG, SITE, create_connection
from tests.support.data import build_full_site
from tests.support.sites import Site


def _serve_data(tmp_path_factory, ini_text, settings=""):
    site = Site(tmp_path_factory.mktemp("cim"))
    site.write("site.ini", ini_text)
    site.configure(settings + CONFIG)
    return site.serve()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A server for `SITE`, which hides activities."""
    with _serve_data(tmp_path_factory, SITE) as server:
        yield server


@pytest.fixture(scope="package")
def full_server(tmp_path_factory):
    """A server for every class, attribute and link of the model, which hides nothing."""
    with _serve_data(tmp_path_factory, build_full_site(), "public_activities = true\n") as server:
        yield server


@pytest.fixture
def client(server):
    with create_connection(server) as connection:
        yield connection


@pytest.fixture
def full_client(full_server):
    with create_connection(full_server) as connection:
        yield connection
