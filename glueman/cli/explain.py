"""The `explain` command, which prints the reference text for the model and the finding codes."""

import click

from glueman.cli import suggestions
from glueman.cli.output import print_text
from glueman.cli.reference import explain_name, format_overview


@click.command()
@click.argument("name", required=False, shell_complete=suggestions.explainable_names)
def explain(name: str | None) -> None:
    """Explain a class, an attribute, a type or a finding code.

    Examples of NAME are ComputingShare, MaxWallTime, ComputingShare.MaxWallTime and bad-value.
    With no NAME, all classes and finding codes are listed.
    """
    lines = explain_name(name) if name else format_overview()
    print_text(f"{line}\n" for line in lines)
