"""Format the hint that tells the user which command to run after `init`."""

import shlex
from pathlib import Path

from glueman.config import DEFAULT_FILE


def format_next_command(directory: Path, *arguments: str) -> str:
    """Return a line that suggests `glueman` with `arguments`, for the configuration in `directory`."""
    command = ["glueman", *arguments]
    if directory.resolve() != Path.cwd():
        command += ["-c", str(directory / DEFAULT_FILE)]
    return f"Next: {shlex.join(command)}"
