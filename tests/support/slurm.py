"""A real Slurm for the tests of one module. Its clients must get `environment`, which names this cluster."""

import pytest

from benchmarks.slurm_cluster import PROGRAMS, run_cluster
from tests.support.system import require_program


@pytest.fixture(scope="module")
def slurm():
    for name in PROGRAMS:
        require_program(name)
    with run_cluster() as cluster:
        yield cluster
