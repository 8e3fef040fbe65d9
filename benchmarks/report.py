"""Print the report, as Markdown tables and paragraphs, to standard output."""


def print_header(*titles: str) -> None:
    """Start a table whose columns have `titles`."""
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(_format_cell, cells)), "|", flush=True)


def print_note(text: str) -> None:
    print(f"\n{text}", flush=True)


def format_verdict(is_target_met: bool) -> str:
    return "met" if is_target_met else "**missed**"


def _format_cell(cell: object) -> str:
    """Format a float with three significant digits, or from 1000 upwards as an integer."""
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if cell < 1000 else f"{cell:.0f}"
