"""Read the function calls of a Lua program. Variables, tables, `..` and a few string functions are evaluated."""

import re
from collections.abc import Iterator

from .statements import Statement, Value, concatenate_strings, get_variable

_TOKEN = re.compile(
    r"""(?sx)
    (?: \s | --\[(?P<comment_level>=*)\[ .*? \](?P=comment_level)\] | --(?!\[=*\[)[^\n]* )*+
    (?: (?P<name> [A-Za-z_]\w* (?: [.:][A-Za-z_]\w* )* )
      | (?P<string> "(?:\\.|[^\\"\n])*+" | '(?:\\.|[^\\'\n])*+' )
      | (?P<long_string> \[(?P<level>=*)\[ (?P<content>.*?) \](?P=level)\] )
      | (?P<unterminated> (?:--)?\[=*\[ | ["'] )
      | (?P<number> \d\w* (?:\.\d+)? )
      | (?P<symbol> \.\. | [=~<>]= | . | \Z ) )
    """
)
_ESCAPE = re.compile(r"(?s)\\(z\s*|.)")
_ESCAPES = frozendict(n="\n", t="\t")
_BINARY_OPERATORS = frozenset({"..", "and", "or", "==", "~=", "<=", ">=", *"<>+-*/%^"})
_BLOCK_KEYWORDS = ("do", "function", "repeat")
_STRING_KINDS = ("string", "long_string")


def iter_statements(text: str, full_name: str = "") -> Iterator[Statement]:
    """Yield the calls in `text`, which is the module `full_name`. Raise ValueError for an unterminated string."""
    return _Interpreter(text, full_name).iter_statements()


def _decode_escape(match: re.Match[str]) -> str:
    return "" if match[1].startswith("z") else _ESCAPES.get(match[1], match[1])


class _Interpreter:
    def __init__(self, text: str, full_name: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._match = next(_TOKEN.finditer(""))
        self._variables: dict[str, Value] = {}
        self._blocks: list[tuple[str, set[str]]] = []
        """The condition of each open block, and the variables that it assigns, which are unknown after it."""
        name, _, version = full_name.rpartition("/")
        self._results_by_function = {
            "myModuleFullName": full_name,
            "myModuleName": name or version,
            "myModuleVersion": version if name else "",
        }
        self._read_token()

    def _read_token(self) -> None:
        # At the end of the text, the empty token repeats.
        self._match = next(self._tokens, self._match)
        self._kind = self._match.lastgroup or ""
        self._token = self._match[self._kind]
        self._offset = self._match.start(self._kind)
        if self._kind == "unterminated":
            raise ValueError(f"the string or comment that starts with {self._token} is not terminated")

    def _accept(self, token: str) -> bool:
        is_next = self._token == token
        if is_next:
            self._read_token()
        return is_next

    def _has_arguments(self) -> bool:
        return self._token in ("(", "{") or self._kind in _STRING_KINDS

    def iter_statements(self) -> Iterator[Statement]:
        top_level_offset = 0
        while self._token:
            if not self._blocks:
                top_level_offset = self._offset
            name = self._token if self._kind == "name" else ""
            self._read_token()
            if not name or self._update_blocks(name):
                continue
            if self._accept("="):
                self._variables[name] = self._read_expression()
                if self._blocks:
                    self._blocks[-1][1].add(name)
            elif name == "return" or self._has_arguments():
                conditions = tuple(condition for condition, _ in self._blocks)
                arguments = [] if name == "return" else self._read_arguments()
                yield Statement(name, arguments, conditions, top_level_offset)

    def _update_blocks(self, keyword: str) -> bool:
        """Open or close a block for `keyword`, which has just been read. Return whether it is such a keyword."""
        is_end = keyword in ("end", "until", "else", "elseif")
        if is_end and self._blocks:
            _, assigned_names = self._blocks.pop()
            self._variables.update(dict.fromkeys(assigned_names))
        if keyword == "if":
            start_offset = self._offset
            while self._token not in ("then", ""):
                self._read_token()
            self._blocks.append((self._text[start_offset : self._offset].strip(), set()))
            self._read_token()
        elif keyword in ("else", "elseif", *_BLOCK_KEYWORDS):
            self._blocks.append((keyword, set()))
        else:
            return is_end
        return True

    def _read_expression(self) -> Value:
        value = self._read_operand()
        while self._token in _BINARY_OPERATORS:
            operator = self._token
            self._read_token()
            operand = self._read_operand()
            if operator == "..":
                value = concatenate_strings([value, operand])
            elif operator != "or":
                value = None
        return value

    def _read_operand(self) -> Value:
        # The caller must see "function", which opens a block.
        if self._token in ("function", ")", "}", ""):
            return None
        if self._token == "{":
            return self._read_table()
        match = self._match
        kind = self._kind
        token = self._token
        self._read_token()
        value: Value = None
        if kind == "string":
            value = _ESCAPE.sub(_decode_escape, token[1:-1])
        elif kind == "long_string":
            value = match["content"]
        elif token in ("not", "-", "#"):
            self._read_operand()
        elif token == "(":
            value = self._read_expression()
            self._accept(")")
        elif kind == "name" and self._has_arguments():
            value = self._call_function(token, self._read_arguments())
        elif kind == "name":
            value = self._variables.get(token)
        elif kind == "number":
            value = token
        # An index or a method changes the value.
        return None if self._token in ("[", ":", ".") else value

    def _call_function(self, name: str, arguments: list[Value]) -> Value:
        if name == "pathJoin":
            return concatenate_strings(arguments, "/")
        if name == "os.getenv" and arguments:
            return get_variable(arguments[0])
        return self._results_by_function.get(name)

    def _read_arguments(self) -> list[Value]:
        if not self._accept("("):
            return [self._read_operand()]
        arguments = []
        while not self._accept(")"):
            arguments.append(self._read_expression())
            if not self._accept(",") and self._token != ")":
                break
        return arguments

    def _read_table(self) -> Value:
        self._read_token()
        table: dict[str | int, Value] = {}
        while not self._accept("}"):
            key = self._token
            value = self._read_expression()
            if self._accept("="):
                table[key] = self._read_expression()
            else:
                table[len(table)] = value
            if not (self._accept(",") or self._accept(";") or self._token == "}"):
                return None
        return table
