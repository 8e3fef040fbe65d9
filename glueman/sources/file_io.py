"""Read files and streams with a size limit, and a provider's files also with its timeout."""

import stat
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from glueman.model.errors import SourceError
from glueman.runtime.errors import create_size_error
from glueman.runtime.files import FileSignature, get_file_signature, get_file_size
from glueman.runtime.watchdog import Watchdog
from glueman.sources.run import RunOutput
lazy from glueman.sources.config import ProviderConfig

HUNG_SIGNATURE: FileSignature = ()
"""The signature of a file whose `stat` call timed out."""
_BATCH_BYTES = 2**22
_MIN_FILE_BYTES = 2**14
"""A smaller file counts as this size, which limits the number of files in a batch."""


def read_stream(stream: BinaryIO, source: str, max_bytes: int) -> RunOutput:
    output = stream.read(max_bytes + 1)
    if len(output) > max_bytes:
        return RunOutput(failure=create_size_error(source, max_bytes))
    return RunOutput(output)


def read_file(path: Path, source: str, max_bytes: int, may_block: bool = False) -> RunOutput:
    """Read `path`. With `may_block`, it may also be a pipe or a device, which is read without a timeout."""
    try:
        status = path.stat()
        if status.st_size > max_bytes:
            return RunOutput(failure=create_size_error(source, max_bytes))
        if not may_block and not stat.S_ISREG(status.st_mode):
            return RunOutput(failure=SourceError("source-failed", source, "the path is not a regular file"))
        with path.open("rb") as stream:
            # Pipes, devices and the files in /proc report a size of 0, so their limit is checked while reading.
            return RunOutput(stream.read()) if status.st_size else read_stream(stream, source, max_bytes)
    except OSError as error:
        return RunOutput(failure=SourceError("source-failed", source, f"cannot read the file: {error.strerror}"))


class WatchedFiles:
    """Accesses a provider's files with its `timeout`. A name is a path, absolute or relative to `config.directory`.

    The methods raise StoppedError once `stopping` is set.
    """

    def __init__(self, config: ProviderConfig, stopping: threading.Event) -> None:
        self._config = config
        self.watchdog = Watchdog(config.timeout, stopping)
        self._prefetched_outputs: dict[str, RunOutput] = {}

    def get_signature(self, name: str) -> FileSignature:
        return self.get_signatures([name])[name]

    def get_signatures(self, names: Sequence[str]) -> dict[str, FileSignature]:
        """Return the signature of each of `names`, which is `HUNG_SIGNATURE` after a timeout."""
        # This runs for every file at every poll, and joining strings is much faster than joining paths.
        prefix = f"{self._config.directory}/"
        signatures = self.watchdog.call_for_paths(
            lambda name: get_file_signature(name if name.startswith("/") else prefix + name), names
        )
        return {name: signatures.get(name, HUNG_SIGNATURE) for name in names}

    def read(self, name: str) -> RunOutput:
        return self._prefetched_outputs.pop(name, None) or self.fetch_with_timeout(self._read_file, name)

    def prefetch(self, signatures: Mapping[str, FileSignature]) -> Iterator[str]:
        """Yield each name in `signatures` once its file is in memory, where `read` will find it.

        The files are read in batches, because starting a thread for each would take longer than parsing it.
        """
        try:
            for names in _split_into_batches(signatures):
                existing_names = [name for name in names if signatures[name]]
                self._prefetched_outputs = self.watchdog.call_for_paths(self._read_file, existing_names)
                yield from names
        finally:
            self._prefetched_outputs = {}

    def fetch_with_timeout(self, fetch: Callable[[str], RunOutput], name: str) -> RunOutput:
        """Return `fetch(name)`, or a `source-timeout` failure if the call hangs."""
        return self.watchdog.call(fetch, name) or self.create_timeout_output(name)

    def create_timeout_output(self, name: str) -> RunOutput:
        message = f"the file system has not responded within {self._config.timeout:g} s"
        return RunOutput(failure=SourceError("source-timeout", name, message))

    def _read_file(self, name: str) -> RunOutput:
        return read_file(self._config.directory / name, name, self._config.max_bytes)


def _split_into_batches(signatures: Mapping[str, FileSignature]) -> Iterator[list[str]]:
    """Yield the names in `signatures`, in lists whose files have about `_BATCH_BYTES` in total."""
    names = []
    total_bytes = 0
    for name, signature in signatures.items():
        names.append(name)
        total_bytes += max(get_file_size(signature), _MIN_FILE_BYTES)
        if total_bytes >= _BATCH_BYTES:
            yield names
            names = []
            total_bytes = 0
    yield names
