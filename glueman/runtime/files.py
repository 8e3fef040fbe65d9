"""Detect file changes from `stat` results."""

import os
from pathlib import Path

type FileSignature = tuple[int, ...] | None
"""A file's mode, inode, size, mtime and ctime, or None if `stat` failed. It changes whenever the file does."""


def get_file_signature(path: Path | str) -> FileSignature:
    try:
        status = os.stat(path)  # noqa: PTH116 - creating a Path takes longer than the system call
    except OSError:
        return None
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def get_file_size(signature: FileSignature) -> int:
    """Return the size in bytes that `signature` records, or 0 if it records none."""
    return signature[2] if signature else 0
