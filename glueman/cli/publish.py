"""`glueman publish`: one sync run against an LDAP server or an SQL database."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from glueman import api
from glueman.checks import collect_findings
from glueman.cli import options, suggestions
from glueman.cli.output import get_exit_status, print_findings, print_message, write_document
from glueman.cli.progress import show_progress, show_read_progress
from glueman.config import Config, PublishConfig, build_publish_config
from glueman.formats.base import LEVELS
from glueman.model.errors import GluemanError, format_suggestion
from glueman.publish.base import SyncRun, TargetError
from glueman.publish.owners import compute_owner_suffix
from glueman.publish.publisher import Publisher
from glueman.snapshot.build import build_snapshot
from glueman.snapshot.snapshot import Snapshot
from glueman.snapshot.update import SnapshotUpdate
from glueman.snapshot.views import get_view


@click.command()
@click.argument("url", shell_complete=suggestions.targets)
@options.inputs
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and write nothing.")
@click.option("--bind-dn", metavar="DN", help="For LDAP: the DN to bind as.")
@click.option(
    "--password-file", type=options.PATH, metavar="FILE", help="Read the password from the first line of FILE."
)
@click.option("--password-env", metavar="NAME", help="Read the password from this environment variable.")
@click.option(
    "--starttls/--no-starttls",
    default=None,
    help="For ldap://: require TLS.  [default: with --bind-dn, except on loopback]",
)
@click.option(
    "--ca-file",
    type=options.PATH,
    help="For LDAP: a file or directory of CA certificates.  [default: system and grid CAs]",
)
@click.option("--level", type=click.Choice(LEVELS), help="For LDAP: the layout of the tree.  [default: site]")
@click.option("--activities", is_flag=True, help="Include jobs and members.")
@click.option(
    "--owner",
    metavar="NAME",
    help="Runs with the same owner replace each other's data.  [default: one for each host and configuration]",
)
@click.option("--adopt", is_flag=True, help="Take ownership of existing data with the same DNs or IDs.")
@click.option("--allow-empty", is_flag=True, help="Delete the published data even if there is nothing to publish.")
@click.option(
    "--state-dir",
    type=options.PATH,
    help="For LDAP: the directory for the ownership file.  [default: state_dir, else ~/.local/state/glueman]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    metavar="SECONDS",
    help="The timeout for each response of the target.  [default: 30]",
)
@options.config
@options.site
@options.input_format
def publish(
    url: str,
    inputs: tuple[str, ...],
    dry_run: bool,
    adopt: bool,
    config_path: str | None,
    site: str | None,
    input_format: str | None,
    **setting_options: Any,
) -> None:
    """Synchronize an LDAP server or an SQL database.

    Only differences are sent.
    URL is ldap://HOST, ldaps://HOST, sqlite:///FILE, postgresql://USER@HOST/DATABASE, mysql://USER@HOST/DATABASE,
    or the NAME of a [publish.NAME] table. With no INPUT, the configured sources are used.
    """
    is_table_name = ":" not in url
    config = api.load_optional_config(() if is_table_name else inputs, config_path)
    settings = _find_settings(url, config) if config and is_table_name else _build_settings(url, config, site)
    settings = _apply_options(settings, setting_options)
    Publisher(settings)  # Reject invalid settings before the sources run. The owner may depend on their data.
    with show_read_progress(inputs):
        snapshot = api.load_snapshot(inputs, config, input_format, site, activities=True, allow_unreadable=True)
    if inputs:
        snapshot = api.require_readable(_omit_empty_inputs(snapshot) if settings.allow_empty else snapshot)
    publisher = Publisher(settings, compute_owner_suffix(config.path if config else None, inputs, snapshot))
    with show_progress("Checking"):
        findings = collect_findings(get_view(snapshot, publisher.identity))

    dry_run_chunks: list[str] = []
    target_name = f"publish.{url}" if is_table_name else url
    run = SyncRun(target_name, adopt, dry_run_output=dry_run_chunks.append if dry_run else None)
    try:
        with show_progress("Publishing", lambda: run.summary if run.counts else ""):
            publisher.publish(SnapshotUpdate.from_snapshot(snapshot), run)
    except TargetError as error:
        print_findings(findings)
        raise GluemanError(f"{target_name}: {error}") from None

    write_document(dry_run_chunks)
    findings += run.report
    print_findings(findings)
    dry_run_suffix = " (dry run)" if dry_run else ""
    print_message(f"{target_name}: {run.summary}{dry_run_suffix}")
    sys.exit(get_exit_status(findings))


def _omit_empty_inputs(snapshot: Snapshot) -> Snapshot:
    """Return `snapshot` without the failures of empty inputs, which `allow_empty` declares to be intended."""
    sources = [data for data in snapshot.sources if all(finding.code != "source-empty" for finding in data.findings)]
    return snapshot if len(sources) == len(snapshot.sources) else build_snapshot(sources, snapshot.site)


def _find_settings(name: str, config: Config) -> PublishConfig:
    """Return the settings of the [publish.NAME] table `name`."""
    settings_by_name = {settings.name: settings for settings in config.publish}
    if name not in settings_by_name:
        hint = format_suggestion(name, settings_by_name, "; expected a table name or a URL")
        raise GluemanError(f"{config.path} has no such [publish.NAME] table{hint}")
    return settings_by_name[name]


def _build_settings(url: str, config: Config | None, site: str | None) -> PublishConfig:
    """Return the default settings for the target at `url`."""
    if config:
        return build_publish_config("", Path(), {"url": url}, replace(config, site=site or config.site))
    # Path.expanduser would raise RuntimeError for a user without a home directory.
    state_home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))  # noqa: PTH111
    return PublishConfig("", Path(), url, state_home / "glueman", site or PublishConfig.owner, has_default_owner=True)


def _apply_options(settings: PublishConfig, setting_options: dict[str, Any]) -> PublishConfig:
    """Override `settings` with the `setting_options` that are set. Their names are fields of PublishConfig."""
    if setting_options["password_file"] or setting_options["password_env"]:
        settings = replace(settings, password_file=None, password_env=None)
    if setting_options["owner"]:
        settings = replace(settings, has_default_owner=False)
    if setting_options["starttls"] is not None:
        settings = replace(settings, starttls=setting_options["starttls"])
    return replace(settings, **{name: value for name, value in setting_options.items() if value})
