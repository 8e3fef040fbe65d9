"""Replace a file atomically, so that a reader sees either the old content or the new, in full.

The new content goes to a temporary file, which is then renamed. A writer holds a lock on its temporary file, so an
unlocked one was abandoned by a writer that was killed.
"""

import fcntl
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PRIVATE_MODE = 0o600
PUBLIC_MODE = 0o666
_TEMP_FILE_NAME = re.compile(r"\.(?P<target_name>.*)\.[0-9a-f]{12}\.tmp", re.DOTALL)
_MAX_NAME_LENGTH = 200
"""The number of characters of the target's name that a temporary file's name includes."""


@contextmanager
def open_atomic(
    path: Path, mode: int = PUBLIC_MODE, durable: bool = True, remove_abandoned: bool = True
) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces `path` at the end of the block. After an exception, `path` is unchanged.

    `mode` applies to a new file. An existing file keeps its owner and its mode, unless that lets everyone read it and
    `mode` does not. `durable` calls fsync before the rename.
    `remove_abandoned` first removes the abandoned temporary files of `path`, which requires listing its directory.
    """
    path = Path(os.path.realpath(path))
    if remove_abandoned:
        remove_abandoned_temp_files(path.parent, path.name)
    status = None
    with suppress(FileNotFoundError):
        status = path.stat()
    # A process that opens the temporary file keeps its access, so the file must never be more open than the result.
    with _create_temp_file(path, PRIVATE_MODE if status else mode) as (temp_path, stream):
        if status:
            _copy_permissions(status, stream.fileno(), mode)
        yield stream
        stream.flush()
        if durable:
            os.fsync(stream.fileno())
        temp_path.replace(path)


def _copy_permissions(status: os.stat_result, descriptor: int, default_mode: int) -> None:
    mode = status.st_mode & 0o777
    if mode & stat.S_IROTH and not default_mode & stat.S_IROTH:
        mode = default_mode
    # Only root may change the owner, and -1 leaves it unchanged.
    user_id = status.st_uid if os.geteuid() == 0 else -1
    try:
        os.fchown(descriptor, user_id, status.st_gid)
    except PermissionError:
        # The file has another group now, whose members get only what everyone gets.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):
        os.fchmod(descriptor, mode)


@contextmanager
def _create_temp_file(path: Path, mode: int) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield the path and the stream of a locked temporary file beside `path`. Remove the file after an exception."""
    while True:
        temp_path = path.with_name(f".{path.name[:_MAX_NAME_LENGTH]}.{os.urandom(6).hex()}.tmp")
        try:
            with os.fdopen(os.open(temp_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
                # Until the file is locked, another process may consider it abandoned and remove it.
                if try_lock(stream.fileno()) is not False and temp_path.exists():
                    yield temp_path, stream
                    return
        except BaseException:
            temp_path.unlink(missing_ok=True)
            raise


def remove_abandoned_temp_files(directory: Path, target_name: str | None = None) -> None:
    """Remove the unlocked temporary files in `directory`: those for the file `target_name`, or by default all."""
    with suppress(OSError):
        for name in os.listdir(directory):  # noqa: PTH208 - creating thousands of Path objects is slow
            match = _TEMP_FILE_NAME.fullmatch(name)
            if match and (target_name is None or match["target_name"] == target_name[:_MAX_NAME_LENGTH]):
                _remove_if_unlocked(directory / name)


def _remove_if_unlocked(path: Path) -> None:
    with suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
        if try_lock(stream.fileno(), fcntl.LOCK_SH):
            path.unlink()


def try_lock(descriptor: int, operation: int = fcntl.LOCK_EX) -> bool | None:
    """Lock `descriptor` without blocking.

    Return True on success, False if a conflicting lock is held, and None if the file system does not support locks.
    """
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return None
    return True
