"""Show the current step of a slow command on one terminal line, which is erased afterwards."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import cycle
from pathlib import Path

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from glueman.cli.terminal import supports_escape_sequences
from glueman.model.errors import escape_unprintable
from glueman.model.urls import redact_secrets

_COMMAND_START_TIME = time.monotonic()
_INITIAL_DELAY_SECONDS = 0.5
"""A command that finishes within this time shows no progress."""
_FRAME_INTERVAL_SECONDS = 0.1
_SPINNER_FRAMES = "-\\|/"


@contextmanager
def show_progress(label: str, get_detail: Callable[[], str] = lambda: "") -> Iterator[None]:
    """Show a spinner with `label` on standard error while the block runs. The block must not print anything.

    `get_detail` returns the text that follows `label`. Another thread calls it for each frame.
    """
    if not supports_escape_sequences(sys.stderr) or _is_background_job():
        yield
        return
    stop_event = threading.Event()
    spinner_thread = threading.Thread(target=_draw_spinner, args=(label, get_detail, stop_event), daemon=True)
    spinner_thread.start()
    try:
        yield
    finally:
        stop_event.set()
        spinner_thread.join()


def show_read_progress(inputs: Sequence[str]) -> AbstractContextManager[None]:
    """Show progress while the block reads `inputs`, or the configured sources if `inputs` is empty."""
    if not inputs:
        return show_progress("Running providers")
    if "-" in inputs and sys.stdin.isatty() and sys.stderr.isatty():
        print("glueman: reading from the terminal; press Ctrl-D to end the input", file=sys.stderr)
    if any(map(_is_stream, inputs)):
        # The process that writes to the stream may be prompting for a password on this terminal.
        return nullcontext()
    if len(inputs) > 1:
        return show_progress(f"Reading {len(inputs)} inputs")
    input_name = inputs[0]
    return show_progress(f"Reading {redact_secrets(input_name) if '://' in input_name else input_name}")


def _is_stream(input_name: str) -> bool:
    """Return whether `input_name` exists, and is neither a regular file nor a directory."""
    try:
        file_status = os.fstat(0) if input_name == "-" else Path(input_name).stat()
    except OSError:
        return False
    return not (stat.S_ISREG(file_status.st_mode) or stat.S_ISDIR(file_status.st_mode))


def _is_background_job() -> bool:
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    except OSError:
        return False


def _get_elapsed_seconds() -> float:
    return time.monotonic() - _COMMAND_START_TIME


def _draw_spinner(label: str, get_detail: Callable[[], str], stop_event: threading.Event) -> None:
    delay_seconds = max(_FRAME_INTERVAL_SECONDS, _INITIAL_DELAY_SECONDS - _get_elapsed_seconds())
    if stop_event.wait(delay_seconds):
        return
    frames = cycle(_SPINNER_FRAMES)
    with Live(console=Console(file=sys.stderr), transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while not stop_event.is_set():
            detail = get_detail()
            description = f"{label}: {detail}" if detail else label
            line = f"{next(frames)} {_get_elapsed_seconds():.0f} s  {escape_unprintable(description)}"
            live.update(Text(line, no_wrap=True, overflow="crop"), refresh=True)
            stop_event.wait(_FRAME_INTERVAL_SECONDS)
