"""The `match` command, which ranks the shares that can run a job."""

import json
import sys
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import urlsplit

import click

from glueman import api
from glueman.cli import options, remote, suggestions
from glueman.cli.output import get_exit_status, print_findings, print_message, print_table, write_document
from glueman.cli.progress import show_progress, show_read_progress
from glueman.formats.results import TOTAL_COUNT_HEADER
from glueman.matching import DEFAULT_RANKING, Broker, MatchOptions, list_ranking_names, report
from glueman.matching.ranking import BUILT_IN
from glueman.model.findings import Finding
from glueman.model.limits import MAX_REQUEST_BYTES
from glueman.snapshot.snapshot import Snapshot
lazy from glueman.runtime.http import send_request_sync
lazy from glueman.sources.remote.urls import resolve_data_url

_UNSUPPORTED_ROUTE_STATUSES = (404, 405, 501)


class _MatchResult(NamedTuple):
    """The result of matching, either locally or on a server."""

    entries: list[report.Entry]
    match_count: int
    """The number of matching shares, regardless of --limit."""
    findings: list[Finding]


@click.command()
@click.argument("job_file", metavar="JOB", type=click.File("rb"))
@click.argument("conditions", metavar="[CONDITION]...", nargs=-1)
@options.from_inputs
@click.option("--vo", metavar="VO", help="The VO or FQAN that policies must admit.  [default: they are not tested]")
@click.option("--close-to", metavar="STORAGE", multiple=True, help="A storage service, by ID, name or host.")
@click.option(
    "-r",
    "--ranking",
    metavar="NAME",
    default=DEFAULT_RANKING,
    show_default=True,
    help=f"{', '.join(BUILT_IN)}, or an installed ranking.",
    shell_complete=suggestions.make_choice_completer(list_ranking_names),
)
@click.option("--seed", type=click.IntRange(0, 10**17 - 1), metavar="N", help="Make a random ranking repeatable.")
@click.option("--strict", is_flag=True, help="Refuse a share on which a requirement cannot be judged.")
@click.option("--explain", is_flag=True, help="List the refused shares with their reasons.")
@click.option("-n", "--limit", type=click.IntRange(0), metavar="N", help="The maximum number of shares to rank.")
@click.option(
    "-f", "--format", "output_style", type=click.Choice(("table", "json")), default="table", show_default=True
)
@options.config
@options.credentials
def match(
    job_file: BinaryIO,
    conditions: tuple[str, ...],
    inputs: tuple[str, ...],
    vo: str | None,
    close_to: tuple[str, ...],
    ranking: str,
    seed: int | None,
    strict: bool,
    explain: bool,
    limit: int | None,
    output_style: str,
    config_path: str | None,
    **credentials: Path | None,
) -> None:
    """Rank the shares that can run a job. Exits with 1 if none can.

    JOB is a JSDL or xRSL file, or - for standard input. A CONDITION is a condition of `query` on ComputingShare.
    If the input is a GLUEMan server, the server matches the job and returns only the results.
    """
    match_options = MatchOptions(
        vo=vo,
        conditions=conditions,
        ranking=ranking,
        close_to=close_to,
        strict=strict,
        explain=explain,
        limit=limit,
        seed=seed,
    )
    job = job_file.read(MAX_REQUEST_BYTES + 1)
    # Parse the job first, so that an invalid job is rejected before any provider runs.
    broker = Broker(job, match_options, job_file.name)

    url = remote.get_server_url(inputs)
    with show_read_progress(inputs):
        result = _match_on_server(url, job, match_options, credentials) if url else None
    if result is None:
        result = _match_locally(broker, _load_snapshot(inputs, config_path, credentials))

    _print_result(result, output_style)
    for line in report.format_unjudged(result.entries, broker.unsupported_reasons):
        print_message(line)
    if not result.match_count:
        hint = "" if explain else "; --explain lists the reasons"
        print_message(f"no share can run this job{hint}")
    sys.exit(get_exit_status(result.findings) or (0 if result.match_count else 1))


def _print_result(result: _MatchResult, output_style: str) -> None:
    if output_style == "json":
        write_document(report.format_json_list(result.entries))
    else:
        if result.match_count:
            print_table(*report.tabulate_ranked(result.entries))
        write_document(report.format_refusals(result.entries))
    print_findings(result.findings)


def _load_snapshot(inputs: tuple[str, ...], config_path: str | None, credentials: remote.Credentials) -> Snapshot:
    with show_read_progress(inputs):
        config = api.load_optional_config(inputs, config_path)
        return api.load_snapshot(inputs, config, client=remote.build_input_client(inputs, credentials))


def _match_locally(broker: Broker, snapshot: Snapshot) -> _MatchResult:
    with show_progress("Matching"):
        matches = broker.match_shares(snapshot)
        findings = api.validate(snapshot)
    return _MatchResult(list(matches.as_json()), matches.total, findings)


def _match_on_server(
    url: str, job: bytes, match_options: MatchOptions, credentials: remote.Credentials
) -> _MatchResult | None:
    """Post `job` to the /match route of the server at `url`. Return None if `url` serves only a document."""
    url_parts = urlsplit(resolve_data_url(url))
    base_path, _, route_name = url_parts.path.rpartition("/")
    if route_name not in ("glue2", "match"):
        return None
    match_url = url_parts._replace(path=f"{base_path}/match").geturl()
    client = remote.build_client(**credentials)
    response = send_request_sync(client, "POST", match_url, _build_query_parameters(match_options), body=job)
    if response.status in _UNSUPPORTED_ROUTE_STATUSES:
        return None
    remote.require_success(response, url)
    if TOTAL_COUNT_HEADER not in response.headers:
        return None
    return _MatchResult(json.loads(response.body), int(response.headers[TOTAL_COUNT_HEADER]), findings=[])


def _build_query_parameters(match_options: MatchOptions) -> list[tuple[str, str]]:
    single_values = {
        "vo": match_options.vo,
        "ranking": match_options.ranking,
        "strict": match_options.strict,
        "explain": match_options.explain,
        "limit": match_options.limit,
        "seed": match_options.seed,
    }
    parameters = [(name, str(value)) for name, value in single_values.items() if value is not None]
    parameters += [("where", condition) for condition in match_options.conditions]
    parameters += [("close_to", storage) for storage in match_options.close_to]
    return parameters
