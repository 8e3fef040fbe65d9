"""Lay out rows as text columns. No text is truncated, and control characters are escaped."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from glueman.model.errors import escape_unprintable

type Row = Sequence[object]
"""Each cell is a string, a number, a list of these, or None."""
type Colorizer = Callable[[str, str | None], str]
"""Adds colour to a text. The second argument is the header of its column, or None if the text is a header."""

_COLUMN_GAP = "  "
_MAX_PADDED_WIDTH = 100
"""Without a table width, one long cell widens its column only this far."""
_MIN_WRAPPED_WIDTH = 20


def _leave_uncolored(text: str, _header: str | None) -> str:
    return text


def format_table(
    headers: Sequence[str], rows: Sequence[Row], width: int = 0, colorize: Colorizer = _leave_uncolored
) -> Iterator[str]:
    """Yield one chunk for `headers`, and then one for each of `rows`. Numeric columns are right-aligned.

    If `width` is not 0, cells are wrapped at spaces to fit it. If that is not enough, each row is listed vertically.
    """
    headers = list(map(escape_unprintable, headers))
    text_rows = [list(map(_format_cell, row)) for row in rows]
    columns = list(zip(headers, *text_rows))
    column_widths = [min(max(map(get_display_width, column)), width or _MAX_PADDED_WIDTH) for column in columns]
    numeric_flags = list(map(_is_numeric_column, zip(*rows))) or [False] * len(headers)

    wrapped_widths = _fit_column_widths(columns, column_widths, width) if width else None
    if wrapped_widths:
        column_widths = wrapped_widths
    elif width and text_rows:
        yield from _format_vertically(headers, text_rows, width, colorize)
        return

    def format_line(cells: Sequence[str], cell_headers: Sequence[str | None]) -> str:
        padded_cells = []
        for text, header, column_width, is_numeric in zip(cells, cell_headers, column_widths, numeric_flags):
            padding = " " * (column_width - get_display_width(text))
            colored_text = colorize(text, header) if text else ""
            padded_cells.append(padding + colored_text if is_numeric else colored_text + padding)
        return _COLUMN_GAP.join(padded_cells).rstrip() + "\n"

    def format_row(cells: Sequence[str], cell_headers: Sequence[str | None]) -> str:
        if not wrapped_widths:
            return format_line(cells, cell_headers)
        lines = zip_longest(*map(_wrap_text, cells, wrapped_widths), fillvalue="")
        return "".join(format_line(line_cells, cell_headers) for line_cells in lines)

    yield format_row(headers, [None] * len(headers))
    for cells in text_rows:
        yield format_row(cells, headers)


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that the printable `text` occupies."""
    return len(text) if text.isascii() else sum(map(_get_character_width, text))


def _get_character_width(character: str) -> int:
    # Hangul vowels and final consonants combine with the preceding letter, as marks do.
    if unicodedata.category(character) in ("Mn", "Me") or "\u1160" <= character <= "\u11ff":
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def _wrap_text(text: str, width: int) -> list[str]:
    """Wrap `text` by display width, which textwrap cannot. Words are never split, so that an ID can be copied."""
    lines: list[list[str]] = []
    remaining_width = -1
    for word in text.split(" "):
        word_width = get_display_width(word)
        remaining_width -= 1 + word_width
        if remaining_width < 0:
            lines.append([])
            remaining_width = width - word_width
        lines[-1].append(word)
    return list(map(" ".join, lines))


def _get_cell_values(cell: object) -> Sequence[object]:
    if isinstance(cell, list | tuple):
        return cell
    return () if cell is None else (cell,)


def _format_cell(cell: object) -> str:
    return escape_unprintable(", ".join(map(str, _get_cell_values(cell))))


def _is_numeric_column(column: Sequence[object]) -> bool:
    values = [*_get_cell_values(cell) for cell in column]
    return bool(values) and not any(isinstance(value, str) for value in values)


def _fit_column_widths(columns: Sequence[Sequence[str]], column_widths: list[int], width: int) -> list[int] | None:
    """Narrow the widest wrappable `columns` until the table fits `width`. Return None if that is impossible."""
    excess_width = sum(column_widths) + len(_COLUMN_GAP) * (len(column_widths) - 1) - width
    min_widths = [max(_MIN_WRAPPED_WIDTH, *map(get_display_width, " ".join(column).split(" "))) for column in columns]
    fitted_widths = column_widths.copy()
    for _ in range(excess_width):
        wrappable_indexes = [index for index, min_width in enumerate(min_widths) if fitted_widths[index] > min_width]
        if not wrappable_indexes:
            return None
        widest_index = max(wrappable_indexes, key=fitted_widths.__getitem__)
        fitted_widths[widest_index] -= 1
    return fitted_widths


def _format_vertically(headers: Sequence[str], rows: list[list[str]], width: int, colorize: Colorizer) -> Iterator[str]:
    """Yield an empty header chunk, and then each of `rows` as a list of its non-empty cells with their headers."""
    indent = max(map(get_display_width, headers)) + len(_COLUMN_GAP)
    line_separator = "\n" + " " * indent

    def format_field(header: str, text: str) -> str:
        label = colorize(header, None) + " " * (indent - get_display_width(header))
        lines = (colorize(line, header) for line in _wrap_text(text.strip(), width - indent))
        return f"{label}{line_separator.join(lines)}\n"

    yield ""
    row_separator = ""
    for cells in rows:
        yield row_separator + "".join(format_field(header, text) for header, text in zip(headers, cells) if text)
        row_separator = "\n"
