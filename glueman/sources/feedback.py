"""Refuse an output file that is also an input. Its old values would be merged over the new ones in the next run."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from glueman.formats.registry import detect_file_format
from glueman.model.errors import GluemanError
from glueman.snapshot.snapshot import Snapshot
from glueman.sources.config import SourcesConfig, expand_user
from glueman.sources.file.config import FileConfig
from glueman.sources.inputs import DIRECTORY_PATTERN
from glueman.sources.listing import would_match


def reject_output_in_inputs(
    output_path: Path | None, snapshot: Snapshot, inputs: Sequence[str], config: SourcesConfig | None
) -> None:
    """Raise GluemanError if `output_path` was read into `snapshot`, or would be read once it exists.

    `snapshot` comes from `inputs`, or if there are none from `config`. A single INPUT may be converted in place.
    An `output_path` of None or "-" is standard output, which the shell may have redirected to an input.
    """
    is_single_input = len(inputs) == 1 and not Path(inputs[0]).is_dir()
    if output_path is None or str(output_path) == "-":
        output_path = _find_stdout_source(snapshot, config.path.parent if config and not inputs else Path())
    if is_single_input or not output_path:
        return
    if config and not inputs:
        readers = _iter_reading_providers(output_path, snapshot, config)
    else:
        readers = _iter_reading_inputs(output_path, snapshot, inputs)
    reader = next(readers, None)
    if reader:
        raise GluemanError(f"the output {output_path} would be read again as input, by {reader}; write it elsewhere")


def _find_stdout_source(snapshot: Snapshot, source_directory: Path) -> Path | None:
    """Return the path of the source that has the inode of standard output, if that is a regular file."""
    try:
        stdout_status = os.fstat(sys.stdout.fileno())
    except OSError, ValueError:
        return None
    if stat.S_ISREG(stdout_status.st_mode):
        for data in snapshot.sources:
            path = source_directory / data.source
            with suppress(OSError, ValueError):
                if os.path.samestat(path.stat(), stdout_status):
                    return path
    return None


def _iter_reading_inputs(output_path: Path, snapshot: Snapshot, inputs: Sequence[str]) -> Iterator[str]:
    for name in inputs:
        if detect_file_format(output_path.name) and would_match(Path(name), DIRECTORY_PATTERN, output_path):
            yield f"the INPUT {name}"
    for data in snapshot.sources:
        if _is_same_path(Path(data.source), output_path):
            yield f"the INPUT {data.source}"


def _iter_reading_providers(output_path: Path, snapshot: Snapshot, config: SourcesConfig) -> Iterator[str]:
    directory = config.path.parent
    for provider in config.providers:
        if isinstance(provider, FileConfig) and would_match(directory, expand_user(provider.file), output_path):
            yield f"providers.{provider.name}"
    for data in snapshot.sources:
        # The source of a program has the name of its provider, which is not a path.
        is_file = not data.origin and data.source != data.provider
        if is_file and _is_same_path(directory / data.source, output_path):
            yield f"providers.{data.provider}"


def _is_same_path(first_path: Path, second_path: Path) -> bool:
    return os.path.realpath(first_path) == os.path.realpath(second_path)
