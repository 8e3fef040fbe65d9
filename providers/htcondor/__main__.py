from .._batch.main import run_provider
from . import __doc__ as description
from .pool import read_cluster

if __name__ == "__main__":
    run_provider("htcondor", description, read_cluster, config_variables=["CONDOR_CONFIG"])
