"""Write INI, quoting each value that the reader would otherwise change or warn about."""

import json
from collections.abc import Iterator

from glueman.checks.typing_errors import has_trailing_comment
from glueman.formats.base import RenderOptions
from glueman.formats.losses import report_foreign_entries
from glueman.model.entity import Entity
from glueman.model.extensions import has_default_local_ids
from glueman.model.findings import Report
from glueman.model.values import Value
from glueman.snapshot.snapshot import Snapshot


def render_ini(snapshot: Snapshot, _options: RenderOptions, report: Report) -> Iterator[str]:
    report_foreign_entries(snapshot, "INI", report)
    return (_format_section(snapshot, entity) for entity in snapshot)


def quote_value(value: Value) -> str:
    """Return `value` as plain text if it reads back unchanged, and otherwise as a printable JSON string."""
    text = str(value)
    if text.isprintable() and text == text.strip() and text[0] != '"' and not has_trailing_comment(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in quoted)


def _format_section(snapshot: Snapshot, entity: Entity) -> str:
    cls = entity.cls
    values = entity.values
    lines = [f"[{cls.name}]", f"ID = {quote_value(entity.id)}"]
    lines += [
        f"{name} = {quote_value(value)}"
        for name in cls.attributes
        if name in values and name != "ID"
        for value in values[name]
    ]
    for name, link in cls.links.items():
        if link.is_stored:
            lines += [f"{name} = {quote_value(target_id)}" for target_id in values.get(name, ())]
            continue
        # A reverse link is written only if its target, which stores the link, has no section.
        referenced = snapshot.referenced[link.target.top]
        if referenced:
            target_ids = snapshot.get_link_ids(entity, link)
            lines += [f"{name} = {quote_value(target_id)}" for target_id in target_ids if target_id in referenced]
    if entity.extensions:
        lines += _format_extensions(entity)
    return "\n".join(lines) + "\n\n"


def _format_extensions(entity: Entity) -> list[str]:
    """Return Extension.KEY lines if they can represent all extensions of `entity`, and otherwise sections."""
    extensions = entity.extensions
    has_plain_keys = all(quote_value(key) == key and "=" not in key for key, _, _ in extensions)
    if has_plain_keys and has_default_local_ids(extensions):
        return [f"Extension.{key} = {quote_value(value)}" for key, value, _ in extensions]
    lines = []
    for key, value, local_id in extensions:
        lines += [
            "",
            "[Extension]",
            f"LocalID = {quote_value(local_id)}",
            f"Key = {quote_value(key)}",
            f"Value = {quote_value(value)}",
            f"{entity.cls.name}ID = {quote_value(entity.id)}",
        ]
    return lines
