"""Detect the capabilities of a terminal, and apply colour. Output to a pipe or a file is never styled."""

import os
import re
from typing import TextIO

import click

_COLOURS_BY_KEYWORD = frozendict(
    ok="green",
    added="green",
    error="red",
    failed="red",
    withdrawn="red",
    removed="red",
    warning="yellow",
    stale="yellow",
    held="yellow",
    changed="yellow",
    info="cyan",
    starting="cyan",
)
_SEVERITY_AND_CODE_PATTERN = r"(?<=: )(?P<severity>error|warning|info)\[[\w-]+\]"


def supports_escape_sequences(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def get_terminal_width(stream: TextIO) -> int:
    """Return the number of columns of `stream`, or 0 if its width is unlimited."""
    return os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0


class Palette:
    """Styles text for one stream. The methods return the text unchanged if that stream shows no colour."""

    def __init__(self, stream: TextIO) -> None:
        self._has_colour = supports_escape_sequences(stream) and not os.environ.get("NO_COLOR")

    def style_bold(self, text: str) -> str:
        return click.style(text, bold=True) if self._has_colour else text

    def style_by_keyword(self, text: str, keyword: str) -> str:
        """Return `text` in the colour of `keyword`, which is a severity, a state or a type of change."""
        colour = _COLOURS_BY_KEYWORD.get(keyword.lower()) if self._has_colour else None
        return click.style(text, fg=colour) if colour else text

    def style_cell(self, text: str, header: str | None) -> str:
        """Style a table cell in the column `header`. For a cell of the header row, `header` is None."""
        if header is None:
            return self.style_bold(text)
        if header == "State":
            return self.style_by_keyword(text, keyword=text)
        return text

    def style_finding(self, line: str) -> str:
        """If `line` is a finding, make its location bold, and colour its severity and code."""
        match = re.search(_SEVERITY_AND_CODE_PATTERN, line) if self._has_colour else None
        if not match:
            return line
        location = line[: match.start()]
        message = line[match.end() :]
        return self.style_bold(location) + self.style_by_keyword(match[0], match["severity"]) + message
