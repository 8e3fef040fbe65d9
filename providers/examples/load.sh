#!/bin/sh
# A provider in shell: publishes live slot counts for a share that a static file describes.
# Usage: load.sh SHARE_ID
set -eu

total_slots=$(getconf _NPROCESSORS_ONLN)
# The rounded one-minute load average approximates the number of runnable processes.
load_average=$(LC_ALL=C uptime | awk -F 'averages?: *' '{ printf "%.0f", $2 }')
used_slots=$((load_average < total_slots ? load_average : total_slots))

cat <<END
[ComputingShare]
ID = $1
CreationTime = $(date -u +%Y-%m-%dT%H:%M:%SZ)
UsedSlots = $used_slots
FreeSlots = $((total_slots - used_slots))
END
