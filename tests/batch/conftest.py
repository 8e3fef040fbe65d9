import pytest

from tests.batch.support import FakeCluster
from tests.support.slurm import slurm

__all__ = ["slurm"]


@pytest.fixture
def fake_cluster(tmp_path):
    return FakeCluster(tmp_path)
