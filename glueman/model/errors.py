"""The exceptions for user errors, and helpers for formatting messages."""

from collections.abc import Iterable
from functools import lru_cache
lazy from difflib import get_close_matches


class GluemanError(Exception):
    """Invalid usage, configuration or input. The message names the cause and its location."""


class SourceError(GluemanError):
    """An entire source is unusable. `code` is the code of the finding that reports the error."""

    def __init__(self, code: str, source: str, message: str, line: int | None = None) -> None:
        location = f"{source}:{line}" if line else source
        super().__init__(escape_unprintable(f"{location}: error[{code}] {message}"))
        self.code = code
        self.source = source
        self.message = message
        self.line = line


class QueryTimeoutError(GluemanError):
    """A query exceeded its time limit."""

    def __init__(self) -> None:
        super().__init__("the query timed out and was stopped; simplify the query")


def quote_excerpt(value: object, max_length: int = 80) -> str:
    """Return `value` in double quotes for use in a message, truncated to `max_length` characters."""
    text = str(value)
    return f'"{text}"' if len(text) <= max_length else f'"{text[:max_length]}..."'


def add_article(name: str) -> str:
    """Return the name of a GLUE class or type with its indefinite article, such as "an Endpoint" or "a UserDomain"."""
    return f"an {name}" if name.startswith(("A", "E", "I", "O")) else f"a {name}"


def escape_unprintable(text: str) -> str:
    """Escape the unprintable characters in `text`, which could inject a log line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_suggestion(name: str, candidates: Iterable[str], default: str = "") -> str:
    """Return "; did you mean X?" for the closest match to `name` in `candidates`, or `default` if none is close."""
    match = _find_closest_match(name[:80].lower(), tuple(candidates))
    return f"; did you mean {match}?" if match else default


@lru_cache(maxsize=256)
def _find_closest_match(lowercase_name: str, candidates: tuple[str, ...]) -> str | None:
    candidates_by_lowercase = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(lowercase_name, candidates_by_lowercase, n=1, cutoff=0.75)
    return candidates_by_lowercase[matches[0]] if matches else None
