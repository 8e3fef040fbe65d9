import pytest

from benchmarks.grid import write_grid
from tests.serve.support import TOKEN
from tests.support.data import ENDPOINT, PRIVATE, SERVICE, SHARE
from tests.support.sites import Site


@pytest.fixture(scope="package")
def grid_site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("grid"))
    write_grid(site.directory / "grid", 12)
    site.write("grid/private.ini", SERVICE + ENDPOINT + SHARE + 'Name = "=HYPERLINK(1)\\u009b"\n' + PRIVATE)
    site.write("tokens", f"# one per line\n{TOKEN}\n")
    site.configure(
        """
        [http]
        token_file = "tokens"
        [providers.grid]
        file = "grid/*.ini"
        """
    )
    return site


@pytest.fixture(scope="package")
def server(grid_site):
    with grid_site.serve("--verbose") as server:
        yield server


@pytest.fixture(scope="package")
def short_timeout_server(tmp_path_factory):
    """Only for the tests of timeouts. In any other test, a slow machine could trigger them."""
    site = Site(tmp_path_factory.mktemp("short_timeout"))
    write_grid(site.directory / "grid", 12)
    site.configure("http = { xpath_timeout = 1, client_timeout = 1 }\nproviders.grid.file = 'grid/*.ini'")
    with site.serve() as server:
        yield server
