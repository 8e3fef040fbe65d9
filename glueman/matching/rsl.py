"""Parse the syntax of RSL, the language that xRSL extends.

    expression = group | relation
    group      = ("&" | "|" | "+") ("(" expression ")")+
    relation   = text operator value*
    value      = "(" value* ")" | segment ("#"? segment)*
    segment    = text | "$(" text ")"

Text is a bare word, or is quoted with `"`, `'`, or `^` and any delimiter. Comments are written `(* like this *)`.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from glueman.matching.resources import JobError
from glueman.model.errors import quote_excerpt
from glueman.model.limits import MAX_NESTING_DEPTH, MAX_REQUEST_BYTES, MAX_REQUEST_MARKUP

type Value = str | tuple[Value, ...]
type _Variables = ChainMap[str, str]

_TOKEN = re.compile(
    r"""(?P<whitespace>\s*+)(?:
        (?P<comment>\(\*)
      | (?P<quote>["']|\^[!-~])
      | (?P<operator>[!<>]?=|[<>])
      | (?P<word>[^\s+&|()=<>!"'^\#$]++)
      | (?P<punctuation>.)
      | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_CURLY_QUOTES = tuple("\u2018\u2019\u201c\u201d\u201e")


class Relation(NamedTuple):
    """A comparison such as `memory>=2000`."""

    attribute: str
    """In lowercase and without underscores, which is how RSL compares names."""
    operator: str
    values: tuple[Value, ...]
    line: int


class Group(NamedTuple):
    """A conjunction (&), a disjunction (|) or a list of jobs (+)."""

    operator: str
    members: tuple[Group | Relation, ...]
    line: int


class _Token(NamedTuple):
    kind: str
    """One of "text", "operator" and "end", or the punctuation character itself."""
    text: str
    line: int
    is_adjacent: bool
    """True if no whitespace or comment separates this token from the previous one."""


def parse_rsl(text: str) -> Group | Relation:
    """Return the syntax tree of `text`, with variables substituted. Raise JobError for a syntax error.

    An undefined variable stays as written, because the site may define it.
    """
    return _Parser(text).parse_document()


def _iter_tokens(text: str) -> Iterator[_Token]:
    """Yield the tokens of `text`, without comments. After the last token, every further token is "end"."""
    position = 0
    line = 1
    is_after_comment = False
    for _ in range(MAX_REQUEST_MARKUP):
        match = _TOKEN.match(text, position)
        assert match and match.lastgroup
        kind = match.lastgroup
        content = match[kind]
        token_start = match.end("whitespace")
        position = match.end()
        # An error at the end of the job is reported at the line of the last token.
        if kind != "end":
            line += match["whitespace"].count("\n")

        if kind == "comment":
            position = _skip_comment(text, position, line)
        elif kind == "quote":
            kind = "text"
            content, position = _read_quoted_text(text, position, content[-1], line)
        elif kind == "word":
            kind = "text"
            if content.startswith(_CURLY_QUOTES):
                raise JobError(line, f"{quote_excerpt(content)} starts with a curly quote; use straight quotes")
        elif kind == "punctuation":
            kind = content

        if kind != "comment":
            is_adjacent = not (match["whitespace"] or is_after_comment)
            yield _Token(kind, content, line, is_adjacent)
        line += text.count("\n", token_start, position)
        is_after_comment = kind == "comment"
    raise JobError(line, f"the job has more than {MAX_REQUEST_MARKUP} words and brackets")


def _skip_comment(text: str, start: int, line: int) -> int:
    """Return the position after the comment whose content begins at `start`."""
    end = text.find("*)", start)
    if end < 0:
        raise JobError(line, "this comment is never closed with *)")
    return end + len("*)")


def _read_quoted_text(text: str, start: int, quote: str, line: int) -> tuple[str, int]:
    """Return the content from `start` up to the closing `quote`, and the position after that `quote`.

    A doubled `quote` in the content stands for one.
    """
    escaped = re.escape(quote)
    match = re.compile(f"((?:[^{escaped}]++|{escaped}{escaped})*+){escaped}").match(text, start)
    if not match:
        raise JobError(line, f"the quote {quote} that opens here is never closed")
    return match[1].replace(quote * 2, quote), match.end()


class _Parser:
    """A recursive descent parser with one token of lookahead."""

    def __init__(self, text: str) -> None:
        self._tokens = _iter_tokens(text)
        self._lookahead = next(self._tokens)
        self._depth = 0
        self._substituted_length = 0

    def parse_document(self) -> Group | Relation:
        variables: _Variables = ChainMap()
        # Users omit the & before a list of relations, which has no other possible meaning.
        is_implicit_group = self._lookahead.kind == "("
        tree = self._parse_group("&", variables) if is_implicit_group else self._parse_expression(variables)
        if self._lookahead.kind != "end":
            self._raise_syntax_error("( or the end of the job")
        return tree

    def _parse_expression(self, variables: _Variables) -> Group | Relation:
        if self._lookahead.kind in ("&", "|", "+"):
            operator = self._consume_token(self._lookahead.kind).text
            # The scope of a variable ends with its group.
            return self._parse_group(operator, variables.new_child())
        name = self._consume_token("text", "an attribute, & or |")
        operator = self._consume_token("operator", f"one of = != < <= > >= after {quote_excerpt(name.text)}").text
        attribute = name.text.lower().replace("_", "")
        values = self._parse_definitions(variables) if attribute == "rslsubstitution" else self._parse_values(variables)
        return Relation(attribute, operator, tuple(values), name.line)

    def _parse_group(self, operator: str, variables: _Variables) -> Group:
        members: list[Group | Relation] = []
        line = self._lookahead.line
        while not members or self._lookahead.kind == "(":
            opening_line = self._open_parenthesis()
            members.append(self._parse_expression(variables))
            self._close_parenthesis(opening_line)
        return Group(operator, tuple(members), line)

    def _parse_definitions(self, variables: _Variables) -> Iterator[Value]:
        """Yield the pairs of an `rsl_substitution`. Each is added to `variables` before the next one is parsed."""
        line = self._lookahead.line
        for definition in self._parse_values(variables):
            match definition:
                case (str(name), str(value)):
                    variables[name] = value
                case _:
                    raise JobError(line, 'invalid rsl_substitution; expected pairs such as ("NAME" "value")')
            yield definition

    def _parse_values(self, variables: _Variables) -> Iterator[Value]:
        while self._lookahead.kind in ("(", "text", "$"):
            if self._lookahead.kind == "(":
                opening_line = self._open_parenthesis()
                sequence = tuple(self._parse_values(variables))
                self._close_parenthesis(opening_line)
                yield sequence
            else:
                yield self._parse_concatenation(variables)

    def _parse_concatenation(self, variables: _Variables) -> str:
        """Return the text of one value, whose segments are adjacent or are joined by #."""
        segments = []
        while True:
            if self._lookahead.kind == "$":
                segments.append(self._parse_variable(variables))
            else:
                segments.append(self._consume_token("text", "a value after #").text)
            if self._lookahead.kind == "#":
                self._consume_token("#")
            elif not (self._lookahead.kind in ("text", "$") and self._lookahead.is_adjacent):
                return "".join(segments)

    def _parse_variable(self, variables: _Variables) -> str:
        self._consume_token("$")
        self._consume_token("(", "( after $")
        name = self._consume_token("text", "the name of a variable")
        self._consume_token(")", ") after the name of the variable")
        value = variables.get(name.text, f"$({name.text})")
        # Variables that are defined by other variables can grow exponentially.
        self._substituted_length += len(value)
        if self._substituted_length > MAX_REQUEST_BYTES:
            raise JobError(name.line, f"variables expand to more than {MAX_REQUEST_BYTES >> 20} MB")
        return value

    def _open_parenthesis(self) -> int:
        """Consume an opening parenthesis, and return its line."""
        line = self._consume_token("(").line
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise JobError(line, f"brackets are nested more than {MAX_NESTING_DEPTH} deep")
        return line

    def _close_parenthesis(self, opening_line: int) -> None:
        self._consume_token(")", f") to close the ( of line {opening_line}")
        self._depth -= 1

    def _consume_token(self, kind: str, expected: str = "") -> _Token:
        """Return the next token, which must be of `kind`. `expected` describes that token in an error message."""
        token = self._lookahead
        if token.kind != kind:
            self._raise_syntax_error(expected or kind)
        self._lookahead = next(self._tokens)
        return token

    def _raise_syntax_error(self, expected: str) -> NoReturn:
        token = self._lookahead
        actual = "the end of the job" if token.kind == "end" else quote_excerpt(token.text)
        raise JobError(token.line, f"expected {expected}, but found {actual}")
