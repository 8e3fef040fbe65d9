"""The tokenizer for WQL, CQL and FQL."""

import re
from typing import NamedTuple

from glueman.model.errors import quote_excerpt
from glueman.serve.cim.errors import InvalidQueryError

MAX_TOKENS = 50_000
_EXCERPT_LENGTH = 20


def _compile_token_pattern(string_pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches one token. The name of the matching group is the kind of the token."""
    return re.compile(
        rf"""(?sx)
            (?P<number>[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?(?![A-Za-z_.]))
          | (?P<word>[A-Za-z_][A-Za-z0-9_]*+)
          | (?P<symbol><>|!=|<=|>=|::|[=<>(),.*])
          | (?P<string>{string_pattern})
        """
    )


# WQL strings have backslash escapes, whereas CQL preserves backslashes for LIKE. Both may double a quote.
_TOKEN_WITH_ESCAPES = _compile_token_pattern(r"""'(?:[^'\\]++|''|\\.)*+'|"(?:[^"\\]++|""|\\.)*+["]""")
_TOKEN_WITHOUT_ESCAPES = _compile_token_pattern(r"""'(?:[^']++|'')*+'|"(?:[^"]++|"")*+["]""")
_WHITESPACE = re.compile(r"\s*+")


class Token(NamedTuple):
    kind: str
    """One of "number", "word", "symbol", "string" and "end"."""
    text: str
    """For a string, the value without quotes and escapes."""
    offset: int


class Tokenizer:
    """A token stream with one token of lookahead. It scans on demand, so a query is rejected at its first error."""

    def __init__(self, text: str, has_backslash_escapes: bool) -> None:
        self._text = text
        self._has_backslash_escapes = has_backslash_escapes
        self._token_pattern = _TOKEN_WITH_ESCAPES if has_backslash_escapes else _TOKEN_WITHOUT_ESCAPES
        self._offset = 0
        self._token_count = 0
        self.lookahead = self._scan_token()

    def consume(self) -> Token:
        token = self.lookahead
        self.lookahead = self._scan_token()
        return token

    def accept(self, *choices: str) -> str | None:
        """Consume the next token if it is a keyword or symbol in `choices`, and return its text in upper case."""
        if self.lookahead.kind in ("word", "symbol") and self.lookahead.text.upper() in choices:
            return self.consume().text.upper()
        return None

    def expect(self, text: str) -> None:
        """Consume the keyword or symbol `text`, or raise InvalidQueryError."""
        if not self.accept(text):
            raise self.create_syntax_error(text)

    def expect_kind(self, *kinds: str, expected: str) -> Token:
        """Consume a token of one of `kinds`, or raise InvalidQueryError, in which `expected` describes the token."""
        if self.lookahead.kind not in kinds:
            raise self.create_syntax_error(expected)
        return self.consume()

    def create_syntax_error(self, expected: str) -> InvalidQueryError:
        actual = "the end" if self.lookahead.kind == "end" else quote_excerpt(self.lookahead.text)
        return InvalidQueryError(f"expected {expected}, but found {actual}", self.lookahead.offset)

    def _scan_token(self) -> Token:
        whitespace = _WHITESPACE.match(self._text, self._offset)
        start = whitespace.end() if whitespace else self._offset
        if start == len(self._text):
            return Token("end", "", start)
        self._token_count += 1
        if self._token_count > MAX_TOKENS:
            raise InvalidQueryError(f"the query has more than {MAX_TOKENS} tokens", start)
        match = self._token_pattern.match(self._text, start)
        if match is None:
            raise self._create_scan_error(start)
        self._offset = match.end()
        text = self._unquote_string(match[0]) if match["string"] else match[0]
        return Token(str(match.lastgroup), text, start)

    def _create_scan_error(self, offset: int) -> InvalidQueryError:
        if self._text[offset] in "'\"":
            return InvalidQueryError("unterminated string", offset)
        # The extra character makes quote_excerpt mark the text as truncated.
        excerpt = self._text[offset : offset + _EXCERPT_LENGTH + 1]
        return InvalidQueryError(f"invalid token {quote_excerpt(excerpt, _EXCERPT_LENGTH)}", offset)

    def _unquote_string(self, literal: str) -> str:
        quote = literal[0]
        content = literal[1:-1]
        if not self._has_backslash_escapes:
            return content.replace(quote * 2, quote)
        return re.sub(rf"""\\([\\'"])|{quote}({quote})""", r"\1\2", content)
