#!/usr/bin/env python3
"""A provider in Python: publishes the disk usage of the directory in its argument as a storage share.

Data goes to standard output and messages to standard error. `glueman explain StorageShare` lists the attributes.
"""

import json
import os
import shutil
import socket
import sys
import time

GB = 10**9


def print_section(class_name: str, **attributes: object) -> None:
    print(f"[{class_name}]")
    for name, value in attributes.items():
        # JSON quoting prevents a value with a line break from injecting a line.
        print(name, "=", value if str(value).isprintable() else json.dumps(value))
    print()


# With PYTHONUNBUFFERED, `print` would lose the rest of a partial write.
sys.stdout = os.fdopen(sys.stdout.fileno(), "w", closefd=False)

directory = sys.argv[1] if len(sys.argv) > 1 else "/tmp"
# IDs must be globally unique, and the same in every run.
service_id = f"urn:glue2:{socket.gethostname()}/my-storage"
share_id = f"{service_id}/share"

try:
    usage = shutil.disk_usage(directory)
except OSError as error:
    # Exit with an error if a measurement fails: GLUEMan then serves the last successful output.
    sys.exit(f"{directory}: {error.strerror}")

print_section("StorageService", ID=service_id, Type="org.glueman.example", QualityLevel="development")
print_section(
    "StorageShare",
    ID=share_id,
    Path=directory,
    ServingState="production",
    AccessLatency="online",
    SharingID="dedicated",
    ServiceID=service_id,
)
print_section(
    "StorageShareCapacity",
    ID=f"{share_id}/capacity",
    CreationTime=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    Type="online",
    TotalSize=usage.total // GB,
    UsedSize=usage.used // GB,
    FreeSize=usage.free // GB,
    ShareID=share_id,
)
