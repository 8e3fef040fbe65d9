"""The `validate` command, which lists the findings of the data."""

import json
import sys
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path

import click

from glueman import api
from glueman.checks.profiles import PROFILES, parse_finding_codes
from glueman.cli import options, remote, suggestions
from glueman.cli.output import format_count, get_exit_status, print_text
from glueman.cli.progress import show_progress, show_read_progress
from glueman.cli.terminal import Palette
from glueman.model.errors import GluemanError, escape_unprintable
from glueman.model.findings import Finding, count_by_severity, format_findings

_UNREADABLE_INPUT_STATUS = 2


class _NagiosState(IntEnum):
    """The exit statuses of a Nagios plugin."""

    OK = 0
    WARNING = 1
    CRITICAL = 2
    UNKNOWN = 3


@click.command()
@options.inputs
@click.option(
    "--profile", type=click.Choice(PROFILES), default=PROFILES[0], show_default=True, help="The rules to apply."
)
@click.option(
    "--silence",
    metavar="CODE",
    multiple=True,
    help="Omit the findings with this code. Repeat the option, or separate codes with commas.",
    shell_complete=suggestions.finding_codes,
)
@click.option(
    "-f", "--format", "output_style", type=click.Choice(["text", "json", "nagios"]), default="text", show_default=True
)
@click.option("--all", "list_all", is_flag=True, help="List every finding, without grouping repeats.")
@options.config
@options.site
@options.input_format
@options.credentials
def validate(
    inputs: tuple[str, ...],
    profile: str,
    silence: tuple[str, ...],
    output_style: str,
    list_all: bool,
    config_path: str | None,
    site: str | None,
    input_format: str | None,
    **credentials: Path | None,
) -> None:
    """List the errors and warnings in the data.

    An INPUT is a file, a directory, a URL, or - for standard input. With no INPUT, the configured sources are used.
    With -f nagios, the exit status is that of a Nagios plugin.
    """
    is_nagios = output_style == "nagios"
    try:
        silenced_codes = parse_finding_codes(silence)
        config = api.load_optional_config(inputs, config_path)
        client = remote.build_input_client(inputs, credentials)
        with show_read_progress(inputs):
            snapshot = api.load_snapshot(
                inputs, config, input_format, site, activities=True, client=client, allow_unreadable=not is_nagios
            )
    except GluemanError as error:
        if not is_nagios:
            raise
        click.echo(f"GLUE UNKNOWN - {_escape_nagios_text(escape_unprintable(str(error)))}")
        sys.exit(_NagiosState.UNKNOWN)

    with show_progress("Checking"):
        findings = api.validate(snapshot, profile, silence=silenced_codes, list_all=list_all)
    if is_nagios:
        sys.exit(_print_nagios_report(findings, len(snapshot), list_all=list_all))

    if output_style == "json":
        print_text([json.dumps(list(map(Finding.as_json, findings)), indent=2), "\n"])
    else:
        _print_text_report(findings, len(snapshot), list_all=list_all)
    if inputs and any(data.is_unavailable for data in snapshot.sources):
        sys.exit(_UNREADABLE_INPUT_STATUS)
    sys.exit(get_exit_status(findings))


def _print_text_report(findings: list[Finding], entity_count: int, *, list_all: bool) -> None:
    palette = Palette(sys.stdout)
    lines = list(map(palette.style_finding, _format_finding_lines(findings, list_all=list_all)))
    lines.append(palette.style_bold(_format_summary(count_by_severity(findings), entity_count)))
    print_text(f"{line}\n" for line in lines)


def _print_nagios_report(findings: list[Finding], entity_count: int, *, list_all: bool) -> _NagiosState:
    """Print `findings` as the output of a Nagios plugin, and return the state to exit with."""
    counts = count_by_severity(findings)
    if counts["error"]:
        state = _NagiosState.CRITICAL
    elif counts["warning"]:
        state = _NagiosState.WARNING
    else:
        state = _NagiosState.OK
    performance_data = (
        f"errors={counts['error']} warnings={counts['warning']} info={counts['info']} entities={entity_count}"
    )
    lines = [f"GLUE {state.name} - {_format_summary(counts, entity_count)} | {performance_data}"]
    lines += map(_escape_nagios_text, _format_finding_lines(findings, list_all=list_all))
    print_text(f"{line}\n" for line in lines)
    return state


def _format_finding_lines(findings: list[Finding], *, list_all: bool) -> Iterable[str]:
    return map(str, findings) if list_all else format_findings(findings)


def _format_summary(counts_by_severity: Mapping[str, int], entity_count: int) -> str:
    entities = format_count(entity_count, "entity", "entities")
    errors = format_count(counts_by_severity["error"], "error")
    warnings = format_count(counts_by_severity["warning"], "warning")
    return f"{entities}, {errors}, {warnings}, {counts_by_severity['info']} info"


def _escape_nagios_text(text: str) -> str:
    """Escape each "|" in `text`, because Nagios parses what follows one as performance data."""
    return text.replace("|", "%7C")
