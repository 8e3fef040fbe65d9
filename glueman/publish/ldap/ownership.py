"""Record which entries one owner wrote to one LDAP server, in an SQLite file.

The GLUE schema has no attribute for this that clients would not see. An entry is recorded by a digest of its content
before it is sent, and by its entryUUID afterwards. So the record stays correct after a crash, and after another writer
replaces the entry.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from glueman.publish.base import TargetError
from glueman.publish.sqlite_files import restrict_access
from glueman.runtime.state import create_state_directory, format_version_error

FORMAT_VERSION = 1
"""The format version of the SQLite file."""
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS claims (dn TEXT PRIMARY KEY, names TEXT, sources TEXT, uuid TEXT, digest TEXT)"
)
_SELECT_RECORDS = "SELECT dn, names, sources, uuid, digest FROM claims"


class OwnershipRecord(NamedTuple):
    names: frozenset[str]
    """The attributes and classes that were written, from `collect_names`."""
    source_tags: str
    uuid: str = ""
    digest: str = ""
    """Set only while it is unknown whether the server added the entry."""


class OwnershipStore:
    """An open ownership file. Call `load`, change `records`, and call `save`."""

    def __init__(self, database: sqlite3.Connection, is_read_only: bool) -> None:
        self._database = database
        self._is_read_only = is_read_only
        self.records: dict[str, OwnershipRecord] = {}
        """The loaded records, by normalized DN."""
        self._saved_records: dict[str, OwnershipRecord] = {}

    def load(self, keys: Iterable[str] | None = None) -> None:
        """Load the records of `keys`, or all records."""
        rows: Iterable[Any]
        if keys is None:
            rows = self._database.execute(_SELECT_RECORDS)
        else:
            query = f"{_SELECT_RECORDS} WHERE dn = ?"
            rows = (row for key in keys for row in self._database.execute(query, [key]))
        # Most entries have the same names, and so can share one set.
        parse_names = cache(lambda names: frozenset(names.split()))
        self.records = {
            key: OwnershipRecord(parse_names(names), source_tags, uuid, digest)
            for key, names, source_tags, uuid, digest in rows
        }
        self._saved_records = dict(self.records)

    def unload(self, keys: Iterable[str]) -> None:
        """Remove `keys` from `records`, but not from the file."""
        for key in keys:
            del self.records[key]
            del self._saved_records[key]

    def count_records(self) -> int:
        """Return the number of records in the file, loaded or not."""
        return int(self._database.execute("SELECT count(*) FROM claims").fetchone()[0])

    def save(self) -> None:
        """Write the changes to `records` in one transaction, unless the store is read-only."""
        if self._is_read_only or self.records == self._saved_records:
            return
        deleted_keys = [(key,) for key in self._saved_records.keys() - self.records.keys()]
        changed_rows = (
            (key, " ".join(record.names), record.source_tags, record.uuid, record.digest)
            for key, record in self.records.items()
            if self._saved_records.get(key) != record
        )
        with self._database:
            self._database.executemany("DELETE FROM claims WHERE dn = ?", deleted_keys)
            self._database.executemany("REPLACE INTO claims VALUES (?, ?, ?, ?, ?)", changed_rows)
        self._saved_records = dict(self.records)


@contextmanager
def open_ownership_store(path: Path, timeout_seconds: float, is_read_only: bool) -> Iterator[OwnershipStore]:
    """Open and lock the file at `path`, waiting up to `timeout_seconds` for another run. Raise TargetError."""
    try:
        if not is_read_only:
            create_state_directory(path.parent.parent)
            path.parent.mkdir(0o700, exist_ok=True)
            restrict_access(path)  # The DNs include the IDs of jobs.
        database_path = ":memory:" if is_read_only and not path.exists() else path
        with closing(sqlite3.connect(database_path, timeout=timeout_seconds)) as database:
            _lock_and_initialize(database, path)
            yield OwnershipStore(database, is_read_only)
    except BrokenPipeError:
        raise  # It comes from the body of the `with` statement, not from the file.
    except (OSError, sqlite3.Error) as error:
        raise TargetError(f"cannot use the ownership file {path}: {_describe_error(error)}") from None


def _lock_and_initialize(database: sqlite3.Connection, path: Path) -> None:
    # Set the locking mode only once the lock is exclusive: two runs that each kept a shared lock would deadlock.
    database.executescript("PRAGMA secure_delete = ON; BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not version:
        database.execute(_CREATE_TABLE)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    elif version != FORMAT_VERSION:
        raise TargetError(format_version_error(path, version))
    database.commit()


def _describe_error(error: OSError | sqlite3.Error) -> str:
    if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "the file is damaged; delete it, and publish once with --adopt"
    if "locked" in str(error):
        return "another run has locked the file"
    return str(getattr(error, "strerror", error))
