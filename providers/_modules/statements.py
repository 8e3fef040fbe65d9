"""The form in which the Tcl and Lua readers return a program."""

import os
import re
from typing import NamedTuple

type Value = str | dict[str | int, Value] | None
"""A string, a Lua table, or None if the value is known only at run time."""

MAX_STRING_LENGTH = 2**18


class Statement(NamedTuple):
    """A Tcl command or a Lua function call."""

    name: str
    arguments: list[Value]
    conditions: tuple[str, ...]
    """The source text that introduces each enclosing block, such as `mode() == "load"` or `else`."""
    offset: int
    """The index in the file of the top-level statement that is, or contains, this one."""

    def is_executed(self, true_condition: re.Pattern[str] | None = None) -> bool:
        """Return whether the statement certainly runs, given that conditions matching `true_condition` hold."""
        return all(true_condition and true_condition.fullmatch(condition) for condition in self.conditions)


def concatenate_strings(values: list[Value], separator: str = "") -> str | None:
    """Join `values`. Return None if one is unknown, or if the result exceeds `MAX_STRING_LENGTH`."""
    strings = [value for value in values if isinstance(value, str)]
    if len(strings) < len(values) or sum(map(len, strings)) > MAX_STRING_LENGTH:
        return None
    return separator.join(strings)


def get_variable(name: Value) -> str | None:
    """Return the environment variable `name` if it is the same for all users, as the root of a hierarchy is."""
    return os.environ.get("MODULEPATH_ROOT") if name == "MODULEPATH_ROOT" else None
