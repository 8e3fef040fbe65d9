"""The `render` command, which writes the data as a document."""

from functools import partial
from pathlib import Path

import click

from glueman import api
from glueman.cli import options, remote, suggestions
from glueman.cli.output import write_document_and_exit
from glueman.cli.progress import show_read_progress
from glueman.formats.base import RenderOptions
from glueman.formats.registry import BUILT_IN, detect_file_format, find_format, get_download_suffix
from glueman.sources.feedback import reject_output_in_inputs

_DEFAULT_FORMAT_NAME = "xml"


@click.command()
@options.inputs
@click.option(
    "-f",
    "--format",
    "format_name",
    metavar="FORMAT",
    help=f"{', '.join(BUILT_IN)}.  [default: by the suffix of --output, else {_DEFAULT_FORMAT_NAME}]",
    shell_complete=suggestions.formats,
)
@options.output
@options.level
@options.dialect
@click.option(
    "--activities", "include_activities", is_flag=True, help="Include the jobs and members of configured sources."
)
@options.config
@options.site
@options.input_format
@options.credentials
def render(
    inputs: tuple[str, ...],
    format_name: str | None,
    output_path: Path | None,
    level: str | None,
    dialect: str,
    include_activities: bool,
    config_path: str | None,
    site: str | None,
    input_format: str | None,
    **credentials: Path | None,
) -> None:
    """Merge and check the data, and write it in one format.

    An INPUT is a file, a directory, a URL, or - for standard input. With no INPUT, the configured sources are used.
    """
    output_format = find_format(format_name or _choose_format_name(output_path))
    config = api.load_optional_config(inputs, config_path)
    client = remote.build_input_client(inputs, credentials)
    with show_read_progress(inputs):
        snapshot = api.load_snapshot(inputs, config, input_format, site, include_activities, client)
    reject_output_in_inputs(output_path, snapshot, inputs, config)
    default_level = config.ldap_level if config else "site"
    render_document = partial(output_format.render, snapshot, RenderOptions(level or default_level, dialect))
    source_directory = config.path.parent if config and not inputs else Path()
    has_public_activities = bool(config and config.public_activities)
    write_document_and_exit(
        snapshot, render_document, output_path, source_directory, may_have_private_data=not has_public_activities
    )


def _choose_format_name(output_path: Path | None) -> str:
    """Return the format that the suffix of `output_path` stands for. The longest suffix wins, as in site.srr.json."""
    file_name = output_path.name.lower() if output_path else ""
    names = [name for name in BUILT_IN if file_name.endswith(get_download_suffix(name))]
    best_name = max(names, key=lambda name: len(get_download_suffix(name)), default=None)
    return best_name or detect_file_format(file_name) or _DEFAULT_FORMAT_NAME
