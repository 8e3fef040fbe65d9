"""Read the commands of a Tcl program. Variables, `foreach` and a few string commands are evaluated; nothing else is."""

import posixpath
import re
from collections.abc import Iterator

from .statements import Statement, Value, concatenate_strings, get_variable

_MAX_ITERATIONS = 10_000
_COMMAND_SEPARATOR = re.compile(r"(?s)(?:[\s;]|\\\n|#(?:\\.|[^\\\n])*+)*+")
_WORD_SEPARATOR = re.compile(r"(?:[ \t]|\\\n)*+")
_BRACE = re.compile(r"(?s)\\.|[{}]")
_CONTINUATION = re.compile(r"\\\n[ \t]*")
_LIST_ITEM = re.compile(r'\{([^{}]*)\}|"([^"]*)"|(\S+)')
_SUBSTITUTION = (
    r"|\\(?P<escape>{escape})|\$\{{(?P<braced>[^}}]*)\}}|\$(?P<name>(?:\w|::)+(?:\([^)]*\))?)|(?P<other>[$\[])"
)
_QUOTED_PART = re.compile(r'(?P<text>[^"\\$\[]+)' + _SUBSTITUTION.format(escape=r"\n[ \t]*|."))
_BARE_PART = re.compile(r"(?P<text>[^ \t\n;\\$\[]+)" + _SUBSTITUTION.format(escape="."))
_NESTED_BARE_PART = re.compile(r"(?P<text>[^ \t\n;\\$\[\]]+)" + _SUBSTITUTION.format(escape="."))
_ESCAPES = frozendict(n="\n", t="\t")


def iter_statements(text: str, full_name: str = "") -> Iterator[Statement]:
    """Yield the commands in `text`, which is the module `full_name`. Raise ValueError for a syntax error."""
    interpreter = _Interpreter(full_name)
    for offset, words in _Parser(text, interpreter).iter_commands():
        yield from interpreter.evaluate_command(words, (), offset)


def split_list(text: str) -> list[str]:
    return ["".join(groups) for groups in _LIST_ITEM.findall(text)]


class _Interpreter:
    def __init__(self, full_name: str) -> None:
        self._full_name = full_name
        self._variables: dict[str, Value] = {}
        self._iteration_count = 0

    def get_value(self, name: str) -> Value:
        name = name.removeprefix("::")
        if name.startswith("env("):
            return get_variable(name.removeprefix("env(").removesuffix(")"))
        return self._variables.get(name)

    def substitute_command(self, words: list[Value]) -> Value:
        """Return the result of the command in brackets that consists of `words`."""
        match words:
            case ["module-info", "name"]:
                return self._full_name or None
            case ["file", "join", *parts]:
                return concatenate_strings(parts, "/")
            case ["file", "dirname", str(path)]:
                return posixpath.dirname(path) or "."
            case ["file", "tail", str(path)]:
                return posixpath.basename(path)
            case ["list", *items]:
                return concatenate_strings([concatenate_strings(["{", item, "}"]) for item in items], " ")
            case ["getenv", name]:
                return get_variable(name)
        return None

    def evaluate_command(self, words: list[Value], conditions: tuple[str, ...], offset: int) -> Iterator[Statement]:
        match words:
            case ["if", *clauses]:
                yield from self._evaluate_if(clauses, conditions, offset)
            case ["foreach", str(name), str(items), str(body)] if name.isidentifier():
                yield from self._evaluate_foreach(name, split_list(items), body, conditions, offset)
            case [str(command), *arguments]:
                self._assign_variable(command, arguments)
                yield Statement(command, arguments, conditions, offset)

    def _assign_variable(self, command: str, arguments: list[Value]) -> None:
        match command, arguments:
            case "set", [str(name), value]:
                self._variables[name] = value
            case "append", [str(name), *values]:
                self._variables[name] = concatenate_strings([self._variables.get(name, ""), *values])
            case ("lappend" | "incr" | "unset", [str(name), *_]) | ("regsub", [*_, str(name)]):
                self._variables[name] = None

    def _evaluate_body(self, body: str, conditions: tuple[str, ...], offset: int) -> Iterator[Statement]:
        for _, words in _Parser(body, self).iter_commands():
            yield from self.evaluate_command(words, conditions, offset)

    def _evaluate_if(self, clauses: list[Value], conditions: tuple[str, ...], offset: int) -> Iterator[Statement]:
        """Yield the commands of every branch. A variable that a branch changes is unknown afterwards."""
        words = [clause for clause in clauses if clause not in ("then", "elseif")]
        # Conditions and bodies alternate, and "else" has the position of a condition.
        for index, (condition, body) in enumerate(zip(words[::2], words[1::2])):
            if not isinstance(body, str):
                continue
            previous_variables = dict(self._variables)
            label = "else" if index else str(condition).strip()
            yield from self._evaluate_body(body, (*conditions, label), offset)
            for name, value in self._variables.items():
                if value != previous_variables.get(name):
                    self._variables[name] = None

    def _evaluate_foreach(
        self, name: str, items: list[str], body: str, conditions: tuple[str, ...], offset: int
    ) -> Iterator[Statement]:
        self._iteration_count += len(items)
        if self._iteration_count > _MAX_ITERATIONS:
            raise ValueError(f"foreach has more than {_MAX_ITERATIONS} iterations")
        for item in items:
            self._variables[name] = item
            statements = self._evaluate_body(body, conditions, offset)
            # Here, break ends the loop and not the modulefile.
            yield from (statement for statement in statements if statement.name != "break")


