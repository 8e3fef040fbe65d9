"""Detect that replacing an output file would lose the data of a source that has become empty."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from glueman.formats.registry import read_source
from glueman.model.errors import SourceError
from glueman.model.findings import Report
from glueman.snapshot.snapshot import Snapshot


def describe_data_loss(
    output_path: Path, snapshot: Snapshot, source_directory: Path, render: Callable[[Report], Iterable[str]]
) -> str | None:
    """Return why the output of `render` must not replace `output_path`, or None if it may."""
    empty_sources = [
        data.source
        for data in snapshot.sources
        if data.is_unexpectedly_empty and not data.origin and not _is_older(source_directory / data.source, output_path)
    ]
    if not empty_sources:
        return None
    try:
        old_document = output_path.read_bytes() if output_path.is_file() else b""
    except OSError as error:
        return f"{empty_sources[0]} has no entities, and the file cannot be read for comparison: {error.strerror}"
    if not old_document:
        return None
    loss = _compare_documents(old_document, "".join(render(Report())).encode(errors="backslashreplace"))
    if not loss:
        return None
    hint = "if that is intended, set allow_empty or delete the file"
    return f"{empty_sources[0]} has no entities, and the document would lose {loss}; {hint}"


def _is_older(source_path: Path, output_path: Path) -> bool:
    """Return whether `source_path` is unchanged since `output_path` was written, and so contributed nothing to it."""
    with suppress(OSError, ValueError):
        # Unlike mtime, ctime also changes when an old file is moved to `source_path`.
        return max(source_path.stat().st_ctime_ns, source_path.lstat().st_ctime_ns) < output_path.stat().st_mtime_ns
    return False


def _compare_documents(old_document: bytes, new_document: bytes) -> str | None:
    """Describe what only `old_document` has. Formats without a reader, such as SQL, are compared by line count."""
    old_ids = _parse_ids(old_document)
    if old_ids:
        return min(old_ids - _parse_ids(new_document), default=None)
    lost_line_count = old_document.count(b"\n") - new_document.count(b"\n")
    return f"{lost_line_count} of its lines" if lost_line_count > 0 else None


def _parse_ids(document: bytes) -> set[str]:
    with suppress(SourceError):
        return {fragment.id for fragment in read_source(document, "output").fragments}
    return set()
