"""Print warnings in the format that GLUEMan converts to `provider-warning` findings."""

import sys

from ._values import sanitize_text


def print_warning(message: str) -> None:
    print(f"warning: {sanitize_text(message)}", file=sys.stderr)
