"""The `init` command, which writes an initial configuration or an example provider."""

from pathlib import Path

import click

from glueman.cli.starter.hints import format_next_command
from glueman.cli.starter.provider import SUFFIXES_BY_LANGUAGE, write_provider
from glueman.cli.starter.site import write_site
from glueman.model.errors import escape_unprintable
lazy from glueman.cli.starter.bdii import write_bdii_config


@click.command()
@click.argument("directory", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--site", metavar="ID", help="The name of the site.  [default: the host name]")
@click.option(
    "--from-bdii",
    "bdii_conf_path",
    metavar="FILE",
    type=click.Path(readable=False, path_type=Path),
    help="Instead, use the files, scripts and address of the BDII that this bdii.conf configures.",
)
@click.option(
    "--provider",
    "language",
    type=click.Choice(list(SUFFIXES_BY_LANGUAGE), case_sensitive=False),
    help="Instead, write a working example provider in this language.",
)
def init(directory: Path, site: str | None, bdii_conf_path: Path | None, language: str | None) -> None:
    """Write an initial configuration for this machine.

    Creates glueman.toml and site.ini in DIR for the installed software. No file is overwritten.
    """
    selected_options = [value for value in (site, bdii_conf_path, language) if value]
    if len(selected_options) > 1:
        raise click.UsageError("--site, --from-bdii and --provider are mutually exclusive")

    if bdii_conf_path:
        config_path, notes = write_bdii_config(bdii_conf_path, directory)
        lines = [f"Wrote {config_path}.", *notes, format_next_command(directory, "check")]
    elif language:
        lines = write_provider(directory, language)
    else:
        lines = write_site(directory, site)
    for line in lines:
        click.echo(escape_unprintable(line))
