"""The `serve` command, which runs the server."""

import logging
import os
from dataclasses import replace
from functools import partial

import click

from glueman.cli import options
from glueman.config import Config, load_config, parse_address

# `glueman --help` imports this module, and does not need the server's libraries.
lazy from glueman.serve.daemon import run_server


@click.command()
@options.config
@click.option(
    "--listen", metavar="HOST:PORT", help="Override the configured HTTP address. Port 0 selects any free port."
)
@click.option("-v", "--verbose", is_flag=True, help="Also log every provider run and every request.")
def serve(config_path: str | None, listen: str | None, verbose: bool) -> None:
    """Keep the data up to date, and serve it. SIGHUP reloads the configuration."""
    _configure_logging(verbose=verbose)
    run_server(partial(_load_server_config, config_path, listen))


def _configure_logging(*, verbose: bool) -> None:
    log_format = "%(levelname)s %(message)s"
    # The systemd journal adds its own timestamps.
    if "JOURNAL_STREAM" not in os.environ:
        log_format = f"%(asctime)s {log_format}"
    logging.basicConfig(format=log_format)
    logging.getLogger("glueman").setLevel(logging.DEBUG if verbose else logging.INFO)


def _load_server_config(config_path: str | None, listen: str | None) -> Config:
    """Load the configuration, at start-up and on each reload. `listen` overrides its HTTP address."""
    config = load_config(config_path)
    if not listen:
        return config
    http_config = replace(config.http, listen=parse_address(listen, "--listen"))
    return replace(config, http=http_config)
