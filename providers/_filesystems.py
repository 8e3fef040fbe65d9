"""Measure directories in child processes, so that a file system that hangs does not block the others."""

import math
import os
import pickle
import select
import signal
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

from ._log import print_warning
from ._quotas import find_chain, has_same_usage, read_usage
from ._spaces import Chain, Space

NOT_A_DIRECTORY = "Not a directory"

type Measurement = Chain | str
"""A string is the error message of a failed measurement."""


class _Worker(NamedTuple):
    """A child process, and the pipe from which to read its result."""

    pid: int
    read_fd: int


def measure_directories(
    directories: Iterable[Path], timeout_seconds: float, *, require_mount: bool = False
) -> dict[Path, Measurement]:
    """Measure all `directories` concurrently. With `require_mount`, one on the root file system is an error."""
    tasks = {directory: partial(_measure_directory, directory, require_mount) for directory in directories}
    return _merge_peers(_run_tasks(tasks, timeout_seconds), timeout_seconds)


def _measure_directory(directory: Path, require_mount: bool) -> Measurement:
    file_status = directory.stat()
    if not stat.S_ISDIR(file_status.st_mode):
        return NOT_A_DIRECTORY
    if not read_usage(directory).total:
        return "its file system states no size"
    if require_mount and file_status.st_dev == Path("/").stat().st_dev:
        return "it is on the root file system, so it is not mounted"
    return find_chain(directory)


def _merge_peers(measurements: Mapping[Path, Measurement], timeout_seconds: float) -> dict[Path, Measurement]:
    """Detect the mounts that show the same space, such as two exports of one file system, and unify their chains."""
    groups: dict[str, dict[str, Space]] = defaultdict(dict)
    for chain in measurements.values():
        if not isinstance(chain, str) and chain[0].peer_group:
            groups[chain[0].peer_group].setdefault(chain[0].id, chain[0])
    tasks = {name: partial(_compare_peers, list(spaces.values())) for name, spaces in groups.items() if len(spaces) > 1}
    prefixes: dict[str, tuple[Space, str]] = {}
    for group_name, result in _run_tasks(tasks, timeout_seconds).items():
        if isinstance(result, str):
            print_warning(f"cannot compare the mounts of {group_name}, so a space may be counted twice: {result}")
        else:
            prefixes |= result
    merged = dict(measurements)
    for directory, chain in measurements.items():
        if not isinstance(chain, str) and chain[0].id in prefixes:
            pool, space_id = prefixes[chain[0].id]
            merged[directory] = (pool, chain[0]._replace(id=space_id), *chain[1:])
    return merged


def _compare_peers(spaces: Sequence[Space]) -> dict[str, tuple[Space, str]]:
    """Return the pool and the canonical ID for the ID of each of `spaces`.

    Spaces with the same free size are in one pool, like the datasets that a ZFS server exports. If all their sizes are
    equal, they are one space.
    """
    results = {}
    for space in spaces:
        first_equal = _find_first_equal(space, spaces, ("total", "used", "free"))
        # All full spaces have the same free size, whatever their pool.
        first_in_pool = _find_first_equal(space, spaces, ("free",)) if space.usage.free else first_equal
        pool = space._replace(id=f"{first_in_pool.id}-pool", limits_children=True)
        results[space.id] = (pool, first_equal.id)
    return results


def _find_first_equal(space: Space, candidates: Sequence[Space], size_names: Sequence[str]) -> Space:
    """Return the first of `candidates`, which include `space`, whose `size_names` equal those of `space`."""
    for candidate in candidates[: candidates.index(space)]:
        # The first test saves requests to the server.
        is_similar = math.isclose(candidate.usage.free, space.usage.free, rel_tol=0.1, abs_tol=10**9)
        if is_similar and has_same_usage(candidate.directory, space.directory, size_names):
            return candidate
    return space


def _run_tasks[K, T](tasks: Mapping[K, Callable[[], T]], timeout_seconds: float) -> dict[K, T | str]:
    """Return the result or error message of each of `tasks`, within `timeout_seconds`.

    Each task gets a child process, because a thread that is blocked in the kernel would prevent exiting.
    """
    workers = {key: _start_worker(task) for key, task in tasks.items()}
    deadline = time.monotonic() + timeout_seconds
    results: dict[K, T | str] = {}
    for key, worker in workers.items():
        with os.fdopen(worker.read_fd, "rb") as pipe:
            poller = select.poll()
            poller.register(pipe, select.POLLIN)
            if poller.poll(max(0, deadline - time.monotonic()) * 1000):
                payload = pipe.read()
                results[key] = pickle.loads(payload) if payload else "the measurement was killed"
            else:
                os.kill(worker.pid, signal.SIGKILL)
                results[key] = f"no answer in {timeout_seconds:g} s"
    return results


def _start_worker(task: Callable[[], object]) -> _Worker:
    read_fd, write_fd = os.pipe()
    pid = os.fork()
    if pid == 0:
        _run_worker(task, write_fd)
    os.close(write_fd)
    return _Worker(pid, read_fd)


def _run_worker(task: Callable[[], object], write_fd: int) -> NoReturn:
    try:
        # A blocked worker must not keep the provider's standard streams open.
        os.closerange(0, 3)
        try:
            result = task()
        except OSError as error:
            result = str(error.strerror)
        except Exception as error:
            result = f"internal error: {error!r}"
        with os.fdopen(write_fd, "wb") as pipe:
            pickle.dump(result, pipe)
    finally:
        os._exit(0)
