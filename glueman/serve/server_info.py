"""server.json in state_dir: the URL and the token with which `glueman status` and `refresh` reach the running server.

The server holds a lock on the file, so readers can ignore one that a killed server left behind.
"""

import fcntl
import json
import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

import aiohttp

from glueman.config import Config
from glueman.runtime.atomic import open_atomic, try_lock
from glueman.runtime.http import ClientOptions
from glueman.runtime.state import create_state_directory

log = logging.getLogger("glueman")
FORMAT_VERSION = 1
"""The format version of server.json."""
_FILE_NAME = "server.json"


class ServerInfoFile:
    """The writer's side of server.json. Of several servers with one state_dir, the last to start owns the file."""

    def __init__(self, config: Config, url: str, token: str, fingerprint: str | None) -> None:
        self._config = config
        self._path = config.state_dir / _FILE_NAME
        fields = {"version": FORMAT_VERSION, "url": url, "token": token, "fingerprint": fingerprint}
        self._content = json.dumps(fields).encode()
        self._locked_fd: int | None = None
        self._last_error: str | None = None
        self._is_removed = False
        self._thread_lock = threading.Lock()

    def write(self) -> None:
        """Write and lock the file, unless `remove` was called. A failure is only logged, once for each cause."""
        with self._thread_lock:
            if self._is_removed:
                return
            self._release_file_lock()
            directory = self._config.state_dir
            try:
                create_state_directory(directory)
                with open_atomic(self._path, 0o600, durable=False) as stream:
                    stream.write(self._content)
                    # `open_atomic` locks the file, and a duplicate descriptor keeps that lock.
                    self._locked_fd = os.dup(stream.fileno())
                self._last_error = None
            except OSError as error:
                self._release_file_lock()
                if error.strerror != self._last_error:
                    log.warning("`glueman status` will need --url: cannot write to %s: %s", directory, error.strerror)
                self._last_error = error.strerror

    def renew(self) -> None:
        """Write the file if there is no usable one: the disk was full, state_dir was cleared, or its owner exited."""
        if not read_server_info(self._config):
            self.write()

    def remove(self) -> None:
        """Delete the file, unless another writer has replaced it."""
        with self._thread_lock, suppress(OSError):
            self._is_removed = True
            try:
                if self._locked_fd is not None and os.path.samestat(os.fstat(self._locked_fd), self._path.stat()):
                    self._path.unlink()
            finally:
                self._release_file_lock()

    def _release_file_lock(self) -> None:
        fd = self._locked_fd
        self._locked_fd = None
        if fd is not None:
            os.close(fd)


def read_server_info(config: Config) -> tuple[str, ClientOptions] | None:
    """Return the URL and client options for the server of `config`, or None without a valid and locked server.json."""
    try:
        with Path(config.state_dir, _FILE_NAME).open("rb") as stream:
            if try_lock(stream.fileno(), fcntl.LOCK_SH):
                return None
            fields = json.load(stream)
        if fields["version"] != FORMAT_VERSION:
            return None
        tls = aiohttp.Fingerprint(bytes.fromhex(fields["fingerprint"])) if fields["fingerprint"] else True
        return fields["url"], ClientOptions(fields["token"], tls, is_local=True)
    except OSError, ValueError, TypeError, KeyError:
        return None
