"""The store in `state_dir`, and the format of its files.

directories.py chooses a provider's directory. Each source has up to three files there, named by a digest of its name:

    .state    A header line, then the last successful output, unmodified. It is replaced atomically.
    .latest   The header line of a later run that produced no new output. It is overwritten in place.
    .lock     Empty. A process holds a lock on it while it runs the source.

A header line has a checksum, a space, and a `RunRecord` in JSON, which includes `FORMAT_VERSION`. The files are not
synced to disk; the checksum and the record's digest of the output detect one that a power failure left incomplete.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Self, override

from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.runtime.atomic import PRIVATE_MODE, open_atomic, remove_abandoned_temp_files, try_lock
from glueman.runtime.files import FileSignature, get_file_signature
from glueman.runtime.state import create_state_directory
from glueman.sources.config import ProviderConfig
from glueman.sources.store import directories
from glueman.sources.store.base import Store
from glueman.sources.store.record import (
    RunRecord,
    StateError,
    compute_digest,
    compute_settings_digest,
    create_damage_error,
)

FORMAT_VERSION = 1
"""Covers the names and the layout of the files, and the record's keys. tests/data/state-1 has an example."""
_STATE_SUFFIX = ".state"
_LATEST_SUFFIX = ".latest"
_LOCK_SUFFIX = ".lock"
_SUFFIXES = (_STATE_SUFFIX, _LATEST_SUFFIX, _LOCK_SUFFIX)
_LOCK_POLL_SECONDS = 0.01
_MARK_INTERVAL_SECONDS = 3600

type _OutputFingerprint = tuple[str, str | None, FileSignature]
"""A record's settings digest and output digest, and the signature of its .state file."""


