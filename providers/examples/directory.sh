#!/bin/sh
# A provider in shell: publishes the disk usage of the directory in its argument as a storage share.
# Data goes to standard output and messages to standard error. `glueman explain StorageShare` lists the attributes.

# Exit with an error if a measurement fails: GLUEMan then serves the last successful output.
set -eu

directory=${1:-/tmp}
# IDs must be globally unique, and the same in every run.
service_id="urn:glue2:$(uname -n)/my-storage"

df_output=$(df -Pk "$directory")

# Print column $1 of df's output, converted from KiB to GLUE's GB of 10^9 bytes.
print_gigabytes() {
    echo "$df_output" | awk -v column="$1" 'NR == 2 { printf "%d", $column * 1024 / 1e9 }'
}

cat <<END
[StorageService]
ID = $service_id
Type = org.glueman.example
QualityLevel = development

[StorageShare]
ID = $service_id/share
Path = $directory
ServingState = production
AccessLatency = online
SharingID = dedicated
ServiceID = $service_id

[StorageShareCapacity]
ID = $service_id/share/capacity
CreationTime = $(date -u +%Y-%m-%dT%H:%M:%SZ)
Type = online
TotalSize = $(print_gigabytes 2)
UsedSize = $(print_gigabytes 3)
FreeSize = $(print_gigabytes 4)
ShareID = $service_id/share
END
