import pytest

from tests.publish.support import TargetSlapd


@pytest.fixture
def slapd(tmp_path):
    with TargetSlapd(tmp_path).start() as server:
        yield server