class FileStore(Store):
    """The files of the provider with the settings `config`. `subdirectories` separate groups of its sources."""

    def __init__(self, config: ProviderConfig, *subdirectories: str) -> None:
        self._state_dir = config.state_dir
        self._provider_directory = config.state_dir / "sources" / config.name
        self._subdirectories = subdirectories
        self._directory = _choose_directory(self._provider_directory, config).joinpath(*subdirectories)
        self._next_mark_time = 0.0
        self._verified_outputs: dict[str, _OutputFingerprint] = {}
        """By source, as of the last time that its output was written or read in full."""

    def create_environment_store(self, environment_digest: str) -> Self:
        """Return a separate store for the same sources, for runs in the environment with `environment_digest`."""
        store = copy(self)
        store._directory = directories.get_environment_directory(self._directory, environment_digest)
        store._verified_outputs = {}
        store._next_mark_time = 0
        store.mark_used()
        return store

    @override
    def load_record(self, source: str, settings_digest: str) -> RunRecord | None:
        state_record = self._read_record(self._get_path(source))
        if state_record and state_record.settings_digest != settings_digest:
            state_record = None
        try:
            latest_record = self._read_record(self._get_path(source, _LATEST_SUFFIX))
        except StateError:
            # The file is overwritten in place, so it may be incomplete. That only causes the run to be repeated.
            return state_record
        if not latest_record or latest_record.settings_digest != settings_digest:
            return state_record
        if not state_record:
            return latest_record if latest_record.digest is None else None
        if latest_record.digest != state_record.digest:
            return state_record
        return latest_record._replace(first_seen=state_record.first_seen)

    @override
    def find_superseded_record(self, source: str, settings_digest: str) -> RunRecord | None:
        file_name = self._get_path(source).name
        records = []
        for directory in self._provider_directory, *directories.list_variant_directories(self._provider_directory):
            with suppress(StateError):
                record = self._read_record(directory.joinpath(*self._subdirectories, file_name))
                if record and record.digest and record.settings_digest != settings_digest:
                    records.append(record)
        return max(records, key=lambda record: record.attempted_at, default=None)

    def mark_used(self) -> None:
        """Keep the directory from being removed as unused. A provider that may not write for weeks must call this."""
        if time.monotonic() >= self._next_mark_time:
            self._next_mark_time = time.monotonic() + _MARK_INTERVAL_SECONDS
            with suppress(OSError):
                os.utime(self._directory)

    def iter_records(self) -> Iterator[RunRecord]:
        """Yield the record of each readable .state file, whatever its settings."""
        with suppress(OSError):
            for path in self._directory.glob(f"*{_STATE_SUFFIX}"):
                with suppress(StateError):
                    record = self._read_record(path)
                    if record:
                        yield record

    @override
    def load_output(self, record: RunRecord) -> bytes:
        path = self._get_path(record.source)
        # Taken first, so that a file that is replaced during the read does not count as verified.
        fingerprint = self._get_fingerprint(record)
        with self._convert_errors("read"), path.open("rb") as stream:
            header = stream.readline()
            output = stream.read()
        if compute_digest(output) != record.digest or record.settings_digest.encode() not in header:
            raise create_damage_error(path)
        self._verified_outputs[record.source] = fingerprint
        return output

    @override
    def has_output(self, record: RunRecord) -> bool:
        return self._verified_outputs.get(record.source) == self._get_fingerprint(record) or super().has_output(record)

    @override
    def save(self, record: RunRecord, output: bytes) -> None:
        with self._convert_errors("write to"):
            self._create_directory()
            path = self._get_path(record.source)
            with open_atomic(path, PRIVATE_MODE, durable=False, remove_abandoned=False) as stream:
                stream.writelines((_encode_header(record), output))
        self._verified_outputs[record.source] = self._get_fingerprint(record)
        with suppress(OSError):
            self._get_path(record.source, _LATEST_SUFFIX).unlink()

    @override
    def save_record(self, record: RunRecord) -> bool:
        if record.digest and not self.has_output(record):
            return False
        with self._convert_errors("write to"):
            if not record.digest:
                self._create_directory()
            # Written in place, because replacing a file takes longer than a conditional request to a remote site.
            descriptor = os.open(self._get_path(record.source, _LATEST_SUFFIX), os.O_WRONLY | os.O_CREAT, PRIVATE_MODE)
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(_encode_header(record._replace(first_seen={})))
        return True

    @override
    def retain_only(self, sources: Collection[str]) -> None:
        """Remove the files of all other sources, and the temporary files that a killed process left."""
        self._verified_outputs = {
            source: self._verified_outputs[source] for source in sources if source in self._verified_outputs
        }
        retained_stems = {self._get_path(source).stem for source in sources}
        remove_abandoned_temp_files(self._directory)
        with suppress(OSError):
            for path in self._directory.iterdir():
                if path.suffix in _SUFFIXES and path.stem not in retained_stems:
                    path.unlink(missing_ok=True)

    @contextmanager
    def lock_source(self, source: str, should_wait: Callable[[], bool]) -> Iterator[None]:
        """Prevent other threads and processes from running `source` during the block.

        The block runs without the lock if locking is impossible, or once `should_wait` returns False.
        """
        descriptor = None
        with suppress(OSError):
            self._create_directory()
            descriptor = os.open(self._get_path(source, _LOCK_SUFFIX), os.O_RDWR | os.O_CREAT, PRIVATE_MODE)
        try:
            while descriptor is not None and try_lock(descriptor) is False and should_wait():
                time.sleep(_LOCK_POLL_SECONDS)
            yield
        finally:
            if descriptor is not None:
                os.close(descriptor)

    def _get_path(self, source: str, suffix: str = _STATE_SUFFIX) -> Path:
        return _build_path(self._directory, source, suffix)

    def _get_fingerprint(self, record: RunRecord) -> _OutputFingerprint:
        return record.settings_digest, record.digest, get_file_signature(self._get_path(record.source))

    def _read_record(self, path: Path) -> RunRecord | None:
        with self._convert_errors("read"):
            return _read_header(path)

    def _create_directory(self) -> None:
        if self._directory.is_dir():
            return
        create_state_directory(self._state_dir)
        directories.remove_unused_variants(self._provider_directory)
        # `mkdir(parents=True)` would not apply the mode to the parents.
        directory = self._state_dir
        for name in self._directory.relative_to(self._state_dir).parts:
            directory /= name
            directory.mkdir(0o700, exist_ok=True)
        directories.evict_environment_directories(self._directory)

    @contextmanager
    def _convert_errors(self, action: str) -> Iterator[None]:
        """Convert an OSError in the block to a StateError that names `action`."""
        try:
            yield
        except OSError as error:
            raise StateError(f"cannot {action} {self._directory}: {error.strerror}") from None


def _choose_directory(provider_directory: Path, config: ProviderConfig) -> Path:
    settings_digest = compute_settings_digest(config)
    for path in directories.list_legacy_files(provider_directory, _STATE_SUFFIX):
        with suppress(OSError, StateError):
            record = _read_header(path)
            if record and record.settings_digest == settings_digest:
                return provider_directory
    return directories.prepare_variant_directory(provider_directory, settings_digest, config.allow_empty)


def _read_header(path: Path) -> RunRecord | None:
    """Return the record in the header line of `path`, or None if the file does not exist."""
    with suppress(FileNotFoundError), path.open("rb") as stream:
        checksum, _, text = stream.readline(MAX_SOURCE_BYTES).partition(b" ")
        if checksum != _compute_checksum(text):
            raise create_damage_error(path)
        return RunRecord.from_json(text, FORMAT_VERSION, path)
    return None


@lru_cache(maxsize=2**15)
def _build_path(directory: Path, source: str, suffix: str) -> Path:
    return directory / f"{compute_digest(os.fsencode(source))[:32]}{suffix}"


def _encode_header(record: RunRecord) -> bytes:
    text = f"{record.to_json(FORMAT_VERSION)}\n".encode()
    return b"%s %s" % (_compute_checksum(text), text)


def _compute_checksum(text: bytes) -> bytes:
    return compute_digest(text)[:16].encode()
