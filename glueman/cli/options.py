"""The options and arguments that several commands share, as click decorators."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from glueman.cli import suggestions
from glueman.formats.base import DIALECTS, LEVELS
from glueman.model.errors import GluemanError

MAX_LISTED_SOURCES = 20
"""The number of sources of one provider that are listed without --all."""

# `readable=False` disables click's check. The code that opens a path reports the error in GLUEMan's own format.
PATH = click.Path(readable=False, path_type=Path)
INPUT_PATH = click.Path(readable=False, allow_dash=True)


def _reject_config_files(
    _context: click.Context, _parameter: click.Parameter, input_names: tuple[str, ...]
) -> tuple[str, ...]:
    for name in input_names:
        if Path(name).name == "glueman.toml":
            raise GluemanError(f"{name} is a configuration file, not data; use -c {name}")
    return input_names


inputs = click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=INPUT_PATH, callback=_reject_config_files)
from_inputs = click.option(
    "--from",
    "inputs",
    metavar="INPUT",
    multiple=True,
    type=INPUT_PATH,
    help="A file, directory or URL.  [default: the configured sources]",
    callback=_reject_config_files,
)
input_format = click.option(
    "--input-format",
    metavar="FORMAT",
    help="The format of INPUT.  [default: detected from the file name, else from the content]",
    shell_complete=suggestions.readable_formats,
)
config = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(readable=False),
    metavar="FILE",
    help="The configuration file.  [default: ./glueman.toml]",
)
site = click.option("--site", metavar="ID", help="The AdminDomain of services that specify none.")
output = click.option(
    "-o",
    "--output",
    "output_path",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    help="Replace this file atomically.  [default: standard output]",
)
level = click.option("--level", type=click.Choice(LEVELS), help="For ldif: the layout of the tree.  [default: site]")
dialect = click.option(
    "--dialect",
    type=click.Choice(DIALECTS),
    default=DIALECTS[0],
    show_default=True,
    help="For sql: the dialect. Use mysql for MariaDB.",
)
all_sources = click.option(
    "--all", "list_all", is_flag=True, help=f"List every source, even if a provider has more than {MAX_LISTED_SOURCES}."
)
url = click.option(
    "--url", metavar="URL", help="The server to contact.  [default: the server that runs the configuration]"
)

_CREDENTIAL_OPTIONS = (
    click.option("--token-file", type=PATH, metavar="FILE", help="A file that contains a bearer token for a URL."),
    click.option("--cert", type=PATH, metavar="FILE", help="A client certificate for a URL."),
    click.option("--key", type=PATH, metavar="FILE", help="The private key, if the --cert file does not contain it."),
    click.option("--ca", type=PATH, help="The CA file or hashed CA directory to trust for a URL."),
)


def credentials[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the credential options to `command`. Their values are the arguments of `remote.build_client`."""
    # Decorators apply from the bottom up, so this keeps the order in --help.
    for add_option in reversed(_CREDENTIAL_OPTIONS):
        command = add_option(command)
    return command
