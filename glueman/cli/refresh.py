"""The `refresh` command, which makes a running server run a provider."""

import sys
from pathlib import Path
from urllib.parse import quote

import click

from glueman.cli import options, suggestions
from glueman.cli.status import print_providers, request_status


@click.command()
@click.argument("name", shell_complete=suggestions.providers)
@options.all_sources
@options.config
@options.url
@options.credentials
def refresh(name: str, list_all: bool, config_path: str | None, url: str | None, **credentials: Path | None) -> None:
    """Make a running server run a provider now.

    The command waits until the server serves the result.
    """
    server_status = request_status("POST", f"refresh/{quote(name, safe='')}", config_path, url, credentials)
    providers = [provider for provider in server_status["sources"] if provider["name"] == name]
    print_providers(providers, list_all=list_all)
    sys.exit(0 if all(provider["state"] == "ok" for provider in providers) else 1)
