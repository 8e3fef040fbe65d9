"""The `diff` command, which compares the entities of two inputs."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from glueman import api
from glueman.cli import options, remote, suggestions
from glueman.cli.output import get_exit_status, print_findings, print_text, write_document
from glueman.cli.progress import show_progress, show_read_progress
from glueman.cli.terminal import Palette
from glueman.formats.ini.writer import quote_value
from glueman.model.classes import ENTITY
from glueman.snapshot.difference import Difference, diff_snapshots
from glueman.snapshot.filters import ExtensionKey
from glueman.snapshot.paths import resolve_fields
from glueman.snapshot.snapshot import Snapshot
lazy from glueman.runtime.http import ClientOptions

_SIGNS_BY_CHANGE = frozendict(added="+", removed="-", changed="~")


@click.command()
@click.argument("old_input", metavar="A", type=options.INPUT_PATH)
@click.argument("new_input", metavar="B", type=options.INPUT_PATH)
@click.option("-f", "--format", "output_style", type=click.Choice(["text", "json"]), default="text", show_default=True)
@click.option(
    "--ignore",
    "ignored_attributes",
    multiple=True,
    metavar="ATTRIBUTE",
    help="Ignore an attribute, such as CreationTime. May be repeated.",
    shell_complete=suggestions.attributes,
)
@options.credentials
def diff(
    old_input: str, new_input: str, output_style: str, ignored_attributes: tuple[str, ...], **credentials: Path | None
) -> None:
    """Show how the entities of B differ from those of A.

    A and B are each an INPUT in any format, or a configuration file (*.toml).
    Exits with 1 if they differ or contain errors.
    """
    ignored_names = _resolve_attribute_names(ignored_attributes)
    client = remote.build_input_client([old_input, new_input], credentials)
    old_snapshot = _load_input(old_input, client)
    new_snapshot = _load_input(new_input, client)
    with show_progress("Comparing"):
        differences = list(diff_snapshots(old_snapshot, new_snapshot, ignored_names))
        findings = api.validate(old_snapshot) + api.validate(new_snapshot)

    if output_style == "json":
        write_document([json.dumps(list(map(_serialize_difference, differences)), indent=2), "\n"])
    else:
        palette = Palette(sys.stdout)
        print_text(f"{line}\n" for difference in differences for line in _format_difference(difference, palette))
    # Both inputs may have the same finding.
    print_findings(dict.fromkeys(findings))
    sys.exit(1 if differences else get_exit_status(findings))


def _resolve_attribute_names(names: Iterable[str]) -> set[str]:
    """Return `names` as they are spelled in `Difference.attributes`."""
    fields = [*resolve_fields(ENTITY, name) for name in names]
    return {f"Extension.{field.key}" if isinstance(field, ExtensionKey) else field.name for field in fields}


def _load_input(input_name: str, client: ClientOptions | None) -> Snapshot:
    with show_read_progress([input_name]):
        if input_name.endswith(".toml"):
            return api.load(config=input_name)
        return api.load_snapshot((input_name,), None, client=client)


def _serialize_difference(difference: Difference) -> dict[str, object]:
    attributes = {name: {"old": old, "new": new} for name, (old, new) in difference.attributes.items()}
    return {"change": difference.change, "class": difference.class_name, "id": difference.id, "attributes": attributes}


def _format_difference(difference: Difference, palette: Palette) -> Iterator[str]:
    """Yield a line for the entity, and then a line for each value that was removed or added."""
    heading = f"{_SIGNS_BY_CHANGE[difference.change]} {difference.class_name} {quote_value(difference.id)}"
    yield palette.style_by_keyword(heading, difference.change)
    for name, (old_values, new_values) in difference.attributes.items():
        old_counts = Counter(old_values)
        new_counts = Counter(new_values)
        for change, counts in ("removed", old_counts - new_counts), ("added", new_counts - old_counts):
            for value in counts.elements():
                line = f"    {_SIGNS_BY_CHANGE[change]} {quote_value(name)} = {quote_value(value)}"
                yield palette.style_by_keyword(line, change)
