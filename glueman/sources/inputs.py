"""Read the INPUT arguments of a command: files, directories, standard input and URLs."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from glueman.formats.registry import detect_file_format, read_source
from glueman.model.errors import SourceError
from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.model.urls import REMOTE_SCHEMES, get_scheme, redact_secrets
from glueman.snapshot.source_data import SourceData
from glueman.sources.file_io import read_file, read_stream
from glueman.sources.listing import create_listing_error, list_files
from glueman.sources.run import RunOutput
lazy from glueman.runtime.http import ClientOptions
lazy from glueman.sources.remote.fetching import fetch_url
lazy from glueman.sources.remote.reading import parse_response

DIRECTORY_PATTERN = "**/*"
_STDIN_SOURCE = "<stdin>"


def read_inputs(
    inputs: Iterable[str | os.PathLike[str]], format_name: str | None = None, client: ClientOptions | None = None
) -> Iterator[SourceData]:
    """Yield the data of each of `inputs`, and of each file in a directory. `client` applies to URLs.

    An unreadable input raises no exception: its data has the failure's finding, and `is_unavailable` is set.
    """
    for argument in inputs:
        name = os.fspath(argument)
        if name == "-":
            run = read_stream(sys.stdin.buffer, _STDIN_SOURCE, MAX_SOURCE_BYTES)
            yield parse_input(_STDIN_SOURCE, run, format_name)
        elif get_scheme(name) in REMOTE_SCHEMES:
            yield parse_url_input(name, fetch_url(name, client), format_name)
        elif Path(name).is_dir():
            yield from _read_directory(name, format_name)
        else:
            yield _read_file(name, format_name)


def parse_input(source: str, run: RunOutput, format_name: str | None) -> SourceData:
    """Parse the output of `run`. If it failed or is unreadable, return data with only that finding."""
    try:
        data = read_source(run.reject_blank(source).require_output(), source, format_name)
    except SourceError as failure:
        return SourceData.from_failure(failure)
    return data.with_empty_finding() if data.is_empty else data


def _read_file(name: str, format_name: str | None) -> SourceData:
    run = read_file(Path(name), name, MAX_SOURCE_BYTES, may_block=True)
    return parse_input(name, run, format_name or detect_file_format(name))


def parse_url_input(url: str, run: RunOutput, format_name: str | None) -> SourceData:
    """Do what `parse_input` does, for a `run` that fetched `url`."""
    source = redact_secrets(url)
    try:
        data = parse_response(source, run.reject_blank(source).require_output(), source, format_name)
    except SourceError as failure:
        return SourceData.from_failure(failure)
    # Without an origin the data counts as local, so that all inputs of a command are merged.
    data = data._replace(findings=(*run.findings, *data.findings), origin=None)
    return data.with_empty_finding() if data.is_empty else data


def _read_directory(name: str, format_name: str | None) -> Iterator[SourceData]:
    """Yield the data of the files below the directory `name` that have the suffix of a format."""
    listing = list_files(Path(name), DIRECTORY_PATTERN, accept=lambda file_name: bool(detect_file_format(file_name)))
    for subdirectory, reason in listing.errors.items():
        yield SourceData.from_failure(create_listing_error(str(Path(name, subdirectory)), reason))
    if not listing.paths and not listing.errors:
        message = "the directory has no .ini, .ldif, .xml or .json file"
        yield SourceData.from_failure(SourceError("unreadable", name, message))
    for path in sorted(Path(name, path) for path in listing.paths):
        yield _read_file(str(path), format_name)
