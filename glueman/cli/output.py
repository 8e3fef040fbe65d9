"""Write documents and tables to standard output or a file, and findings to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path
from typing import BinaryIO, NoReturn

import click

from glueman.checks import collect_findings
from glueman.cli.data_loss import describe_data_loss
from glueman.cli.progress import show_progress
from glueman.cli.terminal import Palette, get_terminal_width
from glueman.formats.table import Row, format_table
from glueman.model.errors import GluemanError, escape_unprintable
from glueman.model.findings import Finding, Report, format_findings
from glueman.runtime.atomic import PRIVATE_MODE, PUBLIC_MODE, open_atomic
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.views import has_private_data

_CONTROL_CHARACTER_PATTERN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)"
_CHUNKS_PER_WRITE = 200
_BYTES_PER_MB = 2**20


def write_document_and_exit(
    snapshot: Snapshot,
    render: Callable[[Report], Iterable[str]],
    output_path: Path | None,
    source_directory: Path,
    may_have_private_data: bool,
) -> NoReturn:
    """Write the output of `render`, print the findings of `snapshot` and of the rendering, and exit.

    The file `output_path` is not replaced by an incomplete document. With `may_have_private_data`, it is not readable
    by everyone if `snapshot` has such data. The names of file sources are relative to `source_directory`.
    """
    with show_progress("Checking"):
        findings = collect_findings(snapshot)
    mode = PUBLIC_MODE
    if output_path and str(output_path) != "-":
        reason = _find_reason_to_keep(output_path, snapshot)
        reason = reason or describe_data_loss(output_path, snapshot, source_directory, render)
        if reason:
            print_findings(findings)
            print_message(f"glueman: {output_path} is left unchanged, because {reason}")
            sys.exit(1)
        if may_have_private_data and has_private_data(snapshot):
            mode = PRIVATE_MODE

    losses = Report()
    write_document(render(losses), output_path, mode)
    all_findings = [*findings, *losses]
    print_findings(all_findings)
    sys.exit(get_exit_status(all_findings))


def _find_reason_to_keep(output_path: Path, snapshot: Snapshot) -> str | None:
    """Return why the data of `snapshot` must not replace the file `output_path`, or None if it may."""
    for data in snapshot.sources:
        if data.is_unavailable:
            return f"{data.source} failed and has no earlier output"
    is_empty = not len(snapshot) and not snapshot.list_foreign_entries()
    if is_empty and output_path.is_file():
        for data in snapshot.sources:
            if data.is_unexpectedly_empty:
                return f"{data.source} has no entities, and the document would be empty"
    return None


def write_document(chunks: Iterable[str], path: Path | None = None, mode: int = PUBLIC_MODE) -> None:
    """Write `chunks` to `path`, or to standard output. Control characters are escaped only on a terminal.

    `mode` is passed to `open_atomic`.
    """
    byte_count = 0

    def format_size() -> str:
        return f"{byte_count / _BYTES_PER_MB:.0f} MB" if byte_count >= _BYTES_PER_MB else ""

    with _open_output(path, mode) as stream, ExitStack() as progress_stack:
        is_terminal = stream.isatty()
        progress_stack.enter_context(show_progress("Writing", format_size))
        for text in _join_in_batches(chunks):
            # Remove the progress line before the output reaches the screen, directly or through a pager.
            if is_terminal or not stream.seekable():
                progress_stack.close()
            if is_terminal:
                text = _escape_control_characters(text)
            byte_count += stream.write(_encode_text(text))


def print_text(chunks: Iterable[str]) -> None:
    """Print human-readable text. `chunks` may contain colour codes, so the caller must escape untrusted text."""
    with _open_output(None) as stream:
        for text in _join_in_batches(chunks):
            stream.write(_encode_text(text))


def print_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    """Print a table. On a terminal, the table is fitted to the width, and a column named State is coloured."""
    print_text(format_table(headers, rows, get_terminal_width(sys.stdout), Palette(sys.stdout).style_cell))


def print_findings(findings: Iterable[Finding]) -> None:
    for line in format_findings(findings):
        print_message(line)


def print_message(line: str) -> None:
    """Print `line` to standard error, with unprintable characters escaped."""
    click.echo(Palette(sys.stderr).style_finding(escape_unprintable(line)), err=True)


def get_exit_status(findings: Iterable[Finding]) -> int:
    """Return 1 if any of `findings` is an error, and 0 otherwise."""
    return 1 if any(finding.severity == "error" for finding in findings) else 0


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Return a phrase such as "1 error" or "2 errors". `plural` defaults to `singular` with an "s"."""
    if count == 1:
        return f"1 {singular}"
    return f"{count} {plural or singular + 's'}"


@contextmanager
def _open_output(path: Path | None, mode: int = PUBLIC_MODE) -> Iterator[BinaryIO]:
    """Open `path`, or standard output for None and "-". A regular file is replaced atomically."""
    try:
        if path is None or str(path) == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with path.open("ab") if _is_special_file(path) else open_atomic(path, mode) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GluemanError(f"cannot write {path or 'the output'}: {error.strerror}") from None


def _is_special_file(path: Path) -> bool:
    """Return whether `path` is a device, a file descriptor or a pipe, which a rename must not replace."""
    if path.is_relative_to("/dev/fd") or path.parent == Path("/dev"):
        return True
    return path.exists() and not path.is_file()


def _join_in_batches(chunks: Iterable[str]) -> Iterator[str]:
    return map("".join, batched(chunks, _CHUNKS_PER_WRITE, strict=False))


def _escape_control_characters(text: str) -> str:
    return re.sub(_CONTROL_CHARACTER_PATTERN, lambda match: escape_unprintable(match[0]), text)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
