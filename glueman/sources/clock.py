"""Measure the age of stored timestamps, even if the system clock has been set since.

A stored timestamp comes with the ID of the boot in which it was taken, and with the boot time: the system clock minus
the uptime. The boot time changes only when the clock is set. So within one boot, a timestamp minus its boot time is an
uptime, and the difference between two boot times is the amount by which the clock has jumped.
"""

import math
import os
import sys
import threading
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

MIN_JUMP_SECONDS = 1
"""A smaller change of the boot time is treated as measurement noise."""
_UPTIME_CLOCK = time.CLOCK_BOOTTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC
"""Continues while the machine is suspended."""
_MAX_MEASUREMENT_SECONDS = 0.01


def _compute_boot_id() -> str:
    """Return an ID that processes share only if their uptime clocks agree. It is random if that cannot be known."""
    content = b""
    # A container with a time namespace counts its uptime from a different start.
    for path in "/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets":
        with suppress(OSError):
            content += Path(path).read_bytes()
    return sha256(content or os.urandom(16)).hexdigest()[:16]


BOOT_ID = _compute_boot_id()
_boot_time = -math.inf
_latest_timestamp = -math.inf
_timestamp_lock = threading.Lock()


def get_uptime() -> float:
    return time.clock_gettime(_UPTIME_CLOCK)


def get_boot_time() -> float:
    """Return when this boot began, by the system clock as it is set now. The value changes only if the clock jumps."""
    global _boot_time
    while True:
        uptime_before = get_uptime()
        now = time.time()
        uptime_after = get_uptime()
        if now - uptime_after - MIN_JUMP_SECONDS < _boot_time < now - uptime_before + MIN_JUMP_SECONDS:
            return _boot_time
        # If this thread was preempted between the readings, they are too imprecise and are repeated.
        if uptime_after - uptime_before < _MAX_MEASUREMENT_SECONDS:
            _boot_time = now - uptime_after


def observe_timestamp(timestamp: float) -> None:
    """Make every later `next_timestamp()` greater than `timestamp`."""
    global _latest_timestamp
    with _timestamp_lock:
        _latest_timestamp = max(_latest_timestamp, timestamp)


def next_timestamp() -> float:
    """Return the current time, increased if necessary to exceed every timestamp that was returned or observed.

    This preserves the order of events when the clock is set back.
    """
    global _latest_timestamp
    with _timestamp_lock:
        _latest_timestamp = max(time.time(), math.nextafter(_latest_timestamp, math.inf))
        return _latest_timestamp
