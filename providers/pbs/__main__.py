from .._batch.main import run_provider
from . import __doc__ as description
from .cluster import read_cluster

run_provider("pbs", description, read_cluster, config_variables=["PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"])
