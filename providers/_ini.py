"""Print INI sections, quoting values so that none can inject a line."""

import io
import json
import re
import sys
from collections.abc import Mapping

type Attributes = dict[str, object]

_INLINE_COMMENT = re.compile(r"[ \t][#;](?![0-9])")
"""GLUEMan's INI reader warns if an unquoted value contains this."""

# With PYTHONUNBUFFERED, standard output does not repeat a partial write, and loses data.
if sys.__stdout__ and sys.__stdout__ is sys.stdout and isinstance(sys.__stdout__.buffer, io.RawIOBase):
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(sys.__stdout__.buffer))


def _format_value(value: object) -> str:
    text = str(value).lower() if type(value) is bool else str(value)
    # This runs for every line, so the cheap test for a space guards the regular expression.
    needs_quotes = not text.isprintable() or text[:1] == '"' or (" " in text and _INLINE_COMMENT.search(text))
    return json.dumps(text) if needs_quotes else text


def print_section(
    class_name: str, entity_id: str, extensions: Mapping[str, object] | None = None, **attributes: object
) -> None:
    """Print one entity. In `attributes` and `extensions`, a list gives one line per item, and None gives no line."""
    if extensions:
        attributes |= {f"Extension.{key}": value for key, value in extensions.items()}
    lines = [f"[{class_name}]", f"ID = {_format_value(entity_id)}"]
    for name, value in attributes.items():
        if isinstance(value, list):
            for item in value:
                if item is not None:
                    lines.append(f"{name} = {_format_value(item)}")
        elif value is not None:
            lines.append(f"{name} = {_format_value(value)}")
    lines.append("\n")
    sys.stdout.buffer.write("\n".join(lines).encode())
