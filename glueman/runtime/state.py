"""Helpers shared by all stored formats. Each format defines its own version number."""

import re
from contextlib import suppress
from pathlib import Path

_STATE_FILE_NAME = re.compile(r"[0-9a-f]{32}\.(state|latest|lock)|.+@.+\.sqlite(-journal|-wal|-shm)?")
"""Stored output, and the ownership files of LDAP publishing."""
_SERVER_INFO_NAME = "server.json"
_SERVER_INFO_START = re.compile(rb'\{"version": \d+, "url": ')


def is_state_file(directory: str, name: str) -> bool:
    """Return whether the file `name` in `directory` belongs to the `state_dir` of any configuration."""
    if name != _SERVER_INFO_NAME:
        return bool(_STATE_FILE_NAME.fullmatch(name))
    # A site may have data with this name too.
    path = Path(directory, name)
    if path.is_file():
        with suppress(OSError), path.open("rb") as stream:
            return bool(_SERVER_INFO_START.match(stream.read(100)))
    return False


def create_state_directory(path: Path) -> None:
    """Create the directory `path`, and make it accessible only to its owner.

    A directory that is not empty keeps its mode. The files that GLUEMan creates in it are private in either case.
    """
    path.mkdir(0o700, parents=True, exist_ok=True)
    if not any(path.iterdir()):
        with suppress(PermissionError):
            path.chmod(0o700)


def format_version_error(location: object, version: object) -> str:
    """Return the message for the stored data at `location`, whose format `version` is unknown."""
    return f"{location} has format version {version}, which this release of GLUEMan does not support"
