"""The standard output of the current process."""

import io
import sys


def buffer_stdout() -> None:
    """Undo PYTHONUNBUFFERED for `sys.stdout`. An unbuffered stream does not repeat a partial write, and loses data."""
    stdout = sys.__stdout__
    if stdout and stdout is sys.stdout and isinstance(stdout.buffer, io.RawIOBase):
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(stdout.buffer), stdout.encoding, stdout.errors)
