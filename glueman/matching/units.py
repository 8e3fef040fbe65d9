"""Convert published memory sizes to bytes.

GLUE's MB is 10^6 bytes, while batch systems count, and are asked for, whole MiB.
"""

import re

from glueman.formats.facts import get_related
from glueman.model.classes import CLASSES
from glueman.model.entity import Entity
from glueman.snapshot.snapshot import Snapshot

MB = 10**6
MIB = 2**20
_CE_SERVICE_TYPES = ("org.nordugrid.arex", "org.nordugrid.execution.arex", "org.opensciencegrid.htcondorce")
_BUILTIN_ENVIRONMENT_ID = re.compile(r":\d+cpu-[0-9a-f]{8}$")


def convert_megabytes(megabytes: int) -> int:
    """Return the size in bytes that was rounded down to `megabytes`: a whole number of MiB, if there is one."""
    return max(megabytes * MB, ((megabytes + 1) * MB - 1) // MIB * MIB)


def may_fit_as_mebibytes(size: float, limit: int) -> bool:
    """Return whether `size` is whole MiB, and within a `limit` that someone probably copied from a batch system.

    A size that was converted to MB is rarely a round number.
    """
    return size % MIB == 0 and size <= limit * MIB and (limit % 100 == 0 or limit % 128 == 0)


def find_mebibyte_services(snapshot: Snapshot) -> frozenset[str]:
    """Return the IDs of the services whose memory sizes are in MiB. The result is cached in `snapshot`.

    The providers of ARC and HTCondor-CE copy the batch system's numbers. GLUEMan's batch providers publish services of
    the same types, but convert the sizes.
    """

    def has_builtin_provider(service: Entity) -> bool:
        managers = get_related(snapshot, service, "ComputingManager")
        environments = [*get_related(snapshot, manager, "ExecutionEnvironment") for manager in managers]
        return any(_BUILTIN_ENVIRONMENT_ID.search(environment.id) for environment in environments)

    def find_services() -> frozenset[str]:
        services = snapshot.get_instances(CLASSES["ComputingService"])
        return frozenset(
            service.id
            for service in services
            if service["Type"] in _CE_SERVICE_TYPES and not has_builtin_provider(service)
        )

    return snapshot.memoize(find_mebibyte_services, find_services)
