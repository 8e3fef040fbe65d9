"""Describe a Slurm cluster of version 21.08 or later."""

from .._batch.main import run_provider
from .reader import read_cluster

run_provider(
    "slurm",
    __doc__,
    read_cluster,
    config_variables=["SLURM_CONF", "SLURM_CONF_SERVER"],
    # By default, Slurm truncates a long list of array tasks, and prints local times without a zone.
    extra_variables={"SLURM_BITSTR_LEN": "0", "SLURM_TIME_FORMAT": "%s"},
)
