import pytest

from tests.batch.live.sandbox import open_sandbox


def pytest_itemcollected(item):
    # pytest calls this only for the tests in this directory.
    item.add_marker("live")


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with open_sandbox(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox
