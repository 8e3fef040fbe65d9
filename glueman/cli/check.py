"""The `check` command, which runs providers once and reports the result of each run."""

import sys
from pathlib import Path
from typing import NamedTuple

import click

from glueman.checks import collect_findings
from glueman.cli import options, suggestions
from glueman.cli.check_report import format_report
from glueman.cli.output import get_exit_status, print_findings, print_text
from glueman.cli.progress import show_progress
from glueman.config import Config, load_config
from glueman.model.errors import GluemanError, format_suggestion
from glueman.model.findings import Finding
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.source_data import SourceData
from glueman.sources.combiner import SourceCombiner
from glueman.sources.one_shot import map_providers
from glueman.sources.provider import Provider
from glueman.sources.proxy.results import RunResult


class _ProviderResult(NamedTuple):
    provider_name: str
    run_results: list[RunResult]
    """One for each source. Empty if the provider was not selected."""
    source_data: list[SourceData]


@click.command()
@click.argument("provider_names", metavar="[NAME]...", nargs=-1, shell_complete=suggestions.providers)
@options.all_sources
@options.config
def check(provider_names: tuple[str, ...], list_all: bool, config_path: str | None) -> None:
    """Run providers without the cache, and show the results.

    With NAMEs, only those providers run. Their output is merged with the files and the stored output of the others.
    """
    try:
        config = load_config(config_path)
        _require_configured(provider_names, config)
    except GluemanError as error:
        file_names = [name for name in provider_names if Path(name).suffix and Path(name).is_file()]
        if file_names:
            raise GluemanError(f"{error}\nto check a file, use `glueman validate {file_names[0]}`") from None
        raise

    results = _run_providers(config, provider_names)
    with show_progress("Checking"):
        findings = _collect_run_findings(config, results)
    run_results_by_provider = {result.provider_name: result.run_results for result in results}
    print_text(format_report(run_results_by_provider, findings, list_all=list_all))
    print_findings(findings)
    sys.exit(get_exit_status(findings))


def _require_configured(provider_names: tuple[str, ...], config: Config) -> None:
    configured_names = [provider.name for provider in config.providers]
    for name in provider_names:
        if name not in configured_names:
            hint = format_suggestion(name, configured_names, f"; choose from {', '.join(configured_names)}")
            raise GluemanError(f"unknown provider {name}{hint}")


def _run_providers(config: Config, provider_names: tuple[str, ...]) -> list[_ProviderResult]:
    """Run the providers in `provider_names`, or all if it is empty. Restore the stored output of the others."""
    pending_names = dict.fromkeys(provider_names or (provider.name for provider in config.providers))

    def run_or_restore(provider: Provider) -> _ProviderResult:
        if provider.name not in pending_names:
            provider.restore()
            source_data = provider.get_source_data()
            # Without stored output, an override of this provider's data must not count as a typing error.
            if source_data is None:
                source_data = [SourceData(provider.name, is_unavailable=True)]
            return _ProviderResult(provider.name, [], source_data)
        run_results = provider.run_checks()
        del pending_names[provider.name]
        return _ProviderResult(provider.name, run_results, [run_result.data for run_result in run_results])

    # The spinner reads a copy, because the providers' threads modify `pending_names`.
    with show_progress("Running providers", lambda: ", ".join(pending_names.copy())):
        return map_providers(config, run_or_restore)


def _collect_run_findings(config: Config, results: list[_ProviderResult]) -> list[Finding]:
    """Merge the data of all `results`, and return the findings of the sources that were run."""
    source_data = SourceCombiner().combine((result.source_data for result in results), config.layout)
    snapshot = build_snapshot(source_data, config.site)

    run_results = [*result.run_results for result in results]
    checked_sources = {run_result.data.source for run_result in run_results}
    findings = [*run_result.run.findings for run_result in run_results]
    findings += [finding for finding in collect_findings(snapshot) if finding.source in checked_sources]
    return findings
