"""Evaluate the RES_REQ of a queue, such as `select[el9 && maxmem>64000] rusage[mem=2000] span[hosts=1]`.

A condition has three results for a host: true, false, or unknown, if it depends on a value that lshosts does not print.
A host is left out only if the whole selection is false.
"""

import operator
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from .._batch.diagnostics import add_warning
from .._batch.quantities import MIB, parse_integer, parse_size
from .config import Config
from .hosts import Host, Hosts

_SECTION = re.compile(r"\b(select|order|rusage|span|same|cu|affinity)\s*\[([^\[\]]*(?:\[[^\]]*\][^\[\]]*)*)\]")
_TOKEN = re.compile(r"""&&|\|\||[<>=!]=|"[^"]*"|'[^']*'|\w[\w.-]*|\S""")
_OPERATORS: frozendict[str, Callable[[Any, Any], bool]] = frozendict(
    {
        "==": operator.eq,
        "=": operator.eq,
        "!=": operator.ne,
        "<": operator.lt,
        "<=": operator.le,
        ">": operator.gt,
        ">=": operator.ge,
    }
)
_TEXT_COLUMNS = frozendict(type="type", model="model", hname="HOST_NAME")
_NUMBER_COLUMNS = ("ncpus", "cpuf")
_SIZE_COLUMNS = frozendict(maxmem="maxmem", maxswp="maxswp", maxswap="maxswp")
_TOTAL_SIZE_COLUMNS = frozendict(mem="maxmem", swp="maxswp", swap="maxswp")
_LOAD_INDEXES = ("r15s", "r1m", "r15m", "ut", "pg", "io", "ls", "it", "tmp", "status", "server", *_TOTAL_SIZE_COLUMNS)
"""Every host can satisfy a condition on these at some time."""


class Requirements(NamedTuple):
    excluded_hosts: frozenset[str] = frozenset()
    reserved_memory: int = 0
    """What a job reserves on each of its hosts or, if `reserves_per_task`, for each slot."""
    reserves_per_task: bool = False
    max_hosts: int | None = None
    """Like `host_slots`, it is replaced by the `span` of a job."""
    host_slots: int | None = None


class _Result(NamedTuple):
    """The hosts for which a condition is true, and those for which it is false."""

    true_hosts: frozenset[str] = frozenset()
    false_hosts: frozenset[str] = frozenset()


class _SelectionParser:
    """Evaluates a selection by recursive descent. Unsupported syntax raises `ValueError`."""

    def __init__(self, text: str, hosts: Hosts, size_unit: int) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._hosts = hosts.by_name
        self._size_unit = size_unit

    def parse_selection(self) -> _Result:
        result = self._parse_disjunction()
        self._expect_token("")
        return result

    def _accept_token(self, *expected_tokens: str) -> bool:
        is_present = self._tokens[-1] in expected_tokens
        if is_present:
            self._tokens.pop()
        return is_present

    def _expect_token(self, token: str) -> None:
        if not self._accept_token(token):
            raise ValueError(f"unexpected {self._tokens[-1] or 'end'!r}")

    def _parse_word(self) -> str:
        word = self._tokens[-1].strip("\"'")
        if not re.match(r"\w", word):
            raise ValueError(f"unexpected {word or 'end'!r}")
        self._tokens.pop()
        return word

    def _parse_disjunction(self) -> _Result:
        result = self._parse_conjunction()
        while self._accept_token("||", ","):
            other = self._parse_conjunction()
            result = _Result(result.true_hosts | other.true_hosts, result.false_hosts & other.false_hosts)
        return result

    def _parse_conjunction(self) -> _Result:
        result = self._parse_condition()
        while self._accept_token("&&", ":"):
            other = self._parse_condition()
            result = _Result(result.true_hosts & other.true_hosts, result.false_hosts | other.false_hosts)
        return result

    def _parse_condition(self) -> _Result:
        if self._accept_token("!", "-"):
            return _Result(*reversed(self._parse_condition()))
        if self._accept_token("("):
            result = self._parse_disjunction()
            self._expect_token(")")
            return result
        name = self._parse_word()
        if name == "defined":
            # lshosts lists only Boolean resources, so a resource that it does not list may be defined too.
            return self._parse_condition()._replace(false_hosts=frozenset())
        if self._tokens[-1] in _OPERATORS:
            return self._evaluate_comparison(name, self._tokens.pop(), self._parse_word())
        return _Result() if name in _LOAD_INDEXES else self._evaluate_resource(name)

    def _classify_hosts(self, column: str, evaluate_cell: Callable[[str], bool]) -> _Result:
        """Evaluate the cell of each host in `column`. The result for a host without that value is unknown."""
        evaluate_cached = cache(evaluate_cell)
        cells = {name: host.properties.get(column, "-") for name, host in self._hosts.items()}
        verdicts = {name: evaluate_cached(cell) for name, cell in cells.items() if cell != "-"}
        true_hosts = frozenset(name for name, verdict in verdicts.items() if verdict)
        return _Result(true_hosts, frozenset(verdicts) - true_hosts)

    def _evaluate_resource(self, name: str) -> _Result:
        # An exclusive resource has the prefix "!".
        return self._classify_hosts("RESOURCES", lambda cell: name in re.findall(r"[^\s()!]+", cell))

    def _evaluate_comparison(self, name: str, symbol: str, value: str) -> _Result:
        compare = _OPERATORS[symbol]
        if name in _TEXT_COLUMNS:
            if value in ("any", "local"):
                return _Result()
            return self._classify_hosts(_TEXT_COLUMNS[name], lambda cell: compare(cell.lower(), value.lower()))
        if name in _NUMBER_COLUMNS:
            return self._classify_hosts(name, lambda cell: compare(float(cell), float(value)))
        if name in _SIZE_COLUMNS:
            size = _parse_required_size(value, self._size_unit)
            return self._classify_hosts(_SIZE_COLUMNS[name], lambda cell: compare(_parse_required_size(cell), size))
        if name in _TOTAL_SIZE_COLUMNS and symbol.startswith(">"):
            # The free size is unknown, but at most the total.
            result = self._evaluate_comparison(_TOTAL_SIZE_COLUMNS[name], symbol, value)
            return result._replace(true_hosts=frozenset())
        if name not in _LOAD_INDEXES:
            add_warning(f"RES_REQ compares the resource {name!r:.40}, which is not read; no host is excluded for it")
        return _Result()


