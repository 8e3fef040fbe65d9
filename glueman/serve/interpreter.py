"""Interpreter settings that keep response times and memory use low while other threads parse, merge and render."""

import ctypes
import gc
import sys

_SWITCH_INTERVAL_SECONDS = 0.0005
_GC_THRESHOLDS = (20_000, 1, 1000)
_M_ARENA_MAX = -8
"""The parameter of `mallopt`, from glibc's malloc.h."""


def configure_interpreter() -> None:
    # The event loop releases the GIL on each socket call, and then waits this long for a busy thread to release it.
    # With the default interval, a refresh or a render in progress would delay every request.
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    # A full collection traverses every entity and blocks all requests, so automatic collections are in effect limited
    # to the young generations. GcMonitor runs a full one when it is needed.
    gc.set_threshold(*_GC_THRESHOLDS)
    # glibc gives each thread its own arena, so the parser could not reuse the memory of the responses that the
    # fetcher's thread allocated. An aggregator would need a fifth more memory.
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt:
        mallopt(_M_ARENA_MAX, 1)


def freeze_and_enable_gc() -> None:
    """Enable the garbage collector, which the command line disables at startup. Later calls do nothing."""
    if not gc.isenabled():
        # The first snapshot has no cycles. Unless it is frozen, the next collections traverse all of it as young
        # objects, and block the first requests.
        gc.freeze()
        gc.enable()
