"""The `status` command, which shows the state of a running server's providers and publish targets."""

import json
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from glueman.cli import options, remote
from glueman.cli.output import print_message, print_table, write_document
from glueman.cli.progress import show_progress
from glueman.config import load_config
from glueman.model.errors import GluemanError
from glueman.model.urls import is_http_url, redact_secrets
lazy from glueman.runtime.http import send_request_sync

type _JsonObject = dict[str, Any]

_STATUS_KEYS = ("ready", "healthy", "entities", "sources", "publish")


@click.command()
@options.config
@options.url
@click.option(
    "-f", "--format", "output_style", type=click.Choice(["table", "json"]), default="table", show_default=True
)
@options.all_sources
@options.credentials
def status(
    config_path: str | None, url: str | None, output_style: str, list_all: bool, **credentials: Path | None
) -> None:
    """Show the state of a running server's providers and targets. Exits with 1 unless all providers are healthy."""
    server_status = request_status("GET", "status", config_path, url, credentials)
    if output_style == "json":
        write_document([json.dumps(server_status, indent=2), "\n"])
    else:
        print_providers(server_status["sources"], list_all=list_all)
        _print_targets(server_status["publish"])
    sys.exit(0 if server_status["healthy"] else 1)


def request_status(
    method: str, route: str, config_path: str | None, base_url: str | None, credentials: remote.Credentials
) -> _JsonObject:
    """Request `route`, and return the server status in the response.

    Without a `base_url`, the request goes to the server that runs the configuration `config_path`.
    """
    if not base_url:
        base_url, client = remote.find_running_server(load_config(config_path))
    elif is_http_url(base_url):
        client = remote.build_client(**credentials)
    else:
        raise GluemanError("--url must start with http:// or https://")
    if method == "POST":
        # A refresh can take as long as its provider's timeout, which the server enforces.
        client = client._replace(timeout_seconds=0)

    url = f"{base_url.rstrip('/')}/{route}"
    with show_progress("Waiting for the server"):
        response = send_request_sync(client, method, url)
    remote.require_success(response, url)
    try:
        payload = json.loads(response.body)
        return {key: payload[key] for key in _STATUS_KEYS}
    except ValueError, KeyError, TypeError:
        raise GluemanError(f"{redact_secrets(base_url)} is not a GLUEMan server") from None


def print_providers(providers: list[_JsonObject], *, list_all: bool) -> None:
    """Print a table of `providers`, and then the problems of those that have failed."""
    count_headers = ["Failures", "Entities"]
    if any(provider["sources"] > 1 for provider in providers):
        count_headers.insert(0, "Sources")
    records = [provider | {"sources": _format_state_counts(provider["states"])} for provider in providers]
    _print_status_table("Provider", records, count_headers)
    for provider in providers:
        if provider["failure"]:
            _print_provider_problems(provider, list_all=list_all)


def _format_state_counts(counts_by_state: dict[str, int]) -> list[str]:
    return [f"{count} {state}" for state, count in Counter(counts_by_state).most_common()]


def _print_provider_problems(provider: _JsonObject, *, list_all: bool) -> None:
    problems = provider.get("problems") or [f"{provider['name']}: {provider['failure']['code']}"]
    listed_problems = problems if list_all else problems[: options.MAX_LISTED_SOURCES]
    for problem in listed_problems:
        print_message(problem)
    omitted_count = len(problems) - len(listed_problems)
    if omitted_count:
        print_message(f"  and {omitted_count} more of {provider['name']}; --all lists every problem")


def _print_targets(targets: list[_JsonObject]) -> None:
    if not targets:
        return
    write_document(["\n"])
    _print_status_table("Target", targets, ["Failures"])
    for target in targets:
        # A finding already names its target, but a failure message does not.
        prefix = f"publish.{target['name']}: " if target["state"] == "failed" else ""
        for problem in target.get("problems", ()):
            print_message(f"{prefix}{problem}")


def _print_status_table(name_header: str, records: list[_JsonObject], count_headers: list[str]) -> None:
    """Print a row for each provider or target in `records`. `count_headers` are keys of a record, capitalized."""
    headers = [name_header, "State", "Age (s)", "Run (s)", *count_headers, "Errors", "Warnings"]
    print_table(headers, [_build_row(record, count_headers) for record in records])


def _build_row(record: _JsonObject, count_headers: list[str]) -> list[object]:
    age_seconds = None if record["age"] is None else round(record["age"])
    # Unlike a float, a Decimal keeps trailing zeros. Unlike a string, it is right-aligned.
    duration_seconds = Decimal(f"{record['duration']:.2f}")
    counts = [record[header.lower()] for header in count_headers]
    finding_counts = [record["findings"]["error"], record["findings"]["warning"]]
    return [record["name"], record["state"], age_seconds, duration_seconds, *counts, *finding_counts]
