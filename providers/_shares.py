"""Print measured directories as a storage service with its shares and capacities."""

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ._filesystems import Measurement
from ._ids import build_child_id
from ._ini import print_section
from ._log import print_warning
from ._policies import print_policy
from ._share_options import ShareSettings
from ._spaces import Chain, DiskUsage, compute_sharing_ids, sum_usage
from ._values import GB, format_timestamp

CAPABILITY = "data.access.flatfiles"


class Share(NamedTuple):
    name: str
    path: Path
    measurement: Measurement
    settings: ShareSettings

    @property
    def chain(self) -> Chain:
        """Empty if the measurement failed."""
        return () if isinstance(self.measurement, str) else self.measurement


def check_measurements(shares: Sequence[Share]) -> None:
    """Warn of each failed measurement. Exit if all failed, so that GLUEMan serves the last successful output."""
    failed_shares = [share for share in shares if not share.chain]
    for share in failed_shares:
        print_warning(f"{share.path}: {share.measurement}")
    if failed_shares and len(failed_shares) == len(shares):
        sys.exit(1)


def print_service(
    service_id: str, name: str, service_type: str, quality: str, product: str | None = None, version: str | None = None
) -> None:
    """Print the service and its manager. Without a `product`, the manager is the kernel."""
    print_section(
        "StorageService",
        service_id,
        CreationTime=format_timestamp(),
        Name=name,
        Type=service_type,
        QualityLevel=quality,
        Capability=CAPABILITY,
    )
    print_section(
        "StorageManager",
        f"{service_id}/manager",
        CreationTime=format_timestamp(),
        ProductName=product or "posix",
        ProductVersion=version or (platform.release() if product in (None, "posix") else None),
        ServiceID=service_id,
    )


def print_protocol(service_id: str, protocol_type: str, version: str) -> None:
    # The XML schemas have no CreationTime for this class.
    print_section(
        "StorageAccessProtocol",
        build_child_id(service_id, "protocol", f"{protocol_type}-{version}"),
        Type=protocol_type,
        Version=version,
        ServiceID=service_id,
    )


def print_file_protocol(service_id: str) -> None:
    """Print the protocol for local access, with the version of POSIX that this system implements."""
    print_protocol(service_id, "file", str(os.sysconf("SC_VERSION")))


def print_shares(service_id: str, shares: Sequence[Share], endpoint_ids: Sequence[str] = ()) -> None:
    """Print the capacity of the service, and each of `shares` with its capacity and policy."""
    chains = {share.name: share.chain for share in shares if share.chain}
    sharing_ids = dict(zip(chains, compute_sharing_ids(list(chains.values()))))
    _print_capacity("StorageServiceCapacity", service_id, sum_usage(chains.values()), {"ServiceID": service_id})
    for share in shares:
        share_id = build_child_id(service_id, "share", share.name)
        print_section(
            "StorageShare",
            share_id,
            {"Problem": None if share.chain else share.measurement},
            CreationTime=format_timestamp(),
            Name=share.name,
            ServingState="production" if share.chain else "closed",
            Path=share.path,
            SharingID=sharing_ids.get(share.name, "dedicated"),
            AccessLatency="online",
            RetentionPolicy=share.settings.retention_policy,
            ExpirationMode=share.settings.expiration_mode,
            ServiceID=service_id,
            EndpointID=list(endpoint_ids),
        )
        if share.chain:
            _print_capacity("StorageShareCapacity", share_id, sum_usage([share.chain]), {"ShareID": share_id})
        print_policy("MappingPolicy", "ShareID", share_id, share.settings.rules)


def _print_capacity(class_name: str, owner_id: str, usage: DiskUsage, links: Mapping[str, str]) -> None:
    print_section(
        class_name,
        f"{owner_id}/capacity",
        # GLUE sizes are integers in GB. The SRR format takes the exact bytes from these extensions.
        {"SRR.totalsize": usage.total, "SRR.usedsize": usage.used, "SRR.unwritablesize": usage.reserved},
        CreationTime=format_timestamp(),
        Type="online",
        TotalSize=usage.total // GB,
        FreeSize=usage.free // GB,
        UsedSize=usage.used // GB,
        ReservedSize=usage.reserved // GB,
        **links,
    )
