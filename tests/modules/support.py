"""Write module trees, and run the provider on them."""

import glueman
from tests.providers.support import make_valid_snapshot, run_builtin

MANAGER = """
[ComputingService]
ID = urn:service
Type = org.example.batch
QualityLevel = production

[ComputingManager]
ID = urn:manager
ProductName = slurm
ServiceID = urn:service

[ExecutionEnvironment]
ID = urn:node
Platform = amd64
MainMemorySize = 1000
OSFamily = linux
ConnectivityIn = false
ConnectivityOut = true
ManagerID = urn:manager
"""


def write_tree(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return root


def run_modules(roots, *arguments, env=frozendict()):
    """Return the snapshot with the provider's output for `roots`, and its standard error."""
    path_arguments = [f"--paths={root}" for root in roots]
    result = run_builtin("modules", "--manager=urn:manager", *path_arguments, *arguments, env=env)
    return make_valid_snapshot(MANAGER, result.stdout), result.stderr


def index_applications(snapshot):
    """Return the ApplicationEnvironments by the Value of each handle."""
    handles = glueman.query(snapshot, "ApplicationHandle")
    return {handle["Value"]: glueman.linked(snapshot, handle, "ApplicationEnvironmentID")[0] for handle in handles}