class _Parser:
    """Splits `text` into commands and words. Substitution uses the state of `interpreter` when a word is read."""

    def __init__(self, text: str, interpreter: _Interpreter) -> None:
        self._text = text
        self._interpreter = interpreter
        self._offset = 0

    def iter_commands(self) -> Iterator[tuple[int, list[Value]]]:
        while self._skip(_COMMAND_SEPARATOR):
            yield self._offset, self._read_words(is_nested=False)

    def _skip(self, separator: re.Pattern[str]) -> str:
        """Advance past `separator`, and return the next character, or "" at the end of the text."""
        match = separator.match(self._text, self._offset)
        assert match
        self._offset = match.end()
        return self._text[self._offset : self._offset + 1]

    def _read_words(self, is_nested: bool) -> list[Value]:
        terminators = ("", "\n", ";", "]") if is_nested else ("", "\n", ";")
        words: list[Value] = []
        while (character := self._skip(_WORD_SEPARATOR)) not in terminators:
            if character == "{":
                words.append(self._read_braced_word())
            elif character == '"':
                self._offset += 1
                words.append(self._read_parts(_QUOTED_PART))
                self._expect('"')
            else:
                start_offset = self._offset
                words.append(self._read_parts(_NESTED_BARE_PART if is_nested else _BARE_PART))
                # Only a backslash at the end of the text is no part of a word.
                self._offset = max(self._offset, start_offset + 1)
        return words

    def _expect(self, character: str) -> None:
        if not self._text.startswith(character, self._offset):
            raise ValueError(f"a closing {character} is missing")
        self._offset += 1

    def _read_braced_word(self) -> str:
        depth = 0
        for match in _BRACE.finditer(self._text, self._offset):
            depth += {"{": 1, "}": -1}.get(match[0], 0)
            if depth == 0:
                word = self._text[self._offset + 1 : match.start()]
                self._offset = match.end()
                return _CONTINUATION.sub(" ", word)
        raise ValueError("a closing } is missing")

    def _read_parts(self, part_pattern: re.Pattern[str]) -> str | None:
        parts: list[Value] = []
        while match := part_pattern.match(self._text, self._offset):
            self._offset = match.end()
            if match["escape"]:
                parts.append(" " if match["escape"][0] == "\n" else _ESCAPES.get(match["escape"], match["escape"]))
            elif match.lastgroup in ("name", "braced"):
                parts.append(self._interpreter.get_value(match["name"] or match["braced"]))
            elif match[0] == "[":
                parts.append(self._read_substitution())
            else:
                parts.append(match[0])
        return concatenate_strings(parts)

    def _read_substitution(self) -> Value:
        words: list[Value] = []
        while self._skip(_COMMAND_SEPARATOR) not in ("", "]"):
            words = self._read_words(is_nested=True)
        self._expect("]")
        return self._interpreter.substitute_command(words)
