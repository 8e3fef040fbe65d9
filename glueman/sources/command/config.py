"""The settings of a program: its command line and environment."""

import os
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, ClassVar, Self, override

from glueman.model.errors import GluemanError, format_suggestion, quote_excerpt
from glueman.sources.config import FORMAT_KEYS, ProviderConfig, SourcesConfig

ENVIRONMENT_KEYS = ("env", "pass_env")
_INHERITED_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR")
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class EnvironmentConfig(ProviderConfig):
    """The settings of any kind of source that runs programs.

    Each subclass generates its own methods, and generating these too would slow every command.
    """

    INHERITED_VARIABLES: ClassVar[tuple[str, ...]] = _INHERITED_VARIABLES

    env: Mapping[str, str] = field(default_factory=dict)
    pass_env: list[str] = field(default_factory=list)

    @override
    def get_environment(self) -> dict[str, str]:
        names = {*self.INHERITED_VARIABLES, *self.pass_env}
        inherited = {name: value for name, value in os.environ.items() if name in names or name.startswith("LC_")}
        return {**inherited, **self.env}

    @override
    def get_output_settings(self) -> dict[str, object]:
        passed_values = {
            name: os.environ[name] for name in self.pass_env if name in os.environ and name not in self.env
        }
        return super().get_output_settings() | {
            "env": self.env,
            "pass_env": self.pass_env,
            "passed_values": passed_values,
        }


class ProgramConfig(EnvironmentConfig):
    """The settings of a provider that is one program."""

    OPTIONAL_KEYS: ClassVar[tuple[str, ...]] = (*ENVIRONMENT_KEYS, *FORMAT_KEYS)

    def get_command_line(self) -> list[str]:
        raise NotImplementedError

    @override
    def describe_location(self) -> dict[str, Any]:
        return {"command": self.get_command_line()}


@dataclass(frozen=True, kw_only=True)
class CommandConfig(ProgramConfig):
    command: list[str]

    @override
    def get_command_line(self) -> list[str]:
        return self.command

    @override
    def get_output_settings(self) -> dict[str, object]:
        return super().get_output_settings() | {"command": self.command}


@dataclass(frozen=True, kw_only=True)
class BuiltinConfig(ProgramConfig):
    OPTIONAL_KEYS = ("options", *ProgramConfig.OPTIONAL_KEYS)
    INHERITED_VARIABLES = (*_INHERITED_VARIABLES, *_PYTHON_VARIABLES)

    builtin: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    @override
    def from_table(cls, name: str, table: Mapping[str, Any], parent: SourcesConfig) -> Self:
        builtin_names = _list_builtin_names()
        if table["builtin"] not in builtin_names:
            hint = format_suggestion(table["builtin"], builtin_names, f"; choose from {', '.join(builtin_names)}")
            raise GluemanError(f"there is no builtin {quote_excerpt(table['builtin'])}{hint}")
        return super().from_table(name, table, parent)

    @override
    def get_command_line(self) -> list[str]:
        return [sys.executable, "-P", "-m", f"glueman.providers.{self.builtin}", *format_options(self.options)]

    @override
    def get_output_settings(self) -> dict[str, object]:
        return super().get_output_settings() | {"builtin": self.builtin, "options": self.options}


def _list_builtin_names() -> list[str]:
    spec = find_spec("glueman.providers")
    modules = pkgutil.iter_modules(spec.submodule_search_locations if spec else [])
    return [module.name for module in modules if not module.name.startswith("_")]


def format_options(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield the command-line arguments for the `options` table of a builtin."""
    for key, value in options.items():
        flag = key.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            yield from (f"--{flag}={name}={item}" for name, items in value.items() for item in _as_list(items))
        else:
            yield from (f"--{flag}={item}" for item in _as_list(value))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
