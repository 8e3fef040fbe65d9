"""Read configuration values from a running daemon."""

import re
from collections.abc import Sequence

from .._batch.commands import CommandRunner
from .evaluation import resolve_variables
from .syntax import UNDEFINED, Expression, parse_expression

_ASSIGNMENT = re.compile(r"^([\w.]+) (?:= ?(.*)|@=(\w+)\n((?s:.*?))\n@\3)$", re.MULTILINE)


class Config(frozendict[str, str]):
    """The keys are in lower case. Empty values are left out."""

    def parse_value(self, name: str, default: str = "undefined") -> Expression:
        return parse_expression(self.get(name, default))

    def get_number(self, name: str) -> float | None:
        """Return the value of `name`, which may be an expression such as `MIN({24101, 10000})`."""
        value = resolve_variables(self.parse_value(name), lambda _: UNDEFINED)
        return value if isinstance(value, int | float) else None

    def get_flag(self, name: str, *, default: bool = False) -> bool:
        number = self.get_number(name)
        return default if number is None else bool(number)

    def get_names(self, name: str) -> list[str]:
        return self.get(name, "").replace(",", " ").split()


def read_config(runner: CommandRunner, topic: str, options: Sequence[str], pattern: str, description: str) -> Config:
    """Return the values whose names match the regular expression `pattern`. `options` select the daemon."""
    output = runner.run_optional(topic, "condor_config_val", *options, "-dump", pattern, description=description)
    values = {name.lower(): (line or lines).strip() for name, line, _, lines in _ASSIGNMENT.findall(output)}
    return Config({name: value for name, value in values.items() if value})
