"""Keep the private data in an SQLite file from other users, both while it is published and after its deletion."""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

_FILE_SUFFIXES = ("", "-journal", "-wal", "-shm")


def restrict_access(path: Path) -> None:
    """Create the database `path` for its owner only, or close an existing one to all but its owner and its group.

    SQLite gives a new journal the mode of its database. Raise OSError.
    """
    real_path = os.path.realpath(path)
    # Closing a descriptor of an existing database would release the locks that this process holds on it.
    with suppress(FileExistsError):
        Path(real_path).touch(0o600, exist_ok=False)
    for suffix in _FILE_SUFFIXES:
        file_path = Path(real_path + suffix)
        with suppress(FileNotFoundError):
            mode = file_path.stat().st_mode
            if stat.S_ISREG(mode) and mode & stat.S_IRWXO:
                file_path.chmod(stat.S_IMODE(mode) & ~stat.S_IRWXO)


def erase_deleted_rows(path: Path, timeout_seconds: float) -> None:
    """Rebuild the database `path` and empty its write-ahead log. Raise sqlite3.Error.

    `secure_delete` is not enough: it misses the log, and the copies of a row that remain after a page was split.
    """
    with closing(sqlite3.connect(path, timeout=timeout_seconds, autocommit=True)) as database:
        database.execute("VACUUM")
        is_blocked, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise sqlite3.OperationalError("a reader is still using the write-ahead log")
