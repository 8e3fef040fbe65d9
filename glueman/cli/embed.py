"""The `embed` command, which inserts GLUE XML into a BES attributes document."""

import sys
from functools import partial
from pathlib import Path

import click

from glueman import api
from glueman.cli import options, remote
from glueman.cli.output import write_document_and_exit
from glueman.cli.progress import show_read_progress
from glueman.formats.bes.embedding import HostDocument, parse_host_document
from glueman.model.limits import MAX_SOURCE_BYTES
from glueman.snapshot.identity import get_anonymous_identity
from glueman.snapshot.views import get_view
from glueman.sources.feedback import reject_output_in_inputs
from glueman.sources.file_io import read_file, read_stream


@click.command()
@click.argument("document", type=options.INPUT_PATH)
@options.inputs
@options.output
@click.option("--activities", "include_activities", is_flag=True, help="Include jobs and members.")
@options.config
@options.site
@options.input_format
@options.credentials
def embed(
    document: str,
    inputs: tuple[str, ...],
    output_path: Path | None,
    include_activities: bool,
    config_path: str | None,
    site: str | None,
    input_format: str | None,
    **credentials: Path | None,
) -> None:
    """Embed GLUE XML in a BES service's attributes document.

    Any GLUE XML that the document already contains is replaced.
    DOCUMENT is a FactoryResourceAttributesDocument, with or without a SOAP envelope, or - for standard input.
    The data comes from each INPUT, as for render. With no INPUT, the configured sources are used.
    """
    if document == "-" and "-" in inputs:
        raise click.UsageError("standard input can be DOCUMENT or an INPUT, but not both")
    host_document = _read_host_document(document)
    config = api.load_optional_config(inputs, config_path)
    client = remote.build_input_client(inputs, credentials)
    with show_read_progress(inputs):
        snapshot = api.load_snapshot(inputs, config, input_format, site, include_activities, client)
    reject_output_in_inputs(output_path, snapshot, inputs, config)
    source_directory = config.path.parent if config and not inputs else Path()
    has_public_activities = bool(config and config.public_activities)
    view = get_view(snapshot, get_anonymous_identity(include_activities or has_public_activities))
    may_have_private_data = include_activities and not has_public_activities
    write_document_and_exit(
        snapshot, partial(host_document.embed_glue, view), output_path, source_directory, may_have_private_data
    )


def _read_host_document(file_name: str) -> HostDocument:
    if file_name == "-":
        source = "<stdin>"
        run_output = read_stream(sys.stdin.buffer, source, MAX_SOURCE_BYTES)
    else:
        source = file_name
        run_output = read_file(Path(file_name), source, MAX_SOURCE_BYTES, may_block=True)
    return parse_host_document(run_output.require_output(), source)