def _parse_required_size(text: str, default_unit: int = MIB) -> int:
    size = parse_size(text, default_unit)
    if size is None:
        raise ValueError(f"{text!r:.40} is not a size")
    return size


def _is_smaller(host: Host, memory: int) -> bool:
    return (host.node.hardware.memory or memory) < memory


def _parse_simple_requirements(text: str, hosts: Hosts, config: Config) -> Requirements:
    if "{" in text:
        raise ValueError("compound and alternative requirements are not supported")
    size_unit = config.size_unit or MIB
    sections = _SECTION.findall(text)
    # The keyword of a selection at the start is optional.
    selections = [_SECTION.sub("", text), *(body for keyword, body in sections if keyword == "select")]
    excluded_hosts: set[str] = set()
    for selection in filter(str.strip, selections):
        excluded_hosts |= _SelectionParser(selection, hosts, size_unit).parse_selection().false_hosts

    def find_in_section(section_keyword: str, pattern: str) -> re.Match[str] | None:
        # Of alternatives, which are separated by "||", none is certain to apply.
        bodies = [body for keyword, body in sections if keyword == section_keyword and "||" not in body]
        return re.search(pattern, " ".join(bodies))

    memory_match = find_in_section("rusage", r"\bmem\s*=\s*([\w.]+)(?:/(task|host|job))?")
    reserved_memory = _parse_required_size(memory_match[1], size_unit) if memory_match else 0
    method = memory_match[2] if memory_match else None
    excluded_hosts.update(name for name, host in hosts.by_name.items() if _is_smaller(host, reserved_memory))
    tile_match = find_in_section("span", r"\bptile\s*=\s*(\d+)\s*$")
    return Requirements(
        frozenset(excluded_hosts),
        reserved_memory,
        reserves_per_task=method == "task" if method else config.reserves_per_task,
        max_hosts=1 if find_in_section("span", r"\bhosts\s*=\s*1\b") else None,
        host_slots=parse_integer(tile_match[1]) if tile_match else None,
    )


@cache
def parse_requirements(text: str, hosts: Hosts, config: Config) -> Requirements:
    """Return what the RES_REQ `text` demands, or no requirements, with a warning, if its syntax is not supported."""
    try:
        return _parse_simple_requirements(text.strip('"'), hosts, config)
    except (ValueError, RecursionError) as error:
        add_warning(f"ignored the RES_REQ {text!r:.80}: {error}")
        return Requirements()
