"""Terminate a command that is interrupted or fails, with at most a message and never a traceback."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Literal, NoReturn, TextIO

import click

from glueman.cli.terminal import Palette
from glueman.model.errors import GluemanError, escape_unprintable
from glueman.runtime.stdout import buffer_stdout

_FATAL_ERROR_STATUS = 2
_SIGNAL_STATUS_BASE = 128
"""Shells report termination by signal N as the exit status 128 + N."""


def prepare_process() -> None:
    """Install the signal handlers, replace the standard streams that are closed, and buffer standard output."""
    for signal_number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, _raise_system_exit)

    # Python sets a closed standard stream to None.
    if sys.stdin is None:
        sys.stdin = _open_null_device(os.O_RDONLY, "r")
    if sys.stdout is None:
        # The descriptor is read-only so that writes fail: losing the output is an error, unlike losing the findings.
        sys.stdout = _open_null_device(os.O_RDONLY, "w")
    if sys.stderr is None:
        sys.stderr = _open_null_device(os.O_WRONLY, "w")
    buffer_stdout()


@contextmanager
def exit_without_traceback() -> Iterator[None]:
    """Turn the expected exceptions of the block into a message and an exit status, or termination by a signal."""
    try:
        yield
    except KeyboardInterrupt:
        _terminate_by_signal(signal.SIGINT)
    except BrokenPipeError:
        _terminate_by_signal(signal.SIGPIPE)
    except MemoryError:
        _exit_with_error("there is not enough memory for this data")
    except OSError as error:
        reason = error.strerror or str(error)
        _exit_with_error(f"{error.filename}: {reason}" if error.filename else reason)
    except GluemanError as error:
        _exit_with_error(str(error))


def _raise_system_exit(signal_number: int, _frame: FrameType | None) -> NoReturn:
    """Handle a signal by unwinding the stack, which stops running providers and removes partially written files."""
    sys.exit(_SIGNAL_STATUS_BASE + signal_number)


def _open_null_device(flags: int, mode: Literal["r", "w"]) -> TextIO:
    return os.fdopen(os.open(os.devnull, flags), mode)


def _terminate_by_signal(signal_number: signal.Signals) -> NoReturn:
    """Terminate the process by the default action of `signal_number`.

    A shell distinguishes this from an exit status: it aborts a loop after Ctrl-C, and does not report a closed pipe.
    """
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    os._exit(_SIGNAL_STATUS_BASE + signal_number)


def _exit_with_error(message: str) -> NoReturn:
    with suppress(OSError):
        palette = Palette(sys.stderr)
        for line in message.split("\n"):
            click.echo(f"glueman: {palette.style_finding(escape_unprintable(line))}", err=True)
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            # Otherwise Python would retry the flush at exit, print the error, and change the exit status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(_FATAL_ERROR_STATUS)
