import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from glueman.formats.table import format_table, get_display_width

HEADERS = ["ID", "Slots", "About"]
ROWS = [["urn:example.org/long", 120, "the queue for jobs that take more than a day"], ["urn:short", [4, 8], None]]


def format_lines(headers, rows, width=0):
    return "".join(format_table(headers, rows, width)).splitlines()


def test_format_table_right_aligns_numbers():
    assert format_lines(HEADERS, ROWS) == [
        "ID                    Slots  About",
        "urn:example.org/long    120  the queue for jobs that take more than a day",
        "urn:short              4, 8",
    ]
    assert format_lines(HEADERS, ROWS, width=73) == format_lines(HEADERS, ROWS)
    assert format_lines(HEADERS, [], width=5) == ["ID  Slots  About"]


@pytest.mark.parametrize("name", ["東京大学", "Gene\u0300ve", "\u1112\u1161\u11ab", "ＧＰＵ", "🚀", "ที่นี่"])  # noqa: RUF001
def test_format_table_aligns_wide_and_combining_characters(name):
    assert get_display_width(name) == cell_len(name)
    lines = format_lines(["Name", "N"], [[name, 1], ["plain", 22]])
    assert len({cell_len(line) for line in lines}) == 1


def test_format_table_wraps_cells_at_spaces():
    assert format_lines(HEADERS, ROWS, width=55) == [
        "ID                    Slots  About",
        "urn:example.org/long    120  the queue for jobs that",
        "                             take more than a day",
        "urn:short              4, 8",
    ]


def test_format_table_lists_rows_vertically_if_wrapping_does_not_fit():
    assert format_lines(HEADERS, ROWS, width=30) == [
        "ID     urn:example.org/long",
        "Slots  120",
        "About  the queue for jobs that",
        "       take more than a day",
        "",
        "ID     urn:short",
        "Slots  4, 8",
    ]


def test_format_table_escapes_control_characters():
    lines = format_lines(["\a"], [["\x1b[2J\x9b\n\u202e[red]x[/red]"]])
    assert lines == ["\\x07", "\\x1b[2J\\x9b\\n\\u202e[red]x[/red]"]


@given(st.lists(st.tuples(st.text(), st.text("ab 東", max_size=90)), max_size=4), st.integers(0, 90))
def test_format_table_keeps_all_words_and_stays_printable_at_any_width(rows, width):
    text = "".join(format_table(["One", "Two"], rows, width))
    assert text.replace("\n", "").isprintable()
    assert {*cell.split() for _, cell in rows} <= set(text.split())
