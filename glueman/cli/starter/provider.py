"""Write a working example provider in one of several languages."""

from pathlib import Path

from glueman.cli.starter.files import create_files
from glueman.cli.starter.hints import format_next_command
from glueman.config import DEFAULT_FILE
from glueman.model.data import read_package_text

SUFFIXES_BY_LANGUAGE = frozendict(shell="sh", sh="sh", bash="sh", python="py", perl="pl")


def write_provider(directory: Path, language: str) -> list[str]:
    """Write the example provider for `language` to `directory`. Return the lines to show to the user."""
    suffix = SUFFIXES_BY_LANGUAGE[language]
    provider_path = directory / f"provider.{suffix}"
    create_files({provider_path: read_package_text("providers", f"examples/directory.{suffix}")}, mode=0o777)

    config_path = directory / DEFAULT_FILE
    config_hint = "" if config_path.exists() else ", which `glueman init` writes"
    return [
        f"Wrote {provider_path}, which prints the disk usage of a directory. "
        "Run it to see its output, and edit it to measure something else.",
        f"To publish the output, add this table to {config_path}{config_hint}:",
        "",
        "[providers.mine]",
        f'command = ["./{provider_path.name}", "/tmp"]',
        "",
        format_next_command(directory, "check", "mine"),
    ]
